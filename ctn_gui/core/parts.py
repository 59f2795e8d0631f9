"""Choosing among the cores of a picture's tiles, and keeping them in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ctn_gui.core.cores import Cores
from ctn_gui.core.sizes import array_sizes

# What a result may hold for its tiles, beyond the arrays of the first.
MOST_BYTES = 64 << 20


def by_distance(tiles: Sequence[Cores], pixel: tuple[int, int]) -> list[Cores]:
    """Sort tiles by their distance from a pixel.

    Of the tiles that hold it, the one whose middle is nearest comes first, as that one weighs most
    where tiles are blended.
    """

    def distances(tile: Cores) -> tuple[float, float]:
        """Return the pixel's distance from the tile, and from its middle."""
        sides = zip(pixel, tile.origin, tile.sides, strict=True)
        offsets = [(abs(at - start - (side - 1) / 2), (side - 1) / 2) for at, start, side in sides]
        outside = (max(0, offset - half) for offset, half in offsets)
        return math.hypot(*outside), math.hypot(*(offset for offset, _ in offsets))

    return sorted(tiles, key=distances)


def within_budget(
    first: Cores, others: Sequence[Cores], pixel: tuple[int, int] | None, most: int
) -> tuple[Cores, ...]:
    """Return as much of the `others` as fits in `most` bytes, beyond the arrays of `first`.

    The tile nearest to `pixel` stays whole, whatever its size. Then come the cores of the rest, and
    then their learned arrays, both from near to far. An array that tiles share counts once.
    """
    others = by_distance(others, pixel or first.origin)
    chosen = by_distance([first, *others[:1]], pixel)[0] if pixel else first
    held = array_sizes(first)
    most += sum(held.values())
    held |= array_sizes(chosen)
    spare = most - sum(held.values())

    def fits(arrays: object) -> bool:
        """Tell whether these arrays fit in what is left, and if so count them as held."""
        nonlocal spare
        new = {key: size for key, size in array_sizes(arrays).items() if key not in held}
        if new and sum(new.values()) > spare:
            return False
        held.update(new)
        spare -= sum(new.values())
        return True

    kept = [tile for tile in others if fits(tile.cores)]
    return tuple(tile if fits(tile.learned) else replace(tile, learned={}) for tile in kept)
