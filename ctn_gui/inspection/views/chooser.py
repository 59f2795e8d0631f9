"""These functions draw the picture on which a click chooses the tile or patch to inspect."""

from ctn_gui.inspection.choices import Changes, Choices
from ctn_gui.inspection.drawing import plots
from ctn_gui.inspection.drawing.figure import Box, Figure, Hotspot
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Rect, Snapshot

# The most of a figure's width that the chooser takes.
SHARE = 0.2
# The magnified surroundings of a small part are this many times its side.
_SURROUNDINGS = 7


def draw_chooser(figure: Figure, box: Box, snapshot: Snapshot, choices: Choices) -> None:
    """Draw the whole picture with the shown part outlined, and magnify a part that is small."""
    area, em, noun = snapshot.modelled, figure.em, inspection_of(snapshot).part_name
    whole = Rect.of_picture(snapshot.subject.picture)
    verb = "Click to choose" if box.width > 11 * em else "Choose"
    box = figure.heading(box, f"{verb} a {noun}")
    place = draw_parts(figure, box.split_top(0.42 * box.height)[0], snapshot, whole)
    box = box.split_top(place.height, 0.4 * em)[1]
    for line in map(str.capitalize, str(area).split(", ")):
        strip, box = box.split_top(0.9 * figure.line_height)
        figure.text(strip, line, "muted", 0.9, align="left")
    if choices.part and not area.holds(whole.nearest(*(choices.pixel or choices.part))):
        note, box = box.split_top(4 * figure.line_height)
        text = f"This is the nearest {noun} with cores. The chosen pixel has none."
        figure.text(note, text, size=0.9, align="left", wrap=True)
    side = _SURROUNDINGS * max(area.height, area.width)
    if side < max(whole.height, whole.width):
        corner = area.top + (area.height - side) // 2, area.left + (area.width - side) // 2
        top, left = Rect(0, 0, whole.height - side + 1, whole.width - side + 1).nearest(*corner)
        near = Rect(top, left, side, side).within(snapshot.subject.picture.shape)
        draw_parts(figure, figure.heading(box.split_top(0.6 * em)[1], "Magnified"), snapshot, near)


def draw_parts(figure: Figure, box: Box, snapshot: Snapshot, shown: Rect) -> Box:
    """Draw `shown` of the restored picture, where a click chooses a part, and outline that part.

    Return the rectangle that the picture covers.
    """
    place = plots.draw_picture(figure, box, snapshot.restored(shown), snapshot.subject.look)
    area, noun = snapshot.modelled, inspection_of(snapshot).part_name

    def read(row: int, column: int) -> str:
        """Return the text for the pixel under the pointer."""
        return f"Row {shown.top + row}, column {shown.left + column}: click to inspect its {noun}"

    def choose(row: int, column: int) -> Changes:
        """Return the choices that select the pixel under the pointer, and its part."""
        return dict.fromkeys(("pixel", "part"), (shown.top + row, shown.left + column))

    # Magnified surroundings move with the part, so a drag over them would run away.
    is_whole = shown == Rect.of_picture(snapshot.subject.picture)
    spot = Hotspot(place, read, choose, (shown.height, shown.width), follows_drag=is_whole)
    figure.spots.append(spot)
    first = spot.cell_box(area.top - shown.top, area.left - shown.left)
    outline = Box(first.x, first.y, area.width * first.width, area.height * first.height)
    # A patch may be far smaller than one pixel of the screen.
    sides = (max(side + 2, 0.7 * figure.em) for side in (outline.width, outline.height))
    plots.draw_highlight(figure, Box.around(outline.centre, *sides))
    return place
