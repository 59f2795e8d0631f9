import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import ctn_gui
from ctn_gui.cli.terminal import ProgressBar
from ctn_gui.engine.batch import files
from ctn_gui.io.writing import write_image
from ctn_gui.solvers import installed

QUICK = "--mask mask.png --algorithm biharmonic"


@pytest.fixture
def folder(tmp_path, photo):
    (tmp_path / "in").mkdir()
    for name in "abcde":
        shutil.copy(tmp_path / "photo.png", tmp_path / "in" / f"{name}.png")
    return tmp_path / "in"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_help_has_a_flag_for_every_option_of_every_solver(ctn):
    run = ctn("restore --help")
    names = {name for solver in installed().values() for name in solver.options()}
    assert run.status == 0 and len(names) > 5
    assert all(f"--{name.replace('_', '-')}" in run.out for name in names)


def test_the_overview_loads_neither_torch_nor_qt():
    code = (
        "import sys, ctn_gui.cli, ctn_gui.engine.batch.files; ctn_gui.cli.main(['--help']);"
        "sys.exit(bool({'torch', 'PySide6'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0 and "restore" in run.stdout


@pytest.mark.parametrize("arguments", ["-o photo.png", "-o . --skip-existing", "-o old.png"])
def test_nothing_is_replaced_without_overwrite(ctn, photo, tmp_path, arguments):
    Path("old.png").write_bytes(b"old")
    before = contents(tmp_path)
    run = ctn("restore photo.png", arguments, QUICK)
    assert run.status == 1 and "--overwrite" in run.err
    assert contents(tmp_path) == before


def test_a_bad_file_is_reported_and_the_rest_are_done(ctn, folder):
    (folder / "b.png").write_bytes(b"junk")
    run = ctn("restore in -o out", QUICK)
    assert run.status == 1 and run.err.splitlines()[-1] == "4 restored, 1 failed."
    assert sorted(contents("out")) == ["a.png", "c.png", "d.png", "e.png"]


def test_ctrl_c_is_clean_and_the_batch_resumes(ctn, folder, monkeypatch):
    def interrupt(self, progress, phase):
        if phase.startswith("c.png"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ProgressBar, "advance", interrupt)
        run = ctn("restore in -o out", QUICK)
    assert run.status == 130 and run.err.splitlines()[-1] == "ctn: Stopped."
    assert sorted(contents("out")) == ["a.png", "b.png"]
    Path("out/a.png").write_bytes(b"kept")
    run = ctn("restore in -o out --skip-existing", QUICK)
    assert run.status == 0 and run.err.splitlines()[-1] == "3 restored, 2 skipped."
    assert contents("out")["a.png"] == b"kept"


def test_a_loss_is_said_once_and_before_the_work(ctn, folder):
    lines = ctn("restore in -o out --output-format jpg", QUICK).err.splitlines()
    assert [index for index, line in enumerate(lines) if "lossy" in line] == [0, 6]
    assert "5 times" in lines[6] and "e.jpg" in contents("out")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids such names")
def test_names_cannot_steer_the_terminal(ctn, folder, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    (folder / "e.png").rename(folder / "z[bold]:cat:\x1b]0;x\x07\n.png")
    run = ctn("restore in -o out", QUICK)
    assert run.status == 0 and "100%" in run.err
    assert r"z[bold]:cat:\x1b]0;x\x07\n.png" in run.err and "\x1b]" not in run.err


def test_auto_sigma_and_strength(ctn, scene):
    noisy = np.random.default_rng(0).normal(255 * scene, 12).round().clip(0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save("in.png")
    errors = []
    for strength in (0, 0.5, 1):
        assert (
            ctn(f"restore in.png -o {strength}.png --sigma auto --strength {strength}").status == 0
        )
        errors.append(np.std(np.asarray(Image.open(f"{strength}.png")) - 255 * scene))
    assert errors[0] == np.std(noisy - 255 * scene)
    assert errors[2] < errors[1] < 0.75 * errors[0]


def test_overwriting_never_drops_the_other_pages_of_an_original(ctn, photo):
    Image.fromarray(photo).save("in.tif", save_all=True, append_images=[Image.fromarray(photo)])
    before = Path("in.tif").read_bytes()
    run = ctn("restore in.tif -o in.tif --overwrite --frame 1", QUICK)
    assert run.status == 1 and "other frames" in run.err and Path("in.tif").read_bytes() == before


def test_frame_and_resize(ctn, photo):
    Image.new("RGBA", (9, 9)).save(
        "in.tif", save_all=True, append_images=[Image.new("RGBA", (48, 36), (9, 99, 199, 77))]
    )
    run = ctn("restore in.tif -o out.png --frame 2 --resize", QUICK)
    assert run.status == 0 and "Only frame 2 of 2" in run.err
    assert np.array_equal(Image.open("out.png"), np.full((256, 256, 4), (9, 99, 199, 77)))


def test_under_torchrun_each_file_is_done_exactly_once(folder, tmp_path):
    # One process fails at once, and must not bring down the other.
    (folder / "b.png").write_bytes(b"junk")
    (folder / "d.png").write_bytes(b"junk")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    restore = f"-m ctn_gui restore in -o out --overwrite {QUICK}"
    loopback = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}
    run = subprocess.run(
        [sys.executable, *torchrun.split(), *restore.split()],
        cwd=tmp_path,
        env=os.environ
        | {"OMP_NUM_THREADS": "1", "USE_LIBUV": "0"}
        | loopback.get(sys.platform, {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
    )
    assert run.returncode != 0 and run.stderr.count("3 restored, 2 failed.") == 1, run.stderr
    assert [run.stderr.count(str(Path("in", f"{name}.png"))) for name in "abcde"] == [1] * 5
    assert sorted(contents(tmp_path / "out")) == ["a.png", "c.png", "e.png"]


DENOISE = "--sigma 20 --algorithm gd --rank 2 --iterations 2"


@pytest.fixture
def stopped(ctn, folder, monkeypatch):
    """Runs a command until just after it has written its third file."""

    def run(command, written=True):
        def write(path, *arguments, **options):
            if written or path.stem != "c":
                write_image(path, *arguments, **options)
            if path.stem == "c":
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(files, "writing", SimpleNamespace(write=write))
            return ctn(command, DENOISE)

    return run


@pytest.mark.parametrize("written", [True, False])
@pytest.mark.parametrize("flag", ["--overwrite", "--skip-existing"])
def test_a_batch_in_place_resumes_and_denoises_each_file_once(ctn, folder, stopped, flag, written):
    ctn("restore in -o once", DENOISE)
    assert "same command again" in stopped("restore in -o in --overwrite", written).err
    assert "--overwrite resumes it" in ctn("restore in -o in", DENOISE).err
    run = ctn("restore in -o in", flag, DENOISE)
    assert run.status == 0 and f"{2 + written} skipped" in run.err
    assert contents(folder) == contents("once")
    assert "no unfinished batch" in ctn("restore in -o in --skip-existing", DENOISE).err


def test_a_batch_in_place_with_a_failure_can_be_run_again(ctn, folder):
    (folder / "b.png").write_bytes(b"junk")
    assert ctn("restore in -o in --overwrite", DENOISE).status == 1
    for name in "ab":  # the original of a.png is put back too
        shutil.copy("photo.png", folder / f"{name}.png")
    assert "2 restored, 3 skipped" in ctn("restore in -o in --overwrite", DENOISE).err
    assert len(set(contents(folder).values())) == 1


def test_a_stopped_batch_does_not_hold_back_another_repair(ctn, stopped):
    stopped("restore in -o in --overwrite")
    assert ctn("restore in -o in --overwrite", QUICK).err.splitlines()[-1] == "5 restored."


def test_results_beside_their_inputs_are_no_inputs_on_resuming(ctn, folder, stopped):
    assert "--skip-existing" in stopped("restore in -o in --output-format tif").err
    run = ctn("restore in -o in --output-format tif --skip-existing", DENOISE)
    assert "2 restored, 3 skipped" in run.err and len(contents(folder)) == 10


def test_subfolders_are_mirrored_or_said_to_be_left_out(ctn, photo):
    for name in ("in/a", "in/x/a", "in/x/y/b", "in/.hidden/a", "in/out/old", "in/z/a"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"{name}.png").write_bytes(Path("photo.png").read_bytes())
    for name in ("a", "x/a", "x/y/b"):
        Path("masks", name).parent.mkdir(parents=True, exist_ok=True)
        Path("masks", f"{name}.png").write_bytes(Path("mask.png").read_bytes())
    command = "restore in -o in/out --mask masks --algorithm biharmonic --skip-existing"
    assert "x and 2 more are left out. --recursive" in ctn(command).err
    run = ctn(command, "--recursive")
    assert run.status == 1 and run.err.splitlines()[-1] == "2 restored, 1 skipped, 1 failed."
    written = {path.relative_to("in/out").as_posix() for path in Path("in/out").rglob("*.png")}
    assert written == {"a.png", "old.png", "x/a.png", "x/y/b.png"}


def test_a_guide_line_gives_what_it_gives_in_the_api(ctn, tmp_path, hole):
    photo = np.random.default_rng(0).integers(0, 256, (*hole.shape, 3), np.uint8)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    command = "restore photo.png -o out.png --mask mask.png --effort fast --guide "
    assert ctn(command + "8,2,8").status == 2 and ctn(command + "90,2,90,45").status == 1
    assert ctn(command + "8,2,8,45").status == 0
    guided = ctn_gui.restore(photo, hole, guides=[[(8, 2), (8, 45)]], effort="fast")
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), guided)
    assert (guided != ctn_gui.restore(photo, hole, effort="fast")).any()
