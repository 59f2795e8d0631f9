"""The journal of a batch that writes among its own inputs, so that resuming does nothing twice.

Each result has a record in a hidden folder beside it, from the start of the batch until all of
it has succeeded. The record is written before the file is replaced and names the old content, so
it tells the truth whenever the batch is killed.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch import naming
from ctn_gui.io.atomic import remove_abandoned, write_bytes

FOLDER = ".ctn-batch"


@dataclass(frozen=True)
class Record:
    """The journal's entry for one result."""

    source: str  # the name of the file that the result is made from
    repair: str  # equal for repairs that must not be made twice
    before: str  # digests of the file under the result's name
    after: str | None = None


def begin(target: Path) -> None:
    """Note that `target` is to be written."""
    # If this fails, so will writing the result, with a better message.
    with suppress(OSError):
        _path(target).parent.mkdir(exist_ok=True)
        _path(target).touch()


def is_begun(target: Path) -> bool:
    """Tell whether an unfinished batch has set out to write `target`."""
    return _path(target).exists()


def record_of(target: Path) -> Record | None:
    """Return the record for `target`, or None if its result was not yet about to be written."""
    try:
        return Record(**json.loads(_path(target).read_bytes()))
    except (OSError, TypeError, ValueError):
        return None


@contextmanager
def recording(source: Path, target: Path, repair: str) -> Iterator[None]:
    """Record the digests of `target` before and after the enclosed code writes it."""
    record = Record(source.name, repair, digest(target))
    _write(target, record)
    try:
        yield
    except InputError:
        _path(target).write_bytes(b"")
        raise
    _write(target, replace(record, after=digest(target)))


def forget(targets: Iterable[Path]) -> None:
    """Delete the records for these targets, and their folders if nothing else is in them."""
    paths = list(map(_path, targets))
    for path in paths:
        with suppress(OSError):
            path.unlink()
    for folder in {path.parent for path in paths}:
        remove_abandoned(folder)
        with suppress(OSError):  # another batch's records are in it
            folder.rmdir()


def digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, or "" if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _write(target: Path, record: Record) -> None:
    """Store the record for `target`, atomically."""
    write_bytes(_path(target), json.dumps(asdict(record)).encode(), overwrite=True)


def _path(target: Path) -> Path:
    """Return the path of the record for `target`."""
    real = Path(naming.identity(target))
    name = hashlib.sha256(real.name.encode(errors="surrogatepass")).hexdigest()[:32]
    return real.parent / FOLDER / name
