"""One student's way through one lesson: their predictions, the runs, and what these showed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ctn_gui.core.damage import Damage
from ctn_gui.document.model import Document, Image, Run
from ctn_gui.document.samples import sample_picture
from ctn_gui.lessons.formula import Formula, Measure
from ctn_gui.lessons.measurements import Measurements
from ctn_gui.lessons.model import Finding, Lesson, LessonStep, PlannedRun
from ctn_gui.lessons.pictures import clean_image, damaged, with_bands
from ctn_gui.lessons.text import worded


@dataclass(frozen=True)
class Said:
    """A finding as it turned out, in Markdown."""

    text: str
    held: bool


@dataclass(frozen=True)
class Outcome:
    right: tuple[int, ...]  # the answers that the run bore out
    findings: tuple[Said, ...]


class Attempt:
    def __init__(self, lesson: Lesson, clean: Image) -> None:
        self.lesson, self.name = lesson, clean.name
        self.index = 0
        self.runs: dict[str, Run] = {}
        self.predictions: dict[int, int] = {}  # by step
        self._outcomes: dict[int, Outcome] = {}
        self._clean = clean
        self._images: dict[tuple[str, str, Damage], Image] = {}

    @property
    def step(self) -> LessonStep:
        return self.lesson.steps[self.index]

    @property
    def last(self) -> bool:
        return self.index == len(self.lesson.steps) - 1

    @property
    def image(self) -> Image:
        """The picture with this step's damage."""
        return self.image_of("")

    def image_of(self, sample: str) -> Image:
        """A joint run's other picture, with this step's damage. Without a name, the lesson's."""
        if (key := (sample, self.step.bands, self.step.damage)) not in self._images:
            side = self.lesson.side
            clean = clean_image(sample, sample_picture(sample), side) if sample else self._clean
            self._images[key] = damaged(with_bands(clean, self.step.bands), self.step.damage)
        return self._images[key]

    @property
    def measure(self) -> Measure:
        return Measurements(self.image, self.runs)

    @property
    def pending(self) -> list[PlannedRun]:
        return [trial for trial in self.step.trials if trial.name not in self.runs]

    @property
    def outcome(self) -> Outcome | None:
        """None while the step waits for the student."""
        if self.index not in self._outcomes and not self.step.waits:
            self.conclude()
        return self._outcomes.get(self.index)

    @property
    def score(self) -> tuple[int, int]:
        """How many predictions were right, of how many that have been judged."""
        judged = self.predictions.keys() & self._outcomes.keys()
        return sum(self.predictions[i] in self._outcomes[i].right for i in judged), len(judged)

    def conclude(self) -> None:
        """Judge the step's answers and claims, once all of its runs have ended."""
        assert not self.pending
        step, measure = self.step, self.measure
        self._outcomes[self.index] = Outcome(
            tuple(index for index, each in enumerate(step.answers) if each.right.holds(measure)),
            tuple(_said(finding, measure) for finding in step.findings),
        )

    def own_work(self, document: Document) -> Document:
        """What the student made in the lesson's document: edited pictures, and other runs."""
        ours = {run.id for run in self.runs.values()}
        runs = tuple(run for run in document.runs if run.id not in ours)
        used = {run.image.id for run in runs}
        images = tuple(image for image in document.images if image.revision or image.id in used)
        return Document(images=images, runs=runs)

    def staged(self, document: Document) -> Document:
        """The document with this step's image and runs. What the student edited is set aside."""
        shown = (self.runs.get(trial.name) for trial in (*self.step.recalled, *self.step.trials))
        runs = [run for run in shown if run]
        others = (self.image_of(trial.sample) for trial in self.step.trials)
        for image in dict.fromkeys([self.image, *others, *(run.image for run in runs)]):
            if (held := document.image(image.id)) and held.revision:
                document = document.with_images(held.successor(name=f"{held.name} (edited)"))
            document = document.with_images(image)
        return document.with_runs(*runs)


def merged(document: Document, work: Document) -> Document:
    """`document` with the images and runs of `work`, whose runs are numbered after its own."""
    first = document.next_number
    runs = (replace(run, number=number) for number, run in enumerate(work.runs, first))
    return document.with_images(*work.images).with_runs(*runs)


def _said(finding: Finding, measure: Measure) -> Said:
    if finding.claim is None or finding.claim.holds(measure):
        return Said(finding.text.filled(measure), True)
    if finding.otherwise:
        return Said(finding.otherwise.filled(measure), False)
    found = ", ".join(dict.fromkeys(_quoted(finding.claim, measure)))
    text = f"The lesson expected `{finding.claim.source}`, and this run does not bear that out"
    return Said(f"{text}: {found}." if found else f"{text}.", False)


def _quoted(claim: Formula, measure: Measure) -> Iterator[str]:
    for subject, figure, arguments in claim.references:
        if not arguments:
            yield f"`{subject}.{figure}` is {worded(measure(subject, figure))}"
