"""The three algorithms of Zhang et al., "Tensor Decomposition via Core Tensor Networks"."""

from ctn_gui.solvers.paper.ctn import CoreTensorNetwork
from ctn_gui.solvers.paper.gd import GradientDescent
from ctn_gui.solvers.paper.tctn import TransferredNetwork

SOLVERS = (
    GradientDescent,
    CoreTensorNetwork,
    TransferredNetwork,
)
