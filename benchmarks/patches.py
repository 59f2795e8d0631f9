"""Compare Patch CTN with its control, its rough fill and the other methods.

    python benchmarks/patches.py [DATA] [--pictures 6,39,72] [--parts noise,pixels,channels,both]

The pictures are those of DIV2K at 256 × 256, by their place from 1. Times are CPU seconds on one
thread.
"""

from collections.abc import Sequence

import numpy as np
from core_networks import format_result, use_threads
from support.harness import make_parser
from support.public_data import open_data
from support.runs import prepared_method

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.options import Value
from ctn_gui.core.records import Frame, Watcher
from ctn_gui.core.task import Method, Task
from ctn_gui.engine.run import driver as engine
from ctn_gui.io.reading import read_image

_NOISE, _PIXELS = NoiseRecipe(level=25), MaskRecipe(pattern="pixels", rate=0.7)
CASES = {
    "noise": Damage(noise=_NOISE),
    "pixels": Damage(_PIXELS),
    "channels": Damage(MaskRecipe(pattern="channels", rate=0.9)),
    "both": Damage(_PIXELS, _NOISE),
}
METHODS: dict[str, tuple[str, dict[str, Value]]] = {
    "Patch CTN": ("patch-ctn", {}),
    "Patch CTN, pretrained": ("patch-ctn", {"pretrained": True}),
    "The same, without a step": ("patch-ctn", {"pretrained": True, "iterations": 0}),
    "Patch GD": ("patch-gd", {}),
    "Biharmonic": ("biharmonic", {}),
    "Tiled tCTN": ("tiled", {}),
}


class _FirstFrame(Watcher):
    """Notes the PSNR of a run's first picture, and stops the run there."""

    psnr: float | None = None

    def wants_frame(self, step: int) -> bool:
        return step == 0

    def show(self, frame: Frame) -> None:
        assert frame.scores is not None
        self.psnr = frame.scores.psnr

    def proceed(self) -> bool:
        return self.psnr is None


def measure(tasks: Sequence[Task], method: Method) -> tuple[float, float]:
    """Restore each task by itself, and return the mean PSNR and the mean seconds."""
    results = [engine.run([task], method)[0] for task in tasks]
    psnr, seconds = np.mean([(each.scores.psnr, each.seconds) for each in results], axis=0)
    return psnr, seconds


def rough_fill_psnr(tasks: Sequence[Task]) -> float:
    """Return the mean PSNR of the pictures that Patch CTN starts from."""
    watchers = [_FirstFrame() for _ in tasks]
    for task, watcher in zip(tasks, watchers, strict=True):
        engine.run([task], Method("patch-ctn", {"hold_out": 0.0}), watcher)
    return float(np.mean([watcher.psnr for watcher in watchers]))


def main() -> None:
    """Print each method's mean PSNR and time for each kind of damage."""
    parser = make_parser(__doc__, CASES)
    parser.add_argument("--pictures", default="6,39,72", help="their places in the set")
    arguments = parser.parse_args()
    use_threads(1)
    files = open_data(arguments.data).pictures("div2k256")
    chosen = [files[(int(place) - 1) % len(files)] for place in arguments.pictures.split(",")]
    for case in arguments.parts:
        tasks = [CASES[case].apply(file.name, read_image(file)) for file in chosen]
        print(f"{case}\n  The start: {rough_fill_psnr(tasks):.2f} dB", flush=True)
        for name, (algorithm, options) in METHODS.items():
            if algorithm != "biharmonic" or CASES[case].noise is None:
                figures = measure(tasks, prepared_method(algorithm, **options))
                print(" ", format_result(name, figures), flush=True)


if __name__ == "__main__":
    main()
