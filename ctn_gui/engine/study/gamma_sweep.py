"""The short pretrainings behind a sweep of γ, on pictures that are not the ones being scored."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Floats, Pixels
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.engine.study.sweep import Swept
from ctn_gui.engine.training.pretrain import Pretraining, Progress, checkpoint_path, pretrain
from ctn_gui.io.display import to_display
from ctn_gui.io.listing import list_images
from ctn_gui.io.reading import read_image
from ctn_gui.io.writing import write_image
from ctn_gui.solvers import build

MOST_PICTURES = 200
# Meta-training crops only from a photograph's three smallest scales, which this side still has.
_SHORT_SIDE = 524
_SKETCH_SIDE = 24
_ALIKE = 0.99  # correlation of two sketches


class GammaSweep:
    """Makes tCTN weights for each γ, from the same pictures, seed and number of steps.

    Files go in `workspace`, an empty folder that the caller deletes when the runs are over.
    """

    def __init__(self, folder: Path, steps: int, workspace: Path, watcher: Watcher) -> None:
        self._folder, self._steps, self._watcher = folder, steps, watcher
        self._workspace = workspace
        self._pictures = workspace / "pictures"

    def gather(self, tests: Iterable[Pixels], notify: Callable[[str], object]) -> None:
        """Shrink the training pictures once for all the γ, leaving out any that is in `tests`.

        They are told by content, so a renamed, resized or recompressed copy is left out too.
        """
        files = list_images(self._folder)
        files = files[:: max(1, -(-len(files) // MOST_PICTURES))]
        sketches = [_sketch(_displayed(pixels)) for pixels in tests]
        self._pictures.mkdir()
        kept = 0
        for index, file in enumerate(files):
            self._watcher.advance(0, f"Reading training picture {index + 1} of {len(files)}")
            if not self._watcher.proceed():
                return
            try:
                picture = _displayed(read_image(file).pixels)
            except InputError as error:
                notify(f"Left out of training: {error}")
                continue
            scale = min(1, _SHORT_SIDE / min(picture.size))
            size = round(picture.width * scale), round(picture.height * scale)
            picture = picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
            sketch = _sketch(picture)
            if any(sketch @ test > _ALIKE for test in sketches):
                notify(f"Left out of training: {file.name} is a picture that is being scored.")
                continue
            write_image(self._pictures / f"{index}.bmp", Data(np.asarray(picture)))
            kept += 1
        if not kept:
            raise InputError(
                f"{self._folder} has no pictures to train on, apart from those being scored."
            )

    def discard_pictures(self) -> None:
        """Delete the shrunk training pictures, once every γ has its weights."""
        shutil.rmtree(self._pictures, ignore_errors=True)

    def pretrained(self, method: Method, swept: Swept) -> Method | None:
        """Pretrain at this γ, and return `method` with those weights. Return None if stopped."""
        given, gamma = build(method).values(), swept["gamma"]
        settings = Pretraining.from_values(
            {"algorithm": method.algorithm, "gamma": gamma, "steps": self._steps}
            | {name: given[name] for name in ("seed", "device")}
            | ({} if given["rank"] == "auto" else {"rank": given["rank"]})
        )
        name = f"gamma-{gamma}-rank-{settings.values()['rank']}-seed-{settings.seed}.safetensors"
        path = self._workspace / name

        def report(progress: Progress) -> bool:
            """Pass the pretraining's progress on to the watcher, and tell whether to go on."""
            done = progress.done if progress.phase == "Training" else 0
            phase = f"Pretraining for γ {gamma}: step {done} of {self._steps}"
            self._watcher.advance(done / self._steps, phase)
            return self._watcher.proceed()

        if not self._watcher.proceed():
            return None
        if not path.exists() and pretrain(self._pictures, path, settings, report) < self._steps:
            for unfinished in (path, checkpoint_path(path)):
                unfinished.unlink(missing_ok=True)
            return None
        return replace(method, options={**method.options, "weights": str(path)})


def _displayed(pixels: Pixels) -> Image.Image:
    """Return pixels as the 8-bit picture that the window would show."""
    return Image.fromarray(to_display(pixels, None))


def _sketch(picture: Image.Image) -> Floats:
    """Return a tiny grey copy of a picture as a vector of mean 0 and length 1, to compare by."""
    square = picture.convert("L").resize((_SKETCH_SIDE,) * 2, Image.Resampling.BOX)
    values = np.asarray(square, np.float32).ravel()
    values = values - values.mean()
    return values / np.float32(max(float(np.linalg.norm(values)), 1e-6))
