"""A figure as a list of marks, which the window and the PNG writer each paint in their own way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Align = Literal["left", "centre", "right"]
# Text that is too wide for its box shrinks to this share of its size, and is then cut.
LEAST_TEXT = 0.75


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        # A layout that runs out of room squeezes its parts, but never turns them inside out.
        if self.width <= 0 or self.height <= 0:
            object.__setattr__(self, "width", max(self.width, 0.01))
            object.__setattr__(self, "height", max(self.height, 0.01))

    @classmethod
    def around(cls, centre: Point, width: float, height: float) -> "Box":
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
        return self.x + across * self.width, self.y + down * self.height

    def part(self, across: float, down: float, wide: float, high: float) -> "Box":
        """A box given in shares of this one."""
        return Box(*self.at(across, down), wide * self.width, high * self.height)

    def holds(self, point: Point) -> bool:
        return self.x <= point[0] < self.right and self.y <= point[1] < self.bottom

    def inset(self, margin: float) -> "Box":
        return Box.around(self.centre, self.width - 2 * margin, self.height - 2 * margin)

    def split_top(self, height: float, gap: float = 0) -> tuple["Box", "Box"]:
        """The top strip, and the rest."""
        rest = Box(self.x, self.y + height + gap, self.width, self.height - height - gap)
        return Box(self.x, self.y, self.width, height), rest

    def split_bottom(self, height: float, gap: float = 0) -> tuple["Box", "Box"]:
        """The rest, and the bottom strip."""
        return self.split_top(self.height - height - gap, gap)

    def split_left(self, width: float, gap: float = 0) -> tuple["Box", "Box"]:
        rest = Box(self.x + width + gap, self.y, self.width - width - gap, self.height)
        return Box(self.x, self.y, width, self.height), rest

    def grid(self, rows: int, columns: int, gap: float) -> list["Box"]:
        """Equal cells, in reading order."""
        width = (self.width - gap * (columns - 1)) / columns
        height = (self.height - gap * (rows - 1)) / rows
        return [
            Box(self.x + column * (width + gap), self.y + row * (height + gap), width, height)
            for row in range(rows)
            for column in range(columns)
        ]

    def fitted(self, height: float, width: float, down: float = 0) -> "Box":
        """The largest box of this shape inside, centred across and `down` of the way down."""
        scale = min(self.width / width, self.height / height)
        spare = self.width - scale * width, self.height - scale * height
        return Box(self.x + spare[0] / 2, self.y + down * spare[1], scale * width, scale * height)


# An ink is a colour such as "#0072b2", or a role that the painter's palette fills in.
@dataclass(frozen=True)
class Text:
    box: Box
    text: str
    ink: str
    size: float  # in pixels
    bold: bool
    align: Align
    wrap: bool  # from the top, over several lines; otherwise one line in the middle


@dataclass(frozen=True, eq=False)
class Raster:
    box: Box
    colours: NDArray[np.uint8]  # h × w × 3
    smooth: bool  # whether to average when shrinking; noise would average to grey


@dataclass(frozen=True)
class Polyline:
    points: Sequence[Point]
    ink: str
    width: float
    dashed: bool


@dataclass(frozen=True)
class Shape:
    box: Box
    fill: str | None
    outline: str | None
    width: float
    round: bool


@dataclass(frozen=True)
class Spot:
    """A part that answers the pointer. Its functions take the row and column of a cell."""

    box: Box
    read: Callable[[int, int], str]
    choose: Callable[[int, int], Mapping[str, Any]] | None = None  # gives changes to the choices
    cells: tuple[int, int] = (1, 1)

    def cell_at(self, point: Point) -> tuple[int, int]:
        shares = (point[1] - self.box.y) / self.box.height, (point[0] - self.box.x) / self.box.width
        row, column = (
            min(max(int(share * count), 0), count - 1)
            for share, count in zip(shares, self.cells, strict=True)
        )
        return row, column

    def cell_box(self, row: int, column: int) -> Box:
        rows, columns = self.cells
        return self.box.part(column / columns, row / rows, 1 / columns, 1 / rows)


@dataclass(eq=False)
class Figure:
    """Lengths are in pixels, and `em` is the size of ordinary text."""

    width: float
    height: float
    em: float
    title: str = ""
    caption: str = ""  # what the figure shows, and how to read it
    hint: str = ""  # what a click does, for the window
    absent: bool = False  # there is nothing to show, and the caption says why
    remedy: str = ""  # an algorithm whose run would give something to show
    marks: list[Text | Raster | Polyline | Shape] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def line_height(self) -> float:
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
        self.marks.append(Text(box, text, ink, size * self.em, bold, align, wrap))

    def heading(self, box: Box, text: str, align: Align = "left") -> Box:
        """Write across the top of `box`, and return the rest of it."""
        strip, rest = box.split_top(self.line_height, 0.2 * self.em)
        self.text(strip, text, bold=True, align=align)
        return rest

    def raster(self, box: Box, colours: NDArray[np.uint8], smooth: bool = False) -> None:
        self.marks.append(Raster(box, colours, smooth))

    def line(
        self, points: Sequence[Point], ink: str = "muted", width: float = 1, dashed: bool = False
    ) -> None:
        self.marks.append(Polyline(points, ink, width, dashed))

    def shape(
        self,
        box: Box,
        fill: str | None = None,
        outline: str | None = None,
        width: float = 1,
        round: bool = False,
    ) -> None:
        self.marks.append(Shape(box, fill, outline, width, round))

    def place(self, other: "Figure", corner: Point) -> None:
        """Take in another figure's marks and spots, with its top left at `corner`."""
        x, y = corner

        def moved(box: Box) -> Box:
            return replace(box, x=box.x + x, y=box.y + y)

        for mark in other.marks:
            if isinstance(mark, Polyline):
                self.marks.append(replace(mark, points=[(a + x, b + y) for a, b in mark.points]))
            else:
                self.marks.append(replace(mark, box=moved(mark.box)))
        self.spots += [replace(spot, box=moved(spot.box)) for spot in other.spots]

    def spot_at(self, point: Point) -> Spot | None:
        return next((spot for spot in reversed(self.spots) if spot.box.holds(point)), None)
