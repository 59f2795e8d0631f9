"""The shown image's runs, newest first."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from ctn_gui.core.palette import Ink
from ctn_gui.document.model.document import Run
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.chart import ink_dot
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.report.chart_data import method_inks


class _RunList(QListWidget):
    """A list of runs that shows a placeholder while it is empty."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        ui.paint_if_empty(self, "Each run of this picture is kept here, to come back to.")


class RunsPanel(QWidget):
    """The dock that lists the shown image's runs, newest first, and selects one."""

    def __init__(self, controller: Controller, commands: Commands, context: QMenu) -> None:
        super().__init__()
        self._controller = controller
        self._ids: list[str] = []
        self.list = _RunList()
        self.list.setIconSize(QSize(12, 12))
        self.list.setWordWrap(True)  # so that no setting is cut off
        self.list.setAccessibleName("Runs")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(
            lambda point: context.popup(self.list.mapToGlobal(point))
        )
        self.list.itemSelectionChanged.connect(self._on_selection_changed)
        reuse = ui.action_button(commands.reuse, True)
        delete = ui.action_button(commands.delete_run)
        buttons = ui.row(reuse, None, delete)
        self.setLayout(ui.column(self.list, buttons, margin=(6, 0, 0, 2), spacing=2))
        controller.changed.connect(self._refresh)
        controller.jobs.engine_loaded.connect(self._rebuild)
        theme().changed.connect(self._rebuild)

    def _on_selection_changed(self) -> None:
        """Show the run that is selected in the list, or no run."""
        rows = [index.row() for index in self.list.selectedIndexes()]
        controller = self._controller
        controller.select_run(controller.document.run(self._ids[rows[0]]) if rows else None)

    def _rebuild(self) -> None:
        """Make all rows anew, after the theme or the algorithms' titles have changed."""
        self._ids = []
        self._refresh()

    def _refresh(self) -> None:
        """List the shown image's runs, adding only new rows if it can, and select the shown run."""
        image, shown = self._controller.image, self._controller.run
        runs = self._controller.document.runs_of(image)[::-1] if image else ()
        ids = [run.id for run in runs]
        with QSignalBlocker(self.list):
            added = len(ids) - len(self._ids)
            if not self._ids or ids[added:] != self._ids:
                self.list.clear()
                added = len(ids)
            inks = method_inks([run.result.method for run in reversed(runs)])[::-1]
            for row, run in enumerate(runs[:added]):
                self.list.insertItem(row, self._make_item(run, inks[row]))
            self._ids = ids
            self.list.setCurrentRow(ids.index(shown.id) if shown else -1)

    def _make_item(self, run: Run, ink: Ink) -> QListWidgetItem:
        """Return a run's row: what it did, its method, score, time and settings, and a tooltip."""
        result = run.result
        title = self._controller.algorithm_title(result.method.algorithm)
        rank = f"rank {result.rank}" if result.rank else ""
        scores, time = result.scores, wording.duration(result.seconds)
        score = wording.decibels(scores.psnr) if scores else ""
        settings = self._controller.changed_settings(result.method, omit=["rank"] if rank else [])
        done, method = wording.describe_repair(run), wording.joined(title, rank)
        lines = (
            f"{run.number}. {done or method}",
            wording.joined(method if done else score, time),
            settings,
        )
        item = QListWidgetItem(ink_dot(ink), "\n".join(filter(None, lines)))
        details = (
            f"Run {run.number}: {title}"
            + (f", {run.joint} pictures jointly" if run.joint > 1 else ""),
            wording.describe_damage(run.image),
            wording.describe_scores(result.scores),
            f"{wording.count(result.iterations, 'step')}; {result.stop}",
            wording.describe_parameters(result),
            f"noise σ {result.sigma:.1f}" if result.sigma else "",
            self._controller.changed_settings(result.method),
            *result.notices,
        )
        item.setToolTip(messages.tooltip("\n".join(filter(None, details))))
        return item
