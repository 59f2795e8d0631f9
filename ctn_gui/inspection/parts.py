"""These functions find the tile or patch that the user has chosen, among those of a run."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from ctn_gui.core.cores import Cores
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Rect, Snapshot

# A view, its controls and the outline all ask for the same part, which may be slow to compute.
_latest: WeakKeyDictionary[Snapshot, tuple[tuple[int, int], Cores]] = WeakKeyDictionary()


def has_parts(snapshot: Snapshot) -> bool:
    """Return whether a snapshot of a picture has several parts to choose from."""
    if snapshot.internals is None or snapshot.subject.stack:
        return False
    return inspection_of(snapshot).cores_at is not None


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


def _part_at(snapshot: Snapshot, pixel: tuple[int, int]) -> Snapshot:
    """Return the snapshot with the cores of the part that holds a pixel."""
    known = _latest.get(snapshot)
    if known is None or known[0] != pixel:
        cores_at = inspection_of(snapshot).cores_at
        assert cores_at is not None
        known = _latest[snapshot] = pixel, cores_at(snapshot, *pixel)
    part = replace(snapshot, internals=known[1])
    return part if part.modelled == snapshot.modelled else replace(part, detail=None)
