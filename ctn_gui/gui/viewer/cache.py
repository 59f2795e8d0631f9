"""The one cache of layers. Pages that show the same pixels share a layer and its drawn tiles.

The document's arrays never change, so they are known by identity. A layer lasts while it is shown.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from weakref import WeakValueDictionary

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray

from ctn_gui.core.areas import Area
from ctn_gui.core.data import Data
from ctn_gui.core.error_map import error_levels
from ctn_gui.core.pixels import Missing, Pixels
from ctn_gui.document.strokes import Marks, Stroke
from ctn_gui.gui.viewer.layers import Layer, MaskLayer, Reader, colour_sampler
from ctn_gui.storage.display import Look

_layers: WeakValueDictionary[Hashable, Layer] = WeakValueDictionary()


def picture(pixels: Pixels, look: Look, alpha: Pixels | None = None) -> Layer:
    return result(pixels, pixels.__getitem__, Data(pixels, alpha), look)


def result(source: object, read: Reader, like: Data, look: Look) -> Layer:
    """What `read` gives of `source`, such as a run, with the size and transparency of `like`."""
    sample, clear = colour_sampler(read, look, like.alpha), like.alpha is not None
    shape = like.pixels.shape
    return _shared(("picture", look), (source, like.alpha), lambda: Layer(shape, sample, clear))


def error(source: object, read: Reader, reference: Pixels, look: Look) -> Layer:
    def sample(box: Area) -> NDArray[np.uint8]:
        levels = error_levels(look.stretched(read(box)), look.stretched(reference[box]))
        return error_colours()[levels]

    return _shared(("error", look), (source, reference), lambda: Layer(reference.shape, sample))


def mask(
    shape: tuple[int, ...],
    missing: Missing | None,
    blank: bool,
    strokes: Sequence[Stroke] = (),
    marks: Marks = "missing",
) -> Layer:
    kind = marks, shape, blank
    return _shared(
        kind, (missing, strokes), lambda: MaskLayer(shape, missing, strokes, blank, marks)
    )


@cache
def error_colours() -> NDArray[np.uint8]:
    return pg.colormap.get("inferno").getLookupTable(nPts=256, alpha=False)


def _shared(kind: Hashable, sources: tuple[object, ...], make: Callable[[], Layer]) -> Layer:
    key = kind, *map(id, sources)
    if (layer := _layers.get(key)) is None:
        _layers[key] = layer = make()
        layer.sources = sources
    return layer
