import re

import numpy as np
import pytest
import tensorly
from PIL import Image, ImageCms
from skimage import data

from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import from_unit
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import write_image


def figure(out, label):
    return float(re.search(rf"{label} +(\S+)", out)[1])


@pytest.mark.parametrize("algorithm", ["rtr-als", "tr-svd", "rcp-als", "rtucker"])
def test_reports_the_ratio_and_the_rse_of_what_expands(ctn, photo, algorithm):
    done = ctn(f"compress photo.png -o a.npz --algorithm {algorithm} --rank 2")
    assert (done.status, ctn("expand a.npz -o back.png").status) == (0, 0)

    error = np.linalg.norm(read_image("back.png").pixels - photo.astype(float))
    with np.load("a.npz") as arrays:
        numbers = sum(arrays[name].size for name in arrays if name.startswith("core_"))
    assert figure(done.out, "RSE") == pytest.approx(error / np.linalg.norm(photo), rel=1e-3)
    assert figure(done.out, "compression ratio") == pytest.approx(photo.size / numbers, abs=0.01)
    assert figure(done.out, "time") >= 0


def test_an_array_keeps_its_type_and_loads_into_tensorly(ctn):
    rng = np.random.default_rng(0)
    tensor = tensorly.cp_to_tensor((None, [rng.uniform(-9, 9, (n, 2)) for n in (9, 8, 7, 6)]))
    np.save("a.npy", np.asfortranarray(tensor.astype(">i4")))
    assert ctn("compress a.npy -o a.npz --rank 3 --projection 6,6,6,6 -q") == (0, "", "")
    ctn("expand a.npz -o back.npy")

    with np.load("a.npz") as arrays:
        from_cores = tensorly.tr_to_tensor([arrays[f"core_{mode}"] for mode in range(4)])
    back = np.load("back.npy")
    assert back.dtype == np.int32
    assert np.abs(back - from_cores).max() <= 0.51
    assert np.linalg.norm(back - tensor) < 0.01 * np.linalg.norm(tensor)
    assert "of an array" in ctn("expand a.npz -o back.png").err


def test_a_folder_keeps_names_depths_alpha_and_profiles(ctn, tmp_path, scene):
    (tmp_path / "in").mkdir()
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    alpha = from_unit(scene[..., 0], np.uint16)
    pictures = {
        "deep é.tif": Data(from_unit(scene, np.uint16), alpha, icc, dpi=(300.0, 300.0)),
        "grey.png": Data(from_unit(scene[..., :1], np.uint8)),
        "plain.png": Data(from_unit(scene[::-1], np.uint8), icc=icc),
    }
    for name, picture in pictures.items():
        write_image(tmp_path / "in" / name, picture)

    assert ctn("compress in -o a.npz --rank 4").status == 0
    assert ctn("expand a.npz -o out").status == 0

    for name, picture in pictures.items():
        back = read_image(tmp_path / "out" / name)
        assert (back.pixels.dtype, back.icc, back.dpi) == (
            picture.pixels.dtype,
            picture.icc,
            picture.dpi,
        )
        assert np.array_equal(back.alpha, picture.alpha)
        assert back.pixels.shape == picture.pixels.shape
        assert np.allclose(back.pixels, picture.pixels, rtol=0.03)
    assert "of a folder" in ctn("expand a.npz -o one.png").err

    (tmp_path / "out" / "grey.png").unlink()
    assert "already exists" in ctn("expand a.npz -o out").err
    assert not (tmp_path / "out" / "grey.png").exists()


def test_nothing_is_overwritten_unasked(ctn, tmp_path, photo):
    (tmp_path / "a.npz").write_text("mine")
    assert "already exists" in ctn("compress photo.png -o a.npz --rank 2").err
    assert (tmp_path / "a.npz").read_text() == "mine"
    assert ctn("compress photo.png -o a.npz --rank 2 --overwrite").status == 0
    assert "already exists" in ctn("expand a.npz -o photo.png").err
    assert "already exists" in ctn("expand a.npz -o .").err
    assert np.array_equal(read_image("photo.png").pixels, photo)


def test_nan_needs_a_method_that_takes_a_mask(ctn):
    tensor = np.outer(np.arange(1.0, 9), np.arange(1.0, 7))
    np.save("a.npy", np.where(tensor == 48, np.nan, tensor))
    assert "NaN or infinite. rTR-ALS" in ctn("compress a.npy -o a.npz").err
    assert figure(ctn("compress a.npy -o a.npz --algorithm als --rank 1").out, "RSE") < 1e-3
    ctn("expand a.npz -o back.npy")
    assert np.allclose(np.load("back.npy"), tensor, rtol=0.01)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("compress . -o a.npz", "photo.png is 48 × 36 and small.png is 3 × 2"),
        ("compress objects.npy -o a.npz", "not plain real numbers"),
        ("compress absent.png -o a.npz", "no file or folder"),
        ("compress photo.png -o a.png", "end the name with .npz"),
        ("compress photo.png -o a.npz --algorithm tctn", "tctn"),
        ("compress photo.png -o a.npz --projection 4,4", "2 sizes"),
        ("expand photo.png -o a.png", "not an .npz"),
    ],
)
def test_refusals_are_one_line(ctn, tmp_path, photo, command, words):
    Image.new("RGB", (3, 2)).save("small.png")
    (tmp_path / "mask.png").unlink()
    np.save("objects.npy", np.array([[{}, {}]]))
    done = ctn(command)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert words in done.err
    assert not list(tmp_path.glob("a.*"))


@pytest.mark.parametrize("algorithm", ["rtr-als", "rtr-svd", "rcp-als", "rtucker"])
def test_by_default_the_result_is_smaller_than_the_file(tmp_path, algorithm):
    source, output = tmp_path / "photo.jpg", tmp_path / "photo.npz"
    Image.fromarray(data.astronaut()).save(source, quality=85)
    assert main(["compress", str(source), "-o", str(output), "--algorithm", algorithm]) == 0
    assert source.stat().st_size / 4 < output.stat().st_size < source.stat().st_size
