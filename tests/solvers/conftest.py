import dataclasses
from functools import reduce

import numpy as np
import pytest
import torch

from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.solvers import installed
from ctn_gui.solvers.layouts import Folded, Whole
from ctn_gui.solvers.loop import Clock, Fit
from ctn_gui.solvers.problem import Problem


class Bench:
    """Builds small problems and runs any solver on them."""

    @staticmethod
    def planted(shape, rank=2, seed=0):
        """A sum of `rank` products, with values in 0..1. It has that rank in every format."""
        rng = np.random.default_rng(seed)
        products = (
            reduce(np.multiply.outer, [rng.uniform(0.1, 1, length) for length in shape])
            for _ in range(rank)
        )
        tensor = sum(products)
        return torch.from_numpy(tensor / tensor.max()).float()

    @staticmethod
    def solver(name, **wishes):
        """The solver on the CPU, with those of the options that it has."""
        known = installed()[name].options()
        return installed()[name](device="cpu", **{k: v for k, v in wishes.items() if k in known})

    @staticmethod
    def takes_masks(name):
        return installed()[name]().refusal(masked=True, noisy=False) is None

    @staticmethod
    def problem(truth, missing_rate=0.0, folded=False, **more):
        more["layout"] = Folded() if folded else Whole()
        if not missing_rate:
            return Problem(data=truth[None], **more)
        observed = (
            torch.rand(truth.shape, generator=torch.Generator().manual_seed(1)) > missing_rate
        )
        return Problem(data=(truth * observed)[None], observed=observed[None], **more)

    @staticmethod
    def folds(name):
        return name in ("ctn", "tctn")

    def usual_problem(self, name, masked=True):
        """A small problem of the kind that the engine would hand this solver."""
        folded = self.folds(name)
        truth = self.planted((4,) * 8 + (3,) if folded else (20, 18, 3), rank=5)
        if masked and self.takes_masks(name):
            return self.problem(truth, 0.4, folded=folded)
        return self.problem(truth, folded=folded, noise=Noise(np.full(6, 0.02, np.float32)))

    @staticmethod
    def moved(problem, move):
        observed = None if problem.observed is None else move(problem.observed)
        return dataclasses.replace(problem, data=move(problem.data), observed=observed)

    @staticmethod
    def fit(solver, problem):
        fit = Fit(solver, problem, Clock())
        for _ in fit.steps():
            pass
        return fit


@pytest.fixture
def bench():
    return Bench()
