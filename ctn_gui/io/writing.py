"""Writing files. `write_parts` takes a header and boxes of values, and `write` takes the whole."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.io import registry
from ctn_gui.io.atomic import atomic_file, atomic_folder, check_target, remove_abandoned
from ctn_gui.io.conversion import losses, stacks
from ctn_gui.io.formats import folder, video
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.stack_layout import source_format
from ctn_gui.io.overwriting import check_replaceable
from ctn_gui.io.registry import FOLDER, suffix_of
from ctn_gui.io.save_options import SaveOptions


def write(path: str | Path, data: Data, *, overwrite: bool = False, **options: Value) -> None:
    """Save a picture or a stack atomically, in the format that the path's suffix names.

    `options` are those of `SaveOptions`. Show the user `save_losses` first.
    """
    write_parts(path, Header.of(data), [((), data)], overwrite=overwrite, **options)


def write_parts(
    path: str | Path,
    header: Header,
    parts: Iterable[Part],
    *,
    overwrite: bool = False,
    **options: Value,
) -> None:
    """Save data that arrives in parts. The file appears only when it is whole.

    Each part is a box and the data inside it. The boxes must tile the header's shape, in any order.
    An exception from `parts` leaves the path as it was, which is how a caller stops.

    A .npy or .nii file takes each part at once. A TIFF stack, a .nii.gz and a video hold a part
    until all the slices before it have come. Other formats collect the whole array first. So do
    all formats for data with a void mask, and a video for values of more than 8 bits unless the
    header's `origin` has their "levels".
    """
    path, chosen = Path(path), SaveOptions.from_values(options)
    target = _target_format(path, header.template)
    check_writable(path, header.template, overwrite=overwrite, **options)
    parts = checked = header.check_parts(parts)
    with _explain_refusals(path):
        if losses.needs_all_values(header.template, target):
            data = losses.convert(header.assemble(checked), target, chosen)
            if target is FOLDER:
                _write_folder(path, data, overwrite, options)
                return
            header = Header.of(data)
            parts = [(header.resolve(()), data)]
        else:
            stack = header.template
            header = Header(losses.convert(stack, target, chosen))
            parts = ((box, stacks.convert_part(part, stack, target)) for box, part in checked)
        with atomic_file(path, overwrite=overwrite) as file:
            target.write(header, parts, file, chosen.quality_for(target))
            next(checked, None)  # refuses a part that comes after the writer has all it needs


def can_write_in_parts(path: Path, stack: Data) -> bool:
    """Return whether `write_parts` saves a stack to this path without holding all of it."""
    return _target_format(path, stack).can_stream(stack) and stack.void_mask is None


def written_axes(path: Path, stack: Data) -> tuple[str, ...]:
    """Return a stack's axes from the slowest to the fastest, as a file at this path gets them.

    Parts that come in this order need not wait in memory.
    """
    target = _target_format(path, stack)
    assert target.axes_written is not None
    order = [axis for axis in target.axes_written(stack) if axis in stack.axes]
    return (*(axis for axis in stack.axes if axis not in order), *order)


def can_edit_frames(path: Path, stack: Data) -> bool:
    """Return whether a stack has a video's own frames, and is saved as a video at this path."""
    return bool(_target_format(path, stack).muxer and video.original_file(stack))


def write_frame_edits(
    path: Path,
    header: Header,
    edits: Iterable[video.FrameEdit | None],
    *,
    overwrite: bool = False,
    **options: Value,
) -> None:
    """Save the video of a header, with an edit or None for each frame. See `can_edit_frames`.

    It gives the same file as `write_parts`, but converts only the edited areas to RGB and back.
    """
    chosen, target = SaveOptions.from_values(options), _target_format(path, header.template)
    assert target.muxer is not None
    check_writable(path, header.template, overwrite=overwrite, **options)
    stack = losses.convert(header.template, target, chosen)
    with _explain_refusals(path), atomic_file(path, overwrite=overwrite) as file:
        video.stream_edits(stack, edits, file, chosen.quality_for(target), target.muxer)


@contextmanager
def _explain_refusals(path: Path) -> Iterator[None]:
    """Turn a ValueError in the block into an InputError that starts "Cannot write" and the path."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:  # such as sound that this container cannot hold
        raise InputError(f"Cannot write {path}: {str(error).rstrip('.')}.") from error


def save_losses(path: str | Path, data: Data, **options: Value) -> list[str]:
    """Return a sentence for each thing that saving the data to `path` would lose or change.

    Raise an InputError if the format cannot hold the data, or the file there holds more than it.
    """
    path, chosen = Path(path), SaveOptions.from_values(options)
    target = _target_format(path, data)
    check_replaceable(path, data, target, chosen)
    found = losses.list_losses(data, target, chosen)
    if target is FOLDER:
        for frame_path, picture in _frame_files(path, losses.convert(data, target, chosen)):
            found += save_losses(frame_path, picture, **options)
    return list(dict.fromkeys(found))


def check_writable(path: Path, data: Data, *, overwrite: bool, **options: Value) -> None:
    """Raise an InputError if `write` would refuse the path because of what is already there."""
    target = _target_format(path, data)
    if target is not FOLDER:
        check_target(path, overwrite=overwrite)
        check_replaceable(path, data, target, SaveOptions.from_values(options))
        return
    remove_abandoned(path)  # which takes back the frames of a save that was killed
    for frame_path, picture in _frame_files(path, data):
        check_writable(frame_path, picture, overwrite=overwrite, **options)


def write_image(
    path: str | Path, picture: Data, *, overwrite: bool = False, **options: Value
) -> None:
    """Save a picture with its metadata, in the format that the path's suffix names.

    The file appears only when it is whole, so a failure leaves any old file as it was. What the
    format cannot hold is converted or left out. PNG and TIFF keep every pixel of their types.

    Parameters
    ----------
    path : str or Path
        A name that ends in .png, .tif, .jpg, .webp, .avif, .bmp or .gif.
    picture : Data
        A picture, as from `read_image` or from `restore` of one.
    overwrite : bool, optional
        Whether an existing file may be replaced.
    quality : int or "auto", optional
        The quality of a JPEG or AVIF, from 1 to 100. With "auto", a JPEG keeps its untouched blocks
        or stays within 42 dB, and an AVIF gets 95.
    no_location : bool, optional
        Whether to leave out the GPS position, place names, georeference and makers' notes.

    Raises
    ------
    InputError
        If the data is a stack, the format is unknown or cannot hold the picture, or the file cannot
        be written. Also if the file exists and `overwrite` is false, or if it holds more than one
        picture, such as further frames or layers.

    Examples
    --------
    >>> picture = ctn_gui.read_image("scan.tif")
    >>> missing = ctn_gui.read_mask("mask.png", picture)
    >>> ctn_gui.write_image("repaired.jpg", ctn_gui.restore(picture, missing), quality=90)
    """
    if picture.further_axes:
        raise InputError(f"Cannot write {path} as a picture; write_stack saves a stack.")
    registry.format_for(Path(path), registry.PICTURE_FORMATS)
    write(path, picture, overwrite=overwrite, **options)


def write_stack(path: str | Path, data: Data, *, overwrite: bool = False, **options: Value) -> None:
    """Save a stack or a picture with its metadata, in the format that the path's suffix names.

    The file, or all the frames of a folder, appear only when they are whole. In the format that it
    came from, a stack keeps its type, order of axes, calibration, other variables and sound.

    Parameters
    ----------
    path : str or Path
        A name that ends in .tif, .npy, .npz, .mat, .nii, .nii.gz, .gif, .webp, .mp4, .mov, .mkv,
        .webm or .avi. A name without a suffix is a folder of frames. A picture, or a stack of one
        slice, also takes the suffixes of `write_image`.
    data : Data
        A stack or a picture, as from `read_stack` or from `restore` of one.
    overwrite : bool, optional
        Whether existing files may be replaced.
    quality : int or "auto", optional
        The quality of a video, JPEG or AVIF, from 1 to 100. With "auto", a lossless video stays
        lossless, and another video gets 95.
    no_location : bool, optional
        Whether to leave out the GPS position, place names, georeference and makers' notes.

    Raises
    ------
    InputError
        If the format is unknown or cannot hold the data, or the file cannot be written. Also if the
        file exists and `overwrite` is false, or if it holds what the data lacks, such as other
        variables.

    Examples
    --------
    >>> stack = ctn_gui.read_stack("cells.tif")
    >>> ctn_gui.write_stack("quiet.tif", ctn_gui.restore(stack, sigma="auto"))
    """
    write(path, data, overwrite=overwrite, **options)


def _target_format(path: Path, data: Data) -> Format:
    """Return the format in which data is saved to a path, or raise an InputError if none fits."""
    if not data.is_picture and not data.is_stack:
        raise InputError("Only a tensor whose first axes are rows and columns can be saved.")
    was_folder = source_format(data) == FOLDER.name and registry.find_format(path) is None
    if data.is_stack and (path.is_dir() or not path.suffix or was_folder):
        return FOLDER
    target = registry.format_for(path)
    if not target.saves_as_stack(data) and (count := math.prod(data.further_axes.values())) > 1:
        raise InputError(
            f"{target.name} holds one picture, and this stack has {count} slices. Take one frame,"
            f" or end the name with one of {', '.join(registry.STACK_SUFFIXES)}."
        )
    return target


def _frame_files(path: Path, stack: Data) -> Iterable[tuple[Path, Data]]:
    """Yield each slice of a stack as a picture, with the path that it gets in a folder."""
    for name, picture in folder.split_frames(stack):
        is_writable = suffix_of(name) in registry.PICTURE_WRITE_SUFFIXES
        yield path / (name if is_writable else f"{name}.png"), picture


def _write_folder(path: Path, stack: Data, overwrite: bool, options: dict[str, Value]) -> None:
    """Save each slice of a stack as a picture in a folder: all of them, or none."""
    with atomic_folder(path, overwrite=overwrite) as temporary:
        for frame_path, picture in _frame_files(temporary, stack):
            write(frame_path, picture, overwrite=overwrite, **options)
