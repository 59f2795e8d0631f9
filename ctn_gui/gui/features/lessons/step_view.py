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
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.lessons.text import to_html

_STYLE = (
    "<style>p, ul, ol, table { margin-top: 0; margin-bottom: 0.5em; }"
    " ul, ol { -qt-list-indent: 0; } li { margin-left: 16px; }"
    " th, td { padding-right: 12px; } th { text-align: left; }</style>"
)


class Prose(QLabel):
    """A label that shows Markdown text, wrapped."""

    def __init__(self, markdown: str) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        html = to_html(markdown)
        self.plain = QTextDocumentFragment.fromHtml(html).toPlainText()
        self.setText(_STYLE + html)
        self.setAccessibleName(self.plain)
        self.setMinimumWidth(1)  # or one long word would push the rest out of sight


class AnswerRow(QFrame):
    """One answer to a lesson's question: a radio button whose words wrap."""

    def __init__(self, number: int, markdown: str) -> None:
        super().__init__()
        self.words, self.button, self._mark = Prose(markdown), QRadioButton(), ui.label()
        tip = f"Predict this. ({number})"
        ui.describe(self.button, self.words.plain, tip)
        self.setLayout(
            ui.row(self.button, (self.words, 1), self._mark, margin=(6, 4, 6, 4), spacing=4)
        )
        self.setProperty("role", "answer")

    def show_verdict(self, right: bool) -> None:
        """Mark the answer with a tick if it is right, or a cross if it is wrong and was chosen."""
        if right or self.button.isChecked():
            verdict = "right" if right else "wrong"
            self.setProperty("verdict", verdict)
            self._mark.setText("✓" if right else "✗")
            self._mark.setAccessibleName(verdict)
            self.button.setAccessibleName(f"{self.words.plain} ({verdict})")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Choose this answer on a click anywhere in its row."""
        self.button.click()


class StepView(QScrollArea):
    """A scrolling view of one step: its text, equation, question, answers and findings."""

    predicted = Signal(int)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.answers: list[AnswerRow] = []
        self.results: QFrame | None = None
        self._shown: object = None
        self._scroller = QTimer(self, singleShot=True, interval=0)
        self._scroller.timeout.connect(self._scroll_to_results)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalScrollBar().rangeChanged.connect(self._scroll_to_results)

    def clear(self) -> None:
        """Remove the step that is shown."""
        self._shown, self.answers, self.results = None, [], None
        if old := self.takeWidget():
            old.deleteLater()  # one of its buttons may be in the middle of a click

    def choose(self, answer: int) -> None:
        """Click the answer with this index, if there is one."""
        if answer in range(len(self.answers)):
            self.answers[answer].button.click()

    def show_step(self, attempt: Attempt, locked: bool) -> bool:
        """Show the attempt's present step, and return whether there is something new to read.

        The answers cannot be changed if `locked`, or once the step has its outcome.
        """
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
        """Create the widgets of the attempt's present step, and announce it to screen readers."""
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
                    row.show_verdict(index in outcome.right)
                asking.addWidget(row)
            news += [question.plain, *(row.button.accessibleName() for row in self.answers)]
            group.idToggled.connect(self._on_answer_toggled)
            layout.addLayout(asking)
        verdict = outcome.verdict(prediction) if outcome and step.answers else ""
        if outcome and (outcome.findings or verdict):
            paragraphs = [each.text for each in outcome.findings]
            if verdict:
                paragraphs.insert(0, f"**{verdict}**")
            layout.addWidget(card := QFrame())
            card.setProperty("role", "findings")
            card.setLayout(ui.column(findings := Prose("\n\n".join(paragraphs)), margin=8))
            self.results = card if step.waits else None
            news = [findings.plain] if step.waits else [*news, findings.plain]
        layout.addStretch(1)
        self.setWidget(sheet)
        self.setAccessibleName(f"Step {attempt.index + 1}: {step.title}")
        self._order_tabs()
        self._scroller.start()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, " ".join(news)))

    def _on_answer_toggled(self, answer: int, chosen: bool) -> None:
        """Emit `predicted` with an answer's index when it becomes the chosen one."""
        if chosen:
            self.predicted.emit(answer)

    def _order_tabs(self) -> None:
        """Make the Tab key go through the answers in order."""
        before: QWidget = self
        for row in self.answers:
            self.setTabOrder(before, before := row.button)

    def _scroll_to_results(self) -> None:
        """Scroll to the first line of the step's findings, if it has any."""
        if self.results:
            self.verticalScrollBar().setValue(self.results.y() - 4)
