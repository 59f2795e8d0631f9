"""The Compress page."""

from typing import TYPE_CHECKING

from ctn_gui.gui.features.compress.page import CompressPage

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


def install_compress(window: "MainWindow") -> None:
    tip = "Store the picture as small cores, and weigh quality against size."
    page = CompressPage(window)
    window.add_page("Compress", page, tip, "zip-box-outline", hides=tuple(window.docks))
