"""Choosing a device, and preparing the calling thread to compute."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from ctn_gui.core.errors import InputError

_thread_limit: int | None = None
_ALL_THREADS = torch.get_num_threads()


def available() -> list[str]:
    """The devices of this machine, best first."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, present in found.items() if present), "cpu"]


def choose(name: str) -> torch.device:
    present = available()
    if name != "auto" and name not in present:
        reason = advice() if name == "cuda" else None
        raise InputError(reason or f"There is no {name} device here; use {' or '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


def describe(name: str) -> str:
    kind = choose(name).type
    if kind == "cpu":
        return f"CPU, {_threads()} thread{'s' * (_threads() > 1)}"
    return torch.cuda.get_device_name() if kind == "cuda" else "Apple GPU"


def advice() -> str | None:
    """What to do about an NVIDIA card that this torch cannot use."""
    if torch.version.cuda is not None or shutil.which("nvidia-smi") is None:
        return None
    return (
        "This computer has an NVIDIA driver, but the installed torch is the CPU-only build. To use"
        " the card, reinstall torch with the CUDA command given at pytorch.org/get-started."
    )


@cache
def fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16 arithmetic. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("amx_bf16") or features.get("avx512_bf16"))


def low_precision(device: torch.device) -> AbstractContextManager[object]:
    """Inside, products and convolutions are in bfloat16 where that is faster."""
    return torch.autocast(device.type, torch.bfloat16) if fast_bfloat16(device) else nullcontext()


def limit_threads(count: int | None) -> None:
    """Cap the CPU threads of later runs. Torch slows badly when its threads share a busy core."""
    global _thread_limit
    _thread_limit = min(count or _ALL_THREADS, _ALL_THREADS)


def prepare_thread() -> None:
    """Call on the thread that will compute, before its first parallel operation."""
    if _thread_limit:
        torch.set_num_threads(_thread_limit)
    torch.set_flush_denormal(True)


@contextmanager
def computing() -> Iterator[None]:
    """`prepare_thread` for one run. Flushing would go on to change a caller's own arithmetic."""
    was_flushing = sys.float_info.min / 2 == 0
    prepare_thread()
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def _threads() -> int:
    return _thread_limit or torch.get_num_threads()
