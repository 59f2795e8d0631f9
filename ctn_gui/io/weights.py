"""Reading and writing pretrained weights and checkpoints as safetensors, and never as pickles."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from ctn_gui.core.errors import InputError
from ctn_gui.io.atomic import write_bytes

FORMAT = 1
MAX_BYTES = 1 << 30
_HEADER_KEY = "ctn_workbench"
_EVIDENT_ZEROS = 2048  # values in a row
_STEPS_TO_REACH_ALL_LAYERS = 10

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True, eq=False)
class Weights:
    """The named tensors of a trained network or a checkpoint, with a record of their training."""

    kind: str  # the algorithm that they are for, or "checkpoint"
    tensors: Mapping[str, Tensor]
    details: Mapping[str, Any]  # how they were trained, as JSON values

    def require(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Raise an InputError unless the tensors have exactly these names and shapes."""
        if {name: tuple(each.shape) for name, each in self.tensors.items()} != dict(shapes):
            raise InputError(f"These {self.kind} weights are damaged: their layers do not fit.")

    def load_into(self, network: nn.Module) -> None:
        """Copy the tensors into a network, or raise an InputError if they do not fit its layers."""
        self.require({name: tuple(each.shape) for name, each in network.state_dict().items()})
        network.load_state_dict(self.tensors)


def load_weights(kind: str, chosen: str) -> Weights:
    """Return the weights at the path `chosen`, or the shipped ones of this kind if it is empty.

    They are cached and shared, so never write to them.
    """
    path = Path(chosen or str(resources.files("ctn_gui.resources") / f"{kind}.safetensors"))
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}.")
    return _read_cached(path.resolve(), kind, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read_cached(path: Path, kind: str, modified: int) -> Weights:
    """Read a weights file once for each time of modification."""
    return read_weights(path, kind)


def load_network(build: Callable[[], Network], kind: str, device: torch.device) -> Network:
    """Return a network with the shipped weights. It is shared, so never write to it."""
    return _build_cached(build, load_weights(kind, ""), device)


@lru_cache(maxsize=2)
def _build_cached(build: Callable[[], Network], weights: Weights, device: torch.device) -> Network:
    """Build a frozen network with these weights on a device, leaving torch's random state alone."""
    with torch.random.fork_rng(devices=[]):
        network = build()
    weights.load_into(network)
    return network.to(device).requires_grad_(False)


def read_weights(path: Path, kind: str) -> Weights:
    """Read a weights file. Raise an InputError if it is damaged, too new or of another kind."""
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
    if "checksum" in header:
        if header["checksum"] != _checksum(tensors, details):
            raise InputError(f"{path.name} is damaged: it does not match its checksum.")
    elif _looks_zeroed(tensors, details):
        raise InputError(f"{path.name} is damaged: part of it has been overwritten with zeros.")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path.name} is damaged: it holds values that are not finite.")
    return Weights(kind, tensors, details)


def write_weights(path: Path, weights: Weights, *, overwrite: bool) -> None:
    """Write weights atomically as a safetensors file, with a checksum in its header."""
    tensors = {name: each.detach().cpu().contiguous() for name, each in weights.tensors.items()}
    details = json.loads(json.dumps(dict(weights.details)))  # as they will be read
    header = {"format": FORMAT, "kind": weights.kind, "details": details}
    header["checksum"] = _checksum(tensors, details)
    write_bytes(
        path,
        safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}),
        overwrite=overwrite,
    )


def _checksum(tensors: Mapping[str, Tensor], details: Mapping[str, Any]) -> str:
    """Return the CRC-32 of the details and of each tensor's name and bytes, in hexadecimal."""
    total = zlib.crc32(json.dumps(details, sort_keys=True).encode())
    for name in sorted(tensors):
        content = tensors[name].reshape(-1).view(torch.uint8).numpy()
        total = zlib.crc32(content.data, zlib.crc32(name.encode(), total))
    return f"{total:08x}"


def _looks_zeroed(tensors: Mapping[str, Tensor], details: Mapping[str, Any]) -> bool:
    """Return whether weights without a checksum seem to be partly overwritten with zeros.

    No large layer is zero in part, and no trained file is zero in bulk. Small tensors may be
    sparse, and so may an optimiser's state.
    """
    total = sum(each.nbytes for each in tensors.values())
    blank = 0
    for name, each in tensors.items():
        values = each.reshape(-1)
        if not values.any():
            blank += each.nbytes
        elif each.nbytes > total / 50 and not name.startswith("optimizer."):
            blocks = values[: len(values) - len(values) % _EVIDENT_ZEROS].view(-1, _EVIDENT_ZEROS)
            if not blocks.any(dim=1).all():
                return True
    steps = details.get("steps", details.get("step"))
    return blank > total / 4 and isinstance(steps, int) and steps >= _STEPS_TO_REACH_ALL_LAYERS
