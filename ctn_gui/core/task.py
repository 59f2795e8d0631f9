"""What the engine is given: damaged pictures, and the method to restore them with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ctn_gui.core.options import Option, Value
from ctn_gui.core.pixels import Missing, Pixels

DEFAULT_ALGORITHM = "tiled"

SIGMA = Option(
    name="sigma",
    label="Noise σ",
    default=0.0,
    help="Deviation of the noise to remove, on a 0..255 scale at any bit depth; auto measures it.",
    kind=float,
    low=0,
    high=255,
    automatic=True,
)


@dataclass(frozen=True, eq=False)
class Task:
    """One damaged picture. The engine never writes to these arrays.

    NaN and infinity in `pixels` count as missing. `truth` is for scores: no solver gets it.
    `ignored` values are no part of the picture: they are no source, and change only if `missing`.
    """

    name: str
    pixels: Pixels
    missing: Missing | None = None
    sigma: float | Literal["auto"] = 0.0
    truth: Pixels | None = None
    ignored: Missing | None = None


@dataclass(frozen=True)
class Method:
    """An algorithm's name and the options that differ from its defaults, as plain data."""

    algorithm: str = DEFAULT_ALGORITHM
    options: Mapping[str, Value] = field(default_factory=dict)
