"""The dust-and-scratch finder: it proposes a mask, on the picture, before anything is changed."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QSlider

from ctn_gui.core.damage.selection import DustMap, DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.data.planes import Plane, pixel_mask_shape, planes
from ctn_gui.document.edits.masks import add_to_mask, paint_mask, set_mask
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority, SerialQueue
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.forms import OptionsForm


def compute_dust_map(picture: Data, reduction: int, device: str, job: Job) -> DustMap:
    """Run the dust network on a picture, and return its score for each pixel."""
    from ctn_gui.detectors.dust import dust_map

    return dust_map(picture, reduction, job, device)


def _mark_dust_in_every_slice(
    search: DustSearch, within: bool, device: str, job: Job, image: Image
) -> Image:
    """Return a stack with the dust of each slice added to its mask.

    If `within`, the mask is cut down to the dust inside it instead. A stopped job changes nothing.
    """
    stack, found = image.picture, list[Missing]()
    for plane in planes(stack):
        picture = plane.picture(stack, image.input)
        found.append(compute_dust_map(picture, search.reduction, device, job).marks(search))
        if job.stopped:
            return image
    dust = np.dstack(found).reshape(pixel_mask_shape(stack))
    if within and image.missing is not None:
        return set_mask(image, image.missing & dust)
    return add_to_mask(image, dust)


class DustFinder(QDialog):
    """The dialog that finds dust, and shows it as a proposal until the user accepts it.

    It is not modal, so that the picture can be zoomed. It closes if another picture is shown.
    """

    def __init__(self, controller: Controller, shell: Shell, tools: Toolbox) -> None:
        super().__init__(shell.dialog_parent)
        self._controller, self._tools, self._parent = controller, tools, shell.dialog_parent
        self._image: Image | None = None
        self._proposal: Stroke | None = None
        self._finder = SerialQueue(controller.jobs)
        self._map: DustMap | None = None
        self._plane = Plane()  # of a stack, which the map is of
        self._reduction = 0  # of the map, or of the one that is being made
        options = DustSearch.options()
        sensitivity = options.pop("sensitivity")
        self.sensitivity = QSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setMaximum(100)
        self.sensitivity.setValue(round(100 * float(sensitivity.default)))
        ui.describe(self.sensitivity, sensitivity.label, sensitivity.help)
        self.form = OptionsForm(options, fold=False)
        self.within = QCheckBox("Only inside the mask")
        tip = "Mark an area with the box or lasso, and keep only the dust in it."
        ui.describe(self.within, self.within.text(), tip)
        tip = "Search every slice with these settings. The proposal shows the one in view."
        self.every = ui.check_box("In every slice", tip)
        self.found = ui.label(role="muted", wrap=True)
        tip = "Keep the proposal, to edit and repair."
        self.add = ui.button("Add to mask", tip, self.accept, primary=True)
        self.add.setDefault(True)
        buttons = ui.row(
            None, ui.button("Cancel", "Leave the mask as it is.", self.reject), self.add
        )
        hint = "Fine detail can look like damage. Check the proposal, and erase what is wrong."
        slider = ui.row(ui.label(sensitivity.label), self.sensitivity)
        parts = (
            ui.label(hint, wrap=True),
            slider,
            self.form,
            self.within,
            self.every,
            self.found,
            buttons,
        )
        self.setLayout(ui.column(*parts, margin=14, spacing=10))
        self.setWindowTitle("Find dust and scratches")
        for signal in (
            self.form.changed,
            self.sensitivity.valueChanged,
            self.within.toggled,
            self.every.clicked,
        ):
            signal.connect(self._search)
        controller.changed.connect(self._on_document_changed)
        controller.slices.changed.connect(self._search)
        shell.add_run_handler(self._add_before_run)

    def begin(self) -> None:
        """Open the dialog for the shown image, and start the search."""
        if not self.isVisible():
            self._image, corner = self._controller.image, self._parent.geometry().topRight()
            self.every.setVisible(self._controller.on_stack)
            self.every.setChecked(self._controller.on_stack)
            self.adjustSize()
            self.move(corner.x() - self.width() - 12, corner.y() + 230)
            self._search()
            self.show()

    def done(self, result: int) -> None:
        """Close the dialog, and put the proposal into the mask if it was accepted."""
        proposal, within = self._proposal, self.within.isChecked()
        self._remove_proposal()
        self._finder.clear()
        self._image, self._map, self._reduction = None, None, 0
        self.within.setChecked(False)  # or the next search would erase marks made by hand
        if result == QDialog.DialogCode.Accepted:
            self._controller.dust_search = self._search_settings()
        if result == QDialog.DialogCode.Accepted and self.every.isChecked():
            job = Job("Find dust", Priority.PREVIEW)
            device = self._controller.method.device
            work = partial(_mark_dust_in_every_slice, self._search_settings(), within, device, job)
            self._controller.edit(job, work)
        elif result == QDialog.DialogCode.Accepted and proposal:
            self._controller.edit("Find dust", partial(paint_mask, stroke=proposal))
        super().done(result)

    def _add_before_run(self) -> bool:
        """Accept the open proposal when Run is pressed. Return False, so that the run goes on.

        A proposal looks like the mask, so the user means Run to repair it.
        """
        if self.isVisible():
            self.add.click()
        return False

    def _search(self) -> None:
        """Update the proposal for the present settings, running the network only if needed.

        The network looks once. Any sensitivity and shade then follow from its map.
        """
        if (image := self._image) is None:
            return
        ui.disable(self.within, "Nothing is marked yet." if image.missing is None else None)
        search, slicer = self._search_settings(), self._controller.slicer_for(image)
        if search.reduction != self._reduction or slicer.planes[0] != self._plane:
            self._map, self._reduction, self._plane = None, search.reduction, slicer.planes[0]
            self.found.setText("Looking…")
            ui.disable(self.add, "The search has not finished.")
            job, picture = Job("Looking", Priority.PREVIEW), image.picture.with_pixels(image.input)
            picture = self._plane.picture(picture) if picture.is_stack else picture
            work = partial(
                compute_dust_map, picture, search.reduction, self._controller.method.device, job
            )
            self._finder.replace(job, work, self._on_map_ready, self._show_error)
        elif self._map:
            area = slicer.slice_mask(image.missing) if self.within.isChecked() else None
            self._propose(self._map.marks(search), area)

    def _search_settings(self) -> DustSearch:
        """Return the dust search's settings as they stand in the dialog."""
        sensitivity = self.sensitivity.value() / 100
        return DustSearch.from_values(self.form.values() | {"sensitivity": sensitivity})

    def _on_map_ready(self, found: DustMap) -> None:
        """Store the network's map of dust, and update the proposal from it."""
        self._map = found
        self._search()

    def _propose(self, dust: Missing, area: Missing | None) -> None:
        """Draw the found dust on the picture as a proposal, and say how much was found.

        Within an `area` of the mask, the proposal erases what is not dust.
        """
        self._remove_proposal()
        area = None if area is None else area.max(axis=2, keepdims=True)
        share = np.count_nonzero(dust if area is None else dust & area) / dust.size
        self.found.setText(
            f"Found: {wording.percentage(share)} of the picture." if share else "Nothing found."
        )
        ui.relabel(self.add, "Add to mask" if area is None else "Keep only this")
        ui.disable(self.add, None if share or self.every.isChecked() else "Nothing was found.")
        self._proposal = Stroke.from_mask(dust if area is None else area & ~dust)
        self._proposal.erase, self._proposal.planes = area is not None, [self._plane]
        self._tools.show_stroke(self._proposal)

    def _show_error(self, error: Exception) -> None:
        """Show the search's error in the dialog."""
        self.found.setText(messages.explain(error))

    def _remove_proposal(self) -> None:
        """Remove the proposal from the picture."""
        if self._proposal:
            self._tools.remove_stroke(self._proposal)
        self._proposal = None

    def _on_document_changed(self) -> None:
        """Close the dialog if other pixels are shown, or search again if only the mask changed."""
        image = self._controller.image
        if self._image and (image is None or image.input is not self._image.input):
            self.reject()
        elif self._image and image is not self._image:
            self._image = image
            self._search()
