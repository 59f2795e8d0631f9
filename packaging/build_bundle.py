"""Build the one-folder desktop bundle with PyInstaller, and try it out."""

import shutil
import subprocess
import sys

import smoke
import third_party
from dependencies import PROJECT, ROOT

from ctn_gui.document.samples.catalogue import SAMPLES

PACKAGING = ROOT / "packaging"
BUNDLE = ROOT / "dist" / PROJECT["name"]
ICON = ROOT / "build" / "ctn-workbench.png"


def main() -> None:
    """Build the bundle in dist/, add its licences and desktop files, and run the smoke test."""
    _draw_icon()
    build = [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "WARN"]
    subprocess.run([*build, PACKAGING / "bundle.spec"], check=True, cwd=ROOT)
    for name in ("LICENSE", third_party.FILE_NAME):
        shutil.copy(BUNDLE / "_internal" / name, BUNDLE)
    if sys.platform == "linux":
        for file in (ICON, PACKAGING / "ctn-workbench.desktop", PACKAGING / "add-to-menu.sh"):
            shutil.copy(file, BUNDLE)
    # Without its samples the window still opens, so the smoke test would not notice.
    for sample in SAMPLES.values():
        if not (BUNDLE / "_internal/skimage/data" / sample.file).exists():
            sys.exit(f"The bundle lacks the sample {sample.file}.")
    smoke.check(BUNDLE)


def _draw_icon() -> None:
    """Render the SVG icon as a PNG of 512 × 512 in build/."""
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(ROOT / "resources" / "icon.svg"))
    reader.setScaledSize(QSize(512, 512))
    ICON.parent.mkdir(exist_ok=True)
    if not reader.read().save(str(ICON)):
        sys.exit(f"Cannot draw the icon: {reader.errorString()}")


if __name__ == "__main__":
    main()
