"""Every solver on another device: a pretended one always, and a real GPU where there is one."""

import dataclasses

import numpy as np
import pytest
import torch
from skimage import data
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

import ctn_gui
from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.detectors import dust, noise
from ctn_gui.learning.batches import Batches
from ctn_gui.learning.photographs import Photographs
from ctn_gui.learning.soap import Soap
from ctn_gui.solvers import installed
from ctn_gui.solvers.holdout import with_held_out
from ctn_gui.solvers.paper.training import MetaTraining
from ctn_gui.solvers.problem import Estimate
from ctn_gui.solvers.tiled import rings
from ctn_gui.solvers.tiled.training import TiledTraining
from ctn_gui.tensor import devices, graphs

AWAY = torch.device("meta")
QUICK = {"iterations": 2, "rank": 3, "effort": "fast", "projection": "8"}
aten = torch.ops.aten
PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_"}
NOT_ON_APPLE = {"_linalg_eigh", "_linalg_svd", "linalg_eig", "linalg_lstsq"}
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)
WINDOWED = ("conv", "pool", "pad", "upsample", "col2im", "im2col")


class Away(torch.Tensor):
    """Claims to be on another device, but keeps its values, which a real meta tensor does not."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    is_mps = True  # the strictest kind

    def __new__(cls, values):
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=AWAY,
        )
        self.held = values
        return self

    def __repr__(self):
        return f"Away({tuple(self.shape)})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise AssertionError("An Away tensor was used outside its mode.")


def tensors_in(nested):
    """The tensors in lists and tuples of any depth. Torch's pytree is too slow for each step."""
    if isinstance(nested, list | tuple):
        return [tensor for part in nested for tensor in tensors_in(part)]
    return [nested] if isinstance(nested, torch.Tensor) else []


def with_tensors(change, nested):
    """Lists and tuples of any depth, with `change` applied to each tensor in them."""
    if isinstance(nested, list | tuple):
        return type(nested)([with_tensors(change, part) for part in nested])
    return change(nested) if isinstance(nested, torch.Tensor) else nested


def held(nested):
    return with_tensors(lambda tensor: getattr(tensor, "held", tensor), nested)


def strides(tensor):
    return [step for step, length in zip(tensor.stride(), tensor.shape, strict=True) if length > 1]


def gpu_objection(func, args, kwargs, tensors):
    """What CUDA or MPS refuses, or silently gets wrong, in an operation that the CPU takes."""
    name = func.overloadpacket.__name__
    if any(isinstance(each, Away) and each.dtype == torch.float64 for each in tensors):
        return "float64"
    if name in NOT_ON_APPLE:
        return "no kernel"
    if name == "_fused_adam_":
        for parameter, *others in zip(*args[:4], strict=True):
            if any(strides(each) != strides(parameter) for each in others):
                return "strides that differ"
    if any(part in name for part in WINDOWED) and any(0 in strides(each) for each in tensors):
        return "an expanded tensor"
    if name in PRODUCTS:
        left, right = args[-2:]
        if left.shape[-1] >= 32_767 and min(left.shape[-2], right.shape[-1]) >= 16:
            return "too long a sum"
        out = args[0] if name.endswith("_") else kwargs.get("out")
        if out is not None and (out.storage_offset() or not out.is_contiguous()):
            return "a slice to write to"
    if any(each.is_cpu and not each.ndim and each.storage_offset() for each in tensors):
        return "a number inside a tensor of the CPU's"
    return None


class TwoDevices(TorchDispatchMode):
    """Computes on the CPU, but refuses operands on both devices, and all that a GPU objects to."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch spends seconds on importing its compiler

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = tensors_in([*args, *kwargs.values()])
        away = any(isinstance(each, Away) for each in tensors)
        at_home = any(not isinstance(each, Away) and each.ndim for each in tensors)
        if func is aten.copy_.default:
            away = isinstance(args[0], Away)
        elif func in INDEXING and isinstance(args[0], Away):
            if func is not aten.index.Tensor and args[2].is_cpu and args[2].ndim:
                raise RuntimeError(f"{func} got values on two devices")  # only indices may be
        elif away and at_home:
            raise RuntimeError(f"{func} got tensors on two devices")
        if kwargs.get("device") is not None:
            away, kwargs["device"] = kwargs["device"] == AWAY, torch.device("cpu")
        if away and kwargs.get("generator") is not None:
            raise RuntimeError(f"{func} got a CPU generator for another device")
        if away and (objection := gpu_objection(func, args, kwargs, tensors)):
            raise RuntimeError(f"{func} got {objection}")
        result = func(*held(args), **{name: held(each) for name, each in kwargs.items()})
        if not away:
            return result
        result = with_tensors(Away, result)
        if any(each.dtype == torch.float64 for each in tensors_in(result)):
            raise RuntimeError(f"{func} made float64")
        return return_and_correct_aliasing(func, args, kwargs, result)


class Literals(TorchFunctionMode):
    """Tensors made from Python values bypass the dispatcher, so they are moved afterwards."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and args[0].device == AWAY:
            return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(AWAY)
        if func is torch.Tensor.__getitem__:
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            args = args[0], tuple(torch.tensor(x) if isinstance(x, list) else x for x in parts)
        if func in (torch.tensor, torch.as_tensor):
            args = held(args)
            if kwargs.get("device") == AWAY:
                return func(*args, **kwargs | {"device": "cpu"}).to(AWAY)
        return func(*args, **kwargs)


@pytest.fixture(autouse=True)
def precision(request, monkeypatch):
    """Everything runs in float32, unless a test asks for the precision that users get."""
    if getattr(request, "param", "float32") == "float32":
        monkeypatch.setattr(devices, "fast_bfloat16", lambda device: False)
    yield
    rings.loaded_networks.cache_clear()


def result_on(bench, name, device, problem=None, **options):
    problem = bench.moved(problem or bench.usual_problem(name), lambda part: part.to(device))
    solver = bench.solver(name, **QUICK | options)
    problem = with_held_out(problem, getattr(solver, "hold_out", 0), 0)
    model = bench.fit(solver, problem).kept[0].model
    if isinstance(model, Estimate):
        model.sample()
    return model.reconstruct().detach().cpu()


def assert_same_away(bench, name, problem=None, **options):
    with TwoDevices(), Literals():
        away = result_on(bench, name, AWAY, problem, **options)
    here = result_on(bench, name, "cpu", problem, **options)
    assert (away - here).norm() / here.norm() < 2e-3


def noisy_with_holes(bench, channels=3):
    white = Noise(np.full(6, 0.02, np.float32))
    return bench.problem(bench.planted((48, 80, channels), rank=5), 0.2, noise=white)


def ones(*shape):
    return torch.ones(shape, device=AWAY)


@pytest.mark.parametrize(
    ("objection", "operation"),
    [
        ("two devices", lambda: ones(2) + torch.ones(2)),
        ("float64", lambda: ones(2).double()),
        ("no kernel", lambda: torch.linalg.eigh(ones(2, 2))),
        ("expanded", lambda: torch.conv2d(ones(1, 1, 4, 4), ones(3, 3).expand(2, 1, 3, 3))),
        ("too long", lambda: ones(16, 40_000) @ ones(40_000, 16)),
        ("a slice", lambda: torch.mm(ones(2, 2), ones(2, 2), out=ones(2, 2, 2)[1])),
    ],
)
def test_the_pretended_device_is_as_strict_as_a_gpu(objection, operation):
    with TwoDevices(), pytest.raises(RuntimeError, match=objection):
        operation()


@pytest.mark.parametrize("name", installed())
def test_no_solver_asks_what_a_gpu_cannot_do(bench, name):
    assert_same_away(bench, name)


@pytest.mark.parametrize("channels", [1, 3])
def test_nor_do_the_flipped_passes(bench, channels):
    assert_same_away(bench, "tiled", noisy_with_holes(bench, channels), effort="balanced")


@pytest.mark.parametrize("name", ["gd", "ctn", "tctn"])
def test_nor_does_a_large_batch(bench, name):
    many = bench.moved(bench.usual_problem("ctn"), lambda part: torch.cat([part] * 16))
    many = dataclasses.replace(many, picture_noise=(0.05,) * 16)
    assert_same_away(bench, name, many, iterations=1)


@pytest.mark.parametrize("name", ["gd", "tctn"])
def test_nor_does_a_narrow_start(bench, name):
    problem = bench.usual_problem("ctn")
    assert_same_away(bench, name, problem, rank=9, iterations=2, smoothness=0.03)


@pytest.mark.parametrize("name", ["auto", "self-trained"])
def test_nor_does_a_noisy_stack(bench, name):
    white, axes = Noise(np.full(6, 0.02, np.float32)), ("rows", "columns", "time")
    problem = bench.problem(bench.planted((24, 20, 10), rank=5), 0.4, noise=white, axes=axes)
    assert_same_away(bench, name, problem, effort="balanced")


@pytest.mark.parametrize("name", installed(for_tensors=True, with_cores=True))
def test_nor_does_a_long_tensor(bench, name):
    truth = torch.rand(16, 33_000, generator=torch.Generator().manual_seed(0))
    rank = 16 if name in ("tt-wopt", "bcpf", "rcp-als", "rtucker") else 4
    with TwoDevices(), Literals():
        problem = bench.problem(truth)
        away = result_on(bench, name, AWAY, problem, rank=rank, iterations=1, projection="auto")
    assert away.isfinite().all()


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (TiledTraining, TiledTraining.Settings()),
        (MetaTraining, MetaTraining.Settings(rank=2, gamma=1)),
    ],
)
def test_nor_does_pretraining(make, settings):
    pixels = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)
    photos = Photographs([pixels], 256, 1 << 20)

    def losses_on(device):
        torch.manual_seed(0)
        training = make(device, settings, 0)
        losses = training.losses(Batches(training.make_example, photos, 0, 0)[0, range(3)], 0)
        losses.sum().backward()
        for each in training.network.parameters():
            each.grad = torch.zeros_like(each) if each.grad is None else each.grad
        training.update(0, 10)
        return losses.detach().cpu()

    with TwoDevices(), Literals():
        away = losses_on(AWAY)
    assert torch.allclose(away, losses_on(torch.device("cpu")), rtol=1e-3)


def spotted_and_noisy():
    photo = data.astronaut()[:128, 160:288]
    specks = ctn_gui.make_mask(photo.shape, 0.01, "dust", size=4)[..., None]
    noisy = photo + np.random.default_rng(0).normal(0, 8, photo.shape)
    return np.where(specks, 255, noisy).clip(0, 255).astype(np.uint8)


def test_the_detectors_run_on_the_chosen_device(monkeypatch):
    picture, used = spotted_and_noisy(), []
    here = ctn_gui.find_dust(picture, device="cpu"), ctn_gui.estimate_sigma(picture, device="cpu")
    for module in (dust, noise):
        monkeypatch.setattr(
            module,
            "load_network",
            lambda *what, load=module.load_network: used.append(what[1:]) or load(*what),
        )
    monkeypatch.setattr(devices, "choose", lambda name: {"cuda": AWAY}[name])
    with TwoDevices(), Literals():
        mask = ctn_gui.find_dust(picture, device="cuda")
        sigma = ctn_gui.estimate_sigma(picture, device="cuda")
    assert used == [("dust", AWAY), ("noise", AWAY)]
    assert here[0].any() and np.array_equal(mask, here[0]) and sigma == pytest.approx(here[1])


needs_gpu = pytest.mark.skipif(devices.available() == ["cpu"], reason="there is no GPU here")
in_both_precisions = pytest.mark.parametrize("precision", ["float32", "default"], indirect=True)


@pytest.mark.gpu
@needs_gpu
@in_both_precisions
@pytest.mark.parametrize("name", installed())
@devices.computing()
def test_a_gpu_agrees_with_the_cpu_and_repeats_itself(bench, name):
    problem, gpu = noisy_with_holes(bench) if name == "tiled" else None, devices.available()[0]
    there, again, here = (result_on(bench, name, each, problem) for each in (gpu, gpu, "cpu"))
    assert (there - here).norm() / here.norm() < 0.01
    assert torch.equal(there, again)


@pytest.mark.gpu
@needs_gpu
@in_both_precisions
def test_the_detectors_find_the_same_on_a_gpu():
    picture, both = spotted_and_noisy(), (devices.available()[0], "cpu")
    there, here = (ctn_gui.find_dust(picture, device=each) for each in both)
    assert (there != here).sum() < 0.05 * here.sum()
    there, here = (ctn_gui.estimate_sigma(picture, device=each) for each in both)
    assert there == pytest.approx(here, rel=0.02)


@pytest.mark.gpu
@pytest.mark.skipif("cuda" not in devices.available(), reason="there is no NVIDIA GPU here")
@in_both_precisions
def test_soap_takes_the_same_steps_as_a_cuda_graph(monkeypatch, caplog):
    def trained():
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(8, 8, 3).to("cuda", memory_format=torch.channels_last)
        soap, inputs = Soap(layer.parameters()), torch.randn(4, 8, 12, 12).cuda()
        for step in range(10):
            layer.zero_grad()
            (layer(inputs) - inputs[..., 1:-1, 1:-1]).square().mean().backward()
            soap.step(step, 0.01 * (step + 1), 0.1)
        return layer.weight.detach()

    with devices.computing():
        replayed = trained()
        monkeypatch.setattr(graphs, "_capture", lambda step: step)
        torch.testing.assert_close(replayed, trained())
    assert not caplog.records
