"""The docks below the picture, which make way for it while there is only painting to do."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDockWidget, QMainWindow

from ctn_gui.gui.model.controller import Controller


class Shelf(QObject):
    """It folds away when the user's own file opens, and comes back for a run or an experiment.

    Once the user has folded or unfolded it by hand, it stays as they leave it.
    """

    changed = Signal(bool)  # whether it is open

    def __init__(self, window: QMainWindow, controller: Controller) -> None:
        super().__init__(window)
        self._window, self._controller = window, controller
        self._folded: list[QDockWidget] = []
        self._in_front: list[QDockWidget] = []
        self._height = 0
        self._by_hand = False
        controller.changed.connect(self._follow_work)
        controller.runner.frame.connect(self._follow_work)

    def docks(self) -> list[QDockWidget]:
        bottom = Qt.DockWidgetArea.BottomDockWidgetArea
        return [
            dock
            for dock in self._window.findChildren(QDockWidget)
            if self._window.dockWidgetArea(dock) == bottom
            and not (dock.isFloating() or dock.isHidden())
        ]

    def toggle(self) -> None:
        self._by_hand = True
        (self.unfold if self._folded else self.fold)()

    def make_way(self) -> None:
        if not self._by_hand:
            self.fold()

    def fold(self) -> None:
        if docks := self.docks():
            self._in_front = [dock for dock in docks if not dock.visibleRegion().isEmpty()]
            self._height = max(dock.height() for dock in self._in_front or docks)
            self._folded += docks
            for dock in docks:
                dock.hide()
        self.changed.emit(not self._folded)

    def unfold(self) -> None:
        docks, self._folded = self._folded, []
        for dock in docks:
            dock.show()
        if docks:
            for dock in self._in_front:
                dock.raise_()
            self._window.resizeDocks(docks[:1], [self._height], Qt.Orientation.Vertical)
            self.changed.emit(True)

    def _follow_work(self) -> None:
        controller = self._controller
        wanted = controller.live or (controller.image and controller.image.experiment)
        if self._folded and (controller.session.scratch or (wanted and not self._by_hand)):
            self.unfold()
