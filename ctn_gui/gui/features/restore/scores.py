"""How good the result is, in large figures that follow a run."""

import math

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.data.data import COLUMNS, ROWS
from ctn_gui.core.metrics import Scores
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme

_ACROSS = 3
_UNKNOWN = "–"
_TIPS = {
    True: "Against the original. Higher is better for PSNR and SSIM, and lower for RSE.",
    False: "A repair has no original to score against, so judge it by eye, at 100%.",
}
_STACK_TIP = (
    " Slice mean is the mean of the damaged slices' own PSNR, and Angle that between each pixel's"
    " spectrum and the true one."
)


class ScoresPanel(QWidget):
    """The large figures under Run: the scores of an experiment, or a repair's share and time."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.figures: dict[str, str] = {}
        self._controller = controller
        for signal in (controller.changed, controller.runner.frame, controller.slices.changed):
            signal.connect(self._refresh)
        self._refresh()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, round((2.3 * self._rows - 0.1) * self.fontMetrics().height()))

    @property
    def _rows(self) -> int:
        """Return the number of rows that the figures need."""
        return max(1, math.ceil(len(self.figures) / _ACROSS))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Draw the figures in a grid, each under its name."""
        colours, large = theme().colours, self.font()
        large.setPointSizeF(1.2 * large.pointSizeF())
        large.setWeight(large.Weight.DemiBold)
        across, centre = min(_ACROSS, len(self.figures)), Qt.AlignmentFlag.AlignHCenter
        width, height = self.width() / across, self.height() / self._rows
        with QPainter(self) as painter:
            for index, (name, figure) in enumerate(self.figures.items()):
                cell = QRectF(index % across * width, index // across * height, width, height)
                painter.setFont(self.font())
                painter.setPen(colours.muted)
                painter.drawText(cell, centre | Qt.AlignmentFlag.AlignTop, name)
                painter.setFont(large)
                painter.setPen(colours.disabled if figure == _UNKNOWN else colours.text)
                painter.drawText(cell, centre | Qt.AlignmentFlag.AlignBottom, figure)

    def _refresh(self) -> None:
        """Update the figures from the live frame or the shown run."""
        image = self._controller.image
        frame = self._controller.live_frame
        run = self._controller.run
        record = frame or (run.result if run else None)
        has_truth = bool(record.scores if record else image and image.experiment)
        if has_truth:
            # They describe the result at full strength.
            faded = frame is None and run is not None and run.has_reduced_strength
            figures = _score_texts(scores := record.scores if record and not faded else None)
            if image and image.picture.is_stack:
                figures |= _stack_score_texts(
                    scores, image, self._controller.session.slice_settings_of(image)
                )
        else:
            marked = wording.percentage(run.image.missing_share) if run and not frame else _UNKNOWN
            time = wording.duration(record.seconds) if record else _UNKNOWN
            figures = {"Filled in": marked, "Time": time}
        if figures != self.figures:
            self.figures = figures
            name = ", ".join(f"{name} {figure}" for name, figure in figures.items())
            tip = _TIPS[has_truth]
            if self._rows > 1:
                tip += _STACK_TIP
            ui.describe(self, name, tip)
            self.updateGeometry()
            self.update()


def _score_texts(scores: Scores | None) -> dict[str, str]:
    """Return the texts for PSNR, SSIM and RSE, which are dashes without scores."""
    if scores is None:
        return dict.fromkeys(("PSNR", "SSIM", "RSE"), _UNKNOWN)
    ssim = _UNKNOWN if math.isnan(scores.ssim) else f"{scores.ssim:.3f}"
    return {"PSNR": wording.decibels(scores.psnr), "SSIM": ssim, "RSE": f"{scores.rse:.3f}"}


def _stack_score_texts(
    scores: Scores | None, image: Image, slice_settings: SliceSettings
) -> dict[str, str]:
    """Return the texts for the PSNR of the slice in view, the slices' mean and the angle."""
    plane = slice_settings.plane
    own = mean = angle = math.nan
    if scores and scores.slice_psnr:
        mean, angle = scores.mean_slice_psnr, scores.angle
        if set(plane.shown) == {ROWS, COLUMNS} and not slice_settings.mix:
            own = scores.slice_psnr[plane.number(image.picture)]
    figures = {
        name: _UNKNOWN if math.isnan(psnr) else wording.decibels(psnr)
        for name, psnr in (("This slice", own), ("Slice mean", mean))
    }
    if image.picture.spectral_axis:
        figures["Angle"] = _UNKNOWN if math.isnan(angle) else f"{angle:.2f}°"
    return figures
