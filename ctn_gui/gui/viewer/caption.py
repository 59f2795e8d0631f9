"""The strip over a picture: a title, and details parted by dots, of which the last may go."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontInfo, QFontMetrics, QFontMetricsF, QPainter

from ctn_gui.gui.widgets.theme import theme

_SMALLEST_TYPE, _GAP, _MARGIN = 10, 8, 4  # pixels


def height(font: QFont, lines: int) -> int:
    """Return the height in pixels of a caption with so many lines."""
    return lines * QFontMetrics(font).height() + 2 * _MARGIN


def width(font: QFont, title: str, detail: str) -> float:
    """Return the width in pixels that the title and the detail's first part need on one line."""
    return sum(_widths(font, title, detail)) + _GAP + 2 * _MARGIN


def paint(
    painter: QPainter,
    strip: QRectF,
    title: str,
    detail: str,
    stacked: bool,
    focused: bool,
    least: int,
) -> None:
    """Draw a caption in the painter's font, shrinking or shortening it to fit the strip.

    If `stacked`, the detail goes under the title. The type is never smaller than `least` pixels.
    """
    colours, middle = theme().colours, Qt.AlignmentFlag.AlignVCenter
    painter.fillRect(strip, QColor(colours.window))
    painter.save()
    strip, plain = strip.adjusted(_MARGIN, 0, -_MARGIN, 0), QFont(painter.font())
    # Type shrinks before words are cut, which a presentation's large type would often need.
    needed = (max if stacked else sum)(_widths(plain, title, detail))
    if stacked:
        strip = strip.adjusted(0, _MARGIN, 0, -strip.height() / 2)
    if needed > (room := strip.width() - (0 if stacked else _GAP) - 2):
        size = QFontInfo(plain).pixelSize()
        plain.setPixelSize(
            max(min(size, max(least, _SMALLEST_TYPE)), int(0.96 * size * room / needed))
        )
    painter.setFont(_bold(plain))
    painter.setPen(QColor(colours.accent if focused else colours.text))
    title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, int(strip.width()))
    painter.drawText(strip, middle, title)
    if stacked:
        strip.translate(0, strip.height())
    else:
        strip.adjust(painter.fontMetrics().horizontalAdvance(title) + _GAP, 0, 0, 0)
    painter.setFont(plain)
    painter.setPen(QColor(colours.muted))
    metrics = painter.fontMetrics()
    while " · " in detail and metrics.horizontalAdvance(detail) > strip.width():
        detail = detail.rpartition(" · ")[0]  # half a figure is worse than none
    detail = metrics.elidedText(detail, Qt.TextElideMode.ElideRight, int(strip.width()))
    painter.drawText(strip, middle, detail)
    painter.restore()


def _widths(font: QFont, title: str, detail: str) -> tuple[float, float]:
    """Return the widths of the bold title and of the detail's first part."""
    first = QFontMetricsF(font).horizontalAdvance(detail.partition(" · ")[0])
    return QFontMetricsF(_bold(font)).horizontalAdvance(title), first


def _bold(font: QFont) -> QFont:
    """Return a demi-bold copy of a font."""
    bold = QFont(font)
    bold.setWeight(QFont.Weight.DemiBold)
    return bold
