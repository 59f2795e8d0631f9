"""What the mouse does on the picture. A new tool is a subclass of `Tool`, listed here."""

from ctn_gui.gui.viewer.tools.marking import Brush, ByColour, Eraser, Lasso, Pan, Rectangle

TOOLS = (Pan, Brush, Eraser, Rectangle, Lasso, ByColour)
