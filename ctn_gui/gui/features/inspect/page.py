"""The Inspect page: one view at a time, with its controls, its explanation and the replay."""

from typing import Any

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QMenu, QScrollArea, QToolButton

from ctn_gui.core.task import Method
from ctn_gui.gui.features.inspect.exports import Exports
from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.options import ControlRow
from ctn_gui.gui.features.inspect.timeline import Timeline
from ctn_gui.gui.features.inspect.view import FigureView
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.inspection.views import offered

_SHARE_OF_A_RUN = 0.05
# The least room for a figure, in sizes of text. With less, the page scrolls.
_LEAST_ROOM = QSize(38, 22)


class InspectPage(QScrollArea):
    def __init__(self, inspector: Inspector, timeline: Timeline, exports: Exports) -> None:
        super().__init__(widgetResizable=True)
        self._inspector, self.timeline, self.exports = inspector, timeline, exports
        self._listed: list[str] = []  # ids of the runs in the menu
        self.views = ui.Segments("View")
        self._offer_views()
        self.runs = QComboBox(minimumContentsLength=8, placeholderText="No run")
        self.runs.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.runs.setMaximumWidth(340)
        ui.describe(self.runs, "Run", "The run to inspect.")
        export_button = self._export_button()
        self.options = ControlRow(inspector, export_button)
        self.view = FigureView(inspector, lambda: inspector.choices, _SHARE_OF_A_RUN)
        self.remedy = ui.button("Run", "Run it on this picture.", self._run_remedy, primary=True)
        self.remedy.hide()
        centred = ui.column(None, ui.row(None, self.remedy, None), None)
        centred.setStretch(0, 5)
        centred.setStretch(2, 3)
        self.view.setLayout(centred)
        self.reading = ui.LiveLabel()
        self.caption = ui.label(wrap=True)
        top = ui.row(self.views, None, self.runs, export_button)
        top.setStretchFactor(self.runs, 20)
        parts = top, self.options, self.view, self.reading, self.caption, timeline
        layout = ui.column(*parts, margin=6, spacing=4)
        layout.setStretchFactor(self.view, 1)
        self.setWidget(ui.holder(layout))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._leave_room()
        self.views.chosen.connect(lambda view: inspector.choose(view=view))
        self.runs.activated.connect(self._select_run)
        self.view.chosen.connect(self._choose)
        self.view.pointed.connect(self._read)
        self.view.drawn.connect(self._explain)
        inspector.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange and self.widget():
            self._leave_room()

    def _offer_views(self) -> None:
        """The methods' own come once those have loaded."""
        for name, view in offered().items():
            if name not in self.views.buttons:
                self.views.add(name, view.title, view.summary)
                if self.widget():
                    self.setTabOrder(*[*self.views.buttons.values()][-2:])

    def _export_button(self) -> QToolButton:
        button = QToolButton()
        button.setText("Export")
        button.setIcon(theme().icon("tray-arrow-down"))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        ui.describe(button, "Export", "Save this view, the weights or the replay.")
        menu = QMenu(button, toolTipsVisible=True)
        menu.addActions(self.exports.actions)
        button.setMenu(menu)
        return button

    def _leave_room(self) -> None:
        self.view.setMinimumSize(_LEAST_ROOM * self.fontInfo().pixelSize())

    def _choose(self, changes: dict[str, Any]) -> None:
        self._inspector.choose(**changes)

    def _read(self, text: str) -> None:
        self.reading.set_text(text or self.view.figure.hint)

    def _explain(self) -> None:
        figure, runner = self.view.figure, self._inspector.controller.runner
        self.caption.setText("" if figure.absent else figure.caption)
        if figure.remedy:
            text = f"Run {runner.title(figure.remedy)} on this picture"
            self.remedy.setText(text)
            ui.describe(self.remedy, text, "With its default settings; yours stay as they are.")
        self._offer_remedy()
        self._read("")

    def _offer_remedy(self) -> None:
        runner = self._inspector.controller.runner
        self.remedy.setVisible(
            bool(self.view.figure.remedy and runner.engine and not runner.running)
        )

    def _run_remedy(self) -> None:
        self._inspector.controller.start_run(method=Method(self.view.figure.remedy))
        self.view.setFocus()

    def _select_run(self, entry: int) -> None:
        controller = self._inspector.controller
        controller.select_run(controller.document.run(self._listed[entry]))

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        controller = self._inspector.controller
        self._offer_views()
        if self._inspector.choices.view in self.views.buttons:
            self.views.set_value(self._inspector.choices.view)
        self._offer_remedy()
        runs, shown = controller.document.runs, controller.run
        if (ids := [run.id for run in runs]) != self._listed:
            self._listed = ids
            self.runs.clear()
            for run in runs:
                title = controller.runner.title(run.result.method.algorithm)
                rank = f", rank {run.result.rank}" if run.result.rank else ""
                self.runs.addItem(f"{run.number} · {title}{rank} · {run.image.name}")
        self.runs.setPlaceholderText("Running…" if controller.live else "No run")
        self.runs.setCurrentIndex(ids.index(shown.id) if shown and not controller.live else -1)
        ui.disable(self.runs, None if runs else "There are no runs yet.")
