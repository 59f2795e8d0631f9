"""The pretraining dialog, which plots the loss and the validation. It leaves the window usable."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from ctn_gui.core.palette import GREY, Ink
from ctn_gui.core.task import Method
from ctn_gui.engine.batch.series import TimeLeft
from ctn_gui.engine.training.pretrain import (
    TRAINERS,
    VALIDATION_SHARE,
    Pretraining,
    PretrainingSettings,
    Progress,
    checkpoint_path,
    pretrain,
)
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.shell.job_dialog import JobDialog
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.file_dialogs import choose_destination, choose_folder
from ctn_gui.report.chart_data import Chart, Line

_SUFFIX = ".safetensors"
_NO_VALIDATION_YET = "The PSNR on pictures that are kept out of training appears here."
_TOO_FEW_PICTURES = f"There is no validation: it needs at least {VALIDATION_SHARE} pictures."
_SHORT_TRAINING = 500  # steps
_MOST_POINTS = 400
_SMOOTHED_OVER = 20  # steps, at least


class PretrainDialog(JobDialog):
    """The dialog that trains a method's weights on a folder of pictures, and plots the loss."""

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent, controller, "Pretraining")
        engine = controller.jobs.engine
        assert engine is not None
        self._solvers = engine.solvers
        self._trained: tuple[Path, PretrainingSettings] | None = None  # what has been written
        self._plotted: Path | None = None  # whose losses the plot holds
        # The job writes these five.
        self._validation = ""
        self._latest: Progress | None = None
        self._losses: list[tuple[int, float]] = []
        self._notices: list[str] = []
        self._pace: tuple[TimeLeft, int] | None = None  # since the first step of this sitting
        folder = partial(choose_folder, self, "Choose pictures to train on")
        tip = "A folder of clean pictures. Keep out those that you will test on."
        self.folder = forms.PathField("Pictures", tip, {"Choose": folder})
        self.output = forms.PathField(
            "Weights", "The file to write.", {"Choose": self._choose_output}
        )
        # The detectors' weights cannot be chosen in the window, so it does not train them.
        # Nor does it start workers, since a process with Qt's threads cannot safely fork.
        options = dict(Pretraining.options())
        del options["outlines"], options["workers"]
        self._methods = tuple(name for name in sorted(TRAINERS) if name in self._solvers)
        options["algorithm"] = replace(options["algorithm"], choices=self._methods)
        self.form = forms.OptionsForm(options)
        start = self.form.fields["start"].editor
        assert isinstance(start, QLineEdit)
        start.setPlaceholderText("Random")
        algorithms = self.form.fields["algorithm"].editor
        assert isinstance(algorithms, QComboBox)
        for row in range(algorithms.count()):
            algorithms.setItemText(row, controller.algorithm_title(algorithms.itemData(row)))
        self.form.restrict_devices(engine.devices, engine.advice)
        self.form.fields["steps"].suggest(_SHORT_TRAINING)
        self.chart = ChartView("The loss appears here as training goes.")
        self.validation = ChartView(_NO_VALIDATION_YET)
        charts = ui.holder(ui.row((self.chart, 1), (self.validation, 1)))
        self.state.setText("Stop whenever you like: training can resume.")
        tip = "Choose this method in the window, with the new weights."
        self.use = ui.button("Use the weights", tip, self._use_weights, "check-bold")
        self._restore_last_settings()
        places = forms.form_layout(self.folder, self.output)
        self.arrange(ui.column(places, self.form, spacing=4), charts, self.use)
        self.resize(760, 640)
        for signal in (
            self.folder.line.textChanged,
            self.output.line.textChanged,
            self.form.changed,
        ):
            signal.connect(self.refresh)

    def why_not_ready(self) -> str | None:
        """Return a sentence if the folder and the weights file are not both chosen."""
        return None if self.folder.path and self.output.path else "Choose the pictures and a file."

    def refresh(self) -> None:
        """Show the chosen method's own fields, and update Start, Resume and Use the weights."""
        super().refresh()
        own = self._solvers[self._algorithm].training_options()
        for name in {
            name for each in self._methods for name in self._solvers[each].training_options()
        }:
            self.form.show_field(name, name in own)
        if not self.busy:
            ui.relabel(self.start, "Resume" if self._can_resume() else "Start")
        untrained = None if self._trained else "Train first."
        ui.disable(self.use, "Training is in progress." if self.busy else untrained)

    def begin(self) -> None:
        """Start or resume the training, asking first if it would replace a weights file."""
        assert self.folder.path and self.output.path
        folder, output = self.folder.path, self.output.path.absolute()
        settings, resuming = Pretraining.from_values(self.form.values()), self._can_resume()
        if output.is_file() and not resuming:
            text = f"{output.name} exists. Training starts afresh, and then replaces it."
            if not messages.ask(self, "Replace these weights?", text, "Replace"):
                return
        last = {"folder": str(folder), "output": str(output), "settings": settings.values()}
        QSettings().setValue("pretraining", json.dumps(last))
        self._losses = self._losses if resuming and self._plotted == output else []
        self._validation = ""
        self._plotted, self._notices, self._latest, self._pace = output, [], None, None

        def work(job: Job) -> int:
            """Train on the device's thread, and return the number of steps that were done."""
            return pretrain(
                folder, output, settings, partial(self._record_progress, job), overwrite=True
            )

        self.launch(Priority.PRETRAINING, work, partial(self._on_training_ended, output, settings))
        self.stop.setFocus()

    def show_progress(self) -> None:
        """Plot the losses so far, and show the step, the validation score and the time left."""
        chart = _loss_chart(self._losses, self._algorithm)
        self.chart.draw(chart, faint=chart.lines[:1])
        if (latest := self._latest) is None:
            return
        self._plot_validation(latest)
        if self.job.stopped:
            return
        clock, first = self._pace or (None, 0)
        left = (
            clock.seconds((latest.done - first) / max(1, latest.total - first)) if clock else None
        )
        what = "Reading picture" if latest.phase == "Reading" else "Step"
        loss = "" if latest.loss is None else f"loss {latest.loss:.4g}"
        count = f"{what} {latest.done:,} of {latest.total:,}"
        self.bar.set_fraction(latest.done / latest.total)
        self.state.setText(wording.joined(count, loss, self._validation, wording.time_left(left)))

    @property
    def _algorithm(self) -> str:
        """Return the name of the algorithm that is chosen in the form."""
        return str(self.form.fields["algorithm"].value())

    def _plot_validation(self, latest: Progress) -> None:
        """Plot the PSNR on the pictures that are kept out, or say why there is none."""
        steps, psnr = np.reshape(latest.validations, (-1, 2)).astype(float).T
        lines = [Line("validation", Ink(self._algorithm), steps, psnr, (steps, psnr))]
        chart = Chart(
            x_label="Step",
            y_label="Validation PSNR (dB)",
            lines=lines if len(steps) else [],
            note="On pictures that training never sees.",
        )
        trains = latest.phase == "Training"
        self.validation.placeholder.setText(_TOO_FEW_PICTURES if trains else _NO_VALIDATION_YET)
        self.validation.draw(chart)

    def _record_progress(self, job: Job, progress: Progress) -> bool:
        """Store the training's progress on its own thread, and return whether it should go on."""
        self._latest = progress
        if progress.loss is not None:
            self._losses.append((progress.done, progress.loss))
            self._pace = self._pace or (TimeLeft(), progress.done)
        if progress.validation is not None:
            self._validation = f"{progress.validation:.2f} dB on the pictures kept out"
        if progress.notice:
            self._notices.append(progress.notice)
        job.advance(progress.done / progress.total, progress.phase)
        return job.proceed()

    def _choose_output(self) -> Path | None:
        """Ask the user where to save the weights, and return the path or None."""
        name, kinds = f"my-{self._algorithm}{_SUFFIX}", {"Weights": (_SUFFIX,)}
        return choose_destination(self, "Save the weights", name, kinds)

    def _restore_last_settings(self) -> None:
        """Fill the form with the last training's settings, which resuming after a restart needs."""
        with suppress(ValueError, KeyError, TypeError):  # none yet, or from another version
            last = json.loads(str(QSettings().value("pretraining")))
            recalled = Pretraining.from_values(last["settings"]).values()
            self.form.set_values({name: recalled[name] for name in self.form.fields})
            self.folder.line.setText(last["folder"])
            self.output.line.setText(last["output"])

    def _can_resume(self) -> bool:
        """Return whether a checkpoint exists for the chosen weights file."""
        with suppress(ValueError, OSError):  # a path that is only half typed
            return bool(self.output.path and checkpoint_path(self.output.path).is_file())
        return False

    def _on_training_ended(self, output: Path, settings: PretrainingSettings, steps: int) -> None:
        """Say how the training ended, and enable the weights' use if any step was taken."""
        self.show_progress()
        self.bar.set_fraction(steps / settings.step_count)
        sentence = "Stopped before the first step."
        if steps:
            self._trained = output, settings
            ending = "Finished" if steps >= settings.step_count else "Stopped"
            sentence = f"{ending} after {wording.count(steps, 'step')}, and wrote {output.name}."
        self.state.setText(" ".join([sentence, *wording.first_few(self._notices, 1)]))
        self.refresh()
        (self.use if steps else self.start).setFocus()

    def _use_weights(self) -> None:
        """Make the trained method, with its new weights, the window's method, and close."""
        assert self._trained is not None
        (output, settings), current = self._trained, self.controller.document.method
        solver, given = self._solvers[settings.algorithm], settings.values()
        options = dict(current.options) if current.algorithm == solver.name else {}
        options |= {key: given[key] for key in solver.training_options() if key in solver.options()}
        method = Method(solver.name, {**options, "weights": str(output)})
        self.controller.set_method(method, for_stacks=False)
        self.controller.notified.emit(f"{solver.title} now runs with {output.name}.")
        self.accept()


def _loss_chart(losses: list[tuple[int, float]], algorithm: str) -> Chart:
    """Return a chart of each step's loss and its running mean.

    Each batch has other pictures, so only the running mean shows the trend.
    """
    lines = []
    if losses:
        steps, values = np.array(losses[:]).T
        span = max(_SMOOTHED_OVER, len(values) // 50)
        sums, counts = np.cumsum(values), np.minimum(np.arange(1, len(values) + 1), span)
        sums[span:] -= sums[:-span].copy()
        shown = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int))
        x, mean = steps[shown], (sums / counts)[shown]
        lines = [
            Line("each batch", GREY, x, values[shown], (x[:0], x[:0])),
            Line(f"mean of the last {span}", Ink(algorithm), x, mean, (x[-1:], mean[-1:])),
        ]
    name = TRAINERS[algorithm].loss_name
    return Chart(x_label="Step", y_label=name.capitalize(), lines=lines)
