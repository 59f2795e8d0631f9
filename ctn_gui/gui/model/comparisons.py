"""The open document's comparison: a place for each run, which a study fills."""

import tempfile
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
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
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.live import LiveJob
from ctn_gui.gui.model.runner import Request
from ctn_gui.report.comparison import Comparison, Entry, EntryState

# Each run keeps a whole picture, and needs a place in the grid.
MOST_RUNS = 60


@dataclass(eq=False)
class Place:
    variant: Variant
    image: Image  # with this run's own damage, once its turn has come
    state: EntryState = EntryState.WAITING
    reason: str = ""
    run_id: str | None = None  # the document keeps the run, so deleting it there frees it

    @classmethod
    def of(cls, variant: Variant, run: Run) -> "Place":
        return cls(variant, run.image, EntryState.FINISHED, run_id=run.id)


class Comparisons(QObject):
    """Each document has its own. The Compare page shows it, and the lessons use it too."""

    changed = Signal()  # a place's state, or the document
    finished = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.notices: list[str] = []
        self.workspace: Path | None = None  # where γ sweeps' weights lie until the window closes
        self._controller, self._runner = controller, controller.runner
        self._places: WeakKeyDictionary[Session, list[Place]] = WeakKeyDictionary()
        self._studied: list[Place] = []
        self._current: Place | None = None
        controller.run_finished.connect(self._take_runs)
        controller.changed.connect(self._follow_document)

    @property
    def running(self) -> bool:
        return bool(self._studied)

    @property
    def places(self) -> list[Place]:
        """Those of the open document, without any whose run has been deleted."""
        document = self._controller.document
        return [
            place
            for place in self._places.get(self._controller.session, ())
            if document.image(place.image.id) and (not place.run_id or document.run(place.run_id))
        ]

    @property
    def progress(self) -> tuple[float, str, str]:
        """From 0 to 1, which run of how many, and what is being done."""
        if not self.running:
            return 0.0, "", ""
        (done, phase), count = self._runner.progress, len(self._studied)
        ended = sum(each.state is not EntryState.WAITING for each in self._studied)
        number = min(count, ended + (self._current is None))
        doing = self._current.variant.label if self._current else phase
        return done, f"{number} of {count}", "Paused" if self._runner.paused else doing

    def run_of(self, place: Place) -> Run | None:
        return self._controller.document.run(place.run_id)

    def runs(self) -> dict[str, Run]:
        return {place.variant.label: run for place in self.places if (run := self.run_of(place))}

    def comparison(self) -> Comparison:
        """An entry for each of `places`, with the latest frame for the one that is running."""
        places = self.places
        entries = list(map(self._entry, places))
        return Comparison(entries, all(place.image.experiment for place in places))

    def start(
        self, image: Image, variants: Sequence[Variant], training: GammaTraining | None = None
    ) -> None:
        _check(image, variants, training)
        self.show([Place(variant, image) for variant in variants])
        self.run_waiting(training)

    def show(self, places: Sequence[Place]) -> None:
        """Make these the open document's comparison. Some may have their runs already."""
        assert not self.running
        self._places[self._controller.session], self.notices = list(places), []
        self.changed.emit()

    def adopt(self, runs: Sequence[Run]) -> None:
        """Compare runs that have been made already."""
        places = []
        for run in runs[-MOST_RUNS:]:
            title = sweep.series_name(self._controller.title(run.result.method.algorithm))
            places.append(Place.of(Variant(f"{title} (run {run.number})", run.result.method), run))
        self.show(places)

    def run_waiting(self, training: GammaTraining | None = None) -> None:
        self._studied = [place for place in self.places if place.state is EntryState.WAITING]
        work = partial(self._study, self._studied, training)
        self._runner.start(work, "The comparison could not go on", self._finish)
        self.changed.emit()

    def run_jointly(self) -> None:
        """The waiting places are pictures for one run, with the first one's method."""
        self._studied = places = [each for each in self.places if each.state is EntryState.WAITING]
        for place in places:
            place.state = EntryState.RUNNING
        self._current = places[0]
        request = Request(tuple(place.image for place in places), places[0].variant.method)
        self._runner.run(request, then=self._finish)
        self.changed.emit()

    def new_workspace(self) -> Path:
        if self.workspace is None:
            made = tempfile.TemporaryDirectory(prefix="ctn-", ignore_cleanup_errors=True)
            self.destroyed.connect(lambda: made.cleanup())
            self.workspace = Path(made.name)
        return Path(tempfile.mkdtemp(dir=self.workspace))

    def _study(self, places: list[Place], training: GammaTraining | None, job: LiveJob) -> None:
        subject = ImageSubject(places[0].image)
        study = Study([subject], [place.variant for place in places], training=training)

        left = deque(places)

        def starting(variant: Variant) -> None:
            job.hand_over(self._begin, left[0], variant, subject.image)

        for trial in study.trials(job, partial(job.tell, self.notices.append), starting):
            job.tell(self._end, left.popleft(), trial)

    def _begin(self, place: Place, variant: Variant, image: Image) -> None:
        place.variant, place.image, place.state = variant, image, EntryState.RUNNING
        self._current = place
        self._runner.begin(Request((image,), variant.method))

    def _take_runs(self, runs: list[Run]) -> None:
        running = (place for place in self._studied if place.state is EntryState.RUNNING)
        for place, run in zip(running, runs, strict=False):
            place.state, place.run_id = EntryState.FINISHED, run.id

    def _end(self, place: Place, trial: Trial) -> None:
        if trial.failure:
            place.state, place.reason = EntryState.FAILED, trial.failure
        self._runner.end([trial.result] if trial.result else [])
        self._current = None
        self.changed.emit()

    def _finish(self) -> None:
        for place in self._studied:
            if place.state in (EntryState.WAITING, EntryState.RUNNING):
                place.state = EntryState.SKIPPED
        self._studied, self._current = [], None
        self.changed.emit()
        self.finished.emit()

    def _entry(self, place: Place) -> Entry:
        if run := self.run_of(place):
            return Entry.of_result(place.variant, run.result)
        if place is self._current and (frame := self._runner.latest):
            return Entry.of_frame(place.variant, place.image.name, frame)
        note = place.reason or place.state.capitalize() + "…" * (place.state is EntryState.RUNNING)
        return Entry(image=place.image.name, variant=place.variant, state=place.state, note=note)

    def _follow_document(self) -> None:
        if self.running and not self._controller.document.image(self._studied[0].image.id):
            self._runner.stop()
        self.changed.emit()


def _check(image: Image, variants: Sequence[Variant], training: GammaTraining | None) -> None:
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
