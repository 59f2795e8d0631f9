"""GPUs that only claim to work, advice about them, and the settings of a run."""

import shlex
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ctn_gui
from ctn_gui.tensor import cluster, devices, nvidia

CPU_SAMPLE = devices._trial_computation(torch.device("cpu"))


@pytest.fixture
def claim(monkeypatch):
    """Makes torch claim a GPU whose first operation has this outcome."""

    def claim(name, outcome):
        def sample_on(device):
            if device.type != "cpu" and isinstance(outcome, Exception):
                raise outcome
            return CPU_SAMPLE if device.type == "cpu" else outcome

        monkeypatch.setattr(devices, "_trial_computation", sample_on)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: name == "cuda")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: name == "mps")

    monkeypatch.delenv("CTN_NO_GPU", raising=False)
    monkeypatch.setattr(nvidia, "_card", lambda: None)
    devices._fault.cache_clear()
    yield claim
    devices._fault.cache_clear()


@pytest.mark.parametrize(
    ("name", "outcome", "cause"),
    [
        ("cuda", RuntimeError("CUDA error: no kernel image is available\nMore"), "no kernel image"),
        ("mps", RuntimeError("MPS backend out of memory (MPS allocated: 0 bytes)"), "0 bytes"),
        ("mps", torch.zeros(4, 4), "wrong values"),
    ],
)
def test_a_gpu_that_fails_its_trial_is_passed_over(claim, name, outcome, cause):
    claim(name, outcome)
    result = ctn_gui.experiment(np.ones((8, 8)), noise=5, algorithm="gd", iterations=1)
    assert result.device.startswith("CPU") and cause in result.notices[0]
    assert devices.passed_over("cpu") == []
    with pytest.raises(ctn_gui.InputError, match=f"^[^\n]*{cause}[^\n]*$"):
        devices.choose(name)


def test_a_gpu_that_works_is_taken_unless_it_is_hidden(claim, monkeypatch):
    claim("mps", CPU_SAMPLE)
    assert devices.choose("auto").type == "mps" and devices.passed_over("auto") == []
    monkeypatch.setenv("CTN_NO_GPU", "1")
    assert devices.choose("auto").type == "cpu" and devices.passed_over("auto") == []


@pytest.mark.parametrize(
    ("card", "installed", "build"),
    [((8.6, 591), None, "cu130"), ((8.6, 550), "13.0", "cu126"), ((6.1, 580), "13.0", "cu126")],
)
def test_the_advice_is_a_command_for_this_python_and_card(monkeypatch, card, installed, build):
    monkeypatch.setattr(nvidia, "_card", lambda: card)
    monkeypatch.setattr(torch.version, "cuda", installed)
    monkeypatch.setattr(nvidia, "sys", SimpleNamespace(platform="linux", executable="/a b/python"))
    python, *arguments = shlex.split(nvidia.advice().partition("terminal: ")[2])
    wanted = f"torch=={torch.__version__.partition('+')[0]}+{build}"
    index = f"https://download.pytorch.org/whl/{build}"
    assert [python, *arguments] == [
        "/a b/python",
        "-m",
        "pip",
        "install",
        wanted,
        "--index-url",
        index,
    ]


@pytest.mark.parametrize(
    ("card", "frozen", "words"),
    [((3.5, 470), False, "too old"), ((12.0, 572), False, "driver"), ((8.6, 591), True, "bundle")],
)
def test_no_command_is_advised_that_could_not_help(monkeypatch, card, frozen, words):
    monkeypatch.setattr(nvidia, "_card", lambda: card)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(sys, "frozen", frozen, raising=False)
    assert words in nvidia.advice() and "pip" not in nvidia.advice()


def test_cudnn_repeats_itself_until_the_last_run_ends(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "benchmark", True)

    def settings():
        return cudnn.deterministic, cudnn.benchmark, cudnn.conv.fp32_precision

    before, first, second = settings(), devices.computing(), devices.computing()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    during = settings()
    second.__exit__(None, None, None)
    torch.set_flush_denormal(False)  # the two runs would have had a thread each
    assert during == (True, False, "ieee") and settings() == before


@pytest.mark.parametrize(
    ("has_nccl", "gpus", "backends"),
    [(False, 2, ["gloo"]), (True, 1, ["gloo"]), (True, 2, ["gloo", "nccl"])],
)
def test_nccl_is_used_only_where_it_can_work(monkeypatch, has_nccl, gpus, backends):
    started = []
    distributed = SimpleNamespace(
        is_available=lambda: True,
        is_torchelastic_launched=lambda: True,
        is_nccl_available=lambda: has_nccl,
        init_process_group=lambda backend, **_: started.append(backend),
        new_group=lambda backend, **_: started.append(backend),
        get_rank=lambda: 0,
        get_world_size=lambda: 2,
        all_reduce=lambda tensor, group: tensor.mul_(2),
        destroy_process_group=lambda: None,
    )
    monkeypatch.setattr(cluster, "distributed", distributed)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with cluster.joined(sums_on_gpu=True):
        assert started == backends
