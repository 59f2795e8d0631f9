"""What a run is given: damaged data, and the method to restore it with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ctn_gui.core.damage.noise_model import NoiseModel
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, mask_union, mask_with_non_finite, shared_axes
from ctn_gui.core.options import AUTO, Option, Value
from ctn_gui.core.texture_sources import TextureSources

SIGMA = Option.of(
    "sigma",
    0.0,
    "Deviation of the noise to remove, on a 0..255 scale at any bit depth; auto measures it.",
    label="Noise σ",
    low=0,
    high=255,
    automatic=True,
)


def default_algorithm(*, for_stacks: bool) -> str:
    """Return the name of the method that every front end uses unless the user names another."""
    return "auto" if for_stacks else "tiled"


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurements:
    """What was measured on a sample of a large stack, so that all its parts are treated alike."""

    levels: tuple[float, float]  # black and white
    low: float  # what solvers see as 0
    span: float  # and as 1 more
    sigma: float = 0.0
    noise: NoiseModel | None = None  # if set, `low` and `span` are in its stabilised values


@dataclass(frozen=True, eq=False)
class Task:
    """One damaged picture or stack to restore. The engine never writes to its arrays.

    NaN and infinity count as missing. `truth` is for scores: no solver gets it.
    """

    name: str
    data: Data
    missing: Missing | None = None  # a length of 1 stands for the whole axis
    sigma: float | Literal["auto"] = 0.0
    truth: Pixels | None = None
    decompose: bool = False  # what is wanted is one set of cores for the whole, not a repair
    searched: bool = False  # `missing` comes from the dust finder, which may have found nothing
    sources: TextureSources = field(default_factory=TextureSources)
    measured: Measurements | None = None  # for a part of a stack, in place of its own

    @property
    def is_for_show(self) -> bool:
        """Whether the result should look right, and not be as near as can be to the true values."""
        return self.truth is None and self.data.is_picture and not self.data.is_measurement

    @property
    def pixels(self) -> Pixels:
        """The damaged values."""
        return self.data.pixels

    @cached_property
    def clean(self) -> Data:
        """The truth if it is known, and otherwise the data.

        Its range and voids are those that count. Damage that is done on purpose must not change
        them.
        """
        return self.data if self.truth is None else replace(self.data, pixels=self.truth)

    @cached_property
    def ignored(self) -> Missing | None:
        """The values that are no part of the picture. They are no source, and are not denoised."""
        return None if self.decompose else self.clean.ignored()

    @cached_property
    def to_fill(self) -> Missing | None:
        """The values to fill: `missing`, NaN and infinity, but no partly marked void."""
        marked, unusable = self.missing, mask_with_non_finite(self.pixels)
        if marked is not None and (shared := self.clean.void_mask) is not None:
            # A mask page cannot say that a pixel is valid in only some of its bands.
            marked = marked & (~shared | marked.all(shared_axes(shared), keepdims=True))
        if (voids := self.clean.voids()) is not None:
            unusable = None if unusable is None else unusable & ~voids
            marked = (
                None
                if marked is None
                else _without_partly_marked_voids(marked, voids, self.data.is_picture)
            )
        return mask_union(marked, unusable)


def _without_partly_marked_voids(missing: Missing, voids: Missing, is_picture: bool) -> Missing:
    """Remove from a mask each void that it does not cover whole.

    In a stack, each slice has its own voids.
    """
    if not (missing & voids).any():
        return missing
    from scipy.ndimage import binary_propagation, generate_binary_structure  # slow to import

    unmarked, whole = voids & ~missing, voids
    if is_picture:
        unmarked, whole = (each.max(axis=2, keepdims=True) for each in (unmarked, voids))
    in_plane = generate_binary_structure(2, 1).reshape(3, 3, *[1] * (voids.ndim - 2))
    return missing & ~(binary_propagation(unmarked, in_plane, whole) & voids)


@dataclass(frozen=True)
class Method:
    """An algorithm's name and the options that differ from its defaults, as plain data."""

    algorithm: str = default_algorithm(for_stacks=False)
    options: Mapping[str, Value] = field(default_factory=dict)

    @property
    def device(self) -> str:
        """The name of the device that the method runs on, which the detectors use too."""
        return str(self.options.get("device", AUTO))
