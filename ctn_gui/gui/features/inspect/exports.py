"""Saving a view, the weights, or the replay."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.timeline import why_no_replay
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.inspection import export

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


class Exports(QObject):
    def __init__(self, window: "MainWindow", inspector: Inspector, menu: QMenu) -> None:
        super().__init__(window)
        self._window, self._inspector = window, inspector
        self.jobs = Background(self)
        self.actions = self.view, self.weights, self.replay = [
            window.add_action(menu, text, tip, slot)
            for text, tip, slot in (
                ("Export the view…", "Save the Inspect page's view as a PNG.", self._save_view),
                ("Export weights and cores…", "Save them as a NumPy archive.", self._save_weights),
                ("Export the replay…", "Save it as a GIF or WebP animation.", self._save_replay),
            )
        ]
        inspector.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        controller = self._inspector.controller
        shown = controller.live or (controller.run and controller.run.result)
        ui.disable(self.view, None if controller.image else "Open a picture first.")
        no_cores = "Run a method that has cores first."
        ui.disable(self.weights, None if shown and shown.internals else no_cores)
        ui.disable(self.replay, why_no_replay(self._inspector))

    def _save_view(self) -> None:
        snapshot, choices = self._inspector.snapshot, self._inspector.choices
        if snapshot:
            self._save(
                "Export the view",
                f"{choices.view}.png",
                {"PNG": (".png",)},
                lambda path: export.write_view(path, snapshot, choices, overwrite=True),
            )

    def _save_weights(self) -> None:
        if snapshot := self._inspector.snapshot:
            self._save(
                "Export weights and cores",
                "weights.npz" if snapshot.step is None else f"weights-step-{snapshot.step}.npz",
                {"NumPy archive": (".npz",)},
                lambda path: export.write_weights(path, snapshot, overwrite=True),
            )

    def _save_replay(self) -> None:
        inspector, closing = self._inspector, self.jobs.closing
        if result := inspector.result():
            moments, choices = [*inspector.moments, result], inspector.choices
            self._save(
                "Export the replay",
                "replay.gif",
                {"GIF": (".gif",), "WebP": (".webp",)},
                lambda path: export.write_animation(
                    path, moments, choices, overwrite=True, abandoned=closing.is_set
                ),
            )

    def _save(
        self, title: str, ending: str, kinds: dict[str, tuple[str]], write: Callable[[Path], None]
    ) -> None:
        """The dialog asks before a file is replaced."""
        image, status = self._inspector.controller.image, self._window.status
        suggestion = f"{PurePath(image.name).stem}-{ending}" if image else ending
        if path := messages.choose_destination(self._window, title, suggestion, kinds):
            status.showMessage(f"Saving {path.name}…")

            def failed(error: Exception) -> None:
                status.clearMessage()
                self._inspector.controller.report(title, error)

            self.jobs.submit(
                title,
                lambda: write(path),
                lambda _: status.showMessage(f"Saved {path.name}", 5000),
                failed,
            )
