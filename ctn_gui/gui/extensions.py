"""The one place where a sub-package adds its docks, pages and menu entries to the window."""

from typing import TYPE_CHECKING

from ctn_gui.gui.features.compare import install_compare
from ctn_gui.gui.features.compress import install_compress
from ctn_gui.gui.features.inspect import install_inspect
from ctn_gui.gui.features.lessons import install_lessons
from ctn_gui.gui.features.pretrain import install_pretrain

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


def install_all(window: "MainWindow") -> None:
    """Runs before torch has loaded, so nothing imported here may import it."""
    install_inspect(window)
    install_compare(window)
    install_compress(window)
    install_pretrain(window)
    install_lessons(window)
