"""σ auto on noise as instruments make it: on any offset and unit, in each band, from photons."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.detectors.instrument_noise import instrument_noise
from ctn_gui.detectors.noise import estimate


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=np.float64))))


def cells(shape, seed=0):
    """Soft spots of up to 1 on a background of 0."""
    spots = np.random.default_rng(seed).random(shape) < 0.003 / len(shape) ** 2
    soft = gaussian_filter(spots.astype(float), 3.5)
    return soft / soft.max()


def stack(values, *further):
    return Data(values, axes=("rows", "columns", *(further or ["time"])))


def denoised(given, **options):
    return ctn_gui.restore(given, sigma="auto", **options).pixels.astype(np.float64)


SCALES = [(10_000, 1, "u2"), (290, 0.01, "f4"), (290, 0.1, "f4"), (-3e7, 1e-3, "f8")]


@pytest.mark.parametrize("kind", ["stack", "picture"])
def test_neither_an_offset_nor_the_unit_changes_the_result(kind, rng):
    truth = 500 * cells((48, 48, 10)) if kind == "stack" else 500 * cells((96, 96))[..., None]
    noisy, wrap = (truth + rng.normal(0, 10, truth.shape)).round(), {"stack": stack}.get(kind, Data)
    plain = rms(denoised(wrap(noisy), effort="fast") - truth)
    assert plain < 4
    for offset, unit, dtype in SCALES:
        given = wrap((offset + unit * noisy).astype(dtype))
        assert rms((denoised(given, effort="fast") - offset) / unit - truth) < 1.05 * plain


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_stack_of_few_photons_loses_over_half_its_error(dtype, rng):
    truth = 0.1 + 6 * cells((64, 64, 12))
    counts = stack(rng.poisson(truth).astype(dtype))
    assert estimate(counts).is_removable
    result = denoised(counts)
    assert rms(result - truth) < 0.5 * rms(counts.pixels - truth)
    if dtype == "f4":  # whole counts cannot hold a tenth of a photon
        assert result[truth < 0.11].mean() == pytest.approx(0.1, rel=0.2)


def test_each_channel_of_a_microscope_is_denoised_on_its_own_scale(rng):
    photons = np.stack([2 + peak * cells((48, 48, 6), peak) for peak in (8000, 300, 20)], axis=3)
    gains = np.array([1, 1, 7])
    counts = (100 + gains * rng.poisson(photons) + rng.normal(0, 1, photons.shape)).round()
    result = denoised(stack(counts.astype("u2"), "depth", "bands"))
    for channel, truth in enumerate(np.moveaxis(100 + gains * photons, 3, 0)):
        assert rms(result[..., channel] - truth) < 0.5 * rms(counts[..., channel] - truth)


@pytest.mark.parametrize(
    ("background", "peak", "dtype"),
    [(1, 40, "u2"), (2.4, 30, "u1"), (0.3, 5, "f4"), (50, 3000, "u2")],
)
def test_shot_noise_leaves_a_picture_without_bias(background, peak, dtype, rng):
    truth = (background + peak * cells((160, 160)))[..., None]
    counts = rng.poisson(truth).astype(dtype)
    result, dark = denoised(Data(counts)), truth < 1.05 * background
    assert result.mean() == pytest.approx(truth.mean(), rel=0.03)
    assert result[dark].mean() == pytest.approx(truth[dark].mean(), rel=0.05)
    assert rms(result - truth) < 0.5 * rms(counts - truth)


def test_a_detectors_gain_and_offset_are_measured(rng):
    photons = 1 + 200 * cells((64, 64, 12))
    model = instrument_noise(stack(500 + 3.5 * rng.poisson(photons)), None).model
    assert model.is_shot.all() and model.scale.item() == pytest.approx(3.5, rel=0.06)
    assert model.zero.item() == pytest.approx(500, abs=1)


def cube(rng):
    """Three textured materials, each with a smooth spectrum."""
    shares = gaussian_filter(rng.random((48, 48, 3)), (0.7, 0.7, 0))
    return 2000 * shares @ (1.2 + np.sin(np.outer([1, 2, 3], np.linspace(0, 3, 24))))


def test_bad_bands_are_repaired_and_good_ones_do_not_suffer(rng):
    truth, bad = cube(rng), np.isin(np.arange(24), (0, 9, 10, 17))
    noisy = (truth + rng.normal(0, np.where(bad, 300, 30), truth.shape)).astype("i2")
    error = denoised(stack(noisy, "slices")) - truth
    assert rms(error[..., bad]) < 100 and rms(error[..., ~bad]) < 20


def test_texture_that_bands_share_is_not_noise(rng):
    model = instrument_noise(stack(cube(rng) + rng.normal(0, 3, (48, 48, 24)), "bands"), None).model
    assert np.median(model.scale) == pytest.approx(3, rel=0.25)


def test_a_constant_band_stays_and_the_others_are_denoised(rng):
    truth = 1 + 20 * cells((48, 48, 8))
    counts = rng.poisson(truth).astype("f4")
    counts[..., 3] = truth[..., 3] = 0
    result = denoised(stack(counts, "bands"), effort="fast")
    assert not result[..., 3].any()
    assert result.mean() == pytest.approx(truth.mean(), rel=0.03)
    assert rms(result - truth) < 0.5 * rms(counts - truth)


@pytest.mark.parametrize("automatic", [True, False])
@pytest.mark.parametrize("shape", [(48, 48, 16), (96, 96, 1)])
def test_a_constant_background_stays_and_does_not_spoil_the_edge(shape, automatic, rng):
    y, x, z = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j, 0 : 1 : shape[2] * 1j]
    brain = (x**2 + y**2 + z**2 < 0.7) & ~((abs(x) < 0.03) & (y < 0))  # with a narrow fissure
    truth = brain * (650 + 250 * cells(shape[: 2 + (shape[2] > 1)]).reshape(shape))
    noisy = (brain * (truth + rng.normal(0, 50, shape))).astype("f4")
    given = stack(noisy, "depth") if shape[2] > 1 else Data(noisy)
    result = ctn_gui.restore(given, sigma="auto" if automatic else 255 * 50 / given.span).pixels
    assert not result[~brain].any()
    assert rms((result - truth)[brain]) < 20


def test_holes_are_filled_while_shot_noise_is_removed(rng):
    truth = 2 + 60 * cells((48, 48, 8))
    dead = np.broadcast_to(rng.random((48, 48, 1)) < 0.02, truth.shape)
    counts = np.where(dead, np.nan, rng.poisson(truth))
    error = ctn_gui.complete(counts, sigma="auto", effort="fast") - truth
    assert rms(error) < 0.5 * np.sqrt(truth.mean()) and rms(error[dead]) < np.sqrt(truth.mean())


@pytest.mark.parametrize("name", ["astronaut", "camera", "brick", "gravel", "coffee"])
def test_a_photographs_texture_is_not_taken_for_shot_noise(name):
    photo = np.atleast_3d(getattr(data, name)())
    assert instrument_noise(Data(photo), None).model is None
    assert instrument_noise(Data(photo / 255), None).model is None


@pytest.mark.parametrize("sigma", [8, 25, 60])
@pytest.mark.parametrize("brightness", [0.15, 0.4, 1])
def test_gaussian_noise_that_is_cut_off_at_black_is_not_shot_noise(brightness, sigma, rng):
    clean = brightness * data.astronaut()[::2, ::2]
    noisy = (clean + rng.normal(0, sigma, clean.shape)).clip(0, 255).round().astype("u1")
    assert instrument_noise(Data(noisy), None).model is None
    assert not instrument_noise(stack(noisy), None).model.is_shot.any()
