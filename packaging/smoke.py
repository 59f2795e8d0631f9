"""Try out a built `ctn` and `ctn-gui` from an empty folder, as a user would."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import h5py
import imagecodecs
import nibabel
import numpy as np
import scipy.io
import tifffile
from dependencies import ROOT
from PIL import Image

from ctn_gui.solvers import installed

_WINDOW_SECONDS = 30


def check(programs: Path) -> None:
    """Raise an error unless the `ctn` and `ctn-gui` programs in this folder work."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        private = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
        environment = os.environ | dict.fromkeys(private, name) | {"QT_QPA_PLATFORM": "offscreen"}
        environment.pop("PYTHONPATH", None)
        place = {"cwd": folder, "env": environment, "text": True, "stdout": subprocess.PIPE}

        def ctn(arguments: str) -> str:
            """Run the built `ctn` with these arguments, and return what it prints."""
            command = [shutil.which("ctn", path=programs), *arguments.split()]
            return subprocess.run(command, check=True, **place).stdout

        _check_picture_formats(folder, ctn)
        _check_stack_formats(folder, ctn)
        _check_algorithms(ctn)
        _check_window(shutil.which("ctn-gui", path=programs), folder, place)
    print(f"The programs in {programs} work.")


def _check_picture_formats(folder, ctn):
    """Check that `ctn` restores a picture in each format.

    Each decoder is a library that is loaded late, so a bundle could lack any of them.
    """
    y, x = np.mgrid[0:1:32j, 0:1:64j]
    clean = np.rint(50 + 150 * np.dstack([x, y, x * y])).astype(np.uint8)
    hole = np.zeros((32, 64), bool)
    hole[10:16, 20:26] = True
    damaged = clean * ~hole[..., None]
    inputs = folder / "in"
    inputs.mkdir()
    Image.fromarray(clean).save(folder / "clean.png")
    Image.fromarray(hole).save(folder / "mask.png")
    for suffix in ("png", "jpg", "webp", "bmp", "gif"):
        Image.fromarray(damaged).save(inputs / f"{suffix}.{suffix}")
    tifffile.imwrite(inputs / "lzw.tif", damaged, compression="lzw", predictor=True)
    deep = imagecodecs.avif_encode(damaged * np.uint16(4), bitspersample=10, speed=10)
    (inputs / "deep.avif").write_bytes(deep)
    shutil.copy(ROOT / "tests/io/data/ramp-10-bit-p3.heic", inputs)
    ctn("restore in -o out --mask mask.png")
    assert len(list((folder / "out").iterdir())) == len(list(inputs.iterdir()))
    error = np.abs(np.asarray(Image.open(folder / "out/png.png"), int) - clean)
    assert error[hole].max() < 10 and not error[~hole].any(), "the repair is wrong"


def _check_stack_formats(folder, ctn):
    """Check that `ctn` restores NIfTI and MATLAB stacks, with the pictures' mask.

    Video is left out, because it is an extra.
    """
    clean = np.einsum("i,j,k->ijk", *(np.linspace(1, 2, side) for side in (32, 64, 5)))
    inputs = folder / "stacks"
    inputs.mkdir()
    nibabel.save(nibabel.Nifti1Image(clean, np.eye(4)), inputs / "a.nii.gz")
    scipy.io.savemat(inputs / "b.mat", {"x": clean})
    with h5py.File(inputs / "c.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", data=clean.T).attrs["MATLAB_class"] = np.bytes_("double")
    with (inputs / "c.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    ctn("restore stacks -o mended --mask mask.png --algorithm als --rank 1")
    assert np.allclose(nibabel.load(folder / "mended/a.nii.gz").get_fdata(), clean, rtol=0.05)


def _check_algorithms(ctn):
    """Check that `ctn` runs each algorithm, which also loads each file of shipped weights."""
    can_fill = [
        name for name, kind in installed().items() if not kind().refusal(masked=True, noisy=False)
    ]
    others = [name for name in installed() if name not in can_fill]
    for names, damage in ((can_fill, "--missing 0.5"), (others, "--noise 10")):
        if names:
            flags = f"--algorithm {','.join(names)} --iterations 2 --json"
            runs = json.loads(ctn(f"experiment clean.png {damage} {flags}"))["runs"]
            assert [run["algorithm"] for run in runs] == names


def _check_window(program, folder, place):
    """Check that the window stays open for 30 seconds, and logs no traceback."""
    with subprocess.Popen([program], stderr=subprocess.STDOUT, **place) as window:
        try:
            output = window.communicate(timeout=_WINDOW_SECONDS)[0]
            raise AssertionError(f"the window closed with status {window.returncode}:\n{output}")
        except subprocess.TimeoutExpired:
            window.kill()
            output = window.communicate()[0]
    output += "".join(log.read_text("utf-8") for log in folder.rglob("*.log"))
    assert "Traceback" not in output, output
