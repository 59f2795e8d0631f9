import math
from dataclasses import replace

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from ctn_gui.core import metrics
from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage import masks
from ctn_gui.core.damage.recipes import Damage, Hole, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane, planes
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Task, default_algorithm

RNG = np.random.default_rng(0)
CUBE = Data.of_tensor(RNG.random((40, 60, 10)), ("rows", "columns", "bands"))
VIDEO = Data.of_tensor(
    RNG.integers(256, size=(40, 60, 10, 3), dtype=np.uint8), ("rows", "columns", "time", "colour")
)


def test_three_bands_are_no_picture():
    cube, picture = replace(CUBE, pixels=VIDEO.pixels[:, :, 0]), Data(VIDEO.pixels[:, :, 0])
    assert cube.is_stack and not cube.is_picture
    assert (picture.is_stack, default_algorithm(for_stacks=not picture.is_picture)) == (
        False,
        "tiled",
    )
    assert (VIDEO.further_axes, picture.further_axes) == ({"time": 10}, {})


def test_a_plane_shows_any_two_axes():
    assert np.array_equal(Plane({"time": 4}).picture(VIDEO).pixels, VIDEO.pixels[:, :, 4])
    side = Plane({"columns": 7}, ("time", "rows"))
    assert np.array_equal(side.cut(VIDEO, VIDEO.pixels), VIDEO.pixels[:, 7].swapaxes(0, 1))
    assert np.array_equal(
        side.profile(VIDEO, VIDEO.pixels, "columns", (2, 5)), VIDEO.pixels[5, :, 2]
    )
    band = Plane({"bands": 9}).picture(CUBE)
    assert band.is_picture and np.allclose(band.pixels, CUBE.pixels[..., 9:])
    shown = Plane().false_colour(CUBE, CUBE.pixels, "bands", (8, 4, 1))
    assert np.array_equal(shown, CUBE.pixels[..., [8, 4, 1]])


@pytest.mark.parametrize("stack", [CUBE, VIDEO])
@pytest.mark.parametrize("through", [False, True])
def test_what_is_marked_on_a_plane_shows_on_it(stack, through):
    plane = Plane({"rows": 3}, (stack.axes[2], "columns"))
    cover = RNG.random((10, 60, 1)) < 0.2
    mask = plane.marked(stack, cover, through=through)
    stack.check("the stack", mask)
    assert np.array_equal(plane.cut(stack, mask), cover)
    assert np.array_equal(plane.moved("rows", 4).cut(stack, mask), cover & through)


@pytest.mark.parametrize("stack", [CUBE, VIDEO])
@pytest.mark.parametrize("pattern", masks.PATTERNS + masks.STACK_PATTERNS)
def test_each_slice_gets_damage_of_its_own(stack, pattern):
    size = 6 if pattern == "text" else 2
    task = Damage(MaskRecipe(pattern=pattern, rate=0.3, size=size)).apply("stack", stack)
    stack.check("the stack", task.missing)
    assert task.missing.mean() == pytest.approx(0.3, abs=0.03)
    each = [plane.cut(stack, task.missing) for plane in planes(stack)]
    assert len({mask.tobytes() for mask in each}) == (2 if pattern == "slices" else 10)
    assert pattern != "band-stripes" or (task.missing == task.missing[:1]).all()
    assert not task.pixels[np.broadcast_to(task.missing, task.pixels.shape)].any()


def test_some_slice_is_lost_and_some_slice_stays():
    for rate, lost in ((0.01, 1), (0.99, 9)):
        recipe = MaskRecipe(pattern="slices", rate=rate)
        assert recipe.generate(CUBE.pixels.shape, CUBE.axes).sum() == lost
    with pytest.raises(InputError, match="Only a stack"):
        recipe.generate((8, 8, 3))
    assert Hole().generate(VIDEO.pixels.shape, VIDEO.axes).shape == (40, 60, 1, 1)


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i8", "f2", "f8"])
def test_noise_and_strength_work_in_any_type(dtype):
    values = np.full((40, 60, 10), 4000, dtype)
    values[:4] = 8000
    clean = replace(CUBE, pixels=values, origin={"counts": True})
    task = Damage(MaskRecipe(pattern="slices", rate=0.1), NoiseRecipe(level=10)).apply("", clean)
    seen = ~task.missing[0, 0]
    assert task.pixels.dtype == dtype
    noise = task.pixels[..., seen].astype(float) - values[..., seen]
    assert noise.std() == pytest.approx(10 / 255 * clean.span, rel=0.02) and clean.span <= 8000
    half = blend(task, values, 0.5).astype(float) - values
    assert np.allclose(half[..., seen], noise / 2, atol=4) and not half[..., ~seen].any()


def test_a_stack_is_scored_slice_by_slice(monkeypatch):
    monkeypatch.setattr("ctn_gui.core.data.pixels._BAND_PIXELS", 3000)
    result = CUBE.pixels + RNG.normal(size=CUBE.pixels.shape) * np.linspace(0, 0.1, 10)
    scores = metrics.score(result, CUBE)
    pairs = [(CUBE.pixels[..., band], result[..., band]) for band in range(10)]
    each = [peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs[1:]]
    assert scores.slice_psnr == pytest.approx([math.inf, *each], abs=1e-3)
    assert scores.mean_slice_psnr == pytest.approx(np.mean(each), abs=1e-3)
    whole = peak_signal_noise_ratio(CUBE.pixels, result, data_range=1)
    assert (scores.psnr, metrics.psnr(result, CUBE)) == pytest.approx((whole, whole), abs=1e-3)
    ssim = np.mean([structural_similarity(*pair, data_range=1) for pair in pairs])
    assert scores.ssim == pytest.approx(ssim, abs=1e-4)
    assert metrics.score(result, CUBE, quick=True).ssim == pytest.approx(ssim, abs=0.01)
    lengths = np.linalg.norm(result, axis=2) * np.linalg.norm(CUBE.pixels, axis=2)
    angles = np.degrees(np.arccos(np.vecdot(result, CUBE.pixels) / lengths))
    assert scores.angle == pytest.approx(angles.mean(), rel=1e-4)


def test_brightness_has_no_angle_and_time_no_spectrum():
    assert metrics.score(CUBE.pixels * 0.5, CUBE).angle == pytest.approx(0, abs=1e-4)
    scores = metrics.score(VIDEO.pixels // 2, VIDEO)
    assert math.isnan(scores.angle) and len(scores.slice_psnr) == 10


def test_voids_count_in_no_score_and_are_each_slices_own():
    values = CUBE.pixels.copy()
    values[..., 0] = values[:5, :5, 1] = -1
    stack = replace(CUBE, pixels=values, no_data=-1.0)
    scores = metrics.score(CUBE.pixels, stack)
    assert scores.psnr == math.inf and math.isnan(scores.slice_psnr[0])
    marked = np.zeros((40, 60, 1), bool)
    marked[:6, :6] = True
    filled = Task("stack", stack, marked).to_fill
    assert not filled[..., 0].any() and filled[:6, :6, 1:].all()
