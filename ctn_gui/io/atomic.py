"""Atomic writes, which either finish or leave the old file whole."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from ctn_gui.core.errors import InputError

# A temporary file is named after its writer, so that others can tell when it is abandoned.
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_TEMPORARY = re.compile(r"\.ctn-[0-9a-f]{12}(?:-([0-9a-f]{8})-(\d{1,10}))?(?:\.[^.]*)?")
_LONGEST_WRITE_SECONDS = 24 * 3600
# The parts of a temporary folder: the files being written, and those that they are replacing.
_NEW, _OLD, _REPLACED = "new", "old", "replaced"


def check_target(path: str | Path, *, overwrite: bool) -> None:
    """Raise an InputError if a file cannot be written at `path`, or exists without `overwrite`.

    Call it before time goes into making the content. `atomic_path` makes the same check.
    """
    path = Path(path)
    with _explain_os_errors(path):
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "not an ordinary file"
            raise InputError(f"Cannot write {path}: it is {kind}.")
        if not overwrite and os.path.lexists(path):
            raise _already_exists_error(path)
        # Renaming would replace a read-only file without complaint.
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: the file is read-only.")
        folder = Path(os.path.realpath(path)).parent
        if folder.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
            problem = "read-only" if folder.is_dir() else "a file"
            raise InputError(f"Cannot write {path}: its folder is {problem}.")


@contextmanager
def atomic_path(path: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty temporary file, which replaces `path` if the block ends without error.

    It has the suffix of `path`. A symbolic link stays a link, to the new content, and a file
    that is replaced passes on its permissions. Any OSError becomes an InputError.
    """
    path = Path(path)
    check_target(path, overwrite=overwrite)
    target = Path(os.path.realpath(path))
    remove_abandoned(target.parent)
    temporary = target.with_name(_temporary_name() + path.suffix)
    with _explain_os_errors(path):
        replacing = target.exists()
        # What replaces a private file must never be readable by others, even half written.
        temporary.touch(0o600 if replacing else 0o666, exist_ok=False)
        try:
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            if replacing:
                _inherit_permissions(target, temporary)
            if overwrite:
                temporary.replace(target)
            elif not _rename_if_free(temporary, target):
                raise _already_exists_error(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: str | Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield the temporary file of `atomic_path`, open for writing and reading."""
    with atomic_path(path, overwrite=overwrite) as temporary, temporary.open("w+b") as file:
        yield file


@contextmanager
def atomic_folder(folder: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder, whose files all appear in `folder` if the block ends without error.

    After any error or Ctrl-C, `folder` is as it was, or still absent. Its other files stay in
    either case. Links and permissions are kept, and errors explained, as by `atomic_path`.
    """
    folder = Path(folder)
    target = Path(os.path.realpath(folder))
    with _explain_os_errors(folder):
        if target.exists() and not target.is_dir():
            raise InputError(f"Cannot write {folder}: it is a file.")
        # Inside a folder that exists, since that may be on a disk of its own.
        home = target if target.exists() else target.parent
        home.mkdir(parents=True, exist_ok=True)
        remove_abandoned(home)
        temporary = home / _temporary_name()
        try:
            (temporary / _NEW).mkdir(parents=True)
            if target.exists():
                temporary.chmod(0o700)  # the new files may replace private ones
            yield temporary / _NEW
            if target.exists():
                _move_files_in(temporary, folder, overwrite)
            else:
                (temporary / _NEW).rename(target)
        except InputError as error:
            raise InputError(str(error).replace(str(temporary / _NEW), str(folder))) from error
        finally:
            _remove_temporary_folder(temporary)


def write_bytes(path: str | Path, content: bytes | memoryview, *, overwrite: bool) -> None:
    """Write bytes to a file atomically."""
    with atomic_file(path, overwrite=overwrite) as file:
        file.write(content)


def remove_abandoned(folder: Path) -> None:
    """Delete the temporary files that killed writers left in a folder.

    Those of another machine, whose processes cannot be seen, are deleted after a day.
    """
    with suppress(OSError):
        for found in filter(None, map(_TEMPORARY.fullmatch, os.listdir(folder))):  # noqa: PTH208
            path = folder / found[0]
            with suppress(OSError):
                idle = time.time() - path.stat().st_mtime
                if idle > _LONGEST_WRITE_SECONDS or (
                    found[1] == _MACHINE and _process_has_ended(int(found[2]))
                ):
                    if path.is_dir():
                        _remove_temporary_folder(path)
                    else:
                        path.unlink()


def _temporary_name() -> str:
    """Return a new hidden file name that identifies this machine and this process."""
    return f".ctn-{secrets.token_hex(6)}-{_MACHINE}-{os.getpid()}"


def _move_files_in(temporary: Path, folder: Path, overwrite: bool) -> None:
    """Move a temporary folder's new files into `folder`, keeping the old ones until the end."""
    names = sorted(each.name for each in (temporary / _NEW).iterdir())
    for name in names:
        check_target(folder / name, overwrite=overwrite)
    (temporary / _OLD).mkdir()
    for name in names:
        new, old = temporary / _NEW / name, temporary / _OLD / name
        target = Path(os.path.realpath(folder / name))
        if target.exists():
            _inherit_permissions(target, new)
            shutil.move(target, old)
        else:
            old.mkdir()  # which marks a file that undoing must delete
        shutil.move(new, target)
    (temporary / _OLD).rename(temporary / _REPLACED)


def _remove_temporary_folder(temporary: Path) -> None:
    """Delete the temporary folder of `atomic_folder`, after undoing any unfinished move."""
    if (temporary / _OLD).is_dir():
        for old in list((temporary / _OLD).iterdir()):
            target = Path(os.path.realpath(temporary.parent / old.name))
            target.unlink(missing_ok=True)
            if old.is_file():
                shutil.move(old, target)
    shutil.rmtree(temporary, ignore_errors=True)


def _process_has_ended(process: int) -> bool:
    """Return whether the process with this id no longer runs."""
    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _rename_if_free(temporary: Path, target: Path) -> bool:
    """Give a temporary file the name `target`. Return False if that name has been taken."""
    try:
        os.link(temporary, target)
    except OSError:  # the name is taken, or this file system has no hard links
        if os.path.lexists(target):
            return False
        temporary.rename(target)
    return True


def _inherit_permissions(old: Path, new: Path) -> None:
    """Give the new file the old file's owner, group and mode, as far as that is allowed."""
    # Only root may give a file away, and some file systems have no modes at all.
    if hasattr(os, "chown"):
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(OSError):
        shutil.copymode(old, new)


def _already_exists_error(path: Path) -> InputError:
    """Return the error for a file that exists and may not be replaced."""
    return InputError(f"{path} already exists; choose another name or allow overwriting.")


@contextmanager
def _explain_os_errors(path: Path) -> Iterator[None]:
    """Turn an OSError in the block into an InputError that starts "Cannot write" and the path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
