"""The network diagram, the layers, and playing with the cores."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from ctn_gui.core.damage.recipes import Damage, MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection import algebra, export, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers.paper.views.play import edit_cores


def snapshots(pictures, **options):
    tasks = [Damage(MaskRecipe(rate=0.5)).apply("photo", Data(each)) for each in pictures]
    results = run(tasks, Method("ctn", {"rank": 3, "hold_out": 0, **options}))
    subjects = (InspectedRun(picture=t.truth, given=t.pixels, algorithm="ctn") for t in tasks)
    return list(map(Snapshot.of_result, subjects, results))


@pytest.fixture(scope="module")
def alone():
    return snapshots([data.astronaut()[::2, ::2]], iterations=20)[0]


@pytest.fixture(scope="module")
def pair():
    first, second = snapshots([data.astronaut()[::2, ::2], data.coffee()[:256, :256]], iterations=3)
    return replace(first, beside=second)


def played(snapshot, **choices):
    return edit_cores(snapshot, Choices().changed(**choices))[0]


def test_the_exported_weights_give_the_main_cores(alone):
    saved = export.weight_arrays(alone)
    given = 0.05 * (saved["input"].astype(np.float32).ravel() - 0.5)
    values = saved["first_layer"].reshape(9, 1, 16, -1) @ given + saved["first_bias"]
    for name in ("second", "third"):
        values = (
            np.where(values > 0, values, np.expm1(values)) @ saved[name] + saved[f"{name}_bias"]
        )
    values = np.where(values > 0, values, np.expm1(values))
    main = values[1, 0] @ saved["last"][:, 36:72] + saved["last_bias"][36:72]
    np.testing.assert_allclose(main, saved["main_core_2"].ravel(), atol=2e-3)


def test_the_history_has_each_layers_change(alone):
    learned = alone.cores.learned
    assert learned["history_step"].tolist() == [0, 10, 20]
    change, gradient = learned["history"].transpose(1, 0, 2, 3)
    assert not change[0].any() and change[-1].all() and gradient.all()
    moved = np.sqrt(np.square(learned["first_shift"]).mean(axis=1))
    np.testing.assert_allclose(change[-1, 0], moved, rtol=1e-4)


def test_each_touch_changes_a_copy_as_it_says(alone, pair):
    before = algebra.reconstruct_picture(alone.cores)
    halved = algebra.reconstruct_picture(played(alone, touch="scale", core=7, slice=0, percent=50))
    np.testing.assert_allclose(halved[:128, :128], before[:128, :128] / 2, atol=1e-5)
    np.testing.assert_allclose(halved[128:], before[128:], atol=1e-5)
    whole, cut = (played(alone, touch="cut", core=8, kept_rank=rank) for rank in (3, 1))
    np.testing.assert_allclose(algebra.reconstruct_picture(whole), before, atol=1e-4)
    assert cut.ranks == (3,) * 8 + (1,)
    start = snapshots([alone.subject.picture], iterations=0)[0].cores.cores[4]
    np.testing.assert_array_equal(played(alone, touch="reset", core=4).cores[4], start)
    silenced = played(alone, touch="silence", core=0, hidden_layer=2, silent_unit=5).cores[0]
    moved, weights = (silenced - alone.cores.cores[0]).ravel(), alone.cores.learned["last"][5, :36]
    assert abs(np.corrcoef(moved, weights)[0, 1]) > 0.999
    assert played(pair, touch="swap", core=2).cores[2] is pair.beside.cores.cores[2]
    np.testing.assert_array_equal(algebra.reconstruct_picture(alone.cores), before)


def test_every_part_of_the_diagram_opens_a_view(alone):
    figure = views.draw(alone, Choices(view="network"), 900, 450, 13)
    opened = {choice["view"]: choice for choice in (spot.choose(0, 0) for spot in figure.spots)}
    assert opened.keys() == {"weights", "layers", "bias", "cores", "pixel"}
    for choice in opened.values():
        assert not views.draw(alone, Choices().changed(**choice), 900, 450, 13).absent


def test_two_runs_share_every_view(pair):
    for name in views.views_of_method("ctn"):
        one, two = (
            views.draw(each, Choices(view=name), 900, 450, 13)
            for each in (replace(pair, beside=None), pair)
        )
        assert len(two.spots) >= 2 * len(one.spots) > 0


@pytest.mark.parametrize(("kind", "sign"), [("svg", b">Layer 2</text>"), ("pdf", b"/FontFile2")])
def test_a_figure_keeps_its_text(alone, tmp_path, kind, sign):
    export.write_view(
        path := tmp_path / f"a.{kind}", alone, Choices(view="layers"), overwrite=False
    )
    assert sign in path.read_bytes()


@pytest.mark.parametrize("format", ["ring", "train", "cp"])
def test_small_grey_pictures_draw_in_any_format_and_little_room(format):
    (snapshot,) = snapshots([data.camera()[:37, :90, None]], iterations=0, format=format)
    touches = [{"view": "play", "touch": each} for each in ("reset", "scale", "cut", "silence")]
    layers = [{"view": "layers", "layer": layer} for layer in range(4)]
    for changes in ({"view": "network"}, *layers, *touches):
        choices = Choices(core=20).changed(slice=3, silent_unit=31, **changes)
        figure = views.draw(snapshot, choices, 150, 90, 13)
        assert figure.spots and not figure.absent
        for control in views.controls(snapshot, choices):
            assert control.value in (control.span or range(len(control.entries)))
