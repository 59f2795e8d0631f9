"""One picture on its way through a patch method: its rough fill, and the passes that restore it."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.damage.noise_level import sigmas_of
from ctn_gui.core.geometry.box import Box
from ctn_gui.core.geometry.grid import cells_of
from ctn_gui.core.geometry.tiling import Tile, tiles_with_margin
from ctn_gui.solvers.clipping import Clipping
from ctn_gui.solvers.holdout import with_held_out, with_places_held_out
from ctn_gui.solvers.patches import patches
from ctn_gui.solvers.patches.interpolation import in_line_with, smoothed
from ctn_gui.solvers.problem import Problem
from ctn_gui.tensor.pyramid import Overview
from ctn_gui.tensor.work import Work, stage

ROUNDS = 10
_WINDOW, _WINDOW_MARGIN = 512, 16
_FAINTEST = 1e-4


def extra_noise_after(passes: int) -> float:
    """Return the deviation of the noise that stands for the guesses' errors after some passes."""
    return float(np.geomspace(60, 25, ROUNDS)[min(passes, ROUNDS - 1)]) / 255


class Picture:
    """A damaged picture, and its estimate.

    Attributes
    ----------
    filled : Tensor, H × W × C
        The observed values, with the current guess between them. Patches are cut from it.
    result : Tensor, H × W × C
        The restored picture. It is `filled` itself if there is no noise to remove.
    known : Tensor or None
        Where the values of `filled` are observed ones, H × W × 1 or H × W × C. None is everywhere.
    sigma, sigmas : float, Tensor
        The noise's typical deviation, and a coarse map of it. They are 0 without noise.
    unclipped : Tensor or None
        If noise was cut off at black or white, the share of its deviation that is left, H × W × C.
    """

    def __init__(self, problem: Problem, hold_out: float, seed: int, previewed: float) -> None:
        """Hold out a share of the observed values.

        Without holes, only the last pass counts. The others then restore about `previewed` pixels.
        """
        self.noise, self.span = problem.noise, problem.span
        self._values = values = problem.data[0]
        self._observed = None if problem.observed is None else problem.observed[0]
        self.has_holes = self._observed is not None
        wanted = np.ones((*values.shape[:2], 1), bool)
        if self._observed is not None and self.noise is None:
            wanted = ~self._observed.cpu().numpy()
        self._windows = self._early_windows = tiles_with_margin(wanted, _WINDOW, _WINDOW_MARGIN)
        if not self.has_holes:
            self._early_windows = self._windows[: math.ceil(previewed / self._windows[0].size)]
        self._trial = _with_held_out_in(problem, self._early_windows, hold_out, seed)
        self.known = None if self._trial.observed is None else self._trial.observed[0]
        self.result = self.filled = self._trial.data[0].clone()
        self.is_partial = len(self._early_windows) < len(self._windows)
        self.unclipped: Tensor | None = None
        self.sigma, self.sigmas = 0.0, values.new_zeros(1, 1)
        if self.noise is not None:
            seen = values if self._observed is None else values[self._observed.expand_as(values)]
            self._clipping = Clipping(seen, self.noise)
            cells = self.noise.bands[None, None] if self.noise.cells is None else self.noise.cells
            self.unclipped = self._clipping.deviations(values, self._observed)
            # Contexts are divided by at least the noise, and a measured map can have zeros.
            self.sigma = max(self.noise.sigma / 255, _FAINTEST)
            self.sigmas = values.new_tensor(sigmas_of(cells) / 255).clamp(min=0.1 * self.sigma)

    @property
    def pixels(self) -> int:
        """The number of pixels that a pass over the whole picture restores."""
        return sum(window.size for window in self._windows)

    @cached_property
    def detailed_pixel(self) -> tuple[int, int]:
        """The row and column with the most contrast around them, among some near the middle."""
        sides = self.filled.shape[:2]
        lines = (torch.linspace(0.3 * side, 0.7 * side, 9).long() for side in sides)
        rows, columns = torch.cartesian_prod(*lines).to(self.filled.device).T
        around = patches.windows_at(self.filled, rows - 2, columns - 2, 4)
        best = around.flatten(1, 2).std(1).sum(1).argmax()
        return int(rows[best]), int(columns[best])

    def random_places(self, count: int, rng: torch.Generator) -> list[Tensor]:
        """Return the rows, and the columns, of so many random pixels."""
        sides, device = self.filled.shape[:2], self.filled.device
        return [torch.randint(side, (count,), generator=rng).to(device) for side in sides]

    def fill_roughly(self) -> Work[None]:
        """Interpolate the missing and the held-out values. Call this before any pass."""
        if self.known is not None:
            overview = Overview(self._trial.data[0], self.known)
            for done, window in enumerate(self._early_windows):
                yield done / len(self._early_windows)
                rough = overview.filled(window.outer)
                if self.has_holes:
                    rough = smoothed(rough, self.known[window.outer])
                self.filled[window.inner] = rough[window.crop]
        if self.noise is not None:
            self.result = self.filled.clone()

    def use_held_out_values(self) -> None:
        """Let the passes from now on see every observed value, and restore the whole picture."""
        self.known, self._early_windows = self._observed, self._windows
        if self.known is None:
            self.filled.copy_(self._values)
        else:
            self.filled.copy_(self._values.where(self.known, self.filled))

    def held_out_error(self) -> Tensor:
        """Return the result's mean squared error on the held-out values, or NaN without any."""
        if self._trial.held_out is None:
            return self.result.new_full((1,), math.nan)
        return self._trial.held_out.error(self.result[None])

    def extra_noise(self, usual: float) -> float:
        """Return the deviation of the noise that stands for the errors of the guesses in holes.

        It is `usual` in a clean picture. Real noise that spreads into the holes takes its place.
        """
        if not self.has_holes:
            return 0.0
        return math.sqrt(max(0, usual**2 - (2 * self.sigma) ** 2))

    def typical_level(self, extra: float) -> Tensor:
        """Return the typical deviation of the noise, with the `extra_noise`."""
        return self.filled.new_tensor(math.hypot(self.sigma, self.extra_noise(extra)))

    def _levels(self, extra: float, area: Box) -> Tensor:
        """Return a coarse map of the deviation of the noise in a box, with the `extra_noise`."""
        sigmas = self.sigmas[cells_of(area)] if self.sigmas.numel() > 1 else self.sigmas
        return (sigmas.square() + self.extra_noise(extra) ** 2).sqrt()

    def run_pass(
        self, source: patches.CoreSource, number: int, size: int, stride: int
    ) -> Work[None]:
        """Restore every patch once, and bring the blend back in line with the observed values.

        The pass's `number`, from 0, sets its extra noise and where the edges of its patches lie.
        """
        extra = extra_noise_after(number)
        shift = 3 * number % stride, (number + number // stride) % stride
        count = len(self._early_windows)
        for done, window in enumerate(self._early_windows):
            area, levels = window.outer, self._levels(extra, window.outer)
            work = patches.blended(source, self.filled[area], levels, size, stride, shift)
            blend = yield from stage(work, done / count, (done + 1) / count)
            if self.noise is not None:
                self.result[window.inner] = self._clipping.without_bias(blend[window.crop])
            if self.known is not None:
                values, known = self._values[area], self.known[area]
                # A few held-out values in a picture without holes need no interpolation.
                filled = (
                    in_line_with(blend, values, known)
                    if self.has_holes
                    else values.where(known, blend)
                )
                self.filled[window.inner] = filled[window.crop]
        self.is_partial = count < len(self._windows)


def _with_held_out_in(
    problem: Problem, windows: Sequence[Tile], share: float, seed: int
) -> Problem:
    """Return the problem with about `share` of the observed values in some windows held out."""
    anywhere = with_held_out(problem, share, seed).observed
    if anywhere is None:
        return problem
    held = torch.zeros_like(anywhere)
    for window in windows:
        held[0][window.inner] = ~anywhere[0][window.inner]
    return with_places_held_out(
        problem, held if problem.observed is None else held & problem.observed
    )
