"""The manual's examples run, its commands parse and its links lead somewhere."""

import argparse
import doctest
import importlib
import inspect
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

import ctn_gui
from ctn_gui import cli, gui, plugin
from ctn_gui.solvers import registry

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^ *(?:torchrun .* -m )?(ctn|ctn_gui|ctn-gui) (.+)", re.MULTILINE)


def blocks(language):
    """Each code block in this language, with its page."""
    for page, text in PAGES.items():
        for number, (kind, code) in enumerate(FENCED.findall(text), 1):
            if kind == language:
                yield pytest.param(page, code, id=f"{page}-{number}")


def prose(page):
    return FENCED.sub("", PAGES[page])


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The files and the variables that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    image = data.astronaut()[::16, ::16]
    missing = ctn_gui.make_mask(image.shape, 0.2)
    Image.fromarray(image).save("scan.tif")
    Image.fromarray(missing).save("mask.png")
    tifffile.imwrite("cells.tif", np.moveaxis(image, 2, 0), photometric="minisblack")
    assert cli.main(["compress", "scan.tif", "-o", "photo.npz", "--rank", "2"]) == 0
    cube = np.einsum("i,j,k->ijk", *[np.linspace(1, 2, 12)] * 3)
    gaps = np.random.default_rng(0).random(cube.shape) < 0.3
    return {"image": image, "missing": missing, "cube": cube, "video": cube, "gaps": gaps}


@pytest.mark.parametrize(("page", "code"), list(blocks("python")))
def test_an_example_runs(page, code, given, monkeypatch):
    names = {"__name__": "example", "ctn_gui": ctn_gui, **given}
    # A few steps show that a training loop runs. `benchmarks/screenshots.py` runs it in full.
    short = re.sub(r"(range\(|steps=)\d{3,}", r"\g<1>3", code)
    exec(compile(short, page, "exec"), names)
    for each in names.values():
        if inspect.isclass(each) and each.__module__ == "example" and hasattr(each, "iterate"):
            monkeypatch.setitem(registry().solvers, each.name, each)
            damaged = np.where(given["gaps"], np.nan, given["cube"])
            filled = ctn_gui.complete(damaged, algorithm=each.name)
            assert abs(filled - given["cube"]).mean() < given["cube"].std()


class Parsed(BaseException):
    """Ends a command once its arguments are understood."""


@pytest.mark.parametrize(
    ("program", "line"), sorted({found for t in PAGES.values() for found in COMMAND.findall(t)})
)
def test_a_command_parses(program, line, monkeypatch):
    name = "parse_args" if program == "ctn-gui" else "parse_intermixed_args"
    parse = getattr(argparse.ArgumentParser, name)

    def parse_and_end(*arguments):
        raise Parsed(parse(*arguments))

    monkeypatch.setattr(argparse.ArgumentParser, name, parse_and_end)
    if "--algorithm sign" in line:
        example = {}
        exec((ROOT / "docs/example-plugin/ctn_sign.py").read_text("utf-8"), example)
        monkeypatch.setitem(registry().solvers, "sign", example["SignDescent"])
    with pytest.raises(Parsed):
        (gui if program == "ctn-gui" else cli).main(shlex.split(line, comments=True))


def test_the_flags_in_the_text_exist(capsys):
    for command in cli.COMMANDS:
        cli.main([command, "--help"])
    known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    for script in ROOT.glob("benchmarks/**/*.py"):
        known |= set(re.findall(r'"(--[\w-]+)"', script.read_text("utf-8")))
    assert {flag for page in PAGES for flag in re.findall(r"`(--[\w-]+)", prose(page))} <= known


@pytest.mark.parametrize(("module", "page"), [(ctn_gui, "api"), (plugin, "plugins")])
def test_every_public_name_is_described(module, page):
    text = PAGES[f"docs/{page}.md"]
    assert [name for name in module.__all__ if not re.search(rf"[`.]{name}[`()]", text)] == []


def test_the_signatures_are_the_functions_own():
    shown = re.findall(r"^\| `(\w+)(\(.*?\))` \|", PAGES["docs/api.md"], re.MULTILINE)
    assert shown
    for name, arguments in shown:
        exec(f"def f{arguments}: ...", scope := {})
        real = inspect.signature(getattr(ctn_gui, name)).parameters
        for each in inspect.signature(scope["f"]).parameters.values():
            assert real[each.name].default == each.default, (name, each)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = ((ROOT / page).parent / file).resolve() if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.relative_to(ROOT).as_posix()), link


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]


@pytest.mark.parametrize(
    "name", ["ctn_gui.api", "ctn_gui.solvers.problem", "ctn_gui.tensor.packing"]
)
def test_the_examples_in_the_docstrings_hold(name):
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried and not failed
