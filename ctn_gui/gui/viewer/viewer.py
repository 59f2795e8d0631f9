"""The picture area: linked views, the ways to compare them, and notices."""

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QHideEvent
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QWidget

from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.geometry.box import Box
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer.camera import Camera
from ctn_gui.gui.viewer.contrast_bar import ContrastBar
from ctn_gui.gui.viewer.layers import Reader
from ctn_gui.gui.viewer.legend import error_legend
from ctn_gui.gui.viewer.picture_view import Pane, PictureView
from ctn_gui.gui.viewer.scene import Scene
from ctn_gui.gui.viewer.slice_bar import SliceBar
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import LiveLabel, Notice, Segments

# Name, tooltip and icon.
MODES = {
    "side": ("Side by side", "The pictures next to each other.", "view-column-outline"),
    "single": ("Single", "One large view: the result if it is up to date.", "image-outline"),
    "slider": ("Before / after", "One view, with a slider to drag across it.", "compare"),
    "error": ("Error map", "Where the result differs, and by how much.", "gradient-horizontal"),
}


class Viewer(QWidget):
    """The Restore page's picture area: up to three linked views, with their bars."""

    pointed = Signal(str)  # the position and values under the cursor
    mode_changed = Signal(str)

    def __init__(self, controller: Controller, tools: Toolbox) -> None:
        super().__init__()
        self.camera = Camera(self)
        self.views = [PictureView(self.camera) for _ in range(3)]
        self.notice = Notice()
        self.slices = SliceBar(controller)
        self.contrast = ContrastBar(controller)
        self.modes = Segments("View", MODES)
        self._controller, self._tools = controller, tools
        self._scene = Scene(controller, tools)

        self._pointer: tuple[PictureView, int, int] | None = None  # with a row and a column
        self._peeking = False
        self._zoom = LiveLabel(Qt.AlignmentFlag.AlignRight)
        self._legend = error_legend()
        for button in self.modes.buttons.values():
            button.setMinimumWidth(32)  # the words give way in a narrow window
        self._bar = ui.row(self.modes, self._legend, self._zoom, margin=(0, 4, 0, 2), spacing=2)
        self.bar = ui.holder(self._bar)
        pictures = ui.row(*((view, 1) for view in self.views), spacing=4)
        self._pictures = ui.holder(pictures)
        self.setLayout(
            ui.column(self.bar, (self._pictures, 1), self.slices, self.contrast, spacing=0)
        )
        self.notice.float_over(self._pictures)
        for view in self.views:
            view.overlay, view.on_step = tools.paint_outline, controller.slices.step
            view.pressed.connect(self._on_pressed)
            view.dragged.connect(self._on_dragged)
            view.released.connect(self._on_released)
            view.hovered.connect(self._on_hovered)
            view.clicked.connect(controller.pixel_clicked)
        self.modes.chosen.connect(self.set_mode)
        self.camera.changed.connect(self._show_zoom)
        self.views[0].resized.connect(self._show_zoom)  # a fitted picture's zoom follows it
        self.camera.changed.connect(self._forget_pointer)
        self.mode_changed.connect(self._forget_pointer)
        tools.changed.connect(self.refresh)
        tools.stroked.connect(self._show_stroke)
        tools.outlined.connect(self._update_area)
        controller.part_outlined.connect(self._outline_part)
        controller.notified.connect(self.notice.show_text)
        controller.selection_changed.connect(self._show_notices)
        tools.changed.connect(self._apply_tool)
        for signal in (controller.changed, controller.preview_changed, controller.runner.frame):
            signal.connect(self.refresh)
        controller.runner.state_changed.connect(self.refresh)
        controller.slices.changed.connect(self.refresh)
        controller.slices.changed.connect(self._emit_pixel_readout)
        tools.pending_changed.connect(self.refresh)
        self._apply_tool()
        self.refresh()

    def add_buttons(self, *actions: QAction) -> None:
        """Add a button for each action to the bar above the pictures."""
        for action in actions:
            self._bar.addWidget(ui.action_button(action))

    def view(self, title: str) -> PictureView:
        """Return the view whose pane has this title, such as "Restored"."""
        return next(view for view in self.views if view.pane.title == title)

    def visible_box(self) -> Box | None:
        """Return the box of the picture that is in view, or None if none of it is."""
        view = self.views[0]
        area = view.transform().inverted()[0].mapRect(view.viewport).toAlignedRect()
        area &= QRect(QPoint(), self.camera.size)
        if area.isEmpty() or not view.isVisible():
            return None
        return slice(area.top(), area.bottom() + 1), slice(area.left(), area.right() + 1)

    def set_mode(self, mode: str) -> None:
        """Switch to the viewing mode "side", "single", "slider" or "error"."""
        self.modes.set_value(mode)
        self._legend.setVisible(mode == "error")
        self.refresh()
        self.mode_changed.emit(mode)

    def show_mask(self, shown: bool) -> None:
        """Show or hide the tint over the marked pixels."""
        self._scene.show_mask = shown
        self.refresh()

    def preview_edit(self, read: Reader | None) -> None:
        """Show the pixels that `read` gives in the place of the result, until None is given.

        Only the part in view is read.
        """
        self._scene.trial = read
        self.refresh()

    def show_original(self, held: bool) -> None:
        """Show the original in the place of the result while `held` is true."""
        self._peeking = held
        self.refresh()

    def refresh(self) -> None:
        """Build the panes for the present mode, and show each in its view."""
        panes, image = self._scene.panes(self.modes.value), self._controller.image
        self.camera.set_geometry(
            self._controller.slicer_for(image).geometry if image else PlaneGeometry()
        )
        if trial := self._scene.trial_pane():
            panes[-1] = trial
        if self._peeking:
            panes[-1] = self._scene.panes("original")[0]
        for view, pane in zip(self.views, [*panes, None, None], strict=False):
            view.setVisible(pane is not None)
            view.display(pane or Pane(""))
        self._show_zoom()

    def hideEvent(self, event: QHideEvent) -> None:
        """Clear the pixel readout, which would stay in the status bar under another page."""
        self._forget_pointer()

    def _show_zoom(self) -> None:
        """Write the zoom, as a percentage, in the bar above the pictures."""
        view = self.views[0]
        zoom = view.zoom * view.devicePixelRatioF()
        self._zoom.set_text(f"{zoom:.0%}  " if view.pane.layers else "")

    def _forget_pointer(self) -> None:
        """Clear the tool's outline and the pixel readout, when the picture has moved or gone."""
        self._tools.hover(None)
        self._pointer = None
        self.pointed.emit("")

    def _show_notices(self) -> None:
        """Show the notices of the shown run, or else of the shown image's file."""
        image, run = self._controller.image, self._controller.run
        notices = run.result.notices if run else image.picture.notices if image else ()
        self.notice.show_text(" ".join(notices))

    def _apply_tool(self) -> None:
        """Tell each view how the current tool uses the mouse, Alt and Enter."""
        tool = self._tools.tool
        for view in self.views:
            view.drawing, view.takes_alt = tool.draws, tool.takes_alt
            view.on_enter = tool.confirm if tool.confirms else None
            view.update()

    def _on_pressed(self, point: QPointF) -> None:
        """Begin the current tool's gesture at a point of the picture."""
        self._tools.press(
            point, self._sending_view.pointer_state, self._sending_view.pane.unapplied
        )

    def _on_dragged(self, point: QPointF) -> None:
        """Continue the current tool's gesture to a point of the picture."""
        self._tools.drag(point, self._sending_view.pointer_state.pressure)

    def _on_released(self, point: QPointF) -> None:
        """End the current tool's gesture at a point of the picture."""
        self._tools.release(point, self._sending_view.pointer_state.pressure)

    @property
    def _sending_view(self) -> PictureView:
        """Return the view that sent the signal which is being handled."""
        view = self.sender()
        assert isinstance(view, PictureView)
        return view

    def _show_stroke(self, box: Box) -> None:
        """Redraw the mask in a box that a stroke has changed, in every view."""
        self._scene.refresh_mask(box)
        self._update_area(_rectangle(box))

    def _outline_part(self, box: Box | None) -> None:
        """Outline the tile or patch that is inspected in every view, or nothing."""
        for view in self.views:
            view.set_outline(_rectangle(box) if box else None)

    def _update_area(self, area: QRectF) -> None:
        """Schedule a repaint of an area of the picture in every view."""
        for view in self.views:
            view.update_area(area)

    def _on_hovered(self, point: QPointF | None) -> None:
        """Move the tool's outline and the pixel readout to the point under the mouse."""
        view, size = self._sending_view, self.camera.size
        self._tools.hover(point, view.pointer_state)
        self._pointer = None
        if point is None:
            self.pointed.emit("")
            return
        # The space bar should pan the picture under the mouse, but typing is never interrupted.
        typing = isinstance(QApplication.focusWidget(), QAbstractSpinBox | QLineEdit)
        if not (typing or view.hasFocus()) and self.isActiveWindow():
            view.setFocus(Qt.FocusReason.MouseFocusReason)
        if not (0 <= point.x() < size.width() and 0 <= point.y() < size.height()):
            self.pointed.emit("")
            return
        self._pointer = view, int(point.y()), int(point.x())
        self._controller.slices.point_at(*self._pointer[1:])
        self._emit_pixel_readout()

    def _emit_pixel_readout(self) -> None:
        """Emit `pointed` with the position and the values of the pixel under the mouse."""
        if self._pointer is None or (image := self._controller.image) is None:
            return
        view, row, column = self._pointer
        plane = self._controller.slicer_for(image).slice_settings.plane
        text = "  ".join(wording.coordinates(image.picture, plane, (row, column)))
        if read := view.pane.read:
            values = read((slice(row, row + 1), slice(column, column + 1))).ravel().tolist()
            text += "  (" + ", ".join(f"{value:.5g}" for value in values) + ")"
        self.pointed.emit(text)


def _rectangle(box: Box) -> QRectF:
    """Return a box of rows and columns as a rectangle in picture coordinates."""
    rows, columns = box
    return QRectF(QPointF(columns.start, rows.start), QPointF(columns.stop, rows.stop))
