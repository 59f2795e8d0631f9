"""The units of a stack's spacing: their sizes, and how files spell them."""

import re

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9, "Å": 1e-10, "pm": 1e-12}
METRES |= {"inch": 0.0254}
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_SPELLINGS = {
    **dict.fromkeys(("um", "micron", "microns", "\N{GREEK SMALL LETTER MU}m"), "µm"),
    **dict.fromkeys(("angstrom", "Angstrom", "\N{ANGSTROM SIGN}"), "Å"),
    **{"sec": "s", "msec": "ms", "us": "µs", "usec": "µs"},
}


def usual_spelling(unit: str) -> str:
    """Return a unit as we spell it, such as "µm" for "micron", with ImageJ's escapes decoded."""
    unit = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda found: chr(int(found[1], 16)), unit)
    return _SPELLINGS.get(unit, unit)


def imagej_spelling(unit: str) -> str:
    """Return a unit in ASCII, as ImageJ reads it."""
    if unit in ("µm", "µs"):
        return unit.replace("µ", "u")
    return "".join(each if each.isascii() else f"\\u{ord(each):04X}" for each in unit)
