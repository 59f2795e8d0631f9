"""Running the object model for the window: on the part of the picture in view, in jobs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from ctn_gui.core.damage.objects import Prompt, Segment
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import explain
from ctn_gui.core.geometry.box import Box, expanded, lengths, union, whole
from ctn_gui.detectors import object_model
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, NotStarted, Priority, SerialQueue
from ctn_gui.io.display import DisplayTransform

if TYPE_CHECKING:
    from ctn_gui.detectors.objects import Embedding

FOLDER_SETTING = "object_model"  # the folder that the user has named for the model, if any

_SETTLE_MS = 250  # without a change of the view, before it is embedded
_SURROUND = 0.15  # of the view's size on each side, for objects that it cuts and for panning
_LEAST_SIDE = 256  # below which the model's masks are finer than the pixels
# An embedding is kept until the view wants one of less than this share of its area.
_LEAST_SHARE = 0.5
# It is also kept until this share of the values has changed by more than so many levels of 255.
_CHANGED_SHARE, _CHANGED_LEVELS = 1e-4, 24


@dataclass(frozen=True)
class VisiblePart:
    """A region of the picture as it is shown, and all that its embedding depends on."""

    region: Box
    display: DisplayTransform
    planes: tuple[object, ...]
    device: str
    folder: str
    source_id: int  # of the array or the run that `read` reads, and thereby keeps alive
    read: Callable[[Box], Pixels] = field(compare=False)
    alpha: Pixels | None = field(compare=False)


class ObjectFinder(QObject):
    """It keeps the part in view embedded, and finds the object under the pointer.

    At most one embedding and one search for the pointer are queued at any time.
    """

    changed = Signal(object)  # `hovered`, or the Box of a stroke that a job has drawn, or None
    model_needed = Signal(str)  # with the reason why it cannot be used

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.visible: Callable[[], Box | None] = lambda: None  # None while no picture is in view
        self.hovered: Segment | None = None
        self.over_result = True  # the pointer is on a result, and not on the picture beside it
        self._controller = controller
        self._active = self._has_failed = False
        self._prompt: Prompt | None = None  # for the pointer
        self._latest: VisiblePart | None = None  # that was asked for
        self._ready: VisiblePart | None = None  # whose embedding is made
        # Only the device's thread reads these two.
        self._held: tuple[VisiblePart, NDArray[np.uint8], Embedding] | None = None
        self._answer: Segment | None = None
        self._searches = SerialQueue(controller.jobs)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settled.timeout.connect(self._embed_visible_part)
        for signal in (controller.changed, controller.slices.changed):
            signal.connect(self.refresh)
        controller.selection_changed.connect(self._release_picture)

    def set_active(self, active: bool) -> None:
        """Start keeping the part in view embedded, or stop that."""
        if active != self._active:
            self._active, self._prompt = active, None
            self.retry()

    def retry(self) -> None:
        """Embed the part in view again, even if the last try failed."""
        self._has_failed = False
        self.refresh()

    def refresh(self) -> None:
        """Follow a change of the picture or the view, and embed it once the changes have ended."""
        if self._active and self._is_ready():
            self._search()
            return
        self._show(None)
        if self._active and not self._has_failed:
            self._settled.start()

    def hover(self, prompt: Prompt | None) -> None:
        """Have `hovered` follow this prompt, or with None be empty."""
        self._prompt = prompt
        if prompt is None:
            self._show(None)
        elif not self._settled.isActive():
            self.refresh()

    def visible_part(self, image: Image) -> VisiblePart:
        """Return the part of an image to embed. It is the last one's region, if that still fits."""
        controller, slicer = self._controller, self._controller.slicer_for(image)
        shape = slicer.shape[:2]
        run = controller.session.state(image).unapplied_run if self.over_result else None
        # The view may not have caught up yet with a picture of another size.
        visible = expanded(self.visible() or whole(shape), 0, shape)
        visible = visible if min(lengths(visible)) > 0 else whole(shape)
        surround = [max(round(_SURROUND * n), (_LEAST_SIDE - n) // 2) for n in lengths(visible)]
        region = expanded(visible, surround, shape)
        if last := self._latest and self._latest.region:
            holds = union(last, visible) == last and union(last, whole(shape)) == whole(shape)
            fine = math.prod(lengths(region)) >= _LEAST_SHARE * math.prod(lengths(last))
            region = last if holds and fine else region
        source = run or image.input
        self._latest = VisiblePart(
            region,
            controller.display_transform(image),
            slicer.key,
            controller.method.device,
            str(QSettings().value(FOLDER_SETTING, "")),
            id(source),
            slicer.reader(run.pixels if run else image.input.__getitem__),
            slicer.alpha,
        )
        return self._latest

    def segment(self, part: VisiblePart, prompt: Prompt) -> Segment:
        """On the device's thread, answer a prompt, after embedding the part if that is needed."""
        embedding = self._embedding_of(part)
        if self._answer is None or self._answer.prompt != prompt:
            self._answer = embedding.segment(prompt)
        return self._answer

    def report(self, error: Exception) -> None:
        """Tell the user why the model has failed, and stop trying until `retry`."""
        if isinstance(error, NotStarted):
            return
        self._has_failed, self._ready = True, None
        if isinstance(error, object_model.ModelUnavailableError):
            self.model_needed.emit(str(error))
        else:
            self._controller.notified.emit(explain(error))

    def _embedding_of(self, part: VisiblePart) -> "Embedding":
        """On the device's thread, return a part's embedding: the last one, or else a new one."""
        from ctn_gui.detectors import objects

        held = self._held
        if held and held[0] == part:
            return held[2]
        folder = object_model.locate(part.folder)
        colours = objects.shown_colours(part.read, part.alpha, part.display, part.region)
        if held and _looks_alike(part, colours, *held[:2]):
            _, colours, embedding = held
        else:
            embedding, self._answer = objects.embed(colours, part.region, folder, part.device), None
        self._held = part, colours, embedding
        return embedding

    def _release_picture(self) -> None:
        """Let go of the last picture's memory, if another is shown while the tool is not in use."""
        if not self._active:
            self._held = self._latest = self._ready = None

    def _is_ready(self) -> bool:
        """Return whether the part in view is embedded."""
        image = self._controller.image
        return image is not None and self.visible_part(image) == self._ready

    def _embed_visible_part(self) -> None:
        """Queue the embedding of the part in view, unless that is about to change again."""
        controller, image = self._controller, self._controller.image
        if image is None or not self._active or self._has_failed or self.visible() is None:
            return
        if controller.edit_queue.busy or controller.tool_queue.busy or controller.slices.playing:
            self._settled.start()
            return
        part, is_first = self.visible_part(image), self._ready is None

        def prepare() -> None:
            """Embed the part. A trial prompt then spares the first click the libraries' loading."""
            embedding = self._embedding_of(part)
            if is_first:
                rows, columns = part.region
                embedding.segment(Prompt(((columns.start, rows.start),))).outlines()

        def done(_: object) -> None:
            """Note that the part is embedded, and go on with what has happened meanwhile."""
            self._ready = part
            self.refresh()

        job = Job("Looking for objects", Priority.PREVIEW)
        controller.tool_queue.submit(job, prepare, done, self.report)

    def _search(self) -> None:
        """Queue the search for the pointer's prompt, unless one is queued or it is answered."""
        prompt, part = self._prompt, self._ready
        answered = self.hovered and self.hovered.prompt == prompt
        if prompt is None or part is None or answered or self._searches.busy:
            return

        def done(segment: Segment) -> None:
            """Show the answer, and search again if the pointer has moved since."""
            self._show(segment if self._prompt else None)
            self.refresh()

        job = Job("Looking for an object", Priority.PREVIEW)
        self._searches.submit(job, partial(self.segment, part, prompt), done, self.report)

    def _show(self, segment: Segment | None) -> None:
        """Store the object under the pointer, and emit `changed` if it is another."""
        if segment is not self.hovered:
            self.hovered = segment
            self.changed.emit(None)


def _looks_alike(
    part: VisiblePart, colours: NDArray[np.uint8], old: VisiblePart, old_colours: NDArray[np.uint8]
) -> bool:
    """Return whether the embedding of an older part will do for this one."""
    if (part.region, part.device, part.folder) != (old.region, old.device, old.folder):
        return False
    differences = np.maximum(colours, old_colours) - np.minimum(colours, old_colours)
    return bool(np.count_nonzero(differences > _CHANGED_LEVELS) <= _CHANGED_SHARE * colours.size)
