"""The table as CSV."""

import csv
import io
from pathlib import PurePath

from ctn_gui.core.task import Method
from ctn_gui.engine import sweep
from ctn_gui.report.comparison import Comparison

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def as_csv(comparison: Comparison) -> str:
    """A row for each run, with figures at full precision and an empty cell for an unknown one."""
    swept, columns = list(comparison.sweeps), comparison.columns
    text = io.StringIO()
    # Quoting all text keeps it in one cell, also where a spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    names = [f"sweep_{name}" for name in swept]
    writer.writerow(
        ["image", "run", "algorithm", *names, *columns, "state", "damage", "settings", "note"]
    )
    for entry in comparison.entries:
        method = entry.variant.method
        cells = [
            *(entry.image, entry.label, method.algorithm),
            *(entry.swept.get(name, "") for name in swept),
            *(entry.figures.get(key, "") for key in columns),
            *(str(entry.state), entry.damage, settings_of(method), entry.note),
        ]
        writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()


def settings_of(method: Method) -> str:
    """The options that were set. A report travels, so it names a file without its folder."""
    return ", ".join(
        sweep.describe(name, PurePath(str(value)).name if name == "weights" else value)
        for name, value in method.options.items()
    )


def _inert(text: str) -> str:
    """Spreadsheets take a leading apostrophe to mean that a cell is text."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
