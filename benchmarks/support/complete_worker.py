"""Fill the stack in one .npz file, and write it with the CPU seconds to another.

It uses only the public API, so that `auto.py` can run it with any checkout.
"""

import sys
import time
from pathlib import Path

import numpy as np

import ctn_gui

if __name__ == "__main__":
    # A checkout keeps resources/ beside the package.
    ctn_gui.__path__.append(str(Path(ctn_gui.__file__).parents[1]))
    given = np.load(sys.argv[1])
    values, missing, axes = given["values"], given["missing"], tuple(given["axes"].tolist())
    ctn_gui.complete(np.eye(32), np.eye(32)[::-1])  # loads the methods
    began = time.process_time()
    values = ctn_gui.complete(values, missing, axes=axes, device="cpu")
    np.savez(sys.argv[2], values=values, seconds=time.process_time() - began)
