"""GIF and WebP play at the speed of what was saved in them, or the save says why not."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

from ctn_gui.core.data.data import Data
from ctn_gui.io.reading import read_stack
from ctn_gui.io.writing import save_losses, write_stack


def clip(count, seconds):
    """Return frames whose grey is their number."""
    pixels = np.broadcast_to(np.arange(count, dtype=np.uint8)[:, None], (16, 16, count, 3)).copy()
    return Data(
        pixels, axes=("rows", "columns", "time", "colour"), spacing={"time": (seconds, "s")}
    )


def played(path):
    """Return each frame's grey, and the milliseconds for which a browser shows it."""
    with Image.open(path) as image:
        frames = ImageSequence.Iterator(image)
        seen = [(each.convert("L").getpixel((0, 0)), each.info["duration"]) for each in frames]
    return [grey for grey, _ in seen], [time if time > 10 else 100 for _, time in seen]


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
@pytest.mark.parametrize("rate", [24, 30, 50, 60, 120, 240])
def test_an_animation_plays_at_the_speed_of_its_source(tmp_path, name, rate):
    write_stack(tmp_path / name, stack := clip(rate, 1 / rate))
    greys, times = played(tmp_path / name)
    assert sum(times) == 1000
    starts = np.cumsum([0, *times[:-1]])
    assert np.abs(starts - np.multiply(greys, 1000 / rate)).max() <= 5
    losses = " ".join(save_losses(tmp_path / name, stack))
    if rate <= (50 if name == "a.gif" else 90):
        assert (len(greys), losses) == (rate, "")
    else:
        assert f"only {len(greys)} of the {rate} frames are saved" in losses


@pytest.mark.parametrize(
    ("name", "seconds", "longest"), [("a.gif", 900, 655_350), ("a.webp", 86_400, 16_777_215)]
)
def test_frames_longer_than_the_format_holds_are_said_to_be_shortened(
    tmp_path, name, seconds, longest
):
    (said,) = save_losses(tmp_path / name, stack := clip(3, seconds))
    assert f"frames of {seconds} seconds are shortened" in said
    write_stack(tmp_path / name, stack)
    assert played(tmp_path / name) == ([0, 1, 2], [longest] * 3)


def test_each_frame_keeps_its_time_from_gif_to_video_and_back(tmp_path):
    first, *rest = (Image.new("L", (16, 16), grey) for grey in (0, 80, 160, 240))
    first.save(tmp_path / "in.gif", save_all=True, append_images=rest, duration=[30, 500, 10, 70])
    write_stack(tmp_path / "same.gif", stack := read_stack(tmp_path / "in.gif"))
    write_stack(tmp_path / "a.mkv", stack)
    write_stack(tmp_path / "out.gif", read_stack(tmp_path / "a.mkv"))
    assert played(tmp_path / "same.gif") == played(tmp_path / "in.gif")
    assert played(tmp_path / "out.gif")[1] == [30, 500, 100, 70]
