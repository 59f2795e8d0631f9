"""A file too large for memory is restored part by part, as well as it would be whole."""

import gzip
import io
import threading
import tracemalloc
from dataclasses import replace
from pathlib import Path

import av
import nibabel
import numpy as np
import pytest
import tifffile

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import NO_NOISE, Watcher
from ctn_gui.engine.batch import files, planning
from ctn_gui.engine.large import parts, regions, restoring, sampling, solving
from ctn_gui.io.formats import lazy_arrays, seekable_gzip, stack_layout
from ctn_gui.io.formats.tiff import tiff_stack
from ctn_gui.io.masks import large_masks
from ctn_gui.io.reading import open_file, read
from ctn_gui.io.writing import write
from ctn_gui.tensor.cluster import Cluster

ALL, QUICK = slice(None), {"algorithm": "smoothing"}
ROWS, COLUMNS, SLICES = np.ogrid[:40, :48, :60]
CLEAN = (2000 + 900 * np.sin(ROWS / 9 + SLICES / 11) * np.cos(COLUMNS / 10)).astype(np.uint16)
AXES = "rows", "columns", "depth"
DEAD = np.zeros(CLEAN.shape[:2], bool)
DEAD[[0, 20, 35], [5, 47, 9]] = True


@pytest.fixture(autouse=True)
def small_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parts, "MOST_VALUES", 40 * 48 * 16)
    monkeypatch.setattr(restoring, "_SLAB_VALUES", 40 * 48 * 5)
    monkeypatch.setattr(sampling, "_BOXES", 2)


@pytest.fixture
def runs(monkeypatch):
    """The task and the method of each run."""
    found, run = [], solving.run

    def recording(tasks, method, watcher):
        found.append((tasks[0], method))
        return run(tasks, method, watcher)

    monkeypatch.setattr(solving, "run", recording)
    return found


class StopAt(Watcher):
    def __init__(self, phase):
        self.phase, self.seen = phase, []

    def advance(self, progress, phase):
        self.seen.append((progress, phase))

    def proceed(self):
        return not any(self.phase in phase for _, phase in self.seen)


def save_damaged(name, missing=DEAD[..., None]):
    write(name, Data(np.where(missing, np.uint16(60000), CLEAN), axes=AXES))


def left_behind():
    return [each.name for each in Path().iterdir() if each.name.startswith(".")]


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.tif", "b.tif"), ("a.npy", "b.tif"), ("a.nii", "b.npy"), ("a.nii.gz", "b.nii.gz")],
)
def test_dead_pixels_are_filled_from_their_surroundings_alone(runs, source, target):
    save_damaged(source)
    watcher = StopAt("never")
    ctn_gui.restore_file(source, target, DEAD, watcher=watcher, **QUICK)
    restored = read(target).pixels
    assert np.array_equal(restored[~DEAD], CLEAN[~DEAD])
    assert np.abs(restored[DEAD] - CLEAN[DEAD].astype(int)).max() < 90
    assert len(runs) > 1 and sum(task.pixels.size for task, _ in runs) < CLEAN.size / 2
    assert len({(task.measured.low, task.measured.span) for task, _ in runs}) == 1
    progress = [share for share, _ in watcher.seen]
    assert progress == sorted(progress) and 0 < progress[len(progress) // 2] < 1
    assert not left_behind()


def test_each_speck_is_restored_once_in_a_cell_that_suits_its_size():
    damaged = np.pad(DEAD, ((0, 40), (0, 40)))
    damaged[60:63, 70:72] = True
    found, times = regions.find_regions(damaged, 32), np.zeros(damaged.shape, int)
    for region in found:
        np.add.at(times, region.index, region.own)
    assert np.array_equal(times, damaged)
    assert [region.own.shape for region in found] == [(16, 16), (12, 12)]


def test_parts_fade_into_each_other(monkeypatch):
    def numbered(tasks, method, watcher, count=iter(range(1000, 9000, 1000))):  # noqa: B008
        (result,) = run(tasks, method, watcher)
        return [replace(result, pixels=np.full_like(result.pixels, next(count)))]

    run = solving.run
    monkeypatch.setattr(solving, "run", numbered)
    save_damaged("a.tif")
    ctn_gui.restore_file("a.tif", "b.tif", DEAD, **QUICK)
    steps = np.diff(read("b.tif").pixels[20, 47].astype(int))
    assert steps.min() == 0 and 0 < steps.max() <= 200 and steps.sum() >= 3000


def test_a_mask_holds_for_its_frames_and_other_parts_are_not_run(runs):
    hole = np.zeros(CLEAN.shape, bool)
    hole[10:16, 10:16, 2:5] = True
    save_damaged("a.tif", hole)
    write("m.png", Data(hole[..., 2:3] * np.uint8(255)))
    flags = "--mask", "m.png", "--mask-frames", "3-5", "--algorithm", "smoothing", "--quiet"
    assert main(["restore", "a.tif", "-o", "b.tif", *flags]) == 0
    restored = read("b.tif").pixels
    assert np.array_equal(restored[~hole], CLEAN[~hole]) and restored.max() < 3000
    assert len(runs) == 1
    with pytest.raises(InputError, match="60 frames"):
        ctn_gui.restore_file("a.tif", "c.tif", {range(50, 61): DEAD})


def test_a_large_mask_is_read_in_boxes_and_turned_onto_the_grid(monkeypatch):
    monkeypatch.setattr(large_masks, "_MOST_AT_ONCE", 10_000)
    hole = np.zeros(CLEAN.shape, bool)
    hole[3:8, 30:34, 40:43] = True
    volume = nibabel.Nifti1Image(np.where(hole, np.uint16(60000), CLEAN), np.eye(4))
    labels = nibabel.Nifti1Image(np.where(hole, 2, -1).astype(np.int8), np.eye(4))
    nibabel.save(volume, "a.nii")
    nibabel.save(labels.as_reoriented([[2, -1], [0, 1], [1, -1]]), "m.nii.gz")
    with large_masks.open_mask(Path("m.nii.gz"), read("a.nii")) as mask:
        box = slice(1, 9), slice(25, 40), slice(39, 60)
        assert np.array_equal(mask.part(box), hole[box])
    ctn_gui.restore_file("a.nii", "b.nii", "m.nii.gz", **QUICK)
    restored = read("b.nii").pixels
    assert np.array_equal(restored[~hole], CLEAN[~hole]) and restored.max() < 3000


def test_nan_is_filled_even_where_a_whole_part_is_missing():
    values = CLEAN.astype(np.float32)
    values[5, 5, 3] = values[..., 20:45] = np.nan
    write("a.tif", Data(values, axes=AXES))
    notices = ctn_gui.restore_file("a.tif", "b.tif", **QUICK)
    restored = read("b.tif").pixels
    assert np.isfinite(restored).all() and abs(restored[5, 5, 3] - CLEAN[5, 5, 3]) < 50
    assert any("median" in each for each in notices)
    with pytest.raises(InputError, match="Nothing to restore"):
        ctn_gui.restore_file("b.tif", "c.tif", **QUICK)
    assert not Path("c.tif").exists() and not left_behind()


def test_the_noise_and_the_method_are_settled_once(runs):
    noisy = np.random.default_rng(0).normal(CLEAN, 80).astype(np.uint16)
    write("a.tif", Data(noisy, axes=AXES))
    notices = ctn_gui.restore_file("a.tif", "b.tif", DEAD, sigma="auto", effort="fast")
    assert np.std(read("b.tif").pixels - CLEAN.astype(float)) < 25
    (model,) = {task.measured.noise for task, _ in runs if task.sigma}
    assert model.deviation == pytest.approx(80, rel=0.1)
    fills = [method.algorithm for task, method in runs if not task.sigma]
    assert len(set(fills[-4:])) == 1 and fills[-1] != "auto" and "on a sample" in notices[-1]


def test_a_stopped_run_resumes_but_only_with_the_same_input_and_settings(runs):
    save_damaged("a.tif")
    ctn_gui.restore_file("a.tif", "whole.tif", DEAD, **QUICK)
    count = len(runs)
    with pytest.raises(InputError, match="stopped"):
        ctn_gui.restore_file("a.tif", "b.tif", DEAD, watcher=StopAt("part 3"), **QUICK)
    assert not Path("b.tif").exists()
    others = ("mask", ~DEAD, {}), ("method", DEAD, {"seed": 1}), ("setting", DEAD, {"sigma": 3})
    for what, mask, options in others:
        with pytest.raises(InputError, match=f"had another {what}"):
            ctn_gui.restore_file("a.tif", "b.tif", mask, **QUICK, **options)
    with pytest.raises(InputError, match="had another input"):
        ctn_gui.restore_file("whole.tif", "b.tif", DEAD, **QUICK)
    assert "An unfinished run is resumed." in ctn_gui.restore_file("a.tif", "b.tif", DEAD, **QUICK)
    assert Path("b.tif").read_bytes() == Path("whole.tif").read_bytes()
    assert len(runs) == 2 * count and not left_behind()


def test_processes_share_the_parts_of_one_volume(runs):
    save_damaged("a.tif")
    ctn_gui.restore_file("a.tif", "alone.tif", DEAD, **QUICK)
    count, barrier, turn = len(runs), threading.Barrier(2, timeout=60), threading.Lock()

    class TakingTurns(Cluster):
        def total(self, counts):
            turn.release()
            barrier.wait()
            turn.acquire()
            return counts

    def work(rank):
        with turn:
            list(files.run(repairs, settings, watchers[rank], cluster=TakingTurns(rank, 2)))

    method = files.Method("smoothing")
    settings = files.Settings(stack_method=method, marks=lambda data: DEAD[..., None])
    repairs, watchers = planning.plan(["a.tif"], "b.tif"), [StopAt("never"), StopAt("never")]
    assert files.can_be_shared(repairs[0], settings)
    (other := threading.Thread(target=work, args=[1])).start()
    work(0)
    other.join()
    assert Path("b.tif").read_bytes() == Path("alone.tif").read_bytes() and len(runs) == 2 * count
    assert all(any("part 2" in phase for _, phase in each.seen) for each in watchers)


def test_memory_does_not_grow_with_the_length(monkeypatch):
    monkeypatch.setattr(lazy_arrays, "_RUN_BYTES", 1 << 16)
    monkeypatch.setattr(parts, "MOST_VALUES", 1 << 17)
    peaks = []
    for repeats in (2, 2, 12):  # the first run imports
        np.save("a.npy", np.tile(CLEAN, repeats).transpose(2, 0, 1).copy())
        tracemalloc.start()
        options = {"axes": "depth,rows,columns", "overwrite": True, **QUICK}
        ctn_gui.restore_file("a.npy", "b.npy", DEAD, **options)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def save_clip(name, codec, rotation=0, **options):
    """Save 40 frames of 96 × 160 with sound, and a key frame in every ten."""
    texture = (
        np.random.default_rng(0).integers(40, 200, (24, 60, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    with av.open(name, "w") as container:
        track = container.add_stream(codec, 25, options={"g": "10", **options})
        track.width, track.height, track.pix_fmt = 160, 96, "yuv420p"
        track.set_display_rotation(rotation)
        sound = container.add_stream("aac", 8000, layout="mono")
        for number in range(40):
            picture = np.ascontiguousarray(texture[:, number : number + 160])
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8192), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*track.encode(), *sound.encode(silence), *sound.encode()])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"x264-params": "open-gop=1"}),
        ("a.mkv", "mpeg2video", {"bf": "2"}),
        ("a.avi", "mpeg4", {"bf": "2"}),
    ],
)
def test_a_video_gives_the_same_box_wherever_the_last_one_was(name, codec, options):
    save_clip(name, codec, 90, **options)
    whole = read(name).pixels
    with open_file(name) as reader:
        for start in (33, 3, 21, 19, 38, 0):
            box = slice(50, 70), slice(49, 60), slice(start, start + 2)
            assert np.array_equal(reader.read(box).pixels, whole[box])


def test_a_video_is_saved_as_a_whole_file_save_would_save_it(monkeypatch):
    monkeypatch.setattr(parts, "MOST_VALUES", 90 * 90 * 3 * 16)
    save_clip("a.mp4", "libx264", 90, qp="0")
    logo, before = np.zeros((160, 96), bool), read("a.mp4")
    logo[100:108, 60:66] = True
    pasted, paste = before.pixels.copy(), restoring._Run._paste

    def recording(self, patches, box, onto):
        paste(self, patches, box, onto)
        pasted[box] = onto

    monkeypatch.setattr(restoring._Run, "_paste", recording)
    ctn_gui.restore_file("a.mp4", "b.mp4", {range(5, 30): logo}, **QUICK)
    changed = (pasted != before.pixels).any(axis=3)
    assert np.array_equal(changed.any(axis=2), logo)
    assert np.flatnonzero(changed.any(axis=(0, 1))).tolist() == list(range(5, 30))
    write("whole.mp4", before.with_pixels(pasted))
    assert Path("b.mp4").read_bytes() == Path("whole.mp4").read_bytes()
    assert "sound" in read("b.mp4").origin["stack"]["own"] and not left_behind()


def test_a_video_with_frames_that_cannot_be_decoded_is_refused_as_it_is_whole(monkeypatch):
    monkeypatch.setattr(solving, "_LEAST_MARGIN", 2)  # so that only the writer comes to the end
    save_clip("a.mkv", "libx264", bf="0", preset="ultrafast")
    with av.open("a.mkv") as source, av.open("cut.mkv", "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        for packet in [each for each in source.demux(video=0) if each.size][7:]:
            packet.stream = track
            target.mux(packet)
    logo = np.pad(np.ones((6, 6), bool), ((40, 50), (40, 114)))
    with pytest.raises(InputError, match="only 30 of the original's 33 frames"):
        ctn_gui.restore_file("cut.mkv", "b.mkv", {range(5, 7): logo}, algorithm="motion")
    assert not Path("b.mkv").exists() and not left_behind()


def test_a_video_in_which_nothing_is_found_is_not_coded_again(monkeypatch):
    monkeypatch.setattr(parts, "MOST_VALUES", 96 * 160 * 3 * 24)
    save_clip("a.mp4", "libx264", preset="ultrafast")
    monkeypatch.setattr(solving.PartSolver, "sigma", 0.0)
    assert NO_NOISE in ctn_gui.restore_file("a.mp4", "b.mp4", sigma="auto", **QUICK)
    assert np.array_equal(read("b.mp4").pixels, read("a.mp4").pixels)


def test_the_noise_of_a_mostly_empty_volume_is_found():
    values = np.zeros_like(CLEAN)
    values[..., 2:10] = np.random.default_rng(0).normal(CLEAN[..., 2:10], 80)
    write("a.tif", Data(values, axes=AXES))
    ctn_gui.restore_file("a.tif", "b.tif", sigma="auto", effort="fast")
    restored = read("b.tif").pixels
    assert np.std(restored[..., 2:10] - CLEAN[..., 2:10].astype(float)) < 40
    assert not restored[..., 10:].any()


def test_counts_become_a_video_with_one_black_and_white():
    save_damaged("a.tif")
    ctn_gui.restore_file("a.tif", "b.mkv", DEAD, quality=100, **QUICK)
    grey = read("b.mkv").pixels[..., 0]
    unclipped = ~DEAD[..., None] & (grey > 0) & (grey < 255)
    line = np.polynomial.Polynomial.fit(CLEAN[unclipped], grey[unclipped], 1)
    assert unclipped.mean() > 0.9 and np.abs(line(CLEAN) - grey)[unclipped].max() < 0.6


@pytest.mark.parametrize("imagej", [False, True])
def test_a_tiff_past_4_gib_is_bigtiff_or_as_imagej_writes_it(monkeypatch, imagej):
    pages = CLEAN.transpose(2, 0, 1)
    tifffile.imwrite("a.tif", pages, imagej=imagej, metadata={"axes": "ZYX"}, byteorder=">")
    monkeypatch.setattr(tiff_stack, "_MOST_CLASSIC_BYTES", 1000)
    write("b.tif", read("a.tif"))
    with tifffile.TiffFile("b.tif") as saved:
        assert (saved.is_bigtiff, len(saved.pages)) == ((False, 1) if imagej else (True, 60))
        assert np.array_equal(saved.asarray(), pages)


def test_gzip_is_read_at_any_position(monkeypatch):
    monkeypatch.setattr(seekable_gzip, "_FIRST_SPACING", 500)
    monkeypatch.setattr(seekable_gzip, "_MOST_CHECKPOINTS", 8)
    content = CLEAN.tobytes()
    members = gzip.compress(content[:999]) + gzip.compress(content[999:])
    stream = seekable_gzip.SeekableGzip(io.BytesIO(members + b"\0\0"))
    for start in [*range(0, len(content), 7001), 900, 150_000, 5, len(content) - 9]:
        assert stream.seek(start) == start and stream.read(700) == content[start : start + 700]


def test_what_cannot_go_in_parts_is_refused_from_the_header(monkeypatch):
    save_damaged("a.npy")
    monkeypatch.setattr(files, "MAX_STACK_VALUES", 50_000)
    monkeypatch.setattr(lazy_arrays.RawArray, "__getitem__", None)
    for target, message in (("a.npy", "cannot replace it"), ("b.mat", "must be saved as")):
        with pytest.raises(InputError, match=message):
            ctn_gui.restore_file("a.npy", target, DEAD, overwrite=True)
    monkeypatch.setattr(stack_layout, "MAX_FILE_SLICES", 59)
    with pytest.raises(InputError, match="59 frames or slices"):
        ctn_gui.restore_file("a.npy", "b.npy", DEAD)
