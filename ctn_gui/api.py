"""The public functions. They take numpy arrays or torch tensors, and give numpy arrays.

A picture is H × W, or H × W × C with 1 to 4 channels, of which a second or fourth is alpha. Its
type is uint8, uint16 or float. A tensor has any real type and two or more modes.
"""

import numbers
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ctn_gui.core import metrics
from ctn_gui.core.adjust.grain import with_noisy_fills
from ctn_gui.core.adjust.strength import COLOUR_STRENGTH, STRENGTH, blend
from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.labels import background_of
from ctn_gui.core.data.pixels import MAX_PIXELS, Missing, either, is_numeric, picture_type
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.records import Result, StopReason, Watcher
from ctn_gui.core.task import Method, Task, default_algorithm
from ctn_gui.detectors import noise as noise_meter
from ctn_gui.engine import compress
from ctn_gui.engine.run import rank_search
from ctn_gui.engine.run.driver import run, solver_for

_NAME = "the image"


def restore(
    image: ArrayLike | Data,
    missing: ArrayLike | Literal["auto"] | None = None,
    *,
    sigma: float | Literal["auto"] = 0.0,
    strength: float = 1.0,
    colour_strength: float | Literal["auto"] = "auto",
    algorithm: str | None = None,
    watcher: Watcher | None = None,
    **options: Value,
) -> Any:
    """A repaired copy of `image`: an array of the same shape and type, or a picture for a picture.

    `missing` is H × W or H × W × C, and true (or not zero) where a value is to be filled in; so
    are NaN, infinity and a masked array's masked values. `sigma` is the noise to remove, on a
    0..255 scale. Without it, every other value comes back exactly. `strength` is how much of that
    removal to keep or, with a `colour_strength`, how much of it in brightness. `options` are the
    algorithm's, such as `rank=8`.
    """
    STRENGTH.check(strength)
    COLOUR_STRENGTH.check(colour_strength)
    picture = _picture(image)
    pixels = picture.pixels
    searched = isinstance(missing, str) and missing == "auto"
    method = Method(algorithm or default_algorithm(for_stacks=not picture.is_picture), options)
    marked = _mask(find_dust(picture, device=method.device) if searched else missing, picture)
    if isinstance(image, np.ma.MaskedArray):
        marked = either(marked, np.atleast_3d(np.ma.getmaskarray(image))[..., : pixels.shape[2]])
    task = Task(_NAME, picture, marked, sigma, searched=searched)
    result = _result(task, method, watcher)
    noisy = with_noisy_fills(task, result, pixels)
    restored = blend(noisy, result.pixels, strength, colour_strength)
    if isinstance(image, Data):
        return image.with_pixels(restored)
    given = _array(image)
    if given.size == restored.size and given.dtype == restored.dtype:
        return restored.reshape(given.shape)
    # Writing only what changed keeps alpha, and the digits of a long double.
    changed = restored != pixels
    if task.to_fill is not None:
        changed |= task.to_fill
    output = given.copy()
    np.copyto(np.atleast_3d(output)[..., : pixels.shape[2]], restored, where=changed)
    return output


def experiment(
    image: ArrayLike | Data,
    missing: ArrayLike | None = None,
    *,
    noise: float = 0.0,
    algorithm: str | None = None,
    seed: int = 0,
    watcher: Watcher | None = None,
    **options: Value,
) -> Result:
    """Hide the `missing` values of a clean image, add noise of σ `noise`, restore it and score it.

    The result has `pixels` (H × W × 1 or 3), `scores`, `curves`, `iterations` and `internals`.
    """
    picture = _picture(image)
    damage = Damage(noise=NoiseRecipe(level=noise, seed=seed) if noise else None)
    task = damage.apply(_NAME, picture, _mask(missing, picture))
    algorithm = algorithm or default_algorithm(for_stacks=not picture.is_picture)
    return _result(task, Method(algorithm, {**options, "seed": seed}), watcher)


def complete(
    tensor: ArrayLike,
    /,
    missing: ArrayLike | None = None,
    *,
    sigma: float | Literal["auto"] = 0.0,
    axes: Sequence[str] | None = None,
    algorithm: str = "auto",
    watcher: Watcher | None = None,
    **options: Value,
) -> NDArray[Any]:
    """A copy of a tensor of any order, with its missing entries filled in from the others.

    `missing` is True where an entry is missing, the opposite of TensorLy's `mask`; a length of 1
    stands for the whole mode. NaN, infinity and a masked array's masked entries are missing too.
    With `sigma`, noise is removed from the other entries as well. `axes` names the modes, of which
    "rows", "columns" and "depth" are spatial; without it, the first two are rows and columns.
    """
    task = _tensor_task(tensor, missing, sigma, axes, decompose=False)
    method = rank_search.completion_method(algorithm, options)
    if not sigma and (task.to_fill is None or not task.to_fill.any()):
        solver_for(method, [task])
        return task.pixels.copy()
    return _finished(_result(task, method, watcher)).pixels


def decompose(
    tensor: ArrayLike,
    /,
    missing: ArrayLike | None = None,
    *,
    sigma: float | Literal["auto"] = 0.0,
    axes: Sequence[str] | None = None,
    algorithm: str = compress.DEFAULT_ALGORITHM,
    watcher: Watcher | None = None,
    **options: Value,
) -> Cores:
    """A few small cores that describe a tensor of any order. The arguments are as for `complete`.

    The result has `cores` (in TensorLy's layout), `ranks`, `compression_ratio`, `to_array()` and
    `to_tensorly()`.
    """
    task = _tensor_task(tensor, missing, sigma, axes, decompose=True)
    cores = _finished(_result(task, Method(algorithm, options), watcher)).internals
    if cores is None:
        raise InputError(f"The algorithm {algorithm!r} gives no cores.")
    return cores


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


def find_dust(
    image: ArrayLike | Data,
    *,
    sensitivity: float = 0.5,
    shade: str = "both",
    width: int = 16,
    device: str = "auto",
) -> Missing:
    """The dust, hair, scratches and cracks in an image, as an H × W mask."""
    from ctn_gui.detectors import dust  # slow to import

    search = DustSearch(sensitivity=sensitivity, shade=shade, width=width)
    found = dust.find_dust(picture := _picture(image), search, device)
    return found if picture.is_stack else found[..., 0]


def estimate_sigma(
    image: ArrayLike, missing: ArrayLike | None = None, *, device: str = "auto"
) -> float:
    """The deviation of the image's noise, on a 0..255 scale."""
    picture = _picture(image)
    return noise_meter.estimate(picture, _mask(missing, picture), device).sigma


def score(image: ArrayLike | Data, truth: ArrayLike | Data) -> metrics.Scores:
    """The `psnr`, `rse` and `ssim` of an image against the true one."""
    reference = _picture(truth)
    ours, true = _picture(image).pixels, reference.pixels
    if ours.shape != true.shape:
        raise InputError(f"The images differ in shape: {ours.shape} and {true.shape}.")
    return metrics.score(ours, reference)


def _result(task: Task, method: Method, watcher: Watcher | None) -> Result:
    (result,) = run([task], method, watcher)
    if watcher:
        watcher.finish(result)
    return result


def _finished(result: Result) -> Result:
    if result.stop is StopReason.CANCELLED and not len(result.curves.step):
        raise InputError("The run was stopped before it had a result.")
    return result


def _array(given: ArrayLike) -> NDArray[Any]:
    if isinstance(given, torch.Tensor):
        return (given.float() if given.dtype is torch.bfloat16 else given).numpy(force=True)
    return np.asarray(given)


def _tensor_task(
    tensor: ArrayLike,
    missing: ArrayLike | None,
    sigma: float | Literal["auto"],
    axes: Sequence[str] | None,
    *,
    decompose: bool,
) -> Task:
    data, marked = Data.of_tensor(_array(tensor), axes), None
    if missing is not None:
        marked = _array(missing)
        if marked.dtype != bool and not np.isin(marked, (0, 1)).all():
            raise InputError("The mask must hold only True (missing) and False.")
        data.check("the tensor", marked := marked.astype(bool, copy=False))
    if isinstance(tensor, np.ma.MaskedArray):
        marked = either(marked, np.ma.getmaskarray(tensor))
    return Task("the tensor", data, marked, sigma, decompose=decompose)


def _picture(image: ArrayLike | Data) -> Data:
    if isinstance(image, Data):
        return image
    array = _array(image)
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise InputError(f"An image is H × W, or H × W × 1 to 4 channels, not {array.shape}.")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "uint16"):
        raise InputError(f"An image is uint8, uint16 or float, not {array.dtype}.")
    array = np.atleast_3d(array)
    native = np.dtype(array.dtype.name if is_numeric(array.dtype) else np.float64)
    array = array.astype(picture_type(native), copy=False)
    alpha = array[..., -1] if array.shape[2] in (2, 4) else None
    return Data(array[..., : 3 if array.shape[2] >= 3 else 1], alpha)


def _mask(missing: ArrayLike | None, picture: Data) -> Missing | None:
    if missing is None:
        return None
    pixels, labels = picture.pixels, _array(missing)
    marked = labels != background if (background := background_of(labels)) else labels.astype(bool)
    if picture.is_stack:
        mask = marked.reshape(*marked.shape, *[1] * (pixels.ndim - marked.ndim))
        picture.check("the stack", mask)
        return mask
    mask = np.atleast_3d(marked)
    if mask.shape[:2] != pixels.shape[:2] or mask.shape[2:] not in ((1,), pixels.shape[2:]):
        raise InputError(
            f"The mask's shape is {np.shape(missing)}, but the image's is {pixels.shape}."
        )
    return mask
