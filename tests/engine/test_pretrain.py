import dataclasses
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.engine.training import pretrain as pretraining
from ctn_gui.engine.training.pretrain import Pretraining, checkpoint_path, pretrain
from ctn_gui.io import weights
from ctn_gui.solvers.tiled import training as tiled

PHOTO = data.astronaut()[::2, ::2]
LOOPBACK = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(PHOTO).save(tmp_path / "photos/colour.png")
    Image.fromarray(PHOTO[:90, :, 0]).save(tmp_path / "photos/small grey.png")
    (tmp_path / "photos/broken.png").touch()
    return tmp_path / "photos"


@pytest.fixture
def few_crops(monkeypatch):
    """Gives the tiled networks small batches, whose shape still changes from step to step."""
    for part in (tiled._Filling, tiled._Denoising):
        monkeypatch.setattr(part, "crops", ((64, 2), (80, 1)))


@pytest.mark.usefixtures("few_crops")
@pytest.mark.parametrize("algorithm", ["tctn", "tiled"])
def test_a_resumed_training_ends_where_an_unbroken_one_does(folder, tmp_path, algorithm):
    settings = Pretraining(algorithm=algorithm, steps=3, gamma=2, rank=2)
    unbroken, resumed = tmp_path / "unbroken", tmp_path / "resumed"
    pretrain(folder, unbroken, settings)
    assert pretrain(folder, resumed, settings, lambda now: now.loss is None or now.done < 2) == 2
    with pytest.raises(ctn_gui.InputError, match="other settings"):
        pretrain(folder, resumed, Pretraining(algorithm=algorithm, seed=1))
    assert pretrain(folder, resumed, settings) == 3
    assert resumed.read_bytes() == unbroken.read_bytes()
    assert not checkpoint_path(resumed).exists()


def test_workers_make_the_same_batches_as_the_training_itself(folder, tmp_path):
    for workers in (0, 2):
        settings = Pretraining(algorithm="noise", steps=3, batch=2, workers=workers)
        pretrain(folder, tmp_path / str(workers), settings)
    pretrain(folder, tmp_path / "usual batch", Pretraining(algorithm="noise", steps=3))
    assert (tmp_path / "0").read_bytes() == (tmp_path / "2").read_bytes()
    assert (tmp_path / "0").read_bytes() != (tmp_path / "usual batch").read_bytes()


@pytest.mark.parametrize("algorithm", ["tctn", "tiled"])
def test_training_goes_on_from_given_weights(folder, tmp_path, algorithm):
    output = tmp_path / "tuned.safetensors"
    command = ["pretrain", str(folder), "-o", str(output), "--algorithm", algorithm]
    assert main([*command, "--steps", "2", "--gamma", "1", "--from", "shipped"]) == 0
    quick = {"iterations": 0} if algorithm == "tctn" else {}
    tuned, shipped = (
        ctn_gui.experiment(
            PHOTO[:64, :64], noise=25, algorithm=algorithm, weights=file, **quick
        ).scores.psnr
        for file in (str(output), "")
    )
    assert tuned == pytest.approx(shipped, abs=0.3)
    before, after = (weights.load_weights(algorithm, file) for file in ("", str(output)))
    assert any(not each.equal(before.tensors[name]) for name, each in after.tensors.items())
    assert after.details["steps"] == before.details["steps"] + 2


@pytest.mark.usefixtures("few_crops")
@pytest.mark.parametrize(("networks", "trained"), [("holes", "filling"), ("noise", "denoising")])
def test_one_tiled_network_can_be_trained_alone(folder, tmp_path, monkeypatch, networks, trained):
    # One step of the warm-up is too small to change a number in half precision.
    monkeypatch.setattr("ctn_gui.learning.soap._WARM_UP_STEPS", 1)
    settings = Pretraining(algorithm="tiled", steps=1, start="shipped", networks=networks)
    pretrain(folder, tmp_path / "one", settings)
    before, after = (weights.load_weights("tiled", file) for file in ("", str(tmp_path / "one")))
    changed = [name for name, each in after.tensors.items() if not each.equal(before.tensors[name])]
    assert {name.split(".")[0] for name in changed} == {trained}


@pytest.mark.usefixtures("few_crops")
def test_a_large_folder_spares_pictures_to_measure_on(tmp_path, monkeypatch):
    for index in range(24):
        Image.new("L", (16, 16), 10 * index).save(tmp_path / f"{index:02}.png")
    photos, kept_out = pretraining._photographs(tmp_path, 16, lambda progress: True)
    rng = np.random.default_rng(0)
    trained, measured = (
        {round(255 * float(each.crop(16, rng).mean())) for _ in range(300)}
        for each in (photos, kept_out)
    )
    assert measured == {230} and trained == set(range(0, 230, 10))

    monkeypatch.setattr(pretraining, "_VALIDATION_CROPS", 4)
    pretrain(tmp_path, tmp_path / "out", Pretraining(algorithm="tiled", steps=1, start="shipped"))
    details = weights.read_weights(tmp_path / "out", "tiled").details
    steps = [step for step, _ in details["validation"][-2:]]
    assert steps == [details["steps"] - 1, details["steps"]]


@pytest.mark.usefixtures("few_crops")
@pytest.mark.parametrize("earlier", [3000, 3001])
def test_both_tiled_networks_go_on_learning_after_any_number_of_steps(folder, tmp_path, earlier):
    start = dataclasses.replace(weights.load_weights("tiled", ""), details={"steps": earlier})
    weights.write_weights(tmp_path / "start", start, overwrite=False)
    settings = Pretraining(algorithm="tiled", steps=9, start=str(tmp_path / "start"))
    pretrain(
        folder,
        tmp_path / "out",
        settings,
        lambda progress: progress.loss is None or progress.done < 2,
    )
    state = weights.read_weights(checkpoint_path(tmp_path / "out"), "checkpoint").tensors
    for part in "01":
        assert any(
            each.any()
            for name, each in state.items()
            if name.startswith(f"optimizer.{part}.") and name.endswith("mean")
        )


def test_the_command_makes_usable_weights_and_overwrites_nothing(folder, tmp_path, capsys):
    output = str(tmp_path / "mine.safetensors")
    command = ["pretrain", str(folder), "-o", output, "--steps", "1", "--gamma", "1"]
    assert main(command) == 0
    assert "broken.png" in capsys.readouterr().err
    own, shipped = (
        ctn_gui.experiment(
            PHOTO, noise=5, algorithm="tctn", iterations=10, weights=file
        ).scores.psnr
        for file in (output, "")
    )
    assert 8 < own < shipped
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err


def test_two_processes_train_as_one_does(folder, tmp_path):
    flags = [
        "pretrain",
        str(folder),
        *["--steps", "3", "--gamma", "2", "--rank", "2", "--device", "cpu", "-o"],
    ]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
    torchrun += f" --master-port {port}"
    program = ["-m", "ctn_gui"]
    if sys.platform == "linux":  # forked processes need not import torch again
        main_file = Path(ctn_gui.__file__).with_name("__main__.py")
        program = ["--start-method", "fork", "--run-path", str(main_file)]
    subprocess.run(
        [sys.executable, *torchrun.split(), *program, *flags, str(tmp_path / "two")],
        env=os.environ | {"USE_LIBUV": "0"} | LOOPBACK.get(sys.platform, {}),
        check=True,
        timeout=300,
    )
    assert main([*flags, str(tmp_path / "one")]) == 0
    one, two = (weights.read_weights(tmp_path / name, "tctn").tensors for name in ("one", "two"))
    for name in ("last_bias_ring2", "second", "covariance_ring2"):
        torch.testing.assert_close(two[name], one[name], rtol=1e-2, atol=1e-4)


def test_unusable_weights_are_refused(tmp_path, monkeypatch):
    def refusal(name, kind, tensors):
        weights.write_weights(tmp_path / name, weights.Weights(kind, tensors, {}), overwrite=False)
        monkeypatch.undo()
        with pytest.raises(ctn_gui.InputError) as caught:
            ctn_gui.restore(np.zeros((8, 8)), sigma=5, weights=str(tmp_path / name))
        return str(caught.value)

    assert "holds tctn weights, not tiled" in refusal("a", "tctn", {})
    assert "layers do not fit" in refusal("b", "tiled", {"stem.weight": torch.zeros(1)})
    assert "not finite" in refusal("c", "tiled", {"stem.weight": torch.tensor(torch.nan)})
    monkeypatch.setattr(weights, "FORMAT", weights.FORMAT + 1)
    assert "newer" in refusal("d", "tiled", {})
