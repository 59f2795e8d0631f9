"""Reproduce both papers' figures and tables.

    python benchmarks/papers.py [DATA] [--images 100] [--slow-images 10] [--parts table2,figure3]

The output folder gets report.md and the plots. Each finished run is kept in its runs/, or without
DATA in runs-on-samples/, and is not repeated; delete that to measure afresh. Times are CPU seconds
on one thread.
"""

import os
from pathlib import Path


def main() -> None:
    """Run the chosen parts, print each, and write them all to report.md."""
    # Before numpy and torch load, which is when they start their threads.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from reproduction import ctn_paper, randomized_paper
    from reproduction.study import Reproduction
    from support.harness import make_parser
    from support.public_data import open_data

    parts = ctn_paper.PARTS | randomized_paper.PARTS
    parser = make_parser(__doc__, parts)
    parser.add_argument("--images", type=int, default=100, help="of div2k256, evenly spaced")
    text = "for the rivals, Figure 3 and Table 2"
    parser.add_argument("--slow-images", type=int, default=10, help=text)
    parser.add_argument("--pretraining-steps", type=int, default=100, help="for each γ of Table 1")
    parser.add_argument("--output", type=Path, default=Path("papers"))
    arguments = parser.parse_args()
    if min(arguments.images, arguments.slow_images, arguments.pretraining_steps) < 1:
        parser.error("--images, --slow-images and --pretraining-steps must be at least 1")

    study = Reproduction(
        open_data(arguments.data),
        arguments.output,
        arguments.images,
        arguments.slow_images,
        arguments.pretraining_steps,
    )
    sections = []
    if study.data.bundled:
        sections.append("These figures are of stand-ins made from the bundled samples.")
    for name in arguments.parts:
        sections.append(parts[name](study))
        print(sections[-1], end="\n\n", flush=True)
    (arguments.output / "report.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
