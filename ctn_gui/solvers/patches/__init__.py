"""The methods that give every small patch of a picture its own ring (docs/methods.md)."""

from ctn_gui.solvers.patches.ctn import PatchCTN
from ctn_gui.solvers.patches.gd import PatchGD

SOLVERS = (PatchCTN, PatchGD)
