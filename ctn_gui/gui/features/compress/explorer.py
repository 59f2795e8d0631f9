"""Compresses one picture at the rank that is wanted, and at others while there is time."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow
from PySide6.QtCore import QObject, Signal

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.metrics import Scores, psnr, score
from ctn_gui.core.task import Method
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.jobs import Job, JobQueue, Priority, SerialQueue
from ctn_gui.gui.widgets import messages
from ctn_gui.io.compressed import Compressed

if TYPE_CHECKING:
    from ctn_gui.engine.compress import Compressor

JPEG = "JPEG"
_JPEG_QUALITIES = (5, 20, 50, 80)
_JPEG_SIDE = 65_500
# Ranks that nobody asked for are not worth a longer wait than this.
_PATIENCE_SECONDS = 6

Points = dict[int, tuple[int, float]]  # the bytes and PSNR at each rank or quality


@dataclass(frozen=True)
class Compression:
    series: str  # the name of its curve
    algorithm: str
    rank: int
    projection: str | None = None

    def method(self, device: str) -> Method:
        projection = {"projection": self.projection} if self.projection else {}
        return Method(self.algorithm, {"rank": self.rank, "device": device, **projection})


@dataclass(frozen=True, eq=False, kw_only=True)
class Expansion:
    """Cores, and the picture that they multiply out to."""

    compressed: Compressed
    picture: Data
    choice: Compression | None = None  # None for a file that was opened
    scores: Scores | None = None
    seconds: float | None = None
    notices: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(core.nbytes for core in self.compressed.decomposition.cores)


class Explorer(QObject):
    """Only the latest wish counts: work on an earlier one is stopped."""

    changed = Signal()
    progressed = Signal()

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self.result: Expansion | None = None  # the latest that was wanted
        self.error: str | None = None  # why the wanted one cannot be had
        self.points: dict[str, Points] = defaultdict(dict)  # of each curve
        self.job: Job | None = None
        self.device = "auto"
        self._lane = SerialQueue(jobs)
        self._image: Image | None = None
        self._compressor: list[Compressor] = []  # filled by the first job that needs it
        self._too_slow: dict[str, int] = {}  # from which rank, for each curve
        self._wanted: Compression | None = None
        self._ladder: Sequence[int] = ()

    @property
    def pending(self) -> bool:
        """Whether the wanted result is still to come."""
        have = self.result and self.result.choice == self._wanted
        return bool(self._wanted and not have and not self.error)

    def want(self, image: Image, choice: Compression, ladder: Sequence[int]) -> None:
        """Compress `image` as chosen, and then measure the ranks of `ladder` for the curve."""
        if self._image is None or self._image.picture is not image.picture:
            self.forget()
        if choice != self._wanted:
            self._lane.clear()
            self._wanted, self.error, self.job = choice, None, None
        self._image, self._ladder = image, ladder
        if self.job is None:
            self._next()

    def rest(self) -> None:
        """Stop working, and free the picture's float copy. The curves stay."""
        self._lane.clear()
        self._wanted, self.job, self._compressor = None, None, []

    def forget(self) -> None:
        self.rest()
        self._image = self.result = self.error = None
        self.points, self._too_slow = defaultdict(dict), {}

    def _next(self) -> None:
        image, wanted, self.job = self._image, self._wanted, None
        if image and wanted and not self.error:
            limit, known = self._too_slow.get(wanted.series, np.inf), self.points[wanted.series]
            ranks = [rank for rank in self._ladder if rank not in known and rank < limit]
            if self.pending:
                self._submit(image, wanted, Priority.PREVIEW)
            elif ranks:
                self._submit(image, replace(wanted, rank=ranks[0]), Priority.SPARE_TIME)
            elif JPEG not in self.points and image.picture.is_picture:
                self.job = job = Job(JPEG)
                work = partial(_jpeg_curve, image.picture.pixels, job)
                self._lane.submit(job, work, self._take_jpeg, lambda _: self._take_jpeg({}))
        self.changed.emit()

    def _submit(self, image: Image, choice: Compression, priority: Priority) -> None:
        self.job = job = Job("Compressing", priority, self.progressed.emit)
        kept, method = self._compressor, choice.method(self.device)

        def compress() -> Expansion | None:
            from ctn_gui.engine.compress import Compressor, Source, picture_of

            if not kept:
                name = Path(image.name).name or "picture"
                kept.append(Compressor(Source.of_picture(name, image.picture)))
            if (report := kept[0].compress(method, job)) is None or not job.proceed():
                return None
            return Expansion(
                compressed=report.compressed,
                picture=(picture := picture_of(report.compressed)),
                choice=choice,
                scores=score(picture.pixels, kept[0].source.data, quick=True),
                seconds=report.result.seconds,
                notices=report.result.notices,
            )

        self._lane.submit(job, compress, partial(self._take, choice), partial(self._fail, choice))

    def _take(self, choice: Compression, made: Expansion | None) -> None:
        if made is None or made.scores is None:
            self._fail(choice, InputError("This method gives no cores."))
            return
        self.points[choice.series][choice.rank] = made.size, made.scores.psnr
        if (made.seconds or 0) > _PATIENCE_SECONDS:
            self._give_up_from(choice)
        self.result = made if choice == self._wanted else self.result
        self._next()

    def _take_jpeg(self, curve: Points) -> None:
        self.points[JPEG] = curve
        self._next()

    def _fail(self, choice: Compression, error: Exception) -> None:
        if choice == self._wanted:
            self.result, self.error = None, messages.explain(error)
        else:
            self._give_up_from(choice)
        self._next()

    def _give_up_from(self, choice: Compression) -> None:
        self._too_slow[choice.series] = min(choice.rank, self._too_slow.get(choice.series, 1 << 30))


def _jpeg_curve(pixels: Pixels, job: Job) -> Points:
    """The yardstick that everyone knows, for the pictures that JPEG can hold."""
    curve: Points = {}
    if pixels.dtype != np.uint8 or max(pixels.shape) > _JPEG_SIDE:
        return curve
    image = Pillow.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    for quality in _JPEG_QUALITIES:
        if job.proceed():
            image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
            decoded = np.asarray(Pillow.open(encoded)).reshape(pixels.shape)
            curve[quality] = encoded.getbuffer().nbytes, psnr(decoded, Data(pixels))
    return curve
