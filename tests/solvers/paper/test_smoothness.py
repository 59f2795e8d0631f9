"""The penalty's gradient, its automatic strength, and the two ways in which a step saves work."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from skimage import data

import ctn_gui
from ctn_gui.core.damage.noise_level import OPPONENT
from ctn_gui.solvers.layouts import Folded, Whole
from ctn_gui.solvers.objective import Objective
from ctn_gui.solvers.paper import CoreTensorNetwork, GradientDescent, TransferredNetwork
from ctn_gui.solvers.problem import Problem
from ctn_gui.solvers.smoothness import FoldedSmoothness, Smoothness, Strength
from ctn_gui.tensor import devices
from ctn_gui.tensor.folding import fold
from ctn_gui.tensor.packing import Packing

PHOTO = data.astronaut()[::2, ::2]
MISSING = ctn_gui.make_mask(PHOTO.shape, 0.9, "channels")
SMALL = PHOTO[20:68, 90:138]


def plain_penalty(picture, weight, threshold, curvature):
    if picture.shape[2] == 3:
        picture = picture @ torch.tensor(OPPONENT.T * [1, 2, 2])
    differences = torch.cat([picture.diff(dim=axis).flatten() for axis in (0, 1)])
    padded = F.pad(picture.permute(2, 0, 1), (1, 1, 1, 1), mode="replicate")
    laplacian = padded.diff(2, dim=1)[:, :, 1:-1] + padded.diff(2, dim=2)[:, 1:-1]
    huber = F.huber_loss(differences, 0 * differences, reduction="sum", delta=threshold)
    return weight * huber + curvature * laplacian.square().sum() / 2


@pytest.mark.parametrize("thresholds", [None, (0.1, 0.5)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("layout", [Whole(), Folded(), Folded(shifts=2)])
def test_the_gradient_is_that_of_the_penalty_on_the_unrolled_picture(layout, channels, thresholds):
    rng, weights = torch.Generator().manual_seed(0), (0.3, 2.0)
    pictures = torch.rand(2, 32, 32, channels, generator=rng).double().requires_grad_()
    curvature = 0.05 if thresholds else 0.0
    sum(map(plain_penalty, pictures, weights, thresholds or (1e9, 1e9), [curvature] * 2)).backward()

    def laid_out(arrays):
        pairs = zip(arrays, itertools.cycle(layout.offsets))
        return layout.to_tensors(torch.stack([each.roll(by, (0, 1)) for each, by in pairs]))

    tensors = laid_out(pictures.detach())
    limits = thresholds and tensors.new_tensor(thresholds)
    strength = Strength(tensors.new_tensor(weights), limits, curvature)
    kind = FoldedSmoothness if layout.is_folded else Smoothness
    smoothness = kind(Problem(data=tensors, layout=layout), strength)
    ours = [smoothness.gradient(tensors[rows], rows) for rows in (slice(0, 1), slice(1, 2))]
    torch.testing.assert_close(torch.cat(ours), laid_out(pictures.grad))


@pytest.mark.parametrize(
    ("picture", "ranks", "case"),
    [
        (PHOTO, (8, 16), {"algorithm": "tctn", "missing": ctn_gui.make_mask(PHOTO.shape, 0.93)}),
        (SMALL, (2, 6), {"algorithm": "gd", "tensor": "natural", "noise": 50}),
    ],
)
def test_a_higher_rank_overfits_only_without_smoothness(picture, ranks, case):
    def gain_of_rank(**options):
        options |= {"iterations": 80, "hold_out": 0, **case}
        low, high = (ctn_gui.experiment(picture, rank=rank, **options) for rank in ranks)
        return high.scores.psnr - low.scores.psnr

    assert gain_of_rank() > 0.5 and gain_of_rank(smoothness=0) < 0


def test_each_picture_of_a_batch_is_smoothed_for_its_own_noise():
    tensors = fold(torch.rand(2, 16, 16, 3, generator=torch.Generator().manual_seed(0)))
    packing = Packing("ring", tuple(tensors.shape[1:]), 3)
    cores = packing.start(torch.tensor([0.5, 0.5]), torch.Generator())

    def gradient(*noise):
        problem = Problem(data=tensors, layout=Folded(), picture_noise=noise)
        return Objective(problem, packing, "auto")(cores)[1]

    mixed, clean, noisy = gradient(0.0, 0.2), gradient(0.0, 0.0), gradient(0.2, 0.2)
    assert torch.equal(mixed, torch.stack([clean[0], noisy[1]]))
    assert not torch.allclose(clean, noisy, rtol=0.01)


def test_decompositions_and_other_tensors_are_not_smoothed():
    options = {"algorithm": "gd", "rank": 2, "iterations": 5}
    auto, plain = (ctn_gui.decompose(SMALL, **options, **more) for more in ({}, {"smoothness": 0}))
    assert np.array_equal(auto.reconstruct(), plain.reconstruct())
    cube, missing = np.dstack([SMALL, SMALL]) / 255, MISSING[:48, :48, :1]
    auto, plain = (
        ctn_gui.complete(cube, missing, **options, **more) for more in ({}, {"smoothness": 0})
    )
    assert np.array_equal(auto, plain)


@pytest.fixture(scope="module")
def problem():
    observed = fold(torch.tensor(~MISSING)[None])
    values = fold(torch.tensor(PHOTO)[None] / 255) * observed
    return Problem(data=values, observed=observed, layout=Folded(), picture_noise=(0.0,))


@pytest.mark.parametrize("kind", [GradientDescent, CoreTensorNetwork, TransferredNetwork])
def test_a_narrow_start_scores_the_whole_ring_and_then_uses_all_of_it(problem, kind):
    solver = kind(rank=10, iterations=8, narrow_start=0.5)
    is_widened = []
    for step in itertools.islice(solver.iterate(problem, torch.Generator().manual_seed(0)), 7):
        model = step.model(0)
        assert set(model.ranks) == {10}
        loss = problem.errors(model.reconstruct()[None])[0]
        torch.testing.assert_close(step.errors[0], loss, rtol=1e-4, atol=0)
        is_widened.append(bool(model.cores[-1][..., 8:].any()))
    assert is_widened == [False] * 5 + [True] * 2


def test_after_the_networks_phase_only_the_bias_cores_move(problem):
    solver = TransferredNetwork(rank=4, iterations=8, network_phase=0.5)
    steps = itertools.islice(solver.iterate(problem, torch.Generator().manual_seed(0)), 7)
    models = [step.model(0) for step in steps]
    pairs = list(itertools.pairwise(models))
    for name in ("main_core_5", "first_shift"):
        moved = [not torch.equal(a.learned[name], b.learned[name]) for a, b in pairs]
        assert moved == [True] * 4 + [False] * 2
    assert not any(torch.equal(a.cores[4], b.cores[4]) for a, b in pairs)


@pytest.mark.parametrize(("smoothness", "is_rounded"), [("auto", True), (0.0, False)])
def test_bfloat16_rounds_only_a_smoothed_picture_and_only_a_little(
    monkeypatch, smoothness, is_rounded
):
    tensors = fold(torch.tensor(PHOTO[:64, 80:144])[None] / 255)
    problem = Problem(data=tensors, layout=Folded(), picture_noise=(0.0,))
    packing = Packing("ring", problem.shape, 12)
    cores = packing.start(problem.means, torch.Generator().manual_seed(0))
    results = []
    for is_fast in (False, True):
        monkeypatch.setattr(devices, "fast_bfloat16", lambda device, is_fast=is_fast: is_fast)
        results.append(Objective(problem, packing, smoothness)(cores))
    (errors, gradient), (rough_errors, rough_gradient) = results
    assert torch.equal(gradient, rough_gradient) != is_rounded
    assert (gradient - rough_gradient).norm() < 0.02 * gradient.norm()
    torch.testing.assert_close(rough_errors[0], errors[0], rtol=0.01, atol=0)
