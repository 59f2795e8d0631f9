"""The window says what a saved video will lack, and keeps it from replacing the original."""

import struct

import numpy as np

from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.io.writing import write_stack

XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + b"<x:xmpmeta/>"


def test_a_video_that_loses_something_is_announced_and_spares_its_original(user, tmp_path):
    clip = Data(np.full((16, 16, 3, 3), 99, np.uint8), axes=("rows", "columns", "time", "colour"))
    write_stack(source := tmp_path / "in.mp4", clip)
    original = source.read_bytes() + struct.pack(">I4s", 8 + len(XMP_BOX), b"uuid") + XMP_BOX
    source.write_bytes(original)
    user.open(source)
    user.app.stacks.lose.trigger()
    user.controller.set_method(Method("smoothing"))
    user.run()

    user.will_pick(target := tmp_path / "out.mp4")
    user.answers = ["Save"]
    user.click(user.app.restore.steps.save)
    user.wait_until(target.exists)
    assert "will lack the original's XMP metadata" in user.seen[-1]

    user.will_pick(source)
    user.click(user.app.restore.steps.save)
    user.wait_until(lambda: "would lose its XMP metadata" in user.seen[-1])
    assert source.read_bytes() == original
