"""What each view shows, against the same figures worked out in another way."""

from dataclasses import replace

import numpy as np
import pytest
import tensorly
from scipy.linalg import svdvals
from scipy.stats import zscore
from skimage.transform import downscale_local_mean

from ctn_gui.inspection.choices import VIEWS
from ctn_gui.inspection.figure import Polyline, Raster
from ctn_gui.inspection.learned import Filters, FirstLayer
from ctn_gui.inspection.render import render
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.views.folding import mode_slices

MODELS = [(format, folded) for format in ("ring", "train", "cp") for folded in (True, False)]
MODELS.append(("tucker", False))


def picture_by_tensorly(format, cores, folded):
    if format == "cp":
        tensor = tensorly.cp_to_tensor((None, list(cores)))
    elif format == "tucker":
        tensor = tensorly.tucker_to_tensor((cores[-1], list(cores[:-1])))
    else:
        tensor = tensorly.tr_to_tensor(list(cores))
    if not folded:
        return tensor
    y, x = np.mgrid[:256, :256]
    return tensor[tuple(y // 2**k % 2 + 2 * (x // 2**k % 2) for k in range(8))]


def dense(layer, core):
    return layer.initial[core].astype(float) + np.multiply.outer(layer.shift[core], layer.direction)


def with_main(model, cores):
    mains = {f"main_core_{number}": core for number, core in enumerate(cores, 1)}
    return replace(model, learned={**model.learned, **mains})


@pytest.fixture
def filters(rng):
    weights, initial = rng.normal(size=(2, 12, 9, 4, 4)).astype(np.float32)
    return Filters(weights, initial, rng.normal(size=(12, 8, 10)).astype("f"), (3, 4))


@pytest.mark.parametrize(("format", "folded"), MODELS)
def test_a_pixels_product_is_the_models_entry(see, model, moment, format, folded):
    internals = model(format, folded, origin=(20, 30))
    whole = picture_by_tensorly(format, internals.cores, folded)
    row, column = (201, 77) if folded else (4, 7)
    snapshot = moment(internals, (300, 300, 3))
    seen = see(snapshot, view="pixel", pixel=(20 + row, 30 + column), channel=2)
    equation = next(text for text in seen.texts if text.startswith(("trace =", "value =")))
    assert seen.numbers(equation)[-1] == pytest.approx(whole[row, column, 2], rel=1e-3)
    assert f"has {snapshot.pixels[20 + row, 30 + column, 2]}." in seen.texts[-1]


def test_a_cp_of_high_rank_shows_rows_and_the_same_sum(see, model, moment):
    internals = model("cp", folded=False, rank=500)
    seen = see(moment(internals), view="pixel", pixel=(4, 7))
    assert seen.spot("A₂[7]").cells == (1, 500)
    wanted = picture_by_tensorly("cp", internals.cores, False)[4, 7, 0]
    assert seen.numbers(seen.texts[-2])[-1] == pytest.approx(wanted, rel=1e-3)


def test_a_pixel_shows_the_slices_of_its_indices_and_their_running_product(see, model, moment):
    internals = model()
    seen = see(moment(internals), view="pixel", pixel=(2, 3), channel=1)
    assert "i = (2, 3, 0, 0, 0, 0, 0, 0, 1)" in seen.texts
    first, second = internals.cores[0][:, 2], internals.cores[1][:, 3]
    np.testing.assert_allclose(seen.matrix("G₂[3]"), second, rtol=1e-4)
    np.testing.assert_allclose(seen.matrix("G₁G₂"), first @ second, rtol=1e-3)


def test_a_pixel_outside_the_modelled_tile_moves_to_its_edge_and_says_so(see, model, moment):
    seen = see(moment(model(origin=(0, 100)), (300, 400, 3)), view="pixel", pixel=(290, 10))
    assert seen.figure.title == "One pixel: row 255, column 100"
    assert "rows 0 to 255, columns 100 to 355" in seen.figure.caption
    assert "nearest pixel" in seen.figure.caption


@pytest.mark.parametrize(("format", "folded"), MODELS)
def test_cores_have_their_shapes_counts_and_singular_values(see, model, moment, format, folded):
    internals = model(format, folded)
    seen, core = see(moment(internals), view="cores", core=1), internals.cores[1]
    total = sum(np.prod(each.shape) for each in internals.cores)
    assert f"{total:,} numbers for {196_608 if folded else 6 * 9 * 3:,} values" in seen.texts[0]
    assert f"{'×'.join(map(str, core.shape))} = {core.size}" in seen.texts
    unfoldings = [core] if core.ndim == 2 else [tensorly.unfold(core, 1), tensorly.unfold(core, 2)]
    for spot, matrix in zip(seen.spots("Singular value"), unfoldings, strict=True):
        shown = [seen.numbers(spot.read(0, k))[-1] for k in range(spot.cells[1])]
        np.testing.assert_allclose(shown, svdvals(matrix), rtol=1e-4)
    nodes = [spot.choose(0, 0) for spot in seen.figure.spots if spot.choose]
    assert nodes == [{"core": k} for k in range(len(internals.cores))]


def test_a_ring_is_closed_and_a_train_is_open(see, model, moment):
    ring, train = (see(moment(model(f)), view="cores", core=3) for f in ("ring", "train"))

    def bonds(seen):
        nodes = {spot.box.centre for spot in seen.figure.spots if spot.choose}
        lines = [mark.points for mark in seen.figure.marks if isinstance(mark, Polyline)]
        return sum(all(any(np.allclose(p, n) for n in nodes) for p in line) for line in lines)

    assert (bonds(ring), bonds(train)) == (9, 8)


def test_a_cores_slices_are_its_own_numbers(see, model, moment):
    internals = model()
    seen = see(moment(internals), view="cores", core=4)
    for index in range(4):
        wanted = internals.cores[4][:, index]
        np.testing.assert_allclose(seen.matrix(f"G₅[{index}]"), wanted, rtol=1e-4)
    colours, wanted = seen.colours("G₅[3]").astype(int), internals.cores[4][:, 3]
    clear = np.abs(wanted) > 0.1
    assert ((colours[..., 0] > colours[..., 2]) == (wanted > 0))[clear].all()  # orange is positive


@pytest.mark.parametrize("format", ["ring", "train", "cp"])
def test_main_and_bias(see, model, moment, format):
    main, internals = model(format).cores, model(format)
    seen = see(moment(with_main(internals, main)), view="bias")
    alone, both = (picture_by_tensorly(format, c, True)[99, 180] for c in (main, internals.cores))
    for name, wanted in (("Main cores", alone), ("Main plus", both), ("Difference", both - alone)):
        np.testing.assert_allclose(seen.read(name, 99, 180), wanted, rtol=1e-3, atol=1e-5)
    norms = [np.sqrt((each**2).sum()) for each in (main[2], internals.cores[2] - main[2])]
    np.testing.assert_allclose(seen.read("Core 3"), norms, rtol=1e-2)


def test_the_papers_picture_and_its_control(see, model, moment, layer):
    snapshot = moment(model(first_layer=layer, origin=(10, 40)), (300, 300, 3))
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


def test_a_pretrained_layers_control_is_untrained(see, model, moment, layer):
    trained = replace(layer, initial=np.full_like(layer.initial, 0.5))
    seen = see(moment(model(first_layer=trained), algorithm="tctn"), mode="weights", units=True)
    control = [seen.read("Untrained control, unit 1,", 0, column) for column in range(128)]
    assert np.std(control) == pytest.approx(1 / np.sqrt(3 * 128 * 128 * 3), rel=0.1)


@pytest.mark.parametrize("joint", [False, True])
def test_weights_change_and_units(see, model, moment, layer, joint):
    units, change = dense(layer, 2), dense(layer, 2) - layer.initial[2]
    if joint:
        changes = np.multiply.outer(layer.shift, layer.direction)
        layer = FirstLayer(layer.initial, dense_change=changes)
    snapshot = moment(model(first_layer=layer))
    for name, wanted, choices in (
        ("Trained, core 3", units.mean(axis=0), {"mode": "weights"}),
        ("Change, core 3", change.mean(axis=0), {"mode": "change"}),
        ("Trained, unit 12", units[11], {"mode": "weights", "units": True}),
        ("Change, unit 12", change[11, ..., 1:2], {"mode": "change", "units": True, "plane": 1}),
    ):
        shown = see(snapshot, core=2, **choices).read(name, 5, 120)
        np.testing.assert_allclose(shown, wanted[5, 120], rtol=1e-3, atol=1e-7)


def test_shared_and_separate_scales(see, model, moment, layer):
    snapshot, moves = moment(model(first_layer=layer)), np.abs(layer.shift.mean(axis=1))
    for shared, wanted in ((True, moves / moves.max()), (False, np.ones(9))):
        seen = see(snapshot, mode="change", shared_scale=shared)
        brightest = [int(seen.colours(f"Change, core {k}").max()) for k in range(1, 10)]
        np.testing.assert_allclose(brightest, 127 + 127 * wanted, atol=0.6)


def test_the_histogram_counts_the_enlarged_tile(see, model, moment, layer):
    seen = see(moment(model(first_layer=layer)), mode="weights", core=4, enlarged=True)
    values = dense(layer, 4).mean(axis=0)
    (chart,) = [spot for spot in seen.figure.spots if "of the values" in spot.read(0, 0)]
    for column in (12, 20, 27):
        share, low, high = seen.numbers(chart.read(0, column))
        assert share == pytest.approx(100 * np.mean((low <= values) & (values < high)), abs=0.15)


def test_filters_responses_and_their_patch(see, model, moment, filters):
    internals = model(folded=False, sizes=(4, 4, 3), filters=filters, origin=(21, 39))
    snapshot = moment(internals, algorithm="tiled")
    seen = see(snapshot)
    assert seen.read("Response 5,", 2, 7) == pytest.approx([filters.responses[4, 2, 7]], rel=1e-4)
    assert seen.read("Filter 5 on detail", 1, 3) == pytest.approx(
        filters.weights[4, 3:6, 1, 3], 1e-4
    )
    patch = next(m for m in seen.figure.marks if isinstance(m, Raster) and m.smooth)
    np.testing.assert_array_equal(patch.colours, snapshot.pixels[16:32, 32:52])
    seen = see(snapshot, mode="change", filter=7, enlarged=True)
    wanted = filters.weights[7, 8] - filters.initial[7, 8]
    np.testing.assert_allclose(seen.matrix("Filter 8 on missing B"), wanted, rtol=1e-4)


def test_the_folding_needs_no_run(see, moment):
    subject = replace(moment().subject, algorithm="")
    seen = see(Snapshot(subject=subject), view="folding", pixel=(128 + 2, 3), channel=2)
    assert seen.texts[0] == "Row 130, column 3 has the index (2, 3, 0, 0, 0, 0, 0, 1, 2)"
    block = next(spot for spot in seen.figure.spots if "of the 8×8 block" in spot.read(0, 0))
    drawn = next(m for m in seen.figure.marks if isinstance(m, Raster) and m.box == block.box)
    np.testing.assert_array_equal(drawn.colours, subject.picture[128:136, :8])
    assert block.choose(1, 1)["pixel"] == (134, 7)
    np.testing.assert_array_equal(mode_slices(subject.picture, 0)[1], subject.picture[1::2, ::2])
    np.testing.assert_array_equal(mode_slices(subject.picture, 7)[2], subject.picture[:128, 128:])


def test_the_replays_cursor_stands_on_its_step(see, model, moment):
    seen = see(moment(model(), steps=50, step=20), view="replay")
    lines = [mark for mark in seen.figure.marks if isinstance(mark, Polyline)]
    training = next(line for line in lines if len(line.points) == 50 and not line.dashed)
    (cursor,) = [line for line in lines if line.ink == "text"]
    assert cursor.points[0][0] == pytest.approx(training.points[20][0])
    heights = np.array(training.points)[:, 1]
    assert np.corrcoef(heights, np.log(1 / (1 + np.arange(50))))[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize("shape", [(1, 1, 1), (37, 301, 1), (260, 5, 3)])
def test_every_view_draws_odd_pictures_in_little_room(see, model, moment, layer, shape):
    internals = model(sizes=shape, first_layer=layer)
    snapshot = moment(with_main(internals, internals.cores), shape)
    floats = np.where(snapshot.pixels == 7, np.nan, snapshot.pixels / 200).astype(np.float32)
    subject = replace(snapshot.subject, picture=floats, given=floats, missing=np.isnan(floats))
    for view in (*VIEWS, "glance"):
        for size in ((150, 90), (500, 290)):
            figure = see(replace(snapshot, subject=subject), size, view=view, core=20).figure
            assert not figure.absent
            assert all(figure.spot_at(spot.box.centre) for spot in figure.spots)
        assert np.ptp(render(figure)) > 100


def test_a_view_with_nothing_to_show_says_why(see, model, moment, filters):
    diverged = replace(model(), cores=tuple(core * np.inf for core in model().cores))
    unadapted = model(folded=False, filters=replace(filters, initial=filters.weights))
    for snapshot, choices, reason in (
        (None, {"view": "folding"}, "Open a picture"),
        (moment(algorithm="", pixels=None), {"view": "replay"}, "Run a method"),
        (moment(algorithm="biharmonic"), {"view": "cores"}, "not a tensor method"),
        (moment(model(), algorithm="gd"), {}, "no first layer"),
        (moment(model(), algorithm="gd"), {"view": "bias"}, "no bias cores"),
        (moment(diverged), {"view": "pixel"}, "diverged"),
        (moment(unadapted), {"mode": "change"}, "pretrained ones"),
    ):
        figure = see(snapshot, **choices).figure
        assert figure.absent and reason in figure.caption
