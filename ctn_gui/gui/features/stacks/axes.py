"""The dialog in which the user says what a file's axes are."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from ctn_gui.core.data.data import COLOUR, COLUMNS, FURTHER_AXES, PICTURE_AXES, ROWS
from ctn_gui.document.edits.geometry import set_axes
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.controls import Chooser
from ctn_gui.io.formats.stack_layout import MOST_COLOURS, file_axes, file_shape

_NAMES = {name: name.capitalize() for name in (*PICTURE_AXES, *FURTHER_AXES)}


class AxesDialog(QDialog):
    """A dialog with a list for each axis of a stack's file, to name it as rows, time and so on."""

    def __init__(self, parent: QWidget, controller: Controller, image: Image) -> None:
        super().__init__(parent)
        self._controller, self._image = controller, image
        self._names = [axis.split()[0] for axis in file_axes(image.picture)]
        self._lengths = (
            image.picture.origin["stack"]["shape"] if image.excerpt else file_shape(image.picture)
        )
        self.choosers: list[Chooser] = []
        for place, length in enumerate(self._lengths):
            chooser = Chooser(f"Axis {place + 1}, {length:,} long", "What changes along it.")
            chooser.chosen.connect(partial(self._set_axis_name, place))
            self.choosers.append(chooser)
        self.problem = ui.label(role="muted", wrap=True)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok = buttons.button(kinds.Ok)
        hint = "Name them in the file's own order, in which it is also saved."
        parts = ui.label(hint, wrap=True), forms.form_layout(*self.choosers), self.problem, buttons
        self.setLayout(ui.column(*parts, margin=14, spacing=10))
        self.setWindowTitle("Axes")
        self.setMinimumWidth(340)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._refresh()

    def accept(self) -> None:
        """Give the stack the chosen axes, as an undo step, and close the dialog."""
        change = partial(set_axes, axes=tuple(self._names))
        # With runs, the stack as it was stays beside the new one.
        self._controller.edit("Name the axes", change, [self._image], slow=True)
        super().accept()

    def _set_axis_name(self, place: int, name: str) -> None:
        """Name the axis at index `place`. If another is rows, columns or colour too, they swap."""
        if name in PICTURE_AXES and name in self._names:
            self._names[self._names.index(name)] = self._names[place]
        self._names[place] = name
        self._refresh()

    def _refresh(self) -> None:
        """Show the names that each axis can have, and disable OK if the choice is not valid."""
        for chooser, name, length in zip(self.choosers, self._names, self._lengths, strict=True):
            fitting = (each for each in _NAMES if each != COLOUR or length <= MOST_COLOURS)
            chooser.set_entries({each: _NAMES[each] for each in fitting}, name)
        lacking = [name for name in (ROWS, COLUMNS) if name not in self._names]
        problem = f"One axis must be {' and one '.join(lacking)}." if lacking else None
        if -1 in (chooser.currentIndex() for chooser in self.choosers):
            problem = f"Colour has at most {MOST_COLOURS} values."
        self.problem.setText(problem or "")
        ui.disable(self.ok, problem)
