"""Showing a volume as it lies in space: upright, and with its voxels' true shape.

The convention is the neurological one, in which the subject's left is on the left.
"""

from dataclasses import replace

from ctn_gui.core.data.data import SPATIAL, Data
from ctn_gui.core.data.plane_geometry import MOST_STRETCH, PlaneGeometry
from ctn_gui.core.data.planes import Plane
from ctn_gui.io.formats.nifti import axis_directions
from ctn_gui.io.metadata.units import METRES

# For each anatomical plane, the sides of the subject at the left, right, top and bottom.
_SIDES = {"axial": "LRAP", "coronal": "LRSI", "sagittal": "APSI"}


def anatomical_planes(stack: Data) -> dict[str, Plane]:
    """Return a volume's upright planes by name, axial first, or none without an orientation."""
    directions, found = axis_directions(stack), {}
    axes = {side: axis for axis, sides in directions.items() for side in sides}
    for name, letters in _SIDES.items():
        right, bottom = letters[1], letters[3]
        if right in axes and bottom in axes:
            flipped = (axes[end] for end in (bottom, right) if directions[axes[end]][1] != end)
            found[name] = Plane(shown=(axes[bottom], axes[right]), flipped=tuple(flipped))
    return found


def plane_name(stack: Data, shown: tuple[str, str]) -> str:
    """Return the name of the anatomical plane that has these two axes, or "" if none has."""
    planes = anatomical_planes(stack)
    return next((name for name in planes if set(planes[name].shown) == set(shown)), "")


def upright(stack: Data, plane: Plane) -> Plane:
    """Return the same plane, transposed and flipped to be upright if it is an anatomical one."""
    if name := plane_name(stack, plane.shown):
        return replace(anatomical_planes(stack)[name], at=plane.at)
    return replace(plane, flipped=())


def geometry_of(stack: Data, plane: Plane) -> PlaneGeometry:
    """Return the shape of a plane's pixels and, if it is upright, the labels of its sides."""
    sides = _SIDES.get(plane_name(stack, plane.shown), "") if upright(stack, plane) == plane else ""
    ratio = min(max(_height_over_width(stack, plane), 1 / MOST_STRETCH), MOST_STRETCH)
    return PlaneGeometry((max(1.0, 1 / ratio), max(1.0, ratio)), sides)


def _height_over_width(stack: Data, plane: Plane) -> float:
    """Return the shape of a plane's pixels, or 1 unless both steps are lengths that compare."""
    if not all(axis in SPATIAL and axis in stack.spacing for axis in plane.shown):
        return 1.0
    (height, down_unit), (width, across_unit) = (stack.spacing[axis] for axis in plane.shown)
    if down_unit != across_unit:
        if not {down_unit, across_unit} <= METRES.keys():
            return 1.0
        height *= METRES[down_unit] / METRES[across_unit]
    # Files round their steps, which must not keep square pixels from being drawn sharply.
    return 1.0 if width <= 0 or abs(height / width - 1) < 1e-3 else height / width
