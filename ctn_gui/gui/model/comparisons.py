"""The runs of a comparison, started one after another."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.errors import InputError, explain
from ctn_gui.core.records import Result, StopReason
from ctn_gui.document import edits
from ctn_gui.document.model import Image, Run
from ctn_gui.document.session import Session
from ctn_gui.engine import sweep
from ctn_gui.engine.sweep import Variant
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Background
from ctn_gui.gui.model.live import Request, Stoppable
from ctn_gui.report.comparison import Comparison, Entry, EntryState

if TYPE_CHECKING:
    from ctn_gui.engine.gamma_sweep import GammaSweep

# Each run keeps a whole picture, and needs a place in the grid.
MOST_RUNS = 60
# Of a run in a sweep of γ, about this much is its pretraining.
_TRAINING_SHARE = 0.9


@dataclass(frozen=True)
class Training:
    """What a sweep of γ pretrains on, and for how long."""

    folder: Path
    steps: int


@dataclass(eq=False)
class Slot:
    """One run's place in the comparison."""

    variant: Variant
    image: Image  # with this run's own damage, once its turn has come
    state: EntryState = EntryState.WAITING
    reason: str = ""
    run_id: str | None = None  # the document keeps the run, so deleting it there frees it


class _Preparation(Stoppable):
    """Follows the work before a run: damaging the picture, and pretraining."""

    def __init__(self, closing: threading.Event) -> None:
        super().__init__(closing)
        self.notices: list[str] = []
        self.trainer: GammaSweep | None = None


class Queue(QObject):
    """Each document has its own comparison. A method that declines does not stop the others."""

    changed = Signal()  # a slot's state, or the document
    finished = Signal()
    failed = Signal(object)  # an exception that ended the whole comparison

    def __init__(self, controller: Controller, parent: QObject) -> None:
        super().__init__(parent)
        self._controller, self._runner = controller, controller.runner
        self._background = Background(self)
        self._slots: WeakKeyDictionary[Session, list[Slot]] = WeakKeyDictionary()
        self._session: Session | None = None  # set while running
        self._training: Training | None = None
        self._preparation = _Preparation(self._background.closing)
        self._current: Slot | None = None
        self._request: Request | None = None
        self._ready = False  # the current slot waits only for the runner
        self._runner.ended.connect(self._take_result)
        self._runner.state_changed.connect(self._launch)
        controller.changed.connect(self._follow_document)

    @cached_property
    def _temporary(self) -> "tempfile.TemporaryDirectory[str]":
        made = tempfile.TemporaryDirectory(prefix="ctn-", ignore_cleanup_errors=True)
        self.destroyed.connect(lambda: made.cleanup())
        return made

    @property
    def workspace(self) -> Path | None:
        """Where the weights of γ sweeps lie until the window closes, if there are any."""
        return Path(self._temporary.name) if "_temporary" in vars(self) else None

    @property
    def running(self) -> bool:
        return self._session is not None

    @property
    def notices(self) -> Sequence[str]:
        return self._preparation.notices

    @property
    def slots(self) -> list[Slot]:
        """Those of the open document, without any whose run has been deleted."""
        document = self._controller.document
        return [
            slot
            for slot in self._slots.get(self._controller.session, ())
            if document.image(slot.image.id) and (not slot.run_id or document.run(slot.run_id))
        ]

    @property
    def progress(self) -> tuple[float, str]:
        """From 0 to 1, and what is being done."""
        slots, slot = self.slots, self._current
        if slot is None or slot not in slots:
            return 0.0, ""
        before = _TRAINING_SHARE if "gamma" in slot.variant.swept else 0.0
        part, phase = self._runner.progress if self._request else self._preparation.progress
        part = before + (1 - before) * part if self._request else before * part
        place = slots.index(slot)
        doing = "Paused" if self._runner.paused else slot.variant.label if self._request else phase
        return (place + part) / len(slots), f"{place + 1} of {len(slots)}: {doing}"

    def run_of(self, slot: Slot) -> Run | None:
        return self._controller.document.run(slot.run_id)

    def runs(self) -> dict[str, Run]:
        return {slot.variant.label: run for slot in self.slots if (run := self.run_of(slot))}

    def comparison(self) -> Comparison:
        """An entry for each of `slots`, with the latest frame for the one that is running."""
        slots = self.slots
        return Comparison(
            [self._entry(slot) for slot in slots], all(slot.image.experiment for slot in slots)
        )

    def start(
        self, image: Image, variants: Sequence[Variant], training: Training | None = None
    ) -> None:
        _check(image, variants, training)
        self.show([Slot(variant, image) for variant in variants])
        self.run_waiting(training)

    def show(self, slots: Sequence[Slot]) -> None:
        """Make these the open document's comparison. Some may have their runs already."""
        assert not self.running
        self._slots[self._controller.session] = list(slots)
        self._preparation = _Preparation(self._background.closing)
        self.changed.emit()

    def run_waiting(self, training: Training | None = None) -> None:
        self._session, self._training = self._controller.session, training
        self._controller.stop_series = self.stop
        self._advance(self._slots[self._session][-1].image)

    def adopt(self, runs: Sequence[Run]) -> None:
        """Compare runs that have been made already."""
        slots = []
        for run in runs[-MOST_RUNS:]:
            method = run.result.method
            name = f"{sweep.series_name(self._runner.title(method.algorithm))} (run {run.number})"
            slots.append(Slot(Variant(name, method), run.image, EntryState.FINISHED, run_id=run.id))
        self.show(slots)

    def stop(self) -> None:
        """The run in progress keeps its result, and those after it are left out."""
        self._preparation.stopped = True
        self._controller.stop_series = None
        if self._request:
            self._runner.stop()
        elif self._ready:
            self._finish()

    def _entry(self, slot: Slot) -> Entry:
        if run := self.run_of(slot):
            return Entry.of_result(slot.variant, run.result)
        if slot is self._current and self._request and (frame := self._runner.latest):
            return Entry.of_frame(slot.variant, slot.image.name, frame)
        note = slot.reason or f"{slot.state.capitalize()}{'…' * (slot.state is EntryState.RUNNING)}"
        return Entry(image=slot.image.name, variant=slot.variant, state=slot.state, note=note)

    def _advance(self, latest: Image) -> None:
        """Prepare the next slot. The damage of `latest`, the image before, may serve again."""
        assert self._session is not None
        waiting = (slot for slot in self._slots[self._session] if slot.state is EntryState.WAITING)
        before, slot = self._current, next(waiting, None)
        if slot is None or self._preparation.stopped:
            self._finish()
            return
        self._current, slot.state = slot, EntryState.RUNNING
        self._preparation.advance(0, "Preparing")
        reused = before and before.variant.damage == slot.variant.damage
        damage = (lambda: latest) if reused else partial(_damaged, slot.image, slot.variant)
        workspace = Path(self._temporary.name) if self._training else None
        work = partial(self._prepare, slot.variant, damage, workspace)
        self._background.submit("Preparing", work, self._prepared, self._abort)
        self.changed.emit()

    def _prepare(
        self, variant: Variant, damage: Callable[[], Image], workspace: Path | None
    ) -> tuple[Variant, Image]:
        """Runs in the background."""
        image, preparation, training = damage(), self._preparation, self._training
        if "gamma" not in variant.swept or training is None:
            return variant, image
        if preparation.trainer is None:
            from ctn_gui.engine.gamma_sweep import GammaSweep  # loads torch

            folder = Path(tempfile.mkdtemp(dir=workspace))
            preparation.trainer = GammaSweep(training.folder, training.steps, folder, preparation)
            preparation.trainer.gather([image.original], preparation.notices.append)
        method = preparation.trainer.pretrained(variant.method, variant.swept)
        return replace(variant, method=method or variant.method), image

    def _prepared(self, ready: tuple[Variant, Image]) -> None:
        assert self._current is not None
        if self._preparation.stopped:
            self._finish()
            return
        self._current.variant, self._current.image = ready
        self._ready = True
        self._launch()

    def _launch(self) -> None:
        """A run that the user started in the meantime goes first."""
        if self._ready and self._current and not self._runner.running:
            self._ready = False
            slot = self._current
            self._controller.start_run([slot.image], slot.variant.method, quiet=True)
            self._request = self._runner.request
            self.changed.emit()

    def _take_result(
        self, request: Request, results: list[Result], error: Exception | None
    ) -> None:
        if request is not self._request or (slot := self._current) is None:
            return
        self._request = None
        kept = (run for run in self._controller.document.runs if run.result in results)
        if run := next(kept, None):
            slot.state, slot.run_id = EntryState.FINISHED, run.id
            self._preparation.stopped |= run.result.stop is StopReason.CANCELLED
        elif error:
            slot.state, slot.reason = EntryState.FAILED, explain(error)
        else:  # abandoned with its document, or its picture
            self._preparation.stopped = True
        self._advance(slot.image)

    def _abort(self, error: Exception) -> None:
        self._finish()
        self.failed.emit(error)

    def _finish(self) -> None:
        assert self._session is not None
        for slot in self._slots[self._session]:
            if slot.state in (EntryState.WAITING, EntryState.RUNNING):
                slot.state = EntryState.SKIPPED
        if trainer := self._preparation.trainer:
            self._background.submit("Tidying up", trainer.discard_pictures)
        self._session = self._current = self._controller.stop_series = None
        self._ready = False
        self.changed.emit()
        self.finished.emit()

    def _follow_document(self) -> None:
        if self._current and self._current not in self.slots:
            self.stop()
        self.changed.emit()


def _check(image: Image, variants: Sequence[Variant], training: Training | None) -> None:
    swept = {name for variant in variants for name in variant.swept}
    if len(variants) > MOST_RUNS:
        raise InputError(
            f"That makes {len(variants)} runs, and the window takes {MOST_RUNS} at a time."
            " ctn experiment takes more."
        )
    if swept & sweep.LEVELS.keys() and not image.experiment:
        raise InputError(
            "Sweeping the damage needs a clean picture to damage: make this one an experiment."
        )
    if "missing" in swept and image.missing is not None and image.recipe is None:
        raise InputError("A painted or imported mask has no rate to sweep: generate one instead.")
    if image.missing is None and not image.has_noise and not swept & sweep.LEVELS.keys():
        raise InputError("There is nothing to restore: give the picture a mask or noise first.")
    if "gamma" in swept and training is None:
        raise InputError("Each γ needs a pretraining: choose a folder of pictures to train on.")


def _damaged(image: Image, variant: Variant) -> Image:
    return edits.damaged(image, image.damage.at(variant.swept))
