"""The cores of every tile of a picture, in bounded memory."""

from dataclasses import replace

import numpy as np
import pytest

from ctn_gui.core.data.data import Data
from ctn_gui.core.parts import by_distance, within_budget
from ctn_gui.core.records import Watcher
from ctn_gui.core.sizes import array_sizes
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import result_builder
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection import algebra
from ctn_gui.inspection.replay import Replay
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers.paper import ctn


class Looking(Watcher):
    wants_internals = wants_parts = True
    wants_scores = False

    def __init__(self, pixel=None):
        self.inspected_pixel, self.frames = pixel, []

    def wants_frame(self, step):
        return step == 1

    def show(self, frame):
        self.frames.append(frame)


@pytest.fixture
def task(rng):
    """Three tiles, at columns 0, 222 and 444."""
    pixels = rng.integers(0, 256, (24, 700, 3), np.uint8)
    return Task("wide", Data(pixels), rng.random((24, 700, 1)) < 0.5)


def subject_of(task, algorithm):
    return InspectedRun(picture=task.pixels, given=task.pixels, algorithm=algorithm)


def columns(record):
    return sorted(tile.origin[1] for tile in (record.internals, *record.parts))


@pytest.mark.parametrize("algorithm", ["gd", "tctn"])
def test_each_tiles_cores_give_that_part_of_the_result(task, algorithm):
    method, watcher = Method(algorithm, {"rank": 2, "iterations": 2}), Looking()
    (result,) = run([task], method, watcher)
    assert columns(result) == columns(watcher.frames[0]) == [0, 222, 444]
    for tile in (result.internals, *result.parts):
        alone = slice(tile.origin[1] + 40, tile.origin[1] + 200)  # where no other is blended in
        own = 255 * algebra.reconstruct_picture(tile)[:24, 40:200].clip(0, 1)
        assert np.abs(own - result.pixels[:, alone])[task.missing[:, alone, 0]].max() < 0.51
    assert sum(array_sizes(result.parts).values()) < 44e6  # the first layer and its change, once

    replay = Replay()
    replay.add(Snapshot.of_frame(subject_of(task, algorithm), watcher.frames[0]))
    assert columns(replay.moments[0]) == [0, 222, 444]
    assert sum(array_sizes(replay.moments[0]).values()) < 18e6


def test_a_watcher_that_does_not_ask_gets_one_tile(task):
    (result,) = run([task], Method("gd", {"rank": 2, "iterations": 1}))
    assert columns(result) == [0]


def test_past_the_budget_only_the_chosen_tile_keeps_its_own_networks(task, see, monkeypatch):
    monkeypatch.setattr(ctn, "MOST_LEARNED", 2)
    monkeypatch.setattr(result_builder, "MOST_BYTES", 550_000)
    watcher = Looking((5, 690))
    (result,) = run([task], Method("ctn", {"rank": 2, "iterations": 2}), watcher)
    assert [columns(frame) for frame in watcher.frames] == [[0], [0, 222], [0, 222, 444]]
    assert [(tile.origin[1], bool(tile.learned)) for tile in result.parts] == [
        (444, True),
        (222, False),
    ]
    snapshot = Snapshot.of_result(subject_of(task, "ctn"), result)
    assert not see(snapshot, view="network", part=(5, 690)).figure.absent
    without = see(snapshot, view="network", part=(5, 350))
    assert without.figure.absent and "only the cores" in without.figure.caption
    assert "Click to choose a tile" in without.texts
    for view in ("cores", "pixel", "folding", "replay", "glance"):
        assert not see(snapshot, view=view, part=(5, 350)).figure.absent


def test_far_tiles_give_way_first_and_shared_arrays_count_once(model):
    shared = np.zeros(10**6)
    first, *others = (model(origin=(0, 200 * k), learned={"shared": shared}) for k in range(5))
    size = sum(core.nbytes for core in first.cores)
    kept = within_budget(first, others, (9, 790), 2 * size)
    assert [(tile.origin[1], len(tile.learned)) for tile in kept] == [(600, 1), (800, 1)]
    assert [tile.origin[1] for tile in within_budget(first, others, (9, 990), 0)] == [800]
    assert by_distance([first, replace(first, origin=(0, 200))], (0, 240))[0].origin == (0, 200)
