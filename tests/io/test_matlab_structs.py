"""An array inside a MATLAB struct or cell opens, and is saved back there."""

import h5py
import numpy as np
import pytest
import scipy.io

from ctn_gui import InputError, read_stack, write_stack
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.project_file.archive import load_project, save_project

CUBE = np.arange(120, dtype=np.int16).reshape(4, 6, 5)


def saved_plus_one(folder, array=None):
    """Open in.mat, pass it through a project, and save it in place with 1 added to each value."""
    stack = read_stack(folder / "in.mat", array=array)
    assert np.array_equal(stack.pixels, CUBE)
    save_project(folder / "a.ctnproj", Document(images=(Image.opened("in", stack),)))
    stack = load_project(folder / "a.ctnproj").images[0].picture
    write_stack(folder / "in.mat", stack.with_pixels(stack.pixels + 1), overwrite=True)
    return folder / "in.mat"


@pytest.mark.parametrize("packed", [False, True])
def test_a_nested_struct_keeps_its_other_fields(tmp_path, packed):
    inner = {"cube_mask": CUBE > 9, "cube": CUBE, "none": [], "unit": "nm"}
    content = {"before": 1.5, "scene": {"data": inner, "bands": np.arange(5.0)}, "after": "text"}
    scipy.io.savemat(tmp_path / "in.mat", content, do_compression=packed)
    saved = scipy.io.loadmat(saved_plus_one(tmp_path), simplify_cells=True, mat_dtype=True)
    data = saved["scene"]["data"]
    assert data["cube"].dtype == np.int16 and np.array_equal(data["cube"], CUBE + 1)
    assert data["cube_mask"].dtype == bool and np.array_equal(data["cube_mask"], CUBE > 9)
    assert (saved["before"], saved["after"], data["unit"]) == (1.5, "text", "nm")
    assert np.array_equal(saved["scene"]["bands"], np.arange(5))


@pytest.mark.parametrize("path", ["runs(2).cube", "cells{2}"])
def test_an_element_is_chosen_by_its_path(tmp_path, path):
    runs, cells = np.empty(2, [("cube", object)]), np.empty(2, object)
    for index in range(2):
        runs["cube"][index] = cells[index] = index * CUBE
    scipy.io.savemat(tmp_path / "in.mat", {"runs": runs, "cells": cells})
    with pytest.raises(InputError, match=r"runs\(1\).cube .*cells\{2\}"):
        read_stack(tmp_path / "in.mat")
    saved = scipy.io.loadmat(saved_plus_one(tmp_path, path))
    assert np.array_equal(saved["runs"]["cube"][0, 1], CUBE + path.startswith("runs"))
    assert np.array_equal(saved["cells"][0, 1], CUBE + path.startswith("cells"))


def test_a_variable_is_chosen_before_a_field_and_never_replaces_a_struct(tmp_path):
    scipy.io.savemat(tmp_path / "in.mat", {"scene": {"cube": 2 * CUBE}, "cube": CUBE})
    scipy.io.savemat(tmp_path / "other.mat", {"scene": {"cube": CUBE, "bands": [1, 2]}})
    stack = read_stack(tmp_path / "in.mat")
    assert np.array_equal(stack.pixels, CUBE)
    with pytest.raises(InputError, match="other variables"):
        write_stack(tmp_path / "other.mat", stack, overwrite=True)


@pytest.mark.parametrize(
    ("path", "place"), [("scene.cube", "scene/cube"), ("cells{1}", "#refs#/a")]
)
def test_version_7_3_keeps_its_fields_and_references(tmp_path, path, place):
    def typed(item, kind):
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        scene, fields = typed(file.create_group("scene"), "struct"), np.empty(2, object)
        fields[:] = [np.array(list(name), "S1") for name in ("cube", "bands")]
        scene.attrs.create("MATLAB_fields", fields, dtype=h5py.vlen_dtype("S1"))
        typed(scene.create_dataset("cube", data=CUBE.T), "int16")
        typed(scene.create_dataset("bands", data=np.ones((5, 1))), "double")
        part = typed(file.create_dataset("#refs#/a", data=CUBE.T), "int16")
        typed(file.create_dataset("cells", data=[[part.ref]], dtype=h5py.ref_dtype), "cell")
    with (tmp_path / "in.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with h5py.File(saved_plus_one(tmp_path, path)) as file:
        for item in (file["scene/cube"], file[file["cells"][0, 0]]):
            assert np.array_equal(item[()].T, CUBE + (item == file[place]))
            assert item.attrs["MATLAB_class"] == b"int16"
        assert [b"".join(each) for each in file["scene"].attrs["MATLAB_fields"]][1] == b"bands"
        assert file["scene/bands"].shape == (5, 1)
