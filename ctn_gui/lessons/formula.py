"""This module evaluates a lesson's formulas. They are parsed as Python, but never run as Python."""

import ast
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from ctn_gui.core.errors import InputError

_LONGEST = 300
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda left, right: left / right if right else math.nan,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {"abs": abs, "min": min, "max": max}


class Reference(NamedTuple):
    """A formula's use of one measured figure, such as `ring.psnr` or `gd.training_at(30)`."""

    subject: str
    figure: str
    arguments: int  # how many


# Gives a figure from its subject, its name and its arguments. NaN means not measured.
Measure = Callable[..., float]


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed arithmetic expression or claim, with the figures that it refers to."""

    source: str
    tree: ast.expr
    references: tuple[Reference, ...]

    @classmethod
    def number(cls, source: str) -> "Formula":
        """Parse an arithmetic expression, such as "ring.psnr - gd.psnr", or raise InputError."""
        return cls._parse(source, _check_number)

    @classmethod
    def claim(cls, source: str) -> "Formula":
        """Parse a claim, such as "ring.psnr > gd.psnr + 1", or raise InputError."""
        return cls._parse(source, _check_claim)

    @classmethod
    def _parse(cls, source: str, check: Callable[[ast.expr], Iterator[Reference]]) -> "Formula":
        """Parse `source` as an expression, and validate its syntax tree with `check`."""
        source = " ".join(source.split())
        if len(source) > _LONGEST:
            raise InputError(f"A formula may have {_LONGEST} characters, not {len(source)}.")
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(f"{source!r} is not a formula.") from None
        return cls(source, tree, tuple(check(tree)))

    def value(self, measure: Measure) -> float:
        """Evaluate an arithmetic expression, with its figures taken from `measure`."""
        return _evaluate_number(self.tree, measure)

    def holds(self, measure: Measure) -> bool:
        """Return whether a claim is true. A comparison with an unmeasured figure is false."""
        return _evaluate_claim(self.tree, measure)


def _check_claim(node: ast.expr) -> Iterator[Reference]:
    """Yield the figures that a claim refers to. Raise InputError if `node` is no valid claim."""
    match node:
        case ast.Constant(bool()):
            pass
        case ast.BoolOp(_, parts):
            for part in parts:
                yield from _check_claim(part)
        case ast.Compare(first, tests, rest) if all(type(test) in _OPERATORS for test in tests):
            for part in (first, *rest):
                yield from _check_number(part)
        case _:
            raise InputError(
                f"{ast.unparse(node)!r} is not a claim: compare figures with <, <=, ==, >= or >,"
                " and join comparisons with and, or."
            )


def _check_number(node: ast.expr) -> Iterator[Reference]:
    """Yield the figures in an arithmetic expression. Raise InputError for any other syntax."""
    parts: list[ast.expr]
    match node:
        case ast.Constant(int() | float()):
            parts = []
        case ast.Attribute(ast.Name(subject), figure):
            parts = []
            yield Reference(subject, figure, 0)
        case ast.Call(ast.Attribute(ast.Name(subject), figure), parts, []) if parts:
            yield Reference(subject, figure, len(parts))
        case ast.Call(ast.Name("abs"), [part], []) | ast.UnaryOp(ast.USub(), part):
            parts = [part]
        case ast.Call(ast.Name("min" | "max"), parts, []) if len(parts) > 1:
            pass
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            parts = [left, right]
        case _:
            raise InputError(
                f"{ast.unparse(node)!r} is not a figure: use numbers, figures such as ring.psnr,"
                " + - * /, abs, min and max."
            )
    for part in parts:
        yield from _check_number(part)


def _evaluate_claim(node: ast.expr, measure: Measure) -> bool:
    """Return whether a claim's syntax tree is true, with figures taken from `measure`."""
    match node:
        case ast.BoolOp(joint, parts):
            truths = (_evaluate_claim(part, measure) for part in parts)
            return all(truths) if isinstance(joint, ast.And) else any(truths)
        case ast.Compare(first, tests, rest):
            pairs = pairwise(_evaluate_number(part, measure) for part in (first, *rest))
            return all(_OPERATORS[type(t)](*pair) for t, pair in zip(tests, pairs, strict=True))
    return bool(ast.literal_eval(node))


def _evaluate_number(node: ast.expr, measure: Measure) -> float:
    """Return the value of an arithmetic syntax tree, with figures taken from `measure`."""
    match node:
        case ast.Attribute(ast.Name(subject), figure):
            return measure(subject, figure)
        case ast.Call(called, parts):
            values = [_evaluate_number(part, measure) for part in parts]
            if any(value != value for value in values):  # min and max would pass NaN over
                return math.nan
            if isinstance(called, ast.Name):
                return _FUNCTIONS[called.id](*values)
            assert isinstance(called, ast.Attribute) and isinstance(called.value, ast.Name)
            return measure(called.value.id, called.attr, *values)
        case ast.UnaryOp(_, part):
            return -_evaluate_number(part, measure)
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](
                _evaluate_number(left, measure), _evaluate_number(right, measure)
            )
    return ast.literal_eval(node)
