import itertools
from functools import reduce

import pytest
import torch

from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.paper.step_basis import LearnedBasis, covariance_of
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.tiled import network as tiled_network
from ctn_gui.tensor import graphs
from ctn_gui.tensor.folding import unfold
from ctn_gui.tensor.packing import KINDS, Packing


def random(*shape):
    return torch.randn(
        shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape))
    )


def brute_force(packing, flat):
    def entry(cores, index):
        if packing.kind == "cp":
            return reduce(torch.mul, (core[i] for core, i in zip(cores, index, strict=True))).sum()
        return reduce(torch.mm, (core[:, i] for core, i in zip(cores, index, strict=True))).trace()

    indices = list(itertools.product(*map(range, packing.shape)))
    entries = [entry(packing.split_one(row), index) for row in flat for index in indices]
    return torch.stack(entries).view(-1, *packing.shape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(3, 4), (5, 1, 3), (2, 3, 2, 2, 3)])
def test_contraction_loss_and_gradient_match_brute_force(kind, shape):
    packing = Packing(kind, shape, 3)
    cores = random(2, packing.size).requires_grad_()
    observed = random(2, *shape) > -0.5
    data = random(2, *shape).flip(0) * observed
    expected = brute_force(packing, cores)
    squares = ((expected - data) * observed).square().flatten(1).sum(1)

    errors, gradient = Objective(Problem(data=data, observed=observed), packing)(cores.detach())

    torch.testing.assert_close(packing.contract(cores), expected)
    torch.testing.assert_close(errors[0], squares / observed.flatten(1).sum(1))
    torch.testing.assert_close(gradient, torch.autograd.grad(squares.sum() / 2, cores)[0])


def test_the_smoothness_gradient_is_that_of_its_penalty():
    packing = Packing("ring", (4, 4, 3), 2)
    cores = random(1, packing.size).requires_grad_()
    picture = unfold(packing.contract(cores))
    grey = picture.mean(3, keepdim=True).expand_as(picture)
    penalty = sum(
        grey.diff(dim=axis).square().sum() + 4 * (picture - grey).diff(dim=axis).square().sum()
        for axis in (1, 2)
    )
    perfect = Problem(data=packing.contract(cores).detach(), layout=Folded())
    _, gradient = Objective(perfect, packing, smoothness=0.1)(cores.detach())
    expected = torch.autograd.grad(0.1 * penalty / 2, cores)[0]
    torch.testing.assert_close(gradient, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("rank", [1, 3])
def test_tile_rings_match_the_trace_formula_and_its_gradient(rank):
    cores = [(random(rank, size, rank, 5) + k).requires_grad_() for k, size in enumerate((4, 4, 3))]
    expected = torch.einsum("aybn,bxcn,ckan->yxkn", *cores)
    torch.testing.assert_close(tiled_network.contract(*cores), expected)
    assert torch.autograd.gradcheck(tiled_network.contract, cores, fast_mode=True)


@pytest.mark.parametrize("kind", ["ring", "train"])
def test_a_learned_basis_maps_gradients_by_its_transpose(kind):
    head, grown = Packing(kind, (4, 4, 3), 2), Packing(kind, (4, 4, 1), 5)
    basis = LearnedBasis(grown, covariance_of(random(50, head.size).float(), head), head)
    matrix = basis.to_cores(torch.eye(basis.size))
    torch.testing.assert_close(basis.to_coordinates(torch.eye(grown.size)), matrix.T)
    assert torch.linalg.matrix_rank(matrix) == grown.size


def test_a_captured_step_is_used_only_if_it_matches_an_ordinary_one():
    counter = torch.zeros(())

    def step():
        before = counter.clone()
        counter.add_(1)
        return (before,)

    def faithful():
        return step()

    def without_update():
        return (counter.clone(),)

    assert graphs.checked(step, [counter], lambda _: faithful) is faithful
    assert graphs.checked(step, [counter], lambda _: without_update) is step
    assert counter == 0
