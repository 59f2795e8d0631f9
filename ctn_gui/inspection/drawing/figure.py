"""A figure is a list of marks, which the window and the file export each paint in their own way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Align = Literal["left", "centre", "right"]
# Text that is too wide for its box shrinks to this share of its size, and is then cut.
MIN_TEXT_SCALE = 0.75


@dataclass(frozen=True)
class Box:
    """A rectangle in a figure, with methods that divide it up for a layout.

    Parameters
    ----------
    x, y : float
        The top left corner, in pixels. y grows downwards.
    width, height : float
        The size in pixels. A size of zero or less becomes 0.01.

    Examples
    --------
    >>> left, right = Box(0, 0, 210, 100).grid(1, 2, gap=10)
    >>> right
    Box(x=110.0, y=0.0, width=100.0, height=100.0)
    """

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        """Keep the width and height above zero, for a layout that has run out of room."""
        if self.width <= 0 or self.height <= 0:
            object.__setattr__(self, "width", max(self.width, 0.01))
            object.__setattr__(self, "height", max(self.height, 0.01))

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
        """Return a box of this size that is centred on a point."""
        return cls(centre[0] - width / 2, centre[1] - height / 2, width, height)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> Point:
        return self.at(0.5, 0.5)

    def at(self, across: float, down: float) -> Point:
        """Return the point at these fractions of the box's width and height."""
        return self.x + across * self.width, self.y + down * self.height

    def part(self, across: float, down: float, wide: float, high: float) -> "Box":
        """Return a smaller box, whose corner and size are given as fractions of this box."""
        return Box(*self.at(across, down), wide * self.width, high * self.height)

    def holds(self, point: Point) -> bool:
        """Return whether a point lies inside the box."""
        return self.x <= point[0] < self.right and self.y <= point[1] < self.bottom

    def inset(self, margin: float) -> "Box":
        """Return the box shrunk by `margin` pixels on every side. A negative margin grows it."""
        return Box.around(self.centre, self.width - 2 * margin, self.height - 2 * margin)

    def split_top(self, height: float, gap: float = 0) -> tuple["Box", "Box"]:
        """Return a top strip of this height, and the rest of the box below a gap."""
        rest = Box(self.x, self.y + height + gap, self.width, self.height - height - gap)
        return Box(self.x, self.y, self.width, height), rest

    def split_bottom(self, height: float, gap: float = 0) -> tuple["Box", "Box"]:
        """Return the rest of the box above a gap, and a bottom strip of this height."""
        return self.split_top(self.height - height - gap, gap)

    def split_left(self, width: float, gap: float = 0) -> tuple["Box", "Box"]:
        """Return a left strip of this width, and the rest of the box after a gap."""
        rest = Box(self.x + width + gap, self.y, self.width - width - gap, self.height)
        return Box(self.x, self.y, width, self.height), rest

    def grid(self, rows: int, columns: int, gap: float) -> list["Box"]:
        """Divide the box into equal cells with gaps between them, and return these row by row."""
        width = (self.width - gap * (columns - 1)) / columns
        height = (self.height - gap * (rows - 1)) / rows
        return [
            Box(self.x + column * (width + gap), self.y + row * (height + gap), width, height)
            for row in range(rows)
            for column in range(columns)
        ]

    def fitted(self, height: float, width: float, down: float = 0) -> "Box":
        """Return the largest box inside this one whose sides are as `height` to `width`.

        It is centred horizontally. `down` places it vertically: 0 at the top, and 1 at the bottom.
        """
        scale = min(self.width / width, self.height / height)
        spare = self.width - scale * width, self.height - scale * height
        return Box(self.x + spare[0] / 2, self.y + down * spare[1], scale * width, scale * height)


# An ink is a colour such as "#0072b2", or a role that the painter's palette fills in.
@dataclass(frozen=True)
class Text:
    """A mark that writes text inside a box."""

    box: Box
    text: str
    ink: str
    size: float  # in pixels
    bold: bool
    align: Align
    wrap: bool  # from the top, over several lines; otherwise one line in the middle


@dataclass(frozen=True, eq=False)
class Raster:
    """A mark that stretches an RGB image over a box."""

    box: Box
    colours: NDArray[np.uint8]  # h × w × 3
    smooth: bool  # whether to average when shrinking; noise would average to grey


@dataclass(frozen=True)
class Polyline:
    """A mark that joins points with straight lines."""

    points: Sequence[Point]
    ink: str
    width: float
    dashed: bool


@dataclass(frozen=True)
class Shape:
    """A mark that draws a rectangle, or an ellipse if `round` is set."""

    box: Box
    fill: str | None
    outline: str | None
    width: float
    round: bool


@dataclass(frozen=True)
class Hotspot:
    """A region of a figure that responds to the pointer, divided into a grid of cells.

    `read` returns the text to show for a cell, and `choose` the changes to the choices that a click
    on it makes. Both take the cell's row and column.
    """

    box: Box
    read: Callable[[int, int], str]
    choose: Callable[[int, int], Mapping[str, Any]] | None = None
    cells: tuple[int, int] = (1, 1)  # rows and columns
    follows_drag: bool = True  # whether a drag over it goes on choosing pixels
    follows_pointer: bool = False  # whether the pointer chooses it without a click

    def cell_at(self, point: Point) -> tuple[int, int]:
        """Return the row and column of the cell that is under a point, or nearest to it."""
        rows, columns = self.cells
        row = int((point[1] - self.box.y) / self.box.height * rows)
        column = int((point[0] - self.box.x) / self.box.width * columns)
        return min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)

    def cell_box(self, row: int, column: int) -> Box:
        """Return the rectangle that one cell covers in the figure."""
        rows, columns = self.cells
        return self.box.part(column / columns, row / rows, 1 / columns, 1 / rows)


@dataclass(eq=False)
class Figure:
    """A canvas that records what a view draws, for the window or an export to paint.

    Lengths are in pixels. An ink is a colour such as "#0072b2", or a role that the theme fills
    in: "text", "muted", "accent", "on_accent", "panel", "border", "hover" or "selection".

    Parameters
    ----------
    width, height : float
        The size of the canvas.
    em : float
        The size of ordinary text.

    Attributes
    ----------
    title, caption : str
        The figure's title, and a few sentences on what it shows and how to read it.
    hint : str
        What a click does. Only the window shows it.
    absent : bool
        Whether there is nothing to show. The caption then says why.
    remedy : str
        The name of an algorithm whose run would give something to show.
    part : (slice, slice) or None
        The rows and columns of the tile or patch that is shown, if the run has several.
    marks : list
        The text, images, lines and shapes, in the order in which they are painted.
    spots : list
        The regions that respond to the pointer. Later ones lie on top.
    least_text : float
        The size below which no text may shrink, as in a presentation.

    Examples
    --------
    >>> figure = Figure(400, 300, em=14)
    >>> rest = figure.heading(figure.box, "First core")
    >>> figure.shape(rest.inset(10), outline="border")
    >>> len(figure.marks)
    2
    """

    width: float
    height: float
    em: float
    title: str = ""
    caption: str = ""
    hint: str = ""
    absent: bool = False
    remedy: str = ""
    part: tuple[slice, slice] | None = None
    marks: list[Text | Raster | Polyline | Shape] = field(default_factory=list)
    spots: list[Hotspot] = field(default_factory=list)
    least_text: float = 0

    @property
    def box(self) -> Box:
        """Return the rectangle of the whole canvas."""
        return Box(0, 0, self.width, self.height)

    @property
    def line_height(self) -> float:
        """Return the height of one line of ordinary text, in pixels."""
        return 1.4 * self.em

    def text(
        self,
        box: Box,
        text: str,
        ink: str = "text",
        size: float = 1,
        *,
        bold: bool = False,
        align: Align = "centre",
        wrap: bool = False,
    ) -> None:
        """Write text in a box, at `size` times the size of ordinary text.

        With `wrap` it runs over several lines from the top. Otherwise it is one line in the middle,
        which is shrunk and then cut if it is too wide.
        """
        self.marks.append(
            Text(box, text, ink, max(size * self.em, self.least_text), bold, align, wrap)
        )

    def heading(self, box: Box, text: str, align: Align = "left") -> Box:
        """Write a bold heading across the top of `box`, and return the rest of the box."""
        strip, rest = box.split_top(self.line_height, 0.2 * self.em)
        self.text(strip, text, bold=True, align=align)
        return rest

    def raster(self, box: Box, colours: NDArray[np.uint8], smooth: bool = False) -> None:
        """Draw an h × w × 3 image stretched over a box. `smooth` averages when it shrinks."""
        self.marks.append(Raster(box, colours, smooth))

    def line(
        self, points: Sequence[Point], ink: str = "muted", width: float = 1, dashed: bool = False
    ) -> None:
        """Draw straight lines through a sequence of (x, y) points."""
        self.marks.append(Polyline(points, ink, width, dashed))

    def shape(
        self,
        box: Box,
        fill: str | None = None,
        outline: str | None = None,
        width: float = 1,
        round: bool = False,
    ) -> None:
        """Draw a rectangle, or with `round` an ellipse. `fill` and `outline` are inks."""
        self.marks.append(Shape(box, fill, outline, width, round))

    def nested(self, box: Box, em: float) -> "Figure":
        """Return an empty figure of a box's size with smaller text, to `place` in this one."""
        return Figure(box.width, box.height, max(em, self.least_text), least_text=self.least_text)

    def place(self, other: "Figure", corner: Point) -> None:
        """Copy another figure's marks and hotspots into this one, with its top left at `corner`."""
        x, y = corner

        def moved(box: Box) -> Box:
            """Return a box shifted by `corner`."""
            return replace(box, x=box.x + x, y=box.y + y)

        for mark in other.marks:
            if isinstance(mark, Polyline):
                self.marks.append(replace(mark, points=[(a + x, b + y) for a, b in mark.points]))
            else:
                self.marks.append(replace(mark, box=moved(mark.box)))
        self.spots += [replace(spot, box=moved(spot.box)) for spot in other.spots]

    def spot_at(self, point: Point) -> Hotspot | None:
        """Return the topmost hotspot under a point, or None."""
        return next((spot for spot in reversed(self.spots) if spot.box.holds(point)), None)
