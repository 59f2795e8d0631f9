"""Edits that put restored pixels into the working image."""

from collections.abc import Callable

import numpy as np

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.records import UNFINISHED
from ctn_gui.core.task import Task
from ctn_gui.document.edits.checks import require_picture
from ctn_gui.document.edits.masks import set_mask
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image, Run

# The solver may look at least as far around a stroke as around a hole of this depth.
_LEAST_DEPTH = 24


def apply_run(image: Image, run: Run) -> Image:
    """Return the image with a run's result as its working picture.

    Marks painted since the run began stay to be repaired. An unfinished run has left some marks
    blank, so all of its marks stay, and so does its σ.
    """
    missing, marked = image.missing, run.image.missing
    if marked is not None and UNFINISHED in run.result.notices:
        missing = marked if missing is None else missing | marked
    elif marked is not None and missing is not None:
        missing = missing & ~marked
    applied = image.edited(
        picture=run.picture(),
        experiment=False,
        noise=None,
        noisy=None,
        sigma=run.image.sigma if UNFINISHED in run.result.notices else 0.0,
    )
    return set_mask(applied, missing)


def repair_stroke(image: Image, stroke: Stroke, restore: Callable[[Task], Pixels | None]) -> Image:
    """Return the picture with the pixels under a stroke filled in from their surroundings.

    Nothing outside the stroke changes. `restore` fills a task, and returns None if it was
    cancelled.
    """
    require_picture(image, "Repairing a stroke at once")
    if stroke.box is None:
        return image
    depth = max(_LEAST_DEPTH, min(side.stop - side.start for side in stroke.box) / 2)
    around = image.sources.around(stroke.box, depth, image.shape)
    cover = stroke.cover[around]
    hidden = cover if image.missing is None else cover | image.missing[around]
    sources = image.sources.part(around)
    restored = restore(Task(image.name, image.picture.part(around), hidden, sources=sources))
    if restored is None:
        return image
    pixels = image.picture.pixels.copy()
    np.copyto(pixels[around], restored, where=cover)
    repaired = image.edited(picture=image.picture.with_pixels(pixels))
    if image.missing is None:
        return repaired
    missing = image.missing.copy()
    missing[around] &= ~cover
    return set_mask(repaired, missing)
