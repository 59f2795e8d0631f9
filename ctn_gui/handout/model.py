"""These classes hold what a handout shows: its steps, and the frames behind each slider."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Still:
    """What one position of a slider shows."""

    label: str  # of that position, such as "step 12"
    markup: tuple[str, ...]  # safe HTML, in pieces that other stills may share
    images: frozenset[int]  # the numbers, in the `ImageStore`, of the images that it uses
    caption: str = ""
    title: str = ""  # in the place of its exhibit's


@dataclass(eq=False)
class Slider:
    """A sequence of stills. With only one, the page shows it without a slider."""

    name: str  # of what the slider changes
    stills: list[Still]
    first: Still  # which is shown until the slider is moved
    slow: bool = False  # whether Play leaves time to read each still

    def halve(self) -> None:
        """Keep about half of the stills, evenly spread, with both ends and the first shown.

        Of three or fewer, only the first shown stays.
        """
        count, start = len(self.stills), self.stills.index(self.first)
        places = np.linspace(0, count - 1, max(3, (count + 1) // 2)).round().astype(int)
        if start not in places:
            places[1 + np.abs(places[1:-1] - start).argmin()] = start
        self.stills = [self.stills[k] for k in places] if count > 3 else [self.first]


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One titled figure of the page. If it has several sliders, the reader chooses one."""

    title: str
    sliders: list[Slider]


@dataclass(frozen=True)
class Choice:
    """One answer to a step's question."""

    text: str  # Markdown
    right: bool
    verdict: str  # for a reader who predicted this


@dataclass(eq=False, kw_only=True)
class Section:
    """One step of a lesson, with its measured figures filled in. Its texts are Markdown."""

    title: str
    text: str
    equation: str
    question: str
    choices: list[Choice]
    before: list[Exhibit]  # shown with the text
    findings: list[str]
    after: list[Exhibit]  # shown with the findings
    table: list[list[str]] = field(default_factory=list)  # the headings, then a row for each run

    @property
    def sliders(self) -> Iterator[Slider]:
        """Yield the sliders of all the step's exhibits."""
        for exhibit in (*self.before, *self.after):
            yield from exhibit.sliders
