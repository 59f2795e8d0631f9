"""Reproduce both papers' figures and tables.

    python benchmarks/papers.py DATA [--images 100] [--slow-images 10] [--parts table2,figure3]

DATA holds div2k256/, train/, photo_16mp.jpg, cifar10_2000.npy and coil_17.npy. The output folder
gets report.md and the plots. Each finished run is kept in its runs/ and is not repeated; delete
that to measure afresh. Times are CPU seconds on one thread.
"""

import argparse
import os
from pathlib import Path


def main() -> None:
    # Before numpy and torch load, which is when they start their threads.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    import paper_ctn
    import paper_randomized
    from paper_runs import Reproduction

    parts = paper_ctn.PARTS | paper_randomized.PARTS
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--images", type=int, default=100, help="of div2k256, evenly spaced")
    text = "for the rivals, Figure 3 and Table 2"
    parser.add_argument("--slow-images", type=int, default=10, help=text)
    parser.add_argument("--pretraining-steps", type=int, default=100, help="for each γ of Table 1")
    parser.add_argument("--output", type=Path, default=Path("papers"))
    parser.add_argument("--parts", default=",".join(parts), help="default: %(default)s")
    arguments = parser.parse_args()
    chosen = arguments.parts.split(",")
    if unknown := [name for name in chosen if name not in parts]:
        parser.error(f"there is no part {unknown[0]}")
    if min(arguments.images, arguments.slow_images, arguments.pretraining_steps) < 1:
        parser.error("--images, --slow-images and --pretraining-steps must be at least 1")

    study = Reproduction(
        arguments.data,
        arguments.output,
        arguments.images,
        arguments.slow_images,
        arguments.pretraining_steps,
    )
    sections = []
    for name in chosen:
        sections.append(parts[name](study))
        print(sections[-1], end="\n\n", flush=True)
    (arguments.output / "report.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
