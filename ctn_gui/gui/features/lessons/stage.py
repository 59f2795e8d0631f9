"""Setting the window for a step, and putting everything back afterwards."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QSplitter, QWidget

from ctn_gui.core.task import Method
from ctn_gui.engine.sweep import Variant
from ctn_gui.gui.features.compare.page import ComparePage
from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.page import InspectPage
from ctn_gui.gui.features.lessons.room import Room
from ctn_gui.gui.model.comparisons import Slot
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.lessons.model import PlannedRun, Show
from ctn_gui.report.comparison import EntryState

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

_FRAME_WIDTH = 2


class Pointer(QWidget):
    """A frame just inside the edge of the widget that a text speaks of."""

    def __init__(self, target: QWidget) -> None:
        super().__init__(target)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        target.installEventFilter(self)
        self._fit(target)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self._fit(watched)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme().colours.accent)

    def _fit(self, target: QWidget) -> None:
        self.setGeometry(whole := target.rect())
        inside = whole.adjusted(_FRAME_WIDTH, _FRAME_WIDTH, -_FRAME_WIDTH, -_FRAME_WIDTH)
        self.setMask(QRegion(whole).subtracted(QRegion(inside)))


class Stage:
    def __init__(self, window: "MainWindow", room: Room) -> None:
        self._window, self._room, self._controller = window, room, window.controller
        compare, inspect = window.findChild(ComparePage), window.findChild(InspectPage)
        assert compare is not None and inspect is not None
        self.compare, self._inspect, self._inspector = compare, inspect, Inspector.of(window)
        self._undo: list[Callable[[], object]] = []
        self._pointer: Pointer | None = None

    def borrow(self) -> None:
        """Note how the user has the window, for `give_back`."""
        window, compare, inspector = self._window, self.compare, self._inspector
        self._undo = [
            partial(window.canvas.set_mode, window.canvas.modes.value),
            partial(window.tools.configure, tool=window.tools.tool),
            partial(inspector.choose, **asdict(inspector.choices)),
            partial(compare.grid.set_mode, compare.grid.modes.value),
            partial(compare.chart.show_figure, *compare.chart.axes),
            partial(compare.notice.say, ""),
            compare.setup.show,
            *(partial(each.restoreState, each.saveState()) for each in self._splitters()),
            self._inspect.caption.show,
            compare.grid.camera.fit,
            window.canvas.camera.fit,
            # Undone first: the Compare page's form would not fit beside the lesson.
            partial(self._room.lend_to_lesson, self._room.page, None),
        ]
        window.tools.configure(tool="pan")
        compare.setup.hide()
        self._room.lend_to_lesson("Restore", ())

    def show(self, attempt: Attempt, methods: Mapping[str, Method]) -> dict[str, Slot]:
        """Returns the places of the step's runs in the comparison, by their names."""
        controller, step = self._controller, attempt.step
        trials = (*step.recalled, *step.trials)
        slots = {trial.name: _slot(attempt, trial, methods.get(trial.name)) for trial in trials}
        runs = [attempt.runs[name] for name in slots if name in attempt.runs]
        controller.session.history.document = attempt.staged(controller.document)
        controller.select(attempt.image)
        controller.select_run(runs[-1] if runs and runs[-1].image is attempt.image else None)
        if trials and (method := methods.get(trials[-1].name)):
            controller.set_method(Method(method.algorithm, dict(method.options)))
        if not self.compare.queue.running:
            self.compare.queue.show(list(slots.values()))
        self._set(show := step.then if attempt.outcome else step.show)
        # A view's own explanation would give the answer away.
        self._inspect.caption.setVisible(attempt.outcome is not None)
        if show.page == "compare":
            self._share_room(len(slots), "chart" not in (step.show.point_at, step.then.point_at))
        return slots

    def give_back(self) -> None:
        self._point_at(None)
        while self._undo:
            self._undo.pop()()

    def _set(self, show: Show) -> None:
        window, compare = self._window, self.compare
        if show.page == "restore":
            window.canvas.set_mode(show.pictures)
        elif show.page == "compare":
            compare.notice.say("")
            compare.grid.set_mode("error" if show.pictures == "error" else "result")
            compare.chart.show_figure(show.plot, show.by)
        self._inspector.choose(**asdict(show.choices))
        self._inspector.seek(None)
        wanted = {"Curves": show.curves, "Weights": show.weights, "Settings": show.settings}
        panels = [title for title, on in wanted.items() if on or title.lower() == show.point_at]
        self._room.lend_to_lesson(show.page.capitalize(), panels if show.page == "restore" else ())
        self._point_at(self._target(show.point_at))
        for camera in (window.canvas.camera, compare.grid.camera):
            if show.zoom:
                camera.look(QPointF(show.column, show.row), show.zoom)
            else:
                camera.fit()

    def _splitters(self) -> list[QSplitter]:
        """That between the Compare page's pictures and chart, and that above its table."""
        across = self.compare.grid.parentWidget()
        down = across and across.parentWidget()
        assert isinstance(across, QSplitter) and isinstance(down, QSplitter)
        return [across, down]

    def _share_room(self, rows: int, for_pictures: bool) -> None:
        """The table gets what its rows need, and the rest goes mostly to what the text is about."""
        compare, (across, down) = self.compare, self._splitters()
        bar = compare.actions_bar.sizeHint().height() * compare.actions_bar.isVisibleTo(compare)
        table = bar + (rows + 2) * (compare.table.fontMetrics().height() + 5)
        height, width = self._window.stack.height(), self._window.width()
        down.setSizes([max(height - table, height // 2), table])
        across.setSizes([2 * width if for_pictures else width, width])

    def _target(self, name: str) -> QWidget | None:
        window = self._window
        targets: dict[str, QWidget | None] = {
            **{view.title.lower(): view for view in window.canvas.views},
            **{title.lower(): dock.widget() for title, dock in window.docks.items()},
            "pictures": self.compare.grid,
            "chart": self.compare.chart.view,
            "table": self.compare.table,
            "figure": self._inspect.view,
            "replay": self._inspect.timeline,
        }
        return targets.get(name)

    def _point_at(self, target: QWidget | None) -> None:
        if self._pointer:
            self._pointer.hide()
            self._pointer.deleteLater()
        self._pointer = Pointer(target) if target else None


def _slot(attempt: Attempt, trial: PlannedRun, method: Method | None) -> Slot:
    sweep = attempt.step.sweep
    swept = {sweep: trial.options[sweep]} if sweep in trial.options else {}
    variant = Variant(trial.label, method or Method(trial.algorithm), swept)
    if run := attempt.runs.get(trial.name):
        return Slot(variant, run.image, EntryState.FINISHED, run_id=run.id)
    return Slot(variant, attempt.image)
