"""These functions set up and time the runs that several benchmarks need."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.options import Value
from ctn_gui.core.records import Result
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image
from ctn_gui.solvers import build
from support.harness import timed

# With these options, GD, CTN and tCTN descend on Eq. 5 alone, with the whole ring at every step.
PLAIN_LOSS: dict[str, Value] = {"smoothness": 0.0, "narrow_start": 0.0}


def prepared_method(algorithm: str, **options: Value) -> Method:
    """Return a CPU method whose libraries and weights are loaded, so no timing includes that."""
    method = Method(algorithm, {"device": "cpu", **options})
    build(method).prepare()
    return method


def decomposition_task(tensor: np.ndarray) -> Task:
    """Return the task of decomposing a complete tensor."""
    return Task("the tensor", Data.of_tensor(tensor), decompose=True)


def timed_decomposition(
    tensor: np.ndarray, algorithm: str, **options: Value
) -> tuple[Result, float]:
    """Decompose a tensor, and return the result and the CPU seconds.

    The time includes the conversion to floats and the projection.
    """
    method = prepared_method(algorithm, **options)
    return timed(lambda: engine.run([decomposition_task(tensor)], method)[0])


@dataclass(frozen=True)
class DamageCase:
    """A kind of damage: channel values missing at `rate`, or noise at `snr` dB, or neither."""

    rate: float = 0.0
    snr: float | None = None

    def task(self, file: Path, seed: int) -> Task:
        """Read a clean picture, damage it with this seed, and return the task of restoring it."""
        clean = read_image(file)
        if self.rate:
            mask = MaskRecipe(pattern="channels", rate=self.rate, seed=seed)
            return Damage(mask).apply(file.name, clean)
        if self.snr is not None:
            noise = NoiseRecipe(unit="snr", level=self.snr, seed=seed)
            return Damage(noise=noise).apply(file.name, clean)
        # Any noise level makes the engine return the model instead of the pixels it was given.
        return Task(file.name, clean, sigma=1.0, truth=clean.pixels)
