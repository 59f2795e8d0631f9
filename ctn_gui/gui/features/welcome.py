"""The strip above the first start's sample: Run or open a photograph, and what follows."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from ctn_gui.document.samples.catalogue import FIRST_METHOD
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import LiveLabel

Action = Callable[[], object]


class Welcome(QFrame):
    """The strip that guides the first start. It keeps one height, so the picture never moves."""

    def __init__(
        self, controller: Controller, repair: Action, look_inside: Action, learn: Action
    ) -> None:
        super().__init__()
        self._controller, self._dismissed = controller, False
        self.setProperty("role", "notice")
        self.words = LiveLabel()
        tip = "Open a photograph of your own, to repair it."
        self.repair = ui.button("Open a photograph", tip, repair, primary=True)
        self.look_inside = ui.button(
            "Look inside", "See the networks that made this picture.", look_inside
        )
        self.learn = ui.button("Take a lesson", "What a core network is, step by step.", learn)
        close = ui.tool_button("Dismiss", "Put this strip away.", "close")
        close.clicked.connect(self._dismiss)
        self._offers = self.look_inside, self.learn
        self.setLayout(
            ui.row((self.words, 1), *self._offers, self.repair, close, margin=(8, 2, 2, 2))
        )
        self.setMinimumHeight(self.sizeHint().height())
        controller.changed.connect(self._refresh)
        controller.runner.state_changed.connect(self._refresh)
        self.hide()

    def _dismiss(self) -> None:
        """Hide the strip for the rest of the session."""
        self._dismissed = True
        self._refresh()

    def _refresh(self) -> None:
        """Show the text and buttons for before, during or after the first run, or hide them."""
        controller = self._controller
        running = controller.runner.running
        done = bool(controller.run) and not running
        text = "Press Run to watch a Core Tensor Network learn this picture."
        if running:
            text = "Three networks are learning to emit a small tensor ring for every patch."
        self.words.set_text("Next:" if done else text)
        for offer in self._offers:
            offer.setVisible(done)
        self.setVisible(controller.method is FIRST_METHOD and not self._dismissed)
