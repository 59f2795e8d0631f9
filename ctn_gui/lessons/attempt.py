"""This module tracks one student's progress through a lesson: predictions, runs and outcomes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ctn_gui.core.damage.recipes import Damage
from ctn_gui.core.options import Value
from ctn_gui.document.model.document import Document, Image, Run
from ctn_gui.document.samples.catalogue import sample_picture
from ctn_gui.lessons.formula import Formula, Measure
from ctn_gui.lessons.measurements import Measurements
from ctn_gui.lessons.model import Finding, Lesson, LessonStep, PlannedRun, Show
from ctn_gui.lessons.pictures import clean_image, with_bands, with_damage
from ctn_gui.lessons.text import format_figure


@dataclass(frozen=True)
class FindingResult:
    """The Markdown text to show for a finding, and whether its claim held on the real run."""

    text: str
    held: bool


@dataclass(frozen=True)
class Outcome:
    """The result of a finished step: which answers were right, and the findings to show."""

    right: tuple[int, ...]  # the answers that the run bore out
    findings: tuple[FindingResult, ...]

    def verdict(self, prediction: int | None) -> str:
        """Return the sentence that says whether a prediction was right, or "" without one."""
        if not self.right:
            return "None of the answers fits what was measured."
        if prediction is None:
            return ""
        return "You predicted right." if prediction in self.right else "Not what you predicted."


class Attempt:
    """One student's progress through one lesson, on one clean picture."""

    def __init__(self, lesson: Lesson, clean: Image) -> None:
        self.lesson, self.name = lesson, clean.name
        self.index = 0
        self.runs: dict[str, Run] = {}
        self.predictions: dict[int, int] = {}  # by step
        self._outcomes: dict[int, Outcome] = {}
        self.clean = clean
        self._images: dict[tuple[str, str, Damage], Image] = {}

    @property
    def step(self) -> LessonStep:
        """Return the lesson's current step."""
        return self.lesson.steps[self.index]

    @property
    def last(self) -> bool:
        """Return whether the current step is the lesson's last."""
        return self.index == len(self.lesson.steps) - 1

    @property
    def image(self) -> Image:
        """Return the lesson's picture with the current step's damage."""
        return self.image_of("")

    def image_of(self, sample: str) -> Image:
        """Return a named sample with the current step's damage, for a joint run.

        An empty name stands for the lesson's own picture. Images are cached.
        """
        if (key := (sample, self.step.bands, self.step.damage)) not in self._images:
            side = self.lesson.side
            clean = clean_image(sample, sample_picture(sample), side) if sample else self.clean
            self._images[key] = with_damage(with_bands(clean, self.step.bands), self.step.damage)
        return self._images[key]

    @property
    def measure(self) -> Measure:
        """Return a function that measures figures of this step's picture and the runs so far."""
        return Measurements(self.image, self.runs)

    @property
    def pending(self) -> list[PlannedRun]:
        """Return the runs that the current step asks for and that have no result yet."""
        return [planned for planned in self.step.planned_runs if planned.name not in self.runs]

    @property
    def shown(self) -> tuple[PlannedRun, ...]:
        """Return the runs that the current step shows: the recalled ones, and then its own."""
        return (*self.step.recalled, *self.step.planned_runs)

    @property
    def inspected(self) -> PlannedRun | None:
        """Return the last finished run among those shown, if it is of the step's own picture."""
        finished = [each for each in self.shown if not each.sample and each.name in self.runs]
        if finished and self.runs[finished[-1].name].image is self.image:
            return finished[-1]
        return None

    @property
    def show(self) -> Show:
        """Return what the current step asks to show: its `then` once it has an outcome."""
        return self.step.then if self.outcome else self.step.show

    @property
    def finish_line(self) -> float:
        """Return the height of the line across the current step's chart, or NaN without one."""
        return self.step.finish_line.value(self.measure) if self.step.finish_line else math.nan

    def swept_of(self, planned: PlannedRun) -> dict[str, Value]:
        """Return the option that the current step sweeps with a run's value, if the run sets it."""
        sweep = self.step.sweep
        return {sweep: planned.options[sweep]} if sweep in planned.options else {}

    def shade_of(self, planned: PlannedRun) -> int:
        """Return the shade of its method's colour that a run's label keeps through the lesson."""
        labels = dict.fromkeys(
            each.label
            for step in self.lesson.steps
            for each in step.planned_runs
            if each.algorithm == planned.algorithm
        )
        # A run that is labelled with its method's plain name gets the method's own colour.
        ordered = sorted(
            labels, key=lambda label: label.lower().replace(" ", "-") != planned.algorithm
        )
        return ordered.index(planned.label)

    def place_of(self, name: str) -> str:
        """Return where the current step's run of this name stands in the file, for an error."""
        return f"{self.lesson.path.name}, step {self.index + 1}, run {name}"

    @property
    def outcome(self) -> Outcome | None:
        """Return the current step's outcome, or None while the step waits for the student."""
        if self.index not in self._outcomes and not self.step.waits:
            self.conclude()
        return self._outcomes.get(self.index)

    @property
    def score(self) -> tuple[int, int]:
        """Return the number of right predictions, and the number of predictions checked so far."""
        checked = self.predictions.keys() & self._outcomes.keys()
        return sum(self.predictions[i] in self._outcomes[i].right for i in checked), len(checked)

    def conclude(self) -> None:
        """Check the current step's answers and claims against its runs, and store the outcome."""
        assert not self.pending
        step, measure = self.step, self.measure
        self._outcomes[self.index] = Outcome(
            tuple(index for index, each in enumerate(step.answers) if each.right.holds(measure)),
            tuple(_evaluate_finding(finding, measure) for finding in step.findings),
        )

    def own_work(self, document: Document) -> Document:
        """Return a document with only the student's own work: edited pictures and extra runs."""
        ours = {run.id for run in self.runs.values()}
        runs = tuple(run for run in document.runs if run.id not in ours)
        used = {run.image.id for run in runs}
        images = tuple(image for image in document.images if image.revision or image.id in used)
        return Document(images=images, runs=runs)

    def with_step_loaded(self, document: Document) -> Document:
        """Return the document with the current step's images and runs added.

        An image that the student has edited is kept as a copy, with "(edited)" after its name.
        """
        runs = [self.runs[each.name] for each in self.shown if each.name in self.runs]
        others = (self.image_of(planned.sample) for planned in self.step.planned_runs)
        for image in dict.fromkeys([self.image, *others, *(run.image for run in runs)]):
            if (held := document.image(image.id)) and held.revision:
                document = document.with_images(held.successor(name=f"{held.name} (edited)"))
            document = document.with_images(image)
        return document.with_runs(*runs)


def merge_documents(document: Document, work: Document) -> Document:
    """Return `document` with the images and runs of `work` added, the runs renumbered last."""
    first = document.next_number
    runs = (replace(run, number=number) for number, run in enumerate(work.runs, first))
    return document.with_images(*work.images).with_runs(*runs)


def _evaluate_finding(finding: Finding, measure: Measure) -> FindingResult:
    """Check a finding's claim, and return the text to show with its figures filled in.

    If the claim fails, that is the `otherwise` text, or else a sentence with the measured values.
    """
    if finding.claim is None or finding.claim.holds(measure):
        return FindingResult(finding.text.fill(measure), True)
    if finding.otherwise:
        return FindingResult(finding.otherwise.fill(measure), False)
    found = ", ".join(dict.fromkeys(_describe_claim_values(finding.claim, measure)))
    text = f"The lesson expected `{finding.claim.source}`, and this run does not bear that out"
    return FindingResult(f"{text}: {found}." if found else f"{text}.", False)


def _describe_claim_values(claim: Formula, measure: Measure) -> Iterator[str]:
    """Yield a phrase such as "`ring.psnr` is 21.3" for each plain figure in a claim."""
    for subject, figure, arguments in claim.references:
        if not arguments:
            yield f"`{subject}.{figure}` is {format_figure(measure(subject, figure))}"
