"""This module holds the user's selection in the inspection views."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

# New values for some of the choices, by name.
Changes = Mapping[str, Any]

# How weights are drawn. The first is the picture that the method's paper makes of them.
MODES = ("paper", "weights", "change")
# In place of a mode: the solver's `Inspection.opening_mode`. A view never gets this.
OPENING_MODE = "opening"
CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The user's selection in the inspection views: the view, the core, the pixel and so on.

    Instances are immutable. Indices count from 0, and an index past a model's last one stands for
    the last. A view with choices of its own adds fields in a subclass, and reads them with `of`.

    Parameters
    ----------
    view : str
        The `View.name` of the view that is shown.
    mode : {"paper", "weights", "change"}
        Whether weights are drawn as in the method's paper, as they are, or as their change.
    core : int
        The selected core. It is also the mode that the folding view picks out.
    enlarged : bool
        Whether only the selected tile is drawn.
    shared_scale : bool or None
        Whether all tiles share one colour scale. None means yes, except in the mode "paper".
    pixel : (int, int) or None
        The selected row and column. None is a place near the middle.
    part : (int, int) or None
        The row and column whose tile or patch is shown, while that holds `pixel`. None is the
        solver's own choice.
    channel : int
        The selected channel of that pixel.
    others : mapping
        The values, by name, of the fields that only a subclass declares.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True, kw_only=True)
    ... class LayerChoices(Choices):
    ...     layer: int = 0
    >>> LayerChoices.of(Choices().changed(layer=2)).layer
    2
    """

    view: str = "weights"
    mode: str = "paper"
    core: int = 0
    enlarged: bool = False
    shared_scale: bool | None = None
    pixel: tuple[int, int] | None = None
    part: tuple[int, int] | None = None
    channel: int = 0
    others: Changes = field(default_factory=dict)

    @classmethod
    def of(cls, choices: "Choices") -> Self:
        """Return `choices` as an instance of this class, with extra fields read from `others`."""
        values = {**choices.others, **vars(choices)}
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def changed(self, **changes: Any) -> Self:
        """Return a copy with new values. Names that are not fields are stored in `others`."""
        known = {name: changes.pop(name) for name in vars(self) if name in changes}
        return replace(self, **{"others": {**self.others, **changes}, **known})

    @property
    def one_scale(self) -> bool:
        """Return whether all tiles share one colour scale, with the default filled in."""
        return self.mode != "paper" if self.shared_scale is None else self.shared_scale
