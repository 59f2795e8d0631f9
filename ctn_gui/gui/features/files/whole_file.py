"""The dialog that restores all of a large file, with the marks and settings that were tried."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, Option
from ctn_gui.document import export
from ctn_gui.document.model.document import Image
from ctn_gui.engine.batch import files, planning
from ctn_gui.engine.batch.series import TimeLeft
from ctn_gui.engine.large.store import START_AFRESH
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.shell.job_dialog import JobDialog
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.file_dialogs import choose_destination, choose_file
from ctn_gui.gui.widgets.save_options import stored_save_options
from ctn_gui.io.formats import video
from ctn_gui.io.registry import STACK_FORMATS, find_format, stem_of, suffix_of
from ctn_gui.io.save_options import SaveOptions

_STREAMED = [each for each in STACK_FORMATS if each.stream_stack]
_KINDS = {
    each.name: [suffix for same in _STREAMED if same.name == each.name for suffix in same.suffixes]
    for each in _STREAMED
}
_OPTIONS = (
    Option.of(
        "dust", False, "Repair what the finder marks, too.", label="Find dust in every slice"
    ),
    Option.of("transparent", False, "Fill them in.", label="Transparent pixels are missing"),
    *SaveOptions.options().values(),
)


class WholeFileDialog(JobDialog):
    """The dialog that restores the shown image's large file part by part, into another file."""

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent, controller, "Restore whole file")
        self._image: Image | None = None
        self._settings_in_use = files.Settings()
        self._agreed: Path | None = None  # a file that the user has agreed to replace
        self._time_left = TimeLeft()
        self.summary = ui.label(wrap=True)
        self.target = forms.PathField("Result", "The file to write.", {"File": self._choose_target})
        file = {"File": partial(choose_file, self, "Choose a mask")}
        self.mask_file = forms.PathField(
            "Mask", "Optional: a mask file, in place of the marks.", file
        )
        self.form = forms.OptionsForm(
            {each.name: replace(each, advanced=False) for each in _OPTIONS}
        )
        self.log = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.log.setPlaceholderText(
            "What the result will lose, and how the run ends, appears here."
        )
        self.log.setAccessibleName("Report")
        places = forms.form_layout(self.target, self.mask_file)
        self.arrange(ui.column(self.summary, places, self.form, spacing=6), self.log)
        ui.describe(self.stop, "Stop", "Stop, and write nothing. A volume can be resumed.")
        self.resize(620, 440)
        for field in (self.target, self.mask_file):
            field.line.textChanged.connect(self.refresh)
        self.form.changed.connect(self.refresh)

    def open(self) -> None:
        """Open the dialog, for the shown image as it is now."""
        image = self.controller.image
        if not self.busy and image and image.excerpt:
            self._take_settings(image)
        super().open()

    def why_not_ready(self) -> str | None:
        """Return a sentence if the result has no name, or if there is nothing to repair."""
        image, chosen = self._image, self.form.values()
        if not (image and image.excerpt and self.target.path):
            return "Choose the file to write."
        if not find_format(self.target.path, _STREAMED):
            return "So large a result is saved as TIFF, .npy, NIfTI or video."
        has_marks = image.excerpt.marks.spans or self.mask_file.path or chosen["dust"]
        if (
            has_marks
            or image.sigma
            or chosen["transparent"]
            or image.picture.pixels.dtype.kind == "f"
        ):
            return None
        return "There is nothing to do: mark the damage, or set the noise σ."

    def begin(self, afresh: bool = False) -> None:
        """Ask before replacing a file, and start the job."""
        target, chosen = self.target.path, self.form.values()
        assert target and self._image
        exists = target.exists()
        if exists and target != self._agreed:
            if not messages.ask(self, "Replace the file?", f"{target} already exists.", "Replace"):
                return
            self._agreed = target
        settings = replace(
            self._settings_in_use,
            dust=(self.controller.dust_search or DustSearch()) if chosen.pop("dust") else None,
            transparent_is_missing=bool(chosen.pop("transparent")),
            saving=SaveOptions.from_values(chosen),
            existing="overwrite" if exists else "refuse",
            start_afresh=afresh,
        )
        self.log.clear()
        self.bar.set_fraction(0)
        self._time_left = TimeLeft()
        work = partial(self._restore, self._image, target, self.mask_file.path, settings)
        self.launch(Priority.BATCH, work, self._show_verdict)

    def show_progress(self) -> None:
        """Show the share that is done, the time left and the present phase."""
        done, phase = self.job.progress
        self.bar.set_fraction(done)
        self.state.setText(
            wording.joined(f"{done:.0%}", wording.time_left(self._time_left.seconds(done)), phase)
        )

    def _take_settings(self, image: Image) -> None:
        """Take an image's marks, noise and method, and the strengths of its latest run."""
        excerpt = image.excerpt
        assert excerpt is not None
        controller, source = self.controller, Path(excerpt.path)
        if self._image is None or self._image.id != image.id:
            suffix = suffix_of(
                source if find_format(source, _STREAMED) else export.file_name(image)
            )
            self.target.line.setText(str(source.with_name(f"{stem_of(source)}-restored{suffix}")))
            self.mask_file.line.clear()
            self.form.fields["no_location"].set_value(stored_save_options().no_location)
            self.form.fields["transparent"].set_value(False)
            self.log.clear()
            self.bar.set_fraction(0)
            self.state.clear()
        run = controller.run or next(reversed(controller.document.runs_of(image)), None)
        method = controller.document.stack_method
        self._image, self._settings_in_use = (
            image,
            files.Settings(
                stack_method=method,
                sigma=image.sigma,
                strength=run.strength if run else 1.0,
                colour_strength=AUTO
                if run is None or run.colour_strength is None
                else run.colour_strength,
                marks=lambda _: excerpt.marks if excerpt.marks.spans else None,
                reading=excerpt.reading,
            ),
        )
        self.form.show_field("transparent", image.picture.alpha is not None)
        marked = wording.describe_ranges(image, excerpt.marks.ranges())
        sigma = image.sigma if image.sigma == AUTO else f"{image.sigma:g}"
        facts = wording.joined(
            f"marks in {marked}" if marked else "no marks",
            f"σ {sigma}" if image.sigma else "",
            controller.algorithm_title(method.algorithm),
            controller.changed_settings(method),
        )
        self.summary.setText(f"{source.name}: {facts}")
        self.refresh()

    def _choose_target(self) -> Path | None:
        """Ask where to save. Choosing a file that exists is consent to replace it."""
        self._agreed = choose_destination(self, "Save the result", self.target.path or "", _KINDS)
        return self._agreed

    def _restore(
        self, image: Image, target: Path, mask: Path | None, settings: files.Settings, job: Job
    ) -> files.Verdict | None:
        """Restore the file on the device's thread. Return the verdict, or None after Stop."""
        assert image.excerpt is not None
        if problem := image.excerpt.problem():
            raise InputError(problem)

        def note(_: planning.FileRepair, sentence: str) -> None:
            """Add a line to the dialog's log."""
            job.post(self.log.appendPlainText, sentence)

        repairs = planning.plan([image.excerpt.path], target, mask)
        return next(iter(list(files.run(repairs, settings, job, note))), None)

    def _show_verdict(self, verdict: files.Verdict | None) -> None:
        """Say how the job ended, or offer to start afresh if another run is in the way."""
        assert self._image is not None
        if verdict is None:
            is_video = self._image.picture.origin["stack"]["format"] in video.FORMATS
            resumes = "" if is_video else " Start goes on with the parts that are finished."
            self.state.setText(f"Stopped. Nothing is written.{resumes}")
        elif verdict.status is not files.Status.FAILED:
            self._agreed = None  # the consent was not for replacing this result
            self.bar.set_fraction(1)
            self.state.setText(f"Finished: {verdict.message}.")
            self.log.appendPlainText(f"Saved {verdict.repair.target}")
            self.controller.notified.emit(f"Saved {verdict.repair.target}")
        else:
            self.state.setText("It could not go on.")
            self.log.appendPlainText(verdict.message)
            title = "An earlier run is unfinished"
            if verdict.message.endswith(START_AFRESH) and messages.ask(
                self, title, verdict.message, "Start afresh"
            ):
                self.begin(afresh=True)
