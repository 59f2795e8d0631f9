"""What is being looked at."""

from dataclasses import dataclass

from ctn_gui.core.errors import InputError

# Each view's name, title and one sentence.
VIEWS = {
    "weights": (
        "First layer",
        "The first layer of each core network, or the tiled model's filters.",
    ),
    "cores": ("Cores", "The ring, train or other network, and the numbers in each core."),
    "bias": ("Main + bias", "What CTN's networks give, and what its bias cores add."),
    "pixel": ("One pixel", "The slices whose product gives one pixel its value."),
    "folding": ("Folding", "How a picture becomes a tensor of order nine."),
    "replay": ("Replay", "The picture, the weights and the loss together, step by step."),
}
# For the tiled model, "paper" is each filter with its response.
MODES = ("paper", "weights", "change")
CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Indices count from 0. One that is past a model's last stands for its last."""

    view: str = "weights"
    mode: str = "paper"
    core: int = 0  # also the mode that the folding view picks out
    units: bool = False  # one core network's 16 units, in place of the nine averages
    unit: int = 0
    filter: int = 0
    enlarged: bool = False  # only the chosen core, unit or filter
    control: bool = True
    shared_scale: bool | None = None  # None: each of the paper's pictures alone, the rest together
    plane: int | None = None  # one colour plane of the weights, or all three as colour
    pixel: tuple[int, int] | None = None  # row and column; None is a place near the middle
    channel: int = 0  # of that pixel

    @property
    def one_scale(self) -> bool:
        return self.mode != "paper" if self.shared_scale is None else self.shared_scale


class NothingToShow(InputError):
    """A view has nothing to draw. `remedy` names an algorithm whose run would give it something."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy
