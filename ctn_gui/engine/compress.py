"""Compressing an image, a folder of them, a stack or an array into cores, and expanding it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import psutil

from ctn_gui.core.data.data import PICTURE_AXES, Data
from ctn_gui.core.data.pixels import Pixels, from_unit, to_unit
from ctn_gui.core.errors import InputError
from ctn_gui.core.metrics import psnr_of
from ctn_gui.core.records import Result, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.batch import naming
from ctn_gui.engine.run.driver import run, solver_for
from ctn_gui.io import writing
from ctn_gui.io.atomic import check_target
from ctn_gui.io.compressed import Compressed, Kind, Member, fill_voids_from_nearest
from ctn_gui.io.reading import DEFAULT_READ_OPTIONS, ReadOptions, map_array, read_image
from ctn_gui.io.registry import WRITE_SUFFIXES, suffix_of
from ctn_gui.io.writing import save_losses

DEFAULT_ALGORITHM = "rtr-als"
_ARRAY_SUFFIX = ".npy"
_SHARE_OF_FILE = 0.7

# Gets a file's name, and a sentence about it that the user should see.
Notify = Callable[[object, str], None]


@dataclass(frozen=True, eq=False)
class Source:
    """The tensor to compress, with what is needed to write its pictures again."""

    data: Data
    kind: Kind = "array"
    members: tuple[Member, ...] = ()
    file_bytes: int | None = None  # its size on disk

    @classmethod
    def of_picture(cls, name: str, picture: Data, file_bytes: int | None = None) -> Self:
        """Return the source for one picture or stack, without its voids."""
        return cls(
            Data(fill_voids_from_nearest(picture), origin=picture.origin, axes=picture.axes),
            "stack" if picture.is_stack or "stack" in picture.origin else "image",
            (Member.of(name, picture),),
            file_bytes,
        )


def read_source(
    path: str | Path,
    reading: ReadOptions = DEFAULT_READ_OPTIONS,
    watcher: Watcher | None = None,
    notify: Notify = lambda name, sentence: None,
) -> Source:
    """Open a picture, a folder of pictures of one size, a stack, or a .npy file of any order."""
    path, watcher = Path(path), watcher or Watcher()
    files = naming.find_inputs([path])
    if (
        not path.is_dir()
        and path.suffix.lower() == _ARRAY_SUFFIX
        and reading == DEFAULT_READ_OPTIONS
    ):
        # Mapped rather than read, so that a tensor too large for memory is refused at once.
        return Source(Data.of_tensor(map_array(path)), file_bytes=path.stat().st_size)
    pictures: list[Data] = []
    for file in files:
        picture = read_image(file, reading.frame or 0) if path.is_dir() else reading.read(file)
        pictures.append(picture)
        _check_fits_folder(files[0], pictures[0], file, picture, len(files))
        for notice in picture.notices:
            notify(file, notice)
        watcher.advance(len(pictures) / len(files), "Reading")
        if not watcher.proceed():
            raise InputError(f"Stopped while reading {path}.")
    file_bytes = sum(file.stat().st_size for file in files)
    if not path.is_dir():
        return Source.of_picture(path.name, pictures[0], file_bytes)
    # Grey pictures join colour ones as three equal channels, and mixed depths meet as floats.
    dtypes = {picture.pixels.dtype for picture in pictures}
    shape = max(picture.pixels.shape for picture in pictures)
    tensor = np.empty((len(files), *shape), dtypes.pop() if len(dtypes) == 1 else np.float32)
    for index, picture in enumerate(pictures):
        pixels = fill_voids_from_nearest(picture)
        tensor[index] = pixels if pixels.dtype == tensor.dtype else to_unit(pixels)
    members = tuple(map(Member.of, (file.name for file in files), pictures))
    return Source(
        Data.of_tensor(tensor, ("pictures", *PICTURE_AXES)), "folder", members, file_bytes
    )


def _check_fits_folder(
    first_file: Path, first: Data, file: Path, picture: Data, count: int
) -> None:
    """Refuse a picture of another size than the first, or a folder too large for memory."""
    sizes = [" × ".join(map(str, each.pixels.shape[1::-1])) for each in (first, picture)]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"A folder's pictures must all have one size, but {first_file.name} is {sizes[0]} and"
            f" {file.name} is {sizes[1]}."
        )
    # The pictures, their tensor, and at the least a float copy and a reconstruction.
    needed = count * (2 * picture.pixels.nbytes + 8 * picture.pixels.size)
    if needed > (installed := psutil.virtual_memory().total):
        raise InputError(
            f"{count} pictures of {sizes[0]} would need about {needed / 1e9:.0f} GB of memory, and"
            f" this computer has {installed / 1e9:.0f} GB."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """The outcome of one compression: its cores and their scores."""

    compressed: Compressed
    rse: float
    psnr: float | None  # None for an array, which has no white
    result: Result  # seconds, curves, notices, and why it stopped

    @property
    def ratio(self) -> float:
        """The number of the tensor's entries for each number in the cores."""
        return self.compressed.decomposition.compression_ratio

    @property
    def core_bytes(self) -> int:
        """The size of the file, but for metadata and the few percent that zip saves."""
        return sum(core.nbytes for core in self.compressed.decomposition.cores)


class Compressor:
    """Compresses one source again and again. Ranks that share a projection compute it once.

    Use it from one thread at a time.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._task = Task("the tensor", source.data, decompose=True)

    def compress(self, method: Method, watcher: Watcher | None = None) -> Report | None:
        """Decompose the source, and return the report, or None if stopped before any step.

        The report's scores are those of the cores, from the solver's loss.
        """
        solver, data = solver_for(method, [self._task]), self.source.data
        if self._task.to_fill is not None and (refusal := solver.refusal(masked=True, noisy=True)):
            raise InputError(f"Some values are NaN or infinite. {refusal}")
        numbers = _SHARE_OF_FILE * (self.source.file_bytes or data.pixels.nbytes) / 4
        if rank := solver.rank_within(data.pixels.shape, numbers):
            method = Method(method.algorithm, {**method.options, "rank": rank})
        (result,) = run([self._task], method, watcher)
        if result.internals is None or result.scores is None:
            return None
        compressed = Compressed(
            decomposition=result.internals,
            dtype=data.pixels.dtype,
            kind=self.source.kind,
            members=self.source.members,
            made_with={"algorithm": method.algorithm, "options": dict(method.options)},
        )
        psnr = None if compressed.kind == "array" else result.scores.psnr
        return Report(compressed=compressed, rse=result.scores.rse, psnr=psnr, result=result)

    def measured(self, report: Report) -> Report:
        """Return a report with the scores of what expanding gives, after rounding and clipping."""
        cores, data = report.compressed.decomposition, self.source.data
        squares, count = np.zeros(2), 0
        for index in cores.bands():
            given = np.divide(data.pixels[index], data.span, dtype=np.float64).ravel()
            ours = cores.part(*index).to_array(data.pixels.dtype).ravel()
            errors = np.divide(ours, data.span, dtype=np.float64) - given
            if self._task.to_fill is not None:
                errors, given = errors[np.isfinite(given)], given[np.isfinite(given)]
            squares += errors @ errors, given @ given
            count += given.size
        psnr = None if report.psnr is None else psnr_of(squares[0] / count)
        return replace(report, rse=math.sqrt(squares[0] / (squares[1] or 1)), psnr=psnr)


def picture_of(compressed: Compressed, index: int = 0) -> Data:
    """Multiply out the stack or one of the pictures, in its own type and with its metadata."""
    cores, picture = compressed.decomposition, compressed.members[index].picture
    if compressed.kind == "stack":
        return compressed.members[0].with_pixels(cores.to_array(compressed.dtype))
    if compressed.kind == "folder":
        cores = cores.part(slice(index, index + 1))
    pixels: Pixels = cores.to_array(compressed.dtype).reshape(cores.shape[-3:])
    if (pixels.dtype, pixels.shape[2]) != (picture.pixels.dtype, picture.pixels.shape[2]):
        values = to_unit(pixels)
        values = values.mean(2, keepdims=True) if picture.pixels.shape[2] == 1 else values
        pixels = from_unit(values, picture.pixels.dtype)
    return compressed.members[index].with_pixels(pixels)


def expand(
    compressed: Compressed,
    target: str | Path,
    *,
    overwrite: bool = False,
    watcher: Watcher | None = None,
    notify: Notify = lambda name, sentence: None,
) -> list[Path]:
    """Write the cores out as a .npy file, a picture, a stack or a folder, and return the files."""
    target, watcher = Path(target), watcher or Watcher()
    if target.suffix.lower() == _ARRAY_SUFFIX and compressed.kind != "stack":
        tensor = Data.of_tensor(compressed.decomposition.to_array(compressed.dtype))
        writing.write(target, tensor, overwrite=overwrite)
        return [target]
    paths = _picture_paths(compressed, target)
    for path in paths:
        check_target(path, overwrite=overwrite)
    if compressed.kind == "folder":
        naming.make_folder(target)
    for index, path in enumerate(paths):
        picture = picture_of(compressed, index)
        for loss in save_losses(path, picture):
            notify(path, loss)
        writing.write(path, picture, overwrite=overwrite)
        watcher.advance((index + 1) / len(paths), "Writing")
        if not watcher.proceed():
            return paths[: index + 1]
    return paths


def _picture_paths(compressed: Compressed, target: Path) -> list[Path]:
    """Return the path for each picture, or raise an InputError if `target` does not suit."""
    if compressed.kind == "array":
        raise InputError(f"Cannot write {target}: these cores are of an array, so use a .npy name.")
    names = naming.output_names([Path(member.name) for member in compressed.members])
    if compressed.kind != "folder":
        return [target / names[0] if target.is_dir() else target]
    if suffix_of(target) in WRITE_SUFFIXES and not target.is_dir():
        raise InputError(
            f"Cannot write {target}: these cores are of a folder, so name a folder or a .npy file."
        )
    return [target / name for name in names]
