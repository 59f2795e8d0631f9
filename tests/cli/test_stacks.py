import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch import series
from ctn_gui.io.reading import read_stack

QUICK = "--algorithm als --rank 1"
CUBE = np.einsum("i,j,k->ijk", *(np.linspace(1, 2, side) for side in (36, 48, 7))) * 500


@pytest.fixture
def damaged(hole):
    return np.rint(CUBE * ~hole[..., None]).astype(np.int16)


def is_repaired(values, hole):
    error = np.abs(values - np.rint(CUBE))
    return error[hole].max() < 30 and not error[~hole].any()


@pytest.fixture
def chosen(monkeypatch):
    """The method that each file is given. Nothing runs."""
    found = {}

    def run(self, tasks, method):
        found.update({task.name: method for task in tasks})
        return ["Not run."] * len(tasks)

    monkeypatch.setattr(series.Series, "run", run)
    return found


def test_a_stack_is_restored_whole_and_in_place(ctn, damaged, hole):
    told = {"axes": "ZYX", "spacing": 3}
    tifffile.imwrite("in.tif", np.moveaxis(damaged, 2, 0).astype("u2"), imagej=True, metadata=told)
    run = ctn("restore in.tif -o in.tif --overwrite --mask mask.png", QUICK)
    assert run.status == 0 and "note" not in run.err.lower()
    with tifffile.TiffFile("in.tif") as tiff:
        assert is_repaired(np.moveaxis(tiff.asarray(), 0, 2), hole)
        assert tiff.imagej_metadata["spacing"] == 3


def test_nan_is_missing_and_the_other_variables_stay(ctn, hole):
    values = np.moveaxis(np.where(hole[..., None], np.nan, np.rint(CUBE)), 2, 0)
    scipy.io.savemat("in.mat", {"X": values, "Y": CUBE})
    run = ctn("restore in.mat -o out.mat", QUICK)
    assert run.status == 1 and "X (7 × 36 × 48, float64), Y" in run.err
    assert ctn("restore in.mat -o out.mat --array X --axes bands,rows,columns", QUICK).status == 0
    saved = scipy.io.loadmat("out.mat")
    assert is_repaired(np.moveaxis(saved["X"], 0, 2), hole) and np.array_equal(saved["Y"], CUBE)


def test_a_folder_of_volumes_is_a_batch_but_not_among_pictures(ctn, damaged, hole):
    Path("in").mkdir()
    for name in "ab":
        nibabel.save(nibabel.Nifti1Image(damaged, np.eye(4)), f"in/{name}.nii.gz")
        np.save(f"in/{name}_mask.npy", hole)
    assert ctn("restore in -o out --mask in --joint", QUICK).status == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.nii.gz", "b.nii.gz"]
    assert is_repaired(nibabel.load("out/b.nii.gz").get_fdata(), hole)
    assert ctn("restore in/a.nii.gz -o one --mask mask.png --frame 3", QUICK).status == 0
    assert tifffile.imread("one/a.tif").shape == hole.shape
    Image.fromarray(hole).save("in/picture.png")
    run = ctn("restore in -o other --mask mask.png", QUICK)
    assert "left out: a.nii.gz" in run.err and len(list(Path("other").iterdir())) == 1


def test_a_folder_is_one_stack_when_asked(ctn, damaged, hole):
    for folder in ("in", "masks"):
        Path(folder).mkdir()
    for index in range(7):
        Image.fromarray(damaged[..., index].astype("u2")).save(f"in/{index + 5}.png")
        Image.fromarray(hole).save(f"masks/{index}.png")
    command = "restore in --as-stack --mask masks -o"
    assert ctn(command, "out", QUICK).status == ctn(command, "out.npy", QUICK).status == 0
    frames = np.dstack([Image.open(f"out/{index + 5}.png") for index in range(7)])
    assert is_repaired(frames, hole) and np.array_equal(np.load("out.npy"), frames)
    assert "already exists" in ctn(command, "out", QUICK).err
    assert "cannot be replaced" in ctn(command, "in --overwrite", QUICK).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o out.png", "PNG holds one picture, and this stack has 7 slices"),
        ("-o out.npy --resize", "this is a stack"),
        ("-o out.npy --frame 8", "no frame 8; the file has 7"),
        ("-o out.npy --axes rows,rows,time", "rows and columns"),
        ("-o out --as-stack", "in.npy is a file"),
    ],
)
def test_what_cannot_be_done_is_said_before_any_work(ctn, damaged, chosen, words, message):
    np.save("in.npy", damaged)
    run = ctn("restore in.npy --mask mask.png", words, QUICK)
    assert run.status == 1 and message in run.err and not chosen


def test_an_experiment_scores_each_slice_and_saves_what_repeats_it(ctn):
    np.save("cube.npy", CUBE.astype("f4"))
    words = "experiment cube.npy --pattern band-stripes --missing 0.2"
    (run,) = json.loads(ctn(words, QUICK, "--json -o out --report a.csv --report a.html").out)[
        "runs"
    ]
    assert len(run["slice_psnr"]) == 7 and run["mpsnr"] == pytest.approx(np.mean(run["slice_psnr"]))
    assert run["angle"] < 1 and run["psnr"] > 40
    assert '"mpsnr","angle"' in Path("a.csv").read_text()
    page = Path("a.html").read_text()
    assert "against slice" in page and page.count('<button class="frame">') == 3
    assert "Spectral angle" in ctn(words, QUICK).out
    assert (
        ctn("restore out/cube-damaged.npy --mask out/cube-mask.tif -o again.npy", QUICK).status == 0
    )
    assert np.allclose(np.load("again.npy"), np.load("out/cube-als.npy"), rtol=1e-3)


def test_a_compressed_stack_expands_into_its_own_kind_of_file(ctn):
    affine = np.diag([2, 3, 4, 1])
    nibabel.save(nibabel.Nifti1Image(np.rint(CUBE).astype(np.int16), affine), "in.nii")
    assert "36 x 48 x 7" in ctn("compress in.nii -o small.npz --rank 2").out
    Path("out").mkdir()
    assert ctn("expand small.npz -o out").status == ctn("expand small.npz -o out.npy").status == 0
    saved = nibabel.load("out/in.nii")
    assert np.array_equal(saved.affine, affine) and saved.get_data_dtype() == np.int16
    assert np.abs(saved.get_fdata() - CUBE).max() < 3
    assert np.array_equal(np.load("out.npy"), saved.get_fdata())
    with pytest.raises(InputError, match="ctn expand"):
        read_stack("small.npz")


def test_inspect_draws_the_cores_of_a_stack_by_its_axes(ctn):
    np.save("in.npy", np.stack([CUBE, CUBE], axis=3))
    words = "inspect in.npy --axes rows,columns,depth,time --missing 0.3 --figure-format svg -o v"
    assert ctn(words, QUICK).status == 0
    assert {path.name for path in Path("v").iterdir()} == {
        "cores.svg",
        "overview.svg",
        "weights.npz",
    }
    assert all(word in Path("v/cores.svg").read_text() for word in (">depth<", "time 1"))


@pytest.mark.parametrize(
    ("method", "views"),
    [("ctn", {"network", "layers", "first-layer"}), ("self-trained", {"first-layer"})],
)
def test_inspect_shows_the_networks_that_ran_on_a_stack(ctn, method, views):
    np.save("in.npy", CUBE)
    words = f"inspect in.npy --missing 0.3 --algorithm {method} --iterations 3 --figure-format svg"
    assert ctn(words, "-o v").status == 0
    assert views <= {path.stem for path in Path("v").iterdir()}
