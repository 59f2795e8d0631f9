"""The check that a save does not replace a file which holds more than the new data."""

from pathlib import Path
from typing import BinaryIO

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats import video
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.metadata.location import without_location
from ctn_gui.io.registry import RawFileError, identify
from ctn_gui.io.save_options import SaveOptions


def check_replaceable(path: Path, data: Data, target: Format, options: SaveOptions) -> None:
    """Raise an InputError if the file at `path` holds something that saving `data` would lose.

    Examples are further frames, layers and other variables. Consent to overwrite does not cover it.
    """
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            lost = _lost_content(file, data, target.saves_as_stack(data))
    except RawFileError:
        lost = "raw data"
    except Exception:  # what cannot be read has nothing to lose
        return
    if not lost and target.muxer:
        stack = without_location(data) if options.no_location else data
        with path.open("rb") as file:
            lost = video.lost_by_replacing(file, stack, options.quality_for(target), target.muxer)
    if lost:
        raise InputError(f"Replacing {path} would lose its {lost}; save under another name.")


def _lost_content(file: BinaryIO, data: Data, as_stack: bool) -> str | None:
    """Name what an open file holds and the data does not, or return None if there is nothing."""
    found = identify(file)
    if not (as_stack and found.is_stack_file(file)):
        file.seek(0)
        return found.lost_to_picture(file) if found.lost_to_picture else None
    if data.frames > 1 or data.origin.get("is_excerpt"):
        return "other frames"
    file.seek(0)
    return found.lost_to_stack(file, data) if found.lost_to_stack else None
