"""The tool that marks a whole object with one click."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPolygonF

from ctn_gui.core.damage.objects import Prompt, Segment, object_mask
from ctn_gui.core.geometry.box import union
from ctn_gui.core.options import Option
from ctn_gui.document.edits.masks import paint_mask
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.model.objects import ObjectFinder
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Change, Gesture, Tool
from ctn_gui.gui.viewer.tools.marking import SUBTRACT

MARGIN = Option.of(
    "margin",
    0,
    "Pixels to mark around the object, beyond the usual margin. Raise it for fur, blur or a glow.",
    low=0,
    high=200,
    label="Extra margin",
)
_LEAST_DRAG = 6  # screen pixels in both directions; anything less is a click
_NEAR_CELLS = 4  # of the model's mask, within which two clicks mean the same place


@dataclass(frozen=True, eq=False)
class _MarkedObject:
    """The object that the latest clicks have marked, and that further clicks change."""

    segments: tuple[Segment, ...]
    before: Image  # without the object's marks
    stroke: Stroke  # its marks


# An object's segments, and the marked object whose place it takes, if any.
_Found = tuple[tuple[Segment, ...], _MarkedObject | None]


@dataclass(eq=False)
class SelectObject(Tool):
    """The tool that outlines the object under the pointer, and marks it on a click.

    A click is an edit like any other, so it waits for the embedding in the queue of edits.
    """

    name, title, key, icon = "object", "Select ob&ject", "Q", "selection-search"
    tip = "Click an object, or drag a box around it. Z takes another size. Alt or Ctrl subtracts."
    options = (MARGIN, SUBTRACT)
    takes_alt = deferred = True

    def __post_init__(self) -> None:
        self.finder = ObjectFinder(self.controller)
        # By the image's id and revision after each click, so that Undo goes back here too.
        self._marked: dict[tuple[str, str], _MarkedObject] = {}
        self._pointer: Point | None = None
        self._pointer_state = PointerState()
        self._size: int | None = None  # chosen with the key, for the object under the pointer
        self._drawn: tuple[object, QPainterPath] = None, QPainterPath()  # a segment and its size

    def hover(self, point: Point | None, pointer_state: PointerState) -> None:
        """Ask for the outline of the object under the pointer."""
        self._pointer = point
        if point:
            self._pointer_state, self.finder.over_result = pointer_state, pointer_state.over_result
        if not (point and (shown := self._outlined()) and shown.contains(point)):
            self._size = None
        image = self.controller.image
        if point is None or image is None or not self._is_inside(image, point):
            self.finder.hover(None)
        else:
            marked = self._marked_object(image) if self._subtracts(pointer_state) else None
            self.finder.hover(_sparing(Prompt((point,)), marked))

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Return an empty stroke, which erases if either Alt is held or Subtract is ticked."""
        return Stroke(self.controller.slicer_for(image).shape, self._subtracts(pointer_state))

    def edit(self, gesture: Gesture) -> Change | None:
        """Queue the search for the gesture's object, and return the edit that then marks it.

        For a repair, the search draws the gesture's stroke, and there is no edit of its own.
        """
        image, stroke = self.controller.image, gesture.stroke
        prompt = self._prompt_for(image, gesture.path) if image else None
        if image is None or prompt is None:
            return _unchanged
        part, size, self._size = self.finder.visible_part(image), self._size, None

        def find(marked: _MarkedObject | None) -> _Found:
            """Return the gesture's segment, after those of the object that it changes, if any."""
            new = self.finder.segment(part, _sparing(prompt, marked if stroke.erase else None))
            new = new if size is None or prompt.corners else replace(new, size=size)
            if marked and _touches(new, marked.stroke):
                return (*marked.segments, replace(new, subtracts=stroke.erase)), marked
            return (new,), None

        change = self._queue_search(image, stroke, find, gesture.repairs)
        self.hover(gesture.path[-1], gesture.pointer_state)
        return None if gesture.repairs else change

    def next_size(self) -> None:
        """Give the next of its three sizes to the object just marked, or to the outlined one."""
        image = self.controller.image
        marked = self._marked_object(image) if image else None
        if image and marked and self._points_at(marked.segments[-1]):
            segments = *marked.segments[:-1], marked.segments[-1].next_size()
            self._size = segments[-1].size
            stroke = _blank_like(marked.stroke)
            change = self._queue_search(image, stroke, lambda _: (segments, marked), repairs=False)
            self.controller.edit("Object size", change, box=lambda: stroke.box)
        elif shown := self._outlined():
            self._size = shown.next_size().size
        self.finder.changed.emit(None)

    def cancel(self) -> None:
        """Finish the marked object, so that the next click begins another."""
        self._marked, self._size = {}, None

    def outline(self, path: list[Point], pointer: Point | None) -> QPainterPath:
        """Return the dragged box, or else the outline of the object under the pointer."""
        shape = QPainterPath()
        if path and self._is_drag(path):
            shape.addRect(QRectF(QPointF(*path[0]), QPointF(*path[-1])).normalized())
        elif shown := self._outlined():
            if self._drawn[0] != (key := (self.finder.hovered, shown.size)):
                for line in shown.outlines():
                    shape.addPolygon(QPolygonF([QPointF(x, y) for x, y in line.tolist()]))
                self._drawn = key, shape
            return QPainterPath(self._drawn[1])
        return shape

    def _queue_search(
        self,
        image: Image,
        stroke: Stroke,
        find: Callable[[_MarkedObject | None], _Found],
        repairs: bool,
    ) -> Change:
        """Queue the job that finds an object and draws it, and return the edit that marks it.

        The job sets `stroke.box` to the box that changes. If it `repairs`, it draws in `stroke`.
        """
        session, extra = self.controller.session, int(self.settings["margin"])
        found: list[_MarkedObject] = []  # stays empty if the search fails or finds nothing
        continues = False

        def search() -> None:
            """Find the object, in the image as the edits before this one have left it."""
            nonlocal continues
            now = session.history.document.image(image.id) or image
            applies_run = stroke.on_result and session.state(now).unapplied_run
            latest = None if repairs or applies_run else self._marked_object(now, stroke)
            segments, marked = find(latest)
            continues = marked is not None
            marks = stroke if repairs else _blank_like(stroke)
            marks.erase = stroke.erase and not continues
            _draw(segments, extra, marks)
            if marked:
                stroke.box = union(marks.box, marked.stroke.box) if marked.stroke.box else marks.box
                found.append(_MarkedObject(segments, marked.before, marks))
            elif marks.box:
                stroke.box = marks.box
                found.append(_MarkedObject(segments, now, marks))

        def show(_: None) -> None:
            """Have the stroke drawn, or say that there is none."""
            self.finder.changed.emit(stroke.box)
            if not found:
                self.controller.notified.emit("No object was found there. Drag a box around it.")

        def change(base: Image) -> Image:
            """Return the image with the object's marks in the place of its earlier ones."""
            if not found:
                return base
            marked = found[0] if continues else replace(found[0], before=base)
            result = paint_mask(marked.before, marked.stroke)
            earlier = self._marked if continues else {}
            if not marked.stroke.erase:
                self._marked = earlier | {(result.id, result.revision): marked}
            return result

        job = Job("Selecting the object", Priority.STROKE)
        self.controller.edit_queue.submit(job, search, show, self.finder.report)
        return change

    def _marked_object(self, image: Image, stroke: Stroke | None = None) -> _MarkedObject | None:
        """Return the object that is the image's latest edit, in the stroke's or shown slice."""
        marked = self._marked.get((image.id, image.revision))
        if marked is None or image.picture.is_picture:
            return marked
        planes = stroke.planes if stroke else self.controller.slicer_for(image).planes
        same_reach = stroke is None or stroke.through == marked.stroke.through
        return marked if same_reach and marked.stroke.is_visible_in(planes) else None

    def _outlined(self) -> Segment | None:
        """Return the object under the pointer, in the size that the user has chosen."""
        hovered = self.finder.hovered
        return replace(hovered, size=self._size) if hovered and self._size is not None else hovered

    def _points_at(self, segment: Segment) -> bool:
        """Return whether the pointer has not yet gone on from a segment to something else."""
        pointer, prompt = self._pointer, segment.prompt
        if pointer is None or segment.contains(pointer):
            return True
        places = np.array(prompt.corners or prompt.on)
        reach = _LEAST_DRAG / self._pointer_state.zoom
        return bool(((places.min(0) - reach <= pointer) & (pointer <= places.max(0) + reach)).all())

    def _prompt_for(self, image: Image, path: list[Point]) -> Prompt | None:
        """Return the point of a click or the box of a drag, or None if it misses the picture."""
        if not self._is_drag(path):
            return Prompt((path[0],)) if self._is_inside(image, path[0]) else None
        size = self.controller.slicer_for(image).shape[1::-1]
        (left, top), (right, bottom) = np.sort([path[0], path[-1]], axis=0).clip(0, size).tolist()
        inside = left < right and top < bottom
        return Prompt(corners=((left, top), (right, bottom))) if inside else None

    def _is_drag(self, path: list[Point]) -> bool:
        """Return whether a gesture spans a box, and is no click with a slip of the hand."""
        shorter = np.abs(np.subtract(path[-1], path[0])).min()
        return bool(shorter * self._pointer_state.zoom >= _LEAST_DRAG)

    def _is_inside(self, image: Image, point: Point) -> bool:
        """Return whether a point lies on the picture in view."""
        height, width = self.controller.slicer_for(image).shape[:2]
        return 0 <= point[0] < width and 0 <= point[1] < height

    def _subtracts(self, pointer_state: PointerState) -> bool:
        """Return whether a click with these keys takes its object out of the mask."""
        return pointer_state.alt != self.settings["subtract"]


def _sparing(prompt: Prompt, marked: _MarkedObject | None) -> Prompt:
    """Return the prompt for a part to subtract, which spares the marked object's first click.

    A click near that one takes the whole object back, and so spares nothing.
    """
    if marked is None or not prompt.on:
        return prompt
    first = marked.segments[0]
    near = _NEAR_CELLS * first.cell.max()
    far = (point for point in first.prompt.on if math.dist(point, prompt.on[0]) > near)
    return replace(prompt, off=tuple(far))


def _touches(segment: Segment, stroke: Stroke) -> bool:
    """Return whether a segment overlaps a stroke's pixels."""
    if (box := stroke.box) is None:
        return False
    step = math.ceil(segment.cell.min())
    cover = stroke.cover[box][::step, ::step, 0]
    return bool((segment.sampled(box, (len(cover), cover.shape[1])) & cover).any())


def _draw(segments: tuple[Segment, ...], extra_margin: int, stroke: Stroke) -> None:
    """Draw an object, with its margin, into an empty stroke."""
    margin = extra_margin + max(each.margin for each in segments if not each.subtracts)
    if drawn := object_mask(segments, stroke.cover.shape, margin):
        box, inside = drawn
        stroke.cover[box], stroke.box = inside[..., None], box


def _blank_like(stroke: Stroke) -> Stroke:
    """Return an empty stroke that adds to the mask, on the same slices as another."""
    blank = Stroke(stroke.cover.shape)
    blank.planes, blank.through = stroke.planes, stroke.through
    return blank


def _unchanged(image: Image) -> Image:
    """Return the image as it is."""
    return image
