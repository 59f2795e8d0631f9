"""Tiled tCTN's own view."""

import numpy as np
import pytest

from ctn_gui.inspection.drawing.figure import Raster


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
