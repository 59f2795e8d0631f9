"""Reading a sample from all over a large stack, on which its noise and its range are measured."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ctn_gui.core.data.data import DEPTH, TIME
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, mask_union
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.task import Task
from ctn_gui.engine.large.progress import Progress
from ctn_gui.io.reading import Reader

# The sample is so many boxes, each of about so many values and slices.
_BOXES, _VALUES, _SLICES, _LEAST_SIDE = 8, 1 << 20, 4, 32
# Where the boxes lie within their equal shares of each axis, in each round of the search.
_OFFSETS = (0.5, 0.0, 0.25, 0.75)


def read_sample(
    name: str,
    reader: Reader,
    marked: Callable[[Box], Missing | None],
    whole_axes: Collection[str],
    progress: Progress,
) -> Task:
    """Return a task of boxes from all over a stack, one below another, with what they lack.

    `marked` gives the mask of a box, and each box has all of the `whole_axes`. An empty background
    tells nothing of the data, so more places are tried until half as many boxes hold something.
    """
    stack = reader.header.template
    shape, axes = stack.pixels.shape, stack.axes
    sizes = [
        n if axis in whole_axes else min(n, _SLICES) for axis, n in zip(axes, shape, strict=True)
    ]
    side = max(_LEAST_SIDE, math.isqrt(_VALUES // math.prod(sizes[2:])))
    sizes[:2] = (min(length, side) for length in shape[:2])
    boxes, unseen, telling = [], [], 0
    for number, box in enumerate(_spread_boxes(shape, sizes)):
        if number >= _BOXES and 2 * telling >= _BOXES:
            break
        progress.check()
        data = reader.read_as_stored(box)
        hidden = mask_union(marked(box), data.ignored())
        known = sample(data.pixels, hidden)
        telling += (varies := bool((known != known[:1]).any()))
        if number < _BOXES or varies:
            boxes.append(data.pixels)
            unseen.append(np.broadcast_to(False if hidden is None else hidden, data.pixels.shape))
    # Noise is measured for each position along an axis, unless that is one of time or depth.
    names = [axis if axis in (*whole_axes, TIME) else DEPTH for axis in axes[2:]]
    pixels = np.ascontiguousarray(np.concatenate(boxes))
    data = replace(stack, pixels=pixels, alpha=None, axes=(*axes[:2], *names))
    missing = np.ascontiguousarray(np.concatenate(unseen))
    return Task(f"a sample of {name}", data, missing, searched=True)


def _spread_boxes(shape: Sequence[int], sizes: Sequence[int]) -> Iterator[Box]:
    """Yield rounds of boxes with these sizes. Each round is spread over all of an array."""
    # Odd strides give each box another place along the rows and along the columns.
    strides = 3, 5, *[1] * (len(shape) - 2)
    for offset in _OFFSETS:
        for number in range(_BOXES):
            shares = ((number * stride % _BOXES + offset) / _BOXES for stride in strides)
            starts = (
                round(share * (n - size))
                for share, n, size in zip(shares, shape, sizes, strict=True)
            )
            yield tuple(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))
