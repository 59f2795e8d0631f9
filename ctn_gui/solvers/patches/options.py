"""The options that the patch methods share with their pretraining."""

from typing import Any

from ctn_gui.core.options import option

PATCH_SIZES = (2, 4, 8, 16)
MAX_RANK, MAX_WIDTH = 16, 128


def patch_size_option() -> Any:
    """Declare the field `patch_size`."""
    text = "Side in pixels of the patches, each of which gets a small ring."
    return option(4, text, choices=PATCH_SIZES, advanced=False)


def width_option(default: int) -> Any:
    """Declare the field `width`, the number of units in each network's first layer."""
    text = "Units in the first layer of each of Patch CTN's networks; each learns one filter."
    return option(default, text, low=1, high=MAX_WIDTH, advanced=False)
