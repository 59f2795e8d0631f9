"""CTN's own views, against the same figures worked out in another way."""

from dataclasses import replace

import numpy as np
import pytest
import tensorly
from scipy.stats import zscore
from skimage.transform import downscale_local_mean

from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import unfold
from ctn_gui.inspection import export, views
from ctn_gui.inspection.drawing.render import render
from ctn_gui.inspection.replay import Replay
from ctn_gui.solvers.paper.views.first_layer import FirstLayer

WHOLE = {
    "ring": tensorly.tr_to_tensor,
    "train": tensorly.tr_to_tensor,
    "cp": lambda factors: tensorly.cp_to_tensor((None, factors)),
}


@pytest.fixture(scope="module")
def layer():
    rng = np.random.default_rng(1)
    initial = ((rng.random((9, 16, 128, 128, 3), np.float32) - 0.5) / 100).astype(np.float16)
    direction = rng.choice([-1, 1], (128, 128, 3)).astype(np.float32)
    return FirstLayer(initial, rng.normal(0, 0.003, (9, 16)).astype(np.float32), direction)


@pytest.fixture
def run(model, moment):
    def make(layer, shape=(256, 256, 3), algorithm="ctn", **details):
        parts = layer.initial, layer.shift, layer.direction, layer.dense_change
        named = zip(("initial", "shift", "direction", "change"), parts, strict=True)
        learned = {f"first_{name}": part for name, part in named if part is not None}
        cores = model(sizes=shape, learned=learned, **details)
        return moment(with_main(cores, cores.cores), shape, algorithm)

    return make


def dense(layer, core):
    return layer.initial[core].astype(float) + np.multiply.outer(layer.shift[core], layer.direction)


def with_main(model, cores):
    mains = {f"main_core_{number}": core for number, core in enumerate(cores, 1)}
    return replace(model, learned={**model.learned, **mains})


@pytest.mark.parametrize("format", ["ring", "train", "cp"])
def test_main_and_bias(see, model, moment, format):
    main, internals = model(format).cores, model(format)
    seen = see(moment(with_main(internals, main), algorithm="ctn"), view="bias")
    alone, both = (unfold(WHOLE[format](list(c)))[99, 180] for c in (main, internals.cores))
    for name, wanted in (("Main cores", alone), ("Main plus", both), ("Difference", both - alone)):
        np.testing.assert_allclose(seen.read(name, 99, 180), wanted, rtol=1e-3, atol=1e-5)
    norms = [np.sqrt((each**2).sum()) for each in (main[2], internals.cores[2] - main[2])]
    np.testing.assert_allclose(seen.read("Core 3"), norms, rtol=1e-2)


def test_the_papers_picture_and_its_control(see, run, layer):
    snapshot = run(layer, (300, 300, 3), origin=(10, 40))
    small = downscale_local_mean(snapshot.pixels[10:266, 40:296] / 255, (2, 2, 1))
    seen = see(snapshot)
    for name, units in (
        ("Trained, core 7 (64 px)", dense(layer, 6)),
        ("Untrained control, core 7", layer.initial[6].astype(float)),
    ):
        wanted = zscore(units.mean(axis=0) * small, axis=None)
        np.testing.assert_allclose(seen.read(name, 100, 17), wanted[100, 17], atol=1e-3)
        grey = np.clip(127 + 127 * wanted / 2.5, 0, 254)
        assert np.abs(seen.colours(name) - grey).max() < 0.6


def test_a_pretrained_layers_control_is_untrained(see, run, layer):
    trained = replace(layer, initial=np.full_like(layer.initial, 0.5))
    seen = see(run(trained, algorithm="tctn"), mode="weights", units=True)
    control = [seen.read("Untrained control, unit 1,", 0, column) for column in range(128)]
    assert np.std(control) == pytest.approx(1 / np.sqrt(3 * 128 * 128 * 3), rel=0.1)


@pytest.mark.parametrize("joint", [False, True])
def test_weights_change_and_units(see, run, layer, joint):
    units, change = dense(layer, 2), dense(layer, 2) - layer.initial[2]
    if joint:
        changes = np.multiply.outer(layer.shift, layer.direction)
        layer = FirstLayer(layer.initial, dense_change=changes)
    snapshot = run(layer)
    for name, wanted, choices in (
        ("Trained, core 3", units.mean(axis=0), {"mode": "weights"}),
        ("Change, core 3", change.mean(axis=0), {"mode": "change"}),
        ("Trained, unit 12", units[11], {"mode": "weights", "units": True}),
        ("Change, unit 12", change[11, ..., 1:2], {"mode": "change", "units": True, "plane": 1}),
    ):
        shown = see(snapshot, core=2, **choices).read(name, 5, 120)
        np.testing.assert_allclose(shown, wanted[5, 120], rtol=1e-3, atol=1e-7)


def test_shared_and_separate_scales(see, run, layer):
    snapshot, moves = run(layer), np.abs(layer.shift.mean(axis=1))
    for shared, wanted in ((True, moves / moves.max()), (False, np.ones(9))):
        seen = see(snapshot, mode="change", shared_scale=shared)
        brightest = [int(seen.colours(f"Change, core {k}").max()) for k in range(1, 10)]
        np.testing.assert_allclose(brightest, 127 + 127 * wanted, atol=0.6)


def test_the_histogram_counts_the_enlarged_tile(see, run, layer):
    seen = see(run(layer), mode="weights", core=4, enlarged=True)
    values = dense(layer, 4).mean(axis=0)
    (chart,) = [spot for spot in seen.figure.spots if "of the values" in spot.read(0, 0)]
    for column in (12, 20, 27):
        share, low, high = seen.numbers(chart.read(0, column))
        assert share == pytest.approx(100 * np.mean((low <= values) & (values < high)), abs=0.15)


@pytest.mark.parametrize("shape", [(1, 1, 1), (37, 301, 1), (260, 5, 3)])
def test_every_view_draws_odd_pictures_in_little_room(see, run, layer, shape):
    snapshot = run(layer, shape)
    floats = np.where(snapshot.pixels == 7, np.nan, snapshot.pixels / 200).astype(np.float32)
    subject = replace(snapshot.subject, picture=floats, given=floats, missing=np.isnan(floats))
    for view in (*views.GENERIC, "bias", "glance"):
        for size in ((150, 90), (500, 290)):
            figure = see(replace(snapshot, subject=subject), size, view=view, core=20).figure
            assert not figure.absent
            assert all(figure.spot_at(spot.box.centre) for spot in figure.spots)
        assert np.ptp(render(figure)) > 100


def test_a_dense_layer_keeps_its_mean_and_says_that_its_units_are_gone(see, run, layer, tmp_path):
    change = np.multiply.outer(layer.shift, layer.direction)
    snapshot = replace(run(FirstLayer(layer.initial, dense_change=change)), step=3)
    later = {**snapshot.cores.learned, "first_change": 2 * change}
    kept = Replay()
    kept.add(snapshot)
    kept.add(replace(snapshot, internals=replace(snapshot.cores, learned=later)))
    assert kept.size == pytest.approx(2 * change.nbytes / 16)
    wanted = see(snapshot).read("Trained, core 2", 9, 9)
    assert see(kept.moments[0]).read("Trained, core 2", 9, 9) == pytest.approx(wanted)
    assert see(kept.moments[0], units=True).figure.absent
    with pytest.raises(InputError, match="mean of the units"):
        export.write_weights(tmp_path / "weights.npz", kept.moments[0], overwrite=False)
