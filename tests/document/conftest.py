"""Random documents, and a comparison that looks at every field of one."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import from_unit
from ctn_gui.core.metrics import Scores
from ctn_gui.core.records import Curves, Result, StopReason, Stretch
from ctn_gui.core.task import Method
from ctn_gui.document.edits.damage import set_experiment, set_noise
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.model.document import Document, Image, Run


def _image(rng):
    dtype = rng.choice(["uint8", "uint16", "float32"])
    size = rng.integers(1, 20, 2)
    pixels = from_unit(rng.random((*size, rng.choice([1, 3]))), dtype)
    if dtype == "float32":
        pixels[0, 0] = rng.choice([np.nan, np.inf, -3])
    maybe = lambda value: value if rng.random() < 0.5 else None  # noqa: E731
    picture = Data(
        pixels,
        alpha=maybe(from_unit(rng.random(size), dtype)),
        icc=maybe(rng.bytes(40)),
        exif=maybe(rng.bytes(9)),
        dpi=maybe((300.0, 72.5)),
        notices=("<b>é</b>",) * rng.integers(3),
        origin={"losses": ["one"], "depth": 4, "tables": {"0": [1, 2]}},
    )
    image = Image.opened(str(rng.choice(["a.png", "写真 & <i>.JPG", "=1+1\n"])), picture)
    if rng.random() < 0.5:
        return image.edited(sigma=maybe("auto") or 12.5)
    recipe = MaskRecipe(pattern=str(rng.choice(["pixels", "channels", "blocks"])), rate=0.3)
    image = generate_mask(set_experiment(image, True), recipe)
    return set_noise(image, maybe(NoiseRecipe(unit="snr", level=20, seed=3)))


def _run(rng, image, number):
    floats = lambda *shape: rng.random(shape, np.float32)  # noqa: E731
    curves = rng.random((6, rng.integers(5)))
    curves[curves < 0.3] = np.nan
    internals = Cores(
        format="ring",
        cores=(floats(2, 4, 2), floats(2, 3, 2)),
        origin=(0, 224),
        learned={"first_initial": floats(9, 2).astype(np.float16), "filters": floats(2, 2)},
    )
    result = Result(
        name=image.name,
        method=Method("ctn", {"rank": "auto", "decay": False, "seed": 1, "beta1": 0.5}),
        pixels=from_unit(rng.random(image.shape), image.input.dtype),
        scores=Scores(np.inf, np.float64(0.25), np.nan) if image.experiment else None,
        held_out=rng.choice([None, 0.01]),
        curves=Curves(*curves, stretches=(Stretch("t-CTV", "t-ctv"),) if len(curves[0]) else ()),
        iterations=np.int64(7),
        seconds=1,
        stop=list(StopReason)[rng.integers(len(StopReason))],
        rank=rng.choice([None, 8]),
        parameters=None,
        network_parameters=rng.choice([None, 7000]),
        sigma=rng.uniform(0, 30),
        device="CPU, 1 thread",
        internals=internals if rng.random() < 0.5 else None,
    )
    return Run(image=image, result=result, number=number, strength=float(rng.choice([1, 0.35])))


@pytest.fixture
def random_document():
    def make(seed, runs=4):
        rng = np.random.default_rng(seed)
        images = [_image(rng) for _ in range(rng.integers(1, 4))]
        made = [_run(rng, images[rng.integers(len(images))], 1 + n) for n in range(runs)]
        return Document(images=tuple(images), runs=tuple(made), method=Method("gd", {"rank": 3}))

    return make


@pytest.fixture
def assert_same():
    def compare(ours, theirs):
        if is_dataclass(ours):
            assert type(ours) is type(theirs)
            for field in fields(ours):
                compare(getattr(ours, field.name), getattr(theirs, field.name))
        elif isinstance(ours, np.ndarray):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        elif isinstance(ours, tuple):
            assert isinstance(theirs, tuple)
            for pair in zip(ours, theirs, strict=True):
                compare(*pair)
        elif isinstance(ours, Mapping):
            assert repr(ours) == repr(theirs)  # which tells 1 from 1.0 and True
        else:
            np.testing.assert_equal(ours, theirs)

    return compare
