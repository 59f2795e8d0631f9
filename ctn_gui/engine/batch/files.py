"""Repairing files and folders, for the command line and the window alike.

Ask the user about the planned repairs whose output `exists`, then iterate over `run` on a worker
thread, and `conclude` if no repair is left.
"""

import enum
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from ctn_gui.core.adjust.grain import with_noisy_fills
from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import MAX_STACK_VALUES, Missing, mask_union
from ctn_gui.core.errors import InputError, explain
from ctn_gui.core.geometry.box import whole
from ctn_gui.core.geometry.resize import guides_at_paper_size, to_paper_size
from ctn_gui.core.records import Result, StopReason, Watcher
from ctn_gui.core.task import Method, Task, default_algorithm
from ctn_gui.core.texture_sources import GuideLine, TextureSources, guide_lines
from ctn_gui.engine.batch import journal, naming
from ctn_gui.engine.batch.planning import FileRepair
from ctn_gui.engine.batch.series import Series, groups
from ctn_gui.engine.large import parts
from ctn_gui.io import writing
from ctn_gui.io.atomic import check_target
from ctn_gui.io.formats import stack_layout, video
from ctn_gui.io.masks.files import read_mask
from ctn_gui.io.masks.large_masks import MaskFile, open_mask
from ctn_gui.io.reading import DEFAULT_READ_OPTIONS, ReadOptions, can_read_in_parts, open_file
from ctn_gui.io.save_options import SaveOptions
from ctn_gui.io.writing import check_writable, save_losses

if TYPE_CHECKING:
    from ctn_gui.tensor.cluster import Cluster


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a batch does to each of its files, and how it reads and saves them."""

    method: Method = field(default_factory=Method)
    stack_method: Method = field(default_factory=lambda: Method(default_algorithm(for_stacks=True)))
    sigma: float | Literal["auto"] = 0.0
    strength: float = 1.0
    colour_strength: float | Literal["auto"] = "auto"
    dust: DustSearch | None = None  # marks what the dust finder finds, too
    guides: tuple[GuideLine, ...] = ()  # in each picture's own pixels, before any resizing
    invert_mask: bool = False
    mask_frames: tuple[range, ...] = ()  # those that the mask file holds for; none means all
    # Gives the mask for a picture, a stack or a header's template, in place of a mask file.
    marks: Callable[[Data], Missing | RangedMask | None] | None = None
    transparent_is_missing: bool = False  # the result is then opaque
    resize: bool = False  # to 256 × 256
    reading: ReadOptions = DEFAULT_READ_OPTIONS
    mask_array: str | None = None
    joint: bool = False
    saving: SaveOptions = field(default_factory=SaveOptions)
    existing: Literal["refuse", "skip", "overwrite"] = "refuse"
    start_afresh: bool = False  # a large file does not resume with the parts of an unfinished run


class Status(enum.StrEnum):
    """How one file of a batch ended, in the word that the user sees."""

    DONE = "restored"
    UNCHANGED = "unchanged"  # it is written, but nothing was found to repair
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Verdict:
    """The outcome of one repair. It holds no pixels, so a long batch may keep them all."""

    repair: FileRepair
    status: Status
    message: str  # what was repaired, or why it failed


Notify = Callable[[FileRepair, str], None]


def run(
    repairs: Sequence[FileRepair],
    settings: Settings,
    watcher: Watcher | None = None,
    notify: Notify = lambda repair, sentence: None,
    cluster: "Cluster | None" = None,
) -> Iterator[Verdict]:
    """Do the repairs, and yield each verdict as it comes. One that fails does not stop the rest.

    `watcher.advance` gets the progress of the whole batch (see `series.TimeLeft`). When
    `watcher.proceed` says stop, the file in hand is not written, so that resuming does it afresh.
    `notify` gets what the user should know; what a save will lose comes before the work.
    Originals that an unconcluded batch has replaced are skipped, even with consent to overwrite.

    A large file is restored part by part, and a large volume resumes with its finished parts. With
    a `cluster`, all its processes must run the same repairs, each of which `can_be_shared`.
    """
    pending = []
    for repair in repairs:
        if reason := _reason_to_skip(repair, settings, notify):
            yield Verdict(repair, Status.SKIPPED, reason)
        else:
            pending.append(repair)
    for repair in pending:
        if repair.journaled and (_may_replace(repair, settings) or not repair.exists):
            journal.begin(repair.target)
    series = Series(watcher, len(pending))
    loaded = (_load(repair, settings, notify) for repair in pending if series.proceed())
    for group in groups(loaded, _pixel_count, joint=settings.joint):
        yield from _run_group(
            [each for each in group if not isinstance(each, FileRepair)], settings, series, notify
        )
        for repair in (each for each in group if isinstance(each, FileRepair)):
            yield from _run_in_parts(repair, settings, series, notify, cluster)


def can_be_shared(repair: FileRepair, settings: Settings) -> bool:
    """Return whether a repair is of a large volume, whose parts several processes can share."""
    if repair.problem or not can_read_in_parts(repair.source, settings.reading):
        return False
    try:
        with open_file(repair.source, settings.reading) as reader:
            stack = reader.header.template
        is_video = stack_layout.source_format(stack) in video.FORMATS
        return not is_video and _goes_in_parts(repair, stack, settings)
    except InputError:  # the process that gets it will say why
        return False


def conclude(repairs: Sequence[FileRepair]) -> None:
    """Delete the journal of a batch that has nothing left to resume."""
    journal.forget(repair.target for repair in repairs if repair.journaled)


@dataclass(frozen=True, eq=False)
class _Loaded:
    """A repair whose file has been read into a task."""

    repair: FileRepair
    task: Task


def _reason_to_skip(repair: FileRepair, settings: Settings, notify: Notify) -> str | None:
    """Return why a repair is not to be done, such as that it was done before, or None."""
    if not repair.resumed or not repair.in_place:
        return (
            "The result exists already." if settings.existing == "skip" and repair.exists else None
        )
    record = journal.record_of(repair.target)
    if record is None or (now := journal.digest(repair.target)) == record.before:
        return None
    if settings.existing != "skip" and record.repair != _treatment(repair, settings):
        return None
    if record.after not in (None, now):
        notify(repair, "It has changed since an earlier batch finished it; restore it on its own.")
    return "An earlier batch finished it."


def _treatment(repair: FileRepair, settings: Settings) -> str:
    """Return a string that is equal for repairs that must not be made twice to one file.

    Noise is not to be removed twice, by whatever method.
    """
    if settings.sigma:
        return "noise"
    switches = settings.invert_mask, settings.transparent_is_missing, settings.resize, settings.dust
    frames = "".join(f" {each}" for each in settings.mask_frames)
    return f"{repair.mask and journal.digest(repair.mask)} {switches}{frames}"


def _may_replace(repair: FileRepair, settings: Settings) -> bool:
    """Tell whether the output may be overwritten. Consent holds when a batch is resumed."""
    resuming = settings.existing == "skip" and repair.in_place and repair.resumed
    return resuming or settings.existing == "overwrite"


def _goes_in_parts(repair: FileRepair, stack: Data, settings: Settings) -> bool:
    """Return whether a file with this header is restored part by part.

    Raise an InputError if it is too large to be restored whole, and cannot be restored in parts.
    """
    from ctn_gui.solvers import build  # loads torch, which planning must not wait for

    if not stack.is_stack or stack.pixels.size <= parts.most_values(stack):
        return False
    if not can_read_in_parts(repair.source, settings.reading):
        return False
    stack_layout.check_file_size(repair.source, stack)
    obstacles = {
        "its result cannot replace it": repair.in_place,
        "it cannot be resized": settings.resize,
        "it cannot have guide lines": settings.guides,
        "it cannot have a mask page": stack.void_mask is not None,
        "it must be saved as TIFF, .npy, NIfTI or video": not writing.can_write_in_parts(
            repair.target, stack
        ),
    }
    obstacle = next((text for text, applies in obstacles.items() if applies), None)
    if stack.pixels.size <= MAX_STACK_VALUES:
        # A method that is not local does best when it sees all the values at once.
        return not obstacle and build(settings.stack_method).layout.context is not None
    if obstacle:
        raise InputError(
            f"{repair.source} has over {MAX_STACK_VALUES // 10**6} million values, so {obstacle}."
        )
    return True


def _open_mask(
    repair: FileRepair, settings: Settings, data: Data, resources: ExitStack | None = None
) -> Missing | RangedMask | MaskFile | None:
    """Return a repair's mask. With `resources` to close it later, a large one stays in its file."""
    if repair.mask is None:
        return settings.marks(data) if settings.marks else None
    arguments = repair.mask, data, settings.invert_mask
    if resources is None:
        mask: Missing | MaskFile = read_mask(*arguments, array=settings.mask_array)
    else:
        mask = resources.enter_context(open_mask(*arguments, array=settings.mask_array))
    if not settings.mask_frames:
        return mask
    if isinstance(mask, MaskFile):
        raise InputError("A mask for a range of frames must be one picture.")
    return RangedMask.of(data, ((frames, mask) for frames in settings.mask_frames))


def _load(repair: FileRepair, settings: Settings, notify: Notify) -> _Loaded | Verdict | FileRepair:
    """Read a repair's file and mask into a task, or return the verdict that it failed.

    Return the repair itself if its file is to be restored part by part.
    """
    if repair.problem:
        return Verdict(repair, Status.FAILED, repair.problem)
    try:
        overwrite = _may_replace(repair, settings)
        if not repair.source.is_dir():
            check_target(repair.target, overwrite=overwrite)
        with open_file(repair.source, settings.reading) as reader:
            if _goes_in_parts(repair, reader.header.template, settings):
                return repair
            picture = reader.read()
        if repair.source.is_dir():
            check_writable(repair.target, picture, overwrite=overwrite)
        missing = _open_mask(repair, settings, picture)
        if isinstance(missing, RangedMask | MaskFile):
            missing = missing.part(whole(picture.pixels.shape))
        if settings.dust:
            from ctn_gui.detectors.dust import find_dust  # loads torch

            missing = mask_union(missing, find_dust(picture, settings.dust, settings.method.device))
        if settings.transparent_is_missing and (clear := picture.transparent()) is not None:
            missing = clear if missing is None else missing | clear
            picture = picture.made_opaque()
        guides = guide_lines(settings.guides, picture.pixels.shape)
        if settings.resize:
            guides = guides_at_paper_size(guides, picture.pixels.shape)
            picture, missing = to_paper_size(picture, missing)
        losses = save_losses(repair.target, picture, **settings.saving.values())
        for sentence in dict.fromkeys([*picture.notices, *losses]):
            notify(repair, sentence)
    except Exception as error:
        return Verdict(repair, Status.FAILED, explain(error))
    task = Task(
        repair.source.name,
        picture,
        missing,
        settings.sigma,
        searched=bool(settings.dust),
        sources=TextureSources(guides=guides),
    )
    return _Loaded(repair, task)


def _pixel_count(item: _Loaded | Verdict | FileRepair) -> int:
    """Return the number of pixels that a loaded repair holds, or 0 for any other item."""
    return item.task.pixels[..., 0].size if isinstance(item, _Loaded) else 0


def _run_group(
    group: Sequence[_Loaded | Verdict], settings: Settings, series: Series, notify: Notify
) -> Iterator[Verdict]:
    """Run a group's pictures jointly and its stacks one by one, and save and yield each."""
    ready = [item for item in group if isinstance(item, _Loaded)]
    for item in group:
        if isinstance(item, Verdict):
            series.count(1)
            yield item
    runs = [([item for item in ready if item.task.data.is_picture], settings.method)]
    runs += [([item], settings.stack_method) for item in ready if item.task.data.is_stack]
    for items, method in runs:
        results = series.run([item.task for item in items], method) if items else []
        for item, result in zip(items, results, strict=False):  # shorter after Stop
            if isinstance(result, str):
                yield Verdict(item.repair, Status.FAILED, result)
            elif result.stop is not StopReason.CANCELLED:
                yield _save(item, result, settings, notify)


def _run_in_parts(
    repair: FileRepair,
    settings: Settings,
    series: Series,
    notify: Notify,
    cluster: "Cluster | None",
) -> Iterator[Verdict]:
    """Restore a large file part by part, and yield its verdict unless it is stopped."""
    from ctn_gui.engine.large.restoring import Request, Treatment, restore_in_parts  # loads torch

    treatment = Treatment(
        method=settings.stack_method,
        sigma=settings.sigma,
        strength=settings.strength,
        colour_strength=settings.colour_strength,
        dust=settings.dust,
        transparent_is_missing=settings.transparent_is_missing,
    )
    request = Request(
        source=repair.source,
        target=repair.target,
        treatment=treatment,
        open_mask=partial(_open_mask, repair, settings),
        reading=settings.reading,
        saving=settings.saving,
        overwrite=_may_replace(repair, settings),
        resume=not settings.start_afresh,
    )
    series.begin(1, repair.source.name)
    try:
        naming.make_folder(repair.target.parent)
        is_recorded = journal.is_begun(repair.target) and not (cluster and cluster.rank)
        with (
            journal.recording(repair.source, repair.target, _treatment(repair, settings))
            if is_recorded
            else nullcontext()
        ):
            outcome = restore_in_parts(request, series, partial(notify, repair), cluster)
    except Exception as error:
        series.count(1)
        yield Verdict(repair, Status.FAILED, explain(error))
        return
    if outcome is not None:
        series.count(1)
        summary = _summary(
            f"{outcome.parts} part{'s' * (outcome.parts != 1)}", outcome.sigma, outcome.seconds
        )
        yield Verdict(repair, Status.DONE if outcome.parts else Status.UNCHANGED, summary)


def _save(item: _Loaded, result: Result, settings: Settings, notify: Notify) -> Verdict:
    """Apply the denoising strength, write the result, and return the verdict."""
    repair = item.repair
    try:
        noisy = with_noisy_fills(item.task, result, item.task.pixels)
        pixels = blend(noisy, result.pixels, settings.strength, settings.colour_strength)
        picture, options = item.task.data.with_pixels(pixels), settings.saving.values()
        # Some losses, such as more colours than a GIF holds, come only with the new pixels.
        told = save_losses(repair.target, item.task.data, **options)
        for sentence in (*result.notices, *save_losses(repair.target, picture, **options)):
            if sentence not in told:
                notify(repair, sentence)
        naming.make_folder(repair.target.parent)
        recording = journal.recording(repair.source, repair.target, _treatment(repair, settings))
        with recording if journal.is_begun(repair.target) else nullcontext():
            writing.write(
                repair.target, picture, overwrite=_may_replace(repair, settings), **options
            )
    except Exception as error:
        return Verdict(repair, Status.FAILED, explain(error))
    missing = item.task.missing
    filled = missing is not None and missing.any()
    same = not (filled or settings.resize) and np.array_equal(pixels, item.task.pixels, True)
    share = (
        "" if missing is None else f"{100 * np.count_nonzero(missing) / missing.size:.3g}% missing"
    )
    summary = _summary(share, result.sigma, result.seconds)
    return Verdict(repair, Status.UNCHANGED if same else Status.DONE, summary)


def _summary(amount: str, sigma: float, seconds: float) -> str:
    """Return a few words on what was repaired, and how long that took."""
    noise = f"σ {sigma:{'.1f' if sigma >= 1 else '.2g'}}" if sigma else ""
    return ", ".join(filter(None, (amount, noise, f"{seconds:.2f} s")))
