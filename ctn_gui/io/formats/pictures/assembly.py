"""Turning a decoded frame into a picture: upright, grey or RGB, and with clean metadata."""

from dataclasses import replace

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels, from_unit, is_fixed_point, peak, to_unit
from ctn_gui.io import colour
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.pictures.pillow import EXTRA_IMAGES
from ctn_gui.io.formats.samples import StoredPicture, non_finite_notices
from ctn_gui.io.metadata import exif_blocks, xmp
from ctn_gui.io.metadata.orientation import TRANSPOSED, apply_orientation


def assemble_picture(stored: StoredPicture, frame: int) -> Data:
    """Return a decoded frame as upright grey or RGB, with its alpha, metadata and notices."""
    if not stored.samples.size:
        raise UnreadableFileError("it has no pixels")
    samples = apply_orientation(stored.samples, stored.orientation)
    pixels = samples[..., : stored.colours]
    alpha = samples[..., stored.colours] if samples.shape[2] > stored.colours else None
    if stored.premultiplied and alpha is not None:
        pixels = _unpremultiply(pixels, alpha)
    losses = stored.losses
    pixels, icc = _to_rgb_or_grey(pixels, stored.icc, losses)
    exif = exif_blocks.clean_exif(stored.exif) if stored.exif else None
    if stored.exif and not exif:
        losses.append("The EXIF metadata is damaged, and is not saved.")
    if stored.xmp and xmp.mentions_extras(stored.xmp) and EXTRA_IMAGES not in losses:
        losses.append(EXTRA_IMAGES)
    notices = [loss for loss in losses if loss != EXTRA_IMAGES]
    if stored.frames > 1:
        notices.append(f"The file has {stored.frames} frames; this is frame {frame + 1}.")
    picture = Data(
        pixels=np.require(pixels, requirements=["C", "W"]),
        alpha=None if alpha is None else np.require(alpha, requirements=["C", "W"]),
        icc=icc,
        exif=exif,
        xmp=xmp.clean_packet(stored.xmp) if stored.xmp else None,
        dpi=_upright_dpi(stored.dpi or exif_blocks.exif_dpi(exif), stored.orientation),
        no_data=stored.no_data,
        void_mask=stored.void_mask,
        encoded=stored.encoded,
        frame=frame,
        frames=stored.frames,
        origin=stored.origin | ({"losses": losses} if losses else {}),
    )
    return replace(picture, notices=(*notices, *non_finite_notices(picture)))


def _upright_dpi(dpi: tuple[float, float] | None, orientation: int) -> tuple[float, float] | None:
    """Return the DPI across and down the upright picture, or None if it is absent or absurd."""
    if not dpi or not all(0 < dots < 65_536 for dots in dpi):
        return None
    across, down = float(dpi[0]), float(dpi[1])
    return (down, across) if orientation in TRANSPOSED else (across, down)


def _unpremultiply(pixels: Pixels, alpha: Pixels) -> Pixels:
    """Return a copy of premultiplied pixels with their colours divided by their alpha."""
    pixels, partial = pixels.copy(), (alpha > 0) & (alpha < peak(alpha.dtype))
    cover = to_unit(alpha[partial])[:, None]
    pixels[partial] = from_unit(to_unit(pixels[partial]) / cover, pixels.dtype)
    return pixels


def _to_rgb_or_grey(
    pixels: Pixels, icc: bytes | None, losses: list[str]
) -> tuple[Pixels, bytes | None]:
    """Convert CMYK to RGB. Return the pixels, and the profile if it still describes them.

    A sentence on any conversion or dropped profile is added to `losses`.
    """
    space = colour.profile_space(icc) if icc else None
    if pixels.shape[2] == 4:
        if icc and space == colour.CMYK and is_fixed_point(pixels.dtype):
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
