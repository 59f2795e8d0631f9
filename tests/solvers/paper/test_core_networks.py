import itertools

import numpy as np
import pytest
import torch
from ctn_gui.solvers.training import Photographs
from plain_ctn import plain_losses
from skimage import data

import ctn_gui
from ctn_gui.core.cores import contract_ring
from ctn_gui.core.folding import fold, unfold
from ctn_gui.solvers.layouts import Folded
from ctn_gui.solvers.paper import CoreTensorNetwork
from ctn_gui.solvers.paper.training import MetaTraining
from ctn_gui.solvers.problem import Problem

PHOTOS = [data.astronaut()[::2, ::2], data.coffee()[:256, 150:406]]
MISSING = ctn_gui.make_mask((256, 256, 3), 0.9, "channels")


@pytest.mark.parametrize(("pictures", "steps"), [(1, 20), (2, 4)])
def test_ctn_has_the_losses_of_a_plain_transcription(pictures, steps):
    observed = torch.tensor(fold(~MISSING))[None].expand(pictures, *[-1] * 9)
    clean = torch.tensor(np.stack([fold(photo) for photo in PHOTOS[:pictures]])) / 255
    problem = Problem(data=clean * observed, observed=observed, layout=Folded())
    # Most of the change goes through the networks, so that a fault in them would show.
    solver = CoreTensorNetwork(decay=False, learning_rate=1e-4, network_rate=3e-4)
    ours = (step.errors[0] for step in solver.iterate(problem, torch.Generator().manual_seed(0)))
    fast, plain = (
        torch.stack(list(itertools.islice(losses, steps)))
        for losses in (ours, plain_losses(solver, problem))
    )
    torch.testing.assert_close(fast, plain, rtol=5e-4, atol=0)
    assert (fast[-1] < 0.98 * fast[0]).all()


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


def test_tctn_says_when_no_last_layer_is_pretrained():
    result = ctn_gui.experiment(
        PHOTOS[0][..., 0], noise=20, algorithm="tctn", format="cp", iterations=1
    )
    assert "starts afresh" in result.notices[0]


@pytest.mark.parametrize("gamma", [0, 3])
def test_meta_training_lowers_the_loss(gamma):
    training = MetaTraining(torch.device("cpu"), {"rank": 4, "gamma": gamma, "seed": 0})
    photos, losses = Photographs([data.astronaut()[::2, ::2]], 256, 10**6), []
    for step in range(12):
        for parameter in training.network.parameters():
            parameter.grad = torch.zeros_like(parameter)
        loss = training.losses(photos, step, [np.random.default_rng(1)]).sum()
        loss.backward()
        training.update(step, 12)
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]
