"""The progress of a run that restores some parts of a file, and writes all of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ctn_gui.core.records import Watcher


class Stopped(Exception):
    """The watcher has stopped the run. This unwinds the writer, which then leaves no file."""


@dataclass
class _Pace:
    """How many like steps there are, and how long the finished ones took."""

    total: int = 0
    done: int = 0
    seconds: float = 0.0

    def left(self, share: float = 0.0, seconds: float = 0.0) -> float:
        """Return the seconds left, with this `share` of the next step done in so many `seconds`."""
        done = self.done + share
        return (self.total - done) * (self.seconds + seconds) / done if done else 0.0


class Progress(Watcher):
    """The watcher of each part's runs, which tells another watcher the progress of the whole.

    Restoring and writing differ in speed from file to file, so the progress is the share of the
    expected time that has passed, with each of the two timed by itself.
    """

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._parts, self._slabs = _Pace(), _Pace()
        self._began = self._part_began = self._slab_began = time.monotonic()
        self._shown, self._phase = 0.0, ""
        self._span = 0.0, 1.0  # the present run's share of its part

    def expect(self, *, parts: int = 0, slabs: int = 0) -> None:
        """Note how many more parts are to be restored, or slabs to be written."""
        self._parts.total += parts
        self._slabs.total += slabs

    def check(self, phase: str | None = None) -> None:
        """Report a phase, if there is a new one. Raise Stopped if the watcher says stop."""
        if phase is not None:
            self._phase = phase
            self._watcher.advance(self._shown, phase)
        if not self._watcher.proceed():
            raise Stopped

    @contextmanager
    def part(self) -> Iterator[None]:
        """Time the restoring of one part."""
        self.check(f"Restoring part {self._parts.done + 1} of {self._parts.total}")
        self._part_began, self._span = time.monotonic(), (0.0, 1.0)
        yield
        seconds = time.monotonic() - self._part_began
        self._parts.done += 1
        self._parts.seconds += seconds
        self._slab_began += seconds

    def next_run(self, start: float, stop: float) -> None:
        """Note the share of the present part that the next run does."""
        self._span = start, stop

    def slab(self) -> None:
        """Count one slab as handed to the writer. Raise Stopped if the watcher says stop."""
        now = time.monotonic()
        if self._slabs.done:
            self._slabs.seconds += now - self._slab_began
        self._slabs.done += 1
        self._slab_began, self._phase = now, "Writing"
        self._report(self._parts.left())
        self.check()

    def proceed(self) -> bool:
        """Raise Stopped if the watcher says stop, since half a part is of no use."""
        self.check()
        return True

    def advance(self, progress: float, phase: str) -> None:
        """Convert a run's progress to that of the whole, and pass it on."""
        share = self._span[0] + progress * (self._span[1] - self._span[0])
        if self._parts.total and self._parts.done + share > 0.1:
            self._report(self._parts.left(share, time.monotonic() - self._part_began))

    def _report(self, restoring_left: float) -> None:
        """Tell the watcher the progress, which never goes back."""
        slabs, passed = self._slabs, time.monotonic() - self._began
        if slabs.done > 1 and (self._parts.done or not self._parts.total):
            self._shown = max(self._shown, passed / (passed + restoring_left + slabs.left() + 1e-9))
        elif self._parts.total:
            # The writing has not been timed yet. It comes last if processes share the parts.
            done = 1 - restoring_left / (restoring_left + passed + 1e-9) if restoring_left else 0
            self._shown = max(self._shown, done * (0.5 if slabs.total else 0.9))
        self._watcher.advance(self._shown, self._phase)
