"""Where a picture was taken, in each kind of metadata that can say so."""

from dataclasses import replace

from ctn_gui.core.data.data import Data
from ctn_gui.io.metadata import calibration, exif_blocks, photoshop, xmp


def has_location(picture: Data) -> bool:
    return bool(
        (picture.exif and exif_blocks.has_position(picture.exif))
        or (picture.xmp and xmp.without_location(picture.xmp) != picture.xmp)
        or photoshop.without_location(picture) != photoshop.block_of(picture)
        or calibration.is_georeferenced(picture.origin)
        or any(map(_names_a_place, picture.origin.get("video_tags", ())))
        or picture.origin.get("video_data_tracks")  # an action camera logs its position in one
    )


def without_location(picture: Data) -> Data:
    origin = calibration.without_georeference(picture.origin)
    origin.pop("iptc", None)
    if told := origin.get("video_tags"):
        origin["video_tags"] = {key: told[key] for key in told if not _names_a_place(key)}
    if origin.get("video_data_tracks"):
        origin["video_data_tracks"] = False
    if block := photoshop.without_location(picture):
        origin["photoshop"] = block.hex()
    return replace(
        picture,
        exif=picture.exif and exif_blocks.without_location(picture.exif),
        xmp=picture.xmp and xmp.without_location(picture.xmp),
        origin=origin,
    )


def _names_a_place(video_tag: str) -> bool:
    return "location" in video_tag.lower()
