"""Playing a lesson: its own document, its runs, and the way from step to step."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.errors import InputError
from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.session import Session
from ctn_gui.gui.features.lessons.director import Director
from ctn_gui.gui.features.lessons.slides import Slide, next_slide, previous_slide
from ctn_gui.gui.model.comparisons import Comparisons, RunSlot
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages
from ctn_gui.lessons.attempt import Attempt, merge_documents
from ctn_gui.lessons.catalogue import find_lesson, lesson_files, numbers_by_heading
from ctn_gui.lessons.model import Lesson
from ctn_gui.lessons.opening import Photograph, open_lesson
from ctn_gui.lessons.reading import methods_of

_CANNOT_START = "The lesson cannot start"


def user_lessons_folder() -> Path:
    """Return the folder in which the user keeps their own lesson files."""
    return messages.data_folder() / "lessons"


class Player(QObject):
    """The model of the lesson in progress. It opens lessons, runs steps and moves between them."""

    changed = Signal()  # the lesson, its step, or how far that has got

    def __init__(self, controller: Controller, shell: Shell, comparisons: Comparisons) -> None:
        super().__init__(controller)
        self.attempt: Attempt | None = None
        self.photograph: Photograph | None = None  # kept from one lesson to the next
        self.number: int | None = None  # as for --lesson
        self.following: Path | None = None  # the next lesson there
        self.slide: Slide = "words"  # what is on the screen, in presentation mode
        self.comparisons = comparisons
        self._layout, self._present = shell.layout, shell.present
        self._window, self._controller = shell.dialog_parent, controller
        self._director = Director(controller, shell.layout, comparisons)
        self._session: Session | None = None
        self._methods: dict[str, Method] = {}
        self._launched: dict[str, RunSlot] = {}  # by the name of the run
        controller.changed.connect(self._on_session_changed)
        controller.jobs.engine_loaded.connect(self._resolve_methods)
        controller.runner.state_changed.connect(self.changed)
        comparisons.finished.connect(self._finish_runs)
        shell.present.toggled.connect(lambda: self._show_slide(self.slide))
        shell.add_run_handler(self._handle_run_command)

    @property
    def running(self) -> bool:
        """Return whether the present step's runs are in progress."""
        return bool(self._launched)

    @property
    def presenting(self) -> bool:
        """Return whether presentation mode is on, in which a step is a few slides."""
        return self._present.isChecked()

    @property
    def obstacle(self) -> str | None:
        """Return the reason why the step's runs cannot start, or None."""
        return self._controller.why_no_engine() or self._controller.why_busy()

    def start_as_asked(self, choice: str, on_open_picture: bool) -> None:
        """Start the lesson that a number or a file name names, once pending files are open.

        With `on_open_picture`, the lesson uses the shown image in the place of its sample.
        """

        def start() -> None:
            """Find the lesson's file and start it, or report that there is none."""
            image = self._controller.image if on_open_picture else None
            try:
                path = find_lesson(choice, user_lessons_folder())
            except InputError as error:
                self._report_cannot_start(error)
            else:
                self.start(path, Photograph(image.name, image.picture) if image else None)

        self._controller.when_idle(start)

    def start(self, path: Path, photograph: Photograph | None = None) -> None:
        """Open the lesson in a file, on its own sample or on `photograph`.

        If a run of the user's is in progress, it asks before stopping that.
        """
        controller, inherited = self._controller, photograph is None
        photograph = photograph or self.photograph
        if controller.runner.running and not self.running:
            text = "A lesson needs the engine. The run's result so far is kept."
            if not messages.ask(self._window, "Stop the run in progress?", text, "Stop it"):
                self.changed.emit()
                return

        solvers = engine.solvers if (engine := controller.jobs.engine) else None
        prepare = partial(open_lesson, path, photograph, solvers, inherited=inherited)
        begin = partial(self._begin, photograph)
        controller.edit_queue.submit(
            "Opening the lesson", prepare, begin, self._report_cannot_start
        )

    def restart(self, photograph: Photograph | None = None) -> None:
        """Start the open lesson again from its file, on another picture if one is given."""
        if self.attempt:
            self.start(self.attempt.lesson.path, photograph)

    def leave(self) -> None:
        """End the lesson, and go back to the user's own work."""
        if self.attempt:
            self._controller.runner.stop_and_wait(keep=True)
            self._controller.close_scratch()

    def predict(self, answer: int) -> None:
        """Store the index of the student's answer to this step, unless it is too late."""
        attempt = self.attempt
        if attempt and not (attempt.outcome or self.running):
            attempt.predictions[attempt.index] = answer
            self.changed.emit()

    def advance(self) -> None:
        """Do the one next thing: run, reveal, go to the next slide or step, or end the lesson."""
        attempt = self.attempt
        if attempt is None or self.running:
            return
        if attempt.pending:
            self._controller.when_idle(self._start_runs)
        elif attempt.outcome is None:
            attempt.conclude()
            self._show_slide("figure")
            self._show_step()
        elif self.presenting and (slide := next_slide(self.slide, attempt)):
            self._show_slide(slide)
        elif not attempt.last:
            self._go_to_step(attempt.index + 1)
        elif self.following:
            self.start(self.following)
        else:
            self.leave()

    def back(self) -> None:
        """Go to the slide or step before, unless this is the first or runs are in progress."""
        if self.attempt is None or self.running:
            return
        if self.presenting and (slide := previous_slide(self.slide)):
            self._show_slide(slide)
        elif self.attempt.index:
            self._go_to_step(self.attempt.index - 1)

    def _show_slide(self, slide: Slide) -> None:
        """Note the present step's slide. In presentation mode, it alone fills the screen."""
        self.slide = slide
        if self.attempt:
            self._layout.set_guide_alone(slide != "figure")
            self.changed.emit()

    def _begin(self, photograph: Photograph | None, prepared: tuple[Lesson, Image]) -> None:
        """Replace any open lesson by a prepared one, in a scratch document, at its first step."""
        self.leave()
        self.photograph, attempt = photograph, Attempt(*prepared)
        paths = [path.resolve() for path in lesson_files(user_lessons_folder())]
        path = attempt.lesson.path.resolve()
        self.number = paths.index(path) if path in paths else None
        order = [number for group in numbers_by_heading(len(paths)).values() for number in group]
        later = order[order.index(self.number) + 1 :] if self.number is not None else []
        self.following = paths[later[0]] if later else None

        self._director.prepare_window()
        self._controller.open_scratch(Document(images=(attempt.image,)))
        self.attempt, self._session, self._methods = attempt, self._controller.session, {}
        self._show_slide("words")
        self._resolve_methods()

    def _report_cannot_start(self, error: Exception) -> None:
        """Tell the user that the lesson cannot start, with the error."""
        self.changed.emit()
        self._controller.failed.emit(_CANNOT_START, error)

    def _resolve_methods(self) -> None:
        """Look up the lesson's methods if the engine has loaded, and show the step.

        A lesson whose methods are faulty is closed.
        """
        if self.attempt and (engine := self._controller.jobs.engine):
            try:
                self._methods = methods_of(self.attempt.lesson, engine.solvers)
            except InputError as error:
                self.leave()
                self._report_cannot_start(error)
        self._show_step()

    def _go_to_step(self, index: int) -> None:
        """Show the step with this index, unless the student's own comparison is running."""
        assert self.attempt is not None
        if self.comparisons.running:  # the student's own comparison holds the page
            self._controller.notified.emit("Stop the comparison first.")
            return
        self.attempt.index = index
        self._show_slide("words")
        self._show_step()

    def _show_step(self) -> dict[str, RunSlot]:
        """Set the window up for the present step, and return its runs' slots by name."""
        slots = self._director.show_step(self.attempt, self._methods) if self.attempt else {}
        self.changed.emit()
        return slots

    def _handle_run_command(self) -> bool:
        """Start the step's pending runs for the window's Run. Return whether there were any."""
        if pending := bool(self.attempt and self.attempt.pending):
            self.advance()
        return pending

    def _start_runs(self) -> None:
        """Start the present step's pending runs, jointly or one after another."""
        if self.attempt and self.attempt.pending and not self.obstacle:
            self._show_slide("figure")
            slots = self._show_step()
            self._launched = {trial.name: slots[trial.name] for trial in self.attempt.pending}
            comparisons = self.comparisons
            (comparisons.run_jointly if self.attempt.step.joint else comparisons.run_waiting)()
            self.changed.emit()

    def _finish_runs(self) -> None:
        """Store the step's finished runs, judge the step if all are done, and report a failure."""
        launched, self._launched = self._launched, {}
        if attempt := self.attempt if launched else None:
            history = self._controller.session.history
            for name, slot in launched.items():
                run = self.comparisons.run_of(slot)
                if run and run.result.stop is StopReason.CANCELLED:
                    history.document = history.document.without(run.id)  # it would judge wrongly
                elif run:
                    attempt.runs[name] = run
            if attempt.pending:
                self._show_slide("words")
            else:
                attempt.conclude()
            self._show_step()
            for name in [name for name, slot in launched.items() if slot.reason][:1]:
                cause = f"{attempt.place_of(name)}: {launched[name].reason}"
                self._controller.failed.emit("The lesson cannot go on", cause)
        self.changed.emit()

    def _on_session_changed(self) -> None:
        """End the lesson if another document has been opened, and keep the student's own work."""
        attempt, session, controller = self.attempt, self._session, self._controller
        if attempt is None or session is None or controller.session is session:
            return
        self.attempt = self._session = None
        self._launched = {}
        self._director.restore_window()
        work = attempt.own_work(session.history.document)
        if work.images:
            controller.set_document(merge_documents(controller.document, work))
            controller.notified.emit("Your own runs and edits from the lesson are under Images.")
        self.changed.emit()
