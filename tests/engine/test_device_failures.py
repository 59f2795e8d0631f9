"""A GPU that fails during a run, memory that runs out, and a GPU's times."""

import numpy as np
import pytest
import torch

import ctn_gui
from ctn_gui.solvers.loop import Clock, Fit
from ctn_gui.solvers.paper.gd import GradientDescent
from ctn_gui.solvers.problem import Problem, Step
from ctn_gui.tensor import devices

PICTURE = np.random.default_rng(0).random((12, 12))
TENSOR = np.where(np.eye(12), np.nan, PICTURE)
QUICK = {"algorithm": "gd", "iterations": 2, "rank": 2}
FAILURES = [
    torch.OutOfMemoryError("CUDA out of memory"),
    RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\nA long explanation"),
    NotImplementedError("The operator is not currently implemented for the MPS device."),
    TypeError("Cannot convert a MPS Tensor to float64 dtype"),
]


def fail(monkeypatch, error, when):
    iterate = GradientDescent.iterate

    def failing(self, problem, rng):
        if when(self, problem):
            raise error
        return iterate(self, problem, rng)

    monkeypatch.setattr(GradientDescent, "iterate", failing)


@pytest.fixture(params=FAILURES, ids=lambda error: type(error).__name__)
def failing_gpu(request, monkeypatch):
    monkeypatch.setattr(
        devices, "choose", lambda name: torch.device("cpu" if name == "cpu" else "meta")
    )
    fail(monkeypatch, request.param, lambda solver, problem: problem.data.is_meta)


def test_auto_goes_on_with_the_cpu(failing_gpu):
    there, here = (
        ctn_gui.experiment(PICTURE, noise=5, hold_out=0, device=device, **QUICK)
        for device in ("auto", "cpu")
    )
    assert np.array_equal(there.pixels, here.pixels) and there.device.startswith("CPU")
    assert there.notices[0].endswith("so the run went on with the CPU.")
    there, here = (
        ctn_gui.complete(TENSOR, hold_out=0, device=device, **QUICK) for device in ("auto", "cpu")
    )
    assert np.array_equal(there, here)


def test_a_named_device_gives_one_line(failing_gpu):
    message = "^The GPU[^\n]*; choose the device auto or cpu.$"
    with pytest.raises(ctn_gui.InputError, match=message):
        ctn_gui.experiment(PICTURE, noise=5, hold_out=0, device="cuda", **QUICK)
    with pytest.raises(ctn_gui.InputError, match=message):
        ctn_gui.complete(TENSOR, hold_out=0, device="cuda", **QUICK)


def test_a_fault_on_the_cpu_is_not_hidden(monkeypatch):
    fail(monkeypatch, RuntimeError("a bug"), lambda solver, problem: True)
    with pytest.raises(RuntimeError, match="a bug"):
        ctn_gui.complete(TENSOR, **QUICK)


@pytest.mark.parametrize("foreseen", [False, True])
def test_rank_auto_keeps_its_best_when_memory_runs_out(monkeypatch, foreseen):
    if foreseen:
        monkeypatch.setattr(GradientDescent, "memory", lambda self, shape: 1 << 15 * self.rank)
    else:
        fail(monkeypatch, MemoryError(), lambda solver, problem: solver.rank > 2)
    picture = np.tile(PICTURE, (6, 6))
    result = ctn_gui.experiment(picture, noise=5, **QUICK | {"rank": "auto", "device": "cpu"})
    assert result.rank == 2 and "Rank 4 does not fit in memory" in result.notices[0]


class LaggingGpu:
    """Each step takes it a second, which passes only while someone waits."""

    def __init__(self, monkeypatch):
        self.now, self.queued, self.waits = 0.0, 0, 0
        monkeypatch.setattr(Clock, "now", staticmethod(lambda: self.now))
        monkeypatch.setattr(devices, "wait_for", self.wait_for)
        monkeypatch.setattr(GradientDescent, "iterate", lambda *_: self.steps())

    def wait_for(self, device):
        self.now, self.queued, self.waits = self.now + self.queued, 0, self.waits + 1

    def steps(self):
        while True:
            self.queued += 1
            yield Step(torch.ones(2, 1), lambda row: None)


def test_a_gpus_time_is_counted_without_waiting_at_every_step(monkeypatch):
    gpu, clock = LaggingGpu(monkeypatch), Clock()
    fit = Fit(GradientDescent(iterations=30), Problem(data=torch.ones(1, 2, device="meta")), clock)
    for _ in fit.steps():
        with clock.paused():
            if fit.step == 15:
                fit.current(0)
                gpu.now += 100  # drawing a frame
    assert fit.curves([0]).seconds.tolist() == list(range(1, 32)) and clock() == 31
    assert gpu.waits == 5
