"""This module plays a lesson's steps on the engine, and records the replay of each run."""

from dataclasses import replace

from ctn_gui.core.data.data import BANDS
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Frame, Watcher
from ctn_gui.document.model.document import Image, Run
from ctn_gui.engine.run import driver
from ctn_gui.engine.study.sweep import Variant
from ctn_gui.inspection.replay import EarlySteps, Replay
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.io.display import DisplayTransform
from ctn_gui.lessons.attempt import Attempt
from ctn_gui.lessons.model import Lesson, PlannedRun
from ctn_gui.lessons.pictures import rgb_bands
from ctn_gui.lessons.reading import methods_of
from ctn_gui.report.comparison import Comparison, Entry
from ctn_gui.solvers import installed


class Stopped(Exception):
    """The error that ends a playback when its watcher asks for a stop."""


class Playback:
    """One pass through a lesson without a student, which keeps what the window would show.

    `watcher` gets the progress through the whole lesson, and can stop it.
    """

    def __init__(self, lesson: Lesson, clean: Image, watcher: Watcher) -> None:
        self.attempt = Attempt(lesson, clean)
        self._methods, self._watcher = methods_of(lesson, installed()), watcher
        self._replays: dict[str, list[Snapshot]] = {}
        # Each run counts as one piece of work, and so does drawing a step.
        self._done, self._total = 0, sum(len(step.planned_runs) + 1 for step in lesson.steps)

    def go_to(self, index: int) -> None:
        """Begin the step with this index, and free the replays that no step shows any more."""
        steps = self.attempt.lesson.steps
        wanted = {planned.name for step in steps[index:] for planned in step.recalled}
        self._replays = {name: each for name, each in self._replays.items() if name in wanted}
        self.attempt.index, self._done = index, index + len(self.attempt.runs)

    def finish_step(self) -> None:
        """Make the step's runs, jointly or one after another, and judge the step."""
        pending = self.attempt.pending
        for together in [pending] if self.attempt.step.joint else [[each] for each in pending]:
            self._run(together)
        self.attempt.conclude()

    def report(self, doing: str, done: float = 0) -> None:
        """Tell the watcher what is being done, and how many pieces of that work are `done`.

        Raises Stopped if the watcher asks for a stop.
        """
        step = f"Step {self.attempt.index + 1} of {len(self.attempt.lesson.steps)}"
        self._watcher.advance((self._done + done) / self._total, f"{step}: {doing}")
        if not self._watcher.proceed():
            raise Stopped

    def label(self, planned: PlannedRun) -> str:
        """Return a run's label in the current step, with its swept value."""
        return self._variant(planned).label

    def comparison(self) -> Comparison:
        """Return the comparison of the current step's finished runs, in the order shown."""
        runs = self.attempt.runs
        finished = (each for each in self.attempt.shown if each.name in runs)
        return Comparison(
            [Entry.of_result(self._variant(e), runs[e.name].result) for e in finished]
        )

    def moments(self, planned: PlannedRun | None) -> list[Snapshot]:
        """Return the snapshots of a finished run in order, with its result as the last.

        With None, the only snapshot is that of the step's picture before any run.
        """
        if planned is None:
            return [Snapshot(subject=self._subject(self.attempt.image, ""))]
        run = self.attempt.runs[planned.name]
        subject = self._subject(run.image, run.result.method.algorithm)
        moments = [*self._replays.get(planned.name, ()), Snapshot.of_result(subject, run.result)]
        name = self.label(planned)
        return [replace(each, subject=replace(each.subject, name=name)) for each in moments]

    def _variant(self, planned: PlannedRun) -> Variant:
        """Return how a run is named and coloured in the current step's table and chart."""
        swept, shade = self.attempt.swept_of(planned), self.attempt.shade_of(planned)
        return Variant(planned.label, self._methods[planned.name], swept, shade)

    def _run(self, together: list[PlannedRun]) -> None:
        """Make one run on the pictures of these planned runs, and record it on the first."""
        attempt, first = self.attempt, together[0]
        images = [attempt.image_of(planned.sample) for planned in together]
        method = self._methods[first.name]
        recorder = _Recorder(self, together, self._subject(images[0], method.algorithm))
        try:
            results = driver.run([image.task() for image in images], method, recorder)
        except InputError as error:
            raise InputError(f"{attempt.place_of(first.name)}: {error}") from error
        for planned, image, result in zip(together, images, results, strict=True):
            number = len(attempt.runs) + 1
            attempt.runs[planned.name] = Run(
                image=image, result=result, number=number, joint=len(together)
            )
        recorder.replay.finish(results[0].curves)
        self._replays[first.name] = recorder.replay.moments
        self._done += len(together)

    def _subject(self, image: Image, algorithm: str) -> InspectedRun:
        """Return what the views need to know of an image: of a cube, in the step's band."""
        plane = Plane()
        if count := image.picture.further_axes.get(BANDS):
            band = min(self.attempt.step.then.band, count)
            plane = Plane({BANDS: band - 1 if band else rgb_bands(count)[1]})
        return InspectedRun(
            picture=image.picture.pixels,
            given=image.input,
            missing=image.missing,
            look=DisplayTransform.of(image.picture),
            algorithm=algorithm,
            title=installed()[algorithm].title if algorithm else "",
        ).in_plane(image.picture, plane)


class _Recorder(Watcher):
    """The watcher of one run, which keeps its early steps and reports its progress."""

    wants_internals = wants_psnr = True
    wants_scores = False

    def __init__(
        self, playback: Playback, together: list[PlannedRun], subject: InspectedRun
    ) -> None:
        self.replay = Replay()
        self._playback, self._subject, self._schedule = (
            playback,
            subject,
            EarlySteps(subject.algorithm),
        )
        self._label, self._size = playback.label(together[0]), len(together)

    def wants_frame(self, step: int) -> bool:
        """Return whether this step is to be kept for the replay."""
        return self._schedule(step)

    def show(self, frame: Frame) -> None:
        """Add a frame of the first picture to the replay."""
        if frame.task == 0:
            self.replay.add(Snapshot.of_frame(self._subject, frame))

    def advance(self, progress: float, phase: str) -> None:
        """Pass the run's progress on, which raises Stopped if the user has asked for a stop."""
        self._playback.report(self._label, progress * self._size)
