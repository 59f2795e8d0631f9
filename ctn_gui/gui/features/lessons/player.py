"""Playing a lesson: its own document, its runs, and the way from step to step."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.samples.catalogue import sample_picture
from ctn_gui.document.session import Session
from ctn_gui.gui.features.lessons.director import Director
from ctn_gui.gui.model.comparisons import Comparisons, RunSlot
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages
from ctn_gui.io.reading import read_stack
from ctn_gui.lessons.attempt import Attempt, merge_documents
from ctn_gui.lessons.catalogue import find_lesson, lesson_files, numbers_by_heading
from ctn_gui.lessons.model import Lesson
from ctn_gui.lessons.pictures import clean_cube, clean_image, is_cube
from ctn_gui.lessons.reading import methods_of, read_lesson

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
            return read_stack(self.source)
        return self.source or sample_picture(self.name)


class Player(QObject):
    changed = Signal()  # the lesson, its step, or how far that has got

    def __init__(self, controller: Controller, shell: Shell, comparisons: Comparisons) -> None:
        super().__init__(controller)
        self.attempt: Attempt | None = None
        self.photograph: Photograph | None = None  # kept from one lesson to the next
        self.number: int | None = None  # in the menu
        self.following: Path | None = None  # the next lesson there
        self.comparisons = comparisons
        self._window, self._controller = shell.dialog_parent, controller
        self._director = Director(controller, shell.layout, comparisons)
        self._session: Session | None = None
        self._methods: dict[str, Method] = {}
        self._launched: dict[str, RunSlot] = {}  # by the name of the run
        controller.changed.connect(self._follow_session)
        controller.jobs.engine_loaded.connect(self._take_engine)
        controller.runner.state_changed.connect(self.changed)
        comparisons.finished.connect(self._finish_runs)
        shell.add_run_handler(self._take_run_command)

    @property
    def running(self) -> bool:
        return bool(self._launched)

    @property
    def obstacle(self) -> str | None:
        """Why this step's runs cannot start now."""
        return self._controller.why_no_engine() or self._controller.why_busy()

    def start_as_asked(self, choice: str, on_open_picture: bool) -> None:
        """From the command line, once its files are open: a lesson's number or its file."""

        def start() -> None:
            image = self._controller.image if on_open_picture else None
            try:
                path = find_lesson(choice, own_folder())
            except InputError as error:
                self._refuse(error)
            else:
                self.start(path, Photograph(image.name, image.picture) if image else None)

        self._controller.when_idle(start)

    def start(self, path: Path, photograph: Photograph | None = None) -> None:
        controller, inherited = self._controller, photograph is None
        photograph = photograph or self.photograph
        if controller.runner.running and not self.running:
            text = "A lesson needs the engine. The run's result so far is kept."
            if not messages.ask(self._window, "Stop the run in progress?", text, "Stop it"):
                self.changed.emit()
                return

        def prepare() -> tuple[Lesson, Image]:
            lesson = read_lesson(path)
            if engine := controller.jobs.engine:
                methods_of(lesson, engine.solvers)
            chosen = photograph or Photograph(lesson.sample)
            picture = chosen.picture()
            if lesson.on_stack and inherited and not is_cube(picture):
                chosen = Photograph(lesson.sample)
                picture = chosen.picture()
            clean = clean_cube if lesson.on_stack else clean_image
            return lesson, clean(chosen.name, picture, lesson.side)

        begin = partial(self._begin, photograph)
        controller.edit_queue.submit("Opening the lesson", prepare, begin, self._refuse)

    def restart(self, photograph: Photograph | None = None) -> None:
        if self.attempt:
            self.start(self.attempt.lesson.path, photograph)

    def leave(self) -> None:
        if self.attempt:
            self._controller.runner.stop_and_wait(keep=True)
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

    def _begin(self, photograph: Photograph | None, prepared: tuple[Lesson, Image]) -> None:
        self.leave()
        self.photograph, attempt = photograph, Attempt(*prepared)
        paths = [path.resolve() for path in lesson_files(own_folder())]
        path = attempt.lesson.path.resolve()
        self.number = paths.index(path) + 1 if path in paths else None
        order = [number for group in numbers_by_heading(len(paths)).values() for number in group]
        later = order[order.index(self.number) + 1 :] if self.number else []
        self.following = paths[later[0] - 1] if later else None

        self._director.borrow()
        self._controller.open_scratch(Document(images=(attempt.image,)))
        self.attempt, self._session, self._methods = attempt, self._controller.session, {}
        self._take_engine()

    def _refuse(self, error: Exception) -> None:
        self.changed.emit()
        self._controller.failed.emit(_CANNOT_START, error)

    def _take_engine(self) -> None:
        if self.attempt and (engine := self._controller.jobs.engine):
            try:
                self._methods = methods_of(self.attempt.lesson, engine.solvers)
            except InputError as error:
                self.leave()
                self._refuse(error)
        self._show()

    def _go(self, index: int) -> None:
        assert self.attempt is not None
        if self.comparisons.running:  # the student's own comparison holds the page
            self._controller.notified.emit("Stop the comparison first.")
            return
        self.attempt.index = index
        self._show()

    def _show(self) -> dict[str, RunSlot]:
        places = self._director.show(self.attempt, self._methods) if self.attempt else {}
        self.changed.emit()
        return places

    def _take_run_command(self) -> bool:
        """The window's Run starts the step's runs."""
        if pending := bool(self.attempt and self.attempt.pending):
            self.advance()
        return pending

    def _run(self) -> None:
        if self.attempt and self.attempt.pending and not self.obstacle:
            places = self._show()
            self._launched = {trial.name: places[trial.name] for trial in self.attempt.pending}
            comparisons = self.comparisons
            (comparisons.run_jointly if self.attempt.step.joint else comparisons.run_waiting)()
            self.changed.emit()

    def _finish_runs(self) -> None:
        launched, self._launched = self._launched, {}
        if attempt := self.attempt if launched else None:
            history = self._controller.session.history
            for name, place in launched.items():
                run = self.comparisons.run_of(place)
                if run and run.result.stop is StopReason.CANCELLED:
                    history.document = history.document.without(run.id)  # it would judge wrongly
                elif run:
                    attempt.runs[name] = run
            if not attempt.pending:
                attempt.conclude()
            self._show()
            for name in [name for name, place in launched.items() if place.reason][:1]:
                where = f"{attempt.lesson.path.name}, step {attempt.index + 1}, run {name}"
                cause = f"{where}: {launched[name].reason}"
                self._controller.failed.emit("The lesson cannot go on", cause)
        self.changed.emit()

    def _follow_session(self) -> None:
        """Opening a file or closing the window also ends a lesson."""
        attempt, session, controller = self.attempt, self._session, self._controller
        if attempt is None or session is None or controller.session is session:
            return
        self.attempt = self._session = None
        self._launched = {}
        self._director.give_back()
        work = attempt.own_work(session.history.document)
        if work.images:
            controller.set_document(merge_documents(controller.document, work))
            controller.notified.emit("Your own runs and edits from the lesson are under Images.")
        self.changed.emit()
