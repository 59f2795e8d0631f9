"""ICC profiles: converting through them, and building one for files that only name a space."""

from collections.abc import Callable, Sequence
from functools import cache

import imagecodecs
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctn_gui.core.data.pixels import Pixels, from_unit, peak, row_bands, to_unit

GREY, RGB, CMYK = b"GRAY", b"RGB ", b"CMYK"
# x and y of white, red, green and blue.
SRGB_CHROMATICITY = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_D50 = np.array([0.96422, 1, 0.82521], np.float32)
# With Bradford's adaptation, as in sRGB's own profile.
_SRGB_FROM_XYZ_D50 = np.array(
    [
        [3.1338561, -1.6168667, -0.4906146],
        [-0.9787684, 1.9161415, 0.0334540],
        [0.0719453, -0.2289914, 1.4052427],
    ],
    np.float32,
)

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def profile_space(icc: bytes) -> bytes:
    """Return the colour space that an ICC profile describes, such as `GREY`, `RGB` or `CMYK`."""
    return icc[16:20]


def to_srgb(samples: Pixels, icc: bytes, dtype: DTypeLike) -> Pixels | None:
    """Convert H × W × C integer samples through a profile to sRGB. Return None if that fails."""
    try:
        converted = imagecodecs.cms_transform(
            samples.reshape(1, -1) if profile_space(icc) == GREY else samples,
            icc,
            _srgb_profile(),
            colorspace=profile_space(icc).decode("latin-1").strip().lower(),
            planar=False,
            outcolorspace="rgb",
            outdtype=dtype,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION,
        )
    except (imagecodecs.CmsError, ValueError):
        return None
    return converted.reshape(*samples.shape[:2], 3)


def plain_cmyk_to_rgb(inks: Pixels) -> Pixels:
    """Convert H × W × 4 inks to RGB without a profile: each ink removes its share of the light."""
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    for rows in row_bands(*inks.shape[:2]):
        light = 1 - to_unit(inks[rows])
        rgb[rows] = from_unit(light[..., :3] * light[..., 3:], inks.dtype)
    return rgb


def lab_to_srgb(samples: Pixels, *, signed: bool) -> Pixels:
    """Convert H × W × 3 samples of TIFF's CIELAB under D50 to sRGB of the same unsigned type.

    With `signed`, a and b are in two's complement. Otherwise their zero stands for -128.
    """
    rgb, levels = np.empty_like(samples), peak(samples.dtype) + 1
    for rows in row_bands(*samples.shape[:2]):
        band = samples[rows].astype(np.float32)
        a, b = np.moveaxis((band[..., 1:] * (256 / levels) + 128 * signed) % 256 - 128, 2, 0)
        y = (100 * band[..., 0] / (levels - 1) + 16) / 116
        roots = np.dstack([y + a / 500, y, y - b / 200])
        xyz = np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * (108 / 841)) * _D50
        light = np.clip(xyz @ _SRGB_FROM_XYZ_D50.T, 0, 1)
        coded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        rgb[rows] = from_unit(coded, samples.dtype)
    return rgb


def build_profile(chromaticity: Sequence[float], curve: Curve, *, grey: bool) -> bytes | None:
    """Build an ICC profile from primaries and a curve. Return None if they are impossible.

    `chromaticity` has x and y of white, red, green and blue. `curve` maps code values to light.
    """
    light = np.clip(curve(np.linspace(0, 1, 1024)), 0, 1)
    try:
        profile = imagecodecs.cms_profile(
            "gray" if grey else "rgb",
            whitepoint=chromaticity[:2],
            primaries=chromaticity[2:],
            transferfunction=from_unit(light, np.uint16),
        )
    except imagecodecs.CmsError:
        return None
    # A fixed date in the header, so that one file always gives the same bytes.
    return profile[:24] + np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes() + profile[36:]


def profile_for_codes(primaries: int, transfer: int, *, grey: bool) -> bytes | None:
    """Return an ICC profile for the colour codes of ITU-T H.273, or None if sRGB serves.

    HEIC, AVIF, PNG and video state their primaries and transfer curve with these codes.
    """
    if primaries not in _WIDE_GAMUTS and transfer not in _CURVES:
        return None
    chromaticity = _WIDE_GAMUTS.get(primaries, SRGB_CHROMATICITY)
    return build_profile(chromaticity, _CURVES.get(transfer, srgb_curve), grey=grey)


def srgb_curve(code: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert sRGB code values in 0..1 to linear light."""
    return np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)


def _pq_curve(code: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert code values of the HDR curve PQ (SMPTE ST 2084) to light for an ordinary screen."""
    root = code ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return _tone_map(10_000 * ratio ** (1 / 0.1593017578125))


def _hlg_curve(code: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert code values of the HDR curve HLG (ITU-R BT.2100) to light for an ordinary screen."""
    upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return _tone_map(1000 * np.where(code <= 0.5, code**2 / 3, upper) ** 1.2)


def _tone_map(nits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compress HDR luminance in nits into 0..1, so that paper white (203 nits) stays below 1."""
    return np.tanh(nits / 203)


_WIDE_GAMUTS = {
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_CURVES: dict[int, Curve] = {8: lambda code: code, 16: _pq_curve, 18: _hlg_curve}


@cache
def _srgb_profile() -> bytes:
    """Return the ICC profile of sRGB."""
    return imagecodecs.cms_profile("srgb")
