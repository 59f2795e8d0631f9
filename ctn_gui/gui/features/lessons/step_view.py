"""One step's words: the scene, the question with its answers, and what the run showed."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QMouseEvent,
    QTextDocumentFragment,
)
from PySide6.QtWidgets import QButtonGroup, QFrame, QLabel, QRadioButton, QScrollArea, QWidget

from ctn_gui.gui.features.lessons.equation import Equation
from ctn_gui.gui.widgets import ui
from ctn_gui.lessons.attempt import Attempt, Outcome
from ctn_gui.lessons.text import to_html

_STYLE = (
    "<style>p, ul, ol, table { margin-top: 0; margin-bottom: 0.5em; }"
    " ul, ol { -qt-list-indent: 0; } li { margin-left: 16px; }"
    " th, td { padding-right: 12px; } th { text-align: left; }</style>"
)


class Prose(QLabel):
    def __init__(self, markdown: str) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        html = to_html(markdown)
        self.plain = QTextDocumentFragment.fromHtml(html).toPlainText()
        self.setText(_STYLE + html)
        self.setAccessibleName(self.plain)
        self.setMinimumWidth(1)  # or one long word would push the rest out of sight


class AnswerRow(QFrame):
    """A radio button whose words wrap."""

    def __init__(self, number: int, markdown: str) -> None:
        super().__init__()
        self.words, self.button, self._mark = Prose(markdown), QRadioButton(), ui.label()
        tip = f"Predict this. ({number})"
        ui.describe(self.button, self.words.plain, tip)
        self.setLayout(
            ui.row(self.button, (self.words, 1), self._mark, margin=(6, 4, 6, 4), spacing=4)
        )
        self.setProperty("role", "answer")

    def judge(self, right: bool) -> None:
        if right or self.button.isChecked():
            verdict = "right" if right else "wrong"
            self.setProperty("verdict", verdict)
            self._mark.setText("✓" if right else "✗")
            self._mark.setAccessibleName(verdict)
            self.button.setAccessibleName(f"{self.words.plain} ({verdict})")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.button.click()


class StepView(QScrollArea):
    predicted = Signal(int)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.answers: list[AnswerRow] = []
        self.results: QFrame | None = None
        self._shown: object = None
        self._scroller = QTimer(self, singleShot=True, interval=0)
        self._scroller.timeout.connect(self._reveal)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().rangeChanged.connect(self._reveal)

    def clear(self) -> None:
        self._shown, self.answers, self.results = None, [], None
        if old := self.takeWidget():
            old.deleteLater()  # one of its buttons may be in the middle of a click

    def choose(self, answer: int) -> None:
        if answer in range(len(self.answers)):
            self.answers[answer].button.click()

    def show_step(self, attempt: Attempt, locked: bool) -> bool:
        """Returns whether there is something new to read."""
        new = self._shown != (shown := (attempt, attempt.index, attempt.outcome))
        if new:
            self.clear()
            self._shown = shown
            self._build(attempt)
        reason = "The prediction is made." if locked or attempt.outcome else None
        for row in self.answers:
            if reason and row.button.hasFocus():
                self.setFocus()
            ui.disable(row.button, reason)
        return new

    def _build(self, attempt: Attempt) -> None:
        step, outcome, measure = attempt.step, attempt.outcome, attempt.measure
        title = ui.label(step.title, "heading", wrap=True)
        title.setAccessibleName(step.title)
        scene = Prose(step.text.fill(measure))
        news = [step.title, scene.plain]
        layout = ui.column(title, scene, margin=(0, 4, 4, 0), spacing=8)
        if step.equation:
            layout.addWidget(Equation(step.equation))
        sheet = ui.holder(layout)
        prediction = attempt.predictions.get(attempt.index)
        if step.question:
            group, asking = QButtonGroup(sheet), ui.column(spacing=4)
            asking.addWidget(question := Prose(step.question.fill(measure)))
            question.setProperty("role", "heading")
            for index, answer in enumerate(step.answers):
                self.answers.append(row := AnswerRow(index + 1, answer.text.fill(measure)))
                group.addButton(row.button, index)
                row.button.setChecked(index == prediction)
                if outcome:
                    row.judge(index in outcome.right)
                asking.addWidget(row)
            news += [question.plain, *(row.button.accessibleName() for row in self.answers)]
            group.idToggled.connect(self._predict)
            layout.addLayout(asking)
        verdict = _verdict(outcome, prediction) if outcome and step.answers else ""
        if outcome and (outcome.findings or verdict):
            said = [f"**{verdict}**"] * bool(verdict) + [each.text for each in outcome.findings]
            layout.addWidget(card := QFrame())
            card.setProperty("role", "findings")
            card.setLayout(ui.column(findings := Prose("\n\n".join(said)), margin=8))
            self.results = card if step.waits else None
            news = [findings.plain] if step.waits else [*news, findings.plain]
        layout.addStretch(1)
        self.setWidget(sheet)
        self.setAccessibleName(f"Step {attempt.index + 1}: {step.title}")
        self._order_tabs()
        self._scroller.start()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, " ".join(news)))

    def _predict(self, answer: int, chosen: bool) -> None:
        if chosen:
            self.predicted.emit(answer)

    def _order_tabs(self) -> None:
        before: QWidget = self
        for row in self.answers:
            self.setTabOrder(before, before := row.button)

    def _reveal(self) -> None:
        """The results, from their first line."""
        if self.results:
            self.verticalScrollBar().setValue(self.results.y() - 4)


def _verdict(outcome: Outcome, prediction: int | None) -> str:
    if not outcome.right:
        return "None of the answers fits what was measured."
    if prediction is None:
        return ""
    return "You predicted right." if prediction in outcome.right else "Not what you predicted."
