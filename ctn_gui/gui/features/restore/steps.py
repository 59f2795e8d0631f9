"""The three steps down the right-hand side: damage, method, run."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFormLayout, QWidget

from ctn_gui.core.data.data import COLOUR
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.features.restore.damage import DamagePanel
from ctn_gui.gui.features.restore.method import MethodPanel
from ctn_gui.gui.features.restore.scores import ScoresPanel
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.widgets import ui


class StepsPanel(QWidget):
    """The Settings dock: damage, method and Run. The first two scroll, and Run stays in view."""

    def __init__(
        self,
        controller: Controller,
        shell: Shell,
        commands: Commands,
        tools: Toolbox,
        save: QAction,
        of_stacks: Sequence[QAction],
    ) -> None:
        super().__init__()
        self._controller, self._shell = controller, shell
        self.damage = DamagePanel(controller, commands, tools, of_stacks)
        self.method = MethodPanel(controller)
        parts = self.damage, ui.rule(), self.method, None
        self.scroller = ui.scroller(ui.holder(ui.column(*parts, margin=(6, 0, 10, 6), spacing=10)))
        self.scroller.setMinimumWidth(self.damage.minimumSizeHint().width() + 28)
        tip = "Restore the selected pictures. (F5)"
        self.run = ui.button("Run", tip, self._run_or_stop, "play", primary=True)
        self.run.setMinimumHeight(32)
        tip = "How much of the noise in brightness to remove. Less keeps some grain."
        self.strength = ui.slider("Denoise brightness", tip, 100, self._set_strengths)
        tip = "How much of the coloured speckle to remove."
        self.colour_strength = ui.slider("Denoise colour", tip, 100, self._set_strengths)
        self._percents = {self.strength: ui.label("100%", "muted")}
        self._percents[self.colour_strength] = ui.label("100%", "muted")
        self._strengths = QFormLayout()
        self._moving: QObject | None = None  # the slider whose moves make up one undo step
        for slider, percent in self._percents.items():
            slider.installEventFilter(self)
            percent.setMinimumWidth(percent.sizeHint().width())
            self._strengths.addRow(slider.accessibleName(), ui.row(slider, percent))
        self.apply, self.save = ui.button_for(commands.apply, "Apply"), ui.button_for(save)
        self.scores = ScoresPanel(controller)
        start, keep = ui.row(ui.step_badge(3), self.run), ui.row(self.apply, self.save)
        # The sliders come and go above Run, so that Run stays where it is.
        ending = ui.rule(), self._strengths, start, self.scores, keep
        footer = ui.column(*ending, margin=(6, 0, 10, 8), spacing=8)
        self.setLayout(ui.column(self.scroller, footer, spacing=0))
        controller.changed.connect(self._refresh)
        controller.runner.state_changed.connect(self._refresh)
        self._refresh()

    def sizeHint(self) -> QSize:
        return QSize(290, 600)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Start a new undo step with each drag. Qt's `sliderPressed` follows the first move."""
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease):
            self._moving = None
        return False

    def _run_or_stop(self) -> None:
        """Trigger Run if it is enabled, or else Stop."""
        (self._shell.run if self._shell.run.isEnabled() else self._shell.stop).trigger()

    def _set_strengths(self) -> None:
        """Set the shown run's denoising strengths from the sliders. A drag is one undo step."""
        colour = self.colour_strength.value() / 100 if self._strengths.isRowVisible(1) else None
        continues, self._moving = self._moving is self.sender(), self.sender()
        self._controller.set_strength(self.strength.value() / 100, colour, continues)

    def _refresh(self) -> None:
        """Update the Run button's label, and the strength sliders that apply to the shown run."""
        controller, runner = self._controller, self._controller.runner
        count, run = len(controller.selection), controller.run
        text, icon = f"Run on {count} images jointly" if count > 1 else "Run", "play"
        if runner.running:
            text, icon = ("Resume", "play") if runner.paused else ("Stop", "stop")
        ui.relabel(self.run, text, icon)
        ui.disable(self.run, None if runner.running else controller.why_no_image())
        # Without noise only holes change, and those stay filled at any strength.
        channels = 0
        if run and run.result.sigma:
            channels = run.image.shape[-1] if run.image.picture.axes[-1] == COLOUR else 1
        for row, (slider, percent) in enumerate(self._percents.items()):
            self._strengths.setRowVisible(row, channels > row)
            ui.set_quietly(slider, round(100 * run.strengths[row]) if run else 100)
            percent.setText(f"{slider.value()}%")
