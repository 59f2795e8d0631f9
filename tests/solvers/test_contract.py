"""What every solver in the list must do, whoever adds it."""

import dataclasses

import numpy as np
import pytest
import torch

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import StopReason
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.solvers import installed

# The others fill in from a prior, so there is no rank to plant and no loss of Eq. 5.
LOW_RANK = list(installed(with_cores=True))
every_solver = pytest.mark.parametrize("name", installed())
low_rank_solvers = pytest.mark.parametrize("name", LOW_RANK)
QUICK = {"iterations": 2, "rank": 2, "effort": "fast", "projection": "8", "tensor": "natural"}


def method_of(solver):
    return Method(solver.name, solver.values())


@low_rank_solvers
def test_recovers_a_planted_tensor(bench, name):
    folded = bench.folds(name)
    truth = bench.planted((4,) * 8 + (3,) if folded else (14, 12, 10))
    problem = bench.problem(truth, 0.5 * bench.takes_masks(name), folded=folded)
    options = {"rank": 3, "projection": "9", "fidelity": 100, "penalty": 1.0, "max_iterations": 150}
    if installed()[name].family == installed()["gd"].family:
        options["iterations"] = 120 if folded else 300

    estimate = bench.fit(bench.solver(name, **options), problem).kept[0].model.reconstruct()

    # No model of rank 1 can do better than `second`.
    second = torch.linalg.svdvals(truth.view(256 if folded else 14, -1))[1]
    assert ((estimate - truth).norm() / second).item() < 0.25


@low_rank_solvers
@pytest.mark.parametrize("masked", [True, False])
def test_the_reported_loss_is_that_of_the_model(bench, name, masked):
    problem = bench.usual_problem(name, masked)
    fit = bench.fit(bench.solver(name, **QUICK), problem)

    errors = (fit.kept[0].model.reconstruct() - problem.data[0]).detach().double()
    errors = errors if problem.observed is None else errors[problem.observed[0]]
    assert fit.curves([0]).loss[-1] == pytest.approx(errors.square().mean().item(), rel=2e-3)


@low_rank_solvers
def test_a_model_stays_as_it_was_while_the_solver_goes_on(bench, name):
    steps = bench.solver(name, **QUICK).iterate(bench.usual_problem(name), torch.Generator())
    counted = (step for step in steps if step.errors is not None)
    model = next(counted).model(0)
    before = model.reconstruct().clone()
    next(counted, None), next(counted, None)
    assert torch.equal(model.reconstruct(), before)


@every_solver
def test_ignores_hidden_values_and_repeats_with_a_seed(bench, name):
    rng = np.random.default_rng(0)
    pixels = bench.planted((20, 18, 3), rank=5).numpy()
    missing = rng.random((20, 18, 1)) < 0.4
    method = method_of(bench.solver(name, seed=3, **QUICK))
    if bench.takes_masks(name):
        tasks = [
            Task("a", Data(np.where(missing, junk, pixels)), missing) for junk in (0, np.float32(9))
        ]
    else:
        with pytest.raises(InputError, match="needs every value"):
            engine.run([Task("a", Data(pixels), missing)], method)
        tasks = [Task("a", Data(pixels), sigma=10.0)] * 2

    first, second = (engine.run([task], method)[0].pixels for task in tasks)

    assert np.array_equal(first, second)
    assert not np.array_equal(first, tasks[0].pixels)


@pytest.mark.parametrize("name", [name for name in LOW_RANK if name not in ("tr-svd", "tctn")])
def test_another_seed_takes_another_path(bench, name):
    problem = bench.usual_problem(name)
    options = QUICK | {"rank": 4, "projection": "4"}
    first, second = (
        bench.fit(bench.solver(name, seed=seed, **options), problem).kept[0].model.reconstruct()
        for seed in (0, 1)
    )
    assert (first - second).abs().max().item() > 0


# A batch shares CTN's networks.
@pytest.mark.parametrize("name", sorted({*installed(for_tensors=True, with_cores=True)} - {"ctn"}))
def test_a_tensors_result_does_not_depend_on_its_batch(bench, name):
    problem, solver = bench.usual_problem(name), bench.solver(name, **QUICK)
    pair = bench.moved(problem, lambda part: torch.cat([part.flip(1), part]))
    alone, second = bench.fit(solver, problem).kept[0], bench.fit(solver, pair).kept[1]
    assert torch.allclose(alone.model.reconstruct(), second.model.reconstruct(), atol=1e-4)


@pytest.mark.parametrize(
    "name", [n for n in LOW_RANK if installed()[n].family != installed()["gd"].family]
)
@pytest.mark.parametrize(
    ("shape", "level"), [((1, 1, 3), 200), ((1, 40, 3), 90), ((9, 7, 1), 128), ((6, 8, 3), 0)]
)
def test_flat_pictures_of_odd_shapes_stay_flat(bench, name, shape, level):
    pixels = np.full(shape, level, np.uint8)
    missing = np.zeros((*shape[:2], 1), bool)
    missing[:, 1::3] = bench.takes_masks(name)  # whole columns
    solver = bench.solver(name, iterations=12, tensor="natural")
    if name == "bcpf":
        solver = dataclasses.replace(solver, rank=10)

    result = engine.run([Task("flat", Data(pixels), missing, sigma=5.0)], method_of(solver))[0]

    assert result.stop is not StopReason.DIVERGED
    assert np.isfinite(result.curves.loss).all()
    assert np.abs(result.pixels.astype(int) - level).max() <= 10


@every_solver
def test_an_impossible_size_asks_for_more_memory_than_its_data(name):
    solver = installed()[name]()
    shape = (
        (4,) * 8 + (3,) if solver.pictures_only and solver.layout.batched else (40_000, 40_000, 3)
    )
    assert solver.memory(shape) > 2 * 4 * np.prod(shape)


def test_an_option_name_has_one_type_in_all_solvers():
    kinds = {}
    for solver in installed().values():
        for option in solver.options().values():
            assert kinds.setdefault(option.name, option.kind) is option.kind, option.name
