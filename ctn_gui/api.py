"""Pictures in, pictures out, as numpy arrays.

A picture is H × W, or H × W × C with 1 to 4 channels, of which a second or fourth is alpha. Its
type is uint8, uint16 or float; `core.levels` says what white is in a float.
"""

import numbers
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ctn_gui.core import metrics, noise_level
from ctn_gui.core.damage import MaskRecipe, NoiseRecipe, damaged_task
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.picture import Picture
from ctn_gui.core.pixels import MAX_PIXELS, Missing, Pixels, either
from ctn_gui.core.records import Result, Watcher
from ctn_gui.core.strength import STRENGTH, blend
from ctn_gui.core.task import DEFAULT_ALGORITHM, Method, Task
from ctn_gui.engine import run

_NAME = "the image"


def restore(
    image: ArrayLike | Picture,
    missing: ArrayLike | None = None,
    *,
    sigma: float | Literal["auto"] = 0.0,
    strength: float = 1.0,
    algorithm: str = DEFAULT_ALGORITHM,
    watcher: Watcher | None = None,
    **options: Value,
) -> Any:
    """A repaired copy of `image`: an array of the same shape and type, or a picture for a picture.

    `missing` is H × W or H × W × C, and true (or not zero) where a value is to be filled in; so
    are NaN and infinity in `image`. `sigma` is the noise to remove, on a 0..255 scale. Without
    it, every other value comes back exactly. `options` are the algorithm's, such as `rank=8`.
    """
    STRENGTH.check(strength)
    picture = _picture(image)
    pixels = picture.pixels
    task = Task.of(_NAME, picture, _mask(missing, pixels), sigma)
    (result,) = run.restore([task], Method(algorithm, options), watcher)
    restored = blend(task, result.pixels, strength)
    if isinstance(image, Picture):
        return image.with_pixels(restored)
    given = np.asarray(image)
    if given.size == restored.size and given.dtype == restored.dtype:
        return restored.reshape(given.shape)
    # Writing only what changed keeps alpha, and the digits of float64 that float32 lacks.
    changed = restored != pixels
    if task.missing is not None:
        changed |= task.missing
    output = given.copy()
    np.copyto(np.atleast_3d(output)[..., : pixels.shape[2]], restored, where=changed)
    return output


def experiment(
    image: ArrayLike,
    missing: ArrayLike | None = None,
    *,
    noise: float = 0.0,
    algorithm: str = DEFAULT_ALGORITHM,
    seed: int = 0,
    watcher: Watcher | None = None,
    **options: Value,
) -> Result:
    """Hide the `missing` values of a clean image, add noise of σ `noise`, restore it and score it.

    The result has `pixels` (H × W × 1 or 3), `scores`, `curves`, `iterations` and `internals`.
    """
    picture = _picture(image)
    clean = picture.pixels
    recipe = NoiseRecipe(level=noise, seed=seed) if noise else None
    task = damaged_task(_NAME, clean, _mask(missing, clean), recipe, picture.ignored())
    return run.restore([task], Method(algorithm, {**options, "seed": seed}), watcher)[0]


def make_mask(
    shape: tuple[int, ...],
    rate: float,
    pattern: str = "pixels",
    *,
    size: int | Literal["auto"] = "auto",
    seed: int = 0,
) -> Missing:
    """A random mask for an image of this shape: H × W, or H × W × C for "channels"."""
    shape = tuple(shape)
    whole = all(isinstance(side, numbers.Integral) and side > 0 for side in shape)
    if not whole or len(shape) not in (2, 3) or shape[2:] > (4,):
        raise InputError(f"An image is H × W, or H × W × 1 to 4 channels, not {shape}.")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(f"The shape is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    channels = 3 if len(shape) == 3 and shape[2] >= 3 else 1
    recipe = MaskRecipe(pattern=pattern, rate=rate, size=size, seed=seed)
    missing = recipe.generate((*shape[:2], channels))
    return missing[..., 0] if missing.shape[2] == 1 else missing


def estimate_sigma(image: ArrayLike, missing: ArrayLike | None = None) -> float:
    """The deviation of the image's noise, on a 0..255 scale."""
    picture = _picture(image)
    unseen = either(_mask(missing, picture.pixels), picture.ignored())
    return noise_level.estimate_sigma(picture.pixels, unseen)


def score(image: ArrayLike, truth: ArrayLike) -> metrics.Scores:
    """The `psnr`, `rse` and `ssim` of an image against the true one."""
    reference = _picture(truth)
    ours, true = _picture(image).pixels, reference.pixels
    if ours.shape != true.shape:
        raise InputError(f"The images differ in shape: {ours.shape} and {true.shape}.")
    return metrics.score(ours, true, reference.ignored())


def _picture(image: ArrayLike | Picture) -> Picture:
    if isinstance(image, Picture):
        return image
    array = np.asarray(image)
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise InputError(f"An image is H × W, or H × W × 1 to 4 channels, not {array.shape}.")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "uint16"):
        raise InputError(f"An image is uint8, uint16 or float, not {array.dtype}.")
    array = np.atleast_3d(array)
    array = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype.name, copy=False)
    alpha = array[..., -1] if array.shape[2] in (2, 4) else None
    return Picture(array[..., : 3 if array.shape[2] >= 3 else 1], alpha)


def _mask(missing: ArrayLike | None, pixels: Pixels) -> Missing | None:
    if missing is None:
        return None
    mask = np.atleast_3d(np.asarray(missing, dtype=bool))
    if mask.shape[:2] != pixels.shape[:2] or mask.shape[2:] not in ((1,), pixels.shape[2:]):
        raise InputError(
            f"The mask's shape is {np.shape(missing)}, but the image's is {pixels.shape}."
        )
    return mask
