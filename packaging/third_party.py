"""The licences of everything in the bundle, as one text."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from pathlib import Path

from dependencies import ROOT, required_distributions

FILE_NAME = "THIRD-PARTY-LICENSES.txt"
# Texts that the wheels of Qt, libheif and the icon fonts refer to but do not carry.
_TEXTS = ROOT / "packaging" / "licences"
_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|patents", re.IGNORECASE)
_PREFACE = """\
CTN Workbench is under the MIT licence (see LICENSE). This bundle also holds the works below.
Qt, PySide6, libheif and libde265 are used under the GNU LGPL, version 3, as shared libraries
that you may replace in _internal/. Their sources are at https://code.qt.io and
https://github.com/strukturag.
"""


def licences(system_libraries: Iterable[str] = ()) -> str:
    """Return the licences of all that the bundle holds, as one text.

    `system_libraries` are the names of the shared libraries that PyInstaller collected.
    """
    icons = _TEXTS / "icon-fonts.txt"
    metrics = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/pdfcorefonts")
    fonts = [icons, Path(metrics, "readme.txt")]
    sections = (
        *_python_licences(),
        *_debian_licences(system_libraries),
        ("Fonts (matplotlib's own are in its entry)", fonts),
        ("Texts that the entries above refer to", sorted(set(_TEXTS.glob("*.txt")) - {icons})),
    )
    parts = [_PREFACE]
    for title, files in sections:
        parts.append(f"\n\n{'=' * 79}\n{title}\n{'=' * 79}\n")
        parts += [f"\n--- {file.name}\n{file.read_text('utf-8', 'replace')}" for file in files]
    return "".join(parts)


def _python_licences() -> Iterator[tuple[str, list[Path]]]:
    """Yield a title and the licence files, for Python and for each package that the app needs."""
    homes = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    yield (
        f"Python {sys.version.split()[0]} (PSF-2.0)",
        [file for home in homes for file in home.glob("LICENSE.txt")],
    )
    for name, package in required_distributions().items():
        stated = package.metadata.get("License-Expression") or package.metadata.get("License")
        files = [
            Path(file.locate())
            for file in package.files or ()
            if _LICENCE_FILE.search(str(file)) and file.suffix not in (".py", ".pyc", ".pyi")
        ]
        yield f"{name} {package.version} ({(stated or 'see below').strip().splitlines()[0]})", files


def _debian_licences(libraries: Iterable[str]) -> Iterator[tuple[str, list[Path]]]:
    """Yield the name and the copyright file of each Debian package that owns these libraries.

    On Linux, PyInstaller also copies system libraries that Qt and Python need.
    """
    patterns = [f"*/{name}" for name in libraries]
    if not (patterns and shutil.which("dpkg")):
        return
    owners = subprocess.run(["dpkg", "--search", *patterns], capture_output=True, text=True).stdout
    for package in sorted({line.partition(":")[0] for line in owners.splitlines()}):
        yield package, list(Path("/usr/share/doc", package).glob("copyright"))
