"""Algorithm 3 in miniature, and its view."""

import numpy as np
from skimage import data

from ctn_gui.core.data.data import Data
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection.drawing.figure import Text
from ctn_gui.inspection.replay import MOST_MOMENTS, EarlySteps
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers import installed

PHOTO = data.coffee()[:240:6, 200:500:6]


def test_the_replay_goes_through_both_loops_line_by_line(see):
    assert "tctn-mini" in installed()
    subject, moments = InspectedRun(picture=PHOTO, given=PHOTO, algorithm="tctn-mini"), []

    class Recorder(Watcher):
        wants_internals, wants_frame = True, staticmethod(EarlySteps("tctn-mini"))

        def show(self, frame):
            moments.append(Snapshot.of_frame(subject, frame))

    missing = np.random.default_rng(0).random((*PHOTO.shape[:2], 1)) < 0.5
    run([Task("cup", Data(PHOTO), missing)], Method("tctn-mini", {"iterations": 4}), Recorder())

    def running(moment):
        marks = see(moment, view="algorithm").figure.marks
        texts = [mark for mark in marks if isinstance(mark, Text)][:20]
        return [int(n.text) for n, words in zip(texts[::2], texts[1::2], strict=True) if words.bold]

    lines = [running(moment) for moment in moments]
    assert lines[:7] == [[1, 3, 4], [7], [7], [7], [7, 9], [10], [3, 4]]
    assert lines[lines.index([12]) + 1 :] == [[15]] * 9 and len(lines) < MOST_MOMENTS
    start, inner, updated = (moments[k].cores.learned for k in (0, 4, 5))
    assert np.allclose(start["main"], start["whole"], atol=1e-5)  # B starts at zero
    assert np.array_equal(start["main"], inner["main"])  # the inner loop leaves θ alone
    assert inner["inner_errors"][-1] < inner["inner_errors"][0]
    assert not np.allclose(inner["main"], updated["main"], atol=1e-4)
