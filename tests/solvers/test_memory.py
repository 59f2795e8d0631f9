"""`Solver.memory` against the most that a run really holds."""

import gc
import tracemalloc
from contextlib import contextmanager
from itertools import accumulate

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from ctn_gui.solvers import installed
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.tiled import network as tiled_network
from ctn_gui.solvers.tiled import solver as tiled
from ctn_gui.tensor import devices

FOLDED = (4,) * 8 + (3,)


@contextmanager
def only_memory():
    """Keeps the profiler from recording each operation too, which takes longer than the run."""
    torch.autograd._enable_record_function(False)
    try:
        yield
    finally:
        torch.autograd._enable_record_function(True)


def measured(bench, solver, shape, count=1):
    """Peak bytes of torch's allocator and of numpy's, for the data, a fit and its result."""
    truth = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    rate = 0.3 if bench.takes_masks(solver.name) else 0
    solver.prepare()
    gc.collect()  # or an earlier run's tensors, freed meanwhile, would be taken off the peak
    gc.freeze()  # which keeps the next collection short
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record, only_memory():
        if solver.name == "biharmonic":
            tracemalloc.start()
        problem = bench.problem(truth.clone(), rate, folded=shape == FOLDED)
        if count > 1:
            problem = bench.moved(problem, lambda part: torch.cat([part] * count))
        problem = with_held_out(problem, getattr(solver, "hold_out", 0), 0)
        bench.fit(solver, problem).kept[0].model.reconstruct()
        in_numpy = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [each for each in record.profiler.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda each: each.start_ns())
    return in_numpy + max(accumulate(each.nbytes() for each in events))


def cases(name):
    """Where the data weigh most, where the rank does, and a higher order."""
    if name == "tiled":
        return [((128, 128, 3), {"iterations": 1}), ((384, 384, 3), {"iterations": 0})]
    if name.startswith("patch-"):
        return [((512, 384, 3), {"stride": 4, "iterations": 0}), ((64, 64, 3), {"stride": 4})]
    if name == "tctn-mini":
        return [((192, 192, 3), {})]
    if name == "biharmonic":
        return [((96, 96, 3), {})]
    if not installed()[name].decomposes:
        return [((96, 96, 48), {"effort": "balanced"}), ((400, 300), {})]
    if name in ("ctn", "tctn"):
        whole = [((100, 90, 80), {"rank": 8})] * (name == "ctn")
        return [(FOLDED, {"rank": 4}), (FOLDED, {"rank": 32}), *whole]
    high = {"bcpf": 40, "rcp-als": 64, "rtucker": 64}.get(name, 12)
    return [((500, 500, 3), {"rank": 2}), ((128, 128, 3), {"rank": high}), ((24,) * 4, {"rank": 4})]


@pytest.mark.parametrize("name", installed())
def test_the_stated_memory_covers_the_peak_without_much_to_spare(bench, monkeypatch, name):
    monkeypatch.setattr(devices, "fast_bfloat16", lambda device: False)
    for shape, options in cases(name):
        solver = bench.solver(name, **{"iterations": 1, "effort": "fast"} | options)
        used, stated = measured(bench, solver, shape), solver.memory(shape)
        assert used <= stated + solver.shared_memory, (shape, options)
        # Biharmonic's sparse factors are hidden from both allocators.
        assert stated <= 4 * used or name == "biharmonic", (shape, options)


def test_what_a_batch_shares_is_covered_too(bench):
    solver = bench.solver("ctn", iterations=1)
    used = measured(bench, solver, FOLDED, count=2)
    assert used <= 2 * solver.memory(FOLDED) + solver.shared_memory <= 2 * used


def test_a_window_takes_at_most_a_quarter_of_the_gpu(bench, monkeypatch):
    monkeypatch.setattr(devices, "fast_bfloat16", lambda device: False)
    monkeypatch.setattr(tiled_network, "_CACHED_TILES", 1 << 30)  # as on a GPU
    solver = bench.solver("tiled", effort="fast")
    measured(bench, solver, (16, 16, 3))  # loads the network
    per_pixel = measured(bench, solver, (256, 256, 3)) / 256**2
    for size in (1e9, 2e9, 8e9):
        monkeypatch.setattr(tiled, "capacity", lambda device, size=size: size)
        side = max(tiled._window_sides(torch.device("cuda"))) + 2 * solver.layout.context
        assert size / 8 < side**2 * per_pixel <= size / 4
