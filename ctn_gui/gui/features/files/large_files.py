"""The strip above a file that is too large for memory, and the range that its marks hold for."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFrame, QSpinBox, QWidget

from ctn_gui.document.edits import excerpts
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.files.whole_file import WholeFileDialog
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import SerialQueue
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.controls import Chooser, LiveLabel
from ctn_gui.gui.widgets.file_dialogs import choose_file


class LargeFileStrip(QFrame):
    """Says which slices of a large file are in memory, and offers what concerns the whole file."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        super().__init__()
        self._controller, self._window = controller, shell.dialog_parent
        self._checks = SerialQueue(controller.jobs)
        self._checked: object = None  # the file that `_problem` is about
        self._problem: str | None = None
        self._dialog: WholeFileDialog | None = None
        self.setProperty("role", "notice")
        self.words, self.marks = LiveLabel(), LiveLabel()
        tip = "Show where the file is now."
        self.locate = ui.button("Locate…", tip, self._locate, "folder-open-outline")
        tip = "Make marks of the slice in view hold for a range of the file, or clear all marks."
        self.range = ui.button("Range…", tip, self._choose_range)
        tip = "Restore all of the file with these marks and settings, and save it."
        self.restore = ui.button("Restore whole file…", tip, self.restore_whole_file, primary=True)
        lines = ui.column(self.words, self.marks, spacing=0)
        self.setLayout(
            ui.row((lines, 1), self.locate, self.range, self.restore, margin=(8, 2, 4, 2))
        )
        controller.changed.connect(self._refresh)
        controller.slices.changed.connect(self._refresh)
        shell.activated.connect(lambda _: self._check_file())
        self.hide()

    @property
    def dialog(self) -> WholeFileDialog:
        """Return the dialog that restores a whole file, which is made at first use."""
        self._dialog = self._dialog or WholeFileDialog(self._window, self._controller)
        return self._dialog

    def restore_whole_file(self) -> None:
        """Open the dialog that restores the shown image's file, once its marks are all made."""
        self._controller.slices.pause()
        self._controller.when_idle(self.dialog.open)

    def _refresh(self) -> None:
        """Describe the shown image's file and its marks, or hide the strip."""
        image = self._controller.image
        self.setVisible(bool(image and image.excerpt))
        if not (image and (excerpt := image.excerpt)):
            return
        if (excerpt.path, excerpt.fingerprint) != self._checked:
            self._problem = None
            self._check_file()
        held = wording.describe_ranges(image, [range(excerpt.start, excerpt.start + excerpt.count)])
        words = f"Run tries {held} of {excerpt.length:,}. A project refers to this file."
        if self._controller.slices.awaited is not None:
            words = "Reading…"
        self.words.set_text(self._problem or words)
        marked = wording.describe_ranges(image, excerpt.marks.ranges())
        hint = "Nothing is marked. With All slices, a mark holds for the whole file."
        self.marks.set_text(f"Marks are in {marked}." if marked else hint)
        ui.describe(self, "Large file", f"{self._problem or words}\n{excerpt.path}")
        self.locate.setVisible(bool(self._problem))
        ui.disable(self.range, None if marked else "Mark the damage first.")
        in_experiment = "An experiment has nothing to repair." if image.experiment else None
        ui.disable(self.restore, self._problem or in_experiment)

    def _check_file(self) -> None:
        """Find out in the background whether the shown image's file has moved or changed."""
        if not ((image := self._controller.image) and (excerpt := image.excerpt)):
            return

        def show(problem: str | None) -> None:
            """Show what is wrong with the file, if anything is."""
            self._problem = problem
            self._refresh()

        self._checked = excerpt.path, excerpt.fingerprint
        # On Windows, merely looking at a share that a stranger's project names would log in there.
        if image.source or not excerpt.path.replace("/", "\\").startswith("\\\\"):
            self._checks.replace("Checking the file", excerpt.problem, show)

    def _locate(self) -> None:
        """Ask where the file is, and refer to it there if it is the same."""
        if (image := self._controller.image) and image.excerpt:
            title = f"Locate {Path(image.excerpt.path).name}"
            if path := choose_file(self._window, title):
                self._controller.edit("Locate", partial(excerpts.located_at, path=path), slow=True)

    def _choose_range(self) -> None:
        """Open the dialog for the range that some marks hold for."""
        if image := self._controller.image:
            self._controller.slices.hold()
            RangeDialog(self._window, self._controller, image).open()


class RangeDialog(QDialog):
    """A dialog that makes marks of the slice in view hold for a range of a large file's slices."""

    def __init__(self, parent: QWidget, controller: Controller, image: Image) -> None:
        super().__init__(parent)
        excerpt = image.excerpt
        assert excerpt is not None
        self._controller, self._image = controller, image
        axis = image.picture.axes[excerpt.axis]
        noun, position = wording.slice_noun(axis), controller.slices.position(axis)
        names = f"Those that every {noun} has", f"The others of {noun} {position + 1:,}"
        kinds = zip(names, excerpts.kinds_of_marks(excerpt, position), strict=True)
        self._marks = {name: marks for name, marks in kinds if marks is not None}
        self.which = Chooser("Marks", "Which marks of the slice in view to give the range.")
        self.which.set_entries(list(self._marks), 0)
        self.first, self.last = (
            ui.describe(QSpinBox(minimum=1, maximum=excerpt.length), f"{word} {noun}", tip)
            for word, tip in (("First", "Where the marks begin."), ("Last", "Where they end."))
        )
        self.first.setValue(position + 1)
        self.last.setValue(excerpt.length)
        kinds_of = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds_of.Ok | kinds_of.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok = buttons.button(kinds_of.Ok)
        self.clear = ui.button("Clear all marks", "Unmark all of the file.", self._clear)
        text = (
            f"The marks of {noun} {position + 1:,} will hold for this range, and for nothing else."
        )
        if not self._marks:
            text = f"Nothing is marked in {noun} {position + 1:,}. Go to one that has the marks."
        fields = [self.which] * (len(self._marks) > 1) + [self.first, self.last]
        parts = ui.label(text, wrap=True), forms.form_layout(*fields), ui.row(self.clear, buttons)
        self.setLayout(ui.column(*parts, margin=14, spacing=10))
        self.setWindowTitle("Range of the marks")
        self.setMinimumWidth(380)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for field in (self.first, self.last):
            field.valueChanged.connect(self._refresh)
        self._refresh()

    def accept(self) -> None:
        """Give the chosen marks their range, as an undo step, and close the dialog."""
        marks = list(self._marks.values())[self.which.currentIndex()]
        frames = range(self.first.value() - 1, self.last.value())
        change = partial(excerpts.hold_marks_for, marks=marks, frames=frames)
        self._controller.edit("Range of the marks", change, [self._image])
        super().accept()

    def _clear(self) -> None:
        """Unmark all of the file, as an undo step, and close the dialog."""
        self._controller.edit("Clear all marks", excerpts.clear_file_marks, [self._image])
        self.reject()

    def _refresh(self) -> None:
        """Disable OK if there are no marks, or if the range is empty."""
        backwards = (
            "The last comes before the first." if self.last.value() < self.first.value() else None
        )
        ui.disable(self.ok, backwards if self._marks else "Nothing is marked here.")
