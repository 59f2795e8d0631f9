"""Choosing the tile or patch that the views show."""

from types import SimpleNamespace

import numpy as np
import pytest

from ctn_gui.core.cores import Cores
from ctn_gui.core.geometry import folding
from ctn_gui.inspection import methods, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.colours import MARKER_INK
from ctn_gui.inspection.drawing.figure import Raster, Shape
from ctn_gui.inspection.methods import Inspection


def patch_ring(row, column):
    """A ring of its own for the 4 × 4 patch around each pixel, which may reach beyond the edge."""
    rng = np.random.default_rng((row, column))
    cores = [rng.normal(size=(2, size, 2)).astype(np.float32) for size in (4, 4, 3)]
    return Cores("ring", cores, folded=True, origin=(row - 1, column - 1))


@pytest.fixture
def patches(moment, monkeypatch):
    inspection = Inspection(cores_at=lambda _, *pixel: patch_ring(*pixel), part_name="patch")
    solver = SimpleNamespace(title="Patches", inspection=inspection)
    monkeypatch.setattr(methods, "_solvers", {"patches": solver})
    return moment(patch_ring(50, 60), (600, 900, 3), "patches")


@pytest.mark.parametrize(("part", "pixel"), [((400, 701), (402, 700)), ((0, 0), (2, 0))])
def test_a_pixels_value_comes_from_the_chosen_patch(see, patches, part, pixel):
    seen = see(patches, view="pixel", part=part, pixel=pixel, channel=1)
    wanted = folding.unfold(patch_ring(*part).reconstruct())[3, pixel[1] - part[1] + 1, 1]
    equation = next(text for text in seen.texts if text.startswith("trace ="))
    assert seen.numbers(equation)[-1] == pytest.approx(wanted, rel=1e-3)
    assert {"2×2", "4×4", "colour"} <= {*seen.texts}


def test_a_pixel_outside_the_chosen_patch_chooses_its_own(see, patches):
    seen = see(patches, view="cores", part=(9, 9), pixel=(300, 200))
    assert "one patch of the picture: rows 299 to 302, columns 199 to 202" in seen.figure.caption
    assert {"1 px", "2 px", "colour"} <= {*seen.texts}
    row = views.controls(patches, Choices(view="pixel", part=(9, 9), pixel=(9, 9)))[0]
    assert row.choose(10) == {"pixel": (10, 9)}
    assert row.choose(599) == {"pixel": (599, 9), "part": (599, 9)}


def test_a_small_patch_is_outlined_in_the_picture_and_in_its_magnified_surroundings(see, patches):
    seen = see(patches, view="cores", part=(400, 700))
    whole, near = (spot for spot in seen.figure.spots if "its patch" in spot.read(0, 0))
    outlines = [
        m.box for m in seen.figure.marks if isinstance(m, Shape) and m.outline == MARKER_INK
    ]
    assert (whole.cells, near.cells) == ((600, 900), (28, 28))
    for spot, outline in zip((whole, near), outlines, strict=True):
        assert outline.width > 8
        chosen = spot.choose(*spot.cell_at(outline.centre))
        assert chosen["part"] == chosen["pixel"] == pytest.approx((400.5, 700.5), abs=0.5)


def test_the_folding_view_folds_the_chosen_patch(see, patches):
    seen = see(patches, view="folding", part=(400, 700), pixel=(402, 700), core=8)
    assert seen.figure.title == "A picture as a tensor of order three"
    assert "Row 402, column 700 has the index (3, 1, 0)" in seen.texts
    block = next(spot for spot in seen.figure.spots if "of the 4×4 block" in spot.read(0, 0))
    drawn = next(m for m in seen.figure.marks if isinstance(m, Raster) and m.box == block.box)
    np.testing.assert_array_equal(drawn.colours, patches.subject.picture[399:403, 699:703])
    assert not see(patches, view="folding", core=1).figure.absent
