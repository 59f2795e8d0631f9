"""A run's history, in bounded memory."""

import dataclasses
from collections import Counter

import numpy as np

from ctn_gui.core.records import EARLY_STEPS, Curves
from ctn_gui.core.sizes import array_sizes
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Snapshot, thinned_curves

MOST_MOMENTS = 80
MOST_BYTES = 48 << 20


class EarlySteps:
    """Chooses each of `EARLY_STEPS` once, though a run may repeat a step or count afresh."""

    def __init__(self) -> None:
        self._last = -1

    def __call__(self, step: int) -> bool:
        if step <= self._last or step not in EARLY_STEPS:
            return False
        self._last = step
        return True


class Replay:
    """Snapshots in order. When it is full, it drops the one that is closest to its neighbours."""

    def __init__(self) -> None:
        self.moments: list[Snapshot] = []
        self._places: list[float] = []
        # Arrays as (id, bytes): those of each moment, and how many moments hold each.
        self._arrays: list[list[tuple[int, int]]] = []
        self._holders: Counter[tuple[int, int]] = Counter()
        self._bytes = 0

    @property
    def size(self) -> int:
        """Bytes held, without what all moments share, such as the subject and the first weights."""
        first, count = next(iter(self._arrays), ()), len(self._arrays)
        return self._bytes - sum(array[1] for array in first if self._holders[array] == count)

    def add(self, snapshot: Snapshot) -> None:
        assert snapshot.step is not None
        # The clock goes on when a search for the rank starts the steps afresh.
        last = self.moments[-1].step or 0 if self.moments else 0
        elapsed = (self._places[-1] ** 2 if self.moments else 0) + max(1, snapshot.step - last)
        small = snapshot.reduced()
        if small.internals and (reduced := inspection_of(small).reduced):
            cores = dataclasses.replace(small.cores, learned=reduced(small.cores))
            small = dataclasses.replace(small, internals=cores)
        self.moments.append(small)
        self._places.append(elapsed**0.5)
        self._arrays.append(list(array_sizes(small).items()))
        self._count(self._arrays[-1], 1)
        while len(self.moments) > MOST_MOMENTS or self.size > MOST_BYTES:
            gaps = np.subtract(self._places[2:], self._places[:-2])
            dropped = 1 + int(gaps.argmin()) if len(gaps) else -1
            self._count(self._arrays[dropped], -1)
            for kept in (self.moments, self._places, self._arrays):
                del kept[dropped]

    def _count(self, arrays: list[tuple[int, int]], change: int) -> None:
        """A running total, since `size` is asked for at every frame."""
        for array in arrays:
            before = self._holders[array]
            self._holders[array] += change
            self._bytes += array[1] * (bool(before + change) - bool(before))

    def finish(self, curves: Curves) -> None:
        """Give the whole curve to the moments that lie on it. Those of other ranks keep theirs."""
        whole = thinned_curves(curves)
        self.moments = [
            dataclasses.replace(moment, curves=whole) if lies_on(moment, curves) else moment
            for moment in self.moments
        ]


def lies_on(moment: Snapshot, curves: Curves) -> bool:
    """Whether the moment belongs to the attempt that gave these (unthinned) curves."""
    if moment.curves is None or moment.step is None or moment.step >= len(curves.step):
        return False
    seconds = moment.curves.seconds[moment.curves.step == moment.step]
    return bool(np.all(seconds == curves.seconds[moment.step]))
