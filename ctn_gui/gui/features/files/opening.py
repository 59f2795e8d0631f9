"""Getting pictures and masks in and out of the window. All reading and writing is done off it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtCore import QMimeData, QObject, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.document import edits, project
from ctn_gui.document.model import Image
from ctn_gui.document.samples import sample
from ctn_gui.document.session import Session
from ctn_gui.gui.features.batch import BatchDialog
from ctn_gui.gui.features.files import recent
from ctn_gui.gui.features.files.projects import Projects
from ctn_gui.gui.features.files.saving import KINDS, beside
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import messages
from ctn_gui.storage import images, masks

_PICTURES = messages.file_filter("Pictures", images.READ_SUFFIXES)
_MOST_ERRORS_SHOWN = 8
_MEMORY_SHARE = 0.4  # of what is free, for the pictures opened in one go


class Files(QObject):
    opened = Signal()  # pictures of the user's own

    def __init__(self, window: QWidget, controller: Controller, projects: Projects) -> None:
        super().__init__(window)
        self._window, self._controller, self._projects = window, controller, projects

    def choose_and_open(self) -> None:
        both = messages.file_filter(
            "Pictures and projects", (*images.READ_SUFFIXES, project.SUFFIX)
        )
        # Patterns are case-sensitive in some dialogs, and a file's content decides anyway.
        self.open_paths(messages.choose_files(self._window, "Open", f"{both};;All files (*)"))

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Pictures and folders of them are added. A project takes the place of the open one."""
        projects = [path for path in paths if project.is_project(path)]
        if projects and len(paths) > 1:
            self._controller.failed.emit("Opening failed", "Open a project by itself.")
        elif projects:
            self._projects.open(projects[0])
        elif paths:
            self._controller.jobs.submit("Opening", partial(self._read, paths), self._add)

    def open_sample(self, name: str) -> None:
        self._controller.jobs.submit("Opening", partial(sample, name), self._controller.add_images)

    def can_take(self, data: QMimeData) -> bool:
        return data.hasImage() or any(url.isLocalFile() for url in data.urls())

    def take(self, data: QMimeData) -> None:
        """Open what was dropped or pasted."""
        if paths := [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]:
            self._projects.later(partial(self.open_paths, paths))  # the drop must end first
        elif data.hasImage():
            self._controller.jobs.submit(
                "Pasting", partial(_pasted, QImage(data.imageData())), self._add
            )
        else:
            self._controller.notified.emit("There is no picture on the clipboard.")

    def paste(self) -> None:
        self.take(QApplication.clipboard().mimeData() or QMimeData())

    def choose_frame(self, frame: int) -> None:
        """Another frame of the shown image's file."""

        def change(image: Image) -> Image:
            if image.source is None or frame == image.picture.frame:
                return image
            other = Image.opened(image.name, images.read_image(image.source, frame), image.source)
            return replace(other, experiment=image.experiment)

        controller = self._controller
        controller.when_idle(partial(controller.edit, "Change frame", change, slow=True))

    def import_mask(self) -> None:
        if path := messages.choose_file(self._window, "Import mask", f"{_PICTURES};;All files (*)"):
            self._controller.edit("Import mask", partial(_with_mask_from, path), slow=True)

    def export_mask(self) -> None:
        image = self._controller.image
        if image is None or image.missing is None:
            return
        kinds = {name: KINDS[name] for name in ("PNG", "TIFF")}
        suggestion = beside(image, "mask", ".png")
        if path := messages.choose_destination(self._window, "Export mask", suggestion, kinds):
            self._write(path, partial(masks.write_mask, path, image.missing, overwrite=True))

    def open_batch(self) -> None:
        BatchDialog(self._window, self._controller).open()

    def _write(self, path: Path, write: Callable[[], None]) -> None:
        controller = self._controller
        controller.jobs.submit("Saving", write, lambda _: controller.notified.emit(f"Saved {path}"))

    def _read(self, paths: Sequence[Path]) -> tuple[list[Image], list[str]]:
        opened: list[Image] = []
        errors: list[str] = []
        pending, room = list(paths), _MEMORY_SHARE * psutil.virtual_memory().available
        while pending and not self._controller.jobs.closing.is_set():
            if sum(image.original.nbytes for image in opened) > room:
                errors.insert(
                    0,
                    f"Only {len(opened)} of these fit in memory. File ▸ Batch takes any number.",
                )
                break
            path = pending.pop(0)
            try:
                if not path.is_dir():
                    source = str(path.absolute())
                    opened.append(Image.opened(path.name, images.read_image(path), source))
                elif inside := images.list_images(path):
                    pending[:0] = inside
                else:
                    errors.append(f"There are no pictures in {path}.")
            except InputError as error:
                errors.append(str(error))
        return opened, errors

    def _add(self, found: tuple[list[Image], list[str]]) -> None:
        opened, errors = found
        controller = self._controller
        if opened:
            controller.close_scratch()  # or they would be thrown away with it
            session = controller.session
            history = session.history
            if not (
                session.path
                or session.unsaved
                or history.undo_label
                or history.redo_label
                or controller.runner.running
            ):
                # Only the untouched sample of the first start is here, and it gives way.
                controller.open_session(Session(replace(controller.document, images=())))
            controller.add_images(*opened)
            for image in opened:
                if image.source:
                    recent.add(Path(image.source))
            self.opened.emit()
        if errors:
            shown = wording.first_few(errors, _MOST_ERRORS_SHOWN)
            title = "Not everything could be opened" if opened else "Opening failed"
            controller.failed.emit(title, "\n\n".join(shown))


def _with_mask_from(path: Path, image: Image) -> Image:
    missing = masks.read_mask(path, image.shape)
    if not missing.any():
        raise InputError(
            f"{path.name} marks nothing as missing: white is missing, and it has none."
        )
    return edits.set_mask(image, missing)


def _pasted(pasted: QImage) -> tuple[list[Image], list[str]]:
    """Through a file, so that depth, profile and limits are treated as any file's are."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clipboard.png")
        if not pasted.save(str(path), quality=100):
            return [], ["The picture on the clipboard cannot be read."]
        # It exists nowhere else, so it counts as work to be saved.
        return [Image.opened("Pasted picture", images.read_image(path)).edited()], []
