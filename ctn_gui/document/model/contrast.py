"""The values that show as black and white. They belong to the view, and change no picture."""

import math
from collections.abc import Mapping

from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import either, find_voids
from ctn_gui.core.data.planes import Plane
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.io.display import DisplayTransform, Levels, percentile_levels

# An automatic range stays until an edit moves one of its ends by this share of it.
_SLACK = 0.1


class Contrast:
    """One range for each picture, shared by its input, its truth and all its runs."""

    def __init__(self, chosen: Mapping[str, Levels] | None = None) -> None:
        # The limits set by hand, by the id of their image. A project file may hold unusable ones.
        self.chosen = {
            id: (black, white)
            for id, (black, white) in (chosen or {}).items()
            if -math.inf < black < white < math.inf
        }
        self._automatic: dict[object, Levels] = {}
        self._slices: dict[object, tuple[str, Levels]] = {}  # with the revision that was measured

    def look(self, image: Image, sight: SliceSettings | None = None) -> DisplayTransform:
        chosen, icc = self.chosen.get(image.id), image.picture.icc
        if sight is None or not image.picture.is_stack:
            return DisplayTransform(icc, chosen or self.automatic(image))
        planes, channels = PlaneSlicer(image.picture, sight).planes, list[Levels]()
        if sight.own_levels and sight.mix and not chosen:
            channels = [self._of_slice(image, plane) for plane in planes]
        levels = chosen or self.automatic(image, sight)
        return DisplayTransform(icc, levels, tuple(channels), sight.colour_map)

    def automatic(self, image: Image, sight: SliceSettings | None = None) -> Levels:
        if sight and sight.own_levels:
            planes = PlaneSlicer(image.picture, sight).planes
            blacks, whites = zip(*(self._of_slice(image, each) for each in planes), strict=True)
            return min(blacks), max(whites)
        return self._steady(image.id, image.levels)

    def _of_slice(self, image: Image, plane: Plane) -> Levels:
        """One that is lost or even has those of the whole stack."""
        stack, key = image.picture, (image.id, plane.key)
        if key not in self._slices or self._slices[key][0] != image.revision:
            values = plane.cut(stack, stack.pixels)
            unknown = None if image.experiment else image.missing
            unknown = either(unknown, stack.void_mask)
            known = sample(values, None if unknown is None else plane.cut(stack, unknown))
            if (voids := find_voids(known, stack.no_data)) is not None:
                known = known[~voids]
            self._slices[key] = image.revision, percentile_levels(known) or image.levels
        return self._steady(key, self._slices[key][1])

    def _steady(self, key: object, measured: Levels) -> Levels:
        """So that the picture does not flicker with each stroke."""
        (black, white), kept = measured, self._automatic.setdefault(key, measured)
        if max(abs(kept[0] - black), abs(kept[1] - white)) > _SLACK * (white - black):
            self._automatic[key] = measured
        return self._automatic[key]

    def is_chosen(self, image: Image) -> bool:
        return image.id in self.chosen

    def choose(self, image: Image, levels: Levels | None) -> None:
        """None goes back to the automatic range."""
        if levels is None:
            self.chosen.pop(image.id, None)
        else:
            self.chosen[image.id] = levels

    def applies(self, image: Image) -> bool:
        """Whether it is worth a control: for measurements, and not for ordinary photographs."""
        pixels = image.picture.pixels
        deep_grey = pixels.itemsize > 1 and pixels.shape[-1] == 1
        if image.picture.is_stack and image.picture.axes[-1] != COLOUR:
            return True
        return image.picture.is_measurement or deep_grey or self.look(image).stretches(pixels)
