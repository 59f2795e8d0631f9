"""What the scripts that made the archives share."""

import hashlib
from dataclasses import fields, is_dataclass, replace

import numpy as np


def repeating(array):
    """Return a large array with its first values repeated, so that it packs into little."""
    return np.resize(array.ravel()[:499], array.shape) if array.size > 4096 else array


def small(value):
    """Return a record whose large arrays are `repeating`."""
    if isinstance(value, dict):
        return {key: small(item) for key, item in value.items()}
    if is_dataclass(value):
        return replace(value, **{f.name: small(getattr(value, f.name)) for f in fields(value)})
    return repeating(value) if isinstance(value, np.ndarray) else value


def described(value):
    """Return a record as JSON, with text for each value and a digest for each array."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [described(item) for item in value]
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    return str(value)
