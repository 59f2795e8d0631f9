import itertools

import numpy as np
import pytest
import torch
from skimage import data

import ctn_gui
from ctn_gui import nn
from ctn_gui.core.cores import contract_ring
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.folding import fold, unfold
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.learning.batches import Batches
from ctn_gui.learning.photographs import Photographs
from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.paper import CoreTensorNetwork, TransferredNetwork
from ctn_gui.solvers.paper.ctn import BY_BIAS, MOST_LEARNED
from ctn_gui.solvers.paper.training import MetaTraining
from ctn_gui.solvers.paper.views import figures
from ctn_gui.solvers.problem import Problem

PHOTOS = [data.astronaut()[::2, ::2], data.coffee()[:256, 150:406]]
MISSING = ctn_gui.make_mask((256, 256, 3), 0.9, "channels")


def folded(pictures):
    observed = torch.tensor(fold(~MISSING))[None].expand(pictures, *[-1] * 9)
    clean = torch.tensor(np.stack([fold(photo) for photo in PHOTOS[:pictures]])) / 255
    return clean * observed, observed


@pytest.mark.parametrize(
    ("pretrained", "pictures", "steps"), [(False, 1, 12), (False, 2, 4), (True, 1, 4)]
)
def test_the_fast_path_has_the_losses_of_the_plain_algorithm(pretrained, pictures, steps):
    tensors, observed = folded(pictures)
    problem = Problem(data=tensors, observed=observed, layout=Folded())
    kind = TransferredNetwork if pretrained else CoreTensorNetwork
    solver = kind(**kind.paper_settings)
    ours = solver.iterate(problem, torch.Generator().manual_seed(0))
    fast = [float((next(ours).errors[0] * problem.counts).mean()) for _ in range(steps)]
    level = float(problem.means.mean())
    model = nn.CTN.pretrained() if pretrained else nn.CTN(problem.shape, level=level, seed=0)
    plain = nn.fit(model, tensors, observed, steps=steps, learning_rate=1e-4).losses
    assert fast == pytest.approx(plain, rel=5e-4)
    assert fast[-1] < 0.99 * fast[0]


@pytest.mark.parametrize("gamma", [0, 1])
def test_the_fast_meta_training_has_the_gradient_of_the_plain_algorithm(gamma):
    tensors, observed = folded(1)
    fast = MetaTraining(torch.device("cpu"), MetaTraining.Settings(rank=4, gamma=gamma), seed=0)
    fast.losses([tensors, observed, torch.tensor([0])], 0).sum().backward()
    model = nn.CTN(tensors.shape[1:], rank=4)
    start = fast.network.state_dict()
    upper = {name: start.get(name, start.get(f"{name}_ring4")) for name in model.upper}
    model.load_state_dict({"first": start["first"]} | {f"upper.{k}": v for k, v in upper.items()})
    nn.meta_train(model, [(tensors, observed)], gamma=gamma)
    for ours, plain in (
        (fast.network["first"], model.first),
        (fast.network["third"], model.upper.third),
    ):
        assert torch.cosine_similarity(ours.grad.flatten(), plain.grad.flatten(), 0) > 0.999


def test_the_cores_that_are_shown_make_the_picture():
    result = ctn_gui.experiment(PHOTOS[0], MISSING, algorithm="ctn", iterations=20)
    model = contract_ring([torch.tensor(core)[None] for core in result.internals.cores])[0]
    assert np.abs(255 * unfold(model.numpy()).clip(0, 1) - result.pixels)[MISSING].max() < 0.51


@pytest.mark.parametrize(
    "options", [{}, {"rank": 5}, {"rank": 12}, {"format": "train", "rank": 10}]
)
def test_the_shipped_weights_give_tctn_a_head_start(options):
    gd, tctn = (
        ctn_gui.experiment(PHOTOS[0], MISSING, algorithm=name, iterations=20, **options).scores.psnr
        for name in ("gd", "tctn")
    )
    assert tctn > gd + 1


def figures_of(algorithm, **options):
    result = ctn_gui.experiment(PHOTOS[0], MISSING, algorithm=algorithm, **options)
    run = Snapshot.of_result(InspectedRun(picture=PHOTOS[0], given=PHOTOS[0]), result)
    return result.scores.psnr, figures.main_cores_variance(run), figures.relative_change(run)


def test_by_default_the_networks_carry_ctns_picture():
    psnr, share, _ = figures_of("ctn", iterations=150)
    by_bias, its_share, _ = figures_of("ctn", iterations=150, learning_rate="auto", network_rate=0)
    assert share >= 0.8 and its_share < 0.1
    assert psnr > by_bias - 0.2


@pytest.mark.parametrize(
    ("count", "options", "handed_over"),
    [
        (MOST_LEARNED, {}, False),
        (MOST_LEARNED + 1, {}, True),
        (MOST_LEARNED + 1, CoreTensorNetwork.paper_settings, False),
    ],
)
def test_the_bias_cores_take_over_a_batch_too_large_for_the_networks(count, options, handed_over):
    clean = torch.tensor(np.stack([fold(PHOTOS[k % 2][..., :1]) for k in range(count)])) / 255
    problem = Problem(data=clean, layout=Folded())

    def first_steps(**options):
        steps = CoreTensorNetwork(rank=2, **options).iterate(problem, torch.Generator())
        return list(itertools.islice(steps, 2))

    steps, by_bias = first_steps(**options), first_steps(**BY_BIAS)
    assert torch.equal(steps[1].errors[0], by_bias[1].errors[0]) == handed_over
    assert ("bias cores" in steps[0].notice) == handed_over


def test_the_networks_still_carry_a_picture_of_many_tiles():
    wide = np.tile(PHOTOS[0][..., :1], (1, MOST_LEARNED + 1, 1))
    result = ctn_gui.experiment(wide, noise=5, algorithm="ctn", rank=2, iterations=40)
    run = Snapshot.of_result(InspectedRun(picture=wide, given=wide), result)
    assert figures.main_cores_variance(run) >= 0.8
    assert "each tile had networks of its own" in result.notices[0]


def test_by_default_tctns_first_layer_changes():
    psnr, _, change = figures_of("tctn")
    held, _, no_change = figures_of("tctn", network_rate=0)
    assert change >= 0.15 and no_change == 0
    assert psnr > held - 0.2


def test_shifted_foldings_are_averaged_in_place():
    picture, missing = PHOTOS[0][:200, :230], MISSING[:200, :230]
    options = {"algorithm": "gd", "rank": 5, "iterations": 60, "smoothness": 0.03}
    one, three = (ctn_gui.experiment(picture, missing, shifts=n, **options) for n in (1, 3))
    assert three.scores.psnr > one.scores.psnr + 0.3
    assert three.parameters == 3 * one.parameters and not three.notices
    assert np.array_equal(three.pixels[~missing], picture[~missing])


@pytest.mark.parametrize("algorithm", ["gd", "ctn", "tctn"])
def test_each_bond_can_have_its_own_rank(algorithm):
    options = {"algorithm": algorithm, "iterations": 10}
    result = ctn_gui.experiment(PHOTOS[0], MISSING, bonds="2-4-6-6-6-5-4-3-3", **options)
    assert result.internals.ranks == (2, 4, 6, 6, 6, 5, 4, 3, 3)
    assert result.curves.loss[-1] < result.curves.loss[0]
    for bonds, cause in (("4-4", "has 9 bonds"), ("4-x", "whole number")):
        with pytest.raises(InputError, match=cause):
            ctn_gui.experiment(PHOTOS[0], MISSING, bonds=bonds, **options)


def test_tctn_says_when_no_last_layer_is_pretrained():
    result = ctn_gui.experiment(
        PHOTOS[0][..., 0], noise=20, algorithm="tctn", format="cp", iterations=1
    )
    assert "starts afresh" in result.notices[0]


@pytest.mark.parametrize("gamma", [0, 3])
def test_meta_training_lowers_the_loss(gamma):
    training = MetaTraining(torch.device("cpu"), MetaTraining.Settings(rank=4, gamma=gamma), 0)
    photos, losses = Photographs([data.astronaut()[::2, ::2]], 256, 10**6), []
    for step in range(12):
        for parameter in training.network.parameters():
            parameter.grad = torch.zeros_like(parameter)
        loss = training.losses(
            Batches(training.make_example, photos, 1, 0)[0, range(1)], step
        ).sum()
        loss.backward()
        training.update(step, 12)
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]
