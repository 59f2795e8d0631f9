"""Timed runs for papers.py and rivals.py, and the store that keeps the finished ones."""

import dataclasses
import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.metrics import score
from ctn_gui.core.options import Value
from ctn_gui.core.records import Result
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.io.images import list_images, read_image
from ctn_gui.solvers import build
from ctn_gui.solvers.paper.views import figures

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def on_cpu(algorithm: str, **options: Value) -> Method:
    """The method, with its libraries and weights loaded so that no timing includes them."""
    method = Method(algorithm, {"device": "cpu", **options})
    build(method).prepare()
    return method


def to_decompose(tensor: np.ndarray) -> Task:
    return Task("the tensor", Data.of_tensor(tensor), decompose=True)


def decomposed(tensor: np.ndarray, algorithm: str, **options: Value) -> tuple[Result, float]:
    """A decomposition from scratch, with the conversion to floats and the projection."""
    method = on_cpu(algorithm, **options)
    return timed(lambda: engine.run([to_decompose(tensor)], method)[0])


def evenly(items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


@dataclass(frozen=True)
class Case:
    """Single channel values missing at `rate`, or noise at `snr` dB, or neither."""

    rate: float = 0.0
    snr: float | None = None

    def task(self, file: Path, seed: int) -> Task:
        clean = read_image(file)
        if self.rate:
            mask = MaskRecipe(pattern="channels", rate=self.rate, seed=seed)
            return Damage(mask).apply(file.name, clean)
        if self.snr is not None:
            noise = NoiseRecipe(unit="snr", level=self.snr, seed=seed)
            return Damage(noise=noise).apply(file.name, clean)
        # Any noise level makes the engine return the model instead of the pixels it was given.
        return Task(file.name, clean, sigma=1.0, truth=clean.pixels)


@dataclass(frozen=True)
class Run:
    """One method on some pictures."""

    scores: dict[str, tuple[float, float]]  # PSNR and RSE, by the picture's name
    seconds: float  # for each picture
    steps: float
    loss: list[float]  # the mean, at each step that all the pictures took
    notices: list[str]
    shares: list[float]  # of each picture that core networks carry
    first_change: float | None

    @property
    def psnr(self) -> float:
        return fmean(psnr for psnr, _ in self.scores.values())

    @property
    def rse(self) -> float:
        return fmean(rse for _, rse in self.scores.values())

    def scored_on(self, files: Sequence[Path]) -> "Run":
        return dataclasses.replace(self, scores={f.name: self.scores[f.name] for f in files})


@dataclass(frozen=True)
class Reproduction:
    data: Path
    output: Path
    images: int
    slow_images: int  # for the rivals and the paper's step size
    pretraining_steps: int
    is_few: bool = False

    @cached_property
    def seeds(self) -> dict[Path, int]:
        """A picture has the same damage in every subset."""
        return {file: seed for seed, file in enumerate(list_images(self.data / "div2k256"))}

    @cached_property
    def files(self) -> list[Path]:
        files = evenly(list(self.seeds), self.images)
        return evenly(files, self.slow_images) if self.is_few else files

    @property
    def few(self) -> "Reproduction":
        return dataclasses.replace(self, is_few=True)

    def kept(self, key: object, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """What `measure` gives, which is called only if no earlier run had this key."""
        text = json.dumps(key, sort_keys=True)
        path = self.output / "runs" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            print("Running", text, file=sys.stderr, flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"key": key, "result": measure()}))
        return json.loads(path.read_text())["result"]

    def run(self, damage: Case, algorithm: str, **options: Value) -> Run:
        # With the defaults in the key, a run is repeated once a default has changed.
        values = build(Method(algorithm, options)).values()
        key = [algorithm, values, repr(damage), [self.seeds[file] for file in self.files]]
        return Run(**self.kept(key, lambda: self.measure(damage, algorithm, **options)))

    def measure(self, damage: Case, algorithm: str, **options: Value) -> dict[str, Any]:
        """The fields of a `Run`. The pictures run jointly, so CTN shares its networks."""
        tasks = [damage.task(file, self.seeds[file]) for file in self.files]
        blind = [dataclasses.replace(task, truth=None) for task in tasks]
        method = on_cpu(algorithm, **options)
        results, seconds = timed(lambda: engine.run(blind, method))
        scores, runs = {}, []
        for task, result in zip(tasks, results, strict=True):
            scored = score(result.pixels, task.clean, quick=True)
            scores[task.name] = scored.psnr, scored.rse
            if "first_initial" in result.internals.learned:
                subject = InspectedRun(picture=task.clean.pixels, given=task.pixels)
                runs.append(Snapshot.of_result(subject, result))
        shared = min(len(result.curves.loss) for result in results)
        return {
            "scores": scores,
            "shares": [figures.main_cores_variance(run) for run in runs],
            "first_change": figures.relative_change(runs[0]) if runs else None,
            "seconds": seconds / len(tasks),
            "steps": np.mean([result.iterations for result in results]),
            "loss": np.mean([result.curves.loss[:shared] for result in results], axis=0).tolist(),
            "notices": sorted({notice for result in results for notice in result.notices}),
        }
