"""What is being looked at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

# New values for some of the choices, by name.
Changes = Mapping[str, Any]

# How weights are drawn. The first is the picture that the method's paper makes of them.
MODES = ("paper", "weights", "change")
CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Indices count from 0. One that is past a model's last stands for its last.

    A view with choices of its own adds them in a subclass, and reads them through `of`.
    """

    view: str = "weights"
    mode: str = "paper"
    core: int = 0  # also the mode that the folding view picks out
    enlarged: bool = False  # only the chosen tile
    shared_scale: bool | None = None  # None: each of the paper's pictures alone, the rest together
    pixel: tuple[int, int] | None = None  # row and column; None is a place near the middle
    channel: int = 0  # of that pixel
    others: Changes = field(default_factory=dict)  # those that only some subclass knows

    @classmethod
    def of(cls, choices: "Choices") -> Self:
        values = {**choices.others, **vars(choices)}
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def changed(self, **changes: Any) -> Self:
        known = {name: changes.pop(name) for name in vars(self) if name in changes}
        return replace(self, **{"others": {**self.others, **changes}, **known})

    @property
    def one_scale(self) -> bool:
        return self.mode != "paper" if self.shared_scale is None else self.shared_scale
