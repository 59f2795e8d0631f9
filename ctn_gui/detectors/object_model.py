"""Finding and downloading the files of Segment Anything 2.1, the model that selects objects."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
LICENCE = "Apache 2.0"
FILES = "config.json", "model.safetensors"
BYTES = 155_908_064


class ModelUnavailableError(InputError):
    """The model's files are not on this computer, cannot be fetched, or cannot be read."""


class _StoppedError(Exception):
    """Ends a download from inside its progress report."""


def require_libraries() -> None:
    """Raise an InputError that says how to install the `select` extra, if it is missing."""
    if not all(map(find_spec, ("transformers", "huggingface_hub"))):
        raise InputError(
            "Selecting objects needs transformers, which the launcher installs, as does pip"
            " install transformers. The desktop bundle comes without it."
        )


def locate(folder: str | os.PathLike[str] | None = None) -> Path:
    """Return the model's folder: the one that is named, or else the download. Uses no network."""
    require_libraries()
    if folder:
        if lacking := [name for name in FILES if not Path(folder, name).is_file()]:
            raise ModelUnavailableError(f"The folder {folder} has no {' and no '.join(lacking)}.")
        return Path(folder)
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(REPOSITORY, name, revision=REVISION) for name in FILES]
    if not all(isinstance(path, str) for path in paths):
        raise ModelUnavailableError("The model is not on this computer yet.")
    return Path(str(paths[0])).parent


def locate_or_download(folder: str | os.PathLike[str] | None = None) -> Path:
    """Return the model's folder. Unless one is named, download the model if it is not there."""
    try:
        return locate(folder)
    except ModelUnavailableError:
        if folder:
            raise
    return download() or locate()


def download(watcher: Watcher | None = None) -> Path | None:
    """Fetch the model into Hugging Face's cache, and return its folder, or None if stopped.

    Without a watcher, the library shows its own progress bar.
    """
    require_libraries()
    from huggingface_hub import hf_hub_download

    bar = _progress_bar(watcher) if watcher else None
    try:
        with _plain_transfer():
            for name in FILES:
                hf_hub_download(REPOSITORY, name, revision=REVISION, token=False, tqdm_class=bar)
    except _StoppedError:
        return None
    except Exception as error:  # the client's errors share no base class
        on_disk = isinstance(error, OSError) and error.errno and error.strerror
        cause = getattr(error, "strerror", "") if on_disk else "Hugging Face cannot be reached"
        raise ModelUnavailableError(
            f"The model could not be downloaded: {cause}. Try again later, or name a folder that"
            f" holds {' and '.join(FILES)} of {REPOSITORY}."
        ) from error
    return locate()


def _progress_bar(watcher: Watcher) -> type[Any]:
    """Return a class of progress bar that reports to a watcher, and stops when that says so."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            watcher.advance(self.n / BYTES, "Downloading")
            if not watcher.proceed():
                raise _StoppedError

    return Bar


@contextmanager
def _plain_transfer() -> Iterator[None]:
    """Have the client send no telemetry, and fetch over HTTP in pieces small enough to stop.

    It has no arguments for these. Its other way of transfer, Xet, cannot be stopped from here.
    """
    from huggingface_hub import constants

    wanted = {
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_XET": True,
        "DOWNLOAD_CHUNK_SIZE": 1 << 18,
    }
    before = {name: getattr(constants, name) for name in wanted}
    vars(constants).update(wanted)
    try:
        yield
    finally:
        vars(constants).update(before)
