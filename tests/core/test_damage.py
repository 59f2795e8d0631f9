import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import ctn_gui
from ctn_gui.core import metrics
from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage import selection
from ctn_gui.core.damage.masks import PATTERNS
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.resize import resized
from ctn_gui.core.task import Task

PHOTO = data.astronaut()[::2, ::2]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("rate", [0.05, 0.6])
def test_masks_meet_their_rate_and_follow_their_seed(pattern, rate):
    first, again, other = (
        MaskRecipe(pattern=pattern, rate=rate, seed=seed).generate((200, 301, 3))
        for seed in (1, 1, 2)
    )
    assert first.shape == (200, 301, 3 if pattern == "channels" else 1)
    assert first.mean() == pytest.approx(rate, abs=0.025)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_noise_has_the_deviation_asked_for_at_any_depth():
    grey = np.full((200, 200, 3), 32768, np.uint16)
    assert NoiseRecipe(level=10).add_to(Data(grey)).std() == pytest.approx(10 * 257, rel=0.01)
    assert NoiseRecipe(unit="snr", level=20).add_to(Data(grey)).std() == pytest.approx(
        3277, rel=0.01
    )


@pytest.mark.parametrize("value", [0, -1, 2.5, "many", True, float("nan")])
def test_an_option_refuses_what_is_out_of_range(value):
    with pytest.raises(InputError, match="Size must be a whole number from 1 to 1024, or auto"):
        MaskRecipe(size=value)


def test_scores_match_scikit_image_when_computed_in_bands(monkeypatch):
    monkeypatch.setattr("ctn_gui.core.data.pixels._BAND_PIXELS", 256 * 50)
    noisy = NoiseRecipe().add_to(Data(PHOTO))
    scores = metrics.score(noisy, Data(PHOTO))
    assert scores.psnr == pytest.approx(peak_signal_noise_ratio(PHOTO, noisy), abs=1e-4)
    assert scores.ssim == pytest.approx(
        structural_similarity(PHOTO, noisy, channel_axis=2), abs=1e-4
    )
    assert metrics.score(noisy, Data(PHOTO), quick=True).ssim == pytest.approx(
        scores.ssim, abs=0.02
    )
    assert scores.rse == pytest.approx(np.linalg.norm(noisy - 1.0 * PHOTO) / np.linalg.norm(PHOTO))


@pytest.mark.parametrize("sigma", [10, 25, 60])
@pytest.mark.parametrize("channels", [1, 3])
def test_white_noise_is_measured(sigma, channels):
    noisy = NoiseRecipe(level=sigma).add_to(Data(PHOTO[..., :channels]))
    assert ctn_gui.estimate_sigma(noisy) == pytest.approx(sigma, rel=0.15 / channels)


def test_noise_is_measured_without_reading_the_holes():
    noisy, missing = NoiseRecipe().add_to(Data(PHOTO)), MaskRecipe(rate=0.7).generate(PHOTO.shape)
    black, white = (
        ctn_gui.estimate_sigma(np.where(missing, np.uint8(v), noisy), missing) for v in (0, 255)
    )
    assert black == white == pytest.approx(25, rel=0.2)


def test_smeared_noise_is_not_mistaken_for_faint_noise():
    noise = gaussian_filter(np.random.default_rng(0).standard_normal((256, 256, 1)), (1, 1, 0))
    noisy = (np.linspace(60, 200, 256)[:, None] + 8 * noise / noise.std()).repeat(3, axis=2)
    assert 6 < ctn_gui.estimate_sigma(noisy.round().astype(np.uint8)) < 16


def test_resizing_reads_no_missing_value():
    picture = data.astronaut()[:300]
    missing = MaskRecipe(rate=0.5).generate(picture.shape)
    (black, holes), (white, _) = (
        resized(np.where(missing, np.uint8(value), picture), missing, 256) for value in (0, 255)
    )
    assert black.shape == (256, 256, 3)
    assert np.array_equal(black, white)
    assert holes.mean() == pytest.approx(0.5, abs=0.02)


def test_strength_blends_observed_values_and_leaves_holes_filled():
    task = Task("", Data(np.zeros((1, 2, 1), np.uint8)), np.array([[[True], [False]]]), sigma=5)
    assert blend(task, np.full((1, 2, 1), 100, np.uint8), 0.3).ravel().tolist() == [100, 30]


def test_select_by_colour_can_stay_in_one_region():
    picture = np.array([[10, 14, 90, 10]], np.uint8)[..., None]
    assert selection.by_colour(picture, 0, 0, 4, False).ravel().tolist() == [1, 1, 0, 1]
    assert selection.by_colour(picture, 0, 0, 4, True).ravel().tolist() == [1, 1, 0, 0]
