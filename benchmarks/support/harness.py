"""These functions give the benchmarks their command lines, timers and tables."""

import argparse
import importlib
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")


def make_parser(description: str, parts: Collection[str] = ()) -> argparse.ArgumentParser:
    """Return a parser with the optional folder DATA and, if there are any `parts`, --parts."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    text = "the folder of public data (see docs/benchmarks.md); default: the bundled samples"
    parser.add_argument("data", type=Path, nargs="?", metavar="DATA", help=text)
    if parts:
        add_list_flag(parser, "--parts", parts)
    return parser


def add_list_flag(parser: argparse.ArgumentParser, flag: str, names: Collection[str]) -> None:
    """Add a flag whose value is a comma-separated choice of `names`. The default is all of them."""

    def parse(text: str) -> list[str]:
        """Split the flag's text into names, and refuse an unknown one."""
        for name in text.split(","):
            if name not in names:
                raise argparse.ArgumentTypeError(f"there is no {name!r}; use {', '.join(names)}")
        return text.split(",")

    parser.add_argument(flag, type=parse, default=list(names), help=f"any of {', '.join(names)}")


def can_import(module: str, skipped: str) -> bool:
    """Return whether a module of the `peers` extra loads. If not, print what is `skipped`."""
    try:
        importlib.import_module(module)
    except ImportError:
        print(f"Skipping {skipped}, since {module} is missing: pip install '.[peers]'", flush=True)
        return False
    return True


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """Call `work`, and return its result and the CPU seconds that it took."""
    began = time.process_time()
    result = work()
    return result, time.process_time() - began


def peak_memory() -> int:
    """Return the most bytes of memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # its getrusage carries the parent's peak over into a child
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """Return `count` items at even intervals from the first, or all if there are fewer."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def table_row(cells: Iterable[object]) -> str:
    """Format one row of a Markdown table."""
    return f"| {' | '.join(map(str, cells))} |"


def table(heading: Sequence[object], rows: Iterable[Sequence[object]] = ()) -> str:
    """Format a heading and rows as a Markdown table."""
    return "\n".join(map(table_row, [heading, ["---"] * len(heading), *rows]))
