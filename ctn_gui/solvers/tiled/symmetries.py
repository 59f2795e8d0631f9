"""The eight flips and rotations of a picture, numbered 0 to 7. Number 0 changes nothing."""

from torch import Tensor


def reorient(planes: Tensor, symmetry: int, *, back: bool = False) -> Tensor:
    """Apply one of the eight flips and rotations to B × C × H × W or, with `back`, undo it."""
    axes = [axis for bit, axis in ((2, 2), (4, 3)) if symmetry & bit]
    if symmetry & 1 and not back:
        planes = planes.mT
    if axes:
        planes = planes.flip(axes)
    return planes.mT if symmetry & 1 and back else planes
