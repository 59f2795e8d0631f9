"""The row of controls above a view. Each view shows those that apply to it."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.widgets import ui
from ctn_gui.inspection import algebra, parts
from ctn_gui.inspection.choices import CHANNELS
from ctn_gui.inspection.learned import Filters, FirstLayer
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.views.cores import core_name

_MODES = {
    "paper": ("Weights × picture", "The paper's Figure 4: the weights times the restored picture."),
    "weights": ("Weights", "The weights themselves."),
    "change": ("Change", "How far the weights have moved since the start of the run."),
}
_RESPONSES = ("Responses", "Each filter's output on a patch of the picture.")


class Options(QWidget):
    def __init__(self, inspector: Inspector) -> None:
        super().__init__()
        self._inspector, choose = inspector, inspector.choose
        self.mode = ui.Segments("What to show")
        for key, (text, tip) in _MODES.items():
            self.mode.add(key, text, tip)
        self.mode.chosen.connect(lambda mode: choose(mode=mode))
        names = algebra.mode_names(True)
        networks = ["Nine cores", *(f"Units of {k} · {name}" for k, name in enumerate(names, 1))]
        self.networks = _menu("Cores or units", "All nine networks, or one's 16 units.", networks)
        self.networks.activated.connect(self._choose_network)
        planes = ["In colour", *(name.capitalize() for name in CHANNELS)]
        self.plane = _menu("Colour plane", "All three planes, or one as a heat map.", planes)
        self.plane.activated.connect(lambda k: choose(plane=k - 1 if k else None))
        self.control = _check("Control", "Show the same view of untrained weights beside it.")
        self.control.clicked.connect(lambda on: choose(control=on))
        self.shared = _check("One scale", "Colour all tiles on one scale, or each on its own.")
        self.shared.clicked.connect(lambda on: choose(shared_scale=on))
        self.back = ui.button(
            "Show all", "Leave the enlarged tile. (Esc)", lambda: choose(enlarged=False)
        )
        self.core = _menu("Core or mode", "The core or mode to look at closely.", [])
        self.core.activated.connect(lambda k: choose(core=k))
        self.row, self.column = self._place("row"), self._place("column")
        self.channel = _menu("Channel", "The pixel's colour channel.", planes[1:])
        self.channel.activated.connect(lambda k: choose(channel=k))
        self._controls = (
            *(self.mode, self.networks, self.plane, self.control, self.shared, self.back),
            *(self.row, self.column, self.channel, self.core),
        )
        self.setLayout(ui.row(*self._controls, None, spacing=8))
        inspector.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _place(self, name: str) -> QSpinBox:
        box = QSpinBox(prefix=f"{name.capitalize()} ")
        ui.describe(box, name.capitalize(), f"The pixel's {name}, counting from 0.")
        box.setKeyboardTracking(False)
        box.valueChanged.connect(self._choose_pixel)
        return box

    def _choose_pixel(self) -> None:
        self._inspector.choose(pixel=(self.row.value(), self.column.value()))

    def _choose_network(self, entry: int) -> None:
        core = entry - 1 if entry else self._inspector.choices.core
        self._inspector.choose(units=entry > 0, core=core, enlarged=False)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        snapshot = self._inspector.snapshot
        wanted = self._set_values(snapshot) if snapshot else []
        for control in self._controls:
            if control.isHidden() == (control in wanted):
                control.setVisible(control in wanted)

    def _set_values(self, snapshot: Snapshot) -> list[QWidget]:
        """Returns the controls that apply."""
        choices, internals = self._inspector.choices, snapshot.internals
        if choices.view == "folding":
            names = algebra.mode_names(True)
            self._set_cores([f"Mode {k} · {name}" for k, name in enumerate(names, 1)])
            height, width, channels = snapshot.subject.picture.shape
            return [*self._set_pixel(Rect(0, 0, height, width), channels), self.core]
        if internals is None:
            return []
        if choices.view == "pixel":
            return self._set_pixel(snapshot.modelled, internals.shape[-1])
        if choices.view == "cores":
            named = (*algebra.mode_names(internals.folded), "core tensor")[: len(internals.cores)]
            self._set_cores([f"{core_name(internals, k)} · {n}" for k, n in enumerate(named)])
            return [self.core]
        if choices.view == "replay" and FirstLayer.of(internals):
            return self._set_layer(tiled=False)[:1]
        if choices.view == "weights" and (FirstLayer.of(internals) or Filters.of(internals)):
            return self._set_layer(tiled=bool(Filters.of(internals)))
        return []

    def _set_layer(self, tiled: bool) -> list[QWidget]:
        choices, first = self._inspector.choices, self.mode.buttons["paper"]
        text, tip = _RESPONSES if tiled else _MODES["paper"]
        if first.text() != text:
            first.setText(text)
            ui.describe(first, text, tip)
        self.mode.set_value(choices.mode)
        self.networks.setCurrentIndex(min(choices.core + 1, 9) if choices.units else 0)
        self.plane.setCurrentIndex(0 if choices.plane is None else choices.plane + 1)
        self.control.setChecked(choices.control)
        self.shared.setChecked(choices.one_scale)
        wanted: list[QWidget] = [self.mode, self.back if choices.enlarged else self.shared]
        return wanted if tiled else [*wanted, self.networks, self.plane, self.control]

    def _set_cores(self, names: list[str]) -> None:
        if names != [self.core.itemText(k) for k in range(self.core.count())]:
            self.core.clear()
            self.core.addItems(names)
        self.core.setCurrentIndex(min(self._inspector.choices.core, len(names) - 1))

    def _set_pixel(self, area: Rect, channels: int) -> list[QWidget]:
        choices = self._inspector.choices
        pixel = parts.chosen_pixel(choices, area)
        for box, span, value in zip((self.row, self.column), area.slices, pixel, strict=True):
            # Setting what it has already would undo what is being typed.
            if (box.minimum(), box.maximum() + 1, box.value()) != (span.start, span.stop, value):
                with QSignalBlocker(box):
                    box.setRange(span.start, span.stop - 1)
                    box.setValue(value)
        self.channel.setCurrentIndex(choices.channel)
        return [self.row, self.column, *[self.channel] * (channels == 3)]


def _menu(name: str, tip: str, entries: list[str]) -> QComboBox:
    menu = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
    menu.addItems(entries)
    ui.describe(menu, name, tip)
    return menu


def _check(text: str, tip: str) -> QCheckBox:
    box = QCheckBox(text)
    ui.describe(box, text, tip)
    return box
