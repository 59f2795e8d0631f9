"""This module measures the figures that a lesson can quote of a picture and of a run.

Lesson files use the names of the public methods. Errors are RMS, on a 0..255 scale.
"""

import inspect
import math
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from ctn_gui.core.damage.recipes import Hole
from ctn_gui.core.data.pixels import Floats, to_unit
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.geometry import folding
from ctn_gui.core.metrics import psnr, psnr_of
from ctn_gui.document.model.document import Image, Run
from ctn_gui.inspection import algebra, methods
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.lessons.pictures import rgb_bands

PICTURE = "picture"  # the subject that is not a run


class PictureFigures:
    """The measurements of a step's damaged picture. Lessons can quote each public method."""

    def __init__(self, image: Image) -> None:
        self._image = image

    def side(self) -> int:
        """Return the picture's height in pixels."""
        return self._image.shape[0]

    def channels(self) -> int:
        """Return the picture's number of channels, or a cube's number of bands."""
        return self._image.shape[2]

    def values(self) -> int:
        """Return the number of values in the picture: height × width × channels."""
        return math.prod(self._image.shape)

    def missing(self) -> float:
        """Return the fraction of the picture's values that are missing."""
        return self._image.missing_share

    def known(self) -> int:
        """Return the number of the picture's values that are not missing."""
        return round(self.values() * (1 - self.missing()))

    def psnr(self) -> float:
        """Return the PSNR of the damaged picture against the clean one, in dB."""
        return psnr(self._image.task().pixels, self._image.picture)

    def patterns(self, share: float) -> float:
        """Return how many principal components explain this share of the spectra's variance."""
        spectra = to_unit(self._image.picture.pixels).reshape(-1, self.channels())
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(spectra, rowvar=False)))[::-1]
        return 1 + int(np.searchsorted(variances.cumsum(), share * variances.sum()))

    def slice_difference(self, mode: float) -> float:
        """Return the RMS difference between the slices along one mode of the clean picture.

        The picture is folded, `mode` counts from 1, and all pairs of slices are compared. The
        result is NaN unless the picture is 256 × 256.
        """
        if self.side() != folding.SIDE or mode not in range(1, folding.LEVELS + 2):
            return math.nan
        tensor = folding.fold(to_unit(self._image.picture.pixels))
        pairs = combinations(np.moveaxis(tensor, int(mode) - 1, 0), 2)
        return _rms(np.array([one - other for one, other in pairs]))


class RunFigures:
    """The measurements of one finished run.

    Lessons can quote each public method. A method returns NaN if the run has nothing of that kind.
    """

    def __init__(self, run: Run) -> None:
        self._result, self._image, self._curves = run.result, run.image, run.result.curves

    def psnr(self) -> float:
        """Return the result's PSNR against the clean picture, in dB."""
        return self._result.scores.psnr if self._result.scores else math.nan

    def photo_psnr(self) -> float:
        """Return the PSNR in a cube's red, green and blue bands, or in all of a picture."""
        kept = rgb_bands(self._image.shape[2]) if self._image.picture.is_stack else slice(None)
        return psnr_of(float(np.square(self._errors[..., kept]).mean(dtype=np.float64)))

    def known(self) -> int:
        """Return the number of values that were not missing in the run's input."""
        return PictureFigures(self._image).known()

    def ssim(self) -> float:
        """Return the result's structural similarity to the clean picture."""
        return self._result.scores.ssim if self._result.scores else math.nan

    def rse(self) -> float:
        """Return the norm of the result's error, divided by the norm of the clean picture."""
        return self._result.scores.rse if self._result.scores else math.nan

    def seconds(self) -> float:
        """Return the time that the solver took."""
        return self._result.seconds

    def steps(self) -> int:
        """Return the number of steps that the solver took."""
        return self._result.iterations

    def rank(self) -> float:
        """Return the rank that the solver used or reached."""
        return self._result.rank or math.nan

    def parameters(self) -> float:
        """Return the count of numbers in the cores that describe the picture."""
        return self._result.parameters or math.nan

    def tile_share(self) -> float:
        """Return the size of the inspectable cores, divided by the values that they describe."""
        if (internals := self._result.internals) is None:
            return math.nan
        return 1 / internals.compression_ratio

    def missing(self) -> float:
        """Return the fraction of values that were missing in the run's input."""
        return self._image.missing_share

    def error(self) -> float:
        """Return the result's RMS error over all values, on a 0..255 scale."""
        return _rms(self._errors)

    def missing_error(self) -> float:
        """Return the result's RMS error over the missing values, on a 0..255 scale."""
        if self._image.missing is None:
            return math.nan
        return _rms(self._errors[np.broadcast_to(self._image.missing, self._image.shape)])

    def error_in(self, top: float, left: float, side: float) -> float:
        """Return the RMS error over the missing values inside one square.

        The square is given like a `Hole`, in fractions of the picture.
        """
        inside = min(top, left, side - 0.01) >= 0 and max(top, left, side) <= 0.99
        if self._image.missing is None or not inside:
            return math.nan
        square = Hole(top=top, left=left, side=side).generate(self._image.shape)
        return _rms(self._errors[np.broadcast_to(square & self._image.missing, self._image.shape)])

    def training(self) -> float:
        """Return the RMS training error at the last step, on a 0..255 scale."""
        return self.training_at(math.inf)

    def training_at(self, step: float) -> float:
        """Return the RMS training error at the last step up to `step`, on a 0..255 scale."""
        losses = self._curves.loss[self._curves.step <= step]
        return _rms_from_mse(losses[-1]) if len(losses) else math.nan

    def steps_to(self, error: float) -> float:
        """Return the first step with an RMS training error of at most `error`, or infinity."""
        reached = self._curves.step[255 * np.sqrt(self._curves.loss) <= error]
        return int(reached[0]) if len(reached) else math.inf

    def settles_at(self, error: float) -> float:
        """Return the step from which the RMS training error stays at most `error`, or infinity."""
        worst_to_come = np.fmax.accumulate(self._curves.loss[::-1])[::-1]
        settled = self._curves.step[255 * np.sqrt(worst_to_come) <= error]
        return int(settled[0]) if len(settled) else math.inf

    def held_out(self) -> float:
        """Return the last RMS error measured on the held-out values, on a 0..255 scale."""
        errors = self._curves.held_out[np.isfinite(self._curves.held_out)]
        return _rms_from_mse(errors[-1]) if len(errors) else math.nan

    def best_held_out(self) -> float:
        """Return the lowest RMS error on the held-out values, on a 0..255 scale."""
        return _rms_from_mse(np.fmin.reduce(self._curves.held_out, initial=math.nan))

    def best_step(self) -> float:
        """Return the step at which the held-out error was lowest."""
        if math.isnan(self.best_held_out()):
            return math.nan
        return int(self._curves.step[np.nanargmin(self._curves.held_out)])

    def core_difference(self, core: float) -> float:
        """Return the RMS distance of a core's slices from their mean, over the core's RMS.

        The first core is number 1.
        """
        cores = self._result.internals.cores if self._result.internals else ()
        if core not in range(1, len(cores) + 1):
            return math.nan
        slices = cores[int(core) - 1]
        return _rms(slices - slices.mean(axis=-2, keepdims=True)) / (_rms(slices) or math.nan)

    def cores_error(self) -> float:
        """Return the RMS error of the cores' own picture, with no known pixels pasted back."""
        cores = self._result.internals
        return algebra.rms_error(cores, self._image.picture.pixels) if cores else math.nan

    @cached_property
    def _errors(self) -> Floats:
        """Return the result minus the clean picture, where white is 1."""
        return to_unit(self._result.pixels) - to_unit(self._image.picture.pixels)


def figures_of(subject: str) -> dict[str, int]:
    """Return the names of a subject's figures, each with the number of its arguments.

    `subject` is `PICTURE`, or the name of any run.
    """
    generic = _argument_counts(PictureFigures if subject == PICTURE else RunFigures)
    solvers = () if subject == PICTURE else methods.registered_solvers().values()
    return {name: 0 for solver in solvers for name in solver.inspection.figures} | generic


@cache
def _argument_counts(figures: type) -> dict[str, int]:
    """Return the names of a class's public methods, each with the number of its arguments."""
    public = {name: each for name, each in vars(figures).items() if not name.startswith("_")}
    return {name: len(inspect.signature(each).parameters) - 1 for name, each in public.items()}


class Measurements:
    """A `formula.Measure` that looks up figures of one step's picture and the runs so far."""

    def __init__(self, image: Image, runs: Mapping[str, Run]) -> None:
        self._runs = runs
        self._subjects: dict[str, object] = {name: RunFigures(run) for name, run in runs.items()}
        self._subjects[PICTURE] = PictureFigures(image)
        self._known: dict[tuple[object, ...], float] = {}

    def __call__(self, subject: str, figure: str, *arguments: float) -> float:
        """Return one figure of the picture or of a named run, and cache it."""
        if (key := (subject, figure, *arguments)) not in self._known:
            generic = getattr(self._subjects[subject], figure, None)
            self._known[key] = (
                generic(*arguments) if generic else _solver_figure(self._runs[subject], figure)
            )
        return self._known[key]


def _solver_figure(run: Run, figure: str) -> float:
    """Return a figure that the run's own solver declares, or NaN if it declares none."""
    image, result = run.image, run.result
    subject = InspectedRun(
        picture=image.picture.pixels,
        given=image.input,
        missing=image.missing,
        algorithm=result.method.algorithm,
    ).in_plane(image.picture, Plane())
    snapshot = Snapshot.of_result(subject, result)
    measure = methods.inspection_of(snapshot).figures.get(figure)
    return measure(snapshot) if measure and result.internals else math.nan


def _rms_from_mse(mean_square: float) -> float:
    """Convert a mean squared error, where white is 1, to an RMS error on a 0..255 scale."""
    return 255 * math.sqrt(mean_square)


def _rms(errors: Floats) -> float:
    """Return the root mean square of errors on a 0..255 scale, or NaN if there are none."""
    return _rms_from_mse(np.square(errors).mean(dtype=np.float64)) if errors.size else math.nan
