"""The system libraries that Qt needs on Linux, and the Debian packages that hold them.

The launcher runs this file before anything is installed, so it imports only the standard library.
"""

import ctypes
from pathlib import Path

_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
_FONTS = Path("/usr/share/fonts")


def missing_packages() -> list[str]:
    """Return the Debian packages whose libraries do not load here, and a font if there is none."""
    missing = [package for library, package in _PACKAGES.items() if not _can_load(library)]
    if not any(_FONTS.rglob("*.[ot]t[fc]")):
        missing.append("fonts-dejavu-core")
    return missing


def _can_load(library: str) -> bool:
    """Return whether the shared library of this name can be loaded."""
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
