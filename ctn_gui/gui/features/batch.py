"""The batch dialog: a folder of pictures, restored with the window's method."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ctn_gui.core.adjust.strength import COLOUR_STRENGTH, STRENGTH
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.options import AUTO, Option, Value
from ctn_gui.core.task import SIGMA, Method
from ctn_gui.engine.batch import files, planning
from ctn_gui.engine.batch.series import TimeLeft
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.shell.job_dialog import JobDialog
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.file_dialogs import choose_file, choose_folder
from ctn_gui.gui.widgets.save_options import stored_save_options
from ctn_gui.io.formats.stack_layout import parse_axes
from ctn_gui.io.reading import ReadOptions
from ctn_gui.io.registry import WRITABLE_FORMATS, WRITE_SUFFIXES, format_for, suffix_of
from ctn_gui.io.save_options import SaveOptions

_SAME = "same as each picture"
# Of two formats with one name, such as .mp4 and .mov, the first is offered.
_SUFFIXES: dict[str, str] = {}
for _format in WRITABLE_FORMATS:
    _SUFFIXES.setdefault(_format.name, _format.suffixes[0])


def _boolean_option(name: str, label: str, help: str) -> Option:
    """Return the declaration of an on-or-off option that is off by default."""
    return Option(name=name, label=label, help=help, kind=bool, default=False)


_OPTIONS = (
    _boolean_option(
        "dust", "Find dust and scratches", "Repair what the finder marks in each file."
    ),
    *DustSearch.options().values(),
    SIGMA,
    STRENGTH,
    COLOUR_STRENGTH,
    Option(
        name="format",
        label="Format",
        help="The format of the results.",
        kind=str,
        default=_SAME,
        choices=(_SAME, *_SUFFIXES),
    ),
    *SaveOptions.options().values(),
    _boolean_option(
        "recursive", "Include subfolders", "Their results go to subfolders of the same names."
    ),
    _boolean_option("invert_mask", "Black is missing in the masks", "Invert each mask."),
    _boolean_option("transparent_is_missing", "Transparent pixels are missing", "Fill them in."),
    _boolean_option(
        "non_finite",
        "The files have NaN or infinite values",
        "Such values are always filled in. Tick this if there is nothing else to repair.",
    ),
    _boolean_option("skip", "Skip results that exist already", "Resume a batch that was stopped."),
)
_REPAIRS = ("dust", "sigma", "transparent_is_missing", "non_finite")
_OF_STACKS = (
    _boolean_option(
        "as_stack", "The folder is the frames of one stack", "They are restored together."
    ),
    Option.of("axes", "", "The axes of arrays, in the file's order, such as time,rows,columns."),
    Option.of("array", "", "Which variable of each .mat or .npz file to restore."),
)


def _stays_jpeg(repair: planning.FileRepair) -> bool:
    """Return whether a planned repair reads a JPEG file and also writes one."""
    kind = format_for(repair.target)
    return kind.name == "JPEG" and repair.source.suffix.lower() in kind.suffixes


class BatchCommand:
    """The File menu's entry that opens the batch dialog."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        self._controller, self._parent = controller, shell.dialog_parent
        menu, tip = shell.menus["File"], "Restore every picture or stack in a folder."
        menu.addSeparator()
        menu.add("&Batch…", tip, self.open, keys="Ctrl+B", icon="folder-multiple-image")

    @cached_property
    def dialog(self) -> "BatchDialog":
        """Return the batch dialog, which is made at first use for a quicker start."""
        return BatchDialog(self._parent, self._controller)

    def open(self) -> None:
        """Open the batch dialog."""
        self.dialog.open()


class BatchDialog(JobDialog):
    """The dialog that restores every picture or stack in a folder, and logs each outcome."""

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent, controller, "Batch")
        self._time_left = TimeLeft()
        self._taken: dict[str, Value] = {}  # the window's settings when the dialog last opened
        folder = {"Folder": partial(choose_folder, self, "Choose a folder")}
        file = {"File": partial(choose_file, self, "Choose a mask")}
        self.source = forms.PathField("Pictures", "The folder to restore.", folder)
        tip = "One mask for all, or a folder of masks named as the pictures are."
        self.masks = forms.PathField("Masks", tip, file | folder)
        self.target = forms.PathField("Results", "A folder, made if need be.", folder)
        options = {option.name: replace(option, advanced=False) for option in _OPTIONS}
        options |= {option.name: option for option in _OF_STACKS}
        self.form = forms.OptionsForm(
            options, percent={"sensitivity", "strength", "colour_strength"}
        )
        self.form.disclosure.setText("Stacks")
        ui.describe(self.form.disclosure, "Stacks", "Say how stacks are to be read.")
        self.log = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.log.setPlaceholderText("What becomes of each file appears here.")
        self.log.setAccessibleName("Report")
        places = forms.form_layout(self.source, self.masks, self.target)
        self.arrange(ui.column(places, self.form, spacing=4), self.log)
        for field in (self.source, self.masks, self.target):
            field.line.textChanged.connect(self.refresh)
        self.form.changed.connect(self.refresh)

    def open(self) -> None:
        """Open the dialog, with the window's settings and the methods that it will use."""
        if not self.busy:
            self._take_settings_in_use()
            self.form.fields["no_location"].set_value(stored_save_options().no_location)
            self.form.fields["quality"].suggest(int(stored_save_options().quality))
            title, other = map(
                self._describe_method, (self._method, self.controller.document.stack_method)
            )
            engine = self.controller.jobs.engine
            solver = engine.solvers.get(self._method.algorithm) if engine else None
            why = (
                f", because {solver.title} takes only pictures"
                if solver and solver.pictures_only
                else ""
            )
            self.state.setText(
                f"Method: {title}; on stacks, {other}{why}. Choose another on the Restore page."
            )
        super().open()

    def refresh(self) -> None:
        """Enable what can be used, and show the dust finder's fields only while it is ticked."""
        for name in DustSearch.options():
            self.form.show_field(name, bool(self.form.fields["dust"].value()))
        super().refresh()

    def _take_settings_in_use(self) -> None:
        """Fill the form from the shown repair and the last search for dust.

        A value that the user gave in this dialog stays until the window's own changes.
        """
        image, run = self.controller.image, self.controller.run
        in_use: dict[str, Value] = {}
        if search := self.controller.dust_search:
            in_use |= {"dust": True, **search.values()}
        if image and not image.experiment:
            # Apply sets the image's σ to 0, but its last run still says what was used.
            run = run or next(reversed(self.controller.document.runs_of(image)), None)
            in_use["sigma"] = image.sigma or (run.image.sigma if run else 0.0)
            if run and run.result.sigma:
                colour = AUTO if run.colour_strength is None else run.colour_strength
                in_use |= {"strength": run.strength, "colour_strength": colour}
        for name, value in in_use.items():
            if value != self._taken.get(name, self.form.fields[name].option.default):
                self.form.fields[name].set_value(value)
        self._taken |= in_use
        self.refresh()

    def _describe_method(self, method: Method) -> str:
        """Return a method's title, with its changed settings in brackets."""
        title = self.controller.algorithm_title(method.algorithm)
        settings = self.controller.changed_settings(method)
        return f"{title} ({settings})" if settings else title

    @property
    def _method(self) -> Method:
        """Return the user's method for pictures."""
        return self.controller.session.own_method

    def why_not_ready(self) -> str | None:
        """Return a sentence if a folder is not chosen, or if there is nothing to repair."""
        if not (self.source.path and self.target.path):
            return "Choose the pictures and results."
        chosen = self.form.values()
        if self.masks.path or any(chosen[key] for key in _REPAIRS):
            return None
        return "There is nothing to do: choose masks, find dust, or set the noise σ."

    def begin(self) -> None:
        """Plan the batch from the form in the background, and then ask to confirm it."""
        source, masks, target = self.source.path, self.masks.path, self.target.path
        assert source and target
        suffix = _SUFFIXES.get(str(self.form.values()["format"]))
        recursive, as_stack = (bool(self.form.values()[key]) for key in ("recursive", "as_stack"))
        axes = str(self.form.values()["axes"]).strip()

        def plan(_: Job) -> tuple[list[planning.FileRepair], str]:
            """Return the planned repairs, and a sentence on the files that are left out."""
            if axes:
                parse_axes(axes)  # refused once, and not for each file
            if as_stack:
                return planning.plan_frames([source], target, masks, suffix=suffix), ""
            repairs = planning.plan([source], target, masks, suffix=suffix, recursive=recursive)
            below = "" if recursive else planning.left_out([source], target, masks)
            return repairs, f"{below} {planning.stacks_left_out([source], repairs)}".strip()

        self.launch(None, plan, lambda planned: self._confirm_and_start(*planned))

    def show_progress(self) -> None:
        """Show the batch's share done, its time left and its present file."""
        done, phase = self.job.progress
        left = wording.time_left(self._time_left.seconds(done))
        self.bar.set_fraction(done)
        self.state.setText(wording.joined(f"{done:.0%}", left, phase))

    def _confirm_and_start(self, repairs: list[planning.FileRepair], left_out: str) -> None:
        """Ask about existing results and lossy formats, and start the batch if the user agrees."""
        if self.job.stopped:
            self.state.setText("Stopped before it began.")
            return
        chosen = self.form.values()
        skip = chosen.pop("skip")
        del chosen["format"], chosen["recursive"], chosen["as_stack"], chosen["non_finite"]
        search = DustSearch.from_values({name: chosen.pop(name) for name in DustSearch.options()})
        dust = search if chosen.pop("dust") else None
        axes, array = (str(chosen.pop(key)).strip() for key in ("axes", "array"))
        reading = ReadOptions(axes=parse_axes(axes) if axes else None, array=array or None)
        saving = SaveOptions.from_values({name: chosen.pop(name) for name in SaveOptions.options()})
        method = self._method
        settings = files.Settings(method=method, saving=saving, **chosen)  # type: ignore[arg-type]
        settings = replace(
            settings, stack_method=self.controller.document.stack_method, reading=reading, dust=dust
        )
        existing = [each for each in repairs if each.exists]
        if existing and all(each.in_place and each.resumed for each in existing):
            text = "The originals that it has finished are left alone, and the rest are replaced."
            title = "An earlier batch in this folder is unfinished"
            if not (skip or messages.ask(self, title, text, "Resume")):
                return
            settings = replace(settings, existing="overwrite")
        elif existing and not skip:
            originals = sum(each.in_place for each in existing)
            text = f"{wording.count(len(existing), 'file')} in that folder would be replaced"
            text += f", including {wording.count(originals, 'original')}." if originals else "."
            if any(each.in_place and each.resumed for each in existing):
                text += " Either way, an unfinished batch here is resumed, and no file done twice."
            answer = messages.ask(
                self, "Some results exist already", text, "Skip them", "Replace them"
            )
            if answer is None:
                return
            skip = answer == "Skip them"
            settings = replace(settings, existing="overwrite")
        single = (each for each in repairs if suffix_of(each.target) in WRITE_SUFFIXES)
        recoded = (each for each in single if saving.quality != AUTO or not _stays_jpeg(each))
        if lossy := {kind.name for each in recoded if (kind := format_for(each.target)).lossy}:
            text = "Untouched pixels can change by a few levels. PNG and TIFF are exact."
            if not messages.ask(
                self, f"{' and '.join(sorted(lossy))} results are lossy", text, "Start"
            ):
                return
        self.log.setPlainText(left_out)
        self._time_left = TimeLeft()
        settings = replace(settings, existing="skip") if skip else settings
        work = partial(self._run_batch, repairs, settings)
        self.launch(Priority.BATCH, work, partial(self._show_summary, len(repairs)))

    def _run_batch(
        self, repairs: Sequence[planning.FileRepair], settings: files.Settings, job: Job
    ) -> Counter[str]:
        """Restore the files on the device's thread, log each, and return a count per status."""

        def note(repair: planning.FileRepair, sentence: str) -> None:
            """Add a line about one file to the dialog's log."""
            job.post(self.log.appendPlainText, f"{repair.source.name}: {sentence}")

        tally: Counter[str] = Counter()
        for outcome in files.run(repairs, settings, job, note):
            tally[outcome.status] += 1
            note(outcome.repair, f"{outcome.status}. {outcome.message}")
        if tally.total() == len(repairs) and not tally[files.Status.FAILED]:
            files.conclude(repairs)
        return tally

    def _show_summary(self, total: int, tally: Counter[str]) -> None:
        """Show how many files ended in each status, and how many were not done."""
        counts = [f"{number} {status}" for status, number in tally.items()]
        left = total - tally.total()
        self.bar.set_fraction(tally.total() / total)
        if left > 0:
            counts.append(f"{left} not done")
        summary = ", ".join(counts)
        self.state.setText(f"{'Stopped' if left else 'Finished'}: {summary}.")
