"""The processes that torchrun started, for sharing out files. Without torchrun there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

# One process may finish its share long before another.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Cluster:
    rank: int = 0
    size: int = 1

    def total(self, counts: list[int]) -> list[int]:
        """Each count summed over the processes, once they have all got here."""
        summed = torch.tensor(counts)
        if self.size > 1:
            distributed.all_reduce(summed)
        return summed.tolist()


@contextmanager
def joined() -> Iterator[Cluster]:
    """Wait for the other processes, and take this one's own GPU if there are any."""
    if not (distributed.is_available() and distributed.is_torchelastic_launched()):
        yield Cluster()
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group("gloo", timeout=_PATIENCE)
    try:
        distributed.barrier()
        yield Cluster(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
