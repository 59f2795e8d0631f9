"""The replay's controls."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import LiveLabel
from ctn_gui.gui.widgets.theme import theme


class Timeline(QWidget):
    """The replay's Play and slow-motion buttons and its slider."""

    def __init__(
        self, inspector: Inspector, play: QAction, slow: QAction, compact: bool = False
    ) -> None:
        super().__init__()
        self._inspector, self._play = inspector, play
        self._playing = False
        tip = "Drag back to see the run at an earlier step."
        self.slider = ui.scrubber("Replay", tip, self._seek)
        self._moment = LiveLabel()
        buttons = ui.action_button(play), ui.action_button(slow, not compact)
        row = ui.row(*buttons, (self.slider, 1))
        if not compact:
            row.addWidget(self._moment, 1)
        self.setLayout(row)
        inspector.changed.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _seek(self, position: int) -> None:
        """Pause the replay, and show its moment at the slider's position."""
        self._inspector.pause()
        self._inspector.seek(position)

    def _refresh(self) -> None:
        """Update the slider, the Play button and the moment's label from the inspector."""
        inspector = self._inspector
        count, reason = len(inspector.moments), why_no_replay(inspector)
        ui.disable(self.slider, reason)

        if inspector.playing != self._playing:
            self._playing = inspector.playing
            self._play.setIcon(theme().icon("pause" if self._playing else "play"))
            self._play.setText("Pause the replay" if self._playing else "Play the replay")
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(end := max(1, count))
            self.slider.setValue(end if inspector.position is None else inspector.position)
        if self._moment.isVisible():
            snapshot = inspector.snapshot
            shown = snapshot.moment if snapshot and snapshot.pixels is not None else ""
            lost = shown and reason and not inspector.controller.runner.running
            self._moment.set_text(f"{shown} · no replay" if lost else shown)


def why_no_replay(inspector: Inspector) -> str | None:
    """Return the reason why the shown run cannot be replayed, or None if it can."""
    if inspector.controller.runner.running:
        return "The run can be replayed once it has ended."
    if inspector.controller.run is None:
        return "There is no run to replay yet."
    if not inspector.moments:
        return (
            "No replay of this run was kept. Recent runs have one if the Weights panel or the"
            " Inspect page was showing their picture; projects do not store them."
        )
    return None
