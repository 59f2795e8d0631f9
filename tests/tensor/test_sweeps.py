"""The shortcuts of the rivals' mathematics against the plain definitions."""

import pytest
import torch

from ctn_gui.core.cores import contract_cp, contract_ring
from ctn_gui.tensor import linalg, ring_sweep
from ctn_gui.tensor.cp_sweep import SliceSums
from ctn_gui.tensor.projection import project
from ctn_gui.tensor.ring_sweep import MaskedGrams, sweep
from ctn_gui.tensor.work import completed

SHAPES = [(5, 4), (4, 5, 3), (2, 3, 4, 2, 3), (1, 6, 1)]


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def design(cores, mode):
    """Q, by contracting the ring with each unit slice in place of the core."""
    rank = len(cores[mode])
    units = torch.eye(rank**2).view(-1, rank, rank).transpose(0, 1)
    ring = [core[None] for core in (*cores[:mode], units, *cores[mode + 1 :])]
    return linalg.unfolding(contract_ring(ring)[0], mode)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_ring_sweep_gives_the_normal_equations(monkeypatch, shape, share):
    monkeypatch.setattr(ring_sweep, "_BLOCK_NUMBERS", 20)
    data = random(*shape)
    observed = random(*shape[:-1], 1, seed=1).erf().abs() < share
    cores = [random(2, length, 2, seed=index) for index, length in enumerate(shape)]
    visited = []

    def update(mode, moments, gram):
        q, gram = design(cores, mode), gram.float()
        weights = linalg.unfolding(observed.expand(shape), mode).float()
        masked = yield from MaskedGrams(observed, shape, mode, 2)(cores, gram)
        tolerance = 1e-5 * gram.abs().max()
        assert torch.allclose(moments, linalg.unfolding(data, mode) @ q.T, atol=1e-3)
        assert torch.allclose(gram, q @ q.T, atol=tolerance)
        assert torch.allclose(masked, (q * weights[:, None]) @ q.T, atol=tolerance)
        visited.append(mode)
        return (yield from linalg.least_squares(moments, gram))

    completed(sweep(data, cores, update))
    assert visited == list(range(len(shape)))


@pytest.mark.parametrize("shape", SHAPES)
def test_slice_sums_are_the_gradient_of_an_inner_product(shape):
    data = random(*shape)
    factors = [random(length, 3, seed=k).requires_grad_() for k, length in enumerate(shape)]
    (contract_cp([factor[None] for factor in factors])[0] * data).sum().backward()
    sums = SliceSums(data)
    for mode, factor in enumerate(factors):
        assert torch.allclose(completed(sums(factors, mode)), factor.grad, atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 90), (90, 60)])
@pytest.mark.parametrize("largest_direct", [0, 100])
def test_leading_vectors_leave_what_the_svd_leaves(monkeypatch, shape, largest_direct):
    monkeypatch.setattr(linalg, "_LARGEST_DIRECT", largest_direct)
    matrix = random(*shape) / torch.arange(1, shape[1] + 1)
    vectors, values, _ = completed(linalg.leading_vectors(matrix, 5))
    exact = torch.linalg.svdvals(matrix.double()).square()
    assert torch.allclose(values, exact[:5], rtol=1e-4)
    rest = matrix - vectors @ vectors.T @ matrix
    assert linalg.energy(rest) == pytest.approx(exact[5:].sum().item(), rel=1e-4)


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_shrink_lowers_the_singular_values(shape):
    u, values, v = torch.linalg.svd(random(*shape), full_matrices=False)
    expected = u * (values - 2).clamp(min=0) @ v
    assert torch.allclose(linalg.shrink(random(*shape), 2), expected, atol=1e-5)


def test_least_squares_takes_singular_equations():
    gram = torch.tensor([[4.0, 4, 0], [4, 4, 0], [0, 0, 0]])
    solved = completed(linalg.least_squares(torch.tensor([[12.0, 12, 0]]), gram))
    assert torch.allclose(solved, torch.tensor([[1.5, 1.5, 0]]), atol=0.1)


def test_a_projections_floor_is_what_it_loses_and_a_pass_lowers_it():
    data = random(30, 4, 20) / torch.arange(1, 21)
    plain, sharpened = (completed(project(data, (6, 4, 5), passes, 0)) for passes in (0, 1))
    rows, unprojected, columns = plain.bases
    back = torch.einsum("abc,ia,kc->ibk", plain.tensor, rows, columns)
    assert unprojected is None
    assert plain.floor == pytest.approx(linalg.energy(data - back), rel=1e-4)
    assert sharpened.floor < plain.floor


def test_a_projection_finds_what_lies_in_a_few_columns():
    data = random(60, 1) @ random(1, 900, seed=1)
    data[30:] = 0
    data[59, 7], data[45, 800] = 5, 3
    projection = completed(project(data, (6, 900), 1, 0))
    assert projection.floor < 1e-5 * projection.energy < 9
