"""The window's own small controls: a list, a live label, segments, a notice, a progress bar."""

from collections.abc import Iterable, Mapping

from PySide6 import QtWidgets
from PySide6.QtCore import QEvent, QObject, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent

from ctn_gui.gui.widgets.theme import theme
from ctn_gui.gui.widgets.ui import describe, label, row, tool_button


class Chooser(QtWidgets.QComboBox):
    """A drop-down list of texts, each standing for a value.

    A `narrow` list shrinks to fit its layout.
    """

    chosen = Signal(object)  # by the user

    def __init__(self, name: str, tip: str, narrow: bool = False) -> None:
        super().__init__(maxVisibleItems=24)
        self._entries: list[tuple[object, str]] = []
        policies = self.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policies.AdjustToMinimumContentsLengthWithIcon if narrow else policies.AdjustToContents
        )
        self.setMinimumContentsLength(6 if narrow else 0)
        describe(self, name, tip)
        self.activated.connect(lambda row: self.chosen.emit(self.itemData(row)))

    def set_entries(
        self, entries: Mapping[object, str] | Iterable[str], current: object = 0
    ) -> None:
        """List these values with their texts, and select the value `current`.

        Plain texts stand for their own indices, from 0.
        """
        listed = list(entries.items() if isinstance(entries, Mapping) else enumerate(entries))
        if listed != self._entries:
            self._entries = listed
            self.clear()
            for value, text in listed:
                self.addItem(text, value)
        self.set_value(current)

    def set_value(self, value: object) -> None:
        """Select the entry that stands for this value, without emitting `chosen`."""
        self.setCurrentIndex(self.findData(value))

    def initStyleOption(self, option: QtWidgets.QStyleOptionComboBox) -> None:
        """Shorten a long current entry with an ellipsis, where Qt would cut a letter in two."""
        super().initStyleOption(option)
        box, field = QtWidgets.QStyle.ComplexControl, QtWidgets.QStyle.SubControl
        room = self.style().subControlRect(
            box.CC_ComboBox, option, field.SC_ComboBoxEditField, self
        )
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideRight, room.width()
        )


class LiveLabel(QtWidgets.QWidget):
    """A line of muted text that is shortened to fit. Changing it costs no new layout."""

    def __init__(self, alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft) -> None:
        super().__init__()
        self.text = ""
        self._alignment = alignment | Qt.AlignmentFlag.AlignVCenter
        self.setSizePolicy(
            QtWidgets.QSizePolicy.Policy.Expanding, QtWidgets.QSizePolicy.Policy.Fixed
        )

    def set_text(self, text: str) -> None:
        """Show this text, and make it the accessible name."""
        if text != self.text:
            self.text = text
            self.setAccessibleName(text)
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height() + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setPen(theme().colours.muted)
            painter.drawText(self.rect(), self._alignment, text)


class Segments(QtWidgets.QFrame):
    """A row of buttons of which one is down. Each has a text, a tooltip and perhaps an icon."""

    chosen = Signal(str)  # by the user

    def __init__(self, name: str, entries: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__()
        self.buttons: dict[str, QtWidgets.QToolButton] = {}
        self._group = QtWidgets.QButtonGroup(self)
        self._row = row(margin=1, spacing=0)
        self.setLayout(self._row)
        self.setProperty("role", "segments")
        self.setAccessibleName(name)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Maximum, QtWidgets.QSizePolicy.Policy.Fixed)
        for key, entry in entries.items():
            self.add(key, *entry)

    def add(self, key: str, text: str, tip: str, icon: str = "") -> None:
        """Add a button that stands for `key`. The first button starts as the one that is down."""
        self.buttons[key] = made = tool_button(text, tip, icon, with_text=True)
        made.setCheckable(True)
        made.setChecked(len(self.buttons) == 1)
        made.setSizePolicy(
            QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Fixed
        )
        made.clicked.connect(lambda: self.chosen.emit(key))
        self._group.addButton(made)
        self._row.addWidget(made)

    @property
    def value(self) -> str:
        """Return the key of the button that is down."""
        return next(key for key, each in self.buttons.items() if each.isChecked())

    def set_value(self, key: str) -> None:
        """Put the button of this key down, without emitting `chosen`."""
        self.buttons[key].setChecked(True)


class Notice(QtWidgets.QFrame):
    """A bar with a sentence, which stays until it is dismissed and never interrupts."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self._area: QtWidgets.QWidget | None = None
        self.label = label(wrap=True)
        close = tool_button("Dismiss", "Dismiss this notice.", "close")
        close.clicked.connect(self.hide)
        self.setLayout(row((self.label, 1), close, margin=(8, 2, 2, 2)))
        self.hide()

    def show_text(self, text: str) -> None:
        """Show this sentence in the bar, or hide the bar if the text is empty."""
        self.label.setText(text)
        self.setVisible(bool(text))
        self._place()

    def float_over(self, area: QtWidgets.QWidget) -> None:
        """Lie over the lower edge of a widget, and not in a layout, so that nothing has to move."""
        self._area = area
        self.setParent(area)
        self.hide()
        area.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Follow the size and the font of the widget that the bar lies over."""
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._place()
        return False

    def _place(self) -> None:
        """Fit the bar to its text and to the widget that it lies over, if there is one."""
        if area := self._area:
            height = min(self.heightForWidth(area.width()), area.height())
            self.setGeometry(0, area.height() - height, area.width(), height)
            self.raise_()


class ProgressBar(QtWidgets.QProgressBar):
    """A thin progress bar without text."""

    def __init__(self, name: str = "Progress") -> None:
        super().__init__(maximum=500, textVisible=False)
        self.setAccessibleName(name)

    def set_fraction(self, done: float) -> None:
        """Fill the bar to a fraction from 0 to 1."""
        if (value := round(self.maximum() * min(1, done))) != self.value():
            self.setUpdatesEnabled(False)  # or it would repaint at once, apart from all else
            self.setValue(value)
            self.setUpdatesEnabled(True)
