"""Starts both programs of the bundle, which share one analysis and one set of libraries."""

import sys
from pathlib import Path

if Path(sys.executable).stem == "ctn-gui":
    from ctn_gui.gui import main
else:
    from ctn_gui.cli import main

sys.exit(main())
