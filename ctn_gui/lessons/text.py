"""A lesson's prose: a little Markdown, with figures in braces."""

import math
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from ctn_gui.core.errors import InputError
from ctn_gui.lessons.formula import Formula, Measure, Reference

# Without links, images or HTML, a text can load nothing and lead nowhere.
_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "list", "table"])
_FIGURE = re.compile(r"(?<!\\)\{([^{}]*)\}")
_STYLES = (*"0123456", "%", "")


@dataclass(frozen=True, eq=False)
class Template:
    words: tuple[str, ...]  # before, between and after the figures
    figures: tuple[tuple[Formula, str], ...]  # each with its style

    @classmethod
    def parse(cls, source: str) -> "Template":
        parts = _FIGURE.split(source.strip())
        if any(re.search(r"(?<!\\)\{", words) for words in parts[::2]):
            raise InputError("A { is never closed.")
        figures = []
        for part in parts[1::2]:
            formula, _, style = part.partition(":")
            if style.strip() not in _STYLES:
                raise InputError(f"In {{{part}}}, put % or a count of decimals after the colon.")
            figures.append((Formula.number(formula), style.strip()))
        return cls(tuple(parts[::2]), tuple(figures))

    @property
    def references(self) -> list[Reference]:
        return [each for formula, _ in self.figures for each in formula.references]

    def filled(self, measure: Measure) -> str:
        """The Markdown, with the measured figures in their places."""
        figures = [worded(formula.value(measure), style) for formula, style in self.figures]
        text = "".join(a + b for a, b in zip(self.words, [*figures, ""], strict=True))
        return re.sub(r"(?<=\d)\s(?=dB\b)", "\N{NO-BREAK SPACE}", text)


def worded(value: float, style: str = "") -> str:
    """`style` is a count of decimals, "%", or empty for what suits the size of the number."""
    if math.isnan(value):
        return "(not measured)"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if style == "%":
        text = f"{value:z.{0 if abs(value) >= 0.0995 else 1}%}"
    else:
        whole = isinstance(value, int) or abs(value) >= 100
        text = f"{value:z,.{style or (0 if whole else 1 if abs(value) >= 1 else 2)}f}"
    return text.replace("-", "−")


def to_html(markdown: str) -> str:
    return _MARKDOWN.render(markdown)
