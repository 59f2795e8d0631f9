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


def picture(pixels: Pixels, display: DisplayTransform, slicer: PlaneSlicer | None = None) -> Layer:
    return result(pixels, pixels.__getitem__, slicer or PlaneSlicer(Data(pixels)), display)


def result(source: object, read: Reader, slicer: PlaneSlicer, display: DisplayTransform) -> Layer:
    """What `read` gives of `source`, such as a run, with the transparency of the lens's data."""

    def make() -> Layer:
        alpha = slicer.alpha
        return Layer(
            slicer.shape, colour_sampler(slicer.reader(read), display, alpha), alpha is not None
        )

    return _shared(("picture", display, slicer.key), (source, slicer.data.alpha), make)


def error(
    source: object, read: Reader, reference: Pixels, slicer: PlaneSlicer, display: DisplayTransform
) -> Layer:
    ours, theirs = slicer.reader(read), slicer.reader(reference.__getitem__)

    def sample(box: Box) -> NDArray[np.uint8]:
        levels = error_levels(display.stretch(ours(box)), display.stretch(theirs(box)))
        return error_colours()[levels]

    kind = "error", display, slicer.key
    return _shared(kind, (source, reference), lambda: Layer(slicer.shape, sample))


def mask(
    slicer: PlaneSlicer,
    missing: Missing | None,
    blank: bool,
    strokes: Sequence[Stroke] = (),
    marks: Marks = "missing",
) -> Layer:
    def make() -> Layer:
        planes = slicer.planes if slicer.data.is_stack else ()
        return MaskLayer(slicer.shape, slicer.slice_mask(missing), strokes, blank, marks, planes)

    return _shared((marks, slicer.shape, blank, slicer.key), (missing, strokes), make)


@cache
def error_colours() -> NDArray[np.uint8]:
    return pg.colormap.get("inferno").getLookupTable(nPts=256, alpha=False)


def _shared(kind: Hashable, sources: tuple[object, ...], make: Callable[[], Layer]) -> Layer:
    key = kind, *map(id, sources)
    if (layer := _layers.get(key)) is None:
        _layers[key] = layer = make()
        layer.sources = sources
    return layer
