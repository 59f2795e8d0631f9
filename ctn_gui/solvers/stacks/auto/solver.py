"""No one method wins on every stack, so try them on held-out entries, and blend the results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from ctn_gui.core.options import option
from ctn_gui.core.records import Stretch
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.problem import Estimate, Problem, Step, progress_steps
from ctn_gui.solvers.stacks.auto.blending import Blending
from ctn_gui.solvers.stacks.auto.contest import Contest
from ctn_gui.solvers.stacks.auto.members import parse_blend
from ctn_gui.solvers.stacks.base import StackSolver, estimate_step
from ctn_gui.solvers.stacks.denoising import Denoiser
from ctn_gui.solvers.stacks.self_trained import SelfTrained
from ctn_gui.solvers.stacks.smoothing import Smoothing, rough_fill

# A tensor of this size may spare nothing to judge by. BCPF needs nothing.
_TINY = 4096
_FILLING_SHARE = 0.7  # of the progress bar, if there is noise too


@dataclass(frozen=True, kw_only=True)
class Blend(StackSolver):
    """The method `auto`: holds a contest of the stack methods, blends the best, and denoises."""

    name = "auto"
    title = "Auto (for stacks)"
    summary = "Tries the methods for stacks on held-out entries, and blends those that do best."
    denoises = True
    copies = 44
    shared_memory = SelfTrained.shared_memory
    inspection = Inspection(
        cores_title="The low-rank fit",
        cores_note="These cores are the low-rank fit that was tried. The result is a blend.",
    )

    effort: str = option(
        "balanced",
        "On a stack, fast tries a few methods, balanced those that suit the gaps, and best all.",
        choices=("fast", "balanced", "best"),
        advanced=False,
    )
    blend: str = option(
        "",
        "The methods to blend, such as 0.8 shrinkage + 0.2 t-ctv; empty finds them by a contest.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blend:
            parse_blend(self.blend)

    @property
    def is_settled(self) -> bool:
        """Whether the blend is given."""
        return bool(self.blend)

    def draft(self) -> Solver:
        """Return smoothing, for a quick first fill of a large stack."""
        return Smoothing()

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Fill the gaps by a contest, and then remove any noise."""
        last = estimate_step(problem, problem.data[0], 0.0)
        share = 1.0 if problem.noise is None else _FILLING_SHARE * (problem.observed is not None)
        if problem.observed is not None:
            for last in self._fill(problem, rng):
                yield replace(last, progress=share * (last.progress or 0))
        if problem.noise is not None:
            filled = last.model and last.model(0)
            assert isinstance(filled, Estimate)
            denoiser = Denoiser(problem, filled.values, rng)
            work = (
                denoiser.by_shrinkage(len(problem.shape))
                if self.effort == "fast"
                else denoiser.by_best_method()
            )
            values = denoiser.clipping.without_bias(
                (yield from progress_steps(work, "Removing noise", share, 1))
            )
            model = replace(filled, values=values)
            yield replace(last, errors=None, model=lambda row: model, progress=1.0)

    def _fill(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Find the blend unless it is given, and run it. Each step shows the best fill so far."""
        if self.blend:
            blending = Blending(problem, problem.unreached(), self.seed, parse_blend(self.blend))
            yield from blending.finish({}, [*blending.shares])
            return
        first = rough_fill(problem)
        rough = Stretch("rough fill", Blend.name)
        yield replace(estimate_step(problem, first, 0.01, "First result"), stretch=rough)
        blending = Blending(problem, first, self.seed)
        if (contest := Contest(blending, rng)).can_judge:
            yield from contest.steps(self.effort)
        else:
            blending.shares = {"bcpf" if first.numel() <= _TINY else "shrinkage": 1.0}
            yield from blending.finish({}, [*blending.shares])
