"""Tiled tCTN, this project's own method: its network, training and views."""

from ctn_gui.solvers.tiled.solver import TiledTransfer

SOLVERS = (TiledTransfer,)
