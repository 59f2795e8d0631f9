"""An image of the document as the subject of a study."""

from collections.abc import Mapping

from ctn_gui.core.data.data import Data
from ctn_gui.core.options import Value
from ctn_gui.core.task import Task
from ctn_gui.document.edits.damage import apply_damage
from ctn_gui.document.model.document import Image


class ImageSubject:
    """An adapter that gives a study the tasks of one image of the document."""

    def __init__(self, image: Image) -> None:
        self.name = image.name
        self.image = image  # with the damage of the latest task, for that task's runs to keep

    def clean(self) -> Data:
        """Return the image's pixels as they were opened, without damage."""
        return Data(self.image.original, axes=self.image.picture.axes)

    def task(self, levels: Mapping[str, Value]) -> Task:
        """Return the image's task, with an experiment's damage set to a sweep's `levels`."""
        if not self.image.experiment:  # a seed has no damage to draw anew
            return self.image.task()
        self.image = apply_damage(self.image, self.image.damage.at(levels))
        return self.image.task()
