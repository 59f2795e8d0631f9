import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ctn_gui.engine.run import driver as engine
from ctn_gui.solvers import installed

KEYS = ["image", "algorithm", "rank", "psnr", "rse", "ssim", "iterations", "seconds"]
KEYS += ["parameters", "network_parameters", "settings"]
RING = "--algorithm gd --rank 2 --iterations 2"


@pytest.fixture
def calls(monkeypatch):
    """The tasks and method of each run of the engine."""
    seen, restore = [], engine.run

    def spy(tasks, method, watcher):
        seen.append((list(tasks), method))
        return restore(tasks, method, watcher)

    monkeypatch.setattr(engine, "run", spy)
    return seen


def runs(result):
    return json.loads(result.out, parse_constant=pytest.fail)["runs"]


def test_each_flag_goes_to_the_algorithms_that_have_it(ctn, photo, calls):
    result = ctn("experiment photo.png --algorithm gd,biharmonic --rank 3 --iterations 4 --json")
    ring, baseline = runs(result)
    assert result.status == 0 and not result.err
    assert list(ring) == KEYS == list(baseline)
    assert [ring[key] for key in KEYS[:3]] == ["photo.png", "gd", 3] and ring["iterations"] == 4
    assert baseline["rank"] is None and baseline["seconds"] > 0
    assert calls[0][0][0] is calls[1][0][0]


def test_a_flag_that_no_algorithm_has_is_pointed_out(ctn, photo):
    result = ctn("experiment photo.png --algorithm biharmonic --rank 3")
    assert result.status == 0 and "--rank does not apply" in result.err


@pytest.mark.parametrize(
    ("flags", "share", "planes", "sigma"),
    [
        ("", 0.9, 1, 0),
        ("--noise 25", None, None, 25),
        ("--missing 0.5 --per-channel --noise 10", 0.5, 3, 10),
        ("--snr 20", None, None, 13.3),
        ("--pattern stripes --size 2 --missing 0.3", 0.3, 1, 0),
        ("--mask mask.png --invert-mask --noise 9 --sigma 4", 0.986, 1, 4),
    ],
)
def test_the_damage_is_what_the_flags_say(ctn, photo, calls, flags, share, planes, sigma):
    assert ctn("experiment photo.png", RING, flags).status == 0
    (task,), _ = calls[0]
    assert task.sigma == pytest.approx(sigma, abs=0.2)
    if share is None:
        assert task.missing is None
    else:
        assert task.missing.mean() == pytest.approx(share, abs=0.02)
        assert task.missing.shape[2] == planes


def test_the_seed_sets_damage_and_solver(ctn, photo, calls):
    scores = [
        runs(ctn("experiment photo.png --json", RING, f"--seed {seed}"))[0]["psnr"]
        for seed in (7, 7, 8)
    ]
    assert scores[0] == scores[1] != scores[2]
    assert not np.array_equal(calls[0][0][0].missing, calls[2][0][0].missing)
    assert calls[2][1].options["seed"] == 8


def test_flags_override_the_paper_preset(ctn, photo, calls):
    assert ctn("experiment photo.png --paper", RING).status == 0
    assert calls[0][1].options == {**installed()["gd"].paper_settings, "rank": 2, "iterations": 2}
    assert len(calls[0][1].options) > 2


def test_a_perfect_or_undefined_score_is_null(ctn):
    Image.new("L", (5, 5)).save("black.png")
    (run,) = runs(ctn("experiment black.png --missing 0.2 --algorithm biharmonic --json"))
    assert (run["psnr"], run["ssim"], run["rse"]) == (None, None, 0)


def test_a_joint_run_goes_on_past_a_bad_file(ctn, photo, calls):
    Path("mask.png").write_bytes(b"junk")
    Image.fromarray(photo).save("[red]other.png")
    result = ctn("experiment . --joint", RING)
    assert result.status == 1 and len(result.err.splitlines()) == 1
    assert [len(tasks) for tasks, _ in calls] == [2]
    assert "[red]other.png" in result.out and "Mean of 2" in result.out


def test_saved_pictures_match_the_score_and_can_be_repaired_again(ctn, photo):
    command = "experiment photo.png --missing 0.3 --per-channel --algorithm biharmonic -o out"
    (run,) = runs(ctn(command, "--json"))
    saved = np.asarray(Image.open("out/photo-biharmonic.png"), float)
    assert run["psnr"] == pytest.approx(
        10 * np.log10(255**2 / np.mean((saved - photo) ** 2)), abs=1e-3
    )
    ctn(
        "restore out/photo-damaged.png --mask out/photo-mask.png",
        "--algorithm biharmonic -o again.png",
    )
    assert np.array_equal(Image.open("again.png"), saved)
    assert "already exists" in ctn(command).err
    assert ctn(command, "--overwrite").status == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--missing 90", "from 0 to 0.99"),
        ("--noise 5 --snr 5", "not allowed"),
        ("--mask mask.png --missing 0.5", "--mask goes with none"),
        ("--seed -1", "Seed must be"),
    ],
)
def test_bad_flags_get_one_line(ctn, photo, flags, cause):
    result = ctn("experiment photo.png --json", flags)
    assert result.status != 0 and not result.out
    assert len(result.err.splitlines()) == 1 and cause in result.err
