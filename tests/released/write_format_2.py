"""How df5d68c.tar.xz was made. It runs only on that commit, and the archive is never made again.

PYTHONPATH=a-checkout-of-df5d68c python write_format_2.py df5d68c.tar.xz
"""

import contextlib
import json
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import av
import nibabel
import numpy as np
import scipy.io
import tifffile
import torch
from PIL import Image as Pillow
from recording import described, repeating, small
from skimage import data

import ctn_gui
from ctn_gui import cli
from ctn_gui.core.borrowing import Sources
from ctn_gui.core.crop import CropFrame
from ctn_gui.core.damage import MaskRecipe
from ctn_gui.core.data import Data
from ctn_gui.core.planes import Plane
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.document import edits, export, finishing
from ctn_gui.document.model import Document, Image, Run, View
from ctn_gui.document.project import save_project
from ctn_gui.document.sight import Sight
from ctn_gui.engine import run as engine
from ctn_gui.storage.compressed import read_compressed
from ctn_gui.storage.weights import load_weights, write_weights
from ctn_gui.tensor import devices

CAT = data.chelsea()[40:280:3, 100:388:3]
STACKS = "cells.tif", "brain.nii.gz", "cube.mat", "film.mp4"


def write_inputs():
    exif = Pillow.Exif()
    exif[0x013B] = "A photographer"
    Pillow.fromarray(CAT).save("cat.jpg", exif=exif, dpi=(300, 300), quality=80)
    frames = np.stack([CAT[k : k + 16, 20:44] for k in range(5)])
    grey = frames[..., 0].astype(np.uint16) * 16
    metadata = {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite("cells.tif", grey, imagej=True, resolution=(4, 4), metadata=metadata)
    volume = nibabel.Nifti1Image(grey.T.astype(np.int16) - 900, np.diag([-1.5, 1.5, 3, 1]))
    nibabel.save(volume, "brain.nii.gz")
    scipy.io.savemat("cube.mat", {"cube": grey.transpose(1, 2, 0) / 7, "gain": 3.5})
    with av.open("film.mp4", "w") as film:
        pictures = film.add_stream("libx264", rate=12, width=24, height=16)
        sound = film.add_stream("aac", rate=8000, layout="mono")
        tone = np.sin(np.arange(3328, dtype=np.float32) / 3)[None]
        samples = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
        samples.sample_rate = 8000
        for frame in frames:
            film.mux(pictures.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        film.mux([*pictures.encode(), *sound.encode(samples), *sound.encode()])


def project():
    runs = []

    def run(image, algorithm, options, **strengths):
        (result,) = engine.run([image.task()], Method(algorithm, options), Watcher())
        result = replace(result, internals=small(result.internals))
        runs.append(Run(image=image, result=result, number=len(runs) + 1, **strengths))
        return image

    photo = Image.opened("cat.jpg", ctn_gui.read_image("cat.jpg"))
    hole, only, never = np.zeros((3, *CAT.shape[:2], 1), bool)
    hole[30:44, 40:56] = only[:, 60:] = never[:10, :20] = True
    holed = edits.set_mask(photo, hole).edited(sources=Sources.of(only, never))
    run(holed, "tiled", {})
    cropped = finishing.crop(replace(holed, name="crop.jpg"), CropFrame(48, 40, 60, 44, angle=5))
    run(cropped.edited(sigma=12.0), "tiled", {}, strength=0.8, colour_strength=0.5)
    grey = Data(data.camera()[::4, ::4, None].copy())  # the smallest that can be adapted to
    adapted = edits.set_experiment(Image.opened("adapted.png", grey), True)
    adapted = edits.generate_mask(adapted, MaskRecipe(rate=0.5))
    run(adapted, "tiled", {"effort": "best", "iterations": 6})
    assert runs[0].result.borrowed and runs[2].result.iterations == 6
    for name, algorithm in zip(STACKS, ("auto", "t-ctv", "shrinkage", "smoothing"), strict=True):
        stack = Image.opened(name, ctn_gui.read_stack(name))
        stack = edits.set_experiment(stack, name == "cube.mat")
        run(edits.generate_mask(stack, MaskRecipe(rate=0.2)), algorithm, {})
    images = tuple(each.image for each in runs)
    cells = images[3]
    document = Document(
        images=images,
        runs=tuple(runs),
        method=Method("tiled", {"effort": "best"}),
        stack_method=Method("t-ctv"),
        selected=(cells.id,),
        view=View("single", 11.5, 7.0, 4.0),
        sights={cells.id: Sight(Plane({"depth": 3}), own_levels=True).within(cells.picture)},
    )
    save_project(Path("work.ctnproj"), document)
    results = {
        each.path.name: each.state.picture().pixels for each in export.plan(document, Path())
    }
    np.savez("results.npz", **results)
    return {"project": described(document)}


def compressed():
    record = {}
    for source in ("cat.jpg", *STACKS):
        name = f"{source}.npz"
        assert not cli.main(f"compress {source} -o {name} --rank 2".split())
        content = read_compressed(name)
        np.save(f"{source}.npy", content.decomposition.to_array(content.dtype))
        record[name] = described(content)
    return {"compressed": record}


def weights():
    devices.fast_bfloat16 = lambda device: False  # what every processor can repeat
    picture = CAT[:32, :40] / np.float32(255)
    missing = ctn_gui.make_mask(picture.shape, 0.5)
    outputs, record = {"picture": picture, "missing": missing}, {}
    choices = {
        "tctn": {"iterations": 3, "hold_out": 0, "learning_rate": 0.05},
        "tiled": {"effort": "fast", "texture": 0},
    }
    for kind, options in choices.items():
        shipped, path = load_weights(kind, ""), Path(f"{kind}.safetensors")
        tensors = {
            name: part if "covariance" in name else torch.from_numpy(repeating(part.numpy()))
            for name, part in shipped.tensors.items()
        }
        write_weights(path, replace(shipped, tensors=tensors), overwrite=False)
        given = {"algorithm": kind, "weights": str(path), "device": "cpu", **options}
        outputs[kind], record[kind] = ctn_gui.restore(picture, missing, **given), given
    np.savez("restored.npz", **outputs)
    return {"restored_with": record}


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        Path("recorded.json").write_text(json.dumps(project() | compressed() | weights()))
        with tarfile.open(target, "w:xz") as archive:
            for path in sorted(Path().glob("*.*")):
                archive.add(path)
