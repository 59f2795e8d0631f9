"""A dialog for one long job: its settings, what it shows, its progress, and Start and Stop."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QDialog, QLayout, QWidget

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, NotStarted, Priority, SerialQueue
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.controls import ProgressBar


class JobDialog(QDialog):
    """The base of dialogs that start and stop one long job. Closing the dialog stops the job."""

    def __init__(self, parent: QWidget, controller: Controller, title: str) -> None:
        super().__init__(parent)
        self.controller = controller
        self.job = Job(title)
        self._queue = SerialQueue(controller.jobs)
        self._settings = QWidget()
        self.bar, self.state = ProgressBar(), ui.label(role="muted", wrap=True)
        self.start = ui.button("Start", "Start, or go on from before.", self.begin, "play", True)
        self.stop = ui.button("Stop", "Stop. What is finished is kept.", self._stop_job, "stop")
        self.setWindowTitle(title)
        self._queue.changed.connect(self.refresh)

    @property
    def busy(self) -> bool:
        """Return whether the dialog's job is running or waiting for its turn."""
        return self._queue.busy

    def arrange(self, settings: QLayout, body: QWidget, *more: QWidget) -> None:
        """Lay out the settings, the body, the progress bar, and the buttons with `more`."""
        self._settings.setLayout(settings)
        close = ui.button("Close", "Close this dialog, stopping first.", self.reject)
        buttons = ui.row(self.start, self.stop, *more, None, close)
        parts = self._settings, (body, 1), self.bar, self.state, buttons
        self.setLayout(ui.column(*parts, margin=14, spacing=8))
        self.resize(640, 580)
        self.refresh()

    def begin(self) -> None:
        """Start the job, when the user presses Start. A subclass implements this."""
        raise NotImplementedError

    def why_not_ready(self) -> str | None:
        """Return the reason why Start is disabled, or None. A subclass implements this."""
        raise NotImplementedError

    def show_progress(self) -> None:
        """Show the running job's progress. A subclass implements this."""
        raise NotImplementedError

    def launch(
        self, priority: Priority | None, work: Callable[[Job], Any], done: Callable[[Any], object]
    ) -> None:
        """Run `work` as the dialog's job in the background, and pass its result to `done`."""
        self.job = job = Job(self.windowTitle(), priority, self.show_progress)
        self.state.setText("Starts when the window's own work is done…" if priority else "")
        self._queue.submit(job, lambda: work(job), done, self._on_job_failed)

    def refresh(self) -> None:
        """Enable or disable the settings, Start and Stop, by whether the job is running."""
        busy = "It is running." if self.busy else None
        ui.disable(self._settings, busy)
        ui.disable(self.start, busy or self.why_not_ready())
        ui.disable(self.stop, None if busy else "Nothing is running.")

    def done(self, result: int) -> None:
        """Stop the job, and close the dialog."""
        self._stop_job()
        super().done(result)

    def _stop_job(self) -> None:
        """Ask the running job to stop, and say so in the dialog."""
        if self.busy:
            self.state.setText("Stopping after this step…")
            self.job.stop()

    def _on_job_failed(self, error: Exception) -> None:
        """Show the job's error, or say that the job was stopped before it began."""
        if isinstance(error, NotStarted):
            self.state.setText("Stopped before it began.")
        else:
            self.state.setText("It could not go on.")
            parent = self if self.isVisible() else self.parentWidget()
            messages.show_error(parent, f"{self.job.label} failed", error)
