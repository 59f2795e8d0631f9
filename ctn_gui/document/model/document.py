"""The document and its parts. All are immutable, arrays included: an edit makes a new one."""

import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from ctn_gui.core.adjust.grain import with_noisy_fills
from ctn_gui.core.adjust.strength import blend
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels, mask_with_non_finite, peak
from ctn_gui.core.data.planes import pixel_mask_shape
from ctn_gui.core.geometry.box import WHOLE, Box
from ctn_gui.core.records import Result
from ctn_gui.core.task import Method, Task, default_algorithm
from ctn_gui.core.texture_sources import TextureSources
from ctn_gui.document.model.excerpt import Excerpt
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.io.display import Levels, automatic_levels


def _new_id() -> str:
    """Return a new random id."""
    return uuid.uuid4().hex


@dataclass(frozen=True, eq=False, kw_only=True)
class Image:
    """One picture or stack, and its damage.

    In an experiment `picture` is the truth, and the mask and noise are damage done on purpose.
    In a repair `picture` is itself damaged, and the mask marks where.
    """

    name: str
    picture: Data  # the working image, which Apply replaces
    original: Pixels  # as opened, or as resized or cropped
    cropped: bool = False
    experiment: bool = False
    missing: Missing | None = None  # None when nothing is missing; see `Task.missing`
    recipe: MaskRecipe | None = None  # set while `missing` is exactly what it generates
    noise: NoiseRecipe | None = None  # an experiment's noise…
    noisy: Pixels | None = None  # …and the picture with it added
    sigma: float | Literal["auto"] = 0.0  # the noise that a repair removes
    sources: TextureSources = field(default_factory=TextureSources)  # of texture
    source: str | None = None  # the file it came from, which projects do not record
    excerpt: Excerpt | None = None  # set if `picture` is only a few slices of a large file
    id: str = field(default_factory=_new_id)  # kept by edits, which also keep the shape
    revision: str = ""  # new with each edit; empty as opened

    @classmethod
    def opened(cls, name: str, picture: Data, source: str | None = None) -> Self:
        """Return an image ready for repair, with NaN and infinity marked, except in voids."""
        pixels, missing = picture.pixels, mask_with_non_finite(picture.pixels)
        if missing is not None and (ignored := picture.ignored()) is not None:
            missing = missing & ~ignored
            missing = missing if missing.any() else None
        return cls(name=name, picture=picture, original=pixels, missing=missing, source=source)

    def edited(self, **changes: Any) -> Self:
        """Return a copy with these fields changed, the same id and a new revision."""
        return replace(self, revision=_new_id(), **changes)

    def successor(self, **changes: Any) -> Self:
        """Return an edited copy with a new id, to which this image's runs do not belong."""
        return self.edited(id=_new_id(), **changes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.picture.pixels.shape

    @property
    def first_slice(self) -> int:
        """Return where in its file an excerpt begins, and 0 for any other image."""
        return self.excerpt.start if self.excerpt else 0

    def offset_along(self, axis: str) -> int:
        """Return the file's position along an axis at which the picture begins."""
        is_cut = self.excerpt and self.picture.axes[self.excerpt.axis] == axis
        return self.first_slice if is_cut else 0

    def initial_slice_settings(self) -> SliceSettings:
        """Return the settings to open the image with. A large file shows a whole slice."""
        if not self.picture.is_stack:
            return SliceSettings()
        across = self.picture.axes[self.excerpt.axis] if self.excerpt else ""
        return SliceSettings.initial(self.picture, across)

    @property
    def area(self) -> int:
        """Return the number of pixels, in all slices together."""
        return math.prod(pixel_mask_shape(self.picture))

    @property
    def input(self) -> Pixels:
        """Return the pixels to restore, before the missing ones are blanked."""
        return self.noisy if self.experiment and self.noisy is not None else self.picture.pixels

    @property
    def retouched(self) -> bool:
        """Return whether a repair or another edit has changed the pixels since opening."""
        return self.cropped or self.picture.pixels is not self.original

    @property
    def damage(self) -> Damage:
        """Return the recipes of the mask and the noise. A painted mask has no recipe."""
        return Damage(self.recipe, self.noise)

    @property
    def has_noise(self) -> bool:
        """Return whether an experiment has added noise, or a repair is set to remove noise."""
        return self.noise is not None if self.experiment else self.sigma != 0

    @cached_property
    def missing_share(self) -> float:
        """Return the share of values that are marked as missing, from 0 to 1."""
        return 0.0 if self.missing is None else np.count_nonzero(self.missing) / self.missing.size

    @cached_property
    def has_transparency(self) -> bool:
        """Return whether any pixel is more than half transparent."""
        alpha = self.picture.alpha
        return alpha is not None and bool(alpha.min() < peak(alpha.dtype) / 2)

    @cached_property
    def levels(self) -> Levels:
        """Return the values that would best show as black and white."""
        return automatic_levels(self.picture, None if self.experiment else self.missing)

    def task(self, box: Box = WHOLE) -> Task:
        """Return the engine's task for this image, or for a box along its first axes."""
        missing = self.missing
        if missing is not None and box is not WHOLE:
            missing = np.broadcast_to(
                missing, (*self.shape[: len(box)], *missing.shape[len(box) :])
            )[box]
        picture, sources = self.picture.part(box), self.sources.part(box)
        if not self.experiment:
            return Task(self.name, picture, missing, self.sigma, sources=sources)
        task = self.damage.apply(self.name, picture, missing, self.input[box])
        return replace(task, sources=sources)


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """A result with a frozen copy of what it was made from."""

    image: Image
    result: Result
    number: int  # counts the document's runs, from 1
    joint: int = 1  # how many pictures were restored together
    strength: float = 1.0
    colour_strength: float | None = None  # None is the same
    id: str = field(default_factory=_new_id)

    def is_up_to_date(self, image: Image) -> bool:
        """Return whether the run was made from this very revision of the image, and its slices."""
        is_same = (self.image.id, self.image.revision) == (image.id, image.revision)
        return is_same and self.image.first_slice == image.first_slice

    @property
    def strengths(self) -> tuple[float, float]:
        """Return the denoising strengths for brightness and for colour, each from 0 to 1."""
        colour = self.colour_strength
        return self.strength, self.strength if colour is None else colour

    @property
    def has_reduced_strength(self) -> bool:
        """Return whether either denoising strength is below 100%."""
        return self.strengths != (1, 1)

    def pixels(self, box: Box = WHOLE) -> Pixels:
        """Return the restored pixels in a box, blended with the input by the strengths."""
        restored = self.result.pixels if box is WHOLE else self.result.pixels[box]
        if not self.has_reduced_strength:
            return restored
        task = replace(self.image.task(box), sigma=self.result.sigma)
        task = with_noisy_fills(task, self.result, self.image.input, box)
        return blend(task, restored, *self.strengths)

    def picture(self) -> Data:
        """Return the result with the file's own metadata, ready to save."""
        return self.image.picture.with_pixels(self.pixels())


@dataclass(frozen=True)
class View:
    """The viewer's mode, centre and zoom, as a project stores them."""

    mode: str
    x: float  # the point in the middle
    y: float
    zoom: float  # 0 fits the picture

    def __post_init__(self) -> None:
        """Raise ValueError if the centre or the zoom is not finite."""
        if not np.isfinite([self.x, self.y, self.zoom]).all():
            raise ValueError("a view is not finite")


@dataclass(frozen=True)
class ChosenRun:
    """The run that the user chose to see and save. It holds while the image has this revision."""

    run: str | None  # the run's id, or None for the working image
    revision: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Document:
    """An immutable project: the images, their runs, and the chosen methods."""

    images: tuple[Image, ...] = ()
    runs: tuple[Run, ...] = ()  # oldest first
    method: Method = field(default_factory=Method)
    stack_method: Method = field(default_factory=lambda: Method(default_algorithm(for_stacks=True)))
    chosen_runs: Mapping[str, ChosenRun] = field(default_factory=dict)  # by the id of an image
    # These four are as they were when the project was saved. The session has the present values.
    selected: tuple[str, ...] = ()
    view: View | None = None
    slice_settings: Mapping[str, SliceSettings] = field(
        default_factory=dict
    )  # by the id of a stack
    contrast_limits: Mapping[str, Levels] = field(default_factory=dict)  # those set by hand

    @property
    def next_number(self) -> int:
        """Return the number that the next run will get."""
        return 1 + max((run.number for run in self.runs), default=0)

    def method_for(self, image: Image) -> Method:
        """Return the document's method for stacks or for pictures, whichever the image is."""
        return self.stack_method if image.picture.is_stack else self.method

    def image(self, id: str | None) -> Image | None:
        """Return the image with this id, or None."""
        return next((image for image in self.images if image.id == id), None)

    def run(self, id: str | None) -> Run | None:
        """Return the run with this id, or None."""
        return next((run for run in self.runs if run.id == id), None)

    def runs_of(self, image: Image) -> tuple[Run, ...]:
        """Return the runs of any revision of an image, oldest first."""
        return tuple(run for run in self.runs if run.image.id == image.id)

    def with_images(self, *images: Image) -> Self:
        """Return a document in which each image replaces the one with its id, or is added."""
        merged = {image.id: image for image in (*self.images, *images)}
        return replace(self, images=tuple(merged.values()))

    def with_runs(self, *runs: Run) -> Self:
        """Return a document in which each run replaces the one with its id, or is added."""
        merged = {run.id: run for run in (*self.runs, *runs)}
        return replace(self, runs=tuple(sorted(merged.values(), key=lambda run: run.number)))

    def with_chosen_run(self, image: Image, run: Run | None) -> Self:
        """Return a document that shows this run, or none, until the image is edited or run."""
        chosen = ChosenRun(run.id if run else None, image.revision)
        return replace(self, chosen_runs={**self.chosen_runs, image.id: chosen})

    def with_successor(self, old: Image, new: Image) -> Self:
        """Return a document with the image `new` in the place of `old`.

        The old image stays, before the new one, if it has runs, repairs or a painted mask.
        """
        painted = old.revision and old.missing is not None and old.recipe is None
        stays = painted or old.retouched or self.runs_of(old)
        place = self.images.index(old)
        return replace(
            self, images=(*self.images[: place + bool(stays)], new, *self.images[place + 1 :])
        )

    def without(self, *ids: str) -> Self:
        """Return a document without the images and runs of these ids.

        An image takes its runs with it.
        """
        images = tuple(image for image in self.images if image.id not in ids)
        runs = tuple(run for run in self.runs if run.id not in ids and run.image.id not in ids)
        return replace(self, images=images, runs=runs)

    def work_signature(self) -> frozenset[object]:
        """Return a set that identifies the edits and runs, to compare with a saved document.

        These are what opening the same files again would not bring back.
        """
        edits = (image.revision for image in self.images if image.revision)
        return frozenset((*edits, *((run.id, run.strengths) for run in self.runs)))
