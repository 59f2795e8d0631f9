"""The choice of method and rank."""

import math
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from ctn_gui.core.options import AUTO
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.compress.explorer import Compression
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.methods import MethodChooser

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver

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


class RankControls(QWidget):
    changed = Signal()  # by the user

    def __init__(self) -> None:
        super().__init__()
        self._solvers: dict[str, type[Solver]] = {}
        self._shape: tuple[int, ...] = ()
        self._ratios = _SMALL
        self._power = 2
        self.algorithm = MethodChooser("Method", "How the cores are found.")
        tip = "Length of the random projection, such as 200 or 200,200,3. Empty follows the rank."
        self.projection = ui.describe(QLineEdit(placeholderText=AUTO), "Projection", tip)
        tip = "A higher rank keeps more detail, in a larger file."
        self.number = ui.describe(QSpinBox(minimum=1), "Rank", tip)
        self.number.setKeyboardTracking(False)
        self.slider = ui.slider("Rank", tip, 1, self._follow_slider)
        self.slider.setMinimum(1)
        form = forms.form_layout(self.algorithm, self.projection, self.number)
        self.setLayout(ui.column(form, self.slider))
        self.number.valueChanged.connect(self.slider.setValue)
        self.algorithm.currentIndexChanged.connect(self._follow_algorithm)
        self.projection.editingFinished.connect(self.changed)

    def list_methods(self, engine: Engine) -> None:
        """Every one that has cores of a chosen rank, and the quickest first."""
        fitting = [
            s
            for s in engine.solvers.values()
            if "rank" in s.options() and s.decomposes and not s.pictures_only
        ]
        first = next(solver for solver in fitting if solver.instant)
        self._solvers, self._power = engine.solvers, first.rank_power
        with QSignalBlocker(self.algorithm):
            self.algorithm.fill(sorted(fitting, key=lambda solver: solver.family != first.family))
            self.algorithm.set_value(first.name)

    def fit_to(self, image: Image) -> None:
        if image.shape != self._shape:
            self._shape, self._ratios = image.shape, _SMALL if image.area < _SMALL_AREA else _LARGE
            self._set_rank(self._rank_at(self._ratios.first))

    def choice(self) -> Compression:
        solver = self._solver
        text = self.projection.text().strip() if "projection" in solver.options() else ""
        projection = text if text not in ("", AUTO) else None
        series = f"{solver.title}, projection {projection}" if projection else solver.title
        return Compression(series, solver.name, self.slider.value(), projection)

    def ladder(self) -> list[int]:
        return sorted({self._rank_at(ratio) for ratio in self._ratios.curve})

    @property
    def _solver(self) -> "type[Solver]":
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
        ui.set_quietly(self.number, rank)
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
