"""A list of the document's pictures, for a page that has put the Images panel away."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.forms import WheelGuard


class PictureChoice(QComboBox):
    def __init__(self, controller: Controller) -> None:
        super().__init__(placeholderText="No picture")
        self._controller = controller
        self._listed: list[tuple[str, str]] = []
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.installEventFilter(WheelGuard(self))
        ui.describe(self, "Picture", "The picture to work on. File ▸ Open adds more.")
        self.activated.connect(self._choose)
        controller.changed.connect(self._refresh)

    def _choose(self) -> None:
        if image := self._controller.document.image(self.currentData()):
            self._controller.select(image)

    def _refresh(self) -> None:
        image, images = self._controller.image, self._controller.document.images
        if (listed := [(each.name, each.id) for each in images]) != self._listed:
            self._listed = listed
            self.clear()
            for name, id in listed:
                self.addItem(name, id)
        self.setCurrentIndex(self.findData(image.id) if image else -1)
