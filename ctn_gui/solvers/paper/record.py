"""What a run of the core networks keeps for looking inside, as `Cores.learned`.

| Name | Content |
|---|---|
| `main_core_1`, …, `start_core_1`, … | The networks' output; the whole cores at step 0 |
| `input`, `first_output` | The picture as the networks see it; its products with the first layer |
| `first_initial`, and `first_change` or `first_shift` and `first_direction` | The first layer |
| The fields of `UpperLayers` | The rest of θ |
| `history_step`, `history` | N steps; N × (change, gradient) × 4 layers × 9 networks, each an RMS |
"""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from ctn_gui.core.cores import Array, Cores
from ctn_gui.nn.inputs import THUMBNAIL_GAIN, THUMBNAIL_SHAPE
from ctn_gui.nn.layers import core_of_each_entry
from ctn_gui.solvers.paper.networks import UNITS, CoreNetworks
from ctn_gui.tensor.packing import Packing

# The engine asks for the model of step 0 and of these in any case; frames between them stay cheap.
_HISTORY_EVERY = 10


class Recorder:
    """Keeps, step by step, what the views need to look inside the core networks."""

    def __init__(self, networks: CoreNetworks, packing: Packing) -> None:
        self._networks, self._packing = networks, packing
        first = networks.first
        self._shapes = {"first": first.sample(first.parameter).shape} | {
            name: each.shape for name, each in networks.upper.named().items()
        }
        self._start = networks.flatten(networks.theta)
        self._count = len(packing.shape)
        owned = core_of_each_entry(packing, torch.device("cpu"))[:, None] == torch.arange(
            self._count
        )
        self._core_means = (owned / owned.sum(0)).to(self._start)
        self._first_cores: Tensor | None = None
        self._step = -1
        self._steps: list[int] = []
        self._history: list[Tensor] = []
        self._constants: dict[int, dict[str, Array]] = {}

    def models(
        self, cores: Tensor, main: Tensor, state: Tensor, gradient: Tensor
    ) -> Callable[[int], Cores]:
        """Return the next step's `Step.model`, which costs nothing until it is called."""
        self._step += 1
        if self._first_cores is None:
            self._first_cores = cores.clone()
        theta, outputs = state[: len(self._start)], state[len(self._start) :]
        shared = cache(partial(self._shared_arrays, theta, gradient))

        def model(row: int) -> Cores:
            """Return one picture's cores, with all that was learned."""
            mains = enumerate(self._packing.split_one(main[row]), 1)
            own = {f"main_core_{number}": core for number, core in mains}
            own["first_output"] = outputs.view(-1, self._count, UNITS)[row].clone()
            learned = {**own, **self._constant_arrays(row), **shared()}
            return Cores(self._packing.kind, self._packing.split_one(cores[row]), learned)

        return model

    def _constant_arrays(self, row: int) -> dict[str, Array]:
        """Return one row's input picture and its cores at step 0, which all its steps share."""
        assert self._first_cores is not None
        if row not in self._constants:
            picture = self._networks.first.inputs[row].view(THUMBNAIL_SHAPE) / THUMBNAIL_GAIN + 0.5
            starts = enumerate(self._packing.split_one(self._first_cores[row].cpu()), 1)
            self._constants[row] = {
                "input": picture.half().cpu().numpy(),
                **{f"start_core_{number}": core.numpy().copy() for number, core in starts},
            }
        return self._constants[row]

    def _shared_arrays(self, theta: Tensor, gradient: Tensor) -> dict[str, Array]:
        """Return the learned arrays that all pictures share, and add this step to the history.

        Some are functions, which give all the pictures one copy of the array.
        """
        first = self._networks.first
        if self._step < _HISTORY_EVERY or self._step % _HISTORY_EVERY == 0:
            sizes = torch.stack([self._layer_rms(theta - self._start), self._layer_rms(gradient)])
            sizes[1, 0] *= first.gradient_scale
            self._steps.append(self._step)
            self._history.append(sizes)
        layers = self._split(theta.clone())
        return {
            "first_initial": self._networks.first_initial,
            **first.learned(layers.pop("first")),
            **{name: each.detach for name, each in layers.items()},
            "history_step": partial(torch.tensor, self._steps[:]),
            "history": partial(torch.stack, self._history[:]),
        }

    def _split(self, flat: Tensor) -> dict[str, Tensor]:
        """Split a vector in the layout of `CoreNetworks.flatten` into the named layers."""
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        pairs = zip(self._shapes.items(), parts, strict=True)
        return {name: part.view(shape) for (name, shape), part in pairs}

    def _layer_rms(self, flat: Tensor) -> Tensor:
        """Return the root mean square of each layer's weights in each network, 4 × networks."""
        squares = self._split(flat.square())
        names = "first", "second", "third"
        means = [squares[name].view(self._count, -1).mean(1) for name in names]
        last = (squares["last"].mean(0)[:, None] * self._core_means).sum(0)
        return torch.stack([*means, last]).sqrt()
