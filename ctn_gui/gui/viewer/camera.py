"""Zoom and pan, shared by the views that move together."""

from PySide6.QtCore import QObject, QPointF, QRectF, QSize, Signal

from ctn_gui.core.data.plane_geometry import PlaneGeometry

_ZOOM_RANGE = (1 / 256, 64.0)
_FIT_MARGIN = 2


class Camera(QObject):
    """The zoom and the centre that several picture views share."""

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.size = QSize()  # of the picture
        self.geometry = PlaneGeometry()
        self.centre = QPointF()  # the point of the picture in the middle of each view
        self._zoom: float | None = None  # None fits the picture to each view

    @property
    def fitted(self) -> bool:
        """Return whether the zoom follows each view's size, to show the whole picture."""
        return self._zoom is None

    def zoom(self, viewport: QRectF) -> float:
        """Return the number of logical screen pixels to a pixel's shorter side, in a viewport."""
        if self._zoom is not None or self.size.isEmpty():
            return self._zoom or 1.0
        width, height = self.geometry.size((self.size.height(), self.size.width()))
        across = (viewport.width() - 2 * _FIT_MARGIN) / width
        down = (viewport.height() - 2 * _FIT_MARGIN) / height
        zoom = min(max(min(across, down), _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
        # A whole number is sharper, and worth a slightly smaller picture.
        return float(int(zoom)) if int(zoom) > 0.9 * zoom else zoom

    def set_picture_size(self, size: QSize) -> None:
        """Set the picture's size, and fit it to the views if the size is new."""
        if size != self.size:
            self.size = size
            self.fit()

    def set_geometry(self, geometry: PlaneGeometry) -> None:
        """Set the pixels' shape and the sides' labels, and fit the picture if they are new."""
        if geometry != self.geometry:
            self.geometry = geometry
            self.fit()

    def in_pixels(self, offset: QPointF, zoom: float) -> QPointF:
        """Return an offset on the screen as columns and rows of the picture, at this zoom."""
        width, height = self.geometry.pixel_size
        return QPointF(offset.x() / width, offset.y() / height) / zoom

    def fit(self) -> None:
        """Centre the picture, and zoom so that all of it shows."""
        self._zoom = None
        self.centre = QPointF(self.size.width() / 2, self.size.height() / 2)
        self.changed.emit()

    def move_to(self, centre: QPointF, zoom: float) -> None:
        """Set the zoom and the picture point in the middle of the views, within their limits."""
        self._zoom = self.clamp_zoom(zoom)
        x = min(max(centre.x(), 0), self.size.width())
        y = min(max(centre.y(), 0), self.size.height())
        self.centre = QPointF(x, y)
        self.changed.emit()

    def aim(self, row: float, column: float, zoom: float) -> None:
        """Centre on a pixel at this zoom or, with a zoom of 0, fit the whole picture."""
        if zoom:
            self.move_to(QPointF(column, row), zoom)
        else:
            self.fit()

    @staticmethod
    def clamp_zoom(zoom: float) -> float:
        """Return the nearest zoom within the allowed range."""
        return min(max(zoom, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
