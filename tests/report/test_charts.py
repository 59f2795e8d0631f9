"""Where a chart puts results, and which colours it gives them."""

from dataclasses import replace

from skimage import data

import ctn_gui
from ctn_gui.core.palette import Ink
from ctn_gui.core.task import Method
from ctn_gui.engine.study.sweep import Variant
from ctn_gui.report import charts
from ctn_gui.report.comparison import Comparison, Entry, EntryState


def test_the_result_of_an_overfitted_run_is_drawn_at_the_step_that_was_kept():
    picture = data.astronaut()[:64, 200:264]
    missing = ctn_gui.make_mask(picture.shape, 0.5)
    options = {"tensor": "natural", "rank": 12, "iterations": 300, "hold_out": 0.2}
    result = ctn_gui.experiment(picture, missing, noise=40, algorithm="gd", smoothness=0, **options)
    comparison = Comparison([Entry.of_result(Variant("GD", result.method), result)])
    (line,) = charts.build_chart(comparison, "psnr", "step").lines
    (step,) = line.dots[0]
    assert step < 300 and result.curves.held_out[int(step)] == result.held_out


def test_size_is_plotted_with_the_spread_over_seeds_in_a_runs_own_colour():
    entries = [
        Entry(
            image="a",
            variant=Variant("GD", Method("gd"), {"rank": rank, "seed": seed}, shade=4),
            state=EntryState.FINISHED,
            figures={"psnr": 10.0 + rank + seed, "parameters": 100 * rank},
        )
        for rank in (2, 4)
        for seed in (1, 2, 3)
    ]
    coreless = replace(entries[0], variant=Variant("B", Method(), shade=0), figures={"psnr": 9})
    (line,) = charts.build_chart(Comparison([coreless, *entries]), "psnr", charts.PARAMETERS).lines
    assert (line.label, line.ink) == ("GD", Ink("gd", 4))
    assert (line.x.tolist(), line.y.tolist()) == ([200, 400], [14, 16])
    assert line.bars[1].tolist() == [13, 15, 15, 17]
