from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from ctn_gui.cli import main


class Exit(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def ctn(capsys, tmp_path, monkeypatch):
    """Runs `ctn` in this process, in its own folder. Strings are split at spaces; lists are not."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        words = [
            word for part in parts for word in (part.split() if isinstance(part, str) else part)
        ]
        return Exit(main(words), *capsys.readouterr())

    return run


@pytest.fixture
def scene():
    """A smooth 36 × 48 colour picture, from 0.2 to 0.8, that no turn or flip maps to itself."""
    y, x = np.mgrid[0:1:36j, 0:1:48j]
    return 0.2 + 0.6 * np.dstack([x, y, (x + y) / 2])


@pytest.fixture
def hole(tmp_path):
    """A 5 × 5 hole in the scene, also saved as mask.png."""
    missing = np.zeros((36, 48), bool)
    missing[6:11, 30:35] = True
    Image.fromarray(missing).save(tmp_path / "mask.png")
    return missing


@pytest.fixture
def photo(tmp_path, scene, hole):
    """The scene in 8 bits with a black hole, also saved as photo.png."""
    pixels = np.rint(255 * scene * ~hole[..., None]).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    return pixels
