"""Restoring an interlaced video one field at a time.

The even and the odd lines of such a frame were taken at different moments. Anything that moves is
in two places, so a fill from the neighbouring lines would blend the two.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.metrics import Scores, score
from ctn_gui.core.records import Frame, Result, StopReason, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.solvers.loop import joined

Run = Callable[[Sequence[Task], Method, Watcher], list[Result]]
_WHOLE = (slice(None),)


@dataclass(frozen=True, eq=False)
class _Part:
    """A task to run, which is one field of a given task, or all of it."""

    task: Task
    owner: int  # the index of the given task
    lines: tuple[slice, ...]  # where its pixels are in the given task's


def any_interlaced(tasks: Sequence[Task]) -> bool:
    """Return whether any of the tasks has fields that must be restored apart."""
    return any(_fields_of(task) for task in tasks)


def run_apart(run: Run, tasks: Sequence[Task], method: Method, watcher: Watcher) -> list[Result]:
    """Run each field as a task of its own. The watcher and the results get whole frames."""
    parts = [
        _Part(field, owner, lines)
        for owner, task in enumerate(tasks)
        for field, lines in _fields_of(task) or [(task, _WHOLE)]
    ]
    results = run([part.task for part in parts], method, _Weaver(watcher, tasks, parts))
    pairs = list(zip(parts, results, strict=True))
    return [
        _woven(task, [(part, result) for part, result in pairs if part.owner == owner])
        for owner, task in enumerate(tasks)
    ]


def _fields_of(task: Task) -> list[tuple[Task, tuple[slice, ...]]]:
    """Return the fields that need work, each with its lines, or none if the task is run whole."""
    data, axis = task.data, task.data.origin.get("field_axis")
    if axis is None or task.decompose or data.pixels.shape[axis] < 2:
        return []
    data.check(task.name, task.missing)
    origin = {key: value for key, value in data.origin.items() if key != "field_axis"}
    fields = []
    for parity in (0, 1):
        lines = (*_WHOLE * axis, slice(parity, None, 2))
        missing = task.missing
        if missing is not None and missing.shape[axis] > 1:
            missing = missing[lines]
        if missing is not None and missing.all():
            return []  # only the other field can tell what this one showed
        if task.sigma or (missing is not None and missing.any()):
            alpha = None if data.alpha is None else data.alpha[lines]
            field = replace(data, pixels=data.pixels[lines], alpha=alpha, origin=origin)
            truth = None if task.truth is None else task.truth[lines]
            damaged = missing if missing is not None and missing.any() else None
            own = replace(task, data=field, missing=damaged, truth=truth, searched=False)
            fields.append((own, lines))
    return fields


def _woven(task: Task, done: Sequence[tuple[_Part, Result]]) -> Result:
    """Return one result from those of a task's fields. It has no cores, as none describe it all."""
    results = [result for _, result in done]
    if done[0][0].task is task:
        return results[0]
    pixels = task.pixels.copy()
    for part, result in done:
        pixels[part.lines] = result.pixels
    errors = [each.held_out for each in results if each.held_out is not None]
    counts = [each.parameters for each in results if each.parameters is not None]
    stopped = any(each.stop is StopReason.CANCELLED for each in results)
    curves = joined([each.curves for each in results])
    return replace(
        results[0],
        pixels=pixels,
        scores=_scores(task, pixels),
        held_out=sum(errors) / len(errors) if errors else None,
        curves=curves,
        iterations=curves.steps_taken(max(each.iterations for each in results)),
        seconds=sum(each.seconds for each in results),
        stop=StopReason.CANCELLED if stopped else results[0].stop,
        parameters=sum(counts) if counts else None,
        sigma=max(each.sigma for each in results),
        notices=tuple(dict.fromkeys(notice for each in results for notice in each.notices)),
        internals=None,
    )


def _scores(task: Task, pixels: Pixels, *, quick: bool = False) -> Scores | None:
    """Score pixels against the task's truth, or return None without one."""
    return None if task.truth is None else score(pixels, task.clean, quick=quick)


class _Weaver(Watcher):
    """Passes a run on to a watcher, with each field put back into its whole frames."""

    def __init__(self, watcher: Watcher, tasks: Sequence[Task], parts: Sequence[_Part]) -> None:
        self._watcher, self._tasks, self._parts = watcher, tasks, parts
        self._shown: dict[int, Pixels] = {}

    def proceed(self) -> bool:
        """Ask the watcher whether to go on."""
        return self._watcher.proceed()

    def advance(self, progress: float, phase: str) -> None:
        """Pass the progress on to the watcher."""
        self._watcher.advance(progress, phase)

    def wants_frame(self, step: int) -> bool:
        """Ask the watcher whether it wants a frame, and copy its wishes for that frame."""
        watcher = self._watcher
        wanted = watcher.wants_frame(step)
        self.focus = sum(part.owner < watcher.focus for part in self._parts)
        self.wants_internals, self.wants_psnr = watcher.wants_internals, watcher.wants_psnr
        self.wants_scores = watcher.wants_scores
        return wanted

    def show(self, frame: Frame) -> None:
        """Put a field's frame back among the whole frames, and pass those on to the watcher."""
        part = self._parts[frame.task]
        task = self._tasks[part.owner]
        if part.task is not task:
            pixels = self._shown.get(part.owner, task.pixels).copy()
            pixels[part.lines] = frame.pixels
            self._shown[part.owner] = pixels
            scores = frame.scores and _scores(task, pixels, quick=True)
            frame = replace(frame, pixels=pixels, scores=scores, internals=None)
        self._watcher.show(replace(frame, task=part.owner))
