"""The whole comparison as one HTML page that needs no other file and no network."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files

from ctn_gui.core.error_map import ERROR_RANGE
from ctn_gui.report import charts, pictures, plots
from ctn_gui.report.comparison import METRICS, Comparison, Entry, best
from ctn_gui.report.table import settings_of

# A command that scores a folder shows only its first pictures, so that the page stays small.
MOST_IMAGES = 6


def as_html(comparison: Comparison) -> str:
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
        plots=list(_plots(comparison)),
        pictured=list(dict.fromkeys(entry.image for entry in entries if entry.pictures)),
        shrunk=any(entry.pictures and entry.pictures.shrunk for entry in entries),
        version=version("ctn-workbench"),
        bests_of=_bests,
        settings_of=settings_of,
        pictures=pictures,
        METRICS=METRICS,
        ERROR_RANGE=ERROR_RANGE,
    )


def _bests(entries: Sequence[Entry]) -> dict[str, float | None]:
    """A best value means something only among runs on the same pictures."""
    alike = len({entry.image for entry in entries}) == 1
    return {key: best(entries, key) for key in METRICS if alike}


def _plots(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Each one's caption and data URI."""
    images = comparison.images
    wanted = [(comparison.score, charts.SWEEP), ("seconds", charts.SWEEP)] * bool(
        comparison.setting
    )
    wanted += [(comparison.score, charts.PARAMETERS)] * bool(
        {"rank", "bonds"} & {*comparison.sweeps}
    )
    wanted += [
        ("psnr", charts.SLICE),
        (comparison.score, "step"),
        (comparison.score, "seconds"),
        ("loss", "step"),
    ]
    for y, x in wanted:
        chart = charts.chart(comparison, y, x)
        if not chart.lines:
            continue
        caption = f"{chart.y_label} against {chart.x_label.lower()}"
        of_means = x in (charts.SWEEP, charts.PARAMETERS)
        if len(images) > 1:
            caption += ", mean over the pictures" if of_means else f", on {images[0]}"
        caption += ". A dot is the result that was kept." * (
            x in ("step", "seconds") and y != "loss"
        )
        caption += ". A bar is ± one deviation over the seeds." * (of_means and comparison.repeated)
        yield caption, pictures.data_uri("image/svg+xml", plots.render(chart, "svg"))
