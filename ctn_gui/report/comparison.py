"""What a comparison found, as plain data."""

import enum
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from ctn_gui.core.metrics import Scores
from ctn_gui.core.options import Value
from ctn_gui.core.records import Curves, Frame, Result, StopReason
from ctn_gui.engine.sweep import SEED, Variant
from ctn_gui.report.pictures import Pictures


@dataclass(frozen=True)
class Metric:
    """One column of the table."""

    heading: str
    style: str  # for str.format
    help: str
    better: int = 0  # 1 if more is better, -1 if less is
    unit: str = ""

    @property
    def axis(self) -> str:
        return f"{self.heading} ({self.unit})" if self.unit else self.heading

    def text(self, value: float | None, spread: float | None = None) -> str:
        if value is None:
            return "-"
        if spread:
            return f"{self.text(value)} ± {self.text(spread)}"
        return "∞" if value == math.inf else self.style.format(value)


METRICS = {
    "rank": Metric("Rank", "{:.3g}", "The rank that was used, or reached."),
    "psnr": Metric("PSNR", "{:.2f}", "Peak signal-to-noise ratio against the original.", 1, "dB"),
    "rse": Metric("RSE", "{:.4f}", "The norm of the error over the norm of the original.", -1),
    "ssim": Metric("SSIM", "{:.4f}", "Structural similarity to the original; 1 is the same.", 1),
    "mpsnr": Metric("Slice PSNR", "{:.2f}", "The mean of the damaged slices' own PSNR.", 1, "dB"),
    "angle": Metric(
        "Spectral angle", "{:.2f}", "The mean angle between the spectra and the true ones.", -1, "°"
    ),
    "held_out": Metric(
        "Held-out error",
        "{:.2f}",
        "Root mean square error, on a 0..255 scale, at known pixels that the method kept out of"
        " its own training. Each algorithm picks its own pixels, so between algorithms it is only"
        " a rough guide.",
        -1,
    ),
    "iterations": Metric("Steps", "{:,.0f}", "Steps of the solver."),
    "seconds": Metric("Seconds", "{:.2f}", "The solver's time, without drawing and scoring.", -1),
    "parameters": Metric(
        "Parameters", "{:,.0f}", "Numbers in the cores that describe the picture."
    ),
    "ratio": Metric("Compression", "{:,.1f}×", "The picture's values over the parameters."),
}
_NEED_TRUTH = ("psnr", "rse", "ssim")
OF_STACKS = ("mpsnr", "angle")


class EntryState(enum.StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"  # part of the way, so its score is not the method's
    SKIPPED = "not run"
    FAILED = "declined"


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """One variant on one picture."""

    image: str
    variant: Variant
    state: EntryState
    figures: Mapping[str, float] = field(default_factory=dict)  # those of FIGURES that are known
    spread: Mapping[str, float] = field(default_factory=dict)  # of a mean: its deviation over seeds
    curves: Curves | None = None
    kept_step: float = 0  # along `curves`
    slice_psnr: tuple[float, ...] = ()
    note: str = ""
    damage: str = ""  # in words
    pictures: Pictures | None = None

    @classmethod
    def of_result(cls, variant: Variant, result: Result) -> "Entry":
        stopped = result.stop is StopReason.CANCELLED
        figures = _known(
            result.scores,
            result.held_out,
            rank=result.rank,
            iterations=result.iterations,
            seconds=result.seconds,
            parameters=result.parameters,
            ratio=result.pixels.size / result.parameters if result.parameters else None,
        )
        return cls(
            image=result.name,
            variant=variant,
            state=EntryState.STOPPED if stopped else EntryState.FINISHED,
            figures=figures,
            curves=result.curves,
            kept_step=result.kept_step,
            slice_psnr=result.scores.slice_psnr if result.scores else (),
            note=" ".join(["Stopped early."] * stopped + list(result.notices)),
        )

    @classmethod
    def of_frame(cls, variant: Variant, image: str, frame: Frame) -> "Entry":
        measured = (error for error in frame.curves.held_out[::-1] if not math.isnan(error))
        figures = _known(
            frame.scores, next(measured, None), iterations=frame.step, seconds=frame.seconds
        )
        return cls(
            image=image,
            variant=variant,
            state=EntryState.RUNNING,
            figures=figures,
            curves=frame.curves,
            note="Running…",
        )

    @property
    def label(self) -> str:
        return self.variant.label

    @property
    def series(self) -> str:
        return self.variant.series

    @property
    def swept(self) -> Mapping[str, Value]:
        return self.variant.swept


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: Sequence[Entry] = ()
    has_truth: bool = True  # false for a real repair, where only held-out error can be measured

    @property
    def columns(self) -> list[str]:
        hidden = {"held_out"} if self.has_truth else set(_NEED_TRUTH)
        hidden |= {key for key in OF_STACKS if not any(key in e.figures for e in self.entries)}
        return [key for key in METRICS if key not in hidden]

    @property
    def score(self) -> str:
        """The figure to judge by."""
        return "psnr" if self.has_truth else "held_out"

    @property
    def images(self) -> list[str]:
        return list(dict.fromkeys(entry.image for entry in self.entries))

    @property
    def sweeps(self) -> dict[str, list[Value]]:
        """The values of each swept setting. The setting with the most comes first."""
        found: dict[str, dict[Value, None]] = defaultdict(dict)
        for entry in self.entries:
            for name, value in entry.swept.items():
                found[name][value] = None
        return {name: list(found[name]) for name in sorted(found, key=lambda n: -len(found[n]))}

    @property
    def setting(self) -> str | None:
        """The swept setting to plot against. Seeds are averaged over."""
        return next((name for name in self.sweeps if name != SEED), None)

    @property
    def repeated(self) -> bool:
        return SEED in self.sweeps

    def of_image(self, image: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.image == image]

    def means(self) -> list[Entry]:
        """For each variant, the mean over the pictures and the seeds that it finished."""
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            groups[entry.variant.without(SEED).label] += [entry] * (
                entry.state is EntryState.FINISHED
            )
        return [_mean(group) for group in groups.values() if group]


def best(entries: Sequence[Entry], key: str) -> float | None:
    """The best value of a figure, among runs that had the same damage."""
    finished = (entry for entry in entries if entry.state is EntryState.FINISHED)
    values = [entry.figures[key] for entry in finished if key in entry.figures]
    damages = {tuple(entry.variant.damage.items()) for entry in entries}
    # Each algorithm holds out pixels in its own way.
    unlike = key == "held_out" and len({entry.variant.method.algorithm for entry in entries}) > 1
    if len(values) < 2 or len(damages) > 1 or unlike or not METRICS[key].better:
        return None
    return max(values) if METRICS[key].better > 0 else min(values)


def _known(
    scores: Scores | None, held_out: float | None, **others: float | None
) -> dict[str, float]:
    figures = {"held_out": None if held_out is None else 255 * math.sqrt(held_out), **others}
    if scores:
        figures |= {key: getattr(scores, key) for key in _NEED_TRUTH}
        figures |= {"mpsnr": scores.mean_slice_psnr, "angle": scores.angle}
    return {
        key: value for key, value in figures.items() if value is not None and not math.isnan(value)
    }


def _mean(group: Sequence[Entry]) -> Entry:
    columns = {key: [each.figures[key] for each in group if key in each.figures] for key in METRICS}
    seeds = dict.fromkeys(each.swept.get(SEED) for each in group)
    repeats = [[each for each in group if each.swept.get(SEED) == seed] for seed in seeds]
    # Pictures differ far more than seeds do, so each seed's mean over them is one sample.
    samples = [_mean(each).figures for each in repeats] if len(repeats) > 1 else []
    finite = [key for key in METRICS if all(math.isfinite(s.get(key, math.nan)) for s in samples)]
    return Entry(
        image=f"Mean of {len(group)}",
        variant=group[0].variant.without(SEED),
        state=EntryState.FINISHED,
        spread={key: stdev(each[key] for each in samples) for key in finite if samples},
        note=f"Mean ± standard deviation over {len(samples)} seeds." if samples else "",
        figures={key: fmean(values) for key, values in columns.items() if values},
    )
