"""A mask of a long stack whose marks hold for ranges of frames or slices."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from ctn_gui.core.data.data import TIME, Data
from ctn_gui.core.data.pixels import Missing, mask_union
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box, lengths, part_of


@dataclass(frozen=True, eq=False)
class MaskSpan:
    """The marks of the slices from `start` to before `stop`."""

    start: int
    stop: int
    missing: Missing  # with the stack's axes, and a length of 1 along that of the slices


@dataclass(frozen=True, eq=False)
class RangedMask:
    """A stack's mask, as spans along one axis. Its size does not depend on the stack's length."""

    axis: int
    spans: tuple[MaskSpan, ...] = ()  # in order, without overlap, and each with some marks

    @classmethod
    def of(cls, stack: Data, masks: Iterable[tuple[range, Missing]]) -> Self:
        """Join masks that each hold for a range along the stack's `frame_axis`.

        Raise an InputError if a range is not in the stack, or a mask differs from frame to frame.
        """
        if not stack.further_axes:
            raise InputError("A range of frames is for a stack, and this is one picture.")
        joined = cls(frame_axis(stack))
        count = stack.pixels.shape[joined.axis]
        for frames, missing in masks:
            if frames.step != 1 or not 0 <= frames.start < frames.stop <= count:
                raise InputError(f"A mask's range must be a run of the stack's {count} frames.")
            if missing.shape[joined.axis] > 1:
                raise InputError("A mask for a range of frames must be one picture.")
            joined = joined.painted(frames.start, frames.stop, missing)
        return joined

    def part(self, box: Box) -> Missing | None:
        """Return the mask of a box that has all the stack's axes, or None if it has no marks."""
        first, last = box[self.axis].start, box[self.axis].stop
        spans = (each for each in self.spans if each.start < last and each.stop > first)
        marks = [(each, cut) for each in spans if (cut := part_of(each.missing, box)).any()]
        if not marks:
            return None
        if marks[0][0].start <= first and marks[0][0].stop >= last:
            return marks[0][1]
        shape = list(np.broadcast_shapes(*(cut.shape for _, cut in marks)))
        shape[self.axis] = lengths(box)[self.axis]
        missing = np.zeros(shape, bool)
        for span, cut in marks:
            within = slice(max(0, span.start - first), span.stop - first)
            missing[(*[slice(None)] * self.axis, within)] = cut
        return missing

    def painted(self, start: int, stop: int, marks: Missing, *, erase: bool = False) -> Self:
        """Return the mask with `marks` added to, or erased from, a range of the slices."""
        near = [each for each in self.spans if each.stop >= start and each.start <= stop]
        edges = sorted({start, stop, *(edge for each in near for edge in (each.start, each.stop))})
        spans: list[MaskSpan] = []
        for first, last in pairwise(edges):
            missing = next((s.missing for s in near if s.start <= first < s.stop), None)
            if start <= first < stop and not erase:
                missing = mask_union(missing, marks)
            elif start <= first < stop and missing is not None:
                missing = missing & ~marks
            if missing is None or not missing.any():
                continue
            if spans and spans[-1].stop == first and np.array_equal(spans[-1].missing, missing):
                first = spans.pop().start
            spans.append(MaskSpan(first, last, missing))
        before = (each for each in self.spans if each.stop < start)
        return replace(self, spans=(*before, *spans, *(s for s in self.spans if s.start > stop)))

    def ranges(self) -> list[range]:
        """Return the unbroken runs of slices that have any marks."""
        found: list[range] = []
        for span in self.spans:
            start = found.pop().start if found and found[-1].stop == span.start else span.start
            found.append(range(start, span.stop))
        return found


def frame_axis(stack: Data) -> int:
    """Return the number of the axis that ranges count along: time, or else the longest further."""
    further = stack.further_axes
    return stack.axes.index(
        TIME if further.get(TIME, 0) > 1 else max(further, key=further.__getitem__)
    )
