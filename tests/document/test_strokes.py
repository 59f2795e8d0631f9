import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import points_in_poly

from ctn_gui.document.edits.strokes import Stroke

SHAPE = (300, 400, 3)


def covered(stroke):
    return {tuple(pixel) for pixel in np.argwhere(stroke.cover[..., 0]).tolist()}


@pytest.mark.parametrize("point", [(7.0, 3.0), (7.5, 3.5), (7.999, 3.999)])
def test_the_smallest_brush_paints_the_pixel_under_it(point):
    stroke = Stroke(SHAPE)
    stroke.line(point, point, 1)
    assert covered(stroke) == {(3, 7)}


@pytest.mark.parametrize("size", [1, 2, 3, 4, 9, 30])
def test_a_dab_is_as_wide_as_the_brush_and_symmetric(size):
    stroke = Stroke(SHAPE)
    stroke.line((100.3, 80.6), (100.3, 80.6), size)
    rows, columns = ndimage.find_objects(stroke.cover[..., 0].astype(int))[0]
    dab = stroke.cover[rows, columns, 0]
    assert dab.shape == (size, size)
    assert (dab == dab.T).all() and (dab == dab[::-1]).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_fast_stroke_has_no_gaps_and_stays_inside_its_box(seed):
    start, end = np.random.default_rng(seed).uniform(0, 300, (2, 2))
    stroke = Stroke(SHAPE)
    stroke.line(start, end, 1)
    assert ndimage.label(stroke.cover[..., 0], np.ones((3, 3)))[1] == 1
    assert {(int(y), int(x)) for x, y in (start, end)} <= covered(stroke)
    assert stroke.cover[stroke.box].sum() == stroke.cover.sum()


def test_shapes_outside_the_picture_cover_nothing():
    stroke = Stroke(SHAPE)
    stroke.line((-50, -50), (-20, 500), 10)
    stroke.rectangle((400, 0), (450, 50))
    stroke.polygon([(-9, -9), (-1, -9), (-1, -1)])
    assert stroke.box is None and not stroke.cover.any()


@pytest.mark.parametrize("seed", range(5))
def test_a_lasso_covers_the_pixel_centres_inside_it(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    corners = 20 + rng.uniform(5, 30, (12, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    stroke = Stroke((40, 45, 1))
    stroke.polygon(corners.tolist())
    centres = np.argwhere(np.ones((40, 45)))[:, ::-1] + 0.5
    assert (stroke.cover.ravel() == points_in_poly(centres, corners)).all()
