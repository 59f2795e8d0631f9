"""Every solver on another device: a pretended one always, and a real GPU where there is one."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

from ctn_gui.solvers import SOLVERS
from ctn_gui.tensor import devices

AWAY = torch.device("meta")
QUICK = {"iterations": 2, "rank": 3, "effort": "fast", "projection": "8"}
aten = torch.ops.aten


class Away(torch.Tensor):
    """Claims to be on another device, but keeps its values, which a real meta tensor does not."""

    __torch_function__ = torch._C._disabled_torch_function_impl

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


class TwoDevices(TorchDispatchMode):
    """Computes on the CPU, but refuses what CUDA refuses: operands on both devices."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch spends seconds on importing its compiler

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        away = any(isinstance(each, Away) for each in tensors)
        at_home = any(not isinstance(each, Away) and each.ndim for each in tensors)
        if func is aten.copy_.default:
            away = isinstance(args[0], Away)
        elif away and at_home:
            raise RuntimeError(f"{func} got tensors on two devices")
        if kwargs.get("device") is not None:
            away, kwargs["device"] = kwargs["device"] == AWAY, torch.device("cpu")
        if away and kwargs.get("generator") is not None:
            raise RuntimeError(f"{func} got a CPU generator for another device")
        plain_args, plain_kwargs = tree_map(lambda x: getattr(x, "held", x), (args, kwargs))
        result = func(*plain_args, **plain_kwargs)
        if not away:
            return result
        result = tree_map(lambda x: Away(x) if isinstance(x, torch.Tensor) else x, result)
        return return_and_correct_aliasing(func, args, kwargs, result)


class Literals(TorchFunctionMode):
    """Tensors made from Python values bypass the dispatcher, so they are moved afterwards."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and args[0].device == AWAY:
            return torch.tensor(args[1], dtype=kwargs.get("dtype", args[0].dtype)).to(AWAY)
        if func in (torch.tensor, torch.as_tensor):
            args = tree_map(lambda x: getattr(x, "held", x), args)
            if kwargs.get("device") == AWAY:
                return func(*args, **kwargs | {"device": "cpu"}).to(AWAY)
        return func(*args, **kwargs)


def result_on(bench, name, device):
    problem = bench.moved(bench.usual_problem(name), lambda part: part.to(device))
    model = bench.fit(bench.solver(name, **QUICK), problem).kept[0].model
    model.internals()
    return model.reconstruct().detach().cpu()


def test_the_pretended_device_refuses_a_mixture():
    with TwoDevices(), pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2, device=AWAY) + torch.ones(2)


@pytest.mark.parametrize("name", SOLVERS)
def test_no_solver_mixes_devices(bench, name):
    with TwoDevices(), Literals():
        away = result_on(bench, name, AWAY)
    assert torch.allclose(away, result_on(bench, name, "cpu"), atol=1e-3)


@pytest.mark.gpu
@pytest.mark.skipif(devices.available() == ["cpu"], reason="there is no GPU here")
@pytest.mark.parametrize("name", SOLVERS)
def test_a_gpu_agrees_with_the_cpu(bench, name):
    there, here = (result_on(bench, name, each) for each in (devices.available()[0], "cpu"))
    assert (there - here).norm() / here.norm() < 0.01
