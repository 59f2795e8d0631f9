"""Updating XMP packets, and spreading a long one over several segments of a JPEG."""

import hashlib
import re
import struct
from collections.abc import Iterable
from xml.dom import minidom
from xml.parsers.expat import ExpatError

JPEG_ROOM = 65_500
_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"
_PORTION = 65_400
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NOTE = "http://ns.adobe.com/xmp/note/"
_POINTER_BYTES = 200
_NAME = rb"[\w.-]+"
# Properties that hold other images, or promise some after the end of the file.
# Each has its usual prefix, the end of its namespace, and its name.
_EXTRAS = (
    (b"GCamera", b"photos/1.0/camera/", rb"(?:MotionPhoto|MicroVideo)\w*"),
    (b"Container", b"photos/1.0/container/", b"Directory"),
    (b"Device", b"photos/dd/1.0/device/", b"Container"),
    (b"GImage", b"photos/1.0/image/", _NAME),
    (b"GDepth", b"photos/1.0/depthmap/", _NAME),
    (b"hdrgm", b"hdr-gain-map/1.0/", _NAME),
)
_STALE = _NAME + b":(?:Thumbnails|HasExtendedXMP)"
# Those of EXIF, IPTC and Photoshop, and of drones.
_PLACES = _NAME + (
    rb":(?i:GPS\w*|\w*(?:Latitude|Longt?itude|Altitude)|(?:Sub)?Location\w*|City|State"
    rb"|ProvinceState|Country\w*)"
)
# A JPEG or a PNG in base 64, under any name.
_IMAGE = re.compile(rb"""(?<=["'>])\s*(?:/9j/|iVBORw0KGg)[\w+/=\s&#;]{64,}""")


def clean_packet(packet: bytes) -> bytes:
    """Return a packet with its orientation reset, and no previews or references to extra images."""
    packet = with_orientation(packet, 1)
    return _IMAGE.sub(
        b"", _remove_properties(_remove_properties(packet, _extras_pattern(packet)), _STALE)
    )


def with_orientation(packet: bytes, orientation: int) -> bytes:
    """Return a packet with a new value in its orientation property, if it has one."""
    return re.sub(rb"""(tiff:Orientation(?:=["']|>))\d""", rb"\g<1>%d" % orientation, packet)


def without_location(packet: bytes) -> bytes:
    """Return a packet without its GPS properties and place names."""
    return _remove_properties(packet, _PLACES)


def mentions_extras(packet: bytes) -> bool:
    """Return whether a packet mentions a motion video, depth map, gain map or unedited original."""
    return _remove_properties(packet, _extras_pattern(packet)) != packet


def join_extension(packet: bytes, segments: Iterable[bytes]) -> bytes | None:
    """Return a JPEG's packet merged with its extension in APP1 segments, or None on damage."""
    pointer = re.search(rb"""HasExtendedXMP\s*(?:=\s*["']|>)(\w{32})""", packet)
    if not pointer:
        return packet
    prefix = _EXTENSION + pointer[1]
    # After the prefix come the whole length and the portion's offset, so these sort in order.
    portions = sorted({each[len(prefix) :] for each in segments if each.startswith(prefix)})
    try:
        whole, extension = (
            _parse_packet(packet),
            _parse_packet(b"".join(each[8:] for each in portions)),
        )
        home = whole.getElementsByTagNameNS(_RDF, "RDF")[0]
    except (ExpatError, IndexError):
        return None
    for description in _top_descriptions(extension):
        outer = description.parentNode
        while isinstance(outer, minidom.Element):
            for name, value in outer.attributes.items():
                if name.startswith("xmlns") and not description.hasAttribute(name):
                    description.setAttribute(name, value)
            outer = outer.parentNode
        home.appendChild(description)
    return _encode_packet(whole)


def split_for_jpeg(packet: bytes) -> tuple[bytes, list[bytes]] | None:
    """Return a packet that fits one JPEG segment, and APP1 segments with its largest properties.

    Return None if the packet is too long and cannot be split.
    """
    if len(packet) <= JPEG_ROOM:
        return packet, []
    try:
        standard, extension = _parse_packet(packet), _parse_packet(packet)
    except ExpatError:
        return None
    excess = len(_encode_packet(standard)) + _POINTER_BYTES - JPEG_ROOM
    if excess <= 0:  # the rest was padding
        return _encode_packet(standard), []
    pairs = list(zip(_top_properties(standard), _top_properties(extension), strict=True))
    if not pairs:
        return None
    for here, there in sorted(pairs, key=lambda pair: -_encoded_size(pair[0])):
        _remove_node(here if excess > 0 else there)
        excess -= _encoded_size(here)
    rest = extension.toxml().encode()
    digest = hashlib.md5(rest, usedforsecurity=False).hexdigest().upper()
    first = _top_descriptions(standard)[0]
    first.setAttribute("xmlns:xmpNote", _NOTE)
    first.setAttribute("xmpNote:HasExtendedXMP", digest)
    segments = [
        _EXTENSION + digest.encode() + struct.pack(">LL", len(rest), at) + rest[at : at + _PORTION]
        for at in range(0, len(rest), _PORTION)
    ]
    return (
        (_encode_packet(standard), segments) if len(_encode_packet(standard)) <= JPEG_ROOM else None
    )


def _extras_pattern(packet: bytes) -> bytes:
    """Return a regular expression for the properties of extra images, in this packet's prefixes."""
    declared = re.findall(rb"""xmlns:(%b)\s*=\s*["']([^"']*)""" % _NAME, packet)
    return b"|".join(
        re.escape(prefix) + b":" + name
        for usual, namespace, name in _EXTRAS
        for prefix in {usual, *(each for each, address in declared if address.endswith(namespace))}
    )


def _remove_properties(packet: bytes, names: bytes) -> bytes:
    """Return a packet without the properties whose names match a regular expression.

    No parser is used, so that the rest stays as it is, well formed or not.
    """
    element = rb"<(%b)(?:\s[^>]*)?(?:/>|(?<!/)>.*?</\1\s*>)" % names
    attribute = rb"""\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')""" % names
    return re.sub(attribute, b"", re.sub(element, b"", packet, flags=re.DOTALL))


def _parse_packet(packet: bytes) -> minidom.Element:
    """Parse an XMP packet, and return its root element."""
    root = minidom.parseString(packet.strip(b"\0 \r\n")).documentElement
    assert root is not None
    return root


def _encode_packet(root: minidom.Element) -> bytes:
    """Return an XML element as the bytes of an XMP packet."""
    begin = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{begin}{root.toxml()}<?xpacket end="w"?>'.encode()


def _top_descriptions(root: minidom.Element) -> list[minidom.Element]:
    """Return the outermost rdf:Description elements. The others are the values of properties."""
    every = root.getElementsByTagNameNS(_RDF, "Description")
    return [each for each in every if each.parentNode is every[0].parentNode]


def _top_properties(root: minidom.Element) -> list[minidom.Element | minidom.Attr]:
    """Return the attributes and child elements that are the packet's top-level properties."""
    return [
        node
        for description in _top_descriptions(root)
        for node in (*description.attributes.values(), *description.childNodes)
        if isinstance(node, minidom.Element | minidom.Attr)
        and node.namespaceURI != _RDF
        and not node.nodeName.startswith("xmlns")
    ]


def _encoded_size(node: minidom.Element | minidom.Attr) -> int:
    """Return roughly how many bytes a property takes in its packet."""
    return len(
        (node.name + node.value if isinstance(node, minidom.Attr) else node.toxml()).encode()
    )


def _remove_node(node: minidom.Element | minidom.Attr) -> None:
    """Remove an element or an attribute from its document."""
    if isinstance(node, minidom.Attr):
        assert node.ownerElement
        node.ownerElement.removeAttribute(node.name)
    else:
        assert isinstance(node.parentNode, minidom.Element)
        node.parentNode.removeChild(node)
