"""The formats that can be written, and what each of them cannot hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.levels import nominal_range
from ctn_gui.core.data.pixels import PICTURE_TYPES, Pixels, from_unit, peak, row_bands, to_unit
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, Options, option
from ctn_gui.io import colour
from ctn_gui.io.display import to_depth, to_display
from ctn_gui.io.formats import common, gif, png, tiff
from ctn_gui.io.formats.common import DEFAULT_QUALITY, FAITHFUL_PSNR
from ctn_gui.io.formats.samples import count_depth, low_depth, narrow, widen
from ctn_gui.io.metadata import calibration, photoshop, xmp
from ctn_gui.io.metadata import exif as metadata
from ctn_gui.io.metadata.location import without_location

_UNLIMITED = 2**31 - 1
LOSSY = "is lossy"


@dataclass(frozen=True, kw_only=True)
class SaveOptions(Options):
    quality: int | Literal["auto"] = option(
        AUTO,
        f"Of JPEG, AVIF and video results. Auto is {DEFAULT_QUALITY}, but a JPEG keeps its"
        f" untouched blocks, or else gets what it needs to stay within {FAITHFUL_PSNR} dB.",
        kind=int,
        low=1,
        high=100,
        automatic=True,
    )
    no_location: bool = option(
        False,
        "Save no GPS position, place names, georeference or makers' notes.",
        label="Leave out the location",
    )

    def quality_for(self, target: "Format") -> int | None:
        """Return the quality for a lossy format, or None to let the JPEG codec choose."""
        if self.quality != AUTO:
            return self.quality
        return None if target.name == "JPEG" else DEFAULT_QUALITY


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    encode: Callable[..., None]  # takes a picture, a file and, if it is lossy, a quality
    types: tuple[str, ...] = ("uint8",)  # from the shallowest to the deepest
    low_depths: tuple[int, ...] = ()
    alpha: bool = True
    grey: bool = True
    any_alpha: bool = False  # also on grey, and when it is all opaque
    icc: bool = True
    metadata_bytes: int = _UNLIMITED  # the most EXIF; 0 means no XMP either
    dpi: bool = True  # otherwise only EXIF can state it
    longest_side: int = _UNLIMITED
    lossy: bool = False


_DEEP = ("uint8", "uint16")
FORMATS = (
    Format("PNG", (".png",), png.encode, _DEEP, (1, 2, 4), any_alpha=True),
    Format("TIFF", (".tif", ".tiff"), tiff.encode, PICTURE_TYPES, (1, 2, 4), any_alpha=True),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        common.encode_jpeg,
        alpha=False,
        metadata_bytes=65_500,
        longest_side=65_500,
        lossy=True,
    ),
    Format("WebP", (".webp",), common.encode_webp, grey=False, dpi=False, longest_side=16_383),
    Format("AVIF", (".avif",), common.encode_avif, dpi=False, longest_side=32_768, lossy=True),
    Format(
        "BMP",
        (".bmp",),
        common.encode_bmp,
        low_depths=(1,),
        icc=False,
        metadata_bytes=0,
    ),
    Format(
        "GIF",
        (".gif",),
        gif.encode,
        icc=False,
        metadata_bytes=0,
        dpi=False,
        longest_side=65_535,
    ),
)


def format_for(path: Path) -> Format:
    for candidate in FORMATS:
        if path.suffix.lower() in candidate.suffixes:
            return candidate
    usual = ", ".join(candidate.suffixes[0] for candidate in FORMATS)
    raise InputError(f"Cannot write {path}: end the name with one of {usual}.")


def exact_suffix(pixels: Pixels) -> str:
    """Of the most usual format that holds these pixels exactly."""
    return ".tif" if pixels.dtype.kind == "f" else ".png"


def fit(picture: Data, target: Format, options: SaveOptions) -> tuple[Data, list[str]]:
    """The picture as `target` can hold it, and a sentence for each thing that this costs."""
    height, width = picture.pixels.shape[:2]
    if max(height, width) > target.longest_side:
        raise InputError(
            f"{target.name} holds at most {target.longest_side} pixels a side, and this picture "
            f"has {width} × {height}; use PNG or TIFF."
        )
    picture = without_location(picture) if options.no_location else picture
    losses = list(picture.origin.get("losses", ()))
    if picture.frames > 1:
        losses.append(f"Only frame {picture.frame + 1} of {picture.frames} is saved.")
    for step in (
        _fit_voids,
        _fit_range,
        _fit_profile,
        _fit_depth,
        _fit_alpha,
        _fit_colours,
        _fit_metadata,
    ):
        picture = step(picture, target, losses.append)
    quality = options.quality_for(target)
    if target.lossy and (quality or not common.keeps_blocks(picture)):
        level = f"quality {quality}" if quality else f"a PSNR of {FAITHFUL_PSNR} dB or more"
        what = "pixels" if picture.alpha is None else "pixels and their alpha"
        losses.append(
            f"{target.name} {LOSSY}: at {level}, untouched {what} "
            "can change by a few levels. "
            "PNG and TIFF are exact."
        )
    return picture, losses


Report = Callable[[str], None]


def _fit_voids(picture: Data, target: Format, lose: Report) -> Data:
    if target.name == "TIFF" or (voids := picture.voids()) is None:
        return picture
    shown = "transparent" if target.alpha else "white"
    lose(f"{target.name} cannot mark a value as no data, so voids become {shown}.")
    pixels, empty = picture.pixels, voids.all(axis=2)
    if pixels.dtype.kind == "f":
        pixels = np.where(voids, np.float32("nan"), pixels)
    alpha = picture.alpha
    if empty.any():
        alpha = np.where(empty, 0, peak(pixels.dtype) if alpha is None else alpha).astype(
            pixels.dtype
        )
    return replace(picture, pixels=pixels, alpha=alpha, no_data=None, void_mask=None)


def _fit_range(picture: Data, target: Format, lose: Report) -> Data:
    """Floats and counts as integers that show the same picture."""
    pixels, alpha, bits = picture.pixels, picture.alpha, count_depth(picture)
    if bits and target.name == "TIFF" and pixels.max() >= 2**bits:
        lose(f"New values are limited to the file's {bits} bits.")
    if bits and target.name != "TIFF" and (bits < 8 or "uint16" not in target.types):
        lose(f"Counts of {bits} bits are scaled to 8 bits in {target.name}.")
        return replace(picture, pixels=_scaled(pixels, 0, 2**bits - 1, np.dtype(np.uint8)))
    if pixels.dtype.kind != "f" or pixels.dtype.name in target.types:
        return picture
    black, white = nominal_range(pixels, picture.ignored())
    # Values that are counts stay those counts, if the format has the depth.
    dtype = np.dtype("uint8" if (black, white) == (0, 255) else target.types[-1])
    lose(
        f"Float values are reduced to {8 * dtype.itemsize} bits in {target.name}, with "
        f"{black:.6g} as black and {white:.6g} as white. Any beyond these are clipped."
    )
    alpha = None if alpha is None else to_depth(alpha, dtype)
    return replace(picture, pixels=_scaled(pixels, black, white, dtype), alpha=alpha)


def _scaled(pixels: Pixels, black: float, white: float, dtype: np.dtype) -> Pixels:
    scaled = np.empty(pixels.shape, dtype)
    for rows in row_bands(*pixels.shape[:2]):
        scaled[rows] = to_depth((pixels[rows].astype(np.float64) - black) / (white - black), dtype)
    return scaled


def _fit_profile(picture: Data, target: Format, lose: Report) -> Data:
    if picture.icc is None:
        return picture
    stranded = colour.space_of(picture.icc) == colour.GREY and not _stays_grey(picture, target)
    if target.icc and not stranded:
        return picture
    lose(f"{target.name} cannot hold this colour profile, so the colours are converted to sRGB.")
    shown = to_display(picture.pixels, picture.icc)[..., : picture.pixels.shape[2]]
    return replace(picture, pixels=to_depth(shown, picture.pixels.dtype), icc=None)


def _fit_depth(picture: Data, target: Format, lose: Report) -> Data:
    pixels, alpha = picture.pixels, picture.alpha
    if bits := low_depth(picture):
        if bits not in target.low_depths:
            lose(f"{target.name} has no {bits}-bit grey, so 8 bits are saved.")
        elif not np.array_equal(widen(narrow(pixels, bits), bits), pixels):
            lose(f"New values are rounded to the file's {bits}-bit grey.")
    if picture.origin.get("tiff_offset") and target.name != "TIFF":
        lose(f"{target.name} has no signed values, so zero becomes mid-grey.")
    if pixels.dtype.name in target.types:
        return picture
    dtype = np.dtype(target.types[-1])
    lose(f"16 bits are reduced to 8 bits in {target.name}.")
    alpha = None if alpha is None else to_depth(alpha, dtype)
    return replace(picture, pixels=to_depth(pixels, dtype), alpha=alpha)


def _fit_alpha(picture: Data, target: Format, lose: Report) -> Data:
    alpha = picture.alpha
    if alpha is None or target.any_alpha:
        return picture
    if alpha.min() == peak(alpha.dtype):
        lose(f"{target.name} is saved without the alpha channel, which is all opaque.")
        return replace(picture, alpha=None)
    if target.alpha:
        return picture
    lose(f"{target.name} is saved without transparency, so the picture is laid over white.")
    pixels, see_through = picture.pixels.copy(), alpha < peak(alpha.dtype)
    cover = to_unit(alpha[see_through])[:, None]
    pixels[see_through] = from_unit(to_unit(pixels[see_through]) * cover + 1 - cover, pixels.dtype)
    return replace(picture, pixels=pixels, alpha=None)


def _fit_colours(picture: Data, target: Format, lose: Report) -> Data:
    if target.name == "GIF":
        for sentence in gif.losses(picture):
            lose(sentence)
    if picture.pixels.shape[2] == 3 or _stays_grey(picture, target):
        return picture
    lose(f"{target.name} saves this grey picture as RGB.")
    return replace(picture, pixels=np.repeat(picture.pixels, 3, axis=2))


def _stays_grey(picture: Data, target: Format) -> bool:
    return target.grey and (picture.alpha is None or target.any_alpha or not target.alpha)


def _fit_metadata(picture: Data, target: Format, lose: Report) -> Data:
    # Made fresh again, as a picture may come from an old project or from a program.
    exif = picture.exif and metadata.fresh_exif(picture.exif)
    exif = exif and metadata.exif_for(
        exif, picture.pixels.shape[0], picture.pixels.shape[1], picture.dpi
    )
    if exif and len(exif) > target.metadata_bytes:
        lose(f"{target.name} cannot hold this picture's EXIF metadata.")
        exif = None
    packet = picture.xmp and xmp.fresh(picture.xmp)
    if packet and (not target.metadata_bytes or (target.name == "JPEG" and not xmp.split(packet))):
        lose(f"{target.name} cannot hold this picture's XMP metadata.")
        packet = None
    picture = replace(picture, exif=exif, xmp=packet)
    if calibration.exceeds_dpi(picture) and target.name != "TIFF":
        lose("The pixel size, its unit and any georeference are kept only in TIFF.")
    if picture.dpi and not target.dpi and not common.holds_dpi_in_exif(picture):
        lose(f"{target.name} does not keep the resolution of {picture.dpi[0]:.0f} DPI.")
    if png.has_text(picture) and target.name != "PNG":
        lose("The PNG's text fields are kept only in PNG.")
    if "jpeg_comment" in picture.origin and target.name != "JPEG":
        lose("The JPEG's comment is kept only in JPEG.")
    if photoshop.block_of(picture) and target.name not in ("JPEG", "TIFF"):
        lose("Photoshop's paths and IPTC fields are kept only in JPEG and TIFF.")
    return picture
