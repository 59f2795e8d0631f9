"""Run one case in the current folder, and write its CPU time to seconds.txt.

features.py starts this as `python -m feature_cases.worker INTERFACE FEATURE`. Each interface is
imported only when it is asked for, since imports count towards the time of a command.
"""

import sys
import time
from pathlib import Path

import ctn_gui


def report(seconds: float) -> None:
    """Write the measured time where features.py reads it."""
    Path("seconds.txt").write_text(str(seconds))


def time_api(feature: str) -> None:
    """Report the least time of an API call, once the libraries and the default method have loaded.

    A quick call is repeated for about two seconds, and up to twenty times.
    """
    from support.harness import timed

    from feature_cases.api import CASES, read

    ctn_gui.restore(read("noisy")[:64, :64], sigma=20)
    call = CASES[feature]()
    times = []
    while sum(times) < 2 and len(times) < 20:
        times.append(timed(call)[1])
    report(min(times))


def time_command(feature: str) -> None:
    """Report the whole time of one `ctn` command, with Python's start and the imports."""
    from ctn_gui import cli
    from feature_cases.commands import CASES

    if status := cli.main(CASES[feature].split()):
        sys.exit(status)
    report(time.process_time())


def time_window(feature: str) -> None:
    """Report the time of one script in the window."""
    from feature_cases.user import run_script
    from feature_cases.window import CASES

    script, arguments = CASES[feature]
    run_script(script, arguments.split(), report)


if __name__ == "__main__":
    # A checkout keeps resources/ beside the package. Without this line, the weights would be those
    # of whichever checkout is installed.
    ctn_gui.__path__.append(str(Path(ctn_gui.__file__).parents[1]))
    interface, feature = sys.argv[1:]
    {"api": time_api, "cli": time_command, "window": time_window}[interface](feature)
