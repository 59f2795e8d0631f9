"""The methods for stacks, through the API."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorly
import torch
from scipy.ndimage import gaussian_filter
from skimage import data

from ctn_gui import complete, decompose
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry import tiling
from ctn_gui.core.records import Watcher
from ctn_gui.solvers.stacks.auto import sample
from ctn_gui.solvers.stacks.blocks import BlockTransform
from ctn_gui.solvers.stacks.gaps import Gaps


class Follower(Watcher):
    def __init__(self, frames=0):
        self.frames, self._wanted, self.progress = [], frames, []

    def wants_frame(self, step):
        return len(self.frames) < self._wanted

    def show(self, frame):
        self.frames.append(frame)

    def advance(self, progress, phase):
        self.progress.append(progress)

    def proceed(self):
        return not self._wanted or len(self.frames) < self._wanted

    def finish(self, result):
        self.result = result


def video(side=40, frames=16):
    """A slow pan over a photograph."""
    scene = gaussian_filter(data.camera().astype(np.float32), 1.5)
    crops = [
        scene[100 : 100 + 2 * side : 2, 180 + k : 180 + k + 2 * side : 2] for k in range(frames)
    ]
    return np.stack(crops, axis=2)


def cube(side=36, bands=24):
    """Three materials with jagged spectra."""
    maps = data.astronaut()[60 : 60 + 3 * side : 3, 150 : 150 + 3 * side : 3] / 3
    return (maps @ np.random.default_rng(0).random((3, bands))).astype(np.float32)


def scattered(shape, rate=0.8):
    return np.random.default_rng(1).random(shape) < rate


def psnr(estimate, truth):
    return 10 * np.log10(255**2 / np.square(estimate.astype(float) - truth).mean())


def scored(truth, missing, **options):
    return psnr(complete(np.where(missing, 0, truth), missing, **options), truth)


@pytest.mark.parametrize("shape", [(24, 20, 9), (20, 24, 8), (52, 50, 6)])
def test_tctv_agrees_with_a_plain_transcription(shape):
    truth = video(52)[: shape[0], : shape[1], : shape[2]]
    missing = scattered(shape, 0.7)
    plain_tctv = runpy.run_path(str(Path(__file__).with_name("plain_tctv.py")))["plain_tctv"]
    plain = 255 * plain_tctv(torch.tensor(truth * ~missing / 255), torch.tensor(~missing)).numpy()
    ours = complete(truth, missing, algorithm="t-ctv")
    assert psnr(ours, truth) > psnr(plain, truth) - 0.15
    assert psnr(ours, plain) > psnr(plain, truth) + 12


@pytest.mark.parametrize("make", [video, cube])
def test_auto_is_as_good_as_its_best_part_and_beats_tctv(make):
    truth = make()
    missing = scattered(truth.shape)
    parts = [
        scored(truth, missing, algorithm=name, **options)
        for name, options in (("t-ctv", {}), ("shrinkage", {}), ("shrinkage", {"basis": "learned"}))
    ]
    seen = Follower()
    blend = scored(truth, missing, watcher=seen)
    assert blend > max(parts) - 0.3 and blend > parts[0] + 0.4
    assert seen.result.notices[0].startswith("Chose ")
    assert seen.progress == sorted(seen.progress)


def test_smooth_data_of_exactly_low_rank_comes_back_exactly():
    waves = [np.sin(np.outer(np.linspace(0, 3, n), [1, 2, 5]) + n) for n in (30, 28, 20)]
    truth = np.einsum("ir,jr,kr->ijk", *waves)
    filled = complete(truth, scattered(truth.shape))
    assert np.linalg.norm(filled - truth) < 2e-3 * np.linalg.norm(truth)


def test_a_long_axis_is_transformed_in_stretches_without_loss():
    values = torch.rand(110, 7, 150)
    cut = BlockTransform(values, 12, {}, torch.Generator().manual_seed(0))
    assert torch.allclose(cut.inverse(cut.forward(values)), values, atol=1e-4)
    assert cut.forward(values)[cut.slopes() == 0].square().sum() > 0.7 * values.square().sum()


def test_lost_slices_beat_the_mean_of_their_neighbours():
    truth, missing = video(frames=24), np.zeros((1, 1, 24), bool)
    missing[..., [5, 12, 18]] = True
    between = np.where(missing, (np.roll(truth, 1, 2) + np.roll(truth, -1, 2)) / 2, truth)
    assert scored(truth, missing) > psnr(between, truth) + 1


def test_a_logo_in_every_frame_of_a_colour_video_is_filled_and_nothing_else_changes():
    frames = [data.astronaut()[300:348, 100 + k : 148 + k] for k in range(6)]
    truth, logo = np.stack(frames), np.zeros((1, 48, 48, 1), bool)
    logo[:, 20:26, 16:30] = True
    axes = ("time", "rows", "columns", "colour")
    filled = complete(truth * ~logo, logo, axes=axes)
    assert np.array_equal(filled * ~logo, truth * ~logo)
    assert psnr(filled, truth) > scored(truth, logo, axes=axes, algorithm="smoothing") + 1


@pytest.mark.parametrize("gap", ["entries", "slices", "stripes", "logo"])
def test_held_out_entries_are_shaped_like_the_gaps(gap):
    shape = {"entries": (30, 32, 20), "slices": (1, 1, 20), "stripes": (1, 32, 20)}.get(gap)
    missing = (
        scattered(shape, 0.2) if shape else np.pad(np.ones((4, 4, 1), bool), ((13,), (14,), (0,)))
    )
    full = torch.tensor(missing).expand(30, 32, 20)
    hidden = Gaps(full).among(~full, 0.06, torch.Generator().manual_seed(0))
    assert not (hidden & full).any() and 0.04 < hidden.float().mean() < 0.12
    for axis, length in enumerate(missing.shape):
        assert hidden.diff(dim=axis).any() == (length > 1)


@pytest.mark.parametrize("emits", ["cores", "values"])
def test_the_self_trained_network_learns(emits):
    truth, seen = video(32, 12), Follower()
    options = {"iterations": 30, "emits": emits, "watcher": seen}
    missing = scattered(truth.shape, 0.5)
    learned = scored(truth, missing, algorithm="self-trained", **options)
    curves = seen.result.curves
    held_out = curves.held_out[~np.isnan(curves.held_out)]
    assert held_out.min() < 0.85 * held_out[0] and curves.loss[-8:].mean() < curves.loss[1:9].mean()
    assert learned > scored(truth, missing, algorithm="smoothing") + 1
    assert (seen.result.internals is not None) == (emits == "cores")


@pytest.mark.parametrize("make", [video, cube])
def test_denoising_uses_the_neighbouring_slices(make):
    truth, seen = make(), Follower()
    noisy = truth + np.random.default_rng(0).normal(0, 20, truth.shape).astype(np.float32)
    alone = psnr(complete(noisy, sigma=20, algorithm="tiled", effort="fast"), truth)
    assert alone > psnr(noisy, truth) + 3
    assert psnr(complete(noisy, sigma="auto", watcher=seen), truth) > alone + 2
    assert seen.result.sigma == pytest.approx(20, rel=0.06)


def test_a_clean_stack_is_all_but_unchanged_under_sigma_auto():
    truth = video().round().astype(np.uint8)
    assert np.abs(complete(truth, sigma="auto").astype(int) - truth).max() <= 1


def test_noise_clipped_at_black_leaves_black():
    truth = np.pad(video(24, 12), ((24, 0), (0, 0), (0, 0)))
    noisy = (truth + np.random.default_rng(0).normal(0, 25, truth.shape)).clip(0, 255)
    assert complete(noisy.round().astype(np.uint8), sigma=25)[:16].mean() < 3


@pytest.mark.parametrize("name", ["t-ctv", "shrinkage", "smoothing"])
def test_an_offset_and_a_scale_change_nothing(name):
    truth = video(24, 8).astype(np.float64)
    missing = scattered(truth.shape, 0.5)
    moved = complete(1e-3 * truth + 5, missing, algorithm=name)
    assert psnr((moved - 5) * 1e3, truth) > scored(truth, missing, algorithm=name) - 0.5


def test_a_large_stack_goes_in_blocks_and_is_first_filled_whole(monkeypatch):
    truth = video(48, 20)
    missing = scattered(truth.shape, 0.5)
    missing[..., 8:] &= np.arange(48)[:, None, None] < 40
    whole = scored(truth, missing, effort="fast")
    monkeypatch.setattr(tiling, "MOST_VALUES", 15_000)
    assert len(tiling.stack_tiles(truth.shape, ("rows", "columns", "time"), missing, 8)) >= 4
    assert scored(truth, missing, effort="fast") > whole - 1
    assert scored(truth, missing, effort="fast", watcher=Follower(frames=1)) > 25


def test_blocks_cover_what_is_wanted_and_keep_the_bands_together():
    wanted = np.zeros((2000, 1500, 1), bool)
    wanted[900:1200, 100:500] = True
    covered = np.zeros(wanted.shape[:2], bool)
    for tile in tiling.stack_tiles((2000, 1500, 200), ("rows", "columns", "bands"), wanted, 32):
        block = tile.outer
        assert block[2] == slice(0, 200) and covered[block[:2]].size * 200 <= tiling.MOST_VALUES
        covered[block[:2]] = True
    assert covered[900:1200, 100:500].all() and covered.mean() < 0.06


def test_a_block_without_any_observed_value_looks_further(monkeypatch):
    monkeypatch.setattr(tiling, "MOST_VALUES", 4000)
    truth, missing = np.full((12, 12, 200), 7.0), np.zeros((1, 1, 200), bool)
    missing[..., 40:160] = True
    assert np.allclose(complete(truth * ~missing, missing, algorithm="smoothing"), 7)


@pytest.mark.parametrize("shape", [(2, 2), (1, 9, 4), (5, 1, 1), (3, 3, 3, 3, 3), (40, 3)])
@pytest.mark.parametrize("name", ["auto", "t-ctv", "self-trained", "tiled", "motion"])
def test_odd_shapes_give_finite_values(name, shape):
    truth = np.random.default_rng(0).random(shape)
    truth.flat[1::3] = np.nan
    options = {"iterations": 2} if name == "self-trained" else {}
    assert np.abs(complete(truth, sigma=5, algorithm=name, **options) - 0.5).max() < 3


@pytest.mark.parametrize("shape", [(30, 24), (14, 12, 10), (8, 7, 6, 5)])
def test_ctn_has_a_network_for_each_mode_and_they_carry_the_tensor(shape):
    rng = np.random.default_rng(0)
    truth = 500 * tensorly.cp_to_tensor((None, [rng.random((side, 2)) for side in shape]))
    missing = scattered(shape, 0.4)
    cores = decompose(truth * ~missing, missing, algorithm="ctn", rank=3, iterations=300)
    assert np.square(cores.to_array() - truth)[missing].mean() < 0.02 * truth.var()
    assert len(cores.learned["first_initial"]) == len(shape)
    for number, core in enumerate(cores.cores, 1):
        main = cores.learned[f"main_core_{number}"]
        start = cores.learned[f"start_core_{number}"]
        assert np.linalg.norm(core - main) < 0.5 * np.linalg.norm(core - start)


def test_methods_without_cores_for_the_whole_do_not_decompose():
    with pytest.raises(InputError, match="gives no cores"):
        decompose(video(), algorithm="t-ctv")


CLIP_AXES = ("time", "rows", "columns", "colour")


def pan(speed, frames=12, top=300):
    """A colour clip whose camera moves right, with a logo."""
    scene = data.astronaut()[top : top + 64]
    truth = np.stack([scene[:, 60 + speed * k : 140 + speed * k] for k in range(frames)])
    logo = np.zeros((1, 64, 80, 1), bool)
    logo[:, 24:40, 34:46] = True
    return truth, logo


def test_motion_takes_hidden_pixels_from_other_frames_and_auto_chooses_it():
    (truth, logo), seen = pan(2), Follower()
    alone = scored(truth, logo, axes=CLIP_AXES, algorithm="tiled", effort="fast")
    assert scored(truth, logo, axes=CLIP_AXES, algorithm="motion") > alone + 10
    assert scored(truth, logo, axes=CLIP_AXES, effort="fast", watcher=seen) > alone + 9
    assert seen.result.blend["motion"] > 0.8


def test_what_is_never_seen_does_not_flicker():
    truth, logo = pan(0)
    noisy = (truth + np.random.default_rng(0).normal(0, 3, truth.shape)).clip(0, 255)

    def flicker(**options):
        filled = complete(noisy.astype(np.uint8), logo, axes=CLIP_AXES, **options)
        return np.diff(filled[:, logo[0, ..., 0]].astype(float), axis=0).std()

    assert flicker(algorithm="motion") < 0.5 * flicker(algorithm="tiled", effort="fast")


def test_motion_takes_nothing_across_a_cut():
    (first, logo), (second, _) = pan(2, 6), pan(2, 6, top=60)
    apart = [complete(each, logo, axes=CLIP_AXES, algorithm="motion") for each in (first, second)]
    truth = np.concatenate([first, second])
    together = scored(truth, logo, axes=CLIP_AXES, algorithm="motion")
    assert together > psnr(np.concatenate(apart), truth) - 0.5


def test_motion_moves_the_neighbours_into_a_lost_frame():
    truth, lost = pan(2, 7)[0], (np.arange(7) == 3).reshape(7, 1, 1, 1)
    between = truth.astype(float)
    between[3] = between[[2, 4]].mean(0)
    assert scored(truth, lost, axes=CLIP_AXES, algorithm="motion") > psnr(between, truth) + 5


def test_a_contest_on_a_sample_runs_only_the_winners_on_the_whole(monkeypatch):
    truth, seen = cube(48), Follower()
    missing = scattered(truth.shape, 0.7)
    best = scored(truth, missing, algorithm="shrinkage", basis="learned")
    monkeypatch.setattr(sample, "SAMPLE_VALUES", 12_000)
    assert scored(truth, missing, watcher=seen) > best - 0.2
    assert "t-CTV" in [each.label for each in seen.result.curves.stretches]
    assert "finishing t-CTV" not in [each.label for each in seen.result.curves.stretches]


def test_all_blocks_share_one_contest(monkeypatch):
    truth, seen = video(48, 20), Follower()
    monkeypatch.setattr(tiling, "MOST_VALUES", 15_000)
    scored(truth, scattered(truth.shape, 0.5), effort="fast", watcher=seen)
    labels = [each.label for each in seen.result.curves.stretches]
    assert labels.count("smoothing") == 1 and labels.count("block shrinkage") >= 5
    assert seen.progress == sorted(seen.progress)


def test_a_given_blend_is_the_mean_of_its_methods():
    truth = video(24, 8)
    missing = scattered(truth.shape, 0.5)
    first, second = (complete(truth, missing, algorithm=name) for name in ("shrinkage", "t-ctv"))
    blended = complete(truth, missing, blend="3 shrinkage + t-ctv")
    assert np.allclose(blended, 0.75 * first + 0.25 * second, atol=0.01)
    with pytest.raises(InputError, match="Its methods can be motion, "):
        complete(truth, missing, blend="half of each")
