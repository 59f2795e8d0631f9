"""Saving, copying and exporting pictures as they are seen."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtWidgets import QApplication

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.options import AUTO
from ctn_gui.document import export
from ctn_gui.document.current import ImageState
from ctn_gui.document.export import Output
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.layers import colour_sampler, to_qimage
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.file_dialogs import choose_destination, choose_folder
from ctn_gui.gui.widgets.save_options import SaveOptionsDialog, kinds_for, stored_save_options
from ctn_gui.io import writing
from ctn_gui.io.conversion.pictures import LOSSY
from ctn_gui.io.formats import video
from ctn_gui.io.formats.pictures.jpeg import has_own_quality
from ctn_gui.io.formats.samples import exact_suffix
from ctn_gui.io.formats.stack_layout import source_format
from ctn_gui.io.metadata.location import has_location
from ctn_gui.io.registry import FOLDER, PICTURE_FORMATS, WRITE_SUFFIXES, format_for, suffix_of
from ctn_gui.io.writing import save_losses

KINDS = {each.name: each.suffixes for each in PICTURE_FORMATS}
_FAITHFUL = (*KINDS["PNG"], *KINDS["TIFF"], *KINDS["WebP"])
_MOST_LINES = 10
_RESULTS = "results_folder"  # the key of a setting


class Saving(QObject):
    """The commands that save, copy and export pictures as they are shown."""

    def __init__(
        self, controller: Controller, shell: Shell, save_large_file: Callable[[], object]
    ) -> None:
        super().__init__(controller)
        self._save_large_file = save_large_file
        self._window, self._controller = shell.dialog_parent, controller
        add, why = shell.menus["File"].add, (controller.why_unfinished, self._why_nothing_new)
        tip = "Save the restored picture, with the file's own depth, profile and metadata."
        save, icon = partial(controller.when_idle, self._begin_saving), "content-save-outline"
        self.save_result = add("Save r&esult…", tip, save, *why, keys="Ctrl+E", icon=icon)
        tip = "Write every picture as it now stands to a folder, under its own name."
        why = controller.why_busy, controller.why_no_image
        self.export_all = add("E&xport all…", tip, self._export_all, *why, keys="Ctrl+Shift+E")
        tip = "The quality of JPEG, AVIF and video files, and whether the location is saved."
        add("Save op&tions…", tip, lambda: SaveOptionsDialog(self._window).ask())
        add, why = shell.menus["Edit"].add, (controller.why_unfinished, controller.why_no_image)
        copy = partial(controller.when_idle, self._copy_to_clipboard)
        keys = QKeySequence.StandardKey.Copy
        self.copy = add(
            "&Copy result",
            "Copy the result, or the slice in view, as 8-bit sRGB.",
            copy,
            *why,
            keys=keys,
        )

    def _why_nothing_new(self) -> str | None:
        """Return why Save result is disabled, if the image has no run and no edit, or None."""
        image = self._controller.image
        is_large = image and image.excerpt and not image.experiment
        return None if image and (image.retouched or is_large) else self._controller.why_no_run()

    def _export_all(self) -> None:
        """Ask for a folder, and export every picture of the document to it."""
        if folder := choose_folder(self._window, "Export all"):
            self._controller.when_idle(partial(self._export_to, folder))

    def _state_to_save(self) -> ImageState | None:
        """End any replay's preview, and return the state of the shown image, or None."""
        self._controller.show_preview(None)  # a step of a replay is not what is written
        return self._controller.state

    def _begin_saving(self) -> None:
        """Begin Save result, by checking in the background whether the picture is finished."""
        if (state := self._state_to_save()) and state.image.excerpt and not state.image.experiment:
            self._save_large_file()
        elif state:
            self._controller.edit_queue.submit(
                "Saving", state.unfinished_warnings, partial(self._confirm_unfinished, state)
            )

    def _confirm_unfinished(self, state: ImageState, shortfalls: list[str]) -> None:
        """Show any warnings that the picture is unfinished, and go on to ask where to save."""
        answer: str | None = "Save"
        if shortfalls:
            earlier = [f"Save run {state.outdated.number} instead"] if state.outdated else []
            title, text = "This picture is not finished", "\n\n".join(shortfalls)
            answer = messages.ask(self._window, title, text, "Save", *earlier)
        if answer:
            self._choose_path_and_save(
                state if answer == "Save" else ImageState(state.image, state.outdated)
            )

    def _choose_path_and_save(self, state: ImageState) -> None:
        """Ask for a path and options, warn of what the format loses, and save the picture."""
        image = state.image
        suggestion = export.suggested_path(image, "restored", _suggested_suffix(image))
        if (folder := str(QSettings().value(_RESULTS, ""))) and Path(folder).is_dir():
            suggestion = Path(folder, suggestion.name)
        kinds = kinds_for(image.picture)
        path = choose_destination(self._window, "Save result", suggestion, kinds)
        if path is None:
            return
        # Whoever saves beside the original gets the next result beside its own original.
        beside = image.source and Path(image.source).parent == path.parent
        QSettings().setValue(_RESULTS, "" if beside else str(path.parent))
        controller = self._controller
        target = format_for(path) if suffix_of(path) in WRITE_SUFFIXES else FOLDER
        may_keep = target.name in ("JPEG", *video.FORMATS, FOLDER.name)
        own = may_keep and _has_own_quality(image.picture)
        lossy = target.lossy and stored_save_options(own).quality != AUTO
        located = target.metadata_bytes > 0 and has_location(image.picture)
        if lossy or located:
            dialog = SaveOptionsDialog(self._window, lossy=target.lossy, own=own, located=located)
            if not dialog.ask():
                return
        options = stored_save_options(own).values()

        def find_losses() -> tuple[Data, list[str]]:
            """Return the picture to save, and a sentence for each thing that the file loses."""
            picture = state.picture()
            losses = save_losses(path, picture, **options)
            # Whoever chose a lossy format and its quality needs no warning that it is one.
            return picture, [loss for loss in losses if LOSSY not in loss]

        def write(picture: Data) -> str:
            """Write the picture, and return the sentence that reports it."""
            writing.write(path, picture, overwrite=True, **options)
            return wording.joined(f"Saved {path}", " ".join(state.unfinished_warnings()))

        def confirm(found: tuple[Data, list[str]]) -> None:
            """Save the picture, or first ask about its losses and perhaps for another format."""
            picture, losses = found
            answer: str | None = "Save"
            if losses:
                title, text = f"{path.name} will not keep everything", "\n\n".join(losses)
                answer = messages.ask(self._window, title, text, "Save", "Choose another format")
            if answer == "Save":
                controller.edit_queue.submit(
                    "Saving", partial(write, picture), controller.notified.emit
                )
            elif answer:
                self._choose_path_and_save(state)

        controller.edit_queue.submit("Saving", find_losses, confirm)

    def _copy_to_clipboard(self) -> None:
        """Put the shown result, or its slice in view, on the clipboard as 8-bit sRGB."""
        if (state := self._state_to_save()) is None:
            return
        display = self._controller.display_transform(state.image)
        slice_settings = self._controller.session.slice_settings_of(state.image)

        def draw() -> tuple[QImage, list[str]]:
            """Return the picture as it is displayed, and the warnings that it is unfinished."""
            slicer = PlaneSlicer((picture := state.picture()), slice_settings)
            colours = colour_sampler(
                slicer.reader(picture.pixels.__getitem__), display, slicer.alpha
            )(WHOLE)
            return to_qimage(colours), state.unfinished_warnings()

        def done(drawn: tuple[QImage, list[str]]) -> None:
            """Put the drawn picture on the clipboard, and show any warnings."""
            QApplication.clipboard().setImage(drawn[0])
            if drawn[1]:
                self._controller.notified.emit(" ".join(["Copied.", *drawn[1]]))

        self._controller.edit_queue.submit("Copying", draw, done)

    def _export_to(self, folder: Path) -> None:
        """Export all pictures to a folder, asking first about names that are taken."""
        controller = self._controller
        outputs, answer = export.plan(controller.document, folder), None
        if taken := [each.path.name for each in outputs if each.exists]:
            title = f"{wording.count(len(taken), 'name')} in this folder would be taken twice"
            text = "\n".join(wording.first_few(taken, _MOST_LINES))
            answer = messages.ask(self._window, title, text, "Keep both", "Replace")
            if answer is None:
                return
            if answer == "Keep both":
                outputs = export.plan(controller.document, folder, avoid=folder.iterdir())
        write = partial(self._write_all, outputs, answer == "Replace")
        controller.edit_queue.submit(
            "Exporting", write, partial(self._report_export, folder, len(outputs))
        )

    def _write_all(
        self, outputs: Sequence[Output], overwrite: bool
    ) -> tuple[int, dict[str, list[str]]]:
        """Write the outputs. Return how many were written, and the file names for each note."""
        written, notes = 0, dict[str, list[str]]()
        for output in outputs:
            try:
                options = stored_save_options(_has_own_quality(output.state.image.picture)).values()
                sentences = output.write(overwrite=overwrite, **options)
                written += 1
            except InputError as error:
                sentences = [f"Not written. {error}"]
            for sentence in sentences:
                notes.setdefault(sentence, []).append(output.path.name)
        return written, notes

    def _report_export(
        self, folder: Path, wanted: int, outcome: tuple[int, dict[str, list[str]]]
    ) -> None:
        """Tell the user how many pictures were exported, and show the notes on them."""
        written, notes = outcome
        share = f"{written} of " if written < wanted else ""
        title = f"Exported {share}{wording.count(wanted, 'picture')} to {folder}"
        self._controller.notified.emit(title)
        if notes:
            lines = [f"{', '.join(names)}: {sentence}" for sentence, names in notes.items()]
            text = "\n\n".join(wording.first_few(lines, _MOST_LINES))
            details = "\n".join(lines) if len(lines) > _MOST_LINES else ""
            messages.show_error(self._window, title, text, details)


def _has_own_quality(picture: Data) -> bool:
    """Return whether saving can keep the source's quality: a JPEG's, or a lossless video's.

    The frames of a folder may be JPEG files.
    """
    if picture.is_stack:
        return source_format(picture) == FOLDER.name or video.is_lossless(picture)
    return has_own_quality(picture)


def _suggested_suffix(image: Image) -> str:
    """Return the file's own suffix if that format saves faithfully, or else an exact one's."""
    picture, suffix = image.picture, suffix_of(export.file_name(image))
    stays_jpeg = suffix in KINDS["JPEG"] and has_own_quality(picture)
    if stays_jpeg or suffix in _FAITHFUL or picture.is_stack or "stack" in picture.origin:
        return suffix
    return exact_suffix(picture.pixels)
