"""This module reproduces Figure 3 and Table 1 of Yuan et al.'s randomized tensor ring paper.

Projections are the paper's, without a power iteration.
"""

import bisect
import math
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from support.harness import (
    table,
)
from support.runs import decomposition_task, prepared_method, timed_decomposition

from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image
from ctn_gui.solvers import installed
from reproduction.study import Reproduction

# The paper gives no rank. A ring of rank 10 can use all of its largest projection, 100.
PHOTO_RANK = 10
PROJECTIONS = ("100,100,3", "50,50,3", "10,10,3")
_THUMBNAIL_STEP = 12

# The paper's compression ratio, RSE and seconds: two settings on CIFAR-10, two on COIL-100.
TABLE_1 = {
    "rtr-als": (
        (102.3, 0.2185, 18.29),
        (767.0, 0.3294, 17.39),
        (2948.7, 0.3331, 40.99),
        (1047.3, 0.2911, 42.61),
    ),
    "rtr-svd": (
        (42.64, 0.1791, 10.63),
        (42.6, 0.1791, 10.85),
        (175.4, 0.2669, 1.49),
        (175.4, 0.2663, 1.96),
    ),
    "tr-svd": (
        (102.3, 0.4382, 1210),
        (767.0, 1.00, 627),
        (2948.7, 0.4158, 482.64),
        (1047.3, 0.3536, 411.12),
    ),
    "rcp-als": (
        (99.0, 0.2254, 11.32),
        (613.6, 0.3284, 10.86),
        (3084.9, 0.3434, 2.12),
        (1028.3, 0.3001, 5.80),
    ),
    "rtucker": (
        (100.8, 0.2146, 10.65),
        (509.2, 0.3058, 4.61),
        (3093.5, 0.4241, 0.38),
        (1077.4, 0.4680, 1.98),
    ),
}
FILES = {"CIFAR-10": "cifar10_2000.npy", "COIL-100": "coil_17.npy"}
_HIGHEST_RANK = 40


def figure_3(study: Reproduction) -> str:
    """Return the report's section on Figure 3: a large photograph from each projection."""
    photo = cache(lambda: read_image(study.data.path("photo_16mp.jpg")).pixels)

    def measure(name: str, projection: str, thumbnail: str) -> dict[str, Any]:
        """Decompose the photograph, save a thumbnail, and return the RSE and the seconds."""
        options = (
            {"projection": projection, **installed()[name].paper_settings} if projection else {}
        )
        outcome, seconds = timed_decomposition(photo(), name, rank=PHOTO_RANK, **options)
        small = outcome.internals.part(*[slice(None, None, _THUMBNAIL_STEP)] * 2)
        Image.fromarray(small.to_array(np.uint8)).save(study.runs_folder / thumbnail)
        return {"rse": outcome.scores.rse, "seconds": seconds}

    figure = Figure(figsize=(10, 4.6), dpi=100, layout="constrained")
    axes = figure.subplots(2, 4, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
    axes[0, 0].imshow(photo()[::_THUMBNAIL_STEP, ::_THUMBNAIL_STEP])
    axes[0, 0].set_title("Original", fontsize=10)
    cells = {("tr-svd", ""): axes[1, 0]}
    for row, name in zip(axes, ("rtr-als", "rtr-svd"), strict=True):
        cells |= {(name, sizes): cell for sizes, cell in zip(PROJECTIONS, row[1:], strict=True)}
    rows = []
    for (name, sizes), cell in cells.items():
        thumbnail = f"{name}-{sizes}.png"
        run = study.cached(
            ["photo", name, sizes, PHOTO_RANK], partial(measure, name, sizes, thumbnail)
        )
        rse, seconds, title = f"{run['rse']:.4f}", f"{run['seconds']:.2f}", installed()[name].title
        cell.imshow(read_image(study.runs_folder / thumbnail).pixels)
        cell.set_title(f"{title} {sizes}\nRSE {rse}, {seconds} s", fontsize=10)
        rows.append([title, sizes or "none", rse, seconds])
    figure.savefig(study.output / "randomized-figure-3.jpg")
    return "\n\n".join(
        [
            f"## Randomized tensor ring paper, Figure 3 (rank {PHOTO_RANK})",
            "![The photograph from each projection](randomized-figure-3.jpg)",
            table(["Method", "Projection", "RSE", "Seconds"], rows),
        ]
    )


def _measure_at_ratio(study: Reproduction, file: str, name: str, ratio: float) -> dict[str, Any]:
    """Decompose a data set at the rank whose compression ratio is nearest to `ratio`.

    Return that rank, with the ratio, the RSE and the seconds.
    """
    pictures = np.load(study.data.path(file))
    # The paper's order: rows, columns and colour, then the modes that count the pictures.
    tensor = np.ascontiguousarray(np.moveaxis(pictures, (-3, -2, -1), (0, 1, 2)))
    task, settings = decomposition_task(tensor), installed()[name].paper_settings
    start_only = {"iterations": 0} if "iterations" in installed()[name].options() else {}

    @cache
    def excess(rank: int) -> float:
        """Return the logarithm of the wanted ratio over the ratio at this rank."""
        (outcome,) = engine.run([task], prepared_method(name, rank=rank, **settings, **start_only))
        return math.log(ratio / outcome.internals.compression_ratio)

    highest = _HIGHEST_RANK // installed()[name].rank_power
    above = bisect.bisect(range(highest), 0, lo=2, key=excess)
    rank = min(above - 1, above, key=lambda each: abs(excess(each)))
    outcome, seconds = timed_decomposition(tensor, name, rank=rank, **settings)
    reached = outcome.internals.compression_ratio
    return {"rank": rank, "ratio": reached, "rse": outcome.scores.rse, "seconds": seconds}


def table_1(study: Reproduction) -> str:
    """Return the report's section on Table 1: compression of CIFAR-10 and COIL-100."""
    rows = []
    for column, data_set in enumerate(name for name in FILES for _ in range(2)):
        for name, theirs in TABLE_1.items():
            ratio, file = theirs[column][0], FILES[data_set]
            run = study.cached(
                [file, name, round(ratio)], partial(_measure_at_ratio, study, file, name, ratio)
            )
            paper = "{:.0f} / {:.4f} / {:g}".format(*theirs[column])
            ours = "{ratio:.0f} / {rse:.4f} / {seconds:.2f}".format(**run)
            label = study.data.label(data_set)
            rows.append([label, installed()[name].title, paper, ours, run["rank"]])
    heading = ["Data", "Method", "Ratio / RSE / seconds, paper", "Ours", "Rank"]
    return f"## Randomized tensor ring paper, Table 1\n\n{table(heading, rows)}"


PARTS = {"randomized-figure3": figure_3, "randomized-table1": table_1}
