"""These functions draw a step's pictures as panels: the original, the damage and the results."""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.error_map import ERROR_RANGE, error_levels
from ctn_gui.document.model.document import Image, Run
from ctn_gui.handout.panels import Panel
from ctn_gui.inspection.drawing.figure import Figure
from ctn_gui.inspection.snapshot import Rect
from ctn_gui.io.display import DisplayTransform
from ctn_gui.lessons.model import Show
from ctn_gui.lessons.pictures import rgb_bands
from ctn_gui.lessons.text import format_figure
from ctn_gui.report.pictures import describe_damage

_ERROR_SCALE = f"The error runs from black, for none, to pale yellow, for {ERROR_RANGE} of 255."
# The width of a picture in the window, to which a lesson's zoom refers.
_SIDE = 300
_ERROR_COLOURS = DisplayTransform(colour_map="inferno")


def picture_panel(colours: NDArray[np.uint8], heading: str, detail: str = "") -> Panel:
    """Return the panel of one h × w × 3 picture."""
    figure = Figure(_SIDE, _SIDE * colours.shape[0] / colours.shape[1], em=1)
    figure.raster(figure.box, colours, smooth=True)
    return Panel.of(figure, heading, detail)


def original(image: Image, show: Show) -> Panel:
    """Return the panel of an image without its damage."""
    return picture_panel(_colours(image, show, image.picture.pixels), "Original", image.name)


def damaged(image: Image, show: Show) -> list[Panel]:
    """Return a list with the panel of an image's damage, or an empty list if it has none."""
    if not (damage := describe_damage(image.task())):
        return []
    return [picture_panel(_colours(image, show, image.input, image.missing), "Damaged", damage)]


def restored(run: Run, label: str, show: Show) -> Panel:
    """Return the panel of a run's result."""
    return picture_panel(_colours(run.image, show, run.result.pixels), label, _score(run))


def error_map(run: Run, label: str, show: Show) -> Panel:
    """Return the panel of the difference between a run's result and the original."""
    result, truth = (
        _in_view(run.image, show, each) for each in (run.result.pixels, run.image.picture.pixels)
    )
    colours = _ERROR_COLOURS.colours(error_levels(result, truth)[..., None])
    return picture_panel(colours, label, _score(run))


def describe_view(image: Image, show: Show, *, errors: bool) -> str:
    """Return the sentences that say which part and which bands of an image are shown, or "".

    With `errors`, they also give the scale of the error maps, if `show` asks for those.
    """
    sentences = [_ERROR_SCALE] if errors and show.pictures == "error" else []
    if (area := _area(image, show)).height < image.shape[0]:
        sentences.append(f"The pictures show {area}; the scores are of the whole.")
    if image.picture.is_stack:
        numbers = ", ".join(str(band + 1) for band in _bands(image, show))
        which = f"Band {numbers} is shown" if show.band else f"Bands {numbers} are shown in colour"
        sentences.append(f"{which}, of {image.shape[2]}.")
    return " ".join(sentences)


def _score(run: Run) -> str:
    """Return a run's PSNR as text."""
    return (
        f"{format_figure(run.result.scores.psnr)}\N{NO-BREAK SPACE}dB" if run.result.scores else ""
    )


def _colours(
    image: Image, show: Show, values: Pixels, missing: Missing | None = None
) -> NDArray[np.uint8]:
    """Return the screen colours of the part of `values` that a step shows, black where missing."""
    blank = (
        None if missing is None else _in_view(image, show, np.broadcast_to(missing, image.shape))
    )
    return DisplayTransform.of(image.picture).colours(_in_view(image, show, values), blank)


def _in_view(image: Image, show: Show, values: NDArray) -> NDArray:
    """Cut the area and the bands that a step shows from an array of the image's shape."""
    return np.ascontiguousarray(values[_area(image, show).slices][..., _bands(image, show)])


def _area(image: Image, show: Show) -> Rect:
    """Return the rectangle of an image that is in view at a step's zoom."""
    height, width = image.shape[:2]
    side = round(_SIDE / show.zoom) if show.zoom else height
    if side >= min(height, width):
        return Rect(0, 0, height, width)
    corners = Rect(0, 0, height - side + 1, width - side + 1)
    return Rect(*corners.nearest(show.row - side // 2, show.column - side // 2), side, side)


def _bands(image: Image, show: Show) -> list[int]:
    """Return the indices of the channels that a step shows. Of a picture, that is all."""
    count = image.shape[2]
    if not image.picture.is_stack:
        return list(range(count))
    return [min(show.band, count) - 1] if show.band else list(rgb_bands(count))
