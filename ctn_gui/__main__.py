"""`python -m ctn_gui` is `ctn`."""

import sys

from ctn_gui.cli import main

sys.exit(main())
