"""The Restore page: the picture, with its panels around it."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from ctn_gui.document.model.document import View
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.features.restore.curves import CurvesPanel
from ctn_gui.gui.features.restore.images import ImagesPanel
from ctn_gui.gui.features.restore.runs import RunsPanel
from ctn_gui.gui.features.restore.steps import StepsPanel
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.shell.page import Cue, Page, Undo
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.settings import ToolSettings
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.viewer.viewer import MODES, Viewer
from ctn_gui.gui.widgets import ui


class RestorePage(Page):
    """The home page: the viewer and its tools, with the docks for images, runs and settings."""

    title, tip, icon = "Restore", "Damage, restore and look closely.", "image-outline"
    sides = ("left", "right", "bottom")

    def __init__(
        self,
        controller: Controller,
        shell: Shell,
        save: QAction,
        samples: QMenu,
        of_stacks: Sequence[QAction],
    ) -> None:
        super().__init__(controller)
        self._layout = layout = shell.layout
        self.tools = Toolbox(controller)
        self.tool_settings = ToolSettings(self.tools)
        self.viewer = viewer = Viewer(controller, self.tools)
        self.commands = commands = Commands(controller, shell, viewer, self.tools)
        self.images = ImagesPanel(controller, commands, samples)
        self.runs = RunsPanel(controller, commands, shell.run_context)
        self.curves = CurvesPanel(controller)
        self.steps = StepsPanel(controller, shell, commands, self.tools, save, of_stacks)
        strip = QToolBar("Tools", orientation=Qt.Orientation.Vertical, iconSize=QSize(18, 18))
        self.strip = strip
        self._list_tools()
        self.zoomed, self.clutter = viewer.views[0], [viewer.bar, strip]
        self._column = ui.column((viewer, 1), spacing=0)
        self.setLayout(ui.row(strip, (self._column, 1), spacing=2))
        layout.add_page(self)
        layout.add_dock("Images", self.images, "left")
        layout.add_dock("Runs", self.runs, "left")
        layout.add_dock("Curves", self.curves, "bottom")
        layout.add_dock("Settings", self.steps, "right")
        viewer.pointed.connect(shell.status.pointer.set_text)
        layout.changed.connect(self._enable_tool_settings)
        shell.key_held.connect(self._on_key)
        shell.activated.connect(
            lambda _: viewer.show_original(False)
        )  # the key's release goes elsewhere
        self._mode_chosen = self._in_experiment = self._without_runs = False
        viewer.mode_changed.connect(self._on_mode_changed)
        viewer.camera.changed.connect(self._store_view)
        controller.session_opened.connect(self._restore_view)
        controller.opened.connect(self._prepare_for_repair)
        controller.changed.connect(self._unfold_for_experiment)
        controller.changed.connect(self._list_tools)
        controller.changed.connect(self._close_empty_runs)
        self.tools.changed.connect(self._list_tools)
        controller.jobs.with_engine(self._show_engine_notices)

    def put_above(self, strip: QWidget) -> None:
        """Insert a widget above the viewer."""
        self._column.insertWidget(0, strip)

    def sizeHint(self) -> QSize:
        return QSize(780, 400)

    def targets(self) -> dict[str, QWidget]:
        """Return the picture views by their panes' titles, for a lesson to point at."""
        return {view.pane.title.lower(): view for view in self.viewer.views}

    def prepare_for_lesson(self) -> Undo:
        """Select the Pan tool, and return the functions that restore the tool and the view."""
        viewer, tool = self.viewer, self.tools.tool.name
        self.tools.select_tool("pan")
        mode = partial(viewer.set_mode, viewer.modes.value)
        return [mode, partial(self.tools.select_tool, tool), viewer.camera.fit]

    def apply_cue(self, cue: Cue) -> None:
        """Set the viewing mode, the centre and the zoom that a lesson's step asks for."""
        if cue.show.page == "restore":
            self.viewer.set_mode(cue.show.pictures)
        self.viewer.camera.aim(cue.show.row, cue.show.column, cue.show.zoom)

    def _list_tools(self) -> None:
        """Fill the strip of tools. An experiment leaves the retouching tools to their menu."""
        experiment = (image := self.controller.image) and image.experiment
        actions = [
            self.commands.tools[name]
            for name, tool in self.tools.tools.items()
            if not (experiment and tool.menu == "Retouch") or tool is self.tools.tool
        ]
        if actions != self.strip.actions():
            self.strip.clear()
            self.strip.addActions(actions)
            for action in actions:
                self.strip.widgetForAction(action).setAccessibleName(action.iconText())

    def _close_empty_runs(self) -> None:
        """Keep the list of runs closed for a repair, until the shown image has a run."""
        image, document = self.controller.image, self.controller.document
        empty = bool(image and not (image.experiment or document.runs_of(image)))
        if empty != self._without_runs:
            self._without_runs = empty
            self._layout.set_empty("Runs", empty)

    def _enable_tool_settings(self) -> None:
        """Disable the tool's settings on other pages, where Crop would cut to an unseen frame."""
        reason = None if self._layout.at_home else "Go to the Restore page first."
        ui.disable(self.tool_settings, reason)

    def _on_key(self, key: int, down: bool) -> None:
        """Show the original while O is held, and cancel strokes and repairs on Escape."""
        if key == Qt.Key.Key_O:
            self.viewer.show_original(down)
        elif key == Qt.Key.Key_Escape and down:
            self.tools.cancel()
            self.tools.stop_repairs()

    def _prepare_for_repair(self) -> None:
        """Set the page up for painting after the user opens a file: one view, and the brush.

        The lower panels are folded, unless the user has set them or a stack needs its spectrum.
        """
        if not self._layout.page.takes_pictures:
            self._layout.show_page(self.title)
            if not self.commands.folded_by_hand:
                self._layout.set_folded(not self.controller.on_stack)
            if not self._mode_chosen:
                self.viewer.set_mode("single")  # in which a result takes the picture's place
                self._mode_chosen = False
            if not self.tools.tool.draws:
                self.tools.select_tool("brush")

    def _unfold_for_experiment(self) -> None:
        """Bring back the lower panels and the side-by-side view when an experiment is shown.

        What the user has set by hand stays.
        """
        image = self.controller.image
        was, self._in_experiment = self._in_experiment, bool(image and image.experiment)
        if was or not self._in_experiment:
            return
        if self._layout.folded and not self.commands.folded_by_hand:
            self._layout.set_folded(False)
        if not self._mode_chosen:
            self.viewer.set_mode("side")
            self._mode_chosen = False

    def _on_mode_changed(self) -> None:
        """Note that the viewing mode has been chosen, and store the view in the session."""
        self._mode_chosen = True
        self._store_view()

    def _store_view(self) -> None:
        """Store the viewer's mode, centre and zoom in the session, for the project file."""
        camera, mode = self.viewer.camera, self.viewer.modes.value
        zoom = 0.0 if camera.fitted else self.viewer.views[0].zoom
        self.controller.session.view = View(mode, camera.centre.x(), camera.centre.y(), zoom)

    def _restore_view(self, view: View | None) -> None:
        """Set the viewer's mode, centre and zoom to those that a session stored."""
        if view and view.mode in MODES:
            self.viewer.set_mode(view.mode)
            self.viewer.camera.aim(view.y, view.x, view.zoom)
            image = self.controller.image
            if image and not (image.experiment or self.commands.folded_by_hand):
                self._layout.set_folded(not image.picture.is_stack)

    def _show_engine_notices(self, engine: Engine) -> None:
        """Show the faults of plugins and, only at the first start, the advice on devices.

        The About dialog repeats them.
        """
        sentences = list(engine.faults)
        if engine.advice and not QSettings().contains("advised"):
            QSettings().setValue("advised", True)
            sentences.append(engine.advice)
        if sentences:
            self.viewer.notice.show_text(
                " ".join([self.viewer.notice.label.text(), *sentences]).strip()
            )
