"""A step's equation, in the theme's ink and the size of the text around it."""

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.lessons import equation

_GROWTH = 1.45  # Computer Modern looks small beside a screen face


class Equation(QWidget):
    """A widget that draws a typeset equation, and shrinks it to fit a narrow panel."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._path = QPainterPath()
        self._path.setFillRule(Qt.FillRule.WindingFill)
        try:
            polygons = equation.typeset(source).to_polygons()
        except InputError:  # the lesson is refused for it, once the engine has loaded
            polygons = []
        for polygon in polygons:
            self._path.addPolygon(QPolygonF([QPointF(x, -y) for x, y in np.asarray(polygon)]))
        self.setAccessibleName(f"Equation: {source}")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    def _scale(self) -> float:
        """Return the factor that brings the typeset outline to the size of the widget's font."""
        return _GROWTH * self.fontInfo().pixelSize() / equation.SIZE

    def sizeHint(self) -> QSize:
        return (self._path.boundingRect().size() * self._scale).toSize() + QSize(0, 8)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Draw the equation centred, in the theme's text colour."""
        bounds = self._path.boundingRect()
        scale = min(self._scale, self.width() / (bounds.width() + 1))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(self.width() / 2, self.height() / 2)
            painter.scale(scale, scale)
            painter.translate(-bounds.center())
            painter.fillPath(self._path, QColor(theme().colours.text))
