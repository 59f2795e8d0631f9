"""The formats in which a stack can be written, and what each of them cannot hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import bands_of, float_type, picture_type
from ctn_gui.core.errors import InputError
from ctn_gui.io.display import to_depth
from ctn_gui.io.formats import animation, arrays, matlab, nifti, stacked, tiff_stack, video
from ctn_gui.io.formats import folder as frames
from ctn_gui.io.metadata import timing
from ctn_gui.io.metadata.location import without_location
from ctn_gui.io.picture_formats import Report, SaveOptions


@dataclass(frozen=True)
class StackFormat:
    name: str
    suffixes: tuple[str, ...]
    encode: Callable[..., object]  # takes a stack, a file and, if it is lossy, a quality
    film: bool = False  # it holds frames for the screen, along one axis
    spacing: bool = False
    icc: bool = False
    lossy: bool = False
    longest_side: int = 2**31 - 1
    muxer: str | None = None  # FFmpeg's name for the container of a video


def _video(name: str, suffixes: tuple[str, ...], muxer: str) -> StackFormat:
    encode = partial(video.encode, muxer=muxer)
    return StackFormat(
        name, suffixes, encode, film=True, lossy=True, longest_side=16_384, muxer=muxer
    )


STACK_FORMATS = (
    StackFormat(tiff_stack.NAME, (".tif", ".tiff"), tiff_stack.encode, spacing=True, icc=True),
    StackFormat(arrays.NPY, (".npy",), arrays.encode_npy),
    StackFormat(arrays.NPZ, (".npz",), arrays.encode_npz),
    StackFormat(arrays.MATLAB, (".mat",), matlab.encode),
    StackFormat(nifti.NAME, (".nii.gz",), nifti.encode_packed, spacing=True),
    StackFormat(nifti.NAME, (".nii",), nifti.encode, spacing=True),
    StackFormat(animation.GIF, (".gif",), animation.encode_gif, film=True, longest_side=65_535),
    StackFormat(
        animation.WEBP, (".webp",), animation.encode_webp, film=True, icc=True, longest_side=16_383
    ),
    _video(video.MP4, (".mp4", ".m4v"), "mp4"),
    _video(video.MP4, (".mov",), "mov"),
    _video(video.MATROSKA, (".mkv",), "matroska"),
    _video(video.WEBM, (".webm",), "webm"),
    _video(video.AVI, (".avi",), "avi"),
)
FOLDER = StackFormat(frames.NAME, (), frames.parted, icc=True)


def suffix_of(path: Path) -> str:
    """In lower case, with both parts of .nii.gz."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def stack_format_for(path: Path) -> StackFormat | None:
    return next((each for each in STACK_FORMATS if suffix_of(path) in each.suffixes), None)


def quality_of(options: SaveOptions) -> int | None:
    return None if options.quality == "auto" else options.quality


def fit(stack: Data, target: StackFormat, options: SaveOptions) -> tuple[Data, list[str]]:
    """The stack as `target` can hold it, and a sentence for each thing that this costs."""
    if max(stack.pixels.shape[:2]) > target.longest_side:
        raise InputError(f"{target.name} holds at most {target.longest_side} pixels a side.")
    stack = without_location(stack) if options.no_location else stack
    losses = list(stack.origin.get("losses", ()))
    if stack.frames > 1:
        losses.append(f"Only frame {stack.frame + 1} of {stack.frames} is saved.")
    if stacked.format_name(stack) not in (video.FORMATS if target.muxer else [target.name]):
        for step in (_fit_metadata, _fit_scale, _fit_film, _fit_type):
            stack = step(stack, target, losses.append)
    if target.name == animation.GIF:
        losses += animation.gif_losses(stack)
    elif target.name == animation.WEBP:
        losses += animation.webp_losses(stack)
    elif target.muxer:
        losses += video.losses(stack, quality_of(options), target.muxer)
    return stack, losses


def _fit_metadata(stack: Data, target: StackFormat, lose: Report) -> Data:
    kept = stack.origin.get("stack", {})
    for what in kept.get("own", ()):
        holder = "a video file" if kept["format"] in video.FORMATS else kept["format"]
        lose(f"Only {holder} keeps the {what}.")
    if stack.spacing and not (target.spacing or target.film or kept.get("own")):
        lose(f"The frame rate or pixel size is not kept in {target.name}.")
    if timing.is_uneven(stack) and not target.film:
        lose(f"The frames' own times are not kept in {target.name}.")
    if stack.icc and not target.icc:
        lose(f"The colour profile is not kept in {target.name}.")
    if (stack.exif or stack.xmp) and target.name != animation.WEBP:
        lose(f"EXIF and XMP metadata are not kept in {target.name}.")
    if stack.no_data is not None and target.name not in (tiff_stack.NAME, frames.NAME):
        lose(f"{target.name} cannot mark {stack.no_data:g} as no data.")
    if stack.void_mask is not None and target.name not in (tiff_stack.NAME, frames.NAME):
        lose(f"{target.name} cannot hold the mask page, so its voids become ordinary values.")
    if target.name == nifti.NAME:
        nifti.axes_for(stack)
    return stack


def _fit_scale(stack: Data, target: StackFormat, lose: Report) -> Data:
    """NIfTI stores values that are to be scaled, which no other format would know."""
    if target.film or not (scale := stack.origin.get("value_scale")):
        return stack
    dtype = float_type(stack.pixels.dtype)
    lose(f"The values are saved with the file's scaling applied, as {dtype.name}.")
    slope, intercept = map(dtype.type, scale)
    return replace(stack, pixels=stack.pixels * slope + intercept)


def _fit_film(stack: Data, target: StackFormat, lose: Report) -> Data:
    if not target.film:
        return stack
    if len(long := [axis for axis, length in stack.further_axes.items() if length > 1]) > 1:
        raise InputError(
            f"{target.name} holds one run of frames, and this stack has {' and '.join(long)};"
            " use TIFF."
        )
    pixels, alpha = stack.pixels, stack.alpha
    if alpha is not None and target.muxer:
        lose(f"{target.name} is saved without transparency.")
        alpha = None
    if pixels.dtype != np.uint8:
        black, white = stack.black_and_white
        lose(
            f"The values are reduced to 8 bits in {target.name}, with {black:.6g} as black and"
            f" {white:.6g} as white. Any beyond these are clipped."
        )
        pixels = np.empty(pixels.shape, np.uint8)
        for rows in bands_of(pixels):
            unit = (stack.pixels[rows].astype(np.float64) - black) / (white - black)
            pixels[rows] = to_depth(unit, np.uint8)
        alpha = None if alpha is None else to_depth(alpha, np.uint8)
    return replace(stack, pixels=pixels, alpha=alpha)


def _fit_type(stack: Data, target: StackFormat, lose: Report) -> Data:
    dtype = stack.pixels.dtype
    if target is FOLDER and picture_type(dtype) != dtype:
        lose(f"Frames are saved as {picture_type(dtype).name}, not as {dtype.name}.")
    wider = {"float16": "float32"} if target.name in (arrays.MATLAB, nifti.NAME) else {}
    wider |= {"bool": "uint8"} if target.name == nifti.NAME else {}
    if dtype.name not in wider:
        return stack
    lose(f"{target.name} has no {dtype.name}, so the values are saved as {wider[dtype.name]}.")
    return replace(stack, pixels=stack.pixels.astype(wider[dtype.name]))
