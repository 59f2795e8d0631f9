"""Exporting the open lesson as a handout, in the background."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.lessons.player import Player
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import ProgressBar
from ctn_gui.gui.widgets.file_dialogs import choose_destination
from ctn_gui.handout import SUFFIXES
from ctn_gui.lessons.model import Lesson

if TYPE_CHECKING:
    from ctn_gui.handout.page import Written


class HandoutExport:
    """The command that writes a handout, and its progress and Stop button in the status bar.

    The job plays the lesson afresh on its own data, and makes way for the user's own runs.
    """

    def __init__(self, controller: Controller, shell: Shell, player: Player) -> None:
        self._controller, self._window, self._player = controller, shell.dialog_parent, player
        self._refresh_menus = shell.menus.refresh
        self.job: Job | None = None
        self.progress = ProgressBar("Progress of the handout")
        self.progress.setFixedWidth(120)
        self.stop = ui.tool_button("Stop", "Stop writing the handout.", "stop", with_text=True)
        self.stop.clicked.connect(lambda: self.job and self.job.stop())
        self._state = ui.label()
        self.strip = ui.holder(ui.row(self._state, self.progress, self.stop))
        shell.status.addPermanentWidget(self.strip)
        self.strip.hide()

    def why_busy(self) -> str | None:
        """Return a sentence for the user if a handout is being written, or else None."""
        return "A handout is being written." if self.job else None

    def start(self) -> None:
        """Ask for a path, and start writing the open lesson there, on its present picture."""
        if (attempt := self._player.attempt) is None:
            return
        name, kinds = f"{attempt.lesson.path.stem}.html", {"Web page": SUFFIXES}
        if path := choose_destination(self._window, "Export a handout", name, kinds):
            job = Job("Exporting the handout", Priority.BATCH, self._show_progress)
            work = partial(_write, path, attempt.lesson, attempt.clean, job)
            self._set_job(job)
            done, failed = partial(self._report_saved, path), partial(self._report_failure, job)
            self._controller.jobs.start(job, work, done, failed)

    def _set_job(self, job: Job | None) -> None:
        """Store the job in progress, and show the strip in the status bar while there is one."""
        self.job = job
        self.strip.setVisible(job is not None)
        self._show_progress()
        self._refresh_menus()

    def _show_progress(self) -> None:
        """Show how far the job has got, with what it is doing as the tooltip."""
        if self.job:
            done, doing = self.job.progress
            self.progress.set_fraction(done)
            self._state.setText(f"Handout {done:.0%}")
            ui.describe(self.progress, "Progress of the handout", doing)

    def _report_saved(self, path: Path, written: "Written") -> None:
        """Tell the user that the page is written, and what was reduced for it to fit."""
        self._set_job(None)
        saved = f"Saved {path.name} ({written.size / 1e6:.1f} MB)."
        self._controller.notified.emit(" ".join([saved, *written.notices]))

    def _report_failure(self, job: Job, error: Exception) -> None:
        """Tell the user why no page was written."""
        self._set_job(None)
        if job.stopped:
            self._controller.notified.emit("The handout was stopped, and no file was written.")
        else:
            self._controller.jobs.report_failure(job.label, error)


def _write(path: Path, lesson: Lesson, clean: Image, job: Job) -> "Written":
    """Write the handout on the device's thread, the only one that may load torch."""
    from ctn_gui.handout.page import write_handout

    return write_handout(path, lesson, clean, job, overwrite=True)
