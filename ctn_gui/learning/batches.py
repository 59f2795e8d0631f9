"""Simulating batches of training examples, in this process or ahead of time in others."""

import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ctn_gui.learning.photographs import Photographs, Rng

# Makes one example's arrays for a given step. It must be picklable, for the worker processes.
MakeExample = Callable[[Photographs, int, Rng], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Batches(Dataset[list[Tensor]]):
    """The batch of each step, as one tensor for each of an example's arrays.

    Every example has a seed of its own. So a batch is the same after resuming, and however many
    processes share the work.
    """

    make_example: MakeExample
    photos: Photographs
    seed: int
    earlier_steps: int

    def __getitem__(self, request: tuple[int, range]) -> list[Tensor]:
        """Return the examples with the given indices in the batch of the given step."""
        step, indices = request
        seeds = ([self.seed, self.earlier_steps + step, index] for index in indices)
        return stacked(
            [self.make_example(self.photos, step, np.random.default_rng(each)) for each in seeds]
        )

    def stream(
        self, requests: Iterator[tuple[int, range]], workers: int, device: torch.device
    ) -> Generator[list[Tensor], None, None]:
        """Yield the requested batches on `device`, made by so many further processes."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=requests,
            num_workers=workers,
            worker_init_fn=_ignore_interrupts,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # or the loader would draw from the caller's
        )
        for batch in loader:
            yield [each.to(device, non_blocking=device.type == "cuda") for each in batch]


def _ignore_interrupts(worker: int) -> None:
    """Ctrl-C reaches the workers too, but the training must finish its step and save first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def stacked(examples: Sequence[Sequence[np.ndarray]]) -> list[Tensor]:
    """Stack the examples' first arrays into one tensor, their second into another, and so on."""
    stacks = (torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True))
    return [stack.float() if stack.is_floating_point() else stack for stack in stacks]


def as_planes(batch: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Convert tensors of B × H × W × C to float32 tensors of B × C × H × W on `device`."""
    return [each.to(device, torch.float32).permute(0, 3, 1, 2) for each in batch]
