"""These functions find the tile or patch that the user has chosen, among those of a run."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from ctn_gui.core.cores import Cores
from ctn_gui.core.parts import by_distance
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Rect, Snapshot

ONLY_CORES = (
    "To save memory, only the cores of this tile were kept. A run keeps all of the tile that is"
    " chosen, so run it again to see the rest."
)
# A view, its controls and the outline all ask for the same part, which may be slow to compute.
_latest: WeakKeyDictionary[Snapshot, tuple[tuple[int, int], Cores]] = WeakKeyDictionary()


def has_parts(snapshot: Snapshot) -> bool:
    """Return whether a snapshot of a picture has several parts to choose from."""
    if snapshot.internals is None or snapshot.subject.stack:
        return False
    own = inspection_of(snapshot)
    if own.cores_at is None:
        return bool(snapshot.parts)
    return own.has_parts is None or own.has_parts(snapshot)


def chosen_part(snapshot: Snapshot, choices: Choices) -> Snapshot:
    """Return the snapshot with the cores of the chosen part, or itself if it has no parts.

    That is the part at `choices.part`, or else the solver's own choice, as long as it holds
    `choices.pixel`. Parts overlap, so a move of the pixel within one must not choose another.
    """
    if not has_parts(snapshot):
        return snapshot
    whole = Rect.of_picture(snapshot.subject.picture)
    shown = _part_at(snapshot, whole.nearest(*choices.part)) if choices.part else snapshot
    if choices.pixel and not shown.modelled.holds(pixel := whole.nearest(*choices.pixel)):
        return _part_at(snapshot, pixel)
    return shown


def has_only_cores(part: Snapshot) -> bool:
    """Return whether the shown tile's learned arrays were left out, to save memory."""
    return any(tile.learned for tile in part.parts) and not part.cores.learned


def _part_at(snapshot: Snapshot, pixel: tuple[int, int]) -> Snapshot:
    """Return the snapshot with the cores of the part that holds a pixel."""
    known = _latest.get(snapshot)
    if known is None or known[0] != pixel:
        cores_at = inspection_of(snapshot).cores_at or _nearest_tile
        known = _latest[snapshot] = pixel, cores_at(snapshot, *pixel)
    tiles = (snapshot.cores, *snapshot.parts) if snapshot.parts else ()
    others = tuple(tile for tile in tiles if tile is not known[1])
    part = replace(snapshot, internals=known[1], parts=others)
    return part if part.modelled == snapshot.modelled else replace(part, detail=None)


def _nearest_tile(snapshot: Snapshot, row: int, column: int) -> Cores:
    """Return the kept tile that holds a pixel, or else the nearest one."""
    return by_distance([snapshot.cores, *snapshot.parts], (row, column))[0]
