"""The directions in which Adam moves tCTN's bias cores.

Pretrained cores keep much the same gauge from picture to picture, so their gradients keep the same
correlations. Meta-training records those, for each axis of each core, and Adam then works along
their eigenvectors, with longer steps where the gradients are weak.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ctn_gui.nn.pretrained import PretrainedLayers, covariance_key, covariance_shape
from ctn_gui.tensor.packing import Packing

_WHITENING = 0.2


class PlainBasis:
    """The basis of the paper's Adam: the cores' own entries."""

    def __init__(self, packing: Packing) -> None:
        self.size = packing.size

    def to_cores(self, coordinates: Tensor) -> Tensor:
        """Convert B × `size` coordinates in this basis to packed cores."""
        return coordinates

    def to_coordinates(self, gradient: Tensor) -> Tensor:
        """Convert a gradient on packed cores to the gradient on this basis's coordinates."""
        return gradient


class LearnedBasis(PlainBasis):
    """The basis of the eigenvectors of the gradients' covariance in pretraining."""

    def __init__(self, packing: Packing, covariance: Tensor, head: Packing) -> None:
        """Take a mean of `covariance_of` for `head`, whose cores fit in `packing`'s."""
        self._shape = len(packing.shape), packing.rank, max(packing.shape) * packing.rank
        self.size = self._shape[0] * self._shape[1] * self._shape[2]
        lengths = packing.rank, max(packing.shape), packing.rank
        lefts, rights = [], []
        for grams, trained, shape in zip(
            covariance.cpu(), head.core_shapes, packing.core_shapes, strict=True
        ):
            left, middle, right = (
                _directions(gram, min(known, needed), length)
                for gram, known, needed, length in zip(grams, trained, shape, lengths, strict=True)
            )
            lefts.append(left)
            rights.append(torch.kron(middle, right))
        device = covariance.device
        self._left, self._right = torch.stack(lefts).to(device), torch.stack(rights).to(device)
        # Coordinates are padded to equal cores, so that one product serves all nine.
        places = torch.arange(self.size, device=device).view(-1, *lengths)
        blocks = zip(places, packing.core_shapes, strict=True)
        self._places = torch.cat([block[:r, :i, :s].flatten() for block, (r, i, s) in blocks])

    def to_cores(self, coordinates: Tensor) -> Tensor:
        """Convert B × `size` coordinates in this basis to packed cores."""
        padded = self._left @ coordinates.view(-1, *self._shape) @ self._right.mT
        return padded.flatten(1).gather(1, self._places.expand(len(padded), -1))

    def to_coordinates(self, gradient: Tensor) -> Tensor:
        """Convert a gradient on packed cores to the gradient on this basis's coordinates."""
        padded = gradient.new_zeros(len(gradient), self.size)
        padded.scatter_(1, self._places.expand(len(padded), -1), gradient)
        return (self._left.mT @ padded.view(-1, *self._shape) @ self._right).flatten(1)


def pretrained_basis(
    layers: PretrainedLayers, packing: Packing, device: torch.device
) -> PlainBasis:
    """Return the basis that pretraining learned for these cores, or the plain one without any."""
    if (head := layers.head_for(packing)) is None:
        return PlainBasis(packing)
    return LearnedBasis(packing, layers.tensors[covariance_key(head)].detach().to(device), head)


def covariance_of(gradients: Tensor, packing: Packing) -> Tensor:
    """Return the Gram matrix along each axis of each core, summed over B × size gradients.

    The matrices are padded to one shape.
    """
    total = gradients.new_zeros(covariance_shape(packing))
    for grams, core in zip(total, packing.split(F.normalize(gradients, dim=1)), strict=True):
        for axis, gram in enumerate(grams, 1):
            rows = core.movedim(axis, 0).flatten(1)
            gram[: len(rows), : len(rows)] = rows @ rows.T
    return total


def _directions(gram: Tensor, known: int, length: int) -> Tensor:
    """Return a length × length basis: scaled eigenvectors of the first `known` rows, then axes."""
    directions = torch.eye(length)
    if gram[0, 0] > 0:
        strengths, vectors = torch.linalg.eigh(gram[:known, :known])
        lengths = (strengths / strengths.mean() + 1e-3) ** -_WHITENING
        directions[:known, :known] = vectors * lengths / lengths.mean()
    return directions
