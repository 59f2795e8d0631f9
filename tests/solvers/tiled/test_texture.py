"""The texture stage: what it adds, where from, and when."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import ctn_gui
from ctn_gui.core.data.data import Data
from ctn_gui.core.records import StopReason, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot

SHAPE = 64, 80


def grainy(channels=3, dtype=np.uint8):
    """Grain on a gradient."""
    values = np.linspace(100, 140, SHAPE[1])[:, None] + np.zeros((*SHAPE, channels))
    values += np.random.default_rng(1).normal(0, 8, (*SHAPE, 1))
    return (values * {np.uint8: 1, np.uint16: 257, np.float32: 1 / 255}[dtype]).astype(dtype)


def marked(area=np.s_[20:44, 28:52]):
    missing = np.zeros((*SHAPE, 1), bool)
    missing[area] = True
    return missing


def restored(task, watcher=None, **options):
    return run([task], Method("tiled", {"effort": "fast", **options}), watcher)[0]


def grain(pixels, where):
    values = pixels.astype(float)
    return (values - gaussian_filter(values, (1, 1, 0)))[where[..., 0]].std()


def origins(result):
    used = np.zeros(np.prod(SHAPE), bool)
    used[result.borrowed.places + result.borrowed.shifts] = True
    return used.reshape(*SHAPE, 1)


@pytest.fixture
def task():
    return Task("wall", Data(grainy()), marked())


@pytest.mark.parametrize(
    ("channels", "dtype", "area"),
    [
        (3, np.uint8, np.s_[20:44, 28:52]),
        (1, np.uint16, np.s_[39:, 55:]),
        (3, np.uint8, np.s_[30:36, :]),
    ],
)
def test_a_fill_has_the_grain_around_it_and_nothing_else_changes(channels, dtype, area):
    truth, missing = grainy(channels, dtype), marked(area)
    result = restored(Task("wall", Data(truth * ~missing), missing))
    assert grain(result.pixels, missing) == pytest.approx(grain(truth, missing), rel=0.2)
    assert result.pixels[area].mean() == pytest.approx(truth[area].mean(), rel=0.04)
    np.testing.assert_array_equal(result.pixels * ~missing, truth * ~missing)
    assert not (origins(result) & missing).any()


def test_the_seed_decides_the_fill_and_what_lies_under_the_mask_does_not(task):
    first = restored(task).pixels
    painted_over = replace(task, data=Data(np.where(task.missing, 255, task.pixels)))
    np.testing.assert_array_equal(restored(painted_over).pixels, first)
    assert (restored(task, seed=1).pixels != first)[task.missing[..., 0]].mean() > 0.2


def test_half_the_texture_is_half_way(task):
    none, half, full = (restored(task, texture=each).pixels.astype(int) for each in (0, 0.5, 1))
    assert abs(2 * half - none - full).max() <= 2 < abs(full - none).max()


def test_experiments_and_measurements_get_it_only_when_asked(task):
    signed = Data((grainy(1, np.uint16).astype(np.int32) - 32768).astype(np.int16))
    floats = Data(grainy(dtype=np.float32))
    for change in ({"truth": task.pixels}, {"data": signed}, {"data": floats}):
        assert restored(replace(task, **change)).borrowed is None
    asked = restored(replace(task, data=floats), texture=1).pixels
    assert grain(asked, task.missing) == pytest.approx(grain(floats.pixels, task.missing), rel=0.2)


def test_hairlines_and_scattered_pixels_get_none(task):
    missing = marked(np.s_[10:12]) | marked(np.s_[40::3, ::3])
    assert restored(replace(task, missing=missing)).borrowed is None
    dense = restored(replace(task, missing=ctn_gui.make_mask(SHAPE, 0.8)[..., None]))
    assert dense.borrowed is None and not dense.notices


def test_a_wide_hole_in_a_sky_has_no_seams():
    rows, columns = np.indices((200, 200))
    sky = (60 + rows / 3 + columns / 6).round().astype(np.uint8)
    filled = ctn_gui.restore(sky, np.hypot(rows - 100, columns - 100) < 60, effort="fast")
    error = gaussian_filter(filled.astype(float) - sky, 1)
    assert abs(error).max() < 6 and np.hypot(*np.gradient(error)).max() < 0.8


def test_it_comes_from_the_same_height_sooner_than_from_above_or_below():
    wall = np.random.default_rng(0).normal(120, 8, (160, 160, 1)).astype(np.uint8)
    missing = np.hypot(*np.indices((160, 160)) - 80)[..., None] < 24
    borrowed = restored(Task("wall", Data(wall), missing)).borrowed
    origins, places = (np.divmod(borrowed.places + by, 160) for by in (borrowed.shifts, 0))
    down, across = abs(np.subtract(origins, places)).mean(axis=1)
    assert down < across / 2


def test_a_darker_source_lends_a_scratch_its_grain_and_not_its_brightest_specks():
    left, missing = marked(np.s_[:, :36]), marked(np.s_[8:56, 58:65])
    wall = np.where(left, 70, 200) + np.random.default_rng(0).normal(0, 2, left.shape)
    wall[10:16, 10:12] = wall[40:42, 20:26] = 130
    task = Task("wall", Data(wall.astype(np.uint8)), missing, sources=TextureSources(only=left))
    fill = restored(task).pixels[missing].astype(float)
    assert abs(fill - 200).max() < 10 and fill.std() == pytest.approx(2, rel=0.3)


def test_it_comes_only_from_where_it_may(task):
    left = marked(np.s_[:, :24])
    assert not (origins(restored(replace(task, sources=TextureSources(only=left)))) & ~left).any()
    assert not (origins(restored(replace(task, sources=TextureSources(never=left)))) & left).any()
    clear = Data(task.pixels, alpha=np.uint8(255) * ~left[..., 0])
    assert not (origins(restored(replace(task, data=clear))) & left).any()


def test_without_a_source_it_says_so_and_keeps_the_smooth_fill(task):
    result = restored(replace(task, sources=TextureSources(only=marked(np.s_[:3]))))
    assert "no texture" in result.notices[0]
    np.testing.assert_array_equal(result.pixels, restored(task, texture=0).pixels)


@pytest.mark.parametrize("strength", [1, 0.4])
def test_with_denoising_a_fill_has_the_grain_that_is_left(task, strength):
    result = ctn_gui.restore(task.pixels, task.missing, sigma=8, strength=strength, effort="fast")
    assert grain(result, task.missing) == pytest.approx(grain(result, ~task.missing), 0.25, 0.3)


def test_it_reports_progress_and_a_stop_keeps_the_smooth_fill(task):
    class Impatient(Watcher):
        def __init__(self):
            self.seen = []

        def advance(self, progress, phase):
            self.seen.append((progress, phase))

        def proceed(self):
            return sum("texture" in phase for _, phase in self.seen) < 3

    result = restored(task, watcher := Impatient())
    assert (
        watcher.seen == sorted(watcher.seen, key=lambda each: each[0])
        and 0 < watcher.seen[-1][0] < 1
    )
    assert result.stop is StopReason.CANCELLED
    np.testing.assert_array_equal(result.pixels, restored(task, texture=0).pixels)


def test_the_view_reads_out_where_a_pixel_came_from(task, see):
    subject = InspectedRun(picture=task.pixels, given=task.pixels, algorithm="tiled")
    result = restored(task)
    seen = see(Snapshot.of_result(subject, result), view="texture")
    (spot,) = seen.figure.spots
    row, column, *origin = seen.numbers(spot.read(spot.cells[0] // 2, spot.cells[1] // 2))
    place = list(result.borrowed.places).index(row * SHAPE[1] + column)
    assert tuple(origin) == divmod((result.borrowed.places + result.borrowed.shifts)[place], 80)
    assert see(Snapshot.of_result(subject, restored(task, texture=0)), view="texture").figure.absent
