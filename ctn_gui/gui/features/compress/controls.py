"""The choice of method and rank."""

import math
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QSlider, QSpinBox, QWidget

from ctn_gui.core.options import AUTO
from ctn_gui.gui.features.compress.explorer import Choice
from ctn_gui.gui.model.runner import Engine
from ctn_gui.gui.widgets import forms, messages, ui

if TYPE_CHECKING:
    from ctn_gui.solvers.projected.base import CompleteDataSolver

# The fastest, which keeps up with a slider.
_FIRST_ALGORITHM = "rtr-svd"
_SMALL_AREA = 1_000_000


class _Ratios(NamedTuple):
    """Compression ratios, from which the ranks follow."""

    first: float
    lowest: float
    curve: tuple[float, ...]


# At 4, the cores' 32-bit numbers take as much room as an 8-bit picture.
_LARGE = _Ratios(first=40, lowest=4, curve=(2000, 500, 160, 60, 25, 12))
# A small picture needs lower ratios to look like itself, and can afford them.
_SMALL = _Ratios(first=8, lowest=1, curve=(400, 60, 25, 12, 6, 3))


class Controls(QWidget):
    changed = Signal()  # by the user

    def __init__(self) -> None:
        super().__init__()
        self._solvers: dict[str, type[CompleteDataSolver]] = {}
        self._shape: tuple[int, ...] = ()
        self._power = 2
        self.algorithm = QComboBox(placeholderText="Loading…")
        ui.describe(self.algorithm, "Method", "How the cores are found.")
        self.projection = QLineEdit(placeholderText=AUTO)
        tip = "Length of the random projection, such as 200 or 200,200,3. Empty follows the rank."
        ui.describe(self.projection, "Projection", tip)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.number = QSpinBox()
        self.number.setKeyboardTracking(False)
        for control in (self.slider, self.number):
            control.setMinimum(1)
            ui.describe(control, "Rank", "A higher rank keeps more detail, in a larger file.")
        self._form = forms.form_layout()
        for name, field, text in (
            ("Method", self.algorithm, self.algorithm.accessibleDescription()),
            ("Projection", self.projection, tip),
            ("Rank", self.number, self.number.accessibleDescription()),
        ):
            forms.add_row(self._form, name, field, text)
        self.setLayout(ui.column(self._form, self.slider))
        self.slider.valueChanged.connect(self._follow_slider)
        self.number.valueChanged.connect(self.slider.setValue)
        self.algorithm.currentIndexChanged.connect(self._follow_algorithm)
        self.projection.editingFinished.connect(self.changed)

    def list_methods(self, engine: Engine) -> None:
        from ctn_gui.solvers.projected.base import CompleteDataSolver  # torch has loaded

        with QSignalBlocker(self.algorithm):
            for name, solver in engine.solvers.items():
                if issubclass(solver, CompleteDataSolver):
                    self._solvers[name] = solver
                    self.algorithm.addItem(solver.title, name)
                    tip, role = messages.tooltip(solver.summary), Qt.ItemDataRole.ToolTipRole
                    self.algorithm.setItemData(self.algorithm.count() - 1, tip, role)
            self.algorithm.setCurrentIndex(self.algorithm.findData(_FIRST_ALGORITHM))
        self._power = self._solver.rank_power

    def fit_to(self, shape: tuple[int, ...]) -> None:
        if shape != self._shape:
            self._shape = shape
            self._set_rank(self._rank_at(self._ratios.first))

    def choice(self) -> Choice:
        solver = self._solver
        text = self.projection.text().strip() if "projection" in solver.options() else ""
        projection = text if text not in ("", AUTO) else None
        series = f"{solver.title}, projection {projection}" if projection else solver.title
        return Choice(series, solver.name, self.slider.value(), projection)

    def ladder(self) -> list[int]:
        return sorted({self._rank_at(ratio) for ratio in self._ratios.curve})

    @property
    def _ratios(self) -> _Ratios:
        return _SMALL if math.prod(self._shape[:2]) < _SMALL_AREA else _LARGE

    @property
    def _solver(self) -> "type[CompleteDataSolver]":
        return self._solvers[self.algorithm.currentData()]

    def _rank_at(self, ratio: float) -> int:
        rank = (math.prod(self._shape) / sum(self._shape) / ratio) ** (1 / self._power)
        return max(1, min(round(rank), int(self._solver.options()["rank"].high or 1)))

    def _set_rank(self, rank: int) -> None:
        for control in (self.slider, self.number):
            with QSignalBlocker(control):
                control.setMaximum(self._rank_at(self._ratios.lowest))
                control.setValue(rank)
        self.slider.setPageStep(max(1, self.slider.maximum() // 16))

    def _follow_slider(self, rank: int) -> None:
        with QSignalBlocker(self.number):
            self.number.setValue(rank)
        self.changed.emit()

    def _follow_algorithm(self) -> None:
        """Keeps the size: a ring's grows with the square of its rank, and the others' in step."""
        solver, before = self._solver, self._power
        self._power = solver.rank_power
        reason = None if "projection" in solver.options() else "This method projects nothing."
        ui.disable(self.projection, reason)
        if self._shape:
            self._set_rank(round(self.slider.value() ** (before / self._power)))
        self.changed.emit()
