"""These functions print scores on stdout, as a table or as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Column, Table

from ctn_gui.cli.terminal import plain_console, printable
from ctn_gui.engine.study import sweep
from ctn_gui.report.comparison import METRICS, OF_STACKS, Comparison, Entry, EntryState

_COLUMNS = ("rank", "psnr", "rse", "ssim", "iterations", "seconds")
_SIZES = ("parameters", "network_parameters")


def print_scores(entries: Sequence[Entry], *, as_json: bool) -> None:
    """Print the scores of the finished entries on stdout, as JSON or as a table."""
    finished = [entry for entry in entries if entry.state is EntryState.FINISHED]
    if as_json:
        comparison, found = Comparison(finished), {"runs": list(map(_json_record, finished))}
        if comparison.repeated:
            found["means"] = [
                {**_json_record(each), "spread": each.spread} for each in comparison.means()
            ]
        print(json.dumps(found, indent=2, allow_nan=False))
    elif finished:
        _print_table(Comparison(finished))


def _json_record(entry: Entry) -> dict[str, Any]:
    """Return one entry as a dictionary for JSON, with None for a score that is not finite."""
    finite = {key: value for key, value in entry.figures.items() if math.isfinite(value)}
    record: dict[str, Any] = {"image": entry.image, "algorithm": entry.variant.method.algorithm}
    record |= {key: finite.get(key) for key in _COLUMNS}
    record |= {key: finite.get(key) for key in _SIZES}
    record["settings"] = entry.variant.settings
    if OF_STACKS[0] in entry.figures:
        record |= {key: finite.get(key) for key in OF_STACKS}
    if entry.slice_psnr:
        record["slice_psnr"] = _finite_or_none(entry.slice_psnr)
    if entry.swept:
        record["sweep"] = dict(entry.swept)
    return record


def _finite_or_none(values: Sequence[float]) -> list[float | None]:
    """Return the values with None in place of NaN and infinity, which JSON cannot hold."""
    return [value if math.isfinite(value) else None for value in values]


def _print_table(comparison: Comparison) -> None:
    """Print a table with a row for each run and, for several pictures or seeds, the means."""
    entries = comparison.entries
    as_asked = all(e.swept["rank"] == e.figures.get("rank") for e in entries if "rank" in e.swept)
    swept = [name for name in comparison.sweeps if not (name == "rank" and as_asked)]
    headings = ["Rank asked" if name == "rank" else sweep.heading(name) for name in swept]
    columns = [key for key in comparison.columns if key in (*_COLUMNS, *OF_STACKS)]
    headings += [METRICS[key].heading for key in columns]
    table = Table(
        Column("Image", overflow="fold"),
        "Algorithm",
        *(Column(heading, justify="right") for heading in headings),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )

    def cells(entry: Entry) -> list[str]:
        """Return the texts of one entry's row."""
        values = {name: sweep.value_text(name, value) for name, value in entry.swept.items()}
        return [
            printable(entry.image),
            printable(
                ", ".join(filter(None, (entry.variant.method.algorithm, entry.variant.settings)))
            ),
            *(values.get(name, "-") for name in swept),
            *(METRICS[key].text(entry.figures.get(key), entry.spread.get(key)) for key in columns),
        ]

    for entry in entries:
        table.add_row(*cells(entry))
    if comparison.averaged:
        table.add_section()
        for mean in comparison.means():
            table.add_row(*cells(mean), style="bold")
    screen = plain_console()
    if not screen.is_terminal:
        screen.width = 1000  # a file or pipe gets whole lines
    screen.print(table)
    if comparison.averaged:
        screen.print(comparison.about_means)
