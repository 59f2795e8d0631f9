"""The `ctn-gui` command, up to the point where Qt is known to work."""

import argparse
import ctypes
import importlib.util
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctn_gui.gui.system_libraries import missing_packages

_NO_RUNTIME = (
    "CTN Workbench needs Microsoft's Visual C++ runtime. Install it from"
    " https://aka.ms/vs/17/release/vc_redist.x64.exe and start again."
)
_ERROR_ICON = 0x10


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `ctn-gui` command, and return its exit status.

    If Qt cannot start, it prints what is missing.
    """
    parser = argparse.ArgumentParser(prog="ctn-gui", description="Open CTN Workbench's window.")
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="pictures, stacks, folders or a project"
    )
    parser.add_argument(
        "--as-stack", action="store_true", help="take each folder's pictures as a stack's frames"
    )
    parser.add_argument(
        "--lesson",
        metavar="N",
        help="start the lesson with this number, or in this file, on FILE if one is given",
    )
    parser.add_argument("--present", action="store_true", help="start in presentation mode")
    arguments = parser.parse_args(argv)
    if not _load_torch_runtime_first():
        return 1
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler

        from ctn_gui.gui.shell.desktop import Application
    except ImportError as error:
        print(_missing_library_message(error), file=sys.stderr)
        return 1

    def exit_if_fatal(kind: QtMsgType, context: object, message: str) -> None:
        """Explain a fatal Qt message on standard error, and end the process."""
        # Qt would abort here, and blame libxcb-cursor0 whatever the cause.
        if kind == QtMsgType.QtFatalMsg:
            print(_why_no_window(message), file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(exit_if_fatal)
    application = Application(sys.argv[:1])
    qInstallMessageHandler(None)

    from ctn_gui.gui.app import run

    return run(application, arguments)


def _load_torch_runtime_first() -> bool:
    """On Windows, load torch's libraries before Qt's. Return False if the C++ runtime is missing.

    Torch's c10.dll can fail to start once Qt has loaded its own C++ runtime.
    """
    if sys.platform != "win32":
        return True
    try:
        for name in ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll"):
            ctypes.CDLL(name)
    except OSError:
        if sys.stderr:
            print(f"ctn-gui: {_NO_RUNTIME}", file=sys.stderr)
        else:  # started without a console
            ctypes.windll.user32.MessageBoxW(None, _NO_RUNTIME, "CTN Workbench", _ERROR_ICON)
        return False
    if (spec := importlib.util.find_spec("torch")) and spec.origin:
        with suppress(OSError):  # importing torch will report it, in the window
            ctypes.CDLL(str(Path(spec.origin).parent / "lib" / "c10.dll"))
    return True


def _missing_library_message(error: Exception) -> str:
    """Return the message for a failure to load Qt, which says what to install."""
    if isinstance(error, ModuleNotFoundError) or sys.platform != "linux":
        return f"ctn-gui: Qt could not be loaded ({error}). Reinstall PySide6-Essentials with pip."
    message = f"ctn-gui: Qt needs a system library that is not installed ({error})."
    if packages := missing_packages():
        message += f"\nOn Debian or Ubuntu, run:\n\n    sudo apt-get install {' '.join(packages)}"
    return message


def _why_no_window(message: str) -> str:
    """Return the message for a fatal Qt error at the start, with its likely cause."""
    from PySide6.QtCore import QLibraryInfo

    chosen = os.environ.get("QT_QPA_PLATFORM", "")
    if sys.platform != "linux" or chosen not in ("", "xcb", "wayland"):
        return f"ctn-gui: {message}"
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if display:
        plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
        try:
            ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
        except OSError as error:
            return _missing_library_message(error)
    cause = f"the display {display} does not answer" if display else "there is no display"
    return (
        f"ctn-gui: cannot open a window, because {cause}. Run it on a desktop, or connect with "
        "`ssh -X`. The command line needs no display: try `ctn --help`."
    )
