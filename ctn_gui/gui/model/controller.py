"""The application without its widgets: the document, the selection, edits and runs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError, explain
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.records import NO_NOISE, Frame, Result
from ctn_gui.core.task import Method
from ctn_gui.document.current import ImageState, note_noiseless
from ctn_gui.document.edits.excerpts import with_slices
from ctn_gui.document.edits.repairs import apply_run
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.document.session import Session
from ctn_gui.engine.study.sweep import changed_settings
from ctn_gui.gui.model.excerpts import ExcerptReader
from ctn_gui.gui.model.jobs import Job, JobQueue, SerialQueue
from ctn_gui.gui.model.runner import Request, Runner
from ctn_gui.gui.model.slices import SliceNavigator
from ctn_gui.io.display import DisplayTransform, Levels

# Edits of pictures up to this many pixels are quick enough for the window's thread.
_QUICK_AREA = 600_000


@dataclass(frozen=True, eq=False)
class Preview:
    """A picture that stands in the Restored view for a while, such as a step of a replay.

    For a stack, it holds only the slice in view.
    """

    pixels: Pixels
    caption: str
    step: float | None = None  # where the curves show a cursor


class Controller(QObject):
    """The window's model. It holds the session, makes edits, starts runs and emits changes."""

    changed = Signal()  # the document, the selection or the session
    selection_changed = Signal()  # another image or run is shown
    method_changed = Signal()
    session_opened = Signal(object)  # with the View that it was left in, if any
    opened = Signal()  # pictures of the user's own
    run_finished = Signal(object)  # list[Run], empty if the run failed or was abandoned
    preview_changed = Signal()
    pixel_clicked = Signal(int, int)  # row and column
    part_outlined = Signal(object)  # the Box of the inspected tile or patch, or None
    notified = Signal(str)  # a sentence for the bar above the picture
    failed = Signal(str, object)  # a title, and an exception or a sentence

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session = Session(Document())
        self._set_aside: Session | None = None

        self.preview: Preview | None = None
        self.dust_search: DustSearch | None = None  # the last one that was added to a mask
        self.jobs = JobQueue(self)
        self.runner = Runner(self.jobs)
        self.edit_queue = SerialQueue(
            self.jobs
        )  # slow edits, opening and saving, in the order asked for
        self.tool_queue = SerialQueue(self.jobs)  # what a tool prepares, which no edit waits for
        self._shown: tuple[str | None, str | None] = (None, None)
        self._on_stack = False
        self._excerpt_shown: object = None  # which slices of a large file the sliders show
        self.slices = SliceNavigator(self, lambda: self.session, lambda: self.image)
        self.slices.changed.connect(self._end_preview)
        self.excerpts = ExcerptReader(self.jobs)
        self.slices.wanted.connect(self._read_awaited_slices)
        self.runner.ended.connect(self._add_results_as_runs)
        self.runner.started.connect(self._end_preview)
        self.jobs.failed.connect(self.failed)

    @property
    def document(self) -> Document:
        """Return the open session's current document."""
        return self.session.history.document

    @property
    def image(self) -> Image | None:
        """Return the image that is shown, or None."""
        return next(iter(self.selection), None)

    @property
    def selection(self) -> list[Image]:
        """Return the selected images, which Run restores jointly. The first is shown."""
        return [image for id in self.session.selected if (image := self.document.image(id))]

    @property
    def state(self) -> ImageState | None:
        """Return what the view shows of the shown image, which is also what Save writes."""
        return self.session.state(image) if (image := self.image) else None

    @property
    def run(self) -> Run | None:
        """Return the run that the panels describe: the shown one, or one outdated by an edit."""
        return (state.run or state.outdated) if (state := self.state) else None

    @property
    def live_frame(self) -> Frame | None:
        """Return the latest frame of the run in progress, if it is of the shown image."""
        frame, request, image = self.runner.latest, self.runner.request, self.image
        if not (frame and request and image):
            return None
        own = request.images[frame.task]
        return frame if (own.id, own.first_slice) == (image.id, image.first_slice) else None

    @property
    def own_session(self) -> Session:
        """Return the user's own session, even while a lesson's scratch document is open."""
        return self._set_aside or self.session

    @property
    def on_stack(self) -> bool:
        """Return whether the shown image is a stack."""
        return bool((image := self.image) and image.picture.is_stack)

    @property
    def method(self) -> Method:
        """Return the chosen method for the shown kind of image: a picture or a stack."""
        return self.document.stack_method if self.on_stack else self.document.method

    @property
    def own_method(self) -> Method:
        """Return `method`, without the options that the first start's demonstration preset."""
        return self.document.stack_method if self.on_stack else self.session.own_method

    def changed_settings(self, method: Method, omit: Collection[str] = ()) -> str:
        """Return the method's settings that are not at their defaults, as the form names them.

        For example "step limit 350, smoothness 0.1". The options in `omit` are left out.
        """
        solver = self.jobs.engine.solvers.get(method.algorithm) if self.jobs.engine else None
        return changed_settings(method, solver, omit)

    def algorithm_title(self, algorithm: str) -> str:
        """Return an algorithm's title, or its name while the engine loads or if it is gone."""
        solver = self.jobs.engine.solvers.get(algorithm) if self.jobs.engine else None
        return solver.title if solver else algorithm

    def why_no_engine(self) -> str | None:
        """Return a sentence for the user if the engine has not loaded yet, or else None."""
        return None if self.jobs.engine else "The engine is still loading."

    def why_no_image(self) -> str | None:
        """Return a sentence for the user if no image is open, or else None."""
        return None if self.image else "Open a picture first."

    def why_no_picture(self) -> str | None:
        """Return a sentence for the user if no image or a stack is shown, or else None."""
        if self.on_stack:
            return "This is for pictures. Stack ▸ Take this slice makes one."
        return self.why_no_image()

    def why_only_excerpt(self) -> str | None:
        """Return a sentence for the user if the shown image is part of a large file, or None."""
        is_excerpt = (image := self.image) and image.excerpt
        return (
            "A run on a large file is only a trial. Restore the whole file." if is_excerpt else None
        )

    def why_no_run(self) -> str | None:
        """Return a sentence for the user if the shown image has no run, or else None."""
        return None if self.run else "There is no result yet: press Run."

    def why_busy(self) -> str | None:
        """Return a sentence for the user if a run is in progress, or else None."""
        return "A run is in progress." if self.runner.running else None

    def why_unfinished(self) -> str | None:
        """Return a sentence for the user if the shown image is being restored, or else None.

        Saving or applying then would take an earlier result than the one in view.
        """
        image, request = self.image, self.runner.request
        running = image and request and any(each.id == image.id for each in request.images)
        return "Wait for the run, or stop it." if running else None

    def display_transform(
        self, image: Image, slice_settings: SliceSettings | None = None
    ) -> DisplayTransform:
        """Return the contrast limits and colours with which to show an image and its runs.

        An earlier revision of the image is shown like the present one.
        """
        image = self.document.image(image.id) or image
        return self.session.contrast.display_transform(
            image, slice_settings or self.session.slice_settings_of(image)
        )

    def slicer_for(self, image: Image) -> PlaneSlicer:
        """Return the slicer that cuts the plane in view from an image's arrays."""
        return PlaneSlicer(image.picture, self.session.slice_settings_of(image))

    def set_contrast(self, levels: Levels | None) -> None:
        """Set the shown image's contrast limits. None makes them automatic."""
        if image := self.image:
            self.session.contrast.set_limits(image, levels)
            self._emit_changes()

    def select(self, *images: Image) -> None:
        """Select these images, and show the first."""
        self.session.selected = tuple(image.id for image in images)
        self._emit_changes()

    def select_run(self, run: Run | None) -> None:
        """Show a run and its image or, with None, the working image without a run."""
        if run:
            others = (id for id in self.session.selected if id != run.image.id)
            joint = run.image.id in self.session.selected
            self.session.selected = (run.image.id, *(others if joint else ()))
        if image := self.image:
            if run and run.image.first_slice != image.first_slice and not image.experiment:
                image = with_slices(image, run.image.picture, run.image.first_slice)
                self.session.history.document = self.document.with_images(image)
            self.session.choose_run(image, run)
        self._emit_changes()

    def commit(self, label: str, document: Document) -> None:
        """Replace the document, as one undo step."""
        self.session.history.commit(label, document)
        self._emit_changes()

    def set_document(self, document: Document) -> None:
        """Replace the document without an undo step. It may add images, but not edit them."""
        self.session.history.document = document
        self._emit_changes()

    def add_images(self, *images: Image) -> None:
        """Add images and show the first. As in other editors, opening is not an undo step."""
        self.session.selected = (images[0].id,)
        self.set_document(self.document.with_images(*images))

    def add_user_images(self, *images: Image) -> None:
        """Add the user's own images, and drop the settings of the first start's demonstration."""
        self.set_method(self.session.own_method, for_stacks=False)
        self.add_images(*images)

    def edit(
        self,
        job: str | Job,
        change: Callable[[Image], Image],
        images: Sequence[Image] | None = None,
        *,
        box: Box | Callable[[], Box | None] | None = None,
        slow: bool = False,
        on_result: bool = False,
        supersedes: bool = False,
        then: Callable[[], object] | None = None,
    ) -> None:
        """Pass the shown image, or `images`, through `change`, as one undo step.

        A large or `slow` edit, or one with a Job for its label, waits its turn in `edit_queue`.
        `box` promises that only its inside changes; a function gives it once the edit is made.
        `then` is called at the end, even on failure.
        An edit `on_result` first applies the result that is shown, in the same undo step. If
        it makes another picture that `supersedes` the old, that goes, with its runs.
        """
        targets = self.selection[:1] if images is None else images
        session, label = self.session, job.label if isinstance(job, Job) else job
        slow, shown = slow or isinstance(job, Job), session.shown

        def apply_change(image: Image) -> Image:
            """Return an image after the edit, or the same image if the edit changes nothing."""
            nonlocal box
            base = session.state(image).with_run_applied() if on_result else image
            box = box if base is image else None
            return image if (new := change(base)) is base else new

        def work() -> list[tuple[Image, Image]]:
            """Return each target as it is in the document, paired with its edited version."""
            current = (session.history.document.image(target.id) for target in targets)
            return [(image, apply_change(image)) for image in current if image]

        def done(pairs: list[tuple[Image, Image]]) -> None:
            """Commit the pairs of old and new images as one undo step, and announce the change."""
            session.commit_edits(label, pairs, box() if callable(box) else box, supersedes, shown)
            if then:
                then()
            self._emit_changes()

        def failed(error: Exception) -> None:
            """End the edit without a change, and report the error."""
            done([])
            self.jobs.report_failure(label, error)

        if slow or self.edit_queue.busy or sum(image.area for image in targets) > _QUICK_AREA:
            self.edit_queue.submit(job, work, done, failed)
            return
        try:
            done(work())
        except InputError as error:
            failed(error)

    def undo(self) -> None:
        """Undo the shown image's last edit, after any edits that are still being made."""
        self.when_idle(lambda: self._undo_or_redo(self.session.history.undo))

    def redo(self) -> None:
        """Redo the shown image's last undone edit, after any edits that are still being made."""
        self.when_idle(lambda: self._undo_or_redo(self.session.history.redo))

    def when_idle(self, action: Callable[[], object]) -> None:
        """Call `action` at once, or after the edits that are still being made."""
        if self.edit_queue.busy:
            self.edit_queue.submit(self.edit_queue.label, lambda: None, lambda _: action())
        else:
            action()

    def set_method(self, method: Method, for_stacks: bool | None = None) -> None:
        """Set the method for pictures or for stacks; by default, for the shown image's kind."""
        for_stacks = self.on_stack if for_stacks is None else for_stacks
        if method != (self.document.stack_method if for_stacks else self.document.method):
            self.session.set_method(method, for_stacks)
            self.method_changed.emit()
            self._emit_changes()

    def set_strength(
        self, strength: float, colour: float | None = None, continues: bool = False
    ) -> None:
        """Set how much noise the shown run removes. A move that `continues` is no new undo step."""
        if self.run:
            run = replace(self.run, strength=strength, colour_strength=colour)
            self.session.history.commit_strengths("Denoise strength", run, continues)
            self._emit_changes()

    def apply(self) -> None:
        """Make the shown run's result the working image, as an undo step."""
        if (run := self.run) and not self.why_only_excerpt():
            self.edit("Apply", lambda image: apply_run(image, run))

    def start_run(self, method: Method | None = None, paused: bool = False) -> None:
        """Restore the selection with the document's method, unless a run is in progress."""
        if self.selection and not self.runner.running:
            request = Request(tuple(self.selection), method or self.method, drops_idle=True)
            self.runner.run(request, paused)

    def open_session(self, session: Session) -> None:
        """Work on another document. A run in progress is abandoned."""
        self.runner.stop_and_wait(keep=False)
        self.session, view = session, session.view
        self.method_changed.emit()
        self._emit_changes()
        self.session_opened.emit(view)

    def open_scratch(self, document: Document) -> None:
        """Set the user's work aside, undo and all, until `close_scratch`."""
        self.runner.stop_and_wait(keep=not self.session.scratch)
        self._set_aside = self.own_session
        self.open_session(Session(document, scratch=True))

    def close_scratch(self) -> None:
        """Drop a lesson's scratch document, and go back to the user's own work."""
        if own := self._set_aside:
            self._set_aside = None
            self.open_session(own)

    def show_preview(self, preview: Preview | None) -> None:
        """Show a preview in the place of the result, or end it with None.

        A preview also ends when another image or run is shown, or a run starts.
        """
        if preview is not self.preview:
            self.preview = preview
            self.preview_changed.emit()

    def _read_awaited_slices(self) -> None:
        """Read the slices round the awaited one of a large file, and then show it."""
        asked, slices = self.image, self.slices
        if not (asked and asked.excerpt and slices.awaited is not None):
            return
        excerpt, start = asked.excerpt, asked.excerpt.start_for(slices.awaited)

        def show(picture: Data) -> None:
            """Put the slices into the image as it is now, if they are still awaited."""
            image, awaited = self.image, slices.awaited
            if (
                not image
                or image.id != asked.id
                or awaited is None
                or excerpt.start_for(awaited) != start
            ):
                return
            try:
                self.session.history.document = self.document.with_images(
                    with_slices(image, picture, start)
                )
            except InputError as error:
                failed(error)
                return
            slices.go_to(picture.axes[excerpt.axis], awaited)
            self._emit_changes()
            if slices.playing:
                self.excerpts.read_ahead(
                    excerpt, excerpt.start_for((start + excerpt.count) % excerpt.length)
                )

        def failed(error: Exception) -> None:
            """Go back to the slice in view, and say why."""
            slices.hold()
            self.notified.emit(explain(error))

        self.excerpts.read(excerpt, start, lambda data: self.when_idle(partial(show, data)), failed)

    def _end_preview(self) -> None:
        """Stop showing the preview, if there is one."""
        self.show_preview(None)

    def _undo_or_redo(self, move: Callable[[str | None, Collection[str]], None]) -> None:
        """Call the history's undo or redo for the shown image, and update the selection.

        The view moves only to an image that this puts back.
        """
        before, shown, request = self.document, self.image, self.runner.request
        move(self.session.shown, [image.id for image in request.images] if request else ())
        now = self.document
        place = before.images.index(shown) if shown else 0
        if returned := [k for k, image in enumerate(now.images) if not before.image(image.id)]:
            # A cropped or resized image takes the place of the one that it was made from.
            nearest = min(returned, key=lambda k: abs(k - place))
            self.session.selected = (now.images[nearest].id,)
        elif shown and now.images and not now.image(shown.id):
            self.session.selected = (now.images[max(0, min(place, len(now.images)) - 1)].id,)
        self._emit_changes()
        if now is not before and (now.images, now.runs) == (before.images, before.runs):
            self.notified.emit("A picture that has runs stays. Edit ▸ Remove image takes it out.")

    def _add_results_as_runs(self, request: Request, results: list[Result]) -> None:
        """Add a finished request's results to the document as runs, and emit `run_finished`."""
        first = self.document.next_number
        runs, idle = list[Run](), list[str]()
        for image, result in zip(request.images, results, strict=False):
            if noiseless := not image.experiment and NO_NOISE in result.notices:
                note_noiseless(image)
            if request.drops_idle and noiseless and image.missing is None:
                idle.append(image.name)
            elif self.document.image(image.id):
                number = first + len(runs)
                runs.append(Run(image=image, result=result, number=number, joint=len(results)))
        self.session.add_runs(runs)
        self._emit_changes()
        if idle:
            self.notified.emit(
                f"Nothing is marked and no noise was found in {', '.join(idle)}, so nothing has"
                " changed. To smooth it anyway, move the Amount slider."
            )
        self.run_finished.emit(runs)

    def _emit_changes(self) -> None:
        """Make the selection valid after a change, and emit the signals for what has changed."""
        if not self.selection:
            self.session.selected = tuple(image.id for image in self.document.images[-1:])
        image, run = self.image, self.run
        shown = image.id if image else None, run.id if run else None
        moved, self._shown = shown != self._shown, shown
        if moved:
            self.runner.set_focus_image(shown[0])
            self.show_preview(None)
        self.slices.sync_with_stack()
        if not (image and image.excerpt):
            self.excerpts.release()
        elif (image.id, image.first_slice) != self._excerpt_shown:
            self._excerpt_shown = image.id, image.first_slice
            self.slices.changed.emit()
        if self._on_stack != self.on_stack:
            self._on_stack = self.on_stack
            self.method_changed.emit()
        self.changed.emit()
        if moved:
            self.selection_changed.emit()
