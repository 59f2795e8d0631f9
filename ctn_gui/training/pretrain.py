"""The pretraining loop: resumable, and data-parallel under torchrun."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, Options, option
from ctn_gui.core.pixels import Pixels
from ctn_gui.solvers.base import DEVICES
from ctn_gui.storage.atomic import check_target
from ctn_gui.storage.images import list_images, read_image
from ctn_gui.storage.weights import Weights, read_weights, write_weights
from ctn_gui.tensor import devices
from ctn_gui.tensor.cluster import Cluster, joined
from ctn_gui.training.meta import MetaTraining
from ctn_gui.training.photographs import Photographs
from ctn_gui.training.tiled import TiledTraining

_CHECKPOINT_SECONDS = 60
# Smaller pictures would be enlarged to a blur.
_SMALLEST_SIDE = 16
# All the photographs together are shrunk to at most this many pixels.
_PIXEL_BUDGET = 1_000_000_000
_USUAL_STEPS = {"tctn": 1200, "tiled": 27_000}


@dataclass(frozen=True, kw_only=True)
class Pretraining(Options):
    algorithm: str = option(
        "tctn", "The method to make weights for.", choices=tuple(_USUAL_STEPS), advanced=False
    )
    steps: int | Literal["auto"] = option(
        AUTO,
        "Batches to train on; auto is as many as the shipped weights had.",
        kind=int,
        low=1,
        high=100_000_000,
        automatic=True,
        advanced=False,
    )
    gamma: int = option(
        20,
        "For tCTN: steps on the bias cores before each update of the networks.",
        low=0,
        high=1000,
        label="γ",
        advanced=False,
    )
    rank: int = option(
        8, "For tCTN: the rank that the weights suit best.", low=1, high=64, advanced=False
    )
    seed: int = option(0, "The same seed gives the same weights.", low=0, high=2**31 - 1)
    device: str = option(AUTO, "Where to train.", choices=DEVICES)

    @property
    def step_count(self) -> int:
        return _USUAL_STEPS[self.algorithm] if self.steps == "auto" else self.steps


@dataclass(frozen=True)
class Progress:
    phase: Literal["Reading", "Training"]
    done: int  # files or steps
    total: int
    loss: float | None = None
    notice: str = ""  # about a file that was left out


class Training(Protocol):
    """One method's network, loss and optimiser."""

    @property
    def smallest_side(self) -> int: ...

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimizer_state(self) -> dict[str, Tensor]: ...

    def batch_size(self, step: int) -> int: ...

    def losses(self, photos: Photographs, step: int, rngs: list[np.random.Generator]) -> Tensor: ...

    def update(self, step: int, steps: int) -> None: ...

    def weights(self) -> dict[str, Tensor]: ...


class _Stopped(Exception):
    """Stopped before there was anything to save."""


def checkpoint_path(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def pretrain(
    folder: Path,
    output: Path,
    settings: Pretraining,
    report: Callable[[Progress], bool] = lambda progress: True,
    *,
    overwrite: bool = False,
) -> int:
    """Train on the pictures in `folder`, write weights to `output`, and return the steps done.

    `report` returns False to stop. The weights so far are then written too, and the same call
    resumes from the checkpoint beside them.
    """
    checkpoint = checkpoint_path(output)
    check_target(output, overwrite=overwrite or checkpoint.exists())
    device = devices.choose(settings.device)
    with devices.computing(), joined(sums_on_gpu=device.type == "cuda") as cluster:
        training = _training(settings, device)
        step = _resume(training, settings, checkpoint)
        try:
            files = list_images(folder)
            budget = _PIXEL_BUDGET // max(1, len(files))
            photos = Photographs(_read(files, report), training.smallest_side, budget)
        except _Stopped:
            return 0
        steps, going, saved_at = settings.step_count, True, -np.inf
        while going and step < steps:
            if cluster.rank == 0 and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                _save(training, settings, step, checkpoint)
                saved_at = time.monotonic()
            loss = _gradients(training, photos, settings.seed, step, cluster)
            training.update(step, steps)
            step += 1
            stops = torch.tensor(float(not report(Progress("Training", step, steps, loss))))
            going = not cluster.summed(stops.to(device))
        if cluster.rank == 0:
            _save(training, settings, step, checkpoint)
            details = {**_identity(settings), "steps": step}
            weights = Weights(settings.algorithm, training.weights(), details)
            write_weights(output, weights, overwrite=True)
            if step >= steps:
                checkpoint.unlink()
        return step


def _training(settings: Pretraining, device: torch.device) -> Training:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        if settings.algorithm == "tiled":
            return TiledTraining(device)
        return MetaTraining(device, settings.rank, settings.gamma, settings.seed)


def _read(files: list[Path], report: Callable[[Progress], bool]) -> Iterator[Pixels]:
    for done, file in enumerate(files, 1):
        notice = ""
        try:
            pixels = read_image(file).pixels
            if min(pixels.shape[:2]) < _SMALLEST_SIDE:
                raise InputError(f"{file.name} is under {_SMALLEST_SIDE} pixels across.")
            yield pixels
        except InputError as error:
            notice = f"Left out: {error}"
        if not report(Progress("Reading", done, len(files), notice=notice)):
            raise _Stopped


def _gradients(
    training: Training, photos: Photographs, seed: int, step: int, cluster: Cluster
) -> float:
    """Set the whole batch's gradients and return its loss.

    Each example has its own seed, so neither resuming nor the number of processes changes it.
    """
    size = training.batch_size(step)
    share = range(cluster.rank, size, cluster.size)
    rngs = [np.random.default_rng([seed, step, index]) for index in share]
    parameters = list(training.network.parameters())
    training.network.zero_grad()
    loss = parameters[0].new_zeros(())
    if rngs:
        loss = training.losses(photos, step, rngs).sum() / size
        loss.backward()
    for parameter in parameters:
        gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        parameter.grad = cluster.summed(gradient)
    total = cluster.summed(loss.detach()).item()
    if not np.isfinite(total):
        raise InputError(f"Training diverged at step {step}; start again with another seed.")
    return total


def _identity(settings: Pretraining) -> dict[str, object]:
    """The settings that a resumed training must share with its checkpoint."""
    names = ("algorithm", "seed", *(("gamma", "rank") if settings.algorithm == "tctn" else ()))
    return {name: getattr(settings, name) for name in names}


def _state(training: Training) -> dict[str, Tensor]:
    parts = {"network": training.network.state_dict(), "optimizer": training.optimizer_state}
    return {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}


def _save(training: Training, settings: Pretraining, step: int, path: Path) -> None:
    details = {"settings": _identity(settings), "step": step}
    write_weights(path, Weights("checkpoint", _state(training), details), overwrite=True)


def _resume(training: Training, settings: Pretraining, path: Path) -> int:
    if not path.exists():
        return 0
    saved = read_weights(path, "checkpoint")
    if saved.details.get("settings") != _identity(settings):
        raise InputError(
            f"{path.name} is from a training with other settings ({saved.details.get('settings')});"
            " use those, or delete it to start again."
        )
    state = _state(training)
    saved.require({name: tuple(tensor.shape) for name, tensor in state.items()})
    for name, tensor in state.items():
        tensor.copy_(saved.tensors[name])
    return int(saved.details["step"])
