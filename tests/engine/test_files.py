import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.engine.batch import files, planning, series
from ctn_gui.engine.batch.files import Settings, Status
from ctn_gui.engine.batch.naming import output_names
from ctn_gui.engine.run import driver as engine
from ctn_gui.io import reading

QUICK = Method("biharmonic")
RING = Method("gd", {"rank": 2, "iterations": 3})


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.eye(12, dtype=bool)).save("mask.png")


def make(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (12, 12), "teal").save(name, "PNG")


def test_clashing_names_are_told_apart():
    sources = map(Path, ["x/a.heic", "x/a.png", "y/A.png", "x/a-2.png", "x/b.heic", "x/raw"])
    names = ["a.heic.png", "a.png", "A-3.png", "a-2.png", "b.png", "raw.png"]
    assert output_names(list(sources)) == names


@settings(derandomize=True, database=None, deadline=None)
@given(
    names=st.lists(
        st.tuples(
            st.sampled_from(["a", "A", "a-2", "a.heic", "\xe9", "e\u0301"]),
            st.sampled_from([".png", ".PNG", ".jpg", ".heic"]),
        ).map("".join)
    ),
    suffix=st.sampled_from([None, ".png", ".tif"]),
)
def test_two_inputs_never_share_an_output(names, suffix):
    outputs = output_names([Path(name) for name in names], suffix)
    assert len({name.lower().replace("e\u0301", "\xe9") for name in outputs}) == len(names)


def test_masks_are_matched_by_name():
    make(*(f"in/{name}.jpg" for name in "abcdef"))
    make(
        *(
            f"m/{name}"
            for name in ("a.jpg", "a.png", "B.png", "c_mask.tif", "d.jpg.png", "e.png", "e.tif")
        )
    )
    repairs = planning.plan(["in"], "out", "m")
    assert [repair.mask.name for repair in repairs[:4]] == [
        "a.jpg",
        "B.png",
        "c_mask.tif",
        "d.jpg.png",
    ]
    assert "both match" in repairs[4].problem and "no mask" in repairs[5].problem
    assert not Path("out").exists()


@pytest.mark.parametrize("mask", ["in", "in/a_mask.png"])
def test_masks_among_the_pictures_are_not_inputs(mask):
    make("in/a.png", "in/a_mask.png")
    (repair,) = planning.plan(["in", "in/../in/a.png"], "out", mask)
    assert (repair.source, repair.mask) == (Path("in/a.png"), Path("in/a_mask.png"))


@pytest.mark.parametrize(
    ("inputs", "output", "mask", "cause"),
    [
        (["in"], "m", "m", "would replace a mask"),
        (["in/a.png"], "mask.png", "mask.png", "would replace a mask"),
        (["in", "m"], "m", None, "another input"),
        (["in"], "out.png", None, "must be a folder"),
        (["in/a.png"], "out.heic", None, "end the name with"),
        (["empty"], "out", None, "no pictures"),
    ],
)
def test_a_harmful_or_hopeless_plan_is_refused(inputs, output, mask, cause):
    make("in/a.png", "m/a.png")
    Path("empty").mkdir()
    with pytest.raises(InputError, match=cause):
        planning.plan(inputs, output, mask)


def test_existing_results_are_refused_by_default():
    make("in/a.png", "in/b.png", "out/a.png")
    outcomes = files.run(planning.plan(["in"], "out", "mask.png"), Settings(method=QUICK))
    assert [outcome.status for outcome in outcomes] == [Status.FAILED, Status.DONE]


def test_stop_leaves_no_half_done_result_and_progress_covers_the_batch():
    class StopInSecond(Watcher):
        seen = ()

        def advance(self, progress, phase):
            self.seen += (progress,)

        def proceed(self):
            return not self.seen or self.seen[-1] <= 1 / 3

    make("in/a.png", "in/b.png", "in/c.png")
    watcher = StopInSecond()
    outcomes = list(
        files.run(planning.plan(["in"], "out", "mask.png"), Settings(method=RING), watcher)
    )
    assert [path.name for path in Path("out").iterdir()] == ["a.png"] and len(outcomes) == 1
    assert list(watcher.seen) == sorted(watcher.seen) and 1 / 3 < watcher.seen[-1] <= 2 / 3


def test_a_crash_on_one_file_of_a_joint_run_spares_the_others(monkeypatch):
    restore = engine.run

    def fragile(tasks, method, watcher):
        if any(task.name == "b.png" for task in tasks):
            raise RuntimeError("out of\nluck")
        return restore(tasks, method, watcher)

    monkeypatch.setattr(engine, "run", fragile)
    make("in/a.png", "in/b.png", "in/c.png")
    outcomes = list(
        files.run(planning.plan(["in"], "out", "mask.png"), Settings(method=QUICK, joint=True))
    )
    assert [outcome.status for outcome in outcomes] == [Status.DONE, Status.FAILED, Status.DONE]
    assert outcomes[1].message == "Unexpected RuntimeError: out of luck"


@pytest.mark.parametrize(("joint", "most"), [(False, 1), (True, 2)])
def test_only_the_pictures_in_hand_are_in_memory(monkeypatch, joint, most):
    read, held, counts = reading._decode_picture, [], []

    def counting(*arguments):
        picture = read(*arguments)
        if arguments[0].name.endswith("mask.png"):
            return picture
        held.append(weakref.ref(picture.pixels))
        if sum(each() is not None for each in held) > most:
            gc.collect()
        counts.append(sum(each() is not None for each in held))
        return picture

    monkeypatch.setattr(reading, "_decode_picture", counting)
    monkeypatch.setattr(series, "JOINT_PIXELS", 2 * 12 * 12)
    make(*(f"in/{number}.png" for number in range(6)))
    outcomes = list(
        files.run(planning.plan(["in"], "out", "mask.png"), Settings(method=QUICK, joint=joint))
    )
    assert len(outcomes) == 6 and max(counts) == most


def test_time_left_follows_the_pace(monkeypatch):
    clock = [100.0]
    monkeypatch.setattr(series.time, "monotonic", lambda: clock[0])
    estimate = series.TimeLeft()
    assert estimate.seconds(0.25) is None
    clock[0] += 10
    assert (estimate.seconds(0), estimate.seconds(0.25)) == (None, 30)
