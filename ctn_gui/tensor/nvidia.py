"""Which build of torch an NVIDIA card needs, and the command that installs it here."""

import shlex
import subprocess
import sys
from pathlib import Path

import torch

# CUDA 13 needs driver 580 and compute capability 7.5. Torch's CUDA 12.6 build serves 5.0 to 9.0.
_NEW_DRIVER, _OLD_DRIVER = 580, 528


def advice() -> str | None:
    """What to do about a card that torch cannot use. None if there is no card."""
    if (card := _card()) is None:
        return None
    capability, driver = card
    if capability < 5:
        return "This computer's NVIDIA card is too old for torch."
    cuda = "13.0" if capability >= 10 or (capability >= 7.5 and driver >= _NEW_DRIVER) else "12.6"
    if driver < (_NEW_DRIVER if cuda == "13.0" else _OLD_DRIVER):
        return f"To use the NVIDIA card, update its driver to version {_NEW_DRIVER} or newer."
    if torch.version.cuda == cuda:
        return None
    cause = "The installed torch cannot use this computer's NVIDIA card."
    if getattr(sys, "frozen", False):
        return f"{cause} To use it, install CTN Workbench with Python instead of as a bundle."
    shell = "Command Prompt" if sys.platform == "win32" else "terminal"
    return f"{cause} Close CTN Workbench, and run this in a {shell}: {_install_command(cuda)}"


def _install_command(cuda: str) -> str:
    build = "cu" + cuda.replace(".", "")
    # The same version keeps the launcher's pin. Without the build in it, pip would do nothing.
    wanted = f"torch=={torch.__version__.partition('+')[0]}+{build}"
    arguments = f"-m pip install {wanted} --index-url https://download.pytorch.org/whl/{build}"
    if sys.platform == "win32":  # ctn-gui runs in pythonw.exe, which shows no output
        return f'"{Path(sys.executable).with_name("python.exe")}" {arguments}'
    return f"{shlex.quote(sys.executable)} {arguments}"


def _card() -> tuple[float, int] | None:
    """The first card's compute capability, and its driver's major version."""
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
