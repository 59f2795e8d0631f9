"""Compresses one picture at the rank that is wanted, and at others while there is time."""

import io
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow
from PySide6.QtCore import QObject, Signal

from ctn_gui.core.data import Data
from ctn_gui.core.metrics import Scores, psnr, score
from ctn_gui.core.pixels import Pixels
from ctn_gui.core.task import Method
from ctn_gui.document.model import Image
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.model.live import Stoppable
from ctn_gui.gui.widgets import messages

if TYPE_CHECKING:
    from ctn_gui.engine.compress import Compressor
    from ctn_gui.storage.compressed import Compressed

JPEG = "JPEG"
_JPEG_QUALITIES = (5, 20, 50, 80)
_JPEG_SIDE = 65_500
# Ranks that nobody asked for are not worth a longer wait than this.
_PATIENCE_SECONDS = 6


@dataclass(frozen=True)
class Choice:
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

    compressed: "Compressed"
    picture: Data
    choice: Choice | None = None  # None for a file that was opened
    scores: Scores | None = None
    seconds: float | None = None
    notices: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(core.nbytes for core in self.compressed.decomposition.cores)


class _Job(Stoppable):
    def __init__(self, choice: Choice | None, closing: threading.Event) -> None:
        super().__init__(closing)
        self.choice = choice  # None for the JPEG curve


@dataclass(eq=False)
class _Subject:
    image: Image
    compressor: "Compressor | None" = None
    # For each curve, the bytes and PSNR at each rank or quality.
    points: dict[str, dict[int, tuple[int, float]]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    too_slow: dict[str, int] = field(default_factory=dict)  # from which rank, for each curve


class Explorer(QObject):
    """Only the latest wish counts: work on an earlier one is stopped."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.result: Expansion | None = None  # the latest that was wanted
        self.error: str | None = None  # why the wanted one cannot be had
        self.device = "auto"
        self._background = Background(self)
        self._subject: _Subject | None = None
        self._wanted: Choice | None = None
        self._ladder: Sequence[int] = ()
        self._job: _Job | None = None

    @property
    def points(self) -> dict[str, dict[int, tuple[int, float]]]:
        return self._subject.points if self._subject else {}

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def pending(self) -> bool:
        """Whether the wanted result is still to come."""
        have = self.result and self.result.choice == self._wanted
        return bool(self._wanted and not have and not self.error)

    @property
    def progress(self) -> float:
        job = self._job
        return job.progress[0] if job and job.choice == self._wanted and not job.stopped else 0.0

    def want(self, image: Image, choice: Choice, ladder: Sequence[int]) -> None:
        """Compress `image` as chosen, and then measure the ranks of `ladder` for the curve."""
        if self._subject is None or self._subject.image.picture is not image.picture:
            self.forget()
            self._subject = _Subject(image)
        if choice != self._wanted:
            self._wanted, self.error = choice, None
        self._ladder = ladder
        if self._job and self._job.choice != choice and self.pending:
            self._job.stopped = True
        self._next()

    def rest(self) -> None:
        """Stop working, and free the picture's float copy. The curves stay."""
        self._wanted = None
        if self._job:
            self._job.stopped = True
        if self._subject:
            self._subject.compressor = None

    def forget(self) -> None:
        self.rest()
        self._subject = self.result = self.error = None

    def _next(self) -> None:
        subject, wanted = self._subject, self._wanted
        if subject and wanted and not (self._job or self.error):
            limit = subject.too_slow.get(wanted.series, np.inf)
            known = subject.points[wanted.series]
            ranks = [rank for rank in self._ladder if rank not in known and rank < limit]
            if self.pending:
                self._submit(subject, wanted)
            elif ranks:
                self._submit(subject, replace(wanted, rank=ranks[0]))
            elif JPEG not in subject.points:
                self._submit(subject, None)
        self.changed.emit()

    def _submit(self, subject: _Subject, choice: Choice | None) -> None:
        from ctn_gui.engine.compress import Compressor, Source  # needs torch, which has loaded

        self._job = job = _Job(choice, self._background.closing)
        picture, failed = subject.image.picture, partial(self._fail, subject, job)
        if choice is None:
            work = partial(_jpeg_curve, picture.pixels, job)
            self._background.submit("JPEG", work, partial(self._take_jpeg, subject, job), failed)
            return

        def compress() -> Expansion | None:
            compressor = subject.compressor or Compressor(
                Source.of_picture(Path(subject.image.name).name or "picture", picture)
            )
            subject.compressor = compressor if self._wanted else None
            return _expansion(compressor, choice, choice.method(self.device), job)

        self._background.submit("Compressing", compress, partial(self._take, subject), failed)

    def _take(self, subject: _Subject, made: Expansion | None) -> None:
        self._job = None
        if made and made.choice and made.scores and subject is self._subject:
            series, rank = made.choice.series, made.choice.rank
            subject.points[series][rank] = made.size, made.scores.psnr
            if (made.seconds or 0) > _PATIENCE_SECONDS:
                subject.too_slow[series] = min(rank, subject.too_slow.get(series, rank))
            if made.choice == self._wanted:
                self.result = made
        self._next()

    def _take_jpeg(self, subject: _Subject, job: _Job, curve: dict[int, tuple[int, float]]) -> None:
        self._job = None
        if not job.stopped:
            subject.points[JPEG] = curve
        self._next()

    def _fail(self, subject: _Subject, job: _Job, error: Exception) -> None:
        self._job = None
        if job.choice is None:
            subject.points[JPEG] = {}
        elif job.choice == self._wanted and subject is self._subject:
            self.result, self.error = None, messages.explain(error)
        else:
            subject.too_slow[job.choice.series] = job.choice.rank
        self._next()


def _expansion(
    compressor: "Compressor", choice: Choice, method: Method, job: _Job
) -> Expansion | None:
    from ctn_gui.engine.compress import picture_of

    report = compressor.compress(method, job)
    if report is None or not job.proceed():
        return None
    picture = picture_of(report.compressed)
    return Expansion(
        compressed=report.compressed,
        picture=picture,
        choice=choice,
        scores=score(picture.pixels, compressor.source.data, quick=True),
        seconds=report.result.seconds,
        notices=report.result.notices,
    )


def _jpeg_curve(pixels: Pixels, job: _Job) -> dict[int, tuple[int, float]]:
    """The yardstick that everyone knows, for the pictures that JPEG can hold."""
    curve: dict[int, tuple[int, float]] = {}
    if pixels.dtype != np.uint8 or max(pixels.shape) > _JPEG_SIDE:
        return curve
    image = Pillow.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    for quality in _JPEG_QUALITIES:
        if job.proceed():
            image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
            decoded = np.asarray(Pillow.open(encoded)).reshape(pixels.shape)
            curve[quality] = encoded.getbuffer().nbytes, psnr(decoded, Data(pixels))
    return curve
