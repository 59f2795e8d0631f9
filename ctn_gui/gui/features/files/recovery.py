"""A copy of unsaved work, kept up to date, and offered again after a crash."""

import json
import shutil
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QLockFile, QObject, QTimer
from PySide6.QtWidgets import QWidget

from ctn_gui.document.model.document import Document
from ctn_gui.document.project_file.archive import SUFFIX, load_project, same_file, save_project
from ctn_gui.document.session import Session
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import SerialQueue
from ctn_gui.gui.widgets import messages
from ctn_gui.io.atomic import atomic_path

_DELAY_SECONDS = 2.0
# A large project is copied less often, so that copying takes at most this share of the time.
_SHARE = 0.1


class _RecoveryFolder:
    """One window's recovery folder. Its lock tells other windows that the owner is alive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.project = path / f"work{SUFFIX}"
        self._origin = path / "origin.json"
        self.lock = QLockFile(f"{path}.lock")
        self.lock.setStaleLockTime(0)  # only the owner's death makes it stale

    def write(self, document: Document, file: Path | None, fingerprint: str) -> float:
        """Save a copy of the work and of its project's path. Return the seconds taken."""
        start = time.perf_counter()
        with atomic_path(self._origin, overwrite=True) as temporary:
            temporary.write_text(json.dumps([file and str(file), fingerprint]))
        save_project(self.project, document, overwrite=True, quick=True)
        return time.perf_counter() - start

    def origin(self) -> tuple[Path | None, str]:
        """Return the path of the work's project file, or None, and that file's fingerprint."""
        try:
            file, fingerprint = json.loads(self._origin.read_text())
        except (OSError, ValueError):
            return None, ""
        return Path(file) if file else None, fingerprint

    def tidy(self) -> bool:
        """Delete half-written files. Without a whole copy, delete the folder and return False."""
        if not self.project.exists():
            self.remove()
            return False
        for path in set(self.path.iterdir()) - {self.project, self._origin}:
            with suppress(OSError):
                path.unlink()
        return True

    def remove(self) -> None:
        """Delete the recovery folder, and release its lock."""
        shutil.rmtree(self.path, ignore_errors=True)
        self.lock.unlock()


class Recovery(QObject):
    """The keeper of a copy of unsaved work, which it offers again after a crash."""

    def __init__(self, window: QWidget, controller: Controller) -> None:
        super().__init__(controller)
        self._window, self._controller = window, controller
        self._root = messages.data_folder() / "recovery"
        self._folder: _RecoveryFolder | None = None
        self._copied: Document | None = None
        self._delay = _DELAY_SECONDS
        self._warned = False
        self._writer = SerialQueue(controller.jobs)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._update_copy)
        controller.changed.connect(self._schedule_copy)

    def offer(self, named: Sequence[Path] = ()) -> bool:
        """Offer to recover the work that crashed windows left. Return whether the user accepts.

        Work on a project that is `named` comes first, and then the latest.
        """

        def urgency(folder: _RecoveryFolder) -> tuple[bool, float]:
            """Return the sort key of a folder: whether its project was named, and its time."""
            file = folder.origin()[0]
            return any(same_file(path, file) for path in named), folder.project.stat().st_mtime

        paths = {path.with_suffix("") for path in self._root.glob("*")}  # folders and their locks
        left = [
            each for each in map(_RecoveryFolder, paths) if each.lock.tryLock(0) and each.tidy()
        ]
        left.sort(key=urgency)
        while left:
            folder = left.pop()
            copy, file = folder.project, folder.origin()[0]
            when = QDateTime.fromSecsSinceEpoch(int(copy.stat().st_mtime))
            text = (
                "CTN Workbench did not close properly. It kept your unsaved work"
                f"{f' on {file.name}' if file else ''}, as it was on "
                f"{QLocale().toString(when, 'd MMMM, HH:mm')}. Cancel leaves it for the next start."
            )
            answer = messages.ask(self._window, "Recover your work?", text, "Recover", "Discard")
            if answer == "Recover":
                adopt = partial(self._open_recovered, folder)
                self._controller.edit_queue.submit("Recovering", partial(load_project, copy), adopt)
                for other in left:
                    other.lock.unlock()
                return True
            if answer:
                folder.remove()
            else:
                folder.lock.unlock()
        return False

    def discard(self) -> None:
        """Delete this window's recovery copy."""
        self._timer.stop()
        if self._folder:
            self._folder.remove()
        self._folder = self._copied = None

    def _open_recovered(self, folder: _RecoveryFolder, document: Document) -> None:
        """Open a recovered document as unsaved work, and take over its recovery folder."""
        self.discard()
        self._folder, self._copied = folder, document
        session = Session(document, *folder.origin())
        session.mark_saved(None)
        self._controller.open_session(session)

    def _schedule_copy(self) -> None:
        """Start the timer for the next recovery copy, unless it is running."""
        if not self._timer.isActive():
            self._timer.start(round(1000 * self._delay))

    def _update_copy(self) -> None:
        """Write a new recovery copy if the work has changed, or delete the copy if it is saved."""
        session = self._controller.own_session
        document = session.history.document
        if self._writer.busy:
            self._schedule_copy()
        elif not session.unsaved:
            self.discard()
        elif document is not self._copied:
            try:
                folder = self._folder or self._make_folder()
            except OSError as error:
                self._on_copy_failed(error)
                return
            self._folder, self._copied = folder, document
            write = partial(
                folder.write, session.document_to_save(), session.path, session.fingerprint
            )
            self._writer.submit("Keeping a copy", write, self._on_copied, self._on_copy_failed)

    def _make_folder(self) -> _RecoveryFolder:
        """Create, lock and return a new recovery folder for this window."""
        self._root.mkdir(parents=True, exist_ok=True)
        folder = _RecoveryFolder(self._root / uuid.uuid4().hex)
        folder.lock.tryLock(0)  # first, or a window that is starting would tidy it away
        folder.path.mkdir(0o700)
        return folder

    def _on_copied(self, seconds: float) -> None:
        """Set the delay before the next copy from the seconds that the last copy took."""
        self._delay, self._warned = max(_DELAY_SECONDS, seconds / _SHARE), False

    def _on_copy_failed(self, error: Exception) -> None:
        """Tell the user, once, that the recovery copy could not be written."""
        if not self._warned:
            self._warned = True
            self._controller.notified.emit(
                f"Your work would not survive a crash, so save it. {error}"
            )
