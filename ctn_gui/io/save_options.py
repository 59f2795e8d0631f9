"""The options that a user can set for saving a file."""

from dataclasses import dataclass
from typing import Literal

from ctn_gui.core.options import AUTO, Options, option
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.pictures.jpeg import FAITHFUL_PSNR
from ctn_gui.io.formats.pictures.pillow import DEFAULT_QUALITY


@dataclass(frozen=True, kw_only=True)
class SaveOptions(Options):
    """The quality of a lossy file, and whether a file may say where it was taken."""

    quality: int | Literal["auto"] = option(
        AUTO,
        f"Of JPEG, AVIF and video results. Auto is {DEFAULT_QUALITY}, but a JPEG keeps its"
        f" untouched blocks, or else gets what it needs to stay within {FAITHFUL_PSNR} dB.",
        kind=int,
        low=1,
        high=100,
        automatic=True,
    )
    no_location: bool = option(
        False,
        "Save no GPS position, place names, georeference or makers' notes.",
        label="Leave out the location",
    )

    def quality_for(self, target: Format) -> int | None:
        """Return the quality to write a lossy format with, or None to let its writer choose."""
        return target.default_quality if self.quality == AUTO else self.quality
