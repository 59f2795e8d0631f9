"""A chart as plain data, which the window, the reports and the handouts each draw in their way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.palette import Ink, assign_inks
from ctn_gui.core.records import Stretch
from ctn_gui.core.task import Method

Numbers = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Line:
    """One labelled curve of a chart, with dots for its final results."""

    label: str
    ink: Ink
    x: Numbers
    y: Numbers
    dots: tuple[Numbers, Numbers]  # final results
    level: bool = False  # a method that has no steps, or that the swept setting does not touch
    solid: bool = False  # whatever its ink, where dashes have another meaning
    spread: Numbers | None = None  # of each dot: its standard deviation
    band: tuple[Numbers, Numbers] | None = None  # its lower and upper edge, at each x

    @property
    def dashes(self) -> tuple[float, ...]:
        """Return the lengths of the dashes and gaps in line widths, or () for a solid line."""
        return (1.5, 2) if self.level else () if self.solid else self.ink.dashes

    @property
    def bars(self) -> tuple[Numbers, Numbers]:
        """Return the x and y of the error bars' ends, in pairs. Both are empty without a spread."""
        if self.spread is None:
            return self.x[:0], self.y[:0]
        x, y = self.dots
        return np.repeat(x, 2), np.stack([y - self.spread, y + self.spread], axis=1).ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    """The lines of one chart, with the labels and scales of its axes."""

    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    ticks: dict[float, str] = field(default_factory=dict)  # of the x axis, if they are fixed
    note: str = ""  # sentences on what the lines are, to show under the plot
    stretches: Sequence[Stretch] = ()  # of the x axis, each to be labelled where it starts

    @property
    def band_opacity(self) -> float:
        """Return how opaque to draw each band, so that the lines show where many overlap."""
        return min(0.15, 0.5 / max(1, sum(line.band is not None for line in self.lines)))


def stretch_labels(
    chart: Chart, low: float, high: float, gap: float
) -> list[tuple[float, Stretch]]:
    """Return where to write each stretch's label on the x axis, so that no two overlap.

    Places are as plotted, which is log10 on a logarithmic axis. They lie between `low` and `high`,
    at least `gap` apart. A label that recurs, as in each block of a large stack, is written once.
    """
    firsts = list({each.label: each for each in reversed(chart.stretches)}.values())
    firsts = sorted(firsts, key=lambda each: each.start)[: max(0, int((high - low) / gap))]
    places, earliest = [], low
    for index, stretch in enumerate(firsts):
        start = math.log10(max(stretch.start, 1)) if chart.log_x else stretch.start
        places.append(min(max(start, earliest), high - gap * (len(firsts) - index)))
        earliest = places[-1] + gap
    return list(zip(places, firsts, strict=True))


def slice_line(label: str, ink: Ink, slice_psnr: Sequence[float]) -> list[Line]:
    """Return a list with the line of PSNR against slice number, or [] if no PSNR is finite.

    If some slices are exact, and so have no finite PSNR, the others are also marked by dots.
    """
    psnr = np.array(slice_psnr)
    if not len(scored := np.flatnonzero(np.isfinite(psnr))):
        return []
    x, y = scored.astype(np.float64) + 1, psnr[scored]
    return [Line(label, ink, x, y, (x, y) if len(scored) < len(psnr) else (x[:0], y[:0]))]


def method_inks(methods: Sequence[Method]) -> list[Ink]:
    """Return an ink for each of a picture's runs, oldest first. Equal settings share an ink."""
    keys = [(method.algorithm, frozenset(method.options.items())) for method in methods]
    inks = assign_inks({key: key[0] for key in keys})
    return [inks[key] for key in keys]
