"""Aligning a mask with its data, where both files say where their samples lie in space."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError

# In samples. Headers round their numbers, but a resampled grid is further off than this.
_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """The positions in space of an array's samples."""

    affine: NDArray[np.float64]  # 4 × 4: from the first three indices to a sample's centre
    metres: float | None = None  # the length of the unit, if the file states one


def align_to_grid(path: Path, values: Pixels, own: Grid, target: Grid) -> Pixels:
    """Flip and transpose the first three axes of a mask from its `own` grid onto the `target`.

    Refuse a mask that would have to be resampled. `path` names it in the message.
    """
    from nibabel import orientations  # slow to import

    to_target, turn = _index_transform(own, target), turn_onto(own, target)
    turned = orientations.apply_orientation(values, turn)
    to_target = to_target @ orientations.inv_ornt_aff(turn, values.shape[:3])
    corners = np.array(list(itertools.product(*((0, n - 1) for n in turned.shape[:3]), [1]))).T
    if (distance := np.abs(to_target @ corners - corners).max()) > _TOLERANCE:
        raise InputError(
            f"The mask {path} is on another grid than the data: by the affines in their headers,"
            f" its samples lie up to {distance:.3g} samples off. Resample it to the data's grid,"
            " or save it with the data's affine."
        )
    return turned


def turn_onto(own: Grid, target: Grid) -> NDArray[np.float64]:
    """Return 3 × 2 numbers: the target's axis for each of the own, and −1 if it is reversed."""
    from nibabel import orientations  # slow to import

    return orientations.io_orientation(_index_transform(own, target))


def _index_transform(own: Grid, target: Grid) -> NDArray[np.floating]:
    """Return the 4 × 4 affine from the indices on one grid to those on another."""
    scale = own.metres / target.metres if own.metres and target.metres else 1
    return np.linalg.solve(target.affine, np.diag([scale, scale, scale, 1]) @ own.affine)


def make_grid(affine: NDArray[np.float64], metres: float | None = None) -> Grid | None:
    """Return the grid of a 4 × 4 affine, or None if it is singular or not finite."""
    usable = np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3
    return Grid(affine, metres) if usable else None
