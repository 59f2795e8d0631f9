"""Adding noise to filled holes, to match the grain that a lower denoising strength leaves."""

from dataclasses import replace

import numpy as np

from ctn_gui.core.data.pixels import Pixels, cast_to, float_type
from ctn_gui.core.geometry.box import WHOLE, Box
from ctn_gui.core.records import Result
from ctn_gui.core.task import Task


def with_noisy_fills(task: Task, result: Result, given: Pixels, box: Box = WHOLE) -> Task:
    """Return the task as if each textured pixel had been observed, with the noise of its source.

    Blending that task with the result then leaves as much grain in the fills as around them.
    `given` is the whole input, of which `task` holds the part in `box`.
    """
    borrowed, marked = result.borrowed, task.to_fill
    if borrowed is None or marked is None or not result.sigma:
        return task
    height, width = given.shape[:2]
    rows, columns = np.nonzero(marked.all(axis=2))
    places = np.arange(height)[box[0]][rows] * width + np.arange(width)[box[1]][columns]
    shifts = borrowed.shifts_at(places)
    rows, columns, places, shifts = (each[shifts != 0] for each in (rows, columns, places, shifts))
    own, origins = np.divmod(places, width), np.divmod(places + shifts, width)
    noise = np.subtract(given[origins], result.pixels[origins], dtype=float_type(given.dtype))
    pixels, missing = task.pixels.copy(), marked.copy()
    values = result.pixels[own] + borrowed.amount * noise
    pixels[rows, columns] = cast_to(values, pixels.dtype, avoiding=task.data.no_data)
    missing[rows, columns] = False
    return replace(task, data=replace(task.data, pixels=pixels), missing=missing)
