"""A method that exists to be watched: the paper's Algorithm 3, small enough to run in seconds."""

from ctn_gui.solvers.demonstration.solver import MiniatureTransfer

SOLVERS = (MiniatureTransfer,)
