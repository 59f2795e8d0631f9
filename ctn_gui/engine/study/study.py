"""A study: pictures × damages × methods, for the command line, Compare and the lessons alike."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ctn_gui.core.damage.recipes import Damage
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError, explain
from ctn_gui.core.geometry.resize import to_paper_size
from ctn_gui.core.records import Result, Watcher
from ctn_gui.core.task import Task
from ctn_gui.engine.batch.naming import MaskFolder
from ctn_gui.engine.batch.series import Series, groups
from ctn_gui.engine.study.sweep import Swept, Variant
from ctn_gui.io.masks.files import read_mask
from ctn_gui.io.reading import DEFAULT_READ_OPTIONS, ReadOptions

if TYPE_CHECKING:
    from ctn_gui.engine.study.gamma_sweep import GammaSweep

# A short pretraining takes about as long as this many runs.
_TRAINING_COST = 9


class Subject(Protocol):
    """One picture of a study. It is loaded only when its turn comes."""

    @property
    def name(self) -> str:
        """The name under which the picture's results are reported."""

    def clean(self) -> Data:
        """Return the undamaged picture."""

    def task(self, levels: Swept) -> Task:
        """Return the picture with its damage at one point of the sweep, as in `Damage.at`."""


@dataclass(frozen=True, kw_only=True)
class FileSubject:
    """A study's picture that is read from a file, and damaged as the settings say."""

    name: str
    path: Path
    damage: Damage
    mask: Path | MaskFolder | None = None  # in place of the damage's own
    invert_mask: bool = False
    sigma: float | Literal["auto"] | None = None  # told to the solver in place of the true level
    resize: bool = False  # to 256 × 256, before the damage
    reading: ReadOptions = DEFAULT_READ_OPTIONS
    mask_array: str | None = None
    fixed_seeds: tuple[str, ...] = ()  # as in `Damage.at`

    def clean(self) -> Data:
        """Read the undamaged picture from its file."""
        return self.reading.read(self.path)

    def task(self, levels: Swept) -> Task:
        """Read the picture and any mask, and damage it as one point of the sweep says."""
        mask = self.mask.mask_for(self.path) if isinstance(self.mask, MaskFolder) else self.mask
        clean = to_paper_size(self.clean())[0] if self.resize else self.clean()
        missing = (
            None
            if mask is None
            else read_mask(mask, clean, self.invert_mask, array=self.mask_array)
        )
        task = self.damage.at(levels, self.fixed_seeds).apply(self.name, clean, missing)
        return task if self.sigma is None else replace(task, sigma=self.sigma)


@dataclass(frozen=True, eq=False)
class Trial:
    """The run of one variant on one subject. Without a result, `failure` says why."""

    subject: Subject
    variant: Variant
    task: Task | None  # None if the picture could not be opened or damaged
    result: Result | None = None
    failure: str = ""


@dataclass(frozen=True)
class GammaTraining:
    """The settings of the pretraining for each γ. The caller deletes the empty `workspace`."""

    folder: Path
    steps: int
    workspace: Path


@dataclass(frozen=True)
class Study:
    """Some subjects, and the variants of damage and method to run on each."""

    subjects: Sequence[Subject]
    variants: Sequence[Variant]  # those of one damage together, as `sweep.variants` gives them
    joint: bool = False
    training: GammaTraining | None = None

    def trials(
        self,
        watcher: Watcher | None = None,
        notify: Callable[[str], object] = lambda sentence: None,
        starting: Callable[[Variant], object] = lambda variant: None,
    ) -> Iterator[Trial]:
        """Run the study, and yield each trial as it ends. A failure does not stop the others.

        `watcher` gets the frames of each run and the progress of the whole. `starting` is called
        before each run, when its subjects have their damage.
        """
        trained = sum("gamma" in variant.swept for variant in self.variants)
        series = Series(watcher, len(self.subjects) * len(self.variants) + _TRAINING_COST * trained)
        gammas = self._gamma_sweep(series, notify) if trained else None
        try:
            for levels, stage in itertools.groupby(self.variants, lambda each: each.damage):
                yield from self._trials_at(levels, list(stage), series, gammas, starting)
        finally:
            if gammas:
                gammas.discard_pictures()

    def _trials_at(
        self,
        levels: Swept,
        variants: list[Variant],
        series: Series,
        gammas: "GammaSweep | None",
        starting: Callable[[Variant], object],
    ) -> Iterator[Trial]:
        """Damage each subject at these `levels`, and yield the trial of each variant on it."""
        trained: list[Variant] = []
        loaded = (_load(each, levels) for each in self.subjects if series.proceed())
        for group in groups(loaded, _pixel_count, joint=self.joint):
            ready = [(subject, task) for subject, task in group if isinstance(task, Task)]
            for subject, reason in group:
                if isinstance(reason, str):
                    series.count(len(variants))
                    yield from (Trial(subject, each, None, failure=reason) for each in variants)
            for place, variant in enumerate(variants) if ready else ():
                if gammas and "gamma" in variant.swept and variant not in trained:
                    series.begin(_TRAINING_COST)
                    if (method := gammas.pretrained(variant.method, variant.swept)) is None:
                        return
                    series.count(_TRAINING_COST)
                    variants[place] = variant = replace(variant, method=method)
                    trained.append(variant)
                if not series.proceed():
                    return
                starting(variant)
                results = series.run([task for _, task in ready], variant.method)
                for (subject, task), result in zip(ready, results, strict=False):  # none after Stop
                    if isinstance(result, str):
                        yield Trial(subject, variant, task, failure=result)
                    else:
                        yield Trial(subject, variant, task, result)

    def _gamma_sweep(self, series: Series, notify: Callable[[str], object]) -> "GammaSweep":
        """Gather the training pictures for a sweep of γ, leaving out the study's own."""
        from ctn_gui.engine.study.gamma_sweep import GammaSweep  # loads torch

        def readable() -> Iterator[Data]:
            """Yield the clean picture of each subject that can be read."""
            for subject in self.subjects:
                with suppress(InputError):  # its own trial will say why
                    yield subject.clean()

        if (training := self.training) is None:
            raise InputError("Each γ needs a pretraining: choose a folder of pictures to train on.")
        gammas = GammaSweep(training.folder, training.steps, training.workspace, series)
        gammas.gather((Plane.middle(each).picture(each).pixels for each in readable()), notify)
        return gammas


def _load(subject: Subject, levels: Swept) -> tuple[Subject, Task | str]:
    """Return a subject with its task, or with the reason why it could not be made."""
    try:
        return subject, subject.task(levels)
    except Exception as error:
        return subject, explain(error)


def _pixel_count(loaded: tuple[Subject, Task | str]) -> int:
    """Return the number of pixels in a loaded subject's task, or 0 if it failed."""
    return 0 if isinstance(task := loaded[1], str) else task.pixels[..., 0].size
