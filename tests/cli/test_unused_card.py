"""The command line says when an NVIDIA card goes unused."""

import pytest

from ctn_gui.tensor import devices

RESTORE = "restore photo.png --mask mask.png -o out.png --algorithm gd --iterations 1"


@pytest.mark.parametrize(
    ("command", "times"),
    [
        (RESTORE, 1),
        (f"{RESTORE} --device cpu", 0),
        ("pretrain absent -o weights.safetensors", 1),
        ("export absent.ctnproj -o out", 0),
    ],
)
def test_advice_is_given_once_unless_no_gpu_is_wanted(ctn, photo, monkeypatch, command, times):
    monkeypatch.setattr(devices, "advice", lambda: "Reinstall torch.")
    assert ctn(command).err.count("Note: Reinstall torch.") == times
