"""Options declared once: form fields, flags, saved values and validation all come from here."""

import dataclasses
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Final, Self

from ctn_gui.core.errors import InputError

AUTO: Final = "auto"

Value = bool | int | float | str


@dataclass(frozen=True, kw_only=True)
class Option:
    """The declaration of one setting: all that a form or a parser needs to know about it."""

    name: str
    default: Value
    help: str
    kind: type[bool] | type[int] | type[float] | type[str]
    label: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str | int, ...] = ()
    automatic: bool = False  # a number that may also be "auto"
    advanced: bool = True
    is_file: bool = False

    @classmethod
    def of(cls, name: str, default: Any, help: str, **details: Any) -> Self:
        """Declare an option. Its type and label follow from its default and name, unless given."""
        details = {"kind": type(default), "label": name.replace("_", " ").capitalize(), **details}
        return cls(name=name, default=default, help=help, **details)

    def parse(self, text: str) -> Value:
        """Convert what the user typed to a checked value, or raise an InputError."""
        if self.kind is str or text == AUTO:
            return self.check(text)
        try:
            number = float(text)
        except ValueError:
            raise self._refusal(text) from None
        return self.check(number)

    def check(self, value: object) -> Value:
        """Return `value` as this option's type, or raise an InputError if it is not allowed."""
        if self.kind is bool or self.kind is str:
            if isinstance(value, self.kind) and (not self.choices or value in self.choices):
                return value
        elif isinstance(value, str):
            if self.automatic and value == AUTO:
                return AUTO
        elif self.choices:
            if isinstance(value, numbers.Real) and value in self.choices:
                return self.kind(float(value))
        elif isinstance(value, numbers.Real) and not isinstance(value, bool):
            assert self.low is not None and self.high is not None
            number = float(value)
            if self.low <= number <= self.high and (self.kind is float or number.is_integer()):
                return self.kind(number)
        raise self._refusal(value)

    def _refusal(self, value: object) -> InputError:
        """Return the error for a wrong value, which says what is allowed."""
        if self.choices:
            allowed = "one of " + ", ".join(map(str, self.choices))
        elif self.kind is bool or self.kind is str:
            allowed = "true or false" if self.kind is bool else "text"
        else:
            noun = "a whole number" if self.kind is int else "a number"
            allowed = f"{noun} from {self.low:.10g} to {self.high:.10g}"
            allowed += ", or auto" if self.automatic else ""
        shown = f"{value:.10g}" if isinstance(value, float) else repr(value)
        return InputError(f"{self.label} must be {allowed}, not {shown}.")


def option(default: Value, help: str, **details: Any) -> Any:
    """Declare a dataclass field as an option, which gives it a form field, a flag and a check.

    Parameters
    ----------
    default : bool, int, float or str
        The default value, which also sets the option's type.
    help : str
        One sentence, for the tooltip and for `--help`.
    **details
        A number needs `low` and `high`, or `choices`. Others are `label`, `advanced` and `is_file`.

    Returns
    -------
    dataclasses.Field
        The field. A value outside its range raises an InputError when the class is built.

    Examples
    --------
    >>> step: float = option(0.01, "How far each step goes.", low=0, high=1)
    """
    return dataclasses.field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of frozen dataclasses whose fields are all `option`s, checked on construction."""

    def __post_init__(self) -> None:
        for name, declared in self.options().items():
            object.__setattr__(self, name, declared.check(getattr(self, name)))

    @classmethod
    def options(cls) -> dict[str, Option]:
        """Return the declaration of each field, by name."""
        return {each.name: each for each in cls._declarations()}

    @classmethod
    @cache
    def _declarations(cls) -> tuple[Option, ...]:
        """Return the fields' declarations, which are kept because every check asks for them."""
        fields = dataclasses.fields(cls)
        return tuple(Option.of(each.name, each.default, **each.metadata) for each in fields)

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """Build an instance from some fields' values. An unknown name raises an InputError."""
        known = cls.options()
        for name in values:
            if name not in known:
                raise InputError(f"There is no option {name!r} here; use {', '.join(known)}.")
        return cls(**values)

    def values(self) -> dict[str, Value]:
        """Return the value of each field, by name."""
        return dataclasses.asdict(self)
