"""`--rank auto`: raise the rank until the held-out error stops falling."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, Value
from ctn_gui.core.task import Method
from ctn_gui.engine.run.placement import TooLarge
from ctn_gui.solvers import build
from ctn_gui.solvers.base import RANKS, Solver

# A higher rank costs more, so it has to be at least this much better.
_WORTHWHILE = 0.99
_JUDGING_SHARE = 0.06


class Tried(Protocol):
    """What the search needs to know about a run at one rank."""

    @property
    def held_out(self) -> float:
        """The run's mean held-out error."""

    @property
    def cancelled(self) -> bool:
        """Whether the user stopped the run."""


A = TypeVar("A", bound=Tried)


def is_wanted(solver: Solver) -> bool:
    """Tell whether the engine must search for this solver's rank.

    A solver that holds nothing out chooses its own rank.
    """
    values = solver.values()
    return values.get("rank") == "auto" and "hold_out" in values


def completion_method(algorithm: str, options: Mapping[str, Value]) -> Method:
    """Return the method that `complete` runs for this algorithm and these options.

    Options that `auto` lacks, such as a rank, ask for TR-ALS. The rank decides between an exact
    answer and a wrong one, so it is given or searched for.
    """
    if algorithm == AUTO and not options.keys() <= build(Method(AUTO)).options().keys():
        algorithm = "als"
    judged: dict[str, Value] = {"hold_out": _JUDGING_SHARE, **options}
    declared = build(method := Method(algorithm, options)).options()
    can_search = "hold_out" in declared and "rank" in declared and declared["rank"].automatic
    if can_search and "rank" not in options and judged["hold_out"]:
        return Method(algorithm, {"rank": AUTO, **judged})
    return method


def at_rank(solver: Solver, rank: int) -> Solver:
    """Return a copy of a solver with this rank."""
    return dataclasses.replace(solver, rank=rank)  # type: ignore[call-arg]


def best_rank(solver: Solver, run: Callable[[Solver, str], A]) -> tuple[int, A, str, bool]:
    """Try rising ranks. Return the best, its run, a notice, and whether the search was stopped.

    `run` gets the solver at one rank, and the phase to report.
    """

    def attempt(rank: int) -> A:
        """Run the solver at one rank."""
        return run(at_rank(solver, rank), f"Trying rank {rank}")

    if solver.values()["hold_out"] == 0:
        raise InputError("Rank auto goes by the held-out error, so Hold out must be above 0.")
    rank, best = RANKS[0], attempt(RANKS[0])
    if math.isnan(best.held_out):
        notice = f"Too few values are observed to compare ranks, so rank {rank} was used."
        return rank, best, notice, best.cancelled
    errors, latest, limit = {rank: best.held_out}, best, ""
    for higher in RANKS[1:]:
        if latest.cancelled:
            break
        try:
            latest = attempt(higher)
        except TooLarge:
            limit = f" Rank {higher} does not fit in memory."
            break
        errors[higher] = latest.held_out
        if not latest.held_out < _WORTHWHILE * best.held_out:
            break
        rank, best = higher, latest
    tried = ", ".join(f"{error:.3g} at rank {each}" for each, error in errors.items())
    return rank, best, f"Chose rank {rank}. Held-out error: {tried}.{limit}", latest.cancelled
