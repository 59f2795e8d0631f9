"""The batch dialog: a folder of pictures, restored with the window's method."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from ctn_gui.core.options import Option
from ctn_gui.core.records import Watcher
from ctn_gui.core.strength import STRENGTH
from ctn_gui.core.task import SIGMA
from ctn_gui.engine import files
from ctn_gui.engine.series import TimeLeft
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.model.live import Stoppable
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.storage.formats import FORMATS, format_for

_SAME = "same as each picture"
_SUFFIXES = {each.name: each.suffixes[0] for each in FORMATS}


def _switch(name: str, label: str, help: str) -> Option:
    return Option(name=name, label=label, help=help, kind=bool, default=False)


_OPTIONS = (
    Option(
        name="format",
        label="Format",
        help="The format of the results.",
        kind=str,
        default=_SAME,
        choices=(_SAME, *_SUFFIXES),
    ),
    SIGMA,
    STRENGTH,
    _switch("invert_mask", "Black is missing in the masks", "Invert each mask."),
    _switch("transparent_is_missing", "Transparent pixels are missing", "Fill them in."),
    _switch("skip", "Skip results that exist already", "Resume a batch that was stopped."),
)


class BatchDialog(QDialog):
    _logged = Signal(str)  # from the worker

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent)
        self._runner, self._method = controller.runner, controller.document.method
        self._background = Background(self)
        self._progress: Stoppable | None = None
        self._time_left = TimeLeft()
        self._leaving = False
        places = forms.form_layout()
        add_place = partial(forms.add_place, places)
        folder = partial(messages.choose_folder, self, "Choose a folder")
        file = partial(messages.choose_file, self, "Choose a mask", "All files (*)")
        self.source = add_place("Pictures", "The folder to restore.", {"Folder": folder})
        tip = "One mask for all, or a folder of masks named as the pictures are."
        self.masks = add_place("Masks", tip, {"File": file, "Folder": folder})
        self.target = add_place("Results", "A folder, made if need be.", {"Folder": folder})
        options = {option.name: option for option in _OPTIONS}
        self.form = forms.OptionsForm(options, fold=False, percent={"strength"})
        self._settings = ui.holder(ui.column(places, self.form, spacing=4))
        self.bar = ui.ProgressBar()
        self.state = ui.LiveLabel()
        self.state.set_text(
            f"Method: {self._runner.title(self._method.algorithm)}, as set in the window."
        )
        self.log = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.log.setPlaceholderText("What becomes of each file appears here.")
        self.log.setAccessibleName("Report")
        self.start = ui.button("Start", "Restore every picture.", self._plan, "play", True)
        self.stop = ui.button("Stop", "Stop. Finished files stay.", self._stop, "stop")
        close = ui.button("Close", "Close this dialog, stopping first.", self.reject)
        buttons = ui.row(self.start, self.stop, None, close)
        self.setLayout(
            ui.column(self._settings, self.log, self.bar, self.state, buttons, margin=14, spacing=8)
        )
        self.setWindowTitle("Batch")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(640, 560)
        self._ticker = QTimer(self, interval=200)
        self._ticker.timeout.connect(self._show_progress)
        self._logged.connect(self.log.appendPlainText)
        self._background.failed.connect(self._fail)
        self._background.changed.connect(self._refresh)
        for line in (self.source, self.target):
            line.textChanged.connect(self._refresh)
        self._refresh()

    def done(self, result: int) -> None:
        self._leaving = True
        self._stop()
        if not self._background.busy:
            super().done(result)

    def _refresh(self) -> None:
        busy = "The batch is running." if self._background.busy else None
        named = self.source.text() and self.target.text()
        ui.disable(self._settings, busy)
        ui.disable(self.start, busy or (None if named else "Choose the pictures and results."))
        ui.disable(self.stop, None if busy else "Nothing is running.")
        if self._leaving and not busy:
            self.reject()

    def _plan(self) -> None:
        source, masks, target = (
            Path(line.text()).expanduser() if line.text() else None
            for line in (self.source, self.masks, self.target)
        )
        assert source and target
        suffix = _SUFFIXES.get(str(self.form.values()["format"]))
        plan = partial(files.plan, [source], target, masks, suffix=suffix)
        self._background.submit("Planning the batch", plan, self._confirm)

    def _confirm(self, jobs: list[files.FileRepair]) -> None:
        if self._leaving:
            return
        chosen = self.form.values()
        skip = chosen.pop("skip")
        del chosen["format"]
        settings = files.Settings(method=self._method, **chosen)  # type: ignore[arg-type]
        existing = [job for job in jobs if job.exists]
        if existing and all(job.in_place and job.resumed for job in existing):
            text = "The originals that it has finished are left alone, and the rest are replaced."
            title = "An earlier batch in this folder is unfinished"
            if not (skip or messages.ask(self, title, text, "Resume")):
                return
            settings = replace(settings, existing="overwrite")
        elif existing and not skip:
            originals = sum(job.in_place for job in existing)
            text = f"{wording.count(len(existing), 'file')} in that folder would be replaced"
            text += f", including {wording.count(originals, 'original')}." if originals else "."
            if any(job.in_place and job.resumed for job in existing):
                text += " Either way, an unfinished batch here is resumed, and no file done twice."
            answer = messages.ask(
                self, "Some results exist already", text, "Skip them", "Replace them"
            )
            if answer is None:
                return
            skip = answer == "Skip them"
            settings = replace(settings, existing="overwrite")
        if lossy := {kind.name for job in jobs if (kind := format_for(job.target)).lossy}:
            text = "Untouched pixels can change by a few levels. PNG and TIFF are exact."
            if not messages.ask(
                self, f"{' and '.join(sorted(lossy))} results are lossy", text, "Start"
            ):
                return
        self.log.clear()
        self._progress = Stoppable(self._background.closing)
        self._time_left = TimeLeft()
        self._ticker.start()
        settings = replace(settings, existing="skip") if skip else settings
        work = partial(self._work, jobs, settings, self._progress)
        self._background.submit("The batch", work, partial(self._finish, len(jobs)))

    def _work(
        self, jobs: Sequence[files.FileRepair], settings: files.Settings, progress: Watcher
    ) -> Counter[str]:
        def note(job: files.FileRepair, sentence: str) -> None:
            self._logged.emit(f"{job.source.name}: {sentence}")

        self._runner.wait_for_engine()
        tally: Counter[str] = Counter()
        for outcome in files.run(jobs, settings, progress, note):
            tally[outcome.status] += 1
            note(outcome.repair, f"{outcome.status}. {outcome.message}")
        if tally.total() == len(jobs) and not tally[files.Status.FAILED]:
            files.conclude(jobs)
        return tally

    def _show_progress(self) -> None:
        if self._progress:
            done, phase = self._progress.progress
            left = wording.time_left(self._time_left.seconds(done))
            self.bar.show_share(done)
            self.state.set_text(wording.joined(f"{done:.0%}", left, phase))

    def _stop(self) -> None:
        if self._progress:
            self._progress.stopped = True

    def _finish(self, total: int, tally: Counter[str]) -> None:
        self._ticker.stop()
        counts = [f"{number} {status}" for status, number in tally.items()]
        left = total - tally.total()
        self.bar.show_share(tally.total() / total)
        summary = ", ".join(counts + [f"{left} not done"] * (left > 0))
        self.state.set_text(f"{'Stopped' if left else 'Finished'}: {summary}.")

    def _fail(self, label: str, error: Exception) -> None:
        self._ticker.stop()
        messages.show_error(self, f"{label} failed", error)
