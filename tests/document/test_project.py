import copy
import io
import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from ctn_gui.core.errors import InputError
from ctn_gui.document.project_file import archive as project_archive
from ctn_gui.document.project_file import stored
from ctn_gui.document.project_file.archive import load_project, save_project


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my wörk.ctnproj"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["project.json"])
    change(manifest, members)
    members["project.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def replace_pixels(content):
    def change(manifest, members):
        members[manifest["document"]["images"][0]["original"]["$file"]] = content

    return change


@pytest.mark.parametrize("seed", range(25))
def test_a_project_reopens_identically(seed, path, random_document, assert_same):
    document = random_document(seed)
    save_project(path, document)
    reopened = load_project(path)
    assert_same(document, reopened)
    assert [each.retouched for each in reopened.images] == [False] * len(document.images)


def test_format_1_still_opens():
    document = load_project(Path(__file__).with_name("format-1.ctnproj"))
    experiment, repair = document.images
    (run,) = document.runs
    assert (experiment.name, experiment.shape, experiment.missing_share) == (
        "ramp",
        (8, 12, 3),
        0.5,
    )
    assert experiment.picture.pixels[2, 3].tolist() == [81, 82, 83]
    assert (experiment.recipe.seed, experiment.noise.level) == (4, 10)
    assert (repair.sigma, repair.picture.dpi, repair.input.dtype) == ("auto", (300, 300), np.uint16)
    assert (run.image.id, run.strength, run.result.iterations) == (experiment.id, 0.5, 5)
    assert len(run.result.curves.loss) == 6 and len(run.result.internals.cores) == 9
    assert document.method.options == {
        "rank": 2,
        "iterations": 5,
        "smoothness": 0,
        "narrow_start": 0,
    }


def test_equal_arrays_are_stored_once_and_come_back_shared(path, random_document):
    document = random_document(0, runs=1)
    save_project(path, document)
    with zipfile.ZipFile(path) as archive:
        alone = len(archive.namelist())
    twin = replace(copy.deepcopy(document.runs[0]), id="twin", number=2)
    save_project(path, document.with_runs(twin), overwrite=True)
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) == alone
    first, second = load_project(path).runs
    assert first.result.pixels is second.result.pixels


def test_a_project_neither_tells_nor_follows_paths(path, random_document):
    document = random_document(0)
    save_project(path, document.with_images(replace(document.images[0], source="/home/me/a.png")))
    with zipfile.ZipFile(path) as archive:
        assert b"/home/me" not in archive.read("project.json")
    rewrite(path, lambda manifest, _: manifest["document"]["images"][0].update(source="/a.png"))
    with pytest.raises(InputError, match="damaged"):
        load_project(path)


def test_the_stored_form_holds_every_field():
    for kind, keys in stored.KEYS.items():
        # The names of the cores' modes are given only to the views' copy.
        assert {field.name for field in fields(kind)} - {"source", "modes", "blend"} == set(
            keys.values()
        )


def test_a_newer_project_says_so(path, random_document):
    save_project(path, random_document(0))
    rewrite(
        path, lambda manifest, _: manifest.update(format=stored.FORMAT + 1, document="anything")
    )
    with pytest.raises(InputError, match="newer CTN Workbench"):
        load_project(path)


def test_an_oversized_project_is_neither_read_nor_written(path, random_document, monkeypatch):
    save_project(path, random_document(0))
    before = path.read_bytes()
    monkeypatch.setattr(project_archive, "MAX_BYTES", 500)
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: pytest.fail("it was read"))
    with pytest.raises(InputError, match="too large"):
        load_project(path)
    with pytest.raises(InputError, match="too large"):
        save_project(path, random_document(1), overwrite=True)
    assert path.read_bytes() == before


def npy(array=None, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(file, {"fortran_order": False, **header})
    else:
        np.save(file, array, allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        replace_pixels(npy(np.array([{"a pickle": 1}]))),
        replace_pixels(npy(descr="|u1", shape=(10**6, 10**6, 3))),
        replace_pixels(npy(np.zeros((50, 50, 3), np.uint8))),
        replace_pixels(b""),
        lambda manifest, _: manifest.pop("format"),
        lambda manifest, _: manifest["document"].update(images=[]),
        lambda manifest, _: manifest["document"].update(images=7),
        lambda manifest, _: manifest["document"]["runs"][0].update(strength=9),
        lambda manifest, _: manifest["document"]["runs"][0]["result"].update(stop="bored"),
        lambda manifest, _: manifest["document"]["images"][0].update(recipe={"rate": 5}),
    ],
)
def test_wrong_content_is_refused(change, path, random_document):
    save_project(path, random_document(0))
    rewrite(path, change)
    with pytest.raises(InputError, match=r"wörk\.ctnproj is damaged"):
        load_project(path)


def test_a_damaged_file_is_refused_or_reads_the_same(path, random_document, assert_same):
    document = random_document(3, runs=1)
    save_project(path, document)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(150):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 5 == 0 else whole)
        if damaged:
            damaged[rng.integers(len(damaged))] ^= rng.integers(1, 256)
        path.write_bytes(damaged)
        try:
            assert_same(document, load_project(path))
        except InputError:
            refused += 1
    assert refused > 75
