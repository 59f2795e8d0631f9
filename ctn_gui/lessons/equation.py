"""This module typesets a lesson's equation as outlines, which any theme can fill at any size."""

from functools import lru_cache
from typing import TYPE_CHECKING

from ctn_gui.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.path import Path

SIZE = 100  # of the type, in the outlines' units
_LONGEST = 300


@lru_cache(maxsize=64)
def typeset(source: str) -> "Path":
    """Return the glyph outlines of an equation, or raise InputError if it cannot be typeset.

    `source` is the part of TeX that matplotlib's mathtext knows, without dollar signs.
    """
    from matplotlib.font_manager import FontProperties  # slow to import
    from matplotlib.textpath import TextPath

    if len(source) > _LONGEST:
        raise InputError(f"An equation may have {_LONGEST} characters, not {len(source)}.")
    try:
        return TextPath((0, 0), f"${source}$", SIZE, FontProperties(math_fontfamily="cm"))
    except (ValueError, RecursionError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"The equation cannot be typeset. {cause}") from None
