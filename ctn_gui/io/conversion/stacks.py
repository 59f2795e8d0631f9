"""The steps that convert a stack to what a format holds. Each reports what it loses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels, float_type, picture_type
from ctn_gui.core.errors import InputError
from ctn_gui.io.display import rescale_to_depth, to_depth
from ctn_gui.io.formats import arrays, folder, nifti, video
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.pictures import animation
from ctn_gui.io.formats.stack_layout import source_format
from ctn_gui.io.formats.tiff import tiff_stack
from ctn_gui.io.metadata import timing

Report = Callable[[str], None]


def convert_stack(stack: Data, target: Format, report: Report) -> Data:
    """Return a stack as a format can hold it. A stack that came from that format is unchanged."""
    if _came_from(stack, target):
        return stack
    _report_metadata(stack, target, report)
    if target.name == nifti.NAME:
        nifti.axes_for(stack)  # which refuses colour
    if target.is_movie:
        return _fit_movie(stack, target, report)
    return _fit_type(_apply_value_scale(stack, report), target, report)


def convert_part(part: Data, stack: Data, target: Format) -> Data:
    """Return a part of a stack with the values that `convert_stack` gives it in the whole stack."""
    if _came_from(stack, target):
        return part
    # The stack's own origin has its scaling, and its black and white.
    part = replace(stack, pixels=part.pixels, alpha=part.alpha)
    if target.is_movie:
        return _fit_movie(part, target, _report_nothing)
    return _fit_type(_apply_value_scale(part, _report_nothing), target, _report_nothing)


def needs_levels(stack: Data, target: Format) -> bool:
    """Return whether converting a stack needs a black and a white that only all its values tell."""
    is_reduced = target.is_movie and stack.pixels.dtype != np.uint8
    return is_reduced and not (_came_from(stack, target) or stack.origin.get("levels"))


def encoding_losses(stack: Data, target: Format, quality: int | None) -> list[str]:
    """Return a sentence for each thing that an animation's or a video's encoder would lose."""
    if target.name == animation.GIF:
        return animation.gif_losses(stack)
    if target.name == animation.WEBP:
        return animation.webp_losses(stack)
    if target.muxer:
        return video.losses(stack, quality, target.muxer)
    return []


def _report_nothing(sentence: str) -> None:
    """Drop a sentence that was reported for the whole stack."""


def _converted(values: Pixels, convert: Callable[[Pixels], Pixels]) -> Pixels:
    """Convert each value of an array. A header's placeholder stays one, and so takes no memory."""
    if any(values.strides):
        return convert(values)
    return np.broadcast_to(convert(values[(slice(1),) * values.ndim]), values.shape)


def _came_from(stack: Data, target: Format) -> bool:
    """Return whether a stack was read from this format. All video containers count as one."""
    return source_format(stack) in (video.FORMATS if target.muxer else [target.name])


def _report_metadata(stack: Data, target: Format, report: Report) -> None:
    """Report each kind of metadata that the stack has and the format does not keep."""
    layout = stack.origin.get("stack", {})
    for what in layout.get("own", ()):
        holder = "a video file" if layout["format"] in video.FORMATS else layout["format"]
        report(f"Only {holder} keeps the {what}.")
    if stack.spacing and not (target.spacing or target.is_movie or layout.get("own")):
        report(f"The frame rate or pixel size is not kept in {target.name}.")
    if timing.is_uneven(stack) and not target.is_movie:
        report(f"The frames' own times are not kept in {target.name}.")
    if stack.icc and not target.icc:
        report(f"The colour profile is not kept in {target.name}.")
    if (stack.exif or stack.xmp) and target.name != animation.WEBP:
        report(f"EXIF and XMP metadata are not kept in {target.name}.")
    if target.name in (tiff_stack.NAME, folder.NAME):
        return
    if stack.no_data is not None:
        report(f"{target.name} cannot mark {stack.no_data:g} as no data.")
    if stack.void_mask is not None:
        report(f"{target.name} cannot hold the mask page, so its voids become ordinary values.")


def _apply_value_scale(stack: Data, report: Report) -> Data:
    """Apply a NIfTI file's slope and intercept to the values, since no other format stores them."""
    if not (scale := stack.origin.get("value_scale")):
        return stack
    dtype = float_type(stack.pixels.dtype)
    report(f"The values are saved with the file's scaling applied, as {dtype.name}.")
    slope, intercept = map(dtype.type, scale)
    return replace(stack, pixels=_converted(stack.pixels, lambda each: each * slope + intercept))


def _fit_movie(stack: Data, target: Format, report: Report) -> Data:
    """Reduce a stack to 8 bits for an animation or a video, and drop its alpha for a video.

    Raise an InputError if more than one further axis is longer than 1.
    """
    long_axes = [axis for axis, length in stack.further_axes.items() if length > 1]
    if len(long_axes) > 1:
        raise InputError(
            f"{target.name} holds one run of frames, and this stack has {' and '.join(long_axes)};"
            " use TIFF."
        )
    pixels, alpha = stack.pixels, stack.alpha
    if alpha is not None and target.muxer:
        report(f"{target.name} is saved without transparency.")
        alpha = None
    if pixels.dtype != np.uint8:
        black, white = stack.black_and_white
        report(
            f"The values are reduced to 8 bits in {target.name}, with {black:.6g} as black and"
            f" {white:.6g} as white. Any beyond these are clipped."
        )
        pixels = _converted(pixels, lambda each: rescale_to_depth(each, black, white, np.uint8))
        if alpha is not None:
            alpha = _converted(alpha, lambda each: to_depth(each, np.uint8))
    return replace(stack, pixels=pixels, alpha=alpha)


def _fit_type(stack: Data, target: Format, report: Report) -> Data:
    """Widen the values if the format lacks their type."""
    dtype = stack.pixels.dtype
    if target.name == folder.NAME and picture_type(dtype) != dtype:
        report(f"Frames are saved as {picture_type(dtype).name}, not as {dtype.name}.")
    if (wider := _wider_type(stack, target)) is None:
        return stack
    report(f"{target.name} has no {dtype.name}, so the values are saved as {wider}.")
    return replace(stack, pixels=_converted(stack.pixels, lambda each: each.astype(wider)))


def _wider_type(stack: Data, target: Format) -> str | None:
    """Return the type to save the values in, or None if the format has their own type."""
    if stack.pixels.dtype == np.float16 and target.name in (arrays.MATLAB, nifti.NAME):
        return "float32"
    if stack.pixels.dtype == bool and target.name == nifti.NAME:
        return "uint8"
    return None
