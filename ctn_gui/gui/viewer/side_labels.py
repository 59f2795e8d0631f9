"""The letters that name the sides of a volume's slice, such as L and R."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

_VEIL = QColor(0, 0, 0, 150)


def paint(painter: QPainter, sides: str, picture: QRectF, viewport: QRectF) -> None:
    """Draw the letters for the left, right, top and bottom, in the widget's coordinates.

    Each stands just outside the picture if there is room, and else at the viewport's edge.
    """
    half = painter.fontMetrics().height() / 2
    room = viewport.adjusted(half, half, -half, -half)
    edges = picture.adjusted(-half - 2, -half - 2, half + 2, half + 2).intersected(room)
    x, y = edges.center().x(), edges.center().y()
    places = (edges.left(), y), (edges.right(), y), (x, edges.top()), (x, edges.bottom())
    for letter, place in zip(sides, places, strict=True):
        box = QRectF(0, 0, 2 * half, 2 * half)
        box.moveCenter(QPointF(*place))
        painter.fillRect(box, _VEIL)
        painter.setPen(QColor("white"))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, letter)
