"""GIF pictures. A local repair keeps the file's own palette, so that no other pixel changes."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.io.formats.pictures import pillow, truncation
from ctn_gui.io.formats.samples import StoredPicture

Colours = NDArray[np.uint8]  # N × 3
_CHUNK = 4096


def decode(file: BinaryIO, frame: int) -> StoredPicture:
    """Decode one frame of a GIF, and note its palette for saving."""
    truncation.check_gif(file)
    decoded = pillow.decode(file, frame, "GIF")
    samples, colours = decoded.samples, decoded.colours
    alpha = samples[..., colours] if samples.shape[2] > colours else None
    if (palette := palette_of(Data(samples[..., :colours], alpha))) is not None:
        decoded.origin["gif_palette"] = palette
    return decoded


def palette_of(picture: Data) -> str | None:
    """Return a picture's visible colours in hexadecimal, or None if no palette holds them all."""
    visible, _, room = _split_by_visibility(picture)
    return (
        None if (palette := _distinct_colours(visible, room)) is None else palette.tobytes().hex()
    )


def encode(picture: Data, file: BinaryIO) -> None:
    """Write a picture as a still GIF."""
    if picture.pixels.shape[2] == 1 and picture.alpha is None:
        Image.fromarray(picture.pixels[..., 0]).save(file, "GIF", optimize=False)
        return
    image, clear = to_indexed_image(picture)
    transparency = {} if picture.transparent() is None else {"transparency": clear}
    image.save(file, "GIF", optimize=False, **transparency)


def to_indexed_image(picture: Data) -> tuple[Image.Image, int | None]:
    """Return a picture as a Pillow image with a palette, and the index that is transparent.

    The index is None if the picture has no alpha, or the palette has no room for it.
    """
    visible, hidden, room = _split_by_visibility(picture)
    palette = _distinct_colours(visible, room)
    if palette is None:
        palette = _source_palette(picture, visible, room)
    if palette is None:
        quantized = Image.fromarray(visible[None]).quantize(room)
        palette = np.array(quantized.getpalette(), np.uint8).reshape(-1, 3)[:room]
        chosen = np.asarray(quantized)[0]
    else:
        chosen = _nearest_indices(visible, palette)
    indices = np.full(picture.pixels.shape[:2], len(palette) % 256, np.uint8)
    clear = picture.transparent()
    indices[np.ones_like(indices, bool) if clear is None else ~clear[..., 0]] = chosen
    image = Image.fromarray(indices)
    has_clear = picture.alpha is not None and len(palette) < 256
    entries = palette.tobytes()
    if has_clear:
        entries += hidden[:1].tobytes() or bytes(3)
    image.putpalette(entries)
    return image, len(palette) if has_clear else None


def losses(picture: Data) -> list[str]:
    """Return a sentence for each way in which GIF would change a picture's colours or alpha."""
    visible, hidden, room = _split_by_visibility(picture)
    found = []
    if _distinct_colours(visible, room) is None:
        if _source_palette(picture, visible, room) is None:
            found.append(f"GIF reduces the whole picture to {room} colours.")
        else:
            found.append("New colours are replaced by the nearest in the GIF's palette.")
    if picture.alpha is not None and ((picture.alpha % 255).any() or (hidden != hidden[:1]).any()):
        found.append("GIF has no partial transparency, and one colour under transparent pixels.")
    return found


def _split_by_visibility(picture: Data) -> tuple[Colours, Colours, int]:
    """Return a picture's visible and transparent colours, each N × 3, and the palette's room.

    The room is the number of entries that the visible colours may take.
    """
    flat = np.broadcast_to(picture.pixels, (*picture.pixels.shape[:2], 3)).reshape(-1, 3)
    if (clear := picture.transparent()) is None:
        return flat, flat[:0], 256
    return flat[~clear.ravel()], flat[clear.ravel()], 255


def _distinct_colours(colours: Colours, most: int) -> Colours | None:
    """Return the different colours among N × 3, sorted, or None if there are more than `most`."""
    counted = Image.fromarray(colours[None]).getcolors(most) if len(colours) else []
    if counted is None:
        return None
    return np.array(sorted(colour for _, colour in counted), np.uint8).reshape(-1, 3)


def _source_palette(picture: Data, visible: Colours, room: int) -> Colours | None:
    """Return the palette of the GIF that a picture came from, if most pixels still use it.

    Otherwise, as after denoising, return None.
    """
    stored = bytes.fromhex(picture.origin.get("gif_palette", ""))
    palette = np.frombuffer(stored, np.uint8).reshape(-1, 3)
    fits = (
        len(palette) <= room
        and np.isin(_pack_colours(visible), _pack_colours(palette)).mean() > 0.5
    )
    return palette if fits else None


def _nearest_indices(colours: Colours, palette: Colours) -> NDArray[np.uint8]:
    """Return the index of the nearest palette entry for each of N × 3 colours.

    Pillow's own matching is approximate, and moves even colours that the palette has.
    """
    _, first, inverse = np.unique(_pack_colours(colours), return_index=True, return_inverse=True)
    nearest = np.empty(len(first), np.uint8)
    for start in range(0, len(first), _CHUNK):
        gaps = colours[first[start : start + _CHUNK], None].astype(np.int32) - palette
        nearest[start : start + _CHUNK] = np.square(gaps).sum(axis=2).argmin(axis=1)
    return nearest[inverse]


def _pack_colours(colours: Colours) -> NDArray[np.int32]:
    """Return each of N × 3 colours as one integer, 0xRRGGBB."""
    return colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
