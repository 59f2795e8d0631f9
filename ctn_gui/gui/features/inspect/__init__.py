"""The Weights panel and the Inspect page."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction

from ctn_gui.gui.features.inspect.exports import Exports
from ctn_gui.gui.features.inspect.inspector import PAGE, Inspector
from ctn_gui.gui.features.inspect.page import InspectPage
from ctn_gui.gui.features.inspect.panel import WeightsPanel
from ctn_gui.gui.features.inspect.timeline import Timeline
from ctn_gui.inspection.views import offered

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow


def install_inspect(window: "MainWindow") -> None:
    inspector, menu = Inspector(window), window.menu("&Inspect")
    end_of_views, listed = menu.addSeparator(), set()

    def list_views() -> None:
        for name, view in offered().items():
            if name not in listed:
                listed.add(name)
                action = window.add_action(
                    menu, view.title, view.summary, partial(inspector.show, name)
                )
                menu.insertAction(end_of_views, action)

    list_views()
    window.controller.runner.engine_loaded.connect(list_views)
    tip = "Go through the shown run again, step by step."
    play = window.add_action(menu, "Play the replay", tip, inspector.toggle_play, "F9", "play")
    slow: QAction = window.add_action(
        menu,
        "Slow motion",
        "Draw every step of a run and rest after it, and play replays slowly.",
        lambda: inspector.set_slow_motion(slow.isChecked()),
        "Shift+F9",
        "speedometer-slow",
        checkable=True,
    )
    menu.addSeparator()
    exports = Exports(window, inspector, menu)

    panel = WeightsPanel(inspector, Timeline(inspector, play, slow, compact=True))
    page = InspectPage(inspector, Timeline(inspector, play, slow), exports)
    panel.view.pointed.connect(window.status.pointer.set_text)
    dock = window.add_dock("Weights", panel, "bottom")
    dock.visibilityChanged.connect(panel.view.set_uncovered)
    tip = "See the weights and cores that a run has learned."
    window.add_page(PAGE, page, tip, "vector-circle", ("Images", "Runs", "Curves", "Weights"))
