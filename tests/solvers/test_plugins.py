import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Pillow
from skimage import data

import ctn_gui
from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.inspection import views
from ctn_gui.inspection.choices import Choices
from ctn_gui.solvers import RESERVED_NAMES, installed, registry

PHOTO = data.astronaut()[::8, ::8]
EXAMPLE = Path(__file__).parents[2] / "docs" / "example-plugin"
SOUND = (EXAMPLE / "ctn_sign.py").read_text("utf-8")
WITH_A_VIEW = """
from dataclasses import dataclass, replace
from ctn_gui.plugin import Choices, Control, Inspection, View, heat_map
from ctn_sign import SignDescent as Plain

@dataclass(frozen=True, kw_only=True)
class SignChoices(Choices):
    flipped: bool = False

def draw(figure, snapshot, choices):
    signs = snapshot.cores.learned["signs"] * (-1 if SignChoices.of(choices).flipped else 1)
    heat_map(figure, figure.box, signs, 1, "Sign")

def controls(snapshot, choices):
    return [Control.switch("Flip", "Swap the signs.", "flipped", SignChoices.of(choices).flipped)]

class SignDescent(Plain):
    name = "signs"
    inspection = Inspection(views=[View("signs", "Signs", "±1.", draw, controls, {"up": {}})])

    def iterate(self, problem, rng):
        for step in super().iterate(problem, rng):
            def model(row, plain=step.model):
                return replace(plain(row), learned={"signs": plain(row).cores[0][:, 0].sign()})
            yield replace(step, model=model)
"""


def install(folder, source):
    (folder / f"{folder.name}.py").write_text(source, "utf-8")
    (info := folder / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ctn_gui.solvers]\nmine = {folder.name}:SignDescent\n")
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that pip has installed the example in."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    pip = "-m pip install -q --no-index --no-build-isolation --disable-pip-version-check --target"
    subprocess.run([sys.executable, *pip.split(), folder / "site", source], check=True)
    return folder / "site"


@pytest.fixture
def plug(monkeypatch):
    def add(folder):
        monkeypatch.syspath_prepend(folder)
        registry.cache_clear()

    yield add
    registry.cache_clear()


def test_the_example_restores_pictures_and_tensors(site, plug):
    plug(site)
    missing = ctn_gui.make_mask(PHOTO.shape, 0.5)
    start, end = (
        ctn_gui.experiment(PHOTO, missing, algorithm="sign", iterations=steps) for steps in (0, 60)
    )
    assert end.scores.psnr > start.scores.psnr + 3
    cube = np.einsum("i,j,k->ijk", *[np.linspace(1, 2, 12)] * 3)
    gaps = np.random.default_rng(0).random(cube.shape) < 0.3
    filled = ctn_gui.complete(cube, gaps, algorithm="sign", rank=2)
    assert (filled - cube)[gaps].std() < 0.3 * cube.std()


def test_its_options_are_flags_that_can_be_swept(site, plug, tmp_path, capsys):
    plug(site)
    Pillow.fromarray(PHOTO).save(tmp_path / "a.png")
    flags = "--algorithm sign,gd --step 0.01,0.03 --iterations 2 --json"
    assert main(["experiment", str(tmp_path / "a.png"), *flags.split()]) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [run["algorithm"] for run in runs] == ["sign", "sign", "gd"]
    assert runs[0]["psnr"] != runs[1]["psnr"]


def test_a_plugin_brings_a_view_its_controls_and_its_arrays(site, plug, tmp_path, see, moment):
    plug(site)
    plug(install(tmp_path, WITH_A_VIEW))
    Pillow.fromarray(PHOTO).save(tmp_path / "a.png")
    flags = ["--algorithm=signs", "--iterations=1", "-o", str(tmp_path)]
    assert main(["inspect", str(tmp_path / "a.png"), *flags]) == 0
    assert (tmp_path / "up.png").exists() and "signs" in views.available_views()
    with np.load(tmp_path / "weights.npz") as saved:
        assert np.array_equal(saved["signs"], np.sign(saved["core_1"][:, 0]))
    cores = ctn_gui.experiment(PHOTO, noise=5, algorithm="signs", iterations=1).internals
    snapshot = moment(cores, PHOTO.shape, "signs")
    (flip,) = views.controls(snapshot, Choices(view="signs"))
    seen = see(snapshot, view="signs", **flip.choose(True))
    assert np.array_equal(seen.matrix("Sign"), -cores.learned["signs"])


def test_a_project_keeps_the_run_of_a_plugin_that_is_gone(site, plug, tmp_path, monkeypatch):
    plug(site)
    result = ctn_gui.experiment(PHOTO, noise=5, algorithm="sign", step=0.01, iterations=1)
    image = Image.opened("a", Data(PHOTO))
    document = Document(images=(image,), runs=(Run(image=image, result=result, number=1),))
    save_project(tmp_path / "a.ctnproj", replace(document, method=result.method))
    monkeypatch.undo()
    registry.cache_clear()
    assert "sign" not in installed()
    save_project(tmp_path / "b.ctnproj", load_project(tmp_path / "a.ctnproj"))
    (run,) = load_project(tmp_path / "b.ctnproj").runs
    assert run.result.method == result.method
    assert np.array_equal(run.result.internals.to_array(), result.internals.to_array())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "no_such_library"),
        ("raise SystemExit(1)", "SystemExit"),
        ("class SignDescent: pass", "not a subclass"),
        (SOUND.replace('"sign"', '"gd"'), "'gd' is taken"),
        (SOUND.replace("def iterate", "def go"), "abstract"),
        (SOUND.replace("step: float", "mask: float"), "'mask' is taken"),
        (SOUND.replace("step: float", "decay: float"), "'decay' is taken"),
        (SOUND.replace("    summary =", "    about ="), "no summary"),
        (SOUND.replace("    summary =", "    inspection = 1\n    summary ="), "its inspection"),
    ],
    ids=range(9),
)
def test_a_broken_plugin_is_reported_and_skipped(plug, tmp_path, capsys, source, cause):
    plug(install(tmp_path, source))
    Pillow.fromarray(PHOTO).save(tmp_path / "a.png")
    assert main(["experiment", str(tmp_path / "a.png"), "--algorithm=gd", "--iterations=1"]) == 0
    said = capsys.readouterr().err
    assert "plugin mine" in said and cause in said


@pytest.mark.parametrize("command", ["restore", "experiment", "inspect", "compress"])
def test_no_plugin_can_take_a_commands_own_flag(command, capsys):
    main([command, "--help"])
    words = capsys.readouterr().out.replace(",", " ").replace("[", " ").replace("]", " ").split()
    flags = {word[2:].replace("-", "_") for word in words if word.startswith("--")}
    options = {name for solver in installed().values() for name in solver.options()}
    own = {flag.strip(".;").removeprefix("no_") for flag in flags} - options
    assert own <= RESERVED_NAMES
