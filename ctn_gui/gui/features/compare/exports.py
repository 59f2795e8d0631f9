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
from ctn_gui.gui.model.comparisons import Comparisons
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import messages
from ctn_gui.io.display import DisplayTransform
from ctn_gui.report import export
from ctn_gui.report.command import RunCommand, quote_command
from ctn_gui.report.comparison import Comparison, Entry, EntryState
from ctn_gui.report.pictures import Pictures, describe_damage

_SHELL = "PowerShell" if os.name == "nt" else "a terminal"


class ComparisonExports(QObject):
    told = Signal(str)  # a sentence for the user

    def __init__(self, parent: QWidget, controller: Controller, comparisons: Comparisons) -> None:
        super().__init__(parent)
        self._parent, self._controller, self._comparisons = parent, controller, comparisons

    def save_table(self) -> None:
        self._save("Export the table", "comparison.csv", {"CSV": [".csv"]})

    def save_plot(self, axes: tuple[str, str]) -> None:
        kinds = {"PNG": [".png"], "SVG": [".svg"], "PDF": [".pdf"]}
        self._save("Export the plot", "{}-by-{}.png".format(*axes), kinds, axes)

    def save_page(self) -> None:
        self._save("Export the comparison", "comparison.html", {"Web page": [".html"]})

    def copy_command(self, run: Run) -> None:
        examine = partial(RunCommand, run, self._controller.document, self._comparisons.workspace)
        self._controller.edit_queue.submit(
            "Copying the command", examine, partial(self._offer, run)
        )

    def _save(
        self,
        title: str,
        suggestion: str,
        kinds: Mapping[str, Sequence[str]],
        axes: tuple[str, str] | None = None,
    ) -> None:
        path = messages.choose_destination(self._parent, title, suggestion, kinds)
        if path is None or not (places := self._comparisons.slots):
            return
        comparison = self._comparisons.comparison()
        runs = list(map(self._comparisons.run_of, places))
        display = (
            self._controller.display_transform(places[0].image)
            if path.suffix.lower() == ".html"
            else None
        )

        def write() -> None:
            pairs = zip(comparison.entries, runs, strict=True)
            entries = [_completed(*pair, display) for pair in pairs]
            export.write(Comparison(entries, comparison.has_truth), (path, axes), overwrite=True)

        self._controller.edit_queue.submit(
            "Exporting", write, lambda _: self.told.emit(f"Saved {path}")
        )

    def _offer(self, run: Run, repetition: RunCommand) -> None:
        if not repetition.unsaved:
            self._copy(run, repetition, None)
            return
        *others, last = repetition.unsaved
        what = f"{', '.join(others)} and {last}" if others else last
        text = (
            f"The command needs this run's {what} as {'files' if others else 'a file'}, and only"
            " the window has that now. Choose a folder, and a new one is made inside it."
        )
        if not messages.ask(self._parent, "Save the run's inputs?", text, "Choose a folder…"):
            return
        if parent := messages.choose_folder(self._parent, "Save the run's inputs"):
            save, copy = partial(repetition.save, parent), partial(self._copy, run, repetition)
            self._controller.edit_queue.submit("Saving the run's inputs", save, copy)

    def _copy(self, run: Run, repetition: RunCommand, folder: Path | None) -> None:
        QApplication.clipboard().setText(quote_command(repetition.words()))
        sentences = [f"Copied the command for run {run.number}, to paste into {_SHELL}."]
        if folder:
            sentences.append(f"Its inputs are in {folder}.")
        if run.result.stop is StopReason.CANCELLED:
            sentences.append("The run was stopped early; the command goes on to the end.")
        self.told.emit(" ".join(sentences))


def _completed(entry: Entry, run: Run | None, display: DisplayTransform | None) -> Entry:
    """With pictures, if there is a `look` for them."""
    if run is None:
        return (
            replace(entry, figures={}, curves=None) if entry.state is EntryState.RUNNING else entry
        )
    task = run.image.task()
    pictures = Pictures.of(task, run.result.pixels, display) if display else None
    return replace(entry, damage=describe_damage(task), pictures=pictures)
