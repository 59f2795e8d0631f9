"""This module makes the exhibits of a step's pictures, charts and replays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ctn_gui.core.data.data import BANDS
from ctn_gui.core.palette import GREY
from ctn_gui.engine.study import sweep
from ctn_gui.handout import pictures
from ctn_gui.handout.chart import draw_chart
from ctn_gui.handout.model import Exhibit, Slider, Still
from ctn_gui.handout.panels import Panel
from ctn_gui.handout.playback import Playback
from ctn_gui.handout.svg import Painter
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Figure
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.snapshot import Rect, Snapshot
from ctn_gui.inspection.view import NothingToShow
from ctn_gui.inspection.views import overview
from ctn_gui.lessons.model import PlannedRun, Show
from ctn_gui.report import charts
from ctn_gui.report.chart_data import Chart, Line
from ctn_gui.report.comparison import METRICS

_TABLE_COLUMNS = ("psnr", "seconds", "iterations", "rank", "parameters")
# The width, the height and the size of text, of a replay's weights and of its loss.
_WEIGHTS_SIZE = (244, 268, 15)
_LOSS_SIZE = (390, 240, 14)


class Exhibits:
    """The maker of exhibits for a playback's current step. Each method returns a list of them."""

    def __init__(self, playback: Playback, painter: Painter) -> None:
        self._playback, self._attempt, self._painter = playback, playback.attempt, painter

    def pictures(self, show: Show, shown: Sequence[PlannedRun]) -> list[Exhibit]:
        """Return the step's original and damaged picture, and the results of these runs."""
        own, image = self._pictures_still(show, shown), self._attempt.image
        sliders = []
        if shown and show.pictures == "error":
            results = self._pictures_still(replace(show, pictures="side"), shown)
            stills = [replace(results, label="the results"), replace(own, label="their errors")]
            sliders.append(Slider("Show", stills, stills[-1]))
        if show.band and image.picture.is_stack:
            count = image.shape[2]
            stills = [
                replace(self._pictures_still(replace(show, band=band), shown), label=str(band))
                for band in range(1, count + 1)
            ]
            sliders.append(Slider("Band", stills, stills[min(show.band, count) - 1]))
        return [Exhibit("", sliders or [Slider("", [own], own)])]

    def chart(self, show: Show) -> list[Exhibit]:
        """Return the chart of the step's runs that `show` asks for, unless it is empty."""
        comparison = self._playback.comparison()
        by = show.by if show.by in charts.x_axes(comparison) else "step"
        offered = charts.y_axes(comparison, by)
        plot = show.plot if show.plot in offered else next(iter(offered))
        chart = charts.build_chart(comparison, plot, by)
        if plot == show.plot:
            chart = charts.with_finish_line(chart, self._attempt.finish_line)
        caption = "A dot is the result that was kept." if by in ("step", "seconds") else ""
        return self._chart_exhibit(chart, f"{caption} {chart.note}".strip())

    def spectrum(self, show: Show, planned: PlannedRun | None) -> list[Exhibit]:
        """Return the chart of a cube's chosen pixel along its bands, with a run's result."""
        image = self._attempt.image
        if not (show.spectrum or show.point_at == "spectrum") or not image.picture.is_stack:
            return []
        pixel = Rect.of_picture(image.picture.pixels).nearest(show.row, show.column)
        bands = np.arange(1.0, image.shape[2] + 1)
        no_dots = bands[:0], bands[:0]
        lines = [Line("Original", GREY, bands, image.picture.pixels[pixel] * 1.0, no_dots)]
        if planned:
            label, run = self._playback.label(planned), self._attempt.runs[planned.name]
            ink = charts.line_inks(self._playback.comparison(), "step")[label]
            lines.append(Line(label, ink, bands, run.result.pixels[pixel] * 1.0, no_dots))
        chart = Chart(x_label="Band", y_label="Value", lines=lines)
        return self._chart_exhibit(chart, "The spectrum at row {}, column {}.".format(*pixel))

    def sweep(self, show: Show) -> list[Exhibit]:
        """Return a slider through the values of the step's swept option, if it has several."""
        name = self._attempt.step.sweep
        swept = [each for each in self._attempt.shown if name in each.options]
        if len({each.options[name] for each in swept}) < 2:
            return []
        comparison = self._playback.comparison()
        offered = charts.y_axes(comparison, charts.SWEEP)
        plot = show.plot if show.plot in offered else "psnr"
        chart = charts.build_chart(comparison, plot, charts.SWEEP)
        stills, caption = [], pictures.describe_view(self._attempt.image, show, errors=True)
        for place, text in sorted(chart.ticks.items()):
            chosen = [e for e in swept if sweep.value_text(name, e.options[name]) == text]
            panels = [pictures.original(self._attempt.image, show)]
            panels += [self._result_panel(each, show) for each in chosen]
            panels += [Panel.of(draw_chart(chart, place))] if chart.lines else []
            stills.append(self._painter.row(text, panels, caption))
        heading = sweep.heading(name)
        return [Exhibit(f"Vary the {heading.lower()}", [Slider(heading, stills, stills[0])])]

    def replays(self, show: Show) -> list[Exhibit]:
        """Return a slider through each of the step's own runs that took several steps."""
        sliders = []
        for planned in self._attempt.step.planned_runs:
            moments = self._playback.moments(planned)
            if len(moments) > 2:
                stills = [self._replay_still(moment, show) for moment in moments]
                sliders.append(Slider(self._playback.label(planned), stills, stills[-1]))
        return [Exhibit("Replay", sliders)] if sliders else []

    def table(self) -> list[list[str]]:
        """Return the headings and the rows of the scores of the step's runs."""
        entries = self._playback.comparison().entries
        keys = [key for key in _TABLE_COLUMNS if any(key in each.figures for each in entries)]
        rows = [
            [entry.label, *(METRICS[key].text(entry.figures.get(key)) for key in keys)]
            for entry in entries
        ]
        return [["Run", *(METRICS[key].axis for key in keys)], *rows] if rows else []

    def _pictures_still(self, show: Show, shown: Sequence[PlannedRun]) -> Still:
        """Return the original, the damaged picture, and these runs' results or error maps."""
        self._playback.report("drawing the pictures")
        image = self._attempt.image
        panels = [pictures.original(image, show), *pictures.damaged(image, show)]
        panels += [self._result_panel(each, show) for each in shown]
        caption = pictures.describe_view(image, show, errors=bool(shown))
        return self._painter.grid("", panels, caption)

    def _result_panel(self, planned: PlannedRun, show: Show) -> Panel:
        """Return the panel of a run's result or, if `show` asks for that, of its error."""
        draw = pictures.error_map if show.pictures == "error" else pictures.restored
        return draw(self._attempt.runs[planned.name], self._playback.label(planned), show)

    def _chart_exhibit(self, chart: Chart, caption: str) -> list[Exhibit]:
        """Return the exhibit of one chart, or none if it has no lines."""
        if not chart.lines:
            return []
        still = self._painter.row("", [Panel.of(draw_chart(chart))], caption)
        return [Exhibit("", [Slider("", [still], still)])]

    def _replay_still(self, moment: Snapshot, show: Show) -> Still:
        """Return one moment of a run: the picture, what is learned, and the loss."""
        self._playback.report("drawing the replay")
        assert moment.pixels is not None
        band = moment.subject.plane.at.get(BANDS)
        detail = "" if band is None else f"band {band + 1}"
        colours = moment.subject.look.colours(moment.pixels)
        panels = [pictures.picture_panel(colours, "Restored", detail)]
        # "paper" is also what a lesson has if it does not choose.
        mode = inspection_of(moment).opening_mode if show.mode == "paper" else show.mode
        learned, choices = Figure(*_WEIGHTS_SIZE), Choices(view=overview.MINIATURE.name, mode=mode)
        # A run may have no cores, and one that is about to diverge overflows.
        with suppress(NothingToShow), np.errstate(all="ignore"):
            overview.draw_learned(learned, learned.box, moment, choices)
            panels.append(Panel.of(learned))
        loss = Figure(*_LOSS_SIZE)
        overview.draw_loss(loss, loss.box, moment)
        return self._painter.row(moment.moment, [*panels, Panel.of(loss)])
