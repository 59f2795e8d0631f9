"""Opening and saving pictures, with nothing changed that the format can keep."""

import io
import logging
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_PIXELS, Pixels, from_unit, peak, to_unit
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.io import colour
from ctn_gui.io import picture_formats as formats
from ctn_gui.io.atomic import check_target, write_bytes
from ctn_gui.io.formats import common, gif, heif, png, raw, tiff, tiff_pages, truncation
from ctn_gui.io.formats.samples import Decoded, Unreadable, Unsupported
from ctn_gui.io.metadata import exif as metadata
from ctn_gui.io.metadata import xmp
from ctn_gui.io.metadata.orientation import TRANSPOSED, upright

WRITE_SUFFIXES = tuple(suffix for each in formats.FORMATS for suffix in each.suffixes)
READ_SUFFIXES = (*WRITE_SUFFIXES, ".heic", ".heif", ".hif")
UNKNOWN = "it is not a PNG, JPEG, TIFF, WebP, BMP, GIF, AVIF or HEIC picture"
_SIGNATURES: dict[str, bytes | tuple[bytes, ...]] = {
    "PNG": png.SIGNATURE,
    "TIFF": tiff.SIGNATURES,
    "GIF": b"GIF8",
    "JPEG": b"\xff\xd8\xff",
    "BMP": b"BM",
}
_DECODERS = {
    "PNG": png.decode,
    "TIFF": tiff.decode,
    "GIF": gif.decode,
    "AVIF": heif.decode_avif,
    "HEIC": heif.decode_heic,
}

# These libraries log remarks about files that open well, which Python would print.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def read_image(path: str | Path, frame: int = 0) -> Data:
    """Open one frame, upright. The format is told by the content, not by the name."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            return _assemble(_decode(file, frame), frame)
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise InputError(f"Cannot open {path}: {cause_of(error)}.") from error


def write_image(
    path: str | Path, picture: Data, *, overwrite: bool = False, **options: Value
) -> None:
    """Save atomically in the format that the suffix names. Show `save_losses` first.

    `options` are `quality`, from 1 to 100, and `no_location`.
    """
    if picture.further_axes:
        raise InputError(f"Cannot write {path} as a picture; write_stack saves a stack.")
    chosen = formats.SaveOptions.from_values(options)
    target = formats.format_for(Path(path))
    check_target(path, overwrite=overwrite)
    check_replaceable(path)
    # Given a real file, Pillow overlooks a short write, and a full disk would go unnoticed.
    encoded = io.BytesIO()
    quality = [chosen.quality_for(target)] if target.lossy else []
    target.encode(formats.fit(picture, target, chosen)[0], encoded, *quality)
    write_bytes(path, encoded.getbuffer(), overwrite=overwrite)


def save_losses(path: str | Path, picture: Data, **options: Value) -> list[str]:
    """A sentence for each thing that saving to `path` would lose or change."""
    target = formats.format_for(Path(path))
    check_replaceable(path)
    return formats.fit(picture, target, formats.SaveOptions.from_values(options))[1]


def check_replaceable(path: str | Path) -> None:
    """Refuse a file that holds more than one picture. Consent to overwrite does not cover it."""
    try:
        if not Path(path).is_file():
            return
        with Path(path).open("rb") as file:
            more = beyond_one_picture(file)
    except Exception:  # what cannot be read as a picture has no frames to lose
        return
    if more:
        raise InputError(f"Replacing {path} would lose its {more}; save under another name.")


def list_images(folder: str | Path, suffixes: tuple[str, ...] = READ_SUFFIXES) -> list[Path]:
    """The pictures directly in a folder, without hidden files, with 2 sorted before 10."""
    try:
        paths = [
            path
            for path in Path(folder).iterdir()
            if path.name.lower().endswith(suffixes)
            and not path.name.startswith(".")
            and not path.is_dir()
        ]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name


def kind_of(file: BinaryIO) -> str:
    head = file.read(64)
    if not head:
        raise Unreadable("the file is empty")
    if raw.has_raw_header(head):
        return "raw"
    if head[4:8] == b"ftyp":
        brands = head[8 : int.from_bytes(head[:4])]
        if b"avif" in brands or b"avis" in brands:
            return "AVIF"
        if any(brand in brands for brand in (b"hei", b"hev", b"mif1", b"msf1")):
            return "HEIC"
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return "WEBP"
    for kind, signature in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    raise Unreadable(UNKNOWN)


def _decode(file: BinaryIO, frame: int) -> Decoded:
    if (kind := kind_of(file)) == "raw":
        raise Unreadable(raw.REFUSAL)
    if kind == "GIF":
        truncation.check_gif(file)
    elif kind == "PNG":
        truncation.check_png(file)
    return _DECODERS[kind](file, frame) if kind in _DECODERS else common.decode(file, frame, kind)


def beyond_one_picture(file: BinaryIO) -> str | None:
    if (kind := kind_of(file)) == "raw":
        return "raw data"
    if kind == "TIFF":
        return tiff_pages.beyond_one_picture(file)
    frames = heif.count_heic_frames(file) if kind == "HEIC" else common.count_frames(file, kind)
    return "other frames" if frames > 1 else None


def cause_of(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return error.strerror
    detail = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, NotImplementedError):
        return str(Unsupported(detail))
    return f"the file is truncated or damaged ({detail})"


def _assemble(decoded: Decoded, frame: int) -> Data:
    if not decoded.samples.size:
        raise Unreadable("it has no pixels")
    samples = upright(decoded.samples, decoded.orientation)
    pixels = samples[..., : decoded.colours]
    alpha = samples[..., decoded.colours] if samples.shape[2] > decoded.colours else None
    if decoded.premultiplied and alpha is not None:
        pixels = _straightened(pixels, alpha)
    losses = decoded.losses
    pixels, icc = _to_rgb_or_grey(pixels, decoded.icc, losses)
    exif = metadata.fresh_exif(decoded.exif) if decoded.exif else None
    if decoded.exif and not exif:
        losses.append("The EXIF metadata is damaged, and is not saved.")
    dpi = decoded.dpi or metadata.exif_dpi(exif)
    if dpi and all(0 < dots < 65_536 for dots in dpi):
        across, down = float(dpi[0]), float(dpi[1])
        dpi = (down, across) if decoded.orientation in TRANSPOSED else (across, down)
    else:
        dpi = None
    if decoded.xmp and xmp.tells_of_extras(decoded.xmp) and common.EXTRA_IMAGES not in losses:
        losses.append(common.EXTRA_IMAGES)
    notices = [loss for loss in losses if loss != common.EXTRA_IMAGES]
    if decoded.frames > 1:
        notices.append(f"The file has {decoded.frames} frames; this is frame {frame + 1}.")
    if pixels.dtype.kind == "f":
        notices += float_notices(Data(pixels, no_data=decoded.no_data, void_mask=decoded.void_mask))
    return Data(
        pixels=np.require(pixels, requirements=["C", "W"]),
        alpha=None if alpha is None else np.require(alpha, requirements=["C", "W"]),
        icc=icc,
        exif=exif,
        xmp=decoded.xmp and xmp.fresh(decoded.xmp),
        dpi=dpi,
        no_data=decoded.no_data,
        void_mask=decoded.void_mask,
        encoded=decoded.encoded,
        frame=frame,
        frames=decoded.frames,
        notices=tuple(notices),
        origin=decoded.origin | ({"losses": losses} if losses else {}),
    )


def _straightened(pixels: Pixels, alpha: Pixels) -> Pixels:
    pixels, partial = pixels.copy(), (alpha > 0) & (alpha < peak(alpha.dtype))
    cover = to_unit(alpha[partial])[:, None]
    pixels[partial] = from_unit(to_unit(pixels[partial]) / cover, pixels.dtype)
    return pixels


def _to_rgb_or_grey(
    pixels: Pixels, icc: bytes | None, losses: list[str]
) -> tuple[Pixels, bytes | None]:
    """Convert CMYK, and keep only a profile that describes the pixels returned."""
    space = colour.space_of(icc) if icc else None
    if pixels.shape[2] == 4:
        if icc and space == colour.CMYK and pixels.dtype.kind == "u":
            converted = colour.to_srgb(pixels, icc, pixels.dtype)
            if converted is not None:
                losses.append("CMYK is converted to sRGB through its profile, and saved as RGB.")
                return converted, None
        losses.append("CMYK without a usable profile is converted by formula, and saved as RGB.")
        return colour.plain_cmyk_to_rgb(pixels), None
    if space in (None, colour.RGB) or (space == colour.GREY and pixels.shape[2] == 1):
        return pixels, icc
    losses.append("The colour profile does not describe these pixels, and is dropped.")
    return pixels, None


def float_notices(data: Data) -> list[str]:
    """Return a sentence on the NaN and infinite values that are not voids, if there are any."""
    lacking = ~np.isfinite(data.pixels)
    if (voids := data.voids()) is not None:
        lacking &= ~voids
    count = np.count_nonzero(lacking)
    return [f"{count} values are NaN or infinite, and count as missing."] if count else []
