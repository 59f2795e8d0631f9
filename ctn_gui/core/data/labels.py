"""Turning an array of labels into a mask."""

import numpy as np

from ctn_gui.core.data.pixels import Missing, Pixels


def background_of(labels: Pixels) -> float:
    """Return the value that marks nothing.

    It is 0, unless the lowest label is a negative whole number that is more common than 0.
    """
    if labels.dtype.kind not in "if" or not labels.size:
        return 0
    lowest = np.fmin.reduce(labels, None).item()
    if not (lowest < 0 and float(lowest).is_integer()):
        return 0
    return lowest if np.count_nonzero(labels == lowest) > np.count_nonzero(labels == 0) else 0


def labelled(labels: Pixels, voids: Missing | None = None) -> Missing:
    """Mark every value but the background, NaN and the `voids`.

    If that marks nothing, positive voids are the marks: some programs tag 255 as no data.
    """
    if voids is not None:
        marked = np.zeros(labels.shape, bool)
        marked[~voids] = labelled(labels[~voids])
        return marked if marked.any() else voids & (labels > 0) & (labels <= 255)
    return (labels != background_of(labels)) & (labels == labels)
