"""Converting the classes of `stored.KEYS` to JSON and back.

The fields' annotations decide and check the types, so a file never names a class.
"""

import enum
import math
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from ctn_gui.document.project_file.stored import KEYS

Blob = NDArray[Any] | bytes

_field_types = cache(typing.get_type_hints)
_NOT_FINITE = ("nan", "inf", "-inf")


def encode(value: Any, store: Callable[[Blob], str]) -> Any:
    """Return a value as JSON data, with each array and byte string replaced by a name.

    `store` takes each array or byte string, and returns the name under which it is kept.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray | bytes):
        return {"$file": store(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if type(value) in KEYS:
        value = {key: getattr(value, field) for key, field in KEYS[type(value)].items()}
    if isinstance(value, Mapping):
        return {key: encode(item, store) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, store) for item in value]
    return value


def decode(kind: Any, data: Any, load: Callable[[str], Blob]) -> Any:
    """Return JSON `data` as an instance of the type `kind`.

    `load` returns the array or byte string of a stored name. Raises TypeError or ValueError if the
    data does not fit the type.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    match data:
        case {"$file": str(name)}:
            data = load(name)
        case {"$float": str(text)} if text in _NOT_FINITE:
            data = float(text)
    if origin in (typing.Union, types.UnionType):
        return _decode_union(arguments, data, load)
    if isinstance(data, dict):
        if origin in KEYS and data.keys() <= KEYS[origin].keys():
            fields, known = {KEYS[origin][key]: data[key] for key in data}, _field_types(origin)
            return origin(**{name: decode(known[name], fields[name], load) for name in fields})
        if origin in (Mapping, dict, Any):
            each = arguments[1] if arguments else Any
            return {key: decode(each, item, load) for key, item in data.items()}
    elif isinstance(data, list):
        if origin is Any:
            return [decode(Any, item, load) for item in data]
        if origin in (tuple, Sequence):
            alike = origin is Sequence or arguments[-1] is ...
            kinds = arguments[:1] * len(data) if alike else arguments
            return tuple(decode(*pair, load) for pair in zip(kinds, data, strict=True))
    elif origin is Any or type(data) is origin:
        return data
    elif origin is Literal:
        if isinstance(data, str) and data in arguments:
            return data
    elif (origin is float and type(data) is int) or isinstance(origin, enum.EnumType):
        return origin(data)
    raise TypeError(f"{type(data).__name__} where {getattr(kind, '__name__', kind)} belongs")


def _decode_union(kinds: tuple[Any, ...], data: Any, load: Callable[[str], Blob]) -> Any:
    """Return JSON `data` as the first of several types that it fits."""
    if type(data) in kinds:
        return data
    *others, last = (kind for kind in kinds if kind is not type(None))
    for kind in others:
        try:
            return decode(kind, data, load)
        except TypeError:
            continue
    return decode(last, data, load)
