"""What a lesson can quote of a picture and of a run. Errors are RMS, on a 0..255 scale."""

import inspect
import math
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np

from ctn_gui.core import folding
from ctn_gui.core.cores import Cores
from ctn_gui.core.metrics import psnr
from ctn_gui.core.pixels import Floats, to_unit
from ctn_gui.document.model import Image, Run
from ctn_gui.inspection import algebra, first_layer
from ctn_gui.inspection.learned import FirstLayer, main_cores

PICTURE = "picture"  # the subject that is not a run


class PictureFigures:
    """Each public method is a figure of the step's picture, with its damage."""

    def __init__(self, image: Image) -> None:
        self._image = image

    def side(self) -> int:
        return self._image.shape[0]

    def channels(self) -> int:
        return self._image.shape[2]

    def values(self) -> int:
        return math.prod(self._image.shape)

    def missing(self) -> float:
        return self._image.missing_share

    def known(self) -> int:
        return round(self.values() * (1 - self.missing()))

    def psnr(self) -> float:
        return psnr(self._image.task().pixels, self._image.picture)

    def slice_difference(self, mode: float) -> float:
        """Between two slices along a mode (from 1) of the folded clean picture, over all pairs."""
        if self.side() != folding.SIDE or mode not in range(1, folding.LEVELS + 2):
            return math.nan
        tensor = folding.fold(to_unit(self._image.picture.pixels))
        pairs = combinations(np.moveaxis(tensor, int(mode) - 1, 0), 2)
        return _rms(np.array([one - other for one, other in pairs]))


class RunFigures:
    """Each public method is a figure of one run, NaN if the method has nothing of the kind."""

    def __init__(self, run: Run) -> None:
        self._result, self._image, self._curves = run.result, run.image, run.result.curves

    def psnr(self) -> float:
        return self._result.scores.psnr if self._result.scores else math.nan

    def ssim(self) -> float:
        return self._result.scores.ssim if self._result.scores else math.nan

    def rse(self) -> float:
        return self._result.scores.rse if self._result.scores else math.nan

    def seconds(self) -> float:
        return self._result.seconds

    def steps(self) -> int:
        return self._result.iterations

    def rank(self) -> float:
        return self._result.rank or math.nan

    def parameters(self) -> float:
        return self._result.parameters or math.nan

    def tile_share(self) -> float:
        """The numbers in the cores that can be inspected, over the values that they describe."""
        if (internals := self._result.internals) is None:
            return math.nan
        return 1 / internals.compression_ratio

    def missing(self) -> float:
        return self._image.missing_share

    def error(self) -> float:
        return _rms(self._errors)

    def missing_error(self) -> float:
        if self._image.missing is None:
            return math.nan
        return _rms(self._errors[np.broadcast_to(self._image.missing, self._image.shape)])

    def training(self) -> float:
        return self.training_at(math.inf)

    def training_at(self, step: float) -> float:
        losses = self._curves.loss[self._curves.step <= step]
        return _root(losses[-1]) if len(losses) else math.nan

    def steps_to(self, error: float) -> float:
        """The first step with a training error this low, or infinity."""
        reached = self._curves.step[255 * np.sqrt(self._curves.loss) <= error]
        return int(reached[0]) if len(reached) else math.inf

    def held_out(self) -> float:
        errors = self._curves.held_out[np.isfinite(self._curves.held_out)]
        return _root(errors[-1]) if len(errors) else math.nan

    def best_held_out(self) -> float:
        return _root(np.fmin.reduce(self._curves.held_out, initial=math.nan))

    def best_step(self) -> float:
        if math.isnan(self.best_held_out()):
            return math.nan
        return int(self._curves.step[np.nanargmin(self._curves.held_out)])

    def core_difference(self, core: float) -> float:
        """How far a core's slices (the first core is 1) are from their mean, for their size."""
        cores = self._result.internals.cores if self._result.internals else ()
        if core not in range(1, len(cores) + 1):
            return math.nan
        slices = cores[int(core) - 1]
        return _rms(slices - slices.mean(axis=-2, keepdims=True)) / (_rms(slices) or math.nan)

    def weights(self) -> float:
        return self._layer.initial.size if self._layer else math.nan

    def likeness(self) -> float:
        return self._likeness(first_layer.mean_weights(self._layer)) if self._layer else math.nan

    def untrained_likeness(self) -> float:
        if self._layer is None:
            return math.nan
        return self._likeness(first_layer.random_means(self._layer.initial.shape))

    def moved_alike(self) -> float:
        """The share of the first layer that moved within 1% as far as its network's median."""
        if self._layer is None:
            return math.nan
        distances = np.abs(self._layer.mean_change())
        usual = np.median(distances, axis=(1, 2, 3), keepdims=True)
        return float(np.mean(np.abs(distances - usual) <= 0.01 * usual))

    def sign_match(self) -> float:
        """The share of the first layer that moved as "brighter than mid-grey or not" predicts."""
        if self._layer is None or self._image.shape[0] != folding.SIDE:
            return math.nan
        bright = first_layer.halved(self._image.picture.pixels) > 0.5
        shares = ((self._layer.mean_change() > 0) == bright).mean(axis=(1, 2, 3))
        return float(np.maximum(shares, 1 - shares).mean())  # a network may move either way

    def main_error(self) -> float:
        return self._error_of(main_cores(self._result.internals))

    def cores_error(self) -> float:
        internals = self._result.internals
        return self._error_of(internals if internals and internals.folded else None)

    @cached_property
    def _errors(self) -> Floats:
        return to_unit(self._result.pixels) - to_unit(self._image.picture.pixels)

    @property
    def _layer(self) -> FirstLayer | None:
        return FirstLayer.of(self._result.internals)

    def _likeness(self, weights: Floats) -> float:
        """How the size of the values in the paper's pictures correlates with the result."""
        tile = self._result.pixels[: folding.SIDE, : folding.SIDE]
        sizes = np.abs(first_layer.paper_pictures(weights, tile)).mean(axis=0)
        small = np.broadcast_to(first_layer.halved(tile), sizes.shape)
        if not (sizes.std() and small.std()):
            return math.nan
        return float(np.corrcoef(sizes.ravel(), small.ravel())[0, 1])

    def _error_of(self, cores: Cores | None) -> float:
        if cores is None or self._image.shape[0] != folding.SIDE:
            return math.nan
        return _rms(algebra.picture_of(cores).clip(0, 1) - to_unit(self._image.picture.pixels))


def figures_of(subject: str) -> dict[str, int]:
    """The figures that a subject has, each with the number of its arguments."""
    methods = vars(PictureFigures if subject == PICTURE else RunFigures)
    public = (name for name in methods if not name.startswith("_"))
    return {name: len(inspect.signature(methods[name]).parameters) - 1 for name in public}


class Measurements:
    """A `formula.Measure` for one step's picture and the runs so far."""

    def __init__(self, image: Image, runs: Mapping[str, Run]) -> None:
        self._subjects: dict[str, object] = {name: RunFigures(run) for name, run in runs.items()}
        self._subjects[PICTURE] = PictureFigures(image)
        self._known: dict[tuple[object, ...], float] = {}

    def __call__(self, subject: str, figure: str, *arguments: float) -> float:
        if (key := (subject, figure, *arguments)) not in self._known:
            self._known[key] = getattr(self._subjects[subject], figure)(*arguments)
        return self._known[key]


def _root(mean_square: float) -> float:
    return 255 * math.sqrt(mean_square)


def _rms(errors: Floats) -> float:
    return _root(np.square(errors).mean(dtype=np.float64)) if errors.size else math.nan
