"""The spectrum or time course under the pointer, for the truth, the input and the result."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.data.data import BANDS, COLOUR, SPATIAL, TIME
from ctn_gui.core.data.pixels import Pixels, find_voids, mask_with_non_finite
from ctn_gui.core.palette import GREY, Ink
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.controls import LiveLabel
from ctn_gui.io.formats.nifti import axis_directions
from ctn_gui.report.chart_data import Chart, Line, Numbers

_TRUTH, _INPUT, _RESULT = GREY, Ink(1), Ink(0)
_TITLES = {BANDS: "Spectrum", TIME: "Time course", **dict.fromkeys(SPATIAL, "Depth profile")}
_MOST_POINTS = 1200  # of a line; two for each pixel of a wide plot


def panel_title(axis: str) -> str:
    """Return the name for a plot of values along this axis, such as "Time course"."""
    kind = axis.partition(" ")[0]
    return _TITLES.get(kind, f"{wording.slice_noun(kind)} profile".strip().capitalize())


class SpectrumPanel(QWidget):
    """A plot of one pixel's values along a stack's slices, for the truth, input and result.

    It keeps the last pixel when the pointer leaves the picture.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._slices = controller, controller.slices
        self.chart = ChartView(
            "Point at a stack to see that pixel's values along the slices.", dot=4
        )
        self.where = LiveLabel()
        self.setLayout(ui.column(self.where, (self.chart, 1), margin=(4, 0, 0, 2), spacing=0))
        for signal in (controller.changed, controller.runner.frame):
            signal.connect(self._refresh)
        for signal in (self._slices.changed, self._slices.pointed):
            signal.connect(self._refresh)

    def sizeHint(self) -> QSize:
        return QSize(360, 220)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        """Plot the values at the pointed pixel, or at the centre, if the panel is visible."""
        if not self.isVisible():
            return
        image, slice_settings = self._slices.stack, self._slices.settings
        if image is None or not slice_settings.along:
            self.where.set_text("")
            self.chart.draw(Chart(x_label="", y_label="", lines=()))
            return
        stack, (height, width) = image.picture, slice_settings.plane.size(image.picture)
        row, column = self._slices.pixel or (height // 2, width // 2)
        row, column = min(row, height - 1), min(column, width - 1)
        place = tuple(
            slice(None) if axis == slice_settings.along else slice(start, start + 1)
            for axis, start in slice_settings.plane.voxel(stack, (row, column)).items()
        )
        lines = [
            line
            for line in self._lines(image, slice_settings, place)
            if np.isfinite(line.y).any() or len(line.dots[0])
        ]
        where = "At " + ", ".join(wording.coordinates(stack, slice_settings.plane, (row, column)))
        if stack.axes[-1] == COLOUR and image.shape[-1] > 1:
            where += ", the mean of the colours"
        self.where.set_text(where)
        x_label = wording.slice_noun(slice_settings.along).capitalize()
        if sides := axis_directions(stack).get(slice_settings.along):
            x_label = f"Slice, {' → '.join(sides)}"
        first = 1 + image.offset_along(slice_settings.along)
        self.chart.draw(Chart(x_label=x_label, y_label="Value", lines=lines))
        self.chart.set_cursor_line(
            None
            if self._slices.why_no_steps()
            else slice_settings.position(slice_settings.along) + first
        )

    def _lines(
        self, image: Image, slice_settings: SliceSettings, place: tuple[slice, ...]
    ) -> Iterator[Line]:
        """Yield the lines of the truth, the result and the input at the index `place`."""
        controller, stack = self._controller, image.picture
        length = image.shape[stack.axes.index(slice_settings.along)]
        no_dots, first = (np.zeros(0), np.zeros(0)), 1 + image.offset_along(slice_settings.along)

        def values_along_axis(read: Callable[[Any], Pixels]) -> Numbers:
            """Return the value in each slice, as a mean of the colours, with NaN where unknown."""
            stored = read(place).reshape(length, -1)
            values = stored.astype(np.float64)
            if (
                unknown := mask_with_non_finite(stored, find_voids(stored, stack.no_data))
            ) is not None:
                values[unknown] = np.nan
            return values.mean(axis=1)

        if image.experiment:
            truth = values_along_axis(stack.pixels.__getitem__)
            yield Line("Truth", _TRUTH, *_points(truth, first), no_dots)
        given = values_along_axis(image.input.__getitem__)
        if image.missing is not None:
            given[
                values_along_axis(np.broadcast_to(image.missing, image.shape).__getitem__) > 0
            ] = np.nan
        frame, run = controller.live_frame, controller.run
        if read := frame.pixels.__getitem__ if frame else run.pixels if run else None:
            yield Line("Result", _RESULT, *_points(values_along_axis(read), first), no_dots)
        x, given = _points(given, first)
        # A value between two gaps would draw no line.
        known = np.isfinite(np.pad(given, 1, constant_values=np.nan))
        alone = known[1:-1] & ~known[:-2] & ~known[2:]
        yield Line("Input", _INPUT, x, given, (x[alone], given[alone]))


def _points(values: Numbers, first: int = 1) -> tuple[Numbers, Numbers]:
    """Return the slices' numbers, from `first`, and their values, to plot as x and y.

    Of more than a screen can show, each short run of slices keeps its least and greatest value,
    so that no spike is lost. A run with no known value leaves a gap.
    """
    places = np.arange(len(values))
    if len(values) > _MOST_POINTS:
        size = math.ceil(2 * len(values) / _MOST_POINTS)
        runs = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
        least = np.where(np.isnan(runs), np.inf, runs).argmin(axis=1)
        greatest = np.where(np.isnan(runs), -np.inf, runs).argmax(axis=1)
        places = np.unique(places[::size] + np.stack([least, greatest]))
    return places.astype(np.float64) + first, values[places]
