"""Each method has its own colour, which people with red-green colour blindness can tell apart."""

import itertools

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from ctn_gui.core.palette import METHOD_COLOURS, Ink, assign_inks
from ctn_gui.solvers import installed

# Machado, Oliveira and Fernandes's matrices for deuteranopia and protanopia, on linear RGB.
COLOUR_BLIND = (
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
)
COMPARED = (
    "gd ctn tctn biharmonic tiled patch-ctn patch-gd",
    "gd ctn tctn als trlrf tt-wopt bcpf",
    "tr-svd rtr-svd rtr-als rtucker rcp-als als",
    "auto smoothing t-ctv self-trained shrinkage gd biharmonic",
)


def least_difference(inks, dark, vision=None):
    """Return the smallest CIEDE2000 difference between any two of these inks."""
    rgb = np.array([list(bytes.fromhex(ink.colour(dark)[1:])) for ink in inks]) / 255
    if vision:
        rgb = (rgb**2.2 @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2)
    return min(deltaE_ciede2000(*pair) for pair in itertools.combinations(rgb2lab(rgb), 2))


@pytest.mark.parametrize("dark", [False, True])
def test_no_two_methods_look_alike(dark):
    own = {name for name, solver in installed().items() if solver.__module__.startswith("ctn_gui")}
    assert own <= METHOD_COLOURS.keys()
    assert least_difference(map(Ink, METHOD_COLOURS), dark) > 12
    for names, vision in itertools.product(COMPARED, COLOUR_BLIND):
        assert least_difference(map(Ink, names.split()), dark, vision) > 7


def test_runs_of_one_method_differ_in_shade_and_dashes_whatever_runs_beside_them():
    inks = assign_inks({"a": "gd", "b": "ctn", "c": "gd", "d": "gd", "e": "a plugin"})
    assert (inks["a"], inks["b"]) == (Ink("gd"), Ink("ctn"))
    of_gd = [inks[key] for key in "acd"]
    assert len({ink.dashes for ink in of_gd}) == 3 and least_difference(of_gd, False) > 12
    assert inks["e"].colour() not in {light for light, _ in METHOD_COLOURS.values()}
