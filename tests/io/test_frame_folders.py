"""A folder of frames is saved whole or not at all."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ctn_gui.cli import main
from ctn_gui.core.errors import InputError
from ctn_gui.io import atomic
from ctn_gui.io.reading import read_stack
from ctn_gui.io.writing import write_stack

FULL_DISK = OSError(errno.ENOSPC, "No space left on device")
COMMAND = "restore in --as-stack -o out --mask mask.png --algorithm als --rank 1 --quiet"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for number in range(4):
        Image.new("L", (8, 8), 50 + number).save(f"in/{number}.png")
    Image.fromarray(np.eye(8, dtype=bool)).save("mask.png")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def fail_once(patch, module, name, call, error):
    """Make the numbered call of a function raise the error."""
    real, calls = getattr(module, name), iter(range(1, 1000))

    def failing(*arguments):
        if next(calls) == call:
            raise error
        return real(*arguments)

    patch.setattr(module, name, failing)


def old_results():
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    for number in (0, 2, 3):
        Image.new("L", (8, 8), 200).save(f"out/{number}.png")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), FULL_DISK])
@pytest.mark.parametrize(
    ("module", "name", "call"), [(os, "fsync", 3), *((shutil, "move", n) for n in range(1, 8))]
)
def test_an_interrupted_save_leaves_the_old_frames(monkeypatch, error, module, name, call):
    old_results()
    before, stack = everything(), read_stack("in")
    fail_once(monkeypatch, module, name, call, error)
    with pytest.raises((KeyboardInterrupt, InputError)) as raised:
        write_stack("out", stack, overwrite=True)
    assert everything() == before and ".ctn" not in str(raised.value)
    write_stack("out", stack, overwrite=True)
    assert np.array_equal(read_stack("out").pixels, stack.pixels)
    assert everything().keys() == before.keys() | {Path("out/1.png")}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), FULL_DISK])
@pytest.mark.parametrize("flags", [[], ["--skip-existing"]])
def test_the_same_command_resumes(monkeypatch, error, flags):
    before = everything()
    fail_once(monkeypatch, os, "fsync", 3, error)
    assert main([*COMMAND.split(), *flags]) != 0
    assert everything() == before
    assert main([*COMMAND.split(), *flags]) == 0
    assert read_stack("out").pixels.shape == (8, 8, 4)


def test_the_frames_of_a_killed_save_are_taken_back_by_the_next(monkeypatch):
    Path("out").mkdir()
    with monkeypatch.context() as killed:
        killed.setattr(atomic, "_remove_temporary_folder", lambda temporary: None)
        fail_once(killed, shutil, "move", 3, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            write_stack("out", read_stack("in"))
    monkeypatch.setattr(atomic, "_process_has_ended", lambda process: True)
    write_stack("out", read_stack("in"))
    assert sorted(each.name for each in Path("out").iterdir()) == [f"{n}.png" for n in range(4)]


@pytest.mark.skipif(os.name == "nt", reason="Windows has other permissions, and links need a right")
def test_replaced_frames_keep_their_permissions_and_links():
    old_results()
    Path("out/0.png").chmod(0o600)
    Path("out/2.png").rename("elsewhere.png")
    Path("out/2.png").symlink_to("../elsewhere.png")
    write_stack("out", read_stack("in"), overwrite=True)
    assert Path("out/0.png").stat().st_mode & 0o777 == 0o600 and Path("out/2.png").is_symlink()
    assert read_stack("elsewhere.png").pixels.max() == 52
