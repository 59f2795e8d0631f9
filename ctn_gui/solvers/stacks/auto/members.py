"""The methods that `auto` can blend, and how a blend is written down."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ctn_gui.core.errors import InputError
from ctn_gui.solvers.base import RANKS, Solver
from ctn_gui.solvers.completion.als import RingAlternatingLeastSquares
from ctn_gui.solvers.completion.bcpf import BayesianCP
from ctn_gui.solvers.stacks.motion.solver import Motion
from ctn_gui.solvers.stacks.self_trained import SelfTrained
from ctn_gui.solvers.stacks.shrinkage import BlockShrinkage
from ctn_gui.solvers.stacks.smoothing import Smoothing
from ctn_gui.solvers.stacks.tctv import CorrelatedTotalVariation
from ctn_gui.solvers.tiled.solver import TiledTransfer


class Member(NamedTuple):
    """A method that can be part of a blend, with the label that the user sees."""

    label: str
    solver: Solver


RINGS = {
    f"als-{rank}": Member(f"TR-ALS at rank {rank}", RingAlternatingLeastSquares(rank=rank))
    for rank in RANKS
}
MEMBERS = {
    "motion": Member("motion", Motion()),
    "smoothing": Member("smoothing", Smoothing()),
    "shrinkage": Member("block shrinkage", BlockShrinkage()),
    "learned": Member("shrinkage in a learned basis", BlockShrinkage(basis="learned")),
    "t-ctv": Member("t-CTV", CorrelatedTotalVariation()),
    "tiled": Member("Tiled tCTN slice by slice", TiledTransfer(effort="fast")),
    "self-trained": Member("the self-trained network", SelfTrained()),
    "bcpf": Member("BCPF", BayesianCP(rank=20, max_iterations=100)),
    **RINGS,
}


def format_blend(shares: Mapping[str, float]) -> str:
    """Write members' shares as text, such as "0.8 shrinkage + 0.2 t-ctv"."""
    return " + ".join(f"{share:.3f} {name}" for name, share in shares.items())


def parse_blend(text: str) -> dict[str, float]:
    """Return the members' shares in such a text, scaled to add up to 1, or raise an InputError."""
    shares: dict[str, float] = {}
    for term in text.split("+"):
        found = re.fullmatch(r"\s*(\d*\.?\d+)?\s*([a-z][\w-]*)\s*", term)
        if not found or found[2] not in MEMBERS or not float(found[1] or 1):
            raise InputError(
                f"Blend must be like '0.8 shrinkage + 0.2 t-ctv', not {text!r}."
                f" Its methods can be {', '.join(MEMBERS)}."
            )
        shares[found[2]] = shares.get(found[2], 0) + float(found[1] or 1)
    return {name: share / sum(shares.values()) for name, share in shares.items()}
