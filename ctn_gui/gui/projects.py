"""Opening and saving projects, and asking before work is dropped."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from ctn_gui.document.model import Document
from ctn_gui.document.project import SUFFIX, load_project, save_project
from ctn_gui.document.session import Session
from ctn_gui.gui import messages, recent
from ctn_gui.gui.controller import Controller

Then = Callable[[], object]


class Projects(QObject):
    def __init__(self, window: QWidget, controller: Controller) -> None:
        super().__init__(window)
        self._window, self._controller = window, controller

    @property
    def nothing_to_lose(self) -> bool:
        session = self._controller.session
        return not (self._controller.jobs.busy or session.scratch or session.unsaved)

    def later(self, action: Then) -> None:
        """Once the event in hand has been dealt with."""
        QTimer.singleShot(0, self, action)

    def leave(self, then: Then) -> None:
        """Call `then` when the work is saved, or the user has let it go."""
        self._controller.when_idle(partial(self._ask_to_leave, then))

    def new(self) -> None:
        self.leave(lambda: self._enter(Session(Document(method=self._controller.document.method))))

    def open(self, path: Path) -> None:
        """Read it first, so that nobody gives up their work for a file that cannot be opened."""

        def loaded(document: Document) -> None:
            session = self._controller.own_session
            was_unsaved = session.unsaved

            def enter() -> None:
                if was_unsaved and not session.unsaved:  # just saved, perhaps over this file
                    self.open(path)
                else:
                    recent.add(path)
                    self._enter(Session(document, path.absolute()))

            self.leave(enter)

        self._controller.jobs.submit("Opening", partial(load_project, path), loaded)

    def save(self, ask_where: bool = False, then: Then | None = None) -> None:
        session, image = self._controller.session, self._controller.image
        path = session.path
        if path is None or ask_where:
            suggestion = path or (Path(image.name).stem if image else "Untitled") + SUFFIX
            kinds = {"CTN Workbench project": [SUFFIX]}
            path = messages.choose_destination(self._window, "Save project", suggestion, kinds)
        if path is None:
            return

        def write() -> Document:
            document = session.history.document
            save_project(path, document, overwrite=True)
            return document

        def saved(document: Document) -> None:
            session.path = path
            session.mark_saved(document)
            recent.add(path)
            self._controller.changed.emit()
            if then:
                then()

        self._controller.jobs.submit("Saving", write, saved)

    def _ask_to_leave(self, then: Then) -> None:
        controller = self._controller
        controller.close_scratch()  # first, as a lesson hands back what the student made in it
        if not controller.session.unsaved:
            then()
            return
        path = controller.session.path
        text = "Otherwise its masks, repairs and runs are lost. Saved pictures are not affected."
        title = f"Save the changes to {path.name}?" if path else "Save this work as a project?"
        answer = messages.ask(self._window, title, text, "Save", "Discard")
        if answer == "Save":
            controller.runner.halt(keep=True)
            self.save(then=partial(self.leave, then))
        elif answer:
            then()

    def _enter(self, session: Session) -> None:
        self._controller.close_scratch()
        self._controller.open_session(session)
