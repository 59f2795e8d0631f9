"""These functions save views as figures, weights as NumPy archives, and replays as animations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.inspection import parts, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import NothingToShow
from ctn_gui.io.atomic import atomic_file, write_bytes
from ctn_gui.io.figures import figure_bytes

# Width, height and size of text.
_VIEW_SIZE = (1600, 880, 20)
# Its pictures are 256 pixels wide, so that the paper's size is shown pixel for pixel.
_ANIMATION_SIZE = (816, 444, 15)
_FRAME_MS, _LAST_FRAME_MS = 220, 2000
_GIF_COLOURS = 128


def write_view(path: Path, snapshot: Snapshot, choices: Choices, *, overwrite: bool) -> None:
    """Save the chosen view as a PNG, SVG or PDF file, with its title and caption.

    Raises NothingToShow if the view is empty.
    """
    from ctn_gui.inspection.drawing.render import to_matplotlib  # slow to import

    figure = views.draw(snapshot, choices, *_VIEW_SIZE)
    if figure.absent:
        raise NothingToShow(figure.caption)
    of_run = snapshot.subject.algorithm and choices.view != "folding" and not snapshot.beside
    subtitle = f"{snapshot.subject.title} · {snapshot.moment}" if of_run else ""
    kind = path.suffix[1:].lower() or "png"
    write_bytes(path, figure_bytes(to_matplotlib(figure, subtitle), kind), overwrite=overwrite)


def weight_arrays(snapshot: Snapshot) -> dict[str, NDArray[Any]]:
    """Return a run's cores and learned weights, by the names that they have in weights.npz."""
    cores, own = snapshot.cores, inspection_of(snapshot).arrays
    return {
        **(own(cores) if own and not parts.has_only_cores(snapshot) else cores.learned),
        **{name: np.array(getattr(cores, name)) for name in ("format", "folded", "origin")},
        **{f"core_{k}": core for k, core in enumerate(cores.cores, 1)},
    }


def write_weights(path: Path, snapshot: Snapshot, *, overwrite: bool) -> None:
    """Save a run's cores and weights as an .npz file, or raise NothingToShow without cores."""
    if snapshot.internals is None:
        raise NothingToShow(f"{snapshot.subject.title or 'This picture'} has no cores to save.")
    with atomic_file(path, overwrite=overwrite) as file:
        np.savez(file, allow_pickle=False, **weight_arrays(snapshot))


def write_animation(
    path: Path,
    moments: Sequence[Snapshot],
    choices: Choices,
    *,
    overwrite: bool,
    abandoned: Callable[[], bool] = lambda: False,
) -> None:
    """Save the replay view of each snapshot as one frame of an animation.

    The file is a WebP if the suffix says so, and otherwise a GIF. Nothing is written if `abandoned`
    returns True before the last frame.
    """
    from ctn_gui.inspection.drawing.render import render  # slow to import

    choices = replace(choices, view="replay")
    gif = path.suffix.lower() != ".webp"

    def frame(moment: Snapshot) -> Image.Image:
        """Return the replay view of one snapshot as an image."""
        return render(views.draw(moment, choices, *_ANIMATION_SIZE))

    # One palette for all frames, so that what stays the same is stored once and never flickers.
    palette = _shared_palette([frame(moments[0]), frame(moments[-1])]) if gif else None
    frames = []
    for moment in moments:
        if abandoned():
            return
        image = frame(moment)
        frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE) if gif else image)
    _write_image(
        path,
        frames[0],
        overwrite,
        save_all=True,
        append_images=frames[1:],
        duration=[_FRAME_MS] * (len(frames) - 1) + [_LAST_FRAME_MS],
        loop=0,
        **({"format": "GIF"} if gif else {"format": "WEBP", "quality": 85}),
    )


def _shared_palette(frames: list[Image.Image]) -> Image.Image:
    """Return a paletted image whose GIF palette suits all the frames."""
    together = np.vstack([np.asarray(frame) for frame in frames])
    return Image.fromarray(together).quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)


def _write_image(path: Path, image: Image.Image, overwrite: bool, **options: Any) -> None:
    """Encode an image with Pillow's save `options`, and write the file atomically."""
    content = BytesIO()
    image.save(content, **options)
    write_bytes(path, content.getbuffer(), overwrite=overwrite)
