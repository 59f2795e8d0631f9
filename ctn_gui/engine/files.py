"""Repairing files and folders, for the command line and the window alike.

`plan` only looks at names, so it is quick and loads no torch. Ask the user about the repairs whose
output `exists`, then iterate over `run` on a worker thread, and `conclude` if no repair is left.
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
from ctn_gui.core.grain import with_noisy_fills
from ctn_gui.core.pixels import Missing, either
from ctn_gui.core.records import Result, StopReason, Watcher
from ctn_gui.core.resize import to_paper_size
from ctn_gui.core.selection import DustSearch
from ctn_gui.core.strength import blend
from ctn_gui.core.task import DEFAULT_STACK_ALGORITHM, Method, Task
from ctn_gui.engine import journal, naming
from ctn_gui.engine.series import Series, groups
from ctn_gui.storage import stacks
from ctn_gui.storage.atomic import check_target
from ctn_gui.storage.formats import SaveOptions
from ctn_gui.storage.images import list_images
from ctn_gui.storage.masks import read_mask
from ctn_gui.storage.stack_formats import suffix_of
from ctn_gui.storage.stacks import AS_IT_IS, Reading, save_losses, write_stack


@dataclass(frozen=True)
class FileRepair:
    source: Path  # a file, or a folder of frames
    target: Path
    mask: Path | None = None
    problem: str | None = None  # why it will fail, if the names alone tell
    journaled: bool = False  # it is one of several that write among their inputs

    @property
    def exists(self) -> bool:
        if self.source.is_dir() and self.target.is_dir():  # each frame has its result
            return len(list_images(self.target)) >= max(1, len(list_images(self.source)))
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
    stack_method: Method = field(default_factory=lambda: Method(DEFAULT_STACK_ALGORITHM))
    sigma: float | Literal["auto"] = 0.0
    strength: float = 1.0
    colour_strength: float | Literal["auto"] = "auto"
    dust: DustSearch | None = None  # marks what the dust finder finds, too
    invert_mask: bool = False
    transparent_is_missing: bool = False  # the result is then opaque
    resize: bool = False  # to 256 × 256
    reading: Reading = AS_IT_IS
    mask_array: str | None = None
    joint: bool = False
    saving: SaveOptions = field(default_factory=SaveOptions)
    existing: Literal["refuse", "skip", "overwrite"] = "refuse"


class Status(enum.StrEnum):
    DONE = "restored"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Verdict:
    """How a repair ended. It holds no pixels, so a long batch may keep them all."""

    repair: FileRepair
    status: Status
    message: str  # what was repaired, or why it failed


Notify = Callable[[FileRepair, str], None]


def plan(
    inputs: Sequence[str | Path],
    output: str | Path,
    mask: str | Path | None = None,
    *,
    suffix: str | None = None,
    recursive: bool = False,
    one_frame: bool = False,
) -> list[FileRepair]:
    """A repair for each picture in `inputs`, which are files and folders. Nothing is written.

    `output` is a folder, or a file name if there is one input file. `mask` is one file for all,
    or a folder matched by name. `suffix`, such as ".png", sets the format in a folder.
    With `recursive`, a subfolder's results and masks are in the subfolder of the same name.
    """
    mask_path = _existing_mask(mask)
    below = subfolders(inputs, output, mask) if recursive else {}
    # A folder may hold nothing but other folders.
    own = [e for e in inputs if not (below and Path(e).is_dir() and not naming.list_files(Path(e)))]
    if below:
        _check_is_folder(output)
    repairs = _plan_folder(own, output, mask_path, suffix, one_frame) if own else []
    for relative, folders in below.items():
        masks = mask_path / relative if mask_path and mask_path.is_dir() else mask_path
        repairs += _plan_folder(folders, f"{Path(output, relative)}/", masks, suffix, one_frame)
    _check_no_repair_spoils_another(repairs)
    return [
        replace(repair, journaled=len(repairs) > 1 and _is_beside_input(repair))
        for repair in repairs
    ]


def plan_frames(
    inputs: Sequence[str | Path],
    output: str | Path,
    mask: str | Path | None = None,
    *,
    suffix: str | None = None,
) -> list[FileRepair]:
    """As `plan`, but each input is a folder whose pictures are the frames of one stack.

    Its result is a folder of frames, or one file if `output` or `suffix` says so. A folder of
    masks has one for each frame, or such a folder under each input's name.
    """
    masks, path = _existing_mask(mask), Path(output)
    folders = naming.find_inputs(inputs, as_stacks=True)
    if files := [each for each in folders if not each.is_dir()]:
        raise InputError(f"Only a folder can be taken as frames, and {files[0]} is a file.")
    is_file = suffix_of(path) in stacks.WRITE_SUFFIXES and not _named_as_folder(output)
    if several := bool(folders[1:] or (suffix and not is_file)):
        _check_is_folder(output)
    repairs = []
    for folder in folders:
        name = folder.resolve().name
        own = masks / name if masks and (masks / name).is_dir() else masks
        repairs.append(FileRepair(folder, path / f"{name}{suffix or ''}" if several else path, own))
        if repairs[-1].in_place:  # stopping would leave some frames restored and some not
            raise InputError(f"The frames in {folder} cannot be replaced; name another output.")
    _check_no_repair_spoils_another(repairs)
    return repairs


def _existing_mask(mask: str | Path | None) -> Path | None:
    if mask is not None and not Path(mask).exists():
        raise InputError(f"There is no mask file or folder {mask}.")
    return None if mask is None else Path(mask)


def stacks_left_out(inputs: Sequence[str | Path], repairs: Sequence[FileRepair]) -> str:
    """What to say of the arrays and videos in a folder of pictures. Empty if there are none."""
    used = {
        naming.identity(p) for each in repairs for p in (each.source, each.mask, each.target) if p
    }
    beside = (path for each in inputs if Path(each).is_dir() for path in stacks.list_stacks(each))
    names = [path.name for path in beside if naming.identity(path) not in used]
    more = f" and {len(names) - 1} more" if names[1:] else ""
    return f"Arrays and videos among pictures are left out: {names[0]}{more}." if names else ""


def subfolders(
    inputs: Sequence[str | Path], output: str | Path, mask: str | Path | None = None
) -> dict[Path, list[Path]]:
    """The inputs' subfolders with pictures, by their path from there. Not results or masks."""
    found: dict[Path, list[Path]] = {}
    for given in filter(Path.is_dir, map(Path, inputs)):
        for folder in naming.subfolders(given, [Path(each) for each in (output, mask) if each]):
            found.setdefault(folder.relative_to(given), []).append(folder)
    return found


def left_out(inputs: Sequence[str | Path], output: str | Path, mask: str | Path | None) -> str:
    """What to say of a batch that is not recursive. Empty if it misses nothing."""
    try:
        names = list(subfolders(inputs, output, mask))
    except InputError:  # this batch does not need them
        return "Subfolders are left out."
    more = f" and {len(names) - 1} more" if names[1:] else ""
    return f"The pictures in the subfolder {names[0]}{more} are left out." if names else ""


def _plan_folder(
    inputs: Sequence[str | Path],
    output: str | Path,
    mask_path: Path | None,
    suffix: str | None,
    one_frame: bool,
) -> list[FileRepair]:
    lacking = (
        f"There is no folder {mask_path} for its mask."
        if mask_path and not mask_path.exists()
        else None
    )
    masks = naming.MaskFolder(mask_path) if mask_path and mask_path.is_dir() else None
    not_inputs = masks.marked if masks else [mask_path] if mask_path else []
    sources = naming.find_inputs(inputs, [*not_inputs, *_results_of_stacks(inputs)])
    sources, repairs = _without_earlier_results(sources), []
    targets = _targets(inputs, sources, output, suffix, one_frame)
    for source, target in zip(sources, targets, strict=True):
        try:
            repairs.append(
                FileRepair(source, target, masks.mask_for(source) if masks else mask_path, lacking)
            )
        except InputError as error:
            repairs.append(FileRepair(source, target, problem=str(error)))
    return repairs


def run(
    repairs: Sequence[FileRepair],
    settings: Settings,
    watcher: Watcher | None = None,
    notify: Notify = lambda repair, sentence: None,
) -> Iterator[Verdict]:
    """Do the repairs, yielding each verdict as it comes. One that fails does not stop the rest.

    `watcher.advance` gets the progress of the whole batch (see `series.TimeLeft`). When
    `watcher.proceed` says stop, the file in hand is not written, so that resuming does it afresh.
    `notify` gets what the user should know; what a save will lose comes before the work.
    Originals that an unconcluded batch has replaced are skipped, even with consent to overwrite.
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
        yield from _run_group(group, settings, series, notify)


def conclude(repairs: Sequence[FileRepair]) -> None:
    """All are done or skipped, so there is nothing to resume: the next batch starts afresh."""
    journal.forget(repair.target for repair in repairs if repair.journaled)


@dataclass(frozen=True, eq=False)
class _Loaded:
    repair: FileRepair
    task: Task


def _is_beside_input(repair: FileRepair) -> bool:
    return repair.in_place or naming.identity(repair.source.parent) == naming.identity(
        repair.target.parent
    )


def _without_earlier_results(sources: Sequence[Path]) -> list[Path]:
    """A stopped batch may have left cat.png beside cat.jpg, and that is no new input."""
    given = set(sources)

    def is_result(path: Path) -> bool:
        record = journal.record_of(path)
        source = path.parent / record.source if record else path
        return source != path and source in given

    return [path for path in sources if not is_result(path)]


def _results_of_stacks(inputs: Sequence[str | Path]) -> Iterator[Path]:
    """They must not make a folder of stacks look like one of pictures."""
    for folder in filter(Path.is_dir, map(Path, inputs)):
        for path in list_images(folder) if (folder / journal.FOLDER).exists() else ():
            record = journal.record_of(path)
            if record and suffix_of(Path(record.source)) in stacks.ONLY_STACK_SUFFIXES:
                yield path


def _reason_to_skip(repair: FileRepair, settings: Settings, notify: Notify) -> str | None:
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
    """What is done to a file. Noise is not to be removed twice, by whatever method."""
    if settings.sigma:
        return "noise"
    switches = settings.invert_mask, settings.transparent_is_missing, settings.resize, settings.dust
    return f"{repair.mask and journal.digest(repair.mask)} {switches}"


def _may_replace(repair: FileRepair, settings: Settings) -> bool:
    """The consent that began a batch in place holds when it is resumed."""
    resuming = settings.existing == "skip" and repair.in_place and repair.resumed
    return resuming or settings.existing == "overwrite"


def _targets(
    inputs: Sequence[str | Path],
    sources: Sequence[Path],
    output: str | Path,
    suffix: str | None,
    one_frame: bool,
) -> list[Path]:
    path = Path(output)
    one_file = len(inputs) == 1 and not Path(inputs[0]).is_dir()
    if one_file and path.suffix and not _named_as_folder(output):
        written = stacks.format_for(path)
        if suffix and suffix not in written.suffixes:
            raise InputError(f"{path} is named as {written.name}, but {suffix} was asked for.")
        return [path]
    _check_is_folder(output)
    return [path / name for name in naming.output_names(sources, suffix, one_frame=one_frame)]


def _check_is_folder(output: str | Path) -> None:
    path = Path(output)
    if path.is_file() or (not _named_as_folder(output) and suffix_of(path) in stacks.READ_SUFFIXES):
        raise InputError(f"The output {path} must be a folder, to hold a result for each input.")


def _named_as_folder(output: str | Path) -> bool:
    return Path(output).is_dir() or str(output).endswith(("/", os.sep))


def _check_no_repair_spoils_another(repairs: Sequence[FileRepair]) -> None:
    """Consent to overwrite covers old results and a repair's own original, but no more."""
    needed = {
        naming.identity(path) for repair in repairs for path in (repair.source, repair.mask) if path
    }
    written = set()
    for repair in repairs:
        target = naming.identity(repair.target)
        if target in needed and not repair.in_place:
            raise InputError(f"The result {repair.target} would replace a mask or another input.")
        if target in written:
            raise InputError(f"The result {repair.target} is a link to another result.")
        written.add(target)


def _load(repair: FileRepair, settings: Settings, notify: Notify) -> _Loaded | Verdict:
    if repair.problem:
        return Verdict(repair, Status.FAILED, repair.problem)
    try:
        overwrite, missing = _may_replace(repair, settings), None
        if not repair.source.is_dir():
            check_target(repair.target, overwrite=overwrite)
        picture = settings.reading.read(repair.source)
        if repair.source.is_dir():
            stacks.check_writable(repair.target, picture, overwrite=overwrite)
        if repair.mask:
            missing = read_mask(
                repair.mask, picture, settings.invert_mask, array=settings.mask_array
            )
        if settings.dust:
            from ctn_gui.detectors.dust import find_dust  # loads torch

            missing = either(missing, find_dust(picture, settings.dust))
        if settings.transparent_is_missing and (clear := picture.transparent()) is not None:
            missing = clear if missing is None else missing | clear
            picture = picture.made_opaque()
        if settings.resize:
            picture, missing = to_paper_size(picture, missing)
        losses = save_losses(repair.target, picture, **settings.saving.values())
        for sentence in dict.fromkeys([*picture.notices, *losses]):
            notify(repair, sentence)
    except Exception as error:
        return Verdict(repair, Status.FAILED, explain(error))
    task = Task(repair.source.name, picture, missing, settings.sigma, searched=bool(settings.dust))
    return _Loaded(repair, task)


def _pixel_count(item: _Loaded | Verdict) -> int:
    return item.task.pixels[..., 0].size if isinstance(item, _Loaded) else 0


def _run_group(
    group: Sequence[_Loaded | Verdict], settings: Settings, series: Series, notify: Notify
) -> Iterator[Verdict]:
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


def _save(item: _Loaded, result: Result, settings: Settings, notify: Notify) -> Verdict:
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
            write_stack(repair.target, picture, overwrite=_may_replace(repair, settings), **options)
    except Exception as error:
        return Verdict(repair, Status.FAILED, explain(error))
    return Verdict(repair, Status.DONE, _summary(item.task.missing, result))


def _summary(missing: Missing | None, result: Result) -> str:
    parts = []
    if missing is not None:
        parts.append(f"{100 * np.count_nonzero(missing) / missing.size:.3g}% missing")
    if result.sigma:
        parts.append(f"σ {result.sigma:{'.1f' if result.sigma >= 1 else '.2g'}}")
    return ", ".join([*parts, f"{result.seconds:.2f} s"])
