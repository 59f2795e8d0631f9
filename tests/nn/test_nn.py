"""`ctn_gui.nn`, used as a researcher would use it."""

import doctest
import subprocess
import sys

import pytest
import torch
from skimage import data

from ctn_gui import nn

PHOTO = torch.tensor(data.astronaut()[::2, ::2])[None] / 255
SHAPE = (5, 6, 7)


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def low_rank(count):
    return nn.ring([0.2 + 0.5 * torch.rand(count, 2, length, 2) for length in SHAPE])


@pytest.mark.parametrize("module", [nn.functional, nn.algorithms, nn.model])
def test_the_examples_in_the_docstrings_hold(module):
    failed, tried = doctest.testmod(module, extraglobs={"torch": torch})
    assert tried and not failed


def test_it_needs_nothing_from_the_engine():
    script = "import sys; from ctn_gui import nn; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "ctn_gui.nn.model" in loaded
    assert not any(f"ctn_gui.{name}" in loaded for name in ("engine", "solvers", "gui"))


def test_the_model_is_one_plain_network_for_each_core():
    model, tensors = nn.CTN(SHAPE, rank=(2, 3, 4), widths=(3, 4, 5)), low_rank(2)
    upper, cores = model.upper, model(tensors)
    sizes = [core[0].numel() for core in cores]
    assert [core.shape[1:] for core in cores] == [(4, 5, 2), (2, 6, 3), (3, 7, 4)]
    for k, core in enumerate(cores):
        hidden = model.network_input(tensors)
        for weight, bias in (
            (model.first[3 * k : 3 * k + 3].T, upper.first_bias[k]),
            (upper.second[k], upper.second_bias[k]),
            (upper.third[k], upper.third_bias[k]),
        ):
            hidden = torch.nn.functional.elu(hidden @ weight + bias)
        expected = hidden @ upper.last.split(sizes, 1)[k] + upper.last_bias.split(sizes)[k]
        torch.testing.assert_close(core.flatten(1), expected)


def test_the_papers_layers_have_their_number_of_parameters():
    model = nn.CTN(nn.fold(PHOTO).shape[1:], rank=8)
    hidden = 49_153 * 16 + 17 * 32 + 33 * 32
    assert sum(each.numel() for each in model.parameters()) == 9 * hidden + 33 * 64 * (8 * 4 + 3)


def test_a_ring_is_the_trace_of_its_slices():
    cores = [torch.rand(2, 3, length, 3) for length in SHAPE]
    expected = torch.einsum("zaib,zbjc,zcka->zijk", *cores)
    torch.testing.assert_close(nn.ring(cores), expected)


def test_folding_has_the_papers_order_and_passes_gradients():
    pictures = torch.rand(2, 8, 8, 3, requires_grad=True)
    tensors = nn.fold(pictures)
    assert tensors[1, 2, 3, 0, 2] == pictures[1, 2, 3, 2]
    assert torch.equal(nn.unfold(tensors), pictures)
    assert torch.equal(torch.autograd.grad(tensors.square().sum(), pictures)[0], 2 * pictures)


@pytest.mark.parametrize("reads", ["values", "thumbnail"])
def test_unobserved_entries_are_never_read(reads):
    tensors, observed = low_rank(2), torch.rand(2, 5, 6, 1) < 0.5
    model = nn.CTN(SHAPE, reads=reads)
    cores, others = (model(tensors.where(observed, hidden), observed) for hidden in (0, torch.nan))
    assert all(map(torch.equal, cores, others))
    assert nn.loss(cores, tensors.where(observed, torch.nan), observed) == nn.loss(
        cores, tensors, observed
    )


@pytest.mark.parametrize("algorithm", ["gd", "ctn"])
def test_each_algorithm_completes_tensors_of_low_rank(algorithm):
    truth, observed = low_rank(3), torch.rand(3, *SHAPE) < 0.7
    if algorithm == "gd":
        cores, _ = nn.gradient_descent(truth * observed, observed, rank=2, threshold=0)
    else:
        model = nn.CTN(SHAPE, rank=2)
        cores, _ = nn.fit(model, truth * observed, observed, learning_rate=5e-3, threshold=0)
    assert (nn.ring(cores) - truth)[~observed].std() < 0.25 * truth.std()


def test_meta_training_gives_new_tensors_a_better_start():
    model, unseen = nn.CTN(SHAPE, rank=2), low_rank(8)
    before = nn.loss(model(unseen), unseen)
    nn.meta_train(model, ((low_rank(8), None) for _ in range(60)), gamma=3, outer_rate=2e-3)
    assert nn.loss(model(unseen), unseen) < 0.6 * before


@pytest.mark.parametrize(("rank", "channels"), [(8, 3), (10, 1), ((8,) * 8 + (1,), 3)])
def test_the_pretrained_model_fits_a_photograph_sooner(rank, channels):
    tensors = nn.fold(PHOTO[..., :channels])
    models = nn.CTN.pretrained(rank, channels=channels), nn.CTN(tensors.shape[1:], rank)
    trained, untrained = (nn.fit(each, tensors, steps=3, learning_rate=2e-4) for each in models)
    assert trained.losses[-1] < 0.85 * untrained.losses[-1]


def test_it_is_an_ordinary_module():
    model, copy, tensors = nn.CTN(SHAPE), nn.CTN(SHAPE), low_rank(2)
    assert not torch.equal(model.first, copy.first)
    copy.load_state_dict(model.state_dict())
    assert copy.double().bias_cores(1)[0].dtype == torch.float64
    torch.testing.assert_close(nn.ring(copy(tensors)).float(), nn.ring(model(tensors)))


@pytest.mark.parametrize(
    ("words", "mistake"),
    [
        ("channels last", lambda: nn.fold(torch.rand(1, 3, 8, 8))),
        ("unfold takes", lambda: nn.unfold(torch.rand(1, 8, 8, 3))),
        ("do not form a ring", lambda: nn.ring([torch.rand(2, 4, 3), torch.rand(2, 4, 3)])),
        ("takes B × 5 × 6 × 7", lambda: nn.CTN(SHAPE)(torch.rand(SHAPE))),
        ("a rank for each", lambda: nn.CTN(SHAPE, (2, 2))),
    ],
)
def test_a_mistake_in_shape_is_named(words, mistake):
    with pytest.raises(ValueError, match=words):
        mistake()
