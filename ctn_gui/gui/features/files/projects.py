"""Opening and saving projects, and asking before work is dropped."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QCloseEvent

from ctn_gui.document.export import file_name
from ctn_gui.document.model.document import Document
from ctn_gui.document.project_file.archive import (
    SUFFIX,
    ChangedOnDisk,
    file_fingerprint,
    load_project,
    same_file,
    save_project,
)
from ctn_gui.document.session import Session
from ctn_gui.gui.features.files import recent
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.file_dialogs import choose_destination

Then = Callable[[], object]

_SAVE_AS = "Save as…"


class Projects(QObject):
    """The commands that create, open and save projects, and that guard unsaved work."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        super().__init__(controller)
        self._window, self._controller, self._close = shell.dialog_parent, controller, shell.close
        self._may_close = False
        shell.closing.connect(self._on_closing)
        shell.activated.connect(lambda _: controller.when_idle(self.check_file))

    @property
    def nothing_to_lose(self) -> bool:
        """Return whether the window can close without losing work, a run or an edit."""
        controller, session = self._controller, self._controller.session
        if controller.edit_queue.busy or controller.runner.running or session.scratch:
            return False
        self.check_file()
        return not session.unsaved

    def close_without_asking(self) -> None:
        """Close the window, without the question about unsaved work."""
        self._may_close = True
        QTimer.singleShot(0, self, self._close)

    def check_file(self) -> None:
        """Count the work as unsaved if its file has changed or vanished."""
        session = self._controller.own_session
        was_lost = session.file_lost
        session.check_file()
        if session.file_lost != was_lost:
            self._controller.changed.emit()

    def confirm_leaving(self, then: Then) -> None:
        """Call `then` once the work is saved, or the user has agreed to discard it."""
        self._controller.when_idle(partial(self._ask_to_leave, then))

    def new(self) -> None:
        """Start an empty project with the same methods, after asking about unsaved work."""
        old = self._controller.own_session
        new = Document(method=old.own_method, stack_method=old.history.document.stack_method)
        self.confirm_leaving(lambda: self._switch_to(Session(new)))

    def open(self, path: Path) -> None:
        """Open a project file in the place of the present work, after asking about that.

        The file is read first, so that nobody gives up their work for a file that cannot be opened.
        """

        def read() -> Session:
            """Return a session of the project file, with the file's fingerprint."""
            fingerprint = file_fingerprint(
                path
            )  # first, so that a change during the reading is noticed later
            return Session(load_project(path), path.absolute(), fingerprint)

        def enter(session: Session) -> None:
            """Switch to the session that was read, or read again if the file has changed since."""
            if (
                file_fingerprint(path) != session.fingerprint
            ):  # the work in hand was just saved over it
                self.open(path)
            else:
                recent.add(path)
                self._switch_to(session)

        self._controller.edit_queue.submit(
            "Opening", read, lambda session: self.confirm_leaving(partial(enter, session))
        )

    def save(self, ask_where: bool = False, then: Then | None = None) -> None:
        """Save the project, asking for a path if it has none or `ask_where`. Then call `then`."""
        session, image = self._controller.session, self._controller.image
        path = session.path
        if path is None or ask_where:
            suggestion = path or (file_name(image).stem if image else "Untitled") + SUFFIX
            if path and session.file_lost and path.exists():
                suggestion = path.with_stem(f"{path.stem}-copy")
            kinds = {"CTN Workbench project": [SUFFIX]}
            path = choose_destination(self._window, "Save project", suggestion, kinds)
        if path is not None:
            self._write_project(session, path, then)

    def _on_closing(self, event: QCloseEvent) -> None:
        """Refuse to close the window while work is unsaved, and ask the user about it."""
        if not (self._may_close or self.nothing_to_lose):
            event.ignore()
            self.confirm_leaving(self.close_without_asking)

    def _write_project(
        self, session: Session, path: Path, then: Then | None, force: bool = False
    ) -> None:
        """Save a session in the background, and call `then` on success.

        Unless `force`, it asks before replacing a file that has changed on disk.
        """

        def write() -> tuple[str, Document]:
            """Write the project file, and return its fingerprint and the saved document."""
            document = session.document_to_save()
            expected = session.fingerprint if same_file(path, session.path) and not force else None
            if (
                expected is not None and file_fingerprint(path) != expected
            ):  # its folder may be gone too
                raise ChangedOnDisk(_describe_lost_file(path))
            return save_project(path, document, overwrite=True, expected=expected), document

        def saved(written: tuple[str, Document]) -> None:
            """Record the save in the session and in the recent files."""
            session.record_save(path, *written)
            recent.add(path)
            self._controller.changed.emit()
            if large := [each.excerpt.path for each in written[1].images if each.excerpt]:
                self._controller.notified.emit(
                    f"The project refers to {', '.join(large)}. It holds the marks, and only the"
                    " few slices that are in memory."
                )
            if then:
                then()

        def failed(error: Exception) -> None:
            """Report an error, or ask what to do about a file that has changed on disk."""
            if not isinstance(error, ChangedOnDisk):
                self._controller.jobs.report_failure("Saving", error)
                return
            self.check_file()
            text, anyway = "It was moved or deleted.", "Save it there again"
            if path.exists():
                text = "Another window or program has written it. Replacing it loses that work."
                anyway = "Replace"
            answer = messages.ask(self._window, _describe_lost_file(path), text, _SAVE_AS, anyway)
            if answer == _SAVE_AS:
                self.save(ask_where=True, then=then)
            elif answer:
                self._write_project(session, path, then, force=True)

        self._controller.edit_queue.submit("Saving", write, saved, failed)

    def _ask_to_leave(self, then: Then) -> None:
        """Ask to save or discard unsaved work or a run, and call `then` unless cancelled."""
        controller = self._controller
        if controller.session.scratch:  # first, as a lesson hands back what the student made in it
            controller.runner.stop_and_wait(keep=True)
            controller.close_scratch()
        self.check_file()
        session, running = controller.session, controller.runner.running
        if not (session.unsaved or running):
            then()
            return
        path, keep = session.path, "Save"
        text = "Otherwise its masks, repairs and runs are lost. Saved pictures are not affected."
        title = f"Save the changes to {path.name}?" if path else "Save this work as a project?"
        if path and session.file_lost:
            title, keep = _describe_lost_file(path), _SAVE_AS
            text = "This window's pictures and runs may now exist nowhere else."
        if running:
            text += "\n\nA run is in progress. Saving stops it, and keeps its result so far."
        answer = messages.ask(self._window, title, text, keep, "Discard")
        if answer == keep:
            controller.runner.stop_and_wait(keep=True)
            self.save(ask_where=keep == _SAVE_AS, then=partial(self.confirm_leaving, then))
        elif answer:
            then()

    def _switch_to(self, session: Session) -> None:
        """End any lesson's scratch document, and make this session the open one."""
        self._controller.close_scratch()
        self._controller.open_session(session)


def _describe_lost_file(path: Path) -> str:
    """Return a sentence that says whether a project file has changed or is gone."""
    return f"{path.name} {'has changed on disk' if path.exists() else 'is no longer on disk'}"
