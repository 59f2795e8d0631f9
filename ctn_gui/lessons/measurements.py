"""What a lesson can quote of a picture and of a run. Errors are RMS, on a 0..255 scale."""

import inspect
import math
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np

from ctn_gui.core import folding
from ctn_gui.core.damage import Hole
from ctn_gui.core.metrics import psnr, psnr_of
from ctn_gui.core.pixels import Floats, to_unit
from ctn_gui.core.planes import Plane
from ctn_gui.document.model import Image, Run
from ctn_gui.inspection import algebra, methods
from ctn_gui.inspection.snapshot import Inspected, Snapshot
from ctn_gui.lessons.pictures import photographed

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

    def patterns(self, share: float) -> float:
        """How many spectra must be mixed to give this share of the clean pixels' variance."""
        spectra = to_unit(self._image.picture.pixels).reshape(-1, self.channels())
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(spectra, rowvar=False)))[::-1]
        return 1 + int(np.searchsorted(variances.cumsum(), share * variances.sum()))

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

    def photo_psnr(self) -> float:
        """In the three bands of a cube that make its photograph. Of a picture, all of it."""
        kept = photographed(self._image.shape[2]) if self._image.picture.is_stack else slice(None)
        return psnr_of(float(np.square(self._errors[..., kept]).mean(dtype=np.float64)))

    def known(self) -> int:
        return PictureFigures(self._image).known()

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

    def error_in(self, top: float, left: float, side: float) -> float:
        """At the missing values of one square, which is given like a hole."""
        inside = min(top, left, side - 0.01) >= 0 and max(top, left, side) <= 0.99
        if self._image.missing is None or not inside:
            return math.nan
        square = Hole(top=top, left=left, side=side).generate(self._image.shape)
        return _rms(self._errors[np.broadcast_to(square & self._image.missing, self._image.shape)])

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

    def cores_error(self) -> float:
        cores = self._result.internals
        return algebra.error_of(cores, self._image.picture.pixels) if cores else math.nan

    @cached_property
    def _errors(self) -> Floats:
        return to_unit(self._result.pixels) - to_unit(self._image.picture.pixels)


def figures_of(subject: str) -> dict[str, int]:
    """The figures that a subject has, each with the number of its arguments."""
    members = vars(PictureFigures if subject == PICTURE else RunFigures)
    public = (name for name in members if not name.startswith("_"))
    generic = {name: len(inspect.signature(members[name]).parameters) - 1 for name in public}
    solvers = () if subject == PICTURE else methods.declared().values()
    return {name: 0 for solver in solvers for name in solver.inspection.figures} | generic


class Measurements:
    """A `formula.Measure` for one step's picture and the runs so far."""

    def __init__(self, image: Image, runs: Mapping[str, Run]) -> None:
        self._runs = runs
        self._subjects: dict[str, object] = {name: RunFigures(run) for name, run in runs.items()}
        self._subjects[PICTURE] = PictureFigures(image)
        self._known: dict[tuple[object, ...], float] = {}

    def __call__(self, subject: str, figure: str, *arguments: float) -> float:
        if (key := (subject, figure, *arguments)) not in self._known:
            generic = getattr(self._subjects[subject], figure, None)
            self._known[key] = generic(*arguments) if generic else _own(self._runs[subject], figure)
        return self._known[key]


def _own(run: Run, figure: str) -> float:
    """A figure that only some methods have."""
    image, result = run.image, run.result
    subject = Inspected(
        picture=image.picture.pixels,
        given=image.input,
        missing=image.missing,
        algorithm=result.method.algorithm,
    ).in_plane(image.picture, Plane())
    snapshot = Snapshot.of_result(subject, result)
    measure = methods.inspection_of(snapshot).figures.get(figure)
    return measure(snapshot) if measure and result.internals else math.nan


def _root(mean_square: float) -> float:
    return 255 * math.sqrt(mean_square)


def _rms(errors: Floats) -> float:
    return _root(np.square(errors).mean(dtype=np.float64)) if errors.size else math.nan
