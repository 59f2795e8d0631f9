"""The three steps down the right-hand side: damage, method, run."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QLineEdit,
    QScrollArea,
    QSlider,
    QWidget,
)

from ctn_gui.gui.features.files.opening import Files
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.features.restore.damage import DamagePanel
from ctn_gui.gui.features.restore.method import MethodPanel
from ctn_gui.gui.features.restore.scores import ScoresPanel
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer.tools.toolbox import Tools
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme


class StepsPanel(QWidget):
    """The first two steps scroll if they must. Run never leaves the screen."""

    def __init__(
        self, controller: Controller, commands: Commands, tools: Tools, files: Files
    ) -> None:
        super().__init__()
        self._controller, self._commands = controller, commands
        self.damage = DamagePanel(controller, commands, tools, files)
        self.method = MethodPanel(controller)
        settings = ui.column(self.damage, ui.rule(), self.method, None, spacing=10)
        settings.setContentsMargins(6, 0, 10, 6)
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroller.setWidget(ui.holder(settings))
        self.scroller.setMinimumWidth(self.damage.minimumSizeHint().width() + 28)

        self.run = ui.button(
            "Run", "Restore the selected pictures. (F5)", self._run_or_stop, primary=True
        )
        self.run.setMinimumHeight(32)
        self.strength = QSlider(Qt.Orientation.Horizontal)
        self.strength.setMaximum(100)
        tip = "How much of the denoising to keep. Filled holes always stay filled."
        ui.describe(self.strength, "Strength", tip)
        self.strength.valueChanged.connect(lambda percent: controller.set_strength(percent / 100))
        self._percent = ui.label("100%", "muted")
        self._percent.setMinimumWidth(self._percent.sizeHint().width())
        self._strength_row = ui.holder(ui.row(ui.label("Strength"), self.strength, self._percent))
        self.apply, self.save = (
            ui.button(text, action.property("tip"), action.trigger, icon)
            for text, action, icon in (
                ("Apply", commands.apply, "check-bold"),
                ("Save result…", commands.save_result, "content-save-outline"),
            )
        )
        self.scores = ScoresPanel(controller)
        start = ui.row(ui.step_badge(3), self.run)
        footer = ui.column(
            ui.rule(),
            start,
            self.scores,
            self._strength_row,
            ui.row(self.apply, self.save),
            spacing=8,
        )
        footer.setContentsMargins(6, 0, 10, 8)
        self.setLayout(ui.column(self.scroller, footer, spacing=0))
        # After the commands' own connections, whose state the buttons copy.
        controller.changed.connect(self._refresh)
        controller.runner.state_changed.connect(self._refresh)
        self._refresh()

    def sizeHint(self) -> QSize:
        return QSize(290, 600)

    def finish_typing(self) -> None:
        """A number typed just before a shortcut was pressed must count."""
        editor = QApplication.focusWidget()
        if isinstance(editor, QAbstractSpinBox):
            editor.interpretText()
        elif isinstance(editor, QLineEdit) and self.isAncestorOf(editor):
            editor.editingFinished.emit()

    def _run_or_stop(self) -> None:
        commands = self._commands
        (commands.run if commands.run.isEnabled() else commands.stop).trigger()

    def _refresh(self) -> None:
        controller, runner, commands = self._controller, self._controller.runner, self._commands
        count, run = len(controller.selection), controller.run
        text, icon = f"Run on {count} images jointly" if count > 1 else "Run", "play"
        if runner.running:
            text, icon = ("Resume", "play") if runner.paused else ("Stop", "stop")
        if text != self.run.text() or self.run.icon().isNull():
            self.run.setText(text)
            self.run.setAccessibleName(text)
            self.run.setIcon(theme().icon(icon, "on_accent"))
        ui.disable(self.run, None if runner.running else commands.run.property("reason"))
        ui.disable(self.apply, commands.apply.property("reason"))
        ui.disable(self.save, commands.save_result.property("reason"))
        # Without noise only holes change, and those stay filled at any strength.
        self._strength_row.setVisible(bool(run and run.result.sigma))
        with QSignalBlocker(self.strength):
            self.strength.setValue(round(100 * run.strength) if run else 100)
        self._percent.setText(f"{self.strength.value()}%")
