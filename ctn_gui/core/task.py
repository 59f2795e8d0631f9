"""What the engine is given: damaged pictures, and the method to restore them with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from ctn_gui.core.options import Option, Value
from ctn_gui.core.picture import Picture
from ctn_gui.core.pixels import Missing, Pixels, all_missing, either
from ctn_gui.core.windows import Area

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

    @classmethod
    def of(
        cls,
        name: str,
        picture: Picture,
        missing: Missing | None = None,
        sigma: float | Literal["auto"] = 0.0,
        area: Area = (slice(None), slice(None)),
    ) -> Self:
        """The repair of an area of a picture. `missing` is of that area's size."""
        pixels, ignored = picture.pixels[area], picture.ignored(area)
        if missing is not None and ignored is not None and picture.no_data is not None:
            missing = _sparing(missing, ignored)
        return cls(name, pixels, missing, sigma, ignored=ignored)

    def all_missing(self) -> Missing | None:
        """`missing`, with any NaN and infinity that is not `ignored`."""
        unusable = all_missing(self.pixels)
        if unusable is not None and self.ignored is not None:
            unusable &= ~self.ignored
        return either(unusable, self.missing)


def _sparing(missing: Missing, voids: Missing) -> Missing:
    """A void is filled only if it is marked whole: a mask that strays into one does not mean it."""
    if not (missing & voids).any():
        return missing
    from scipy.ndimage import binary_propagation  # slow to import

    unmarked = (voids & ~missing).any(axis=2)
    spared = binary_propagation(unmarked, mask=voids.any(axis=2))[..., None] & voids
    return missing & ~spared


@dataclass(frozen=True)
class Method:
    """An algorithm's name and the options that differ from its defaults, as plain data."""

    algorithm: str = DEFAULT_ALGORITHM
    options: Mapping[str, Value] = field(default_factory=dict)
