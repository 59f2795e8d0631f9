"""Choosing where a run computes and how much fits there, and falling back when that fails."""

import logging
from collections.abc import Iterable

import torch

from ctn_gui.core.errors import InputError
from ctn_gui.solvers.base import Solver
from ctn_gui.tensor import devices

_USABLE_SHARE = 0.8
_LARGEST_BATCH = 128
_CPU = torch.device("cpu")
_log = logging.getLogger(__name__)


class TooLarge(InputError):
    """An error for a problem that does not fit in memory, although a lower rank might."""


class Placement:
    """The device and the batch size for tensors of some shapes, and notices about them.

    Catch `devices.FAILURES` around the work, call `retreat`, and do that work again.
    """

    def __init__(self, solver: Solver, shapes: Iterable[tuple[int, ...]], copies: int = 1) -> None:
        """Choose for tensors of these shapes, of which each piece has so many `copies`."""
        self._most = _LARGEST_BATCH // copies
        self._solver = solver
        self._needed = max(map(solver.memory, set(shapes)), default=1) * copies
        self.device = devices.choose(solver.device)
        self.notices = devices.passed_over(solver.device)
        self.batch = self._batch_limit()

    def run_one_by_one(self, reason: str) -> None:
        """Limit batches to one piece, and tell the user why."""
        self.batch = self._most = 1
        self.notices.append(reason)

    def retreat(self, error: Exception, batch: int = 1) -> None:
        """After a failure, halve a `batch` that ran out of memory, or move to the CPU.

        It raises an error if neither is possible.
        """
        full = devices.is_out_of_memory(error)
        if full and batch > 1:
            self.batch = batch // 2
            self.notices.append("Memory ran out, so the tiles ran in smaller groups.")
            return
        if self.device == _CPU:
            if not full:
                raise error
            raise TooLarge("Memory ran out; lower the rank or use less data.") from error
        _log.info("The GPU failed", exc_info=error)
        cause = devices.failure(error)
        if self._solver.device != "auto":
            refusal = TooLarge if full else InputError
            raise refusal(f"{cause}; choose the device auto or cpu.") from error
        self.device = _CPU
        self.batch = self._batch_limit()
        self.notices.append(f"{cause}, so the run went on with the CPU.")

    def _batch_limit(self) -> int:
        """Return the most pieces that fit in one batch, or raise `TooLarge` if none does.

        It goes by the installed memory and not by what is free, so that a seed repeats on a busy
        machine.
        """
        installed = devices.capacity(self.device)
        most = max(installed, devices.capacity(_CPU))
        if (least := self._needed + self._solver.shared_memory) > _USABLE_SHARE * most:
            raise TooLarge(
                f"{self._solver.title} would need about {least / 1e9:.1f} GB here, and this"
                f" computer has {most / 1e9:.1f} GB; lower the rank or use a smaller picture."
            )
        return max(1, min(self._most, int(installed / 3 / self._needed)))
