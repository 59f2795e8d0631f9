"""The status bar: what the engine is doing, and what is under the cursor."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStatusBar

from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets.controls import LiveLabel, ProgressBar


class StatusBar(QStatusBar):
    """The status bar, with the run's progress, the engine's activity and the pointer's values."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(sizeGripEnabled=False)
        self._controller = controller
        self.activity = LiveLabel()
        self.pointer = LiveLabel(Qt.AlignmentFlag.AlignRight)
        self.progress = ProgressBar()
        self.progress.setMaximumWidth(160)
        self.setContentsMargins(6, 0, 6, 0)
        self.addWidget(self.progress)
        self.addWidget(self.activity, 3)
        self.addPermanentWidget(self.pointer, 1)
        runner = controller.runner
        controller.jobs.loading_changed.connect(self._refresh)
        controller.edit_queue.changed.connect(self._refresh)
        controller.tool_queue.changed.connect(self._refresh)
        for signal in (controller.changed, runner.state_changed, runner.progressed, runner.frame):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        """Update the progress bar and the activity text from the model."""
        runner = self._controller.runner
        self.progress.setVisible(runner.running)
        self.progress.set_fraction(runner.progress[0])
        self.activity.set_text(self._activity_text())

    def _activity_text(self) -> str:
        """Return the status line: the edit or run in progress, the shown run, or "Ready"."""
        controller, runner, run = self._controller, self._controller.runner, self._controller.run
        for queue in (controller.edit_queue, controller.tool_queue):
            if queue.busy:
                return f"{queue.label}…"
        if (engine := controller.jobs.engine) is None:
            return "Loading the engine…" if controller.jobs.loading else ""
        if runner.running:
            phase, frame = "Paused" if runner.paused else runner.progress[1], runner.latest
            if frame is None:
                return phase
            speed = frame.step / frame.seconds if frame.seconds else 0
            return wording.joined(
                phase,
                f"step {frame.step:,}",
                wording.decibels(frame.scores.psnr) if frame.scores else "",
                f"{speed:,.{0 if speed >= 10 else 1}f} steps/s" if speed else "",
                frame.device,
            )
        if run:
            result = run.result
            return wording.joined(
                f"{controller.algorithm_title(result.method.algorithm)}: {result.stop}",
                wording.count(result.iterations, "step") if result.iterations else "",
                wording.duration(result.seconds),
                result.device,
            )
        return wording.joined("Ready", next(iter(engine.devices.values())))
