"""Keeps every test off the screen. Also made-up models, and ways to read a view of them."""

import ctypes
import gc
import os
import platform
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ctn_gui.core.cores import Cores
from ctn_gui.core.records import Curves
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Raster, Text
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot

os.environ["QT_QPA_PLATFORM"] = "offscreen"


def pytest_configure():
    """Has glibc keep freed memory. Fetching it anew for each tensor takes much of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in {trim_threshold: 512, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the garbage collector from looking through the imported libraries again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


class Seen:
    def __init__(self, snapshot, size=(1000, 600), **choices):
        self.figure = views.draw(snapshot, Choices().changed(**choices), *size, 13)
        self.texts = [mark.text for mark in self.figure.marks if isinstance(mark, Text)]

    def spots(self, start):
        return [spot for spot in self.figure.spots if spot.read(0, 0).startswith(start)]

    def spot(self, start):
        return self.spots(start)[0]

    def read(self, start, row=0, column=0):
        """The numbers shown when the pointer is over this cell of the part so named."""
        spot = self.spot(start)
        point = spot.cell_box(row, column).centre
        assert self.figure.spot_at(point) is spot
        return self.numbers(spot.read(*spot.cell_at(point)).rpartition(": ")[2])

    def matrix(self, start):
        rows, columns = self.spot(start).cells
        return np.array([[self.read(start, r, c)[0] for c in range(columns)] for r in range(rows)])

    def colours(self, start):
        box = self.spot(start).box
        return next(m.colours for m in self.figure.marks if isinstance(m, Raster) and m.box == box)

    @staticmethod
    def numbers(text):
        return [float(n) for n in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text.replace("−", "-"))]


class FloodFill:
    """Stands in for Segment Anything. Its objects are a colour, a bright patch, and everything."""

    def __init__(self):
        self.embeddings = self.prompts = 0

    def get_image_embeddings(self, pixel_values):
        self.embeddings += 1
        return [pixel_values[..., 4::8, 4::8]]

    def __call__(self, image_embeddings, input_points=None, input_boxes=None, **_):
        import torch
        from skimage.segmentation import flood

        self.prompts += 1
        grey = image_embeddings[0][0].mean(0).numpy()
        x, y = input_points[0, 0, 0] if input_boxes is None else input_boxes.view(2, 2).mean(0)
        at = int(y) // 8, int(x) // 8
        bright = (grey > grey.min() + 0.5).astype(np.uint8)
        masks = [np.ones_like(bright), flood(grey, at, tolerance=0.2), flood(bright, at)]
        logits = torch.tensor(np.array(masks, np.float32) * 2 - 1)
        scores = torch.tensor([[[0.1, 0.9, 0.5]]])
        return SimpleNamespace(pred_masks=logits[None, None], iou_scores=scores)


@pytest.fixture
def object_stand_in(monkeypatch):
    from ctn_gui.detectors import object_model, objects

    model = FloodFill()
    monkeypatch.setattr(objects, "load_model", lambda folder, device: model)
    monkeypatch.setattr(object_model, "locate", lambda folder=None: Path())
    return model


@pytest.fixture
def see():
    return Seen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def model(rng):
    def make(format="ring", folded=True, sizes=(6, 9, 3), rank=3, **details):
        sizes = (4,) * 8 + sizes[-1:] if folded else sizes
        shapes = [(size, rank) for size in sizes]
        if format == "tucker":
            shapes = [(sizes[0], 2), (sizes[1], 4), (sizes[2], 3), (2, 4, 3)]
        elif format != "cp":
            bonds = [rank + k % 2 for k in range(len(sizes))]
            bonds[0] = rank if format == "ring" else 1
            shapes = [(bonds[k], size, bonds[(k + 1) % len(sizes)]) for k, size in enumerate(sizes)]
        cores = tuple(rng.normal(0.1, 0.5, shape).astype(np.float32) for shape in shapes)
        return Cores(format=format, cores=cores, folded=folded, **details)

    return make


@pytest.fixture
def moment(rng):
    from ctn_gui.solvers import installed

    installed()  # with their views

    def make(internals=None, shape=(256, 256, 3), algorithm="gd", steps=5, **details):
        picture, pixels = rng.integers(0, 256, (2, *shape), np.uint8)
        step = np.arange(steps, dtype=float)
        curves = Curves(step, step / 10, 1 / (1 + step), 2 / (1 + step), 10 + step, step * np.nan)
        subject = InspectedRun(picture=picture, given=picture, algorithm=algorithm, title=algorithm)
        details = {"pixels": pixels, "curves": curves, **details}
        return Snapshot(subject=subject, internals=internals, **details)

    return make
