"""A list of the document's pictures, for a page that has put the Images panel away."""

from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets.controls import Chooser


class PictureChooser(Chooser):
    """A drop-down list that selects one of the document's images."""

    def __init__(self, controller: Controller) -> None:
        super().__init__("Picture", "The picture to work on. File ▸ Open adds more.", narrow=True)
        self._controller = controller
        self.setPlaceholderText("No picture")
        self.chosen.connect(self._select_image)
        controller.changed.connect(self._refresh)
        self._refresh()

    def _select_image(self, id: str) -> None:
        """Select the image with this id in the controller."""
        if image := self._controller.document.image(id):
            self._controller.select(image)

    def _refresh(self) -> None:
        """List the document's images, with the shown one as the current entry."""
        image, images = self._controller.image, self._controller.document.images
        self.set_entries({each.id: each.name for each in images}, image.id if image else None)
