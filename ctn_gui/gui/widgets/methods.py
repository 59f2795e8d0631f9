"""Lists of solvers, under the headings of their families."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel

from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.controls import Chooser

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver

NAME = Qt.ItemDataRole.UserRole


def method_items(solvers: Collection[type["Solver"]]) -> Iterator[QStandardItem]:
    """Yield list items for these solvers, with a heading before each family."""
    for family in dict.fromkeys(solver.family for solver in solvers):
        heading = QStandardItem(family)
        (font := heading.font()).setWeight(font.Weight.DemiBold)
        heading.setFont(font)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)
        yield heading
        for solver in (each for each in solvers if each.family == family):
            item = QStandardItem(solver.title)
            item.setData(solver.name, NAME)
            item.setToolTip(messages.tooltip(solver.summary))
            item.setEditable(False)
            yield item


class MethodChooser(Chooser):
    """A drop-down list of solvers, grouped by family."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip, narrow=True)
        self._listed: list[type[Solver]] = []
        self.setPlaceholderText("Loading…")

    def fill(self, solvers: Collection[type["Solver"]]) -> None:
        """List these solvers in the place of the present entries."""
        model = self.model()
        assert isinstance(model, QStandardItemModel)
        if list(solvers) != self._listed:
            self._listed = list(solvers)
            self.clear()
            for item in method_items(solvers):
                model.appendRow(item)
        self.setPlaceholderText("Choose an algorithm")
