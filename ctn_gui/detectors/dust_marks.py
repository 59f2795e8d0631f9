"""Turning the dust network's logits for single pixels into scores for whole marks.

A mark is a connected group of pixels that the network takes for one speck, hair or crack.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ctn_gui.core.damage.selection import DustMap
from ctn_gui.core.data.pixels import Pixels

# A pixel above the first logit belongs to a mark, and one above the second can be its rim.
_FAINTEST, _FAINTEST_RIM = 1.3, 0.5
# Pixels count as nearby within a square of this many cells, each this many pixels wide.
_NEARBY_CELLS, _CELL = 5, 4
# The share of pixels above this logit, compared with the usual share, tells how worn a picture is.
_SURE, _USUAL_SHARE = 4, 1e-3
_EVIDENCE = -2, 1.25  # the lowest and the highest amount that this comparison adds to a logit
# A mark's contrast is compared with the range of the grey levels around it, in a square of this
# side. The mark grows by one pixel for each of the ratios that its contrast exceeds.
_SURROUNDINGS, _HALO_RATIOS = 13, (1, 2, 3)


def score_marks(logits: NDArray[np.int8], grey: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Return the 2 × H × W scores of a `DustMap`.

    `logits` are the network's for light and for dark damage, 2 × H × W, in `DustMap.STEPS`.
    `grey` is the H × W picture in which they were found.
    """
    return _with_halos(np.stack([_by_prevalence(_by_mark(each), each) for each in logits]), grey)


def _by_mark(logits: NDArray[np.int8]) -> NDArray[np.int8]:
    """Give every pixel of a mark, and of its soft edge, the score of its surest pixel nearby.

    Only nearby pixels count, or a crack that touches an ear would take the ear with it. Marks are
    sparse, so the work is done on lists of their pixels.
    """
    height, width = logits.shape
    marks, count = ndimage.label(logits > _FAINTEST * DustMap.STEPS, np.ones((3, 3)))
    rows, columns = np.divmod(np.flatnonzero(logits > _FAINTEST_RIM * DustMap.STEPS), width)
    labels, own = marks[rows, columns], logits[rows, columns]
    surest = np.full(count + 1, DustMap.NONE, np.int8)
    np.maximum.at(surest, labels, own)
    cells = np.full((height // _CELL + 1, width // _CELL + 1), DustMap.NONE, np.int8)
    np.maximum.at(cells, (rows // _CELL, columns // _CELL), own)
    nearby = ndimage.maximum_filter(cells, _NEARBY_CELLS)[rows // _CELL, columns // _CELL]
    scores = logits.copy()
    scores[rows, columns] = np.where(labels > 0, np.minimum(surest[labels], nearby), own)
    _raise_to_neighbours(scores, rows, columns)
    return scores


def _by_prevalence(scores: NDArray[np.int8], logits: NDArray[np.int8]) -> NDArray[np.int8]:
    """Raise the scores if the picture has many sure marks, and lower them if it has few.

    This is Bayes' rule: among many sure marks a doubtful one is damage too, and by itself it is a
    glint.
    """
    share = (np.count_nonzero(logits > _SURE * DustMap.STEPS) + 1) / logits.size
    evidence = np.clip(np.log(share / _USUAL_SHARE), *_EVIDENCE)
    shifted = (scores + np.int16(evidence * DustMap.STEPS)).clip(DustMap.NONE, 127)
    return np.where(scores > DustMap.NONE, shifted.astype(np.int8), scores)


def _with_halos(scores: NDArray[np.int8], grey: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Widen the marks that stand far out from calm surroundings, in the 2 × H × W scores.

    Blur, sharpening and JPEG give such a mark a halo, which would stain its repair. Amid detail the
    halo does not show, and a wider repair would erase more of the scene.
    """
    reach = np.ones((2 * len(_HALO_RATIOS) + 1,) * 2, np.uint8)
    square = np.ones((_SURROUNDINGS,) * 2, np.uint8)
    marks = scores.max(axis=0) > _FAINTEST * DustMap.STEPS
    near = np.asarray(cv2.dilate(marks * np.uint8(255), reach), np.uint8)
    places = np.flatnonzero(near)

    def extremes(lighter: Pixels, darker: Pixels, kernel: Pixels) -> tuple[Pixels, Pixels]:
        """Return the highest of `lighter` and the lowest of `darker` around each of the places."""
        highest, lowest = cv2.dilate(lighter, kernel), cv2.erode(darker, kernel)
        return highest.take(places).astype(np.int16), lowest.take(places).astype(np.int16)

    # The pixels near a mark are made black for the maximum and white for the minimum, so that only
    # the unmarked surroundings count.
    highest, lowest = extremes(grey & ~near, grey | near, square)
    lightest, darkest = extremes(grey, grey, reach)
    # If the square has no such pixel, the highest is below the lowest, and nothing grows.
    spread = np.where(highest < lowest, 255, highest - lowest)
    for shade, contrast in zip(scores, (lightest - highest, lowest - darkest), strict=True):
        for ratio in _HALO_RATIOS:
            rows, columns = np.divmod(places[contrast > ratio * spread], grey.shape[1])
            _raise_to_neighbours(shade, rows, columns)
    return scores


def _raise_to_neighbours(
    scores: NDArray[np.int8], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> None:
    """Give the listed pixels the highest score among themselves and their four neighbours."""
    height, width = scores.shape
    neighbours = [
        scores[(rows + down).clip(0, height - 1), (columns + across).clip(0, width - 1)]
        for down, across in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
    ]
    scores[rows, columns] = np.max(neighbours, axis=0)
