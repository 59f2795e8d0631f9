"""Keeping a GeoTIFF's place on the earth true when its pixels are turned, cropped or resized."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _CAMERA_MODEL = 33550, 33922, 34264, 50844
PLACING = (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _CAMERA_MODEL)  # all hold doubles
KEYS = 34735
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_COLUMN_AND_ROW_OFFSETS, _COLUMN_AND_ROW_SCALES = [3, 2], [8, 7]

Matrix = NDArray[np.floating]


def transform_placing(
    old: Mapping[int, Sequence[float]], keys: Sequence[int], to_old: Matrix
) -> dict[int, list[float]]:
    """Return the `PLACING` tags for new pixels, from the `old` tags and the GeoTIFF's `keys`.

    `to_old` takes a new place (x, y, 1), counted from the corner, to the old one.
    """
    new = {code: np.array(values, float) for code, values in old.items()}
    if not np.array_equal(to_old, np.eye(3)):
        centres = _translation(-0.5) @ to_old @ _translation(0.5)
        _move_grid(new, centres if _is_pixel_is_point(keys) else to_old)
        _move_camera(new, np.linalg.inv(centres))
    return {code: values.ravel().tolist() for code, values in new.items()}


def to_earth(tags: Mapping[int, Sequence[float]]) -> Matrix | None:
    """Return the 3 × 3 matrix from a place (x, y, 1), counted from the corner, to the map.

    Return None if the tags give no regular grid.
    """
    scale, ties, full = (np.array(tags.get(code, ()), float) for code in PLACING[:3])
    if scale.size >= 2 and ties.size >= 6:
        grid = _grid_matrix(scale, ties)
    elif full.size == 16:
        grid = full.reshape(4, 4)
    else:
        return None
    flat = grid[np.ix_([0, 1, 3], [0, 1, 3])]
    return flat @ _translation(-0.5) if _is_pixel_is_point(tags.get(KEYS, ())) else flat


def _is_pixel_is_point(keys: Sequence[float]) -> bool:
    """Return whether a GeoTIFF's keys say that its coordinates refer to the centres of pixels."""
    rows = (tuple(keys[at : at + 4]) for at in range(4, len(keys), 4))
    return (_RASTER_TYPE, 0, 1, _PIXEL_IS_POINT) in rows


def _grid_matrix(scale: Matrix, ties: Matrix) -> Matrix:
    """Return the 4 × 4 matrix from pixels to the map, given the pixel scale and a tiepoint."""
    grid = np.diag([scale[0], -scale[1], scale[2] if scale.size > 2 else 0, 1])
    grid[:3, 3] = ties[3:6] - grid[:3, :3] @ ties[:3]
    return grid


def _move_grid(tags: dict[int, Matrix], to_old: Matrix) -> None:
    """Update the scale, tiepoints and transformation in `tags` for moved pixels.

    `to_old` takes a new place (x, y, 1) to the old one.
    """
    scale, ties, full = (tags.pop(code, np.empty(0)) for code in PLACING[:3])
    step = np.eye(4)  # `to_old`, with a height
    step[np.ix_([0, 1, 3], [0, 1, 3])] = to_old
    if scale.size >= 2 and ties.size >= 6:
        grid = _grid_matrix(scale, ties) @ step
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
    """Update the rational camera model in `tags` for moved pixels, or drop it if they are slanted.

    Its polynomials give a pixel's centre as an offset, plus a scale times their value.
    """
    model = tags.pop(_CAMERA_MODEL, np.empty(0))
    linear = to_new[:2, :2]
    if model.size != 92 or np.count_nonzero(linear) > 2:  # they cannot describe a slant
        return
    model[_COLUMN_AND_ROW_OFFSETS] = linear @ model[_COLUMN_AND_ROW_OFFSETS] + to_new[:2, 2]
    model[_COLUMN_AND_ROW_SCALES] = linear @ model[_COLUMN_AND_ROW_SCALES]
    if not linear[0, 0]:  # rows and columns have changed places, and so do their polynomials
        model[12:] = np.roll(model[12:], 40)
    tags[_CAMERA_MODEL] = model


def _translation(by: float) -> Matrix:
    """Return the 3 × 3 matrix that adds `by` to both x and y."""
    return np.array([[1, 0, by], [0, 1, by], [0, 0, 1]])
