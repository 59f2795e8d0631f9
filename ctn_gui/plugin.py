"""All that a package needs to add a method. docs/plugins.md describes these names."""

from ctn_gui.core.cores import Cores
from ctn_gui.core.options import option
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Box, Figure
from ctn_gui.inspection.drawing.plots import bar_chart, heat_map
from ctn_gui.inspection.methods import Inspection
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.view import Control, NothingToShow, View
from ctn_gui.solvers.base import IterativeSolver, Solver, max_iterations_option, rank_option
from ctn_gui.solvers.layouts import Folded, Tiles, Whole
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.tensor.packing import Packing

__all__ = [
    "Box",
    "Choices",
    "Control",
    "Cores",
    "Estimate",
    "Figure",
    "Folded",
    "Inspection",
    "IterativeSolver",
    "NothingToShow",
    "Objective",
    "Packing",
    "Problem",
    "Snapshot",
    "Solver",
    "Step",
    "Tiles",
    "View",
    "Whole",
    "bar_chart",
    "heat_map",
    "max_iterations_option",
    "option",
    "rank_option",
]
