"""The state of the mouse or pen, which a picture view hands to the tools."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PointerState:
    """The modifier keys, the pen's pressure and the view's zoom during a gesture."""

    shift: bool = False
    alt: bool = False  # or Ctrl, which GIMP uses and no window manager takes
    pressure: float = 1.0  # of a pen
    zoom: float = 1.0
    over_result: bool = False  # the view shows a result that is not applied yet
