"""The commands around the Select object tool, and the dialog that fetches its model."""

from functools import cached_property
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.detectors import object_model
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job
from ctn_gui.gui.model.objects import FOLDER_SETTING
from ctn_gui.gui.shell.job_dialog import JobDialog
from ctn_gui.gui.shell.menus import Menu
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.objects import SelectObject
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.viewer.viewer import Viewer
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.file_dialogs import choose_folder

_MEGABYTES = round(object_model.BYTES / 1e6)


class ModelDialog(JobDialog):
    """The dialog that asks before the model is downloaded, or takes a folder that holds it."""

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent, controller, "Model for selecting objects")
        about = (
            "Select object uses Meta's Segment Anything 2.1, which is downloaded once.\n\n"
            f"Size: {_MEGABYTES} MB\n"
            f"Source: huggingface.co/{object_model.REPOSITORY}\n"
            f"Licence: {object_model.LICENCE}\n\n"
            "The model runs on this computer. No picture is sent anywhere."
        )
        ui.relabel(self.start, "Download", "tray-arrow-down")
        ui.describe(self.start, "Download", "Fetch the model from Hugging Face.")
        ui.describe(self.stop, "Stop", "Stop the download.")
        tip = f"Use a folder that holds the model's {' and '.join(object_model.FILES)}."
        self.folder = ui.button("Use a folder…", tip, self._choose_folder, "folder-outline")
        self.arrange(ui.column(ui.label(about, wrap=True)), QWidget(), self.folder)
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.resize(520, 260)

    def ask(self, reason: str = "") -> None:
        """Open the dialog, with the reason why the model cannot be used yet."""
        if not self.isVisible():
            self.state.setText(reason)
            self.bar.set_fraction(0)
            self.show()

    def begin(self) -> None:
        """Start the download."""

        def download(job: Job) -> Path | InputError | None:
            """Return the model's folder, or why it cannot be had, or None if stopped."""
            try:
                return object_model.download(job)
            except InputError as error:
                return error

        self.launch(None, download, self._on_download_ended)
        self.state.setText("Connecting…")

    def why_not_ready(self) -> None:
        """Return None, because a download can always be tried."""

    def show_progress(self) -> None:
        """Show how much has been downloaded."""
        self.bar.set_fraction(share := self.job.progress[0])
        self.state.setText(f"{share * _MEGABYTES:.0f} of {_MEGABYTES} MB")

    def _on_download_ended(self, outcome: Path | InputError | None) -> None:
        """Use the downloaded model, or say why there is none."""
        if isinstance(outcome, Path):
            QSettings().remove(FOLDER_SETTING)
            self.accept()
        else:
            self.bar.set_fraction(0)
            self.state.setText(str(outcome or "The download was stopped."))

    def _choose_folder(self) -> None:
        """Ask for the model's folder, and use it if it has the model's files."""
        if folder := choose_folder(self, "The model's folder"):
            try:
                QSettings().setValue(FOLDER_SETTING, str(object_model.locate(folder)))
            except InputError as error:
                self.state.setText(str(error))
            else:
                self.accept()


class ObjectCommands:
    """It connects the Select object tool to the viewer, to its keys and to the model's dialog."""

    def __init__(
        self, controller: Controller, shell: Shell, viewer: Viewer, tools: Toolbox, menu: Menu
    ) -> None:
        tool = tools.tools[SelectObject.name]
        assert isinstance(tool, SelectObject)
        self._controller, self._shell, self._finder = controller, shell, tool.finder
        self._finder.visible = viewer.visible_box
        self._finder.changed.connect(tools.redraw)
        self._finder.model_needed.connect(lambda reason: self.dialog.ask(reason))
        viewer.camera.changed.connect(self._finder.refresh)
        tools.changed.connect(lambda: self._finder.set_active(tools.tool is tool))

        def why_other_tool() -> str | None:
            """Return a sentence for the user if another tool is in use, or else None."""
            return None if tools.tool is tool else "This is for the Select object tool."

        tip = "Step through the three sizes of the object just marked, or of the outlined one."
        self.next_size = menu.add(
            "Next object si&ze",
            tip,
            lambda: controller.when_idle(tool.next_size),
            why_other_tool,
            keys="Z",
        )
        tools.changed.connect(lambda: ui.disable(self.next_size, why_other_tool()))
        tip = "Download the model that selects objects, or name its folder."
        self.model = menu.add("Object model…", tip, lambda: self.dialog.ask())

    @cached_property
    def dialog(self) -> ModelDialog:
        """Return the model's dialog, which is made at first use for a quicker start."""
        dialog = ModelDialog(self._shell.dialog_parent, self._controller)
        dialog.accepted.connect(self._finder.retry)
        return dialog
