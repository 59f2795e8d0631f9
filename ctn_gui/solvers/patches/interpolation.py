"""Smooth interpolation of missing values, which gives the patch methods their rough fill."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.core.geometry.box import whole
from ctn_gui.tensor.pyramid import Overview

# Colour varies more slowly than brightness, so a lost channel follows the observed ones.
_COLOUR_WEIGHT = 4.0


def in_line_with(guess: Tensor, values: Tensor, known: Tensor) -> Tensor:
    """Return an H × W × C guess, changed smoothly so that it has these `values` where `known`.

    Pasting the values in would leave each as a speck, which the next pass would remove again. So
    their differences from the guess are interpolated, and added to it.
    """
    start = Overview((values - guess) * known, known).filled(whole(values.shape[:2]))
    return values.where(known, guess + smoothed(start, known, tension=2, steps=2))


def smoothed(filled: Tensor, known: Tensor, tension: float = 0.5, steps: int = 12) -> Tensor:
    """Move the values of an H × W × C picture that are not `known` towards a spline in tension.

    It takes so many steps of conjugate gradients on ‖Δu‖² + tension · ‖∇u‖². Without tension, and
    with enough steps, that is biharmonic inpainting. `known` is H × W × 1 or H × W × C.
    """
    planes, free = (each.permute(2, 0, 1)[None].contiguous() for each in (filled, ~known))
    free = free.to(planes)

    def gradient(planes: Tensor) -> Tensor:
        """Return the gradient of half that energy on the free values."""
        if free.shape[1] == 3:
            planes = torch.lerp(planes.mean(1, keepdim=True), planes, _COLOUR_WEIGHT)
        curvature = _negative_laplacian(planes)
        return _negative_laplacian(curvature).add_(curvature, alpha=tension).mul_(free)

    direction = residual = -gradient(planes)
    squares = residual.square().sum()
    for _ in range(steps):
        change = gradient(direction)
        length = squares / (direction * change).sum().clamp(min=1e-30)
        planes, residual = planes.addcmul(direction, length), residual.addcmul(change, -length)
        before, squares = squares, residual.square().sum()
        direction = residual.addcmul(direction, squares / before.clamp(min=1e-30))
    return planes[0].permute(1, 2, 0)


def _negative_laplacian(planes: Tensor) -> Tensor:
    """Return the sum of each value's differences from its four neighbours, for 1 × C × H × W."""
    padded = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    neighbours = padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2]
    neighbours.add_(padded[..., 2:, 1:-1]).add_(padded[..., :-2, 1:-1])
    return neighbours.neg_().add_(planes, alpha=4)
