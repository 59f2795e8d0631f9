"""The panel that a lesson is read in: where it stands, the step, and the way on."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QProgressBar, QToolButton

from ctn_gui.document.samples import SAMPLES
from ctn_gui.gui.features.lessons.player import Photograph, Player
from ctn_gui.gui.features.lessons.step_view import StepView
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.forms import WheelGuard
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.gui.widgets.typing_page import TypingPage
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.storage.images import READ_SUFFIXES

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_FULL = 1000


class LessonPanel(TypingPage):
    """A digit chooses that answer, and Enter goes on."""

    def __init__(self, window: "MainWindow", player: Player) -> None:
        super().__init__()
        self._controller, self._player = window.controller, player
        self._attempt: Attempt | None = None
        self._photographs: list[Photograph] = []
        self.title = ui.label(role="muted", wrap=True)
        self.leave = QToolButton()
        self.leave.setIcon(theme().icon("close"))
        ui.describe(self.leave, "Leave the lesson", "Leave the lesson, for your own work.")
        self.progress = QProgressBar(maximum=_FULL)
        self.progress.setAccessibleName("Progress through the lesson")
        self.step = StepView()
        self.state = ui.LiveLabel()
        self.picture = QComboBox(minimumContentsLength=6)
        self.picture.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.picture.installEventFilter(WheelGuard(self))
        tip = "Start this lesson again on another picture, such as a photograph of your own."
        ui.describe(self.picture, "Picture", tip)
        self.back = ui.button("Back", "Go to the step before. (PgUp)", player.back)
        self.onward = ui.button("", "", self._press, primary=True)
        self._ticker = QTimer(self, interval=200)

        header = ui.row(self.title, self.leave)
        header.setStretchFactor(self.title, 1)
        buttons = ui.row(self.picture, self.back, self.onward)
        buttons.setStretchFactor(self.picture, 1)
        buttons.setStretchFactor(self.onward, 1)
        layout = ui.column(header, self.progress, self.step, self.state, buttons)
        layout.setContentsMargins(10, 6, 6, 8)
        self.setLayout(layout)
        self.setAccessibleName("Lesson")

        self.leave.clicked.connect(player.leave)
        self.picture.activated.connect(self._choose_picture)
        self.step.predicted.connect(player.predict)
        self._ticker.timeout.connect(self._show_state)
        player.changed.connect(self._refresh)

    def keyPressEvent(self, event: QKeyEvent) -> None:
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

    def _press(self) -> None:
        (self._player.queue.stop if self._player.running else self._player.advance)()

    def _refresh(self) -> None:
        player, attempt = self._player, self._player.attempt
        fresh, self._attempt = attempt is not self._attempt, attempt
        (self._ticker.start if player.running else self._ticker.stop)()
        if attempt is None:
            self.step.clear()
            self._photographs = []
            return
        lesson, done = attempt.lesson, attempt.outcome is not None
        self.title.setText(f"Lesson {player.number} · " * bool(player.number) + lesson.title)
        self.progress.setValue(_FULL * (2 * attempt.index + 1 + done) // (2 * len(lesson.steps)))
        self._list_pictures(attempt)
        self._show_state()
        self._show_buttons(attempt)
        if self.step.show_step(attempt, locked=player.running) or fresh:
            self.step.setFocus()

    def _show_buttons(self, attempt: Attempt) -> None:
        player, obstacle = self._player, None
        if player.running:
            text, tip, icon = "Stop", "Stop this step's runs. (F8)", "stop"
        elif attempt.pending:
            text, tip, icon = "Run", "Run this step on the real engine.", "play"
            obstacle = player.obstacle
        elif attempt.outcome is None:
            text, tip, icon = "Check", "See the answer.", "check"
        elif not attempt.last:
            text, tip, icon = "Next", "Go to the next step.", "arrow-right"
        elif player.following:
            text, tip, icon = "Next lesson", "Start the next lesson.", "arrow-right"
        else:
            text, tip, icon = "Finish", "Go back to your own work.", "flag-checkered"
        if text != self.onward.text():
            self.onward.setText(text)
            self.onward.setIcon(theme().icon(icon, "on_accent"))
            ui.describe(self.onward, text, tip + " (Enter, or PgDown)" * (not player.running))
        ui.disable(self.onward, obstacle)
        first = None if attempt.index else "This is the first step."
        ui.disable(self.back, "A run is in progress." if player.running else first)

    def _show_state(self) -> None:
        player, attempt = self._player, self._player.attempt
        if attempt is None:
            return
        state = f"Step {attempt.index + 1} of {len(attempt.lesson.steps)}"
        right, judged = attempt.score
        if player.running:
            done, doing = player.queue.progress
            state += f" · {done:.0%} · {doing.partition(': ')[2]}"
        elif attempt.pending and player.obstacle:
            state += f" · {player.obstacle}"
        elif judged:
            state += f" · predictions: {right} of {judged} right"
        self.state.set_text(state)

    def _list_pictures(self, attempt: Attempt) -> None:
        images = self._controller.own_session.history.document.images
        own = (Photograph(image.name, image.picture) for image in images)
        chosen = self._player.photograph or Photograph(attempt.name)
        others = [*map(Photograph, SAMPLES), *(each for each in own if each.name not in SAMPLES)]
        listed = [chosen if each.name == chosen.name else each for each in others]
        self._photographs = listed + [chosen] * (chosen not in listed)
        names = [*(each.name for each in self._photographs), "Your own…"]
        if names != [self.picture.itemText(row) for row in range(self.picture.count())]:
            self.picture.clear()
            self.picture.addItems(names)
        self.picture.setCurrentIndex(self._photographs.index(chosen))

    def _choose_picture(self, row: int) -> None:
        kinds = f"{messages.file_filter('Pictures', READ_SUFFIXES)};;All files (*)"
        if row < len(self._photographs):
            self._player.restart(self._photographs[row])
        elif path := messages.choose_file(self, "A photograph for the lesson", kinds):
            self._player.restart(Photograph(path.name, path))
        else:
            self._refresh()
