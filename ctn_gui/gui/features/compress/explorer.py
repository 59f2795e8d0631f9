"""Compressing one picture at the wanted rank, and at other ranks while there is time."""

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
class CompressionChoice:
    """The algorithm, rank and projection size with which to compress a picture."""

    series: str  # the name of its curve
    algorithm: str
    rank: int
    projection: str | None = None

    def method(self, device: str) -> Method:
        """Return the engine's method for this choice, on a device."""
        projection = {"projection": self.projection} if self.projection else {}
        return Method(self.algorithm, {"rank": self.rank, "device": device, **projection})


@dataclass(frozen=True, eq=False, kw_only=True)
class CompressionResult:
    """A picture's compressed cores, the picture that they multiply out to, and its scores."""

    compressed: Compressed
    picture: Data
    choice: CompressionChoice | None = None  # None for a file that was opened
    scores: Scores | None = None
    seconds: float | None = None
    notices: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """Return the size of the cores in bytes."""
        return sum(core.nbytes for core in self.compressed.decomposition.cores)


class CompressionExplorer(QObject):
    """A background worker that compresses at the wanted rank, and then measures the curve.

    Only the latest request counts: work on an earlier one is stopped.
    """

    changed = Signal()
    progressed = Signal()

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self.result: CompressionResult | None = None  # the latest that was wanted
        self.error: str | None = None  # why the wanted one cannot be had
        self.points: dict[str, Points] = defaultdict(dict)  # of each curve
        self.algorithms: dict[str, str] = {}  # of each curve but JPEG's
        self.job: Job | None = None
        self.device = "auto"
        self._queue = SerialQueue(jobs)
        self._image: Image | None = None
        self._compressor: list[Compressor] = []  # filled by the first job that needs it
        self._too_slow: dict[str, int] = {}  # from which rank, for each curve
        self._wanted: CompressionChoice | None = None
        self._curve_ranks: Sequence[int] = ()

    @property
    def pending(self) -> bool:
        """Return whether the wanted result is still to come."""
        have = self.result and self.result.choice == self._wanted
        return bool(self._wanted and not have and not self.error)

    def request(self, image: Image, choice: CompressionChoice, curve_ranks: Sequence[int]) -> None:
        """Compress `image` as chosen, and then measure the ranks of `curve_ranks` for the curve."""
        if self._image is None or self._image.picture is not image.picture:
            self.reset()
        if choice != self._wanted:
            self._queue.clear()
            self._wanted, self.error, self.job = choice, None, None
        self._image, self._curve_ranks = image, curve_ranks
        if self.job is None:
            self._start_next_job()

    def suspend(self) -> None:
        """Stop working, and free the picture's float copy. The curves stay."""
        self._queue.clear()
        self._wanted, self.job, self._compressor = None, None, []

    def reset(self) -> None:
        """Stop working, and drop the picture, the result and the curves."""
        self.suspend()
        self._image = self.result = self.error = None
        self.points, self._too_slow = defaultdict(dict), {}

    def _start_next_job(self) -> None:
        """Start the next piece of work: the wanted rank, a rank for the curve, or JPEG's curve."""
        image, wanted, self.job = self._image, self._wanted, None
        if image and wanted and not self.error:
            limit, known = self._too_slow.get(wanted.series, np.inf), self.points[wanted.series]
            ranks = [rank for rank in self._curve_ranks if rank not in known and rank < limit]
            if self.pending:
                self._submit(image, wanted, Priority.PREVIEW)
            elif ranks:
                self._submit(image, replace(wanted, rank=ranks[0]), Priority.SPARE_TIME)
            elif JPEG not in self.points and image.picture.is_picture:
                self.job = job = Job(JPEG)
                work = partial(_jpeg_curve, image.picture.pixels, job)
                self._queue.submit(
                    job, work, self._on_jpeg_measured, lambda _: self._on_jpeg_measured({})
                )
        self.changed.emit()

    def _submit(self, image: Image, choice: CompressionChoice, priority: Priority) -> None:
        """Queue the compression of an image with one choice, at this priority."""
        self.job = job = Job("Compressing", priority, self.progressed.emit)
        kept, method = self._compressor, choice.method(self.device)

        def compress() -> CompressionResult | None:
            """Compress and score the picture on the device's thread. Return None if stopped."""
            from ctn_gui.engine.compress import Compressor, Source, picture_of

            if not kept:
                name = Path(image.name).name or "picture"
                kept.append(Compressor(Source.of_picture(name, image.picture)))
            if (report := kept[0].compress(method, job)) is None or not job.proceed():
                return None
            return CompressionResult(
                compressed=report.compressed,
                picture=(picture := picture_of(report.compressed)),
                choice=choice,
                scores=score(picture.pixels, kept[0].source.data, quick=True),
                seconds=report.result.seconds,
                notices=report.result.notices,
            )

        self._queue.submit(
            job, compress, partial(self._on_compressed, choice), partial(self._on_failed, choice)
        )

    def _on_compressed(self, choice: CompressionChoice, made: CompressionResult | None) -> None:
        """Add a result to its curve, keep it if it is the wanted one, and start the next job."""
        if made is None or made.scores is None:
            self._on_failed(choice, InputError("This method gives no cores."))
            return
        self.algorithms[choice.series] = choice.algorithm
        self.points[choice.series][choice.rank] = made.size, made.scores.psnr
        if (made.seconds or 0) > _PATIENCE_SECONDS:
            self._skip_ranks_from(choice)
        self.result = made if choice == self._wanted else self.result
        self._start_next_job()

    def _on_jpeg_measured(self, curve: Points) -> None:
        """Store JPEG's curve, and start the next job."""
        self.points[JPEG] = curve
        self._start_next_job()

    def _on_failed(self, choice: CompressionChoice, error: Exception) -> None:
        """Store the error if the choice was the wanted one, or else skip its rank. Then go on."""
        if choice == self._wanted:
            self.result, self.error = None, messages.explain(error)
        else:
            self._skip_ranks_from(choice)
        self._start_next_job()

    def _skip_ranks_from(self, choice: CompressionChoice) -> None:
        """Leave this choice's rank, and all higher ones, out of its curve."""
        self._too_slow[choice.series] = min(choice.rank, self._too_slow.get(choice.series, 1 << 30))


def _jpeg_curve(pixels: Pixels, job: Job) -> Points:
    """Return JPEG's size in bytes and PSNR at a few qualities, or {} if JPEG cannot hold it."""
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
