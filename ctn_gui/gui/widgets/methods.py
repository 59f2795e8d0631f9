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


def why_not_for_stacks(solver: type["Solver"]) -> str | None:
    """Return a sentence for the user if a solver cannot take a stack, or else None."""
    if not solver.pictures_only:
        return None
    return (
        f"{solver.title} models one grey or colour picture, and cannot take a stack. To use it on"
        " one slice, choose Stack ▸ Take this slice."
    )


def method_items(
    solvers: Collection[type["Solver"]], for_stacks: bool = False
) -> Iterator[QStandardItem]:
    """Yield list items for these solvers, with a heading before each family.

    In a list `for_stacks`, a solver that cannot take one is disabled, and says why.
    """
    for family in dict.fromkeys(solver.family for solver in solvers):
        heading = QStandardItem(family)
        (font := heading.font()).setWeight(font.Weight.DemiBold)
        heading.setFont(font)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)
        yield heading
        for solver in (each for each in solvers if each.family == family):
            reason = why_not_for_stacks(solver) if for_stacks else None
            item = QStandardItem(f"{solver.title} · pictures only" if reason else solver.title)
            item.setData(solver.name, NAME)
            item.setToolTip(messages.tooltip(reason or solver.summary))
            item.setEnabled(reason is None)
            item.setEditable(False)
            yield item


class MethodChooser(Chooser):
    """A drop-down list of solvers, grouped by family."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip, narrow=True)
        self._listed: object = None
        self.setPlaceholderText("Loading…")

    def fill(self, solvers: Collection[type["Solver"]], for_stacks: bool = False) -> None:
        """List these solvers in the place of the present entries, for pictures or for stacks."""
        model = self.model()
        assert isinstance(model, QStandardItemModel)
        if (wanted := (list(solvers), for_stacks)) != self._listed:
            self._listed = wanted
            self.clear()
            for item in method_items(solvers, for_stacks):
                model.appendRow(item)
        self.setPlaceholderText("Choose an algorithm")
