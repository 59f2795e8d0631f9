"""This module prints messages and progress on stderr, which leaves stdout for the results.

No text is ever read as markup.
"""

import sys
import unicodedata
from collections import Counter
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from ctn_gui.core.records import Watcher
from ctn_gui.engine.batch.series import TimeLeft

INTERRUPTED = 130  # the exit status after Ctrl-C


def printable(text: str) -> str:
    """Return text with its control characters and line breaks escaped.

    A file's name then cannot steer the terminal.
    """
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char
        for char in text
    )


def plain_console(*, stderr: bool = False) -> Console:
    """Return a rich console that prints text as it is, without markup or highlighting."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_message(text: str) -> None:
    """Print one line on stderr, with its control characters escaped."""
    print(printable(text), file=sys.stderr, flush=True)


def print_note(sentence: str) -> None:
    """Print a sentence on stderr, after "Note:"."""
    print_message(f"Note: {sentence}")


def with_file_name(name: object, sentence: str) -> str:
    """Return a sentence with "NAME: " in front, unless it already has that name in it."""
    return sentence if f" {name}" in f" {sentence}" else f"{name}: {sentence}"


class Notices:
    """A printer that shows each distinct notice once, however many files it is true of."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, name: object, sentence: str) -> None:
        """Count a notice about the file `name`, and print it if it is the first of its kind."""
        self._counts[sentence] += 1
        if self._counts[sentence] == 1:
            print_note(with_file_name(name, sentence))

    def print_counts(self) -> None:
        """Print how many times each repeated notice occurred."""
        for sentence, count in self._counts.items():
            if count > 1:
                print_note(f"{count} times in all: {sentence}")


class ProgressBar(Watcher):
    """A run's watcher that draws a bar with the time left, if stderr is a terminal.

    Use it as a context manager.
    """

    def __init__(self, *, visible: bool = True) -> None:
        screen = plain_console(stderr=True)
        phase = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._progress = Progress(
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]:>12}", markup=False),
            TextColumn("{task.description}", markup=False, table_column=phase),
            console=screen,
            transient=True,
            expand=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not (visible and screen.is_terminal),
        )
        self._task = self._progress.add_task("", total=1, left="")
        self._time_left = TimeLeft()

    def advance(self, progress: float, phase: str) -> None:
        """Move the bar to `progress`, from 0 to 1, and update the phase and the time left."""
        if self._progress.disable:
            return
        seconds = self._time_left.seconds(progress)
        left = "" if seconds is None else "{}:{:02} left".format(*divmod(round(seconds), 60))
        self._progress.update(
            self._task, completed=progress, description=printable(phase), left=left
        )

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._progress.disable:
            self._progress.stop()
