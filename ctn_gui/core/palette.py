"""The colour of each method, which the window, the reports and the lessons all use.

GD, CTN and tCTN have colours of Okabe and Ito's set. The others were searched for, so that methods
that are usually compared stay apart under simulated protanopia and deuteranopia.
"""

import zlib
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Each pair is the colour on a light background, then that on a dark one.
METHOD_COLOURS = {
    "gd": ("#d55e00", "#f07a30"),
    "ctn": ("#0072b2", "#3f9be0"),
    "tctn": ("#009e73", "#2fc79b"),
    "biharmonic": ("#4a4a4a", "#8c8c8c"),
    "tiled": ("#f07fc0", "#ffb0e0"),
    "patch-ctn": ("#5c0d81", "#9a4cff"),
    "patch-gd": ("#e0b000", "#fee03b"),
    "tctn-mini": ("#004d36", "#a5f0d2"),
    "als": ("#73143d", "#dc058a"),
    "trlrf": ("#aaa3e6", "#7074aa"),
    "tt-wopt": ("#5c3f00", "#8f7449"),
    "bcpf": ("#aaad5d", "#c8e969"),
    "tr-svd": ("#10bec7", "#40f4ef"),
    "rtr-svd": ("#dc9f80", "#c7a48b"),
    "rtr-als": ("#ab64e8", "#d085ff"),
    "rtucker": ("#439307", "#4b8716"),
    "rcp-als": ("#01616f", "#20a8b7"),
    "auto": ("#b72599", "#9f5ea0"),
    "smoothing": ("#981221", "#d04d51"),
    "t-ctv": ("#10a3f7", "#aadaff"),
    "self-trained": ("#fb8993", "#dfa5ac"),
    "motion": ("#1f1fe0", "#c3b1ff"),
    "shrinkage": ("#567c5c", "#4cfd92"),
}
# For the methods of plugins, whose names choose among them.
_SPARE_COLOURS = (
    ("#000000", "#ffffff"),
    ("#ff1f3d", "#ff2a2a"),
    ("#001b8a", "#5570ff"),
    ("#7a7300", "#a8a400"),
)
# For curves that belong to no method: Okabe and Ito's set, less the yellow that white hides.
_PLAIN_COLOURS = (
    ("#0072b2", "#56b4e9"),
    ("#d55e00", "#f08a3c"),
    ("#009e73", "#2fc79b"),
    ("#cc79a7", "#e39bc4"),
    ("#e69f00", "#f0e442"),
    ("#56b4e9", "#8f9cff"),
    ("#555555", "#c8c8c8"),
)
# How far each variant is mixed with white (above 0) or black, away from the nearer of the two.
_SHADES = (0.0, 0.4, -0.35, 0.58, -0.6)
# The lengths of each variant's dashes and gaps, in line widths. Dots are left for level lines.
_DASHES = ((), (4, 1.6), (5, 1.4, 1, 1.4), (2, 1.2), (8, 2), (5, 1.2, 1, 1.2, 1, 1.2))


class Ink(NamedTuple):
    """How one curve is drawn, in any theme.

    Examples
    --------
    >>> Ink("gd").colour(), Ink("gd").colour(dark=True)
    ('#d55e00', '#f07a30')
    """

    owner: str | int  # an algorithm's name, or a number for a curve that belongs to no method
    variant: int = 0  # counts the runs of one method with different settings

    @property
    def dashes(self) -> tuple[float, ...]:
        """Return the lengths of the dashes and gaps in line widths, or () for a solid line."""
        return _DASHES[self.variant % len(_DASHES)]

    def colour(self, dark: bool = False) -> str:
        """Return the colour as "#rrggbb", for a light or a `dark` background.

        Later variants are lighter and darker shades of the method's colour.
        """
        channels = bytes.fromhex(_colours_of(self.owner)[dark][1:])
        share = _SHADES[self.variant % len(_SHADES)]
        if sum(channels) > 3 * 160:  # a pale colour has little room towards white
            share = -share
        if dark and share < 0:  # a dark shade must stay visible on a dark background
            share *= 0.7
        target = 255 if share > 0 else 0
        return "#" + bytes(round(each + abs(share) * (target - each)) for each in channels).hex()


GREY = Ink(6)  # for a reference that is no method


def assign_inks(algorithms: Mapping[Key, str]) -> dict[Key, Ink]:
    """Give each curve of a chart its method's colour, and tell the curves of one colour apart.

    Parameters
    ----------
    algorithms
        The name of each curve's algorithm, by any key such as the curve's label.

    Returns
    -------
    dict
        Each curve's ink, by the same keys. A method's first curve is solid, in its own colour.
    """
    used: Counter[tuple[str, str]] = Counter()
    inks = {}
    for key, algorithm in algorithms.items():
        colours = _colours_of(algorithm)
        inks[key] = Ink(algorithm, used[colours])
        used[colours] += 1
    return inks


def _colours_of(owner: str | int) -> tuple[str, str]:
    """Return the light and the dark theme's colour for an algorithm's name or a curve's number."""
    if isinstance(owner, int):
        return _PLAIN_COLOURS[owner % len(_PLAIN_COLOURS)]
    spare = zlib.crc32(owner.encode(errors="replace")) % len(_SPARE_COLOURS)
    return METHOD_COLOURS.get(owner, _SPARE_COLOURS[spare])
