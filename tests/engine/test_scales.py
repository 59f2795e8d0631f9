"""A fill follows its own surroundings, whatever the type and whatever lies elsewhere."""

from functools import partial

import numpy as np
import pytest
import tifffile
from skimage import data

import ctn_gui
from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage.recipes import NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.levels import nominal_range
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.core.geometry.tiling import damage_regions
from ctn_gui.core.metrics import score
from ctn_gui.core.task import Task
from ctn_gui.engine.run.canvas import Canvas
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import write_image
from ctn_gui.solvers.layouts import Whole

PHOTO = data.astronaut()[60:188, 160:288]
GREY = PHOTO[..., 1]
FAST = {"effort": "fast"}


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=np.float64))))


@pytest.mark.parametrize("options", [FAST, {"algorithm": "biharmonic"}])
@pytest.mark.parametrize(("dtype", "gain"), [(np.uint16, 1), (np.uint16, 20), (np.float32, 1e-7)])
def test_a_dead_column_through_a_star(dtype, gain, options):
    rows, columns = np.ogrid[-100:100, -100:100]
    star = 100 + 2900 * np.exp(-(rows**2 + columns**2) / 4.5)
    frame = (gain * np.random.default_rng(0).poisson(star)).astype(dtype)
    missing = np.broadcast_to(columns == 1, star.shape)
    column = ctn_gui.restore(frame, missing, **options)[:, 101] / gain
    assert column[100] == pytest.approx(star[100, 101], rel=0.2)
    assert rms(column[:90] - 100) < 10


@pytest.mark.parametrize(("dark", "bright"), [(100, 50_000), (1000, 60_000), (20, 3000)])
def test_auto_noise_is_measured_on_either_side_of_a_great_step(dark, bright):
    truth = np.where(np.arange(128) < 60, dark, bright) * np.ones((128, 1))
    noisy = np.random.default_rng(0).poisson(truth).astype(np.uint16)
    restored = ctn_gui.restore(noisy, sigma="auto", **FAST)
    assert restored[:, :60].mean() == pytest.approx(dark, rel=0.02)
    for side in (np.s_[:, :60], np.s_[:, 60:]):
        assert rms((restored - truth)[side]) < 0.7 * rms((noisy - truth)[side])


def test_a_regular_mask_cannot_hide_the_range():
    truth = np.tile(GREY, (5, 5)).astype(np.float32)
    missing = np.zeros(truth.shape, bool)
    missing[::2] = True
    restored = ctn_gui.restore(truth * ~missing, missing, **FAST)
    assert rms(restored - truth) < 8
    assert restored.mean() == pytest.approx(truth.mean(), rel=0.01)


@pytest.fixture(
    scope="module",
    params=[FAST, {**FAST, "sigma": 20}, {"algorithm": "gd", "iterations": 40}],
    ids=["holes", "noise", "gd"],
)
def unlit(request):
    """The truth, its damaged copy, a function that restores such a copy, and that one's result."""
    case, truth = request.param, (PHOTO / 255).astype(np.float32)
    noise = np.random.default_rng(0).normal(0, case.get("sigma", 0) / 255, truth.shape)
    plain = (truth + noise).astype(np.float32)
    missing = None if "sigma" in case else ctn_gui.make_mask(truth.shape, 0.5)
    restore = partial(ctn_gui.restore, missing=missing, **case)
    return truth, plain, restore, restore(plain)


@pytest.mark.parametrize("lamp", [5, 400, 1e6, -9999])
def test_a_lamp_does_not_spoil_the_rest(lamp, unlit):
    truth, plain, restore, without = unlit
    lit, rest = plain.copy(), np.ones(truth.shape, bool)
    lit[40:48, 70:78], rest[34:54, 64:84] = lamp, False
    beside = restore(lit)
    assert rms((beside - truth)[rest]) < 1.08 * rms((without - truth)[rest])
    assert np.median(beside[42:46, 72:76]) == pytest.approx(lamp, rel=0.5)


@pytest.mark.parametrize(
    ("gain", "offset"), [(1, 0), (1 / 255, 0), (1e-9, 0), (0.1, 5000), (3, -400)]
)
def test_holes_are_filled_as_well_on_any_scale(gain, offset):
    missing = ctn_gui.make_mask(PHOTO.shape, 0.6)
    scaled = ctn_gui.restore(PHOTO * float(gain) + offset, missing, **FAST)
    plain = ctn_gui.restore(PHOTO, missing, **FAST).astype(float)
    assert rms((scaled - offset) / gain - PHOTO) < 1.05 * rms(plain - PHOTO)


@pytest.mark.parametrize("damage", [{"noise": 20}, {"missing": ctn_gui.make_mask(GREY.shape, 0.5)}])
@pytest.mark.parametrize("white", [1, 255, 65535])
def test_floats_score_as_the_same_data_does_in_8_bits(damage, white):
    soft = GREY // 2 + 64  # so that noise is not clipped
    floats = (soft * (white / 255)).astype(np.float32)
    ours, usual = (ctn_gui.experiment(each, **damage, **FAST).scores for each in (floats, soft))
    assert ours.psnr == pytest.approx(usual.psnr, abs=0.3)
    assert ours.ssim == pytest.approx(usual.ssim, abs=0.01)


def test_one_hot_pixel_does_not_decide_what_white_is():
    picture = GREY[..., None].astype(np.float32)
    picture[3, 3] = 1e9
    assert nominal_range(picture) == (0, 255)
    assert nominal_range(picture + 1000) == pytest.approx(
        (1000.0 + GREY.min(), 1000.0 + GREY.max())
    )


@pytest.mark.parametrize("void", [-9999, np.nan, 0])
@pytest.mark.parametrize("sigma", [0, 5])
def test_no_data_is_neither_a_source_nor_changed(void, sigma):
    ground = (500 + np.arange(96) + np.zeros((96, 1)))[..., None].astype(np.float32)
    pixels = ground.copy()
    pixels[:, :40] = pixels[80:83, 80:83] = void
    missing = np.zeros((96, 96), bool)
    missing[20:26, 36:46] = True  # strays into the void
    missing[79:84, 79:84] = True  # holds a whole void
    restored = ctn_gui.restore(Data(pixels, no_data=void), missing, sigma=sigma, **FAST).pixels
    assert np.array_equal(restored[:, :40], pixels[:, :40], equal_nan=True)
    assert np.abs(restored - ground)[:, 40:].max() < 5


def test_voids_are_not_scored_damaged_or_resized_into_the_ground():
    pixels = np.full((300, 300, 1), 500, np.float32)
    pixels[:, :100] = -9999
    small, missing = to_paper_size(Data(pixels, no_data=-9999))
    assert missing is None
    assert set(np.unique(small.pixels.round())) == {-9999, 500}
    result = ctn_gui.experiment(small, ctn_gui.make_mask((256, 256), 0.5), noise=5, **FAST)
    assert np.array_equal(result.pixels == -9999, small.pixels == -9999)
    error = (result.pixels - small.pixels)[small.pixels > 0]
    assert result.scores.rse == pytest.approx(rms(error) / 500, rel=1e-2)


@pytest.mark.parametrize("options", [FAST, {"algorithm": "biharmonic"}])
def test_colour_under_transparency_is_no_source(options):
    cut_out = np.zeros((64, 64, 4), np.uint8)
    cut_out[:, 30:] = 230, 200, 40, 255
    missing = np.zeros((64, 64), bool)
    missing[20:36, 30:40] = True
    assert np.abs(ctn_gui.restore(cut_out, missing, **options).astype(int) - cut_out).max() <= 1


def test_a_method_without_masks_still_denoises_a_cut_out():
    cut_out = np.dstack([PHOTO, np.where(GREY > 40, 255, 0).astype(np.uint8)])
    restored = ctn_gui.restore(cut_out, sigma=10, algorithm="rtr-svd")
    assert np.array_equal(restored[GREY <= 40], cut_out[GREY <= 40])
    assert 0 < rms(restored.astype(int) - cut_out) < 15


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.92, 0.8)], ids=["grey", "sepia"])
def test_grey_stored_as_colour_is_denoised_as_grey_is(tint):
    noisy = (GREY + np.random.default_rng(0).normal(0, 15, GREY.shape)).clip(0, 255).round()
    as_grey = ctn_gui.restore(noisy.astype(np.uint8), sigma=15, **FAST)
    as_colour = ctn_gui.restore(
        (noisy[..., None] * tint).round().astype(np.uint8), sigma=15, **FAST
    )
    assert rms(as_colour[..., 0] - 1.0 * GREY) < 1.07 * rms(as_grey - 1.0 * GREY)
    assert (as_colour == as_colour[..., :1]).all() == (tint == (1, 1, 1))


def test_work_follows_the_damage_and_not_its_box():
    missing = np.zeros((6000, 6000, 1), bool)
    missing[10:14, 10:200] = missing[-14:-10, -200:-10] = True
    pieces = Canvas(Task("", Data(np.zeros(missing.shape, np.uint8)), missing)).pieces(Whole(64))
    assert sum(np.prod(piece.shape) for piece in pieces) < 100_000


def test_regions_share_out_a_long_scratch_but_never_cut_a_wide_hole():
    missing = np.eye(5000, dtype=bool)[..., None]
    missing[2300:2700, 2300:2700] = True
    found = damage_regions(missing, 64)
    assert sum(np.count_nonzero(missing[each.inner]) for each in found) == missing.sum()
    assert sum(each.size for each in found) < missing.size / 2
    assert max(np.count_nonzero(missing[each.inner]) for each in found) >= 400 * 400


@pytest.mark.parametrize("shape", [(8,), (8, 8, 8), (2, 8, 8, 3), (0, 8), (8.5, 8), (10**5, 10**5)])
def test_a_mask_is_made_only_for_a_pictures_shape(shape):
    with pytest.raises(ctn_gui.InputError):
        ctn_gui.make_mask(shape, 0.5)


WAVES = np.sin(np.arange(80) / 9) * np.cos(np.arange(64)[:, None] / 11)
COLUMN = np.broadcast_to(np.arange(80) == 40, WAVES.shape)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_faint_channel_is_restored_on_its_own_scale(dtype):
    truth = np.dstack([100 + 30 * WAVES, 30_000 + 3000 * WAVES, 0 * WAVES]).astype(dtype)
    filled = ctn_gui.restore(truth * ~COLUMN[..., None], COLUMN, **FAST)
    assert (np.abs(filled - truth.astype(float))[COLUMN].mean(axis=0) < (2, 150, 0.5)).all()
    noisy = np.random.default_rng(0).poisson(truth).astype(dtype)
    error = ctn_gui.restore(noisy, COLUMN, sigma="auto", **FAST) - truth.astype(float)
    assert (error.std(axis=(0, 1)) < (5, 104, 0.5)).all()  # the noise is 10, 173 and 0


def test_a_hole_in_grey_stored_as_colour_is_filled_with_grey():
    missing = np.broadcast_to(abs(np.arange(128) - 60) < 6, GREY.shape)
    assert not np.ptp(ctn_gui.restore(np.dstack([GREY] * 3), missing, **FAST), axis=2).any()


@pytest.mark.parametrize("text", ["-3.40282e+38", "-3.402823e+038", "3.4e38"])
def test_a_no_data_value_printed_with_too_few_digits_still_marks_the_voids(text, tmp_path):
    ground = (500 + 50 * WAVES).astype(np.float32)
    ground[:, :40] = np.copysign(np.finfo(np.float32).max, float(text))
    tifffile.imwrite(tmp_path / "dem.tif", ground, extratags=[(42113, "s", 0, text)])
    restored = ctn_gui.restore(read_image(tmp_path / "dem.tif"), COLUMN, **FAST)
    np.testing.assert_allclose(restored.pixels[..., 0], ground, rtol=0.02)


@pytest.mark.parametrize("quick", [False, True])
def test_ssim_depends_on_neither_an_offset_nor_the_voids(quick):
    truth = WAVES[..., None].astype(np.float32)
    noisy = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape).astype(np.float32)
    plain = score(noisy, Data(truth), quick=quick).ssim
    assert score(noisy + 5000, Data(truth + 5000), quick=quick).ssim == pytest.approx(plain, 0.01)
    noisy, truth = (np.hstack([each, np.full_like(each, -9999)]) for each in (noisy, truth))
    assert score(noisy, Data(truth, no_data=-9999), quick=quick).ssim == pytest.approx(plain, 0.05)


@pytest.mark.parametrize("void", [np.nan, np.finfo(np.float32).min])
def test_a_signal_to_noise_ratio_leaves_out_what_is_not_there(void):
    pixels = np.where(WAVES > 0, 0.5, void).astype(np.float32)[..., None]
    clean = Data(pixels, no_data=None if np.isnan(void) else float(void))
    assert NoiseRecipe(unit="snr", level=20).sigma(clean) == pytest.approx(12.75)


def test_a_blend_makes_no_void():
    task = Task("dem", Data(np.full((1, 1, 1), 99, np.uint16), no_data=100), sigma=5)
    assert blend(task, np.full((1, 1, 1), 101, np.uint16), 0.5).item() == 101


def test_a_masked_arrays_values_are_missing():
    ground = np.ma.masked_equal(np.where(COLUMN, -9999, 500 + 50 * WAVES), -9999)
    assert rms(ctn_gui.restore(ground, **FAST) - 500 - 50 * WAVES) < 1


def test_a_marked_island_far_out_in_transparency_is_filled():
    picture = np.zeros((40, 300, 4), np.uint8)
    picture[:, :20], picture[10:15, 280:285, 3] = (90, 140, 60, 255), 255
    missing = (picture[..., 3] > 0) & (picture[..., 0] == 0)
    island = ctn_gui.restore(picture, missing, **FAST)[missing]
    assert np.abs(island - np.array([90, 140, 60, 255])).max() < 20


@pytest.mark.parametrize(
    ("dtype", "void", "level"),
    [("i4", -(2**31), 900), ("i4", 2**31 - 1, 0), ("u4", 2**32 - 1, 900), ("i4", -99999, 40_000)],
)
def test_wide_integers_keep_a_no_data_value_beyond_16_bits(dtype, void, level, tmp_path):
    ground = (level + 100 * WAVES).astype(dtype)
    ground[:, :40] = void
    tifffile.imwrite(tmp_path / "dem.tif", ground, extratags=[(42113, "s", 0, str(void))])
    restored = ctn_gui.restore(read_image(tmp_path / "dem.tif"), COLUMN, algorithm="biharmonic")
    write_image(tmp_path / "out.tif", restored)
    with tifffile.TiffFile(tmp_path / "out.tif") as saved:
        assert saved.pages[0].tags[42113].value == str(void)
        assert saved.asarray().dtype == dtype
        assert (np.abs(saved.asarray().astype(int) - ground) <= 15 * COLUMN).all()


@pytest.mark.parametrize("damage", ["holes", "noise"])
def test_a_photograph_in_a_wider_type_takes_one_pass(damage):
    photo = data.camera()[..., None].astype(np.float32)
    missing = ctn_gui.make_mask(photo.shape, 0.5)[..., None] if damage == "holes" else None
    task = Task("", Data(photo), missing, 0 if damage == "holes" else 2)
    assert len(Canvas(task).pieces(Whole(64))) == 1
