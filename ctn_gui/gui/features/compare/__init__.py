"""The Compare page, and "Copy as command"."""

from typing import TYPE_CHECKING

from ctn_gui.gui.features.compare.page import TITLE, ComparePage

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


def install_compare(window: "MainWindow") -> None:
    tip = "Run several methods, or one setting's values, on the same damage."
    window.add_page(TITLE, ComparePage(window), tip, "scale-balance", hides=tuple(window.docks))
