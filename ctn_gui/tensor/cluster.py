"""The processes that torchrun started, to share out files or a batch. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

# One process may finish its share long before another.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Cluster:
    rank: int = 0
    size: int = 1

    def summed(self, tensor: Tensor) -> Tensor:
        """`tensor`, summed in place over the processes once they have all got here."""
        if self.size > 1:
            total = tensor.contiguous()
            distributed.all_reduce(total)
            tensor.copy_(total)
        return tensor

    def total(self, counts: list[int]) -> list[int]:
        return self.summed(torch.tensor(counts)).tolist()


@contextmanager
def joined(*, sums_on_gpu: bool = False) -> Iterator[Cluster]:
    """Wait for the other processes, and make "cuda" this one's own GPU if there are any."""
    if not (distributed.is_available() and distributed.is_torchelastic_launched()):
        yield Cluster()
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group("nccl" if sums_on_gpu else "gloo", timeout=_PATIENCE)
    try:
        distributed.barrier()
        yield Cluster(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
