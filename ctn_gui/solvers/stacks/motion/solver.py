"""Filling a clip's holes from the frames in which their pixels can be seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ctn_gui.core.data.data import COLOUR, TIME
from ctn_gui.core.data.pixels import Floats, Missing
from ctn_gui.core.geometry.box import bounding_box, expanded
from ctn_gui.solvers.problem import Problem, Step, progress_steps
from ctn_gui.solvers.stacks.base import CONTEXT, StackSolver, estimate_step
from ctn_gui.solvers.tiled.solver import TiledTransfer
from ctn_gui.tensor.work import Work, stage

# The flow is measured twice: beside a smooth fill, and then beside the first result. So many
# pixels from a hole, it is trusted.
_RIMS = (6, 2)


@dataclass(frozen=True, kw_only=True)
class Motion(StackSolver):
    """Follows the holes through time by optical flow, and guesses only what is never seen."""

    name = "motion"
    title = "Motion (not a tensor method)"
    summary = "For video: takes hidden pixels from the frames in which they can be seen."
    gains_from_rerun = True
    copies = 24
    shared_memory = TiledTransfer.shared_memory

    def restore(self, problem: Problem, rng: torch.Generator) -> Iterator[Step]:
        """Fill the clip. A stack with depth or bands is one clip for each of those."""
        assert problem.observed is not None
        device, axes = problem.data.device, problem.axes
        values, missing = problem.data[0].to("cpu", copy=True), ~problem.observed[0].cpu()
        pairs = zip(_clips(values, axes), _clips(missing, axes), strict=True)
        clips = [(frames, gaps) for frames, gaps in pairs if gaps.any()]
        for done, (frames, gaps) in enumerate(clips):
            if gaps.all():
                frames[:] = float(problem.means)
                continue
            span = done / len(clips), (done + 1) / len(clips)
            work = _fill(frames, gaps, device, rng)
            yield from progress_steps(work, "Following the motion", *span)
        yield estimate_step(problem, values.to(device), 1.0)


def _clips(tensor: Tensor, axes: tuple[str, ...]) -> list[np.ndarray]:
    """Return views of T × H × W × C, which together cover a tensor in the standard order.

    Without a time axis, the first further axis serves as one.
    """
    has_colour = axes[-1] == COLOUR and tensor.shape[-1] <= 3
    array = tensor.numpy() if has_colour else tensor.numpy()[..., None]
    if array.ndim == 3:
        return [array[None]]
    array = np.moveaxis(array, (axes.index(TIME) if TIME in axes else 2, 0, 1), (-4, -3, -2))
    return [array[index] for index in np.ndindex(array.shape[:-4])]


def _fill(
    frames: Floats, missing: Missing, device: torch.device, rng: torch.Generator
) -> Work[None]:
    """Fill the missing values of one clip in place."""
    from ctn_gui.solvers.stacks.motion.flow import Clip  # OpenCV is slow to import
    from ctn_gui.solvers.stacks.motion.tracking import Tracker

    margins = len(frames), CONTEXT, CONTEXT, frames.shape[3]
    box = expanded(bounding_box(missing, frames.shape), margins, frames.shape)
    frames, missing = frames[box], np.ascontiguousarray(missing[box])
    clip = Clip(np.ascontiguousarray(frames), missing)
    for start, rim in zip((0, 0.3), _RIMS, strict=True):
        yield from stage(clip.measure_flow(rim), start, start + 0.1)
        tracker, guesses = Tracker(clip), {}
        yield from stage(tracker.gather(), start + 0.1, start + 0.3)
        keys = tracker.key_frames() if rim == _RIMS[-1] else []
        for done, index in enumerate(keys):
            guesses[index] = _filled_alone(frames[index], missing[index], device, rng)
            yield 0.6 + 0.4 * done / len(keys)
        part = (slice(None), *tracker.box)
        np.copyto(clip.frames[part], tracker.blend(guesses), where=missing[part])
    np.copyto(frames, clip.frames, where=missing)


def _filled_alone(
    frame: Floats, missing: Missing, device: torch.device, rng: torch.Generator
) -> Floats:
    """Return one H × W × C frame as Tiled tCTN fills it, without the other frames."""
    data, observed = (torch.tensor(each)[None].to(device) for each in (frame, ~missing))
    *_, last = TiledTransfer(effort="fast").iterate(Problem(data=data, observed=observed), rng)
    assert last.model is not None
    return np.where(missing, last.model(0).reconstruct().cpu().numpy(), frame)
