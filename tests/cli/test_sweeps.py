import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ctn_gui.engine.study import gamma_sweep
from ctn_gui.engine.study.sweep import split_list

RING = "--algorithm gd --iterations 2"


def runs(result):
    return json.loads(result.out)["runs"]


def test_each_point_of_a_sweep_equals_the_plain_command(ctn, photo):
    swept = runs(ctn("experiment photo.png --json --rank 1,3 --missing 0.2,70%", RING))
    points = [(run["sweep"]["missing"], run["sweep"]["rank"]) for run in swept]
    assert points == [(0.2, 1), (0.2, 3), (0.7, 1), (0.7, 3)]
    (plain,) = runs(ctn("experiment photo.png --json --rank 3 --missing 0.7", RING))
    assert plain["psnr"] == swept[3]["psnr"] and "sweep" not in plain
    assert len({run["psnr"] for run in swept}) == 4


def test_reports_hold_the_printed_scores_and_the_reason_of_a_refusal(ctn, photo):
    command = "experiment photo.png --algorithm gd,biharmonic,tr-svd --rank 1,2 --iterations 2"
    result = ctn(command, "--missing 0.3 --json --report out")
    assert result.status == 1 and "tr-svd, rank 2: " in result.err
    with Path("out/comparison.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["state"] for row in rows] == ["finished"] * 3 + ["declined"] * 2
    assert [float(row["psnr"]) for row in rows[:3]] == [run["psnr"] for run in runs(result)]
    page = Path("out/comparison.html").read_text("utf-8")
    assert "needs every value" in rows[3]["note"] and "needs every value" in page
    assert page.count('<button class="frame">') == 2 + 3
    for name in ("psnr-by-step", "psnr-by-seconds", "psnr-by-sweep", "loss-by-step"):
        assert Image.open(f"out/{name}.png").width > 800 and Path(f"out/{name}.svg").exists()
    assert "already exists" in ctn(command, "--report out").err


def test_the_table_tells_the_rank_asked_for_from_the_rank_reached(ctn, photo):
    assert "Rank asked" not in ctn("experiment photo.png --rank 1,2", RING).out
    table = ctn("experiment photo.png --noise 5 --algorithm tr-svd --rank 2,auto").out
    assert "Rank asked" in table and "auto" in table


def test_saved_pictures_are_named_after_their_values(ctn, photo):
    assert ctn("experiment photo.png --noise 5,10 --rank 1,2 -o out", RING).status == 0
    assert {path.stem for path in Path("out").iterdir()} == {
        f"photo-{what}-noise{level}"
        for what in ("damaged", "gd-rank1", "gd-rank2")
        for level in (5, 10)
    }


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("16,32,64", ["16", "32", "64"]),
        ("100, 100, 3", ["100,100,3"]),
        ("20,20,3,40,40,3 auto", ["20,20,3", "40,40,3", "auto"]),
        ("10,20,30", ["10", "20", "30"]),
    ],
)
def test_three_sizes_ending_in_the_colours_are_one_projection(text, items):
    assert split_list("projection", text) == items


@pytest.fixture
def training(photo):
    """Two other pictures, a broken file, and a larger, recompressed copy of the test picture."""
    Path("train").mkdir()
    for seed in (1, 2):
        blobs = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
        Image.fromarray(blobs).resize((260, 260)).save(f"train/{seed}.png")
    Image.fromarray(photo).resize((400, 300)).save("train/holiday.jpg", quality=70)
    Path("train/broken.png").write_bytes(b"junk")


def test_each_gamma_is_pretrained_without_the_test_picture(ctn, training, monkeypatch):
    seen, pretrain = [], gamma_sweep.pretrain

    def spy(folder, output, settings, report):
        sizes = [Image.open(path).size for path in folder.iterdir()]
        seen.append((settings.gamma, settings.rank, settings.steps, sizes, output))
        return pretrain(folder, output, settings, report)

    monkeypatch.setattr(gamma_sweep, "pretrain", spy)
    result = ctn(
        "experiment photo.png --algorithm tctn --rank 2 --iterations 1 --json",
        "--gamma 0,2 --train train --train-steps 1",
    )
    assert [each[:4] for each in seen] == [(gamma, 2, 1, [(260, 260)] * 2) for gamma in (0, 2)]
    assert "holiday.jpg is a picture that is being scored" in result.err
    assert "broken.png" in result.err and not seen[0][4].exists()
    first, second = runs(result)
    assert second["sweep"] == {"gamma": 2} and first["psnr"] != second["psnr"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--algorithm gd --rank 2,x", "Rank must be"),
        ("--algorithm gd,als --rank 2,100", "als: Rank must be"),
        ("--missing 0.5,50", "from 0 to 0.99"),
        ("--seed 1,x", "whole number"),
        ("--missing ,", "1 to 32 values"),
        ("--algorithm tctn --gamma 0,5", "--train"),
        ("--algorithm gd --gamma 0,5 --train .", "none of the chosen methods"),
        ("--algorithm tctn --gamma 0 --train nowhere", "nowhere"),
        ("--algorithm tctn --gamma 0 --train . mask.png", "apart from those being scored"),
        ("--report table.xlsx", "a report is .csv"),
        ("--report photo.png --overwrite", "would replace an input"),
    ],
)
def test_a_bad_list_is_refused_before_any_run(ctn, photo, flags, cause):
    result = ctn("experiment photo.png", flags)
    assert result.status != 0 and not result.out and cause in result.err.splitlines()[-1]
