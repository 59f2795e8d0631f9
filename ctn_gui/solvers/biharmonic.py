"""The classical baseline: scikit-image's biharmonic inpainting."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from ctn_gui.core.geometry.box import Box
from ctn_gui.core.geometry.tiling import tiles_with_margin
from ctn_gui.inspection.methods import Inspection
from ctn_gui.solvers.base import Solver
from ctn_gui.solvers.layouts import Layout, Whole
from ctn_gui.solvers.problem import Estimate, Problem, Step
from ctn_gui.solvers.slices import slice_by_slice
from ctn_gui.tensor.pyramid import Overview

# The sparse solve cannot be interrupted and grows faster than the area, so it runs on windows.
_WINDOW = 256
_MARGIN = 48
# For each pixel of a window that is nearly all hole.
_SOLVE_BYTES = 5000


@dataclass(frozen=True, kw_only=True)
class Biharmonic(Solver):
    """Fills holes with the smoothest surface that meets their rim. It removes no noise."""

    name = "biharmonic"
    title = "Biharmonic (not a tensor method)"
    summary = "scikit-image's smooth inpainting, as a classical baseline to compare with."
    family = "Baseline"
    decomposes = False
    inspection = Inspection(has_cores=False)

    @property
    def layout(self) -> Layout:
        """Only the damage, with a margin around it."""
        return Whole(context=_MARGIN)

    def refusal(self, *, masked: bool, noisy: bool) -> str | None:
        """Refuse a problem without missing values."""
        if not masked:
            return "Biharmonic inpainting fills missing pixels; it cannot remove noise."
        return None

    def memory(self, shape: tuple[int, ...]) -> int:
        """Return the bytes of the data, and of the sparse solve for one window."""
        window = math.prod(min(length, _WINDOW + 2 * _MARGIN) for length in shape[:2])
        return _SOLVE_BYTES * window + super().memory(shape)

    def prepare(self) -> None:
        """Import scikit-image, before the clock starts."""
        _library_function()

    def iterate(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Inpaint a picture, or each slice of a stack."""
        return slice_by_slice(self._inpaint_picture, problem, rng)

    def _inpaint_picture(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Inpaint one picture window by window, and yield a step after each."""
        assert problem.observed is not None
        given = problem.data[0].cpu().numpy()
        missing = ~problem.observed[0].cpu().numpy()
        model = Estimate(problem.unreached().cpu())
        notice = "Biharmonic inpainting leaves the noise." if problem.noise is not None else ""
        overview = Overview(problem.data[0].cpu(), problem.observed[0].cpu())
        todo = tiles_with_margin(missing, _WINDOW, _MARGIN)
        for done, window in enumerate(todo):
            values, holes = given[window.outer], missing[window.outer].copy()
            if len(todo) > 1 or holes.all(axis=(0, 1)).any():
                # A hole that runs out of the window is pinned there to a rough fill.
                rough = overview.filled(window.outer).numpy()
                pinned = holes & _cut_edges(window.outer, missing.shape)
                pinned |= holes.all(axis=(0, 1)) & ~pinned.any(axis=(0, 1))
                values, holes = np.where(pinned, rough, values), holes & ~pinned
            model.values.numpy()[window.inner] = _inpaint(values, holes)[window.crop]
            progress = (done + 1) / len(todo)
            yield Step(None, lambda row: model, progress, "Inpainting", notice, progress < 1)


SOLVERS = (Biharmonic,)


def _library_function() -> Callable[..., np.ndarray]:
    """Import scikit-image's `inpaint_biharmonic`, and return it."""
    from skimage.restoration import inpaint_biharmonic  # slow to import

    return inpaint_biharmonic


def _cut_edges(area: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Mark the pixels along those sides of a box that are not the picture's own edges."""
    rows, columns = area
    edges = np.zeros((rows.stop - rows.start, columns.stop - columns.start, 1), bool)
    edges[0] |= rows.start > 0
    edges[-1] |= rows.stop < shape[0]
    edges[:, 0] |= columns.start > 0
    edges[:, -1] |= columns.stop < shape[1]
    return edges


def _inpaint(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Return H × W × C values with their holes filled. `holes` has one channel, or C."""
    if holes.shape[2] > 1:
        planes = [_inpaint(values[..., [k]], holes[..., [k]]) for k in range(holes.shape[2])]
        return np.concatenate(planes, axis=2)
    if not holes.any():
        return values
    # Its stencil needs five pixels each way.
    height, width = holes.shape[:2]
    padding = (0, max(0, 5 - height)), (0, max(0, 5 - width)), (0, 0)
    values, holes = (np.pad(part, padding, mode="edge") for part in (values, holes))
    return _library_function()(values.astype(float), holes[..., 0], channel_axis=2)[:height, :width]
