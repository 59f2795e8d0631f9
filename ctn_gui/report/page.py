"""This module renders a comparison as one HTML page, which needs no other file and no network."""

from collections.abc import Iterator
from importlib.metadata import version
from importlib.resources import files

from ctn_gui.core.error_map import ERROR_RANGE
from ctn_gui.report import charts, pictures, plots
from ctn_gui.report.comparison import METRICS, Comparison, best_entries
from ctn_gui.report.table import settings_of

# A command that scores a folder shows only its first pictures, so that the page stays small.
MOST_IMAGES = 6


def as_html(comparison: Comparison) -> str:
    """Return a self-contained HTML page with a comparison's tables, plots and pictures."""
    import jinja2  # slow to import

    source = (files("ctn_gui.resources") / "report" / "page.html").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    entries = comparison.entries
    return template.render(
        comparison=comparison,
        damages=list(dict.fromkeys(entry.damage for entry in entries if entry.damage)),
        methods={entry.label: entry.variant.method for entry in entries},
        plots=list(_captioned_plots(comparison)),
        pictured=list(dict.fromkeys(entry.image for entry in entries if entry.pictures)),
        shrunk=any(entry.pictures and entry.pictures.shrunk for entry in entries),
        version=version("ctn-workbench"),
        best_entries=best_entries,
        settings_of=settings_of,
        pictures=pictures,
        METRICS=METRICS,
        ERROR_RANGE=ERROR_RANGE,
    )


def _captioned_plots(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Yield the caption and the SVG data URI of each plot that has something to show."""
    wanted = []
    if comparison.setting:
        wanted += [(comparison.score, charts.SWEEP), ("seconds", charts.SWEEP)]
    if "rank" in comparison.sweeps or "bonds" in comparison.sweeps:
        wanted.append((comparison.score, charts.PARAMETERS))
    wanted += [
        ("psnr", charts.SLICE),
        (comparison.score, "step"),
        (comparison.score, "seconds"),
        ("loss", "step"),
    ]
    for y, x in wanted:
        chart = charts.build_chart(comparison, y, x)
        if not chart.lines:
            continue
        caption = f"{chart.y_label} against {chart.x_label.lower()}"
        if x in ("step", "seconds") and y != "loss":
            caption += ". A dot is the result that was kept."
        yield caption, pictures.data_uri("image/svg+xml", plots.render(chart, "svg"))
