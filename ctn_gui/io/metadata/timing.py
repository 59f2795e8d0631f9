"""How long each frame of an animation or a video is shown, whatever format it came from."""

from fractions import Fraction
from itertools import pairwise

from ctn_gui.core.data.data import Data
from ctn_gui.io.formats import stack_layout

# Browsers show a frame of a GIF or WebP for 100 ms if its own time is this short, or shorter.
IGNORED_MILLISECONDS = 10
_INSTEAD_MILLISECONDS = 100


def played_seconds(milliseconds: float) -> float:
    """Return the seconds for which a browser shows an animation's frame of this length."""
    return (milliseconds if milliseconds > IGNORED_MILLISECONDS else _INSTEAD_MILLISECONDS) / 1000


def frame_durations(stack: Data) -> list[float]:
    """Return the seconds that each frame lasts: its file's own times, or else the average time."""
    count = stack_layout.frame_count(stack)
    if len(own := _stored_durations(stack)) == count:
        return own
    return [stack_layout.frame_seconds(stack) or stack_layout.USUAL_FRAME_SECONDS] * count


def is_uneven(stack: Data) -> bool:
    """Return whether the frames' times differ by more than rounding to milliseconds explains."""
    own = _stored_durations(stack)
    return bool(own) and max(own) - min(own) > 0.0015


def _stored_durations(stack: Data) -> list[float]:
    """Return the seconds of each frame as the stack's video or animation had them, or none."""
    details = stack.origin.get("stack", {}).get("details", {})
    if "time_base" in details:
        unit = Fraction(details["time_base"])
        return [float((end - start) * unit) for start, end in pairwise(details["times"])]
    return [played_seconds(each) for each in details.get("milliseconds", ())]
