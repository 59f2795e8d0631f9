"""Make the README's before and after: a tripod painted out, at the default settings.

python benchmarks/readme_repair.py docs/images/repair.jpg
"""

import sys

import numpy as np
import PIL.Image

import ctn_gui
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.samples.catalogue import sample_picture

# From (x, y), to (x, y), and the brush's size.
STROKES = (
    ((291, 218), (291, 292), 13),
    ((292, 292), (292, 480), 18),
    ((288, 322), (300, 326), 34),
    ((305, 318), (332, 303), 18),
    ((284, 332), (231, 511), 20),
    ((288, 345), (243, 511), 16),
    ((306, 332), (402, 511), 18),
    ((238, 492), (292, 481), 24),
    ((252, 468), (292, 481), 18),
    ((292, 483), (386, 482), 12),
    ((386, 482), (388, 484), 26),
)
SHOWN = np.s_[50:, 88:468]


def main() -> None:
    """Repair the sample, and save it beside the original under the name on the command line."""
    before = sample_picture("Photographer").pixels[..., 0]
    stroke = Stroke(before.shape)
    for start, end, size in STROKES:
        stroke.line(start, end, size)
    after = ctn_gui.restore(before, stroke.cover[..., 0])
    gap = np.full_like(before[SHOWN][:, :6], 255)
    PIL.Image.fromarray(np.hstack([before[SHOWN], gap, after[SHOWN]])).save(sys.argv[1], quality=90)


if __name__ == "__main__":
    main()
