"""What a TIFF says of its pixels' size and place: its resolution, ImageJ, OME and GeoTIFF.

It is kept in `Data.origin` as it was read, and adapted on saving to the size of the pixels then.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import Data
from ctn_gui.io.masks.grids import Grid, make_grid
from ctn_gui.io.metadata import exif_blocks, geotiff, ome, tags
from ctn_gui.io.metadata.orientation import upright_matrix

DESCRIPTION = 270
_GEO_DOUBLES, _GEO_TEXT, _GDAL_METADATA = 34736, 34737, 42112
_NUMBERS = dict.fromkeys((*geotiff.PLACING, _GEO_DOUBLES), tags.DOUBLE) | {geotiff.KEYS: tags.SHORT}
# Zeiss's and FEI's electron microscopes state the pixel size in texts of their own.
_INSTRUMENTS = (34118, 34680, 34682)
_TEXTS = (_GEO_TEXT, _GDAL_METADATA, *_INSTRUMENTS)
TAGS = {DESCRIPTION, *_NUMBERS, *_TEXTS, *exif_blocks.RESOLUTION}
_STACK_KEYS = {"images", "channels", "slices", "frames", "hyperstack", "mode", "loop"}
_NO_UNIT, _INCH = 1, 2


def read_origin(
    reader: tags.Reader, found: tags.Directory, page: int, size: tuple[int, int], orientation: int
) -> dict[str, Any]:
    """Return a page's calibration as an entry for `Data.origin`, or nothing if it has none.

    `found` has the `TAGS` of the page with this index, whose `size` is its width and height.
    """
    texts = {code: each.data for code, each in found.items() if isinstance(each, tags.Field)}
    description = texts.get(DESCRIPTION, b"").rstrip(b"\0 \r\n")
    resolution = exif_blocks.stated_resolution(reader, found)
    parts = {
        "resolution": list(resolution) if resolution not in (None, (1, 1, _NO_UNIT)) else None,
        "imagej": description.decode("latin-1") if description.startswith(b"ImageJ=") else None,
        "ome": ome.single_page_xml(description, page) if description.endswith(b"OME>") else None,
        "numbers": {str(code): list(reader.reals(found[code])) for code in _NUMBERS & found.keys()},
        "texts": {str(code): texts[code].decode("latin-1") for code in _TEXTS if code in texts},
    }
    parts = {name: part for name, part in parts.items() if part}
    return (
        {"calibration": parts | {"size": list(size), "orientation": orientation}} if parts else {}
    )


def crop_origin(origin: Mapping[str, Any], to_old: NDArray[np.float64]) -> dict[str, Any]:
    """Return a picture's `origin` with its calibration adjusted for a crop or a turn.

    `to_old` takes a new place (x, y, 1) to the old one, both as shares of the sides.
    """
    if not (kept := origin.get("calibration")):
        return dict(origin)
    window = np.array(kept.get("window", np.eye(3))) @ to_old
    return {**origin, "calibration": kept | {"window": window.tolist()}}


def without_value_scale(origin: Mapping[str, Any]) -> dict[str, Any]:
    """Return an `origin` without ImageJ's and GDAL's scale of values, for values that changed."""
    if not (kept := dict(origin.get("calibration", {}))):
        return dict(origin)
    if "imagej" in kept:
        kept["imagej"] = re.sub(r"(?m)^(?:cf|c\d|vunit|min|max)=.*\n?", "", kept["imagej"])
    if text := kept.get("texts", {}).get(key := str(_GDAL_METADATA)):
        scale = r'\s*<Item [^>]*role="(?:scale|offset|unittype)"[^>]*>[^<]*</Item>'
        kept["texts"] = kept["texts"] | {key: re.sub(scale, "", text)}
    return {**origin, "calibration": kept}


def is_georeferenced(origin: Mapping[str, Any]) -> bool:
    """Return whether a picture's `origin` holds GeoTIFF tags."""
    return bool(origin.get("calibration", {}).get("numbers"))


def without_georeference(origin: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a picture's `origin` without its GeoTIFF tags."""
    if not is_georeferenced(origin):
        return dict(origin)
    kept = dict(origin["calibration"])
    del kept["numbers"]
    if texts := {k: text for k, text in kept.pop("texts", {}).items() if int(k) != _GEO_TEXT}:
        kept["texts"] = texts
    return {**origin, "calibration": kept}


def exceeds_dpi(picture: Data) -> bool:
    """Return whether a picture has calibration that a format with only a DPI would lose."""
    kept = picture.origin.get("calibration", {})
    unit = kept["resolution"][2] if "resolution" in kept else _NO_UNIT
    return (
        bool(kept.keys() & {"ome", "numbers", "texts"})
        or "unit=" in kept.get("imagej", "")
        or (unit != _NO_UNIT and not picture.dpi)
    )


def calibration_tags(
    picture: Data, order: str, samples: int, dtype: np.dtype[Any]
) -> tags.Directory:
    """Return the TIFF tags for a picture's resolution, ImageJ or OME description and georeference.

    The file has the byte `order`, and `samples` values of `dtype` in each pixel.
    """
    height, width = picture.pixels.shape[:2]
    kept = picture.origin.get("calibration", {"size": (width, height), "orientation": 1})
    to_old = _to_file_matrix(kept, width, height)
    found = _resolution_tags(picture, kept, to_old, order)
    numbers = {int(code): values for code, values in kept.get("numbers", {}).items()}
    placing = {code: numbers.pop(code) for code in geotiff.PLACING if code in numbers}
    numbers |= geotiff.transform_placing(placing, numbers.get(geotiff.KEYS, ()), to_old)
    found |= {
        code: tags.number_field(order, _NUMBERS[code], *each)
        for code, each in numbers.items()
        if each
    }
    texts = {int(code): text.encode("latin-1") for code, text in kept.get("texts", {}).items()}
    if _GDAL_METADATA in texts:
        statistics = rb'\s*<Item name="STATISTICS_[^>]*>[^<]*</Item>'
        texts[_GDAL_METADATA] = re.sub(statistics, b"", texts[_GDAL_METADATA])
    if not np.array_equal(to_old[:2, :2], np.eye(2)):
        texts = {code: text for code, text in texts.items() if code not in _INSTRUMENTS}
    if "imagej" in kept:
        texts[DESCRIPTION] = _imagej_slice_description(kept["imagej"], to_old) + b"\0"
    if "ome" in kept:
        shape = height, width, samples
        texts[DESCRIPTION] = ome.update_xml(kept["ome"], shape, dtype, to_old) + b"\0"
    return found | {code: tags.Field(tags.ASCII, text) for code, text in texts.items()}


def grid_of(data: Data) -> Grid | None:
    """Return where a GeoTIFF's rows and columns lie, or None if it has no regular grid."""
    kept, (height, width) = data.origin.get("calibration", {}), data.pixels.shape[:2]
    to_earth = geotiff.to_earth({int(code): each for code, each in kept.get("numbers", {}).items()})
    if to_earth is None:
        return None
    # From (row, column, 1) to the place (x, y, 1) of that pixel's centre.
    to_centre = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]])
    affine = np.eye(4)
    affine[np.ix_([0, 1, 3], [0, 1, 3])] = (
        to_earth @ _to_file_matrix(kept, width, height) @ to_centre
    )
    return make_grid(affine)


def _to_file_matrix(kept: Mapping[str, Any], width: int, height: int) -> NDArray[np.float64]:
    """Return the matrix from a place (x, y, 1) in a picture of this size to that in its file."""
    turned = np.linalg.inv(upright_matrix(kept["orientation"]))
    to_old = np.diag([*kept["size"], 1]) @ turned @ kept.get("window", np.eye(3))
    to_old = to_old / [width, height, 1]
    return np.where(np.abs(to_old - to_old.round()) < 1e-10, to_old.round(), to_old)


def _resolution_tags(
    picture: Data, kept: Mapping[str, Any], to_old: NDArray[np.float64], order: str
) -> tags.Directory:
    """Return the resolution tags, in the file's own unit unless the picture has a new DPI."""
    *old, unit = kept.get("resolution", (1, 1, _NO_UNIT))
    dots = np.ones(2)
    if kept.keys() & {"resolution", "imagej"}:
        dots = 1 / np.hypot(*to_old[:2, :2] / np.array(old, float)[:, None])
    if picture.dpi and not np.allclose(dots * exif_blocks.PER_INCH.get(unit, 0), picture.dpi):
        dots, unit = np.array(picture.dpi), _INCH
    return {
        exif_blocks.X_RESOLUTION: tags.rational_field(order, dots[0]),
        exif_blocks.Y_RESOLUTION: tags.rational_field(order, dots[1]),
        exif_blocks.RESOLUTION_UNIT: tags.number_field(order, tags.SHORT, unit),
    }


def _imagej_slice_description(description: str, to_old: NDArray[np.float64]) -> bytes:
    """Return ImageJ's description for one slice, with its origin moved to match `to_old`.

    The origin is counted in pixels.
    """
    lines = (line.partition("=") for line in description.split("\n"))
    values = {key: value for key, _, value in lines if key not in _STACK_KEYS}
    if values.keys() & (axes := ("xorigin", "yorigin")):
        with suppress(ValueError):
            new = np.linalg.solve(to_old, [*(float(values.get(axis, 0)) for axis in axes), 1])
            values |= dict(zip(axes, map(repr, new.tolist()), strict=False))
    return "".join(f"{key}={value}\n" for key, value in values.items()).encode("latin-1")
