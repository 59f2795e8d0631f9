"""Converting pixel values to the colours that an sRGB screen should show."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.levels import nominal_range, sample
from ctn_gui.core.data.pixels import (
    Missing,
    Pixels,
    float_type,
    from_unit,
    is_fixed_point,
    peak,
    row_bands,
    row_bands_of,
)
from ctn_gui.io import colour

# The values that show as black and as white.
Levels = tuple[float, float]

GREY = "grey"
# A map is matplotlib's, or a ramp from black to one colour.
_RAMPS = {"green": (0, 1, 0), "magenta": (1, 0, 1), "cyan": (0, 1, 1), "red": (1, 0, 0)}
COLOUR_MAPS = (GREY, "inverted", "viridis", "inferno", "cividis", "turbo", *_RAMPS)

_CLIPPED = 0.001  # the share of values that an automatic range leaves out at each end
_BEYOND = 0.02  # the share that may lie outside a nominal range


@dataclass(frozen=True)
class DisplayTransform:
    """A mapping from a picture's values to screen colours: levels, a profile and a colour map."""

    icc: bytes | None = None
    levels: Levels | None = None  # None is the whole range of their type
    channels: tuple[Levels, ...] = ()  # in false colour, each channel's own levels
    colour_map: str = GREY  # for one channel

    @classmethod
    def of(cls, picture: Data) -> "DisplayTransform":
        """Return the transform with a picture's own profile and its automatic levels."""
        return cls(picture.icc, automatic_levels(picture))

    def stretches(self, pixels: Pixels) -> bool:
        """Return whether the levels differ from the black and white of the pixels' own type."""
        return bool(self.channels) or self.levels not in (None, (0, peak(pixels.dtype)))

    def stretch(self, pixels: Pixels) -> Pixels:
        """Return pixels as float32 with black at 0 and white at 1.

        Pixels whose type already has these levels are returned as they are.
        """
        if self.levels is None or not self.stretches(pixels):
            return pixels
        black, white = np.transpose(self.channels) if self.channels else self.levels
        precise = float_type(pixels.dtype).type
        with np.errstate(all="ignore"):  # what overflows is white
            shares = (pixels.astype(precise) - precise(black)) / precise(white - black)
            return shares.astype(np.float32, copy=False)

    def colours(self, pixels: Pixels, blank: Missing | None = None) -> NDArray[np.uint8]:
        """Return H × W × 1 or 3 pixels as H × W × 3 of 8-bit sRGB, with black where `blank`.

        The result may be `pixels` itself, so do not write to it.
        """
        rgb = to_display(self.stretch(pixels), self.icc)
        if self.colour_map != GREY and pixels.shape[2] == 1:
            rgb = _colour_table(self.colour_map)[rgb[..., 1]]
        return rgb if blank is None else np.where(blank, np.uint8(0), rgb)


@lru_cache
def _colour_table(name: str) -> NDArray[np.uint8]:
    """Return the 256 × 3 lookup table of the colour map with this name."""
    ramp = np.arange(256, dtype=np.uint8)
    if name in _RAMPS:
        return np.outer(ramp, _RAMPS[name]).astype(np.uint8)
    from matplotlib import colormaps  # slow to import

    return colormaps["gray_r" if name == "inverted" else name](ramp, bytes=True)[:, :3]


def percentile_levels(values: Pixels) -> Levels | None:
    """Return the 0.1 and 99.9 percentiles of some values, or None if these are equal or absent."""
    if not values.size:
        return None
    low, high = np.quantile(values.astype(np.float64), (_CLIPPED, 1 - _CLIPPED)).tolist()
    return (low, high) if low < high else None


def automatic_levels(picture: Data, unknown: Missing | None = None) -> Levels:
    """Return the values to show as black and white for a picture or a stack.

    That is a photograph's nominal range, or the values' own range where the nominal one would show
    next to nothing. `unknown` values, voids, hidden colours, NaN and infinity are left out.
    """
    dtype = picture.pixels.dtype
    whole = 0.0, peak(dtype)
    if dtype in (np.uint8, bool):
        return whole
    if (ignored := picture.ignored()) is not None:
        unknown = ignored if unknown is None else ignored | unknown
    values = sample(picture.pixels, unknown)
    if dtype.kind == "u":
        values = values[values < np.iinfo(dtype).max]  # such as hot pixels, in data of any depth
    if not values.size:
        return whole
    if picture.is_stack and picture.axes[-1] != COLOUR:
        return percentile_levels(values) or picture.black_and_white
    black, white = nominal = nominal_range(values.reshape(-1, 1, 1))
    widened = is_fixed_point(dtype) and not (values % 257).any()  # from 8 bits
    if nominal == whole and (picture.icc or widened):
        return whole
    low, high = map(float, np.quantile(values, (_CLIPPED, 1 - _CLIPPED), method="nearest"))
    if low == high:
        low, high = float(values.min()), float(values.max())
    dark = high - black < (white - black) / 4
    faint = picture.pixels.shape[2] == 1 and high - low < (white - black) / 16
    if low < high and (dark or faint):
        return low, high
    if np.mean((values < black) | (values > white)) > _BEYOND:
        room = (white - black) / 2  # and no more, or a lamp would leave the rest black
        low, high = max(low, black - room), min(high, white + room)
        return (low, high) if low < high else nominal
    return nominal


def to_display(pixels: Pixels, icc: bytes | None) -> NDArray[np.uint8]:
    """Convert pixels through their profile to a contiguous H × W × 3 array of 8-bit sRGB.

    Floats are clipped to 0..1, and NaN is black. The result is `pixels` itself if they need no
    change, so do not write to it.
    """
    if icc is not None and not _changes_colours(icc):
        icc = None
    if icc is None and pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.ascontiguousarray(pixels)
    rgb = np.empty((*pixels.shape[:2], 3), np.uint8)
    for rows in row_bands(*pixels.shape[:2]) if pixels.size else ():
        rgb[rows] = _band_to_srgb(pixels[rows], icc)
    return rgb


def to_depth(samples: Pixels, dtype: DTypeLike) -> Pixels:
    """Return samples as the nearest values of uint8 or uint16, with white staying white."""
    if samples.dtype == dtype:
        return samples
    if not is_fixed_point(samples.dtype):
        floats = samples.astype(float_type(samples.dtype), copy=False)
        return from_unit(np.nan_to_num(floats), dtype)
    return from_unit(np.arange(256**samples.itemsize) / np.iinfo(samples.dtype).max, dtype)[samples]


def rescale_to_depth(values: Pixels, black: float, white: float, dtype: DTypeLike) -> Pixels:
    """Map the range from `black` to `white` onto that of uint8 or uint16, and clip the rest."""
    scaled = np.empty(values.shape, dtype)
    for rows in row_bands_of(values):
        scaled[rows] = to_depth((values[rows].astype(np.float64) - black) / (white - black), dtype)
    return scaled


def _band_to_srgb(band: Pixels, icc: bytes | None) -> Pixels:
    """Convert some rows of pixels to 8 bits, through the profile if there is a usable one."""
    if icc is not None:
        # Dark tones of a linear profile need more than 8 bits on the way in.
        samples = band if is_fixed_point(band.dtype) else to_depth(band, np.uint16)
        channels = 1 if colour.profile_space(icc) == colour.GREY else 3
        if samples.shape[2] <= channels:
            samples = np.broadcast_to(samples, (*samples.shape[:2], channels))
            if (converted := colour.to_srgb(samples, icc, np.uint8)) is not None:
                return converted
    return to_depth(band, np.uint8)


@lru_cache(maxsize=16)
def _changes_colours(icc: bytes) -> bool:
    """Return whether converting through a profile differs from taking the values as sRGB.

    Most embedded profiles are some maker's sRGB, and a live frame need not pay for those.
    """
    if colour.profile_space(icc) != colour.RGB:
        return colour.profile_space(icc) == colour.GREY
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    converted = colour.to_srgb(cube, icc, np.uint8)
    return converted is not None and bool(np.abs(converted.astype(int) - cube).max() > 1)
