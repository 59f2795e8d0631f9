"""The copied line is given to a real shell, and `ctn` gets the words that the shell makes of it."""

import json
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Pillow

from ctn_gui.cli import main
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import Method
from ctn_gui.document.edits.damage import set_noise
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.masks import generate_mask, mark_transparent, set_mask
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import write_image
from ctn_gui.report.command import RunCommand, quote_command

RING = Method("gd", {"rank": 2, "iterations": 3, "decay": False, "seed": 5, "learning_rate": 1e-2})
HALF = MaskRecipe(rate=0.5, seed=7)


def pixels(seed=0, dtype=np.uint8, channels=3):
    y, x = np.mgrid[0:1:30j, 0:1:40j]
    values = np.dstack([x, y, x * y])[..., :channels]
    values = 0.8 * values + 0.2 * np.random.default_rng(seed).random(values.shape)
    return (values * (1 if dtype is np.float32 else np.iinfo(dtype).max)).astype(dtype)


@pytest.fixture
def opened(tmp_path):
    def open_file(name="cat.png", seed=0, experiment=True):
        write_image(path := tmp_path / name, Data(pixels(seed)))
        return replace(Image.opened(name, read_image(path), str(path)), experiment=experiment)

    return open_file


def painted(image, channels=1, seed=1):
    shape = (*image.shape[:2], channels)
    return set_mask(image, np.random.default_rng(seed).random(shape) < 0.3)


def document_after(*images, method=RING):
    results = engine.run([image.task() for image in images], method)
    runs = tuple(
        Run(image=image, result=result, number=number, joint=len(images))
        for number, (image, result) in enumerate(zip(images, results, strict=True), 1)
    )
    return Document(images=images, runs=runs)


def through_the_shell(words):
    if os.name == "nt":
        return words
    line = "printf '%s\\0' " + quote_command(words)
    return subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout.split("\0")[
        :-1
    ]


@pytest.fixture
def repeat(tmp_path, capsys):
    """Checks what the last run lacks on disk, runs its command, and compares the outcome."""

    def run_command(document, unsaved, temporary=None):
        run = document.runs[-1]
        repetition = RunCommand(run, document, temporary)
        assert repetition.unsaved == unsaved
        if unsaved:
            repetition.save(tmp_path)
        program, *words = through_the_shell(repetition.words())
        assert program == "ctn"
        if not run.image.experiment:
            assert main(words) == 0
            written = read_image(words[words.index("--output") + 1])
            assert np.array_equal(written.pixels, run.pixels())
            return written
        assert main([*words, "--json"]) == 0
        out, err = capsys.readouterr()
        assert "does not apply" not in err
        for row, each in zip(json.loads(out)["runs"], document.runs, strict=True):
            scores = each.result.scores
            assert (row["psnr"], row["rse"], row["ssim"]) == (scores.psnr, scores.rse, scores.ssim)
        return words

    return run_command


@pytest.mark.parametrize("name", ["-rank 1.png", "it's $(echo x) & `y`; ü*.png"])
def test_generated_damage_of_a_file_needs_nothing_saved(opened, repeat, name):
    if os.name == "nt":
        name = name.replace("*", "")
    image = generate_mask(opened(name), MaskRecipe(pattern="blocks", rate=0.2, size=4, seed=7))
    repeat(document_after(set_noise(image, NoiseRecipe(unit="snr", level=20, seed=9))), [])


def test_a_resized_picture_is_resized_again(opened, repeat):
    image = generate_mask(resize_to_paper(opened()), HALF)
    assert "--resize" in repeat(document_after(image), [])


def test_the_frame_is_named(tmp_path, repeat):
    first, second = (Pillow.fromarray(pixels(seed)) for seed in (1, 2))
    first.save(path := tmp_path / "pages.tif", save_all=True, append_images=[second])
    image = replace(Image.opened(path.name, read_image(path, 1), str(path)), experiment=True)
    repeat(document_after(generate_mask(image, HALF)), [])


@pytest.mark.parametrize(
    ("dtype", "channels", "planes"), [(np.uint8, 3, 3), (np.uint16, 1, 1), (np.float32, 3, 1)]
)
def test_a_pasted_picture_and_a_painted_mask_are_saved(repeat, tmp_path, dtype, channels, planes):
    image = Image.opened("../-Pasted: picture", Data(pixels(0, dtype, channels)))
    repeat(document_after(painted(replace(image, experiment=True), planes)), ["picture", "mask"])
    assert [path.name for path in tmp_path.iterdir()] == ["Pasted-picture-run-1"]


def test_a_file_that_has_changed_since_is_not_trusted(opened, repeat):
    image = generate_mask(opened(), HALF)
    write_image(image.source, Data(pixels(seed=3)), overwrite=True)
    repeat(document_after(image), ["picture"])


def test_a_repair_is_repeated_to_the_pixel(opened, repeat):
    document = document_after(replace(painted(opened(experiment=False)), sigma="auto"))
    document = document.with_runs(replace(document.runs[0], strength=0.6))
    for _ in range(2):  # the second time finds the first folder there, and leaves it alone
        repeat(document, ["mask"])


def test_filled_transparency_stays_visible(tmp_path, repeat):
    alpha = np.full((30, 40), 255, np.uint8)
    alpha[5:9, 5:9] = 0
    write_image(path := tmp_path / "cut.png", Data(pixels(), alpha))
    image = mark_transparent(Image.opened(path.name, read_image(path), str(path)))
    written = repeat(document_after(image), ["picture", "mask"])
    assert written.alpha is None or written.alpha.min() == 255


def test_three_projection_sizes_stay_one_run(opened, repeat):
    method = Method("rtr-svd", {"rank": 2, "projection": "10, 12, 50"})
    repeat(document_after(set_noise(opened(), NoiseRecipe()), method=method), [])


def test_a_joint_run_brings_its_partners_and_their_masks(opened, repeat):
    images = (painted(opened(f"{seed}.png", seed), seed=seed) for seed in (1, 2))
    document = document_after(*images, method=Method("ctn", {"rank": 2, "iterations": 2}))
    repeat(document, ["mask"])
    with pytest.raises(InputError, match="deleted"):
        RunCommand(document.runs[1], document.without(document.runs[0].id))


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\photos\cat.png", r"C:\photos\cat.png"),
        (r"C:\my photos\a&b.png", r'"C:\my photos\a&b.png"'),
        ("100,100,3", '"100,100,3"'),
        (r"C:\it's $5.png", r"'C:\it''s $5.png'"),
        ("C:\\it’s 100%.png", "'C:\\it’’s 100%.png'"),
    ],
)
def test_quoting_for_powershell(word, quoted):
    assert quote_command(["ctn", word], windows=True) == f"ctn {quoted}"
