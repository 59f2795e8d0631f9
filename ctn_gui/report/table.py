"""This module writes a comparison's table as CSV."""

import csv
import io
from pathlib import PurePath

from ctn_gui.core.task import Method
from ctn_gui.engine.study import sweep
from ctn_gui.report.comparison import Comparison

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def as_csv(comparison: Comparison) -> str:
    """Return CSV text with a row for each run.

    Numbers have full precision; unknown ones are empty.
    """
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
        writer.writerow(
            [_escape_formula(cell) if isinstance(cell, str) else cell for cell in cells]
        )
    return text.getvalue()


def settings_of(method: Method) -> str:
    """Describe the options that were set on a method, as one line of text.

    A report may be shared, so a weights file is named without its folder.
    """
    return ", ".join(
        sweep.describe(name, PurePath(str(value)).name if name == "weights" else value)
        for name, value in method.options.items()
    )


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
