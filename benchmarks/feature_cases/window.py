"""These cases time each feature through the window. Each is a script for a simulated `User`.

A script ends with a look-up that raises an error unless the feature has done its work.
"""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtWidgets import QAbstractSpinBox, QLineEdit, QPushButton, QToolButton

from feature_cases.user import Script, User


def start(user: User) -> Iterator[None]:
    """Time the start: the window opens with a picture, and the methods load."""
    yield
    user.action("Remove image")


def fill(user: User) -> Iterator[None]:
    """Import a mask, and time the run that fills it."""
    yield user.choose("Import…", "mask.png")
    yield from run(user)


def denoise(user: User) -> Iterator[None]:
    """Set the noise level, and time the run that removes the noise."""
    yield user.control("Noise σ", QAbstractSpinBox).setValue(20)
    yield from run(user)


def run(user: User) -> Iterator[None]:
    """Time a run with the current settings, until its result is shown."""
    user.start_timing()
    yield user.choose("Run")
    user.action("Apply result")


def find_dust(user: User) -> Iterator[None]:
    """Time finding dust and adding it to the mask."""
    user.start_timing()
    yield user.choose("Find dust and scratches…")
    yield user.click("Add to mask")
    user.action("Undo")


def paint(user: User) -> Iterator[None]:
    """Time one stroke of the brush, with "Repair as I paint" on."""
    yield user.choose("Brush")
    yield user.click("Repair as I paint")
    user.start_timing()
    yield user.drag((-40, 0), (40, 20))
    user.action("Undo")


def heal(user: User) -> Iterator[None]:
    """Time one stroke of the healing brush."""
    yield user.choose("Heal")
    yield user.drag((-40, -50), (-40, -50), alt=True)
    user.start_timing()
    yield user.drag((-40, 0), (40, 20))
    user.action("Undo")


def straighten(user: User) -> Iterator[None]:
    """Time turning the picture by three degrees and cropping it."""
    yield user.choose("Crop and straighten")
    user.start_timing()
    yield user.control("Angle", QAbstractSpinBox).setValue(3)
    yield user.click("Crop")
    user.action("Undo")


def levels(user: User) -> Iterator[None]:
    """Time raising the black point in the Levels dialog."""
    user.start_timing()
    yield user.choose("Levels…")
    yield user.control("Black", QAbstractSpinBox).setValue(20)
    yield user.click("OK")
    user.action("Undo")


def inspect(user: User) -> Iterator[None]:
    """Fill a mask, and time drawing five views of that run on the Inspect page."""
    yield from fill(user)
    user.start_timing()
    yield user.click("Inspect", QToolButton)
    for view in ("First layer", "Cores", "One pixel", "Folding", "Replay"):
        yield user.click(view)
    user.action("Export the view…")


def compare(user: User) -> Iterator[None]:
    """Time a comparison of the default methods, with ten steps each."""
    yield user.choose("Import…", "mask.png")
    yield user.click("Compare", QToolButton)
    yield user.control("Steps", QAbstractSpinBox).setValue(10)
    user.start_timing()
    yield user.click("Compare", QPushButton)
    user.action("Table as CSV…")


def compress(user: User) -> Iterator[None]:
    """Time opening the Compress page, until its result can be saved."""
    user.start_timing()
    yield user.click("Compress", QToolButton)
    user.control("Save .npz…")


def batch(user: User) -> Iterator[None]:
    """Time the Batch dialog on a folder of three pictures."""
    yield user.choose("Batch…")
    for field, name in (("Pictures", "pictures"), ("Masks", "mask.png"), ("Results", "out")):
        user.control(field, QLineEdit).setText(str(Path(name).absolute()))
    yield
    user.start_timing()
    yield user.click("Start")
    Path("out/2.png").stat()


def save_result(user: User) -> Iterator[None]:
    """Fill a mask, and time saving the result as a PNG."""
    yield from fill(user)
    user.start_timing()
    yield user.choose("Save result…", "out.png")
    Path("out.png").stat()


def save_project(user: User) -> Iterator[None]:
    """Fill a mask, and time saving the project."""
    yield from fill(user)
    user.start_timing()
    yield user.choose("Save project as…", "out.ctnproj")
    Path("out.ctnproj").stat()


def open_project(user: User) -> Iterator[None]:
    """Time opening the project that `save_project` wrote."""
    user.start_timing()
    yield user.choose("Open…", "out.ctnproj")
    user.action("Apply result")


def lesson(user: User) -> Iterator[None]:
    """Time the start of the window with the first lesson, on the input picture."""
    yield
    user.action("Leave the lesson")


# Each case's script, and the arguments of `ctn-gui`.
CASES: dict[str, tuple[Script, str]] = {
    "start": (start, "clean.png"),
    "fill": (fill, "scratched.png"),
    "denoise": (denoise, "noisy.png"),
    "find-dust": (find_dust, "scratched.png"),
    "paint": (paint, "clean.png"),
    "heal": (heal, "clean.png"),
    "straighten": (straighten, "clean.png"),
    "levels": (levels, "clean.png"),
    "stack": (run, "stack.npy"),
    "inspect": (inspect, "scratched.png"),
    "compare": (compare, "clean.png"),
    "compress": (compress, "clean.png"),
    "batch": (batch, "clean.png"),
    "save-result": (save_result, "scratched.png"),
    "save-project": (save_project, "scratched.png"),
    "open-project": (open_project, "clean.png"),
    "lesson": (lesson, "--lesson 1 clean.png"),
}
