from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ctn_gui.cli import main
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document import export
from ctn_gui.document.edits.damage import set_experiment
from ctn_gui.document.edits.masks import add_to_mask
from ctn_gui.document.edits.repairs import apply_run
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.project_file.archive import save_project
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image


def flat(name, shade=9, dtype=np.uint8, **fields):
    return Image.opened(name, Data(np.full((8, 8, 3), shade, dtype), **fields))


def marked(image, row):
    missing = np.zeros((8, 8, 1), bool)
    missing[row, 2:5] = True
    return add_to_mask(image, missing)


def run_of(image, number, shade):
    (result,) = engine.run([image.task()], Method("gd", {"rank": 1, "iterations": 1}))
    return Run(image=image, number=number, result=replace(result, pixels=flat("", shade).input))


@pytest.fixture
def export_it(tmp_path):
    def go(images, runs=(), *flags):
        project = tmp_path / "w.ctnproj"
        save_project(project, Document(images=tuple(images), runs=tuple(runs)), overwrite=True)
        status = main(["export", str(project), "-o", str(tmp_path / "out"), *flags])
        files = (tmp_path / "out").iterdir()
        return status, {p.name: read_image(p).pixels.max() for p in files if p.is_file()}

    return go


def test_each_picture_is_written_as_it_stands_and_damage_left_is_named(export_it, capsys):
    fresh, stale, applied = (marked(flat(f"{name}.png"), 1) for name in "abc")
    runs = [
        run_of(fresh, 1, 10),
        run_of(stale, 2, 20),
        run_of(applied, 3, 30),
        run_of(fresh, 5, 50),
    ]
    images = fresh, marked(stale, 6), apply_run(applied, runs[2])
    current = {"a.png": 50, "b.png": 9, "c.png": 30}
    assert export_it(images, runs) == (0, current)
    notes = capsys.readouterr().err.splitlines()
    assert all("b.png" in line for line in notes) and "Run 2 is out of date" in notes[0]
    assert "6 pixels, within x 2 to 4 and y 1 to 6" in notes[1]
    every = {"a-run1.png": 10, "b-run2.png": 20, "c-run3.png": 30, "a-run5.png": 50}
    assert export_it(images, runs, "--runs", "--overwrite") == (0, current | every)


def test_a_run_is_written_at_its_strength(export_it):
    image = flat("a.png", 100).edited(sigma=5.0)
    assert export_it([image], [replace(run_of(image, 1, 200), strength=0.25)])[1] == {"a.png": 125}


def test_an_experiment_without_a_result_says_so(export_it, capsys):
    assert export_it([marked(set_experiment(flat("Cat"), True), 1)])[1] == {"Cat.png": 9}
    assert "clean picture" in capsys.readouterr().err


def test_no_name_leaves_the_folder_or_takes_anothers_place(export_it, tmp_path):
    names = [
        "a.png",
        "A.PNG",
        "a.png",
        "a-run1.png",
        "../up.png",
        "/x/y.png",
        "..",
        "Dr. No",
        "b.heic",
    ]
    images = [marked(flat(name, shade), 1) for shade, name in enumerate([*names, "é" * 300, "\0"])]
    images += [flat("s.tif", 20 + frame, frame=frame, frames=2) for frame in (0, 1)]
    images += [flat("deep.jpg", 300, np.uint16)]
    status, written = export_it(images, [run_of(images[0], 1, 99)], "--runs")
    assert status == 0 and sorted(written.values()) == [*range(1, 11), 20, 21, 99, 99, 300]
    assert {"a.png", "Dr. No.png", "b.png", "s-frame2.tif", "deep.png"} <= written.keys()
    assert written["a-run1.png"] == 3 and not any(name.startswith(".") for name in written)
    assert {path.name for path in tmp_path.iterdir()} == {"out", "w.ctnproj"}


@pytest.mark.parametrize(("name", "safe"), [("c:a?.png", "c_a_.png"), ("Nul.png", "_Nul.png")])
def test_names_that_windows_refuses(name, safe, monkeypatch):
    monkeypatch.setattr(export, "_WINDOWS", True)
    assert export.file_name(flat(name)) == Path(safe)


def test_no_file_is_replaced_unasked_and_one_failure_stops_no_other(export_it, tmp_path, capsys):
    export_it([flat("b.png", 1)])
    images = [flat("a.png", 2), flat("b.png", 3)]
    assert export_it(images) == (1, {"b.png": 1}) and "--overwrite" in capsys.readouterr().err
    (tmp_path / "out/a.png").mkdir()
    assert export_it(images, (), "--overwrite") == (1, {"b.png": 3})
