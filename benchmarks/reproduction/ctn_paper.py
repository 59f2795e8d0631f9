"""This module reproduces Figures 2 and 3 and Tables 1 to 4 of the CTN paper.

That is Zhang et al., "Tensor Decomposition via Core Tensor Networks".
"""

import itertools
import shutil
import statistics
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from support.harness import (
    evenly_spaced,
    table,
)
from support.runs import DamageCase

from ctn_gui.core.palette import Ink
from ctn_gui.engine.training.pretrain import Pretraining, Progress, pretrain
from ctn_gui.report.chart_data import Chart, Line
from ctn_gui.report.plots import render
from ctn_gui.solvers import installed
from reproduction.study import Reproduction, Run

MOSTLY_MISSING = DamageCase(rate=0.9)
# GD's is the paper's limit. The others follow from its Table 2: CTN takes a quarter of GD's
# steps, and tCTN fewer than the 300 of its Table 1.
PAPER_STEPS = {"gd": 10_000, "ctn": 2500, "tctn": 300}
PRETRAINING_PHOTOGRAPHS = 40
# A sweep of masked ALS at rank 16 takes over a second, and the score hardly moves after these.
RANK_16_SWEEPS = 8

# The paper's figures. Table 1: RSE and batches a second; Table 2: RSE and seconds a picture.
TABLE_1 = {
    0: (0.1284, 26.53),
    5: (0.1246, 19.53),
    10: (0.1212, 13.44),
    20: (0.1201, 9.93),
    50: (0.1211, 4.68),
}
TABLE_2 = {
    "gd": (0.1243, 22.2),
    "als": (0.1229, 109.3),
    "ctn": (0.1205, 6.55),
    "tctn": (0.1201, 0.57),
}
# Tables 3 and 4: PSNR and RSE at each of two levels of damage.
TABLE_3 = {
    "bcpf": ((19.69, 0.1868), (25.18, 0.0993)),
    "tt-wopt": ((23.21, 0.1262), (25.36, 0.0972)),
    "als": ((22.22, 0.1396), (24.51, 0.1072)),
    "trlrf": ((22.27, 0.1388), (26.82, 0.0822)),
    "ctn": ((23.50, 0.1205), (27.78, 0.0736)),
    "tctn": ((23.53, 0.1201), (27.79, 0.0735)),
}
TABLE_4 = {
    "tt-wopt": ((19.24, 0.0849), (19.48, 0.0804)),
    "als": ((19.69, 0.0774), (20.03, 0.0723)),
    "ctn": ((20.17, 0.0686), (20.23, 0.0682)),
    "tctn": ((20.33, 0.0682), (20.34, 0.0675)),
}


def _line(label: str, ink: Ink, x: Sequence[float], y: Sequence[float], dots: bool) -> Line:
    """Return a chart's line through these points, with a dot on each if `dots` is set."""
    points = np.array(x, float), np.array(y, float)
    return Line(label, ink, *points, points if dots else (np.empty(0), np.empty(0)))


def _save_plot(study: Reproduction, name: str, chart: Chart) -> str:
    """Save a chart as NAME.png in the output folder, and return the Markdown that shows it."""
    (study.output / f"{name}.png").write_bytes(render(chart, "png"))
    return f"![{chart.y_label} against {chart.x_label.lower()}]({name}.png)"


def _section(study: Reproduction, title: str, *parts: str) -> str:
    """Return a section of the report: a heading with the number of pictures, and the parts."""
    return "\n\n".join([f"## CTN paper, {title} ({len(study.files)} in the subset)", *parts])


def figure_2(study: Reproduction) -> str:
    """Return the report's section on Figure 2: GD's and CTN's error by rank and format."""
    lines, rows = [], []
    for kind, ranks in (("train", (10, 12, 14)), ("ring", (8, 10, 12))):
        for name in ("gd", "ctn"):
            errors = [study.run(MOSTLY_MISSING, name, format=kind, rank=r).rse for r in ranks]
            label = f"{installed()[name].title}, {kind}"
            lines.append(_line(label, Ink(name, int(kind == "train")), ranks, errors, dots=True))
            rows.append([label, ", ".join(map(str, ranks)), *(f"{each:.4f}" for each in errors)])
    ticks = {float(rank): str(rank) for rank in (8, 10, 12, 14)}
    chart = Chart(x_label="Rank", y_label="RSE", lines=lines, ticks=ticks)
    figures = table(["Method", "Ranks", "RSE", "RSE", "RSE"], rows)
    return _section(study, "Figure 2", _save_plot(study, "ctn-figure-2", chart), figures)


def _runs_at_rank_10(study: Reproduction, names: Sequence[str]) -> dict[tuple[str, str], Run]:
    """Run methods at rank 10 with 90% missing, at the paper's step size and at ours.

    The keys are the algorithm, and "paper's step" or "tuned".
    """
    runs = {}
    for name in names:
        if name in PAPER_STEPS:
            paper = {**installed()[name].paper_settings, "iterations": PAPER_STEPS[name]}
            runs[name, "paper's step"] = study.run(MOSTLY_MISSING, name, rank=10, **paper)
    return runs | {(name, "tuned"): study.run(MOSTLY_MISSING, name, rank=10) for name in names}


def figure_3(study: Reproduction) -> str:
    """Return the report's section on Figure 3: the training loss of GD, CTN and tCTN by step."""
    study = study.slow_subset
    runs = _runs_at_rank_10(study, list(PAPER_STEPS))
    reference = runs["gd", "paper's step"].loss
    marks = [len(reference) // 10, len(reference) - 1]
    lines, rows = [], []
    for (name, setting), run in runs.items():
        label, loss = f"{installed()[name].title}, {setting}", np.array(run.loss)
        lines.append(
            _line(
                label, Ink(name, int(setting != "tuned")), range(1, len(loss)), loss[1:], dots=False
            )
        )
        reached = (np.flatnonzero(loss <= reference[mark]) for mark in marks)
        steps = (each[0] if len(each) else f"over {len(loss) - 1}" for each in reached)
        rows.append([label, *steps, f"{loss[-1]:.5f}"])
    chart = Chart(x_label="Step", y_label="Training loss", lines=lines, log_x=True, log_y=True)
    heading = (f"Steps to {reference[mark]:.5f} (GD's at {mark})" for mark in marks)
    figures = table(["Method", *heading, "Last loss"], rows)
    return _section(study, "Figure 3", _save_plot(study, "ctn-figure-3", chart), figures)


def _measure_gamma(study: Reproduction, gamma: int) -> dict[str, Any]:
    """Pretrain tCTN with this γ. Return its RSE, its early loss and the batches a second."""
    times: list[float] = []

    def report(progress: Progress) -> bool:
        """Note the time of each training batch, and let the training go on."""
        if progress.phase == "Training" or progress.done == progress.total:
            times.append(time.process_time())
        return True

    with tempfile.TemporaryDirectory() as folder:
        for file in evenly_spaced(study.data.pictures("train"), PRETRAINING_PHOTOGRAPHS):
            shutil.copy(file, folder)
        weights = Path(folder) / "weights.safetensors"
        settings = Pretraining(steps=study.pretraining_steps, gamma=gamma, device="cpu")
        pretrain(Path(folder), weights, settings, report)
        run = Run(**study.measure(MOSTLY_MISSING, "tctn", weights=str(weights), iterations=300))
    step = statistics.median(after - before for before, after in itertools.pairwise(times))
    return {"rse": run.rse, "early_loss": run.loss[10], "batches": 1 / step}


def table_1(study: Reproduction) -> str:
    """Return the report's section on Table 1: tCTN's error and training speed for each γ."""
    rows = []
    for gamma, (rse, batches) in TABLE_1.items():
        key = [
            "table 1",
            installed()["tctn"]().values(),
            gamma,
            study.pretraining_steps,
            len(study.files),
        ]
        ours = study.cached(key, partial(_measure_gamma, study, gamma))
        early = f"{ours['early_loss']:.5f}"
        rows.append([gamma, rse, f"{ours['rse']:.4f}", early, batches, f"{ours['batches']:.1f}"])
    heading = ["γ", "RSE, paper", "RSE", "Loss at step 10", "Batches/s, paper", "Batches/s"]
    note = f"Each γ is pretrained for {study.pretraining_steps} batches."
    return _section(study, "Table 1", note, table(heading, rows))


def table_2(study: Reproduction) -> str:
    """Return the report's section on Table 2: each method's error and time at rank 10."""
    study = study.slow_subset
    rows, runs = [], _runs_at_rank_10(study, list(TABLE_2))
    for (name, setting), run in runs.items():
        (rse, seconds), label = TABLE_2[name], f"{installed()[name].title}, {setting}"
        rows.append(
            [label, rse, f"{run.rse:.4f}", seconds, f"{run.seconds:.2f}", f"{run.steps:.0f}"]
        )
    heading = ["Method", "RSE, paper", "RSE", "Seconds, paper", "Seconds", "Steps"]
    notices = sorted({notice for run in runs.values() for notice in run.notices})
    return _section(study, "Table 2", table(heading, rows), *notices)


def _run_at_paper_rank(study: Reproduction, name: str, damage: DamageCase, rank: int) -> Run:
    """Run one method: a ring at the paper's `rank`, and any other at our default rank.

    The paper gives no rank for the others.
    """
    options: dict[str, Any] = {"rank": rank} if name in ("gd", "ctn", "tctn", "als") else {}
    if name == "als" and rank == 16:
        options["max_iterations"] = RANK_16_SWEEPS
    return study.run(damage, name, **options)


def _score_table(
    study: Reproduction, paper: dict[str, Any], columns: dict[str, tuple[DamageCase, int]]
) -> str:
    """Return a Markdown table of the paper's PSNR and RSE beside ours.

    `columns` maps each heading to its damage and its rank.
    """
    rows = []
    everyone = [(name, study.slow_subset) for name in [*paper, "gd"]]
    on_all = [(name, study) for name in PAPER_STEPS if study.slow_subset.files != study.files]
    for name, subset in everyone + on_all:
        row = [f"{installed()[name].title}, on {len(subset.files)}"]
        for index, (damage, rank) in enumerate(columns.values()):
            run = _run_at_paper_rank(study if name in PAPER_STEPS else subset, name, damage, rank)
            run = run.scored_on(subset.files)
            theirs = "{:.2f} / {:.4f}".format(*paper[name][index]) if name in paper else ""
            row += [theirs, f"{run.psnr:.2f} / {run.rse:.4f}"]
        rows.append(row)
    heading = (f"{column}, {whose}" for column in columns for whose in ("paper", "ours"))
    return table(["PSNR / RSE", *heading], rows)


def table_3(study: Reproduction) -> str:
    """Return the report's section on Table 3: completion with 90% and 70% missing."""
    columns = {"90% missing": (MOSTLY_MISSING, 8), "70% missing": (DamageCase(rate=0.7), 16)}
    fits = {
        rank: subset.run(DamageCase(), "gd", rank=rank, hold_out=0.0)
        for rank, subset in ((8, study), (16, study.slow_subset))
    }
    ceilings = (
        f"{run.psnr:.2f} dB (RSE {run.rse:.4f}) at rank {rank} on {len(run.scores)}"
        for rank, run in fits.items()
    )
    note = f"A ring fitted to the undamaged pictures reaches {' and '.join(ceilings)}."
    return _section(study, "Table 3", _score_table(study, TABLE_3, columns), note)


def table_4(study: Reproduction) -> str:
    """Return the report's section on Table 4: denoising at an SNR of 10 and 20 dB."""
    columns = {f"SNR {snr} dB": (DamageCase(snr=snr), 16) for snr in (10, 20)}
    implied = [10 ** (-psnr / 20) / rse for pairs in TABLE_4.values() for psnr, rse in pairs]
    note = (
        f"The paper's pairs imply pictures with an RMS of {min(implied):.2f} to"
        f" {max(implied):.2f}, where white is 1."
    )
    return _section(study, "Table 4", _score_table(study, TABLE_4, columns), note)


PARTS = {
    "figure2": figure_2,
    "figure3": figure_3,
    "table1": table_1,
    "table2": table_2,
    "table3": table_3,
    "table4": table_4,
}
