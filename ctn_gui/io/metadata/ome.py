"""The XML of an OME-TIFF, whole or cut down to one plane, and kept true to its pixels."""

from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError

import numpy as np
from numpy.typing import NDArray

# These tie the file's images together.
_COLLECTIONS = ("Project", "Dataset", "Folder", "Plate", "Screen")
_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>'
_PIXEL_SIZES = ("PhysicalSizeX", "PhysicalSizeY")
_TYPES = {"float16": "float", "float32": "float", "float64": "double"}


def of_page(xml: bytes, page: int) -> str | None:
    """The description of a file that holds only this page. None if there is none to be had."""
    try:
        root = minidom.parseString(xml.rstrip(b"\0")).documentElement
        assert root is not None
        pixels, plane = _find_plane(root, page)
        others = [each for each in _all(root, "Image") if each is not pixels.parentNode]
        if others or _planes(pixels) > 1:
            modulos = [
                e for e in _all(root, "XMLAnnotation") if "modulo" in e.getAttribute("Namespace")
            ]
            names = {each.getAttribute("ID") for each in modulos}
            links = [e for e in _all(root, "AnnotationRef") if e.getAttribute("ID") in names]
            _remove(others + modulos + links + _all(root, *_COLLECTIONS, "ROI", "ROIRef"))
        _keep_plane(pixels, plane)
    except (ExpatError, LookupError, ValueError):
        return None
    _take(root, "UUID")  # it names the old file
    return root.toxml()


def updated(
    xml: str, shape: tuple[int, ...], dtype: np.dtype[Any], to_old: NDArray[np.float64]
) -> bytes:
    """For H × W × samples of `dtype`. `to_old` takes a place (x, y, 1) in them to the old one."""
    root = minidom.parseString(xml).documentElement
    assert root is not None
    (pixels,) = _all(root, "Pixels")
    for axis, size in zip("YXC", shape, strict=True):
        pixels.setAttribute(f"Size{axis}", str(size))
    pixels.setAttribute("Type", _TYPES.get(dtype.name, dtype.name))
    pixels.setAttribute("Interleaved", "true" if shape[2] > 1 else "false")
    pixels.setAttribute("BigEndian", "true" if dtype.str[0] == ">" else "false")
    for channel in _all(pixels, "Channel"):
        channel.setAttribute("SamplesPerPixel", str(shape[2]))
    if not np.array_equal(to_old, np.eye(3)):
        _remove(_all(root, "ROI", "ROIRef"))
        old = [(_take(pixels, name), _take(pixels, f"{name}Unit")) for name in _PIXEL_SIZES]
        for name, step in zip(_PIXEL_SIZES, np.abs(to_old[:2, :2]).T, strict=True):
            size, unit = old[step.argmax()]
            if size:
                pixels.setAttribute(name, str(float(size) * np.hypot(*step)))
            if unit:
                pixels.setAttribute(f"{name}Unit", unit)
    return (_PROLOGUE + root.toxml()).encode("ascii", "xmlcharrefreplace")


def without_own_name(xml: bytes) -> bytes:
    """Readers would take the pixels from the old file. One of a set of files keeps its place."""
    try:
        root = minidom.parseString(xml).documentElement
    except ExpatError:
        return xml
    assert root is not None
    links = _all(root, "UUID")
    if len({each.firstChild and each.firstChild.nodeValue for each in links}) != 1:
        return xml
    _remove(links)
    _take(root, "UUID")
    return (_PROLOGUE + root.toxml()).encode()


def spacing_and_channels(xml: bytes) -> tuple[dict[str, tuple[float, str]], tuple[str, ...]]:
    """Of the first image: the step along X, Y, Z and T with its unit, and the channels' names."""
    try:
        root = minidom.parseString(xml).documentElement
        assert root is not None
        pixels = _all(root, "Pixels")[0]
    except (ExpatError, IndexError):
        return {}, ()
    names = {axis: (f"PhysicalSize{axis}", "µm") for axis in "XYZ"} | {"T": ("TimeIncrement", "s")}
    steps = {
        axis: (float(pixels.getAttribute(name)), pixels.getAttribute(f"{name}Unit") or usual)
        for axis, (name, usual) in names.items()
        if pixels.getAttribute(name)
    }
    return steps, tuple(each.getAttribute("Name") for each in _all(pixels, "Channel"))


def _find_plane(root: minidom.Element, page: int) -> tuple[minidom.Element, dict[str, int]]:
    """The Pixels that a page belongs to, and its Z, C and T there."""
    own = root.getAttribute("UUID")
    for pixels in _all(root, "Pixels"):
        sizes = _sizes(pixels)
        for data in _all(pixels, "TiffData"):
            files = {each.firstChild and each.firstChild.nodeValue for each in _all(data, "UUID")}
            first = data.getAttribute("IFD")
            count = int(data.getAttribute("PlaneCount") or (1 if first else _planes(pixels)))
            step = page - int(first or 0)
            if 0 <= step < count and not (own and files - {own}):
                start = [int(data.getAttribute(f"First{axis}") or 0) for axis in sizes]
                shape = tuple(sizes.values())
                index = np.ravel_multi_index(start, shape) + step
                place = map(int, np.unravel_index(index, shape))
                return pixels, dict(zip(sizes, place, strict=True))
    return _all(root, "Pixels")[0], dict.fromkeys("ZCT", 0)


def _keep_plane(pixels: minidom.Element, plane: dict[str, int]) -> None:
    _remove([each for at, each in enumerate(_all(pixels, "Channel")) if at != plane["C"]])
    for each in _all(pixels, "Plane"):
        if any(int(each.getAttribute(f"The{axis}") or 0) != at for axis, at in plane.items()):
            _remove([each])
        for axis in plane:
            each.setAttribute(f"The{axis}", "0")
    for axis in "ZT":
        pixels.setAttribute(f"Size{axis}", "1")
    for name in _PIXEL_SIZES:
        float(pixels.getAttribute(name) or 1)  # fail now rather than on saving
    _remove(_all(pixels, "TiffData", "BinData", "MetadataOnly"))
    assert pixels.ownerDocument
    data = pixels.ownerDocument.createElement(pixels.tagName.replace("Pixels", "TiffData"))
    data.setAttribute("IFD", "0")
    data.setAttribute("PlaneCount", "1")
    pixels.insertBefore(data, next(iter(_all(pixels, "Plane")), None))


def _sizes(pixels: minidom.Element) -> dict[str, int]:
    """Planes along each axis, the slowest first. An RGB channel is one plane."""
    axes = (pixels.getAttribute("DimensionOrder") or "XYCZT")[:1:-1]
    sizes = {axis: int(pixels.getAttribute(f"Size{axis}") or 1) for axis in axes}
    return sizes | {"C": len(_all(pixels, "Channel")) or sizes["C"]}


def _planes(pixels: minidom.Element) -> int:
    return int(np.prod(list(_sizes(pixels).values())))


def _all(parent: minidom.Element, *names: str) -> list[minidom.Element]:
    return [
        each for name in names for each in parent.getElementsByTagNameNS(parent.namespaceURI, name)
    ]


def _take(element: minidom.Element, attribute: str) -> str:
    if value := element.getAttribute(attribute):
        element.removeAttribute(attribute)
    return value


def _remove(elements: list[minidom.Element]) -> None:
    for each in elements:
        if isinstance(each.parentNode, minidom.Element):
            each.parentNode.removeChild(each)
