"""NIfTI headers open as nifti1.h says, and each axis of a new file keeps its own unit."""

import struct
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import tifffile

from ctn_gui import read_stack, write_stack
from ctn_gui.core.data.data import Data

VALUES = np.arange(240, dtype=np.uint16).reshape(4, 6, 5, 2)
VOLUME = Data.of_tensor(VALUES[..., 0], ("rows", "columns", "depth"))


@pytest.mark.parametrize(
    ("kind", "place", "layout", "offset"),
    [
        (nibabel.Nifti1Image, 108, "f", 0),
        (nibabel.Nifti1Image, 108, "f", 348),
        (nibabel.Nifti2Image, 168, "q", 0),
    ],
)
def test_voxels_never_start_inside_the_header(tmp_path, kind, place, layout, offset):
    whole = kind(VALUES, np.eye(4)).to_bytes()
    struct.pack_into(layout, changed := bytearray(whole), place, offset)
    (tmp_path / "in.nii").write_bytes(changed)
    stack = read_stack(tmp_path / "in.nii")
    assert np.array_equal(stack.pixels, VALUES)
    write_stack(tmp_path / "out.nii", stack)
    assert (tmp_path / "out.nii").read_bytes() == whole


@pytest.mark.parametrize(
    ("code", "space", "time"), [(2 | 8 | 128, "mm", "s"), (3 | 16 | 64, "µm", "ms"), (255, "", "")]
)
def test_stray_bits_among_the_units_are_ignored(tmp_path, code, space, time):
    image = nibabel.Nifti1Image(VALUES, np.diag([2, 2, 3, 1]))
    image.header["xyzt_units"] = code
    nibabel.save(image, tmp_path / "in.nii.gz")
    spacing = read_stack(tmp_path / "in.nii.gz").spacing
    assert (spacing["depth"], spacing["time"]) == ((3, space), (1, time))


@pytest.mark.parametrize("dtype", ["u2", "f8"], ids=["imagej", "plain"])
@pytest.mark.parametrize("units", [("nm", "nm", "µm"), ("Å", "Å", "Å"), ("µm", "nm", "Å")], ids=str)
def test_a_new_tiff_keeps_the_unit_of_each_axis(tmp_path, dtype, units):
    spacing = dict(zip(VOLUME.axes, zip((50.0, 25.0, 0.2), units, strict=True), strict=True))
    stack = replace(VOLUME, pixels=VOLUME.pixels.astype(dtype), spacing=spacing)
    for name in ("new.tif", "again.tif"):
        write_stack(tmp_path / name, stack)
        stack = read_stack(tmp_path / name)
        assert stack.spacing == spacing


def test_imagej_finds_the_units_under_its_own_keys(tmp_path):
    spacing = {"rows": (2, "Å"), "columns": (2, "Å"), "depth": (0.5, "µm")}
    write_stack(tmp_path / "new.tif", replace(VOLUME, spacing=spacing))
    with tifffile.TiffFile(tmp_path / "new.tif") as tiff:
        told = tiff.imagej_metadata
    assert (told["unit"], told["zunit"], told["spacing"]) == ("\\u00C5", "um", 0.5)


def test_a_new_nifti_volume_converts_its_steps_to_one_unit(tmp_path):
    spacing = {"rows": (500, "Å"), "columns": (50, "nm"), "depth": (0.2, "µm")}
    write_stack(tmp_path / "new.nii", replace(VOLUME, spacing=spacing))
    header = nibabel.load(tmp_path / "new.nii").header
    assert header.get_xyzt_units()[0] == "micron"
    assert header.get_zooms() == pytest.approx((0.05, 0.05, 0.2))
