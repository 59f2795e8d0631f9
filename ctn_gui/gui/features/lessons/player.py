"""Playing a lesson: its own document, its runs, and the way from step to step."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.document.samples import sample_picture
from ctn_gui.document.session import Session
from ctn_gui.gui.features.lessons.room import Room
from ctn_gui.gui.features.lessons.stage import Stage
from ctn_gui.gui.model.comparisons import Slot
from ctn_gui.gui.widgets import messages
from ctn_gui.lessons.attempt import Attempt, merged
from ctn_gui.lessons.catalogue import find_lesson, lesson_files
from ctn_gui.lessons.model import Lesson
from ctn_gui.lessons.pictures import clean_image
from ctn_gui.lessons.reading import methods_of, read_lesson
from ctn_gui.storage.images import read_image

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_CANNOT_START = "The lesson cannot start"


def own_folder() -> Path:
    return messages.data_folder() / "lessons"


@dataclass(frozen=True, eq=False)
class Photograph:
    """The student's choice, in the place of a lesson's sample."""

    name: str
    source: Data | Path | None = None  # None for the sample of this name

    def picture(self) -> Data:
        if isinstance(self.source, Path):
            return read_image(self.source)
        return self.source or sample_picture(self.name)


class Player(QObject):
    changed = Signal()  # the lesson, its step, or how far that has got

    def __init__(self, window: "MainWindow", room: Room) -> None:
        super().__init__(window)
        self.attempt: Attempt | None = None
        self.photograph: Photograph | None = None  # kept from one lesson to the next
        self.number: int | None = None  # in the menu
        self.following: Path | None = None  # the next lesson there
        self._window, self._controller = window, window.controller
        self._stage = Stage(window, room)
        self.queue = self._stage.compare.queue
        self._session: Session | None = None
        self._methods: dict[str, Method] = {}
        self._launched: dict[str, Slot] = {}  # by the name of the run
        self._controller.changed.connect(self._follow_session)
        self._controller.run_finished.connect(self._collect)
        self._controller.runner.engine_loaded.connect(self._take_engine)
        self._controller.runner.state_changed.connect(self.changed)
        self.queue.finished.connect(self._finish_runs)
        window.commands.run_first = self._take_run_command

    @property
    def running(self) -> bool:
        return bool(self._launched)

    @property
    def obstacle(self) -> str | None:
        """Why this step's runs cannot start now."""
        if self._controller.runner.engine is None:
            return "The engine is still loading."
        return "A run is in progress." if self._busy else None

    def start_as_asked(self, choice: str, on_open_picture: bool) -> None:
        """From the command line: a lesson's number or its file."""
        image = self._controller.image
        try:
            path = find_lesson(choice, own_folder())
        except InputError as error:
            self._controller.failed.emit(_CANNOT_START, error)
            return
        own = Photograph(image.name, image.picture) if image and on_open_picture else None
        self.start(path, own)

    def start(self, path: Path, photograph: Photograph | None = None) -> None:
        controller, photograph = self._controller, photograph or self.photograph
        if self._busy and not self.running:
            text = "A lesson needs the engine. The run's result so far is kept."
            if not messages.ask(self._window, "Stop the run in progress?", text, "Stop it"):
                self.changed.emit()
                return

        def prepare() -> tuple[Lesson, Image]:
            lesson = read_lesson(path)
            if engine := controller.runner.engine:
                methods_of(lesson, engine.solvers)
            chosen = photograph or Photograph(lesson.sample)
            return lesson, clean_image(chosen.name, chosen.picture(), lesson.side)

        begin = partial(self._begin, photograph)
        controller.jobs.submit("Opening the lesson", prepare, begin, self._refuse)

    def restart(self, photograph: Photograph | None = None) -> None:
        if self.attempt:
            self.start(self.attempt.lesson.path, photograph)

    def leave(self) -> None:
        if self.attempt:
            self._controller.runner.halt(keep=True)
            self._controller.close_scratch()

    def predict(self, answer: int) -> None:
        attempt = self.attempt
        if attempt and not (attempt.outcome or self.running):
            attempt.predictions[attempt.index] = answer
            self.changed.emit()

    def advance(self) -> None:
        """Do the one next thing: run, reveal, go to the next step, or end the lesson."""
        attempt = self.attempt
        if attempt is None or self.running:
            return
        if attempt.pending:
            self._controller.when_idle(self._run)
        elif attempt.outcome is None:
            attempt.conclude()
            self._show()
        elif not attempt.last:
            self._go(attempt.index + 1)
        elif self.following:
            self.start(self.following)
        else:
            self.leave()

    def back(self) -> None:
        if self.attempt and self.attempt.index and not self.running:
            self._go(self.attempt.index - 1)

    @property
    def _busy(self) -> bool:
        return self._controller.runner.running or self.queue.running

    def _begin(self, photograph: Photograph | None, prepared: tuple[Lesson, Image]) -> None:
        self.leave()
        self.photograph, attempt = photograph, Attempt(*prepared)
        paths = [path.resolve() for path in lesson_files(own_folder())]
        path = attempt.lesson.path.resolve()
        self.number = paths.index(path) + 1 if path in paths else None
        self.following = next(iter(paths[self.number :]), None) if self.number else None
        self.queue.stop()
        self._stage.borrow()
        self._controller.open_scratch(Document(images=(attempt.image,)))
        self.attempt, self._session, self._methods = attempt, self._controller.session, {}
        self._take_engine()

    def _refuse(self, error: Exception) -> None:
        self.changed.emit()
        self._controller.failed.emit(_CANNOT_START, error)

    def _take_engine(self) -> None:
        if self.attempt and (engine := self._controller.runner.engine):
            try:
                self._methods = methods_of(self.attempt.lesson, engine.solvers)
            except InputError as error:
                self.leave()
                self._refuse(error)
        self._show()

    def _go(self, index: int) -> None:
        assert self.attempt is not None
        if self.queue.running:  # the student's own comparison holds the page
            self._controller.notified.emit("Stop the comparison first.")
            return
        self.attempt.index = index
        self._show()

    def _show(self) -> dict[str, Slot]:
        slots = self._stage.show(self.attempt, self._methods) if self.attempt else {}
        self.changed.emit()
        return slots

    def _take_run_command(self) -> bool:
        """The window's Run starts the step's runs, and never those of a form that is hidden."""
        if self.attempt and self.attempt.pending:
            self.advance()
            return True
        return self.attempt is not None and self._stage.compare.isVisible()

    def _run(self) -> None:
        if self.attempt and self.attempt.pending and not self.obstacle:
            slots = self._show()
            self._launched = {trial.name: slots[trial.name] for trial in self.attempt.pending}
            self.queue.run_waiting()
            self.changed.emit()

    def _collect(self, runs: list[Run]) -> None:
        for run in runs:
            for name, slot in self._launched.items():
                if self.attempt and run.result.method is slot.variant.method:
                    if run.result.stop is not StopReason.CANCELLED:
                        self.attempt.runs[name] = run
                    else:  # half a run would mark a prediction wrongly
                        document = self._controller.document.without(run.id)
                        self._controller.session.history.document = document

    def _finish_runs(self) -> None:
        launched, self._launched = self._launched, {}
        if attempt := self.attempt if launched else None:
            if not attempt.pending:
                attempt.conclude()
            self._show()
            if name := next((name for name, slot in launched.items() if slot.reason), None):
                place = f"{attempt.lesson.path.name}, step {attempt.index + 1}, run {name}"
                cause = f"{place}: {launched[name].reason}"
                self._controller.failed.emit("The lesson cannot go on", cause)
        self.changed.emit()

    def _follow_session(self) -> None:
        """Opening a file or closing the window also ends a lesson."""
        attempt, session, controller = self.attempt, self._session, self._controller
        if attempt is None or session is None or controller.session is session:
            return
        self.attempt = self._session = None
        self._launched = {}
        self._stage.give_back()
        work = attempt.own_work(session.history.document)
        if work.images:
            controller.commit("Keep work from the lesson", merged(controller.document, work))
            controller.notified.emit("Your own runs and edits from the lesson are under Images.")
        self.changed.emit()
