"""A study that is repeated with several seeds."""

import json
import statistics

import pytest
from PIL import Image
from skimage import data

from ctn_gui.cli import main


def test_seeds_repeat_single_runs_and_give_their_mean_and_spread(tmp_path, capsys):
    Image.fromarray(data.astronaut()[:48, 200:248]).save(photo := tmp_path / "photo.png")

    def study(*flags):
        words = ["experiment", str(photo), "--algorithm", "als,biharmonic", "--iterations", "2"]
        assert main([*words, "--missing", "0.5", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    repeated = study("--seed", "1,2", "--rank", "2,3", "--report", str(tmp_path / "plot.svg"))
    singles = [study("--seed", seed, "--rank", "2")["runs"] for seed in "12"]
    means = {(each["algorithm"], each["rank"]): each for each in repeated["means"]}
    assert len(repeated["runs"]) == 6 and len(means) == 3
    for index, key in enumerate([("als", 2), ("biharmonic", None)]):
        scores = [runs[index]["psnr"] for runs in singles]
        assert means[key]["psnr"] == pytest.approx(statistics.mean(scores))
        assert means[key]["spread"]["psnr"] == pytest.approx(statistics.stdev(scores))
        assert scores[0] != scores[1]
    assert ">Rank</text>" in (tmp_path / "plot.svg").read_text()
    fixed = study("--seed", "1,2", "--mask-seed", "7", "--rank", "2")["means"]
    assert fixed[0]["spread"]["psnr"] > fixed[1]["spread"]["psnr"] == 0
