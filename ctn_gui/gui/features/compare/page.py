"""The Compare page: the form, and the grid, plot and table that the queue fills."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QPushButton, QSplitter, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method
from ctn_gui.document.model import Run
from ctn_gui.engine.sweep import variants
from ctn_gui.gui.features.compare.chart import ChartPanel
from ctn_gui.gui.features.compare.exports import Exports
from ctn_gui.gui.features.compare.grid import ResultGrid, Tile
from ctn_gui.gui.features.compare.setup import Setup
from ctn_gui.gui.features.compare.table import ScoreTable
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.comparisons import Queue, Slot, Training
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.gui.widgets.typing_page import TypingPage
from ctn_gui.report.charts import SWEEP
from ctn_gui.report.comparison import Entry, EntryState

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

TITLE = "Compare"
_MOST_NOTICES = 3


class ComparePage(TypingPage):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__()
        self._window, self._controller = window, window.controller
        controller, runner = self._controller, self._controller.runner
        self.queue = Queue(controller, self)
        self.exports = Exports(self, controller, self.queue)
        self.setup = Setup(controller)
        self.notice = ui.Notice()
        self.grid = ResultGrid(controller.look)
        self.chart = ChartPanel()
        self.table = ScoreTable()
        self._ticker = QTimer(self, interval=200)
        self._add_actions()
        self._arrange()

        self.setup.pressed.connect(self._start_or_stop)
        self.setup.values.returnPressed.connect(self.run_page)
        self.setup.damage_wanted.connect(lambda: window.show_page("Restore"))
        self.setup.methods.itemChanged.connect(self._refresh)
        self.grid.picked.connect(self.table.select)
        self.table.chosen.connect(self._follow_selection)
        self.table.itemActivated.connect(self.open_run.trigger)
        self.exports.told.connect(self._tell)
        self.queue.failed.connect(self._report)
        self.queue.finished.connect(self._sum_up)
        self._ticker.timeout.connect(self._show_progress)
        window.commands.stop.triggered.connect(self.queue.stop)
        for signal in (
            self.queue.changed,
            self.chart.axes_changed,
            runner.frame,
            runner.state_changed,
            runner.engine_loaded,
            theme().changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def start(
        self,
        methods: Mapping[str, Method],
        sweep: str | None = None,
        values: Sequence[Value] = (),
        training: Training | None = None,
    ) -> bool:
        """Compare labelled methods on the shown image. False if something is running already."""
        image, runner = self._controller.image, self._controller.runner
        if image is None or runner.engine is None or runner.running or self.queue.running:
            return False
        self.queue.start(image, variants(methods, {sweep: values} if sweep else {}), training)
        self.notice.say("")
        self.chart.show_figure("", SWEEP if sweep else "seconds")
        self._ticker.start()
        self._show_progress()
        return True

    def run_page(self) -> None:
        """Start what the form says, once the engine has loaded and the edits in hand are made."""
        runner = self._controller.runner
        if runner.engine is None:
            runner.engine_loaded.connect(self.run_page, Qt.ConnectionType.UniqueConnection)
        elif not self.queue.running:
            self._controller.when_idle(self._start_from_form)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._enable_actions()

    def _add_actions(self) -> None:
        add, exports = self._window.add_action, self.exports
        self.export_menu = menu = QMenu("E&xport comparison", self)
        menu.setToolTipsVisible(True)
        tip = "One file with the table, plots and pictures, for any browser."
        self._exporters = [
            add(menu, "&Web page…", tip, exports.save_page),
            add(menu, "&Table as CSV…", "Every figure, at full precision.", exports.save_table),
            add(
                menu,
                "&Plot as PNG or SVG…",
                "The plot that is shown.",
                lambda: exports.save_plot(self.chart.axes),
            ),
        ]
        run_menu = self._window.menu("Run")
        run_menu.addSeparator()
        self.copy_command = add(
            run_menu,
            "Copy as co&mmand",
            "Copy the ctn line that repeats the selected run.",
            lambda: self._with_run(exports.copy_command),
            "Ctrl+Shift+C",
            "console-line",
        )
        tip = "Put the runs that this picture has had on the Compare page."
        self.adopt = add(run_menu, "Compare this picture's r&uns", tip, self._adopt)
        run_menu.addMenu(menu)
        self.open_run = QAction("Show on the Restore page", self)
        ui.describe(self.open_run, "Show", "Look closely at this run, or save its result.")
        self.open_run.triggered.connect(lambda: self._with_run(self._open))
        self.table.addActions([self.open_run, self.copy_command])
        runs = self._window.docks["Runs"].widget()
        for view in runs.findChildren(QWidget) if runs else ():
            if view.contextMenuPolicy() is Qt.ContextMenuPolicy.ActionsContextMenu:
                view.addActions([self.copy_command, self.adopt])

    def _arrange(self) -> None:
        self.export = QPushButton(theme().icon("export-variant"), "Export")
        ui.describe(self.export, "Export", "Save the comparison, its table or its plot.")
        self.export.setMenu(self.export_menu)
        self._summary = ui.LiveLabel()
        self.open_run.setIcon(theme().icon("image-outline"))
        self.open_run.setIconText("Show")
        bar = ui.row(
            self._summary,
            ui.action_button(self.open_run, with_text=True),
            ui.action_button(self.copy_command, with_text=True),
            self.export,
        )
        above = _splitter(Qt.Orientation.Horizontal, {self.grid: 560, self.chart: 430})
        self.actions_bar = ui.holder(bar)
        scores = ui.holder(ui.column(self.actions_bar, self.table, spacing=3))
        parts = _splitter(Qt.Orientation.Vertical, {above: 400, scores: 220})
        results = ui.column(self.notice, spacing=4)
        results.addWidget(parts, 1)
        results.setContentsMargins(4, 4, 6, 4)
        self.setLayout(ui.row(self.setup, results, spacing=0))

    def _obstacle(self) -> str | None:
        runner = self._controller.runner
        if runner.engine is None:
            return "The engine is still loading."
        if self._controller.image is None:
            return "Open a picture first."
        if runner.running or self.queue.running:
            return "A run is in progress."
        return None if self.setup.methods.ticked() else "Tick at least one method."

    def _start_or_stop(self) -> None:
        if self.queue.running:
            self.queue.stop()
        else:
            self.run_page()

    def _start_from_form(self) -> None:
        engine = self._controller.runner.engine
        if (obstacle := self._obstacle()) or engine is None:
            self.notice.say(obstacle or "")
            return
        try:
            sweep, values = next(iter(self.setup.chosen_sweep(engine).items()), (None, ()))
            self.start(self.setup.chosen_methods(engine), sweep, values, self.setup.training())
        except InputError as error:
            self._controller.failed.emit("The comparison cannot start", error)

    def _report(self, error: Exception) -> None:
        self._controller.failed.emit("The comparison could not go on", error)

    def _comparable_runs(self) -> list[Run]:
        """The shown image's runs that are of its present kind: experiment or repair."""
        image = self._controller.image
        runs = self._controller.document.runs_of(image) if image else ()
        return [run for run in runs if image and run.image.experiment == image.experiment]

    def _adopt(self) -> None:
        runs = self._comparable_runs()
        self.queue.adopt(runs)
        self._window.show_page(TITLE)
        if len({run.image.revision for run in runs}) > 1:
            self.notice.say("These runs had different damage; select one to see its own.")

    def _selected_slot(self) -> Slot | None:
        index, slots = self.table.selected, self.queue.slots
        return slots[index] if index is not None and index < len(slots) else None

    def _selected_run(self) -> Run | None:
        if not self.isVisible():
            return self._controller.run
        return self.queue.run_of(slot) if (slot := self._selected_slot()) else None

    def _with_run(self, act: Callable[[Run], None]) -> None:
        if run := self._selected_run():
            act(run)

    def _open(self, run: Run) -> None:
        self._controller.select_run(run)
        self._window.show_page("Restore")

    def _follow_selection(self) -> None:
        if run := self._selected_run():  # so that Save result and the Inspect page take this one
            self._controller.select_run(run)
        self._refresh()
        if self.table.selected is not None:
            self.grid.reveal(self.table.selected)

    def _tell(self, sentence: str) -> None:
        (self.notice.say if self.isVisible() else self._controller.notified.emit)(sentence)

    def _sum_up(self) -> None:
        self._ticker.stop()
        if notices := self.queue.notices:
            self.notice.say(" ".join(wording.first_few(notices, _MOST_NOTICES)))

    def _show_progress(self) -> None:
        done, phase = self.queue.progress
        self.setup.bar.show_share(done)
        self.setup.state.set_text(phase)

    def _enable_actions(self) -> None:
        no_run = "Select a run that has ended." if self.isVisible() else "There is no run yet."
        for action in (self.copy_command, self.open_run):
            ui.disable(action, None if self._selected_run() else no_run)
        few = None if self._comparable_runs() else "This picture has no runs yet."
        ui.disable(self.adopt, "A comparison is running." if self.queue.running else few)
        empty = None if self.queue.runs() else "There is nothing to export before a run has ended."
        ui.disable(self.export, empty)
        for action in self._exporters:
            ui.disable(action, empty)

    def _refresh(self) -> None:
        if self.isVisible():
            self._draw()
        self._enable_actions()

    def _draw(self) -> None:
        slots, comparison = self.queue.slots, self.queue.comparison()
        self.setup.show_state(self.queue.running, self._obstacle())
        self._show_progress()
        self.table.show_comparison(comparison)
        selected = self._selected_slot()
        self.chart.show_comparison(comparison, self.table.selected)
        self.table.show_colours(self.chart.colours())
        tiles = [self._tile(*pair) for pair in zip(slots, comparison.entries, strict=True)]
        begun = [
            slot for slot in slots if slot.state not in (EntryState.WAITING, EntryState.SKIPPED)
        ]
        shown = selected if selected in begun else next(reversed(begun or slots), None)
        self.grid.show_tiles(shown.image if shown else self._controller.image, tiles)
        tally = Counter(entry.state for entry in comparison.entries)
        counts = ", ".join(f"{count} {state}" for state, count in tally.items())
        no_truth = "" if comparison.has_truth else "no original, so no PSNR: judge by eye too"
        self._summary.set_text(wording.joined(*comparison.images, counts, no_truth))

    def _tile(self, slot: Slot, entry: Entry) -> Tile:
        run, frame = self.queue.run_of(slot), self._controller.runner.latest
        pixels = run.result.pixels if run else frame.pixels if frame and entry.figures else None
        detail = ""
        if "psnr" in entry.figures:
            detail = wording.decibels(entry.figures["psnr"])
        elif "held_out" in entry.figures:
            detail = f"{entry.figures['held_out']:.1f} held out"
        return Tile(entry.label, detail, slot.image, pixels, "" if run else entry.note)


def _splitter(orientation: Qt.Orientation, sizes: Mapping[QWidget, int]) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False)
    for index, widget in enumerate(sizes):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    splitter.setSizes(list(sizes.values()))
    return splitter
