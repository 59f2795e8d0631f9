"""The processes that torchrun started, to share out files or a batch. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import torch
from torch import Tensor, distributed

# One process may finish its share long before another.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Cluster:
    rank: int = 0
    size: int = 1
    nccl: "distributed.ProcessGroup | None" = None

    def summed(self, tensor: Tensor) -> Tensor:
        """`tensor`, summed in place over the processes once they have all got here."""
        if self.size > 1:
            group = self.nccl if tensor.is_cuda else None
            total = (tensor.cpu() if group is None else tensor).contiguous()
            distributed.all_reduce(total, group=group)
            tensor.copy_(total)
        return tensor

    def total(self, counts: list[int]) -> list[int]:
        return self.summed(torch.tensor(counts)).tolist()


def own_gpu() -> torch.device:
    """This process's NVIDIA GPU. Under torchrun they are dealt out in turn."""
    if not _is_launched():
        return torch.device("cuda")
    return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())


@contextmanager
def joined(*, sums_on_gpu: bool = False) -> Iterator[Cluster]:
    """Wait for the other processes, and make "cuda" this one's own GPU if there are any."""
    if not _is_launched():
        yield Cluster()
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(own_gpu())
    distributed.init_process_group("gloo", timeout=_PATIENCE)
    try:
        cluster = Cluster(distributed.get_rank(), distributed.get_world_size())
        if cluster.total([int(sums_on_gpu and _can_use_nccl())]) == [cluster.size]:
            nccl = distributed.new_group(backend="nccl", timeout=_PATIENCE)
            cluster = replace(cluster, nccl=nccl)
        yield cluster
    finally:
        distributed.destroy_process_group()


def _is_launched() -> bool:
    return distributed.is_available() and distributed.is_torchelastic_launched()


def _can_use_nccl() -> bool:
    """Windows has no NCCL, and it refuses processes that share a GPU."""
    processes = int(os.environ["LOCAL_WORLD_SIZE"])
    return distributed.is_nccl_available() and processes <= torch.cuda.device_count()
