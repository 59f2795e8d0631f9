"""The File menu, and the ways in: named, chosen, dropped, pasted or recovered."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtCore import QMimeData, QObject, QTimer
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtWidgets import QApplication

from ctn_gui.core.errors import InputError
from ctn_gui.document.edits.excerpts import open_image
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import SUFFIX, is_project, same_file
from ctn_gui.document.samples.catalogue import FIRST_METHOD, SAMPLES, STACK_SAMPLES, sample
from ctn_gui.document.session import Session
from ctn_gui.gui.features.files import recent
from ctn_gui.gui.features.files.large_files import LargeFileStrip
from ctn_gui.gui.features.files.projects import Projects
from ctn_gui.gui.features.files.recovery import Recovery
from ctn_gui.gui.features.files.saving import Saving
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.file_dialogs import choose_files, choose_folder
from ctn_gui.io.formats.errors import SeveralArraysError
from ctn_gui.io.listing import list_images, list_stacks
from ctn_gui.io.reading import DEFAULT_READ_OPTIONS, ReadOptions, read_image
from ctn_gui.io.registry import READ_SUFFIXES

_MOST_ERRORS_SHOWN = 8
_MEMORY_SHARE = 0.4  # of what is free, for the pictures opened in one go


@dataclass
class _OpeningOutcome:
    """The images that were read, the errors, and the files that need an array chosen."""

    opened: list[Image] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # Files that are still to be opened, once one of their arrays is chosen.
    undecided: list[tuple[Path, ReadOptions, SeveralArraysError]] = field(default_factory=list)


class Files(QObject):
    """The File menu, and the opening of pictures, stacks and projects from every source."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        super().__init__(controller)
        self._window, self._controller = shell.dialog_parent, controller
        self._pending_paths: list[Path] = []  # by the desktop, and not yet opened
        self._started = self._as_stacks = False
        self._first_sample: str | None = None  # the id of the image that the first start shows
        self.projects = projects = Projects(controller, shell)
        self.recovery = Recovery(self._window, controller)
        menu, add, keys = shell.menus["File"], shell.menus["File"].add, QKeySequence.StandardKey
        add("&New project", "Start again with no pictures.", projects.new, keys=keys.New)
        tip = "Open pictures, stacks such as video, cubes and volumes, or a project."
        self.open = add(
            "&Open…", tip, self._choose_files, keys=keys.Open, icon="folder-open-outline"
        )
        tip = "Take a folder's pictures as the frames of one stack."
        self.open_frames = add("Open &folder as a stack…", tip, self._choose_folder)
        tip = "Open only one frame of a stack, as a picture. The Frame field chooses which."
        self.open_frame = add(
            "Open o&ne frame…", tip, partial(self._choose_files, ReadOptions(frame=0))
        )
        self._recent = menu.submenu("Open &recent")
        self.samples = menu.submenu("Open sa&mple")
        for name, each in SAMPLES.items():
            self.samples.add(name, each.credit, partial(self.open_sample, name))
        for name, what in STACK_SAMPLES.items():
            self.samples.add(f"{name} (a stack)", what, partial(self.open_sample, name))
        menu.addSeparator()
        shell.menus["Edit"].addSeparator()
        self.large = LargeFileStrip(controller, shell)
        self.saving = Saving(controller, shell, self.large.restore_whole_file)
        tip = "Save the images, masks, settings and runs in one file."
        add("&Save project", tip, projects.save, keys=keys.Save)
        add("Save project &as…", tip, partial(projects.save, ask_where=True), keys="Ctrl+Shift+S")
        tip = "Open what is on the clipboard."
        shell.menus["Edit"].add("&Paste picture", tip, self.paste, keys=keys.Paste)
        menu.aboutToShow.connect(self._list_recent)
        shell.dropped.connect(self.open_mime_data)
        shell.closed.connect(self.recovery.discard)

    def start(self, paths: Sequence[Path], as_stacks: bool = False) -> None:
        """Open the files that were asked for, or work left by a crash, or else the sample."""
        recovering = self.recovery.offer([*paths, *self._pending_paths])
        self._pending_paths[:0], self._started, self._as_stacks = paths, True, as_stacks
        if recovering:
            self._controller.when_idle(self._open_beside_recovered)
            return
        if not self._pending_paths:
            image = sample()
            self._first_sample = image.id
            self._controller.open_session(Session(Document(images=(image,), method=FIRST_METHOD)))
        self._open_pending_paths()

    def open_from_desktop(self, path: Path) -> None:
        """Open a file that the desktop has handed over.

        Such files come one by one, perhaps before the start, and are opened together.
        """
        self._pending_paths.append(path)
        if self._started:
            QTimer.singleShot(0, self, self._open_pending_paths)

    def open_paths(
        self,
        paths: Sequence[Path],
        reading: ReadOptions = DEFAULT_READ_OPTIONS,
        as_stacks: bool = False,
    ) -> None:
        """Add the pictures in these files and folders, or switch to the project that is named."""
        projects = [path for path in paths if is_project(path)]
        if projects and len(paths) > 1:
            self._controller.failed.emit("Opening failed", "Open a project by itself.")
        elif projects:
            self.projects.open(projects[0])
        elif paths:
            self._controller.edit_queue.submit(
                "Opening", partial(self._read_files, paths, reading, as_stacks), self._add_opened
            )

    def open_sample(self, name: str) -> None:
        """Add the bundled sample of this name to the document."""
        self._controller.edit_queue.submit(
            "Opening", partial(sample, name), self._controller.add_images
        )

    def open_mime_data(self, data: QMimeData) -> None:
        """Open the files or the picture that was dropped or pasted."""
        if paths := [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]:
            QTimer.singleShot(0, self, partial(self.open_paths, paths))  # the drop must end first
        elif data.hasImage():
            self._controller.edit_queue.submit(
                "Pasting", partial(_read_pasted, QImage(data.imageData())), self._add_opened
            )
        else:
            self._controller.notified.emit("There is no picture on the clipboard.")

    def paste(self) -> None:
        """Open the files or the picture on the clipboard."""
        self.open_mime_data(QApplication.clipboard().mimeData() or QMimeData())

    def _choose_files(self, reading: ReadOptions = DEFAULT_READ_OPTIONS) -> None:
        """Ask the user for files, and open them with these reading options."""
        kind = "Pictures, stacks and projects", *READ_SUFFIXES, SUFFIX
        self.open_paths(choose_files(self._window, "Open", *kind), reading)

    def _choose_folder(self) -> None:
        """Ask the user for a folder, and open its pictures as the frames of one stack."""
        if folder := choose_folder(self._window, "Open a folder as a stack"):
            self.open_paths([folder], as_stacks=True)

    def _list_recent(self) -> None:
        """Fill the "Open recent" menu with the recently used files."""
        self._recent.clear()
        for path in (paths := recent.paths()):
            text = messages.menu_text(f"{path.name}  ({path.parent})")
            action = self._recent.addAction(text)
            action.triggered.connect(
                lambda _=False, path=path: self.open_paths([path], as_stacks=True)
            )
        self._recent.addSeparator()
        self._recent.addAction("Clear this list", recent.clear)
        self._recent.setEnabled(bool(paths))

    def _open_pending_paths(self) -> None:
        """Open the paths that the command line or the desktop has handed over so far."""
        paths, self._pending_paths = self._pending_paths, []
        as_stacks, self._as_stacks = self._as_stacks, False
        self.open_paths(paths, as_stacks=as_stacks)

    def _open_beside_recovered(self) -> None:
        """Add the handed pictures to the recovered work.

        A project stays shut, to keep that work.
        """
        session = self._controller.session
        named = [path for path in self._pending_paths if session.unsaved and is_project(path)]
        self._pending_paths = [path for path in self._pending_paths if path not in named]
        self._open_pending_paths()
        if others := [path.name for path in named if not same_file(path, session.path)]:
            sentence = f"This is the recovered work. Save it, and then open {others[0]}."
            self._controller.notified.emit(sentence)

    def _read_files(
        self, paths: Sequence[Path], reading: ReadOptions, as_stacks: bool
    ) -> _OpeningOutcome:
        """Read files and folders into images until memory is short, and collect the errors."""
        found = _OpeningOutcome()
        opened, errors = found.opened, found.errors
        pending, room = list(paths), _MEMORY_SHARE * psutil.virtual_memory().available
        while pending and not self._controller.jobs.closed:
            if sum(image.original.nbytes for image in opened) > room:
                errors.insert(
                    0,
                    f"Only {len(opened)} of these fit in memory. File ▸ Batch takes any number.",
                )
                break
            path = pending.pop(0)
            try:
                if as_stacks or not path.is_dir():
                    name = path.resolve().name if path.is_dir() else path.name
                    opened.append(open_image(name, path, reading))
                elif inside := list_images(path) or list_stacks(path):
                    pending[:0] = inside
                else:
                    errors.append(f"There are no pictures in {path}.")
            except SeveralArraysError as error:
                found.undecided.append((path, reading, error))
            except InputError as error:
                errors.append(str(error))
        return found

    def _add_opened(self, found: _OpeningOutcome) -> None:
        """Add the images that were read to the document, show errors, and ask about arrays."""
        opened, errors = found.opened, found.errors
        controller = self._controller
        if opened:
            controller.close_scratch()  # or they would be thrown away with it
            if self._has_only_first_sample():
                empty = replace(controller.document, images=(), method=controller.own_method)
                controller.open_session(Session(empty))
            controller.add_user_images(*opened)
            for image in opened:
                if image.source:
                    recent.add(Path(image.source))
            controller.opened.emit()
        if errors:
            shown = wording.first_few(errors, _MOST_ERRORS_SHOWN)
            title = "Not everything could be opened" if opened else "Opening failed"
            controller.failed.emit(title, "\n\n".join(shown))
        for undecided in found.undecided[::-1]:  # the first ends up in front
            self._ask_for_array(*undecided)

    def _has_only_first_sample(self) -> bool:
        """Return whether the first start's sample is untouched and alone. It then gives way."""
        controller, session = self._controller, self._controller.session
        alone = [image.id for image in controller.document.images] == [self._first_sample]
        touched = session.path or session.unsaved or not session.history.is_empty
        return alone and not (touched or controller.runner.running)

    def _ask_for_array(self, path: Path, reading: ReadOptions, error: SeveralArraysError) -> None:
        """Ask which of a file's several arrays to open, and open that one."""

        def take(name: str) -> None:
            """Open the file again, reading the array of this name."""
            self.open_paths([path], replace(reading, array=name))

        question = f"{path.name} holds several arrays. Which one is to be opened?"
        messages.choose_entry(self._window, "Open", question, error.arrays, take)


def _read_pasted(pasted: QImage) -> _OpeningOutcome:
    """Convert the clipboard's picture into an image to open.

    It goes through a file, so that depth, profile and limits are treated as any file's are.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clipboard.png")
        if not pasted.save(str(path), quality=100):
            return _OpeningOutcome(errors=["The picture on the clipboard cannot be read."])
        # It exists nowhere else, so it counts as work to be saved.
        return _OpeningOutcome([Image.opened("Pasted picture", read_image(path)).edited()])
