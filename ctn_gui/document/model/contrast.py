"""Contrast limits: the values that show as black and white. They change only the view."""

import math
from collections.abc import Mapping

from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import find_voids, mask_union
from ctn_gui.core.data.planes import Plane
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.io.display import DisplayTransform, Levels, percentile_levels

# An automatic range stays until an edit moves one of its ends by this share of it.
_SLACK = 0.1


class Contrast:
    """The contrast limits of a document's images, automatic or set by hand.

    An image has one pair of limits, which its input, its truth and all its runs share.
    """

    def __init__(self, chosen: Mapping[str, Levels] | None = None) -> None:
        # The limits set by hand, by the id of their image. A project file may hold unusable ones.
        self.chosen = {
            id: (black, white)
            for id, (black, white) in (chosen or {}).items()
            if -math.inf < black < white < math.inf
        }
        self._automatic: dict[object, Levels] = {}
        self._slices: dict[object, tuple[str, Levels]] = {}  # with the revision that was measured

    def display_transform(
        self, image: Image, slice_settings: SliceSettings | None = None
    ) -> DisplayTransform:
        """Return the profile, contrast limits and colour map with which to show an image."""
        chosen, icc = self.chosen.get(image.id), image.picture.icc
        if slice_settings is None or not image.picture.is_stack:
            return DisplayTransform(icc, chosen or self.automatic_limits(image))
        planes, channels = PlaneSlicer(image.picture, slice_settings).planes, list[Levels]()
        if slice_settings.own_levels and slice_settings.mix and not chosen:
            channels = [self._slice_limits(image, plane) for plane in planes]
        levels = chosen or self.automatic_limits(image, slice_settings)
        return DisplayTransform(icc, levels, tuple(channels), slice_settings.colour_map)

    def automatic_limits(self, image: Image, slice_settings: SliceSettings | None = None) -> Levels:
        """Return the limits measured from the image, or from its slices in view if so set."""
        if slice_settings and slice_settings.own_levels:
            planes = PlaneSlicer(image.picture, slice_settings).planes
            blacks, whites = zip(*(self._slice_limits(image, each) for each in planes), strict=True)
            return min(blacks), max(whites)
        return self._stabilise(image.id, image.levels)

    def _slice_limits(self, image: Image, plane: Plane) -> Levels:
        """Return one slice's contrast limits, or the stack's if it is missing or constant."""
        stack, key = image.picture, (image.id, image.first_slice, plane.key)
        if key not in self._slices or self._slices[key][0] != image.revision:
            values = plane.cut(stack, stack.pixels)
            unknown = None if image.experiment else image.missing
            unknown = mask_union(unknown, stack.void_mask)
            known = sample(values, None if unknown is None else plane.cut(stack, unknown))
            if (voids := find_voids(known, stack.no_data)) is not None:
                known = known[~voids]
            self._slices[key] = image.revision, percentile_levels(known) or image.levels
        return self._stabilise(key, self._slices[key][1])

    def _stabilise(self, key: object, measured: Levels) -> Levels:
        """Return the limits last used for `key`, unless the measured ones differ much.

        This keeps the picture from flickering with each stroke.
        """
        (black, white), kept = measured, self._automatic.setdefault(key, measured)
        if max(abs(kept[0] - black), abs(kept[1] - white)) > _SLACK * (white - black):
            self._automatic[key] = measured
        return self._automatic[key]

    def is_manual(self, image: Image) -> bool:
        """Return whether the user has set this image's limits by hand."""
        return image.id in self.chosen

    def set_limits(self, image: Image, levels: Levels | None) -> None:
        """Set an image's limits by hand, or go back to the automatic limits with None."""
        if levels is None:
            self.chosen.pop(image.id, None)
        else:
            self.chosen[image.id] = levels

    def needs_control(self, image: Image) -> bool:
        """Return whether an image needs a contrast control: measurements do, photos do not."""
        pixels = image.picture.pixels
        deep_grey = pixels.itemsize > 1 and pixels.shape[-1] == 1
        if image.picture.is_stack and image.picture.axes[-1] != COLOUR:
            return True
        return (
            image.picture.is_measurement
            or deep_grey
            or self.display_transform(image).stretches(pixels)
        )
