"""The panel that a lesson is read in: where it stands, the step, and the way on."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.document.samples.catalogue import SAMPLES, STACK_SAMPLES
from ctn_gui.gui.features.lessons.player import Player
from ctn_gui.gui.features.lessons.step_view import StepView
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Chooser, LiveLabel, ProgressBar
from ctn_gui.gui.widgets.file_dialogs import choose_file
from ctn_gui.gui.widgets.input_filters import keep_plain_keys
from ctn_gui.io.registry import READ_SUFFIXES
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.lessons.opening import Photograph


class LessonPanel(QWidget):
    """The panel with a lesson's title, its present step, and the buttons to go on or back."""

    def __init__(self, controller: Controller, player: Player) -> None:
        super().__init__()
        self._controller, self._player = controller, player
        self._attempt: Attempt | None = None
        self._photographs: list[Photograph] = []
        self.title = ui.label(role="muted", wrap=True)
        tip = "Leave the lesson, for your own work."
        self.leave = ui.tool_button("Leave the lesson", tip, "close")
        self.progress = ProgressBar("Progress through the lesson")
        self.step, self.state = StepView(), LiveLabel()
        tip = "Start this lesson again on another picture, such as a photograph of your own."
        self.picture = Chooser("Picture", tip, narrow=True)
        self.back = ui.button("Back", "Go to the step before. (PgUp)", player.back)
        self.onward = ui.button("", "", self._on_main_button, primary=True)
        header = ui.row((self.title, 1), self.leave)
        buttons = ui.row((self.picture, 1), self.back, (self.onward, 1))
        parts = header, self.progress, self.step, self.state, buttons
        self.setLayout(ui.column(*parts, margin=(10, 6, 6, 8)))
        self.setAccessibleName("Lesson")
        keep_plain_keys(self)
        self.leave.clicked.connect(player.leave)
        self.picture.activated.connect(self._choose_picture)
        self.step.predicted.connect(player.predict)
        controller.runner.progressed.connect(self._show_state)
        player.changed.connect(self._refresh)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Choose an answer with a digit, and go on with Enter."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            # Enter on an answer takes it as the prediction.
            answer = next((row.button for row in self.step.answers if row.button.hasFocus()), None)
            if answer:
                answer.click()
            next((b for b in (self.back, self.leave) if b.hasFocus()), self.onward).click()
        elif event.text().isdecimal():
            self.step.choose(int(event.text()) - 1)
        else:
            super().keyPressEvent(event)

    def _on_main_button(self) -> None:
        """Stop the step's runs if they are in progress, or else advance the lesson."""
        (self._controller.runner.stop if self._player.running else self._player.advance)()

    def _refresh(self) -> None:
        """Show the player's lesson and step, or empty the panel if no lesson is open."""
        player, attempt = self._player, self._player.attempt
        fresh, self._attempt = attempt is not self._attempt, attempt

        if attempt is None:
            self.step.clear()
            self._photographs = []
            return
        lesson, done = attempt.lesson, attempt.outcome is not None
        # A slide's lines would be too long to read across the whole screen.
        side = self.window().width() // 14 if player.presenting else 0
        self.setContentsMargins(side, side // 6, side, side // 6)
        self.title.setText(lesson.title)
        self.progress.set_fraction((2 * attempt.index + 1 + done) / (2 * len(lesson.steps)))
        self._list_pictures(attempt)
        self._show_state()
        self._show_buttons(attempt)
        if self.step.show_step(attempt, locked=player.running) or fresh:
            self.step.setFocus()

    def _show_buttons(self, attempt: Attempt) -> None:
        """Label the main button for what comes next, and disable the buttons that cannot act."""
        player, obstacle = self._player, None
        if player.running:
            text, tip, icon = "Stop", "Stop this step's runs. (F8)", "stop"
        elif attempt.pending:
            text, tip, icon = "Run", "Run this step on the real engine.", "play"
            obstacle = player.obstacle
        elif attempt.outcome is None:
            text, tip, icon = "Check", "See the answer.", "check"
        elif player.presenting and player.slide == "words":
            text, tip, icon = "Show", "See this step's figure.", "arrow-right"
        elif not attempt.last:
            text, tip, icon = "Next", "Go to the next step.", "arrow-right"
        elif player.following:
            text, tip, icon = "Next lesson", "Start the next lesson.", "arrow-right"
        else:
            text, tip, icon = "Finish", "Go back to your own work.", "flag-checkered"
        ui.relabel(self.onward, text, icon)
        ui.disable(self.onward, None)
        ui.describe(self.onward, text, tip if player.running else f"{tip} (Enter, or PgDown)")
        ui.disable(self.onward, obstacle)
        first = (
            None
            if attempt.index or (player.presenting and player.slide != "words")
            else "This is the first step."
        )
        ui.disable(self.back, "A run is in progress." if player.running else first)

    def _show_state(self) -> None:
        """Write the step's number, with the runs' progress or the score of the predictions."""
        player, attempt = self._player, self._player.attempt
        if attempt is None:
            return
        state = f"Step {attempt.index + 1} of {len(attempt.lesson.steps)}"
        right, judged = attempt.score
        if player.running:
            done, _, doing = player.comparisons.progress
            state += f" · {done:.0%} · {doing}"
        elif attempt.pending and player.obstacle:
            state += f" · {player.obstacle}"
        elif judged:
            state += f" · predictions: {right} of {judged} right"
        self.state.set_text(state)

    def _list_pictures(self, attempt: Attempt) -> None:
        """List the samples and the user's images that this lesson can be played on."""
        images = self._controller.own_session.history.document.images
        on_stack, chosen = attempt.lesson.on_stack, self._player.photograph
        samples = STACK_SAMPLES if on_stack else SAMPLES
        own = (Photograph(e.name, e.picture) for e in images if e.picture.is_stack == on_stack)
        chosen = chosen if chosen and chosen.name == attempt.name else Photograph(attempt.name)
        others = [*map(Photograph, samples), *(each for each in own if each.name not in samples)]
        listed = [chosen if each.name == chosen.name else each for each in others]
        self._photographs = listed if chosen in listed else [*listed, chosen]
        names = [*(each.name for each in self._photographs), "Your own…"]
        self.picture.set_entries(names, self._photographs.index(chosen))

    def _choose_picture(self, row: int) -> None:
        """Start the lesson again on the picture in this row. The last row asks for a file."""
        if row < len(self._photographs):
            self._player.restart(self._photographs[row])
        elif path := choose_file(self, "Your own", "Pictures and stacks", *READ_SUFFIXES):
            self._player.restart(Photograph(path.name, path))
        else:
            self._refresh()
