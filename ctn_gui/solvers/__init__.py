"""One file for each algorithm, and the list of them."""

from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Method
from ctn_gui.solvers.als import RingAlternatingLeastSquares
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.bcpf import BayesianCP
from ctn_gui.solvers.biharmonic import Biharmonic
from ctn_gui.solvers.ctn import CoreTensorNetwork
from ctn_gui.solvers.gd import GradientDescent
from ctn_gui.solvers.rcp_als import RandomizedCP
from ctn_gui.solvers.rtr_als import RandomizedRingALS
from ctn_gui.solvers.rtr_svd import RandomizedRingSVD
from ctn_gui.solvers.rtucker import RandomizedTucker
from ctn_gui.solvers.tctn import TransferredNetwork
from ctn_gui.solvers.tiled import TiledTransfer
from ctn_gui.solvers.tr_svd import RingSVD
from ctn_gui.solvers.trlrf import LowRankFactors
from ctn_gui.solvers.tt_wopt import WeightedTrain

_ALL: tuple[type[Solver], ...] = (
    TiledTransfer,
    GradientDescent,
    CoreTensorNetwork,
    TransferredNetwork,
    RingAlternatingLeastSquares,
    WeightedTrain,
    LowRankFactors,
    BayesianCP,
    RingSVD,
    RandomizedRingSVD,
    RandomizedRingALS,
    RandomizedCP,
    RandomizedTucker,
    Biharmonic,
)

SOLVERS = {solver.name: solver for solver in _ALL}


def build(method: Method) -> Solver:
    """The solver for a method, with its options checked."""
    if method.algorithm not in SOLVERS:
        raise InputError(f"There is no algorithm {method.algorithm!r}; use {', '.join(SOLVERS)}.")
    return SOLVERS[method.algorithm].from_values(method.options)
