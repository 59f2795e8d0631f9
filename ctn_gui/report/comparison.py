"""These classes hold the results of a comparison as plain data."""

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from ctn_gui.core.metrics import Scores
from ctn_gui.core.options import Value
from ctn_gui.core.records import Curves, Frame, Result, StopReason
from ctn_gui.engine.study.sweep import SEED, Variant
from ctn_gui.report.pictures import Pictures


@dataclass(frozen=True)
class Metric:
    """One column of the comparison table: its heading, number format and help text."""

    heading: str
    style: str  # for str.format
    help: str
    better: int = 0  # 1 if more is better, -1 if less is
    unit: str = ""

    @property
    def axis(self) -> str:
        """Return the label for a chart's axis: the heading, and the unit in brackets."""
        return f"{self.heading} ({self.unit})" if self.unit else self.heading

    def text(self, value: float | None, spread: float | None = None) -> str:
        """Format a value for the table, with "± spread" if there is one. None becomes "-"."""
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
        "Core parameters",
        "{:,.0f}",
        "Numbers in the cores that describe the picture. Where rings overlap, all of them count.",
    ),
    "network_parameters": Metric(
        "Network parameters",
        "{:,.0f}",
        "Weights of the networks that emit the cores. The picture can be rebuilt without them.",
    ),
    "ratio": Metric("Compression", "{:,.1f}×", "The picture's values over the core parameters."),
}
_NEED_TRUTH = ("psnr", "rse", "ssim")
OF_STACKS = ("mpsnr", "angle")
_OPTIONAL = (*OF_STACKS, "network_parameters")  # columns that appear only if a run has them


class EntryState(enum.StrEnum):
    """How far one run of a comparison has got."""

    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"  # part of the way, so its score is not the method's
    SKIPPED = "not run"
    FAILED = "declined"


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """One row of a comparison: the state and the measurements of one variant on one picture."""

    image: str
    variant: Variant
    state: EntryState
    figures: Mapping[str, float] = field(default_factory=dict)  # those of METRICS that are known
    spread: Mapping[str, float] = field(default_factory=dict)  # of a mean: its standard deviation
    partial: bool = False  # of a mean: some of its runs have not finished
    curves: Curves | None = None
    kept_step: float = 0  # along `curves`
    slice_psnr: tuple[float, ...] = ()
    note: str = ""
    damage: str = ""  # in words
    pictures: Pictures | None = None

    @classmethod
    def of_result(cls, variant: Variant, result: Result) -> "Entry":
        """Return the entry for a run that has finished or was stopped."""
        stopped = result.stop is StopReason.CANCELLED
        notes = list(result.notices)
        if stopped:
            notes.insert(0, "Stopped early.")
        figures = _measured_figures(
            result.scores,
            result.held_out,
            rank=result.rank,
            iterations=result.iterations,
            seconds=result.seconds,
            parameters=result.parameters,
            network_parameters=result.network_parameters,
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
            note=" ".join(notes),
        )

    @classmethod
    def of_frame(cls, variant: Variant, image: str, frame: Frame) -> "Entry":
        """Return the entry for a run that is still going, from its latest frame."""
        measured = (error for error in frame.curves.held_out[::-1] if not math.isnan(error))
        figures = _measured_figures(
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
        """Return the variant's label, which names this entry in tables and legends."""
        return self.variant.label

    @property
    def series(self) -> str:
        """Return the name that this entry shares with its method at other swept values."""
        return self.variant.series

    @property
    def swept(self) -> Mapping[str, Value]:
        """Return this entry's value of each swept setting, by the setting's name."""
        return self.variant.swept


@dataclass(frozen=True, eq=False)
class Comparison:
    """The entries of a comparison, with the summaries that tables and charts need."""

    entries: Sequence[Entry] = ()
    has_truth: bool = True  # false for a real repair, where only held-out error can be measured

    @property
    def columns(self) -> list[str]:
        """Return the keys of the `METRICS` that apply to this comparison, in table order."""
        hidden = {"held_out"} if self.has_truth else set(_NEED_TRUTH)
        hidden |= {key for key in _OPTIONAL if not any(key in e.figures for e in self.entries)}
        return [key for key in METRICS if key not in hidden]

    @property
    def score(self) -> str:
        """Return the key of the main score: "psnr" if the truth is known, else "held_out"."""
        return "psnr" if self.has_truth else "held_out"

    @property
    def images(self) -> list[str]:
        """Return the names of the compared pictures, each once and in order."""
        return list(dict.fromkeys(entry.image for entry in self.entries))

    @property
    def sweeps(self) -> dict[str, list[Value]]:
        """Return the values of each swept setting. The setting with the most comes first."""
        found: dict[str, dict[Value, None]] = defaultdict(dict)
        for entry in self.entries:
            for name, value in entry.swept.items():
                found[name][value] = None
        return {name: list(found[name]) for name in sorted(found, key=lambda n: -len(found[n]))}

    @property
    def setting(self) -> str | None:
        """Return the swept setting to plot against, or None. The seed does not count."""
        return next((name for name in self.sweeps if name != SEED), None)

    @property
    def repeated(self) -> bool:
        """Return whether the runs were repeated with several seeds."""
        return SEED in self.sweeps

    @property
    def averaged(self) -> bool:
        """Return whether any variant ran on several pictures or with several seeds."""
        return any(len(group) > 1 for group in self.groups())

    @property
    def sample(self) -> str:
        """Return what the means are taken over, such as "4 pictures and 3 seeds"."""
        counts = {"pictures": len(self.images), "seeds": len(self.sweeps.get(SEED, ()))}
        return " and ".join(f"{count} {what}" for what, count in counts.items() if count > 1)

    @property
    def about_means(self) -> str:
        """Return a sentence on what the figures of `means` are, or "" if nothing is averaged."""
        if not self.averaged:
            return ""
        if self.repeated and len(self.images) > 1:
            return f"Mean over {self.sample} ± standard deviation between seeds."
        return f"Mean ± standard deviation over {self.sample}."

    def of_image(self, image: str) -> list[Entry]:
        """Return the entries for the picture of this name."""
        return [entry for entry in self.entries if entry.image == image]

    def groups(self) -> list[list[Entry]]:
        """Return the entries in groups that differ only in their picture and their seed."""
        groups: dict[tuple[str, int], list[Entry]] = defaultdict(list)
        seen: Counter[tuple[str, str]] = Counter()  # a lesson may give two runs the same label
        for entry in self.entries:
            run = entry.label, entry.image
            groups[entry.variant.without(SEED).label, seen[run]].append(entry)
            seen[run] += 1
        return list(groups.values())

    def means(self) -> list[Entry]:
        """Return one entry for each variant: its mean over the pictures and seeds it finished."""
        groups = self.groups()
        # After an interruption, the command line has no entries for the runs that never began.
        planned = max(map(len, groups), default=0)
        return [_mean_entry(done, planned) for group in groups if (done := _finished(group))]


def best_value(entries: Sequence[Entry], key: str) -> float | None:
    """Return the best value of one metric among the finished entries.

    Return None if fewer than two have it, if the metric has no better direction, or if the entries
    cannot be compared, as when their damage differs.
    """
    values = [entry.figures[key] for entry in _finished(entries) if key in entry.figures]
    damages = {tuple(entry.variant.damage.items()) for entry in entries}
    # Each algorithm holds out pixels in its own way.
    unlike = key == "held_out" and len({entry.variant.method.algorithm for entry in entries}) > 1
    if len(values) < 2 or len(damages) > 1 or unlike or not METRICS[key].better:
        return None
    return max(values) if METRICS[key].better > 0 else min(values)


def best_entries(entries: Sequence[Entry], key: str) -> list[Entry]:
    """Return the entries with the best value of a metric among those of their picture and damage.

    Values that are printed alike count as equal. A mean of only some runs does not compete.
    """
    contests: dict[object, list[Entry]] = defaultdict(list)
    for entry in _finished(entries):
        if key in entry.figures and not entry.partial:
            contests[entry.image, tuple(entry.variant.damage.items())].append(entry)
    text, winners = METRICS[key].text, []
    for rivals in contests.values():
        best = text(best_value(rivals, key))
        winners += [entry for entry in rivals if text(entry.figures[key]) == best]
    return winners


def _finished(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries whose runs went on to their end."""
    return [entry for entry in entries if entry.state is EntryState.FINISHED]


def _measured_figures(
    scores: Scores | None, held_out: float | None, **others: float | None
) -> dict[str, float]:
    """Collect a run's measurements by metric key, without those that are None or NaN.

    The held-out mean squared error is converted to RMS on a 0..255 scale.
    """
    figures = {"held_out": None if held_out is None else 255 * math.sqrt(held_out), **others}
    if scores:
        figures |= {key: getattr(scores, key) for key in _NEED_TRUTH}
        figures |= {"mpsnr": scores.mean_slice_psnr, "angle": scores.angle}
    return {
        key: value for key, value in figures.items() if value is not None and not math.isnan(value)
    }


def _mean_entry(group: Sequence[Entry], planned: int) -> Entry:
    """Return an entry with the mean figures of a group of runs, out of so many that were planned.

    Its deviation is between the seeds or, with only one seed, between the pictures.
    """
    seeds = dict.fromkeys(each.swept.get(SEED) for each in group)
    # Pictures differ far more than seeds do, so each seed's mean over them is one sample.
    repeats = [[each for each in group if each.swept.get(SEED) == seed] for seed in seeds]
    samples = list(map(_mean_figures, [[each] for each in group] if None in seeds else repeats))
    finite = [key for key in METRICS if all(math.isfinite(s.get(key, math.nan)) for s in samples)]
    partial = len(group) < planned
    return Entry(
        image=f"Mean of {len(group)}",
        variant=group[0].variant.without(SEED),
        state=EntryState.FINISHED,
        spread={key: stdev(each[key] for each in samples) for key in finite if len(samples) > 1},
        partial=partial,
        note=f"Only {len(group)} of {planned} runs have finished." if partial else "",
        figures=_mean_figures(group),
    )


def _mean_figures(group: Sequence[Entry]) -> dict[str, float]:
    """Return the mean of each figure over the entries that have it."""
    columns = {key: [each.figures[key] for each in group if key in each.figures] for key in METRICS}
    return {key: fmean(values) for key, values in columns.items() if values}
