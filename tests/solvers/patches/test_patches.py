"""Patch CTN and its control: the patches, what the methods restore, and their options."""

import numpy as np
import pytest
import torch
from skimage import data

import ctn_gui
from ctn_gui.core.damage.noise_level import Noise, measure_bands
from ctn_gui.core.data.data import Data
from ctn_gui.core.records import UNFINISHED, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.engine.training.pretrain import Pretraining, pretrain
from ctn_gui.io.weights import load_weights
from ctn_gui.solvers.patches import examples, interpolation, patches, picture
from ctn_gui.solvers.patches.networks import PatchNetworks
from ctn_gui.tensor.work import completed

PHOTO = np.ascontiguousarray(data.astronaut()[40:232:3, 130:322:3])
RNG = np.random.default_rng(0)
CHANNELS, PIXELS = RNG.random(PHOTO.shape) < 0.8, RNG.random(PHOTO.shape[:2]) < 0.6


def psnr(missing=None, photo=PHOTO, algorithm="patch-ctn", **options):
    return ctn_gui.experiment(photo, missing, algorithm=algorithm, **options).scores.psnr


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 9, 1), (21, 18, 3)])
@pytest.mark.parametrize(
    ("size", "stride", "shift"), [(4, 1, (0, 0)), (4, 4, (3, 1)), (8, 3, (1, 2))]
)
def test_unchanged_patches_blend_back_to_the_picture(monkeypatch, shape, size, stride, shift):
    monkeypatch.setattr(patches, "ring_patches", lambda given: given)
    monkeypatch.setattr(patches, "_CPU_VALUES", 2000)
    values = torch.rand(shape, generator=torch.Generator().manual_seed(0))

    def unchanged(contexts):
        return patches.without_margin(contexts.values)

    work = patches.blended(unchanged, values, torch.full((1, 1), 0.1), size, stride, shift)
    assert torch.allclose(completed(work), values, atol=1e-5)


def test_training_and_passes_cut_the_same_contexts():
    values = torch.rand(9, 7, 3, generator=torch.Generator().manual_seed(0))
    grid = patches.context_grid(values, 4, 1)
    rows, columns = torch.cartesian_prod(torch.arange(-3, 9), torch.arange(-3, 7)).T
    assert torch.allclose(patches.contexts_at(values, rows, columns, 4), grid.flatten(0, 1))


def test_simulated_noise_has_the_bands_that_were_asked_for():
    bands = torch.tensor([1.0, 2, 4, 0.5, 1, 3])
    noise = examples.noise_field(bands, 256, torch.Generator().manual_seed(0))
    measured = np.square(measure_bands(patches.in_own_colours(noise).numpy())).mean((0, 1)) ** 0.5
    assert measured == pytest.approx(bands.numpy(), rel=0.06)


def test_the_smooth_fill_continues_a_ramp_and_keeps_what_is_known():
    ramp = torch.arange(24.0)[:, None, None].expand(24, 24, 3) / 24
    known = torch.ones(24, 24, 1, dtype=torch.bool)
    known[9:14, 9:14] = False
    assert torch.allclose(interpolation.smoothed(ramp * known, known, steps=40), ramp, atol=1e-3)


def test_sharing_beats_the_control_under_noise():
    shared, alone = psnr(noise=25, iterations=400), psnr(noise=25, algorithm="patch-gd", stride=2)
    assert shared > alone + 0.3 and alone > 24  # the noisy picture has 20.5 dB


def test_training_beats_the_rough_fill_and_both_errors_fall():
    class Start(Watcher):
        wants_psnr = True

    result = ctn_gui.experiment(
        PHOTO, CHANNELS, algorithm="patch-ctn", watcher=Start(), iterations=200, hold_out=0.15
    )
    held_out = result.curves.held_out[~np.isnan(result.curves.held_out)]
    assert result.scores.psnr > result.curves.psnr[0] + 0.7
    assert held_out[-1] < held_out[0] and result.curves.loss[-1] < 0.5 * result.curves.loss[1]
    assert np.array_equal(result.pixels[~CHANNELS], PHOTO[~CHANNELS])


@pytest.mark.parametrize("photo", [PHOTO, PHOTO[..., 1]], ids=["colour", "grey"])
def test_pretrained_networks_restore_without_a_step(photo):
    start = {"photo": photo, "pretrained": True, "iterations": 0}
    assert psnr(noise=25, **start) > psnr(noise=25, photo=photo, iterations=20) + 1
    assert psnr(PIXELS, **start) > psnr(PIXELS, photo=photo, algorithm="biharmonic")
    assert psnr(PIXELS, noise=25, **start) > psnr(PIXELS, noise=25, photo=photo, iterations=5)


def test_pretrained_networks_treat_grey_as_three_equal_channels():
    weights, level = load_weights("patch-ctn", ""), torch.tensor(0.05)
    grey, places = (
        torch.rand(12, 12, 1, generator=torch.Generator().manual_seed(0)),
        torch.arange(5),
    )
    one, three = (
        patches.restored_patches(
            PatchNetworks.from_weights(weights, count).cores,
            patches.contexts_at(grey.repeat(1, 1, count), places, places, 4),
            level,
        )
        for count in (1, 3)
    )
    assert torch.allclose(one[:, 0] * 3**0.5, three[:, 0], atol=1e-5)


def test_noise_that_was_cut_off_at_black_leaves_black():
    result = ctn_gui.experiment(
        np.zeros((48, 48, 3), np.uint8),
        noise=30,
        algorithm="patch-ctn",
        pretrained=True,
        iterations=0,
    )
    assert result.pixels.mean() < 3  # the noisy picture's mean is 12


def test_training_does_not_overshoot_where_noise_was_cut_off():
    night = np.where(np.arange(64)[:, None, None] < 40, 0, PHOTO).astype(np.uint8)
    start, tuned = (psnr(None, night, noise=30, pretrained=True, iterations=n) for n in (0, 100))
    assert tuned > start - 0.1


def test_a_tuning_that_makes_holes_worse_is_undone():
    options = {"algorithm": "patch-ctn", "pretrained": True, "learning_rate": 0.3}
    start, wrecked = (ctn_gui.experiment(PHOTO, PIXELS, iterations=n, **options) for n in (0, 12))
    assert wrecked.scores.psnr == pytest.approx(start.scores.psnr, abs=0.02)
    assert "pretrained weights were kept" in wrecked.notices[0]


def test_a_flat_area_without_measured_noise_stays_flat(bench):
    values = torch.tensor(PHOTO / 255).float()
    values[:32] = 0.5
    cells = np.repeat(np.float32([0, 0, 0.05, 0.05]), 24).reshape(4, 4, 6)
    problem = bench.problem(values, noise=Noise(cells[3, 3], cells, may_be_clipped=False))
    solver = bench.solver("patch-ctn", iterations=10, stride=4)
    restored = bench.fit(solver, problem).kept[0].model.reconstruct()
    assert restored.isfinite().all() and (restored[:24] - 0.5).abs().max() < 0.01


def test_pictures_of_any_size_share_one_set_of_networks():
    photos = PHOTO, PHOTO[:31, :50], PHOTO[:40, :20, :1]
    tasks = [Task("a", Data(photos[0]), PIXELS[..., None])]
    tasks += [Task("b", Data(photo), sigma=10.0) for photo in photos[1:]]
    results = engine.run(tasks, Method("patch-ctn", {"iterations": 5}))
    first, second, grey = (result.internals.learned["first"] for result in results)
    assert np.array_equal(first, second) and grey.shape == (48, 64)
    assert [result.pixels.shape for result in results] == [photo.shape for photo in photos]


def test_windows_leave_no_seam(monkeypatch):
    options = {"algorithm": "patch-ctn", "pretrained": True, "iterations": 0, "noise": 25}
    whole = ctn_gui.experiment(PHOTO, hold_out=0, **options).pixels
    monkeypatch.setattr(picture, "_WINDOW", 32)
    in_windows = ctn_gui.experiment(PHOTO, hold_out=0, **options).pixels
    assert np.abs(whole.astype(int) - in_windows).max() <= 1


def test_a_stop_keeps_a_whole_picture():
    class Stop(Watcher):
        def wants_frame(self, step):
            self.step = step
            return False

        def proceed(self):
            return self.step < 30

    result = ctn_gui.experiment(PHOTO, PIXELS, algorithm="patch-ctn", watcher=Stop())
    assert result.iterations == 30 and result.scores.psnr > 20 and UNFINISHED not in result.notices


@pytest.mark.parametrize(("size", "modes"), [(2, 2), (16, 5)])
def test_the_basic_options_shape_the_networks(size, modes):
    options = {"patch_size": size, "rank": 3, "width": 5, "iterations": 2}
    cores = ctn_gui.experiment(PHOTO[:20], noise=9, algorithm="patch-ctn", **options).internals
    assert cores.shape == (*[4] * (modes - 1), 3) and cores.rank == 3
    assert cores.learned["first"].shape == (5 * modes, 3 * (size + 4) ** 2)
    with pytest.raises(ctn_gui.InputError, match="Patch size must be one of 2, 4, 8, 16, not 6"):
        psnr(noise=9, patch_size=6)


def test_own_weights_bring_their_sizes(tmp_path):
    ctn_gui.write_image(tmp_path / "photo.png", Data(PHOTO))
    settings = Pretraining(algorithm="patch-ctn", steps=2, patch_size=8, patch_rank=2, width=6)
    pretrain(tmp_path, file := tmp_path / "own.safetensors", settings)
    options = {"algorithm": "patch-ctn", "weights": str(file), "iterations": 0, "noise": 9}
    plain, overruled = (
        ctn_gui.experiment(PHOTO[:16], **options, **more) for more in ({}, {"rank": 7})
    )
    assert plain.internals.shape == (4, 4, 4, 3) and plain.rank == 2 and not plain.notices
    assert overruled.notices == ("The pretrained weights have patch size 8, rank 2 and width 6.",)
    with pytest.raises(ctn_gui.InputError, match="give the same to go on"):
        pretrain(tmp_path, tmp_path / "more", Pretraining(algorithm="patch-ctn", start=str(file)))
