"""A snapshot holds everything that the views draw, for one picture at one step of a run."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.cores import Cores
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.records import Curves, Frame, Result, thinned_steps
from ctn_gui.core.texture_sources import TextureOrigins
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.metadata.anatomy import geometry_of

# A replay keeps pictures up to this side, and curves up to this many points.
KEPT_SIDE = 512
_KEPT_POINTS = 400


@dataclass(frozen=True)
class Rect:
    """A rectangle of a picture, which may reach beyond its edges."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def of_picture(cls, pixels: Pixels) -> Self:
        """Return the rectangle that covers a whole picture."""
        return cls(0, 0, *pixels.shape[:2])

    @property
    def slices(self) -> tuple[slice, slice]:
        """Return the row slice and the column slice that cut this rectangle from an array."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def within(self, shape: tuple[int, ...]) -> "Rect":
        """Return the part of the rectangle that lies inside a picture of this shape."""
        top, left = max(0, self.top), max(0, self.left)
        bottom, right = min(shape[0], self.top + self.height), min(shape[1], self.left + self.width)
        return Rect(top, left, max(0, bottom - top), max(0, right - left))

    def nearest(self, row: int, column: int) -> tuple[int, int]:
        """Return the pixel inside the rectangle that is nearest to the given pixel."""
        return (
            min(max(row, self.top), self.top + self.height - 1),
            min(max(column, self.left), self.left + self.width - 1),
        )

    def holds(self, pixel: tuple[int, int]) -> bool:
        """Return whether a row and a column lie inside the rectangle."""
        return self.nearest(*pixel) == pixel

    def __str__(self) -> str:
        bottom, right = self.top + self.height - 1, self.left + self.width - 1
        return f"rows {self.top} to {bottom}, columns {self.left} to {right}"


@dataclass(frozen=True, eq=False, kw_only=True)
class InspectedRun:
    """The parts of a run that stay the same at every step: its pictures, mask and names."""

    picture: Pixels  # the truth, where it is known
    given: Pixels  # what was to be restored, before the missing values are blanked
    missing: Missing | None = None
    look: DisplayTransform = field(default_factory=DisplayTransform)
    algorithm: str = ""  # empty before any run
    title: str = ""  # the algorithm's
    name: str = ""  # the run's, to tell it from one beside it
    stack: Data | None = None  # of which the pictures here are one `plane`
    plane: Plane = field(default_factory=Plane)

    def in_plane(self, data: Data, plane: Plane) -> Self:
        """Return a copy whose arrays are cut to one plane, or self if `data` is no stack."""
        if not data.is_stack:
            return self
        of_stack = replace(self, stack=data, plane=plane)
        missing = None if self.missing is None else plane.cut(data, self.missing)
        return replace(
            of_stack,
            picture=of_stack.plane_picture(self.picture),
            given=of_stack.plane_picture(self.given),
            missing=missing,
        )

    @property
    def geometry(self) -> PlaneGeometry:
        """Return the shape of the pictures' pixels, and the labels of their sides."""
        return geometry_of(self.stack, self.plane) if self.stack else PlaneGeometry()

    def plane_picture(self, pixels: Pixels) -> Pixels:
        """Return the inspected plane of a stack's values. A picture is returned as it is."""
        return self.plane.picture(self.stack, pixels).pixels if self.stack else pixels

    def with_mode_names(self, cores: Cores | None) -> Cores | None:
        """Return the cores of a stack, with its axes' names as the names of their modes.

        Folded cores, and cores of a picture or of one slice, are returned as they are.
        """
        if self.stack is None or cores is None or cores.folded:
            return cores
        axes, order = self.stack.axes, len(cores.shape)
        if order == 3 < len(axes) and cores.shape[2] in (1, 3):
            return cores
        return replace(
            cores, modes=(*axes, *(f"mode {k + 1}" for k in range(len(axes), order)))[:order]
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """The state of one picture's run at one step, or its result. A view draws from this.

    Attributes
    ----------
    subject : InspectedRun
        What stays the same through the run. Its `picture` is the truth where that is known, `given`
        is the input, and `missing` is the mask.
    pixels : (h, w, C) ndarray or None
        The restored picture, of which every `stride`-th row and column is kept.
    stride : int
        1, unless a replay has subsampled a large picture.
    detail : ndarray or None
        With a stride above 1, the area `modelled` at full resolution, if it is small.
    internals : Cores or None
        The cores and what else was learned. `cores` gives the same where they must exist.
    parts : tuple of Cores
        The same for the picture's other tiles. One that memory did not allow has no `learned`.
    borrowed : object or None
        Where the result's texture was copied from.
    curves : Curves or None
        The loss and the scores at each step.
    step : int or None
        The position along `curves`, or None for the result.
    phase : str
        The name of the stage that the solver is in.
    psnr : float
        The PSNR in dB, or NaN if there is no truth.
    beside : Snapshot or None
        Another run, which is drawn next to this one with the same choices.

    Examples
    --------
    >>> def draw(figure, snapshot, choices):
    ...     shapes = [core.shape for core in snapshot.cores.cores]
    ...     figure.text(figure.box, f"{snapshot.moment}: {shapes}")
    """

    subject: InspectedRun
    pixels: Pixels | None = None
    stride: int = 1
    detail: Pixels | None = None
    internals: Cores | None = None
    parts: tuple[Cores, ...] = ()
    borrowed: TextureOrigins | None = None
    curves: Curves | None = None
    step: int | None = None
    phase: str = ""
    psnr: float = math.nan
    beside: "Snapshot | None" = None

    @classmethod
    def of_frame(cls, subject: InspectedRun, frame: Frame) -> Self:
        """Return the snapshot of a live frame of a run that is still going."""
        measured = frame.curves.psnr[-1] if len(frame.curves.psnr) else math.nan
        return cls(
            subject=subject,
            pixels=subject.plane_picture(frame.pixels),
            internals=subject.with_mode_names(frame.internals),
            parts=frame.parts,
            curves=frame.curves,
            step=max(0, len(frame.curves.step) - 1),
            phase=frame.phase,
            psnr=frame.scores.psnr if frame.scores and math.isnan(measured) else float(measured),
        )

    @classmethod
    def of_result(cls, subject: InspectedRun, result: Result) -> Self:
        """Return the snapshot of a run's final result."""
        return cls(
            subject=subject,
            pixels=subject.plane_picture(result.pixels),
            internals=subject.with_mode_names(result.internals),
            parts=result.parts,
            borrowed=result.borrowed,
            curves=result.curves,
            psnr=result.scores.psnr if result.scores else math.nan,
        )

    @property
    def moment(self) -> str:
        """Return a label with the phase, the step and the PSNR, such as "step 12 · 18.3 dB"."""
        when = "result" if self.step is None else f"step {self.step:,}"
        quality = f"{self.psnr:.1f} dB" if math.isfinite(self.psnr) else ""
        return " · ".join(filter(None, (self.phase, when, quality)))

    @property
    def cores(self) -> Cores:
        """Return `internals`, for a caller that knows that the snapshot has cores."""
        assert self.internals is not None
        return self.internals

    @property
    def extent(self) -> Rect:
        """Return the rectangle that the cores describe, which may reach beyond the picture."""
        return Rect(*self.cores.origin, *self.cores.sides)

    @property
    def modelled(self) -> Rect:
        """Return the rectangle of the picture that the cores describe."""
        return self.extent.within(self.subject.picture.shape)

    def restored(self, area: Rect, most: int = KEPT_SIDE) -> Pixels:
        """Return the restored picture in `area`, subsampled to at most `most` pixels a side."""
        assert self.pixels is not None
        if self.detail is not None and area == self.modelled:
            return subsample(self.detail, most)
        step = math.ceil(max(area.height, area.width) / most)
        rows, columns = (np.arange(*each.indices(each.stop))[::step] for each in area.slices)
        return self.pixels[np.ix_(rows // self.stride, columns // self.stride)]

    def value_at(self, row: int, column: int) -> Pixels | None:
        """Return the channels of one restored pixel in `modelled`, or None if it was not kept."""
        if self.detail is not None:
            return self.detail[row - self.modelled.top, column - self.modelled.left]
        return self.pixels[row, column] if self.pixels is not None and self.stride == 1 else None

    def full_size(self) -> Pixels:
        """Return the restored picture at its full size, repeating pixels if it was subsampled."""
        assert self.pixels is not None
        height, width = self.subject.picture.shape[:2]
        if self.stride == 1:
            return self.pixels
        wide = self.pixels.repeat(self.stride, axis=1)[:, :width]
        return wide.repeat(self.stride, axis=0)[:height]

    def reduced(self) -> Self:
        """Return a copy for a replay to keep, with a large picture and long curves subsampled."""
        assert self.pixels is not None and self.curves is not None
        small = replace(self, curves=subsample_curves(self.curves))
        if (stride := math.ceil(max(self.pixels.shape[:2]) / KEPT_SIDE)) > 1:
            detail = self.pixels[self.modelled.slices] if self.internals else None
            fits = detail is not None and max(detail.shape[:2]) <= KEPT_SIDE
            small = replace(
                small,
                pixels=self.pixels[::stride, ::stride].copy(),
                stride=stride,
                detail=detail.copy() if detail is not None and fits else None,
            )
        return small


def subsample(pixels: NDArray, most: int) -> NDArray:
    """Return a view of every n-th row and column, so that no side is longer than `most`."""
    stride = math.ceil(max(pixels.shape[:2]) / most)
    return pixels[::stride, ::stride]


def subsample_curves(curves: Curves) -> Curves:
    """Return curves cut down to about `_KEPT_POINTS` points, with the first and the last."""
    if len(curves.step) <= _KEPT_POINTS:
        return curves
    measured = (np.flatnonzero(~np.isnan(c)) for c in (curves.step, curves.held_out, curves.psnr))
    kept = np.unique(np.concatenate([thinned_steps(each, _KEPT_POINTS // 3) for each in measured]))
    columns = {name: values[kept] for name, values in curves.columns.items()}
    return Curves(**columns, stretches=curves.stretches)
