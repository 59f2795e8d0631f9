import pytest
import torch

from ctn_gui.tensor.adam import Adam

LAYOUTS = {
    "rows": lambda values: values.clone(),
    "channels last": lambda values: values.contiguous(memory_format=torch.channels_last),
    "transposed": lambda values: values.mT.contiguous().mT,
}


@pytest.mark.parametrize("gradients", [*LAYOUTS.values(), lambda each: each[:1].expand_as(each)])
@pytest.mark.parametrize("parameters", LAYOUTS.values(), ids=LAYOUTS)
def test_each_number_moves_against_its_own_gradient(parameters, gradients):
    values = torch.randn(2, 5, 3, 4, generator=torch.Generator().manual_seed(0))
    parameter, gradient = parameters(torch.zeros_like(values)), gradients(values)
    Adam([([parameter], 0.1)], (0.9, 0.99)).step([gradient])
    assert torch.allclose(parameter, -0.1 * gradient.sign(), atol=1e-4)
