"""Scores on stdout, as a table or as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Column, Table

from ctn_gui.cli.terminal import console, printable
from ctn_gui.engine.study import sweep
from ctn_gui.report.comparison import METRICS, OF_STACKS, Comparison, Entry, EntryState

_COLUMNS = ("rank", "psnr", "rse", "ssim", "iterations", "seconds")


def print_scores(entries: Sequence[Entry], *, as_json: bool) -> None:
    finished = [entry for entry in entries if entry.state is EntryState.FINISHED]
    if as_json:
        comparison, found = Comparison(finished), {"runs": list(map(_record, finished))}
        if comparison.repeated:
            found["means"] = [
                {**_record(each), "spread": each.spread} for each in comparison.means()
            ]
        print(json.dumps(found, indent=2, allow_nan=False))
    elif finished:
        _print_table(Comparison(finished))


def _record(entry: Entry) -> dict[str, Any]:
    finite = {key: value for key, value in entry.figures.items() if math.isfinite(value)}
    return {
        "image": entry.image,
        "algorithm": entry.variant.method.algorithm,
        **{key: finite.get(key) for key in _COLUMNS},
        **({key: finite.get(key) for key in OF_STACKS} if OF_STACKS[0] in entry.figures else {}),
        **({"slice_psnr": _finite(entry.slice_psnr)} if entry.slice_psnr else {}),
        **({"sweep": dict(entry.swept)} if entry.swept else {}),
    }


def _finite(values: Sequence[float]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values]


def _print_table(comparison: Comparison) -> None:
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
        values = {name: sweep.value_text(name, value) for name, value in entry.swept.items()}
        return [
            printable(entry.image),
            entry.variant.method.algorithm,
            *(values.get(name, "-") for name in swept),
            *(METRICS[key].text(entry.figures.get(key), entry.spread.get(key)) for key in columns),
        ]

    for entry in entries:
        table.add_row(*cells(entry))
    if len(comparison.images) > 1 or comparison.repeated:
        table.add_section()
        for mean in comparison.means():
            table.add_row(*cells(mean), style="bold")
    screen = console()
    if not screen.is_terminal:
        screen.width = 1000  # a file or pipe gets whole lines
    screen.print(table)
