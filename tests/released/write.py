"""How 4ddfac7.tar.xz was made. It runs only on that commit, and the archive is never made again.

    PYTHONPATH=a-checkout-of-4ddfac7 python write.py 4ddfac7.tar.xz

Large arrays repeat their first values, so that 75 MB pack into little.
"""

import contextlib
import json
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
import torch
from ctn_gui.core.picture import Picture
from ctn_gui.document.project import save_project
from ctn_gui.storage.compressed import read_compressed
from ctn_gui.storage.images import read_image
from ctn_gui.storage.weights import Weights, load_weights, write_weights
from ctn_gui.tensor.transfer import PretrainedLayers
from PIL import Image as Pillow
from PIL import ImageCms
from recording import described, repeating, small
from skimage import data

import ctn_gui
from ctn_gui import cli
from ctn_gui.core.damage import MaskRecipe, NoiseRecipe
from ctn_gui.core.task import Method
from ctn_gui.document import edits
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.engine.run import restore
from ctn_gui.inspection import export
from ctn_gui.tensor import tiled_network

FEW = {"rank": 2, "iterations": 3}
RUNS = {
    **dict.fromkeys(("gd", "ctn", "tctn", "als", "tt-wopt", "trlrf", "bcpf"), FEW),
    "tiled": {"effort": "fast"},
    "biharmonic": {},
}
FOR_NOISE = ("tr-svd", "rtr-als", "rtr-svd", "rcp-als", "rtucker")
FORMATS = {"ring": "rtr-als", "train": "tt-wopt", "cp": "rcp-als", "tucker": "rtucker"}


def pictures():
    cat = data.chelsea()[60:252:6, 100:340:6]
    exif = Pillow.Exif()
    exif[0x013B] = "Zoë"
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
    Pillow.fromarray(cat).save("cat.jpg", exif=exif, icc_profile=icc, xmp=xmp, dpi=(300, 150))
    deep = np.dstack([cat, 255 - cat[..., :1] // 4]).astype(np.uint16) * 256 + 77
    tags = [(315, "s", 0, "A scanner", True), (700, "B", len(xmp), xmp, True)]
    tifffile.imwrite(
        "scan.tif", deep, extrasamples=[2], iccprofile=icc, resolution=(600, 600), extratags=tags
    )
    Path("frames").mkdir()
    for k in range(3):
        Pillow.fromarray(cat[k : k + 12, :16]).save(f"frames/één {k}.png", icc_profile=icc)
    np.save("cube.npy", cat[:12, :10].reshape(6, 5, 4, 3).astype(np.float64) - 100)
    return cat


def project(cat):
    runs = []

    def run(images, algorithm, options, strength=1.0):
        results = restore([each.task() for each in images], Method(algorithm, options))
        for image, result in zip(images, results, strict=True):
            result = replace(result, internals=small(result.internals))
            details = {"number": len(runs) + 1, "joint": len(images), "strength": strength}
            runs.append(Run(image=image, result=result, **details))
        return runs[-1]

    def experiment(name, picture):
        return edits.set_experiment(Image.opened(name, picture), True)

    holed = edits.generate_mask(experiment("cat.jpg", read_image("cat.jpg")), MaskRecipe(rate=0.4))
    grey = experiment("写真 <b>", Picture(cat[::-1, :, :1] / np.float32(255)))
    grey = edits.generate_mask(grey, MaskRecipe(pattern="blocks", rate=0.2, seed=5))
    turned = edits.damage_like(experiment("turned", Picture(cat[::-1].copy())), holed)
    noisy = edits.set_noise(experiment("noisy", Picture(cat)), NoiseRecipe(level=15, seed=2))
    for algorithm, options in RUNS.items():
        run([holed], algorithm, options)
    for algorithm in FOR_NOISE:
        run([noisy], algorithm, {"rank": 2})
    run([grey], "gd", {**FEW, "format": "cp", "tensor": "natural"})
    run([grey], "ctn", {**FEW, "format": "train"})
    run([holed, turned], "ctn", FEW)
    scratch = np.zeros((32, 40, 1), bool)
    scratch[5:28, 17:19] = True
    scan = edits.set_mask(Image.opened("scan.tif", read_image("scan.tif")), scratch)
    repair = run([scan.edited(sigma="auto")], "tiled", {}, strength=0.75)
    scan = edits.set_mask(edits.apply_run(scan, repair), scratch[:, ::-1].copy())
    images = holed, grey, turned, noisy, scan
    document = Document(images=images, runs=tuple(runs), method=Method("tctn", {"rank": "auto"}))
    save_project(Path("work.ctnproj"), document)
    exported = [each.result.internals and export.arrays(each.result.internals) for each in runs]
    return {"project": described(document), "exported": described(exported)}


def compressed():
    record = {}
    for kind, source in {"picture": "cat.jpg", "folder": "frames", "array": "cube.npy"}.items():
        for format, algorithm in FORMATS.items():
            name = f"{kind}-{format}.npz"
            assert not cli.main(
                f"compress {source} -o {name} --algorithm {algorithm} --rank 2".split()
            )
            content = read_compressed(name)
            np.save(f"{kind}-{format}.npy", content.decomposition.to_array(content.dtype))
            record[name] = described(content)
    return {"compressed": record}


def weights(cat):
    tiled_network.fast_bfloat16 = lambda device: False  # what every processor can repeat
    picture, missing = cat / np.float32(255), ctn_gui.make_mask(cat.shape, 0.5)
    outputs = {"picture": picture, "missing": missing}
    shipped = load_weights("tctn", "")
    names = PretrainedLayers.shapes(4)
    details = {**shipped.details, "rank": 4}
    tctn = {name: shipped.tensors.get(name) for name in names}
    tctn |= {k: v for k, v in PretrainedLayers.random(4, 0).tensors.items() if tctn[k] is None}
    for each in (Weights("tctn", tctn, details), load_weights("tiled", "")):
        tensors = {
            name: part if "covariance" in name else torch.from_numpy(repeating(part.numpy()))
            for name, part in each.tensors.items()
        }
        path = Path(f"{each.kind}.safetensors")
        write_weights(path, replace(each, tensors=tensors), overwrite=False)
    for name, options in {
        "tctn": {"rank": 4, "iterations": 3, "hold_out": 0, "learning_rate": 0.05},
        "tiled": {"effort": "fast"},
    }.items():
        outputs[name] = ctn_gui.restore(
            picture, missing, algorithm=name, weights=f"{name}.safetensors", **options
        )
    np.savez("restored.npz", **outputs)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cat = pictures()
        Path("recorded.json").write_text(json.dumps(project(cat) | compressed()))
        weights(cat)
        with tarfile.open(target, "w:xz") as archive:
            for path in sorted(Path().glob("*.*")):
                archive.add(path)
