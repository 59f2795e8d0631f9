"""All that a package needs to add a method. docs/plugins.md describes these names."""

from ctn_gui.core.cores import Cores
from ctn_gui.core.options import option
from ctn_gui.solvers.base import IterativeSolver, Solver, max_iterations_option, rank_option
from ctn_gui.solvers.layouts import Folded, Tiles, Whole
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.tensor.packing import Packing

__all__ = [
    "Cores",
    "Estimate",
    "Folded",
    "IterativeSolver",
    "Objective",
    "Packing",
    "Problem",
    "Solver",
    "Step",
    "Tiles",
    "Whole",
    "max_iterations_option",
    "option",
    "rank_option",
]
