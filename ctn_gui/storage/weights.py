"""Pretrained weights and training checkpoints, as safetensors files: never a pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from ctn_gui.core.errors import InputError
from ctn_gui.storage.atomic import atomic_path

FORMAT = 1
MAX_BYTES = 1 << 30
_HEADER_KEY = "ctn_workbench"


@dataclass(frozen=True, eq=False)
class Weights:
    kind: str  # the algorithm that they are for, or "checkpoint"
    tensors: Mapping[str, Tensor]
    details: Mapping[str, Any]  # how they were trained, as JSON values

    def require(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Refuse tensors that are not the ones that a network needs."""
        if {name: tuple(each.shape) for name, each in self.tensors.items()} != dict(shapes):
            raise InputError(f"These {self.kind} weights are damaged: their layers do not fit.")

    def load_into(self, network: nn.Module) -> None:
        self.require({name: tuple(each.shape) for name, each in network.state_dict().items()})
        network.load_state_dict(self.tensors)


def load_weights(kind: str, chosen: str) -> Weights:
    """The user's file, or the shipped one if none is chosen. Shared: never write to it."""
    path = Path(chosen or str(resources.files("ctn_gui.resources") / f"{kind}.safetensors"))
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}.")
    return _cached(path.resolve(), kind, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _cached(path: Path, kind: str, modified: int) -> Weights:
    return read_weights(path, kind)


def read_weights(path: Path, kind: str) -> Weights:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is over 1 GB, too large to be weights for this program.")
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            if header["format"] > FORMAT:
                raise InputError(f"{path.name} was written by a newer CTN Workbench; update first.")
            if header["kind"] != kind:
                raise InputError(f"{path.name} holds {header['kind']} weights, not {kind} weights.")
            # A copy, so that the file can be replaced while they are in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            details = dict(header["details"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path.name} is damaged, or was not made by ctn pretrain.") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path.name} is damaged: it holds values that are not finite.")
    return Weights(kind, tensors, details)


def write_weights(path: Path, weights: Weights, *, overwrite: bool) -> None:
    header = {"format": FORMAT, "kind": weights.kind, "details": dict(weights.details)}
    tensors = {name: each.detach().cpu().contiguous() for name, each in weights.tensors.items()}
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}))
