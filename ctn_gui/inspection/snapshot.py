"""One moment of one picture's run: everything that the views draw from."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.borrowing import Borrowed
from ctn_gui.core.cores import Cores
from ctn_gui.core.data import Data
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.core.planes import Plane
from ctn_gui.core.records import Curves, Frame, Result, thinned_steps
from ctn_gui.io.display import DisplayTransform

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

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def within(self, shape: tuple[int, ...]) -> "Rect":
        top, left = max(0, self.top), max(0, self.left)
        bottom, right = min(shape[0], self.top + self.height), min(shape[1], self.left + self.width)
        return Rect(top, left, max(0, bottom - top), max(0, right - left))

    def nearest(self, row: int, column: int) -> tuple[int, int]:
        """The pixel inside that is nearest to this one."""
        return (
            min(max(row, self.top), self.top + self.height - 1),
            min(max(column, self.left), self.left + self.width - 1),
        )

    def __str__(self) -> str:
        bottom, right = self.top + self.height - 1, self.left + self.width - 1
        return f"rows {self.top} to {bottom}, columns {self.left} to {right}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Inspected:
    """What stays the same through a run."""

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
        """If its arrays are those of a stack, what they hold in one plane of it."""
        if not data.is_stack:
            return self
        seen = replace(self, stack=data, plane=plane)
        missing = None if self.missing is None else plane.cut(data, self.missing)
        return replace(
            seen, picture=seen.shown(self.picture), given=seen.shown(self.given), missing=missing
        )

    def shown(self, pixels: Pixels) -> Pixels:
        return self.plane.picture(self.stack, pixels).pixels if self.stack else pixels

    def named(self, cores: Cores | None) -> Cores | None:
        """The cores of a stack, or of a tile or a slice of it, with the names of their modes."""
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
    subject: Inspected
    pixels: Pixels | None = None  # the restored picture: every `stride`-th row and column
    stride: int = 1
    detail: Pixels | None = None  # with a stride, `modelled` in full, if it is small
    internals: Cores | None = None
    borrowed: Borrowed | None = None
    curves: Curves | None = None
    step: int | None = None  # along `curves`; None for the result
    phase: str = ""
    psnr: float = math.nan
    beside: "Snapshot | None" = None  # another run, which is drawn with the same choices

    @classmethod
    def of_frame(cls, subject: Inspected, frame: Frame) -> Self:
        measured = frame.curves.psnr[-1] if len(frame.curves.psnr) else math.nan
        return cls(
            subject=subject,
            pixels=subject.shown(frame.pixels),
            internals=subject.named(frame.internals),
            curves=frame.curves,
            step=max(0, len(frame.curves.step) - 1),
            phase=frame.phase,
            psnr=frame.scores.psnr if frame.scores and math.isnan(measured) else float(measured),
        )

    @classmethod
    def of_result(cls, subject: Inspected, result: Result) -> Self:
        return cls(
            subject=subject,
            pixels=subject.shown(result.pixels),
            internals=subject.named(result.internals),
            borrowed=result.borrowed,
            curves=result.curves,
            psnr=result.scores.psnr if result.scores else math.nan,
        )

    @property
    def moment(self) -> str:
        """Such as "step 12 · 18.3 dB"."""
        when = "result" if self.step is None else f"step {self.step:,}"
        quality = f"{self.psnr:.1f} dB" if math.isfinite(self.psnr) else ""
        return " · ".join(filter(None, (self.phase, when, quality)))

    @property
    def cores(self) -> Cores:
        """`internals`, where there must be some."""
        assert self.internals is not None
        return self.internals

    @property
    def modelled(self) -> Rect:
        """The part of the picture that the cores describe."""
        shape = self.cores.shape
        height, width = (1 << len(shape) - 1,) * 2 if self.cores.folded else shape[:2]
        return Rect(*self.cores.origin, height, width).within(self.subject.picture.shape)

    def restored(self, area: Rect, most: int = KEPT_SIDE) -> Pixels:
        """The restored picture in `area`, thinned to at most `most` pixels a side."""
        assert self.pixels is not None
        if self.detail is not None and area == self.modelled:
            return thinned(self.detail, most)
        step = math.ceil(max(area.height, area.width) / most)
        rows, columns = (np.arange(*each.indices(each.stop))[::step] for each in area.slices)
        return self.pixels[np.ix_(rows // self.stride, columns // self.stride)]

    def value_at(self, row: int, column: int) -> Pixels | None:
        """One restored pixel of `modelled`, if it was kept."""
        if self.detail is not None:
            return self.detail[row - self.modelled.top, column - self.modelled.left]
        return self.pixels[row, column] if self.pixels is not None and self.stride == 1 else None

    def full_size(self) -> Pixels:
        """The restored picture in the subject's size, in blocks if it was thinned."""
        assert self.pixels is not None
        height, width = self.subject.picture.shape[:2]
        if self.stride == 1:
            return self.pixels
        wide = self.pixels.repeat(self.stride, axis=1)[:, :width]
        return wide.repeat(self.stride, axis=0)[:height]

    def reduced(self) -> Self:
        """A copy for a replay, which holds on to no large picture or curve."""
        assert self.pixels is not None and self.curves is not None
        small = replace(self, curves=thinned_curves(self.curves))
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


def thinned(pixels: NDArray, most: int) -> NDArray:
    """A view of every n-th row and column, at most `most` a side."""
    stride = math.ceil(max(pixels.shape[:2]) / most)
    return pixels[::stride, ::stride]


def thinned_curves(curves: Curves) -> Curves:
    """At most about `_KEPT_POINTS` of each curve's measured points, with the first and last."""
    if len(curves.step) <= _KEPT_POINTS:
        return curves
    measured = (np.flatnonzero(~np.isnan(c)) for c in (curves.step, curves.held_out, curves.psnr))
    kept = np.unique(np.concatenate([thinned_steps(each, _KEPT_POINTS // 3) for each in measured]))
    return Curves(**{each.name: getattr(curves, each.name)[kept] for each in fields(Curves)})
