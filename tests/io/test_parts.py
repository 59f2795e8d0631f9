"""A file's header and boxes can be read, and a file can be written part by part."""

import itertools
import tracemalloc
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.formats import lazy_arrays, stack_layout
from ctn_gui.io.formats.header import Header, placeholder
from ctn_gui.io.reading import ReadOptions, open_file, read
from ctn_gui.io.writing import write, write_parts

RNG, ALL = np.random.default_rng(0), slice(None)
VOLUME = Data(
    RNG.integers(-900, 900, (10, 12, 5, 4), np.int16), axes=("rows", "columns", "depth", "bands")
)
CLIP = Data(
    RNG.integers(0, 256, (16, 18, 7, 3), np.uint8), axes=("rows", "columns", "time", "colour")
)
PICTURE = Data(CLIP.pixels[:, :, 0], alpha=CLIP.pixels[:, :, 1, 0])
SAMPLES = {
    **dict.fromkeys(("a.npy", "a.tif", "a.nii", "a.nii.gz", "a.npz", "a.mat"), VOLUME),
    **dict.fromkeys(("a.mp4", "a.mkv", "a.webp", "frames"), CLIP),
    "alpha.tif": replace(CLIP, alpha=CLIP.pixels[..., 0]),
    "a.png": PICTURE,
}
STREAMED = "a.npy", "a.tif", "a.nii", "a.nii.gz", "a.mkv"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiles(header):
    """Return boxes that halve every axis but colour."""
    halves = [
        [ALL] if axis == "colour" or length == 1 else [slice(length // 2), slice(length // 2, None)]
        for axis, length in zip(header.axes, header.shape, strict=True)
    ]
    return list(itertools.product(*halves))


def part(data, box):
    alpha = None if data.alpha is None else data.alpha[box[: data.alpha.ndim]]
    return box, replace(data, pixels=data.pixels[box], alpha=alpha)


def assert_same_values(ours, theirs):
    assert ours.pixels.dtype == theirs.pixels.dtype and np.array_equal(ours.pixels, theirs.pixels)
    assert np.array_equal(ours.alpha, theirs.alpha)


@pytest.mark.parametrize("name", SAMPLES)
def test_boxes_in_any_order_are_those_of_the_whole(name):
    write(name, SAMPLES[name])
    whole = read(name)
    with open_file(name) as reader:
        header = reader.header
        assert (header.shape, header.dtype) == (whole.pixels.shape, whole.pixels.dtype)
        assert (header.axes, header.template.spacing) == (whole.axes, whole.spacing)
        origin = dict(header.template.origin)
        held = (
            origin.pop("file_path").read_bytes()
            if name[-3:] in ("mp4", "mkv")
            else header.template.encoded
        )
        assert origin == whole.origin and held == whole.encoded
        for box in tiles(header)[::-1]:
            assert_same_values(reader.read(box), part(whole, box)[1])
        assert_same_values(reader.read(), whole)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("from_own_format", [False, True])
def test_parts_in_any_order_make_the_same_file(name, from_own_format):
    data, options = SAMPLES[name], {"quality": 100}
    if from_own_format:
        write(name, data, **options)
        data = read(name)
        data = data.with_pixels(data.pixels[::-1])
    header, boxes = Header.of(data), tiles(Header.of(data))
    np.random.default_rng(1).shuffle(boxes)
    write(f"whole-{name}", data, **options)
    write_parts(f"parts-{name}", header, (part(data, box) for box in boxes), **options)
    ours, theirs = read(f"parts-{name}"), read(f"whole-{name}")
    assert_same_values(ours, theirs)
    assert (
        np.array_equal(ours.pixels.squeeze(), data.pixels.squeeze())
        and ours.origin == theirs.origin
    )


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("run_bytes", [2, 20, 100, 700])
def test_runs_of_any_length_cover_a_box(monkeypatch, order, run_bytes):
    monkeypatch.setattr(lazy_arrays, "_RUN_BYTES", run_bytes)
    np.save("a.npy", VOLUME.pixels.astype(">i2", order=order))
    with open_file("a.npy") as reader:
        parts = ((box, reader.read(box)) for box in tiles(reader.header))
        write_parts("b.npy", reader.header, parts)
    assert np.array_equal(np.load("b.npy"), VOLUME.pixels)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])  # as ImageJ's pages, and as plain ones
@pytest.mark.parametrize("shape", [(7, 1, 5), (1, 7, 5), (1, 1, 5)])
def test_tiff_pages_of_one_row_or_column_keep_their_shape(dtype, shape):
    values = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    write("a.tif", Data(values, axes=("rows", "columns", "depth")))
    write("b.tif", read("a.tif"))
    assert np.array_equal(read("b.tif").pixels, values)


def test_a_box_follows_renamed_axes_and_has_its_own_labels():
    pages = VOLUME.pixels[..., 0].transpose(2, 0, 1).astype(np.uint16)
    tifffile.imwrite("a.tif", pages, imagej=True, metadata={"axes": "ZYX", "Labels": list("abcde")})
    with open_file("a.tif", ReadOptions(axes=("time", "columns", "rows"))) as reader:
        found = reader.read((slice(2, 5), ALL, slice(1, 3)))
    assert np.array_equal(found.pixels, pages.T[2:5, :, 1:3])
    assert found.labels == {"time": ("b", "c")}


@pytest.mark.parametrize("name", STREAMED)
def test_a_stack_over_the_limit_is_copied_in_little_memory(monkeypatch, name):
    monkeypatch.setattr(lazy_arrays, "_RUN_BYTES", 1 << 18)
    shape, axes = (96, 128, 200, 3), CLIP.axes
    if name != "a.mkv":
        shape, axes = (128, 128, 400), ("rows", "columns", "depth")
    slabs = [(ALL, ALL, slice(start, start + 8)) for start in range(0, shape[2], 8)]

    def generated():
        for box in slabs:
            values = np.full((*shape[:2], 8, *shape[3:]), box[2].start // 8, np.uint8)
            yield box, Data(values, axes=axes)

    header = Header(Data(placeholder(shape, np.dtype(np.uint8)), axes=axes))
    write_parts(name, header, generated(), quality=100)
    monkeypatch.setattr(stack_layout, "MAX_STACK_VALUES", 10**6)
    with pytest.raises(InputError, match="the limit"):
        read(name)
    tracemalloc.start()
    try:
        with open_file(name) as reader:
            parts = ((box, reader.read(box)) for box in slabs)
            inverted = ((box, each.with_pixels(~each.pixels)) for box, each in parts)
            write_parts(f"copy-{name}", reader.header, inverted)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < np.prod(shape) / 2
    with open_file(f"copy-{name}") as reader:
        assert (reader.read(slabs[20]).pixels == 255 - 20).all()


def test_a_video_that_changes_only_in_a_late_part_keeps_its_earlier_frames():
    write("a.mkv", CLIP, quality=100)
    with open_file("a.mkv") as reader:
        early, late = (ALL, ALL, slice(5)), (ALL, ALL, slice(5, 7))
        changed = reader.read(late)
        changed.pixels[:4, :4, 1] = 7
        write_parts("b.mkv", reader.header, [(early, reader.read(early)), (late, changed)])
    expected = CLIP.pixels.copy()
    expected[:4, :4, 6] = 7
    assert np.array_equal(read("b.mkv").pixels, expected)


def test_parts_whose_values_need_converting_are_saved_as_the_whole_is():
    volume = nibabel.Nifti1Image(VOLUME.pixels, np.eye(4))
    volume.header.set_slope_inter(0.5, 3)
    nibabel.save(volume, "a.nii")
    with open_file("a.nii") as reader:
        write_parts("a.npy", reader.header, ((b, reader.read(b)) for b in tiles(reader.header)))
    assert np.array_equal(np.load("a.npy"), VOLUME.pixels * 0.5 + 3)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_appears_only_when_it_is_whole(name):
    data = SAMPLES[name]
    header, boxes = Header.of(data), tiles(Header.of(data))

    def stopped():
        for box in boxes[:-1]:
            yield part(data, box)
            assert not Path(name).exists()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_parts(name, header, stopped())
    for chosen, message in ((boxes[1:], "leave out"), ([*boxes, boxes[0]], "overlap")):
        with pytest.raises(InputError, match=message):
            write_parts(name, header, (part(data, box) for box in chosen))
    with pytest.raises(InputError, match="the header's type"):
        write_parts(name, header, [((), replace(data, pixels=data.pixels.astype(float)))])
    assert not list(Path().iterdir())


def test_a_wrong_checksum_stops_a_copy_in_parts():
    write("a.nii.gz", VOLUME)
    content = bytearray(Path("a.nii.gz").read_bytes())
    content[-6] ^= 1
    Path("a.nii.gz").write_bytes(content)
    with open_file("a.nii.gz") as reader, pytest.raises(InputError, match="checksum"):
        write_parts("b.nii", reader.header, ((b, reader.read(b)) for b in tiles(reader.header)))
    assert not Path("b.nii").exists()


@pytest.mark.parametrize(
    "box", [(slice(3, 3),), (slice(0, 8, 2),), (ALL, ALL, ALL, slice(1)), (ALL,) * 5]
)
def test_a_box_that_does_not_fit_is_refused(box):
    write("a.tif", CLIP)
    with open_file("a.tif") as reader, pytest.raises(ValueError, match="box"):
        reader.read(box)
