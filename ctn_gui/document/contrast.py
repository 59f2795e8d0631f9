"""The values that show as black and white. They belong to the view, and change no picture."""

from ctn_gui.core.data import COLOUR
from ctn_gui.document.model import Image
from ctn_gui.storage.display import Levels, Look

# An automatic range stays until an edit moves one of its ends by this share of it.
_SLACK = 0.1


class Contrast:
    """One range for each picture, shared by its input, its truth and all its runs."""

    def __init__(self) -> None:
        self._chosen: dict[str, Levels] = {}
        self._automatic: dict[str, Levels] = {}

    def look(self, image: Image) -> Look:
        levels = self._chosen.get(image.id) or self.automatic(image)
        return Look(image.picture.icc, levels)

    def automatic(self, image: Image) -> Levels:
        """Steady, so that the picture does not flicker with each stroke."""
        black, white = measured = image.levels
        kept = self._automatic.setdefault(image.id, measured)
        if max(abs(kept[0] - black), abs(kept[1] - white)) > _SLACK * (white - black):
            self._automatic[image.id] = measured
        return self._automatic[image.id]

    def is_chosen(self, image: Image) -> bool:
        return image.id in self._chosen

    def choose(self, image: Image, levels: Levels | None) -> None:
        """None goes back to the automatic range."""
        if levels is None:
            self._chosen.pop(image.id, None)
        else:
            self._chosen[image.id] = levels

    def applies(self, image: Image) -> bool:
        """Whether it is worth a control: for measurements, and not for ordinary photographs."""
        pixels = image.picture.pixels
        deep_grey = pixels.itemsize > 1 and pixels.shape[2] == 1
        if image.picture.is_stack and image.picture.axes[-1] != COLOUR:
            return True
        return pixels.dtype.kind == "f" or deep_grey or self.look(image).stretches(pixels)
