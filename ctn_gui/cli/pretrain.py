"""Train weights for tCTN (the paper's Algorithm 3), Patch CTN or Tiled tCTN on clean pictures.

Ctrl-C writes the weights so far, and the same command resumes from FILE.checkpoint.
Use the result with --weights FILE. Under torchrun, the processes share each batch.
"""

import argparse
import os
import signal
import threading
from pathlib import Path

from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.cli.terminal import INTERRUPTED, ProgressBar, print_message
from ctn_gui.engine.training.pretrain import Pretraining, Progress, pretrain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn pretrain` to its parser."""
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="Clean pictures to learn from.")
    add_output(parser, "FILE", "The weights to write.")
    add_switches(parser, "--overwrite")
    for option in Pretraining.options().values():
        add_option(parser, option, "--from" if option.name == "start" else None, dest=option.name)


def run(arguments: argparse.Namespace) -> int:
    """Train weights, and return 0, or 130 if Ctrl-C stopped the training before its end."""
    settings = Pretraining.from_values(
        {name: getattr(arguments, name) for name in Pretraining.options()}
    )
    leading = os.environ.get("RANK", "0") == "0"
    stop = threading.Event()

    def report(progress: Progress) -> bool:
        """Show the training's progress, and return whether it should go on."""
        if progress.notice and leading:
            print_message(progress.notice)
        if progress.validation is not None and leading:
            print_message(
                f"Step {progress.done}: {progress.validation:.2f} dB on the pictures kept out."
            )
        loss = "" if progress.loss is None else f", loss {progress.loss:.4g}"
        phase = f"{progress.phase} {progress.done} of {progress.total}{loss}"
        bar.advance(progress.done / progress.total if progress.phase == "Training" else 0, phase)
        return not stop.is_set()

    # An interrupt in the middle of an update would leave the optimiser's state half changed.
    previous = signal.signal(signal.SIGINT, lambda number, frame: stop.set())
    try:
        with ProgressBar(visible=leading) as bar:
            done = pretrain(
                arguments.folder, arguments.output, settings, report, overwrite=arguments.overwrite
            )
    finally:
        signal.signal(signal.SIGINT, previous)
    finished = done >= settings.step_count
    if leading and finished:
        print_message(f"Wrote {arguments.output} after {done} steps.")
    elif leading:
        print_message(
            f"Stopped after {done} steps. The same command resumes." if done else "Stopped."
        )
    return 0 if finished else INTERRUPTED
