"""The pretraining loop: resumable, and data-parallel under torchrun."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import AUTO, Options, option
from ctn_gui.detectors.dust_training import DustTraining
from ctn_gui.detectors.noise_training import NoiseTraining
from ctn_gui.io.atomic import check_target
from ctn_gui.io.listing import list_images
from ctn_gui.io.reading import read_image
from ctn_gui.io.weights import Weights, load_weights, read_weights, write_weights
from ctn_gui.learning.batches import Batches
from ctn_gui.learning.photographs import Photographs
from ctn_gui.learning.training import Training
from ctn_gui.solvers import installed
from ctn_gui.solvers.base import DEVICES
from ctn_gui.tensor import devices
from ctn_gui.tensor.cluster import Cluster, joined

_CHECKPOINT_SECONDS = 60
# Smaller pictures would be enlarged to a blur.
_SMALLEST_SIDE = 16
# All the photographs together are shrunk to at most this many pixels.
_PIXEL_BUDGET = 1_000_000_000
_SHIPPED = "shipped"
# One picture in so many is kept out of training, to measure on.
VALIDATION_SHARE, _VALIDATION_CROPS = 24, 160
_VALIDATION_STEPS = 100, 1000  # the fewest and the most between two validations
TRAINERS = {name: trainer for name, each in installed().items() if (trainer := each.trainer())}
TRAINERS |= {"noise": NoiseTraining, "dust": DustTraining}

Curve = list[list[float]]  # steps since the random start, and the validation's PSNR there


@dataclass(frozen=True, kw_only=True)
class PretrainingSettings(Options):
    """The options that all trainings share. `Pretraining` adds those of each trainer."""

    algorithm: str = option(
        "tctn",
        "The method or detector to make weights for.",
        choices=tuple(sorted(TRAINERS)),
        advanced=False,
    )
    steps: int | Literal["auto"] = option(
        AUTO,
        "Batches to train on; auto is enough for usable weights from a random start.",
        kind=int,
        low=1,
        high=100_000_000,
        automatic=True,
        advanced=False,
    )
    start: str = option(
        "",
        "Weights to go on from, or shipped for the app's own. Without any, it starts at random.",
        label="From",
        is_file=True,
        advanced=False,
    )
    batch: int = option(
        1,
        "How many times the usual number of examples a step takes. A fast GPU wants 10 or more.",
        low=1,
        high=1024,
    )
    workers: int = option(
        0, "Further processes that simulate the examples, to keep a GPU busy.", low=0, high=256
    )
    seed: int = option(0, "The same seed gives the same weights.", low=0, high=2**31 - 1)
    device: str = option(AUTO, "Where to train.", choices=DEVICES)

    @property
    def step_count(self) -> int:
        """The number of steps, with auto replaced by the trainer's usual number."""
        return TRAINERS[self.algorithm].usual_steps if self.steps == "auto" else self.steps

    @property
    def own(self) -> Options:
        """The values of the options that only the chosen trainer has."""
        declared = TRAINERS[self.algorithm].Settings
        return declared.from_values({name: getattr(self, name) for name in declared.options()})


# The command line and the dialog offer the options of all the trainers at once.
_OWN_OPTIONS = dict.fromkeys(each.Settings for each in TRAINERS.values() if each.Settings.options())
Pretraining: type[PretrainingSettings] = make_dataclass(
    "Pretraining", (), bases=(*_OWN_OPTIONS, PretrainingSettings), frozen=True, kw_only=True
)


@dataclass(frozen=True)
class Progress:
    """One report from a pretraining."""

    phase: Literal["Reading", "Training"]
    done: int  # files or steps
    total: int
    loss: float | None = None
    notice: str = ""  # about a file that was left out, or the device
    validation: float | None = None  # PSNR on the pictures kept out, at steps that measure it
    validations: tuple[tuple[int, float], ...] = ()  # each step and PSNR so far, from step 0 on


class _Stopped(Exception):
    """Raised when the user stops a pretraining before there is anything to save."""


def checkpoint_path(output: Path) -> Path:
    """Return the path of the checkpoint that belongs to a weights file."""
    return output.with_name(output.name + ".checkpoint")


def pretrain(
    folder: Path,
    output: Path,
    settings: PretrainingSettings,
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
    for notice in devices.passed_over(settings.device):
        report(Progress("Reading", 0, 1, notice=notice))
    on_cuda = device.type == "cuda"
    with devices.computing(), _failures_explained(device), joined(sums_on_gpu=on_cuda) as cluster:
        training = _new_training(settings, device)
        earlier, curve = _load_start(training, settings)
        step, curve = _resume(training, settings, checkpoint) or (0, curve)
        try:
            photos, kept_out = _photographs(folder, training.smallest_side, report)
        except _Stopped:
            return 0
        steps, going, saved_at = settings.step_count, True, -np.inf
        # A short training at the full step size would undo more than it can learn again.
        scale = min(0.7, (steps * settings.batch / earlier) ** 0.5) if earlier else 1.0
        # A short training gets several points on its curve too.
        validate_every = min(max(steps // 10, _VALIDATION_STEPS[0]), _VALIDATION_STEPS[1])
        if kept_out and not step:
            curve.append([earlier, _validate(training, kept_out)])
        sizes = ((at, settings.batch * training.batch_size(at)) for at in range(step, steps))
        shares = ((at, range(cluster.rank, size, cluster.size)) for at, size in sizes)
        source = Batches(training.make_example, photos, settings.seed, earlier)
        with closing(source.stream(shares, settings.workers, device)) as batches:
            while going and step < steps:
                if cluster.rank == 0 and time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    _save_checkpoint(training, settings, step, curve, checkpoint)
                    saved_at = time.monotonic()
                size = settings.batch * training.batch_size(step)
                loss = _gradients(training, next(batches), size, step, cluster)
                training.update(step, steps, scale)
                step += 1
                psnr = None
                if kept_out and (step % validate_every == 0 or step == steps):
                    psnr = _validate(training, kept_out)
                    curve.append([earlier + step, psnr])
                measured = tuple((int(at) - earlier, each) for at, each in curve if at >= earlier)
                wanted = report(
                    Progress("Training", step, steps, loss, validation=psnr, validations=measured)
                )
                going = not cluster.summed(torch.tensor(float(not wanted), device=device))
        if cluster.rank == 0:
            if step < steps:
                _save_checkpoint(training, settings, step, curve, checkpoint)
            details = {**_recipe(settings), "steps": earlier + step, "validation": curve}
            weights = Weights(settings.algorithm, training.weights(), details)
            write_weights(output, weights, overwrite=True)
            if step >= steps:
                checkpoint.unlink(missing_ok=True)
        return step


@contextmanager
def _failures_explained(device: torch.device) -> Iterator[None]:
    """Turn a GPU's failure into an InputError that says how to resume.

    Going on with the CPU could turn hours into weeks, so that is left to the user.
    """
    try:
        yield
    except devices.FAILURES as error:
        if device.type == "cpu":
            raise
        raise InputError(
            f"{devices.failure(error)}. Start the same training again to go on from its last"
            " checkpoint, with the device cpu if need be."
        ) from error


def _new_training(settings: PretrainingSettings, device: torch.device) -> Training:
    """Return the chosen trainer at its seeded random start."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return TRAINERS[settings.algorithm](device, settings.own, settings.seed)


def _load_start(training: Training, settings: PretrainingSettings) -> tuple[int, Curve]:
    """Load the weights to go on from, and return how many steps they had, and their curve."""
    if not settings.start:
        return 0, []
    weights = load_weights(settings.algorithm, "" if settings.start == _SHIPPED else settings.start)
    training.start_from(weights)
    return int(weights.details.get("steps", 0)), list(weights.details.get("validation", []))


def _photographs(
    folder: Path, side: int, report: Callable[[Progress], bool]
) -> tuple[Photographs, Photographs | None]:
    """Read a folder. Return the pictures to train on, and any that are kept out to measure on."""
    files = list_images(folder)
    photos = Photographs(_read_pictures(files, report), side, _PIXEL_BUDGET // max(1, len(files)))
    return photos.split(VALIDATION_SHARE)


def _validate(training: Training, photos: Photographs) -> float:
    """Return the mean PSNR on the pictures kept out, always with the same crops and damage."""
    rngs = [np.random.default_rng(index) for index in range(_VALIDATION_CROPS)]
    errors = [
        training.validation_errors(photos, rngs[at : at + 4]) for at in range(0, len(rngs), 4)
    ]
    return round(-10 * torch.cat(errors).clamp(min=1e-6).log10().mean().item(), 3)


def _read_pictures(files: list[Path], report: Callable[[Progress], bool]) -> Iterator[Pixels]:
    """Yield each usable file's pixels, and report those that are left out."""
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
    training: Training, share: list[Tensor], size: int, step: int, cluster: Cluster
) -> float:
    """Set the gradients of a batch of `size` examples, and return its loss.

    `share` is this process's part of the batch, and may be empty. `step` must be that of the
    update, as it says which part of the network is trained.
    """
    parameters = list(training.network.parameters())
    training.network.zero_grad()
    loss = parameters[0].new_zeros(())
    if share:
        loss = training.losses(share, step).sum() / size
        loss.backward()
    for parameter in parameters:
        gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        parameter.grad = cluster.summed(gradient)
    total = cluster.summed(loss.detach()).item()
    if not np.isfinite(total):
        raise InputError(f"Training diverged at step {step}; start again with another seed.")
    return total


def _identity(settings: PretrainingSettings) -> dict[str, object]:
    """Return the settings that a resumed training must share with its checkpoint."""
    return _recipe(settings) | ({"from": Path(settings.start).name} if settings.start else {})


def _recipe(settings: PretrainingSettings) -> dict[str, object]:
    """Return the settings that are stored with the weights. Paths are left out, as files travel."""
    own = settings.own
    stored = {name: getattr(own, name) for name, each in own.options().items() if not each.is_file}
    return {"algorithm": settings.algorithm, "seed": settings.seed, **stored}


def _state(training: Training) -> dict[str, Tensor]:
    """Return the network's and the optimiser's tensors by name, without a copy."""
    parts = {"network": training.network.state_dict(), "optimizer": training.optimizer_state}
    return {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}


def _save_checkpoint(
    training: Training, settings: PretrainingSettings, step: int, curve: Curve, path: Path
) -> None:
    """Write all that resuming needs to `path`."""
    details = {"settings": _identity(settings), "step": step, "validation": curve}
    write_weights(path, Weights("checkpoint", _state(training), details), overwrite=True)


def _resume(
    training: Training, settings: PretrainingSettings, path: Path
) -> tuple[int, Curve] | None:
    """Load a checkpoint into the training, and return its step and curve.

    Return None without one.
    """
    if not path.exists():
        return None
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
    return int(saved.details["step"]), list(saved.details.get("validation", []))
