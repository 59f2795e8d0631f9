"""Painting a figure with Qt, in the theme's colours."""

from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QPolygonF

from ctn_gui.gui.viewer.layers import to_qimage
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.inspection.drawing.figure import (
    MIN_TEXT_SCALE,
    Box,
    Figure,
    Polyline,
    Raster,
    Shape,
    Text,
)

_ALIGNMENTS = {
    "left": Qt.AlignmentFlag.AlignLeft,
    "centre": Qt.AlignmentFlag.AlignHCenter,
    "right": Qt.AlignmentFlag.AlignRight,
}


def rectangle(box: Box) -> QRectF:
    """Return a figure's box as a Qt rectangle."""
    return QRectF(box.x, box.y, box.width, box.height)


def images_of(figure: Figure) -> dict[Raster, QImage]:
    """Convert each raster of a figure to a QImage. This is slow, and any thread may do it."""
    return {mark: to_qimage(mark.colours) for mark in figure.marks if isinstance(mark, Raster)}


def paint(painter: QPainter, figure: Figure, images: dict[Raster, QImage], font: QFont) -> None:
    """Draw all of a figure's marks, using the `images` that `images_of` made."""
    for mark in figure.marks:
        match mark:
            case Raster():
                enlarged = mark.box.width >= 2 * mark.colours.shape[1]
                painter.setRenderHint(
                    QPainter.RenderHint.SmoothPixmapTransform, mark.smooth and not enlarged
                )
                painter.drawImage(rectangle(mark.box).toRect(), images[mark])
            case Text():
                _paint_text(painter, mark, font, figure.least_text)
            case Polyline():
                _paint_line(painter, mark)
            case Shape():
                _paint_shape(painter, mark)


def _colour(ink: str) -> QColor:
    """Return the Qt colour for the name of a theme colour, or for a literal colour."""
    return QColor(getattr(theme().colours, ink, ink))


def _paint_text(painter: QPainter, mark: Text, font: QFont, least: float) -> None:
    """Draw a text mark, fitted to its box, but no smaller than `least`."""
    font, text, flags = _fit_text(mark, font, least)
    painter.setFont(font)
    painter.setPen(_colour(mark.ink))
    painter.drawText(rectangle(mark.box), flags, text)


@lru_cache(maxsize=512)
def _fit_text(mark: Text, family: QFont, least: float) -> tuple[QFont, str, int]:
    """Return the font, the shortened text and the flags with which a label fits its box.

    The result is cached, because most labels stay from frame to frame.
    """
    font = QFont(family)
    font.setPixelSize(max(1, round(mark.size)))
    font.setWeight(QFont.Weight.DemiBold if mark.bold else QFont.Weight.Normal)
    text, width, flags = mark.text, mark.box.width, _ALIGNMENTS[mark.align].value
    if mark.wrap:
        flags |= Qt.TextFlag.TextWordWrap.value
    else:
        flags |= Qt.AlignmentFlag.AlignVCenter.value | Qt.TextFlag.TextDontClip.value
        if (length := QFontMetricsF(font).horizontalAdvance(text)) > width:
            font.setPixelSize(int(max(1, least, mark.size * max(MIN_TEXT_SCALE, width / length))))
            text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, width + 2)
    return font, text, flags


def _paint_line(painter: QPainter, mark: Polyline) -> None:
    """Draw a polyline mark, solid or dashed."""
    style = Qt.PenStyle.DashLine if mark.dashed else Qt.PenStyle.SolidLine
    painter.setPen(QPen(_colour(mark.ink), mark.width, style))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, mark.width > 1)
    painter.drawPolyline(QPolygonF([QPointF(*point) for point in mark.points]))


def _paint_shape(painter: QPainter, mark: Shape) -> None:
    """Draw a rectangle or an ellipse, with its fill and outline."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, mark.round or mark.width > 1)
    if mark.outline:
        pen = QPen(_colour(mark.outline), mark.width)
        pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
        painter.setPen(pen)
    else:
        painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_colour(mark.fill) if mark.fill else Qt.BrushStyle.NoBrush)
    (painter.drawEllipse if mark.round else painter.drawRect)(rectangle(mark.box))
