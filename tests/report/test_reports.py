import csv
import io
import math
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from ctn_gui.core.metrics import Scores
from ctn_gui.core.records import Curves, Result, StopReason, Stretch
from ctn_gui.core.task import Method
from ctn_gui.engine.study.sweep import Variant, variants
from ctn_gui.report import charts, export, plots
from ctn_gui.report.chart_data import Chart, stretch_labels
from ctn_gui.report.comparison import Comparison, Entry, EntryState, best_value
from ctn_gui.report.latex import as_latex, escape
from ctn_gui.report.page import as_html
from ctn_gui.report.table import as_csv, settings_of
from ctn_gui.solvers import installed


def entry(series="GD", psnr=20.0, image="cat.png", seconds=1.0, stop=StopReason.FINISHED, **swept):
    steps = np.arange(4.0)
    curves = Curves(
        step=steps,
        seconds=(steps + 1) * seconds / 4,
        loss=0.1 / (steps + 1),
        held_out=np.array([0.04, np.nan, 0.02, 0.01]),
        psnr=np.array([10, np.nan, 15, np.nan]),
        rank=np.full(4, 2.0),
    )
    method = Method("gd", {"weights": "/home/someone/mine.safetensors"})
    result = Result(
        name=image,
        method=method,
        pixels=np.zeros((10, 10, 3), np.uint8),
        scores=None if psnr is None else Scores(psnr, 0.1, math.nan),
        held_out=0.01,
        curves=curves,
        iterations=3,
        seconds=seconds,
        stop=stop,
        rank=2,
        parameters=60,
        sigma=0,
        device="CPU",
    )
    return Entry.of_result(Variant(series, method, swept), result)


def rows_of(comparison, **dialect):
    return list(csv.DictReader(io.StringIO(as_csv(comparison)), **dialect))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_table_has_each_figure_and_leaves_unknown_ones_empty():
    (row,) = rows_of(Comparison([entry(psnr=21.123456789, missing=0.5)]))
    assert (row["run"], row["sweep_missing"]) == ("GD, 50% missing", "0.5")
    assert (row["psnr"], row["ssim"], row["ratio"]) == ("21.123456789", "", "5.0")
    assert row["settings"] == "weights mine.safetensors"


def test_the_step_limit_has_the_name_that_the_window_gives_it():
    assert settings_of(Method("ctn", {"max_iterations": 350})) == "step limit 350"


@pytest.mark.parametrize("name", ["=1+1.png", "+a.png", "-a.png", "@SUM(1).png", "\t =1.png"])
def test_a_file_name_is_no_formula(name):
    assert rows_of(Comparison([entry(image=name)]))[0]["image"] == f"'{name}"


def test_a_file_name_stays_in_its_cell():
    name = 'a;=1,"b"\n.png'
    assert rows_of(Comparison([entry(image=name)]))[0]["image"] == name
    assert '"a;=1,' in as_csv(Comparison([entry(image=name)]))


def test_the_page_shows_names_as_text_and_needs_no_other_file(tmp_path):
    name = '<video src="x">$title&amp;\udcff.png'
    failed = Entry(
        image=name, variant=Variant("<em>", Method("als")), state=EntryState.FAILED, note=name
    )
    comparison = Comparison([entry(image=name, psnr=math.inf), failed, entry(image="b.png")])
    export.write(comparison, (path := tmp_path / "page.html", None), overwrite=False)
    page = Page(path.read_text("utf-8"))
    assert not {"video", "em", "link"} & set(page.tags) and page.tags.count("script") == 1
    assert '<video src="x">$title&amp;' in page.text and "someone" not in page.text
    assert page.links and all(link.startswith("data:") for link in page.links)


def test_a_repair_is_judged_by_held_out_error_alone():
    comparison = Comparison([entry(psnr=None)], has_truth=False)
    (row,) = rows_of(comparison)
    assert float(row["held_out"]) == pytest.approx(25.5) and "psnr" not in row
    assert "PSNR" not in Page(as_html(comparison)).text
    assert "psnr" not in charts.y_axes(comparison, "step")
    (line,) = charts.build_chart(comparison, "held_out", "step").lines
    assert line.y == pytest.approx(255 * np.sqrt([0.04, 0.02, 0.01]))


def test_a_curve_leads_to_its_result_by_step_and_by_seconds():
    comparison = Comparison([entry(seconds=2)])
    for x, expected in (("step", [0, 2, 3]), ("seconds", [0.5, 1.5, 2])):
        (line,) = charts.build_chart(comparison, "psnr", x).lines
        assert (list(line.x), list(line.y)) == (expected, [10, 15, 20])


def test_very_different_times_share_a_log_axis():
    assert charts.build_chart(
        Comparison([entry(), entry("B", seconds=50)]), "psnr", "seconds"
    ).log_x
    assert not charts.build_chart(
        Comparison([entry(), entry("B", seconds=2)]), "psnr", "seconds"
    ).log_x


def test_a_sweep_plots_means_in_order_and_leaves_out_stopped_runs():
    comparison = Comparison(
        [
            entry(psnr=30, rank=8),
            entry(psnr=20, rank=2),
            entry(psnr=24, rank=2, image="b.png"),
            entry(psnr=99, rank=4, stop=StopReason.CANCELLED),
            entry("Plain", psnr=25),
        ]
    )
    ring, plain = charts.build_chart(comparison, "psnr", charts.SWEEP).lines
    assert (list(ring.x), list(ring.y), ring.level) == ([2, 8], [22, 30], False)
    assert (list(plain.x), list(plain.y), plain.level) == ([2, 8], [25, 25], True)
    assert best_value(comparison.entries, "psnr") == 30


def test_a_second_sweep_makes_more_lines_and_words_are_spaced_evenly():
    entries = [entry(rank=rank, noise=level) for rank in (2, 4, "auto") for level in (5.0, 9.0)]
    chart = charts.build_chart(Comparison(entries), "psnr", charts.SWEEP)
    assert [line.label for line in chart.lines] == ["GD, σ 5", "GD, σ 9"]
    assert chart.ticks == {0: "2", 1: "4", 2: "auto"}
    assert best_value(entries, "psnr") is None


def test_a_label_is_never_read_as_mathematics():
    chart = charts.build_chart(Comparison([entry(r"_$\nothing$ <b>")]), "loss", "step")
    picture = plots.render(chart, "svg")
    assert ElementTree.fromstring(picture).tag.endswith("svg") and b"nothing" in picture


def repeated(series, scores, **more):
    """Return a method's entries on two pictures with two seeds."""
    places = [(image, seed) for seed in (1, 2) for image in "ab"]
    pairs = zip(places, scores, strict=True)
    return [entry(series, psnr, image, seed=seed, **more) for (image, seed), psnr in pairs]


def test_a_method_has_one_mean_and_one_band_over_pictures_and_seeds():
    scores = [20, 24, 21, 27]
    chart = charts.build_chart(Comparison(repeated("GD", scores)), "psnr", "step")
    (line,) = chart.lines
    assert (line.label, list(line.y), line.dots[1][0]) == ("GD", [10, 15, 23], 23)
    assert line.band[1] - line.y == pytest.approx([0, 0, np.std(scores, ddof=1)])
    assert "mean over 2 pictures and 2 seeds" in chart.note
    assert b"2 pictures and 2 seeds" in plots.render(chart, "svg")


def test_a_run_that_has_ended_stays_in_the_mean():
    comparison = Comparison([entry(psnr=20, seconds=1), entry(psnr=30, image="b.png", seconds=2)])
    (line,) = charts.build_chart(comparison, "psnr", "seconds").lines
    assert (line.x[0], line.x[-1], line.y[-1]) == (0.5, 2, 25) and (np.diff(line.y) >= 0).all()


def test_a_method_without_steps_is_a_horizontal_line():
    direct = [
        replace(each, figures={**each.figures, "iterations": 0})
        for each in repeated("Direct", [30, 30, 32, 32])
    ]
    comparison = Comparison([*repeated("GD", [20] * 4), *direct])
    for x, span in (("step", [0, 3]), ("seconds", [0, 1])):
        _, line = charts.build_chart(comparison, "psnr", x).lines
        assert line.level and (list(line.x), list(line.y)) == (span, [31, 31])
        assert line.band[0] == pytest.approx(31 - np.std([30, 30, 32, 32], ddof=1))


def test_the_latex_table_has_means_with_deviations_and_each_damages_best_in_bold():
    entries = [
        *repeated("GD", [20, 24, 21, 27], noise=5.0),
        *repeated("Ours", [25, 25, 25, 25], noise=5.0),
        *repeated("GD", [19, 19, 19, 19], noise=9.0),
        *repeated("Ours", [18, 18, 18, 18], noise=9.0),
    ]
    text = as_latex(Comparison(entries))
    rows = [line.split(" & ") for line in text.splitlines() if r"$\sigma$" in line]
    assert [row[2] for row in rows] == [
        r"23.00 $\pm$ 1.41",
        r"\textbf{25.00} $\pm$ 0.00",
        r"\textbf{19.00} $\pm$ 0.00",
        r"18.00 $\pm$ 0.00",
    ]
    assert "2 pictures and 2 seeds" in text and text.count(r"\midrule") == 2


def test_a_mean_of_fewer_runs_is_marked_and_wins_nothing():
    lucky = repeated("Lucky", [40] * 4)
    lucky[1:] = [replace(each, state=EntryState.FAILED) for each in lucky[1:]]
    comparison = Comparison([*repeated("GD", [20] * 4), *repeated("B", [19] * 4), *lucky])
    text = as_latex(comparison)
    assert r"Lucky$^\dagger$ & 2 & 40.00 &" in text and r"\textbf{20.00}" in text
    assert "Lucky: only 1 of 4 runs." in charts.build_chart(comparison, "psnr", "step").note


def test_latex_shows_names_as_text():
    assert escape(r"\input{x}") == r"\textbackslash{}input\{x\}"
    assert escape("[a]_50% & --é\n\n猫") == r"{[}a{]}\_50\% \& -{}-\'{e} {[U+732B]}"
    text = as_latex(Comparison([entry("^^5c<rows>", image="$#\udcff.png")]))
    assert text.isascii() and "^^" not in text and r"\$\#{[U+DCFF]}.png" in text


def test_a_label_names_changed_settings_and_own_weights_but_no_folder():
    own = {"weights": "/home/someone/mine.safetensors", "learned_basis": False, "seed": 3}
    methods = {
        "tCTN": Method("tctn", {**own, "max_iterations": 150}),
        "GD": Method("gd", {**installed()["gd"].paper_settings, "seed": 3}),
    }
    assert [each.label for each in variants(methods, {"rank": [4]})] == [
        "tCTN, rank 4, weights mine.safetensors, learned basis off",
        "GD, rank 4, paper settings",
    ]


def test_the_labels_of_short_stretches_do_not_overlap():
    starts = {"a": 0, "b": 1, "c": 50, "d": 99}
    stretches = [Stretch(label, "gd", start) for label, start in starts.items()]
    stretches.append(Stretch("a", "gd", 100))
    chart = Chart(x_label="Step", y_label="Loss", lines=(), stretches=stretches)
    labels = stretch_labels(chart, 0, 100, 5)
    assert {each.label: at for at, each in labels} == {"a": 0, "b": 5, "c": 50, "d": 95}
