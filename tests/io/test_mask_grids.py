"""A mask marks the same places however its file orders, scales or labels them."""

import nibabel
import numpy as np
import pytest
import tifffile

import ctn_gui
from ctn_gui import InputError, read_mask, read_stack
from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.masks.files import write_mask

VOLUME = np.random.default_rng(0).integers(100, 200, (8, 8, 6)).astype(np.int16)
LESION = np.zeros(VOLUME.shape, bool)
LESION[1:3, 2:6, 1] = True
AFFINE = np.array([[-2, 0.2, 0, 47], [0.2, 2, 0, -47], [0, 0, 3, -36], [0, 0, 0, 1]])
SHIFTED = AFFINE + np.outer([1, 0, 0, 0], [0, 0, 0, 1])


@pytest.fixture
def brain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nibabel.save(nibabel.Nifti1Image(VOLUME, AFFINE), "brain.nii.gz")
    return read_stack("brain.nii.gz")


def save_mask(turn=((0, 1), (1, 1), (2, 1)), affine=AFFINE):
    image = nibabel.Nifti1Image(LESION.astype(np.uint8), affine)
    nibabel.save(image.as_reoriented(np.array(turn)), "mask.nii.gz")


@pytest.mark.parametrize(
    "turn", [((0, -1), (1, 1), (2, 1)), ((1, 1), (0, -1), (2, -1)), ((2, -1), (0, 1), (1, 1))]
)
def test_the_affines_align_a_mask(brain, tmp_path, turn):
    save_mask(turn)
    save_project(tmp_path / "a.ctnproj", Document(images=(Image.opened("brain", brain),)))
    for stack in (brain, load_project(tmp_path / "a.ctnproj").images[0].picture):
        assert np.array_equal(read_mask("mask.nii.gz", stack), LESION)
    one_slice = read_stack("brain.nii.gz", frame=1)
    assert np.array_equal(read_mask("mask.nii.gz", one_slice), LESION[..., 1:2])


def test_the_command_line_changes_only_the_voxels_that_a_mirrored_mask_means(brain):
    save_mask(((0, -1), (1, 1), (2, 1)))
    command = "restore brain.nii.gz -o out.nii --mask mask.nii.gz --algorithm smoothing"
    assert main(command.split()) == 0
    changed = read_stack("out.nii").pixels != VOLUME
    assert changed[LESION].any() and not changed[~LESION].any()


@pytest.mark.parametrize("affine", [SHIFTED, AFFINE * [1, 1, 1.1, 1], np.eye(4)])
def test_a_mask_on_another_grid_is_refused(brain, affine):
    save_mask(affine=affine)
    with pytest.raises(InputError, match="another grid"):
        read_mask("mask.nii.gz", brain)


def test_a_mask_without_an_orientation_is_matched_by_index(brain):
    nibabel.save(nibabel.Nifti1Image(LESION.astype(np.uint8), None), "mask.nii")
    assert np.array_equal(read_mask("mask.nii", brain), LESION)


def test_an_exported_mask_lies_on_the_grid_of_its_volume(brain):
    write_mask("mask.nii.gz", LESION, of=brain)
    np.testing.assert_allclose(nibabel.load("mask.nii.gz").affine, AFFINE, atol=1e-6)
    assert np.array_equal(read_mask("mask.nii.gz", brain), LESION)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
@pytest.mark.parametrize(("background", "label"), [(0, 1), (-1, 2)])
def test_the_scaling_of_a_mask_is_applied(brain, dtype, background, label):
    labels = np.where(LESION, label, background).astype(float)
    nibabel.save(nibabel.Nifti1Image(labels, AFFINE, dtype=dtype), "mask.nii.gz")
    assert np.array_equal(read_mask("mask.nii.gz", brain), LESION)


@pytest.mark.parametrize("dtype", ["i1", "i4", "f4"])
@pytest.mark.parametrize(("background", "labels"), [(-1, (0, 1)), (-100, (3, 3)), (0, (-1, -1))])
def test_the_background_of_labels_may_be_negative(brain, dtype, background, labels):
    values = np.full(LESION.shape, background, dtype)
    values[LESION] = np.resize(labels, LESION.sum())
    np.save("mask.npy", values)
    assert np.array_equal(read_mask("mask.npy", brain), LESION)
    tifffile.imwrite("mask.tif", values[..., 1])
    assert np.array_equal(read_mask("mask.tif", (8, 8)), LESION[..., 1:2])
    picture = VOLUME[..., 1].astype(np.float32)
    filled = ctn_gui.restore(picture, values[..., 1], algorithm="biharmonic")
    assert np.array_equal(filled != picture, LESION[..., 1])


def test_the_voids_of_a_mask_mark_nothing(tmp_path):
    values = LESION[..., 1].astype(np.float32)
    values[5:] = -3.4e38
    tifffile.imwrite(tmp_path / "mask.tif", values)
    np.save(tmp_path / "mask.npy", values)
    for name in ("mask.tif", "mask.npy"):
        assert np.array_equal(read_mask(tmp_path / name, Data(values[..., None])), LESION[..., 1:2])


def test_a_georeferenced_mask_is_aligned_or_refused(tmp_path):
    def save(name, values, top, step):
        placing = [(33550, "d", 3, (10, step, 0)), (33922, "d", 6, (0, 0, 0, 5e5, top, 0))]
        tifffile.imwrite(tmp_path / name, values.astype(np.uint8), extratags=placing)
        return tmp_path / name

    ground, marked = read_stack(save("dem.tif", VOLUME[..., 1], 4000, 10)), LESION[..., 1:2]
    assert np.array_equal(read_mask(save("same.tif", marked[..., 0], 4000, 10), ground), marked)
    assert np.array_equal(read_mask(save("up.tif", marked[::-1, :, 0], 3920, -10), ground), marked)
    with pytest.raises(InputError, match="another grid"):
        read_mask(save("next.tif", marked[..., 0], 4080, 10), ground)
