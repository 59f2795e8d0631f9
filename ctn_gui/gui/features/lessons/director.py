"""Setting the window for a step, and putting everything back afterwards."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QWidget

from ctn_gui.core.data.data import BANDS
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.task import Method
from ctn_gui.document.history import History
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.engine.study.sweep import Variant
from ctn_gui.gui.model.comparisons import Comparisons, RunSlot
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.layout import Layout
from ctn_gui.gui.shell.page import Cue, Undo
from ctn_gui.gui.widgets.theme import theme
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.lessons.model import PlannedRun
from ctn_gui.lessons.pictures import rgb_bands

_FRAME_WIDTH = 2


class Highlight(QWidget):
    """A frame just inside the edge of the widget that a lesson's text speaks of."""

    def __init__(self, target: QWidget) -> None:
        super().__init__(target)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        target.installEventFilter(self)
        self._fit(target)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Fit the frame to its target again when that is resized."""
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self._fit(watched)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme().colours.accent)

    def _fit(self, target: QWidget) -> None:
        """Cover the target, and mask out all but a thin frame along its edge."""
        self.setGeometry(whole := target.rect())
        inside = whole.adjusted(_FRAME_WIDTH, _FRAME_WIDTH, -_FRAME_WIDTH, -_FRAME_WIDTH)
        self.setMask(QRegion(whole).subtracted(QRegion(inside)))


class Director:
    """The object that sets up the window for each step of a lesson, and restores it after."""

    def __init__(self, controller: Controller, layout: Layout, comparisons: Comparisons) -> None:
        self._controller, self._layout, self._comparisons = controller, layout, comparisons
        self._undo: Undo = []
        self._highlight: Highlight | None = None

    def prepare_window(self) -> None:
        """Prepare every page for a lesson, show the guide, and note how to put things back."""
        layout = self._layout
        self._undo = [step for page in layout.pages.values() for step in page.prepare_for_lesson()]
        # Undone first: the Compare page's form would not fit beside the lesson.
        self._undo.append(partial(layout.show_guide, layout.page.title, None))
        layout.show_guide(next(iter(layout.pages)), ())

    def show_step(self, attempt: Attempt, methods: Mapping[str, Method]) -> dict[str, RunSlot]:
        """Load the attempt's present step into the document and the pages.

        Returns the slots of the step's runs in the comparison, by the runs' names.
        """
        controller, step = self._controller, attempt.step
        planned = attempt.shown
        slots = {each.name: _slot_for(attempt, each, methods.get(each.name)) for each in planned}
        # Staging replaces edited images, so their undo steps would no longer fit them.
        controller.session.history = History(attempt.with_step_loaded(controller.document))
        controller.select(attempt.image)
        controller.select_run(attempt.runs[last.name] if (last := attempt.inspected) else None)
        if planned and (method := methods.get(planned[-1].name)):
            controller.set_method(Method(method.algorithm, dict(method.options)))
        if not self._comparisons.running:
            self._comparisons.set_slots(list(slots.values()))
        show, about = attempt.show, (step.show, step.then)
        beside = run.id if (run := attempt.runs.get(show.beside)) else ""
        targets, inspected = [each.point_at for each in about], step.then.page == "inspect"
        self._show_band(show.band)
        self._apply_cue(
            Cue(show, attempt.outcome is not None, targets, beside, inspected, attempt.finish_line)
        )
        return slots

    def restore_window(self) -> None:
        """Remove the highlight, and put the pages and docks back as they were before the lesson."""
        self._set_highlight(None)
        while self._undo:
            self._undo.pop()()

    def _apply_cue(self, cue: Cue) -> None:
        """Show the page and the panels that a step asks for, and highlight its target."""
        layout, show = self._layout, cue.show
        wanted = {
            "Curves": show.curves,
            "Weights": show.weights,
            "Settings": show.settings,
            "Spectrum": show.spectrum,
        }
        panels = [title for title, on in wanted.items() if on or title.lower() == show.point_at]
        layout.show_guide(show.page.capitalize(), panels if show.page == "restore" else ())
        for page in layout.pages.values():
            page.apply_cue(cue)
        docks = {title.lower(): dock.widget() for title, dock in layout.docks.items()}
        self._set_highlight({**docks, **layout.page.targets()}.get(show.point_at))

    def _show_band(self, band: int) -> None:
        """Show this band, counted from 1, in all of the lesson's stacks. 0 is false colour."""
        controller = self._controller
        for image in controller.document.images:
            if count := image.picture.further_axes.get(BANDS):
                mix = None if band else rgb_bands(count)
                slice_settings = SliceSettings(Plane({BANDS: band - 1}), mix=mix).clamped_to(
                    image.picture
                )
                controller.session.slice_settings[image.id] = slice_settings
        controller.slices.changed.emit()

    def _set_highlight(self, target: QWidget | None) -> None:
        """Put the highlight around a widget, or remove it with None."""
        if self._highlight:
            self._highlight.hide()
            self._highlight.deleteLater()
        self._highlight = Highlight(target) if target else None


def _slot_for(attempt: Attempt, planned: PlannedRun, method: Method | None) -> RunSlot:
    """Return the comparison's slot for a planned run, finished if the attempt has that run."""
    method, run = method or Method(planned.algorithm), attempt.runs.get(planned.name)
    variant = Variant(planned.label, method, attempt.swept_of(planned), attempt.shade_of(planned))
    return (
        RunSlot.from_run(variant, run)
        if run
        else RunSlot(variant, attempt.image_of(planned.sample))
    )
