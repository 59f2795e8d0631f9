"""Measuring how much memory a record keeps alive."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np


def array_sizes(value: object) -> dict[int, int]:
    """Return the bytes of each array nested in `value`, by its id, so a shared one counts once."""
    sizes, waiting = {}, [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, np.ndarray):
            sizes[id(item)] = item.nbytes
        elif isinstance(item, tuple | list):
            waiting += item
        elif is_dataclass(item):
            waiting += [getattr(item, field.name) for field in fields(item)]
        elif isinstance(item, Mapping):
            waiting += item.values()
    return sizes
