"""Formatting numbers, sizes and damage as the window's short texts."""

import math
from collections.abc import Sequence

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.metrics import Scores
from ctn_gui.core.records import Result
from ctn_gui.document.model.document import Image, Run
from ctn_gui.io.formats.nifti import axis_directions
from ctn_gui.io.formats.stack_layout import file_axes


def joined(*parts: str) -> str:
    """Join the parts that are not empty, with " · " between them."""
    return " · ".join(part for part in parts if part)


def count(number: int, noun: str) -> str:
    """Return a number with its noun in the singular or plural, such as "1,200 steps"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percentage(fraction: float) -> str:
    """Format a fraction as a percentage that reads 0% or 100% only when it is exactly that."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return f"{100 * fraction:.1f}".removesuffix(".0") + "%"


def duration(seconds: float) -> str:
    """Format a time for reading, such as "0.42 s" or "3 min 5 s"."""
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def time_left(seconds: float | None) -> str:
    """Return text such as "about 12 s left", or "" if the time is not known."""
    return "" if seconds is None else f"about {duration(max(seconds, 1))} left"


def first_few(sentences: Sequence[str], most: int) -> list[str]:
    """Return the first `most` sentences, and then "And N more." if some are left out."""
    shown = list(sentences[:most])
    if len(sentences) > most:
        shown.append(f"And {len(sentences) - most} more.")
    return shown


def decibels(psnr: float) -> str:
    """Format a PSNR, such as "31.20 dB". An infinite PSNR reads "exact"."""
    return "exact" if psnr == math.inf else f"{psnr:.2f} dB"


def describe_scores(scores: Scores | None) -> str:
    """Return the PSNR, SSIM and RSE as one line of text, or "" without scores."""
    if scores:
        ssim = "" if math.isnan(scores.ssim) else f"SSIM {scores.ssim:.3f}"
        return joined(decibels(scores.psnr), ssim, f"RSE {scores.rse:.3f}")
    return ""


def describe_parameters(result: Result) -> str:
    """Return how many numbers a run's cores hold, and how many weights its networks have."""
    sizes = {"cores": result.parameters, "networks": result.network_parameters}
    return joined(*(f"{count(n, 'parameter')} in the {part}" for part, n in sizes.items() if n))


def describe_repair(run: Run) -> str:
    """Return what a repair's run did, such as "Filled 2% and denoised", or "" in an experiment."""
    if run.image.experiment:
        return ""
    share, denoised = run.image.missing_share, bool(run.result.sigma)
    if share:
        return f"Filled {percentage(share)}{' and denoised' if denoised else ''}"
    return f"Denoised σ {run.result.sigma:.3g}" if denoised else "Changed nothing"


def describe_plane(stack: Data, plane: Plane) -> str:
    """Return where a plane lies in its stack, such as "frame 3, depth 12"."""
    lengths = zip(stack.axes, stack.pixels.shape, strict=True)
    hidden = (a for a, length in lengths if length > 1 and a not in (*plane.shown, COLOUR))
    return ", ".join(f"{slice_noun(axis)} {plane.at.get(axis, 0) + 1}" for axis in hidden)


def coordinates(data: Data, plane: Plane, pixel: tuple[int, int]) -> list[str]:
    """Return the texts that locate a plane's pixel (row, column), such as "x 3" and "y 12".

    A volume that is shown upright gets its voxel's indices in the file instead: i, j and k.
    """
    if not axis_directions(data):
        return [f"x {pixel[1]}", f"y {pixel[0]}"]
    at, named = plane.voxel(data, pixel), zip("ijk", file_axes(data), strict=False)
    return [f"{letter} {at[axis]}" for letter, axis in named if axis in at]


def describe_ranges(image: Image, ranges: Sequence[range]) -> str:
    """Return runs of a large file's slices as text, such as "frames 1–24, 30", or "" for none."""
    assert image.excerpt is not None
    noun = "frame" if slice_noun(image.picture.axes[image.excerpt.axis]) == "frame" else "slice"
    if list(ranges) == [range(image.excerpt.length)]:
        return f"all {noun}s"
    texts = [f"{each.start + 1:,}" + f"–{each.stop:,}" * (len(each) > 1) for each in ranges[:4]]
    more = f" and {sum(map(len, ranges[4:])):,} more" if ranges[4:] else ""
    return f"{noun}{'s' * (sum(map(len, ranges)) > 1)} {', '.join(texts)}{more}" if ranges else ""


def slice_noun(axis: str) -> str:
    """Return the noun for one step along an axis, such as "frame" for time."""
    name, space, number = axis.partition(" ")
    return {"time": "frame"}.get(name, name.removesuffix("s")) + space + number


def dimensions(picture: Data) -> str:
    """Return a picture's size and type as text, such as "640 × 480 · grey · 16-bit"."""
    if picture.is_stack:
        (height, width), dtype = picture.pixels.shape[:2], picture.pixels.dtype.name
        nouns = {"time": "frames", "depth": "deep"}
        lengths = picture.further_axes
        if picture.origin.get("is_excerpt"):  # the size is that of its file
            in_file = dict(zip(file_axes(picture), picture.origin["stack"]["shape"], strict=True))
            lengths = {axis: in_file.get(axis, 1) for axis in lengths}
        further = (f"{n:,} {nouns.get(axis, axis)}" for axis, n in lengths.items())
        size = " × ".join([str(width), str(height), *further])
        return joined(size, "" if dtype == "uint8" else dtype)
    height, width, channels = picture.pixels.shape
    depths = {"uint8": "", "uint16": "16-bit", "float32": "float", "float64": "64-bit float"}
    depth = depths.get(picture.pixels.dtype.name, picture.pixels.dtype.name)
    return joined(f"{width} × {height}", "grey" if channels == 1 else "", depth)


def describe_mask(image: Image) -> str:
    """Return text such as "70% of pixels missing", or "" if the image has no mask."""
    if image.missing is None:
        return ""
    what = "pixels" if image.missing.shape[2] == 1 else "channel values"
    what = "values" if image.picture.is_stack else what
    return (
        f"{percentage(image.missing_share)} of {what} {'missing' if image.experiment else 'marked'}"
    )


def describe_damage(image: Image) -> str:
    """Return an image's mask and noise as one line of text, or "no damage yet"."""
    noise = ""
    if image.experiment and image.noise:
        level = f"{image.noise.level:g}"
        noise = f"noise σ {level}" if image.noise.unit == "sigma" else f"noise at {level} dB"
    elif not image.experiment and image.sigma:
        noise = "noise σ auto" if image.sigma == "auto" else f"noise σ {image.sigma:g}"
    return joined(describe_mask(image), noise) or "no damage yet"
