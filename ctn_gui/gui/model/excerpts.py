"""Reading the slices of a large file as they come into view."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.document.edits.excerpts import read_slices
from ctn_gui.document.model.excerpt import Excerpt
from ctn_gui.gui.model.jobs import JobQueue, SerialQueue
from ctn_gui.io.reading import Reader, open_file


class ExcerptReader(QObject):
    """Reads slices in the background, one request at a time.

    The last file stays open, since opening a long video reads all its packets.
    """

    def __init__(self, jobs: JobQueue) -> None:
        super().__init__(jobs)
        self.queue = SerialQueue(jobs)
        # Only the queue's jobs touch these.
        self._resources = ExitStack()
        self._open: tuple[object, Reader] | None = None
        self._ahead: tuple[object, Data] | None = None

    def read(
        self,
        excerpt: Excerpt,
        start: int,
        done: Callable[[Data], object],
        failed: Callable[[Exception], object],
    ) -> None:
        """Read a file's slices from `start` on, in place of any earlier request."""
        self.queue.replace(
            "Reading", partial(self._read, replace(excerpt, start=start)), done, failed
        )

    def read_ahead(self, excerpt: Excerpt, start: int) -> None:
        """Read the slices that playing will want next. An error waits until they are wanted."""
        self.queue.submit(
            "Reading", partial(self._read, replace(excerpt, start=start)), None, lambda _: None
        )

    def release(self) -> None:
        """Close the file, so that it can be moved or deleted on any system."""
        if self._open:
            self.queue.replace("Closing", self._close)

    def _read(self, excerpt: Excerpt) -> Data:
        """Return an excerpt's slices, or raise an InputError if its file has moved or changed."""
        if problem := excerpt.problem():
            self._close()
            raise InputError(problem)
        key = excerpt.path, excerpt.fingerprint, excerpt.axes
        if self._open is None or self._open[0] != key:
            self._close()
            self._open = (
                key,
                self._resources.enter_context(open_file(Path(excerpt.path), excerpt.reading)),
            )
        if self._ahead is None or self._ahead[0] != (excerpt.start, excerpt.count):
            self._ahead = (excerpt.start, excerpt.count), read_slices(self._open[1], excerpt)
        return self._ahead[1]

    def _close(self) -> None:
        """Close the open file, if there is one."""
        self._open = self._ahead = None
        self._resources.close()
