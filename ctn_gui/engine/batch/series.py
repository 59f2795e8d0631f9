"""What batches and studies share: many runs in a row, seen as one piece of work."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ctn_gui.core.errors import explain
from ctn_gui.core.records import Frame, Result, Watcher
from ctn_gui.core.task import Method, Task

# The most pixels that are held and run jointly at a time: 256 pictures of 256 × 256.
JOINT_PIXELS = 1 << 24

Item = TypeVar("Item")


class TimeLeft:
    """Estimates the time left, from the pace since it was made."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    def seconds(self, progress: float) -> float | None:
        """Return the seconds left at this progress, or None while there is too little to go by."""
        elapsed = time.monotonic() - self._start
        return elapsed * (1 - progress) / progress if progress > 0 and elapsed > 1 else None


_WISHES = (
    "focus",
    "inspected_pixel",
    "wants_internals",
    "wants_parts",
    "wants_psnr",
    "wants_scores",
)


class Series(Watcher):
    """Runs tasks in turn, and tells `watcher` the progress through all `total` of them."""

    def __init__(self, watcher: Watcher | None, total: int) -> None:
        self._watcher = watcher or Watcher()
        self._total = max(total, 1)
        self._done = self._running = 0
        self._label = ""
        self._stopped = False

    def run(self, tasks: Sequence[Task], method: Method) -> list[Result | str]:
        """Run tasks jointly, and return a result or the reason for its failure for each.

        The list is empty once the series has been stopped.
        """
        from ctn_gui.engine.run.driver import run  # loads torch, which planning must not wait for

        if not self.proceed():
            return []
        self.begin(len(tasks), tasks[0].name if len(tasks) == 1 else f"{len(tasks)} pictures")
        try:
            results: list[Result | str] = list(run(tasks, method, self))
        except Exception as error:
            if len(tasks) > 1:  # find the task at fault, and do the others
                return [each for task in tasks for each in self.run([task], method)]
            results = [explain(error)]
        self.count(len(tasks))
        return results

    def begin(self, size: int, label: str = "") -> None:
        """Start on the next `size` tasks, with a label for the progress bar."""
        self._running, self._label = size, label
        self.advance(0, "Starting")

    def count(self, finished: int) -> None:
        """Count so many tasks as done, also ones that failed before they could run."""
        self._done += finished
        self._running = 0
        self._watcher.advance(self._done / self._total, self._label)

    def proceed(self) -> bool:
        """Tell whether to go on. Once the watcher has said stop, the answer stays no."""
        self._stopped = self._stopped or not self._watcher.proceed()
        return not self._stopped

    def wants_frame(self, step: int) -> bool:
        """Ask the watcher whether it wants a frame, and copy its wishes for that frame."""
        wanted = self._watcher.wants_frame(step)
        for wish in _WISHES:
            setattr(self, wish, getattr(self._watcher, wish))
        return wanted

    def show(self, frame: Frame) -> None:
        """Pass a frame on to the watcher."""
        self._watcher.show(frame)

    def advance(self, progress: float, phase: str) -> None:
        """Convert the current run's progress to that of the whole series, and pass it on."""
        overall = (self._done + progress * self._running) / self._total
        self._watcher.advance(overall, ": ".join(filter(None, (self._label, phase))))


def groups(
    items: Iterable[Item], pixels: Callable[[Item], int], *, joint: bool
) -> Iterator[list[Item]]:
    """Yield items in lists of one or, if `joint`, of about `JOINT_PIXELS`. The list is reused."""
    group: list[Item] = []
    for item in items:
        group.append(item)
        del item  # or it would stay in memory while the next one loads
        if not joint or sum(map(pixels, group)) >= JOINT_PIXELS:
            yield group
            group.clear()
    if group:
        yield group
