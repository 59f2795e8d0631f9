"""A GeoTIFF's place on the earth, kept true when its pixels are turned, cropped or resized."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _CAMERA_MODEL = 33550, 33922, 34264, 50844
PLACING = (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _CAMERA_MODEL)  # all hold doubles
KEYS = 34735
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_COLUMN_AND_ROW_OFFSETS, _COLUMN_AND_ROW_SCALES = [3, 2], [8, 7]

Matrix = NDArray[np.floating]


def placed(
    old: Mapping[int, Sequence[float]], keys: Sequence[int], to_old: Matrix
) -> dict[int, list[float]]:
    """The `PLACING` tags of new pixels, whose corner (x, y, 1) lies at `to_old` of it."""
    new = {code: np.array(values, float) for code, values in old.items()}
    if not np.array_equal(to_old, np.eye(3)):
        centres = _shift(-0.5) @ to_old @ _shift(0.5)
        _move_grid(new, centres if _counts_centres(keys) else to_old)
        _move_camera(new, np.linalg.inv(centres))
    return {code: values.ravel().tolist() for code, values in new.items()}


def to_earth(tags: Mapping[int, Sequence[float]]) -> Matrix | None:
    """Return the 3 × 3 matrix from a place (x, y, 1), counted from the corner, to the map.

    Return None if the tags give no regular grid.
    """
    scale, ties, full = (np.array(tags.get(code, ()), float) for code in PLACING[:3])
    if scale.size >= 2 and ties.size >= 6:
        grid = _grid(scale, ties)
    elif full.size == 16:
        grid = full.reshape(4, 4)
    else:
        return None
    flat = grid[np.ix_([0, 1, 3], [0, 1, 3])]
    return flat @ _shift(-0.5) if _counts_centres(tags.get(KEYS, ())) else flat


def _counts_centres(keys: Sequence[float]) -> bool:
    rows = (tuple(keys[at : at + 4]) for at in range(4, len(keys), 4))
    return (_RASTER_TYPE, 0, 1, _PIXEL_IS_POINT) in rows


def _grid(scale: Matrix, ties: Matrix) -> Matrix:
    grid = np.diag([scale[0], -scale[1], scale[2] if scale.size > 2 else 0, 1])
    grid[:3, 3] = ties[3:6] - grid[:3, :3] @ ties[:3]
    return grid


def _move_grid(tags: dict[int, Matrix], to_old: Matrix) -> None:
    scale, ties, full = (tags.pop(code, np.empty(0)) for code in PLACING[:3])
    step = np.eye(4)  # `to_old`, with a height
    step[np.ix_([0, 1, 3], [0, 1, 3])] = to_old
    if scale.size >= 2 and ties.size >= 6:
        grid = _grid(scale, ties) @ step
        if (to_old.diagonal() > 0).all() and not (to_old[0, 1] or to_old[1, 0]):
            tags[_PIXEL_SCALE] = grid.diagonal()[:3] * [1, -1, 1]
            tags[_TIEPOINTS] = np.concatenate([np.zeros(3), grid[:3, 3]])
        else:
            tags[_TRANSFORMATION] = grid
    elif ties.size >= 6:  # ground control points
        points, to_new = ties[: ties.size // 6 * 6].reshape(-1, 6), np.linalg.inv(to_old)
        points[:, :2] = points[:, :2] @ to_new[:2, :2].T + to_new[:2, 2]
        tags[_TIEPOINTS] = points
    elif scale.size >= 2:
        scale[:2] = np.hypot(*scale[:2, None] * to_old[:2, :2])
        tags[_PIXEL_SCALE] = scale
    if full.size == 16:
        tags[_TRANSFORMATION] = full.reshape(4, 4) @ step


def _move_camera(tags: dict[int, Matrix], to_new: Matrix) -> None:
    """Rational polynomials give a pixel's centre as an offset, plus a scale times their value."""
    model = tags.pop(_CAMERA_MODEL, np.empty(0))
    linear = to_new[:2, :2]
    if model.size != 92 or np.count_nonzero(linear) > 2:  # they cannot describe a slant
        return
    model[_COLUMN_AND_ROW_OFFSETS] = linear @ model[_COLUMN_AND_ROW_OFFSETS] + to_new[:2, 2]
    model[_COLUMN_AND_ROW_SCALES] = linear @ model[_COLUMN_AND_ROW_SCALES]
    if not linear[0, 0]:  # rows and columns have changed places, and so do their polynomials
        model[12:] = np.roll(model[12:], 40)
    tags[_CAMERA_MODEL] = model


def _shift(by: float) -> Matrix:
    return np.array([[1, 0, by], [0, 1, by], [0, 0, 1]])
