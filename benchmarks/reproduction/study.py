"""This module runs methods for the papers' tables, and caches each finished run on disk."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from support.harness import (
    evenly_spaced,
    timed,
)
from support.public_data import DataFolder
from support.runs import PLAIN_LOSS, DamageCase, prepared_method

from ctn_gui.core.metrics import score
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method
from ctn_gui.engine.run import driver as engine
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers import build
from ctn_gui.solvers.paper.views import figures

# The tuned runs keep the paper's loss, which the rivals have too. As in the paper, tCTN's networks
# learn in every step, and its other two options suit that.
TUNED: dict[str, dict[str, Value]] = {
    "gd": PLAIN_LOSS,
    "ctn": PLAIN_LOSS,
    "tctn": PLAIN_LOSS | {"network_phase": 1.0, "first_layer_factor": 40.0, "beta1": 0.75},
}


@dataclass(frozen=True)
class Run:
    """The measurements of one method on a set of pictures."""

    scores: dict[str, tuple[float, float]]  # PSNR and RSE, by the picture's name
    seconds: float  # for each picture
    steps: float
    loss: list[float]  # the mean, at each step that all the pictures took
    notices: list[str]
    shares: list[float]  # of each picture that core networks carry
    first_change: float | None

    @property
    def psnr(self) -> float:
        """Return the mean PSNR over the pictures, in dB."""
        return fmean(psnr for psnr, _ in self.scores.values())

    @property
    def rse(self) -> float:
        """Return the mean relative error over the pictures."""
        return fmean(rse for _, rse in self.scores.values())

    def scored_on(self, files: Sequence[Path]) -> "Run":
        """Return a copy that keeps only the scores of these pictures."""
        return dataclasses.replace(self, scores={f.name: self.scores[f.name] for f in files})


@dataclass(frozen=True)
class Reproduction:
    """The data, the sizes and the output folder of one reproduction of the papers."""

    data: DataFolder
    output: Path
    images: int
    slow_images: int  # for the rivals and the paper's step size
    pretraining_steps: int
    is_slow_subset: bool = False

    @cached_property
    def seeds(self) -> dict[Path, int]:
        """Return each picture's seed, so that it gets the same damage in every subset."""
        return {file: seed for seed, file in enumerate(self.data.pictures("div2k256"))}

    @cached_property
    def files(self) -> list[Path]:
        """Return the evenly spaced pictures that this reproduction runs on."""
        files = evenly_spaced(list(self.seeds), self.images)
        return evenly_spaced(files, self.slow_images) if self.is_slow_subset else files

    @property
    def slow_subset(self) -> "Reproduction":
        """Return a copy that runs on only `slow_images` of the pictures."""
        return dataclasses.replace(self, is_slow_subset=True)

    @property
    def runs_folder(self) -> Path:
        """Return the folder of cached runs. Runs on stand-ins are kept apart from real ones."""
        return self.output / ("runs-on-samples" if self.data.bundled else "runs")

    def cached(self, key: object, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the result stored on disk under `key`, or call `measure` and store its result."""
        text = json.dumps(key, sort_keys=True)
        path = self.runs_folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            print("Running", text, file=sys.stderr, flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"key": key, "result": measure()}))
        return json.loads(path.read_text())["result"]

    def run(self, damage: DamageCase, algorithm: str, **options: Value) -> Run:
        """Return one method's measurements on the damaged pictures, from the cache if possible."""
        # With the defaults in the key, a run is repeated once a default has changed.
        values = build(Method(algorithm, TUNED.get(algorithm, {}) | options)).values()
        key = [algorithm, values, repr(damage), [self.seeds[file] for file in self.files]]
        return Run(**self.cached(key, lambda: self.measure(damage, algorithm, **options)))

    def measure(self, damage: DamageCase, algorithm: str, **options: Value) -> dict[str, Any]:
        """Run a method on the damaged pictures, and return the fields of a `Run`.

        The pictures run jointly, so CTN shares its networks.
        """
        tasks = [damage.task(file, self.seeds[file]) for file in self.files]
        blind = [dataclasses.replace(task, truth=None) for task in tasks]
        method = prepared_method(algorithm, **(TUNED.get(algorithm, {}) | options))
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
