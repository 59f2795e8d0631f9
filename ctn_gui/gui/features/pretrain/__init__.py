"""Making weights from a folder of pictures."""

from functools import cached_property

from PySide6.QtWidgets import QDialog

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell


class PretrainCommand:
    """The Run menu's entry that opens the pretraining dialog."""

    def __init__(self, controller: Controller, shell: Shell) -> None:
        self._controller, self._parent = controller, shell.dialog_parent
        menu, tip = shell.menus["Run"], "Train a pretrained method's weights on your own pictures."
        menu.addSeparator()
        why = controller.why_no_engine
        self.action = menu.add("Pretr&ain…", tip, self._show_dialog, why, icon="school-outline")

    @cached_property
    def dialog(self) -> QDialog:
        """Return the pretraining dialog, which is made at first use because it needs the engine."""
        from ctn_gui.gui.features.pretrain.dialog import PretrainDialog  # needs the engine

        return PretrainDialog(self._parent, self._controller)

    def _show_dialog(self) -> None:
        """Show the pretraining dialog in front of the window."""
        self.dialog.show()
        self.dialog.raise_()
        self.dialog.activateWindow()
