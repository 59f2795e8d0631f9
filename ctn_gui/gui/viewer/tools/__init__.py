"""What the mouse does on the picture. A new tool is a subclass of `Tool`, listed here."""

from ctn_gui.gui.viewer.tools.cropping import Crop
from ctn_gui.gui.viewer.tools.guides import Guide
from ctn_gui.gui.viewer.tools.marking import Brush, ByColour, Eraser, Lasso, Pan, Rectangle, Specks
from ctn_gui.gui.viewer.tools.objects import SelectObject
from ctn_gui.gui.viewer.tools.retouching import Clone, Heal, Original
from ctn_gui.gui.viewer.tools.sources import TextureSource

TOOLS = (
    Pan,
    Brush,
    Specks,
    Eraser,
    Rectangle,
    Lasso,
    ByColour,
    SelectObject,
    TextureSource,
    Guide,
    Clone,
    Heal,
    Original,
    Crop,
)
