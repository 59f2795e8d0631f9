"""The figures that lessons quote, against their definitions."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from ctn_gui.core.damage.recipes import Damage, Hole, MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Run
from ctn_gui.document.samples.catalogue import sample_picture
from ctn_gui.engine.run import driver as engine
from ctn_gui.lessons.measurements import PICTURE, Measurements, RunFigures, figures_of
from ctn_gui.lessons.pictures import clean_image, with_damage


def measured(image, algorithm, **options):
    result = engine.run([image.task()], Method(algorithm, options))[0]
    return Measurements(image, {"run": Run(image=image, result=result, number=1)}), result


def rms(values):
    return math.sqrt(np.mean(np.square(values, dtype=float)))


@pytest.fixture(scope="module")
def image():
    return with_damage(
        clean_image("Cat", sample_picture("Cat"), 256), Damage(MaskRecipe(rate=0.75))
    )


def test_figures_of_the_picture(image):
    measure, pixels = Measurements(image, {}), image.picture.pixels.astype(float)
    assert (measure(PICTURE, "values"), measure(PICTURE, "known")) == (196_608, 49_152)
    blanked = 20 * math.log10(255 / rms(pixels * image.missing))
    assert measure(PICTURE, "psnr") == pytest.approx(blanked, rel=1e-4)
    corners = [pixels[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    apart = rms([a - b for n, a in enumerate(corners) for b in corners[:n]])
    assert measure(PICTURE, "slice_difference", 1) == pytest.approx(apart, rel=1e-4)


def test_figures_of_a_run(image):
    measure, result = measured(image, "ctn", iterations=20, hold_out=0.1)
    errors, curves = result.pixels - image.picture.pixels.astype(float), result.curves
    first = result.internals.cores[0]
    expected = {
        ("error",): rms(errors),
        ("missing_error",): rms(errors[image.missing[..., 0]]),
        ("training",): 255 * curves.loss[20] ** 0.5,
        ("training_at", 7.5): 255 * curves.loss[7] ** 0.5,
        ("steps_to", 255 * curves.loss.min() ** 0.5 + 1e-9): curves.loss.argmin(),
        ("steps_to", 0): math.inf,
        ("held_out",): 255 * curves.held_out[20] ** 0.5,
        ("best_held_out",): 255 * curves.held_out.min() ** 0.5,
        ("best_step",): curves.held_out.argmin(),
        ("weights",): 9 * 16 * 128 * 128 * 3,
        ("core_difference", 1): math.sqrt(first.var(axis=1).mean()) / rms(first),
    }
    for figure, value in expected.items():
        assert measure("run", *figure) == pytest.approx(value, rel=1e-4), figure
    # The cores are judged everywhere, and a quarter of random pixels is a fair sample of that.
    assert measure("run", "cores_error") == pytest.approx(measure("run", "missing_error"), rel=0.03)


# Biharmonic inpainting has no cores and no curves, so it has only these.
WITHOUT_CORES = {
    *("psnr", "photo_psnr", "ssim", "rse", "error", "missing_error", "error_in"),
    *("known", "missing", "seconds", "steps", "steps_to", "settles_at"),
}
# The first three need 256 × 256 pixels, and the others are other methods' own.
NOT_OF_SMALL_CTN = {
    "sign_match",
    "main_error",
    "cores_error",
    "rough_psnr",
    "first_rounds",
    "last_rounds",
}


@pytest.mark.parametrize("algorithm", ["biharmonic", "ctn"])
def test_only_figures_that_do_not_apply_are_nan_on_an_odd_picture(algorithm):
    pixels = np.full((40, 90, 1), 0.5, np.float32)
    pixels[20, 45] = np.nan
    picture = replace(Data(pixels), alpha=np.ones((40, 90), np.float32))
    image = with_damage(clean_image("flat", picture, 64), Damage(Hole()))
    assert image.shape == (64, 64, 1) and image.missing_share == 1 / 16
    options = {"iterations": 5, "hold_out": 0} if algorithm == "ctn" else {}
    measure, _ = measured(image, algorithm, **options)
    arguments = {0: (), 1: (1,), 3: (0.25, 0.25, 0.5)}

    def unmeasured(subject):
        counts = figures_of(subject)
        return {n for n in counts if math.isnan(measure(subject, n, *arguments[counts[n]]))}

    assert unmeasured(PICTURE) == {"slice_difference"}
    if algorithm == "ctn":
        assert unmeasured("run") == NOT_OF_SMALL_CTN | {"held_out", "best_held_out", "best_step"}
    else:
        assert unmeasured("run") == figures_of("run").keys() - WITHOUT_CORES


def test_a_curve_that_rebounds_settles_only_after_that():
    loss = (np.array([9.0, 4, 7, 5, 3]) / 255) ** 2
    curves = SimpleNamespace(step=np.arange(5.0), loss=loss)
    figures = RunFigures(SimpleNamespace(image=None, result=SimpleNamespace(curves=curves)))
    assert (figures.steps_to(6), figures.settles_at(6), figures.settles_at(2)) == (1, 3, math.inf)
