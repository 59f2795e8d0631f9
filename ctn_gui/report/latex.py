"""This module writes a comparison's table as LaTeX, in plain ASCII that any engine compiles."""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence

from ctn_gui.engine.study.sweep import SEED
from ctn_gui.report.comparison import METRICS, Comparison, Entry, best_entries

_SCORES = ("psnr", "ssim", "rse", "mpsnr", "angle", "held_out", "seconds")
_SIZES = ("parameters", "network_parameters")
_PLAIN = re.compile(r"[A-Za-z0-9 .,;:!?()/+=@'-]")
_COMMANDS = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: "{" + char + "}" for char in "[]*"},  # which a row's end would take as its own
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "’": "'",
    "–": "--",
    "—": "---",
    "…": r"\dots{}",
    "°": r"$^\circ$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "β": r"$\beta$",
    "γ": r"$\gamma$",
    "θ": r"$\theta$",
    "λ": r"$\lambda$",
    "σ": r"$\sigma$",
    "₁": "$_1$",
    "₂": "$_2$",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
# Unicode's combining marks, and the commands that put them on a letter.
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_TEMPLATE = r"""% This table needs \usepackage{booktabs,graphicx}.
\begin{table}
  \centering
  \caption{<caption>}
  \label{tab:comparison}
  \smallskip
  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
    \begin{tabular}{@{}<alignment>@{}}
      <rows>
    \end{tabular}}
\end{table}
"""


def as_latex(comparison: Comparison) -> str:
    """Return a LaTeX table with a row for each method, and the best of each score in bold.

    With several pictures or seeds, a score is the mean ± the standard deviation. Rows of the same
    damage stand together, and compete only with each other.
    """
    means = comparison.means()
    keys = [
        key
        for key in ("rank", *_SCORES, *_SIZES)
        if key in comparison.columns and any(key in entry.figures for entry in means)
    ]
    headings = [_heading(key) for key in keys]
    rows = [r"\toprule", _row(["", *(top for top, _ in headings)])]
    rows.append(_row(["Method", *(bottom for _, bottom in headings)]))
    bests = {key: best_entries(means, key) for key in keys}
    for _, group in itertools.groupby(means, lambda entry: entry.variant.damage):
        rows.append(r"\midrule")
        for entry in group:
            name = escape(entry.label) + (r"$^\dagger$" if entry.partial else "")
            rows.append(_row([name, *(_cell(entry, key, bests[key]) for key in keys)]))
    parts = {
        "caption": _caption(comparison, means, any(bests.values())),
        "alignment": "l" + "r" * len(keys),
        "rows": "\n      ".join([*rows, r"\bottomrule"]),
    }
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], _TEMPLATE)


def escape(text: str) -> str:
    r"""Return LaTeX that prints a text as it is. What TeX's fonts lack becomes its code point.

    Examples
    --------
    >>> print(escape("90% of café_1"))
    90\% of caf\'{e}\_1
    """
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    apart = re.split("(?<=-)(?=-)", spaced)  # TeX would join two hyphens into a dash
    return "{}".join("".join(map(_escape_character, part)) for part in apart)


def _escape_character(char: str) -> str:
    """Return the LaTeX for one character."""
    if _PLAIN.fullmatch(char):
        return char
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return _COMMANDS.get(char, f"{{[U+{ord(char):04X}]}}")


def _row(cells: Sequence[str]) -> str:
    """Return one row of the table."""
    return " & ".join(cells) + r" \\"


def _heading(key: str) -> tuple[str, str]:
    """Return the two lines of a column's heading, with an arrow towards the better values."""
    metric = METRICS[key]
    *first, last = escape(metric.heading).split()
    unit = f" ({escape(metric.unit)})" if metric.unit else ""
    arrow = {1: r" $\uparrow$", -1: r" $\downarrow$"}.get(metric.better, "")
    return " ".join(first), last + unit + arrow


def _cell(entry: Entry, key: str, bests: Sequence[Entry]) -> str:
    """Return an entry's figure, in bold if it is among the best, with its deviation."""
    if (value := entry.figures.get(key)) is None:
        return "--"
    mean = escape(METRICS[key].text(value)).replace("-", "$-$")
    if entry in bests:
        mean = rf"{{\boldmath{mean}}}" if math.isinf(value) else rf"\textbf{{{mean}}}"
    if key in _SCORES and key in entry.spread:
        return rf"{mean} $\pm$ {METRICS[key].text(entry.spread[key])}"
    return mean


def _caption(comparison: Comparison, means: Sequence[Entry], has_bold: bool) -> str:
    """Return the caption: the pictures, the damage, and what the figures are."""
    entries, images = comparison.entries, comparison.images
    subject = images[0] if len(images) == 1 else f"{len(images)} pictures"
    damages = {entry.damage for entry in entries if entry.damage}
    sentences = [f"Results on {subject}{f', with {damages.pop()}' if len(damages) == 1 else ''}."]
    sentences.append(comparison.about_means)
    if has_bold:
        rivals = {tuple(entry.variant.damage.items()) for entry in means}
        sentences.append(f"The best{' for each damage' if len(rivals) > 1 else ''} is in bold.")
    ended = {entry.label for entry in means}
    labels = dict.fromkeys(entry.variant.without(SEED).label for entry in entries)
    if lacking := [label for label in labels if label not in ended]:
        sentences.append(f"No run finished for: {'; '.join(lacking)}.")
    caption = escape(" ".join(sentences))
    if any(entry.partial for entry in means):
        caption += r" $^\dagger$Only some of this method's runs finished."
    return caption
