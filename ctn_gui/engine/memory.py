"""How much of a problem fits on a device."""

import psutil
import torch

from ctn_gui.core.errors import InputError
from ctn_gui.solvers.base import Solver

_USABLE_SHARE = 0.8
_LARGEST_BATCH = 128


def batch_limit(solver: Solver, shape: tuple[int, ...], device: torch.device) -> int:
    """How many tensors of this shape to run at once. Refuses a problem of which not one fits.

    Judged by the installed memory, not the free memory, so that a seed repeats on a busy machine.
    """
    needed, installed = solver.memory(shape), psutil.virtual_memory().total
    if needed > _USABLE_SHARE * installed:
        raise InputError(
            f"{solver.title} would need about {needed / 1e9:.0f} GB here, and this computer has"
            f" {installed / 1e9:.0f} GB; lower the rank or use a smaller picture."
        )
    if device.type == "cuda":
        installed = torch.cuda.get_device_properties(device).total_memory
    return max(1, min(_LARGEST_BATCH, int(installed / 3 / needed)))


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has its own exception for this; MPS and the CPU raise a plain RuntimeError."""
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        each in str(error) for each in words
    )


def leave_gpu(device: torch.device, error: BaseException) -> str:
    """The notice of a run that goes on with the CPU. Refuses one that is there already."""
    if device.type == "cpu":
        raise InputError("Memory ran out; lower the rank or use less data.") from error
    return "The GPU's memory ran out, so the run went on with the CPU."
