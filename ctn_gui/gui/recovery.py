"""A copy of unsaved work, kept up to date, and offered again after a crash."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QLockFile, QObject, QTimer
from PySide6.QtWidgets import QWidget

from ctn_gui.document.model import Document
from ctn_gui.document.project import SUFFIX, load_project, save_project
from ctn_gui.document.session import Session
from ctn_gui.gui import messages
from ctn_gui.gui.background import Background
from ctn_gui.gui.controller import Controller

_DELAY_SECONDS = 2.0
# A large project is copied less often, so that copying takes at most this share of the time.
_SHARE = 0.1


class _Folder:
    """One window's recovery folder. Its lock tells other windows that the owner is alive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.project = path / f"work{SUFFIX}"
        self.lock = QLockFile(f"{path}.lock")
        self.lock.setStaleLockTime(0)  # only the owner's death makes it stale

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.lock.unlock()


class Recovery(QObject):
    def __init__(self, window: QWidget, controller: Controller) -> None:
        super().__init__(window)
        self._window, self._controller = window, controller
        self._root = messages.data_folder() / "recovery"
        self._folder: _Folder | None = None
        self._copied: Document | None = None
        self._delay = _DELAY_SECONDS
        self._warned = False
        self._writer = Background(self)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._copy)
        controller.changed.connect(self._schedule)

    def offer(self) -> bool:
        """Ask about the latest work that a dead window left. True if it is being recovered."""
        copies = self._root.glob(f"*/work{SUFFIX}")
        for copy in sorted(copies, key=lambda path: path.stat().st_mtime, reverse=True):
            folder = _Folder(copy.parent)
            if not folder.lock.tryLock(0):
                continue
            when = QDateTime.fromSecsSinceEpoch(int(copy.stat().st_mtime))
            text = (
                "CTN Workbench did not close properly. It kept your unsaved work, as it was on "
                f"{QLocale().toString(when, 'd MMMM, HH:mm')}. Cancel leaves it for the next start."
            )
            answer = messages.ask(self._window, "Recover your work?", text, "Recover", "Discard")
            if answer == "Recover":
                adopt = partial(self._adopt, folder)
                self._controller.jobs.submit("Recovering", partial(load_project, copy), adopt)
                return True
            if answer:
                folder.remove()
            else:
                folder.lock.unlock()
        return False

    def discard(self) -> None:
        self._timer.stop()
        if self._folder:
            self._folder.remove()
        self._folder = self._copied = None

    def _adopt(self, folder: _Folder, document: Document) -> None:
        self.discard()
        self._folder, self._copied = folder, document
        session = Session(document)
        session.mark_saved(None)
        self._controller.open_session(session)

    def _schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start(round(1000 * self._delay))

    def _copy(self) -> None:
        session = self._controller.own_session
        document = session.history.document
        if self._writer.busy:
            self._schedule()
        elif not session.unsaved:
            self.discard()
        elif document is not self._copied:
            try:
                folder = self._folder or self._make_folder()
            except OSError as error:
                self._warn(error)
                return
            self._folder, self._copied = folder, document
            write = partial(_timed_save, folder.project, document)
            self._writer.submit("Keeping a copy", write, self._pace, self._warn)

    def _make_folder(self) -> _Folder:
        self._root.mkdir(parents=True, exist_ok=True)
        folder = _Folder(Path(tempfile.mkdtemp(dir=self._root)))  # readable by this user alone
        folder.lock.tryLock(0)
        return folder

    def _pace(self, seconds: float) -> None:
        self._delay, self._warned = max(_DELAY_SECONDS, seconds / _SHARE), False

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            self._controller.notified.emit(
                f"Your work would not survive a crash, so save it. {error}"
            )


def _timed_save(path: Path, document: Document) -> float:
    start = time.perf_counter()
    save_project(path, document, overwrite=True)
    return time.perf_counter() - start
