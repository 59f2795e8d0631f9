"""The brush that says where texture may come from."""

from functools import partial

from ctn_gui.core.options import Option
from ctn_gui.document.edits.masks import paint_sources
from ctn_gui.document.edits.strokes import Point, Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.gui.viewer.tools.base import Change, Gesture
from ctn_gui.gui.viewer.tools.marking import SIZE, Brush

AVOID = Option.of("avoid", False, "Paint where texture must not come from.")


class TextureSource(Brush):
    """The brush that paints where a repair's texture must, or must not, come from."""

    name, title, key, icon = "sources", "&Texture source", "T", "texture-box"
    tip = "Paint where repairs take their texture from, or must not. Alt or Ctrl erases."
    menu = "Retouch"
    options = (SIZE, AVOID)
    takes_alt = pictures_only = True

    def press(self, image: Image, point: Point, pointer_state: PointerState) -> Stroke:
        """Return a stroke that paints a source or an area to avoid, or erases with Alt."""
        stroke = Stroke(image.shape, erase=pointer_state.alt)
        stroke.marks = "never" if self.settings["avoid"] else "only"
        return stroke

    def edit(self, gesture: Gesture) -> Change:
        """Return the edit that adds the stroke to the image's texture sources."""
        return partial(paint_sources, stroke=gesture.stroke)
