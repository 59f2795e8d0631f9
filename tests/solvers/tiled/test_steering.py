"""Steering a fill: guide lines, other tries, and objects that must not be copied."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method, Task
from ctn_gui.core.texture_sources import TextureSources, guide_lines
from ctn_gui.engine.run.driver import run

ROWS, COLUMNS = np.indices((112, 144))
HOLE = np.hypot(ROWS - 56, COLUMNS - 72) < 34
GRAIN = np.random.default_rng(0).normal(0, 4, ROWS.shape)


def scene(*bright):
    """A dark ground with grain, on which some areas are brighter."""
    return (60 + gaussian_filter(sum(70.0 * each for each in bright), 0.6) + GRAIN).astype(np.uint8)


def restored(truth, *lines, hole=HOLE, algorithm="tiled", **options):
    sources = TextureSources(guides=guide_lines(lines))
    task = Task("scene", Data((truth * ~hole)[..., None]), hole[..., None], sources=sources)
    options = {"effort": "fast", **options} if algorithm == "tiled" else options
    return run([task], Method(algorithm, options))[0]


def wrong_share(result, truth):
    return (abs(result.pixels[..., 0].astype(int) - truth)[HOLE] > 35).mean()


@pytest.mark.parametrize("texture", [0, 1])
def test_a_rail_is_continued_by_a_shaky_line_that_is_some_pixels_off(texture):
    truth = scene(abs(ROWS - 34 - 0.3 * COLUMNS) < 3)
    line = [(34 + 0.3 * x + (x - 72) / 12 + 1.5 * np.sin(x / 5), x) for x in range(24, 122, 3)]
    assert wrong_share(restored(truth, line, texture=texture), truth) < 0.015
    assert texture or wrong_share(restored(truth, texture=0), truth) > 0.04


@pytest.mark.parametrize(
    ("bright", "lines"),
    [
        (
            [ROWS > 40 + (COLUMNS - 72) ** 2 / 100],
            [[(42 + (x - 72) ** 2 / 100, x) for x in range(10, 135, 4)]],
        ),
        ([38 + abs(COLUMNS - 72) * 0.8 < ROWS], [[(80, 20), (38, 72), (80, 124)]]),
        (
            [ROWS > 44 + COLUMNS / 6, abs(COLUMNS - 50 - ROWS / 3) < 3],
            [[(46, 20), (67, 124)], [(8, 53), (104, 85)]],
        ),
    ],
    ids=["curve", "corner", "crossing"],
)
def test_curves_corners_and_crossings_are_followed(bright, lines):
    truth = scene(*bright)
    result = restored(truth, *lines)
    assert wrong_share(result, truth) < 0.03 and not result.notices
    np.testing.assert_array_equal(result.pixels[~HOLE, 0], truth[~HOLE])


def test_each_side_takes_texture_from_its_own_side():
    # The sides look the same, so only the line can keep them apart.
    borrowed = restored(scene(ROWS < 0), [(0, 72), (111, 72)]).borrowed
    ours, theirs = ((borrowed.places + by) % 144 - 72 for by in (0, borrowed.shifts))
    assert (ours * theirs > 0)[abs(ours) > 8].all()
    assert not HOLE.flat[borrowed.places + borrowed.shifts].any()


def test_a_line_that_cannot_be_used_says_so_or_changes_nothing():
    truth = scene(ROWS > 56)
    assert "nothing to continue" in restored(truth, [(56, 66), (56, 78)]).notices[0]
    assert "not used" in restored(truth, [(56, 0), (56, 140)], algorithm="biharmonic").notices[0]
    np.testing.assert_array_equal(restored(truth, [(0, 0), (0, 9)]).pixels, restored(truth).pixels)


@pytest.mark.parametrize(
    "guides",
    [
        [(1, 2), (3, 4)],
        [[(1, 2)]],
        [[(1, 2), (np.nan, 4)]],
        [[(0, 0), (0, 1e12)]],
        [[(500, 0), (500, 9)]],
        "up",
    ],
)
def test_what_is_no_line_in_the_picture_is_refused(guides):
    with pytest.raises(ctn_gui.InputError, match="guide line"):
        ctn_gui.restore(scene(ROWS > 56), HOLE, guides=guides)


def test_each_try_copies_from_elsewhere():
    waves = gaussian_filter(np.random.default_rng(1).normal(120, 150, ROWS.shape), 2).astype(
        np.uint8
    )
    first, second, third = (restored(waves, seed=seed).borrowed.shifts for seed in range(3))
    assert (first == second).mean() < 0.35 and (second == third).mean() < 0.1


def test_a_small_distinct_object_is_not_copied(monkeypatch):
    sea = scene(ROWS < 0)
    floats = np.hypot(ROWS % 28 - 14, abs(COLUMNS - 72) - 52) < 2
    sea[floats] = 85

    def copied():
        borrowed = restored(sea).borrowed
        return floats.flat[borrowed.places + borrowed.shifts].sum()

    assert copied() == 0
    monkeypatch.setattr("ctn_gui.solvers.texture.distinct._DISTINCT", np.inf)
    assert copied() > 0
