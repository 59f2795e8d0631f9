import errno
import os
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.io.atomic import atomic_path
from ctn_gui.io.writing import write_image

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and limits")
NOISE = Data(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8))


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.png"
    path.write_bytes(b"old")
    return path


def assert_untouched(path):
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def write(path, overwrite=True):
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(b"new")


def test_an_existing_file_needs_consent(old):
    with pytest.raises(InputError, match="already exists"):
        write(old, overwrite=False)
    assert_untouched(old)
    write(old)
    assert old.read_bytes() == b"new"


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path, monkeypatch, hard_links):
    def unsupported(*_):
        raise PermissionError(errno.EPERM, "no hard links on this file system")

    if not hard_links:
        monkeypatch.setattr(os, "link", unsupported)
    path = tmp_path / "a.png"
    with pytest.raises(InputError, match="already exists"), atomic_path(path, overwrite=False):
        path.write_bytes(b"old")
    assert_untouched(path)
    path.unlink()
    write(path, overwrite=False)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_an_interrupted_write_leaves_nothing(old):
    with pytest.raises(KeyboardInterrupt), atomic_path(old, overwrite=True) as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt
    assert_untouched(old)


@posix
@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg", ".webp", ".bmp", ".gif", ".avif"])
def test_running_out_of_room_midway_keeps_the_old_file(old, suffix):
    import resource

    old = old.rename(old.with_suffix(suffix))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))  # the kernel refuses the rest
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_image(old, NOISE, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_untouched(old)


def test_a_full_disk_that_shows_only_on_flushing_keeps_the_old_file(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write(old)
    assert_untouched(old)


@contextmanager
def ordinary_user():
    """Root may write anywhere, so become nobody for a moment."""
    if os.getuid():
        yield
        return
    os.setresuid(65534, 65534, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@posix
@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444)])
def test_a_read_only_folder_or_file_is_respected(folder_mode, file_mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "old.png")
        path.write_bytes(b"old")
        path.chmod(file_mode)
        path.parent.chmod(folder_mode)
        with pytest.raises(InputError, match="read-only"), ordinary_user():
            write(path)
        assert_untouched(path)


@posix
def test_links_and_permissions_survive(old):
    old.chmod(0o640)
    link = old.with_name("link.png")
    link.symlink_to(old)
    with atomic_path(link, overwrite=True) as temporary:
        assert not temporary.stat().st_mode & 0o077
        temporary.write_bytes(b"new")
    assert link.is_symlink() and old.read_bytes() == b"new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_new_file_gets_the_usual_permissions_and_may_have_a_long_name(old):
    new = old.with_name("n" * (40 if sys.platform == "win32" else 250) + ".png")
    write(new)
    assert new.stat().st_mode == old.stat().st_mode


def test_a_folder_or_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        write(tmp_path)
    with pytest.raises(InputError, match="absent"):
        write(tmp_path / "absent" / "a.png")


def test_the_next_save_clears_what_a_killed_one_left_but_not_a_live_one(old):
    code = (
        "import sys; from ctn_gui.io.atomic import atomic_path\n"
        "with atomic_path(sys.argv[1], overwrite=True): print(flush=True); input()"
    )
    other = old.with_name("other.png")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, old], **pipes) as writer:
        writer.stdout.readline()
        write(other)
        (temporary,) = old.parent.glob(".ctn-*")
        psutil.Process(int(temporary.stem.split("-")[-1])).kill()
    write(other)
    assert sorted(old.parent.iterdir()) == [old, other] and old.read_bytes() == b"old"


def test_a_temporary_file_of_an_unknown_writer_goes_once_it_is_old(old):
    names = ".ctn-0123456789ab.png", ".ctn-0123456789ac-00000000-1.png", ".ctn-notes.txt"
    paths = [old.with_name(name) for name in names]
    for path in paths:
        path.touch()
    write(old)
    for path in paths:
        os.utime(path, (1e9, 1e9))  # which fails if it has gone already
    write(old)
    assert [path.exists() for path in paths] == [False, False, True]
