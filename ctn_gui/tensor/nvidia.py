"""Which build of torch an NVIDIA card needs, and the command that installs it here.

The launcher runs this file before anything is installed, so it loads only the standard library.
"""

import shlex
import subprocess
import sys
from pathlib import Path

# CUDA 13 needs driver 580 and compute capability 7.5. Torch's CUDA 12.6 build serves 5.0 to 9.0.
_NEW_DRIVER, _OLD_DRIVER = 580, 528
_OLDEST_CAPABILITY = 5


def suitable_cuda() -> str | None:
    """Return the CUDA version of the torch build for this computer's card, or None if none fits."""
    card = _card()
    return _cuda_for(*card) if card else None


def pip_arguments(torch_version: str, cuda: str) -> list[str]:
    """Return the arguments of `pip install` for this version of torch, built for this CUDA."""
    build = "cu" + cuda.replace(".", "")
    # Without the build in the version, pip would keep a torch that is already installed.
    wanted = f"torch=={torch_version.partition('+')[0]}+{build}"
    return [wanted, "--index-url", f"https://download.pytorch.org/whl/{build}"]


def advice() -> str | None:
    """Say what to do about a card that torch cannot use. Return None if there is no such card."""
    import torch

    if (card := _card()) is None:
        return None
    capability, driver = card
    if capability < _OLDEST_CAPABILITY:
        return "This computer's NVIDIA card is too old for torch."
    if (cuda := _cuda_for(capability, driver)) is None:
        return f"To use the NVIDIA card, update its driver to version {_NEW_DRIVER} or newer."
    if torch.version.cuda == cuda:
        return None
    cause = "The installed torch cannot use this computer's NVIDIA card."
    if getattr(sys, "frozen", False):
        return f"{cause} To use it, install CTN Workbench with Python instead of as a bundle."
    shell, python = "terminal", shlex.quote(sys.executable)
    if sys.platform == "win32":  # ctn-gui runs in pythonw.exe, which shows no output
        shell, python = "Command Prompt", f'"{Path(sys.executable).with_name("python.exe")}"'
    command = " ".join([python, "-m pip install", *pip_arguments(torch.__version__, cuda)])
    return f"{cause} Close CTN Workbench, and run this in a {shell}: {command}"


def _cuda_for(capability: float, driver: int) -> str | None:
    """Return the CUDA version of the torch build that suits a card and its driver, or None."""
    if capability >= 7.5 and driver >= _NEW_DRIVER:
        return "13.0"
    return "12.6" if _OLDEST_CAPABILITY <= capability < 10 and driver >= _OLD_DRIVER else None


def _card() -> tuple[float, int] | None:
    """Return the first card's compute capability and its driver's major version, or None."""
    try:
        answer = subprocess.check_output(
            ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=10,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        capability, driver = answer.partition("\n")[0].split(",")
        return float(capability), int(driver.partition(".")[0])
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
