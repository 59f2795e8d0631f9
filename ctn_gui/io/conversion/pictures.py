"""The steps that convert a picture to what a format holds. Each reports what it loses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.levels import nominal_range
from ctn_gui.core.data.pixels import from_unit, is_fixed_point, peak, to_unit
from ctn_gui.io import colour
from ctn_gui.io.display import rescale_to_depth, to_depth, to_display
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.pictures import gif, jpeg, pillow, png
from ctn_gui.io.formats.samples import count_bit_depth, low_bit_depth, narrow_samples, widen_samples
from ctn_gui.io.metadata import calibration, exif_blocks, photoshop, xmp

LOSSY = "is lossy"  # the words that mark the sentence about a lossy format

Report = Callable[[str], None]


def convert_picture(picture: Data, target: Format, report: Report) -> Data:
    """Return a picture with only the values, alpha and metadata that a format can hold."""
    for step in (
        _fit_voids,
        _fit_counts,
        _fit_range,
        _fit_profile,
        _fit_depth,
        _fit_alpha,
        _fit_colours,
        _fit_metadata,
    ):
        picture = step(picture, target, report)
    return picture


def encoding_losses(picture: Data, target: Format, quality: int | None) -> list[str]:
    """Return a sentence for each thing that the encoder would lose of a converted picture."""
    if target.name == "GIF":
        return gif.losses(picture)
    if not target.lossy or (quality is None and jpeg.keeps_blocks(picture)):
        return []
    level = f"quality {quality}" if quality else f"a PSNR of {jpeg.FAITHFUL_PSNR} dB or more"
    what = "pixels" if picture.alpha is None else "pixels and their alpha"
    return [
        f"{target.name} {LOSSY}: at {level}, untouched {what} can change by a few levels."
        " PNG and TIFF are exact."
    ]


def _fit_voids(picture: Data, target: Format, report: Report) -> Data:
    """Make a picture's voids transparent, unless the format is TIFF, which can mark them."""
    if target.name == "TIFF" or (voids := picture.voids()) is None:
        return picture
    appearance = "transparent" if target.alpha else "white"
    report(f"{target.name} cannot mark a value as no data, so voids become {appearance}.")
    pixels, alpha, empty = picture.pixels, picture.alpha, voids.all(axis=2)
    if pixels.dtype.kind == "f":
        pixels = np.where(voids, np.float32("nan"), pixels)
    if empty.any():
        opacity = peak(pixels.dtype) if alpha is None else alpha
        alpha = np.where(empty, 0, opacity).astype(pixels.dtype)
    return replace(picture, pixels=pixels, alpha=alpha, no_data=None, void_mask=None)


def _fit_counts(picture: Data, target: Format, report: Report) -> Data:
    """Scale a detector's counts, such as those of 12 bits, to 8 bits if the format needs that."""
    if not (bits := count_bit_depth(picture)):
        return picture
    if target.name == "TIFF":
        if picture.pixels.max() >= 2**bits:
            report(f"New values are limited to the file's {bits} bits.")
        return picture
    if bits >= 8 and "uint16" in target.types:
        return picture
    report(f"Counts of {bits} bits are scaled to 8 bits in {target.name}.")
    return replace(picture, pixels=rescale_to_depth(picture.pixels, 0, 2**bits - 1, np.uint8))


def _fit_range(picture: Data, target: Format, report: Report) -> Data:
    """Turn floats and signed or wide integers into 8 or 16 bits if the format lacks their type."""
    pixels, alpha = picture.pixels, picture.alpha
    if is_fixed_point(pixels.dtype) or pixels.dtype.name in target.types:
        return picture
    black, white = nominal_range(pixels, picture.ignored())
    # Values that are counts stay those counts, if the format has the depth.
    dtype = np.dtype("uint8" if (black, white) == (0, 255) else target.types[-1])
    kind = "Float values"
    if pixels.dtype.kind != "f":
        kind = f"Values of {pixels.dtype.name}"
        if exact := _type_for_counts(picture, target):
            dtype, black, white = exact, 0, peak(exact)
    report(
        f"{kind} are reduced to {8 * dtype.itemsize} bits in {target.name}, with "
        f"{black:.6g} as black and {white:.6g} as white. Any beyond these are clipped."
    )
    alpha = None if alpha is None else to_depth(alpha, dtype)
    return replace(picture, pixels=rescale_to_depth(pixels, black, white, dtype), alpha=alpha)


def _type_for_counts(picture: Data, target: Format) -> np.dtype | None:
    """Return the format's shallowest type that holds a picture's visible integers, or None."""
    values = picture.pixels
    if (ignored := picture.ignored()) is not None:
        values = values[~np.broadcast_to(ignored, values.shape)]
    for name in target.types:
        if values.min(initial=0) >= 0 and values.max(initial=0) <= peak(name):
            return np.dtype(name)
    return None


def _fit_profile(picture: Data, target: Format, report: Report) -> Data:
    """Convert a picture to sRGB if the format cannot hold its colour profile."""
    if picture.icc is None:
        return picture
    is_grey_profile = colour.profile_space(picture.icc) == colour.GREY
    if target.icc and (not is_grey_profile or _stays_grey(picture, target)):
        return picture
    report(f"{target.name} cannot hold this colour profile, so the colours are converted to sRGB.")
    srgb = to_display(picture.pixels, picture.icc)[..., : picture.pixels.shape[2]]
    return replace(picture, pixels=to_depth(srgb, picture.pixels.dtype), icc=None)


def _fit_depth(picture: Data, target: Format, report: Report) -> Data:
    """Reduce 16 bits to 8 if the format needs that, and report what happens to 1, 2 or 4 bits."""
    pixels, alpha = picture.pixels, picture.alpha
    if bits := low_bit_depth(picture):
        if bits not in target.low_depths:
            report(f"{target.name} has no {bits}-bit grey, so 8 bits are saved.")
        elif not np.array_equal(widen_samples(narrow_samples(pixels, bits), bits), pixels):
            report(f"New values are rounded to the file's {bits}-bit grey.")
    if pixels.dtype.name in target.types:
        return picture
    dtype = np.dtype(target.types[-1])
    report(f"16 bits are reduced to 8 bits in {target.name}.")
    alpha = None if alpha is None else to_depth(alpha, dtype)
    return replace(picture, pixels=to_depth(pixels, dtype), alpha=alpha)


def _fit_alpha(picture: Data, target: Format, report: Report) -> Data:
    """Drop an alpha channel that the format cannot hold, and lay the picture over white."""
    alpha = picture.alpha
    if alpha is None or target.any_alpha:
        return picture
    if alpha.min() == peak(alpha.dtype):
        report(f"{target.name} is saved without the alpha channel, which is all opaque.")
        return replace(picture, alpha=None)
    if target.alpha:
        return picture
    report(f"{target.name} is saved without transparency, so the picture is laid over white.")
    pixels, see_through = picture.pixels.copy(), alpha < peak(alpha.dtype)
    cover = to_unit(alpha[see_through])[:, None]
    pixels[see_through] = from_unit(to_unit(pixels[see_through]) * cover + 1 - cover, pixels.dtype)
    return replace(picture, pixels=pixels, alpha=None)


def _fit_colours(picture: Data, target: Format, report: Report) -> Data:
    """Turn a grey picture into RGB if the format cannot save it as grey."""
    if picture.pixels.shape[2] == 3 or _stays_grey(picture, target):
        return picture
    report(f"{target.name} saves this grey picture as RGB.")
    return replace(picture, pixels=np.repeat(picture.pixels, 3, axis=2))


def _stays_grey(picture: Data, target: Format) -> bool:
    """Return whether a format saves a grey picture, with or without its alpha, as grey."""
    return target.grey and (picture.alpha is None or target.any_alpha or not target.alpha)


def _fit_metadata(picture: Data, target: Format, report: Report) -> Data:
    """Bring EXIF and XMP up to date, and report each kind of metadata that the format drops."""
    # Both are cleaned again, as a picture may come from an old project or from a program.
    exif = exif_blocks.clean_exif(picture.exif) if picture.exif else None
    if exif:
        height, width = picture.pixels.shape[:2]
        exif = exif_blocks.with_size_and_dpi(exif, height, width, picture.dpi)
        if len(exif) > target.metadata_bytes:
            report(f"{target.name} cannot hold this picture's EXIF metadata.")
            exif = None
    packet = xmp.clean_packet(picture.xmp) if picture.xmp else None
    if packet and (
        not target.metadata_bytes or (target.name == "JPEG" and not xmp.split_for_jpeg(packet))
    ):
        report(f"{target.name} cannot hold this picture's XMP metadata.")
        packet = None
    picture = replace(picture, exif=exif, xmp=packet)
    if calibration.exceeds_dpi(picture) and target.name != "TIFF":
        report("The pixel size, its unit and any georeference are kept only in TIFF.")
    if picture.dpi and not target.dpi and not pillow.holds_dpi_in_exif(picture):
        report(f"{target.name} does not keep the resolution of {picture.dpi[0]:.0f} DPI.")
    if png.has_text(picture) and target.name != "PNG":
        report("The PNG's text fields are kept only in PNG.")
    if "jpeg_comment" in picture.origin and target.name != "JPEG":
        report("The JPEG's comment is kept only in JPEG.")
    if photoshop.resource_block(picture) and target.name not in ("JPEG", "TIFF"):
        report("Photoshop's paths and IPTC fields are kept only in JPEG and TIFF.")
    return picture
