"""Core Tensor Networks as plain torch, for use in your own code (docs/nn.md).

The names follow Zhang, Tao, Zhao and Zhang, "Tensor Decomposition via Core Tensor Networks".
T is a batch of damaged tensors, W is 1 where they are observed, and θ is the networks' weights.
"""

from ctn_gui.nn.algorithms import Decomposition, fit, gradient_descent, meta_train
from ctn_gui.nn.functional import fold, loss, ring, unfold
from ctn_gui.nn.model import CTN

__all__ = [
    "CTN",
    "Decomposition",
    "fit",
    "fold",
    "gradient_descent",
    "loss",
    "meta_train",
    "ring",
    "unfold",
]
