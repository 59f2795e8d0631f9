"""Files that released versions wrote open whole, for ever.

write.py made those of format 1, and write_format_2.py those of format 2.
"""

import hashlib
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path

import av
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image as Pillow

import ctn_gui
from ctn_gui import cli
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.document.project_file.stored import migrate
from ctn_gui.inspection import export, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.io.compressed import read_compressed
from ctn_gui.solvers import build, installed
from ctn_gui.tensor import devices

# The fields that have another name than in a release.
RENAMED = {"sights": "slice_settings"}
# What the release called the arrays that are now `Cores.learned`.
LEARNED = {
    "first_layer": {
        "initial": "first_initial",
        "shift": "first_shift",
        "direction": "first_direction",
        "dense_change": "first_change",
    },
    "filters": {
        "weights": "filters",
        "initial": "filters_initial",
        "responses": "responses",
        "tile": "tile",
    },
}
# The upgrade step for scripts that want tCTN as both releases ran it.
TCTN_OF_FORMAT_2 = {
    "smoothness": 0,
    "narrow_start": 0,
    "first_layer_factor": 40,
    "network_phase": 1,
    "beta1": 0.75,
}


def unpacked(commit, tmp_path_factory):
    folder = tmp_path_factory.mktemp(commit)
    with tarfile.open(Path(__file__).with_name(f"{commit}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return unpacked("4ddfac7", tmp_path_factory)


@pytest.fixture(scope="module")
def folder_2(tmp_path_factory):
    return unpacked("df5d68c", tmp_path_factory)


@pytest.fixture(scope="module")
def recorded_2(folder_2):
    return json.loads((folder_2 / "recorded.json").read_text())


@pytest.fixture(scope="module")
def recorded(folder):
    return json.loads((folder / "recorded.json").read_text())


@pytest.fixture(scope="module")
def document(folder):
    return load_project(folder / "work.ctnproj")


def assert_as_recorded(ours, recorded, path=""):
    """Every value that the release held, under the name that it had there."""
    if isinstance(recorded, dict):
        if "main_cores" in recorded:
            recorded = with_learned(recorded)
        if recorded.get("algorithm") == "tiled" and "options" in recorded:  # adapting is gone
            kept = {key: each for key, each in recorded["options"].items() if key != "iterations"}
            recorded = {**recorded, "options": kept}
        if isinstance(ours, Mapping):
            ours = as_meant(ours, recorded) if path.endswith(".options") else ours
            assert ours.keys() - {"texture"} == recorded.keys(), path
        for key, item in recorded.items():
            part = ours[key] if isinstance(ours, Mapping) else getattr(ours, RENAMED.get(key, key))
            assert_as_recorded(part, item, f"{path}.{key}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(ours, recorded, strict=True)):
            assert_as_recorded(*pair, f"{path}[{index}]")
    elif isinstance(ours, np.ndarray):
        digest = hashlib.sha256(ours.tobytes()).hexdigest()[:16]
        assert f"{ours.dtype} {ours.shape} {digest}" == recorded, path
    else:
        assert str(ours) == recorded, path


def as_meant(options, recorded):
    """Without the options that only spell out a default of that release."""
    then = [("learning_rate", "auto"), ("network_rate", 2e-4), ("first_layer_factor", 1.0)]
    then += [("network_rate", 6e-3), *TCTN_OF_FORMAT_2.items()]
    return {
        key: each for key, each in options.items() if key in recorded or (key, each) not in then
    }


def with_learned(internals):
    held = {key: value for key, value in internals.items() if value != "None"}
    learned = {f"main_core_{k}": core for k, core in enumerate(held.pop("main_cores", ()), 1)}
    for part, names in LEARNED.items():
        arrays = held.pop(part, {})
        learned |= {
            new: arrays[old] for old, new in names.items() if arrays.get(old, "None") != "None"
        }
    return {**held, "learned": learned}


def snapshot_of(run):
    image, algorithm = run.image, run.result.method.algorithm
    subject = InspectedRun(
        picture=image.picture.pixels,
        given=image.input,
        missing=image.missing,
        algorithm=algorithm,
        title=installed()[algorithm].title,
    )
    return Snapshot.of_result(subject, run.result)


def test_a_project_has_every_value_also_when_saved_again(document, recorded, tmp_path):
    assert len({run.result.method.algorithm for run in document.runs}) == 14
    assert_as_recorded(document, recorded["project"])
    assert [image.retouched for image in document.images] == [False] * 4 + [True]
    save_project(tmp_path / "again.ctnproj", document)
    assert_as_recorded(load_project(tmp_path / "again.ctnproj"), recorded["project"])


def test_old_repairs_would_run_again_without_texture(document):
    runs = [run for run in document.runs if run.result.method.algorithm == "tiled"]
    repairs = [run for run in runs if run.image.missing is not None and not run.image.experiment]
    assert repairs and all(run.result.method.options["texture"] == 0 for run in repairs)


def test_old_runs_keep_the_step_sizes_that_they_had(document):
    methods = [run.result.method for run in document.runs]
    ctn, tctn = (build(next(m for m in methods if m.algorithm == name)) for name in ("ctn", "tctn"))
    assert (ctn.learning_rate, ctn.network_rate, ctn.first_layer_factor) == ("auto", 2e-4, 1)
    assert (tctn.learning_rate, tctn.network_rate, tctn.first_layer_factor) == ("auto", 1e-5, 1)


def test_old_runs_keep_the_loss_and_the_schedule_that_they_had(document):
    methods = [run.result.method for run in document.runs]
    gd, ctn, tctn = (
        build(next(m for m in methods if m.algorithm == name)) for name in ("gd", "ctn", "tctn")
    )
    assert [(each.smoothness, each.narrow_start) for each in (gd, ctn, tctn)] == [(0, 0)] * 3
    assert (ctn.network_phase, tctn.network_phase, tctn.beta1) == (1, 1, 0.75)


@pytest.mark.parametrize(
    ("stored", "meant"),
    [
        ({}, {"smoothness": 0, "network_rate": 6e-3}),
        ({"smoothness": 0.1, "network_rate": 1e-4}, {"smoothness": 0.1, "network_rate": 1e-4}),
    ],
)
def test_a_method_of_format_2_keeps_its_defaults_and_its_own_options(stored, meant):
    project = {"method": {"algorithm": "ctn", "options": stored}, "images": [], "runs": []}
    migrate(project, 2)
    assert project["method"]["options"] == meant | {"narrow_start": 0}


def test_old_runs_export_the_same_arrays(document, recorded):
    exported = [
        run.result.internals and export.weight_arrays(snapshot_of(run)) for run in document.runs
    ]
    assert_as_recorded(exported, recorded["exported"])


def test_old_runs_have_the_views_of_their_methods(document):
    generic = {"cores", "pixel", "folding", "replay"}
    own = {"ctn": {"weights", "bias"}, "tctn": {"weights", "bias"}, "tiled": {"weights"}}
    for snapshot in map(snapshot_of, document.runs):
        figures = {
            view: views.draw(snapshot, Choices(view=view), 900, 500, 13)
            for view in views.available_views()
        }
        wanted = generic | own.get(snapshot.subject.algorithm, set())
        wanted -= set() if snapshot.internals else {"cores", "pixel"}
        assert {view for view, figure in figures.items() if figure.marks} == wanted


def test_an_old_joint_run_shows_each_unit_of_its_dense_layer(document):
    run = next(run for run in document.runs if run.joint == 2)
    choices = Choices(mode="change", core=3).changed(units=True)
    figure = views.draw(snapshot_of(run), choices, 900, 500, 13)
    name, _, values = figure.spots[5].read(7, 9).replace("−", "-").rpartition(": ")
    assert name == "Change, unit 6, row 7, column 9"
    wanted = run.result.internals.learned["first_change"][3, 5, 7, 9]
    assert wanted.all()
    np.testing.assert_allclose([float(each) for each in values.split(", ")], wanted, rtol=1e-4)


@pytest.mark.parametrize("format", ["ring", "train", "cp", "tucker"])
@pytest.mark.parametrize("kind", ["picture", "folder", "array"])
def test_a_compressed_file_has_every_value_and_expands_the_same(folder, recorded, kind, format):
    compressed = read_compressed(folder / f"{kind}-{format}.npz")
    assert compressed.decomposition.format == format
    assert_as_recorded(compressed, recorded["compressed"][f"{kind}-{format}.npz"])
    ours = compressed.decomposition.to_array(compressed.dtype)
    theirs = np.load(folder / f"{kind}-{format}.npy")
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert np.abs(ours.astype(float) - theirs).mean() < 0.01  # a few may round the other way


@pytest.mark.parametrize(
    ("algorithm", "options", "bfloat16", "tolerance"),
    [
        ("tctn", {"rank": 4, "iterations": 3, "hold_out": 0, "learning_rate": 0.05}, False, 1e-4),
        ("tiled", {"effort": "fast", "texture": 0}, False, 1e-4),
        ("tiled", {"effort": "fast", "texture": 0}, True, 3e-3),
    ],
)
def test_old_weights_restore_as_they_did(
    folder, monkeypatch, algorithm, options, bfloat16, tolerance
):
    monkeypatch.setattr(devices, "fast_bfloat16", lambda device: bfloat16)
    weights = str(folder / f"{algorithm}.safetensors")
    with np.load(folder / "restored.npz") as old:
        given = old["picture"], old["missing"]
        options = (
            options | TCTN_OF_FORMAT_2 | {"first_layer_factor": 1}
            if algorithm == "tctn"
            else options
        )
        ours = ctn_gui.restore(
            *given, algorithm=algorithm, weights=weights, device="cpu", **options
        )
        np.testing.assert_allclose(ours, old[algorithm], atol=tolerance)


def test_a_project_of_format_2_has_every_value_also_when_saved_again(
    folder_2, recorded_2, tmp_path
):
    document = load_project(folder_2 / "work.ctnproj")
    assert_as_recorded(document, recorded_2["project"])
    textured, cropped, adapted, *of_stacks = document.runs
    assert textured.result.borrowed and cropped.image.cropped and len(adapted.result.curves.step)
    assert [run.image.picture.is_stack for run in of_stacks] == [True] * 4
    with np.load(folder_2 / "results.npz") as results:
        for run in document.runs:
            np.testing.assert_allclose(run.pixels(), results[run.image.name], atol=1)
            assert build(run.result.method).name == run.result.method.algorithm
    save_project(tmp_path / "again.ctnproj", document)
    assert_as_recorded(load_project(tmp_path / "again.ctnproj"), recorded_2["project"])


def assert_files_keep_their_metadata(folder):
    """Check what write_format_2.py put in its inputs, with other libraries' readers."""
    with Pillow.open(folder / "cat.jpg") as photo:
        assert (photo.getexif()[0x013B], photo.info["dpi"]) == ("A photographer", (300, 300))
    with tifffile.TiffFile(folder / "cells.tif") as cells:
        assert (cells.series[0].axes, cells.imagej_metadata["spacing"]) == ("ZYX", 2.5)
    brain = nibabel.load(folder / "brain.nii.gz")
    assert brain.shape == (24, 16, 5) and (brain.affine == np.diag([-1.5, 1.5, 3, 1])).all()
    variables = scipy.io.loadmat(folder / "cube.mat")
    assert (variables["cube"].shape, variables["gain"]) == ((16, 24, 5), 3.5)
    with av.open(str(folder / "film.mp4")) as film:
        assert (film.streams.video[0].average_rate, len(film.streams.audio)) == (12, 1)
        assert len(list(film.decode(video=0))) == 5


def test_a_project_of_format_2_exports_its_results_in_their_own_formats(folder_2, tmp_path):
    assert cli.main(["export", str(folder_2 / "work.ctnproj"), "-o", str(tmp_path)]) == 0
    assert_files_keep_their_metadata(tmp_path)
    with np.load(folder_2 / "results.npz") as results:
        for name, wanted in results.items():
            written = ctn_gui.read_stack(tmp_path / name).pixels
            lossy = name.endswith((".jpg", ".mp4"))
            assert written.shape == wanted.shape, name
            assert np.abs(written.astype(float) - wanted).mean() <= (5 if lossy else 0), name


def test_compressed_files_of_format_2_have_every_value_and_expand(folder_2, recorded_2, tmp_path):
    for name, recorded in recorded_2["compressed"].items():
        compressed, source = read_compressed(folder_2 / name), name.removesuffix(".npz")
        assert_as_recorded(compressed, recorded)
        ours = compressed.decomposition.to_array(compressed.dtype)
        theirs = np.load(folder_2 / f"{source}.npy")
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.abs(ours.astype(float) - theirs).mean() < 0.01  # a few may round the other way
        assert cli.main(["expand", str(folder_2 / name), "-o", str(tmp_path / source)]) == 0
    assert_files_keep_their_metadata(tmp_path)


@pytest.mark.parametrize("algorithm", ["tctn", "tiled"])
def test_weights_with_a_checksum_restore_as_they_did(folder_2, recorded_2, monkeypatch, algorithm):
    monkeypatch.setattr(devices, "fast_bfloat16", lambda device: False)
    monkeypatch.chdir(folder_2)
    with np.load("restored.npz") as old:
        options = recorded_2["restored_with"][algorithm]
        options = TCTN_OF_FORMAT_2 | options if algorithm == "tctn" else options
        ours = ctn_gui.restore(old["picture"], old["missing"], **options)
        np.testing.assert_allclose(ours, old[algorithm], atol=1e-4)
