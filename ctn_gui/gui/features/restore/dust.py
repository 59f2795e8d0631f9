"""The dust-and-scratch finder: it proposes a mask, on the picture, before anything is changed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from ctn_gui.core.options import Options, option
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.core.selection import find_dust
from ctn_gui.document import edits
from ctn_gui.document.strokes import Stroke
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.viewer.tools.toolbox import Tools
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.forms import OptionsForm


@dataclass(frozen=True, kw_only=True)
class _Search(Options):
    shade: str = option(
        "light",
        "Whether the damage is lighter or darker than what is around it.",
        choices=("light", "dark", "both"),
    )
    width: int = option(6, "The widest speck or scratch to look for, in pixels.", low=1, high=64)
    sensitivity: float = option(
        0.45, "Higher finds fainter damage, and more that is not damage.", low=0, high=1
    )

    def find(self, pixels: Pixels) -> Missing:
        return find_dust(pixels, **self.values())  # type: ignore[arg-type]


class DustFinder(QDialog):
    """Not modal, so that the picture can be zoomed. It closes if another is shown."""

    def __init__(self, parent: QWidget, controller: Controller, tools: Tools) -> None:
        super().__init__(parent)
        assert controller.image is not None
        self._controller, self._tools, self._image = controller, tools, controller.image
        self._proposal: Stroke | None = None
        self._finder = Background(parent)  # outlives the dialog, which must not wait for it
        self.form = OptionsForm(_Search.options(), fold=False, percent={"sensitivity"})
        self.found = ui.label(role="muted", wrap=True)
        self.add = ui.button(
            "Add to mask", "Keep the proposal, to edit and repair.", self.accept, primary=True
        )
        self.add.setDefault(True)
        cancel = ui.button("Cancel", "Leave the mask as it is.", self.reject)
        hint = "Fine detail can look like damage. Check the proposal, and erase what is wrong."
        parts = (
            ui.label(hint, wrap=True),
            self.form,
            self.found,
            ui.row(None, cancel, self.add),
        )
        self.setLayout(ui.column(*parts, margin=14, spacing=10))
        self.setWindowTitle("Find dust and scratches")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.adjustSize()
        self.move(
            parent.mapToGlobal(parent.rect().topRight()).x() - self.width() - 12, parent.y() + 260
        )
        self.form.changed.connect(self._search)
        controller.changed.connect(self._check_picture)
        self._search()

    def done(self, result: int) -> None:
        proposal = self._proposal
        self._withdraw()
        self._finder.retire()
        if result == QDialog.DialogCode.Accepted and proposal:
            self._controller.edit("Find dust", partial(edits.add_to_mask, missing=proposal.cover))
        super().done(result)

    def _search(self) -> None:
        self.found.setText("Looking…")
        ui.disable(self.add, "The search has not finished.")
        self._finder.drop_waiting()
        search, look = _Search.from_values(self.form.values()), self._controller.look(self._image)
        pixels = self._image.input
        self._finder.submit(
            "Looking", lambda: search.find(look.stretched(pixels)), self._propose, self._fail
        )

    def _propose(self, missing: Missing) -> None:
        if self._finder.busy:
            return  # a newer search is on its way
        self._withdraw()
        share = np.count_nonzero(missing) / missing.size
        self.found.setText(
            f"Found: {wording.share(share)} of the picture." if share else "Nothing found."
        )
        ui.disable(self.add, None if share else "Nothing was found.")
        self._proposal = Stroke.of(missing)
        self._tools.show_stroke(self._proposal)

    def _fail(self, error: Exception) -> None:
        self.found.setText(messages.explain(error))

    def _withdraw(self) -> None:
        if self._proposal:
            self._tools.retire(self._proposal)
        self._proposal = None

    def _check_picture(self) -> None:
        image = self._controller.image
        if self.isVisible() and (image is None or image.input is not self._image.input):
            self.reject()
