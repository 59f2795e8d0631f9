"""CTN Workbench. The names below are the public API (docs/api.md), loaded when first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctn_gui.api import (
        complete,
        decompose,
        estimate_sigma,
        experiment,
        find_dust,
        make_mask,
        restore,
        restore_file,
        score,
        select_object,
    )
    from ctn_gui.core.errors import InputError
    from ctn_gui.core.records import Watcher
    from ctn_gui.io.masks.files import read_mask
    from ctn_gui.io.reading import read_image, read_stack
    from ctn_gui.io.writing import write_image, write_stack

__all__ = [
    "InputError",
    "Watcher",
    "complete",
    "decompose",
    "estimate_sigma",
    "experiment",
    "find_dust",
    "make_mask",
    "read_image",
    "read_mask",
    "read_stack",
    "restore",
    "restore_file",
    "score",
    "select_object",
    "write_image",
    "write_stack",
]

_HOMES = {
    "InputError": "core.errors",
    "Watcher": "core.records",
    "read_image": "io.reading",
    "write_image": "io.writing",
    "read_mask": "io.masks.files",
    "read_stack": "io.reading",
    "write_stack": "io.writing",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
