import numpy as np
import pytest
import torch

from ctn_gui.core.geometry import folding
from ctn_gui.tensor import folding as batched


@pytest.mark.parametrize(
    ("pixel", "index"),
    [
        ((1, 0), (1, 0, 0, 0, 0, 0, 0, 0)),
        ((0, 1), (2, 0, 0, 0, 0, 0, 0, 0)),
        ((2, 3), (2, 3, 0, 0, 0, 0, 0, 0)),
        ((128, 0), (0, 0, 0, 0, 0, 0, 0, 1)),
    ],
)
def test_known_pixels_land_at_their_indices(pixel, index):
    picture = np.zeros((256, 256, 3))
    picture[(*pixel, 2)] = 1
    assert np.argwhere(folding.fold(picture)).tolist() == [[*index, 2]]
    assert folding.indices(*pixel) == index


@pytest.mark.parametrize("channels", [1, 3])
def test_numpy_and_torch_fold_alike_and_unfold_exactly(channels):
    picture = np.random.default_rng(0).random((256, 256, channels))
    tensor = folding.fold(picture)
    assert np.array_equal(folding.unfold(tensor), picture)
    assert np.array_equal(batched.fold(torch.tensor(picture)[None])[0], tensor)
    assert np.array_equal(batched.unfold(torch.tensor(tensor)[None])[0], picture)
