"""Views as PNG files, weights as NumPy archives, and replays as animations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.cores import Cores
from ctn_gui.core.errors import InputError
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices, NothingToShow
from ctn_gui.inspection.learned import Filters, FirstLayer, main_cores
from ctn_gui.inspection.render import render, render_labelled
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.storage.atomic import atomic_path

# Width, height and size of text.
_VIEW_SIZE = (1600, 880, 20)
# Its pictures are 256 pixels wide, so that the paper's size is shown pixel for pixel.
_ANIMATION_SIZE = (816, 444, 15)
_FRAME_MS, _LAST_FRAME_MS = 220, 2000
_GIF_COLOURS = 128


def write_view(path: Path, snapshot: Snapshot, choices: Choices, *, overwrite: bool) -> None:
    """A PNG with title and caption. Raises NothingToShow if the view has nothing for this run."""
    figure = views.draw(snapshot, choices, *_VIEW_SIZE)
    if figure.absent:
        raise NothingToShow(figure.caption)
    of_run = snapshot.subject.algorithm and choices.view != "folding"
    subtitle = f"{snapshot.subject.title} · {snapshot.moment}" if of_run else ""
    _write(path, render_labelled(figure, subtitle), overwrite, format="PNG", compress_level=3)


def arrays(internals: Cores) -> dict[str, NDArray[Any]]:
    """Everything that was learned, by the names that `write_weights` uses."""
    found: dict[str, NDArray[Any]] = {
        "format": np.array(internals.format),
        "folded": np.array(internals.folded),
        "origin": np.array(internals.origin),
    }
    found |= {f"core_{k}": core for k, core in enumerate(internals.cores, 1)}
    if main := main_cores(internals):
        found |= {f"main_core_{k}": core for k, core in enumerate(main.cores, 1)}
    if layer := FirstLayer.of(internals):
        found["first_layer"] = np.stack([*map(layer.weights, range(len(layer.initial)))])
        found["first_layer_initial"] = layer.initial.astype(np.float32)
    if filters := Filters.of(internals):
        found["filters"], found["filters_initial"] = filters.weights, filters.initial
        found["filter_planes"], found["responses"] = np.array(filters.planes), filters.responses
    return found


def write_weights(path: Path, snapshot: Snapshot, *, overwrite: bool) -> None:
    if snapshot.internals is None:
        raise NothingToShow(f"{snapshot.subject.title or 'This picture'} has no cores to save.")
    if snapshot.units_dropped:
        raise InputError("This step kept only the mean of the units; export the run's result.")
    with atomic_path(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays(snapshot.internals))


def write_animation(
    path: Path,
    moments: Sequence[Snapshot],
    choices: Choices,
    *,
    overwrite: bool,
    abandoned: Callable[[], bool] = lambda: False,
) -> None:
    """The replay view of each moment, as a WebP if the path says so, and otherwise a GIF."""
    choices, gif = replace(choices, view="replay"), path.suffix.lower() != ".webp"

    def frame(moment: Snapshot) -> Image.Image:
        return render(views.draw(moment, choices, *_ANIMATION_SIZE))

    # One palette for all frames, so that what stays the same is stored once and never flickers.
    palette = _palette([frame(moments[0]), frame(moments[-1])]) if gif else None
    frames = []
    for moment in moments:
        if abandoned():
            return
        image = frame(moment)
        frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE) if gif else image)
    _write(
        path,
        frames[0],
        overwrite,
        save_all=True,
        append_images=frames[1:],
        duration=[_FRAME_MS] * (len(frames) - 1) + [_LAST_FRAME_MS],
        loop=0,
        **({"format": "GIF"} if gif else {"format": "WEBP", "quality": 85}),
    )


def _palette(frames: list[Image.Image]) -> Image.Image:
    together = np.vstack([np.asarray(frame) for frame in frames])
    return Image.fromarray(together).quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)


def _write(path: Path, image: Image.Image, overwrite: bool, **options: Any) -> None:
    encoded = BytesIO()
    image.save(encoded, **options)
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(encoded.getbuffer())
