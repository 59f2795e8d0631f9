"""Choosing a device, and preparing the calling thread to compute."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import psutil
import torch
import torch.nn.functional as F

from ctn_gui.core.errors import InputError
from ctn_gui.tensor import nvidia
from ctn_gui.tensor.cluster import own_gpu

# What a failing device raises. MPS refuses a data type with a TypeError.
FAILURES = (RuntimeError, TypeError, MemoryError)
_NAMES = {"cuda": "NVIDIA GPU", "mps": "Apple GPU"}
# Only CUDA's allocator has an exception of its own for this.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "bad_alloc",
    "ALLOC_FAILED",
    "Invalid buffer size",
)

T = TypeVar("T")

_thread_limit: int | None = None
_ALL_THREADS = torch.get_num_threads()


def available() -> list[str]:
    """Return the names of this machine's devices that work, best first."""
    return [*(name for name in _reported_gpus() if _fault(name) is None), "cpu"]


def choose(name: str) -> torch.device:
    """Return the device of this name, or the best for "auto".

    Raise an InputError if it is unusable.
    """
    if name == "auto":
        return torch.device(available()[0])
    if name == "cpu" or name in available():
        return torch.device(name)
    reason = _fault(name) if name in _reported_gpus() else f"There is no {name} device here"
    remedy = advice() if name == "cuda" else None
    raise InputError(f"{reason}; use {' or '.join(available())}. {remedy or ''}".strip())


def computed_on(name: str, work: Callable[[torch.device], T]) -> T:
    """Return `work(device)`. If a GPU fails, `auto` does the work again on the CPU."""
    device = choose(name)
    try:
        return work(device)
    except FAILURES as error:
        if device.type == "cpu":
            raise
        if name != "auto":
            raise InputError(f"{failure(error)}; choose the device auto or cpu.") from error
    return work(torch.device("cpu"))


def passed_over(name: str) -> list[str]:
    """Return a notice for each faulty GPU that this choice of device would otherwise take."""
    faults = map(_fault, _reported_gpus()) if name == "auto" else ()
    return [f"{fault}, so the CPU was used." for fault in faults if fault]


def describe(name: str) -> str:
    """Return a device's name for the user, such as "CPU, 2 threads"."""
    kind = choose(name).type
    if kind == "cpu":
        return f"CPU, {_threads()} thread{'s' * (_threads() > 1)}"
    return torch.cuda.get_device_name() if kind == "cuda" else _NAMES[kind]


def advice() -> str | None:
    """Say what to do about an NVIDIA card that this torch cannot use. Return None without one."""
    return None if _gpus_are_hidden() or "cuda" in available() else nvidia.advice()


def capacity(device: torch.device) -> int:
    """Return the device's memory in bytes, free or not."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return psutil.virtual_memory().total


def wait_for(device: torch.device) -> None:
    """Return once the device has done all that was asked of it."""
    # Unlike `synchronize`, a read is allowed while another thread captures a CUDA graph.
    torch.zeros((), device=device).item()


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether an error means that some device ran out of memory."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        words in str(error) for words in _OUT_OF_MEMORY
    )


def failure(error: BaseException) -> str:
    """Return the start of a sentence that tells the user of a GPU's error."""
    if is_out_of_memory(error):
        return "The GPU's memory ran out"
    return f"The GPU failed ({_first_sentence(error)})"


def _first_sentence(error: BaseException) -> str:
    """Return the first sentence of an error's message, or the name of its type."""
    return str(error).strip().partition("\n")[0].partition(". ")[0][:160] or type(error).__name__


def _gpus_are_hidden() -> bool:
    """Tell whether the user has switched GPUs off with CTN_NO_GPU."""
    return os.environ.get("CTN_NO_GPU", "") not in ("", "0")


def _reported_gpus() -> list[str]:
    """Return the kinds of GPU that torch says it has, whether they work or not."""
    backends = {"cuda": torch.cuda, "mps": torch.backends.mps}
    return (
        []
        if _gpus_are_hidden()
        else [name for name, each in backends.items() if each.is_available()]
    )


@cache
def _fault(name: str) -> str | None:
    """Try a GPU, and return why it cannot be used, or None if it works.

    Torch also reports cards that are too old for it, and the GPUs of virtual Macs.
    """
    try:
        there = _trial_computation(own_gpu() if name == "cuda" else torch.device(name))
    except FAILURES as error:
        return f"The {_NAMES[name]} cannot be used ({_first_sentence(error)})"
    right = torch.allclose(there, _trial_computation(torch.device("cpu")), rtol=0.05)
    return None if right else f"The {_NAMES[name]} cannot be used (it computes wrong values)"


def _trial_computation(device: torch.device) -> torch.Tensor:
    """Run a small convolution and a product on a device, as each has its own library."""
    values = torch.rand(4, 4, 3, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
    planes = values.to(device, memory_format=torch.channels_last)
    matrix = F.conv2d(planes, planes, padding=1).flatten(1)
    return (matrix @ matrix.T).square().float().cpu()


@cache
def fast_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware has bfloat16 arithmetic. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("amx_bf16") or features.get("avx512_bf16"))


def low_precision(device: torch.device) -> AbstractContextManager[object]:
    """Return a context in which products and convolutions use bfloat16, if that is faster."""
    return torch.autocast(device.type, torch.bfloat16) if fast_bfloat16(device) else nullcontext()


def limit_threads(count: int | None) -> None:
    """Cap the CPU threads of later runs. Torch slows badly when its threads share a busy core."""
    global _thread_limit
    _thread_limit = min(count or _ALL_THREADS, _ALL_THREADS)


def prepare_thread() -> None:
    """Set the thread count and flush denormals. Call it on the thread that will compute."""
    if _thread_limit:
        torch.set_num_threads(_thread_limit)
    torch.set_flush_denormal(True)


class _RepeatableConvolutions:
    """A context that holds cuDNN to repeatable float32 algorithms, for any threads."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._others = True, False, "ieee"

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._others = self._swap_settings(True, False, "ieee")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._swap_settings(*self._others)

    @staticmethod
    def _swap_settings(*settings: Any) -> tuple[bool, bool, str]:
        """Set cuDNN's determinism, benchmarking and precision, and return what they were."""
        # `cudnn.flags` raises in a program that has set a precision for convolutions alone.
        cudnn: Any = torch.backends.cudnn
        before = cudnn.deterministic, cudnn.benchmark, cudnn.fp32_precision
        cudnn.deterministic, cudnn.benchmark, cudnn.fp32_precision = settings
        return before


_repeatable_convolutions = _RepeatableConvolutions()


@contextmanager
def computing() -> Iterator[None]:
    """Apply torch's settings for a run, and restore the caller's own afterwards."""
    was_flushing = sys.float_info.min / 2 == 0
    prepare_thread()
    try:
        with _repeatable_convolutions:
            yield
    finally:
        torch.set_flush_denormal(was_flushing)


def _threads() -> int:
    """Return how many CPU threads a run uses."""
    return _thread_limit or torch.get_num_threads()
