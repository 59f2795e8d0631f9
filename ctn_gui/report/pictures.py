"""This module encodes small copies of a run's pictures for a web page."""

import base64
import io
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.core.data.plane_geometry import PlaneGeometry
from ctn_gui.core.data.planes import Plane, planes
from ctn_gui.core.error_map import error_levels
from ctn_gui.core.task import Task
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.metadata.anatomy import geometry_of, upright

LONGEST_SIDE = 768


@dataclass(frozen=True)
class Pictures:
    """The thumbnails of one run, as PNG data URIs that carry none of the file's metadata."""

    original: str | None  # None in a repair
    damaged: str
    result: str
    error: str  # against the original or, in a repair, against the damaged picture
    shrunk: bool

    @classmethod
    def of(cls, task: Task, restored: Pixels, look: DisplayTransform) -> "Pictures":
        """Make thumbnails of a run's original, input, result and error.

        Of a stack, they show the damaged slice that is nearest to the middle, upright.
        """
        geometry = PlaneGeometry()
        if task.data.is_stack:
            plane, stack = upright(task.data, _damaged_plane(task)), task.clean
            geometry = geometry_of(stack, plane)
            truth = None if task.truth is None else plane.picture(stack).pixels
            missing = None if task.missing is None else plane.cut(stack, task.missing)
            restored = plane.picture(stack, restored).pixels
            task = Task(task.name, plane.picture(task.data), missing, truth=truth)
        side = max(restored.shape[:2])
        # Every pixel of a huge picture would cost much time and memory, and change nothing.
        part = (slice(None, None, max(1, side // (2 * LONGEST_SIDE))),) * 2
        reference = task.pixels if task.truth is None else task.truth
        blank = None if task.truth is None or task.missing is None else task.missing[part]
        errors = error_levels(look.stretch(restored[part]), look.stretch(reference[part]))
        uri = partial(_thumbnail_uri, geometry=geometry)
        return cls(
            original=None if task.truth is None else uri(look.colours(task.truth[part])),
            damaged=uri(look.colours(task.pixels[part], blank)),
            result=uri(look.colours(restored[part])),
            error=uri(_error_colours(errors)),
            shrunk=side > LONGEST_SIDE,
        )


def _damaged_plane(task: Task) -> Plane:
    """Return the plane nearest to a stack's middle that has missing values, else the middle."""
    every, missing = list(planes(task.data)), task.missing
    outward = sorted(range(len(every)), key=lambda place: abs(place - len(every) // 2))
    near = [every[place] for place in outward]
    return next((p for p in near if missing is None or p.cut(task.data, missing).any()), near[0])


def describe_damage(task: Task) -> str:
    """Describe a task's damage in words, such as "90% of pixels missing, noise σ 25"."""
    parts = []
    if task.missing is not None:
        share = 100 * np.count_nonzero(task.missing) / task.missing.size
        what = "pixels" if task.missing.shape[2] == 1 else "channel values"
        what = "values" if task.data.is_stack else what
        parts.append(f"{share:.3g}% of {what} missing")
    if task.sigma:
        parts.append("noise σ " + ("auto" if task.sigma == "auto" else f"{task.sigma:.3g}"))
    return ", ".join(parts)


def colour_bar() -> str:
    """Return the data URI of a strip that shows the error map's colour scale."""
    return _thumbnail_uri(_error_colours(np.arange(256, dtype=np.uint8)[np.newaxis]))


def data_uri(kind: str, content: bytes) -> str:
    """Return a base64 data URI for content of the MIME type `kind`."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _error_colours(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Map h × w error levels to h × w × 3 colours of the inferno colour map."""
    from matplotlib import colormaps  # slow to import

    return colormaps["inferno"](levels, bytes=True)[..., :3]


def _thumbnail_uri(colours: NDArray[np.uint8], geometry: PlaneGeometry | None = None) -> str:
    """Shrink RGB colours to at most `LONGEST_SIDE` pixels a side, and return a PNG data URI."""
    image, encoded = Image.fromarray(colours), io.BytesIO()
    if geometry and (size := geometry.size(colours.shape)) != image.size:
        width, height = (math.ceil(side * min(1, LONGEST_SIDE / max(size))) for side in size)
        image = image.resize((width, height), Image.Resampling.BOX)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    image.save(encoded, "PNG", compress_level=3)
    return data_uri("image/png", encoded.getvalue())
