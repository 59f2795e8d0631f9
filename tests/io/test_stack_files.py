"""Stacks, from a file made by its usual library to one read by it."""

import gzip
import io
import struct
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import av
import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image, ImageSequence
from PIL.GifImagePlugin import getdata, getheader

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats.errors import SeveralArraysError
from ctn_gui.io.formats.stack_layout import file_axes, rename_axes
from ctn_gui.io.masks.files import mask_suffix, read_mask, write_mask
from ctn_gui.io.reading import ReadOptions, read_image, read_stack
from ctn_gui.io.writing import save_losses, write_image, write_stack

RNG = np.random.default_rng(0)
PAGES = RNG.integers(1, 256, size=(6, 12, 20), dtype=np.uint8)
CUBE = np.moveaxis(PAGES, 0, -1)
Y, X = np.mgrid[0:1:32j, 0:1:48j]
FILM = np.stack([np.dstack([X, Y, X * t / 8]) * 200 + 20 for t in range(8)]).astype(np.uint8)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copied(source, target, **reading):
    """Saved again with its first value changed to the second's."""
    stack = read_stack(source, **reading)
    pixels = stack.pixels.copy()
    pixels[0, 0] = pixels[0, 1]
    write_stack(target, stack.with_pixels(pixels), overwrite=True)
    return stack


def changed(values, rows=1, columns=2):
    expected = values.copy()
    view = np.moveaxis(expected, (rows, columns), (0, 1))
    view[0, 0] = view[0, 1]
    return expected


def pages_of(path):
    with tifffile.TiffFile(path) as tiff:
        return np.stack([page.asarray() for page in tiff.pages])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "byteorder": ">", "metadata": None}]
)
def test_pages_keep_their_type(dtype, options):
    values = PAGES > 99 if dtype == "?" else (PAGES / 3).astype(dtype)
    tifffile.imwrite("in.tif", values, **options)
    stack = copied("in.tif", "out.tif")
    assert (stack.axes, stack.pixels.shape) == (("rows", "columns", "slices"), CUBE.shape)
    saved = tifffile.imread("out.tif")
    assert saved.dtype == values.dtype and np.array_equal(saved, changed(values))
    assert save_losses("out.tif", stack) == []


@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"truncate": True}])
def test_an_imagej_hyperstack_keeps_its_calibration_labels_and_tables(options):
    values = np.uint16(99) * PAGES.reshape(2, 3, 12, 20)
    tables = [np.tile(np.arange(256, dtype=np.uint8), (3, 1))] * 3
    told = {
        "axes": "TCYX",
        "unit": "um",
        "finterval": 0.5,
        "Labels": list("abcdef"),
        "LUTs": tables,
    }
    tifffile.imwrite("in.tif", values, imagej=True, resolution=(4, 5), metadata=told, **options)
    stack = copied("in.tif", "out.tif")
    assert stack.further_axes == {"time": 2, "bands": 3}
    assert stack.spacing == {"columns": (0.25, "µm"), "rows": (0.2, "µm"), "time": (0.5, "s")}
    with tifffile.TiffFile("in.tif") as old, tifffile.TiffFile("out.tif") as new:
        np.testing.assert_equal(new.imagej_metadata, old.imagej_metadata)
        assert new.pages[0].resolution == (4, 5) and new.series[0].dataoffset
        assert np.array_equal(new.asarray(), changed(values, 2, 3))


def test_imagejs_palette_only_colours_the_values():
    table = np.tile(np.arange(256, dtype=np.uint16) * 256, (3, 1)) // [[1], [2], [4]]
    tifffile.imwrite("in.tif", PAGES, imagej=True, colormap=table.astype(np.uint16))
    assert np.array_equal(copied("in.tif", "out.tif").pixels, CUBE)
    with tifffile.TiffFile("out.tif") as tiff:
        assert np.array_equal(tiff.pages[0].colormap, table)


def test_ome_keeps_its_description_but_not_the_old_files_name():
    told = {"axes": "ZCYX", "PhysicalSizeZ": 2.5, "Channel": {"Name": ["DAPI", "µ"]}}
    tifffile.imwrite("in.tif", values := PAGES.reshape(3, 2, 12, 20), ome=True, metadata=told)
    xml = tifffile.tiffcomment("in.tif")
    own = xml.partition(' UUID="')[2].partition('"')[0]
    link = f'PlaneCount="6"><UUID FileName="in.tif">{own}</UUID></TiffData>'
    tifffile.tiffcomment("in.tif", xml.replace('PlaneCount="6"/>', link).encode())
    stack = copied("in.tif", "out.tif")
    assert (stack.position_name("bands", 1), stack.position_name("depth", 2)) == ("µ", "5 µm")
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.series[0].axes == "ZCYX" and np.array_equal(
            tiff.asarray(), changed(values, 2, 3)
        )
        assert 'PhysicalSizeZ="2.5"' in tiff.ome_metadata and "in.tif" not in tiff.ome_metadata


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_hundreds_of_bands_keep_their_place_on_earth(planar):
    cube = RNG.integers(-500, 9000, (12, 20, 220), dtype=np.int16)
    cube[5, 5] = -9999
    values = cube if planar == "contig" else np.moveaxis(cube, 2, 0)
    tags = [(33550, "d", 3, (30, 20, 0)), (42113, "s", 0, "-9999")]
    options = {"photometric": "minisblack", "planarconfig": planar, "metadata": None}
    tifffile.imwrite("in.tif", values, extratags=tags, compression="zlib", **options)
    stack = read_stack("in.tif")
    assert stack.axes[2] == "bands" and np.array_equal(stack.pixels, cube)
    assert stack.voids().sum() == 220 and stack.span < 10_000
    write_stack("out.tif", stack)
    write_stack("nowhere.tif", stack, no_location=True)
    with tifffile.TiffFile("out.tif") as tiff, tifffile.TiffFile("nowhere.tif") as other:
        (page,) = tiff.pages
        assert (page.tags[33550].value, page.nodata) == ((30, 20, 0), -9999)
        assert np.array_equal(page.asarray(), values) and 33550 not in other.pages[0].tags
    assert np.array_equal(read_stack("in.tif", frame=200).pixels[..., 0], cube[..., 200])


def test_odd_pages():
    tifffile.imwrite("12.tif", PAGES * np.uint16(16), bitspersample=12)
    tifffile.imwrite("fax.tif", PAGES > 99, photometric="miniswhite")
    tifffile.imwrite("rgba.tif", np.dstack([PAGES] * 4).reshape(6, 12, 20, 4), photometric="rgb")
    tifffile.imwrite("tiles.tif", PAGES, volumetric=True, tile=(2, 16, 16))
    for name in ("12.tif", "fax.tif", "rgba.tif", "tiles.tif"):
        write_stack("out.tif", stack := read_stack(name), overwrite=True)
        assert stack.pixels.shape[:3] == CUBE.shape
        assert np.array_equal(tifffile.imread("out.tif"), tifffile.imread(name))
    assert read_stack("12.tif").black_and_white == (0, 4095)
    assert np.array_equal(read_stack("fax.tif").pixels, CUBE <= 99)
    first, *rest = (Image.fromarray(frame).convert("CMYK") for frame in FILM)
    first.save("cmyk.tif", save_all=True, append_images=rest)
    assert np.array_equal((stack := read_stack("cmyk.tif")).pixels, np.moveaxis(FILM, 0, 2))
    assert "CMYK" in save_losses("out.tif", stack)[0]


def test_pages_that_are_no_slices_stay_pictures():
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(PAGES[0], metadata=None)
        tiff.write(PAGES[1, :9], metadata=None)
    assert read_stack("in.tif").frames == 2 and not ReadOptions().gives_stack(Path("in.tif"))
    with pytest.raises(InputError, match="would lose its other frames"):
        write_stack("in.tif", Data.of_tensor(CUBE), overwrite=True)
    with tifffile.TiffWriter("in.tif") as tiff:
        for page in PAGES:
            tiff.write(page, metadata=None)
            tiff.write(page[::2, ::2], metadata=None, subfiletype=1)
    assert np.array_equal(read_stack("in.tif").pixels, CUBE)
    assert np.array_equal(read_stack("in.tif", frame=2).pixels[..., 0], PAGES[2])
    assert read_image("in.tif").pixels.shape == (12, 20, 1)
    with pytest.raises(InputError, match="would lose its other frames"):
        write_stack("in.tif", read_stack("in.tif", frame=2), overwrite=True)


def test_axes_say_how_an_array_is_laid_out_and_it_goes_back_that_way():
    np.save("in.npy", values := np.asfortranarray(FILM.astype(">f8")))
    assert "names no axes" in read_stack("in.npy").notices[0]
    stack = copied("in.npy", "out.npy", axes="time, rows,columns,color")
    assert np.array_equal(stack.pixels, np.moveaxis(FILM, 0, 2)) and not stack.notices
    assert np.array_equal(np.load("out.npy"), changed(values))
    again = rename_axes(read_stack("in.npy"), file_axes(stack))
    assert again.axes == stack.axes and np.array_equal(again.pixels, stack.pixels)
    for axes, message in (
        ("rows,columns,time", "needs 4 axis names"),
        ("rows,colums,time,bands", "rows and columns"),
        ("colour,rows,columns,bands", "call that axis bands"),
    ):
        with pytest.raises(InputError, match=message):
            read_stack("in.npy", axes=axes)


def test_a_matrix_is_one_slice():
    np.save("in.npy", PAGES[0].astype(np.int32))
    assert copied("in.npy", "out.npy").pixels.shape == (12, 20, 1)
    assert np.array_equal(np.load("out.npy"), changed(PAGES[0], 0, 1))
    write_stack("out.png", read_stack("in.npy"))
    assert np.array_equal(Image.open("out.png"), PAGES[0])


def mat_73(path, **variables):
    """As MATLAB lays it out, with a cell array that refers to its one item."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            item = file.create_dataset(name, data=values.T)
            item.attrs["MATLAB_class"] = np.bytes_(
                {"float64": "double"}.get(values.dtype.name, "uint8")
            )
        inner = file.create_dataset("#refs#/a", data=[[7.0]])
        file.create_dataset("cell", data=[[inner.ref]], dtype=h5py.ref_dtype)
        file["cell"].attrs["MATLAB_class"] = np.bytes_("cell")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("kind", ["npz", "mat", "7.3"])
def test_several_arrays_need_a_choice_and_the_others_are_kept(kind):
    name, variables = (
        f"in.{'npz' if kind == 'npz' else 'mat'}",
        {"a": CUBE, "b": CUBE / 7, "c": PAGES[0]},
    )
    if kind == "npz":
        np.savez_compressed(name, **variables, pickled=np.array([{}], object))
    elif kind == "mat":
        scipy.io.savemat(name, {**variables, "s": {"text": "hello"}})
    else:
        mat_73(name, **variables)
    with pytest.raises(SeveralArraysError, match=r"a \(12 × 20 × 6, uint8\), b") as refusal:
        read_stack(name)
    assert list(refusal.value.arrays) == ["a", "b", "c"]
    with pytest.raises(InputError, match="no array 'd'"):
        read_stack(name, array="d")
    stack = copied(name, name, array="b")
    assert "other variables" in save_losses("out.npy", stack)[0]
    if kind == "npz":
        saved = np.load(name)
        assert saved.files == [*variables, "pickled"]
    elif kind == "mat":
        saved = scipy.io.loadmat(name, simplify_cells=True)
        assert saved["s"] == {"text": "hello"}
    else:
        assert scipy.io.matlab.matfile_version(name) == (2, 0)
        with h5py.File(name) as file:
            assert (
                file[file["cell"][0, 0]][0, 0] == 7 and file["b"].attrs["MATLAB_class"] == b"double"
            )
            saved = {each: file[each][()].T for each in variables}
    np.testing.assert_equal(
        {each: saved[each] for each in variables}, variables | {"b": changed(CUBE / 7, 0, 1)}
    )
    with pytest.raises(InputError, match="would lose its other variables"):
        write_stack(name, Data.of_tensor(CUBE), overwrite=True)


def test_the_cube_among_tables_and_masks_needs_no_choice():
    scipy.io.savemat("in.mat", {"truth": PAGES[0], "seen": CUBE > 9, "X": CUBE * 1.0, "n": 3})
    assert read_stack("in.mat").pixels.dtype == np.float64
    assert np.array_equal(read_mask("in.mat", read_stack("in.mat"), True, array="seen"), CUBE <= 9)


@pytest.mark.parametrize("name", ["in.nii", "in.nii.gz"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_keeps_its_header_byte_for_byte(name, kind):
    affine = np.array([[0, -2, 0, 9], [1.5, 0, 0, -4], [0, 0, 3, 1], [0, 0, 0, 1]])
    image = kind(values := CUBE.reshape(12, 20, 3, 2).astype(np.int16), affine)
    image.header.set_slope_inter(0.5, -10)
    image.header.set_xyzt_units("mm", "sec")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark"))
    nibabel.save(image, name)
    stack = copied(name, "out.nii.gz")
    assert stack.axes[2:] == ("depth", "time") and stack.spacing["depth"] == (3, "mm")
    saved = nibabel.load("out.nii.gz")
    assert np.array_equal(saved.get_fdata(), changed(values, 0, 1) * 0.5 - 10)
    header = image.to_bytes()[: saved.dataobj.offset]
    assert gzip.decompress(Path("out.nii.gz").read_bytes()).startswith(header)
    write_stack("out.npy", stack)
    assert np.array_equal(np.load("out.npy"), values * 0.5 - 10)


def frames_in(path):
    with Image.open(path) as image:
        seen = [
            (np.array(f.convert("RGBA")), f.info["duration"]) for f in ImageSequence.Iterator(image)
        ]
        return (
            np.stack([frame for frame, _ in seen]),
            [time for _, time in seen],
            image.info.get("loop"),
        )


@pytest.mark.parametrize(("suffix", "loop"), [("gif", None), ("gif", 0), ("gif", 2), ("webp", 3)])
@pytest.mark.parametrize("clear", [False, True])
def test_an_animation_keeps_its_pixels_and_its_timing(suffix, loop, clear):
    frames = [Image.fromarray(frame).quantize(200).convert("RGBA") for frame in FILM]
    for place, frame in enumerate(frames if clear else ()):
        frame.paste((0, 0, 0, 0), (4 * place, 9, 4 * place + 9, 20))
    options = {"duration": [20, 50] * 4, "lossless": True, "disposal": 2}
    options |= {} if loop is None else {"loop": loop}
    frames[0].save(f"in.{suffix}", save_all=True, append_images=frames[1:], **options)
    stack = copied(f"in.{suffix}", f"out.{suffix}")
    assert (stack.alpha is not None, stack.spacing["time"]) == (clear, (0.035, "s"))
    (old, *timing), (new, *kept) = frames_in(f"in.{suffix}"), frames_in(f"out.{suffix}")
    assert kept == timing and np.array_equal(
        new * (new[..., 3:] > 0), changed(old) * (old[..., 3:] > 0)
    )


def test_a_gif_keeps_repeated_frames_and_more_colours_than_a_palette():
    frames = [np.zeros((32, 48, 3), np.uint8)]
    for place in range(3):  # each adds a band of 200 colours
        frames.append(frames[-1].copy())
        frames[-1][10 * place : 10 * place + 10, :20] = RNG.integers(1, 256, (10, 20, 3))
    with Path("in.gif").open("wb") as file:
        file.writelines(getheader(Image.new("P", (48, 32)), info={"loop": 0})[0])
        file.writelines(getdata(Image.new("P", (48, 32)), duration=30))
        for place in (0, 1, 2, 2):
            band = Image.fromarray(frames[-1][10 * place : 10 * place + 10, :20]).quantize(256)
            file.writelines(getdata(band, (0, 10 * place), duration=30, include_color_table=True))
        file.write(b";")
    stack = read_stack("in.gif")
    assert len(np.unique(stack.pixels[:, :, -1].reshape(-1, 3), axis=0)) > 256
    write_stack("out.gif", stack)
    np.testing.assert_equal(frames_in("out.gif"), frames_in("in.gif"))
    assert save_losses("out.gif", stack) == []
    pixels = stack.pixels.copy()
    pixels[31, 40:, 2:] = RNG.integers(256, size=(8, 3, 3))
    write_stack("out.gif", stack.with_pixels(pixels), overwrite=True)
    assert np.array_equal(read_stack("out.gif").pixels[:31], pixels[:31])


def film(path, turn=0):
    """With uneven times, a pixel aspect, BT.709 colours, a place and a tone."""
    with av.open(path, "w") as file:
        file.metadata.update(title="Clip", location="+48.0000+002.0000/")
        picture, sound = file.add_stream("libx264", 25, {"crf": "5"}), file.add_stream("aac", 8000)
        picture.width, picture.height, picture.time_base = 48, 32, Fraction(1, 1000)
        coded = picture.codec_context
        coded.time_base, coded.sample_aspect_ratio, coded.colorspace = (
            picture.time_base,
            Fraction(4, 3),
            1,
        )
        picture.set_display_rotation(turn)
        for place, samples in enumerate(FILM):
            frame = av.VideoFrame.from_ndarray(samples).reformat(
                format="yuv420p", dst_colorspace="ITU709"
            )
            frame.pts = 40 * place + place**2
            file.mux(picture.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(3000, dtype="f4"))[None], "flt", "mono")
        tone.sample_rate, tone.pts = 8000, 0
        file.mux([*picture.encode(), *sound.encode(tone), *sound.encode()])


def played(path):
    with av.open(path) as file:
        frames = list(file.decode(video=0))
        values = np.stack(
            [np.rot90(f.to_ndarray(format="rgb24"), f.rotation // 90) for f in frames]
        )
        aspect, told = file.streams.video[0].sample_aspect_ratio, dict(file.metadata)
    with av.open(path) as file:
        sound = [(p.pts * p.time_base, bytes(p)) for p in file.demux(audio=0) if p.size]
    return values.astype(int), [frame.time for frame in frames], aspect, told, sound


@pytest.mark.parametrize("name", ["out.mp4", "out.mov"])
def test_a_video_keeps_its_sound_times_and_colours(name):
    film("in.mp4")
    write_stack(name, stack := read_stack("in.mp4"))
    (old, times, aspect, _, sound), (new, *kept, told, heard) = played("in.mp4"), played(name)
    assert (kept, heard, told["title"]) == ([times, aspect], sound, "Clip") and "location" in told
    assert np.abs(stack.pixels - np.moveaxis(FILM, 0, 2).astype(int)).mean() < 1.5
    assert np.abs(new - old).mean() < 1.5 and abs((new - old).mean()) < 0.3
    assert "lossy" in save_losses(name, stack)[0] and "sound" in save_losses("a.tif", stack)[0]
    assert np.array_equal(read_stack("in.mp4", frame=5).pixels, stack.pixels[:, :, 5])


def test_a_turned_video_is_upright_and_quality_100_is_exact():
    film("in.mp4", turn=90)
    stack = read_stack("in.mp4")
    assert np.abs(np.moveaxis(stack.pixels, 2, 0) - played("in.mp4")[0]).mean() < 3
    write_stack("exact.mp4", stack, quality=100, no_location=True)
    write_stack("again.mp4", read_stack("exact.mp4"))
    values, _, aspect, told, _ = played("again.mp4")
    assert np.array_equal(values, played("in.mp4")[0])
    assert aspect == Fraction(4, 3) and "location" not in told


def test_without_pyav_a_video_says_what_to_install(monkeypatch):
    film("in.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="pip install av"):
        read_stack("in.mp4")


def test_a_folder_of_frames_goes_back_under_its_names():
    Path("in").mkdir()
    for number, frame in enumerate(FILM, 7):
        Image.fromarray(frame if number > 7 else frame[..., 0]).save(
            f"in/f{number}.png", dpi=(number, 9)
        )
    stack = read_stack("in")
    assert np.array_equal(stack.pixels[:, :, 1:], np.moveaxis(FILM[1:], 0, 2))
    write_stack("out.v2", stack)
    with Image.open("out.v2/f12.png") as saved:
        assert np.array_equal(saved, FILM[5]) and round(saved.info["dpi"][0]) == 12
    with pytest.raises(InputError, match="already exists"):
        write_stack("out.v2", stack)
    Image.fromarray(PAGES[0]).save("in/g.png")
    with pytest.raises(InputError, match=r"f7.png is 48 × 32 in uint8, and g.png is 20 × 12"):
        read_stack("in")


@pytest.mark.parametrize("name", ["a.tif", "a.npy", "a.npz", "a.mat", "a.nii", "a.nii.gz"])
@pytest.mark.parametrize("dtype", ["?", "u2", "i8", "f2"])
def test_any_exact_format_takes_any_stack(name, dtype):
    values = (CUBE > 99 if dtype == "?" else CUBE).astype(dtype).reshape(12, 20, 3, 2)
    spacing = {
        "rows": (0.5, "mm"),
        "columns": (0.25, "mm"),
        "depth": (2.0, "mm"),
        "time": (3.0, "s"),
    }
    stack = Data(values, axes=("rows", "columns", "depth", "time"), spacing=spacing)
    write_stack(name, stack)
    found = read_stack(name)
    assert np.array_equal(found.pixels.swapaxes(2, 3) if name == "a.tif" else found.pixels, values)
    assert found.spacing == spacing or name[2:] in ("npy", "npz", "mat", "tif")
    assert found.spacing == spacing or (name, dtype) != ("a.tif", "u2")


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.mp4"])
def test_a_volume_becomes_a_film(name):
    stack = Data.of_tensor(np.moveaxis(FILM[:, :31, :, 2], 0, 2) / 255)
    assert "reduced to 8 bits" in save_losses(name, stack)[0]
    write_stack(name, stack)
    error = read_stack(name).pixels - 255 * stack.pixels[..., None]
    assert np.abs(error).mean() < (1.5 if name == "a.mp4" else 1e-6)
    with pytest.raises(InputError, match="one run of frames"):
        write_stack("b" + name, Data.of_tensor(CUBE.reshape(12, 20, 3, 2)))


def test_what_a_format_cannot_hold_is_refused():
    video = Data(np.moveaxis(FILM, 0, 2), axes=("rows", "columns", "time", "colour"))
    for name, message in (("a.png", "8 slices"), ("a.nii", "without colour"), ("a.xyz", "end the")):
        with pytest.raises(InputError, match=message):
            save_losses(name, video)
    with pytest.raises(InputError, match="write_stack"):
        write_image("a.tif", video)
    assert not list(Path().iterdir())


def test_a_stack_past_the_limit_is_refused_from_its_header():
    header = {"descr": "<f4", "fortran_order": False, "shape": (1000, 1000, 501)}
    np.lib.format.write_array_header_1_0(head := io.BytesIO(), header)
    Path("a.npy").write_bytes(head.getvalue())
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("x.npy", head.getvalue())
    volume = bytearray(nibabel.Nifti1Image(CUBE, np.eye(4)).to_bytes())
    struct.pack_into("=3h", volume, 42, 1000, 1000, 501)
    Path("a.nii.gz").write_bytes(gzip.compress(volume))
    scipy.io.savemat("a.mat", {"x": CUBE})
    small, large = (struct.pack("=3i", *shape) for shape in (CUBE.shape, header["shape"]))
    Path("a.mat").write_bytes(Path("a.mat").read_bytes().replace(small, large))
    for path in Path().iterdir():
        with pytest.raises(InputError, match="1000 × 1000 × 501 values, and the limit"):
            read_stack(path)


@pytest.mark.parametrize(
    "name", ["a.tif", "a.npy", "a.npz", "a.mat", "a.nii", "a.nii.gz", "a.gif", "a.mp4"]
)
def test_half_a_file_is_refused(name):
    write_stack(name, Data.of_tensor(CUBE))
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=f"Cannot open {name}"):
        read_stack(name)


def test_pickles_and_complex_numbers_are_refused():
    np.save("a.npy", np.array([[{}, {}]] * 2, object))
    scipy.io.savemat("a.mat", {"x": CUBE * 1j})
    for name, message in (("a.npy", "not plain real numbers"), ("a.mat", "complex")):
        with pytest.raises(InputError, match=message):
            read_stack(name)


def test_a_mask_is_one_slice_or_the_whole_in_any_format():
    tifffile.imwrite("in.tif", np.stack([PAGES] * 2), imagej=True, metadata={"axes": "TZYX"})
    stack, marked = read_stack("in.tif"), np.stack([PAGES > 200, PAGES < 50])
    whole = np.moveaxis(marked, (0, 1), (2, 3))
    Image.fromarray(marked[0, 0]).save("flat.png")
    np.save("flat.npy", marked[0, 0])
    np.save("as-the-file.npy", marked)
    scipy.io.savemat("as-the-stack.mat", {"m": whole * 1.0})
    tifffile.imwrite("pages.tif", marked.reshape(12, 12, 20) * np.uint8(3), metadata=None)
    nibabel.save(nibabel.Nifti1Image(whole[:, :, 0].astype(np.uint8), np.eye(4)), "volume.nii")
    expected = dict.fromkeys(("flat.png", "flat.npy"), whole[:, :, :1, :1])
    expected |= dict.fromkeys(("as-the-file.npy", "as-the-stack.mat", "pages.tif"), whole)
    for name, missing in (expected | {"volume.nii": whole[:, :, :1]}).items():
        assert np.array_equal(read_mask(name, stack), missing), name
    assert np.array_equal(
        read_mask("pages.tif", read_stack("in.tif", frame=7)), whole[:, :, 1, 1:2]
    )
    np.save("other.npy", CUBE[..., :5])
    with pytest.raises(InputError, match="is 12 × 20 × 5, but the data is 12 × 20 × 2 × 6"):
        read_mask("other.npy", stack)


@pytest.mark.parametrize("shape", [(8, 8, 1, 1), (1, 1, 8, 1), (8, 8, 8, 1), (8, 8, 8, 3)])
def test_a_mask_comes_back_as_it_was_saved(shape):
    np.save("in.npy", FILM[:, :8, :8])
    stack, missing = read_stack("in.npy", axes="time,rows,columns,colour"), RNG.random(shape) < 0.4
    for name in (f"a{mask_suffix(missing, stack)}", "b.mat"):
        write_mask(name, missing, of=stack)
        assert (read_mask(name, stack) == missing).all()
