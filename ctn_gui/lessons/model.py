"""These classes hold a lesson, as read from its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ctn_gui.core.damage.recipes import Damage
from ctn_gui.core.options import Options, Value, option
from ctn_gui.document.samples.catalogue import STACK_SAMPLES
from ctn_gui.inspection.choices import MODES, Choices
from ctn_gui.lessons.formula import Formula
from ctn_gui.lessons.text import Template

# What each page has to point at.
TARGETS = {
    "restore": ("original", "damaged", "restored", "curves", "weights", "settings", "spectrum"),
    "compare": ("pictures", "chart", "table"),
    "inspect": ("figure", "replay"),
}
_ANY_TARGET = ("nothing", *(target for targets in TARGETS.values() for target in targets))


@dataclass(frozen=True, kw_only=True)
class Show(Options):
    """The settings for what the window shows beside a lesson's step."""

    page: str = option("restore", "The window's page.", choices=tuple(TARGETS))
    point_at: str = option("nothing", "The part that gets a frame.", choices=_ANY_TARGET)
    pictures: str = option(
        "side",
        "Restore: how the pictures are shown. Compare: side or error.",
        choices=("side", "single", "slider", "error"),
    )
    curves: bool = option(False, "Restore: show the Curves panel.")
    weights: bool = option(False, "Restore: show the Weights panel.")
    spectrum: bool = option(False, "Restore: show the Spectrum panel of a stack.")
    settings: bool = option(False, "Restore: show the Settings panel, for the student's own runs.")
    plot: str = option(
        "psnr",
        "Compare: the chart's vertical axis.",
        choices=("psnr", "loss", "error", "held_out", "rse", "ssim", "seconds", "parameters"),
    )
    by: str = option(
        "step",
        "Compare: the chart's horizontal axis.",
        choices=("step", "seconds", "sweep", "slice"),
    )
    view: str = option("cores", "Inspect: the view.")
    mode: str = option("paper", "Inspect: how the first layer is drawn.", choices=MODES)
    control: bool = option(True, "Inspect: show the control beside the first layer.")
    enlarged: bool = option(False, "Inspect: show only the chosen core's first layer.")
    core: int = option(1, "Inspect: the chosen core, or mode.", low=1, high=9)
    stage: int = option(4, "Inspect: how much of the network diagram is built.", low=1, high=4)
    touch: str = option(
        "reset", "Inspect: what Play does.", choices=("reset", "scale", "cut", "silence", "swap")
    )
    beside: str = option("", "Inspect: the name of a run to show beside the step's own.")
    row: int = option(90, "Of the chosen pixel.", low=0, high=1023)
    column: int = option(110, "Of the chosen pixel.", low=0, high=1023)
    band: int = option(0, "Of a stack, from 1; 0 shows three as a photograph.", low=0, high=64)
    zoom: float = option(0.0, "Magnification around that pixel; 0 fits it all.", low=0, high=32)

    @property
    def choices(self) -> Choices:
        """Return these settings as the `Choices` of the Inspect page."""
        names = "view", "mode", "control", "enlarged", "stage", "touch"
        chosen = {name: getattr(self, name) for name in names}
        return Choices(core=self.core - 1, pixel=(self.row, self.column)).changed(**chosen)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedRun:
    """A run that a lesson's step asks for."""

    name: str  # in formulas
    label: str  # in the window
    algorithm: str
    options: Mapping[str, Value]
    paper: bool  # whether `options` start from the paper's settings
    sample: str = ""  # another picture than the lesson's, fitted jointly with that


@dataclass(frozen=True, eq=False)
class Answer:
    """One answer to a step's question, with the claim that decides whether it is right."""

    text: Template
    right: Formula


@dataclass(frozen=True, eq=False)
class Finding:
    """A conclusion of a step.

    `text` is shown if `claim` holds on the real run, else `otherwise`.
    """

    text: Template
    claim: Formula | None
    otherwise: Template | None


@dataclass(frozen=True, eq=False, kw_only=True)
class LessonStep:
    """One step of a lesson: its text, damage, runs, question and findings."""

    title: str
    text: Template
    equation: str  # in matplotlib's mathtext, or empty
    damage: Damage
    bands: str  # which are taken, if the lesson is on a stack
    show: Show
    then: Show  # once the step is done
    planned_runs: tuple[PlannedRun, ...]
    recalled: tuple[PlannedRun, ...]  # of earlier steps, shown before this step's own
    sweep: str  # the option that tells the runs apart, or empty
    finish_line: Formula | None  # the height of a line to draw across the chart
    question: Template | None
    answers: tuple[Answer, ...]
    findings: tuple[Finding, ...]

    @property
    def joint(self) -> bool:
        """Return whether the step's runs are one joint fit of several pictures."""
        return any(planned.sample for planned in self.planned_runs)

    @property
    def waits(self) -> bool:
        """Return whether the findings stay hidden until the student has answered or run."""
        return bool(self.planned_runs or self.answers)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """A lesson: its title, its sample picture and its steps."""

    path: Path
    title: str
    summary: str
    sample: str
    side: int  # of the square picture
    steps: tuple[LessonStep, ...]

    @property
    def on_stack(self) -> bool:
        """Return whether the lesson's sample is a stack, and not a photograph."""
        return self.sample in STACK_SAMPLES
