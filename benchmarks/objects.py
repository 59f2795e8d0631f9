"""Time the Select object tool in the window: an embedding, and a click until its marks are drawn.

    python benchmarks/objects.py

It runs on a bundled sample, at two sizes, and downloads the model if that is not there yet.
"""

import argparse
from functools import partial

import numpy as np
from PIL import Image as Pillow
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from skimage import data
from support.live_window import opened_window, wait_until, wall_and_cpu_seconds

from ctn_gui.core.data.data import Data
from ctn_gui.detectors.object_model import locate_or_download
from ctn_gui.document.model.document import Image
from ctn_gui.gui.app import Workbench

# The cup, the spoon, the saucer and the coffee, as shares of the width and the height.
PLACES = (0.45, 0.62), (0.6, 0.7), (0.25, 0.7), (0.48, 0.36)


def click(app: Workbench, place: QPointF) -> None:
    """Click a point of the picture without hovering first, and wait until its marks are drawn."""
    view = app.restore.viewer.views[0]
    QTest.mouseClick(view, Qt.MouseButton.LeftButton, pos=view.transform().map(place).toPoint())
    wait_until(lambda: not app.controller.edit_queue.busy)
    view.repaint()
    assert app.controller.image and app.controller.image.missing is not None


def main() -> None:
    """Open the window, and print the times for a small and a large picture."""
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    locate_or_download()
    with opened_window() as app:
        controller, queue = app.controller, app.controller.tool_queue
        app.restore.viewer.set_mode("single")
        app.restore.tools.select_tool("object")
        print("Seconds on the wall clock (of CPU time)")

        def time_embedding() -> np.ndarray:
            """Return the seconds of the embedding that is about to begin."""
            wait_until(lambda: queue.busy)
            return wall_and_cpu_seconds(lambda: wait_until(lambda: not queue.busy))

        print("loading the model, and a first embedding: {:.1f} ({:.1f})".format(*time_embedding()))
        for width, height in ((600, 400), (6000, 4000)):
            pixels = np.array(Pillow.fromarray(data.coffee()).resize((width, height)))
            controller.add_images(Image.opened("coffee", Data(pixels)))
            embedding, clicks = time_embedding(), []
            for x, y in PLACES * 2:
                place = QPointF(x * width, y * height)
                clicks.append(wall_and_cpu_seconds(partial(click, app, place)))
                controller.undo()
            print(
                f"{width} × {height}:",
                "embedding {:.1f} ({:.1f}),".format(*embedding),
                "median click {:.3f} ({:.3f}),".format(*np.median(clicks, axis=0)),
                "slowest {:.3f} ({:.3f}),".format(*np.max(clicks, axis=0)),
                f"{embedding[1] / np.median(clicks, axis=0)[1]:.0f} clicks to an embedding",
            )


if __name__ == "__main__":
    main()
