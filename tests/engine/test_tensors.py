import numpy as np
import pytest
import tensorly
import tensorly.datasets
import torch

import ctn_gui
from ctn_gui import complete, decompose
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run.driver import run
from ctn_gui.solvers import installed
from ctn_gui.solvers.projected import base as complete_data


class Follower(Watcher):
    wants_internals = True

    def __init__(self, steps=np.inf):
        self.frames, self.steps = [], steps

    def wants_frame(self, step):
        return True

    def show(self, frame):
        self.frames.append(frame)

    def proceed(self):
        return len(self.frames) < self.steps

    def finish(self, result):
        self.result = result


def low_rank(*shape):
    rng = np.random.default_rng(0)
    return tensorly.cp_to_tensor((None, [rng.normal(1, 0.5, (length, 2)) for length in shape]))


def rse(estimate, truth):
    return np.linalg.norm((estimate - truth) / truth.max()) / np.linalg.norm(truth / truth.max())


@pytest.mark.parametrize("shape", [(30, 40), (8, 9, 7, 6)])
@pytest.mark.parametrize("scale", [1e-100, 1, -1e6])
def test_completes_any_order_at_any_scale_and_changes_nothing_else(shape, scale):
    truth = scale * low_rank(*shape)
    missing = np.random.default_rng(1).random(shape) < 0.3
    given = np.where(missing, np.nan, truth)

    filled = complete(given, algorithm="bcpf", rank=6)

    assert rse(filled, truth) < 0.01
    assert np.array_equal(filled[~missing], truth[~missing])
    assert np.isnan(given[missing]).all()


def test_masks_masked_arrays_and_shared_masks_mean_the_same():
    video = (20 * low_rank(6, 10, 10)).astype(np.int16)
    dead = np.random.default_rng(1).random((1, 10, 10)) < 0.2
    full = np.broadcast_to(dead, video.shape)
    options = {"rank": 2, "iterations": 15, "hold_out": 0}
    results = [
        complete(video, dead, **options),
        complete(video, full.astype(int), **options),
        complete(np.ma.array(video, mask=full), **options),
    ]
    assert results[0].dtype == np.int16
    assert all(np.abs(each - results[0]).max() <= 1 for each in results)
    assert rse(results[0], video) < 0.05


def test_rank_auto_goes_by_held_out_entries():
    truth = low_rank(14, 14, 14)
    missing = np.random.default_rng(1).random(truth.shape) < 0.3
    noisy = truth + np.random.default_rng(2).normal(0, 0.1, truth.shape)
    complete(noisy, missing, rank="auto", hold_out=0.1, iterations=10, watcher=(seen := Follower()))
    assert seen.result.internals.ranks == (2, 2, 2)
    assert seen.result.notices[0].startswith("Chose rank 2")


@pytest.mark.parametrize("name", installed(for_tensors=True, with_cores=True))
def test_cores_are_tensorlys_and_the_rse_is_true(name):
    tensor = 300 * low_rank(7, 6, 5, 4) + np.random.default_rng(1).normal(0, 20, (7, 6, 5, 4))
    options = {"iterations": 5} if "iterations" in installed()[name].options() else {}
    cores = decompose(tensor, algorithm=name, rank=2, watcher=(seen := Follower()), **options)

    assert np.allclose(cores.to_tensorly().to_tensor(), cores.to_array(), atol=0.01)
    assert np.allclose(
        cores.part(slice(1, 3), slice(0, 6, 2)).to_array(), cores.to_array()[1:3, ::2]
    )
    assert seen.result.scores.rse == pytest.approx(rse(cores.to_array(), tensor), rel=0.01)


@pytest.mark.parametrize("name", ["rtr-als", "tr-svd", "rcp-als", "rtucker"])
@pytest.mark.parametrize("shape", [(30, 20, 10), (2,) * 9])
def test_too_high_a_rank_still_fits_exactly(name, shape):
    tensor = low_rank(*shape)
    assert rse(decompose(tensor, algorithm=name, rank=6).to_array(), tensor) < 1e-3


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.uint64, np.float16])
def test_values_beyond_a_type_are_clipped_not_wrapped(dtype):
    cores = decompose(np.outer([1e25, -1e25], [1, 1]), algorithm="tr-svd", rank=1)
    high, low = cores.to_array(dtype)[:, 0].astype(float)
    limits = (0, 1) if dtype is bool else (np.finfo if dtype is np.float16 else np.iinfo)(dtype)
    expected = limits if dtype is bool else (float(limits.min), float(limits.max))
    assert (low, high) == pytest.approx(expected)


def test_neighbouring_ranks_share_one_projection(monkeypatch):
    calls, project = [], complete_data.project
    monkeypatch.setattr(complete_data, "project", lambda *a: calls.append(a[1]) or project(*a))
    tensor = np.random.default_rng(0).random((170, 165, 3))
    task = Task("", Data.of_tensor(tensor), decompose=True)
    for rank in (2, 9, 5, 10, 3):
        again = run([task], Method("rtr-svd", {"rank": rank}))[0].internals
    assert calls == [(80, 80, 3), (160, 160, 3)]
    fresh = decompose(tensor, algorithm="rtr-svd", rank=3)
    assert np.array_equal(again.to_array(), fresh.to_array())


@pytest.mark.parametrize("function", [complete, decompose])
def test_a_tensor_gives_frames_and_stop_keeps_the_last(function):
    tensor, seen = low_rank(9, 8, 7), Follower(steps=3)
    missing = np.random.default_rng(0).random(tensor.shape) < 0.3
    result = function(tensor, missing, algorithm="gd", rank=2, hold_out=0, watcher=seen)
    assert [len(frame.curves.loss) for frame in seen.frames] == [1, 2, 3]
    assert seen.result.stop == "stopped"
    assert seen.frames[-1].internals.shape == tensor.shape
    last = result if function is complete else result.to_array()
    assert np.allclose(last, seen.frames[-1].pixels, atol=1e-5)


@pytest.mark.parametrize("sigma", [20, "auto"])
def test_noise_is_removed_from_a_tensor(sigma):
    ramp = np.linspace(0.5, 1, 40)
    truth = 200 * np.einsum("i,j,k->ijk", ramp, ramp, ramp[::5])
    noisy = truth + np.random.default_rng(0).normal(0, 20, truth.shape)
    cleaned = complete(noisy, sigma=sigma, watcher=(seen := Follower()))
    assert (cleaned - truth).std() < 4
    assert seen.result.sigma == pytest.approx(20, rel=0.15)


def test_smoothness_follows_the_spatial_axes():
    rows = np.sin(np.arange(24) / 5)
    truth = 2 + np.einsum("t,y,x->tyx", np.random.default_rng(0).normal(size=6), rows, rows)
    missing = np.zeros((1, 1, 24), bool)
    missing[..., 3::4] = True  # whole columns, of which low rank says nothing
    options = {"algorithm": "gd", "format": "cp", "rank": 2, "smoothness": 0.05, "iterations": 300}
    named, unnamed = (
        rse(complete(truth, missing, axes=axes, **options), truth)
        for axes in (("time", "rows", "columns"), None)
    )
    assert named < 0.3 * unnamed


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_torch_tensors_are_taken_even_if_they_need_gradients(dtype):
    tensor = torch.tensor(low_rank(9, 8, 3) / 10, dtype=dtype, requires_grad=True)
    missing = torch.rand(9, 8, 3, generator=torch.Generator().manual_seed(0)) < 0.2
    for function in (complete, ctn_gui.restore):
        expected = function(tensor.detach().float().numpy(), missing.numpy())
        assert np.array_equal(function(tensor, missing), expected)


@pytest.mark.parametrize(
    ("tensor", "arguments", "words"),
    [
        (np.ones(5), {}, "2 to 24 modes"),
        (np.ones((3, 0)), {}, "none of them empty"),
        (np.ones((3, 3), complex), {}, "real numbers"),
        (np.full((3, 3), np.nan), {}, "Every entry"),
        (np.ones((3, 3, 3)), {"missing": np.eye(3, dtype=bool)}, "mask's shape"),
        (np.ones((3, 3)), {"missing": np.eye(3) / 2}, "only True"),
        (np.ones((3, 3)), {"missing": np.eye(3)}, "needs every value"),
        (np.ones((3, 3)), {"algorithm": "tctn"}, "only on pictures"),
        (np.ones((3, 3)), {"algorithm": "als", "tensor": "folded"}, "Folding"),
        (np.ones((3, 3)), {"axes": ("rows", "rows")}, "2 different axis names"),
        (np.ones((3, 3)), {"rnak": 2}, "no option 'rnak'"),
        (np.broadcast_to(np.uint8(1), (10**4,) * 3), {}, "would need about"),
    ],
)
def test_refusals_name_the_cause(tensor, arguments, words):
    with pytest.raises(InputError, match=words):
        decompose(tensor, **arguments)


@pytest.mark.parametrize(("shape", "rank"), [((30, 28, 26), 2), ((60, 50), 3), ((9, 8, 7, 6), 1)])
def test_by_default_exactly_low_rank_data_comes_back(shape, rank):
    rng = np.random.default_rng(0)
    truth = tensorly.cp_to_tensor((None, [rng.standard_normal((side, rank)) for side in shape]))
    missing = rng.random(shape) < 0.4
    filled = complete(np.where(missing, 0, truth), missing)
    assert np.linalg.norm(filled - truth) < 0.01 * np.linalg.norm(truth)


def test_by_default_noisy_measurements_are_filled_far_better_than_by_their_mean():
    truth = np.asarray(tensorly.datasets.load_covid19_serology().tensor)
    missing = np.random.default_rng(0).random(truth.shape) < 0.5
    errors = (complete(truth, missing) - truth)[missing]
    assert errors.std() < 0.6 * truth.std()
