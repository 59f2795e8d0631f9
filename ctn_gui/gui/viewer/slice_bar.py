"""The controls under a stack: a slider for each axis that is not shown, the plane, and colours."""

from dataclasses import replace
from functools import partial
from itertools import combinations

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSpinBox, QWidget

from ctn_gui.core.data.data import COLOUR, COLUMNS, ROWS, Data
from ctn_gui.document.model.slicing import SliceSettings, default_rgb_bands
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.slices import SliceNavigator
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Chooser
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.io.display import COLOUR_MAPS
from ctn_gui.io.formats.header import placeholder
from ctn_gui.io.formats.nifti import axis_directions
from ctn_gui.io.metadata.anatomy import anatomical_planes, plane_name

FALSE_COLOUR = "false colour"
_PRIMARIES = ("Red", "Green", "Blue")


class PositionSlider(QWidget):
    """A slider and a number, which counts from 1, for the position along one axis."""

    def __init__(self, moved: ui.Slot) -> None:
        super().__init__()
        self.name, self.note = ui.label(role="muted"), ui.label(role="muted")
        self.slider = ui.scrubber("", "", moved)
        self.slider.setMinimumWidth(40)
        self.number = QSpinBox(minimum=1)
        self.number.setKeyboardTracking(False)
        self.number.valueChanged.connect(lambda number: moved(number - 1))
        self.number.editingFinished.connect(self.number.clearFocus)
        self.setLayout(ui.row(self.name, (self.slider, 1), self.number, self.note, spacing=4))
        self._shown: object = None

    def show_position(self, stack: Data, axis: str, at: int, name: str = "") -> None:
        """Show the index `at` along an axis of a stack.

        With a `name`, such as "Red", the slider is one of several in a row, and is kept brief.
        """
        length = stack.pixels.shape[stack.axes.index(axis)]
        title = name or " → ".join(axis_directions(stack).get(axis, "")) or axis.capitalize()
        if self._shown != (wanted := (axis, length, title, stack.labels, stack.spacing)):
            self._shown = wanted
            self.name.setText(name[:1] or title)
            tip = f"Which of the {axis} is {name.lower()}." if name else f"The place along {axis}."
            for control, most in ((self.slider, length - 1), (self.number, length)):
                with QSignalBlocker(ui.describe(control, title, tip)):
                    control.setMaximum(most)
            self.number.setSuffix("" if name else f" of {length}")
            self.name.setMinimumWidth(
                0 if name else self.fontMetrics().horizontalAdvance("Columns")
            )
            symbols = self.number.ButtonSymbols
            self.number.setButtonSymbols(symbols.NoButtons if name else symbols.UpDownArrows)
            # As wide as the longest, or the slider would change its length under the pointer.
            notes = (
                stack.position_name(axis, each) for each in range(0, length, 1 + length // 200)
            )
            metrics = self.fontMetrics()
            widest = min(
                max(map(metrics.horizontalAdvance, notes)), 16 * metrics.averageCharWidth()
            )
            self.note.setFixedWidth(widest + 4)
            has_names = axis in stack.labels or stack.spacing.get(axis, (0, ""))[1]  # with its unit
            self.note.setVisible(bool(has_names) and not name)
        ui.set_quietly(self.slider, at)
        ui.set_quietly(self.number, at + 1)
        self.note.setText(stack.position_name(axis, at))


class AxisRow(QWidget):
    """The controls of one axis: Play and a slider, or three band sliders in false colour."""

    def __init__(self, slices: SliceNavigator) -> None:
        super().__init__()
        self.axis, self._slices, self._playing = "", slices, False
        self.play = ui.tool_button("Play", "Play through this axis, round and round. (P)", "play")
        self.play.clicked.connect(lambda: slices.toggle_play(self.axis))
        self.position = PositionSlider(lambda at: slices.go_to(self.axis, at))
        self.bands = [PositionSlider(partial(self._set_rgb_band, index)) for index in range(3)]
        parts = ((each, 1) for each in (self.position, *self.bands))
        self.setLayout(ui.row(self.play, *parts, spacing=4))

    def show_axis(self, stack: Data, axis: str, slice_settings: SliceSettings) -> None:
        """Make the row control this axis of a stack, and show its present position."""
        self.axis = axis
        mix = slice_settings.mix if axis == slice_settings.band_axis(stack) else None
        for part in (self.play, self.position, *self.bands):
            part.setVisible(bool(mix) == (part in self.bands))
        for band, name, at in zip(self.bands, _PRIMARIES, mix or (), strict=False):
            band.show_position(stack, axis, at, name)
        whole, shape = stack, list(stack.pixels.shape)
        if shape[number := stack.axes.index(axis)] != (length := self._slices.length(axis)):
            shape[number] = length  # the slider spans all of a large file
            whole = replace(stack, pixels=placeholder(shape, stack.pixels.dtype), labels={})
        self.position.show_position(whole, axis, self._slices.position(axis))
        font = self.font()
        font.setUnderline(
            axis == slice_settings.along and len(slice_settings.slider_axes(stack)) > 1
        )
        self.position.name.setFont(font)
        if (playing := self._slices.playing and axis == slice_settings.along) != self._playing:
            self._playing = playing
            self.play.setIcon(theme().icon("pause" if playing else "play"))
            self.play.setAccessibleName("Pause" if playing else "Play")

    def _set_rgb_band(self, index: int, band: int) -> None:
        """Set the band that shows as red (`index` 0), green (1) or blue (2)."""
        if mix := (slice_settings := self._slices.settings).mix:
            red, green, blue = (band if k == index else each for k, each in enumerate(mix))
            self._slices.set_settings(replace(slice_settings, mix=(red, green, blue)))


class SliceBar(QWidget):
    """The bar of sliders and lists under a stack. It is hidden for a picture.

    A `narrow` bar has its lists under the sliders.
    """

    def __init__(self, controller: Controller, narrow: bool = False) -> None:
        super().__init__()
        self._slices = controller.slices
        self.rows: list[AxisRow] = []
        self._planes: list[tuple[str, str]] = []
        self.shown = Chooser("Axes shown", "The two axes that run down and across the view.")
        self.shown.chosen.connect(self._set_shown_axes)
        self.colours = Chooser("Colours", "A colour map, or three bands as red, green and blue.")
        self.colours.chosen.connect(self._set_colour_map)
        self._sliders = ui.column(spacing=0)
        self.convention = ui.label("Left is left", role="muted")
        tip = "The neurological convention: the subject's left is on the left of the picture."
        ui.describe(self.convention, "Left is left", tip)
        lists = ui.row(self.convention, self.shown, self.colours, spacing=4)
        if narrow:
            lists.insertStretch(0, 1)
        arrange = ui.column if narrow else ui.row
        self.setLayout(arrange((self._sliders, 1), lists, margin=(0, 2, 4, 0), spacing=4))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._slices.changed.connect(self._refresh)
        if self._slices.stack is None:
            self.hide()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _set_shown_axes(self, index: int) -> None:
        """Show the pair of axes that has this index in the list of planes."""
        slice_settings = self._slices.settings
        self._slices.set_settings(
            replace(slice_settings, plane=replace(slice_settings.plane, shown=self._planes[index]))
        )

    def _set_colour_map(self, name: str) -> None:
        """Show the stack in the colour map of this name, or in false colour."""
        slice_settings, stack = self._slices.settings, self._slices.stack
        if name != FALSE_COLOUR:
            self._slices.set_settings(replace(slice_settings, colour_map=name, mix=None))
        elif stack and (axis := slice_settings.band_axis(stack.picture)):
            mix = slice_settings.mix or default_rgb_bands(stack.picture.further_axes[axis])
            self._slices.set_settings(replace(slice_settings, mix=mix))

    def _refresh(self) -> None:
        """Show or hide the bar, and update its sliders and lists for the stack in view."""
        image, slice_settings = self._slices.stack, self._slices.settings
        self.setVisible(image is not None)
        if image is None or not self.isVisible():
            return
        stack, hidden = image.picture, list(slice_settings.slider_axes(image.picture))
        while len(self.rows) < len(hidden):
            self.rows.append(AxisRow(self._slices))
            self._sliders.addWidget(self.rows[-1])
        for index, row in enumerate(self.rows):
            row.setVisible(index < len(hidden))
            if index < len(hidden):
                row.show_axis(stack, hidden[index], slice_settings)
        self._planes = list(dict.fromkeys([*_axis_pairs(stack), slice_settings.plane.shown]))
        names = (
            (plane_name(stack, pair) or " × ".join(pair)).capitalize() for pair in self._planes
        )
        self.convention.setVisible(bool(axis_directions(stack)))
        self.shown.set_entries(names, self._planes.index(slice_settings.plane.shown))
        self.shown.setVisible(len(self._planes) > 1)
        maps = list(COLOUR_MAPS)
        if slice_settings.band_axis(stack):
            maps.append(FALSE_COLOUR)
        chosen = FALSE_COLOUR if slice_settings.mix else slice_settings.colour_map
        self.colours.set_entries({name: name.capitalize() for name in maps}, chosen)
        self.colours.setVisible(stack.axes[-1] != COLOUR)


def _axis_pairs(stack: Data) -> list[tuple[str, str]]:
    """Return the pairs of axes that a stack can be viewed in, each as (down, across).

    Anatomical planes come first. In the other side views, rows run down and columns across.
    """
    further = [axis for axis, length in stack.further_axes.items() if length > 1]
    sides = [pair for axis in further for pair in ((axis, COLUMNS), (ROWS, axis))]
    named = (each.shown for each in anatomical_planes(stack).values() if min(each.size(stack)) > 1)
    pairs = [(ROWS, COLUMNS), *sides, *combinations(further, 2)]
    return [*named, *(pair for pair in pairs if not plane_name(stack, pair))]
