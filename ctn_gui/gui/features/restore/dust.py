"""The dust-and-scratch finder: it proposes a mask, on the picture, before anything is changed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtWidgets import QDialog

from ctn_gui.core.options import Options, option
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.core.selection import find_dust
from ctn_gui.document import edits
from ctn_gui.document.model import Image
from ctn_gui.document.strokes import Stroke
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Lane
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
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

    def __init__(self, controller: Controller, shell: Shell, tools: Toolbox) -> None:
        super().__init__(shell.dialog_parent)
        self._controller, self._tools, self._parent = controller, tools, shell.dialog_parent
        self._image: Image | None = None
        self._proposal: Stroke | None = None
        self._finder = Lane(controller.jobs)
        self.form = OptionsForm(_Search.options(), fold=False, percent={"sensitivity"})
        self.found = ui.label(role="muted", wrap=True)
        tip = "Keep the proposal, to edit and repair."
        self.add = ui.button("Add to mask", tip, self.accept, primary=True)
        self.add.setDefault(True)
        buttons = ui.row(
            None, ui.button("Cancel", "Leave the mask as it is.", self.reject), self.add
        )
        hint = "Fine detail can look like damage. Check the proposal, and erase what is wrong."
        parts = ui.label(hint, wrap=True), self.form, self.found, buttons
        self.setLayout(ui.column(*parts, margin=14, spacing=10))
        self.setWindowTitle("Find dust and scratches")
        self.form.changed.connect(self._search)
        controller.changed.connect(self._check_picture)
        shell.offer_run(self._add_before_run)

    def begin(self) -> None:
        if not self.isVisible():
            self._image, corner = self._controller.image, self._parent.geometry().topRight()
            self.adjustSize()
            self.move(corner.x() - self.width() - 12, corner.y() + 230)
            self._search()
            self.show()

    def done(self, result: int) -> None:
        proposal = self._proposal
        self._withdraw()
        self._finder.clear()
        self._image = None
        if result == QDialog.DialogCode.Accepted and proposal:
            self._controller.edit("Find dust", partial(edits.add_to_mask, missing=proposal.cover))
        super().done(result)

    def _add_before_run(self) -> bool:
        """A proposal looks like the mask, so Run means to repair it."""
        if self.isVisible():
            self.add.click()
        return False

    def _search(self) -> None:
        if self._image is None:
            return
        self.found.setText("Looking…")
        ui.disable(self.add, "The search has not finished.")

        search, look = _Search.from_values(self.form.values()), self._controller.look(self._image)
        pixels = self._image.input
        self._finder.replace(
            "Looking", lambda: search.find(look.stretched(pixels)), self._propose, self._fail
        )

    def _propose(self, missing: Missing) -> None:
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
        if self._image and (image is None or image.input is not self._image.input):
            self.reject()
