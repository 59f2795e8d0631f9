"""The application without its widgets: the document, the selection, edits and runs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.records import Frame, Result
from ctn_gui.core.task import Method
from ctn_gui.document.current import State
from ctn_gui.document.edits.repairs import apply_run
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.document.session import Session
from ctn_gui.gui.model.jobs import Job, JobQueue, SerialQueue
from ctn_gui.gui.model.runner import Request, Runner
from ctn_gui.gui.model.slices import Slices
from ctn_gui.io.display import DisplayTransform, Levels
from ctn_gui.report.table import settings_of

# Edits of pictures up to this many pixels are quick enough for the window's thread.
_QUICK_AREA = 600_000


@dataclass(frozen=True, eq=False)
class Preview:
    """A picture that stands in the Restored view for a while, such as a step of a replay.

    Of a stack, it is the slice in view.
    """

    pixels: Pixels
    caption: str
    step: float | None = None  # where the curves show a cursor


class Controller(QObject):
    changed = Signal()  # the document, the selection or the session
    selection_changed = Signal()  # another image or run is shown
    method_changed = Signal()
    session_opened = Signal(object)  # with the View that it was left in, if any
    opened = Signal()  # pictures of the user's own
    run_finished = Signal(object)  # list[Run], empty if the run failed or was abandoned
    preview_changed = Signal()
    pixel_clicked = Signal(int, int)  # row and column
    notified = Signal(str)  # a sentence for the bar above the picture
    failed = Signal(str, object)  # a title, and an exception or a sentence

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session = Session(Document())
        self._parked: Session | None = None

        self.preview: Preview | None = None
        self.jobs = JobQueue(self)
        self.runner = Runner(self.jobs)
        self.lane = SerialQueue(self.jobs)  # slow edits, opening and saving, in the order asked for
        self._shown: tuple[str | None, str | None] = (None, None)
        self._on_stack = False
        self.slices = Slices(self, lambda: self.session, lambda: self.image)
        self.slices.changed.connect(self._drop_preview)
        self.runner.ended.connect(self._keep_results)
        self.runner.started.connect(self._drop_preview)
        self.jobs.failed.connect(self.failed)

    @property
    def document(self) -> Document:
        return self.session.history.document

    @property
    def image(self) -> Image | None:
        """The image that is shown."""
        return next(iter(self.selection), None)

    @property
    def selection(self) -> list[Image]:
        """The images that Run restores, jointly if there are several."""
        return [image for id in self.session.selected if (image := self.document.image(id))]

    @property
    def state(self) -> State | None:
        """What the view shows of that image, and Save writes."""
        return self.session.state(image) if (image := self.image) else None

    @property
    def run(self) -> Run | None:
        """The run that the panels describe: that of `state`, or the one that an edit outdated."""
        return (state.run or state.outdated) if (state := self.state) else None

    @property
    def live(self) -> Frame | None:
        """The latest frame of the run in progress, if it is of the shown image."""
        frame, request, image = self.runner.latest, self.runner.request, self.image
        shown = frame and request and image and request.images[frame.task].id == image.id
        return frame if shown else None

    @property
    def own_session(self) -> Session:
        """The user's own, even while a scratch document is open."""
        return self._parked or self.session

    @property
    def on_stack(self) -> bool:
        """Whether the shown image is a stack."""
        return bool((image := self.image) and image.picture.is_stack)

    @property
    def method(self) -> Method:
        """Pictures have one, and stacks another."""
        return self.document.stack_method if self.on_stack else self.document.method

    @property
    def own_method(self) -> Method:
        """`method`, without what only the first start's demonstration has set."""
        return self.document.stack_method if self.on_stack else self.session.own_method

    def changed_settings(self, method: Method, omit: Collection[str] = ()) -> str:
        """Return the method's settings that are not at their defaults, in words."""
        solver = self.jobs.engine.solvers.get(method.algorithm) if self.jobs.engine else None
        defaults = {name: each.default for name, each in solver.options().items()} if solver else {}
        changed = {
            name: value
            for name, value in method.options.items()
            if name not in omit and value != defaults.get(name)
        }
        return settings_of(replace(method, options=changed))

    def title(self, algorithm: str) -> str:
        """Its name, while the engine loads or if its plugin is gone."""
        solver = self.jobs.engine.solvers.get(algorithm) if self.jobs.engine else None
        return solver.title if solver else algorithm

    def why_no_engine(self) -> str | None:
        return None if self.jobs.engine else "The engine is still loading."

    def why_no_image(self) -> str | None:
        return None if self.image else "Open a picture first."

    def why_no_picture(self) -> str | None:
        lacking = "This is for pictures. Stack ▸ Take this slice makes one." * self.on_stack
        return self.why_no_image() or lacking or None

    def why_no_run(self) -> str | None:
        return None if self.run else "There is no result yet: press Run."

    def why_busy(self) -> str | None:
        return "A run is in progress." if self.runner.running else None

    def why_unfinished(self) -> str | None:
        """Saving or applying now would take an earlier result than the one in view."""
        image, request = self.image, self.runner.request
        running = image and request and any(each.id == image.id for each in request.images)
        return "Wait for the run, or stop it." if running else None

    def look(self, image: Image, sight: SliceSettings | None = None) -> DisplayTransform:
        """How to show an image and its runs, also those made before an edit."""
        image = self.document.image(image.id) or image
        return self.session.contrast.look(image, sight or self.session.sight(image))

    def lens(self, image: Image) -> PlaneSlicer:
        return PlaneSlicer(image.picture, self.session.sight(image))

    def set_contrast(self, levels: Levels | None) -> None:
        """Of the shown image. None is automatic."""
        if image := self.image:
            self.session.contrast.choose(image, levels)
            self._announce()

    def select(self, *images: Image) -> None:
        self.session.selected = tuple(image.id for image in images)
        self._announce()

    def select_run(self, run: Run | None) -> None:
        """Show a run and its image, or no run."""
        if run:
            others = (id for id in self.session.selected if id != run.image.id)
            joint = run.image.id in self.session.selected
            self.session.selected = (run.image.id, *(others if joint else ()))
        if image := self.image:
            self.session.pick(image, run)
        self._announce()

    def commit(self, label: str, document: Document) -> None:
        """Replace the document, as one undo step."""
        self.session.history.commit(label, document)
        self._announce()

    def set_document(self, document: Document) -> None:
        """Replace the document without an undo step. It may add images, but not edit them."""
        self.session.history.document = document
        self._announce()

    def add_images(self, *images: Image) -> None:
        """Add images and show the first. As in other editors, opening is not an undo step."""
        self.session.selected = (images[0].id,)
        self.set_document(self.document.with_images(*images))

    def add_own(self, *images: Image) -> None:
        """Add the user's own images, and drop the settings of the first start's demonstration."""
        self.set_method(self.session.own_method, for_stacks=False)
        self.add_images(*images)

    def edit(
        self,
        job: str | Job,
        change: Callable[[Image], Image],
        images: Sequence[Image] | None = None,
        *,
        box: Box | None = None,
        slow: bool = False,
        on_result: bool = False,
        supersedes: bool = False,
        then: Callable[[], object] | None = None,
    ) -> None:
        """Pass the shown image, or `images`, through `change`, as one undo step.

        A large or `slow` edit, or one with a Job for its label, waits its turn in `lane`. `box`
        promises that only what is inside it changes. `then` is called at the end, even on failure.
        An edit `on_result` first applies the result that is shown, in the same undo step. If
        it makes another picture that `supersedes` the old, that goes, with its runs.
        """
        targets = self.selection[:1] if images is None else images
        session, label = self.session, job.label if isinstance(job, Job) else job
        slow, shown = slow or isinstance(job, Job), session.shown

        def changed(image: Image) -> Image:
            nonlocal box
            base = session.state(image).settled() if on_result else image
            box = box if base is image else None
            return image if (new := change(base)) is base else new

        def work() -> list[tuple[Image, Image]]:
            current = (session.history.document.image(target.id) for target in targets)
            return [(image, changed(image)) for image in current if image]

        def done(pairs: list[tuple[Image, Image]]) -> None:
            session.commit_edits(label, pairs, box, supersedes, shown)
            if then:
                then()
            self._announce()

        def failed(error: Exception) -> None:
            done([])
            self.jobs.report(label, error)

        if slow or self.lane.busy or sum(image.area for image in targets) > _QUICK_AREA:
            self.lane.submit(job, work, done, failed)
            return
        try:
            done(work())
        except InputError as error:
            failed(error)

    def undo(self) -> None:
        self.when_idle(lambda: self._travel(self.session.history.undo))

    def redo(self) -> None:
        self.when_idle(lambda: self._travel(self.session.history.redo))

    def when_idle(self, action: Callable[[], object]) -> None:
        """Do something now, or after the edits that are still being made."""
        if self.lane.busy:
            self.lane.submit(self.lane.label, lambda: None, lambda _: action())
        else:
            action()

    def set_method(self, method: Method, for_stacks: bool | None = None) -> None:
        """Set the method for pictures or for stacks; by default, for the shown image's kind."""
        for_stacks = self.on_stack if for_stacks is None else for_stacks
        if method != (self.document.stack_method if for_stacks else self.document.method):
            self.session.set_method(method, for_stacks)
            self.method_changed.emit()
            self._announce()

    def set_strength(
        self, strength: float, colour: float | None = None, continues: bool = False
    ) -> None:
        """Set how much noise the shown run removes. A move that `continues` is no new undo step."""
        if self.run:
            run = replace(self.run, strength=strength, colour_strength=colour)
            self.session.history.commit_strengths("Denoise strength", run, continues)
            self._announce()

    def apply(self) -> None:
        """Make the shown result the working image."""
        if run := self.run:
            self.edit("Apply", lambda image: apply_run(image, run))

    def start_run(self, method: Method | None = None, paused: bool = False) -> None:
        """Restore the selection with the document's method, unless a run is in progress."""
        if self.selection and not self.runner.running:
            self.runner.run(Request(tuple(self.selection), method or self.method), paused)

    def open_session(self, session: Session) -> None:
        """Work on another document. A run in progress is abandoned."""
        self.runner.halt(keep=False)
        self.session, view = session, session.view
        self.method_changed.emit()
        self._announce()
        self.session_opened.emit(view)

    def open_scratch(self, document: Document) -> None:
        """Set the user's work aside, undo and all, until `close_scratch`."""
        self.runner.halt(keep=not self.session.scratch)
        self._parked = self.own_session
        self.open_session(Session(document, scratch=True))

    def close_scratch(self) -> None:
        if own := self._parked:
            self._parked = None
            self.open_session(own)

    def show_preview(self, preview: Preview | None) -> None:
        """It lasts until another image or run is shown, or a run starts."""
        if preview is not self.preview:
            self.preview = preview
            self.preview_changed.emit()

    def _drop_preview(self) -> None:
        self.show_preview(None)

    def _travel(self, move: Callable[[str | None, Collection[str]], None]) -> None:
        """Undo or redo on the shown image. The view moves only to an image that this puts back."""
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
        self._announce()
        if now is not before and (now.images, now.runs) == (before.images, before.runs):
            self.notified.emit("A picture that has runs stays. Edit ▸ Remove image takes it out.")

    def _keep_results(self, request: Request, results: list[Result]) -> None:
        first = self.document.next_number
        runs = [
            Run(image=image, result=result, number=first + index, joint=len(results))
            for index, (image, result) in enumerate(zip(request.images, results, strict=False))
            if self.document.image(image.id)
        ]
        self.session.add_runs(runs)
        self._announce()
        self.run_finished.emit(runs)

    def _announce(self) -> None:
        if not self.selection:
            self.session.selected = tuple(image.id for image in self.document.images[-1:])
        image, run = self.image, self.run
        shown = image.id if image else None, run.id if run else None
        moved, self._shown = shown != self._shown, shown
        if moved:
            self.runner.follow(shown[0])
            self.show_preview(None)
        self.slices.follow()
        if self._on_stack != self.on_stack:
            self._on_stack = self.on_stack
            self.method_changed.emit()
        self.changed.emit()
        if moved:
            self.selection_changed.emit()
