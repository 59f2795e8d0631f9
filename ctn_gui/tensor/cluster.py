"""The processes that torchrun started, to share out files or a batch. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import torch
from torch import Tensor, distributed

from ctn_gui.core.errors import InputError

# One process may finish its share long before another.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Cluster:
    """This process's place among those that work together."""

    rank: int = 0
    size: int = 1
    nccl: "distributed.ProcessGroup | None" = None

    def summed(self, tensor: Tensor) -> Tensor:
        """Wait for all the processes, sum a tensor over them in place, and return it."""
        if self.size > 1:
            group = self.nccl if tensor.is_cuda else None
            total = (tensor.cpu() if group is None else tensor).contiguous()
            distributed.all_reduce(total, group=group)
            tensor.copy_(total)
        return tensor

    def total(self, counts: list[int]) -> list[int]:
        """Return the sum of each count over all the processes."""
        return self.summed(torch.tensor(counts)).tolist()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Wait for all the processes at the block's end. If it fails in one, it fails in all."""
        try:
            yield
        except Exception:
            self.total([1])
            raise
        if self.total([0]) != [0]:
            raise InputError("Another process has failed at its share.")


def own_gpu() -> torch.device:
    """Return this process's NVIDIA GPU. Under torchrun, the GPUs are dealt out in turn."""
    if not _is_launched():
        return torch.device("cuda")
    return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())


@contextmanager
def joined(*, sums_on_gpu: bool = False) -> Iterator[Cluster]:
    """Join torchrun's process group for the duration, and make "cuda" this process's own GPU.

    Without torchrun, the cluster has one process.
    """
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
    """Tell whether torchrun started this process."""
    return distributed.is_available() and distributed.is_torchelastic_launched()


def _can_use_nccl() -> bool:
    """Tell whether NCCL exists, and each process has a GPU of its own, as NCCL demands."""
    processes = int(os.environ["LOCAL_WORLD_SIZE"])
    return distributed.is_nccl_available() and processes <= torch.cuda.device_count()
