"""The core networks as one torch module."""

import math
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctn_gui.nn import inputs
from ctn_gui.nn.layers import PAPER_WIDTHS, USUAL_LEVEL, UpperLayers, Widths, random_first_layer
from ctn_gui.nn.pretrained import PICTURE_SHAPE, PretrainedLayers
from ctn_gui.tensor.packing import Packing


class CTN(nn.Module):
    """Core Tensor Networks: for each mode of a tensor, a network that emits that mode's core.

    Each network has four fully connected layers with ELU between them (Figure 1 of the paper).

    Parameters
    ----------
    shape : sequence of int
        The shape I₁ × … × I_N of one tensor, with two or more modes.
    rank : int or sequence of N ints
        The rank of every bond, or that of the bond after each core. A last rank of 1 gives a train.
    widths : three ints
        The units in each network's three hidden layers.
    reads : "values", "thumbnail", "auto" or int
        Whether the networks read all of a tensor's values, or a picture of it of 128 × 128 × 3.
        "auto" takes the thumbnail for a folded 256 × 256 picture, as the paper does, and for any
        other tensor that is larger than a thumbnail. A subclass with its own `network_input` gives
        the length of its vectors.
    level : float
        The untrained model gives tensors that are nearly constant at this value.
    seed : int, optional
        The seed of the random start. By default it is drawn from torch's global generator.

    Attributes
    ----------
    first : Parameter, (N · widths[0]) × inputs
        The first layers of all the networks. Each row is one unit's filter.
    upper : ParameterDict
        The other layers, with the names and shapes of `ctn_gui.nn.layers.UpperLayers`.

    Raises
    ------
    ValueError
        If the shape, the ranks or the widths are not as described.

    Examples
    --------
    >>> model = CTN((4, 4, 4, 3), rank=2)
    >>> [tuple(core.shape) for core in model(torch.rand(5, 4, 4, 4, 3))]
    [(5, 2, 4, 2), (5, 2, 4, 2), (5, 2, 4, 2), (5, 2, 3, 2)]
    """

    def __init__(
        self,
        shape: Sequence[int],
        rank: int | Sequence[int] = 8,
        *,
        widths: Widths = PAPER_WIDTHS,
        reads: Literal["auto", "values", "thumbnail"] | int = "auto",
        level: float = USUAL_LEVEL,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.shape = tuple(shape)
        ranks = tuple(rank) if isinstance(rank, Sequence) else (rank,) * len(self.shape)
        if len(self.shape) < 2 or len(ranks) != len(self.shape) or len(widths) != 3:
            raise ValueError("CTN needs two or more modes, a rank for each, and three widths.")
        if min(*self.shape, *ranks, *widths) < 1:
            raise ValueError("The lengths of the modes, the ranks and the widths must be positive.")
        if isinstance(reads, str) and reads not in ("auto", "values", "thumbnail"):
            raise ValueError(f"CTN reads values, thumbnail or auto, not {reads!r}.")
        if reads == "auto":
            reads = "thumbnail" if math.prod(self.shape) > inputs.THUMBNAIL_SIZE else "values"
        if seed is None:
            seed = int(torch.randint(2**31, ()))
        self.reads, self.widths, self._packing = reads, widths, _packing(self.shape, ranks)

        sizes = {"thumbnail": inputs.THUMBNAIL_SIZE, "values": math.prod(self.shape)}
        size = sizes[reads] if isinstance(reads, str) else reads
        self.first = nn.Parameter(random_first_layer(seed, len(shape) * widths[0], size).float())
        rng = torch.Generator().manual_seed(seed)
        upper = UpperLayers.random(self._packing, torch.tensor(level), rng, widths, size)
        self.upper = nn.ParameterDict(upper.named().items())

    @classmethod
    def pretrained(
        cls,
        rank: int | Sequence[int] = 8,
        *,
        channels: int = 3,
        weights: str | PathLike[str] = "",
        seed: int | None = None,
    ) -> Self:
        """Return tCTN's meta-trained networks, for folded pictures of 256 × 256.

        Parameters
        ----------
        rank, seed
            As for `CTN`. The shipped weights have last layers for rings of rank 8, 4 and 2, and
            for trains of rank 8. The largest that fits is padded with a random start.
        channels : 1 or 3
            Whether the pictures are grey or in colour.
        weights : path, optional
            A file from `ctn pretrain`. By default the shipped weights are used.

        Raises
        ------
        InputError
            If the file is damaged, or does not hold weights for tCTN.

        Examples
        --------
        >>> CTN.pretrained().shape
        (4, 4, 4, 4, 4, 4, 4, 4, 3)
        """
        if channels not in (1, 3):
            raise ValueError(f"The pretrained networks take 1 or 3 channels, not {channels}.")
        model = cls((*PICTURE_SHAPE[:-1], channels), rank, seed=seed)
        layers = PretrainedLayers.load(str(weights))
        with torch.no_grad():
            model.first.copy_(layers.tensors["first"])
            upper = layers.resized_for(model._packing, UpperLayers(**model.upper))
            model.upper.load_state_dict(upper.named())
        return model

    def forward(self, tensors: Tensor, observed: Tensor | None = None) -> list[Tensor]:
        """Return the main cores f(θ, T) of a batch of tensors.

        Parameters
        ----------
        tensors : Tensor, B × I₁ × … × I_N
            The data T, with values of about 0 to 1. Its unobserved entries are not read.
        observed : Tensor, optional
            The mask W, in a shape that broadcasts to that of `tensors`. By default all is observed.

        Returns
        -------
        list of N Tensors, each B × R_{n−1} × I_n × R_n
            The cores. `ring` multiplies them out.

        Raises
        ------
        ValueError
            If the tensors do not have the model's shape.
        """
        outputs = F.linear(self.network_input(tensors, observed), self.first)
        return UpperLayers(**self.upper).cores(outputs, self._packing)

    def network_input(self, tensors: Tensor, observed: Tensor | None = None) -> Tensor:
        """Return the B × inputs matrix that the first layer reads. Override it to read another."""
        if tensors.shape[1:] != self.shape:
            wanted = " × ".join(map(str, self.shape))
            raise ValueError(f"This CTN takes B × {wanted}, not {tuple(tensors.shape)}.")
        values = tensors.to(self.first.dtype)
        known = torch.ones_like(values)
        if observed is not None:
            known = (observed != 0).to(values.dtype).expand_as(values)
            values = values.where(observed != 0, 0)
        if self.reads == "values":
            return inputs.flattened(values, known)
        small = inputs.thumbnails(values, known, folded=inputs.is_folded_picture(self.shape))
        return small.to(self.first.dtype)

    def bias_cores(self, count: int) -> list[nn.Parameter]:
        """Return new bias cores of zeros for `count` tensors, in the shapes of the main cores.

        They belong to the tensors and not to the model, so give them to the optimiser yourself.
        """
        shapes = self._packing.core_shapes
        return [nn.Parameter(self.first.new_zeros(count, *shape)) for shape in shapes]

    def parameter_groups(
        self, rate: float, *, first: float = 1.0, last_bias: float = 1.0
    ) -> list[dict[str, Any]]:
        """Return θ as groups for an optimiser, with step sizes of `rate`.

        The first layer's weights get `first` times that, and the last bias `last_bias` times.
        """
        between = [each for name, each in self.upper.items() if name != "last_bias"]
        return [
            {"params": [self.first], "lr": rate * first},
            {"params": between, "lr": rate},
            {"params": [self.upper["last_bias"]], "lr": rate * last_bias},
        ]

    def extra_repr(self) -> str:
        """Describe the model's arguments, for `print(model)`."""
        ranks = tuple(shape[-1] for shape in self._packing.core_shapes)
        return f"shape={self.shape}, rank={ranks}, widths={self.widths}, reads={self.reads!r}"


def _packing(shape: tuple[int, ...], ranks: tuple[int, ...]) -> Packing:
    """Return the layout of cores with these ranks after them: a train if only the last is 1."""
    is_train = ranks[-1] == 1 and max(ranks) > 1
    bonds = ranks[:-1] if is_train else ranks
    uneven = bonds if len(set(bonds)) > 1 else ()
    return Packing("train" if is_train else "ring", shape, max(bonds), uneven)
