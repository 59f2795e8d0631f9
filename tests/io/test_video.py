"""A video comes back as it went in. PyAV makes each input and reads each output."""

import io
import struct
import zlib
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Document
from ctn_gui.document.model.document import Image as OpenImage
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.io.compressed import Member
from ctn_gui.io.metadata.location import has_location
from ctn_gui.io.reading import read_stack
from ctn_gui.io.writing import save_losses, write_stack

Y, X = np.mgrid[0:1:32j, 0:1:48j]
RGBA = np.stack([np.dstack([X, Y, X * Y * t / 4, X]) * 255 for t in range(4)]).astype(np.uint8)
BOX, PAINT = np.s_[8:16, 8:16], (0.25, 0.75, 0.5)
FILM_AXES = ("rows", "columns", "time", "colour")
QUIET_X265 = {"x265-params": "log-level=none"}
HDR10 = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)"
Flags, Disposition = av.codec.context.Flags, av.stream.Disposition


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames_of(samples=RGBA, pixels="yuv420p", **conversion):
    packed = (av.VideoFrame.from_ndarray(np.ascontiguousarray(each), "rgba") for each in samples)
    return [frame.reformat(format=pixels, **conversion) for frame in packed]


@contextmanager
def making(path, codec="libx264", pixels="yuv420p", options=(), frames=None, times=None, **muxing):
    """Yield the file and its video track to add to. The frames are written afterwards."""
    frames = frames or frames_of(pixels=pixels)
    with av.open(path, "w", options=muxing) as file:
        track = file.add_stream(codec, 25, dict(options), pix_fmt=pixels)
        track.width, track.height = frames[0].width, frames[0].height
        if times:
            track.time_base = track.codec_context.time_base = Fraction(1, 90_000)
        yield file, track
        for number, frame in enumerate(frames):
            frame.pts = times[number] if times else number
            file.mux(track.encode(frame))
        file.mux(track.encode())


def make(path, *arguments, **named):
    with making(path, *arguments, **named):
        return path


def filtered(frames, name, arguments):
    graph = av.filter.Graph()
    source = graph.add_buffer(template=frames[0], time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    return [graph.push(frame) or graph.pull() for frame in frames]


def interlaced(path, order="tff", codec="libx264", options=(), samples=RGBA):
    frames = filtered(frames_of(samples), "setfield", order)
    with making(path, codec, options=options, frames=frames) as (_, track):
        track.codec_context.flags |= Flags.interlaced_dct | Flags.interlaced_me
    return path


def add_tone(file, codec="aac", **tags):
    """Add a sound track, and return it with its packets."""
    track = file.add_stream(codec, 48_000, layout="mono")
    track.metadata.update(tags)
    tone = av.AudioFrame.from_ndarray(np.sin(np.arange(7680, dtype="f4"))[None], "flt", "mono")
    tone.sample_rate, tone.pts = 48_000, 0
    return track, lambda: [*track.encode(tone), *track.encode()]


def packet_for(track, content):
    packet = av.Packet(content)
    packet.stream, packet.time_base = track, Fraction(1, 25)
    packet.pts, packet.dts, packet.duration = 0, 0, 2
    return packet


def jpeg():
    Image.fromarray(RGBA[0, ..., :3]).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def painted(stack):
    """Return the stack with a box painted in its second frame."""
    pixels = stack.pixels.copy()
    pixels[(*BOX, 1)] = np.multiply(PAINT, np.iinfo(pixels.dtype).max)
    return stack.with_pixels(pixels)


def repair(source, target=None, **options):
    """Save a painted copy, and return its losses apart from that of a lossy codec."""
    stack, target = painted(read_stack(source)), target or source.replace("in.", "out.")
    losses = save_losses(target, stack, **options)
    write_stack(target, stack, overwrite=True, **options)
    return [loss for loss in losses if "is lossy" not in loss]


def decoded(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


def planes_of(frame):
    """Return each plane as rows × columns × bytes."""
    form = frame.format
    size = -(-form.components[0].bits // 8) if form.is_planar else form.padded_bits_per_pixel // 8
    rows = (np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes)
    return [
        (each[::-1] if plane.line_size < 0 else each)[:, : plane.width * size].reshape(
            plane.height, plane.width, size
        )
        for each, plane in zip(rows, frame.planes, strict=True)
    ]


def coding(path):
    with av.open(path) as file:
        context = file.streams.video[0].codec_context
        names = "pix_fmt color_range colorspace color_primaries color_trc field_order codec_tag"
        return [context.codec.canonical_name, *(getattr(context, name) for name in names.split())]


def packets_of(path, index):
    with av.open(path) as file:
        packets = file.demux(file.streams[index])
        return [(p.pts and p.pts * p.time_base, bytes(p)) for p in packets if p.size]


def tracks_of(path):
    names = "language", "title", "name", "filename", "timecode", "reel_name"
    with av.open(path) as file:
        return [
            (each.type, each.disposition, [each.metadata.get(name) for name in names])
            for each in file.streams
        ]


LOSSLESS = [
    *(("mkv", "ffv1", each, {}) for each in ("yuv420p", "yuv422p10le", "yuv444p12le", "yuv411p")),
    *(("mkv", "ffv1", each, {}) for each in ("gray", "gray16le", "gbrp10le", "yuva420p", "bgra")),
    ("mp4", "libx264", "yuv420p", {"qp": "0"}),
    ("mp4", "libx264", "yuvj420p", {"qp": "0"}),
    ("mov", "libx264", "yuv422p10le", {"qp": "0"}),
    ("mp4", "libx264rgb", "rgb24", {"qp": "0"}),
    ("mp4", "libx265", "yuv420p", {"x265-params": "lossless=1:log-level=none"}),
    ("webm", "libvpx-vp9", "yuv420p", {"lossless": "1"}),
    ("mov", "qtrle", "argb", {}),
    ("mov", "png", "rgb48be", {}),
    ("mov", "v210", "yuv422p10le", {}),
    ("avi", "rawvideo", "bgr24", {}),
    ("avi", "utvideo", "yuv422p", {}),
]


@pytest.mark.parametrize(("suffix", "codec", "pixels", "options"), LOSSLESS)
def test_a_lossless_codec_gives_untouched_samples_back_bit_for_bit(suffix, codec, pixels, options):
    samples = RGBA[:, :31, :47] if codec == "ffv1" else RGBA
    source = make(f"in.{suffix}", codec, pixels, options, frames_of(samples, pixels))
    stack = painted(read_stack(source))
    target = f"out.{suffix}"
    assert save_losses(target, stack) == []
    write_stack(target, stack)
    assert coding(target) == coding(source)
    for number, (old, new) in enumerate(zip(decoded(source), decoded(target), strict=True)):
        for index, (before, after) in enumerate(zip(planes_of(old), planes_of(new), strict=True)):
            differs = (before != after).any(axis=2)
            if number == 1 and index < 3:
                down, across = (round(samples.shape[a + 1] / before.shape[a]) for a in (0, 1))
                differs[8 // down : 16 // down, 8 // across : 16 // across] = False
            assert not differs.any()
    saved = read_stack(target)
    middle = saved.pixels[12, 12, 1] / np.iinfo(saved.pixels.dtype).max
    paint = np.dot(PAINT, (0.299, 0.587, 0.114)) if "gray" in pixels else PAINT
    assert np.abs(middle - paint).max() < 0.05
    assert np.array_equal(saved.alpha, stack.alpha)


@pytest.mark.parametrize(
    ("suffix", "codec", "pixels", "options"),
    [
        ("mp4", "libx264", "yuv444p", {}),
        ("mkv", "libx265", "yuv422p12le", QUIET_X265),
        ("mp4", "libsvtav1", "yuv420p10le", {}),
        ("webm", "libvpx", "yuv420p", {}),
        ("avi", "mpeg4", "yuv420p", {}),
        ("avi", "libx264", "yuv420p", {}),
        ("mkv", "mpeg2video", "yuv422p", {}),
    ],
)
def test_a_lossy_codec_is_kept(suffix, codec, pixels, options):
    frames = frames_of(np.tile(RGBA, (1, 2, 2, 1)), pixels)
    source = make(f"in.{suffix}", codec, pixels, options, frames)
    assert repair(source) == []
    assert coding(f"out.{suffix}")[:2] == coding(source)[:2]
    saved, wanted = read_stack(f"out.{suffix}").pixels, painted(read_stack(source)).pixels
    assert np.abs(saved.astype(int) - wanted).mean() < 0.008 * np.iinfo(saved.dtype).max


@pytest.mark.parametrize(("codec", "pixels"), [("prores", "yuv422p10le"), ("mjpeg", "yuvj420p")])
def test_independent_frames_that_did_not_change_are_copied(codec, pixels):
    repair(make("in.mov", codec, pixels))
    same = map(tuple.__eq__, packets_of("in.mov", 0), packets_of("out.mov", 0))
    assert list(same) == [True, False, True, True]


def test_another_codec_keeps_the_place_of_the_chroma_samples():
    stripes = np.tile(RGBA[:, ::4, ::4], (1, 4, 4, 1))
    stack = read_stack(make("in.mp4", frames=frames_of(stripes)))
    write_stack("out.webm", stack, quality=100)
    assert np.array_equal(read_stack("out.webm").pixels, stack.pixels)


def test_a_video_without_changes_is_copied():
    write_stack("out.mp4", read_stack(make("in.mp4")))
    assert packets_of("out.mp4", 0) == packets_of("in.mp4", 0)


# A display matrix's a, b, c and d, and the filters with which the ffmpeg program shows it.
@pytest.mark.parametrize(
    ("signs", "shown_by"),
    [
        ((1, 0, 0, 1), ("null", "")),
        ((-1, 0, 0, 1), ("hflip", "")),
        ((1, 0, 0, -1), ("vflip", "")),
        ((-1, 0, 0, -1), ("rotate", "PI:bilinear=0")),
        ((0, 1, -1, 0), ("transpose", "clock")),
        ((0, -1, 1, 0), ("transpose", "cclock")),
        ((0, 1, 1, 0), ("transpose", "cclock_flip")),
        ((0, -1, -1, 0), ("transpose", "clock_flip")),
    ],
)
def test_each_display_matrix_is_shown_as_ffmpeg_shows_it_and_kept(signs, shown_by):
    a, b, c, d = (sign << 16 for sign in signs)
    with making("in.mp4", "libx264rgb", "rgb24", {"qp": "0"}) as (_, track):
        track.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
    shown = [each.to_ndarray() for each in filtered(frames_of(pixels="rgb24"), *shown_by)]
    assert np.array_equal((stack := read_stack("in.mp4")).pixels, np.stack(shown, axis=2))
    assert repair("in.mp4") == []
    assert np.array_equal(read_stack("out.mp4").pixels, painted(stack).pixels)
    assert decoded("out.mp4")[0].width == 48


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("in.mov", "prores_ks", "yuva444p10le"), ("in.webm", "libvpx-vp9", "yuva420p")],
)
def test_alpha_is_kept_also_in_place(name, codec, pixels):
    before = read_stack(make(name, codec, pixels, {"lossless": "1"} if "vp9" in codec else {}))
    white = np.iinfo(before.alpha.dtype).max
    assert np.abs(before.alpha[..., 1] / white - X).max() < 0.01
    repair(name, name)
    assert np.array_equal(read_stack(name).alpha, before.alpha)
    write_stack("opaque" + name[2:], before.made_opaque())
    assert read_stack("opaque" + name[2:]).alpha.min() > 0.999 * white


@pytest.mark.parametrize(
    ("name", "order", "codec"),
    [("in.mp4", "tff", "libx264"), ("in.mp4", "bff", "libx264"), ("in.mkv", "bff", "mpeg2video")],
)
def test_the_field_order_is_kept(name, order, codec):
    target = "out" + name[2:]
    assert repair(interlaced(name, order, codec)) == []
    assert all(frame.interlaced_frame for frame in decoded(target))
    with av.open(target) as file:
        assert file.streams.video[0].field_order == {"tff": 2, "bff": 3}[order]
    assert read_stack(name).origin["field_axis"] == 0


def test_a_change_to_one_field_leaves_the_colour_of_the_other():
    stack = read_stack(interlaced("in.mp4", options={"qp": "0"}))
    pixels = stack.pixels.copy()
    pixels[0::2] = (200, 30, 30)
    write_stack("out.mp4", stack.with_pixels(pixels))
    saved = read_stack("out.mp4").pixels
    assert np.array_equal(saved[1::2], stack.pixels[1::2])
    assert np.abs(saved[0::2].astype(int) - (200, 30, 30)).max() <= 2


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("in.mp4", "libx265", f"log-level=none:cutree=0:master-display={HDR10}:max-cll=854,253"),
        ("in.mkv", "libx264", f"mastering-display={HDR10}:cll=854,253"),
    ],
)
def test_hdr10_metadata_is_kept(name, codec, options):
    """Without cutree=0, x265 corrupts memory at this width, also when the video is saved."""
    with making(name, codec, "yuv420p10le", {f"{codec[3:]}-params": options}) as (_, track):
        track.colorspace, track.color_primaries, track.color_trc = 9, 9, 16
    target = "out" + name[2:]
    assert repair(name) == []
    old, new = (decoded(each)[0].side_data for each in (name, target))
    assert bytes(new["MASTERING_DISPLAY_METADATA"]) == bytes(old["MASTERING_DISPLAY_METADATA"])
    assert struct.unpack("=2I", bytes(new["CONTENT_LIGHT_LEVEL"])) == (854, 253)
    assert coding(target) == coding(name)


def test_luma_beyond_black_and_white_stays():
    planes = np.full((48, 48), 128, np.uint8)
    planes[:32, :24], planes[:32, 24:] = 4, 252
    repair(make("in.mp4", frames=[av.VideoFrame.from_ndarray(planes, "yuv420p") for _ in RGBA]))
    luma = decoded("out.mp4")[1].to_ndarray()[:32].astype(int)
    assert np.abs(luma[:, 28:] - 252).max() <= 2 and np.abs(luma[20:, :20] - 4).max() <= 2


@pytest.mark.parametrize(("size", "matrix"), [((720, 1280), "ITU709"), ((480, 640), "ITU601")])
def test_untagged_video_has_the_matrix_of_its_size(size, matrix):
    green = np.full((2, *size, 4), (40, 200, 60, 255), np.uint8)
    frames = frames_of(green, dst_colorspace=matrix)
    for frame in frames:
        frame.colorspace = 2
    stack = read_stack(make("in.mp4", options={"preset": "ultrafast", "qp": "0"}, frames=frames))
    assert np.abs(stack.pixels[9, 9].astype(int) - (40, 200, 60)).max() <= 2
    assert repair("in.mp4") == [] and coding("out.mp4") == coding("in.mp4")
    assert np.abs(read_stack("out.mp4", frame=1).pixels[12, 12] / 255 - PAINT).max() < 0.03


def with_everything(path):
    """Make a file with two sound tracks, subtitles, chapters, tags and, if it can, more."""
    is_matroska = path.endswith("mkv")
    with making(path) as (file, video):
        file.metadata.update(title="Clip", location="+48.0000+002.0000/")
        video.metadata.update(language="deu", timecode="19:15:12:06")
        _, english = add_tone(file, language="eng")
        second, spanish = add_tone(file, "ac3", language="spa", title="Doblaje")
        second.disposition = Disposition.default
        subtitles = file.add_mux_stream("subrip" if is_matroska else "mov_text")
        subtitles.time_base = Fraction(1, 1000)
        packets = [packet_for(subtitles, b"Hello" if is_matroska else b"\0\5Hello")]
        if is_matroska:
            subtitles.disposition = Disposition.forced
            file.add_attachment("font.ttf", "font/ttf", b"a font")
            file.add_attachment("cover.jpg", "image/jpeg", jpeg())
        elif path.endswith("mp4"):
            cover = file.add_mux_stream("mjpeg", width=48, height=32)
            cover.disposition = Disposition.attached_pic
            packets.append(packet_for(cover, jpeg()))
        timing = {"time_base": Fraction(1, 1000)}
        file.set_chapters(
            [
                {"id": n, "start": 80 * n, "end": 80 * n + 80, "metadata": {"title": title}}
                | timing
                for n, title in enumerate(("One", "Two"))
            ]
        )
        file.start_encoding()
        file.mux([*packets, *english(), *spanish()])
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_every_other_track_and_its_flags_are_kept_in_place(suffix):
    old, new = with_everything(f"old.{suffix}"), f"new.{suffix}"
    Path(new).write_bytes(Path(old).read_bytes())
    assert repair(new, new) == []
    assert tracks_of(new) == tracks_of(old) and len(tracks_of(old)) >= 6
    assert packets_of(new, 0) != packets_of(old, 0)
    for index in range(1, len(tracks_of(old))):
        assert packets_of(new, index) == packets_of(old, index)
    with av.open(old) as before, av.open(new) as after:
        assert after.chapters() == before.chapters() and len(before.chapters()) == 2
        assert after.metadata == before.metadata
        assert [each.data for each in after.streams.attachments] == [b"a font"] * (suffix == "mkv")


def test_tags_of_any_name_are_kept():
    with making("in.mov", movflags="use_metadata_tags") as (file, _):
        file.metadata.update({"com.apple.quicktime.make": "Apple", "scene": "7"})
    assert repair("in.mov") == []
    with av.open("out.mov") as file:
        assert file.metadata.items() >= {("com.apple.quicktime.make", "Apple"), ("scene", "7")}


def test_a_data_track_is_copied_unless_the_location_is_left_out():
    with making("in.mp4") as (file, _):
        log = file.add_data_stream("bin_data")
        log.time_base = Fraction(1, 25)
        file.mux(packet_for(log, b"GPS5 48.0 2.0"))
    assert has_location(read_stack("in.mp4")) and repair("in.mp4") == []
    assert packets_of("out.mp4", 1) == packets_of("in.mp4", 1)
    assert repair("in.mp4", "in.mp4", no_location=True) == []
    assert b"GPS5" not in Path("in.mp4").read_bytes()


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "libx264"), ("mkv", "libx264"), ("webm", "libvpx-vp9")]
)
def test_uneven_times_and_a_late_start_are_kept(suffix, codec):
    make(source := f"in.{suffix}", codec, times=[90_090, 93_093, 150_150, 153_153])
    assert repair(source) == []
    old, new = ([frame.time for frame in decoded(each)] for each in (source, f"out.{suffix}"))
    assert new == old and old[0] == pytest.approx(1.001)
    assert "frames' own times are not kept" in save_losses("a.tif", read_stack(source))[0]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "ffv1"), ("a.webm", "libvpx-vp9"), ("a.mp4", "ffv1")]
)
@pytest.mark.parametrize("aspect", [Fraction(4, 3), Fraction(10, 11)])
def test_the_pixel_aspect_is_kept_where_only_the_container_holds_it(name, codec, aspect):
    with making("in.mp4", codec) as (_, track):
        track.codec_context.sample_aspect_ratio = aspect
        track.metadata["title"] = "Wide"
    repair("in.mp4", name)
    assert repair(name, name) == []
    with av.open(name) as file:
        track = file.streams.video[0]
        assert (track.sample_aspect_ratio, track.name) == (aspect, codec.removeprefix("libvpx-"))
        assert "Wide" in track.metadata.values()


def test_the_checksum_of_a_matroska_header_covers_the_pixel_aspect():
    write_stack("out.mkv", Data(np.moveaxis(RGBA[..., :3], 0, 2), axes=FILM_AXES))
    content = Path("out.mkv").read_bytes()
    tracks = content[content.rindex(b"\x16\x54\xae\x6b") + 4 :]
    size, checksum = int.from_bytes(tracks[:2]) & 0x3FFF, tracks[2:8]
    assert checksum == b"\xbf\x84" + zlib.crc32(tracks[8 : 2 + size]).to_bytes(4, "little")


def test_what_another_container_cannot_hold_is_said():
    (said,) = repair(with_everything("in.mkv"), "out.webm")
    for lost in ("aac sound track", "ac3 sound track", "attachment", "cover picture", "(h264)"):
        assert lost in said
    (said,) = repair(make("in.mov", "prores_ks", "yuva444p10le"), "out.mp4")
    assert "codec (prores), transparency and bit depth" in said


def test_what_a_stack_of_pictures_cannot_hold_is_said():
    assert save_losses("a.tif", read_stack(interlaced("in.mp4"))) == [
        "Only a video file keeps the interlacing."
    ]


def with_xmp(path):
    packet = bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + b"<x:xmpmeta/>"
    with Path(make(path)).open("ab") as file:
        file.write(struct.pack(">I4s", 8 + len(packet), b"uuid") + packet)
    return path


def with_unknown_sound(path):
    with making(path) as (file, _):
        file.mux(add_tone(file, "pcm_s16le")[1]())
    Path(path).write_bytes(Path(path).read_bytes().replace(b"A_PCM/INT/LIT", b"A_NEW/INT/LIT"))
    return path


@pytest.mark.parametrize(
    ("name", "maker", "lost"),
    [("in.mp4", with_xmp, "XMP metadata"), ("in.mkv", with_unknown_sound, "sound track")],
)
def test_what_cannot_be_kept_is_said_and_never_replaces_the_original(name, maker, lost):
    original, stack = Path(maker(name)).read_bytes(), painted(read_stack(name))
    for _ in range(2):  # an earlier result may be replaced
        assert repair(name) == [f"The saved video will lack the original's {lost}."]
    with pytest.raises(InputError, match=f"Replacing {name} would lose its {lost}"):
        save_losses(name, stack)
    with pytest.raises(InputError, match=f"Replacing {name} would lose its {lost}"):
        write_stack(name, stack, overwrite=True)
    assert Path(name).read_bytes() == original


def test_a_project_saves_its_video_without_the_original_file():
    stack = painted(read_stack(with_everything("in.mp4")))
    write_stack("direct.mp4", stack)
    save_project(Path("work.ctnproj"), Document().with_images(OpenImage.opened("in.mp4", stack)))
    Path("in.mp4").unlink()
    write_stack("out.mp4", load_project(Path("work.ctnproj")).images[0].picture)
    assert Path("out.mp4").read_bytes() == Path("direct.mp4").read_bytes()


@pytest.mark.parametrize("stored_by", ["a compressed file", "an earlier project"])
def test_a_video_stored_without_its_frames_keeps_its_sound_and_says_the_rest(stored_by):
    stack = read_stack(with_everything("in.mp4"))
    stored = Member.of("in.mp4", stack).with_pixels(stack.pixels)
    assert packets_of("in.mp4", 0)[0][1] not in stored.encoded
    if stored_by == "an earlier project":
        kept = stored.origin["stack"]
        names = "times", "time_base", "rate", "aspect", "pixels", "colour"
        details = {name: kept["details"][name] for name in names}
        origin = {"stack": kept | {"details": details}, "video_tags": {}, "video_frames": 4}
        stored = replace(stored, origin=origin)
    assert "coded again from RGB" in save_losses("out.mp4", stored)[-1]
    write_stack("out.mp4", stored)
    assert packets_of("out.mp4", 2) == packets_of("in.mp4", 2)
    assert np.abs(read_stack("out.mp4").pixels.astype(int) - stack.pixels).mean() < 2
    with pytest.raises(InputError, match=r"would lose its .*cover picture"):
        write_stack("in.mp4", stored, overwrite=True)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "avi"])
@pytest.mark.parametrize("seconds", [1 / 60, 900])
def test_any_stack_becomes_a_video_of_its_own_speed(suffix, seconds):
    pixels = np.moveaxis(RGBA[:, :31, :47, :3], 0, 2)
    stack = Data(pixels, axes=FILM_AXES, spacing={"time": (seconds, "s")})
    write_stack(f"exact.{suffix}", stack, quality=100)
    write_stack(f"usual.{suffix}", stack)
    assert np.array_equal(read_stack(f"exact.{suffix}").pixels, pixels)
    usual = read_stack(f"usual.{suffix}")
    assert np.abs(usual.pixels.astype(int) - pixels).mean() < 2
    assert usual.spacing["time"][0] == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_a_truncated_video_is_refused(name):
    muxing = {"movflags": "faststart"} if name == "in.mp4" else {}
    whole = Path(make(name, "ffv1", **muxing)).read_bytes()
    Path(name).write_bytes(whole[: whole.index(packets_of(name, 0)[-1][1]) - 8])
    with pytest.raises(InputError, match="the file is truncated"):
        read_stack(name)
