"""Time every feature through the API, the command line and the window, on two sizes of input.

    python benchmarks/features.py [--against CHECKOUT] [--interfaces api,cli,window]
        [--features fill,denoise] [--sizes small,large] [--repeats 1]

It runs on the bundled samples. Each measurement has a fresh process, and is CPU seconds with the
methods on one thread. With --against, another checkout of the project runs each case too, in turn
with this one, and the table shows the ratio. The window draws on the display if there is one.
"""

import os

# Before numpy and torch load, which is when they start their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from feature_cases import api, commands, window
from feature_cases.inputs import SIZES, write_inputs
from support.harness import add_list_flag, table, table_row

BENCHMARKS = Path(__file__).resolve().parent
CASES = {"api": api.CASES, "cli": commands.CASES, "window": window.CASES}
# The case that writes another case's input, and so runs before it.
PREREQUISITES = {
    ("cli", "expand"): ("cli", "compress"),
    ("cli", "export"): ("window", "save-project"),
    ("window", "open-project"): ("window", "save-project"),
}
TIME_LIMIT = 1800  # seconds on the wall clock, for one case


def run_case(checkout: Path, interface: str, feature: str, folder: Path) -> float:
    """Run one case of a checkout in a fresh process, in `folder`, and return its CPU seconds.

    If the case fails, print why and return NaN.
    """
    paths = os.pathsep.join(map(str, (checkout, BENCHMARKS)))
    # The window's log and recovery files go to the temporary folder, where the system allows.
    environment = {**os.environ, "PYTHONPATH": paths, "XDG_DATA_HOME": tempfile.mkdtemp(dir=folder)}
    command = [sys.executable, "-m", "feature_cases.worker", interface, feature]
    try:
        subprocess.run(
            command,
            cwd=folder,
            env=environment,
            capture_output=True,
            timeout=TIME_LIMIT,
            check=True,
        )
    except subprocess.SubprocessError as error:
        lines = (error.stderr or b"").decode(errors="replace").splitlines() or [str(error)]
        print(f"{interface} {feature} failed in {checkout}: {lines[-1]}", file=sys.stderr)
        return math.nan
    return float((folder / "seconds.txt").read_text())


def measure(checkout: Path, interface: str, feature: str, inputs: Path) -> float:
    """Return one case's CPU seconds, on a fresh copy of the inputs and after its prerequisite."""
    with tempfile.TemporaryDirectory(prefix="ctn-feature-") as name:
        shutil.copytree(inputs, name, dirs_exist_ok=True)
        if prerequisite := PREREQUISITES.get((interface, feature)):
            run_case(checkout, *prerequisite, Path(name))
        return run_case(checkout, interface, feature, Path(name))


def measure_cells(
    checkouts: list[Path], interface: str, feature: str, inputs: Path, repeats: int
) -> list[float]:
    """Return each checkout's least time for one case and, if there are two, their ratio."""
    least = [math.inf] * len(checkouts)
    for _ in range(repeats):
        for index, checkout in enumerate(checkouts):
            seconds = measure(checkout, interface, feature, inputs)
            if math.isnan(seconds) or seconds < least[index]:
                least[index] = seconds
    if len(checkouts) == 2:
        least.append(least[0] / least[1])
    return least


def parse_arguments() -> argparse.Namespace:
    """Parse and check the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="the baseline's root")
    add_list_flag(parser, "--interfaces", CASES)
    add_list_flag(parser, "--features", {name: None for cases in CASES.values() for name in cases})
    add_list_flag(parser, "--sizes", SIZES)
    parser.add_argument("--repeats", type=int, default=1, help="the least time counts")
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "ctn_gui").is_dir():
        parser.error(f"{arguments.against} holds no ctn_gui")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def main() -> int:
    """Print a row of times for each chosen case. Return 1 if any case failed."""
    arguments = parse_arguments()
    checkouts, columns = [BENCHMARKS.parent], ["s"]
    if arguments.against:
        checkouts.append(arguments.against.resolve())
        columns += ["baseline s", "ratio"]
    print("CPU seconds, on inputs made from the bundled samples.\n")
    headings = [f"{size}: {column}" for size in arguments.sizes for column in columns]
    print(table(["Interface", "Feature", *headings]), flush=True)
    failed = False
    with tempfile.TemporaryDirectory(prefix="ctn-inputs-") as name:
        for size in arguments.sizes:
            Path(name, size).mkdir(exist_ok=True)
            write_inputs(Path(name, size), size)
        for interface in arguments.interfaces:
            for feature in CASES[interface]:
                if feature not in arguments.features:
                    continue
                values = []
                for size in arguments.sizes:
                    inputs = Path(name, size)
                    values += measure_cells(
                        checkouts, interface, feature, inputs, arguments.repeats
                    )
                failed = failed or any(map(math.isnan, values))
                cells = ["failed" if math.isnan(value) else f"{value:.3g}" for value in values]
                print(table_row([interface, feature, *cells]), flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
