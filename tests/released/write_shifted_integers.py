"""How shifted-integers.zip was made. It runs only on df5d68c, and the archive is never made again.

PYTHONPATH=a-checkout-of-df5d68c python write_shifted_integers.py shifted-integers.zip

That release held one-page TIFFs of signed or wide integers as uint16. The archive has its inputs
in `in/`, a project and a compressed file of them, and in `out/` what it saved from those.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from ctn_gui.document.project import save_project

import ctn_gui
from ctn_gui import cli
from ctn_gui.core.damage import NoiseRecipe
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.document import edits, export
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.engine import run as engine

RAMP = np.add.outer(np.arange(12) ** 2, 9 * np.arange(16))


def write():
    Path("in/frames").mkdir(parents=True)
    tifffile.imwrite("in/signed.tif", (RAMP - 105).astype(np.int16))
    tifffile.imwrite("in/wide.tif", (RAMP * 100).astype(np.uint32))
    voided = np.where(RAMP < 9, -(2**31), RAMP - 50).astype(np.int32)
    tifffile.imwrite("in/voids.tif", voided, extratags=[(42113, "s", 0, str(-(2**31)))])
    for number in range(2):
        tifffile.imwrite(f"in/frames/{number}.tif", (RAMP - 20 - number).astype(np.int16))
    hole = np.zeros((*RAMP.shape, 1), bool)
    hole[4:7, 5:9] = True
    images, runs = [], []
    for name in ("signed.tif", "wide.tif", "voids.tif"):
        image = Image.opened(name, ctn_gui.read_image(f"in/{name}"))
        if name == "wide.tif":
            image = edits.set_noise(edits.set_experiment(image, True), NoiseRecipe(level=2))
        images.append(image := edits.set_mask(image, hole))
        (result,) = engine.run([image.task()], Method("biharmonic"), Watcher())
        runs.append(Run(image=image, result=result, number=len(runs) + 1))
    document = Document(images=tuple(images), runs=tuple(runs))
    for output in export.plan(document, Path("out")):
        output.write()
    frames = Image.opened("frames", ctn_gui.read_stack("in/frames"))
    save_project(Path("work.ctnproj"), Document(images=(*images, frames), runs=tuple(runs)))
    assert cli.main(["compress", "in/voids.tif", "-o", "voids.npz", "--rank", "2"]) == 0
    assert cli.main(["expand", "voids.npz", "-o", "out/expanded.tif"]) == 0


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
