"""The hidden folder beside a large result, in which its finished parts wait to be written.

A part is stored atomically, so whenever the run ends, the folder holds only whole parts. It also
says which input and settings they are from. Processes that share a volume share this folder.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.engine.large.patches import Patch
from ctn_gui.io.atomic import atomic_file, write_bytes

_FORMAT = 1  # of the folder, and of the way in which a stack is cut into parts
_ABOUT, _SUFFIX = "run.json", ".part"
# The end of the refusal to resume, by which the window knows what to offer.
START_AFRESH = "Repeat that run to resume it, or start afresh."


class PartStore:
    """The finished parts of one result, by their numbers."""

    def __init__(self, target: Path) -> None:
        name = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
        self._target, self.folder = target, target.with_name(f".ctn-parts-{name}")

    def begin(self, identity: Mapping[str, str]) -> None:
        """Make the folder, or check that the parts in it have this `identity`.

        Its keys complete "It had another …", and its values differ if those things do.
        """
        identity = {"version of the program": str(_FORMAT), **identity}
        digests = {key: hashlib.sha256(text.encode()).hexdigest() for key, text in identity.items()}
        if self.is_empty:
            self.delete()
            try:
                self.folder.mkdir(0o700)  # the parts may be of a private file
            except OSError as error:
                raise InputError(f"Cannot write {self._target}: {error.strerror}.") from error
            self.note("identity", digests)
            return
        earlier = self.recall("identity") or {}
        if other := [key for key, digest in digests.items() if earlier.get(key) != digest]:
            raise InputError(
                f"An unfinished run for {self._target} had another {other[0]}. {START_AFRESH}"
            )

    @property
    def is_empty(self) -> bool:
        """Whether no part is stored."""
        return not any(self.folder.glob(f"*{_SUFFIX}"))

    def note(self, key: str, value: object) -> None:
        """Store a JSON value that must hold for all the parts."""
        write_bytes(
            self.folder / _ABOUT, json.dumps(self._notes() | {key: value}).encode(), overwrite=True
        )

    def recall(self, key: str) -> Any:
        """Return what `note` has stored under a key, or None."""
        return self._notes().get(key)

    def has(self, number: int) -> bool:
        """Return whether a part is finished."""
        return self._path(number).exists()

    def save(self, number: int, patch: Patch | None) -> None:
        """Store a finished part's patch. None means that nothing has changed in it."""
        with atomic_file(self._path(number), overwrite=True) as file:
            for array in (patch.places, patch.values, patch.changed) if patch else ():
                npy.write_array(file, np.ascontiguousarray(array), version=(1, 0))

    def load(self, number: int) -> Patch | None:
        """Return a finished part's patch, whose values stay in its file until they are used."""
        with self._path(number).open("rb") as file:
            if not file.peek(1):
                return None
            return Patch(_map_next_array(file), _map_next_array(file), _map_next_array(file))

    def forget(self, number: int) -> None:
        """Delete a part that is needed no more."""
        with suppress(OSError):  # Windows keeps a file that is still mapped
            self._path(number).unlink()

    def delete(self) -> None:
        """Delete the folder and all the parts."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _notes(self) -> dict[str, Any]:
        """Return all that `note` has stored."""
        try:
            return dict(json.loads((self.folder / _ABOUT).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    def _path(self, number: int) -> Path:
        """Return the path of a part's file."""
        return self.folder / f"{number}{_SUFFIX}"


def _map_next_array(file: BinaryIO) -> Pixels:
    """Return the .npy array at a file's position as a memory map, and move past it."""
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    start = file.tell()
    array = np.memmap(file, dtype, "r", start, shape)
    file.seek(start + array.nbytes)
    return array
