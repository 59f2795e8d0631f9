"""Build the one-folder desktop bundle with PyInstaller, and try it out."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import smoke
from dependencies import PROJECT, ROOT, closure

from ctn_gui.document.samples import SAMPLES

PACKAGING = ROOT / "packaging"
BUNDLE = ROOT / "dist" / PROJECT["name"]
ICON = ROOT / "build" / "ctn-workbench.png"

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|patents", re.IGNORECASE)
_PREFACE = """\
CTN Workbench is under the MIT licence (see LICENSE). This bundle also holds the works below.
Qt, PySide6, libheif and libde265 are used under the GNU LGPL, version 3, as shared libraries
that you may replace in _internal/. Their sources are at https://code.qt.io and
https://github.com/strukturag.
"""


def main() -> None:
    _draw_icon()
    build = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN"]
    subprocess.run([*build, PACKAGING / "bundle.spec"], check=True, cwd=ROOT)
    shutil.copy(ROOT / "LICENSE", BUNDLE)
    with (BUNDLE / "THIRD-PARTY-LICENSES.txt").open("w", encoding="utf-8") as licences:
        licences.write(_PREFACE)
        for title, files in (*_python_licences(), *_debian_licences()):
            licences.write(f"\n\n{'=' * 79}\n{title}\n{'=' * 79}\n")
            for file in files:
                licences.write(f"\n--- {file.name}\n{file.read_text('utf-8', 'replace')}")
    if sys.platform == "linux":
        for file in (ICON, PACKAGING / "ctn-workbench.desktop", PACKAGING / "add-to-menu.sh"):
            shutil.copy(file, BUNDLE)
    # Without its samples the window still opens, so the smoke test would not notice.
    for sample in SAMPLES.values():
        if not (BUNDLE / "_internal/skimage/data" / sample.file).exists():
            sys.exit(f"The bundle lacks the sample {sample.file}.")
    smoke.check(BUNDLE)


def _draw_icon() -> None:
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(ROOT / "resources" / "icon.svg"))
    reader.setScaledSize(QSize(512, 512))
    ICON.parent.mkdir(exist_ok=True)
    if not reader.read().save(str(ICON)):
        sys.exit(f"Cannot draw the icon: {reader.errorString()}")


def _python_licences() -> Iterator[tuple[str, list[Path]]]:
    homes = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    yield (
        f"Python {sys.version.split()[0]} (PSF-2.0)",
        [file for home in homes for file in home.glob("LICENSE.txt")],
    )
    for name, package in closure().items():
        stated = package.metadata.get("License-Expression") or package.metadata.get("License")
        files = [
            Path(file.locate())
            for file in package.files or ()
            if _LICENCE_FILE.search(str(file)) and file.suffix not in (".py", ".pyc", ".pyi")
        ]
        yield f"{name} {package.version} ({(stated or 'see below').strip().splitlines()[0]})", files


def _debian_licences() -> Iterator[tuple[str, list[Path]]]:
    """On Linux, PyInstaller also copies system libraries that Qt and Python need."""
    if not shutil.which("dpkg"):
        return
    patterns = [
        f"*/{file.name}" for file in (BUNDLE / "_internal").glob("*.so*") if not file.is_symlink()
    ]
    owners = subprocess.run(["dpkg", "--search", *patterns], capture_output=True, text=True).stdout
    for package in sorted({line.partition(":")[0] for line in owners.splitlines()}):
        yield package, list(Path("/usr/share/doc", package).glob("copyright"))
    yield (
        "Texts that the entries above refer to",
        sorted(Path("/usr/share/common-licenses").glob("*GPL-*")),
    )


if __name__ == "__main__":
    main()
