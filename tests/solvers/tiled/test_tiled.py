import numpy as np
import pytest
import torch
from skimage import data

import ctn_gui
from ctn_gui.solvers.tiled import solver as tiled
from ctn_gui.solvers.tiled.symmetries import reorient
from ctn_gui.tensor import devices

PHOTO = data.astronaut()[60:188, 160:288]


def psnr(missing=None, photo=PHOTO, **options):
    return ctn_gui.experiment(photo, missing, **options).scores.psnr


@pytest.mark.parametrize(
    ("pattern", "rate"), [("pixels", 0.7), ("channels", 0.8), ("scratches", 0.15), ("text", 0.1)]
)
def test_it_beats_the_classical_baseline(pattern, rate):
    missing = ctn_gui.make_mask(PHOTO.shape, rate, pattern)
    assert psnr(missing, effort="fast") > psnr(missing, algorithm="biharmonic") + 0.3


@pytest.mark.parametrize("photo", [PHOTO, PHOTO[..., 1]], ids=["colour", "grey"])
def test_it_removes_noise_with_or_without_holes(photo):
    assert psnr(None, photo, noise=25, effort="fast") > 29
    assert psnr(ctn_gui.make_mask(photo.shape, 0.5), photo, noise=25, effort="fast") > 26


def test_a_higher_rank_restores_better_up_to_the_limit():
    missing = ctn_gui.make_mask(PHOTO.shape, 0.7)
    one, four, nine = (
        ctn_gui.experiment(PHOTO, missing, rank=rank, effort="fast") for rank in (1, 4, 9)
    )
    assert one.scores.psnr < four.scores.psnr == nine.scores.psnr
    assert nine.rank == 4
    assert "Rank 4 was used" in nine.notices[0]


@pytest.mark.parametrize(
    "damage", [{"missing": ctn_gui.make_mask((300, 300), 0.2, "blocks")}, {"noise": 25}]
)
def test_windows_leave_no_seams(monkeypatch, damage):
    photo = data.astronaut()[:300, :300]
    whole = ctn_gui.experiment(photo, effort="fast", **damage).pixels
    monkeypatch.setattr(tiled, "_CPU_WINDOWS", (160,))
    pieced = ctn_gui.experiment(photo, effort="fast", **damage).pixels
    assert np.abs(whole.astype(int) - pieced).max() <= 3


def test_the_second_pass_gains_by_seeing_the_first(monkeypatch):
    missing = ctn_gui.make_mask(PHOTO.shape, 0.8)
    reviewed, seen = psnr(missing), tiled._restore_reoriented
    monkeypatch.setattr(
        tiled, "_restore_reoriented", lambda *given: seen(*given[:4], None, given[5])
    )
    assert reviewed > psnr(missing) + 0.05


def test_noise_in_a_large_picture_gets_a_light_pass_that_is_nearly_as_good(monkeypatch):
    full = psnr(noise=15, effort="fast")
    monkeypatch.setattr(tiled, "_BALANCED_PIXELS", 1000)
    assert full - 0.4 < psnr(noise=15) < full
    assert psnr(noise=15, effort="best") > full


def test_a_huge_hole_is_filled_smoothly():
    picture = np.linspace(80, 160, 400).astype(np.uint8)[:, None, None].repeat(400, 1).repeat(3, 2)
    missing = np.zeros((400, 400), bool)
    missing[50:350, 50:350] = True
    restored = ctn_gui.restore(picture, missing, effort="fast").astype(int)
    assert np.abs(restored - picture).max() < 25
    assert np.abs(np.diff(restored, axis=1)).max() <= 3


@pytest.mark.parametrize("level", [0, 77, 255])
def test_a_flat_colour_stays_exactly_flat(level):
    flat = np.full((40, 50, 3), level, np.uint8)
    assert np.array_equal(
        ctn_gui.restore(flat, ctn_gui.make_mask(flat.shape, 0.5), effort="fast"), flat
    )


def test_the_best_effort_averages_all_eight_flips_and_rotations(monkeypatch):
    photo, used, restore = PHOTO[:64, :64], [], tiled._restore_reoriented
    missing = ctn_gui.make_mask(photo.shape, 0.7)
    fast = psnr(missing, photo, effort="fast")
    monkeypatch.setattr(
        tiled, "_restore_reoriented", lambda *given: used.append(given[-1]) or restore(*given)
    )
    assert psnr(missing, photo, effort="best") > fast + 0.1
    assert sorted(used) == list(range(8))


@pytest.mark.parametrize("turn", range(8))
def test_a_turn_can_be_undone(turn):
    planes = torch.arange(6).view(1, 1, 2, 3)
    assert torch.equal(reorient(reorient(planes, turn), turn, back=True), planes)


def test_bfloat16_costs_no_visible_quality(monkeypatch):
    scores = []
    for fast in (False, True):
        monkeypatch.setattr(devices, "fast_bfloat16", lambda device, fast=fast: fast)
        scores.append(psnr(None, PHOTO[:64, :64], noise=15, effort="fast"))
    assert scores[0] != scores[1] == pytest.approx(scores[0], abs=0.05)
