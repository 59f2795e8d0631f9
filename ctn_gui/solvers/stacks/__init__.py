"""Methods for video, spectral cubes and volumes, and `auto`, which blends them."""

from ctn_gui.solvers.stacks.auto.solver import Blend
from ctn_gui.solvers.stacks.motion.solver import Motion
from ctn_gui.solvers.stacks.self_trained import SelfTrained
from ctn_gui.solvers.stacks.shrinkage import BlockShrinkage
from ctn_gui.solvers.stacks.smoothing import Smoothing
from ctn_gui.solvers.stacks.tctv import CorrelatedTotalVariation

SOLVERS = (Blend, Motion, SelfTrained, BlockShrinkage, CorrelatedTotalVariation, Smoothing)
