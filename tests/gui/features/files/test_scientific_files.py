"""Masks on other grids, doubles and coarse JPEGs mean the same in the window as elsewhere."""

import nibabel
import numpy as np
import pytest
import tifffile
from nibabel.affines import from_matvec
from PIL import Image
from skimage import data

from ctn_gui.core.data.data import Data
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.metrics import psnr
from ctn_gui.core.task import Method
from ctn_gui.io.reading import read_image


def save_result(user, path):
    user.will_pick(path)
    user.click(user.app.restore.steps.save)
    user.settle()


def test_an_imported_mask_is_aligned_or_refused(user, tmp_path):
    lesion = np.zeros((16, 16, 4), np.uint8)
    lesion[2:4, 5:8, 1] = 1
    nibabel.save(nibabel.Nifti1Image(lesion + 9, np.eye(4)), tmp_path / "brain.nii")
    mirrored = nibabel.Nifti1Image(lesion[::-1], from_matvec(np.diag([-1, 1, 1]), [15, 0, 0]))
    nibabel.save(mirrored, tmp_path / "mirrored.nii")
    nibabel.save(nibabel.Nifti1Image(lesion[::-1], np.diag([2, 2, 2, 1])), tmp_path / "coarse.nii")
    user.open(tmp_path / "brain.nii")
    for name in ("mirrored.nii", "coarse.nii"):
        user.will_pick(tmp_path / name)
        user.app.restore.commands.import_mask.trigger()
        user.settle()
        assert np.array_equal(user.controller.image.missing, lesion)
    assert "another grid" in user.seen[-1]


@pytest.mark.parametrize(("dtype", "start"), [("int16", -60), ("int32", -(10**9))])
def test_signed_integers_are_shown_repaired_and_saved(user, tmp_path, dtype, start):
    ramp = (start + np.add.outer(np.arange(48), 2 * np.arange(64))).astype(dtype)
    hole = np.zeros((*ramp.shape, 1), bool)
    hole[20:23, 30:33] = True
    tifffile.imwrite(tmp_path / "ramp.tif", np.where(hole[..., 0], ramp.max(), ramp))
    Image.fromarray(hole[..., 0]).save(tmp_path / "mask.png")
    user.open(tmp_path / "ramp.tif")
    user.will_pick(tmp_path / "mask.png")
    user.app.restore.commands.import_mask.trigger()
    user.settle()
    user.controller.set_method(Method("biharmonic"))
    user.run()
    user.app.restore.viewer.set_mode("single")
    assert len(np.unique(user.app.restore.viewer.views[0].pane.read(WHOLE))) > 100
    save_result(user, tmp_path / "out.tif")
    saved = tifffile.imread(tmp_path / "out.tif")
    assert saved.dtype == dtype and np.array_equal(saved, ramp)


def test_doubles_far_from_zero_are_shown_repaired_and_saved(user, tmp_path):
    ramp = 1e7 + np.add.outer(np.arange(48), np.arange(64)) / 22
    spotted = ramp.copy()
    spotted[20:23, 30:33] = np.nan
    tifffile.imwrite(tmp_path / "ramp.tif", spotted)
    user.open(tmp_path / "ramp.tif")
    user.controller.set_method(Method("biharmonic"))
    user.run()
    user.app.restore.viewer.set_mode("single")
    assert len(np.unique(user.app.restore.viewer.views[0].pane.read(WHOLE))) > 100
    save_result(user, tmp_path / "out.tif")
    assert np.abs(tifffile.imread(tmp_path / "out.tif") - ramp).max() < 1e-3


def test_a_denoised_jpeg_is_saved_as_it_is_shown(user, tmp_path):
    Image.fromarray(data.astronaut()[80:144, 180:244]).save(tmp_path / "old.jpg", quality=12)
    user.open(tmp_path / "old.jpg")
    user.controller.edit("Noise", lambda image: image.edited(sigma=20.0))
    user.controller.set_method(Method("tiled", {"effort": "fast"}))
    run = user.run()
    save_result(user, tmp_path / "new.jpg")
    assert psnr(read_image(tmp_path / "new.jpg").pixels, Data(run.pixels())) >= 42
