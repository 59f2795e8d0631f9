"""One file for each algorithm, and the list of them."""

from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Method
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.biharmonic import Biharmonic
from ctn_gui.solvers.ctn import CoreTensorNetwork
from ctn_gui.solvers.gd import GradientDescent
from ctn_gui.solvers.tctn import TransferredNetwork
from ctn_gui.solvers.tiled import TiledTransfer

_ALL: tuple[type[Solver], ...] = (
    TiledTransfer,
    GradientDescent,
    CoreTensorNetwork,
    TransferredNetwork,
    Biharmonic,
)

SOLVERS = {solver.name: solver for solver in _ALL}


def build(method: Method) -> Solver:
    """The solver for a method, with its options checked."""
    if method.algorithm not in SOLVERS:
        raise InputError(f"There is no algorithm {method.algorithm!r}; use {', '.join(SOLVERS)}.")
    return SOLVERS[method.algorithm].from_values(method.options)
