"""The choice of method and rank."""

import math
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from ctn_gui.core.options import AUTO
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.compress.explorer import CompressionChoice
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.methods import MethodChooser

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver

_SMALL_AREA = 1_000_000


class _Ratios(NamedTuple):
    """The compression ratios that give the first rank, the highest rank and the curve's ranks."""

    first: float
    lowest: float
    curve: tuple[float, ...]


# At 4, the cores' 32-bit numbers take as much room as an 8-bit picture.
_LARGE = _Ratios(first=40, lowest=4, curve=(2000, 500, 160, 60, 25, 12))
# A small picture needs lower ratios to look like itself, and can afford them.
_SMALL = _Ratios(first=8, lowest=1, curve=(400, 60, 25, 12, 6, 3))


class RankControls(QWidget):
    """The Compress page's controls for the method, its projection size and the rank."""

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
        self.slider = ui.slider("Rank", tip, 1, self._on_slider_moved)
        self.slider.setMinimum(1)
        form = forms.form_layout(self.algorithm, self.projection, self.number)
        self.setLayout(ui.column(form, self.slider))
        self.number.valueChanged.connect(self.slider.setValue)
        self.algorithm.currentIndexChanged.connect(self._on_algorithm_changed)
        self.projection.editingFinished.connect(self.changed)

    def list_methods(self, engine: Engine) -> None:
        """List every method that gives cores of a chosen rank, with the quickest family first."""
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
        """Set the rank and its range to suit an image, if that has a new shape."""
        if image.shape != self._shape:
            self._shape, self._ratios = image.shape, _SMALL if image.area < _SMALL_AREA else _LARGE
            self._set_rank(self._rank_for_ratio(self._ratios.first))

    def choice(self) -> CompressionChoice:
        """Return the method, rank and projection that the controls are set to."""
        solver = self._solver
        text = self.projection.text().strip() if "projection" in solver.options() else ""
        projection = text if text not in ("", AUTO) else None
        series = f"{solver.title}, projection {projection}" if projection else solver.title
        return CompressionChoice(series, solver.name, self.slider.value(), projection)

    def curve_ranks(self) -> list[int]:
        """Return the ranks at which to measure the curve of quality against size."""
        return sorted({self._rank_for_ratio(ratio) for ratio in self._ratios.curve})

    @property
    def _solver(self) -> "type[Solver]":
        """Return the class of the chosen solver."""
        return self._solvers[self.algorithm.currentData()]

    def _rank_for_ratio(self, ratio: float) -> int:
        """Return the rank at which the chosen method gives about this compression ratio."""
        rank = (math.prod(self._shape) / sum(self._shape) / ratio) ** (1 / self._power)
        return max(1, min(round(rank), int(self._solver.options()["rank"].high or 1)))

    def _set_rank(self, rank: int) -> None:
        """Set the slider's and the number's rank and maximum, without emitting signals."""
        for control in (self.slider, self.number):
            with QSignalBlocker(control):
                control.setMaximum(self._rank_for_ratio(self._ratios.lowest))
                control.setValue(rank)
        self.slider.setPageStep(max(1, self.slider.maximum() // 16))

    def _on_slider_moved(self, rank: int) -> None:
        """Copy the slider's rank to the number box, and emit `changed`."""
        ui.set_quietly(self.number, rank)
        self.changed.emit()

    def _on_algorithm_changed(self) -> None:
        """Convert the rank so that the new method gives about the same size, and emit `changed`.

        A ring's size grows with the square of its rank, and the other formats' in proportion.
        """
        solver, before = self._solver, self._power
        self._power = solver.rank_power
        reason = None if "projection" in solver.options() else "This method projects nothing."
        ui.disable(self.projection, reason)
        if self._shape:
            self._set_rank(round(self.slider.value() ** (before / self._power)))
        self.changed.emit()
