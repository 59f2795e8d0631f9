"""The current tool, and the strokes that are on their way into the document."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QPointF, Signal
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method, Task, default_algorithm
from ctn_gui.document.edits.masks import paint_mask
from ctn_gui.document.edits.repairs import repair_stroke
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools import TOOLS
from ctn_gui.gui.viewer.tools.base import Change, Gesture
from ctn_gui.gui.viewer.tools.marking import SIZE, Brush
from ctn_gui.gui.viewer.tools.retouching import PreviewedStroke


class Toolbox(QObject):
    """The tools and their settings. It turns the mouse's gestures into strokes and edits."""

    changed = Signal()  # the tool or one of its settings
    stroked = Signal(object)  # the Box in which `strokes` has changed
    pending_changed = Signal()  # `strokes` has gained or lost one
    outlined = Signal(object)  # the QRectF in which `paint_outline` draws something else

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.options = {option.name: option for tool in TOOLS for option in tool.options}
        self.settings = {name: option.default for name, option in self.options.items()}
        self.tools = {tool.name: tool(controller, self.settings) for tool in TOOLS}
        self.tool = self.tools[TOOLS[0].name]
        self.repair_as_i_paint = False
        self.through = False  # a stroke on a stack marks all of its slices
        self.strokes: list[Stroke] = []  # being drawn, or waiting for their edit
        self._last_repair: tuple[Stroke, int] | None = None
        self._controller = controller
        self._gesture: Gesture | None = None
        self._repairs: dict[Stroke, Job] = {}
        self._pointer: Point | None = None
        self._pointer_state = PointerState()
        self._last_end: Point | None = None  # of a stroke, where a straight line would start
        self._outline = QPainterPath()
        self._image_id: str | None = None
        controller.selection_changed.connect(self._on_image_changed)
        controller.slices.changed.connect(self._on_plane_changed)

    @property
    def repairing(self) -> bool:
        """Return whether a stroke on the shown image is repaired at once, and not just marked."""
        image = self._controller.image
        return self.repair_as_i_paint and not (
            image and (image.experiment or image.picture.is_stack)
        )

    @property
    def last_repair(self) -> tuple[Stroke, int] | None:
        """The shown image's last repaired stroke, and the number of the first run after it."""
        image = self._controller.image
        # The menus ask as soon as another image is shown, before the tools have been told.
        return self._last_repair if image and image.id == self._image_id else None

    def why_unavailable(self, name: str) -> str | None:
        """Return why the tool of this name cannot be used on the shown image, or None."""
        unfit = self.tools[name].pictures_only and self._controller.on_stack
        return self._controller.why_no_picture() if unfit else None

    def select_tool(self, name: str) -> None:
        """Make the tool of this name the current one, if it can be used on the shown image."""
        if name != self.tool.name and not self.why_unavailable(name):
            self.cancel()
            self.tool = self.tools[name]
        self.configure()

    def configure(self, **settings: Value) -> None:
        """Change some of the tools' settings, and emit `changed`."""
        self.settings.update(settings)
        self._update_outline()
        self.changed.emit()

    def set_repairing(self, on: bool) -> None:
        """Turn "Repair as I paint" on or off."""
        self.repair_as_i_paint = on
        self.changed.emit()

    def set_through(self, through: bool) -> None:
        """Choose whether a stroke on a stack marks all slices, or only the one in view."""
        self.through = through
        self.changed.emit()

    def resize_brush(self, direction: int) -> None:
        """Make the brush a fifth larger (`direction` 1) or smaller (-1)."""
        size = int(self.settings["size"])
        size += direction * max(1, round(size / 5))
        self.configure(size=int(min(max(size, 1), SIZE.high or size)))

    def hover(self, point: QPointF | None, pointer_state: PointerState | None = None) -> None:
        """Move the tool's outline to the pointer, or hide it with None."""
        self._pointer_state = pointer_state or PointerState()
        self._pointer = None if point is None else (point.x(), point.y())
        if not self._gesture:
            self.tool.hover(self._pointer, self._pointer_state)
        self._update_outline()

    def redraw(self, box: Box | None) -> None:
        """Show what a tool's job has made: its outline, and perhaps a box of a pending stroke."""
        if box:
            self.stroked.emit(box)
        self._update_outline()

    def press(self, point: QPointF, pointer_state: PointerState, on_result: bool = False) -> None:
        """Begin a gesture with the current tool at a point of the picture.

        The stroke builds on the result if it is drawn on that (`on_result`), or is itself a repair.
        """
        self.hover(point, pointer_state)
        image, start = self._controller.image, self._line_start or (point.x(), point.y())
        if image and (stroke := self.tool.press(image, start, pointer_state)):
            # Marks to erase, and sources to try again with, belong to the working image.
            builds = stroke.marks == "missing" and not stroke.erase
            stroke.on_result |= (on_result or self.repairing) and builds
            if image.picture.is_stack:
                slicer = self._controller.slicer_for(image)
                stroke.planes, stroke.pixel_size = slicer.planes, slicer.geometry.pixel_size
                stroke.through = self.through
                self._controller.slices.hold()
            self._gesture = Gesture(stroke, [start], pointer_state)
            self.show_stroke(stroke)
            self.drag(point, pointer_state.pressure)
        else:
            self._last_end = None
            self._update_outline()

    def drag(self, point: QPointF, pressure: float = 1.0) -> None:
        """Extend the gesture in progress to a point of the picture."""
        if gesture := self._gesture:
            gesture.pointer_state = replace(gesture.pointer_state, pressure=pressure)
            gesture.path.append((point.x(), point.y()))
            if box := self.tool.drag(gesture):
                self.stroked.emit(box)
            self._update_outline()

    def release(self, point: QPointF, pressure: float = 1.0) -> None:
        """End the gesture at a point, and turn its stroke into an edit or a repair."""
        self.drag(point, pressure)
        gesture, self._gesture = self._gesture, None
        if gesture is None:
            return
        self._last_end = gesture.path[-1] if self.tool.joins else None
        if box := self.tool.release(gesture):
            self.stroked.emit(box)
        self.configure(**self.tool.adjustments(gesture))
        stroke = gesture.stroke
        if stroke.box is None and not self.tool.deferred:
            self.remove_stroke(stroke)
            return
        gesture.repairs = self.repairing and not stroke.erase
        own = self.tool.edit(gesture)
        if gesture.repairs and not own:
            self.repair(stroke, self._controller.document.method)
            return
        self._controller.edit(
            self.tool.name.capitalize(),
            own or partial(paint_mask, stroke=stroke),
            box=(lambda: stroke.box) if stroke.marks == "missing" else None,
            on_result=stroke.on_result,
            then=partial(self.remove_stroke, stroke),
        )

    def repair(self, stroke: Stroke, method: Method, first: Change | None = None) -> None:
        """Start filling in the pixels under a stroke, as one undo step with the edit `first`."""
        controller = self._controller
        if stroke not in self.strokes:
            self.show_stroke(stroke)
        job = self._repairs[stroke] = Job("Repair stroke", Priority.STROKE)
        self._last_repair = stroke, controller.document.next_number
        change = partial(repair_stroke, stroke=stroke, restore=partial(_fill_quickly, method, job))
        retire = partial(self.remove_stroke, stroke)
        if first:
            controller.edit(job, lambda image: change(first(image)), on_result=True, then=retire)
            return
        controller.edit(job, change, box=lambda: stroke.box, on_result=True, then=retire)

    def cancel(self) -> None:
        """Drop the gesture in progress, and what the tool has not confirmed."""
        gesture, self._gesture = self._gesture, None
        if gesture:
            self.remove_stroke(gesture.stroke)
        self.tool.cancel()
        unconfirmed = self.tool.options if self.tool.confirms else ()
        self.configure(**{option.name: option.default for option in unconfirmed})

    def stop_repairs(self) -> None:
        """Drop the strokes that are still waiting for their repair."""
        for job in self._repairs.values():
            job.stop()

    def paint_outline(self, painter: QPainter) -> None:
        """Draw the pending paint, the tool's preview and its outline, in picture coordinates."""
        for stroke in self.strokes:
            if isinstance(stroke, PreviewedStroke):
                stroke.paint(painter)
        if (
            not self._pointer_state.alt or self.tool.confirms
        ):  # a source is chosen by what lies under it
            self.tool.paint(painter, self._gesture.path if self._gesture else [], self._pointer)
        for colour, width in ((QColor(0, 0, 0, 160), 3), (QColor("white"), 1)):
            pen = QPen(colour, width * painter.device().devicePixelRatioF())
            pen.setCosmetic(True)
            painter.strokePath(self._outline, pen)

    def show_stroke(self, stroke: Stroke) -> None:
        """Draw a stroke as part of the mask, until `remove_stroke` is called for it."""
        self.strokes.append(stroke)
        self._emit_stroke_changed(stroke)

    def remove_stroke(self, stroke: Stroke) -> None:
        """Stop drawing a pending stroke, because its edit is made or dropped."""
        self._repairs.pop(stroke, None)
        if stroke in self.strokes:
            self.strokes.remove(stroke)
            self._emit_stroke_changed(stroke)

    @property
    def _line_start(self) -> Point | None:
        """Return where a Shift-click's straight line would start, or None if there is none."""
        straight = self._pointer_state.shift and not self._pointer_state.alt and self.tool.joins
        return self._last_end if straight and not self._gesture else None

    def _emit_stroke_changed(self, stroke: Stroke) -> None:
        """Tell the views that a pending stroke was added or removed."""
        if stroke.box:
            self.stroked.emit(stroke.box)
        self.pending_changed.emit()

    def _update_outline(self) -> None:
        """Rebuild the tool's outline, and have its old and its new area repainted."""
        path = self._gesture.path if self._gesture else []
        old, self._outline = self._outline, self.tool.outline(path, self._pointer)
        if self._pointer and (start := self._line_start):
            self._outline.moveTo(*start)
            self._outline.lineTo(*self._pointer)
        for shape in (old, self._outline):
            if not shape.isEmpty():
                self.outlined.emit(shape.boundingRect())

    def _on_image_changed(self) -> None:
        """Drop the gesture and the pending strokes when another image is shown."""
        image = self._controller.image
        if image is None or image.id != self._image_id:
            self._image_id = image.id if image else None
            self._gesture, left = None, list(self.strokes)
            self.strokes.clear()
            for stroke in left:
                self._emit_stroke_changed(stroke)
            self._last_end = self._last_repair = None
            self.cancel()
            if self.why_unavailable(self.tool.name):
                self.select_tool(Brush.name)

    def _on_plane_changed(self) -> None:
        """End the gesture in progress if its slice has gone out of view."""
        gesture, image = self._gesture, self._controller.image
        if (
            gesture
            and image
            and not gesture.stroke.is_visible_in(self._controller.slicer_for(image).planes)
        ):
            self.release(QPointF(*gesture.path[-1]))


def _fill_quickly(chosen: Method, job: Job, task: Task) -> Pixels | None:
    """Restore a stroke's task with the default algorithm at its fast effort.

    Returns the pixels, or None if the job was stopped. A few options of `chosen` are kept, if it is
    that algorithm.
    """
    from ctn_gui.engine.run.driver import run

    options = chosen.options if chosen.algorithm == default_algorithm(for_stacks=False) else {}
    kept = {
        name: options[name]
        for name in ("rank", "texture", "seed", "device", "weights")
        if name in options
    }
    (result,) = run(
        [task], Method(default_algorithm(for_stacks=False), {**kept, "effort": "fast"}), job
    )
    return None if job.stopped else result.pixels
