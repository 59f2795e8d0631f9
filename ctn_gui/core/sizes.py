"""How much memory a record keeps alive."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np


def array_sizes(value: object) -> dict[int, int]:
    """The bytes of each array inside, by its identity, so that a shared one counts once."""
    if isinstance(value, np.ndarray):
        return {id(value): value.nbytes}
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, Mapping):
        value = list(value.values())
    items = value if isinstance(value, tuple | list) else ()
    return {array: size for item in items for array, size in array_sizes(item).items()}
