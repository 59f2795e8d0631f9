"""Make the manual's screenshots, by following its walk-throughs in the real window.

    python benchmarks/screenshots.py [--output docs/images]

It needs only the bundled samples, and draws on the display if there is one. The walk-throughs'
scripts and the command for the animation are read from the manual, so the pictures match its text.
"""

import argparse
import contextlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from feature_cases.user import User
from PIL import Image, ImageQt
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QPushButton, QToolButton
from skimage import data
from support.live_window import opened_window, wait_until

from ctn_gui.document.model.document import Document
from ctn_gui.document.session import Session
from ctn_gui.gui.app import Workbench

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLOT = QPointF(330, 215)  # the middle of the blot that the first walk-through draws, as x and y
QUIET_SECONDS = 1.5


class ScreenshotUser(User):
    """A simulated user who waits for the window after each action, and saves pictures of it."""

    def __init__(self, app: Workbench, folder: Path) -> None:
        super().__init__()
        self.app, self.folder = app, folder

    def wait(self) -> None:
        """Run the event loop until no edit, run or comparison has been going for a moment."""
        controller, last_busy = self.app.controller, time.monotonic()

        def is_quiet() -> bool:
            """Return whether the window has had no work for `QUIET_SECONDS`."""
            nonlocal last_busy
            if controller.edit_queue.busy or controller.runner.running:
                last_busy = time.monotonic()
            return time.monotonic() - last_busy > QUIET_SECONDS

        wait_until(is_quiet)

    def save_window(self, name: str) -> None:
        """Save a picture of the window under this file name, once the window is quiet."""
        self.wait()
        picture = ImageQt.fromqpixmap(self.window.grab()).convert("RGB")
        picture.save(self.folder / name, **_saving_options(name))


def _saving_options(name: str) -> dict[str, int]:
    """Return Pillow's options that keep a file of this name small, and its text sharp."""
    if name.endswith(".jpg"):
        return {"quality": 85, "subsampling": 0, "optimize": True}
    return {"optimize": True}


def run_example(page: str) -> None:
    """Run the first Python example of a page of the manual, in the current folder."""
    code = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[0]
    Path("example.py").write_text(code, "utf-8")
    runpy.run_path("example.py")


def run_the_experiment(user: ScreenshotUser) -> None:
    """Follow "Run the paper's experiment", from the window as a first start leaves it."""
    user.control("Missing rate", QAbstractSpinBox).setValue(90)
    user.wait()
    user.click("Compare", QToolButton)
    user.wait()
    user.app.compare.setup.methods.items["tiled"].setCheckState(Qt.CheckState.Unchecked)
    user.control("Rank", QAbstractSpinBox).setValue(8)
    user.click("Compare", QPushButton)
    user.wait()
    buttons = user.app.compare.chart.findChildren(QAbstractButton)  # the toolbar has a Step too
    next(button for button in buttons if button.text() == "Step").click()
    user.save_window("experiment.jpg")
    user.choose("Web page…", "comparison.html")
    wait_until(Path("comparison.html").exists)
    user.click("Restore", QToolButton)
    user.wait()


def restore_a_photograph(user: ScreenshotUser) -> None:
    """Follow "Restore a photograph", and picture the mask and the result."""
    run_example("restore-a-photograph.md")
    user.app.controller.open_session(Session(Document()))
    user.choose("Open…", "scratched.png")
    user.wait()
    user.choose("Find dust and scratches…")
    user.wait()
    wait_until(lambda: _is_enabled(user, "Add to mask"))
    user.click("Add to mask")
    user.wait()
    user.choose("Brush")
    user.wait()
    user.app.restore.tools.configure(size=30)
    view = user.app.restore.viewer.views[0]
    zoom = view.camera.zoom(view.viewport)
    position = view.viewport.center() + (BLOT - view.camera.centre) * zoom
    QTest.mouseClick(view, Qt.MouseButton.LeftButton, pos=position.toPoint())
    user.save_window("restore-mask.jpg")
    user.click("Run", QPushButton)
    user.wait()
    user.click("Side by side")
    user.choose("Pan")
    user.save_window("window.png")
    user.choose("Save result…", "repaired.png")
    user.wait()
    Path("repaired.png").stat()  # raises an error unless the file was saved


def _is_enabled(user: User, name: str) -> bool:
    """Return whether the window has an enabled control of this name."""
    try:
        user.control(name)
    except LookupError:
        return False
    return True


def make_replay(folder: Path) -> None:
    """Make the animation, with the command that the page on inspecting shows for it."""
    Image.fromarray(data.astronaut()).save("astronaut.png")
    page = (DOCS / "inspecting.md").read_text("utf-8")
    line = re.findall(r"^ctn (inspect .*--replay.*)", page, re.MULTILINE)[0]
    subprocess.run([sys.executable, "-m", "ctn_gui", *shlex.split(line)], check=True)
    shutil.copy(next(Path().rglob("*.gif")), folder / "replay.gif")


def main() -> None:
    """Make every picture, working in a temporary folder."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=DOCS / "images", help="the pictures' folder")
    folder = parser.parse_args().output.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with opened_window() as app:
            user = ScreenshotUser(app, folder)
            user.wait()
            run_the_experiment(user)
            restore_a_photograph(user)
        run_example("build-a-network.md")
        Image.open("restored.png").save(folder / "network.jpg", **_saving_options("network.jpg"))
        make_replay(folder)


if __name__ == "__main__":
    main()
