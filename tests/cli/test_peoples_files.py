"""From a file as people have it, through `ctn restore`, to a file read back by another library."""

import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import imagecodecs
import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from ctn_gui.solvers import installed

QUICK = "--algorithm biharmonic"
FAST = "--effort fast"
METHODS = {"default": FAST, "baseline": QUICK, "ring": "--algorithm gd --rank 3 --iterations 2"}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
accurate_methods = pytest.mark.parametrize("method", ["", QUICK], ids=["default", "baseline"])


def opened(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_repair_lands_on_a_mask_drawn_upright(ctn, photo, scene, hole, orientation):
    undo = [None, "FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM"]
    undo = [*undo, "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"][orientation - 1]
    stored = Image.fromarray(photo)
    stored = stored.transpose(Image.Transpose[undo]) if undo else stored
    exif = Image.Exif()
    exif[274] = orientation
    stored.save("in.jpg", exif=exif, quality=100, subsampling=0, dpi=(300, 300))
    run = ctn("restore in.jpg -o out.jpg --mask mask.png", QUICK)
    assert run.status == 0
    assert (
        np.abs(np.asarray(ImageOps.exif_transpose(Image.open("out.jpg"))) - 255 * scene).max() < 10
    )
    with Image.open("out.jpg") as saved:
        assert saved.info["dpi"] == (300, 300)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_a_wide_gamut_profile_is_kept_byte_for_byte(ctn, photo, hole, suffix):
    profile = imagecodecs.cms_profile("adobergb")
    Image.fromarray(photo).save("in.png", icc_profile=profile)
    assert ctn(f"restore in.png -o out.{suffix} --mask mask.png", QUICK).status == 0
    with Image.open(f"out.{suffix}") as saved:
        assert saved.info["icc_profile"] == profile
    assert suffix == "jpg" or np.array_equal(opened(f"out.{suffix}")[~hole], photo[~hole])


def test_a_cmyk_profile_never_stays_on_rgb_pixels(ctn, photo, hole):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(photo).convert("CMYK").save(
        "in.tif", icc_profile=profile.replace(b"RGB ", b"CMYK", 1)
    )
    run = ctn("restore in.tif -o out.tif --mask mask.png", QUICK)
    assert run.status == 0 and run.err.count("CMYK") == 1
    with Image.open("out.tif") as saved:
        assert saved.mode == "RGB" and "icc_profile" not in saved.info
    assert np.array_equal(opened("out.tif")[~hole], photo[~hole])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_alpha_and_the_colour_under_it_are_unchanged(ctn, photo, hole, mode, suffix):
    alpha = np.tile(np.array([0, 0, 90, 255], np.uint8), (36, 12))
    Image.fromarray(np.dstack([photo, alpha])).convert(mode).save("in.png")
    assert ctn(f"restore in.png -o out.{suffix} --mask mask.png", QUICK).status == 0
    before, after = opened("in.png", "LA" if mode == "LA" else "RGBA"), opened(f"out.{suffix}")
    assert before[before[..., -1] == 0].any() or mode == "P"
    assert np.array_equal(after[..., -1], before[..., -1])
    assert np.array_equal(after[~hole], before[~hole])


@pytest.mark.parametrize("transparency", [{}, {"transparency": 7}])
def test_a_gif_with_a_full_palette_changes_only_in_the_hole(ctn, photo, hole, transparency):
    Image.fromarray(photo).quantize(256).save("in.gif", **transparency)
    run = ctn("restore in.gif -o out.gif --mask mask.png", QUICK)
    assert run.status == 0 and "nearest in the GIF's palette" in run.err
    before, after = opened("in.gif", "RGBA"), opened("out.gif", "RGBA")
    assert np.array_equal(after[~hole], before[~hole]) and after[hole].all()


def test_transparent_pixels_are_missing_only_on_request(ctn, photo, scene, hole):
    Image.fromarray(np.dstack([photo, ~hole * np.uint8(255)])).save("in.png")
    assert ctn("restore in.png -o out.png", QUICK).status == 1
    assert ctn("restore in.png -o out.png --transparent-is-missing", QUICK).status == 0
    assert np.abs(opened("out.png")[..., :3] - 255 * scene).max() < 4
    assert (opened("out.png")[..., 3] == 255).all()


@accurate_methods
@pytest.mark.parametrize(("channels", "suffix"), [(3, "png"), (1, "png"), (3, "tif"), (1, "tif")])
def test_sixteen_bits_are_repaired_at_full_depth(ctn, scene, hole, method, channels, suffix):
    ramp = np.rint(65535 * scene[..., :channels]).astype(np.uint16).squeeze()
    damaged = ramp.copy()
    damaged[hole] = 0
    imagecodecs.imwrite(f"in.{suffix}", damaged)
    assert ctn(f"restore in.{suffix} -o out.{suffix} --mask mask.png", method).status == 0
    result = imagecodecs.imread(f"out.{suffix}")
    assert result.dtype == np.uint16 and np.array_equal(result[~hole], ramp[~hole])
    assert np.abs(result[hole].astype(int) - ramp[hole]).max() < 0.03 * 65535
    assert (result[hole] % 257 != 0).mean() > 0.7


@accurate_methods
def test_floats_keep_their_range(ctn, scene, hole, method):
    values = (100 * scene - 40).astype(np.float32)
    tifffile.imwrite("in.tif", values * ~hole[..., None], photometric="rgb")
    assert ctn("restore in.tif -o out.tif --mask mask.png", method).status == 0
    result = tifffile.imread("out.tif")
    assert result.dtype == np.float32 and np.array_equal(result[~hole], values[~hole])
    assert np.abs(result - values).max() < 3


def test_ten_repairs_leave_all_other_pixels_identical(ctn, photo, hole):
    for _ in range(10):
        assert ctn("restore photo.png -o photo.png --mask mask.png --overwrite", FAST).status == 0
    assert np.array_equal(opened("photo.png")[~hole], photo[~hole])
    assert opened("photo.png")[hole].all()


def test_every_kind_of_mask_gives_the_same_repair(ctn, photo, hole):
    white = hole * np.uint8(255)
    masks = {
        "0-1.png": hole.astype(np.uint8),
        "0-255.png": white,
        "lossy.jpg": white,
        "rgb.png": np.dstack([white] * 3),
        "alpha.png": np.dstack([0 * photo, white]),
        "inverse.png": 255 - white,
    }
    assert "1.45% missing" in ctn("restore photo.png -o 1-bit.png --mask mask.png", QUICK).err
    for name, values in masks.items():
        Image.fromarray(values).save(name)
        invert = "--invert-mask" * (name == "inverse.png")
        assert ctn(f"restore photo.png -o {name}.png --mask {name}", invert, QUICK).status == 0
        assert np.array_equal(opened(f"{name}.png"), opened("1-bit.png")), name


@every_method
def test_nan_and_infinity_are_missing_and_never_spread(ctn, scene, method):
    values = scene.astype(np.float32)
    values[3, 4], values[20, 20, 1], values[35, 47, 0] = np.nan, np.inf, -np.inf
    tifffile.imwrite("in.tif", values, photometric="rgb")
    run = ctn("restore in.tif -o out.tif", method)
    assert run.status == 0 and "5 values are NaN or infinite" in run.err
    result, known = tifffile.imread("out.tif"), np.isfinite(values)
    assert np.array_equal(result[known], values[known])
    assert np.abs(result - scene).max() < 1


@pytest.mark.parametrize(
    "name", ["Zoë 写真 🐈.png", "UPPER.PNG", "really a png.jpg", "[red]x[].tif"]
)
def test_awkward_names_open_and_save(ctn, photo, hole, name):
    Path("photo.png").rename(name)
    run = ctn("restore", [name, "-o", f"résultat/{name}"], "--mask mask.png", QUICK)
    assert run.status == 0 and name in run.err
    assert np.abs(opened(f"résultat/{name}").astype(int) - photo)[~hole].max() <= 4


@every_method
@pytest.mark.parametrize(
    ("size", "colour"),
    [
        ((1, 1), 90),
        ((1, 5000), 90),
        ((37, 1), 90),
        ((31, 67), (200, 30, 90)),
        ((20, 20), (0, 0, 0)),
    ],
    ids=str,
)
def test_odd_sizes_and_flat_pictures_give_sane_results(ctn, method, size, colour):
    pixels = np.full((*size, np.size(colour)), colour, np.uint8)
    Image.fromarray(pixels[..., 0] if np.size(colour) == 1 else pixels).save("in.png")
    Image.fromarray(np.arange(pixels[..., 0].size).reshape(size) % 7 == 3).save("mask.png")
    if size == (1, 1) and "gd" in method:
        method += " --iterations 200"  # Adam's first steps overshoot a single value
    # One pixel cannot be both missing and known, so it is denoised, which the baseline cannot do.
    run = ctn(
        "restore in.png -o out.png", "--sigma 5" if size == (1, 1) else "--mask mask.png", method
    )
    if size == (1, 1) and method == QUICK:
        assert run.status == 1 and "noise" in run.err
        return
    assert run.status == 0, run.err
    error = np.abs(opened("out.png").reshape(pixels.shape).astype(int) - pixels)
    assert error.mean() < 20 if "gd" in method else error.max() <= 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("photo.png --mask small.png", "has 5 × 4 pixels, but the picture has 48 × 36"),
        ("photo.png --mask white.png", "missing"),
        ("photo.png --mask black.png", "nothing to"),
        ("photo.png", "nothing to"),
        ("cut.png --mask mask.png", "truncated"),
        ("empty.png --mask mask.png", "empty"),
        ("photo.png --mask cut.png", "truncated"),
        ("text.png --mask mask.png", "not a png"),
        ("absent.png --mask mask.png", "no file"),
        ("photo.png --mask absent.png", "no mask"),
        ("photo.png --mask mask.png --rank 0", "rank must be"),
        ("photo.png --mask mask.png --algorithm gd --rank 100000", "rank must be"),
        ("photo.png --mask mask.png --algorithm magic", "no algorithm 'magic'"),
        ("photo.png --mask mask.png --frame 2", "no frame 2"),
        ("photo.png --mask mask.png --weights absent", "no file absent"),
        ("photo.png --sigma nan", "from 0 to 255"),
        ("photo.png --sigma 9 --invert-mask", "needs a --mask"),
        ("photo.png --sigma 9 --bogus", "--bogus"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(ctn, photo, tmp_path, arguments, cause):
    Image.new("L", (5, 4), 255).save("small.png")
    Image.new("L", (48, 36), 255).save("white.png")
    Image.new("L", (48, 36)).save("black.png")
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:100])
    Path("empty.png").touch()
    Path("text.png").write_text("<html>")
    before = set(tmp_path.iterdir())
    run = ctn("restore -o new/out.png", arguments)
    assert run.status != 0 and not run.out
    assert len(run.err.splitlines()) == 1 and cause in run.err.lower()
    assert set(tmp_path.iterdir()) == before


def test_a_huge_picture_is_refused_before_its_memory_is_taken(ctn, hole):
    Image.new("1", (15_000, 14_000)).save("huge.bmp")
    ctn("restore --help")  # so that imports are not counted
    tracemalloc.start()
    run = ctn("restore huge.bmp -o out.png --mask mask.png")
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.status == 1 and "200 megapixels" in run.err and most < 5e6


def test_a_rank_too_large_for_this_computer_is_refused_before_it_runs(ctn, photo, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1 << 27))
    monkeypatch.setattr(installed()["gd"], "iterate", lambda *_: pytest.fail("it ran"))
    run = ctn("restore photo.png -o out.png --mask mask.png --algorithm gd --rank 128")
    assert run.status == 1 and "lower the rank" in run.err and not Path("out.png").exists()


def test_voids_and_georeference_pass_through_a_compressed_file(ctn, scene, hole):
    heights = np.where(hole, -9999, 500 + 100 * scene[..., 2]).astype(np.float32)
    extra = [(42113, "s", 0, "-9999"), (33550, "d", 3, (30, 30, 0))]
    tifffile.imwrite("in.tif", heights, extratags=extra)
    assert ctn("compress in.tif -o a.npz --rank 3").status == 0
    assert ctn("expand a.npz -o out.tif").status == 0
    with tifffile.TiffFile("out.tif") as tiff:
        page = tiff.pages[0]
        assert (page.nodata, page.tags[33550].value) == (-9999, (30, 30, 0))
        assert np.array_equal(page.asarray() == -9999, hole)
        assert np.abs(page.asarray() - heights).max() < 3
