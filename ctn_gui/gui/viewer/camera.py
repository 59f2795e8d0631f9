"""Zoom and pan, shared by the views that move together."""

from PySide6.QtCore import QObject, QPointF, QRectF, QSize, Signal

_ZOOM_RANGE = (1 / 256, 64.0)
_FIT_MARGIN = 2


class Camera(QObject):
    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.size = QSize()  # of the picture
        self.centre = QPointF()  # the point of the picture in the middle of each view
        self._zoom: float | None = None  # None fits the picture to each view

    @property
    def fitted(self) -> bool:
        return self._zoom is None

    def zoom(self, viewport: QRectF) -> float:
        """Logical screen pixels to one picture pixel."""
        if self._zoom is not None or self.size.isEmpty():
            return self._zoom or 1.0
        across = (viewport.width() - 2 * _FIT_MARGIN) / self.size.width()
        down = (viewport.height() - 2 * _FIT_MARGIN) / self.size.height()
        zoom = min(max(min(across, down), _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
        # A whole number is sharper, and worth a slightly smaller picture.
        return float(int(zoom)) if int(zoom) > 0.9 * zoom else zoom

    def frame(self, size: QSize) -> None:
        """Fit a picture of a new size. The same size keeps its zoom."""
        if size != self.size:
            self.size = size
            self.fit()

    def fit(self) -> None:
        self._zoom = None
        self.centre = QPointF(self.size.width() / 2, self.size.height() / 2)
        self.changed.emit()

    def look(self, centre: QPointF, zoom: float) -> None:
        self._zoom = self.limit(zoom)
        x, y = (
            min(max(centre.x(), 0), self.size.width()),
            min(max(centre.y(), 0), self.size.height()),
        )
        self.centre = QPointF(x, y)
        self.changed.emit()

    def aim(self, row: float, column: float, zoom: float) -> None:
        """At a pixel or, with a zoom of 0, at the whole picture."""
        if zoom:
            self.look(QPointF(column, row), zoom)
        else:
            self.fit()

    @staticmethod
    def limit(zoom: float) -> float:
        return min(max(zoom, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
