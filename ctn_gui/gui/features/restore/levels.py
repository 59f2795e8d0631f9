"""The Levels dialog: black, white and the midtones, seen on the picture as they are set."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QFormLayout, QWidget

from ctn_gui.core.adjust.tones import Tones, adjusted
from ctn_gui.core.data.pixels import Pixels, mask_union
from ctn_gui.core.geometry.box import Box
from ctn_gui.document.current import ImageState
from ctn_gui.document.edits.levels import set_levels
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.viewer import Viewer
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Chooser
from ctn_gui.gui.widgets.theme import theme

_STEPS = 510
_SAMPLE_SIDE = 500
_CLIPPED = 0.001  # the share of values that Auto gives up at each end
_FIELDS = {
    "black": ("Black", "The value that becomes black, on a 0..255 scale."),
    "gamma": ("Midtones", "Above 1 is lighter, and below 1 is darker."),
    "white": ("White", "The value that becomes white, on a 0..255 scale."),
}


class _Histogram(QWidget):
    """A widget that draws a histogram of values, and shades those that are clipped."""

    def __init__(self) -> None:
        super().__init__()
        self.counts, self.tones = np.zeros(256), Tones()
        self.setMinimumSize(300, 90)
        ui.describe(self, "Histogram", "How many pixels have each value. Shaded ones are clipped.")

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme().colours
        heights = np.sqrt(self.counts / max(1, self.counts[1:-1].max())).clip(0, 1)
        tops = [QPointF((at + 0.5) / 256, 1 - height) for at, height in enumerate(heights)]
        shade = QColor(colours.accent)
        shade.setAlpha(70)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.canvas))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(self.width(), self.height())
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.muted))
            painter.drawPolygon(QPolygonF([QPointF(0, 1), *tops, QPointF(1, 1)]))
            painter.fillRect(QRectF(0, 0, self.tones.black, 1), shade)
            painter.fillRect(QRectF(self.tones.white, 0, 1, 1), shade)


class LevelsDialog(QDialog):
    """The dialog that sets black, white and the midtones, with a preview on the picture."""

    def __init__(self, controller: Controller, shell: Shell, viewer: Viewer) -> None:
        super().__init__(shell.dialog_parent)
        self.setWindowTitle("Levels")
        self._controller, self._viewer = controller, viewer
        self._tones, self._span = [Tones()], (0.0, 1.0)
        self._shares: list[NDArray[np.float64]] = []  # a sample of each channel, from 0 to 1
        self._state: ImageState | None = None
        self._histogram = _Histogram()
        self.channel = Chooser("Channel", "Set the channels together, or one to remove a cast.")
        self.channel.chosen.connect(self._refresh)
        form = QFormLayout()
        self.numbers, self.sliders = {}, {}
        for name, (label, tip) in _FIELDS.items():
            number = self.numbers[name] = ui.describe(QDoubleSpinBox(), label, tip)
            number.setKeyboardTracking(False)
            number.setRange(*((0.1, 10) if name == "gamma" else (0, 255)))
            number.setDecimals(2 if name == "gamma" else 1)
            number.setSingleStep(0.05 if name == "gamma" else 1)
            number.valueChanged.connect(partial(self._set_field, name))
            self.sliders[name] = ui.slider(label, tip, _STEPS, partial(self._on_slider_moved, name))
            form.addRow(label, ui.row(self.sliders[name], number))
        tip = "Stretch the chosen channels from their darkest values to their lightest."
        self.auto = ui.button("Auto", tip, self._auto_stretch)
        reset = ui.button("Reset", "Go back to no change.", self._reset)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        top = ui.row(self.channel, None, self.auto, reset)
        self.setLayout(ui.column(top, self._histogram, form, buttons, margin=12, spacing=8))
        controller.changed.connect(self._check_picture)

    def begin(self) -> None:
        """Open the dialog for the shown picture, after any edits that are still being made."""
        self._controller.when_idle(self._open)

    def done(self, result: int) -> None:
        """Close the dialog, apply the levels if it was accepted, and end the preview."""
        super().done(result)
        end = partial(self._viewer.preview_edit, None)
        if result:
            change = partial(set_levels, tones=tuple(self._tones), span=self._span)
            self._controller.edit("Levels", change, on_result=True, then=end)
        else:
            end()

    def _open(self) -> None:
        """Sample the shown picture for the histogram, reset the levels, and show the dialog."""
        if (state := self._controller.state) is None:
            return
        self._state, image = state, state.image
        self._span = low, high = image.picture.levels()
        sparse = slice(None, None, max(1, round(image.area**0.5 / _SAMPLE_SIDE)))
        sample = replace(
            image.picture.part((sparse, sparse)), pixels=self._read_pixels((sparse, sparse))
        )
        unusable = mask_union(sample.ignored(), ~np.isfinite(sample.pixels))
        assert unusable is not None
        values = sample.pixels[~unusable.any(axis=2)].astype(np.float64)
        self._shares = list(((values - low) / (high - low)).T)
        self.channel.set_entries(["All channels", "Red", "Green", "Blue"])
        self.channel.setVisible(image.shape[2] > 1)
        self._reset()
        self.adjustSize()
        corner = self._viewer.window().geometry().bottomRight()  # clear of the picture
        self.move(corner - QPoint(self.width() + 8, self.height() + 48))
        self.open()

    def _check_picture(self) -> None:
        """End the preview if another picture comes into view, also while the edit is being made."""
        if self._state and self._state.image.id != self._controller.session.shown:
            if self.isVisible():
                self.reject()
            self._viewer.preview_edit(None)
            self._state = None

    @property
    def _chosen_channels(self) -> range:
        """Return the indices of the channels that are being adjusted: one, or all."""
        chosen = self.channel.currentData()
        return range(chosen - 1, chosen) if chosen else range(len(self._tones))

    def _read_pixels(self, box: Box) -> Pixels:
        """Return a box of the pixels to adjust: the unapplied result's, or the picture's."""
        state = self._state
        assert state is not None
        return run.pixels(box) if (run := state.unapplied_run) else state.image.picture.pixels[box]

    def _preview_pixels(self, tones: tuple[Tones, ...], box: Box) -> Pixels:
        """Return a box of the picture with these levels applied, for the preview."""
        assert self._state is not None
        part = self._state.image.picture.part(box).with_pixels(self._read_pixels(box))
        return adjusted(part, tones, self._span)

    def _reset(self) -> None:
        """Put every channel's levels back to no change."""
        self._tones = [Tones()] * len(self._shares)
        self._refresh()

    def _auto_stretch(self) -> None:
        """Set black and white to the chosen channels' darkest and lightest values, less 0.1%."""
        values = np.concatenate([self._shares[channel] for channel in self._chosen_channels])
        if values.size:
            black, white = np.quantile(values, (_CLIPPED, 1 - _CLIPPED)).clip(0, 1).tolist()
            self._update_tones(black=black, white=white)

    def _on_slider_moved(self, name: str, position: int) -> None:
        """Set "black", "gamma" or "white" from its slider's position."""
        share = position / _STEPS
        self._set_field(name, 10 ** (2 * share - 1) if name == "gamma" else 255 * share)

    def _set_field(self, name: str, value: float) -> None:
        """Set "black" or "white" on a 0..255 scale, or "gamma", for the chosen channels."""
        self._update_tones(**{name: value if name == "gamma" else value / 255})

    def _update_tones(self, **values: float) -> None:
        """Change these fields of the chosen channels' tones, if black stays below white."""
        for channel in self._chosen_channels:
            tones = self._tones[channel]._replace(**values)
            if tones.black < tones.white:
                self._tones[channel] = tones
        self._refresh()

    def _refresh(self) -> None:
        """Update the sliders, the numbers, the histogram and the preview from the tones."""
        shown = self._tones[self._chosen_channels[0]]
        for name, value in shown._asdict().items():
            share = (np.log10(value) + 1) / 2 if name == "gamma" else value
            ui.set_quietly(self.sliders[name], round(_STEPS * share))
            ui.set_quietly(self.numbers[name], value if name == "gamma" else 255 * value)
        values = np.concatenate([self._shares[channel] for channel in self._chosen_channels])
        self._histogram.counts = np.histogram(values, 256, (0, 1))[0]
        self._histogram.tones = shown
        self._histogram.update()
        self._viewer.preview_edit(partial(self._preview_pixels, tuple(self._tones)))
