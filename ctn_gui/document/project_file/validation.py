"""Checks that the arrays of a document from a file fit each other."""

from ctn_gui.core.data.data import COLOUR
from ctn_gui.core.data.pixels import MAX_FILE_SLICES, MAX_PIXELS, MAX_STACK_VALUES
from ctn_gui.core.errors import InputError
from ctn_gui.core.texture_sources import guide_lines
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.model.excerpt import Excerpt


def check_shapes(document: Document) -> None:
    """Raise ValueError unless the document's images, masks and results fit each other."""
    shapes = {image.id: image.shape for image in document.images}
    strays = any(shapes.get(run.image.id) != run.image.shape for run in document.runs)
    if strays or len(shapes) < len(document.images):
        raise ValueError("its runs and images do not match")
    for image in (*document.images, *(run.image for run in document.runs)):
        if not _is_consistent(image):
            raise ValueError("an image and its mask do not match")
        try:
            guide_lines(image.sources.guides)
        except InputError:
            raise ValueError("a guide line is not sound") from None
    for run in document.runs:
        restored, curves = run.result.pixels, run.result.curves
        lengths = {values.shape for values in curves.columns.values()}
        fits = (restored.shape, restored.dtype) == (run.image.shape, run.image.input.dtype)
        if not (
            fits and lengths == {(curves.step.size,)} and all(0 <= s <= 1 for s in run.strengths)
        ):
            raise ValueError("a result does not match its image")
        starts = [each.start for each in curves.stretches]
        if starts != sorted(starts) or not all(0 <= start < curves.step.size for start in starts):
            raise ValueError("a result's stretches do not match its curves")
        corners = (zip(tile.origin, restored.shape, strict=False) for tile in run.result.parts)
        if not all(0 <= start < side for corner in corners for start, side in corner):
            raise ValueError("a result's tiles lie outside its image")
        if (borrowed := run.result.borrowed) and not borrowed.fits(run.image.area):
            raise ValueError("a result's texture does not match its image")


def _is_consistent_stack(image: Image) -> bool:
    """Return whether a stack's axes, mask, alpha, labels and versions fit its pixels."""
    stack, pixels, missing = image.picture, image.picture.pixels, image.missing
    stack.check(image.name, missing)
    lengths = dict(zip(stack.axes, pixels.shape, strict=True))
    versions = (other for other in (image.original, image.noisy) if other is not None)
    alpha, has_colour = stack.alpha, stack.axes[-1] == COLOUR
    return (
        2 < len(lengths) == pixels.ndim
        and pixels.size <= MAX_STACK_VALUES
        and (lengths[COLOUR] in (1, 3) if has_colour else COLOUR not in lengths and alpha is None)
        and all((other.shape, other.dtype) == (pixels.shape, pixels.dtype) for other in versions)
        and (alpha is None or (alpha.shape, alpha.dtype) == (pixels.shape[:-1], pixels.dtype))
        and all(len(names) == lengths.get(axis) for axis, names in stack.labels.items())
        and (missing is None or missing.dtype == bool)
        and not image.sources
        and (image.excerpt is None or _is_consistent_excerpt(image, image.excerpt))
    )


def _is_consistent_excerpt(image: Image, excerpt: Excerpt) -> bool:
    """Return whether an excerpt's slices lie in its file, and its marks fit them."""
    spans, axis = excerpt.marks.spans, excerpt.axis
    for span in spans:
        image.picture.check(image.name, span.missing)
    edges = [0, *(edge for span in spans for edge in (span.start, span.stop)), excerpt.length]
    return (
        2 <= axis < len(image.shape)
        and image.shape[axis] == excerpt.count
        and 0 <= excerpt.start <= excerpt.length - excerpt.count < MAX_FILE_SLICES
        and edges == sorted(edges)
        and all(span.missing.dtype == bool and span.missing.shape[axis] == 1 for span in spans)
    )


def _is_consistent(image: Image) -> bool:
    """Return whether all of an image's arrays have the shapes and types that they must."""
    pixels, alpha, missing = image.picture.pixels, image.picture.alpha, image.missing
    if (voids := image.picture.void_mask) is not None:
        sides = zip(voids.shape, pixels.shape, strict=True)
        if voids.dtype != bool or any(ours not in (1, theirs) for ours, theirs in sides):
            return False
    if image.picture.is_stack:
        return _is_consistent_stack(image)
    if not image.picture.is_picture or pixels.ndim != 3 or image.excerpt:
        return False
    size = pixels.shape[:2]
    versions = (other for other in (image.original, image.noisy) if other is not None)
    painted = (each for each in (image.sources.only, image.sources.never) if each is not None)
    return (
        all((each.shape, each.dtype) == ((*size, 1), bool) and each.any() for each in painted)
        and 0 < image.area <= MAX_PIXELS
        and all((other.shape, other.dtype) == (pixels.shape, pixels.dtype) for other in versions)
        and (alpha is None or (alpha.shape, alpha.dtype) == (size, pixels.dtype))
        and (
            missing is None
            or (missing.dtype == bool and missing.shape in ((*size, 1), pixels.shape))
        )
    )
