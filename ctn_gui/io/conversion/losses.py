"""The one conversion that every save goes through, and the list of what it loses."""

from collections.abc import Callable

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.conversion import pictures, stacks
from ctn_gui.io.formats.interface import Format
from ctn_gui.io.formats.stack_layout import as_picture
from ctn_gui.io.formats.tiff.shifted_integers import unshift_picture
from ctn_gui.io.metadata.location import without_location
from ctn_gui.io.save_options import SaveOptions


def convert(
    data: Data,
    target: Format,
    options: SaveOptions,
    report: Callable[[str], None] = lambda sentence: None,
) -> Data:
    """Return the data as a format can hold it, and `report` a sentence for each thing lost.

    Raise an InputError if the format cannot hold the data at all.
    """
    as_stack = target.saves_as_stack(data)
    _check_sides(data, target)
    data = unshift_picture(data if as_stack else as_picture(data))
    if options.no_location:
        data = without_location(data)
    for sentence in data.origin.get("losses", ()):
        report(sentence)
    if data.frames > 1:
        report(f"Only frame {data.frame + 1} of {data.frames} is saved.")
    if as_stack:
        return stacks.convert_stack(data, target, report)
    return pictures.convert_picture(data, target, report)


def list_losses(data: Data, target: Format, options: SaveOptions) -> list[str]:
    """Return a sentence for each thing that converting and then encoding the data would lose."""
    found: list[str] = []
    converted, quality = convert(data, target, options, found.append), options.quality_for(target)
    if target.saves_as_stack(data):
        return found + stacks.encoding_losses(converted, target, quality)
    return found + pictures.encoding_losses(converted, target, quality)


def needs_all_values(data: Data, target: Format) -> bool:
    """Return whether data must be in memory as a whole to be saved in a format.

    Only the metadata is looked at, so `data` may be a header's template.
    """
    if not target.can_stream(data) or data.is_picture or data.void_mask is not None:
        return True
    return stacks.needs_levels(data, target)


def _check_sides(data: Data, target: Format) -> None:
    """Raise an InputError if the data has more rows or columns than a format holds."""
    height, width = data.pixels.shape[:2]
    if max(height, width) > target.longest_side:
        kind, advice = ("picture", "PNG or TIFF") if data.is_picture else ("stack", "TIFF")
        raise InputError(
            f"{target.name} holds at most {target.longest_side} pixels a side, and this {kind} "
            f"has {width} × {height}; use {advice}."
        )
