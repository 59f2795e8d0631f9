"""Choosing an FFmpeg encoder and its settings for a video."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ctn_gui.io.formats.video import inventory, planes
from ctn_gui.io.formats.video.containers import import_av

LOSSLESS_QUALITY = 100
USUAL_QUALITY = 95
_X264 = ("libx264", "libx264rgb")
_WITH_LOSSLESS_MODE = (*_X264, "libx265", "libvpx-vp9")
# These have a quantiser from 1 to 31. Others, such as ProRes and DV, follow their profile.
_WITH_QUANTISER = (
    *("mpeg1video", "mpeg2video", "mpeg4", "msmpeg4", "msmpeg4v2", "mjpeg", "speedhq"),
    *("h261", "h263", "h263p", "flv", "wmv1", "wmv2"),
)
_AMPLE_BIT_RATE = 500_000_000
_NARROWEST_FOR_CUTREE = 64  # in a narrower frame, x265's cutree writes past the end of a buffer


@dataclass(frozen=True)
class Encoder:
    """An FFmpeg encoder, with the pixel format and the quality that it is to write."""

    name: str
    pixel_format: str
    quality: int
    lossless: bool

    @property
    def codec(self) -> str:
        """Return the name of the codec that the encoder writes, such as "h264"."""
        return import_av().Codec(self.name, "w").canonical_name


def was_lossless(track: Any, frame: Any) -> bool:
    """Return whether a track was coded without loss, going by its codec and its first frame.

    The frame must have been decoded with `export_side_data=venc_params`.
    """
    codec = track.codec_context.codec
    if codec.lossless and not codec.lossy:
        return True
    if codec.canonical_name in ("h264", "vp9"):
        quantisers = frame.side_data.get("VIDEO_ENC_PARAMS")
        can_be = codec.canonical_name == "vp9" or track.profile.startswith("High 4:4:4")
        return can_be and quantisers is not None and quantisers.qp == 0
    return any(b" lossless" in inventory.encoder_settings_in(each) for each in frame.side_data[:])


def wants_lossless(quality: int | None, was_lossless: bool) -> bool:
    """Return whether to code without loss: at quality 100 or, without one, if the source was."""
    return was_lossless if quality is None else quality == LOSSLESS_QUALITY


def has_lossless_mode(encoder: Encoder) -> bool:
    """Return whether an encoder can be either lossy or lossless, as x264 can."""
    return encoder.name in _WITH_LOSSLESS_MODE


def writes_side_data(encoder: Encoder, side_data: str) -> bool:
    """Return whether the encoder writes this kind of side data for each frame that has it."""
    per_frame = side_data in (inventory.CAPTIONS, inventory.USER_DATA)
    return per_frame and encoder.name in (*_X264, "libx265")


def default_encoder(codec: str) -> str | None:
    """Return the name of FFmpeg's first encoder for a codec, or None if it has none."""
    av = import_av()
    try:
        return av.Codec(codec, "w").name
    except av.codec.codec.UnknownCodecError:
        return None


def candidate_encoders(
    codec: str | None, pixel_format: Any, muxer: str, quality: int | None, was_lossless: bool
) -> Iterator[Encoder]:
    """Yield the encoders to try, with the video's own `codec` first if FFmpeg can write it."""
    av = import_av()
    lossless = wants_lossless(quality, was_lossless)
    h264 = "libx264rgb" if pixel_format.is_rgb else "libx264"
    with_alpha = planes.has_alpha(pixel_format)
    if muxer == "webm":
        substitute = "libvpx-vp9"
    elif with_alpha and muxer != "mp4":
        substitute = "prores" if muxer == "mov" and not lossless else "ffv1"
    else:
        substitute = "h264"
    # FFmpeg's first ProRes encoder is faster, but makes opaque pixels slightly transparent.
    preferred = {"h264": h264, "prores": "prores_ks" if with_alpha else "prores"}
    for name in (codec or "", substitute):
        if (default := default_encoder(preferred.get(name, name))) is None:
            continue
        found = av.Codec(default, "w")
        exact = (found.lossless and not found.lossy) or found.name == "jpeg2000"
        exact = exact or (lossless and found.name in _WITH_LOSSLESS_MODE)
        for taken in _pixel_formats(found, pixel_format):
            yield Encoder(found.name, taken, quality or USUAL_QUALITY, exact)


def configure_encoder(context: Any, encoder: Encoder, first: Any, side_data: list[str]) -> None:
    """Set an encoder's quality, and have it write the side data of the frames.

    `first` is the first frame, and `side_data` names the kinds that any frame has.
    """
    steps_down = LOSSLESS_QUALITY - encoder.quality
    rate_factor = 6 + 0.4 * steps_down
    options = {}
    if encoder.name in (*_X264, "libx265"):
        is_x264 = encoder.name in _X264
        settings = _hdr_settings(first, encoder.name)
        if is_x264:
            context.thread_type = "FRAME"  # PyAV's default cuts each frame into slices
        else:
            settings |= {"log-level": "none", "lossless": str(int(encoder.lossless))}
        if not is_x264 and first.width < _NARROWEST_FOR_CUTREE:
            settings["cutree"] = "0"
        if is_x264 and first.interlaced_frame:  # or its header would say top field first
            settings["tff" if inventory.is_top_field_first(first) else "bff"] = "1"
        if is_x264 and encoder.lossless:
            context.profile = "High 4:4:4 Predictive"
            options["qp"] = "0"
        else:
            options["crf"] = f"{rate_factor:.1f}"
        if context.profile == "Constrained Baseline":  # which x264 calls plain baseline
            context.profile = "Baseline"
        options["x264-params" if is_x264 else "x265-params"] = _format_parameters(settings)
        options |= {"a53cc": "1", "udu_sei": str(int(inventory.USER_DATA in side_data))}
    elif encoder.name == "libsvtav1":
        os.environ.setdefault("SVT_LOG", "1")  # errors only; it would print twenty lines a run
        options = {"crf": str(round(rate_factor))}
        options["svtav1-params"] = _format_parameters(_hdr_settings(first, encoder.name))
    elif encoder.name in ("libvpx", "libvpx-vp9"):
        options = {"crf": str(round(rate_factor)), "cpu-used": "4"}
        if encoder.lossless:
            options = {"lossless": "1", "cpu-used": "4"}
        if encoder.name == "libvpx":  # VP8 has no mode of constant quality without a bit rate
            options |= {"b": str(_AMPLE_BIT_RATE), "auto-alt-ref": "0"}
    elif encoder.name in _WITH_QUANTISER:
        context.qmin = context.qmax = 1 + round(0.3 * steps_down) // 2
        context.qscale = True
    elif encoder.name == "prores_ks":
        options["profile"] = "4444xq" if context.profile == "XQ" else "4444"
    elif encoder.name == "dnxhd":
        options["profile"] = (context.profile or "dnxhd").lower().replace(" ", "_")
    elif encoder.name == "jpeg2000":
        options["pred"] = "dwt53"  # the reversible transform
    context.options = {key: value for key, value in options.items() if value}


def keeps_bit_rate(encoder: Encoder) -> bool:
    """Return whether the encoder needs the original's bit rate, from which DNxHD picks its kind."""
    return encoder.name == "dnxhd"


def _pixel_formats(codec: Any, wanted: Any) -> list[str]:
    """Return the encoder's nearest format, then one without subsampling, which odd sizes need."""
    if not codec.video_formats:
        return [wanted.name]
    nearest = import_av().codec.find_best_pix_fmt_of_list
    usable = [each for each in codec.video_formats if not each.has_palette]
    if wanted.name in [each.name for each in usable]:
        names = [wanted.name]
    else:
        names = [nearest(usable or codec.video_formats, wanted, planes.has_alpha(wanted))[0].name]
    if full := [each for each in usable if planes.subsampling(each) == (1, 1)]:
        names.append(nearest(full, wanted, planes.has_alpha(wanted))[0].name)
    if codec.name == "libvpx-vp9" and planes.has_alpha(wanted):
        names.append("yuva420p")  # it lists more formats with alpha than it opens
    return list(dict.fromkeys(names))


def _hdr_settings(frame: Any, encoder: str) -> dict[str, str]:
    """Return the frame's HDR10 metadata as settings. PyAV cannot pass it to an encoder directly."""
    side_data, settings = inventory.side_data_of(frame), {}
    is_av1 = encoder == "libsvtav1"
    if display := side_data.get("MASTERING_DISPLAY_METADATA"):
        # AVMasteringDisplayMetadata starts with ten fractions: x and y of red, green, blue and
        # white, then the least and the greatest luminance.
        numbers = struct.unpack_from("=20i", display)
        values = [
            top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True)
        ]
        if not is_av1:  # H.264 and HEVC count in whole steps
            values = [round(v * 50_000) for v in values[:8]] + [
                round(v * 10_000) for v in values[8:]
            ]
        text = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*values)
        settings["master-display" if encoder == "libx265" else "mastering-display"] = text
    if light := side_data.get("CONTENT_LIGHT_LEVEL"):
        key = {"libx265": "max-cll", "libsvtav1": "content-light"}.get(encoder, "cll")
        settings[key] = "{},{}".format(*struct.unpack_from("=2I", light))
    return settings


def _format_parameters(settings: dict[str, str]) -> str:
    """Return encoder settings as one text of the form "key=value:key=value"."""
    return ":".join(f"{key}={value}" for key, value in settings.items())
