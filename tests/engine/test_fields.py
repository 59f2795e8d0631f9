"""The two fields of an interlaced video are restored apart."""

import numpy as np
import pytest

from ctn_gui.core.data.data import Data
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run.driver import run

AXES = ("rows", "columns", "time", "colour")
METHOD = Method("smoothing")


class Recorder(Watcher):
    def __init__(self):
        self.frames = []

    def wants_frame(self, step):
        return True

    def show(self, frame):
        self.frames.append(frame)


def task_with(other_field, axis=0, hole=np.s_[5:11, 5:11], first_field=40):
    """Return a video of these two fields, with a hole through all its frames."""
    truth = np.empty((17, 17, 3, 3), np.uint8)
    np.moveaxis(truth, axis, 0)[0::2] = first_field
    np.moveaxis(truth, axis, 0)[1::2] = other_field
    missing = np.zeros((17, 17, 1, 1), bool)
    missing[hole] = True
    data = Data(truth * ~missing, axes=AXES, origin={"field_axis": axis})
    return Task("clip", data, missing, truth=truth)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_fill_takes_nothing_from_the_other_field(axis):
    """Fields that are nearly alike tempt a method to use both."""
    rows, columns = np.mgrid[:17, :17]
    scene = np.uint8(120 + 60 * np.sin(columns * 1.3) + 2 * rows)[..., None, None]
    lines = np.broadcast_to(scene, (17, 17, 3, 3))
    fills = []
    for brighter in (0, 12):
        task = task_with(lines[1::2] + brighter, axis, first_field=lines[0::2])
        fills.append(np.moveaxis(run([task], METHOD)[0].pixels, axis, 0)[0::2])
    assert np.array_equal(*fills)


def test_the_watcher_and_the_scores_get_whole_frames():
    task, recorder = task_with(220), Recorder()
    (result,) = run([task], METHOD, recorder)
    assert np.abs(result.pixels.astype(int) - task.truth).max() <= 2
    assert result.scores.psnr > 45
    assert {(frame.task, frame.pixels.shape) for frame in recorder.frames} == {(0, (17, 17, 3, 3))}


def test_a_line_is_filled_from_its_own_field():
    task = task_with(220, hole=np.s_[7])
    (result,) = run([task], METHOD)
    assert np.abs(result.pixels.astype(int) - task.truth).max() <= 2


def test_a_field_that_is_wholly_missing_is_filled_from_the_other():
    (result,) = run([task_with(220, hole=np.s_[1::2])], METHOD)
    assert np.abs(result.pixels.astype(int) - 40).max() <= 2
