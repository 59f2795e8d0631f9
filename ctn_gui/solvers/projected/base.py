"""What the randomized tensor ring paper's methods share. All of them need every value."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.data.data import PICTURE_AXES
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, option
from ctn_gui.solvers.base import IterativeSolver, max_iterations_option, tolerance_option
from ctn_gui.solvers.problem import Model, Problem
from ctn_gui.solvers.separate import Fitted, SeparateSolver
from ctn_gui.tensor.packing import Packing
from ctn_gui.tensor.projection import Projection, project, projection_size
from ctn_gui.tensor.work import Work

_USUAL_DETAIL = 0.25
# Numbers in the cores for each row and column. A limit keeps the time in step with the size.
_LARGEST_COMPRESSED_DETAIL = 256
_LARGEST_AUTO_DETAIL = 1000
_SAMPLE_SIDE = 256
_SMALLEST_AUTO_PROJECTION = 64
_REMEMBERED_PROJECTIONS = 5
# Whoever keeps a problem and decomposes it again, at another rank, gets its projection for free.
_projections: WeakKeyDictionary[Problem, dict[object, Projection]] = WeakKeyDictionary()


def own_rank_option(high: int) -> Any:
    """Declare the field `rank`, whose auto the solver settles by itself, without a search."""
    text = "Size of the bonds between cores; auto goes by the size and the noise level."
    return option(AUTO, text, kind=int, low=1, high=high, automatic=True, advanced=False)


def error_option() -> Any:
    """Declare the field `allowed_rse`, the relative error within which bonds may be smaller."""
    text = "Keep the bonds below Rank where the RSE can stay within this; 0 uses Rank in full."
    return option(0.0, text, low=0, high=1, label="Allowed RSE")


@dataclass(frozen=True, kw_only=True)
class CompleteDataSolver(SeparateSolver):
    """The base of the decompositions that need every value of the tensor."""

    family: ClassVar[str] = "Decomposition of complete data"

    rank: int | Literal["auto"] = own_rank_option(128)

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        """Refuse a problem with missing values."""
        if not masked:
            return None
        return (
            f"{self.title} multiplies whole rows of the tensor, so it needs every value: it can"
            " denoise or compress, but not fill in. For missing values use als, trlrf or bcpf."
        )

    def rank_for(self, shape: tuple[int, ...], detail: float = 1.0) -> int:
        """Return the given rank or, for auto, one that keeps `detail` of the singular values."""
        if self.rank != "auto":
            return self.rank
        wanted = min(_LARGEST_AUTO_DETAIL, detail * sorted(shape)[-2])
        return max(1, math.ceil(wanted ** (1 / self.rank_power)))

    def rank_within(self, shape: tuple[int, ...], numbers: float) -> int | None:
        """Return the rank whose cores hold at most so many numbers, or None if options set it."""
        if self.rank != "auto" or self.values().get("allowed_rse"):
            return None
        detail = min(_LARGEST_COMPRESSED_DETAIL, numbers / sum(shape))
        return max(
            1, min(self.rank_for(shape, _USUAL_DETAIL), int(detail ** (1 / self.rank_power)))
        )

    def model_memory(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly the bytes of the data, the cores and their reconstruction."""
        return 4 * Packing("ring" if self.rank_power == 2 else "cp", shape, rank).working_size

    def chosen_rank(self, problem: Problem) -> int:
        """Return the rank for this problem. Auto goes by its size and its noise."""
        return self.rank_for(problem.shape, _detail(problem) if self.rank == "auto" else 1.0)


def _detail(problem: Problem) -> float:
    """Return the share of a picture's singular values that stand above its noise."""
    if problem.noise is None or problem.axes != PICTURE_AXES:
        return _USUAL_DETAIL
    picture, sigma = problem.data[0], problem.noise.sigma / 255
    tops, lefts = (
        np.linspace(0, max(0, length - _SAMPLE_SIDE), min(3, -(-length // _SAMPLE_SIDE)), dtype=int)
        for length in picture.shape[:2]
    )
    shares = []
    for top in tops:
        for left in lefts:
            patch = picture[top : top + _SAMPLE_SIDE, left : left + _SAMPLE_SIDE].cpu()
            # The sum of the channels, scaled to keep the noise's deviation.
            values = torch.linalg.svdvals(patch.sum(2) / math.sqrt(patch.shape[2]))
            largest_from_noise = sigma * sum(map(math.sqrt, patch.shape[:2]))
            shares.append(float((values > largest_from_noise).float().mean()))
    return sum(shares) / len(shares)


def errors_of(problem: Problem, squared_error: float) -> Tensor:
    """Return `Problem.errors` from a sum of squares, without building the model."""
    return problem.data.new_tensor([[squared_error / problem.data.numel()], [math.nan]])


@dataclass(frozen=True, kw_only=True)
class ProjectedSolver(CompleteDataSolver):
    """The base of solvers that decompose a small random projection, and lift its cores."""

    paper_settings: ClassVar = {"power_iterations": 0}

    projection: str = option(
        AUTO,
        "Length of each mode after the random projection, as K1,K2,…; one number serves every"
        " longer mode, and auto follows the rank.",
        advanced=False,
    )
    power_iterations: int = option(
        1, "Further passes over the data that sharpen the random projection.", low=0, high=10
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._given_sizes()

    @abstractmethod
    def working_size(self, shape: tuple[int, ...], rank: int) -> int:
        """Return roughly how many numbers it holds to decompose a projected tensor."""

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return roughly the most bytes that solving one tensor of this shape takes."""
        rank = self.rank_for(shape)
        sizes = self.sizes(shape, rank)
        numbers = projection_size(shape, sizes) + self.working_size(sizes, rank)
        return 4 * numbers + self.model_memory(shape, rank)

    def sizes(self, shape: tuple[int, ...], rank: int) -> tuple[int, ...]:
        """Return the lengths K₁ … K_N of the projection of a tensor of this shape."""
        sizes = self._given_sizes()
        if sizes is None:
            # A quarter more than the next power of two, so that nearby ranks share a projection.
            needed = max(_SMALLEST_AUTO_PROJECTION, rank**self.rank_power)
            sizes = [5 * 2 ** math.ceil(math.log2(needed)) // 4]
        if len(sizes) not in (1, len(shape)):
            raise InputError(
                f"Projection has {len(sizes)} sizes, but the tensor has {len(shape)} modes"
                f" ({' × '.join(map(str, shape))}); give one size for each, or one for all."
            )
        return tuple(map(min, shape, sizes * (len(shape) // len(sizes))))

    def projected(self, problem: Problem, rank: int) -> Work[Projection]:
        """Return the problem's random projection for this rank, from a cache if it is there."""
        settings = self.sizes(problem.shape, rank), self.power_iterations, self.seed
        known = _projections.setdefault(problem, {})
        if settings not in known:
            projection = yield from project(problem.data[0], *settings)
            if len(known) >= _REMEMBERED_PROJECTIONS:
                del known[next(iter(known))]
            known[settings] = projection
        return known[settings]

    def fitted(
        self, problem: Problem, projection: Projection, model: Model, error: float
    ) -> Fitted:
        """Return a model's state.

        `error` is ‖P − Z‖², for its model Z of the projected tensor P.
        """
        notice = ""
        if self.projection != AUTO and projection.floor > max(error, 1e-4 * projection.energy):
            rse = math.sqrt(projection.floor / projection.energy)
            notice = f"The projection alone leaves an RSE of {rse:.3g}; no rank can go below that."
        return Fitted(model, errors_of(problem, projection.floor + error), notice)

    def _given_sizes(self) -> list[int] | None:
        """Parse the option `projection` into lengths, or return None for auto."""
        if self.projection == AUTO:
            return None
        parts = [part.strip() for part in self.projection.split(",")]
        if not all(part.isdecimal() and len(part) < 10 and int(part) > 0 for part in parts):
            raise InputError(
                "Projection must be auto, or whole numbers above 0 such as 100,100,3, not"
                f" {self.projection!r}."
            )
        return [int(part) for part in parts]


@dataclass(frozen=True, kw_only=True)
class AlternatingSolver(ProjectedSolver, IterativeSolver):
    """The base of the projected solvers that improve their cores sweep by sweep."""

    # Holding values out would make the data incomplete, so this is no option here.
    hold_out: ClassVar[float] = 0.0  # type: ignore[misc]

    max_iterations: int = max_iterations_option(50)
    tolerance: float = tolerance_option(1e-3)
