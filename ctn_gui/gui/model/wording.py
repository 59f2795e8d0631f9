"""Figures as the window words them."""

import math
from collections.abc import Sequence

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.metrics import Scores
from ctn_gui.document.model.document import Image


def joined(*parts: str) -> str:
    return " · ".join(part for part in parts if part)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(fraction: float) -> str:
    """A percentage that reads 0% or 100% only when it is."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    return f"{100 * fraction:.1f}".removesuffix(".0") + "%"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def time_left(seconds: float | None) -> str:
    return "" if seconds is None else f"about {duration(max(seconds, 1))} left"


def first_few(sentences: Sequence[str], most: int) -> list[str]:
    rest = len(sentences) - most
    return [*sentences[:most], *[f"And {rest} more."] * (rest > 0)]


def decibels(psnr: float) -> str:
    return "exact" if psnr == math.inf else f"{psnr:.2f} dB"


def quality(scores: Scores | None) -> str:
    if scores:
        ssim = "" if math.isnan(scores.ssim) else f"SSIM {scores.ssim:.3f}"
        return joined(decibels(scores.psnr), ssim, f"RSE {scores.rse:.3f}")
    return ""


def place(stack: Data, plane: Plane) -> str:
    """Such as "frame 3, depth 12"."""
    lengths = zip(stack.axes, stack.pixels.shape, strict=True)
    hidden = (a for a, length in lengths if length > 1 and a not in (*plane.shown, COLOUR))
    return ", ".join(f"{one_of(axis)} {plane.at.get(axis, 0) + 1}" for axis in hidden)


def one_of(axis: str) -> str:
    """What one step along an axis is called."""
    name, space, number = axis.partition(" ")
    return {"time": "frame"}.get(name, name.removesuffix("s")) + space + number


def dimensions(picture: Data) -> str:
    if picture.is_stack:
        (height, width), dtype = picture.pixels.shape[:2], picture.pixels.dtype.name
        nouns = {"time": "frames", "depth": "deep"}
        further = (f"{n:,} {nouns.get(axis, axis)}" for axis, n in picture.further_axes.items())
        size = " × ".join([str(width), str(height), *further])
        return joined(size, "" if dtype == "uint8" else dtype)
    height, width, channels = picture.pixels.shape
    depths = {"uint8": "", "uint16": "16-bit", "float32": "float", "float64": "64-bit float"}
    depth = depths.get(picture.pixels.dtype.name, picture.pixels.dtype.name)
    return joined(f"{width} × {height}", "grey" if channels == 1 else "", depth)


def missing(image: Image) -> str:
    if image.missing is None:
        return ""
    what = "pixels" if image.missing.shape[2] == 1 else "channel values"
    what = "values" if image.picture.is_stack else what
    return f"{share(image.missing_share)} of {what} {'missing' if image.experiment else 'marked'}"


def damage(image: Image) -> str:
    noise = ""
    if image.experiment and image.noise:
        level = f"{image.noise.level:g}"
        noise = f"noise σ {level}" if image.noise.unit == "sigma" else f"noise at {level} dB"
    elif not image.experiment and image.sigma:
        noise = "noise σ auto" if image.sigma == "auto" else f"noise σ {image.sigma:g}"
    return joined(missing(image), noise) or "no damage yet"
