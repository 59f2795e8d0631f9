"""Decompositions of complete data: TR-SVD, and those of a random projection."""

from ctn_gui.solvers.projected.rcp_als import RandomizedCP
from ctn_gui.solvers.projected.rtr_als import RandomizedRingALS
from ctn_gui.solvers.projected.rtr_svd import RandomizedRingSVD
from ctn_gui.solvers.projected.rtucker import RandomizedTucker
from ctn_gui.solvers.projected.tr_svd import RingSVD

SOLVERS = (
    RingSVD,
    RandomizedRingSVD,
    RandomizedRingALS,
    RandomizedCP,
    RandomizedTucker,
)
