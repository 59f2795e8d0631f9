"""A picture's one current state: what the view shows, and what saving, copying and export write."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakSet

import numpy as np

from ctn_gui.core.data.data import COLOUR, Data
from ctn_gui.core.data.pixels import Missing
from ctn_gui.core.data.planes import planes
from ctn_gui.core.geometry.box import bounding_box
from ctn_gui.core.options import AUTO
from ctn_gui.core.records import UNFINISHED, StopReason
from ctn_gui.document.edits.masks import dilate
from ctn_gui.document.edits.repairs import apply_run
from ctn_gui.document.model.document import Document, Image, Run

# A fill can equal the old value. One that lies among changed values, this near, was reached too.
_NEAR = 4
# The pictures in which σ auto has found no noise. A picture never changes, so that stays true.
_noiseless: WeakSet[Data] = WeakSet()


def note_noiseless(image: Image) -> None:
    """Remember that σ auto finds no noise in an image's pixels, so that it leaves no work to do."""
    _noiseless.add(image.picture)


@dataclass(frozen=True, eq=False)
class ImageState:
    """An image as one of its runs left it or, without a run, as it is being worked on."""

    image: Image
    run: Run | None = None
    # Without a run: the chosen or latest one, if an edit outdated it and it was never applied.
    outdated: Run | None = None

    @classmethod
    def current(cls, document: Document, image: Image) -> Self:
        """Return the chosen run, else the latest one that is up to date, else the working image."""
        runs = [
            run for run in document.runs_of(image) if run.image.first_slice == image.first_slice
        ]
        chosen = document.chosen_runs.get(image.id)
        own = next((run for run in runs if chosen and run.id == chosen.run), None)
        # A choice ends with an edit, and when its run is deleted.
        if chosen and chosen.revision == image.revision and (own or chosen.run is None):
            return cls(image, own)
        if run := next((run for run in reversed(runs) if run.is_up_to_date(image)), None):
            return cls(image, run)
        last = own or next(reversed(runs), None)
        unused = last and last.image.picture.pixels is image.picture.pixels
        return cls(image, outdated=last if unused else None)

    @property
    def unapplied_run(self) -> Run | None:
        """Return the up-to-date run whose result painting builds on, or None.

        An experiment has no such run, because its truth must stay. Nor has an excerpt.
        """
        run, image = self.run, self.image
        is_kept = image.experiment or image.excerpt
        return run if run and run.is_up_to_date(image) and not is_kept else None

    def with_run_applied(self) -> Image:
        """Return the image to paint on, with the result of `unapplied_run` applied."""
        return apply_run(self.image, run) if (run := self.unapplied_run) else self.image

    def picture(self) -> Data:
        """Return the run's result or, without a run, the working picture."""
        return self.run.picture() if self.run else self.image.picture

    @cached_property
    def unrepaired(self) -> Missing | None:
        """Return the mask of marked values that have not been repaired, or None if none are."""
        if self.run is None:
            return None if self.image.experiment else self.image.missing
        marked, result = self.run.image.missing, self.run.result
        if marked is None or UNFINISHED not in result.notices:
            return None
        given = np.nan_to_num(self.run.image.task().pixels, posinf=0, neginf=0)
        same = (result.pixels == given) | ~np.isfinite(result.pixels)
        changed = marked & ~same
        if self.run.image.picture.axes[-1] == COLOUR:
            changed = changed.max(axis=-1, keepdims=True)
        left = marked & dilate(marked & ~dilate(changed, _NEAR), _NEAR)
        return left if left.any() else None

    def unfinished_warnings(self) -> list[str]:
        """Return a sentence for each way in which this is not the finished picture."""
        image, run, sentences = self.image, self.run, []
        if excerpt := image.excerpt:
            sentences.append(
                f"These are only {excerpt.count} of the file's {excerpt.length:,} slices."
            )
        if run and not run.is_up_to_date(image):
            sentences.append(
                f"Run {run.number} is out of date: the picture or its damage has changed."
            )
        elif self.outdated:
            sentences.append(
                f"Run {self.outdated.number} is out of date, so its result is left out."
            )
        if run and UNFINISHED in run.result.notices:
            sentences.append(f"Run {run.number} was stopped before the whole picture was restored.")
        elif run and run.result.stop is StopReason.CANCELLED:
            sentences.append(f"Run {run.number} was stopped early.")
        if (left := self.unrepaired) is not None:
            marked = (run.image if run else image).missing
            sentences.append(
                _describe_unrepaired_slices(left, image)
                if image.picture.is_stack
                else _describe_unrepaired_pixels(left, marked)
            )
        if not run and image.experiment and (image.missing is not None or image.has_noise):
            sentences.append("This is the experiment's clean picture, not a result.")
        elif (
            not run
            and image.has_noise
            and not (image.sigma == AUTO and image.picture in _noiseless)
        ):
            sentences.append("The noise has not been removed.")
        return sentences


def with_run_shown(document: Document, run: Run) -> Document:
    """Return a document in which this run is the current state of its image."""
    if (image := document.image(run.image.id)) is None:
        return document
    others = {id: chosen for id, chosen in document.chosen_runs.items() if id != image.id}
    document = replace(document, chosen_runs=others)
    state = ImageState.current(document, image)
    return document if run in (state.run, state.outdated) else document.with_chosen_run(image, run)


def _describe_unrepaired_slices(left: Missing, image: Image) -> str:
    """Return a sentence that says how many of a stack's slices still have damage."""
    every = list(planes(image.picture))
    count = sum(left[plane.index(image.picture, left.shape)].any() for plane in every)
    return f"Marked damage is left unrepaired in {count:,} of the {len(every):,} slices."


def _describe_unrepaired_pixels(left: Missing, marked: Missing | None) -> str:
    """Return a sentence that says how many marked pixels are still damaged, and where."""
    assert marked is not None
    count, whole = (np.count_nonzero(each.any(axis=2)) for each in (left, marked))
    rows, columns = bounding_box(left)
    noun = "pixel" if count == 1 else "pixels"
    share = f" ({count / whole:.0%} of the mask)" if count < whole else ""
    return (
        f"Marked damage is left unrepaired: {count:,} {noun}{share}, within "
        f"x {columns.start} to {columns.stop - 1} and y {rows.start} to {rows.stop - 1}."
    )
