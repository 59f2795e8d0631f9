"""Finding dust, hair, scratches and cracks."""

from functools import partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from ctn_gui.core.damage.selection import DustMap, DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.data.planes import pixel_mask_shape, planes
from ctn_gui.core.geometry.grid import GRID
from ctn_gui.core.geometry.tiling import cheapest_tiles, tiles_with_margin
from ctn_gui.core.records import Watcher
from ctn_gui.detectors.dust_marks import score_marks
from ctn_gui.detectors.dust_network import DustNetwork
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.weights import load_network
from ctn_gui.tensor import devices

_SIDE, _SMALL_SIDE, _MARGIN = 768, 160, 32
# Only pixels above this logit in the first view get a second. Fainter ones are seldom marked.
_POSSIBLE = 0.75
# A hot pixel exceeds all its neighbours by this many levels, and by this many times their range.
_HOT_LEAP, _HOT_RATIO = 64, 4
_HOT_LOGIT = 7


def find_dust(
    picture: Data, search: DustSearch, device: str = "auto", watcher: Watcher | None = None
) -> Missing:
    """Return a mask of the damage. In a stack, each slice is searched on its own."""
    if picture.is_stack:
        found = [
            find_dust(plane.picture(picture), search, device, watcher) for plane in planes(picture)
        ]
        return np.dstack(found).reshape(pixel_mask_shape(picture))
    return dust_map(picture, search.reduction, watcher, device).marks(search)


@devices.computing()
def dust_map(
    picture: Data, reduction: int = 1, watcher: Watcher | None = None, device: str = "auto"
) -> DustMap:
    """Score how surely each pixel of a picture is dust or a scratch.

    With a `reduction`, the picture is searched at that fraction of its size, which finds wider
    marks.
    """
    watcher = watcher or Watcher()
    height, width = picture.pixels.shape[:2]
    pixels, look = picture.pixels[::reduction, ::reduction], DisplayTransform.of(picture)
    logits = np.full((2, *pixels.shape[:2]), DustMap.NONE, np.int8)
    grey = np.zeros(pixels.shape[:2], np.uint8)
    todo = tiles_with_margin(np.broadcast_to(True, pixels.shape), _SIDE, _MARGIN)
    for done, patch in enumerate(todo):
        watcher.advance(done / len(todo), "Looking for dust")
        if not watcher.proceed():
            break
        shown = look.colours(pixels[patch.outer])
        found = devices.computed_on(device, partial(_logits, shown))
        found[0][_hot_pixels(shown)] = _HOT_LOGIT * DustMap.STEPS
        logits[:, *patch.inner] = found[:, *patch.crop]
        grey[patch.inner] = cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)[patch.crop]
    scores = score_marks(logits, grey)
    if reduction > 1:
        scores = scores.repeat(reduction, 1).repeat(reduction, 2)[:, :height, :width]
    if (ignored := picture.ignored()) is not None:
        scores[:, ignored.any(axis=2)] = DustMap.NONE
    return DustMap(scores)


@torch.no_grad()
def _logits(shown: NDArray[np.uint8], device: torch.device) -> NDArray[np.int8]:
    """Return the logits of light and of dark damage, 2 × H × W, in `DustMap.STEPS`.

    Around possible damage they are the mean of two views, since a false alarm seldom shows both
    upright and upside down.
    """
    network = load_network(DustNetwork, "dust", device)
    upright = torch.tensor(shown).to(device).permute(2, 0, 1)[None].contiguous() / 255

    def score_view(view: torch.Tensor, shift: int) -> torch.Tensor:
        """Return one view's logits, with the view moved by `shift` pixels on the network's grid."""
        height, width = view.shape[2:]
        padding = shift, -(width + shift) % GRID, shift, -(height + shift) % GRID
        padded = network(F.pad(view, padding, mode="replicate"))
        return padded[0, :, shift : shift + height, shift : shift + width]

    logits = score_view(upright, 0)
    possible = (logits.amax(0) > _POSSIBLE).cpu().numpy()[..., None]
    for tile in cheapest_tiles(possible, (_SIDE + 2 * _MARGIN, _SMALL_SIDE), _MARGIN):
        turned = score_view(upright[:, :, *tile.outer].flip(2, 3), 3).flip(1, 2)
        logits[:, *tile.inner].lerp_(turned[:, *tile.crop], 0.5)
    return logits.mul_(DustMap.STEPS).clamp_(DustMap.NONE, 127).to(torch.int8).cpu().numpy()


def _hot_pixels(shown: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Return the H × W pixels in which a channel stands far above eight neighbours that are alike.

    A lens spreads a star or a glint over its neighbours, so only a sensor makes such a value. The
    network, which works at half the picture's size, is never sure of a single pixel.
    """
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    highest, lowest = cv2.dilate(shown, ring), cv2.erode(shown, ring)
    leap = cv2.subtract(shown, highest)
    hot = (leap > _HOT_LEAP) & (leap // _HOT_RATIO > highest - lowest)
    found: NDArray[np.bool_] = hot[..., 0] | hot[..., 1] | hot[..., 2]
    return found
