"""This module transcribes t-CTV (Wang, Peng, Qin, Wang and Meng 2023) plainly, with full SVDs.

It is the reference for the tests, and the yardstick in benchmarks/stacks.py.
"""

import torch
from torch import Tensor


def plain_tctv(data: Tensor, observed: Tensor, tolerance: float = 1e-4) -> Tensor:
    """Complete a third-order tensor of about 0..1, which is 0 where it is not observed."""
    axes = range(3)
    impulse = torch.zeros_like(data)
    impulse[0, 0, 0] = 1
    stiffness = 1 + sum(torch.fft.fftn(difference(impulse, k)).abs().square() for k in axes)
    estimate, unobserved, multiplier = (torch.zeros_like(data) for _ in range(3))  # X, E and Λ
    gradients, multipliers = ([torch.zeros_like(data) for _ in axes] for _ in range(2))  # G and Γ
    penalty = 1e-4  # μ
    for _ in range(500):
        pulls = sum(difference_adjoint(gradients[k] - multipliers[k] / penalty, k) for k in axes)
        total = torch.fft.fftn(data - unobserved + multiplier / penalty + pulls)
        before, estimate = estimate, torch.fft.ifftn(total / stiffness).real
        for k in axes:
            target = difference(estimate, k) + multipliers[k] / penalty
            gradients[k] = shrink_singular_values(target, 1 / (3 * penalty))
            multipliers[k] = penalty * (target - gradients[k])
        unobserved = torch.where(observed, 0, data - estimate + multiplier / penalty)
        misfit = data - estimate - unobserved
        multiplier += penalty * misfit
        penalty *= 1.1
        if max((estimate - before).norm(), misfit.norm()) < tolerance * estimate.norm():
            break
    return torch.where(observed, data, estimate)


def difference(tensor: Tensor, axis: int) -> Tensor:
    """Return the circular forward difference along an axis."""
    return tensor.roll(-1, axis) - tensor


def difference_adjoint(tensor: Tensor, axis: int) -> Tensor:
    """Apply the transpose of `difference` along an axis."""
    return tensor.roll(1, axis) - tensor


def shrink_singular_values(tensor: Tensor, threshold: float) -> Tensor:
    """Soft-threshold the singular values of each slice, in the third axis's Fourier domain."""
    slices = torch.fft.fft(tensor).permute(2, 0, 1)
    left, values, right = torch.linalg.svd(slices, full_matrices=False)
    slices = left * (values - threshold).clamp(min=0)[:, None] @ right
    return torch.fft.ifft(slices.permute(1, 2, 0)).real
