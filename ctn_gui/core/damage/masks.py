"""Seeded generators of missing-pixel masks."""

import math
import string
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.errors import InputError

Shape = tuple[int, ...]
Rng = np.random.Generator
# Draws one mark of about `size` pixels on a canvas of (width, height); returns its rough area.
Mark = Callable[[ImageDraw.ImageDraw, tuple[int, int], int, Rng], float]

PATTERNS = ("pixels", "channels", "blocks", "stripes", "scratches", "text", "dust")
# Whole slices, and dead columns that are other ones in each band.
STACK_PATTERNS = ("slices", "band-stripes")
# Side of a block, width of a stripe or scratch, height of a letter, diameter of a speck.
USUAL_SIZE = {"blocks": 24, "stripes": 3, "scratches": 4, "text": 20, "dust": 6}


def generate(pattern: str, shape: Shape, rate: float, rng: Rng, size: int | None = None) -> Missing:
    """Return a mask for an H × W × C picture, with a share `rate` missing in the given pattern.

    The share is exact for pixels and channels, and at most about one mark more for the others.
    """
    height, width, channels = shape
    if pattern == "slices":
        raise InputError("Only a stack has slices to lose; choose another pattern.")
    if pattern == "band-stripes":
        columns = np.stack([_lines(width, rate, size or 1, rng) for _ in range(channels)], axis=1)
        return np.repeat(columns[None], height, axis=0)
    if pattern in ("pixels", "channels"):
        return _scatter((height, width, channels if pattern == "channels" else 1), rate, rng)
    size = size or USUAL_SIZE[pattern]
    if pattern == "stripes":
        return _stripes(height, width, rate, size, rng)
    canvas = Image.new("1", (width, height))
    draw = ImageDraw.Draw(canvas)
    missing = np.zeros((height, width), bool)
    # Counting is a pass over the picture, so draw most of what is lacking between counts.
    while (lacking := rate * missing.size - np.count_nonzero(missing)) > 0:
        lacking *= 0.8
        while lacking > 0:
            lacking -= _MARKS[pattern](draw, canvas.size, size, rng)
        missing = np.asarray(canvas.convert("L")) > 0
    return missing[..., None]


def generate_for_stack(
    pattern: str, shape: Shape, has_colour: bool, rate: float, rng: Rng, size: int | None = None
) -> Missing:
    """Return a mask for a stack, in which each slice has marks of its own.

    Only the pattern "channels" tells the colours of a pixel apart.
    """
    further, colour = (shape[2:-1], (1,)) if has_colour else (shape[2:], ())
    count = math.prod(further)
    if pattern in ("pixels", "channels"):
        whole = (*shape[:2], *further, *colour)
        return _scatter(shape if pattern == "channels" else whole, rate, rng)
    if pattern == "slices":
        if count == 1:
            raise InputError("A single slice cannot be lost; choose another pattern.")
        lost = min(count - 1, max(rate > 0, round(rate * count)))
        return _scatter((1, 1, *further, *colour), lost / count, rng)
    each = [generate(pattern, (*shape[:2], 1), rate, rng, size) for _ in range(count)]
    return np.concatenate(each, axis=2).reshape(*shape[:2], *further, *colour)


def _scatter(shape: Shape, rate: float, rng: Rng) -> Missing:
    """Return a mask with exactly a share `rate` of its entries true, at random places."""
    missing = np.zeros(math.prod(shape), bool)
    missing[: round(rate * missing.size)] = True
    rng.shuffle(missing)
    return missing.reshape(shape)


def _stripes(height: int, width: int, rate: float, size: int, rng: Rng) -> Missing:
    """Return a mask of whole rows and whole columns, which take equal parts of the rate."""
    each = 1 - math.sqrt(1 - rate)
    rows, columns = (_lines(length, each, size, rng) for length in (height, width))
    return (rows[:, None] | columns)[..., None]


def _lines(length: int, rate: float, size: int, rng: Rng) -> Missing:
    """Return a vector with a share `rate` true, in runs of `size`."""
    return np.repeat(_scatter((math.ceil(length / size),), rate, rng), size)[:length]


def _random_point(canvas: tuple[int, int], rng: Rng) -> tuple[int, int]:
    """Return a random (x, y) on a canvas of this width and height."""
    return int(rng.integers(canvas[0])), int(rng.integers(canvas[1]))


def _block(draw: ImageDraw.ImageDraw, canvas: tuple[int, int], size: int, rng: Rng) -> float:
    """Draw one square at a random place, and return its area."""
    x, y = _random_point(canvas, rng)
    left, top = x - size // 2, y - size // 2
    draw.rectangle((left, top, left + size - 1, top + size - 1), fill=1)
    return size * size


def _speck(draw: ImageDraw.ImageDraw, canvas: tuple[int, int], size: int, rng: Rng) -> float:
    """Draw one small ellipse at a random place, and return its rough area."""
    x, y = _random_point(canvas, rng)
    across, down = rng.uniform(0.3, 0.5, 2) * size
    draw.ellipse((x - across, y - down, x + across, y + down), fill=1)
    draw.point((x, y), fill=1)
    return math.pi * (across + 0.5) * (down + 0.5)


def _scratch(draw: ImageDraw.ImageDraw, canvas: tuple[int, int], size: int, rng: Rng) -> float:
    """Draw one slightly bent line at a random place, and return its rough area."""
    segments, length = int(rng.integers(3, 12)), max(4.0, max(canvas) / 20)
    heading = rng.uniform(0, 2 * math.pi) + rng.normal(0, 0.2, segments).cumsum()
    path = length * np.stack([np.cos(heading), np.sin(heading)], axis=1).cumsum(axis=0)
    path += _random_point(canvas, rng) - path[segments // 2]
    draw.line(path.round().ravel().tolist(), fill=1, width=size, joint="curve")
    return segments * length * size


def _word(draw: ImageDraw.ImageDraw, canvas: tuple[int, int], size: int, rng: Rng) -> float:
    """Draw a few random letters at a random place, and return their rough area."""
    letters = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(3, 9)))
    draw.text(_random_point(canvas, rng), letters, fill=1, font=font(size), anchor="mm")
    return 0.15 * len(letters) * size * size


@lru_cache(maxsize=64)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return Pillow's own font, with letters `size` pixels high."""
    return ImageFont.load_default(max(size, 6))


_MARKS: dict[str, Mark] = {"blocks": _block, "scratches": _scratch, "text": _word, "dust": _speck}
