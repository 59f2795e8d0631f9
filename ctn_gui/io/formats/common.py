"""What Pillow does: JPEG, WebP and BMP, and the groundwork for PNG, GIF and AVIF."""

import re
import struct
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, JpegImagePlugin, UnidentifiedImageError

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_PIXELS, Pixels
from ctn_gui.core.metrics import psnr
from ctn_gui.io.formats import jpeg_blocks
from ctn_gui.io.formats.samples import (
    Decoded,
    Truncated,
    Unsupported,
    check_frame,
    check_size,
    interleaved,
    low_depth,
)
from ctn_gui.io.metadata import exif as metadata
from ctn_gui.io.metadata import photoshop, xmp
from ctn_gui.io.metadata.exif import EXIF_PREFIX, ORIENTATION, exif_dpi, without_orientation
from ctn_gui.io.metadata.orientation import TRANSPOSED, inverse, upright, upright_matrix

# Pillow's own guard against decompression bombs would refuse pictures within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

EXTRA_IMAGES = "The file's extras (preview, depth map, HDR gain map or video) are not saved."
# For lossless WebP, `quality` is the effort. `exact` keeps the colour under alpha 0.
LOSSLESS_WEBP: dict[str, Any] = {"lossless": True, "exact": True, "quality": 25, "method": 2}
DEFAULT_QUALITY = 95
# A JPEG that is coded anew without a given quality is at least this close to the picture, in dB.
FAITHFUL_PSNR = 42
_PSNR_MARGIN = 0.5  # decoders differ a little
_QUALITIES = (DEFAULT_QUALITY, 98, 100)
# A change to no more than the first share of a JPEG's blocks always leaves the others as they
# were. Up to the second share it does so if the result is faithful, which subsampling can prevent.
_LOCAL_SHARE, _MOST_SHARE = 0.2, 0.75
_XMP_SEGMENT, _PHOTOSHOP_SEGMENT = 1, 13
# Pillow has no class of error for these.
_UNSUPPORTED = re.compile("unsupported|cannot handle|unknown pixel mode", re.IGNORECASE)


def decode(file: BinaryIO, frame: int, kind: str) -> Decoded:
    """Read a frame of a file in the format that Pillow calls `kind`."""
    image = open_image(file, kind)
    check_size(*image.size)
    if kind == "JPEG":
        _check_scan_ends(file)
    frames = _frames(image)
    check_frame(frame, frames)
    image.seek(frame)
    check_size(*image.size)
    image.load()
    mode = _plain_mode(image)
    samples = np.asarray(image if image.mode == mode else image.convert(mode))
    decoded = Decoded(
        samples=np.atleast_3d(samples),
        colours=len(mode.removesuffix("A")),
        icc=image.info.get("icc_profile") or None,
        exif=image.info.get("exif") or None,
        xmp=image.info.get("xmp") or None,
        dpi=image.info.get("dpi"),
        frames=frames,
        origin={"bits": 1} if image.mode == "1" else {},
    )
    try:
        if text := image.info.get("Raw profile type exif"):  # ImageMagick's, in PNG
            decoded.exif = decoded.exif or bytes.fromhex("".join(text.split("\n")[3:]))
        exif = image.getexif()  # also finds an orientation in XMP
        decoded.orientation = exif.get(ORIENTATION, 1)
        decoded.exif = decoded.exif or (exif.tobytes() if exif else None)
    except (SyntaxError, struct.error, ValueError):
        pass  # the block is dropped, with a notice, when the picture is assembled
    if kind == "JPEG":
        _add_jpeg_details(decoded, image)
        _add_jpeg_coding(decoded, image, file, frame)
    return decoded


def count_frames(file: BinaryIO, kind: str) -> int:
    return _frames(open_image(file, kind))


def has_own_quality(picture: Data) -> bool:
    """Whether it comes from a JPEG whose tables can be used again."""
    return "jpeg" in picture.origin


def keeps_blocks(picture: Data) -> bool:
    """Return whether saving it as JPEG, without a quality, leaves untouched blocks as they were."""
    share = _changed_share(picture)
    return share <= _LOCAL_SHARE or _over_own_blocks(picture, share) is not None


def encode_jpeg(picture: Data, file: BinaryIO, quality: int | None) -> None:
    """Write a JPEG. Without a quality, keep the source's blocks, or stay close to the pixels."""
    if quality is not None:
        _save_jpeg(picture, file, **_coding_at(quality))
    else:
        file.write(_over_own_blocks(picture, _changed_share(picture)) or _faithful_jpeg(picture))


def _coding_at(quality: int) -> dict[str, Any]:
    return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}


def _changed_share(picture: Data) -> float:
    """Return the share of its source's blocks that have changed, or 1 if none can be kept."""
    if not (picture.encoded and has_own_quality(picture) and jpeg_blocks.AVAILABLE):
        return 1.0
    orientation = picture.origin["jpeg"]["orientation"]
    source = open_image(BytesIO(picture.encoded), "JPEG")
    pixels = upright(picture.pixels, inverse(orientation))
    # The blocks may lie on their side, which only EXIF or XMP can then say.
    in_exif = picture.exif and metadata.with_orientation(picture.exif, orientation) != picture.exif
    in_xmp = picture.xmp and xmp.with_orientation(picture.xmp, orientation) != picture.xmp
    sayable = orientation == 1 or in_exif or in_xmp
    if not sayable or pixels.shape != (source.height, source.width, len(source.getbands())):
        return 1.0
    return jpeg_blocks.changed_share(picture.encoded, pixels)


def _over_own_blocks(picture: Data, share: float) -> bytes | None:
    """Return the source with only its changed blocks coded again, or None if they are too many."""
    if share > _MOST_SHARE or not picture.encoded:
        return None
    stored, carrier = _as_stored(picture, picture.origin["jpeg"]["orientation"]), BytesIO()
    _save_jpeg(replace(stored, pixels=stored.pixels[:1, :1]), carrier)
    segments = jpeg_blocks.metadata_of(carrier.getvalue())
    jpeg = jpeg_blocks.rewritten(picture.encoded, stored.pixels, segments)
    return jpeg if share <= _LOCAL_SHARE or _is_faithful(jpeg, stored.pixels) else None


def _faithful_jpeg(picture: Data) -> bytes:
    """Code the whole picture with its source's tables or, if they lose too much, finer ones."""
    codings = [_coding_at(quality) for quality in _QUALITIES]
    if own := picture.origin.get("jpeg"):
        codings.insert(0, {"qtables": own["tables"], "subsampling": own["subsampling"]})
    for coding in codings:
        _save_jpeg(picture, file := BytesIO(), **coding)
        if _is_faithful(file.getvalue(), picture.pixels):
            break
    return file.getvalue()


def _is_faithful(jpeg: bytes, pixels: Pixels) -> bool:
    decoded = np.atleast_3d(np.asarray(open_image(BytesIO(jpeg), "JPEG")))
    return psnr(decoded, Data(pixels)) >= FAITHFUL_PSNR + _PSNR_MARGIN


def _as_stored(picture: Data, orientation: int) -> Data:
    """Turned back as its file had it, with metadata that says so."""
    pixels, dpi, exif = upright(picture.pixels, inverse(orientation)), picture.dpi, picture.exif
    dpi = (dpi[1], dpi[0]) if dpi and orientation in TRANSPOSED else dpi
    if exif:
        exif = metadata.exif_for(exif, pixels.shape[0], pixels.shape[1], dpi)
        exif = metadata.with_orientation(exif, orientation)
    packet = picture.xmp and xmp.with_orientation(picture.xmp, orientation)
    origin = photoshop.cropped(picture.origin, upright_matrix(orientation))
    return replace(picture, pixels=pixels, dpi=dpi, exif=exif, xmp=packet, origin=origin)


def _save_jpeg(picture: Data, file: BinaryIO, **coding: Any) -> None:
    details = details_of(picture) | coding
    details["comment"] = bytes.fromhex(picture.origin.get("jpeg_comment", ""))
    details["xmp"], extension = xmp.split(picture.xmp or b"") or (b"", [])
    resources = photoshop.split(photoshop.block_of(picture))
    details["extra"] = b"".join(
        struct.pack(">BBH", 0xFF, 0xE0 + number, len(body) + 2) + body
        for number, bodies in ((_XMP_SEGMENT, extension), (_PHOTOSHOP_SEGMENT, resources))
        for body in bodies
    )
    _image(picture).save(file, "JPEG", **details)


def encode_webp(picture: Data, file: BinaryIO) -> None:
    _image(picture).save(file, "WEBP", **LOSSLESS_WEBP, **details_of(picture))


def encode_avif(picture: Data, file: BinaryIO, quality: int) -> None:
    grey = picture.pixels.shape[2] == 1 and picture.alpha is None
    options = {"quality": quality, "speed": 8, "subsampling": "4:0:0" if grey else "4:4:4"}
    # Seeing an orientation tag, Pillow rewrites the block and spoils text that is not ASCII.
    picture = replace(picture, exif=picture.exif and without_orientation(picture.exif))
    _image(picture).save(file, "AVIF", **options, **details_of(picture))


def encode_bmp(picture: Data, file: BinaryIO) -> None:
    image = _image(picture)
    if picture.alpha is not None:
        _encode_bmp_with_alpha(image, picture.dpi or (0, 0), file)
        return
    if low_depth(picture) == 1:
        image = image.convert("1", dither=Image.Dither.NONE)
    image.save(file, "BMP", dpi=picture.dpi or (0, 0))


def _encode_bmp_with_alpha(image: Image.Image, dpi: tuple[float, float], file: BinaryIO) -> None:
    """Readers see alpha only under a version 4 header, which Pillow does not write."""
    rows = image.tobytes("raw", "BGRA", 0, -1)
    per_metre = (round(dots / 0.0254) for dots in dpi)
    header = struct.pack("<LllHHLLll8x", 108, *image.size, 1, 32, 3, len(rows), *per_metre)
    header += struct.pack("<4L4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
    start = 14 + len(header)
    file.write(b"BM" + struct.pack("<L4xL", start + len(rows), start) + header)
    file.write(rows)


def holds_dpi_in_exif(picture: Data) -> bool:
    stated = exif_dpi(picture.exif)
    return stated is not None and picture.dpi is not None and np.allclose(stated, picture.dpi, 0.01)


def open_image(file: BinaryIO, kind: str) -> Image.Image:
    try:
        try:
            file.seek(0)
            return Image.open(file, formats=[kind])
        except UnidentifiedImageError:  # which hides the reason that the format's own reader gave
            file.seek(0)
            return Image.OPEN[kind][0](file, "")
    except (OSError, SyntaxError) as error:
        if _UNSUPPORTED.search(str(error)):
            raise Unsupported(f"{kind}: {str(error).removeprefix('Unsupported ')}") from error
        raise


def _frames(image: Image.Image) -> int:
    several = image.format != "MPO" or _has_several_views(image)
    return getattr(image, "n_frames", 1) if several else 1


def _plain_mode(image: Image.Image) -> str:
    if image.mode == "CMYK":
        return "CMYK"
    base = "L" if image.mode in ("1", "L", "LA", "I;16") else "RGB"
    return base + "A" if image.has_transparency_data else base


def _check_scan_ends(file: BinaryIO) -> None:
    """An unfinished download is often padded with zeros, which libjpeg decodes as picture."""
    scan = file.read()  # Pillow has read as far as the start of the scan
    if scan.endswith(bytes(16)) and b"\xff\xd9" not in scan:
        raise Truncated


def _has_several_views(image: Any) -> bool:
    """Most JPEGs with several images hold one photograph and a preview or gain map."""
    entries = image.mpinfo[0xB002]
    return any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)


def _add_jpeg_details(decoded: Decoded, image: Any) -> None:
    def segments(number: int) -> list[bytes]:
        return [body for name, body in image.applist if name == f"APP{number}"]

    if image.info.get("jfif_unit") not in (1, 2):
        decoded.dpi = None  # Pillow makes up 72 where EXIF states nothing
    if getattr(image, "n_frames", 1) > decoded.frames:
        decoded.losses.append(EXTRA_IMAGES)
    if comment := image.info.get("comment"):
        decoded.origin["jpeg_comment"] = comment.hex()
    resources = photoshop.joined(segments(_PHOTOSHOP_SEGMENT))
    decoded.origin |= photoshop.origin(resources, decoded.orientation)
    if decoded.xmp:
        if whole := xmp.joined(decoded.xmp, segments(_XMP_SEGMENT)):
            decoded.xmp = whole
        else:
            decoded.losses.append("The extended part of the XMP is damaged, and is not saved.")


def _add_jpeg_coding(decoded: Decoded, image: Any, file: BinaryIO, frame: int) -> None:
    """Of grey and YCbCr files. Those of CMYK or RGB have tables that mean something else."""
    names, across, down, tables = zip(*image.layer, strict=True)
    rgb = image.info.get("adobe_transform") == 0 or bytes(names) == b"RGB"
    if len(names) > 3 or (len(names) == 3 and rgb):
        return
    decoded.origin["jpeg"] = {
        "tables": [list(image.quantization[number]) for number in dict.fromkeys(tables)],
        "subsampling": max(0, JpegImagePlugin.get_sampling(image)),
        "orientation": int(decoded.orientation) if decoded.orientation in range(1, 9) else 1,
    }
    if frame == 0 and not any(max(each) % factor for each in (across, down) for factor in each):
        file.seek(0)
        decoded.encoded = jpeg_blocks.without_metadata(file.read())


def _image(picture: Data) -> Image.Image:
    samples = interleaved(picture)
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def details_of(picture: Data) -> dict[str, Any]:
    exif = picture.exif and EXIF_PREFIX + picture.exif
    details = {"icc_profile": picture.icc, "exif": exif, "xmp": picture.xmp, "dpi": picture.dpi}
    return {name: value for name, value in details.items() if value}
