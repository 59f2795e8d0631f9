"""Repairing files and folders, for the command line and the window alike.

`plan` only looks at names, so it is quick and loads no torch. Ask the user about the jobs whose
output `exists`, then iterate over `run` on a worker thread, and `conclude` if no job is left.
"""

import enum
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ctn_gui.core.errors import InputError, explain
from ctn_gui.core.picture import Picture
from ctn_gui.core.pixels import Missing
from ctn_gui.core.records import Result, Watcher
from ctn_gui.core.resize import to_paper_size
from ctn_gui.core.strength import blend
from ctn_gui.core.task import Method, Task
from ctn_gui.engine import journal, naming
from ctn_gui.engine.series import Series, groups
from ctn_gui.storage.atomic import check_target
from ctn_gui.storage.formats import format_for
from ctn_gui.storage.images import READ_SUFFIXES, read_image, save_losses, write_image
from ctn_gui.storage.masks import read_mask


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    mask: Path | None = None
    problem: str | None = None  # why it will fail, if the names alone tell
    journaled: bool = False  # it is one of several that write among their inputs

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.target)

    @property
    def in_place(self) -> bool:
        """Whether the result would replace the original."""
        return naming.identity(self.source) == naming.identity(self.target)

    @property
    def resumed(self) -> bool:
        """Whether an earlier batch, which was stopped or had failures, set out to do it."""
        return self.journaled and journal.is_begun(self.target)


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: Method = field(default_factory=Method)
    sigma: float | Literal["auto"] = 0.0
    strength: float = 1.0
    invert_mask: bool = False
    transparent_is_missing: bool = False  # the result is then opaque
    resize: bool = False  # to 256 × 256
    frame: int = 0
    joint: bool = False
    existing: Literal["refuse", "skip", "overwrite"] = "refuse"


class Status(enum.StrEnum):
    DONE = "restored"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    """How a job ended. It holds no pixels, so a long batch may keep them all."""

    job: Job
    status: Status
    message: str  # what was repaired, or why it failed


Notify = Callable[[Job, str], None]


def plan(
    inputs: Sequence[str | Path],
    output: str | Path,
    mask: str | Path | None = None,
    *,
    suffix: str | None = None,
) -> list[Job]:
    """A job for each picture in `inputs`, which are files and folders. Nothing is written.

    `output` is a folder, or a file name if there is one input file. `mask` is one file for all,
    or a folder matched by name. `suffix`, such as ".png", sets the format in a folder.
    """
    mask_path = None if mask is None else Path(mask)
    if mask_path and not mask_path.exists():
        raise InputError(f"There is no mask file or folder {mask_path}.")
    masks = naming.MaskFolder(mask_path) if mask_path and mask_path.is_dir() else None
    not_inputs = masks.marked if masks else [mask_path] if mask_path else []
    sources = _without_earlier_results(naming.find_inputs(inputs, not_inputs))
    jobs = []
    for source, target in zip(sources, _targets(inputs, sources, output, suffix), strict=True):
        try:
            jobs.append(Job(source, target, masks.mask_for(source) if masks else mask_path))
        except InputError as error:
            jobs.append(Job(source, target, problem=str(error)))
    _check_no_job_spoils_another(jobs)
    return [replace(job, journaled=len(jobs) > 1 and _is_beside_input(job)) for job in jobs]


def run(
    jobs: Sequence[Job],
    settings: Settings,
    watcher: Watcher | None = None,
    notify: Notify = lambda job, sentence: None,
) -> Iterator[Outcome]:
    """Do the jobs, yielding each outcome as it comes. A job that fails does not stop the rest.

    `watcher.advance` gets the progress of the whole batch (see `series.TimeLeft`). When
    `watcher.proceed` says stop, the file in hand is not written, so that resuming does it afresh.
    `notify` gets what the user should know; what a save will lose comes before the work.
    Originals that an unconcluded batch has replaced are skipped, even with consent to overwrite.
    """
    pending = []
    for job in jobs:
        if reason := _reason_to_skip(job, settings, notify):
            yield Outcome(job, Status.SKIPPED, reason)
        else:
            pending.append(job)
    for job in pending:
        if job.journaled and (_may_replace(job, settings) or not job.exists):
            journal.begin(job.target)
    series = Series(watcher, len(pending))
    loaded = (_load(job, settings, notify) for job in pending if series.proceed())
    for group in groups(loaded, _pixel_count, joint=settings.joint):
        yield from _run_group(group, settings, series, notify)


def conclude(jobs: Sequence[Job]) -> None:
    """Every job is done or skipped, so there is nothing to resume: the next batch starts afresh."""
    journal.forget(job.target for job in jobs if job.journaled)


@dataclass(frozen=True, eq=False)
class _Loaded:
    job: Job
    picture: Picture
    task: Task


def _is_beside_input(job: Job) -> bool:
    return job.in_place or naming.identity(job.source.parent) == naming.identity(job.target.parent)


def _without_earlier_results(sources: Sequence[Path]) -> list[Path]:
    """A stopped batch may have left cat.png beside cat.jpg, and that is no new input."""
    given = set(sources)

    def is_result(path: Path) -> bool:
        record = journal.record_of(path)
        source = path.parent / record.source if record else path
        return source != path and source in given

    return [path for path in sources if not is_result(path)]


def _reason_to_skip(job: Job, settings: Settings, notify: Notify) -> str | None:
    if not job.resumed or not job.in_place:
        return "The result exists already." if settings.existing == "skip" and job.exists else None
    record = journal.record_of(job.target)
    if record is None or (now := journal.digest(job.target)) == record.before:
        return None
    if settings.existing != "skip" and record.repair != _repair(job, settings):
        return None
    if record.after not in (None, now):
        notify(job, "It has changed since an earlier batch finished it; restore it on its own.")
    return "An earlier batch finished it."


def _repair(job: Job, settings: Settings) -> str:
    """What is done to a file. Noise is not to be removed twice, by whatever method."""
    if settings.sigma:
        return "noise"
    switches = settings.invert_mask, settings.transparent_is_missing, settings.resize
    return f"{job.mask and journal.digest(job.mask)} {switches}"


def _may_replace(job: Job, settings: Settings) -> bool:
    """The consent that began a batch in place holds when it is resumed."""
    resuming = settings.existing == "skip" and job.in_place and job.resumed
    return resuming or settings.existing == "overwrite"


def _targets(
    inputs: Sequence[str | Path], sources: Sequence[Path], output: str | Path, suffix: str | None
) -> list[Path]:
    path = Path(output)
    one_file = len(inputs) == 1 and not Path(inputs[0]).is_dir()
    named_as_folder = path.is_dir() or str(output).endswith(("/", os.sep))
    if one_file and path.suffix and not named_as_folder:
        written = format_for(path)
        if suffix and suffix not in written.suffixes:
            raise InputError(f"{path} is named as {written.name}, but {suffix} was asked for.")
        return [path]
    if path.is_file() or (not named_as_folder and path.suffix.lower() in READ_SUFFIXES):
        raise InputError(f"The output {path} must be a folder, to hold a result for each input.")
    return [path / name for name in naming.output_names(sources, suffix)]


def _check_no_job_spoils_another(jobs: Sequence[Job]) -> None:
    """Consent to overwrite covers old results and a job's own original, but no more."""
    needed = {naming.identity(path) for job in jobs for path in (job.source, job.mask) if path}
    written = set()
    for job in jobs:
        target = naming.identity(job.target)
        if target in needed and not job.in_place:
            raise InputError(f"The result {job.target} would replace a mask or another input.")
        if target in written:
            raise InputError(f"The result {job.target} is a link to another result.")
        written.add(target)


def _load(job: Job, settings: Settings, notify: Notify) -> _Loaded | Outcome:
    if job.problem:
        return Outcome(job, Status.FAILED, job.problem)
    try:
        check_target(job.target, overwrite=_may_replace(job, settings))
        picture = read_image(job.source, settings.frame)
        pixels, missing = picture.pixels, None
        if job.mask:
            missing = read_mask(job.mask, pixels.shape, settings.invert_mask)
        if settings.transparent_is_missing and (clear := picture.transparent()) is not None:
            missing = clear if missing is None else missing | clear
            picture = picture.made_opaque()
        if settings.resize:
            picture, missing = to_paper_size(picture, missing)
        for sentence in dict.fromkeys([*picture.notices, *save_losses(job.target, picture)]):
            notify(job, sentence)
    except Exception as error:
        return Outcome(job, Status.FAILED, explain(error))
    task = Task.of(job.source.name, picture, missing, settings.sigma)
    return _Loaded(job, picture, task)


def _pixel_count(item: _Loaded | Outcome) -> int:
    return item.task.pixels[..., 0].size if isinstance(item, _Loaded) else 0


def _run_group(
    group: Sequence[_Loaded | Outcome], settings: Settings, series: Series, notify: Notify
) -> Iterator[Outcome]:
    ready = [item for item in group if isinstance(item, _Loaded)]
    for item in group:
        if isinstance(item, Outcome):
            series.count(1)
            yield item
    results = series.restore([item.task for item in ready], settings.method) if ready else []
    for item, result in zip(ready, results, strict=False):  # shorter after Stop
        if isinstance(result, str):
            yield Outcome(item.job, Status.FAILED, result)
        else:
            yield _save(item, result, settings, notify)


def _save(item: _Loaded, result: Result, settings: Settings, notify: Notify) -> Outcome:
    job = item.job
    try:
        picture = item.picture.with_pixels(blend(item.task, result.pixels, settings.strength))
        # Some losses, such as more colours than a GIF holds, come only with the new pixels.
        told = save_losses(job.target, item.picture)
        for sentence in (*result.notices, *save_losses(job.target, picture)):
            if sentence not in told:
                notify(job, sentence)
        naming.make_folder(job.target.parent)
        recording = journal.recording(job.source, job.target, _repair(job, settings))
        with recording if journal.is_begun(job.target) else nullcontext():
            write_image(job.target, picture, overwrite=_may_replace(job, settings))
    except Exception as error:
        return Outcome(job, Status.FAILED, explain(error))
    return Outcome(job, Status.DONE, _summary(item.task.missing, result))


def _summary(missing: Missing | None, result: Result) -> str:
    parts = []
    if missing is not None:
        parts.append(f"{100 * np.count_nonzero(missing) / missing.size:.3g}% missing")
    if result.sigma:
        parts.append(f"σ {result.sigma:.1f}")
    return ", ".join([*parts, f"{result.seconds:.2f} s"])
