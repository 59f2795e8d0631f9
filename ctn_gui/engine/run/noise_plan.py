"""What a run knows about one task's noise: its strength, its place, and how to even it out."""

import numpy as np

from ctn_gui.core.damage import noise_level
from ctn_gui.core.damage.noise_level import Noise
from ctn_gui.core.damage.noise_model import NoiseModel
from ctn_gui.core.data.levels import sample
from ctn_gui.core.data.pixels import Missing, Pixels, mask_union, row_bands_of
from ctn_gui.core.geometry.box import WHOLE, Box, part_of
from ctn_gui.core.task import SIGMA, Task
from ctn_gui.detectors import noise as noise_meter
from ctn_gui.detectors.background import constant_background
from ctn_gui.detectors.instrument_noise import instrument_noise
from ctn_gui.engine.run.normalisation import NARROWEST_SIGMAS, Normalisation


class NoisePlan:
    """Call `prepare` once, and then `noises` for the ranges in which solvers see the data.

    Attributes:
        sigma: The noise, where black to white is 255. Under σ auto it is 0 until measured.
        is_wanted: Whether there is noise to remove.
        none_found: Whether σ auto has found no noise.
        model: If set, solvers get the values that it stabilises, whose noise has a deviation of 1.
        background: An exactly constant area, which has no noise.
    """

    def __init__(self, task: Task, unseen: Missing | None, device: str) -> None:
        """`unseen` marks the missing and ignored values. The noise network runs on `device`."""
        self._task, self._unseen, self._device = task, unseen, device
        given = SIGMA.check(task.sigma)
        self._to_be_measured = given == "auto"
        self.sigma = 0.0 if given == "auto" else float(given)
        self.is_wanted, self.none_found = bool(given), False
        self.model: NoiseModel | None = None
        self.background: Missing | None = None
        self._span = 1.0

    def prepare(self, span: float, is_local: bool) -> None:
        """Find the background and, under σ auto, the instrument's noise.

        `span` is white less black. Only a method that `is_local` gets stabilised values, since the
        transform raises a tensor's rank.
        """
        data, self._span = self._task.data, span
        if self._task.decompose:
            return
        if not self._to_be_measured:
            self.model = self._task.measured.noise if self._task.measured else None
            if not data.is_picture:
                self.background = constant_background(data, self._unseen)
            elif data.pixels.dtype != np.uint8:
                self.background = instrument_noise(data, self._unseen).background
            return
        model, self.background = instrument_noise(data, self._unseen)
        if model is None or (data.is_picture and not is_local):
            return
        if not model.is_noisy.any():
            self.is_wanted, self.none_found = False, True
            return
        self.sigma = 255 * model.deviation / span
        self.model = model if is_local else None
        # In a picture with even noise, the network also maps how that varies from place to place.
        self._to_be_measured = data.is_picture and model.is_uniform

    @property
    def deviation(self) -> float:
        """The noise's deviation in the values of `source`."""
        return 1.0 if self.model else self.sigma / 255 * self._span

    def source(self, block: Box) -> Pixels:
        """Return a block of the data, stabilised if there is a model."""
        given = self._task.pixels[block]
        return self.model.stabilise(given, block) if self.model else given

    def in_own_units(self, estimate: Pixels, used: Missing, block: Box) -> Pixels:
        """Convert an estimate of `source(block)` back. Only its `used` values are meaningful."""
        if self.model is None:
            return estimate
        if self.model.is_shot.any():
            used = used if self._unseen is None else used & ~part_of(self._unseen, block)
            estimate = self.model.without_bias(estimate, self.source(block), used, block)
        return self.model.unstabilise(estimate, block, self._task.pixels.dtype)

    def noise_free(self) -> Missing | None:
        """Mark the values that denoising must leave as they are."""
        found = mask_union(self._task.ignored, self.background)
        if self.model is None or self.model.is_noisy.all():
            return found
        clean = ~self.model.is_noisy
        return mask_union(found, np.broadcast_to(clean, self._task.pixels.shape))

    def stabilised_normalisation(self) -> Normalisation:
        """Return one range for all of a stabilised tensor."""
        ends = []
        for rows in row_bands_of(self._task.pixels):
            unseen = None if self._unseen is None else part_of(self._unseen, (rows,))
            if (known := sample(self.source((rows,)), unseen)).size:
                ends += [float(known.min()), float(known.max())]
        return Normalisation(min(ends), max(max(ends) - min(ends), NARROWEST_SIGMAS))

    def noises(self, planned: list[Normalisation]) -> list[Noise | None]:
        """Return the noise in each normalisation of the whole data, or None where there is none."""
        if not self.is_wanted:
            return [None] * len(planned)
        measured: dict[Normalisation, Noise] = {}
        typical: dict[int | None, Pixels] = {}  # each channel's bands, in the values of `source`
        for channel in dict.fromkeys(each.channel for each in planned):
            alike = [each for each in planned if each.channel == channel]
            if self._to_be_measured:
                telling = [each for each in alike if each.kind != "wider"] or alike[:1]
                measured |= {each: self._measure(each) for each in telling}
                main = max(telling, key=lambda each: each.share)
                typical[channel] = measured[main].bands * np.float64(main.span)
            elif self._task.data.is_picture:
                pixels = alike[0].channels(self.source(WHOLE))
                typical[channel] = noise_level.given_bands(self.deviation, pixels, self._unseen)
            else:
                typical[channel] = noise_level.white_bands(self.deviation, 1)
        if measured and self.model is None:
            self.sigma = max(noise_level.sigma_of(bands / self._span) for bands in typical.values())
        clipped = self.model is None or not self.model.is_shot.any()
        found: list[Noise | None] = []
        for each in planned:
            bands = (typical[each.channel] / each.span).astype(np.float32)
            noise = measured.get(each) or Noise(bands, may_be_clipped=clipped)
            # Noise this faint is less than a solver's own error, so it goes only on request.
            optional = bool(measured) or each.kind == "wider"
            found.append(None if optional and noise.most < noise_meter.FAINTEST else noise)
        if measured and not any(found):
            self.sigma, self.none_found = 0.0, True
        return found

    def _measure(self, normalisation: Normalisation) -> Noise:
        """Measure the noise in a normalisation's own pixels, or in all if those are few."""
        unseen = mask_union(self._unseen, self.background)
        if normalisation.owned is not None and (
            normalisation.kind == "narrower" or normalisation.share > 0.1
        ):
            unseen = mask_union(~normalisation.owned, unseen)
        if self._task.data.is_picture:
            pixels = normalisation.channels(self.source(WHOLE))
            return noise_meter.measure(
                pixels, unseen, normalisation.low, normalisation.span, self._device
            )
        sigma = noise_level.tensor_sigma(self._task.data, unseen)
        return Noise(noise_level.white_bands(sigma / normalisation.span, 1))
