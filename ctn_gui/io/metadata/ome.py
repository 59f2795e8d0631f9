"""Editing the XML of an OME-TIFF, so that it stays true to the pixels that are saved."""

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


def single_page_xml(xml: bytes, page: int) -> str | None:
    """Return the OME-XML for a file that holds only this page, or None if the XML is unusable."""
    try:
        root = minidom.parseString(xml.rstrip(b"\0")).documentElement
        assert root is not None
        pixels, plane = _find_plane(root, page)
        others = [each for each in _find_all(root, "Image") if each is not pixels.parentNode]
        if others or _count_planes(pixels) > 1:
            modulos = [
                e
                for e in _find_all(root, "XMLAnnotation")
                if "modulo" in e.getAttribute("Namespace")
            ]
            names = {each.getAttribute("ID") for each in modulos}
            links = [e for e in _find_all(root, "AnnotationRef") if e.getAttribute("ID") in names]
            _remove_elements(
                others + modulos + links + _find_all(root, *_COLLECTIONS, "ROI", "ROIRef")
            )
        _keep_plane(pixels, plane)
    except (ExpatError, LookupError, ValueError):
        return None
    _pop_attribute(root, "UUID")  # it names the old file
    return root.toxml()


def update_xml(
    xml: str, shape: tuple[int, ...], dtype: np.dtype[Any], to_old: NDArray[np.float64]
) -> bytes:
    """Return one plane's OME-XML, updated for H × W × samples of `dtype` and their pixel size.

    `to_old` takes a place (x, y, 1) in the new pixels to the old one.
    """
    root = minidom.parseString(xml).documentElement
    assert root is not None
    (pixels,) = _find_all(root, "Pixels")
    for axis, size in zip("YXC", shape, strict=True):
        pixels.setAttribute(f"Size{axis}", str(size))
    pixels.setAttribute("Type", _TYPES.get(dtype.name, dtype.name))
    pixels.setAttribute("Interleaved", "true" if shape[2] > 1 else "false")
    pixels.setAttribute("BigEndian", "true" if dtype.str[0] == ">" else "false")
    for channel in _find_all(pixels, "Channel"):
        channel.setAttribute("SamplesPerPixel", str(shape[2]))
    if not np.array_equal(to_old, np.eye(3)):
        _remove_elements(_find_all(root, "ROI", "ROIRef"))
        old = [
            (_pop_attribute(pixels, name), _pop_attribute(pixels, f"{name}Unit"))
            for name in _PIXEL_SIZES
        ]
        for name, step in zip(_PIXEL_SIZES, np.abs(to_old[:2, :2]).T, strict=True):
            size, unit = old[step.argmax()]
            if size:
                pixels.setAttribute(name, str(float(size) * np.hypot(*step)))
            if unit:
                pixels.setAttribute(f"{name}Unit", unit)
    return (_PROLOGUE + root.toxml()).encode("ascii", "xmlcharrefreplace")


def without_own_name(xml: bytes) -> bytes:
    """Return OME-XML without the links to its own file, which would lead readers to the old one.

    The XML of one file among a set is returned as it is, so that it keeps its place.
    """
    try:
        root = minidom.parseString(xml).documentElement
    except ExpatError:
        return xml
    assert root is not None
    links = _find_all(root, "UUID")
    if len({_text_of(each) for each in links}) != 1:
        return xml
    _remove_elements(links)
    _pop_attribute(root, "UUID")
    return (_PROLOGUE + root.toxml()).encode()


def spacing_and_channels(xml: bytes) -> tuple[dict[str, tuple[float, str]], tuple[str, ...]]:
    """Return the first image's step and unit along X, Y, Z and T, and its channels' names."""
    try:
        root = minidom.parseString(xml).documentElement
        assert root is not None
        pixels = _find_all(root, "Pixels")[0]
    except (ExpatError, IndexError):
        return {}, ()
    names = {axis: (f"PhysicalSize{axis}", "µm") for axis in "XYZ"} | {"T": ("TimeIncrement", "s")}
    steps = {
        axis: (float(pixels.getAttribute(name)), pixels.getAttribute(f"{name}Unit") or usual)
        for axis, (name, usual) in names.items()
        if pixels.getAttribute(name)
    }
    return steps, tuple(each.getAttribute("Name") for each in _find_all(pixels, "Channel"))


def _find_plane(root: minidom.Element, page: int) -> tuple[minidom.Element, dict[str, int]]:
    """Return the Pixels element that a page belongs to, and the page's Z, C and T in it."""
    own = root.getAttribute("UUID")
    for pixels in _find_all(root, "Pixels"):
        sizes = _plane_counts(pixels)
        for data in _find_all(pixels, "TiffData"):
            files = {_text_of(each) for each in _find_all(data, "UUID")}
            first = data.getAttribute("IFD")
            count = int(data.getAttribute("PlaneCount") or (1 if first else _count_planes(pixels)))
            step = page - int(first or 0)
            if 0 <= step < count and not (own and files - {own}):
                start = [int(data.getAttribute(f"First{axis}") or 0) for axis in sizes]
                shape = tuple(sizes.values())
                index = np.ravel_multi_index(start, shape) + step
                place = map(int, np.unravel_index(index, shape))
                return pixels, dict(zip(sizes, place, strict=True))
    return _find_all(root, "Pixels")[0], dict.fromkeys("ZCT", 0)


def _keep_plane(pixels: minidom.Element, plane: dict[str, int]) -> None:
    """Edit a Pixels element so that it describes only the plane at this Z, C and T."""
    _remove_elements(
        [each for at, each in enumerate(_find_all(pixels, "Channel")) if at != plane["C"]]
    )
    for each in _find_all(pixels, "Plane"):
        if any(int(each.getAttribute(f"The{axis}") or 0) != at for axis, at in plane.items()):
            _remove_elements([each])
        for axis in plane:
            each.setAttribute(f"The{axis}", "0")
    for axis in "ZT":
        pixels.setAttribute(f"Size{axis}", "1")
    for name in _PIXEL_SIZES:
        float(pixels.getAttribute(name) or 1)  # fail now rather than on saving
    _remove_elements(_find_all(pixels, "TiffData", "BinData", "MetadataOnly"))
    assert pixels.ownerDocument
    data = pixels.ownerDocument.createElement(pixels.tagName.replace("Pixels", "TiffData"))
    data.setAttribute("IFD", "0")
    data.setAttribute("PlaneCount", "1")
    pixels.insertBefore(data, next(iter(_find_all(pixels, "Plane")), None))


def _plane_counts(pixels: minidom.Element) -> dict[str, int]:
    """Return the number of planes along Z, C and T, the slowest first. An RGB channel is one."""
    axes = (pixels.getAttribute("DimensionOrder") or "XYCZT")[:1:-1]
    sizes = {axis: int(pixels.getAttribute(f"Size{axis}") or 1) for axis in axes}
    return sizes | {"C": len(_find_all(pixels, "Channel")) or sizes["C"]}


def _count_planes(pixels: minidom.Element) -> int:
    """Return the total number of planes that a Pixels element describes."""
    return int(np.prod(list(_plane_counts(pixels).values())))


def _find_all(parent: minidom.Element, *names: str) -> list[minidom.Element]:
    """Return all the elements with one of these names below `parent`, in its namespace."""
    return [
        each for name in names for each in parent.getElementsByTagNameNS(parent.namespaceURI, name)
    ]


def _text_of(element: minidom.Element) -> str | None:
    """Return the text inside an element, or None if it is empty."""
    return element.firstChild.nodeValue if element.firstChild else None


def _pop_attribute(element: minidom.Element, attribute: str) -> str:
    """Remove an attribute from an element, and return its value, or "" if it had none."""
    if value := element.getAttribute(attribute):
        element.removeAttribute(attribute)
    return value


def _remove_elements(elements: list[minidom.Element]) -> None:
    """Remove each of these elements from its parent."""
    for each in elements:
        if isinstance(each.parentNode, minidom.Element):
            each.parentNode.removeChild(each)
