"""What a feature gets of the window, and the commands that every page has."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QSettings
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QWidget

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.layout import Layout
from ctn_gui.gui.shell.menus import Menus
from ctn_gui.gui.shell.presentation import Presentation
from ctn_gui.gui.shell.status import StatusBar
from ctn_gui.gui.shell.toolbar import Toolbar
from ctn_gui.gui.shell.window import MainWindow
from ctn_gui.gui.viewer.picture_view import ZOOM_STEP, PictureView
from ctn_gui.gui.widgets import messages, theme

# Text, tooltip, keys and icon.
_ZOOMS: dict[tuple[str, str, str, str], Callable[[PictureView], None]] = {
    ("Zoom &out", "Zoom out.", "Ctrl+-; -", "magnify-minus-outline"): (
        lambda view: view.zoom_by(1 / ZOOM_STEP)
    ),
    ("Zoom &in", "Zoom in.", "Ctrl++; Ctrl+=; +; =", "magnify-plus-outline"): (
        lambda view: view.zoom_by(ZOOM_STEP)
    ),
    ("&Fit", "Fit the whole picture.", "Ctrl+0", "fit-to-screen-outline"): PictureView.fit,
    ("&Actual size", "One picture pixel to a screen pixel.", "Ctrl+1", "numeric-1-box-outline"): (
        PictureView.actual_size
    ),
}


class Shell(QObject):
    """A feature's access to the window: its menus, toolbar, status bar, pages and signals."""

    def __init__(self, window: MainWindow, controller: Controller) -> None:
        super().__init__(window)
        theme.theme().choose(str(QSettings().value("theme", "system")))
        self._window, self._controller = window, controller
        self.dialog_parent: QWidget = window
        self.closing, self.closed, self.close = window.closing, window.closed, window.close
        self.dropped, self.key_held = window.dropped, window.key_held
        self.activated = window.activated
        self.menus = Menus(window)
        self.run_context = self.menus.detached()  # what a right click on a run offers
        self.toolbar, self.status = Toolbar(), StatusBar(controller)
        window.addToolBar(self.toolbar)
        window.setStatusBar(self.status)
        self.layout = Layout(window, self.toolbar)
        self._presentation = Presentation(window, self.layout, self.menus.detached())
        self.present = self._presentation.action
        self._run_handlers: list[Callable[[], bool]] = []
        self._add_commands()
        controller.failed.connect(self._show_failure)
        window.closed.connect(self._shut_down)

    def add_run_handler(self, taker: Callable[[], bool]) -> None:
        """Register a function that is called before the page's own when Run is pressed.

        If it returns True, it has handled the command, and the page is not asked.
        """
        self._run_handlers.append(taker)

    def finish_setup(self) -> None:
        """Add the last menu entries and restore the layout, after all features are made."""
        controller, layout, view = self._controller, self.layout, self.menus["View"]
        self.menus["File"].addSeparator()
        self.menus["File"].add("&Quit", "Close the window.", self.close, keys="Ctrl+Q")
        view.addActions(self.zooms)
        view.addSeparator()
        pages = view.submenu("Pa&ge")
        for number, (title, page) in enumerate(layout.pages.items(), 1):
            show = partial(layout.show_page, title)
            pages.add(title, page.tip, show, keys=f"Alt+{number}", icon=page.icon)
        view.submenu("&Panels").addActions([d.toggleViewAction() for d in layout.docks.values()])
        view.add("&Reset layout", "Put the panels back as they first were.", layout.reset)
        entries = {name: (f"&{name.title()}", tip, "", "") for name, tip in theme.CHOICES.items()}
        themes = view.submenu("&Theme").add_choice(entries, self._choose_theme)
        themes[theme.theme().choice].setChecked(True)
        view.addAction(self.present)
        layout.restore_saved()
        for signal in (controller.changed, controller.runner.state_changed, layout.changed):
            signal.connect(self._refresh)
        controller.jobs.engine_loaded.connect(self._refresh)
        self._refresh()

    def _add_commands(self) -> None:
        """Create the commands of every page: Undo, Redo, Run, Pause, Step, Stop and zoom."""
        controller, runner = self._controller, self._controller.runner
        add, undo_keys = self.menus["Edit"].add, QKeySequence.StandardKey.Undo
        why, tip = partial(self._why_no_history, "undo"), "Undo this picture's last edit."
        self.undo = add("&Undo", tip, controller.undo, why, keys=undo_keys, icon="undo")
        why, keys = partial(self._why_no_history, "redo"), "Ctrl+Shift+Z; Ctrl+Y"
        self.redo = add("&Redo", "Do it again.", controller.redo, why, keys=keys, icon="redo")

        def why_idle() -> str | None:
            return None if runner.running else "Nothing is running."

        def why_paused() -> str | None:
            return "The run is paused." if runner.paused else None

        def why_no_work() -> str | None:
            return None if runner.running else controller.why_no_image()

        def why_running() -> str | None:
            return None if runner.paused else controller.why_busy()

        add, tip = self.menus["Run"].add, "Restore the selected pictures."
        self.run = add(
            "&Run", tip, self._run, why_running, why_no_work, keys="Ctrl+R; F5", icon="play"
        )
        tip = "Pause the run."
        self.pause = add("&Pause", tip, runner.pause, why_idle, why_paused, keys="F6", icon="pause")
        tip = "Take one step, then pause."
        self.step = add("S&tep", tip, self._step, why_no_work, keys="F7", icon="step-forward")
        tip = "Stop, and keep the result so far."
        self.stop = add("&Stop", tip, runner.stop, why_idle, keys="Ctrl+.; F8", icon="stop")
        add = self.menus.detached().add
        self.zooms = [
            add(text, tip, partial(self._zoom, act), self._why_no_zoom, keys=keys, icon=icon)
            for (text, tip, keys, icon), act in _ZOOMS.items()
        ]

    def _why_no_history(self, verb: str) -> str | None:
        """Return why "undo" or "redo" is disabled for the shown picture, or None."""
        session = self._controller.session
        label = session.undo_label if verb == "undo" else session.redo_label
        return None if label else f"There is nothing to {verb} on this picture."

    def _why_no_zoom(self) -> str | None:
        """Return why the zoom commands are disabled on this page, or None."""
        return None if self.layout.page.zoomed else "This page has no picture to zoom."

    def _zoom(self, act: Callable[[PictureView], None]) -> None:
        """Apply a zoom command to the shown page's picture view, if it has one."""
        if view := self.layout.page.zoomed:
            act(view)

    def _run(self) -> None:
        """Handle the Run command: resume a paused run, or let a handler or the page start one."""
        _finish_typing()
        if self._controller.runner.paused:
            self._controller.runner.resume()
        elif not any(take() for take in self._run_handlers):
            self._controller.when_idle(self.layout.page.run)

    def _step(self) -> None:
        """Handle the Step command: take one step of the run, or start a run that is paused."""
        _finish_typing()
        if self._controller.runner.running:
            self._controller.runner.step()
        else:
            self._controller.when_idle(partial(self._controller.start_run, paused=True))

    def _choose_theme(self, choice: str) -> None:
        """Switch to the "system", "light" or "dark" theme, and store the choice."""
        QSettings().setValue("theme", choice)
        theme.theme().choose(choice)

    def _refresh(self) -> None:
        """Update the window's title, the texts of Run, Undo and Redo, and what is enabled."""
        session, image = self._controller.session, self._controller.image
        name = session.path.name if session.path else image.name if image else "No picture"
        self._window.setWindowTitle(name.replace("[*]", "[\u200b*]") + "[*]")
        self._window.setWindowModified(session.unsaved)
        self.run.setText("&Resume" if self._controller.runner.paused else "&Run")
        for action, verb, label in (
            (self.undo, "Undo", session.undo_label),
            (self.redo, "Redo", session.redo_label),
        ):
            action.setIconText(verb)
            action.setText(f"&{verb} {messages.menu_text(label or '').lower()}".strip())
        self.menus.refresh()

    def _show_failure(self, title: str, error: BaseException | str) -> None:
        """Show an error in a message box over the window."""
        messages.show_error(self._window, title, error)

    def _shut_down(self) -> None:
        """Save the layout, and stop all runs and jobs, when the window has closed."""
        self._presentation.end()
        self.layout.save()
        self._controller.runner.stop_and_wait(keep=False)
        self._controller.jobs.close()


def _finish_typing() -> None:
    """Commit the text in the focused field, so that a number typed before a shortcut counts."""
    editor = QApplication.focusWidget()
    if isinstance(editor, QAbstractSpinBox):
        editor.interpretText()
    elif isinstance(editor, QLineEdit):
        editor.editingFinished.emit()
