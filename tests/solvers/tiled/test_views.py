"""Tiled tCTN's own view."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run.driver import run
from ctn_gui.inspection import parts
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Raster
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers.tiled import rings


@pytest.fixture
def learned(rng):
    weights, initial = rng.normal(size=(2, 12, 9, 4, 4)).astype(np.float32)
    responses = rng.normal(size=(12, 8, 10)).astype(np.float32)
    return {"filters": weights, "filters_initial": initial, "responses": responses, "tile": (3, 4)}


def test_filters_responses_and_their_patch(see, model, moment, learned):
    internals = model(folded=False, sizes=(4, 4, 3), learned=learned, origin=(21, 39))
    snapshot = moment(internals, algorithm="tiled")
    seen = see(snapshot)
    assert seen.read("Response 5,", 2, 7) == pytest.approx(
        [learned["responses"][4, 2, 7]], rel=1e-4
    )
    assert seen.read("Filter 5 on detail", 1, 3) == pytest.approx(
        learned["filters"][4, 3:6, 1, 3], 1e-4
    )
    patch = next(m for m in seen.figure.marks if isinstance(m, Raster) and m.smooth)
    np.testing.assert_array_equal(patch.colours, snapshot.pixels[16:32, 32:52])
    seen = see(snapshot, mode="change", filter=7, enlarged=True)
    wanted = learned["filters"][7, 8] - learned["filters_initial"][7, 8]
    np.testing.assert_allclose(seen.matrix("Filter 8 on missing B"), wanted, rtol=1e-4)


def test_filters_that_have_not_changed_say_so(see, model, moment, learned):
    unadapted = model(folded=False, learned={**learned, "filters_initial": learned["filters"]})
    figure = see(moment(unadapted, algorithm="tiled"), mode="change").figure
    assert figure.absent and "pretrained ones" in figure.caption


def inspected(pixels, missing, sigma=0.0):
    task = Task("photo", Data(pixels), missing, sigma)
    (result,) = run([task], Method("tiled", {"effort": "fast", "texture": 0.0}))
    subject = InspectedRun(picture=pixels, given=pixels, missing=missing, algorithm="tiled")
    return Snapshot.of_result(subject, result)


@pytest.mark.parametrize("sigma", [0.0, 20.0])
def test_any_tiles_ring_is_computed_again_as_the_run_had_it(see, rng, sigma):
    pixels = data.astronaut()[100:164, 150:310]
    snapshot = inspected(pixels, rng.random((64, 160, 1)) < 0.5, sigma)
    kept = snapshot.cores
    again = rings.cores_at(snapshot, kept.origin[0] + 2, kept.origin[1] + 1)
    assert again.origin == kept.origin
    np.testing.assert_allclose(again.reconstruct(), kept.reconstruct(), atol=1e-5)
    corner = parts.chosen_part(snapshot, Choices(part=(0, 159)))
    assert corner.cores.origin == (-1, 157)
    assert not np.allclose(corner.cores.reconstruct(), kept.reconstruct(), atol=1e-3)
    for view in ("weights", "cores", "pixel"):
        assert see(snapshot, view=view, part=(0, 159)).figure.part == corner.modelled.slices
    other = replace(kept, learned={**kept.learned, "filters": -kept.learned["filters"]})
    assert not parts.has_parts(replace(snapshot, internals=other))


def test_a_picture_that_the_run_saw_in_another_range_has_only_its_one_ring(rng):
    faint = data.astronaut()[100:132, 150:182].astype(np.uint16) + 1000
    assert not parts.has_parts(inspected(faint, rng.random((32, 32, 1)) < 0.5))
