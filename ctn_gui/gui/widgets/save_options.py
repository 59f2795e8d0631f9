"""The quality of lossy files and whether the location is kept: asked for, and remembered."""

import math

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QSpinBox, QWidget

from ctn_gui.core.data.data import Data
from ctn_gui.core.options import AUTO
from ctn_gui.gui.widgets import ui
from ctn_gui.io.formats.pictures.pillow import DEFAULT_QUALITY
from ctn_gui.io.registry import PICTURE_FORMATS, STACK_FORMATS
from ctn_gui.io.save_options import SaveOptions

_LOCATION = SaveOptions.options()["no_location"]


def stored_save_options(own_quality: bool = False) -> SaveOptions:
    """Return the save options that the user last chose.

    `own_quality` says that the picture has a quality of its own, which may be kept.
    """
    keep = own_quality and _stored_number("keep_quality", True)
    quality = AUTO if keep else min(100, max(1, _stored_number("quality", DEFAULT_QUALITY)))
    return SaveOptions.from_values(
        {"quality": quality, "no_location": bool(_stored_number("no_location", False))}
    )


def kinds_for(data: Data) -> dict[str, tuple[str, ...]]:
    """Return the formats that this data can be saved in, with the suffixes of each."""
    flat = math.prod(data.further_axes.values()) == 1
    kinds = {each.name: each.suffixes for each in PICTURE_FORMATS if flat}
    for each in STACK_FORMATS if data.is_stack or "stack" in data.origin else ():
        kinds[each.name] = tuple(dict.fromkeys((*kinds.get(each.name, ()), *each.suffixes)))
    return kinds if flat else {**kinds, "Folder of frames": ("",)}


class SaveOptionsDialog(QDialog):
    """A dialog that asks for the quality and about the location, where those apply."""

    def __init__(
        self, parent: QWidget, *, lossy: bool = True, own: bool = True, located: bool = True
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save options")
        self.setMinimumWidth(360)
        tip = "From JPEG to JPEG, keep untouched blocks, and choose a quality that fits the rest."
        self.keep = ui.check_box("A JPEG keeps its own quality", tip)
        self.keep.setChecked(bool(_stored_number("keep_quality", True)))
        tip = "For JPEG, AVIF and video. Higher is closer to the picture, and a larger file."
        self.quality = ui.describe(QSpinBox(minimum=1, maximum=100), "Quality", tip)
        slider = ui.slider("Quality", tip, 100, self.quality.setValue)
        slider.setMinimumWidth(160)
        self.quality.valueChanged.connect(slider.setValue)
        self.quality.setValue(int(stored_save_options().quality))
        self.no_location = ui.check_box(_LOCATION.label, _LOCATION.help)
        self.no_location.setChecked(stored_save_options().no_location)
        buttons = QDialogButtonBox.StandardButton
        box = QDialogButtonBox(buttons.Ok | buttons.Cancel)
        box.accepted.connect(self.accept)
        box.rejected.connect(self.reject)
        note = ui.label("JPEG, AVIF and most video are lossy. PNG and TIFF are exact.", "muted")
        quality = ui.holder(ui.column(ui.row(ui.label("Quality"), slider, self.quality), note))
        self.setLayout(ui.column(quality, self.keep, self.no_location, box, margin=12, spacing=10))
        for part, shown in ((quality, lossy), (self.keep, own), (self.no_location, located)):
            part.setVisible(shown)

    def accept(self) -> None:
        """Store the chosen options in the settings, and close the dialog."""
        QSettings().setValue("saving/quality", self.quality.value())
        QSettings().setValue("saving/keep_quality", int(self.keep.isChecked()))
        QSettings().setValue("saving/no_location", int(self.no_location.isChecked()))
        super().accept()

    def ask(self) -> bool:
        """Show the dialog modally, and return whether the user pressed OK."""
        agreed = self.exec()
        self.deleteLater()
        return bool(agreed)


def _stored_number(name: str, default: int) -> int:
    """Return a stored save setting as an integer, or `default` if there is none."""
    value = QSettings().value(f"saving/{name}", int(default), int)
    assert isinstance(value, int)
    return value
