"""Planning a batch: which files are repaired, with which masks, and into which files.

It only looks at names, so it is quick and loads no torch.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch import journal, naming
from ctn_gui.io.listing import list_images, list_stacks
from ctn_gui.io.registry import (
    ONLY_STACK_SUFFIXES,
    READ_SUFFIXES,
    WRITE_SUFFIXES,
    format_for,
    suffix_of,
)


@dataclass(frozen=True)
class FileRepair:
    """One planned repair of a batch: its input, its mask and its output."""

    source: Path  # a file, or a folder of frames
    target: Path
    mask: Path | None = None
    problem: str | None = None  # why it will fail, if the names alone tell
    journaled: bool = False  # it is one of several that write among their inputs

    @property
    def exists(self) -> bool:
        """Whether the output is there already."""
        if self.source.is_dir() and self.target.is_dir():  # each frame has its result
            return len(list_images(self.target)) >= max(1, len(list_images(self.source)))
        return os.path.lexists(self.target)

    @property
    def in_place(self) -> bool:
        """Whether the result would replace the original."""
        return naming.identity(self.source) == naming.identity(self.target)

    @property
    def resumed(self) -> bool:
        """Whether an earlier batch that did not finish set out to do this repair."""
        return self.journaled and journal.is_begun(self.target)


def plan(
    inputs: Sequence[str | Path],
    output: str | Path,
    mask: str | Path | None = None,
    *,
    suffix: str | None = None,
    recursive: bool = False,
    one_frame: bool = False,
) -> list[FileRepair]:
    """Return a repair for each picture in `inputs`, which are files and folders.

    Nothing is written. `output` is a folder, or a file name if there is one input file. `mask` is
    one file for all, or a folder matched by name. `suffix`, such as ".png", sets the format in a
    folder. With `recursive`, a subfolder's results and masks are in the subfolder of the same name.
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
    """Return a repair for each input, a folder whose pictures are the frames of one stack.

    Its result is a folder of frames, or one file if `output` or `suffix` says so. A folder of
    masks has one for each frame, or such a folder under each input's name.
    """
    masks, path = _existing_mask(mask), Path(output)
    folders = naming.find_inputs(inputs, as_stacks=True)
    if files := [each for each in folders if not each.is_dir()]:
        raise InputError(f"Only a folder can be taken as frames, and {files[0]} is a file.")
    is_file = suffix_of(path) in WRITE_SUFFIXES and not _named_as_folder(output)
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
    """Return the mask's path or None, and raise an InputError if nothing is there."""
    if mask is not None and not Path(mask).exists():
        raise InputError(f"There is no mask file or folder {mask}.")
    return None if mask is None else Path(mask)


def stacks_left_out(inputs: Sequence[str | Path], repairs: Sequence[FileRepair]) -> str:
    """Return a notice of the arrays and videos that a batch of pictures leaves out, or ""."""
    used = {
        naming.identity(p) for each in repairs for p in (each.source, each.mask, each.target) if p
    }
    beside = (path for each in inputs if Path(each).is_dir() for path in list_stacks(each))
    names = [path.name for path in beside if naming.identity(path) not in used]
    more = f" and {len(names) - 1} more" if names[1:] else ""
    return f"Arrays and videos among pictures are left out: {names[0]}{more}." if names else ""


def subfolders(
    inputs: Sequence[str | Path], output: str | Path, mask: str | Path | None = None
) -> dict[Path, list[Path]]:
    """Return the inputs' subfolders with pictures, by relative path, but not results or masks."""
    found: dict[Path, list[Path]] = {}
    for given in filter(Path.is_dir, map(Path, inputs)):
        for folder in naming.subfolders(given, [Path(each) for each in (output, mask) if each]):
            found.setdefault(folder.relative_to(given), []).append(folder)
    return found


def left_out(inputs: Sequence[str | Path], output: str | Path, mask: str | Path | None) -> str:
    """Return a notice of the subfolders that a batch without recursion leaves out, or ""."""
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
    """Return the repairs whose results go to one output folder or file."""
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


def _is_beside_input(repair: FileRepair) -> bool:
    """Tell whether a repair writes into its input's own folder."""
    return repair.in_place or naming.identity(repair.source.parent) == naming.identity(
        repair.target.parent
    )


def _without_earlier_results(sources: Sequence[Path]) -> list[Path]:
    """Leave out the sources that a stopped batch wrote, such as cat.png by cat.jpg."""
    given = set(sources)

    def is_result(path: Path) -> bool:
        """Tell whether the journal says that a file was made from another of the sources."""
        record = journal.record_of(path)
        source = path.parent / record.source if record else path
        return source != path and source in given

    return [path for path in sources if not is_result(path)]


def _results_of_stacks(inputs: Sequence[str | Path]) -> Iterator[Path]:
    """Yield the pictures in the input folders that a stopped batch made from stacks.

    They must not make a folder of stacks look like one of pictures.
    """
    for folder in filter(Path.is_dir, map(Path, inputs)):
        for path in list_images(folder) if (folder / journal.FOLDER).exists() else ():
            record = journal.record_of(path)
            if record and suffix_of(Path(record.source)) in ONLY_STACK_SUFFIXES:
                yield path


def _targets(
    inputs: Sequence[str | Path],
    sources: Sequence[Path],
    output: str | Path,
    suffix: str | None,
    one_frame: bool,
) -> list[Path]:
    """Return the output path for each source."""
    path = Path(output)
    one_file = len(inputs) == 1 and not Path(inputs[0]).is_dir()
    if one_file and path.suffix and not _named_as_folder(output):
        written = format_for(path)
        if suffix and suffix not in written.suffixes:
            raise InputError(f"{path} is named as {written.name}, but {suffix} was asked for.")
        return [path]
    _check_is_folder(output)
    return [path / name for name in naming.output_names(sources, suffix, one_frame=one_frame)]


def _check_is_folder(output: str | Path) -> None:
    """Raise an InputError if the output is a file, or is named like one."""
    path = Path(output)
    if path.is_file() or (not _named_as_folder(output) and suffix_of(path) in READ_SUFFIXES):
        raise InputError(f"The output {path} must be a folder, to hold a result for each input.")


def _named_as_folder(output: str | Path) -> bool:
    """Tell whether the output is an existing folder, or ends in a slash."""
    return Path(output).is_dir() or str(output).endswith(("/", os.sep))


def _check_no_repair_spoils_another(repairs: Sequence[FileRepair]) -> None:
    """Refuse a result that would replace a mask, another input or a result.

    Consent to overwrite covers old results and a repair's own original, but no more.
    """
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
