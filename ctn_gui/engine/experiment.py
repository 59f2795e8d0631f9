"""Experiments: damage clean pictures, restore them with each method, and score the results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ctn_gui.core.damage import MaskRecipe, NoiseRecipe, damaged_task
from ctn_gui.core.errors import explain
from ctn_gui.core.picture import Picture
from ctn_gui.core.records import Result, Watcher
from ctn_gui.core.resize import to_paper_size
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.naming import MaskFolder
from ctn_gui.engine.series import Series, groups
from ctn_gui.engine.sweep import Swept, swept_mask, swept_noise
from ctn_gui.storage.images import read_image
from ctn_gui.storage.masks import read_mask


@dataclass(frozen=True, kw_only=True)
class Damage:
    """What is done to each clean picture. It depends on no other picture, nor on the method."""

    mask: MaskRecipe | Path | MaskFolder | None = None  # `load` picks from a folder
    invert_mask: bool = False  # for a mask file
    noise: NoiseRecipe | None = None
    sigma: float | Literal["auto"] | None = None  # told to the solver in place of the true level
    resize: bool = False  # to 256 × 256, before the damage

    def at(self, swept: Swept) -> "Damage":
        """With the missing rate or noise of one point of a sweep."""
        mask = swept_mask(self.mask, swept) if isinstance(self.mask, MaskRecipe) else self.mask
        return replace(self, mask=mask, noise=swept_noise(self.noise, swept))

    def apply(self, name: str, picture: Picture) -> Task:
        if self.resize:
            picture, _ = to_paper_size(picture)
        clean, missing = picture.pixels, None
        if isinstance(self.mask, MaskRecipe):
            missing = self.mask.generate(clean.shape)
        elif isinstance(self.mask, Path):
            missing = read_mask(self.mask, clean.shape, self.invert_mask)
        task = damaged_task(name, clean, missing, self.noise, picture.ignored())
        return task if self.sigma is None else replace(task, sigma=self.sigma)


@dataclass(frozen=True, eq=False)
class Subject:
    """A damaged picture, and the clean one with the metadata to save results under."""

    task: Task
    picture: Picture


@dataclass(frozen=True, eq=False)
class Trial:
    subject: Subject
    method: Method
    result: Result


@dataclass(frozen=True)
class Failure:
    name: str
    method: Method | None  # None if the picture could not be opened or damaged
    message: str


def load(path: Path, name: str, damage: Damage, frame: int = 0) -> Subject | Failure:
    try:
        if isinstance(damage.mask, MaskFolder):
            damage = replace(damage, mask=damage.mask.mask_for(path))
        picture = read_image(path, frame)
        return Subject(damage.apply(name, picture), picture)
    except Exception as error:
        return Failure(name, None, explain(error))


def run(
    subjects: Iterable[Subject | Failure],
    count: int,
    methods: Sequence[Method],
    watcher: Watcher | None = None,
    *,
    joint: bool = False,
) -> Iterator[Trial | Failure]:
    """Try every method on each of the `count` subjects, which are taken only as they are needed.

    `watcher` gets the frames of each run and the progress of the whole. A run that it stops
    yields nothing, as its score would not be that method's.
    """
    series = Series(watcher, count * len(methods))
    for group in groups(subjects, _pixel_count, joint=joint):
        ready = [each for each in group if isinstance(each, Subject)]
        for each in group:
            if isinstance(each, Failure):
                series.count(len(methods))
                yield each
        for method in methods if ready else ():
            results = series.restore([subject.task for subject in ready], method)
            for subject, result in zip(ready, results, strict=False):  # shorter after Stop
                if isinstance(result, str):
                    yield Failure(subject.task.name, method, result)
                else:
                    yield Trial(subject, method, result)
        if not series.proceed():
            return


def _pixel_count(subject: Subject | Failure) -> int:
    return subject.task.pixels[..., 0].size if isinstance(subject, Subject) else 0
