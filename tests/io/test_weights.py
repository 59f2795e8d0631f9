import json

import pytest
import safetensors.torch
import torch

from ctn_gui.core.errors import InputError
from ctn_gui.io.weights import Weights, load_weights, read_weights, write_weights

TENSORS = {
    "bias": torch.zeros(8),
    "count": torch.tensor(3),
    "layer": torch.linspace(1, 2, 20_000),
    "half": torch.ones(9, 9, dtype=torch.float16),
}


@pytest.mark.parametrize("kind", ["tiled", "checkpoint"])
def test_any_changed_byte_fails_the_checksum(tmp_path, kind):
    path = tmp_path / "a.safetensors"
    write_weights(path, Weights(kind, TENSORS, {"steps": 1234, "curve": (1, 2.5)}), overwrite=False)
    assert torch.equal(read_weights(path, kind).tensors["layer"], TENSORS["layer"])
    whole = path.read_bytes()
    for damaged in (whole[:-1] + b"\1", whole.replace(b"1234", b"1235")):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="checksum"):
            read_weights(path, kind)


@pytest.mark.parametrize("kind", ["tiled", "tctn"])
def test_a_file_without_a_checksum_loads_unless_it_is_evidently_zeroed(tmp_path, kind):
    path, shipped = tmp_path / "a.safetensors", load_weights(kind, "")
    header = json.dumps({"format": 1, "kind": kind, "details": shipped.details})
    whole = safetensors.torch.save(dict(shipped.tensors), {"ctn_workbench": header})
    path.write_bytes(whole)
    assert read_weights(path, kind).tensors.keys() == shipped.tensors.keys()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="zeros"):
        read_weights(path, kind)
