"""The control for the values that show as black and white."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from ctn_gui.core.data.data import COLOUR
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui

_STEPS = 600


class ContrastBar(QWidget):
    """The sliders and fields for the contrast limits, shown only for pictures that need them."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._levels = self._slider_range = (0.0, 1.0)
        self.sliders: list[QSlider] = []
        self.numbers: list[QLineEdit] = []
        tip = "Fit black and white to the picture's values."
        self.auto = ui.describe(ui.check_box("Auto", tip, self._set_auto), "Auto contrast", tip)
        tip = "Fit black and white to the slice in view, and not to the whole stack."
        self.each = ui.check_box("Each slice", tip, self._set_per_slice)
        parts: list[QWidget] = []
        for end, name in enumerate(("Black", "White")):
            tip = f"The value that shows as {name.lower()}. Saved values do not change."
            self.sliders.append(ui.slider(name, tip, _STEPS, partial(self._on_slider_moved, end)))
            self.numbers.append(number := ui.describe(QLineEdit(), name, tip))
            number.setMaximumWidth(12 * self.fontMetrics().horizontalAdvance("0"))
            number.editingFinished.connect(partial(self._on_number_typed, end))
            parts += [ui.label(name, "muted"), number, self.sliders[end]]
        self.setLayout(ui.row(*parts, self.auto, self.each, margin=(4, 2, 4, 4)))
        controller.changed.connect(self._refresh)
        controller.slices.changed.connect(self._refresh)
        self.hide()

    def _set_auto(self, on: bool) -> None:
        """Make the contrast limits automatic, or fix them at their present values."""
        self._controller.set_contrast(None if on else self._levels)

    def _set_per_slice(self, on: bool) -> None:
        """Choose whether automatic limits fit the slice in view or the whole stack."""
        slices = self._controller.slices
        slices.set_settings(replace(slices.settings, own_levels=on))

    def _on_slider_moved(self, end: int, position: int) -> None:
        """Set the black (`end` 0) or white (`end` 1) limit from its slider's position."""
        low, high = self._slider_range
        self._set_limit(end, low + (high - low) * position / _STEPS)

    def _on_number_typed(self, end: int) -> None:
        """Set the black (`end` 0) or white (`end` 1) limit from the number typed for it."""
        number = self.numbers[end]
        if number.isModified():
            number.setModified(False)
            try:
                self._set_limit(end, float(number.text().replace(",", ".")))
            except ValueError:
                self._refresh()
        number.clearFocus()

    def _set_limit(self, end: int, value: float) -> None:
        """Set the black (`end` 0) or white (`end` 1) limit, if black stays below white."""
        black, white = (self._levels[0], value) if end else (value, self._levels[1])
        if black < white and math.isfinite(white - black):
            self._controller.set_contrast((black, white))
        else:
            self._refresh()

    def _refresh(self) -> None:
        """Show or hide the bar for the shown image, and update its controls from the model."""
        image, contrast = self._controller.image, self._controller.session.contrast
        self.setVisible(bool(image and contrast.needs_control(image)))
        if image is None or self.isHidden():
            return
        slice_settings = self._controller.session.slice_settings_of(image)
        black, white = automatic = contrast.automatic_limits(image, slice_settings)
        self._levels = contrast.display_transform(image, slice_settings).levels or automatic
        self.each.setVisible(image.picture.is_stack and image.picture.axes[-1] != COLOUR)
        self.each.setChecked(slice_settings.own_levels)
        ui.disable(self.each, "Turn Auto on first." if contrast.is_manual(image) else None)
        self._slider_range = low, high = 2 * black - white, 2 * white - black
        self.auto.setChecked(not contrast.is_manual(image))
        for slider, number, value in zip(self.sliders, self.numbers, self._levels, strict=True):
            number.setText(f"{value:.6g}")
            ui.set_quietly(slider, round(_STEPS * min(1, max(0, (value - low) / (high - low)))))
