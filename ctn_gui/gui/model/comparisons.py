"""The open document's comparison: a slot for each run, which a study fills."""

import tempfile
from collections import deque
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, groupby
from pathlib import Path
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from ctn_gui.core.errors import InputError
from ctn_gui.document.model.document import Image, Run
from ctn_gui.document.session import Session
from ctn_gui.document.subject import ImageSubject
from ctn_gui.engine.study import sweep
from ctn_gui.engine.study.study import GammaTraining, Study, Trial
from ctn_gui.engine.study.sweep import Variant
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.live import LiveJob
from ctn_gui.gui.model.runner import Request
from ctn_gui.report.comparison import Comparison, Entry, EntryState

# Each run keeps a whole picture, and needs a place in the grid.
MOST_RUNS = 60
MOST_RUNS_IN_ALL = 360  # over all the pictures


@dataclass(eq=False)
class RunSlot:
    """One run of a comparison, which is waiting, running, finished, failed or skipped."""

    variant: Variant
    image: Image  # with this run's own damage, once its turn has come
    state: EntryState = EntryState.WAITING
    reason: str = ""
    run_id: str | None = None  # the document keeps the run, so deleting it there frees it
    entry: Entry | None = None  # of that run

    @classmethod
    def from_run(cls, variant: Variant, run: Run) -> "RunSlot":
        """Return a finished slot for a run that exists already."""
        return cls(variant, run.image, EntryState.FINISHED, run_id=run.id)


class Comparisons(QObject):
    """The comparison of each open document, and the running of its studies.

    The Compare page shows the open document's comparison, and the lessons use it too.
    """

    changed = Signal()  # a place's state, or the document
    finished = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.notices: list[str] = []
        self.workspace: Path | None = None  # where γ sweeps' weights lie until the window closes
        self._controller, self._runner = controller, controller.runner
        self._slots: WeakKeyDictionary[Session, list[RunSlot]] = WeakKeyDictionary()
        self._study_slots: list[RunSlot] = []
        self._current: RunSlot | None = None
        controller.run_finished.connect(self._assign_runs)
        controller.changed.connect(self._on_document_changed)

    @property
    def running(self) -> bool:
        """Return whether a comparison's runs are in progress."""
        return bool(self._study_slots)

    @property
    def slots(self) -> list[RunSlot]:
        """Return the open document's slots, without those whose run or image was deleted."""
        document = self._controller.document
        images, runs = ({each.id for each in kept} for kept in (document.images, document.runs))
        return [
            slot
            for slot in self._slots.get(self._controller.session, ())
            if slot.image.id in images and (not slot.run_id or slot.run_id in runs)
        ]

    @property
    def progress(self) -> tuple[float, str, str]:
        """Return the share done, text such as "2 of 5", and the name of the present work."""
        if not self.running:
            return 0.0, "", ""
        (done, phase), total = self._runner.progress, len(self._study_slots)
        ended = sum(each.state is not EntryState.WAITING for each in self._study_slots)
        number = min(total, ended + (self._current is None))
        doing = self._current.variant.label if self._current else phase
        return done, f"{number} of {total}", "Paused" if self._runner.paused else doing

    def run_of(self, slot: RunSlot) -> Run | None:
        """Return a slot's finished run, or None."""
        return self._controller.document.run(slot.run_id)

    def runs(self) -> dict[str, Run]:
        """Return the comparison's finished runs, by label. The last of a label counts."""
        return {slot.variant.label: run for slot in self.slots if (run := self.run_of(slot))}

    def comparison(self) -> Comparison:
        """Return the data for the table and plots, with the latest frame of a running slot."""
        slots = self.slots
        names = {slot.image.id: slot.image.name for slot in slots}
        # Runs of one label need their pictures' names to tell them apart.
        if len({slot.variant.label for slot in slots}) < len(slots):
            names = _distinct_names(slot.image for slot in slots)
        entries = [self._entry_for(slot, names[slot.image.id]) for slot in slots]
        return Comparison(entries, all(slot.image.experiment for slot in slots))

    def start(
        self,
        images: Sequence[Image],
        variants: Sequence[Variant],
        training: GammaTraining | None = None,
    ) -> None:
        """Make a new comparison of these variants on these images, and start running it.

        Raises InputError if the comparison cannot be run.
        """
        _check_can_run(images, variants, training)
        stages = (list(stage) for _, stage in groupby(variants, lambda variant: variant.damage))
        # In the order in which a study runs them.
        self.set_slots(
            [RunSlot(each, image) for stage in stages for image in images for each in stage]
        )
        self.run_waiting(training)

    def set_slots(self, slots: Sequence[RunSlot]) -> None:
        """Make these slots the open document's comparison. Some may have their runs already."""
        assert not self.running
        self._slots[self._controller.session], self.notices = list(slots), []
        self.changed.emit()

    def compare_existing(self, runs: Sequence[Run]) -> None:
        """Make a comparison of runs that have been made already."""
        slots = []
        unnamed = sweep.shared_incidentals([run.result.method for run in runs])
        for run in runs[-MOST_RUNS:]:
            method = run.result.method
            title = sweep.series_name(self._controller.algorithm_title(method.algorithm))
            settings = self._controller.changed_settings(method, unnamed)
            variant = Variant(f"{title} (run {run.number})", method, settings=settings)
            slots.append(RunSlot.from_run(variant, run))
        self.set_slots(slots)

    def run_waiting(self, training: GammaTraining | None = None) -> None:
        """Start a study that runs the waiting slots, one after another."""
        self._study_slots = [slot for slot in self.slots if slot.state is EntryState.WAITING]
        work = partial(self._run_study, self._study_slots, training)
        self._runner.start(work, "The comparison could not go on", self._finish_study)
        self.changed.emit()

    def run_jointly(self) -> None:
        """Start one joint run on the waiting slots' pictures, with the first slot's method."""
        self._study_slots = slots = [
            each for each in self.slots if each.state is EntryState.WAITING
        ]
        for slot in slots:
            slot.state = EntryState.RUNNING
        self._current = slots[0]
        request = Request(tuple(slot.image for slot in slots), slots[0].variant.method)
        self._runner.run(request, then=self._finish_study)
        self.changed.emit()

    def new_workspace(self) -> Path:
        """Return a new temporary folder for weights, which lasts until the window closes."""
        if self.workspace is None:
            made = tempfile.TemporaryDirectory(prefix="ctn-", ignore_cleanup_errors=True)
            self.destroyed.connect(lambda: made.cleanup())
            self.workspace = Path(made.name)
        return Path(tempfile.mkdtemp(dir=self.workspace))

    def _run_study(
        self, slots: list[RunSlot], training: GammaTraining | None, job: LiveJob
    ) -> None:
        """Run the slots' study on the device's thread, and report each trial to the window."""
        subjects = {slot.image.id: ImageSubject(slot.image) for slot in slots}
        variants = [slot.variant for slot in slots if slot.image.id == slots[0].image.id]
        study = Study(list(subjects.values()), variants, training=training)
        left = deque(slots)

        def starting(variant: Variant) -> None:
            """Tell the window that the next slot's run begins, and wait until it has noted that."""
            job.post_and_wait(self._begin_slot, left[0], variant, subjects[left[0].image.id].image)

        for trial in study.trials(job, partial(job.post, self.notices.append), starting):
            job.post(self._end_slot, left.popleft(), trial)

    def _begin_slot(self, slot: RunSlot, variant: Variant, image: Image) -> None:
        """Mark a slot as running with this variant and damaged image, and tell the runner."""
        slot.variant, slot.image, slot.state = variant, image, EntryState.RUNNING
        self._current = slot
        self._runner.begin(Request((image,), variant.method))

    def _assign_runs(self, runs: list[Run]) -> None:
        """Put finished runs into the slots that are running."""
        running = (slot for slot in self._study_slots if slot.state is EntryState.RUNNING)
        for slot, run in zip(running, runs, strict=False):
            slot.state, slot.run_id = EntryState.FINISHED, run.id

    def _end_slot(self, slot: RunSlot, trial: Trial) -> None:
        """Note a trial's failure in its slot, or pass its result on to the runner."""
        if trial.failure:
            slot.state, slot.reason = EntryState.FAILED, trial.failure
        self._runner.end([trial.result] if trial.result else [])
        self._current = None
        self.changed.emit()

    def _finish_study(self) -> None:
        """Mark the slots that did not finish as skipped, and announce the study's end."""
        for slot in self._study_slots:
            if slot.state in (EntryState.WAITING, EntryState.RUNNING):
                slot.state = EntryState.SKIPPED
        self._study_slots, self._current = [], None
        self.changed.emit()
        self.finished.emit()

    def _entry_for(self, slot: RunSlot, name: str) -> Entry:
        """Return a slot's row for the table: from its result, its latest frame or its state.

        `name` is that of its picture. A finished run's row is made only once.
        """
        if slot.entry and slot.entry.image == name:
            return slot.entry
        if run := self.run_of(slot):
            entry = Entry.of_result(slot.variant, run.result)
            note = wording.joined(self._unnamed_settings(slot.variant), entry.note)
            slot.entry = replace(entry, image=name, note=note)
            return slot.entry
        if slot is self._current and (frame := self._runner.latest):
            return Entry.of_frame(slot.variant, name, frame)
        note = slot.reason or slot.state.capitalize()
        if slot.state is EntryState.RUNNING and not slot.reason:
            note += "…"
        return Entry(image=name, variant=slot.variant, state=slot.state, note=note)

    def _unnamed_settings(self, variant: Variant) -> str:
        """Return the changed settings of a variant whose label names none, as in a lesson."""
        omit = *variant.swept, *sweep.INCIDENTALS
        return "" if variant.settings else self._controller.changed_settings(variant.method, omit)

    def _on_document_changed(self) -> None:
        """Stop the study if one of its images has been removed, and emit `changed`."""
        if self.running and {slot.image.id for slot in self._study_slots} - {
            image.id for image in self._controller.document.images
        }:
            self._runner.stop()
        self.changed.emit()


def _distinct_names(images: Iterable[Image]) -> dict[str, str]:
    """Return each image's name by its id. A name that is taken gets a number."""
    names: dict[str, str] = {}
    for image in images:
        if image.id not in names:
            numbered = (f"{image.name} ({number})" for number in count(2))
            names[image.id] = next(
                n for n in chain([image.name], numbered) if n not in names.values()
            )
    return names


def _check_can_run(
    images: Sequence[Image], variants: Sequence[Variant], training: GammaTraining | None
) -> None:
    """Raise InputError if these variants cannot be compared on these images."""
    swept = {name for variant in variants for name in variant.swept}
    if len(variants) > MOST_RUNS or len(images) * len(variants) > MOST_RUNS_IN_ALL:
        raise InputError(
            f"That makes {len(images) * len(variants)} runs. The window takes {MOST_RUNS} for a"
            f" picture and {MOST_RUNS_IN_ALL} in all; ctn experiment takes more."
        )
    if len({image.experiment for image in images}) > 1:
        raise InputError("Experiments and repairs have different scores: select only one kind.")
    if len({image.picture.is_stack for image in images}) > 1:
        raise InputError("Pictures and stacks have different methods: select only one kind.")
    for image in images:
        if reason := _why_cannot_run(image, swept):
            raise InputError(f"{image.name}: {reason}" if len(images) > 1 else reason)
    if "gamma" in swept and training is None:
        raise InputError("Each γ needs a pretraining: choose a folder of pictures to train on.")


def _why_cannot_run(image: Image, swept: Set[str]) -> str | None:
    """Return a sentence if an image's damage does not suit these swept settings, or else None."""
    if swept & sweep.LEVELS.keys() and not image.experiment:
        return "Sweeping the damage needs a clean picture to damage: make this one an experiment."
    if "missing" in swept and image.missing is not None and image.recipe is None:
        return "A painted or imported mask has no rate to sweep: generate one instead."
    if image.missing is None and not image.has_noise and not swept & sweep.LEVELS.keys():
        return "There is nothing to restore: give the picture a mask or noise first."
    return None
