import json
from pathlib import Path

import numpy as np
import pytest
import tensorly
from PIL import Image

from ctn_gui.core.geometry.folding import unfold


def saved(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_ctn_saves_every_view_and_its_weights(ctn, photo):
    options = "photo.png --algorithm ctn --missing 0.5 --rank 3 --iterations 10 --json"
    options += " --network-rate 1e-4"
    done = ctn("inspect", options, "--pixel 3,4 -o views")
    assert done.status == 0
    layers = {f"first-layer{kind}.png" for kind in ("", "-weights", "-change", "-units")}
    others = {"cores.png", "main-and-bias.png", "pixel.png", "folding.png", "overview.png"}
    assert saved("views") == {*layers, *others, "network.png", "layers.png", "weights.npz"}
    assert all(Image.open(f"views/{name}").width == 1600 for name in layers | others)
    with np.load("views/weights.npz") as weights:
        now, before = weights["first_layer"], weights["first_layer_initial"]
        cores = [weights[f"core_{k}"] for k in range(1, 10)]
    assert now.shape == before.shape == (9, 16, 128, 128, 3)
    assert now.dtype == before.dtype == np.float32
    assert 0 < np.abs(now - before).max() < 10 * 3e-4  # ten steps of Adam, of about 1e-4 each

    scores = json.loads(ctn("experiment", options, "-o results").out)["runs"][0]
    assert json.loads(done.out)["runs"][0]["psnr"] == pytest.approx(scores["psnr"])
    missing = np.array(Image.open("results/photo-mask.png").convert("L")) > 0
    ring = 255 * unfold(tensorly.tr_to_tensor(cores))[:36, :48].clip(0, 1)
    assert np.abs(ring - np.array(Image.open("results/photo-ctn.png")))[missing].max() < 0.51


def test_each_method_gets_the_views_that_it_has(ctn, photo):
    done = ctn(
        "inspect photo.png --algorithm tiled,biharmonic --effort fast --missing 0.3 -o views"
    )
    assert done.status == 0
    assert saved("views/biharmonic") == {"folding.png", "overview.png"}
    assert "not a tensor method" in done.err
    assert {"first-layer.png", "cores.png", "pixel.png"} < saved("views/tiled")
    with np.load("views/tiled/weights.npz") as weights:
        assert weights["filters"].shape[:2] == (len(weights["responses"]), 9)


def test_a_replay_has_a_frame_for_each_early_step_and_the_result(ctn, photo):
    assert ctn("inspect photo.png --algorithm gd --rank 2 --iterations 3 --replay -o .").status == 0
    assert Image.open("replay.gif").n_frames == 5


def test_a_pixel_chooses_the_tile_of_the_views_and_the_weights(ctn, rng):
    Image.fromarray(rng.integers(0, 256, (20, 700, 3), np.uint8)).save("wide.png")
    options = "--algorithm gd --rank 2 --iterations 1 --missing 0.5 --figure-format svg"
    assert ctn("inspect wide.png", options, "--pixel 5,690 -o views").status == 0
    with np.load("views/weights.npz") as weights:
        assert tuple(weights["origin"]) == (0, 444)
    assert "Columns 444 to 699" in Path("views/cores.svg").read_text("utf-8")


def test_nothing_is_replaced_unasked(ctn, photo):
    Path("cores.png").write_text("mine")
    before = saved(".")
    done = ctn("inspect photo.png --algorithm gd --iterations 1 -o .")
    assert done.status == 1 and "cores.png already exists" in done.err
    assert saved(".") == before and Path("cores.png").read_text() == "mine"
    Path("photo.png").rename("pixel.png")
    assert "would replace an input" in ctn("inspect pixel.png -o . --overwrite").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent.png", "absent.png"),
        ("photo.png --pixel 36,0", "outside the picture"),
        ("photo.png --pixel 3", "a row and a column"),
        ("photo.png --core 0", "Core must be"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(ctn, photo, words, cause):
    done = ctn("inspect", words, "-o views")
    assert done.status and cause in done.err and done.err.count("\n") == 1
    assert not Path("views").exists()
