"""The two papers' rivals against TensorLy and against their own definitions."""

import numpy as np
import pytest
import tensorly
import torch
from tensorly import decomposition as oracle

from ctn_gui.core.damage.recipes import Damage, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import StopReason, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.solvers import installed, separate
from ctn_gui.tensor import work

RIVALS = [name for name in installed() if issubclass(installed()[name], separate.SeparateSolver)]


@pytest.fixture
def rough(bench):
    """Of no low rank, so that a fit's error tells one method from another."""
    noise = torch.randn(16, 12, 9, generator=torch.Generator().manual_seed(0))
    return bench.planted((16, 12, 9), rank=6) + 0.02 * noise


def fitted(bench, name, tensor, **options):
    return bench.fit(bench.solver(name, **options), bench.problem(tensor)).kept[0].model


def error(estimate, tensor):
    return np.linalg.norm(np.asarray(estimate) - tensor.numpy())


def test_tr_svd_is_tensorlys(bench, rough):
    theirs = tensorly.tr_to_tensor(oracle.tensor_ring(rough.double().numpy(), [3, 3, 3, 3]))
    assert np.allclose(fitted(bench, "tr-svd", rough, rank=3).reconstruct(), theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("als", lambda x: oracle.tensor_ring_als(x, [2] * 4, n_iter_max=60, random_state=0)),
        ("rtr-als", lambda x: oracle.tensor_ring_als(x, [2] * 4, n_iter_max=60, random_state=0)),
        ("tt-wopt", lambda x: oracle.tensor_train(x, [1, 2, 2, 1])),
        ("rcp-als", lambda x: oracle.parafac(x, 2)),
        ("rtucker", lambda x: oracle.tucker(x, [2] * 3)),
    ],
)
def test_fits_complete_data_as_closely_as_tensorly(bench, rough, name, theirs):
    ours = fitted(bench, name, rough, rank=2, iterations=60, projection="11").reconstruct()
    reference = theirs(rough.double().numpy()).to_tensor()
    assert error(ours, rough) <= 1.03 * error(reference, rough)


def test_rtucker_leaves_tensorlys_backend_alone(bench, rough):
    fitted(bench, "rtucker", rough, rank=2)
    assert tensorly.get_backend() == "numpy"


@pytest.mark.parametrize("name", ["tr-svd", "rtr-svd"])
@pytest.mark.parametrize("allowed", [0.05, 0.12])
def test_an_allowed_rse_is_kept_with_smaller_bonds(bench, rough, name, allowed):
    model = fitted(bench, name, rough, rank=64, allowed_rse=allowed)
    assert error(model.reconstruct(), rough) <= allowed * rough.norm()
    assert model.parameters < fitted(bench, name, rough, rank=64, allowed_rse=0.02).parameters


@pytest.mark.parametrize("name", ["tr-svd", "rtr-svd"])
def test_an_allowed_rse_out_of_reach_is_reported(bench, rough, name):
    fit = bench.fit(bench.solver(name, rank=2, allowed_rse=0.01), bench.problem(rough))
    assert fit.notices == ["The allowed RSE is out of reach at this rank."]


def test_tr_svd_reports_the_bonds_that_short_modes_allow(bench):
    problem = bench.problem(bench.planted((4, 4, 4, 4, 3), rank=9))
    assert bench.fit(bench.solver("tr-svd", rank=8), problem).notices == [
        "The bonds are 2, 8, 8, 6, 2."
    ]


def test_bcpf_shrinks_to_the_planted_rank(bench):
    rng = torch.Generator().manual_seed(0)
    truth = torch.einsum("ir,jr,kr->ijk", *torch.randn(3, 15, 3, generator=rng)) / 4
    problem = bench.problem(truth + 0.01 * torch.randn(truth.shape, generator=rng), 0.4)
    ranks = bench.fit(bench.solver("bcpf", rank=12, iterations=50), problem).curves([0]).rank
    assert ranks[0] == 12
    assert ranks[-1] in (3, 4)  # one component may stay split in two
    assert (np.diff(ranks) <= 0).all()


@pytest.mark.parametrize("name", ["als", "tt-wopt", "trlrf", "bcpf"])
def test_a_wholly_missing_row_gets_the_average_row(bench, name):
    pixels = bench.planted((12, 10, 3)).numpy()
    missing = np.zeros((12, 10, 1), bool)
    missing[4] = True
    options = bench.solver(name, tensor="natural", rank=3, iterations=30, fidelity=100).values()
    result = engine.run([Task("a", Data(pixels), missing)], Method(name, options))[0]
    assert np.allclose(result.pixels[4], np.delete(pixels, 4, 0).mean(0), atol=0.03)
    assert "Whole rows" in result.notices[0]


def test_bcpf_falls_back_on_the_mean_when_every_component_goes():
    task = Task("a", Data(np.full((1, 2, 3), 150, np.uint8)), np.array([[[False], [True]]]))
    result = engine.run([task], Method("bcpf", {"rank": 3, "tensor": "folded"}))[0]
    assert (result.pixels == 150).all()


def test_natural_tiles_cover_a_large_picture(bench):
    pixels = bench.planted((8, 400, 3)).numpy()
    task = Damage().apply("a", Data(pixels), np.random.default_rng(0).random((8, 400, 3)) < 0.2)
    tiled, whole = (
        engine.run([task], Method("bcpf", {"rank": 4, "tiles": tiles}))[0]
        for tiles in (True, False)
    )
    assert tiled.internals.cores[1].shape[0] == 256
    assert whole.internals.cores[1].shape[0] == 400
    assert tiled.scores.rse < 0.03


def test_rank_auto_falls_as_the_noise_rises():
    walk = np.random.default_rng(0).normal(0, 0.004, (96, 96, 1)).cumsum(0).cumsum(1)
    clean = (0.5 + walk).repeat(3, 2).astype(np.float32)
    slight, heavy = (
        engine.run(
            [Damage(noise=NoiseRecipe(level=level)).apply("a", Data(clean))], Method("rtucker")
        )[0]
        for level in (2, 25)
    )
    assert slight.rank > 2 * heavy.rank
    assert heavy.scores.psnr > 20 * np.log10(255 / 25) + 5


@pytest.mark.parametrize("text", ["", "0", "10,,3", "ten", "1.5", "-4", "²"])
def test_a_malformed_projection_is_refused(text):
    with pytest.raises(InputError, match="Projection must be"):
        installed()["rtr-als"](projection=text)


def test_projection_sizes_follow_the_modes():
    def sizes(text):
        return installed()["rtr-svd"](projection=text).sizes((500, 80, 3), 8)

    assert sizes("100") == (100, 80, 3)
    assert sizes("10, 20, 9") == (10, 20, 3)
    assert sizes("auto") == (80, 80, 3)
    with pytest.raises(InputError, match="2 sizes, but the tensor has 3 modes"):
        sizes("10,10")


def test_too_small_a_projection_names_its_floor(bench, rough):
    fit = bench.fit(bench.solver("rtr-als", rank=4, projection="2"), bench.problem(rough))
    rse = error(fit.kept[0].model.reconstruct(), rough) / rough.norm()
    assert f"leaves an RSE of {rse:.3g}" in fit.notices[-1]


@pytest.mark.parametrize("name", RIVALS)
def test_stop_is_heard_inside_a_step(bench, monkeypatch, name):
    monkeypatch.setattr(separate, "REPORT_SECONDS", 0)
    monkeypatch.setattr(work, "BLOCK_COST", 500)
    problem = bench.usual_problem(name)
    solver = bench.solver(name, rank=2, projection="8", iterations=20)
    fit = bench.fit(solver, problem)
    monkeypatch.undo()
    assert torch.allclose(
        fit.kept[0].model.reconstruct(),
        bench.fit(solver, problem).kept[0].model.reconstruct(),
        atol=5e-3,
    )

    class Impatient(Watcher):
        def proceed(self):
            return False

    monkeypatch.setattr(separate, "REPORT_SECONDS", 0)
    task = Task("a", Data(problem.data[0].numpy()), sigma=5.0)
    result = engine.run([task], Method(name, solver.values()), Impatient())[0]
    assert result.stop is StopReason.CANCELLED
    assert len(result.curves.loss) == (name in ("tt-wopt", "trlrf"))  # these start at once
