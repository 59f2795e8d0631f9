"""The registry of file formats, and finding a format by a file's content or by its name."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import PICTURE_TYPES
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats import arrays, folder, nifti, seekable_gzip, video
from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.matlab import matlab_files
from ctn_gui.io.formats.pictures import animation, gif, heif, jpeg, pillow, png, raw
from ctn_gui.io.formats.samples import exact_suffix
from ctn_gui.io.formats.stack_layout import frame_axes, source_format
from ctn_gui.io.formats.tiff import tiff_pages, tiff_picture, tiff_stack

_HEAD_BYTES = nifti.HEADER_BYTES  # NIfTI's signature lies furthest into its file


def _starts_with(*signatures: bytes) -> Callable[[bytes], bool]:
    """Return a test of whether a file's first bytes start with one of the signatures."""
    return lambda head: head.startswith(signatures)


def _video_format(name: str, suffixes: tuple[str, ...], muxer: str) -> Format:
    """Return the format for the video container that FFmpeg calls `muxer`."""
    return Format(
        name,
        suffixes,
        lambda head: video.muxer_of(head) == muxer,
        open_stack=lambda file, _: video.open_stack(file),
        stream_stack=partial(video.stream_stack, muxer=muxer),
        axes_written=frame_axes,
        longest_side=16_384,
        lossy=True,
        is_movie=True,
        muxer=muxer,
    )


# A file has the first format that recognises it. AVIF and HEIC start as MP4 does.
FORMATS = (
    Format(
        "PNG",
        (".png",),
        _starts_with(png.SIGNATURE),
        decode_picture=png.decode,
        encode_picture=png.encode,
        lost_to_picture=partial(pillow.lost_to_picture, kind="PNG"),
        icc=True,
        types=("uint8", "uint16"),
        low_depths=(1, 2, 4),
        any_alpha=True,
    ),
    Format(
        tiff_stack.NAME,
        (".tif", ".tiff"),
        _starts_with(*tiff_picture.SIGNATURES),
        decode_picture=tiff_picture.decode,
        encode_picture=tiff_picture.encode,
        open_stack=lambda file, _: tiff_stack.open_stack(file),
        stream_stack=tiff_stack.stream_stack,
        axes_written=tiff_stack.axes_written,
        has_slices=tiff_stack.is_stack,
        has_volume_pages=tiff_pages.has_volume_pages,
        lost_to_picture=tiff_pages.lost_by_replacing,
        lost_to_stack=lambda file, _: tiff_pages.lost_by_replacing(file, by_stack=True),
        icc=True,
        types=PICTURE_TYPES,
        low_depths=(1, 2, 4),
        any_alpha=True,
        spacing=True,
    ),
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        _starts_with(b"\xff\xd8\xff"),
        decode_picture=jpeg.decode,
        encode_picture=jpeg.encode,
        lost_to_picture=partial(pillow.lost_to_picture, kind="JPEG"),
        longest_side=65_500,
        icc=True,
        lossy=True,
        alpha=False,
        metadata_bytes=65_500,
    ),
    Format(
        animation.WEBP,
        (".webp",),
        lambda head: head.startswith(b"RIFF") and head[8:12] == b"WEBP",
        decode_picture=partial(pillow.decode, kind="WEBP"),
        encode_picture=pillow.encode_webp,
        open_stack=lambda file, _: animation.decode(file, animation.WEBP),
        encode_stack=animation.encode_webp,
        has_slices=partial(pillow.has_several_frames, kind="WEBP"),
        lost_to_picture=partial(pillow.lost_to_picture, kind="WEBP"),
        longest_side=16_383,
        icc=True,
        grey=False,
        dpi=False,
        is_movie=True,
    ),
    Format(
        "AVIF",
        (".avif",),
        heif.is_avif,
        decode_picture=heif.decode_avif,
        encode_picture=pillow.encode_avif,
        lost_to_picture=partial(pillow.lost_to_picture, kind="AVIF"),
        longest_side=32_768,
        icc=True,
        lossy=True,
        default_quality=pillow.DEFAULT_QUALITY,
        dpi=False,
    ),
    Format(
        "BMP",
        (".bmp",),
        _starts_with(b"BM"),
        decode_picture=partial(pillow.decode, kind="BMP"),
        encode_picture=pillow.encode_bmp,
        low_depths=(1,),
        metadata_bytes=0,
    ),
    Format(
        animation.GIF,
        (".gif",),
        _starts_with(b"GIF8"),
        decode_picture=gif.decode,
        encode_picture=gif.encode,
        open_stack=lambda file, _: animation.decode(file, animation.GIF),
        encode_stack=animation.encode_gif,
        has_slices=partial(pillow.has_several_frames, kind="GIF"),
        lost_to_picture=partial(pillow.lost_to_picture, kind="GIF"),
        longest_side=65_535,
        metadata_bytes=0,
        dpi=False,
        is_movie=True,
    ),
    Format(
        "HEIC",
        (".heic", ".heif", ".hif"),
        heif.is_heic,
        decode_picture=heif.decode_heic,
        lost_to_picture=heif.heic_lost_to_picture,
    ),
    Format(
        arrays.NPY,
        (".npy",),
        _starts_with(arrays.NPY_SIGNATURE),
        open_stack=lambda file, _: arrays.open_npy(file),
        stream_stack=arrays.stream_npy,
        axes_written=arrays.array_axes,
    ),
    Format(
        arrays.NPZ,
        (".npz",),
        _starts_with(arrays.NPZ_SIGNATURE),
        open_stack=arrays.decode_npz,
        encode_stack=arrays.encode_npz,
        lost_to_stack=partial(arrays.lost_variables, kind=arrays.NPZ, list_names=arrays.npz_names),
    ),
    Format(
        arrays.MATLAB,
        (".mat",),
        _starts_with(matlab_files.SIGNATURE),
        open_stack=matlab_files.decode,
        encode_stack=matlab_files.encode,
        lost_to_stack=partial(
            arrays.lost_variables, kind=arrays.MATLAB, list_names=matlab_files.variable_names
        ),
    ),
    Format(
        nifti.NAME,
        (".nii.gz",),
        _starts_with(seekable_gzip.SIGNATURE),
        open_stack=lambda file, _: nifti.open_gzipped(file),
        stream_stack=nifti.stream_gzipped,
        axes_written=nifti.axes_written,
        spacing=True,
    ),
    Format(
        nifti.NAME,
        (".nii",),
        lambda head: nifti.version_of(head) is not None,
        open_stack=lambda file, _: nifti.open_plain(file),
        stream_stack=nifti.stream_plain,
        axes_written=nifti.axes_written,
        spacing=True,
    ),
    _video_format(video.MP4, (".mp4", ".m4v"), "mp4"),
    _video_format(video.MP4, (".mov",), "mov"),
    _video_format(video.MATROSKA, (".mkv",), "matroska"),
    _video_format(video.WEBM, (".webm",), "webm"),
    _video_format(video.AVI, (".avi",), "avi"),
)
# A folder is no file, so `reading` and `writing` take its frames through the formats above.
FOLDER = Format(folder.NAME, (), lambda head: False, icc=True)

# The formats that can be written: with pictures, with stacks, and with either.
PICTURE_FORMATS = tuple(each for each in FORMATS if each.encode_picture)
STACK_FORMATS = tuple(
    sorted((each for each in FORMATS if each.open_stack), key=lambda each: each.is_movie)
)
WRITABLE_FORMATS = tuple(each for each in FORMATS if each.encode_picture or each.open_stack)


def _suffixes(formats: Sequence[Format]) -> tuple[str, ...]:
    """Return all the suffixes of these formats, in order."""
    return tuple(suffix for each in formats for suffix in each.suffixes)


READ_SUFFIXES = _suffixes(FORMATS)
WRITE_SUFFIXES = _suffixes(WRITABLE_FORMATS)
PICTURE_READ_SUFFIXES = _suffixes([each for each in FORMATS if each.decode_picture])
PICTURE_WRITE_SUFFIXES = _suffixes(PICTURE_FORMATS)
STACK_SUFFIXES = _suffixes(STACK_FORMATS)
ONLY_STACK_SUFFIXES = _suffixes([each for each in FORMATS if not each.decode_picture])


class RawFileError(UnreadableFileError):
    """A file is a camera's raw file, which is neither opened nor replaced."""


def identify(file: BinaryIO, *, pictures_only: bool = False) -> Format:
    """Return the format of an open file, going by its content, and rewind the file.

    Raise an UnreadableFileError if the file has no known format or, with `pictures_only`, no
    format of pictures.
    """
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if not head:
        raise UnreadableFileError("the file is empty")
    if raw.has_raw_header(head):
        raise RawFileError(raw.REFUSAL)
    for each in FORMATS:
        if each.recognises(head) and (each.decode_picture or not pictures_only):
            return each
    refusal = "it is not a PNG, JPEG, TIFF, WebP, BMP, GIF, AVIF or HEIC picture"
    if not pictures_only:
        refusal += ", nor a NumPy, MATLAB, NIfTI or video file"
    raise UnreadableFileError(refusal)


def suffix_of(path: Path) -> str:
    """Return a file name's suffix in lower case, with both parts of .nii.gz."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem_of(path: Path) -> str:
    """Return a file's name without its suffix, and so without both parts of .nii.gz."""
    return path.name[: len(path.name) - len(suffix_of(path))]


def find_format(path: Path, among: Sequence[Format] = WRITABLE_FORMATS) -> Format | None:
    """Return the format that a path's suffix names, or None if it is not `among` those given."""
    return next((each for each in among if suffix_of(path) in each.suffixes), None)


def format_for(path: Path, among: Sequence[Format] = WRITABLE_FORMATS) -> Format:
    """Return the format that a path's suffix names, or raise an InputError that lists suffixes."""
    if (found := find_format(path, among)) is None:
        usual = ", ".join(each.suffixes[0] for each in among)
        raise InputError(f"Cannot write {path}: end the name with one of {usual}.")
    return found


def own_suffix(data: Data, *, exact: bool = False) -> str:
    """Return the suffix of the format that a stack came from, or else of one that holds it exactly.

    A picture gets PNG's or TIFF's. With `exact`, a stack never gets an animation's or a video's.
    """
    if data.is_picture:
        return exact_suffix(data.pixels)
    for each in STACK_FORMATS:
        if each.name == source_format(data) and not (exact and each.is_movie):
            return each.suffixes[0]
    return ".tif"
