"""These functions format numbers, shapes and symbols for the labels of a figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def format_number(value: float, digits: int = 3) -> str:
    """Format a number to `digits` significant digits, with a true minus sign.

    Below 100,000, all the digits before the point are kept.
    """
    digits = digits if abs(value) >= 1e5 else max(digits, len(f"{abs(value):.0f}"))
    return f"{value + 0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("-", "−")


def format_numbers(values: Any) -> str:
    """Format a number or an array as a comma-separated list, to five significant digits."""
    return ", ".join(format_number(value, 5) for value in np.atleast_1d(values))


def subscript(letter: str, index: int) -> str:
    """Return a letter with `index + 1` as its subscript, such as G₁ for index 0."""
    return letter + str(index + 1).translate(_SUBSCRIPTS)


def format_shape(shape: Sequence[int]) -> str:
    """Format an array's shape, such as "8×4×8"."""
    return "×".join(map(str, shape))
