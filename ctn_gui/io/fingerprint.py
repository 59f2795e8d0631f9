"""Telling whether a large file is still the same, without reading all of it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_PLACES, _BYTES = 16, 1 << 14


@dataclass(frozen=True)
class Fingerprint:
    """A file's size and time of change, and a digest of a few places from all over it."""

    size: int
    changed: int  # in nanoseconds
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """Return a file's fingerprint, or raise an OSError."""
        status, digest = path.stat(), hashlib.sha256()
        with path.open("rb") as file:
            for place in range(_PLACES):
                file.seek(max(0, status.st_size - _BYTES) * place // (_PLACES - 1))
                digest.update(file.read(_BYTES))
        return cls(status.st_size, status.st_mtime_ns, digest.hexdigest())

    def looks_like(self, other: "Fingerprint") -> bool:
        """Return whether the other file may be a copy of this one, whatever its time of change."""
        return (self.size, self.digest) == (other.size, other.digest)
