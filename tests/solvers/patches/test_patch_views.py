"""The views of Patch CTN and Patch GD, which compute any patch again from what a run has kept."""

import numpy as np
import pytest
from skimage import data

import ctn_gui
from ctn_gui.inspection import algebra, parts, views
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.drawing.figure import Raster
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.solvers.patches.views.run import PatchRun, cores_at

PHOTO = np.ascontiguousarray(data.astronaut()[60:200:4, 150:330:4])
NOISY = (PHOTO + np.random.default_rng(0).normal(0, 12, PHOTO.shape)).clip(1, 254).astype(np.uint8)


def snapshot_of(given=NOISY, missing=None, algorithm="patch-ctn", **options):
    class Keep(ctn_gui.Watcher):
        def finish(self, result):
            self.result = result

    ctn_gui.restore(given, missing, algorithm=algorithm, watcher=(kept := Keep()), **options)
    subject = InspectedRun(picture=given, given=given, missing=missing, algorithm=algorithm)
    return Snapshot.of_result(subject, kept.result)


@pytest.fixture(scope="module")
def run():
    return snapshot_of(sigma=12, pretrained=True, iterations=0, stride=2)


@pytest.mark.parametrize("algorithm", ["patch-ctn", "patch-gd"])
@pytest.mark.parametrize("given", [NOISY, 257 * NOISY[..., :1].astype(np.uint16)], ids=["8", "16"])
def test_the_views_compute_the_ring_that_the_run_kept(algorithm, given):
    snapshot = snapshot_of(given, None, algorithm, sigma=12, iterations=8, stride=4)
    row, column = (each + 2 for each in snapshot.cores.origin)
    again = cores_at(snapshot, row, column)
    kept, computed = (algebra.reconstruct_picture(each) for each in (snapshot.cores, again))
    assert again.origin == snapshot.cores.origin and np.abs(kept).max() > 1e-3
    np.testing.assert_allclose(computed, kept, atol=1e-4)


def test_a_chosen_ring_is_its_restored_patch_less_the_mean(run):
    part = parts.chosen_part(run, Choices(pixel=(20, 30), part=(20, 30)))
    patch = algebra.reconstruct_picture(part.cores) + NOISY[16:24, 26:34].mean((0, 1)) / 255
    assert part.modelled.slices == np.s_[18:22, 28:32]
    assert np.abs(255 * patch - run.pixels[18:22, 28:32]).mean() < 5


def test_a_units_strongest_patch_has_its_largest_response(run, see):
    seen = see(run, core=1, unit=3, mode="weights")
    filters = seen.spots("Network ")
    assert len(filters) == 96 and all(spot.follows_pointer for spot in filters)
    assert filters[35].choose(0, 0) == {"core": 1, "unit": 3} and "Network 2, unit 4" in seen.texts
    _, strongest, *others = seen.spots("Row ")
    sums = [seen.numbers(spot.read(0, 0))[2] for spot in (strongest, *others)]
    assert sums[:8] == sorted(sums, reverse=True)[:8] and max(sums[8:]) < 0
    # At an edge, a patch is shown moved inside the picture.
    model = PatchRun(run)
    inside = (spot for spot in (strongest, *others) if min(spot.choose(0, 0)["pixel"]) > 2)
    row, column, total = seen.numbers(next(inside).read(0, 0))
    context = model.context_at((int(row) - 2, int(column) - 2)).values.flatten()
    assert float(context @ model.networks.first[35]) == pytest.approx(total, rel=0.01)


def test_switching_off_changes_the_whole_picture_and_not_the_run(run, see):
    def picture(seen):
        return next(m.colours for m in seen.figure.marks if isinstance(m, Raster) and m.smooth)

    usual = see(run, view="switches")
    assert np.abs(picture(usual).astype(int) - run.pixels).mean() < 2.5  # its grid differs
    one = usual.spot("Network 3, unit 2:").choose(0, 0)
    whole = views.controls(run, Choices(view="switches"))[2].choose(False)
    changes = [
        np.abs(picture(see(run, view="switches", **each)).astype(int) - picture(usual)).mean()
        for each in (one, whole)
    ]
    assert 0 < changes[0] < changes[1] and changes[1] > 3
    assert see(run, view="switches", **one).spot("Network 3, unit 2:").choose(0, 0) == {
        "switched_off": frozenset()
    }
    assert np.array_equal(picture(see(run, view="switches")), picture(usual))


@pytest.mark.parametrize("algorithm", ["patch-ctn", "patch-gd"])
@pytest.mark.parametrize("shape", [(35, 45, 3), (2, 7, 1)])
def test_every_view_of_the_run_draws_at_a_corner(see, algorithm, shape):
    given = NOISY[: shape[0], : shape[1], : shape[2]].copy()
    missing = np.random.default_rng(1).random((*shape[:2], 1)) < 0.4
    snapshot = snapshot_of(given, missing, algorithm, sigma=12, iterations=1, stride=4)
    names = views.views_of_run(snapshot)
    assert ("switches" in names) == (algorithm == "patch-ctn") and "patch" in names
    for name in (*names, "glance"):
        assert not see(snapshot, view=name, pixel=(0, 999), part=(0, 999)).figure.absent, name
