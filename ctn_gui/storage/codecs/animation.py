"""Animated GIF and WebP, with each frame's time and the number of times that they play."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, ImageSequence

from ctn_gui.core.data import TIME, Data
from ctn_gui.core.pixels import Pixels
from ctn_gui.storage import metadata, xmp
from ctn_gui.storage.codecs import common, gif, stacked
from ctn_gui.storage.codecs.stacked import Stored

GIF, WEBP = FORMATS = ("GIF", "WebP")
_STAYS, _IS_CLEARED = 1, 2  # what becomes of a GIF's frame before the next is drawn


def decode(file: BinaryIO, kind: str) -> Stored:
    image: Any = common.open_image(file, kind.upper())
    shape = image.n_frames, image.height, image.width
    stacked.check_header((*shape, 3), np.dtype(np.uint8))
    values, times = np.empty((*shape, 4), np.uint8), []
    # GIF counts the repeats, and plays once without a count.
    loop = image.info.get("loop")
    plays = loop if kind == WEBP or loop == 0 else 1 + (loop or 0)
    for index, frame in enumerate(ImageSequence.Iterator(image)):
        values[index] = frame.convert("RGBA")
        times.append(frame.info.get("duration", 0))
    if values[..., 3].min() == 255:
        values = values[..., :3]
    exif, packet = image.info.get("exif"), image.info.get("xmp")
    return Stored(
        values=values,
        axes=stacked.FILM,
        spacing={TIME: (sum(times) / len(times) / 1000, "s")} if any(times) else {},
        icc=image.info.get("icc_profile") or None,
        exif=metadata.fresh_exif(exif) if exif else None,
        xmp=xmp.fresh(packet) if packet else None,
        encoded=json.dumps(list(_palettes(values))).encode() if kind == GIF else None,
        details={"milliseconds": times, "plays": plays},
    )


def encode_gif(stack: Data, file: BinaryIO) -> None:
    """Frame by frame, as Pillow's own writer would drop those that repeat the one before."""
    times, plays = _timing(stack)
    disposal = _STAYS if stack.alpha is None else _IS_CLEARED
    # The format counts hundredths of a second, whose errors must not add up.
    times = np.diff(np.rint(np.cumsum([0, *times]) / 10) * 10).tolist()
    frames = stacked.frames_of(stack)
    for index, picture in enumerate(_drawn(stack)):
        image, clear = gif.indexed(picture)
        details = {"duration": times[index], "disposal": disposal}
        details |= {} if clear is None else {"transparency": clear}
        if not index:
            image.info["version"] = b"89a"
            loop = {} if plays == 1 else {"loop": max(0, plays - 1)}
            file.writelines(
                GifImagePlugin.getheader(image, info={"background": clear or 0} | loop)[0]
            )
        box = 0, 0, *image.size
        if index and disposal == _STAYS:
            box = Image.fromarray(_changed(frames, index)).getbbox() or (0, 0, 1, 1)
        part = image.crop(box)
        file.writelines(GifImagePlugin.getdata(part, box[:2], include_color_table=True, **details))
    file.write(b";")


def gif_losses(stack: Data) -> list[str]:
    return list(dict.fromkeys(loss for picture in _drawn(stack) for loss in gif.losses(picture)))


def encode_webp(stack: Data, file: BinaryIO) -> None:
    first, *rest = (Image.fromarray(_coloured(each)) for each in stacked.frames_of(stack))
    times, plays = _timing(stack)
    timing = {"duration": times if rest else times[0], "loop": plays}
    options = timing | common.LOSSLESS_WEBP | common.details_of(stack)
    first.save(file, "WEBP", save_all=True, append_images=rest, **options)


def webp_losses(stack: Data) -> list[str]:
    frames, found = stacked.frames_of(stack), []
    if any(map(np.array_equal, frames[1:], frames[:-1])):
        found.append("WebP joins a frame to an equal one before it, and shows that for longer.")
    if stack.alpha is not None and stack.pixels[stack.alpha == 0].any():
        found.append("An animated WebP keeps no colour under transparent pixels.")
    return found


def _timing(stack: Data) -> tuple[list[float], int]:
    """Each frame's milliseconds, and how often they play. 0 is for ever."""
    count = len(stacked.frames_of(stack))
    details = stacked.details_for(stack, *FORMATS)
    if details and len(details["milliseconds"]) == count:
        return list(details["milliseconds"]), details["plays"]
    return [1000 * (stacked.frame_seconds(stack) or stacked.USUAL_FRAME_SECONDS)] * count, 0


def _coloured(samples: Pixels) -> Pixels:
    """H × W × 3 or 4."""
    return samples if samples.shape[2] > 2 else samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]


def _changed(frames: Pixels, index: int) -> Pixels:
    return (frames[index] != frames[index - 1]).max(axis=2)


def _picture(frames: Pixels, index: int, changes_only: bool = False) -> Data:
    samples = _coloured(frames[index])
    if changes_only:
        changed = _changed(frames, index)
        return Data(samples * changed[..., None], changed * np.uint8(255))
    return Data(samples[..., :3], samples[..., 3] if samples.shape[2] > 3 else None)


def _palettes(frames: Pixels) -> Iterator[tuple[str | None, bool]]:
    """Each frame's, and whether it is only for the pixels that change.

    Drawn over the frames before it, one may show more colours than any palette holds.
    """
    for index in range(len(frames)):
        palette = gif.palette_of(_picture(frames, index))
        changes_only = palette is None and index > 0 and frames.shape[3] == 3
        yield (
            gif.palette_of(_picture(frames, index, True)) if changes_only else palette,
            changes_only,
        )


def _drawn(stack: Data) -> Iterator[Data]:
    """What each frame of a GIF draws."""
    frames, palettes = stacked.frames_of(stack), []
    if stacked.format_name(stack) == GIF and stacked.file_axes(stack)[1:] == stacked.FILM[1:]:
        palettes = json.loads(stack.encoded or b"[]")
    for index, (palette, changes_only) in enumerate(palettes or [(None, False)] * len(frames)):
        picture = _picture(frames, index, changes_only)
        yield replace(picture, origin={"gif_palette": palette or ""})
