"""What each view shows, against the same figures worked out in another way."""

from dataclasses import replace

import matplotlib
import numpy as np
import pytest
import tensorly
from PIL import Image
from scipy.linalg import svdvals

from ctn_gui.inspection import export, methods, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Figure, Polyline, Raster
from ctn_gui.inspection.drawing.render import render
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


def test_a_view_with_nothing_to_show_says_why(see, model, moment):
    diverged = replace(model(), cores=tuple(core * np.inf for core in model().cores))
    for snapshot, choices, reason in (
        (None, {"view": "folding"}, "Open a picture"),
        (moment(algorithm="", pixels=None), {"view": "replay"}, "Run a method"),
        (moment(algorithm="biharmonic"), {"view": "cores"}, "not a tensor method"),
        (moment(model(), algorithm="gd"), {}, "no first layer"),
        (moment(model(), algorithm="gd"), {"view": "bias"}, "no bias cores"),
        (moment(diverged), {"view": "pixel"}, "diverged"),
        (moment(model(), algorithm="gone"), {}, "gone is not installed"),
    ):
        figure = see(snapshot, **choices).figure
        assert figure.absent and reason in figure.caption


def test_until_the_methods_have_loaded_a_run_has_the_generic_views(see, model, moment):
    snapshot, solvers = moment(model(), algorithm="ctn"), methods.registered_solvers()
    assert see(moment(model()), view="bias").figure.remedy == "ctn"
    methods.register_solvers({})
    try:
        assert "bias" not in views.available_views()
        for view in ("weights", "bias"):
            assert "have loaded" in see(snapshot, view=view).figure.caption
        assert all(see(snapshot, view=view).figure.spots for view in ("cores", "pixel", "replay"))
    finally:
        methods.register_solvers(solvers)


def test_an_exported_figure_puts_each_value_on_its_pixels(rng):
    figure, colours = Figure(90, 60, 13), rng.integers(0, 256, (10, 15, 3), np.uint8)
    figure.raster(figure.box.part(1 / 3, 0.5, 1 / 3, 1 / 3), colours)
    drawn = np.asarray(render(figure))
    assert drawn.shape == (60, 90, 3) and (drawn[:30] == 255).all()
    np.testing.assert_array_equal(drawn[30:50, 30:60], colours.repeat(2, 0).repeat(2, 1))


def test_a_name_in_an_exported_figure_is_no_formula(model, moment, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):  # as a user's own settings may have it
        for name, title in (("a", r"$\nothing{$"), ("b", "$x$"), ("c", r"$\mathit{x}$")):
            snapshot = moment(model(), algorithm=title)
            export.write_view(tmp_path / name, snapshot, Choices(view="cores"), overwrite=False)
    heads = [np.asarray(Image.open(tmp_path / name))[:60, 900:] for name in "bc"]
    assert (heads[0] != heads[1]).any()
