"""The sortable table of a comparison's runs."""

import math

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFont, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ctn_gui.core.palette import Ink
from ctn_gui.gui.model import wording
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.chart import ink_dot
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.report.comparison import METRICS, Comparison, Entry, EntryState, best_entries

_INDENT = " " * 4
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _ScoreRow(QTreeWidgetItem):
    """A row of the table, which sorts by number and puts unknown figures last."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index
        self.keys: list[float | None] = []
        self.colour: object = None
        self.content: object = None  # what it was last filled with

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        """Compare two rows by the sort column, so that unknown figures come last in both orders."""
        assert isinstance(other, _ScoreRow)
        header = self.treeWidget().header()
        column = header.sortIndicatorSection()
        last = math.inf if header.sortIndicatorOrder() is Qt.SortOrder.AscendingOrder else -math.inf
        if column >= len(self.keys):
            return self.text(column) < other.text(column)
        mine, theirs = (
            last if key is None else key for key in (self.keys[column], other.keys[column])
        )
        return mine < theirs


class ScoreTable(QTreeWidget):
    """A sortable table of runs and their figures, with each column's best value in bold.

    S sorts by the next column, and Shift+S reverses the order.
    """

    chosen = Signal()  # by the user

    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setIconSize(QSize(12, 12))
        self._rows: list[_ScoreRow] = []
        self._layout: object = None
        self._headings: list[str] = []
        tip = "Click a heading to sort, or press S for the next column and Shift+S to reverse."
        ui.describe(self, "Scores", tip)
        self.setAllColumnsShowFocus(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.header().setSectionsMovable(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.setSortingEnabled(True)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        # Qt draws its arrow over a heading that is aligned to the right.
        self.header().setSortIndicatorShown(False)
        self.header().sortIndicatorChanged.connect(self._update_headings)
        self.itemSelectionChanged.connect(self.chosen)

    @property
    def selected(self) -> int | None:
        """Return the index of the selected entry in the comparison, or None."""
        return next((row.index for row in self._rows if row.isSelected()), None)

    def select(self, index: int) -> None:
        """Select the row of the entry with this index in the comparison."""
        self.setCurrentItem(self._rows[index])

    def labels(self) -> list[str]:
        """Return the runs' labels in the order in which they are shown."""
        return [row.text(0) for row in sorted(self._rows, key=self.indexOfTopLevelItem)]

    def keyboardSearch(self, search: str) -> None:
        """Sort by the next column for S, and reverse for Shift+S, in the place of Qt's search."""
        column, order = self.sortColumn(), self.header().sortIndicatorOrder()
        if search == "s":
            self.sortByColumn((column + 1) % self.columnCount(), order)
        elif search == "S":
            self.sortByColumn(column, Qt.SortOrder(1 - order.value))

    def show_comparison(self, comparison: Comparison) -> None:
        """Fill the table with a comparison's entries, rebuilding it only if its shape changed."""
        entries, columns = comparison.entries, comparison.columns
        labels = [entry.label for entry in entries]
        if comparison.averaged and len(comparison.images) > 1:
            labels = [wording.joined(entry.image, entry.label) for entry in entries]
        layout = columns, labels
        with QSignalBlocker(self):
            if layout != self._layout:
                self._layout = layout
                self._rebuild(columns, labels)
            bests = [set(best_entries(entries, key)) for key in columns]
            for row, entry in zip(self._rows, entries, strict=True):
                row.keys = [row.index, *map(entry.figures.get, columns)]
            for row, entry in zip(self._rows, entries, strict=True):
                bold = [entry in each for each in bests]
                if row.content != (content := (entry, bold, theme().dark)):
                    row.content = content
                    self._fill_row(row, entry, columns, bold)

    def show_colours(self, inks: list[Ink]) -> None:
        """Give each row the colour that it has in the plot."""
        for row, ink in zip(self._rows, inks, strict=True):
            if row.colour != (ink, theme().dark):
                row.colour = ink, theme().dark
                row.setIcon(0, ink_dot(ink))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        ui.paint_if_empty(self, "Each run's scores, time and size appear here.")

    def _update_headings(self) -> None:
        """Write the column headings, with an arrow on the column that is sorted."""
        headings, column = list(self._headings), self.sortColumn()
        rising = self.header().sortIndicatorOrder() is Qt.SortOrder.AscendingOrder
        if 0 <= column < len(headings) and (column or not rising):
            headings[column] = f"{'▲' if rising else '▼'} {headings[column]}"
        self.setHeaderLabels(headings)

    def _rebuild(self, columns: list[str], labels: list[str]) -> None:
        """Make new columns, and an empty row for each label."""
        figures = [METRICS[key] for key in columns]
        self.clear()
        self._headings = ["Run", *(figure.axis for figure in figures), f"{_INDENT}Note"]
        if self.columnCount() != len(figures) + 2:
            self.setHeaderItem(QTreeWidgetItem([""] * (len(figures) + 2)))
            self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self._update_headings()
        self._rows = [_ScoreRow(index) for index in range(len(labels))]
        for row, label in zip(self._rows, labels, strict=True):
            row.setText(0, label)
            row.keys = [row.index, *[None] * len(figures)]
        for column, figure in enumerate(figures, 1):
            self.headerItem().setToolTip(column, messages.tooltip(figure.help))
            for item in (self.headerItem(), *self._rows):
                item.setTextAlignment(column, _RIGHT)
            if figure.better > 0:  # the first click puts the best on top
                role = Qt.ItemDataRole.InitialSortOrderRole
                self.headerItem().setData(column, role, Qt.SortOrder.DescendingOrder.value)
        self.addTopLevelItems(list(self._rows))

    def _fill_row(self, row: _ScoreRow, entry: Entry, columns: list[str], bold: list[bool]) -> None:
        """Write an entry's figures and note into its row, with the best values in bold."""
        ended = entry.state in (EntryState.FINISHED, EntryState.STOPPED)
        muted = QBrush(QColor(theme().colours.muted))
        for column, (key, is_best) in enumerate(zip(columns, bold, strict=True), 1):
            value = entry.figures.get(key)
            text = METRICS[key].text(value, entry.spread.get(key))
            row.setText(column, text if ended or value is not None else "")
            font = QFont()  # only its weight is set, so the rest follows the table's
            font.setBold(is_best)
            row.setFont(column, font)
        note = len(columns) + 1
        row.setText(note, _INDENT + entry.note)
        row.setForeground(note, muted)
        row.setToolTip(note, messages.tooltip(entry.note) if entry.note else "")
