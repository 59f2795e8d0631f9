"""The window. Importing this package loads neither Qt nor torch."""

from ctn_gui.gui.startup import main

__all__ = ["main"]
