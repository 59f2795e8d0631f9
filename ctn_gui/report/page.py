"""The whole comparison as one HTML page that needs no other file and no network."""

from collections.abc import Sequence
from html import escape
from importlib.metadata import version
from importlib.resources import files
from string import Template

from ctn_gui.core.error_map import ERROR_RANGE
from ctn_gui.report import charts, pictures, plots
from ctn_gui.report.comparison import METRICS, Comparison, Entry, best
from ctn_gui.report.table import settings_of

# A command that scores a folder shows only its first pictures, so that the page stays small.
MOST_IMAGES = 6
_NO_TRUTH = (
    "This is a real repair, so there is no original to score against. Held-out error is measured"
    " at known pixels that each method kept out of its own training, so between algorithms it is"
    " only a rough guide."
)


def as_html(comparison: Comparison) -> str:
    images = comparison.images
    several = len(images) > 1
    name = f"{len(images)} pictures" if several else images[0]
    damages = dict.fromkeys(entry.damage for entry in comparison.entries if entry.damage)
    summary = f"Damage: {next(iter(damages))}." if len(damages) == 1 else ""
    sections = [
        _section("Means", _table(comparison, comparison.means())) if several else "",
        "" if several else _section("Scores", _table(comparison, comparison.entries)),
        _section("Plots", _plots(comparison)),
        _section("Pictures", _galleries(comparison)),
        _section("Every run", _table(comparison, comparison.entries)) if several else "",
        _section("Settings", _settings(comparison)),
    ]
    template = files("ctn_gui.resources") / "report" / "page.html"
    return Template(template.read_text("utf-8")).substitute(
        title=escape(f"Comparison on {name}"),
        summary=escape(summary if comparison.has_truth else f"{summary} {_NO_TRUTH}"),
        sections="\n".join(sections),
        version=escape(version("ctn-workbench")),
    )


def _section(heading: str, content: str) -> str:
    return f"<section><h2>{heading}</h2>\n{content}</section>" if content else ""


def _table(comparison: Comparison, entries: Sequence[Entry]) -> str:
    several = len(comparison.images) > 1
    noted = any(entry.note for entry in entries)
    # A best value means something only among runs on the same pictures.
    alike = len({entry.image for entry in entries}) == 1
    bests = {key: best(entries, key) if alike else None for key in comparison.columns}
    headings = [
        *[_heading("Image", "", "text")] * several,
        _heading("Run", "", "text"),
        *(_heading(METRICS[key].axis, METRICS[key].help, "number") for key in bests),
        *[_heading("Note", "", "text")] * noted,
    ]
    rows = []
    for entry in entries:
        cells = [f"<td>{escape(entry.image)}</td>"] * several
        cells.append(f'<th scope="row">{escape(entry.label)}</th>')
        for key, winner in bests.items():
            value = entry.figures.get(key)
            kind = "number best" if value is not None and value == winner else "number"
            order = "" if value is None else f' data-value="{min(value, 1e300)}"'
            cells.append(f'<td class="{kind}"{order}>{METRICS[key].text(value)}</td>')
        cells += [f'<td class="note">{escape(entry.note)}</td>'] * noted
        rows.append(f"<tr>{''.join(cells)}</tr>\n")
    head, body = "".join(headings), "".join(rows)
    table = f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"
    return f'<div class="scroll">{table}</div>' if rows else ""


def _heading(text: str, tip: str, kind: str) -> str:
    return f'<th scope="col" class="{kind}"><button title="{escape(tip)}">{text}</button></th>'


def _plots(comparison: Comparison) -> str:
    images, figures = comparison.images, []
    wanted = [(comparison.score, charts.SWEEP), ("seconds", charts.SWEEP)] * bool(comparison.sweeps)
    wanted += [(comparison.score, "step"), (comparison.score, "seconds"), ("loss", "step")]
    for y, x in wanted:
        chart = charts.chart(comparison, y, x)
        if not chart.lines:
            continue
        caption = f"{chart.y_label} against {chart.x_label.lower()}"
        if len(images) > 1:
            caption += ", mean over the pictures" if x == charts.SWEEP else f", on {images[0]}"
        caption += ". A dot is the result that was kept." * (x != charts.SWEEP and y != "loss")
        source = pictures.data_uri("image/svg+xml", plots.render(chart, "svg"))
        figures.append(
            f'<figure><img src="{source}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>\n"
        )
    return f'<div class="plots">{"".join(figures)}</div>' if figures else ""


def _galleries(comparison: Comparison) -> str:
    images = comparison.images
    galleries = {image: _gallery(comparison, image) for image in images}
    shown = [
        (f"<h3>{escape(image)}</h3>" if len(images) > 1 else "") + gallery
        for image, gallery in galleries.items()
        if gallery
    ]
    if not shown:
        return ""
    hints = ["Click a picture to zoom all of them there."]
    if len(shown) < len(images):
        hints.append(f"These are {len(shown)} of the {len(images)} pictures.")
    if any(entry.pictures and entry.pictures.shrunk for entry in comparison.entries):
        hints.append(f"They are shrunk to {pictures.LONGEST_SIDE} pixels; the scores are not.")
    what = "error" if comparison.has_truth else "changes"
    return (
        f'<p class="controls"><label><input type="checkbox" id="errors"> Show {what}</label>'
        f'<span class="error">0 <img class="bar" src="{pictures.colour_bar()}" alt="Colour scale">'
        f" {ERROR_RANGE}+ of 255</span><span>{' '.join(hints)}</span></p>\n{''.join(shown)}"
    )


def _gallery(comparison: Comparison, image: str) -> str:
    tiles, seen = [], set()
    score = METRICS[comparison.score]
    for entry in comparison.of_image(image):
        if not (shown := entry.pictures):
            continue
        for title, detail, source in (
            ("Original", "", shown.original),
            ("Damaged", entry.damage, shown.damaged),
        ):
            if source and (title, source) not in seen:
                seen.add((title, source))
                tiles.append(_tile(title, detail, {"": source}))
        value = entry.figures.get(comparison.score)
        detail = "" if value is None else f"{score.text(value)} {score.unit or 'held out'}"
        tiles.append(_tile(entry.label, detail, {"result": shown.result, "error": shown.error}))
    return f'<div class="gallery">{"".join(tiles)}</div>' if tiles else ""


def _tile(title: str, detail: str, sources: dict[str, str]) -> str:
    images = "".join(
        f'<img class="{kind}" src="{source}" alt="{escape(title)}">'
        for kind, source in sources.items()
    )
    return (
        f'<figure><button class="frame">{images}</button>'
        f"<figcaption><b>{escape(title)}</b> {escape(detail)}</figcaption></figure>\n"
    )


def _settings(comparison: Comparison) -> str:
    methods = {entry.label: entry.variant.method for entry in comparison.entries}
    items = (
        f"<dt>{escape(label)}</dt><dd><code>{escape(method.algorithm)}</code>: "
        f"{escape(settings_of(method) or 'the defaults')}</dd>\n"
        for label, method in methods.items()
    )
    return f"<dl>{''.join(items)}</dl>"
