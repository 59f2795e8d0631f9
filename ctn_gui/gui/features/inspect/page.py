"""The Inspect page: one view at a time, with its controls, its explanation and the replay."""

from dataclasses import asdict
from functools import partial
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QEvent, QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ctn_gui.core.task import Method
from ctn_gui.gui.features.inspect.exports import InspectionExports
from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.options import ControlRow
from ctn_gui.gui.features.inspect.panel import WeightsPanel
from ctn_gui.gui.features.inspect.timeline import Timeline, why_no_replay
from ctn_gui.gui.features.inspect.view import FigureView
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.page import Cue, Page, Undo
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import Chooser, LiveLabel, Segments
from ctn_gui.inspection.views import available_views, views_of_run

_SHARE_OF_A_RUN = 0.3
# The least room for a figure, in sizes of text. With less, the page scrolls.
_LEAST_ROOM = QSize(38, 22)


class InspectPage(Page):
    """The page that shows one view of a run's weights and cores, with its replay."""

    title, icon = "Inspect", "vector-circle"
    tip = "See the weights and cores that a run has learned."
    sides = ("right",)

    def __init__(self, controller: Controller, shell: Shell) -> None:
        super().__init__(controller)
        self.inspector = inspector = Inspector(controller)
        self.exports = InspectionExports(shell, inspector)
        self._menu = menu = shell.menus.insert("&Inspect")
        self._end_of_views = menu.addSeparator()
        tip = "Go through the shown run again, step by step."
        why = partial(why_no_replay, inspector)
        play = menu.add("Play the replay", tip, inspector.toggle_play, why, keys="F9", icon="play")
        tip = "Draw every step of a run and rest after it, and play replays slowly."
        slow = menu.add_switch(
            "Slow motion", tip, inspector.set_slow_motion, keys="Shift+F9", icon="speedometer-slow"
        )
        menu.addSeparator()
        menu.addActions(self.exports.menu.actions())
        self.panel = WeightsPanel(inspector, Timeline(inspector, play, slow, compact=True))
        self.timeline = Timeline(inspector, play, slow)
        self.views = Segments("View", {})
        self.runs = Chooser("Run", "The run to inspect.", narrow=True)
        self.runs.setMaximumWidth(340)
        tip = "Save this view, the weights or the replay."
        export = ui.menu_button("Export", tip, "tray-arrow-down", self.exports.menu)
        self.options = ControlRow(inspector, lambda: inspector.page_choices, export)
        self.beside = Chooser("Beside", "Another run to show beside this one.", narrow=True)
        self.beside.setMaximumWidth(240)
        self.beside.chosen.connect(inspector.put_beside)
        self.view = FigureView(inspector, lambda: inspector.page_choices, _SHARE_OF_A_RUN)
        tip = "With its default settings; yours stay as they are."
        self.remedy = ui.button("Run", tip, self._run_remedy, primary=True)
        self.remedy.hide()
        centred = ui.column(None, ui.row(None, self.remedy, None), None)
        centred.setStretch(0, 5)
        centred.setStretch(2, 3)
        self.view.setLayout(centred)
        self.reading = LiveLabel()
        self.caption = ui.label(wrap=True)
        top = ui.holder(ui.row(self.views, None, export))
        words = ui.holder(ui.column(self.reading, self.caption, spacing=4))
        shown = ui.row((self.timeline, 5), (self.runs, 2), (self.beside, 2))
        parts = top, self.options, (self.view, 1), words, shown
        self.setLayout(ui.column(ui.scroller(ui.holder(ui.column(*parts, margin=6, spacing=4)))))
        self.clutter = [self.runs, self.beside, top, words]
        self._add_views()
        self._set_minimum_figure_size()
        shell.layout.add_page(self)
        dock = shell.layout.add_dock("Weights", self.panel, "bottom")
        dock.visibilityChanged.connect(self.panel.view.set_uncovered)
        shell.key_held.connect(self.panel.on_key)
        self.panel.view.pointed.connect(shell.status.pointer.set_text)
        inspector.page_wanted.connect(partial(shell.layout.show_page, self.title))
        controller.jobs.engine_loaded.connect(self._add_views)
        self.views.chosen.connect(lambda view: inspector.choose(view=view))
        self.runs.chosen.connect(self._select_run)
        self.view.chosen.connect(self._change_choices)
        self.view.pointed.connect(self._show_readout)
        self.view.drawn.connect(self._on_figure_drawn)
        inspector.changed.connect(self._refresh)

    def targets(self) -> dict[str, QWidget]:
        """Return the figure and the replay's controls, by the names that lessons use."""
        return {"figure": self.view, "replay": self.timeline}

    def prepare_for_lesson(self) -> Undo:
        """Return the functions that restore the page's choices after a lesson."""
        inspector = self.inspector
        beside = partial(inspector.put_beside, inspector.beside_id)
        rest = partial(inspector.recorder.set_watching, self, False)
        return [
            partial(self._change_choices, asdict(inspector.choices)),
            beside,
            rest,
            partial(setattr, inspector, "view_is_fixed", False),
            self.caption.show,
        ]

    def apply_cue(self, cue: Cue) -> None:
        """Show the view that a lesson's step asks for. Its caption waits for the answer."""
        self.inspector.view_is_fixed = True
        self._change_choices(asdict(cue.show.choices))
        self.inspector.put_beside(cue.beside)
        self.inspector.recorder.set_watching(self, cue.inspected)
        self.inspector.seek(None)
        self.caption.setVisible(cue.answered)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._set_minimum_figure_size()

    def _add_views(self) -> None:
        """Add a button and a menu entry for each view that has none yet.

        The methods' own views come once the engine has loaded.
        """
        for name, view in available_views().items():
            if name not in self.views.buttons:
                self.views.add(name, view.title, view.summary)
                action = self._menu.add(
                    view.title, view.summary, partial(self.inspector.show, name)
                )
                self._menu.insertAction(self._end_of_views, action)
        for pair in pairwise(self.views.buttons.values()):
            self.setTabOrder(*pair)
        self._refresh()

    def _show_tabs(self) -> None:
        """Show the tabs of the run's own views, and that of the view on the page."""
        current = self.inspector.page_choices.view
        wanted = {*views_of_run(self.inspector.paired_snapshot), current}
        for name, button in self.views.buttons.items():
            button.setVisible(name in wanted)
        if current in self.views.buttons:
            self.views.set_value(current)

    def _set_minimum_figure_size(self) -> None:
        """Set the figure's least size from the size of the font."""
        self.view.setMinimumSize(_LEAST_ROOM * self.fontInfo().pixelSize())

    def _change_choices(self, changes: dict[str, Any]) -> None:
        """Change these fields of the inspector's choices."""
        self.inspector.choose(**changes)

    def _show_readout(self, text: str) -> None:
        """Show the text for what is under the pointer, or the figure's hint if that is empty."""
        self.reading.set_text(text or self.view.figure.hint)

    def _on_figure_drawn(self) -> None:
        """Show a new figure's caption, and the button for a run that the view needs."""
        figure = self.view.figure
        self.caption.setText("" if figure.absent else figure.caption)
        if figure.remedy:
            what = "stack" if self.controller.on_stack else "picture"
            ui.relabel(
                self.remedy, f"Run {self.controller.algorithm_title(figure.remedy)} on this {what}"
            )
        self._offer_remedy()
        self._show_readout("")

    def _offer_remedy(self) -> None:
        """Show the button that runs the method which the view needs, if it can run."""
        obstacle = self.controller.why_no_engine() or self.controller.why_busy()
        self.remedy.setVisible(bool(self.view.figure.remedy and not obstacle))

    def _run_remedy(self) -> None:
        """Run the method that the current view needs, with its default settings."""
        self.controller.start_run(method=Method(self.view.figure.remedy))
        self.view.setFocus()

    def _select_run(self, id: str) -> None:
        """Select the run with this id in the controller."""
        self.controller.select_run(self.controller.document.run(id))

    def _refresh(self) -> None:
        """Update the view's buttons and the two lists of runs, if the page is visible."""
        if not self.isVisible():
            return
        controller = self.controller
        self._show_tabs()
        self._offer_remedy()
        names = {run.id: self.inspector.name_of(run) for run in controller.document.runs}
        shown, beside = None if controller.live_frame else controller.run, self.inspector.beside
        others = {id: f"Beside {name}" for id, name in names.items() if not shown or id != shown.id}
        self.beside.set_entries({"": "Beside: none", **others}, beside.id if beside else "")
        ui.disable(self.beside, None if others else "There is no other run yet.")
        self.runs.setPlaceholderText("Running…" if controller.live_frame else "No run")
        self.runs.set_entries(names, shown.id if shown else None)
        ui.disable(self.runs, None if names else "There are no runs yet.")
