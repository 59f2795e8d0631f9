"""The pretraining dialog: make weights from a folder of pictures, and watch the loss fall."""

import json
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QComboBox, QDialog

from ctn_gui.core.task import Method
from ctn_gui.engine.series import TimeLeft
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.model.live import Stoppable
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.report.charts import Chart, Line

if TYPE_CHECKING:
    from ctn_gui.engine.pretrain import Pretraining, Progress
    from ctn_gui.gui.shell.window import MainWindow

_SUFFIX = ".safetensors"
_SHORT_TRAINING = 500  # steps
_MOST_POINTS = 400
_SMOOTHED_OVER = 20  # steps, at least
_TCTN_ONLY = ("gamma", "rank")


def install_pretrain(window: "MainWindow") -> None:
    def show() -> None:
        dialog = window.findChild(PretrainDialog) or PretrainDialog(window)
        dialog.show()
        dialog.raise_()
        dialog.activateWindow()

    window.menu("Run").addSeparator()
    tip = "Train weights for tCTN or Tiled tCTN on your own pictures."
    action = window.add_action("Run", "Pretr&ain…", tip, show, icon="school-outline")
    ui.disable(action, "The engine is still loading.")
    window.controller.runner.engine_loaded.connect(lambda: ui.disable(action, None))


class _Log(Stoppable):
    """Written by the training thread, and read by the dialog's timer."""

    def __init__(self, closing: threading.Event) -> None:
        super().__init__(closing)
        self.latest: Progress | None = None
        self.losses: list[tuple[int, float]] = []
        self.notices: list[str] = []
        self._pace: tuple[TimeLeft, int] | None = None  # since the first step of this sitting

    def report(self, progress: "Progress") -> bool:
        self.latest = progress
        if progress.loss is not None:
            self.losses.append((progress.done, progress.loss))
            self._pace = self._pace or (TimeLeft(), progress.done)
        if progress.notice:
            self.notices.append(progress.notice)
        return self.proceed()

    def seconds_left(self) -> float | None:
        if self._pace is None or self.latest is None:
            return None
        clock, first = self._pace
        return clock.seconds((self.latest.done - first) / max(1, self.latest.total - first))


class PretrainDialog(QDialog):
    """It leaves the window usable. Closing it, or the window, stops and keeps a checkpoint."""

    def __init__(self, window: "MainWindow") -> None:
        from ctn_gui.engine.pretrain import Pretraining  # needs torch, which has loaded

        super().__init__(window)
        self._controller = window.controller
        self._background = Background(self)
        self._log = _Log(self._background.closing)
        self._trained: tuple[Path, Pretraining] | None = None  # what has been written
        self._plotted: Path | None = None  # whose losses the plot holds
        self._declared = Pretraining
        places = forms.form_layout()
        folder = partial(messages.choose_folder, self, "Choose pictures to train on")
        tip = "A folder of clean pictures. Keep out those that you will test on."
        self.folder = forms.add_place(places, "Pictures", tip, {"Choose": folder})
        tip = "The file to write."
        self.output = forms.add_place(places, "Weights", tip, {"Choose": self._choose_output})
        self.form = self._make_form()
        self._settings = ui.holder(ui.column(places, self.form, spacing=4))
        self.chart = ChartView("The meta-loss appears here as training goes.")
        self.bar = ui.ProgressBar()
        self.state = ui.label("Stop whenever you like: training can resume.", "muted", True)
        self.start = ui.button("Start", "Train, or go on training.", self._start, "play", True)
        self.stop = ui.button("Stop", "Stop, and write the weights so far.", self._stop, "stop")
        tip = "Choose this method in the window, with the new weights."
        self.use = ui.button("Use the weights", tip, self._use, "check-bold")
        close = ui.button("Close", "Close this dialog, stopping first.", self.reject)
        layout = ui.column(self._settings, margin=14, spacing=8)
        layout.addWidget(self.chart, 1)
        buttons = ui.row(self.start, self.stop, self.use, None, close)
        layout.addLayout(ui.column(self.bar, self.state, buttons, spacing=8))
        self.setLayout(layout)
        self.setWindowTitle("Pretrain")
        self.resize(600, 600)
        self._ticker = QTimer(self, interval=300)
        self._ticker.timeout.connect(self._show_progress)
        self._recall()
        for signal in (
            self.folder.textChanged,
            self.output.textChanged,
            self.form.changed,
            self._background.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def training(self) -> bool:
        return self._background.busy

    def done(self, result: int) -> None:
        self._stop()
        super().done(result)

    def _make_form(self) -> forms.OptionsForm:
        form, runner = forms.OptionsForm(self._declared.options()), self._controller.runner
        algorithms = form.fields["algorithm"].editor
        assert runner.engine and isinstance(algorithms, QComboBox)
        for row in range(algorithms.count()):
            algorithms.setItemText(row, runner.title(algorithms.itemData(row)))
        form.offer_devices(runner.engine)
        form.fields["steps"].suggest(_SHORT_TRAINING)
        return form

    def _choose_output(self) -> Path | None:
        suggestion = f"my-{self.form.values()['algorithm']}{_SUFFIX}"
        kinds = {"Weights": (_SUFFIX,)}
        return messages.choose_destination(self, "Save the weights", suggestion, kinds)

    def _recall(self) -> None:
        """The last training's settings, which resuming it after a restart needs."""
        with suppress(ValueError, KeyError, TypeError):  # none yet, or from another version
            last = json.loads(str(QSettings().value("pretraining")))
            self.form.set_values(self._declared.from_values(last["settings"]).values())
            self.folder.setText(last["folder"])
            self.output.setText(last["output"])

    def _target(self) -> Path:
        return Path(self.output.text()).expanduser().absolute()

    def _can_resume(self) -> bool:
        from ctn_gui.engine.pretrain import checkpoint_path

        with suppress(ValueError, OSError, RuntimeError):  # a path that is only half typed
            return bool(self.output.text()) and checkpoint_path(self._target()).is_file()
        return False

    def _refresh(self) -> None:
        busy = "Training is in progress." if self.training else None
        named = self.folder.text() and self.output.text()
        for name in _TCTN_ONLY:
            self.form.show_field(name, self.form.values()["algorithm"] == "tctn")
        if not busy:
            self.start.setText("Resume" if self._can_resume() else "Start")
            self.start.setAccessibleName(self.start.text())
        ui.disable(self._settings, busy)
        ui.disable(self.start, busy or (None if named else "Choose the pictures and a file."))
        ui.disable(self.stop, None if busy else "Nothing is training.")
        ui.disable(self.use, busy or (None if self._trained else "Train first."))

    def _start(self) -> None:
        from ctn_gui.engine.pretrain import pretrain

        folder, output = Path(self.folder.text()).expanduser(), self._target()
        settings, resuming = self._declared.from_values(self.form.values()), self._can_resume()
        if output.is_file() and not resuming:
            text = f"{output.name} exists. Training starts afresh, and then replaces it."
            if not messages.ask(self, "Replace these weights?", text, "Replace"):
                return
        last = {"folder": str(folder), "output": str(output), "settings": settings.values()}
        QSettings().setValue("pretraining", json.dumps(last))
        earlier = self._log.losses if resuming and self._plotted == output else []
        self._log, self._plotted = _Log(self._background.closing), output
        self._log.losses = earlier
        self.state.setText("Starting…")
        work = partial(pretrain, folder, output, settings, self._log.report, overwrite=True)
        self._background.submit("Training", work, partial(self._end, output, settings), self._fail)
        self._ticker.start()
        self.stop.setFocus()

    def _stop(self) -> None:
        if self.training:
            self._log.stopped = True
            self.state.setText("Stopping after this step…")

    def _show_progress(self) -> None:
        log, latest = self._log, self._log.latest
        self.chart.draw(_loss_chart(log.losses, self.form.values()["algorithm"] == "tctn"))
        if latest is None or log.stopped:
            return
        self.bar.show_share(latest.done / latest.total)
        what = "Reading picture" if latest.phase == "Reading" else "Step"
        self.state.setText(
            wording.joined(
                f"{what} {latest.done:,} of {latest.total:,}",
                "" if latest.loss is None else f"loss {latest.loss:.4g}",
                wording.time_left(log.seconds_left()),
            )
        )

    def _end(self, output: Path, settings: "Pretraining", steps: int) -> None:
        self._ticker.stop()
        self._show_progress()
        self.bar.show_share(steps / settings.step_count)
        sentences = ["Stopped before the first step."]
        if steps:
            self._trained = output, settings
            ending = "Finished" if steps >= settings.step_count else "Stopped"
            sentences = [f"{ending} after {wording.count(steps, 'step')}, and wrote {output.name}."]
        self.state.setText(" ".join([*sentences, *wording.first_few(self._log.notices, 1)]))
        self._refresh()
        (self.use if steps else self.start).setFocus()

    def _fail(self, error: Exception) -> None:
        self._ticker.stop()
        self.state.setText("Training could not go on.")
        messages.show_error(
            self if self.isVisible() else self.parentWidget(), "Training failed", error
        )

    def _use(self) -> None:
        assert self._trained is not None
        (output, settings), current = self._trained, self._controller.document.method
        options = dict(current.options) if current.algorithm == settings.algorithm else {}
        if settings.algorithm == "tctn":
            options["rank"] = settings.rank
        self._controller.set_method(Method(settings.algorithm, {**options, "weights": str(output)}))
        title = self._controller.runner.title(settings.algorithm)
        self._controller.notified.emit(f"{title} now runs with {output.name}.")
        self.accept()


def _loss_chart(losses: list[tuple[int, float]], meta: bool) -> Chart:
    """Each batch has other pictures, so only the running mean shows the trend."""
    lines = []
    if losses:
        steps, values = np.array(losses[:]).T
        span = max(_SMOOTHED_OVER, len(values) // 50)
        sums, counts = np.cumsum(values), np.minimum(np.arange(1, len(values) + 1), span)
        sums[span:] -= sums[:-span].copy()
        shown = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int))
        x, mean = steps[shown], (sums / counts)[shown]
        lines = [
            Line("each batch", 5, x, values[shown], (x[:0], x[:0])),
            Line(f"mean of the last {span}", 1, x, mean, (x[-1:], mean[-1:])),
        ]
    return Chart(x_label="Step", y_label="Meta-loss" if meta else "Loss", lines=lines)
