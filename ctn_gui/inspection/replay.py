"""This module keeps snapshots of a run's history, in bounded memory."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ctn_gui.core.parts import within_budget
from ctn_gui.core.records import EARLY_STEPS, Curves
from ctn_gui.core.sizes import array_sizes
from ctn_gui.inspection.methods import inspection_named, inspection_of
from ctn_gui.inspection.snapshot import Snapshot, subsample_curves

MOST_MOMENTS = 80
MOST_BYTES = 48 << 20
# What one snapshot may hold for the picture's other tiles.
_MOST_PART_BYTES = 4 << 20


class EarlySteps:
    """A filter that accepts each step of `EARLY_STEPS` once.

    A run may repeat a step, or start counting again.
    """

    def __init__(self, algorithm: str = "") -> None:
        """Accept every step, if the algorithm of this name asks for that."""
        self._last, self._accepts_all = -1, inspection_named(algorithm).replays_every_step

    def __call__(self, step: int) -> bool:
        """Return whether `step` is an early step beyond the last one accepted, and note it."""
        if step <= self._last or not (self._accepts_all or step in EARLY_STEPS):
            return False
        self._last = step
        return True


class Replay:
    """The snapshots of one run in order, limited in number and in bytes.

    When it is full, it drops the snapshot that is closest in time to its neighbours. Time is
    measured as the square root of the steps, so more of the early snapshots stay.
    """

    def __init__(self) -> None:
        self.moments: list[Snapshot] = []
        self._times: list[float] = []
        # Arrays as (id, bytes): those of each moment, and how many moments hold each.
        self._arrays: list[list[tuple[int, int]]] = []
        self._holders: Counter[tuple[int, int]] = Counter()
        self._bytes = 0

    @property
    def size(self) -> int:
        """Return the bytes held, without the arrays that all snapshots share, such as the input."""
        first, count = next(iter(self._arrays), ()), len(self._arrays)
        return self._bytes - sum(array[1] for array in first if self._holders[array] == count)

    def add(self, snapshot: Snapshot, pixel: tuple[int, int] | None = None) -> None:
        """Append a reduced copy of a snapshot, and drop others if the replay is then too large.

        Of many tiles, the copy keeps those nearest to `pixel`.
        """
        assert snapshot.step is not None
        # The clock goes on when a search for the rank starts the steps afresh.
        last_step, elapsed = 0, 0.0
        if self.moments:
            last_step, elapsed = self.moments[-1].step or 0, self._times[-1] ** 2
        elapsed += max(1, snapshot.step - last_step)
        small = _with_reduced_cores(snapshot.reduced(), pixel)
        self.moments.append(small)
        self._times.append(elapsed**0.5)
        self._arrays.append(list(array_sizes(small).items()))
        self._count_arrays(self._arrays[-1], 1)
        while len(self.moments) > MOST_MOMENTS or self.size > MOST_BYTES:
            gaps = np.subtract(self._times[2:], self._times[:-2])
            dropped = 1 + int(gaps.argmin()) if len(gaps) else -1
            self._count_arrays(self._arrays[dropped], -1)
            for kept in (self.moments, self._times, self._arrays):
                del kept[dropped]

    def _count_arrays(self, arrays: list[tuple[int, int]], change: int) -> None:
        """Add `change` to each array's count of holders, and update the total of bytes.

        The total is kept up to date because `size` is read at every frame.
        """
        for array in arrays:
            before = self._holders[array]
            self._holders[array] += change
            if before == 0:
                self._bytes += array[1]
            elif self._holders[array] == 0:
                self._bytes -= array[1]

    def finish(self, curves: Curves) -> None:
        """Give the finished run's whole curves to the snapshots that belong to them.

        Snapshots from other ranks of a rank search keep their own curves.
        """
        whole = subsample_curves(curves)
        self.moments = [
            dataclasses.replace(moment, curves=whole)
            if belongs_to_curves(moment, curves)
            else moment
            for moment in self.moments
        ]


def _with_reduced_cores(snapshot: Snapshot, pixel: tuple[int, int] | None) -> Snapshot:
    """Return a snapshot with the solver's smaller learned arrays, and the tiles that fit."""
    if snapshot.internals is None:
        return snapshot
    reduced = inspection_of(snapshot).reduced
    first, *others = (
        dataclasses.replace(tile, learned=reduced(tile)) if reduced and tile.learned else tile
        for tile in (snapshot.cores, *snapshot.parts)
    )
    parts = within_budget(first, others, pixel, _MOST_PART_BYTES)
    return dataclasses.replace(snapshot, internals=first, parts=parts)


def at_same_step(own: Snapshot, others: Sequence[Snapshot]) -> Snapshot | None:
    """Return the last of another run's recorded snapshots that is not later than `own`.

    Return None if there is none, or if `own` is a result.
    """
    step = -1 if own.step is None else own.step
    return next((each for each in reversed(others) if (each.step or 0) <= step), None)


def belongs_to_curves(moment: Snapshot, curves: Curves) -> bool:
    """Return whether a snapshot comes from the same fit as these full-length curves."""
    if moment.curves is None or moment.step is None or moment.step >= len(curves.step):
        return False
    seconds = moment.curves.seconds[moment.curves.step == moment.step]
    return bool(np.all(seconds == curves.seconds[moment.step]))
