"""Score how visible a repair is. PSNR rewards blur, so it cannot tell.

    python benchmarks/visibility.py RESULT TRUTH MASK

White in MASK is the repair. This needs the `peers` extra, and downloads ResNet-18's ImageNet
weights from Hugging Face the first time.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn
from torch.nn import functional

WEIGHTS_REPOSITORY = "timm/resnet18.a1_in1k"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225])


class ResidualBlock(nn.Module):
    """ResNet's basic block. One that adds channels also halves the height and the width."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        """Return the block's output: two convolutions, added to the input."""
        hidden = self.bn1(self.conv1(features)).relu()
        return (self.downsample(features) + self.bn2(self.conv2(hidden))).relu()


class ResNetFeatures(nn.Module):
    """The stem and the first three stages of ResNet-18, named as in the published weights."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(ResidualBlock(64, 64), ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(ResidualBlock(64, 128), ResidualBlock(128, 128))
        self.layer3 = nn.Sequential(ResidualBlock(128, 256), ResidualBlock(256, 256))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Return four feature maps of B × 3 × H × W pictures: the stem's and each stage's."""
        stem = self.bn1(self.conv1(pictures)).relu()
        first = self.layer1(functional.max_pool2d(stem, 3, stride=2, padding=1))
        second = self.layer2(first)
        return [stem, first, second, self.layer3(second)]


@cache
def load_network() -> ResNetFeatures:
    """Return the network with its ImageNet weights, which are downloaded if need be."""
    from huggingface_hub import hf_hub_download

    weights = load_file(hf_hub_download(WEIGHTS_REPOSITORY, "model.safetensors"))
    network = ResNetFeatures()
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network.eval().requires_grad_(False)


def feature_distance(result: np.ndarray, truth: np.ndarray, missing: np.ndarray) -> float:
    """Return how far a repair's ResNet-18 features are from the truth's. Lower is less visible.

    `result` and `truth` are H × W × 3 on a 0..255 scale, and `missing` is an H × W boolean mask.
    Each position's feature vector is scaled to length 1. The squared distances are averaged over
    the repair in each of four layers, and then over the layers.
    """
    pair = (np.stack([result, truth]) / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    mask = torch.tensor(missing, dtype=torch.float32)[None]
    distances = []
    for features in load_network()(torch.from_numpy(pair).float().movedim(-1, 1)):
        of_result, of_truth = functional.normalize(features, dim=1)
        squares = (of_result - of_truth).square().sum(dim=0)
        # A position counts by the fraction of its pixels that were repaired.
        (coverage,) = functional.adaptive_avg_pool2d(mask, squares.shape)
        distances.append(np.average(squares.numpy(), weights=coverage.numpy()))
    return float(np.mean(distances))


def grain_ratio(result: np.ndarray, truth: np.ndarray, missing: np.ndarray) -> float:
    """Return a repair's finest detail as a fraction of the truth's: 1 is right, and 0 a smudge.

    The finest detail is the standard deviation, inside the mask, of what a Gaussian blur of one
    pixel removes. The arguments are as for `feature_distance`.
    """
    deviations = []
    for picture in (result, truth):
        values = picture.astype(np.float64)
        detail = values - gaussian_filter(values, 1, axes=(0, 1))
        deviations.append(detail[missing].std())
    return float(deviations[0] / deviations[1])


def main() -> None:
    """Print both scores of the files that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("result", "truth", "mask"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    arguments = parser.parse_args()
    result = np.asarray(Image.open(arguments.result).convert("RGB"))
    truth = np.asarray(Image.open(arguments.truth).convert("RGB"))
    missing = np.asarray(Image.open(arguments.mask).convert("L")) >= 128
    if result.shape != truth.shape or missing.shape != truth.shape[:2]:
        parser.error("the three pictures must have the same size")
    if not missing.any():
        parser.error("nothing in MASK is white")
    print(f"distance {feature_distance(result, truth, missing):.3f}", end=", ")
    print(f"grain {grain_ratio(result, truth, missing):.2f}")


if __name__ == "__main__":
    main()
