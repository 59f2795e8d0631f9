"""The paper's operations that have no weights: the folding, the ring and the loss."""

from collections.abc import Sequence

from torch import Tensor

from ctn_gui.core.cores import contract_ring
from ctn_gui.tensor import folding


def fold(pictures: Tensor) -> Tensor:
    """Fold square pictures into tensors with one mode of length 4 for each scale.

    The first mode is a pixel's place in its 2 × 2 block, the last but one is its quadrant, and the
    last is colour. A plain reshape would give a different tensor, which a ring fits less well.

    Parameters
    ----------
    pictures : Tensor, B × 2^L × 2^L × C
        Pictures or masks of any type, with the channels last.

    Returns
    -------
    Tensor, B × 4 × … × 4 × C
        The same values, with L modes of length 4.

    Raises
    ------
    ValueError
        If the pictures are not square, or their side is not a power of two.

    Examples
    --------
    >>> fold(torch.rand(5, 8, 8, 3)).shape
    torch.Size([5, 4, 4, 4, 3])
    """
    shape = tuple(pictures.shape)
    if len(shape) != 4 or shape[1] != shape[2] or shape[1] < 2 or shape[1].bit_count() != 1:
        raise ValueError(f"fold takes B × 2^L × 2^L × C, with the channels last, not {shape}.")
    return folding.fold(pictures)


def unfold(tensors: Tensor) -> Tensor:
    """Turn folded tensors back into pictures. This is the inverse of `fold`.

    Parameters
    ----------
    tensors : Tensor, B × 4 × … × 4 × C
        Tensors with L modes of length 4.

    Returns
    -------
    Tensor, B × 2^L × 2^L × C
        The pictures.

    Raises
    ------
    ValueError
        If a mode between the first and the last does not have a length of 4.

    Examples
    --------
    >>> unfold(torch.rand(5, 4, 4, 4, 3)).shape
    torch.Size([5, 8, 8, 3])
    """
    if set(tensors.shape[1:-1]) != {4}:
        raise ValueError(f"unfold takes B × 4 × … × 4 × C, not {tuple(tensors.shape)}.")
    return folding.unfold(tensors)


def ring(cores: Sequence[Tensor]) -> Tensor:
    """Multiply out tensor rings: each entry is trace(G₁[i₁] … G_N[i_N]) (Eq. 4).

    Parameters
    ----------
    cores : sequence of N Tensors, each B × R_{n−1} × I_n × R_n
        The cores, with R₀ = R_N. A tensor train is the ring with R₀ = 1. B may be left out.

    Returns
    -------
    Tensor, B × I₁ × … × I_N
        The tensors that the cores describe.

    Raises
    ------
    ValueError
        If there are fewer than two cores, or the ranks of neighbouring cores differ.

    Examples
    --------
    >>> ring([torch.rand(5, 2, length, 2) for length in (6, 7, 8)]).shape
    torch.Size([5, 6, 7, 8])
    """
    shapes = [tuple(core.shape) for core in cores]
    if len(shapes) < 2 or any(shape[-3:-2] != shapes[n - 1][-1:] for n, shape in enumerate(shapes)):
        raise ValueError(f"Cores of the shapes {shapes} do not form a ring.")
    return contract_ring(list(cores))


def loss(cores: Sequence[Tensor], tensors: Tensor, observed: Tensor | None = None) -> Tensor:
    """Return the rings' squared error on the observed entries, averaged over the batch (Eq. 5).

    Parameters
    ----------
    cores : sequence of Tensors
        The cores, as `ring` takes them.
    tensors : Tensor, B × I₁ × … × I_N
        The data T. What it holds at unobserved places does not count, even NaN.
    observed : Tensor, optional
        The mask W, in a shape that broadcasts to that of `tensors`. By default all is observed.

    Returns
    -------
    Tensor
        One number: Σ ‖W ∗ (T − ring(cores))‖² / B.

    Examples
    --------
    >>> cores = [torch.ones(1, 1, 2, 1), torch.ones(1, 1, 3, 1)]
    >>> loss(cores, torch.zeros(1, 2, 3))
    tensor(6.)
    """
    if observed is None:
        return (tensors - ring(cores)).square().sum() / len(tensors)
    known = tensors.where(observed != 0, 0)
    return (observed * (known - ring(cores))).square().sum() / len(tensors)
