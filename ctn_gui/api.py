"""The public functions. They take numpy arrays or torch tensors, and give numpy arrays.

A picture is H × W, or H × W × C with 1 to 4 channels, of which a second or fourth is alpha. Its
type is uint8, uint16 or float. A tensor has any real type and two or more modes.
"""

import numbers
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ctn_gui.core import metrics
from ctn_gui.core.adjust.grain import with_noisy_fills
from ctn_gui.core.adjust.strength import COLOUR_STRENGTH, STRENGTH, blend
from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.objects import SIZES, Point, Prompt, object_mask
from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.labels import background_of
from ctn_gui.core.data.pixels import MAX_PIXELS, Missing, is_numeric, mask_union, picture_type
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import whole
from ctn_gui.core.options import Option, Value
from ctn_gui.core.records import Result, StopReason, Watcher
from ctn_gui.core.task import SIGMA, Method, Task, default_algorithm
from ctn_gui.core.texture_sources import TextureSources, guide_lines
from ctn_gui.detectors import noise as noise_meter
from ctn_gui.detectors import object_model, objects
from ctn_gui.engine import compress
from ctn_gui.engine.batch import files, planning
from ctn_gui.engine.run import rank_search
from ctn_gui.engine.run.driver import run, solver_for
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.formats.stack_layout import parse_axes
from ctn_gui.io.masks.files import read_mask
from ctn_gui.io.reading import ReadOptions
from ctn_gui.io.save_options import SaveOptions
from ctn_gui.tensor import devices

_NAME = "the image"
_OBJECT_SIZE = Option.of("size", "auto", "", choices=("auto", *SIZES))
_OBJECT_MARGIN = Option.of("margin", "auto", "", kind=float, low=0, high=1000, automatic=True)


def restore(
    image: ArrayLike | Data,
    missing: ArrayLike | Literal["auto"] | None = None,
    *,
    guides: Sequence[ArrayLike] = (),
    sigma: float | Literal["auto"] = 0.0,
    strength: float = 1.0,
    colour_strength: float | Literal["auto"] = "auto",
    algorithm: str | None = None,
    watcher: Watcher | None = None,
    **options: Value,
) -> Any:
    """Return a copy of an image with its missing values filled in, its noise removed, or both.

    Parameters
    ----------
    image : array, or a picture or stack from `read_image` or `read_stack`
        H × W, or H × W × 1 to 4 channels. It is not changed.
    missing : array of H × W or H × W × C, or "auto", optional
        True where a value is to be filled in; "auto" finds dust and scratches. NaN, infinity and a
        masked array's masked values are filled too.
    guides : sequence of N × 2 arrays
        Lines of (row, column) points that cross a hole along an edge, such as a horizon, and reach
        past its rim. The fill continues the picture along them. They may be a few pixels off.
    sigma : float or "auto"
        The deviation of the noise to remove, where black to white is 255. With 0, every value
        outside the mask comes back exactly.
    strength, colour_strength : float from 0 to 1
        How much of the denoising to keep in brightness, and in colour. "auto" is the same for both.
    algorithm : str, optional
        The method. By default it is "tiled" for a picture and "auto" for a stack.
    watcher : Watcher, optional
        Follows the run, and can stop it.
    **options
        The method's own options, such as `rank=8` or `device="cpu"`.

    Returns
    -------
    array, picture or stack
        The result, in the shape and the type of `image`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or there is nothing to restore.

    Examples
    --------
    >>> image = np.full((40, 40), 200, np.uint8)
    >>> image[10:14, 10:14] = 0
    >>> int(restore(image, image == 0).min())
    200
    """
    STRENGTH.check(strength)
    COLOUR_STRENGTH.check(colour_strength)
    picture = _as_data(image)
    pixels = picture.pixels
    searched = isinstance(missing, str) and missing == "auto"
    method = Method(algorithm or default_algorithm(for_stacks=not picture.is_picture), options)
    marked = _as_mask(find_dust(picture, device=method.device) if searched else missing, picture)
    if isinstance(image, np.ma.MaskedArray):
        marked = mask_union(
            marked, np.atleast_3d(np.ma.getmaskarray(image))[..., : pixels.shape[2]]
        )
    sources = TextureSources(guides=guide_lines(guides, pixels.shape))
    task = Task(_NAME, picture, marked, sigma, searched=searched, sources=sources)
    result = _run_one(task, method, watcher)
    noisy = with_noisy_fills(task, result, pixels)
    restored = blend(noisy, result.pixels, strength, colour_strength)
    if isinstance(image, Data):
        return image.with_pixels(restored)
    given = _as_array(image)
    if given.size == restored.size and given.dtype == restored.dtype:
        return restored.reshape(given.shape)
    # Writing only what changed keeps alpha, and the digits of a long double.
    changed = restored != pixels
    if task.to_fill is not None:
        changed |= task.to_fill
    output = given.copy()
    np.copyto(np.atleast_3d(output)[..., : pixels.shape[2]], restored, where=changed)
    return output


def restore_file(
    source: str | Path,
    target: str | Path,
    missing: ArrayLike | str | Path | Mapping[range, ArrayLike | str | Path] | None = None,
    *,
    sigma: float | Literal["auto"] = 0.0,
    strength: float = 1.0,
    colour_strength: float | Literal["auto"] = "auto",
    axes: str | Sequence[str] | None = None,
    quality: int | Literal["auto"] = "auto",
    no_location: bool = False,
    overwrite: bool = False,
    start_afresh: bool = False,
    algorithm: str | None = None,
    watcher: Watcher | None = None,
    **options: Value,
) -> list[str]:
    """Restore a file of any length into another, as `ctn restore` does.

    A large video, TIFF stack, .npy file or NIfTI volume is read, restored and written part by part.
    The target appears only when it is whole. After a stop or a crash, the same call resumes a
    large volume.

    Parameters
    ----------
    source, target : str or Path
        The file to restore, and the file to write in the format that its suffix names.
    missing : array, path, "auto" or dict, optional
        A mask as for `restore`, or a mask file of any size. A dict has such a mask, of one picture,
        for each `range` of frames or slices.
    sigma, strength, colour_strength, algorithm, **options
        As for `restore`.
    axes : str or sequence of str, optional
        As for `read_stack`.
    quality, no_location, overwrite
        As for `write_stack`.
    start_afresh : bool
        Whether to delete the parts that an unfinished run has left, and not resume.
    watcher : Watcher, optional
        Follows the progress, and can stop the run.

    Returns
    -------
    notices : list of str
        Sentences for the user, such as what the target's format has lost.

    Raises
    ------
    InputError
        If a file or an option is wrong, there is nothing to restore, or the run is stopped. Also if
        an unfinished run for this target had another input or other settings.

    Examples
    --------
    >>> restore_file("film.mp4", "clean.mp4", {range(120, 480): "caption.png"})  # doctest: +SKIP
    """
    SIGMA.check(sigma)
    STRENGTH.check(strength)
    COLOUR_STRENGTH.check(colour_strength)
    searched = isinstance(missing, str) and missing == "auto"
    mask = missing if isinstance(missing, str | Path) and not searched else None
    if not Path(source).is_file() or Path(target).is_dir() or not Path(target).suffix:
        raise InputError(f"The source {source} must be a file, and the target {target} name one.")
    settings = files.Settings(
        method=Method(algorithm or default_algorithm(for_stacks=False), options),
        stack_method=Method(algorithm or default_algorithm(for_stacks=True), options),
        sigma=sigma,
        strength=strength,
        colour_strength=colour_strength,
        dust=DustSearch() if searched else None,
        marks=None if searched else partial(_as_file_mask, missing),
        reading=ReadOptions(axes=parse_axes(axes) if axes else None),
        saving=SaveOptions(quality=quality, no_location=no_location),
        existing="overwrite" if overwrite else "refuse",
        start_afresh=start_afresh,
    )
    notices: list[str] = []
    repairs = planning.plan([source], target, mask)
    verdicts = list(files.run(repairs, settings, watcher, lambda _, text: notices.append(text)))
    if not verdicts:
        raise InputError(f"The run was stopped, so {target} has not been written.")
    if verdicts[0].status is files.Status.FAILED:
        raise InputError(verdicts[0].message)
    return notices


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
    """Damage a clean image, restore it, and score the result against the clean one.

    Parameters
    ----------
    image : array, picture or stack
        The clean image, as for `restore`. The method never sees it.
    missing : array, optional
        True where a value is to be hidden.
    noise : float
        The deviation of the Gaussian noise to add, where black to white is 255.
    algorithm : str, optional
        The method, as for `restore`.
    seed : int
        The seed of the noise and of the method's start.
    watcher : Watcher, optional
        Follows the run, and can stop it.
    **options
        The method's own options, such as `rank=8` or `device="cpu"`.

    Returns
    -------
    Result
        It has `pixels` (H × W × 1 or 3), `scores`, `curves`, `iterations`, `seconds`, `notices`
        and the cores as `internals`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or there is no damage.

    Examples
    --------
    >>> ramp = np.linspace(0.2, 0.8, 48) * np.ones((48, 1))
    >>> experiment(ramp, noise=25).scores.psnr > 30
    True
    """
    picture = _as_data(image)
    damage = Damage(noise=NoiseRecipe(level=noise, seed=seed) if noise else None)
    task = damage.apply(_NAME, picture, _as_mask(missing, picture))
    algorithm = algorithm or default_algorithm(for_stacks=not picture.is_picture)
    return _run_one(task, Method(algorithm, {**options, "seed": seed}), watcher)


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
    """Return a copy of a tensor of any order, with its missing entries filled in.

    Parameters
    ----------
    tensor : array with 2 to 24 modes
        Real values of any type. It is not changed.
    missing : array of bool, optional
        True where an entry is missing, which is the opposite of TensorLy's `mask`. A length of 1
        stands for the whole mode. NaN, infinity and masked entries are missing too.
    sigma : float or "auto"
        The deviation of noise to remove from all entries, where black to white is 255.
    axes : sequence of str, optional
        The modes' names. "rows", "columns" and "depth" are spatial; by default the first two modes
        are rows and columns.
    algorithm : str
        The method. "auto" blends several; with a `rank` among the options it means "als".
    watcher : Watcher, optional
        Follows the run, and can stop it.
    **options
        The method's own options, such as `rank=8` or `device="cpu"`.

    Returns
    -------
    array
        The result, in the shape and the type of `tensor`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the run is stopped before it has a result.

    Examples
    --------
    >>> table = np.outer(np.arange(1.0, 9), np.arange(1.0, 9))
    >>> table[3, 4] = np.nan
    >>> round(float(complete(table, rank=1)[3, 4]))
    20
    """
    task = _tensor_task(tensor, missing, sigma, axes, decompose=False)
    method = rank_search.completion_method(algorithm, options)
    if not sigma and (task.to_fill is None or not task.to_fill.any()):
        solver_for(method, [task])
        return task.pixels.copy()
    return _require_progress(_run_one(task, method, watcher)).pixels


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
    """Return a few small cores that describe a tensor of any order.

    Parameters
    ----------
    tensor, missing, sigma, axes, watcher, **options
        As for `complete`.
    algorithm : str
        A method that gives cores. The default, "rtr-als", takes no missing entries; "als" does.

    Returns
    -------
    Cores
        It has `cores` in TensorLy's layout, `ranks`, `compression_ratio`, `to_array()` and
        `to_tensorly()`.

    Raises
    ------
    InputError
        If the input or an option is wrong, or the method gives no cores.

    Examples
    --------
    >>> ring = decompose(np.ones((10, 11, 12)), rank=2)
    >>> [core.shape for core in ring.cores]
    [(2, 10, 2), (2, 11, 2), (2, 12, 2)]
    """
    task = _tensor_task(tensor, missing, sigma, axes, decompose=True)
    cores = _require_progress(_run_one(task, Method(algorithm, options), watcher)).internals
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
    """Return a random mask of missing values for an image.

    Parameters
    ----------
    shape : tuple of int
        The image's shape: H × W, or H × W × C.
    rate : float from 0 to 0.99
        The share that is missing.
    pattern : str
        "pixels", "channels", "blocks", "stripes", "scratches", "text" or "dust".
    size : int or "auto"
        The width in pixels of a block, stripe, scratch, letter or speck.
    seed : int
        The same seed gives the same mask.

    Returns
    -------
    array of bool
        True where missing. It is H × W, or H × W × 3 for the pattern "channels" in colour.

    Raises
    ------
    InputError
        If the shape is not an image's, or an argument is out of range.

    Examples
    --------
    >>> int(make_mask((10, 10, 3), 0.7).sum())
    70
    """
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
    """Return a mask of the dust, hair, scratches and cracks in an image.

    Parameters
    ----------
    image : array, picture or stack
        As for `restore`. Each slice of a stack is searched by itself.
    sensitivity : float from 0 to 1
        A higher one finds fainter damage, and more that is not damage.
    shade : "both", "light" or "dark"
        Whether to find damage that is lighter or darker than its surroundings.
    width : int
        The widest speck or crack to look for, in pixels.
    device : "auto", "cpu", "cuda" or "mps"
        Where to compute.

    Returns
    -------
    array of bool
        True at the damage. It is H × W, with a stack's further axes if it has any.

    Raises
    ------
    InputError
        If the image or an argument is wrong.

    Examples
    --------
    >>> bool(find_dust(np.full((64, 64), 120, np.uint8)).any())
    False
    """
    from ctn_gui.detectors import dust  # slow to import

    search = DustSearch(sensitivity=sensitivity, shade=shade, width=width)
    found = dust.find_dust(picture := _as_data(image), search, device)
    return found if picture.is_stack else found[..., 0]


def select_object(
    image: ArrayLike | Data,
    points: ArrayLike = (),
    *,
    exclude: ArrayLike = (),
    box: ArrayLike | None = None,
    size: str = "auto",
    margin: float | Literal["auto"] = "auto",
    model: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Missing:
    """Return the mask of the object at some points of a picture, by Segment Anything 2.1.

    It needs the `select` extra. Calling it without `model` counts as agreeing to one download of
    156 MB from Hugging Face (facebook/sam2.1-hiera-tiny, Apache 2.0). No picture is sent anywhere.

    Parameters
    ----------
    image : array or picture
        As for `restore`. The model's masks are 256 × 256, so crop around a very small object.
    points : N × 2 of (row, column)
        Pixels on the object.
    exclude : M × 2 of (row, column)
        Pixels that are not on it.
    box : (top, left, bottom, right), optional
        The first and the last row and column of a box around it.
    size : "auto", "small", "medium" or "large"
        Which of the model's three answers to take, such as a pocket, a coat or the person.
    margin : float or "auto"
        Pixels by which to grow the mask. "auto" leaves no halo in a repair, and 0 is the outline.
    model : path, optional
        A folder with the model's config.json and model.safetensors, to use instead of the download.
    device : "auto", "cpu", "cuda" or "mps"
        Where to compute.

    Returns
    -------
    H × W array of bool
        True on the object. `restore` takes it as its mask, to remove the object.

    Raises
    ------
    InputError
        If the image or an argument is wrong, or the model cannot be had.

    Examples
    --------
    >>> restore(photo, select_object(photo, [(210, 340)]))  # doctest: +SKIP
    """
    picture = _as_data(image)
    if picture.is_stack:
        raise InputError("Selecting an object is for a picture. Pass one slice of the stack.")
    shape = picture.pixels.shape[:2]
    prompt = Prompt(_as_points(points, shape), _as_points(exclude, shape), _as_corners(box, shape))
    if not (prompt.on or prompt.corners):
        raise InputError("Give a point on the object, or a box around it.")
    chosen = None if _OBJECT_SIZE.check(size) == "auto" else SIZES.index(size)
    _OBJECT_MARGIN.check(margin)
    devices.choose(device)  # so that a wrong name is refused before the download
    folder, region = object_model.locate_or_download(model), whole(shape)
    display = DisplayTransform.of(picture)
    colours = objects.shown_colours(picture.pixels.__getitem__, picture.alpha, display, region)
    segments = objects.segments_for(objects.embed(colours, region, folder, device), prompt, chosen)
    mask = np.zeros(shape, bool)
    if found := object_mask(segments, shape, segments[0].margin if margin == "auto" else margin):
        mask[found[0]] = found[1]
    return mask


def estimate_sigma(
    image: ArrayLike | Data, missing: ArrayLike | None = None, *, device: str = "auto"
) -> float:
    """Return the deviation of an image's noise, where black to white is 255.

    Parameters
    ----------
    image : array, picture or stack
        As for `restore`.
    missing : array, optional
        True at values that must not be read.
    device : "auto", "cpu", "cuda" or "mps"
        Where to compute.

    Raises
    ------
    InputError
        If the image is wrong, or too few neighbouring values are observed to measure by.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(128, 10, (128, 128)).astype(np.uint8)
    >>> 9 < estimate_sigma(noisy) < 11
    True
    """
    picture = _as_data(image)
    return noise_meter.estimate(picture, _as_mask(missing, picture), device).sigma


def score(image: ArrayLike | Data, truth: ArrayLike | Data) -> metrics.Scores:
    """Measure how close an image is to the true one.

    Parameters
    ----------
    image, truth : array, picture or stack
        As for `restore`, and of one shape.

    Returns
    -------
    Scores
        It has `psnr` in dB, the relative error `rse`, and `ssim`.

    Raises
    ------
    InputError
        If the shapes differ.

    Examples
    --------
    >>> truth = np.full((8, 8), 0.5)
    >>> round(score(truth + 0.01, truth).psnr)
    40
    """
    reference = _as_data(truth)
    ours, true = _as_data(image).pixels, reference.pixels
    if ours.shape != true.shape:
        raise InputError(f"The images differ in shape: {ours.shape} and {true.shape}.")
    return metrics.score(ours, reference)


def _run_one(task: Task, method: Method, watcher: Watcher | None) -> Result:
    """Run one task, give its result to the watcher, and return it."""
    (result,) = run([task], method, watcher)
    if watcher:
        watcher.finish(result)
    return result


def _require_progress(result: Result) -> Result:
    """Return a result, or raise an InputError if its run was stopped before any step."""
    if result.stop is StopReason.CANCELLED and not len(result.curves.step):
        raise InputError("The run was stopped before it had a result.")
    return result


def _as_array(given: ArrayLike) -> NDArray[Any]:
    """Convert a torch tensor or anything like an array to a numpy array."""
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
    """Check a tensor and its mask, and return the task of completing or decomposing it."""
    data, marked = Data.of_tensor(_as_array(tensor), axes), None
    if missing is not None:
        marked = _as_array(missing)
        if marked.dtype != bool and not np.isin(marked, (0, 1)).all():
            raise InputError("The mask must hold only True (missing) and False.")
        data.check("the tensor", marked := marked.astype(bool, copy=False))
    if isinstance(tensor, np.ma.MaskedArray):
        marked = mask_union(marked, np.ma.getmaskarray(tensor))
    return Task("the tensor", data, marked, sigma, decompose=decompose)


def _as_data(image: ArrayLike | Data) -> Data:
    """Check an image and wrap it as `Data`, with any alpha channel split off."""
    if isinstance(image, Data):
        return image
    array = _as_array(image)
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


def _as_points(given: ArrayLike, shape: tuple[int, ...]) -> tuple[Point, ...]:
    """Check (row, column) pairs, and return the centres of their pixels as x and y."""
    try:
        pairs = np.atleast_2d(_as_array(given).astype(float))
    except (TypeError, ValueError):
        raise InputError("Points are (row, column) pairs of numbers.") from None
    if pairs.size == 0:
        return ()
    if pairs.shape[1:] != (2,):
        raise InputError(f"Points are (row, column) pairs, not an array of shape {pairs.shape}.")
    for row, column in pairs:
        if not (0 <= row < shape[0] and 0 <= column < shape[1]):
            raise InputError(
                f"Row {row:g}, column {column:g} is outside the image, which has {shape[0]} rows"
                f" and {shape[1]} columns."
            )
    return tuple((column // 1 + 0.5, row // 1 + 0.5) for row, column in pairs.tolist())


def _as_corners(box: ArrayLike | None, shape: tuple[int, ...]) -> tuple[Point, Point] | None:
    """Check a box's top, left, bottom and right, and return its two corners as x and y."""
    if box is None:
        return None
    if (sides := _as_array(box)).size == 4:
        first, last = _as_points(sides.reshape(2, 2), shape)
        if first[0] < last[0] and first[1] < last[1]:
            return first, last
    raise InputError("A box is (top, left, bottom, right), in that order.")


def _as_file_mask(missing: Any, data: Data) -> Missing | RangedMask | None:
    """Convert a user's array or mask file, or a dict of them by their ranges of frames."""
    if isinstance(missing, str | Path):
        return read_mask(missing, data)
    if not isinstance(missing, Mapping):
        return _as_mask(missing, data)
    masks = [(frames, _as_file_mask(each, data)) for frames, each in missing.items()]
    pairs = [(a, b) for a, b in masks if isinstance(a, range) and isinstance(b, np.ndarray)]
    if len(pairs) < len(masks):
        raise InputError("A dict of masks must have an array or a mask file for each range.")
    return RangedMask.of(data, pairs)


def _as_mask(missing: ArrayLike | None, picture: Data) -> Missing | None:
    """Convert a user's mask or labels to booleans in the data's axes, and check their shape."""
    if missing is None:
        return None
    pixels, labels = picture.pixels, _as_array(missing)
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
