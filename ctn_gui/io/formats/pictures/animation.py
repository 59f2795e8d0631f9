"""Animated GIF and WebP, with each frame's time and the number of times that they play."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, ImageSequence

from ctn_gui.core.data.data import TIME, Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.io.formats import stack_layout
from ctn_gui.io.formats.pictures import gif, pillow, truncation
from ctn_gui.io.formats.stack_layout import StoredStack
from ctn_gui.io.metadata import exif_blocks, timing, xmp

GIF, WEBP = FORMATS = ("GIF", "WebP")
_STAYS, _IS_CLEARED = 1, 2  # what becomes of a GIF's frame before the next is drawn
# In milliseconds: the step in which each format counts, and its longest time for a frame.
_STEP = {GIF: 10, WEBP: 1}
_LONGEST = {GIF: 10 * (2**16 - 1), WEBP: 2**24 - 1}


@dataclass(frozen=True)
class _Schedule:
    """The frames that an animation shows, their times, and what was lost in choosing them."""

    milliseconds: dict[int, int]  # by the frame's place in the stack
    plays: int  # 0 is for ever
    losses: list[str]


def decode(file: BinaryIO, kind: str) -> StoredStack:
    """Decode all the frames of a GIF or a WebP as RGB, with their times and any alpha."""
    if kind == GIF:
        truncation.check_gif(file)
    image: Any = pillow.open_image(file, kind.upper())
    shape = image.n_frames, image.height, image.width
    stack_layout.check_stack_size((*shape, 3))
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
    return StoredStack(
        values=values,
        axes=stack_layout.MOVIE_AXES,
        spacing={TIME: (round(fmean(map(timing.played_seconds, times)), 9), "s")},
        icc=image.info.get("icc_profile") or None,
        exif=exif_blocks.clean_exif(exif) if exif else None,
        xmp=xmp.clean_packet(packet) if packet else None,
        encoded=json.dumps(list(_frame_palettes(list(values)))).encode() if kind == GIF else None,
        details={"milliseconds": times, "plays": plays},
    )


def encode_gif(stack: Data, file: BinaryIO) -> None:
    """Write a GIF frame by frame, as Pillow's writer would drop one that repeats the one before."""
    schedule = _make_schedule(stack, GIF)
    times, plays = list(schedule.milliseconds.values()), schedule.plays
    disposal = _STAYS if stack.alpha is None else _IS_CLEARED
    frames = _scheduled_frames(stack, schedule)
    for index, picture in enumerate(_gif_pictures(stack, frames)):
        image, clear = gif.to_indexed_image(picture)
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
            box = Image.fromarray(_changed_pixels(frames, index)).getbbox() or (0, 0, 1, 1)
        part = image.crop(box)
        file.writelines(GifImagePlugin.getdata(part, box[:2], include_color_table=True, **details))
    file.write(b";")


def gif_losses(stack: Data) -> list[str]:
    """Return a sentence for each change of timing or colour in saving a stack as a GIF."""
    schedule = _make_schedule(stack, GIF)
    pictures = _gif_pictures(stack, _scheduled_frames(stack, schedule))
    return schedule.losses + list(dict.fromkeys(s for each in pictures for s in gif.losses(each)))


def encode_webp(stack: Data, file: BinaryIO) -> None:
    """Write a stack as a lossless animated WebP."""
    schedule = _make_schedule(stack, WEBP)
    first, *rest = (Image.fromarray(_to_rgb(each)) for each in _scheduled_frames(stack, schedule))
    times = list(schedule.milliseconds.values())
    playing = {"duration": times if rest else times[0], "loop": schedule.plays}
    options = playing | pillow.LOSSLESS_WEBP | pillow.metadata_arguments(stack)
    first.save(file, "WEBP", save_all=True, append_images=rest, **options)


def webp_losses(stack: Data) -> list[str]:
    """Return a sentence for each change of timing or content in saving a stack as a WebP."""
    schedule = _make_schedule(stack, WEBP)
    frames, found = _scheduled_frames(stack, schedule), list(schedule.losses)
    if any(map(np.array_equal, frames[1:], frames[:-1])):
        found.append("WebP joins a frame to an equal one before it, and shows that for longer.")
    if stack.alpha is not None and stack.pixels[stack.alpha == 0].any():
        found.append("An animated WebP keeps no colour under transparent pixels.")
    return found


def _make_schedule(stack: Data, kind: str) -> _Schedule:
    """Return the frames and times with which a stack plays at its own speed as a GIF or a WebP."""
    details = stack_layout.source_details(stack, *FORMATS) or {"plays": 0}
    if stack_layout.source_format(stack) == kind:
        own = [round(each) for each in details["milliseconds"]]
        if len(own) == stack_layout.frame_count(stack):
            return _Schedule(dict(enumerate(own)), details["plays"], [])
    step, longest, losses = _STEP[kind], _LONGEST[kind], []
    lengths = [1000 * seconds for seconds in timing.frame_durations(stack)]
    if max(lengths) > longest:
        losses.append(
            f"{kind} shows a frame for at most {longest / 1000:g} seconds, so frames of"
            f" {max(lengths) / 1000:g} seconds are shortened to that."
        )
    # Round each frame's start, and not its length, so that the errors do not add up.
    starts = np.rint(np.cumsum([0, *np.minimum(lengths, longest)]) / step).astype(int) * step
    shortest = timing.IGNORED_MILLISECONDS + step
    shown = [0]
    for index in range(1, len(lengths)):
        if min(starts[index] - starts[shown[-1]], starts[-1] - starts[index]) >= shortest:
            shown.append(index)
    if len(shown) < len(lengths):
        losses.append(
            f"Browsers slow down a {kind} whose frames last under {shortest} ms. To keep the speed,"
            f" only {len(shown)} of the {len(lengths)} frames are saved; MP4 keeps them all."
        )
    times = np.diff(starts[[*shown, -1]]).clip(shortest, longest).tolist()
    return _Schedule(dict(zip(shown, times, strict=True)), details["plays"], losses)


def _scheduled_frames(stack: Data, schedule: _Schedule) -> list[Pixels]:
    """Return the frames of a stack that a schedule shows, each H × W × samples."""
    frames = stack_layout.frame_array(stack)
    return [frames[index] for index in schedule.milliseconds]


def _to_rgb(samples: Pixels) -> Pixels:
    """Return a grey or RGB frame as H × W × 3, or as H × W × 4 if it has alpha."""
    return samples if samples.shape[2] > 2 else samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]


def _changed_pixels(frames: Sequence[Pixels], index: int) -> Pixels:
    """Return an H × W mask of where the frame at `index` differs from the one before it."""
    return (frames[index] != frames[index - 1]).max(axis=2)


def _frame_picture(frames: Sequence[Pixels], index: int, changes_only: bool = False) -> Data:
    """Return one frame as an RGB picture. With `changes_only`, its unchanged pixels are clear."""
    samples = _to_rgb(frames[index])
    if changes_only:
        changed = _changed_pixels(frames, index)
        return Data(samples * changed[..., None], changed * np.uint8(255))
    return Data(samples[..., :3], samples[..., 3] if samples.shape[2] > 3 else None)


def _frame_palettes(frames: Sequence[Pixels]) -> Iterator[tuple[str | None, bool]]:
    """Yield each frame's palette, and whether it is only for the pixels that change.

    Drawn over the frames before it, a frame may show more colours than any palette holds.
    """
    for index in range(len(frames)):
        palette = gif.palette_of(_frame_picture(frames, index))
        changes_only = palette is None and index > 0 and frames[0].shape[2] == 3
        yield (
            gif.palette_of(_frame_picture(frames, index, True)) if changes_only else palette,
            changes_only,
        )


def _gif_pictures(stack: Data, frames: Sequence[Pixels]) -> Iterator[Data]:
    """Yield the picture that a GIF stores for each frame, with the source GIF's palette for it."""
    palettes = []
    if (
        stack_layout.source_format(stack) == GIF
        and stack_layout.file_axes(stack)[1:] == stack_layout.MOVIE_AXES[1:]
    ):
        palettes = json.loads(stack.encoded or b"[]")
    for index, (palette, changes_only) in enumerate(palettes or [(None, False)] * len(frames)):
        picture = _frame_picture(frames, index, changes_only)
        yield replace(picture, origin={"gif_palette": palette or ""})
