"""Saving a comparison, and copying a run as a command. The work is done off the window."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QWidget

from ctn_gui.core.records import StopReason
from ctn_gui.document.model.document import Run
from ctn_gui.engine.batch import naming
from ctn_gui.gui.model.comparisons import Comparisons
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.file_dialogs import choose_destination, choose_folder
from ctn_gui.io.display import DisplayTransform
from ctn_gui.report import export, page
from ctn_gui.report.charts import SLICE, x_axes
from ctn_gui.report.command import RunCommand, quote_command
from ctn_gui.report.comparison import Comparison, Entry, EntryState
from ctn_gui.report.pictures import Pictures, describe_damage

_SHELL = "PowerShell" if os.name == "nt" else "a terminal"


class ComparisonExports(QObject):
    """The commands that export a comparison, and that copy a run as a command line."""

    notified = Signal(str)  # a sentence for the user

    def __init__(self, parent: QWidget, controller: Controller, comparisons: Comparisons) -> None:
        super().__init__(parent)
        self._parent, self._controller, self._comparisons = parent, controller, comparisons

    def save_table(self) -> None:
        """Ask for a path, and export the comparison's table as CSV."""
        self._export("Export the table", "comparison.csv", {"CSV": [".csv"]})

    def save_latex(self) -> None:
        """Ask for a path, and export the comparison's table as LaTeX."""
        self._export("Export the table", "comparison.tex", {"LaTeX": [".tex"]})

    def save_folder(self) -> None:
        """Ask for a folder, and export all the tables and plots into a new folder inside it."""
        if parent := choose_folder(self._parent, "Export the report into a new folder here"):
            comparison = self._comparisons.comparison()
            folder = naming.unused_path(parent, "comparison")
            targets = export.report_targets(
                folder,
                swept=comparison.setting is not None,
                stacks=SLICE in x_axes(comparison),
                score=comparison.score,
            )
            self._write(targets, folder)

    def save_plot(self, axes: tuple[str, str]) -> None:
        """Ask for a path, and export the plot of these y and x axes as PNG, SVG or PDF."""
        kinds = {"PNG": [".png"], "SVG": [".svg"], "PDF": [".pdf"]}
        self._export("Export the plot", "{}-by-{}.png".format(*axes), kinds, axes)

    def save_page(self) -> None:
        """Ask for a path, and export the whole comparison as one web page."""
        self._export("Export the comparison", "comparison.html", {"Web page": [".html"]})

    def copy_command(self, run: Run) -> None:
        """Copy the `ctn` command that repeats a run, after saving any inputs that it needs."""
        examine = partial(RunCommand, run, self._controller.document, self._comparisons.workspace)
        self._controller.edit_queue.submit(
            "Copying the command", examine, partial(self._save_inputs_and_copy, run)
        )

    def _export(
        self,
        title: str,
        suggestion: str,
        kinds: Mapping[str, Sequence[str]],
        axes: tuple[str, str] | None = None,
    ) -> None:
        """Ask for a path, and write the comparison there in the format of its suffix."""
        if path := choose_destination(self._parent, title, suggestion, kinds):
            self._write([(path, axes)], path)

    def _write(self, targets: Sequence[export.Target], shown_as: Path) -> None:
        """Write the comparison as it stands to these files, and tell the user of `shown_as`."""
        if not (slots := self._comparisons.slots):
            return
        comparison = self._comparisons.comparison()
        runs = list(map(self._comparisons.run_of, slots))
        has_page = any(path.suffix.lower() == ".html" for path, _ in targets)
        pictured = comparison.images[: page.MOST_IMAGES] if has_page else []
        displays = [
            self._controller.display_transform(slot.image) if entry.image in pictured else None
            for slot, entry in zip(slots, comparison.entries, strict=True)
        ]

        def write() -> None:
            """Complete the entries, and write the comparison to each file."""
            entries = list(map(_entry_for_export, comparison.entries, runs, displays))
            naming.make_folder(targets[0][0].parent)
            for target in targets:
                export.write(Comparison(entries, comparison.has_truth), target, overwrite=True)

        self._controller.edit_queue.submit(
            "Exporting", write, lambda _: self.notified.emit(f"Saved {shown_as}")
        )

    def _save_inputs_and_copy(self, run: Run, command: RunCommand) -> None:
        """Copy a run's command, first asking to save the inputs that are in no file yet."""
        if not command.unsaved:
            self._copy_to_clipboard(run, command, None)
            return
        *others, last = command.unsaved
        what = f"{', '.join(others)} and {last}" if others else last
        text = (
            f"The command needs this run's {what} as {'files' if others else 'a file'}, and only"
            " the window has that now. Choose a folder, and a new one is made inside it."
        )
        if not messages.ask(self._parent, "Save the run's inputs?", text, "Choose a folder…"):
            return
        if parent := choose_folder(self._parent, "Save the run's inputs"):
            save = partial(command.save, parent)
            copy = partial(self._copy_to_clipboard, run, command)
            self._controller.edit_queue.submit("Saving the run's inputs", save, copy)

    def _copy_to_clipboard(self, run: Run, command: RunCommand, folder: Path | None) -> None:
        """Put a run's command on the clipboard, and tell the user where its inputs are."""
        QApplication.clipboard().setText(quote_command(command.words()))
        sentences = [f"Copied the command for run {run.number}, to paste into {_SHELL}."]
        if folder:
            sentences.append(f"Its inputs are in {folder}.")
        if run.result.stop is StopReason.CANCELLED:
            sentences.append("The run was stopped early; the command goes on to the end.")
        self.notified.emit(" ".join(sentences))


def _entry_for_export(entry: Entry, run: Run | None, display: DisplayTransform | None) -> Entry:
    """Return an entry with its damage described, and with pictures if `display` is given.

    A running entry loses its provisional figures.
    """
    if run is None:
        return (
            replace(entry, figures={}, curves=None) if entry.state is EntryState.RUNNING else entry
        )
    task = run.image.task()
    pictures = Pictures.of(task, run.result.pixels, display) if display else None
    return replace(entry, damage=describe_damage(task), pictures=pictures)
