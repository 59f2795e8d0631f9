"""Messages and progress go to stderr, and results to stdout. No text is ever read as markup."""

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
    """One line that cannot steer the terminal, whatever a file is called."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char
        for char in text
    )


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def note(sentence: str) -> None:
    say(f"Note: {sentence}")


def about(name: object, sentence: str) -> str:
    """The sentence, led by the file's name unless it has it already."""
    return sentence if f" {name}" in f" {sentence}" else f"{name}: {sentence}"


class Notices:
    """Says each sentence once, however many files it is true of, and counts the others."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, name: object, sentence: str) -> None:
        self._counts[sentence] += 1
        if self._counts[sentence] == 1:
            note(about(name, sentence))

    def sum_up(self) -> None:
        for sentence, count in self._counts.items():
            if count > 1:
                note(f"{count} times in all: {sentence}")


class ProgressBar(Watcher):
    """A context manager that draws a bar with the time left, if stderr is a terminal."""

    def __init__(self, *, visible: bool = True) -> None:
        screen = console(stderr=True)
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
