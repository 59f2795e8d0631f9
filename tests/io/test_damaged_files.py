"""A file that has lost its end, or fails its checksum, is refused and never replaced."""

import gzip
from pathlib import Path

import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from ctn_gui import InputError, read_image, read_mask, read_stack
from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.io.formats.errors import TruncatedFileError
from ctn_gui.io.formats.video import truncation

VALUES = np.random.default_rng(0).integers(0, 255, (5, 12, 14)).astype(np.uint8)
PADDING = 17  # bytes at the end of a TIFF that may belong to nothing


def tiff(**options):
    return lambda path: tifffile.imwrite(path, VALUES, photometric="minisblack", **options)


def by_pillow(**options):
    first, *rest = map(Image.fromarray, VALUES)
    return lambda path: first.save(path, save_all=True, append_images=rest, **options)


def nifti(path):
    nibabel.save(nibabel.Nifti1Image(VALUES, np.eye(4)), path)


WRITERS = {
    "plain.tif": tiff(metadata=None),
    "imagej.tif": tiff(imagej=True),
    "one-directory.tif": tiff(imagej=True, truncate=True),
    "shaped.tif": tiff(truncate=True),
    "ome.tif": tiff(ome=True),
    "big.tif": tiff(bigtiff=True, compression="zlib", byteorder=">"),
    "libtiff.tif": by_pillow(compression="tiff_lzw"),
    "a.gif": by_pillow(),
    "a.png": by_pillow(),
    "a.webp": by_pillow(lossless=True),
    "a.npy": lambda path: np.save(path, VALUES),
    "a.npz": lambda path: np.savez(path, a=VALUES, b=np.arange(30)),
    "a.mat": lambda path: scipy.io.savemat(path, {"a": VALUES, "b": np.arange(31.0)}),
    "a.nii": nifti,
    "a.nii.gz": nifti,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_refused_wherever_it_is_cut(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    read_stack(path)
    for length in np.linspace(350, len(whole) - PADDING, 12, dtype=int):
        path.write_bytes(whole[:length])
        for read in (read_stack, lambda path: read_stack(path, frame=0)):
            with pytest.raises(InputError, match="truncated"):
                read(path)


def test_a_gif_that_is_cut_between_two_frames_is_refused(tmp_path):
    by_pillow(duration=100)(path := tmp_path / "a.gif")
    whole = path.read_bytes()
    for length in (whole.rindex(b"!\xf9\x04"), whole.index(b"!\xf9\x04", 900) + 8):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_stack(path)


def test_a_video_whose_frames_reach_past_its_end_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"\0\0\0\x08ftyp" + b"\0\0\0\x20mdat" + bytes(23))
    with (tmp_path / "a.mp4").open("rb") as file, pytest.raises(TruncatedFileError):
        truncation.check_video(file)


def test_a_truncated_stack_is_no_picture_and_no_mask_and_is_left_as_it_is(tmp_path, capsys):
    tiff(imagej=True)(path := tmp_path / "cells.tif")
    path.write_bytes(cut := path.read_bytes()[:900])
    for read in (read_image, lambda path: read_mask(path, Data(VALUES[0, ..., None]))):
        with pytest.raises(InputError, match="truncated"):
            read(path)
    assert main(["restore", str(path), "-o", str(path), "--overwrite", "--sigma", "5"]) != 0
    assert "truncated" in "".join(capsys.readouterr())
    assert path.read_bytes() == cut


def test_a_slice_that_kept_the_description_of_its_stack_opens(tmp_path):
    options = {"description": "ImageJ=1.54\nimages=5\nslices=5\n", "compression": "packbits"}
    Image.fromarray(VALUES[0]).save(tmp_path / "slice.tif", **options)
    assert np.array_equal(read_stack(tmp_path / "slice.tif").pixels[..., 0], VALUES[0])


@pytest.mark.parametrize("level", [0, 6])
def test_a_flipped_bit_in_a_packed_volume_is_found(tmp_path, level):
    whole = gzip.compress(nibabel.Nifti1Image(VALUES, np.eye(4)).to_bytes(), level)
    path = Path(tmp_path, "brain.nii.gz")
    for place in (len(whole) // 3, len(whole) // 2, len(whole) - 20, len(whole) - 6):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(InputError, match="checksum"):
            read_stack(path)
    path.write_bytes(whole + b"\r\n")
    assert np.array_equal(read_stack(path).pixels, VALUES)
