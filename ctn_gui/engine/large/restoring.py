"""Restoring a large file into another: its parts are restored as the writer comes to them.

Each finished part goes to a `PartStore`. The writer takes the input slab by slab, with the patches
of the parts that touch the slab pasted on. So what has no damage is only copied, and a run that
resumes, or that other processes have helped, finds its parts there already.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from ctn_gui.core.damage.ranged_mask import RangedMask
from ctn_gui.core.data.data import COLOUR, COLUMNS, ROWS, Data
from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.box import Box, union, whole
from ctn_gui.core.geometry.tiling import Tile, slabs
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.engine.large import parts as planning
from ctn_gui.engine.large.patches import Patch
from ctn_gui.engine.large.progress import Progress, Stopped
from ctn_gui.engine.large.solving import Mask, PartSolver, Treatment
from ctn_gui.engine.large.store import PartStore
from ctn_gui.io import writing
from ctn_gui.io.fingerprint import Fingerprint
from ctn_gui.io.formats import stack_layout, video
from ctn_gui.io.formats.header import Header, Part
from ctn_gui.io.masks.large_masks import MaskFile
from ctn_gui.io.reading import ReadOptions, open_file
from ctn_gui.io.save_options import SaveOptions
from ctn_gui.tensor.cluster import Cluster

_SLAB_VALUES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class Request:
    """A large file to restore, and the file to write."""

    source: Path
    target: Path
    treatment: Treatment
    # Returns the mask for a header's template. What must be closed later goes into the stack.
    open_mask: Callable[[Data, ExitStack], Mask | None]
    reading: ReadOptions
    saving: SaveOptions
    overwrite: bool = False
    resume: bool = True  # otherwise the parts of an unfinished run are deleted


@dataclass(frozen=True)
class Outcome:
    """What a finished run has done."""

    parts: int  # that were changed
    sigma: float
    seconds: float


def restore_in_parts(
    request: Request,
    watcher: Watcher,
    notify: Callable[[str], None],
    cluster: Cluster | None = None,
) -> Outcome | None:
    """Restore a file into the target, which appears only when it is whole. Return None on Stop.

    `notify` gets what the user should know; what the save will lose comes before the work. A
    volume's finished parts are kept after a stop or an error, and the same request resumes with
    them. All the processes of a `cluster` must call this. They share the parts, and the first
    writes the file.
    """
    began, told, cluster = time.monotonic(), set[str](), cluster or Cluster()

    def tell(*sentences: str) -> None:
        """Pass on the sentences that are new."""
        for sentence in sentences:
            if sentence not in told and cluster.rank == 0:
                told.add(sentence)
                notify(sentence)

    with ExitStack() as resources:
        try:
            with cluster.together():
                run = _Run(request, Progress(watcher), resources, tell)
                if cluster.rank == 0:
                    run.settle()
            with cluster.together():
                run.plan(cluster)
            changed = run.write() if cluster.rank == 0 else 0
        except Stopped:
            return None
        return Outcome(changed, run.sigma, time.monotonic() - began)


class _Run:
    """One process's run on a large file. Call `settle` in one process, then `plan` and `write`."""

    def __init__(
        self, request: Request, progress: Progress, resources: ExitStack, tell: Callable[..., None]
    ) -> None:
        """Open the file and its mask, refuse what cannot be done, and measure the noise."""
        self._request, self._progress, self._resources, self._tell = (
            request,
            progress,
            resources,
            tell,
        )
        progress.check("Measuring")
        self._fingerprint = Fingerprint.of(request.source)
        self._reader = reader = resources.enter_context(open_file(request.source, request.reading))
        self._stack = stack = reader.header.template
        stack_layout.check_file_size(request.source, stack)
        self._mask = mask = request.open_mask(stack, resources)
        self._solver = solver = PartSolver(
            request.source.name, reader, mask, request.treatment, progress
        )
        self._extents = None
        if not solver.has_unmarked_work and not isinstance(mask, MaskFile):
            self._extents = (
                [] if mask is None else planning.damage_extents(stack, mask, solver.margin)
            )
        self._parts = self._plan_parts()
        if not self._parts:
            raise self._nothing_to_restore()
        solver.measure(self._parts)
        # A video's parts may be far larger than its file, so each is deleted once it is written.
        self._keeps_parts = stack_layout.source_format(stack) not in video.FORMATS
        self._store = PartStore(request.target)
        self._in_use: set[int] = set()  # the parts that the writer has come to, and not forgotten
        self._changed: set[int] = set()
        self._tell_losses()

    @property
    def sigma(self) -> float:
        """The noise that is removed, where black to white is 255."""
        return self._solver.sigma

    def settle(self) -> None:
        """Prepare the store, and put the methods for all the parts in it unless they are there."""
        store, solver = self._store, self._solver
        if not (self._request.resume and self._keeps_parts):
            store.delete()
        store.begin(self._identity())
        self._resources.callback(self._tidy_up)
        if not store.is_empty:
            self._tell("An unfinished run is resumed.")
        if store.recall("methods") is None:
            self._progress.check("Choosing a method")
            sentences = solver.choose_methods(self._parts) if solver.chooses else []
            store.note("notices", sentences)
            store.note(
                "methods",
                {kind: [each.algorithm, each.options] for kind, each in solver.methods.items()},
            )
        self._tell(*store.recall("notices"))

    def plan(self, cluster: Cluster) -> None:
        """Cut the stack to suit the methods. With other processes, restore this one's share."""
        if (methods := self._store.recall("methods")) is None:
            raise InputError(f"All the processes must see the same folder {self._store.folder}.")
        self._solver.methods = {kind: Method(*each) for kind, each in methods.items()}
        self._parts = self._plan_parts()
        self._starts, self._stops = np.array(
            [[(side.start, side.stop) for side in part.outer] for part in self._parts]
        ).transpose(2, 0, 1)
        share = range(cluster.rank, len(self._parts), cluster.size)
        waiting = [number for number in share if not self._store.has(number)]
        self._progress.expect(parts=len(waiting))
        for number in waiting if cluster.size > 1 else ():
            self._restore(number)

    def write(self) -> int:
        """Write the result, restoring each part that is not stored. Return how many changed."""
        request, header = self._request, self._header()
        options = request.saving.values()
        makes_opaque = request.treatment.transparent_is_missing and self._stack.alpha is not None
        can_edit = writing.can_edit_frames(request.target, header.template) and not makes_opaque
        # Editing codes all the frames again, whereas `write_parts` copies an unchanged video.
        if can_edit and any(self._patches(whole(header.shape))):
            edits = self._frame_edits()
            writing.write_frame_edits(
                request.target, header, edits, overwrite=request.overwrite, **options
            )
        else:
            writing.write_parts(
                request.target, header, self._slabs(), overwrite=request.overwrite, **options
            )
        self._store.delete()
        self._tell(*self._solver.notices)
        self._tell_losses()  # a video's later frames may have had more to lose
        if request.treatment.dust and not self._changed:
            self._tell("No dust was found.")
        return len(self._changed)

    def _plan_parts(self) -> list[Tile]:
        """Return the parts that may need work."""
        stored_axes, solver = self._reader.stored_axes, self._solver
        parts = planning.plan_parts(self._stack, stored_axes, self._extents, solver.follows_motion)
        return list(filter(solver.may_need_work, parts))

    def _header(self) -> Header:
        """Return the header to write, with the black and white that a conversion may need."""
        stack = self._reader.header.template
        return Header(replace(stack, origin={**stack.origin, "levels": self._solver.levels}))

    def _tell_losses(self) -> None:
        """Tell what the file has to say, and what saving it will lose."""
        stack, options = self._header().template, self._request.saving.values()
        self._tell(*stack.notices, *writing.save_losses(self._request.target, stack, **options))

    def _identity(self) -> dict[str, str]:
        """Return a text for each thing that a resumed run must have in common with the first."""
        treatment, mask = self._request.treatment, self._mask
        options = sorted(each for each in treatment.method.options.items() if each[0] != "device")
        return {
            "input": repr((self._fingerprint, self._request.reading)),
            "mask": _describe_mask(mask),
            "method": repr((treatment.method.algorithm, options)),
            "setting": repr(replace(treatment, method=Method())),
        }

    def _tidy_up(self) -> None:
        """Delete the store, unless it has parts that a later run can resume with."""
        if self._store.is_empty or not self._keeps_parts:
            self._store.delete()

    def _restore(self, number: int) -> None:
        """Restore a part, and store its patch."""
        with self._progress.part():
            self._store.save(number, self._solver.restore(self._parts[number]))

    def _patches(self, box: Box) -> Iterator[tuple[Tile, Patch]]:
        """Yield the changed parts that touch a box, in order, and restore those not yet stored."""
        starts, stops = np.array([(side.start, side.stop) for side in box]).T
        touching = ((self._starts < stops) & (self._stops > starts)).all(axis=1)
        for number in np.flatnonzero(touching).tolist():
            if not self._store.has(number):
                self._restore(number)
            if patch := self._store.load(number):
                self._changed.add(number)
                yield self._parts[number], patch
            self._in_use.add(number)

    def _paste(self, patches: Iterable[tuple[Tile, Patch]], box: Box, onto: Pixels) -> None:
        """Paste patches onto the values of a box."""
        for part, patch in patches:
            patch.paste(part, box, onto, self._stack.no_data)

    def _boxes(self, order: Sequence[str], most_values: int) -> Iterator[Box]:
        """Yield the slabs to write. Then refuse the result if it is worthless or out of date."""
        axes = [self._stack.axes.index(axis) for axis in order if axis != COLOUR]
        count = sum(1 for _ in slabs(self._stack.pixels.shape, axes, most_values))
        self._progress.expect(slabs=count)
        for done, box in enumerate(slabs(self._stack.pixels.shape, axes, most_values), 1):
            if not self._keeps_parts:
                passed = {n for n in self._in_use if self._stops[n, axes[0]] <= box[axes[0]].start}
                for number in passed:
                    self._store.forget(number)
                self._in_use -= passed
            if done == count:  # a writer need not ask for more than the last
                self._check_result(box)
            yield box

    def _check_result(self, last: Box) -> None:
        """Raise an InputError if nothing was there to restore, or if the input has changed."""
        for _ in self._patches(last):
            pass
        treatment = self._request.treatment
        if not (self._changed or treatment.sigma or treatment.dust):
            self._store.delete()
            raise self._nothing_to_restore()
        if Fingerprint.of(self._request.source) != self._fingerprint:
            self._store.delete()
            raise InputError(f"{self._request.source} has changed while it was being restored.")

    def _slabs(self) -> Iterator[Part]:
        """Yield all of the result, in the order in which the target's format takes it."""
        stack, request = self._stack, self._request
        order = writing.written_axes(request.target, stack)
        one_slice = stack.pixels.size // math.prod(stack.further_axes.values())
        most_values = _SLAB_VALUES if order[0] in (ROWS, COLUMNS) else max(_SLAB_VALUES, one_slice)
        if order[0] != self._reader.stored_axes[0]:  # each slab is then read from all over the file
            most_values = max(most_values, planning.most_values(stack))
        for box in self._boxes(order, most_values):
            data = self._reader.read_as_stored(box)
            self._paste(self._patches(box), box, data.pixels)
            self._progress.slab()
            yield box, data.made_opaque() if request.treatment.transparent_is_missing else data

    def _frame_edits(self) -> Iterator[video.FrameEdit | None]:
        """Yield the edit of each frame of a video, or None for a frame without changes."""
        height, width, _, colours = self._stack.pixels.shape
        for box in self._boxes(self._reader.stored_axes, height * width * colours):
            patches = list(self._patches(box))
            self._progress.slab()
            if not patches:
                yield None
                continue
            area = reduce(union, (patch.area(part) for part, patch in patches))
            yield video.FrameEdit(area, partial(self._paste, patches, (*area, *box[2:])))

    def _nothing_to_restore(self) -> InputError:
        """Return the error for a file without marks, noise or NaN."""
        name = self._request.source.name
        return InputError(
            f"Nothing to restore in {name}: mark missing pixels, or give a noise level."
        )


def _describe_mask(mask: Mask | None) -> str:
    """Return a text that is equal for equal masks."""
    if isinstance(mask, RangedMask):
        return repr([(each.start, each.stop, _describe_mask(each.missing)) for each in mask.spans])
    if isinstance(mask, np.ndarray):
        return repr((mask.shape, hashlib.sha256(np.packbits(mask).data).hexdigest()))
    return mask.key if mask else ""
