"""This module handles a lesson's prose: simple Markdown, with measured figures in braces."""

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
    """A Markdown text with formulas in braces, such as "{ring.psnr:1} dB"."""

    words: tuple[str, ...]  # before, between and after the figures
    figures: tuple[tuple[Formula, str], ...]  # each with its style

    @classmethod
    def parse(cls, source: str) -> "Template":
        """Split a text into its words and its formulas, or raise InputError."""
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
        """Return the figures that the text's formulas refer to."""
        return [each for formula, _ in self.figures for each in formula.references]

    def fill(self, measure: Measure) -> str:
        """Return the Markdown with each formula replaced by its measured value."""
        figures = [format_figure(formula.value(measure), style) for formula, style in self.figures]
        text = "".join(a + b for a, b in zip(self.words, [*figures, ""], strict=True))
        return re.sub(r"(?<=\d)\s(?=dB\b)", "\N{NO-BREAK SPACE}", text)


def format_figure(value: float, style: str = "") -> str:
    """Format a measured number for a lesson's text.

    NaN becomes "(not measured)". `style` is a count of decimals, "%", or empty for what suits the
    size of the number.
    """
    if math.isnan(value):
        return "(not measured)"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if style == "%":
        text = f"{value:z.{0 if abs(value) >= 0.0995 else 1}%}"
    elif style:
        text = f"{value:z,.{style}f}"
    elif isinstance(value, int) or abs(value) >= 100:
        text = f"{value:z,.0f}"
    elif abs(value) >= 1:
        text = f"{value:z.1f}"
    else:
        text = f"{value:z.2f}"
    return text.replace("-", "−")


def to_html(markdown: str) -> str:
    """Render a lesson's Markdown as HTML, without links, images or raw HTML."""
    return _MARKDOWN.render(markdown)
