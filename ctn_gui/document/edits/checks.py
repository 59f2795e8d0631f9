"""Checks that several edits share."""

from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Image


def require_picture(image: Image, what: str) -> None:
    """Raise InputError if the image is a stack. `what` names the edit in the message."""
    if image.picture.is_stack:
        raise InputError(f"{what} works on pictures, and {image.name} is a stack.")
