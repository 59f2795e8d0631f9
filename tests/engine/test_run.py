import subprocess
import sys

import numpy as np
import pytest
import torch
from skimage import data

import ctn_gui
from ctn_gui.core.damage.recipes import Damage, MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as run
from ctn_gui.engine.run import rank_search
from ctn_gui.engine.run.canvas import Canvas
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.layouts import Tiles
from ctn_gui.solvers.paper import GradientDescent
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor import devices

PHOTO = data.astronaut()[::2, ::2]
QUICK = {
    "gd": {"iterations": 3},
    "ctn": {"iterations": 3},
    "tctn": {"iterations": 3},
    "tiled": {"effort": "fast"},
    "biharmonic": {},
}


class StopAt(ctn_gui.Watcher):
    def __init__(self, calls):
        self.calls, self.frames = calls, []

    def wants_frame(self, step):
        return True

    def show(self, frame):
        self.frames.append(frame)

    def proceed(self):
        self.calls -= 1
        return self.calls > 0


@pytest.mark.parametrize("algorithm", QUICK)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_holes_are_never_read_and_the_rest_comes_back_exactly(algorithm, dtype):
    rng = np.random.default_rng(0)
    top = 1 if dtype is np.float64 else np.iinfo(dtype).max
    picture = (rng.random((37, 270, 4)) * top).astype(dtype)
    missing = ctn_gui.make_mask(picture.shape, 0.1)
    spoiled = picture.copy()
    spoiled[missing, :3] = np.nan if dtype is np.float64 else top
    first, second = (
        ctn_gui.restore(each, missing, algorithm=algorithm, **QUICK[algorithm])
        for each in (picture, spoiled)
    )
    assert first.dtype == dtype
    assert np.array_equal(first, second)
    assert np.array_equal(first[~missing], picture[~missing])
    assert np.array_equal(first[..., 3], picture[..., 3])


def test_tiles_cover_the_damage_and_blend_to_one():
    missing = np.ones((500, 700, 1), bool)
    missing[:, 220:] = False
    canvas = Canvas(Task("", Data(np.zeros((500, 700, 1), np.uint8)), missing))
    assert [piece.box[1].start for piece in canvas.pieces(Tiles())] == [0, 0, 0]
    for level, piece in zip((0.3, 0.5, 0.7), canvas.pieces(Tiles()), strict=True):
        canvas.paste(piece, np.full((256, 256, 1), level, np.float32), canvas.pixels)
    column = canvas.pixels[:, 0, 0] / 255
    assert (column[0], column[-1]) == pytest.approx((0.3, 0.7), abs=0.003)
    assert np.abs(np.diff(column)).max() < 0.005


def test_a_picture_gets_the_same_result_alone_and_in_a_batch():
    missing = MaskRecipe().generate(PHOTO.shape)
    tasks = [
        Damage().apply("", Data(each), missing) for each in (PHOTO, PHOTO[..., :1], PHOTO[::-1])
    ]
    method = Method("gd", {"iterations": 10})
    together, (alone,) = run.run(tasks, method), run.run(tasks[2:], method)
    assert [result.pixels.shape[2] for result in together] == [3, 1, 3]
    assert np.abs(together[2].pixels.astype(int) - alone.pixels).max() <= 1


def test_held_out_pixels_are_whole_and_never_trained_on():
    values = torch.rand(1, 100, 100, 3) + 1
    problem = with_held_out(Problem(data=values, observed=torch.ones(1, 100, 100, 1) > 0), 0.1, 0)
    places = problem.held_out.places
    assert places.shape[1] == pytest.approx(3000, rel=0.1)
    assert not problem.data.flatten()[places].any()
    assert not problem.weights.flatten()[places].any()
    assert problem.errors(values + 0.5)[:, 0].tolist() == pytest.approx([0.25, 0.25])


def test_the_best_held_out_step_is_kept_when_the_rank_overfits():
    small = PHOTO[20:84, 80:144]
    options = {"algorithm": "gd", "tensor": "natural", "rank": 8, "max_iterations": 300}
    options |= {"smoothness": 0}
    guarded = ctn_gui.experiment(small, noise=50, hold_out=0.1, **options)
    unguarded = ctn_gui.experiment(small, noise=50, hold_out=0.0, **options)
    assert guarded.stop is StopReason.HELD_OUT
    assert guarded.held_out == pytest.approx(guarded.curves.held_out[::10].min(), rel=0.04)
    assert guarded.held_out < guarded.curves.held_out[-1]
    assert guarded.scores.psnr > unguarded.scores.psnr + 1


def test_rank_auto_finds_a_planted_rank(monkeypatch):
    monkeypatch.setattr(rank_search, "RANKS", (1, 3, 20))
    rng = np.random.default_rng(0)
    picture = 0.5 + 0.1 * rng.standard_normal((60, 2)) @ rng.standard_normal((2, 60))
    missing = ctn_gui.make_mask(picture.shape, 0.5)
    options = {"tensor": "natural", "format": "cp", "hold_out": 0.1, "iterations": 200}
    result = ctn_gui.experiment(picture, missing, noise=10, algorithm="gd", rank="auto", **options)
    assert result.rank == 3
    assert result.notices[0].startswith("Chose rank 3")


def test_a_stopped_run_keeps_the_picture_last_shown():
    watcher, missing = StopAt(8), ctn_gui.make_mask(PHOTO.shape, 0.5)
    result = ctn_gui.experiment(PHOTO, missing, algorithm="gd", hold_out=0.0, watcher=watcher)
    assert (result.stop, result.iterations) == (StopReason.CANCELLED, 7)
    assert [frame.step for frame in watcher.frames] == list(range(8))
    assert np.array_equal(result.pixels, watcher.frames[-1].pixels)


@pytest.mark.parametrize("algorithm", ["tiled", "biharmonic"])
def test_a_run_stopped_part_way_says_so_and_leaves_the_rest_as_it_was(algorithm):
    missing = np.zeros((20, 2000), bool)
    missing[5, [5, -5]] = True
    picture = np.where(missing, 255, 100).astype(np.uint8)[..., None]
    (result,) = run.run([Task("", Data(picture), missing[..., None])], Method(algorithm), StopAt(1))
    assert result.notices == ("Stopped before the whole picture was restored.",)
    assert result.pixels[missing, 0].tolist() == [100, 255]


def test_divergence_keeps_an_earlier_step():
    missing = ctn_gui.make_mask(PHOTO.shape, 0.5)
    result = ctn_gui.experiment(
        PHOTO / 255, missing, algorithm="gd", learning_rate=1.0, decay=False
    )
    assert result.stop is StopReason.DIVERGED
    assert np.abs(result.pixels).max() < 10


def test_running_out_of_memory_leads_to_smaller_groups(monkeypatch):
    iterate, sizes = GradientDescent.iterate, []

    def cramped(self, problem, rng):
        sizes.append(len(problem.data))
        if len(problem.data) > 1:
            raise torch.OutOfMemoryError
        return iterate(self, problem, rng)

    monkeypatch.setattr(GradientDescent, "iterate", cramped)
    result = ctn_gui.experiment(np.ones((8, 400)), noise=5, algorithm="gd", iterations=1)
    assert sizes == [2, 1, 1]
    assert "smaller groups" in result.notices[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Nothing to restore"),
        ({"missing": np.ones((8, 8))}, "Every pixel"),
        ({"missing": np.ones((8, 9))}, "mask's shape"),
        ({"sigma": -1}, "Noise σ must be"),
        ({"sigma": 5, "rank": 0}, "Rank must be"),
        ({"sigma": 5, "colour": 1}, "no option 'colour'"),
        ({"sigma": 5, "algorithm": "magic"}, "no algorithm 'magic'"),
        ({"sigma": 5, "algorithm": "biharmonic"}, "cannot remove noise"),
        ({"sigma": 5, "weights": __file__}, "not made by ctn pretrain"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ctn_gui.InputError, match=message):
        ctn_gui.restore(np.zeros((8, 8, 3), np.uint8), **arguments)


def test_the_api_imports_no_qt():
    program = "import sys; from ctn_gui import *; sys.exit('PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_run_leaves_the_callers_arithmetic_and_threads_alone(monkeypatch):
    monkeypatch.setattr(devices, "_thread_limit", None)  # the window's tests set one
    monkeypatch.setattr(torch, "set_num_threads", pytest.fail)
    ctn_gui.restore(PHOTO[:16, :16], np.eye(16), algorithm="biharmonic")
    assert sys.float_info.min / 2 > 0
