"""The one cache of layers. Pages that show the same pixels share a layer and its drawn tiles.

The document's arrays never change, so they are known by identity. A layer lasts while it is shown.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from weakref import WeakValueDictionary

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.error_map import error_levels
from ctn_gui.core.geometry.box import Box
from ctn_gui.document.edits.strokes import Marks, Stroke
from ctn_gui.document.model.slicing import PlaneSlicer
from ctn_gui.gui.viewer.layers import Layer, MaskLayer, Reader, colour_sampler
from ctn_gui.io.display import DisplayTransform

_layers: WeakValueDictionary[Hashable, Layer] = WeakValueDictionary()


def picture_layer(
    pixels: Pixels, display: DisplayTransform, slicer: PlaneSlicer | None = None
) -> Layer:
    """Return the shared layer that shows an array, or its slice in view."""
    return result_layer(pixels, pixels.__getitem__, slicer or PlaneSlicer(Data(pixels)), display)


def result_layer(
    source: object, read: Reader, slicer: PlaneSlicer, display: DisplayTransform
) -> Layer:
    """Return the shared layer of the pixels that `read` gives of `source`, such as a run.

    The layer has the transparency of the slicer's data.
    """

    def make() -> Layer:
        """Build the layer of the result's colours."""
        alpha = slicer.alpha
        return Layer(
            slicer.shape, colour_sampler(slicer.reader(read), display, alpha), alpha is not None
        )

    return _get_or_make(("picture", display, slicer.key), (source, slicer.data.alpha), make)


def error_layer(
    source: object, read: Reader, reference: Pixels, slicer: PlaneSlicer, display: DisplayTransform
) -> Layer:
    """Return the shared layer that colours the difference between a result and `reference`."""
    ours, theirs = slicer.reader(read), slicer.reader(reference.__getitem__)

    def sample(box: Box) -> NDArray[np.uint8]:
        """Return the error map's colours for a box."""
        levels = error_levels(display.stretch(ours(box)), display.stretch(theirs(box)))
        return error_colours()[levels]

    kind = "error", display, slicer.key
    return _get_or_make(kind, (source, reference), lambda: Layer(slicer.shape, sample))


def mask_layer(
    slicer: PlaneSlicer,
    missing: Missing | None,
    blank: bool,
    strokes: Sequence[Stroke] = (),
    marks: Marks = "missing",
) -> Layer:
    """Return the shared layer that tints or blanks a mask, with the strokes in progress."""

    def make() -> Layer:
        """Build the layer of the mask in the planes in view."""
        planes = slicer.planes if slicer.data.is_stack else ()
        return MaskLayer(slicer.shape, slicer.slice_mask(missing), strokes, blank, marks, planes)

    return _get_or_make((marks, slicer.shape, blank, slicer.key), (missing, strokes), make)


@cache
def error_colours() -> NDArray[np.uint8]:
    """Return the error map's colour table, as 256 × 3 bytes."""
    return pg.colormap.get("inferno").getLookupTable(nPts=256, alpha=False)


def _get_or_make(kind: Hashable, sources: tuple[object, ...], make: Callable[[], Layer]) -> Layer:
    """Return the cached layer of this kind and these very sources, or make and cache it."""
    key = kind, *map(id, sources)
    if (layer := _layers.get(key)) is None:
        _layers[key] = layer = make()
        layer.sources = sources
    return layer
