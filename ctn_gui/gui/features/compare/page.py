"""The Compare page: the form, and the grid, plot and table that the study fills."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.palette import Ink
from ctn_gui.document.model.document import Run
from ctn_gui.engine.study.sweep import SEED, variants
from ctn_gui.gui.features.compare.chart import ChartPanel
from ctn_gui.gui.features.compare.exports import ComparisonExports
from ctn_gui.gui.features.compare.grid import ResultGrid, ResultTile
from ctn_gui.gui.features.compare.methods import MethodList
from ctn_gui.gui.features.compare.setup_form import SetupForm
from ctn_gui.gui.features.compare.table import ScoreTable
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.comparisons import Comparisons, RunSlot
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.shell.page import Cue, Page, Undo
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.controls import LiveLabel, Notice, Segments
from ctn_gui.gui.widgets.input_filters import keep_plain_keys
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.report.charts import SWEEP
from ctn_gui.report.comparison import Comparison, Entry, EntryState

_MOST_NOTICES = 3
_ROWS = {
    "means": ("Means", "One row for each method, over the pictures and seeds."),
    "runs": ("Runs", "One row for each picture and seed."),
}


class ComparePage(Page):
    """The page that runs several methods or settings on the selected pictures, side by side."""

    title, icon = "Compare", "scale-balance"
    tip = "Run several methods, or one setting's values, on the same damage."
    built = False

    def __init__(self, controller: Controller, shell: Shell, comparisons: Comparisons) -> None:
        super().__init__(controller)
        self._shell, self._comparisons = shell, comparisons
        self.exports = ComparisonExports(self, controller, comparisons)
        self.methods = MethodList(controller)  # follows the Restore page's settings from the start
        self.methods.setParent(self)
        self._add_actions()
        shell.layout.add_page(self)
        self.exports.notified.connect(self._notify)
        comparisons.changed.connect(lambda: shell.menus.refresh())

    def build(self) -> None:
        """Make the form, the grid, the plot and the tables, and have them follow the model."""
        controller, shell, comparisons = self.controller, self._shell, self._comparisons
        runner = controller.runner
        self.setup = SetupForm(controller, self.methods)
        self.notice = Notice()
        self.grid = ResultGrid(controller, shell.zooms)
        self._in_grid: list[int] = []  # the indices of the slots that have a tile
        self.chart = ChartPanel()
        self.table = ScoreTable()
        self.means = ScoreTable()
        self.means.setAccessibleName("Means over the pictures and seeds")
        self.means.hide()
        self.rows = Segments("Rows of the table", _ROWS)
        self.rows.set_value("means")
        self.rows.hide()
        self.zoomed = self.grid.views[0]
        self.table.addActions([self.open_run, self.copy_command])
        self._arrange()
        keep_plain_keys(self)
        self.setup.pressed.connect(self._start_or_stop)
        self.setup.values.returnPressed.connect(lambda: controller.when_idle(self.run))
        self.setup.damage_wanted.connect(shell.layout.show_page)
        self.grid.picked.connect(lambda tile: self.table.select(self._in_grid[tile]))
        self.table.chosen.connect(self._on_row_selected)
        self.means.chosen.connect(self._on_mean_selected)
        self.rows.chosen.connect(self._refresh)
        self.table.itemActivated.connect(self.open_run.trigger)
        comparisons.finished.connect(self._show_notices)
        runner.progressed.connect(self._show_progress)
        controller.jobs.engine_loaded.connect(self._refresh)
        for signal in (self.methods.changed, self.chart.axes_changed, theme().changed):
            signal.connect(self._refresh)
        for signal in (
            comparisons.changed,
            runner.frame,
            runner.state_changed,
            controller.slices.changed,
        ):
            signal.connect(self._refresh)

    def run(self) -> None:
        """Start the comparison in the form once the engine has loaded, unless a lesson hides it."""
        if not (self._comparisons.running or self.setup.isHidden()):
            self.controller.jobs.with_engine(self._start_from_form)

    def targets(self) -> dict[str, QWidget]:
        """Return the grid, the plot and the table, by the names that lessons use."""
        return {"pictures": self.grid, "chart": self.chart.view, "table": self.table}

    def prepare_for_lesson(self) -> Undo:
        """Hide the form, and return the functions that restore the page after the lesson."""
        self._shell.layout.ensure_built(self)
        self.setup.hide()
        return [
            partial(self.grid.set_mode, self.grid.modes.value),
            partial(self.chart.set_axes, *self.chart.axes),
            lambda: self.chart.finish_lines.clear(),
            partial(self.notice.show_text, ""),
            self.setup.show,
            *(partial(each.restoreState, each.saveState()) for each in (self._across, self._down)),
            self.grid.camera.fit,
        ]

    def apply_cue(self, cue: Cue) -> None:
        """Set the grid, the plot and the splitters as a lesson's step asks.

        The table gets what its rows need, and the rest goes mostly to what the text is about.
        """
        if (show := cue.show).page != "compare":
            return
        self.notice.show_text("")
        self.grid.set_mode("error" if show.pictures == "error" else "result")
        self.grid.camera.aim(show.row, show.column, show.zoom)
        self.chart.finish_lines = {show.plot: cue.finish_line}
        self.chart.set_axes(show.plot, show.by)
        table = (len(self._comparisons.slots) + 2) * (self.table.fontMetrics().height() + 5)
        table += self.table.horizontalScrollBar().sizeHint().height()
        if self._actions.isVisibleTo(self):
            table += self._actions.sizeHint().height()
        height, width = (self.parentWidget() or self).height(), self.window().width()
        self._down.setSizes([max(height - table, height // 2), table])
        self._across.setSizes([width if "chart" in cue.about else 2 * width, width])

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        """Give the slice controls back to the selected image."""
        self.controller.slices.set_page_image(self, None)

    def _add_actions(self) -> None:
        """Add the commands that copy, compare, export and show runs to the menus."""
        menu, exports, no_run = self._shell.menus["Run"], self.exports, self._why_no_run
        menu.addSeparator()
        tip = "Copy the ctn line that repeats the selected run."
        copy, keys = partial(self._with_selected_run, exports.copy_command), "Ctrl+Shift+C"
        self.copy_command = menu.add(
            "Copy as co&mmand", tip, copy, no_run, keys=keys, icon="console-line"
        )
        tip = "Put the runs that this picture has had on the Compare page."
        self.adopt = menu.add(
            "Compare this picture's r&uns",
            tip,
            self._compare_existing_runs,
            self._why_cannot_compare_runs,
        )
        self._shell.run_context.addActions([self.copy_command, self.adopt])
        self.export_menu = menu.submenu("E&xport comparison")
        add, empty = self.export_menu.add, self._why_no_export
        tip = "One file with the table, plots and pictures, for any browser."
        add("&Web page…", tip, exports.save_page, empty)
        add("&Table as CSV…", "Every figure, at full precision.", exports.save_table, empty)
        tip = "Each method's mean and deviation, with the best in bold."
        add("Table as &LaTeX…", tip, exports.save_latex, empty)
        tip = "The plot that is shown."
        add("&Plot as PNG, SVG or PDF…", tip, self._save_plot, empty)
        tip = "A new folder with the page, both tables, and each plot as PNG, SVG and PDF."
        add("Report &folder…", tip, exports.save_folder, empty)
        add, tip = self._shell.menus.detached().add, "Look closely at this run, or save its result."
        show = partial(self._with_selected_run, self._show_on_restore_page)
        self.open_run = add("Show on the Restore page", tip, show, no_run, icon="image-outline")
        self.open_run.setIconText("Show")

    def _arrange(self) -> None:
        """Lay out the form, the grid, the plot and the tables."""
        tip = "Save the comparison, its table or its plot."
        self.export = ui.menu_button("Export", tip, "export-variant", self.export_menu)
        self._summary = LiveLabel()
        buttons = (ui.action_button(each, True) for each in (self.open_run, self.copy_command))
        self._actions = ui.holder(ui.row(self.rows, self._summary, *buttons, self.export))
        self.clutter = [self._actions]
        scores = ui.holder(ui.column(self._actions, self.means, self.table, spacing=3))
        self._across = _splitter(Qt.Orientation.Horizontal, {self.grid: 560, self.chart: 430})
        self._down = _splitter(Qt.Orientation.Vertical, {self._across: 400, scores: 220})
        self.notice.float_over(self.grid.pictures)
        results = ui.column((self._down, 1), margin=(4, 4, 6, 4), spacing=4)
        self.setLayout(ui.row(self.setup, results, spacing=0))

    def _why_cannot_start(self) -> str | None:
        """Return the reason why a comparison cannot start, or None."""
        controller = self.controller
        unticked = None if self.methods.ticked() else "Tick at least one method."
        lacking = controller.why_no_engine() or controller.why_no_image()
        return lacking or controller.why_busy() or unticked

    def _why_no_run(self) -> str | None:
        """Return a sentence for the user if no finished run is selected, or else None."""
        reason = "Select a run that has ended." if self._is_current_page else "There is no run yet."
        return None if self._selected_run() else reason

    def _why_cannot_compare_runs(self) -> str | None:
        """Return why the shown picture's existing runs cannot be compared, or None."""
        few = None if self._comparable_runs() else "This picture has no runs yet."
        return "A comparison is running." if self._comparisons.running else few

    def _why_no_export(self) -> str | None:
        """Return a sentence for the user if no run has finished yet, or else None."""
        return (
            None if self._comparisons.runs() else "Nothing can be exported before a run has ended."
        )

    @property
    def _is_current_page(self) -> bool:
        """Return whether this is the page that the window shows."""
        return self._shell.layout.page is self

    def _start_or_stop(self) -> None:
        """Stop the comparison if it is running, or else start it."""
        (self._shell.stop if self._comparisons.running else self._shell.run).trigger()

    def _start_from_form(self, engine: Engine) -> None:
        """Start the comparison that the form describes, or say why it cannot start."""
        setup, images = self.setup, self.controller.selection
        self.notice.show_text(obstacle := self._why_cannot_start() or "")
        if obstacle:
            return
        try:
            sweeps = setup.chosen_sweep(engine)
            training = setup.training(self._comparisons.new_workspace)
            self._comparisons.start(
                images, variants(setup.chosen_methods(engine), sweeps), training
            )
        except InputError as error:
            self.controller.failed.emit("The comparison cannot start", error)
        else:
            self.chart.set_axes("", SWEEP if sweeps else "seconds")

    def _save_plot(self) -> None:
        """Export the plot with the axes that the page has."""
        self._shell.layout.ensure_built(self)
        self.exports.save_plot(self.chart.axes)

    def _comparable_runs(self) -> list[Run]:
        """Return the shown image's runs that are of its present kind: experiment or repair."""
        image = self.controller.image
        runs = self.controller.document.runs_of(image) if image else ()
        return [run for run in runs if image and run.image.experiment == image.experiment]

    def _compare_existing_runs(self) -> None:
        """Show the picture's existing runs as the comparison, and go to this page."""
        runs = self._comparable_runs()
        self._comparisons.compare_existing(runs)
        self._shell.layout.show_page(self.title)
        if len({run.image.revision for run in runs}) > 1:
            self.notice.show_text("These runs had different damage; select one to see its own.")

    def _selected_slot(self) -> RunSlot | None:
        """Return the slot of the row that is selected in the table, or None."""
        index, slots = self.table.selected, self._comparisons.slots
        return slots[index] if index is not None and index < len(slots) else None

    def _selected_run(self) -> Run | None:
        """Return the run selected in the table or, on another page, the shown run."""
        if not self._is_current_page:
            return self.controller.run
        return self._comparisons.run_of(slot) if (slot := self._selected_slot()) else None

    def _with_selected_run(self, act: Callable[[Run], None]) -> None:
        """Call `act` with the selected run, if there is one."""
        if run := self._selected_run():
            act(run)

    def _show_on_restore_page(self, run: Run) -> None:
        """Select a run, and go to the Restore page."""
        self.controller.select_run(run)
        self._shell.layout.show_page()

    def _on_row_selected(self) -> None:
        """Select the table's chosen run in the model, and scroll the grid to it."""
        if run := self._selected_run():  # so that Save result and the Inspect page take this one
            self.controller.select_run(run)
        self._shell.menus.refresh()
        self._refresh()
        if (index := self.table.selected) is not None and index in self._in_grid:
            self.grid.scroll_to_tile(self._in_grid.index(index))

    def _on_mean_selected(self) -> None:
        """Select the first run of the chosen row of means, which also picks out its line."""
        comparison, row = self._comparisons.comparison(), self.means.selected
        if row is not None and row < len(means := comparison.means()):
            labels = [entry.variant.without(SEED).label for entry in comparison.entries]
            self.table.select(labels.index(means[row].label))

    def _notify(self, sentence: str) -> None:
        """Show a sentence in this page's notice, or in the Restore page's if this is hidden."""
        (self.notice.show_text if self.isVisible() else self.controller.notified.emit)(sentence)

    def _show_notices(self) -> None:
        """Show the first few notices of the study that has just ended."""
        if notices := self._comparisons.notices:
            self.notice.show_text(" ".join(wording.first_few(notices, _MOST_NOTICES)))

    def _show_progress(self) -> None:
        """Show the comparison's progress and present run under the form."""
        done, which, doing = self._comparisons.progress
        self.setup.bar.set_fraction(done)
        self.setup.state.set_text(f"{which}: {doing}" if which else "")

    def _refresh(self) -> None:
        """Update the form, tables, plot and grid from the comparison, if the page is visible."""
        if not self.isVisible():
            return
        ui.disable(self.export, self._why_no_export())
        slots, comparison = self._comparisons.slots, self._comparisons.comparison()
        self.setup.show_state(self._comparisons.running, self._why_cannot_start())
        self._show_progress()
        self.table.show_comparison(comparison)
        self.chart.show_comparison(comparison, self.table.selected)
        self.table.show_colours(inks := self.chart.inks())
        self._show_means(comparison, inks)
        self._show_tiles(slots, comparison)
        tally = Counter(entry.state for entry in comparison.entries)
        counts = ", ".join(f"{count} {state}" for state, count in tally.items())
        no_truth = "" if comparison.has_truth else "no original, so no PSNR: judge by eye too"
        about = comparison.about_means.removesuffix(".") if self.means.isVisible() else ""
        names = [comparison.sample] if comparison.averaged else comparison.images
        self._summary.set_text(wording.joined(*([about] if about else names), counts, no_truth))

    def _show_means(self, comparison: Comparison, inks: list[Ink]) -> None:
        """Show the table of means in place of the runs, if there are means and it is chosen."""
        self.rows.setVisible(averaged := comparison.averaged)
        self.means.setVisible(wanted := averaged and self.rows.value == "means")
        self.table.setHidden(wanted)
        if wanted:
            means = comparison.means()
            self.means.show_comparison(Comparison(means, comparison.has_truth))
            labels = (entry.variant.without(SEED).label for entry in comparison.entries)
            ink_of = dict(zip(labels, inks, strict=True))
            self.means.show_colours([ink_of[entry.label] for entry in means])

    def _show_tiles(self, slots: list[RunSlot], comparison: Comparison) -> None:
        """Fill the grid. Of runs that are repeated on several pictures, it has one picture's.

        That is the picture of the selected row or, without one, of the latest run.
        """
        idle = EntryState.WAITING, EntryState.SKIPPED
        begun, selected = [s for s in slots if s.state not in idle], self._selected_slot()
        shown = selected if selected in begun else next(reversed(begun or slots), None)
        only = shown.image.id if shown and comparison.averaged else None
        self._in_grid = [at for at, slot in enumerate(slots) if only in (None, slot.image.id)]
        tiles = [self._tile_for(slots[at], comparison.entries[at]) for at in self._in_grid]
        self.controller.slices.set_page_image(self, shown.image if shown else None)
        self.grid.show_tiles(shown.image if shown else self.controller.image, tiles)

    def _tile_for(self, slot: RunSlot, entry: Entry) -> ResultTile:
        """Return the grid's tile for a slot: its result or live frame, with its score."""
        run, frame = self._comparisons.run_of(slot), self.controller.runner.latest
        pixels = run.result.pixels if run else frame.pixels if frame and entry.figures else None
        detail = ""
        if "psnr" in entry.figures:
            detail = wording.decibels(entry.figures["psnr"])
        elif "held_out" in entry.figures:
            detail = f"{entry.figures['held_out']:.1f} held out"
        return ResultTile(entry.label, detail, slot.image, pixels, "" if run else entry.note)


def _splitter(orientation: Qt.Orientation, sizes: Mapping[QWidget, int]) -> QSplitter:
    """Return a splitter of these widgets, each with its initial size."""
    splitter = QSplitter(orientation, childrenCollapsible=False)
    for index, widget in enumerate(sizes):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    splitter.setSizes(list(sizes.values()))
    return splitter
