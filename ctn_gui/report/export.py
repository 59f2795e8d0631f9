"""These functions write a comparison to CSV, LaTeX, HTML and image files."""

from pathlib import Path

from ctn_gui.core.errors import InputError
from ctn_gui.io.atomic import write_bytes
from ctn_gui.io.figures import FIGURE_FORMATS
from ctn_gui.report import charts, plots
from ctn_gui.report.comparison import Comparison
from ctn_gui.report.latex import as_latex
from ctn_gui.report.page import as_html
from ctn_gui.report.table import as_csv

SUFFIXES = (".csv", ".tex", ".html", ".png", ".svg", ".pdf")

# A file to write and, for a plot, the y and x of `charts.build_chart`. None is the main plot.
Target = tuple[Path, tuple[str, str] | None]


def report_targets(
    path: Path, *, swept: bool, stacks: bool = False, score: str = "psnr"
) -> list[Target]:
    """Return the files to write for a report at `path`.

    That is one file if the suffix is among `SUFFIXES`. Otherwise `path` is a folder, which gets the
    tables, the page and every plot of the main `score`.
    """
    if path.suffix.lower() in SUFFIXES:
        return [(path, None)]
    if path.suffix[1:].isalpha() and not path.is_dir():
        raise InputError(f"Cannot write {path}: a report is {', '.join(SUFFIXES)} or a folder.")
    axes = [(score, "step"), (score, "seconds"), ("loss", "step")]
    if swept:
        axes += [(score, charts.SWEEP), (score, charts.PARAMETERS)]
    if stacks:
        axes.append(("psnr", charts.SLICE))
    return [
        (path / "comparison.csv", None),
        (path / "comparison.tex", None),
        (path / "comparison.html", None),
        *((path / f"{y}-by-{x}.{kind}", (y, x)) for y, x in axes for kind in FIGURE_FORMATS),
    ]


def write(comparison: Comparison, target: Target, *, overwrite: bool) -> None:
    """Write one file of a report atomically, in the format that its suffix names."""
    path, axes = target
    # File names that are not valid Unicode reach the text as lone surrogates.
    match path.suffix.lower():
        case ".csv":  # with the mark that Excel needs to read UTF-8
            content = as_csv(comparison).encode("utf-8-sig", "backslashreplace")
        case ".tex":
            content = as_latex(comparison).encode("ascii")
        case ".html":
            content = as_html(comparison).encode("utf-8", "backslashreplace")
        case suffix:
            main = comparison.score, charts.SWEEP if comparison.setting else "seconds"
            chart = charts.build_chart(comparison, *(axes or main))
            content = plots.render(chart, suffix[1:])
    write_bytes(path, content, overwrite=overwrite)
