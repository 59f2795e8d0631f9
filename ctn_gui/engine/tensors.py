"""Completing and decomposing numpy tensors of any order, such as video or hyperspectral data."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.records import Curves, StopReason, Watcher
from ctn_gui.core.task import Method
from ctn_gui.engine import memory, rank_search
from ctn_gui.engine.holdout import with_held_out
from ctn_gui.engine.loop import Clock, Fit
from ctn_gui.solvers import SOLVERS, build
from ctn_gui.solvers.base import IterativeSolver, Solver
from ctn_gui.solvers.problem import Model, Problem
from ctn_gui.tensor import devices
from ctn_gui.tensor.decomposition import MAX_ORDER, Decomposition, is_numeric
from ctn_gui.tensor.linalg import energy

TENSOR_SOLVERS = {name: solver for name, solver in SOLVERS.items() if not solver.pictures_only}
# Solvers expect values like a photograph's, so the tensor is scaled to this root mean square.
_LEVEL = 0.5
_JUDGING_SHARE = 0.06
# Beyond this scale, products of float32 cores could overflow or vanish.
_FLOAT32_REACH = 1e20


def complete(
    tensor: ArrayLike,
    /,
    missing: ArrayLike | None = None,
    *,
    algorithm: str = "auto",
    watcher: Watcher | None = None,
    **options: Value,
) -> NDArray[Any]:
    """Fill in the missing entries of a tensor of any order from a low-rank model of the others.

    Parameters
    ----------
    tensor : array of two or more dimensions
        Real numbers on any scale. NaN, infinity and a masked array's masked entries are missing.
    missing : boolean array, optional
        True where an entry is missing, which is the opposite of TensorLy's `mask`. It has as many
        dimensions as `tensor`; a length of 1 stands for the whole mode.
    algorithm : str
        "als", "gd", "tt-wopt", "trlrf" or "bcpf". "auto" tries "als" at rising ranks and "bcpf",
        and takes the one that best predicts held-out entries; with options, it is "als".
    watcher : Watcher, optional
        Its `advance` gets the progress, and its `proceed` can stop the run early.
    **options
        The algorithm's options, such as `rank=4`, `rank="auto"`, `iterations=50` or `seed=1`.

    Returns
    -------
    A new array of the same shape and type, in which only the missing entries have changed.

    Examples
    --------
    >>> video = complete(frames, missing=dead_pixels[None, :, :, None], rank=10)  # doctest: +SKIP
    """
    data = TensorData(tensor, missing)
    methods = _candidates(algorithm, options)
    if data.missing is None:
        data.solver_for(methods[0])
        return data.values.copy()
    outcome = data.fit(methods[0], watcher)
    for method in methods[1:] if not outcome.cancelled else ():
        other = data.fit(method, watcher)
        if other.decomposition is not None and other.held_out < outcome.held_out:
            outcome = other
    filled = _result_of(outcome).to_array(data.values.dtype)
    np.copyto(filled, data.values, where=~data.missing)
    return filled


def _candidates(algorithm: str, options: dict[str, Value]) -> list[Method]:
    """The rank is what decides between an exact answer and a wrong one, so it is never guessed."""
    judged: dict[str, Value] = {"hold_out": _JUDGING_SHARE, **options}
    if algorithm == "auto" and options.keys() <= {"seed", "device"}:
        # BCPF comes first: it needs no held-out entries, of which a tiny tensor can spare none.
        bayesian = Method("bcpf", {"rank": 20, "max_iterations": 100, **judged})
        return [bayesian, Method("als", {"rank": "auto", **judged})]
    algorithm = "als" if algorithm == "auto" else algorithm
    rank = SOLVERS[algorithm].options().get("rank") if algorithm in TENSOR_SOLVERS else None
    if (
        rank
        and rank.automatic
        and "hold_out" in SOLVERS[algorithm].options()
        and judged["hold_out"]
    ):
        options = options if "rank" in options else {"rank": "auto", **judged}
    return [Method(algorithm, options)]


def decompose(
    tensor: ArrayLike,
    /,
    missing: ArrayLike | None = None,
    *,
    algorithm: str = "rtr-als",
    watcher: Watcher | None = None,
    **options: Value,
) -> Decomposition:
    """Describe a tensor of any order by a few small cores.

    Parameters
    ----------
    tensor, missing, watcher
        As for `complete`. Only the algorithms of `complete` accept missing entries.
    algorithm : str
        "rtr-als", "rtr-svd", "tr-svd", "als" or "trlrf" for a ring, "tt-wopt" for a train,
        "rcp-als" or "bcpf" for CP, "rtucker" for Tucker, or "gd" with its option `format`.
    **options
        The algorithm's options, such as `rank=8` or `projection="100,100,3"`.

    Returns
    -------
    A `Decomposition`, with `cores` (numpy arrays in TensorLy's layout), `ranks`,
    `compression_ratio`, `to_array()` and `to_tensorly()`.

    Examples
    --------
    >>> ring = decompose(cube, rank=6)  # doctest: +SKIP
    >>> denoised = ring.to_array(cube.dtype)  # doctest: +SKIP
    """
    return _result_of(TensorData(tensor, missing).decompose(Method(algorithm, options), watcher))


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    decomposition: Decomposition | None  # None if stopped before the first step
    rse: float  # on the entries that were fitted, from the solver's loss
    held_out: float  # on the scale of `curves`; NaN if nothing was held out
    curves: Curves  # on a scale where the tensor's root mean square is 0.5
    seconds: float
    stop: StopReason
    device: str
    notices: tuple[str, ...]

    @property
    def cancelled(self) -> bool:
        return self.stop is StopReason.CANCELLED


def _result_of(outcome: Outcome) -> Decomposition:
    if outcome.decomposition is None:
        raise InputError("The run was stopped before it had a result.")
    return outcome.decomposition


class TensorData:
    """A checked tensor. Keep it to fit it again: its scaling and its projections are reused."""

    def __init__(self, tensor: ArrayLike, missing: ArrayLike | None = None) -> None:
        self.values = _checked(tensor)
        self.missing = _all_missing(self.values, missing, np.ma.getmask(tensor))
        self._problems: dict[torch.device, Problem] = {}

    def solver_for(self, method: Method) -> Solver:
        """The method's solver, if it can take this tensor."""
        if method.algorithm not in TENSOR_SOLVERS:
            cause = "works only on pictures" if method.algorithm in SOLVERS else "is unknown"
            names = ", ".join(TENSOR_SOLVERS)
            raise InputError(f"The algorithm {method.algorithm!r} {cause}; here use {names}.")
        if method.options.get("tensor") == "folded":
            raise InputError(
                "Folding is for restoring pictures; here the tensor is taken as it is."
            )
        solver = build(method)
        if refusal := solver.refusal(masked=self.missing is not None, noisy=True):
            raise InputError(refusal)
        return solver

    def decompose(self, method: Method, watcher: Watcher | None = None) -> Outcome:
        """`fit`, but holding nothing out of a complete tensor unless the options need it."""
        holds_out = "hold_out" in self.solver_for(method).options()
        if holds_out and self.missing is None and method.options.get("rank") != "auto":
            method = Method(method.algorithm, {"hold_out": 0.0, **method.options})
        return self.fit(method, watcher)

    @devices.computing()
    def fit(self, method: Method, watcher: Watcher | None = None) -> Outcome:
        solver, watcher = self.solver_for(method), watcher or Watcher()
        solver.prepare()
        clock = Clock()
        if not rank_search.is_wanted(solver):
            return self._fit_anywhere(solver, watcher, clock, "")

        def attempt(fixed: Solver, phase: str) -> Outcome:
            return self._fit_anywhere(fixed, watcher, clock, phase)

        _, best, notice, stopped = rank_search.best_rank(solver, attempt)
        stop = StopReason.CANCELLED if stopped else best.stop
        return dataclasses.replace(
            best, seconds=clock(), stop=stop, notices=(notice, *best.notices)
        )

    def _fit_anywhere(self, solver: Solver, watcher: Watcher, clock: Clock, phase: str) -> Outcome:
        place = memory.Placement(solver, [self.values.shape])
        while True:
            device = place.device
            try:
                outcome = self._fit(solver, device, watcher, clock, phase)
                return dataclasses.replace(outcome, notices=(*place.notices, *outcome.notices))
            except devices.FAILURES as error:
                self._problems.pop(device, None)
                place.retreat(error)

    def _fit(
        self, solver: Solver, device: torch.device, watcher: Watcher, clock: Clock, phase: str
    ) -> Outcome:
        problem = self._problem(device)
        if isinstance(solver, IterativeSolver):
            problem = with_held_out(problem, solver.hold_out, solver.seed)
        fit = Fit(solver, problem, clock)
        for _ in fit.steps():
            with clock.paused():
                watcher.advance(fit.progress, phase or fit.latest.phase)
                if not watcher.proceed():
                    fit.finish(StopReason.CANCELLED)
        kept, curves = fit.kept[0], fit.curves([0])
        assert fit.stop is not None
        return Outcome(
            decomposition=self._rescaled(kept.model) if kept.model else None,
            rse=math.sqrt(curves.loss[kept.step]) / _LEVEL if kept.model else math.nan,
            held_out=kept.held_out,
            curves=curves,
            seconds=clock(),
            stop=fit.stop,
            device=devices.describe(device.type),
            notices=tuple(fit.notices),
        )

    @property
    def root_mean_square(self) -> float:
        """Of the observed entries."""
        return self._scaled[1]

    @cached_property
    def _scaled(self) -> tuple[torch.Tensor, float]:
        """The tensor at `_LEVEL` with 0 where missing, and its own root mean square."""
        values = self.values
        where = True if self.missing is None else ~self.missing
        ends = values.min(where=where, initial=0), values.max(where=where, initial=0)
        # Dividing by the largest value first keeps the squares within float32.
        peak = max(abs(float(end)) for end in ends) or 1.0
        data = (np.empty if where is True else np.zeros)(values.shape, np.float32)
        precision = np.float32 if values.itemsize <= 2 else np.float64
        np.divide(values, peak, out=data, where=where, dtype=precision, casting="unsafe")
        count = values.size if where is True else int(np.broadcast_to(where, values.shape).sum())
        level = math.sqrt(energy(torch.from_numpy(data)) / count)
        return torch.from_numpy(data).mul_(_LEVEL / (level or 1)), peak * level

    def _problem(self, device: torch.device) -> Problem:
        if device not in self._problems:
            observed = None if self.missing is None else torch.from_numpy(~self.missing)[None]
            self._problems[device] = Problem(
                data=self._scaled[0][None].to(device),
                observed=None if observed is None else observed.to(device),
            )
        return self._problems[device]

    def _rescaled(self, model: Model) -> Decomposition:
        internals = model.internals()
        assert internals is not None
        level, cores = self.root_mean_square, list(internals.cores)
        if level and not 1 / _FLOAT32_REACH < level < _FLOAT32_REACH:
            cores = [core.astype(np.float64) for core in cores]
        if internals.format == "tucker":  # its factors stay orthonormal
            cores[-1] = cores[-1] / _LEVEL * level
        else:
            share = level ** (1 / len(cores)) / _LEVEL ** (1 / len(cores))
            cores = [core * share for core in cores]
        return Decomposition(internals.format, tuple(cores))


def _checked(tensor: ArrayLike) -> NDArray[Any]:
    values = np.asarray(tensor)
    if not is_numeric(values.dtype):
        raise InputError(f"The tensor must hold real numbers of up to 64 bits, not {values.dtype}.")
    if not 2 <= values.ndim <= MAX_ORDER or values.size == 0:
        raise InputError(
            f"The tensor must have 2 to {MAX_ORDER} modes, none of them empty, but its shape is"
            f" {values.shape}."
        )
    return values


def _all_missing(
    values: NDArray[Any], given: ArrayLike | None, masked: ArrayLike
) -> NDArray[np.bool_] | None:
    """The given mask with the masked, NaN and infinite entries; None if nothing is missing."""
    missing = np.zeros((1,) * values.ndim, bool) if given is None else np.asarray(given)
    if missing.dtype != bool and not np.isin(missing, (0, 1)).all():
        raise InputError("The mask must hold only True (missing) and False.")
    lengths = zip(missing.shape, values.shape, strict=False)
    if missing.ndim != values.ndim or any(ours not in (1, theirs) for ours, theirs in lengths):
        raise InputError(
            f"The mask's shape is {missing.shape}, but the tensor's is {values.shape}; each mode"
            " needs the same length, or 1."
        )
    missing = np.ascontiguousarray(missing, bool)
    for more in (masked, ~np.isfinite(values) if values.dtype.kind == "f" else False):
        if np.any(more):
            missing = missing | more
    if missing.all():
        raise InputError("Every entry of the tensor is missing: there is nothing to go on.")
    return missing if missing.any() else None
