"""What a result says of its run: the candidates' stretches, the steps and the parameters."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

import ctn_gui
from ctn_gui import nn
from ctn_gui.core.geometry import tiling
from ctn_gui.core.records import Watcher


class Recorder(Watcher):
    def __init__(self):
        self.frames = []

    def wants_frame(self, step):
        return True

    def show(self, frame):
        self.frames.append(frame)

    def finish(self, result):
        self.result = result


@pytest.mark.parametrize("in_blocks", [False, True])
def test_auto_names_each_candidates_steps_and_counts_them_all(in_blocks, monkeypatch):
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.random((48, 48, 8)), 2)
    if in_blocks:
        monkeypatch.setattr(tiling, "MOST_VALUES", 12_000)
    damaged = np.where(rng.random(truth.shape) < 0.5, np.nan, truth)
    ctn_gui.complete(damaged, effort="fast", watcher=(watcher := Recorder()))
    curves = watcher.result.curves
    labels = [each.label for each in curves.stretches]
    assert labels[:3] == ["rough fill", "smoothing", "block shrinkage"]
    assert labels.count("rough fill") == 1  # one contest serves all the blocks
    assert (labels.count("block shrinkage") > 2) == in_blocks
    assert watcher.result.iterations == curves.step[-1] == watcher.result.kept_step
    assert all(frame.step == frame.curves.step[-1] for frame in watcher.frames)
    begun = next(frame for frame in watcher.frames if frame.phase == "Trying block shrinkage")
    assert curves.stretches[2].algorithm == "shrinkage"
    assert begun.step <= curves.stretches[2].start <= begun.step + 1


def test_the_networks_parameters_are_counted_apart_from_the_cores():
    picture = data.astronaut()[:256, :256]
    missing = ctn_gui.make_mask(picture.shape, 0.5)
    gd, ctn = (
        ctn_gui.experiment(picture, missing, algorithm=name, rank=2, iterations=1)
        for name in ("gd", "ctn")
    )
    assert gd.parameters == ctn.parameters == (8 * 4 + 3) * 2**2 and not gd.network_parameters
    plain = nn.CTN((4,) * 8 + (3,), rank=2)
    assert ctn.network_parameters == sum(each.numel() for each in plain.parameters())


def test_every_ring_of_a_patch_methods_last_pass_counts():
    picture = data.astronaut()[:32, :32]
    options = {"rank": 2, "iterations": 1, "patch_size": 8, "stride": 8}
    gd, ctn = (
        ctn_gui.experiment(picture, noise=10, algorithm=name, **options)
        for name in ("patch-gd", "patch-ctn")
    )
    rings, rest = divmod(ctn.parameters, (3 * 4 + 3) * 2**2)
    assert 4 * 4 <= rings <= 5 * 5 and not rest and gd.parameters == ctn.parameters
    assert ctn.network_parameters > 1000 and not gd.network_parameters
