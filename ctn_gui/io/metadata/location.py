"""Finding and removing the place where a picture was taken, in every kind of metadata."""

from dataclasses import replace

from ctn_gui.core.data.data import Data
from ctn_gui.io.metadata import calibration, exif_blocks, photoshop, xmp


def has_location(picture: Data) -> bool:
    """Return whether a picture's or a video's metadata may say where it was taken."""
    return bool(
        (picture.exif and exif_blocks.has_position(picture.exif))
        or (picture.xmp and xmp.without_location(picture.xmp) != picture.xmp)
        or photoshop.without_location(picture) != photoshop.resource_block(picture)
        or calibration.is_georeferenced(picture.origin)
        or any(map(_names_a_place, picture.origin.get("video_tags", ())))
        or picture.origin.get("video_data_tracks")  # an action camera logs its position in one
    )


def without_location(picture: Data) -> Data:
    """Return data without GPS, place names, georeference, makers' notes and video data tracks."""
    origin = calibration.without_georeference(picture.origin)
    origin.pop("iptc", None)
    if tags := origin.get("video_tags"):
        origin["video_tags"] = {key: tags[key] for key in tags if not _names_a_place(key)}
    if origin.get("video_data_tracks"):
        origin["video_data_tracks"] = False
    if block := photoshop.without_location(picture):
        origin["photoshop"] = block.hex()
    return replace(
        picture,
        exif=exif_blocks.without_location(picture.exif) if picture.exif else None,
        xmp=xmp.without_location(picture.xmp) if picture.xmp else None,
        origin=origin,
    )


def _names_a_place(video_tag: str) -> bool:
    """Return whether the key of a video's tag is one that holds a location."""
    return "location" in video_tag.lower()
