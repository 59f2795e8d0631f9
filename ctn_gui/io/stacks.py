"""Opening and saving whole files: a stack, or a picture where that is all there is."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

from ctn_gui.core.data.data import PICTURE_AXES, Data
from ctn_gui.core.data.planes import Plane, planes
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.io import images, stack_formats
from ctn_gui.io import picture_formats as formats
from ctn_gui.io.atomic import atomic_folder, check_target, remove_abandoned, write_bytes
from ctn_gui.io.formats import (
    animation,
    arrays,
    common,
    matlab,
    nifti,
    stacked,
    tiff_pages,
    tiff_stack,
    truncation,
    video,
)
from ctn_gui.io.formats import folder as frames
from ctn_gui.io.formats.samples import Unreadable, check_frame
from ctn_gui.io.formats.stacked import SeveralArrays, Stored
from ctn_gui.io.picture_formats import SaveOptions
from ctn_gui.io.stack_formats import FOLDER, STACK_FORMATS, StackFormat, suffix_of

STACK_SUFFIXES = tuple(suffix for each in STACK_FORMATS for suffix in each.suffixes)
# Those of files that `images` does not open.
ONLY_STACK_SUFFIXES = tuple(each for each in STACK_SUFFIXES if each not in images.READ_SUFFIXES)
READ_SUFFIXES = (*images.READ_SUFFIXES, *ONLY_STACK_SUFFIXES)
WRITE_SUFFIXES = (*images.WRITE_SUFFIXES, *ONLY_STACK_SUFFIXES)
_SIGNATURES = {
    arrays.NPY: arrays.NPY_SIGNATURE,
    arrays.NPZ: arrays.NPZ_SIGNATURE,
    arrays.MATLAB: matlab.SIGNATURE,
    nifti.NAME: nifti.GZIP_SIGNATURE,
}
_ALSO_PICTURES = (tiff_stack.NAME, *animation.FORMATS)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user says about files, where they do not say it themselves."""

    frame: int | None = None  # only this one, as a picture
    axes: tuple[str, ...] | None = None  # in the file's order
    array: str | None = None  # which of the variables of a .mat or .npz

    @classmethod
    def of(cls, data: Data) -> Self:
        """What gives this data again from its file."""
        kept = data.origin.get("stack", {})
        return cls(
            frame=data.frame if data.frames > 1 else None,
            axes=stacked.file_axes(data) if kept.get("order") != kept.get("usual") else None,
            array=kept.get("details", {}).get("name") or data.origin.get("array"),
        )

    def read(self, path: Path) -> Data:
        return read_stack(path, axes=self.axes, array=self.array, frame=self.frame)

    def gives_stack(self, path: Path) -> bool:
        """Going by the header, as a rule. A file that cannot be opened gives none."""
        if self.frame is not None:
            return False
        with suppress(Exception), path.open("rb") as file:
            maybe_picture = set(self.axes or ()) == set(PICTURE_AXES)
            return _kind(file) is not None and (not maybe_picture or self.read(path).is_stack)
        return path.is_dir()


AS_IT_IS = Reading()


def read_stack(
    path: str | Path,
    *,
    axes: str | Sequence[str] | None = None,
    array: str | None = None,
    frame: int | None = None,
) -> Data:
    """All of a file, or the frames in a folder, as rows × columns × further axes (× colour).

    `axes` names the file's axes in its own order, and `array` chooses among its variables.
    With `frame`, or from a file with only one, it is a picture, as from `read_image`.
    """
    path, names = Path(path), stacked.parsed_axes(axes) if axes else None
    try:
        found: tuple[Stored, str] | None
        if path.is_dir():
            found = _read_folder(path), frames.NAME
        else:
            with path.open("rb") as file:
                found = _read_file(path, file, array, frame, bool(names))
        stack = found and stacked.assembled(*found, names)
        if stack:
            return _with_notices(stack, bool(names)) if frame is None else _frame_of(stack, frame)
    except SeveralArrays as error:
        raise SeveralArrays(f"Cannot open {path}: {error}.", error.arrays) from None
    except InputError as error:
        if str(error).startswith("Cannot "):
            raise
        raise InputError(f"Cannot open {path}. {error}") from error
    except Exception as error:  # decoders raise nearly anything on a damaged file
        raise InputError(f"Cannot open {path}: {images.cause_of(error)}.") from error
    return images.read_image(path, frame or 0)


def write_stack(path: str | Path, data: Data, *, overwrite: bool = False, **options: Value) -> None:
    """Save atomically in the format that the suffix names, or as frames in a folder.

    It takes pictures too, and the options of `write_image`. Show `save_losses` first.
    """
    path, chosen = Path(path), SaveOptions.from_values(options)
    if (target := _target(path, data)) is None:
        images.write_image(path, _picture(data), overwrite=overwrite, **options)
        return
    check_writable(path, data, overwrite=overwrite)
    stack = stack_formats.fit(data, target, chosen)[0]
    _check_video_is_kept(path, stack, target, chosen)
    if target is FOLDER:
        _write_folder(path, stack, overwrite, options)
        return
    quality, encoded = [stack_formats.quality_of(chosen)] * target.lossy, io.BytesIO()
    try:
        target.encode(stack, encoded, *quality)
    except ValueError as error:  # such as sound that this container cannot hold
        raise InputError(f"Cannot write {path}: {str(error).rstrip('.')}.") from error
    write_bytes(path, encoded.getbuffer(), overwrite=overwrite)


def save_losses(path: str | Path, data: Data, **options: Value) -> list[str]:
    """A sentence for each thing that saving a stack or a picture to `path` would lose or change."""
    if (target := _target(path := Path(path), data)) is None:
        return images.save_losses(path, _picture(data), **options)
    _check_replaceable(path, data)
    stack, losses = stack_formats.fit(data, target, chosen := SaveOptions.from_values(options))
    _check_video_is_kept(path, stack, target, chosen)
    for name, picture in _frame_files(path, stack) if target is FOLDER else ():
        losses += images.save_losses(name, picture, **options)
    return list(dict.fromkeys(losses))


def check_writable(path: Path, data: Data, *, overwrite: bool) -> None:
    """Refuse now what `write_stack` would refuse for what is already there."""
    if is_folder := _target(path, data) is FOLDER:
        remove_abandoned(path)  # which takes back the frames of a save that was killed
    for each in (name for name, _ in _frame_files(path, data)) if is_folder else [path]:
        check_target(each, overwrite=overwrite)
    _check_replaceable(path, data)


def format_for(path: Path) -> formats.Format | StackFormat:
    """That of pictures, if the suffix is one of theirs."""
    if suffix_of(path) not in WRITE_SUFFIXES:
        usual = dict.fromkeys(each.suffixes[0] for each in (*formats.FORMATS, *STACK_FORMATS))
        raise InputError(f"Cannot write {path}: end the name with one of {', '.join(usual)}.")
    only_stacks = suffix_of(path) in ONLY_STACK_SUFFIXES
    return (only_stacks and stack_formats.stack_format_for(path)) or formats.format_for(path)


def own_suffix(data: Data, *, exact: bool = False) -> str:
    """Of the format that a stack came from or, if there is none, of one that holds it exactly.

    With `exact`, never of a format that could change a value.
    """
    if data.is_picture:
        return formats.exact_suffix(data.pixels)
    own = (each for each in STACK_FORMATS if each.name == stacked.format_name(data))
    return next((each.suffixes[0] for each in own if not (exact and each.film)), ".tif")


def list_stacks(folder: str | Path) -> list[Path]:
    """The arrays, volumes and videos directly in a folder, which `list_images` leaves out."""
    return images.list_images(folder, ONLY_STACK_SUFFIXES)


def _kind(file: BinaryIO) -> str | None:
    """The format of a file that holds a stack, told by its content."""
    head = file.read(nifti.HEADER_BYTES)
    file.seek(0)
    try:
        picture = images.kind_of(file)
    except Unreadable:
        if nifti.version_of(head):
            return nifti.NAME
        if container := video.format_of(head):
            return container
        for kind, signature in _SIGNATURES.items():
            if head.startswith(signature):
                return kind
        if not head:
            raise
        raise Unreadable(f"{images.UNKNOWN}, nor a NumPy, MATLAB, NIfTI or video file") from None
    if picture == "TIFF":
        return tiff_stack.NAME if tiff_stack.is_stack(file) else None
    name = {each.upper(): each for each in animation.FORMATS}.get(picture)
    return name if name and common.count_frames(file, picture) > 1 else None


def _read_file(
    path: Path, file: BinaryIO, array: str | None, frame: int | None, renamed: bool
) -> tuple[Stored, str] | None:
    """None for what `read_image` opens."""
    kind: str | None = _kind(file)
    if kind in _ALSO_PICTURES and frame is not None and not renamed:
        kind = kind if kind == tiff_stack.NAME and tiff_pages.has_volumes(file) else None
    if kind == animation.GIF:
        truncation.check_gif(file)
    elif kind in video.FORMATS:
        truncation.check_video(file)
    file.seek(0)
    match kind:
        case None:
            return None
        case arrays.NPY:
            return arrays.decode_npy(file), kind
        case arrays.NPZ:
            return arrays.decode_npz(file, array), kind
        case arrays.MATLAB:
            return matlab.decode(file, array), kind
        case nifti.NAME:
            return nifti.decode(file), kind
        case video.MP4 | video.MATROSKA | video.WEBM | video.AVI:
            return video.decode(file, frame), kind
        case tiff_stack.NAME:
            return tiff_stack.decode(file) or _converted_pages(path), kind
    return animation.decode(file, kind), kind


def _converted_pages(path: Path) -> Stored:
    count = images.read_image(path).frames
    pictures = (images.read_image(path, page) for page in range(count))
    stored = frames.joined(pictures, [f"page {page + 1}" for page in range(count)])
    stored.losses.append("The pages are saved as plain, upright grey or RGB, without their tags.")
    stored.encoded, stored.labels, stored.own = None, {}, []
    return stored


def _read_folder(folder: Path) -> Stored:
    if not (paths := images.list_images(folder)):
        raise Unreadable("there are no pictures directly in it")
    return frames.joined(map(images.read_image, paths), [path.name for path in paths])


def _with_notices(stack: Data, renamed: bool) -> Data:
    notices = list(stack.notices)
    if not (renamed or stack.origin["stack"]["named"]) and len(stacked.file_axes(stack)) > 2:
        axes, shape = stacked.dimensions(stack.axes), stacked.dimensions(stack.pixels.shape)
        notices.append(f"The file names no axes, so its {shape} are taken as {axes}.")
    if stack.pixels.dtype.kind == "f":
        notices += images.float_notices(stack)
    return replace(stack, notices=tuple(notices))


def _frame_of(stack: Data, frame: int) -> Data:
    every = list(planes(stack))
    # Of a video only that frame was decoded.
    count = stack.origin.get("video_frames", len(every))
    check_frame(frame, count)
    picture = _picture(stack, every[min(frame, len(every) - 1)])
    notices = (f"The file has {count} frames; this is frame {frame + 1}.",) * (count > 1)
    array = Reading.of(stack).array
    origin = {**picture.origin, "array": array} if array else dict(picture.origin)
    if header := nifti.header_of(stack):  # so that a mask of the volume can be aligned
        origin["nifti"] = {"header": header.hex(), "axes": list(stacked.file_axes(stack))}
    return replace(picture, frame=frame, frames=count, notices=notices, origin=origin)


def _target(path: Path, data: Data) -> StackFormat | None:
    """None for what `write_image` saves."""
    if not data.is_picture and not data.is_stack:
        raise InputError("Only a tensor whose first axes are rows and columns can be saved.")
    was_folder = stacked.format_name(data) == frames.NAME and suffix_of(path) not in WRITE_SUFFIXES
    if data.is_stack and (path.is_dir() or not path.suffix or was_folder):
        return FOLDER
    written = format_for(path)
    if isinstance(written, StackFormat):
        return written
    target = stack_formats.stack_format_for(path) if data.is_stack else None
    if target is None and (count := len(list(planes(data)))) > 1:
        raise InputError(
            f"{written.name} holds one picture, and this stack has {count} slices. Take one frame,"
            f" or end the name with one of {', '.join(STACK_SUFFIXES)}."
        )
    return target


def _picture(data: Data, plane: Plane | None = None) -> Data:
    if data.is_picture:
        return data
    picture = (plane or Plane()).picture(data)
    if picture.pixels.dtype == data.pixels.dtype:
        return picture
    changed = f"The values are saved as {picture.pixels.dtype}, not as {data.pixels.dtype}."
    return replace(picture, origin={"losses": [changed]})


def _frame_files(folder: Path, stack: Data) -> list[tuple[Path, Data]]:
    return [
        (folder / (name if suffix_of(name) in images.WRITE_SUFFIXES else f"{name}.png"), picture)
        for name, picture in frames.parted(stack)
    ]


def _write_folder(folder: Path, stack: Data, overwrite: bool, options: dict[str, Value]) -> None:
    with atomic_folder(folder, overwrite=overwrite) as temporary:
        for path, picture in _frame_files(folder, stack):
            images.check_replaceable(path)
            images.write_image(temporary / path.name, picture, overwrite=overwrite, **options)


def _check_replaceable(path: Path, data: Data) -> None:
    """Refuse a file that holds what this data does not. Consent to overwrite does not cover it."""
    try:
        with path.open("rb") as file:
            more = _surplus(file, data)
    except Exception:  # what cannot be read has nothing to lose
        return
    if more:
        raise _would_lose(path, more)


def _check_video_is_kept(path: Path, stack: Data, target: StackFormat, chosen: SaveOptions) -> None:
    """Refuse to replace the video that a stack came from with one that lacks part of it."""
    if not target.muxer or not path.is_file():
        return
    with path.open("rb") as file:
        lost = video.lost_by_replacing(file, stack, stack_formats.quality_of(chosen), target.muxer)
    if lost:
        raise _would_lose(path, lost)


def _would_lose(path: Path, what: str) -> InputError:
    return InputError(f"Replacing {path} would lose its {what}; save under another name.")


def _surplus(file: BinaryIO, data: Data) -> str | None:
    kind = _kind(file)
    if kind is None:
        file.seek(0)
        return images.beyond_one_picture(file)
    if data.frames > 1:
        return "other frames"
    if kind == tiff_stack.NAME:
        return tiff_pages.beyond_one_picture(file, stack=True)
    if kind in (arrays.NPZ, arrays.MATLAB):
        names = arrays.npz_names if kind == arrays.NPZ else matlab.names
        kept = data.encoded if stacked.format_name(data) == kind else None
        ours = {arrays.name_of(data), *(names(io.BytesIO(kept)) if kept else ())}
        return arrays.OTHER_VARIABLES if len(held := names(file)) > 1 and held - ours else None
    return None
