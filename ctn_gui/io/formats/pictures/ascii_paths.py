"""Temporary files for C libraries that can open only paths in ASCII.

jpeglib hands paths to `fopen` as UTF-8, which Windows reads in its own code page. The usual
temporary folder there is inside the user's profile, whose name may have any letters.
"""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def ascii_temporary_folder() -> Iterator[Path]:
    """Yield a private folder with an ASCII path. Meanwhile, `tempfile` gives such paths too.

    jpeglib makes temporary files of its own, and takes no folder for them. Only one thread at a
    time may use this.
    """
    folder, usual = _new_folder(), tempfile.tempdir
    # The parent, since another thread's files must outlive this folder.
    tempfile.tempdir = str(folder.parent)
    try:
        yield folder
    finally:
        tempfile.tempdir = usual
        shutil.rmtree(folder, ignore_errors=True)


def _new_folder() -> Path:
    """Make a private temporary folder whose path is in ASCII, or raise an OSError."""
    for parent in filter(str.isascii, _temporary_parents()):
        # Not mkdtemp: on Windows it tries billions of names in a folder that refuses them all.
        with suppress(OSError):
            (folder := Path(parent, f"ctn-{secrets.token_hex(8)}")).mkdir(0o700)
            return folder
    raise OSError("there is no temporary folder whose path is in ASCII")


def _temporary_parents() -> list[str]:
    """Return the user's temporary folder, then those that every user may write to."""
    if os.name != "nt":
        return [tempfile.gettempdir(), "/tmp", "/var/tmp"]
    return [
        tempfile.gettempdir(),
        os.path.expandvars(r"%SystemRoot%\Temp"),
        os.path.expandvars("%ProgramData%"),
    ]
