"""Tensor random projection: steps 1, 2 and 4 of Yuan et al.'s randomized tensor ring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ctn_gui.tensor.linalg import energy, orthonormal, unfolding
from ctn_gui.tensor.products import add_product, matmul
from ctn_gui.tensor.work import Work, blocks, product, stage


@dataclass(frozen=True, eq=False)
class Projection:
    """A small tensor P and bases U_n such that X ≈ P ×₁ U₁ … ×_N U_N.

    A model Z of P has the squared error `floor` + ‖P − Z‖² on X.
    """

    tensor: Tensor  # P: K₁ × … × K_N
    bases: Sequence[Tensor | None]  # U_n: I_n × K_n, or None for a mode that is left as it is
    energy: float  # ‖X‖²
    floor: float  # ‖X‖² − ‖P‖²

    def lift(self, cores: Sequence[Tensor]) -> list[Tensor]:
        """Convert ring cores (R × K × R') or factors (K × R) of P to those of X."""
        return [
            core if basis is None else basis @ core
            for basis, core in zip(self.bases, cores, strict=True)
        ]


def project(data: Tensor, sizes: Sequence[int], passes: int, seed: int) -> Work[Projection]:
    """Shrink each mode to at most its size, with `passes` power iterations (the paper has none).

    Each mode is projected before the next is sketched, so only the first reads the whole tensor.
    """
    rng = torch.Generator().manual_seed(seed)
    bases: list[Tensor | None] = [None] * data.ndim
    modes = [mode for mode, size in enumerate(sizes) if size < data.shape[mode]]
    tensor, done = data, 0.0
    for mode in modes:
        share = 1 - done if mode == modes[-1] else (1 - done) / (1 + sizes[mode] / data.shape[mode])
        turn = done + share * max(1, 2 * passes) / (max(1, 2 * passes) + 1)
        matrix = unfolding(tensor, mode)
        basis = yield from stage(_range_basis(matrix, sizes[mode], passes, rng), done, turn)
        smaller = yield from stage(product(basis.T, matrix), turn, done := done + share)
        tensor = smaller.view(-1, *tensor.movedim(mode, 0).shape[1:]).movedim(0, mode)
        bases[mode] = basis
    tensor, total = tensor.contiguous(), energy(data)
    return Projection(tensor, bases, total, max(0.0, total - energy(tensor)))


def projection_size(shape: Sequence[int], sizes: Sequence[int]) -> int:
    """Return roughly how many numbers `project` holds beside the data."""
    bases = sum(length * size for length, size in zip(shape, sizes, strict=True) if size < length)
    return 4 * bases + (2 * math.prod(shape) if bases else 0)


def _range_basis(matrix: Tensor, size: int, passes: int, rng: torch.Generator) -> Work[Tensor]:
    """Return an orthonormal basis of `size` columns for the main range of a matrix X.

    It spans X M for a Gaussian M, or X Xᵀ times an earlier basis for each of `passes`.
    """
    rows, columns = matrix.shape
    size, turns = min(size, columns), max(1, passes)
    basis = _first_guess(matrix, size, rng) if passes else None
    for turn in range(turns):
        sketch = matrix.new_zeros(rows, size)
        for block in blocks(columns, max(rows, 256) * size):
            part = matrix[:, block]
            if basis is None:
                mixing = torch.randn(part.shape[1], size, generator=rng).to(matrix)
            else:
                mixing = matmul(basis.T, part).T
            add_product(sketch, part, mixing)
            yield (turn + block.stop / columns) / turns
        basis = orthonormal(sketch)
    assert basis is not None
    return basis


def _first_guess(matrix: Tensor, size: int, rng: torch.Generator) -> Tensor:
    """Return a basis of a few random columns, from which a power iteration can start."""
    sample = matrix[:, torch.randint(matrix.shape[1], (size,), generator=rng).to(matrix.device)]
    # The noise keeps the guess from being orthogonal to what the sample lacks.
    noise = torch.randn(sample.shape, generator=rng).to(matrix)
    return orthonormal(sample + noise * (1e-3 * sample.abs().mean() + 1e-10))
