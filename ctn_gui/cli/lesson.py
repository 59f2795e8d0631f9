"""Play a lesson, and write it as one web page that needs no network and no installation.

The page has the lesson's text, equations, questions and measured findings, and sliders through
the recorded runs. It fits a phone, and stays under 15 MB.

examples:
  ctn lesson 0 -o lecture.html
  ctn lesson 7 --picture holiday.jpg -o first-layer.html
  ctn lesson mine.toml -o mine.html
"""

import argparse
from pathlib import Path

from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.terminal import ProgressBar, print_message, print_note
from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch import naming
from ctn_gui.handout import SUFFIXES
from ctn_gui.handout.page import write_handout
from ctn_gui.lessons.catalogue import find_lesson
from ctn_gui.lessons.opening import Photograph, open_lesson
from ctn_gui.solvers import installed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn lesson` to its parser."""
    parser.usage = "%(prog)s LESSON -o PAGE.html [--picture FILE] [options]"
    text = "The number of one of the app's lessons, or a lesson file."
    parser.add_argument("lesson", metavar="LESSON", help=text)
    add_output(parser, "PAGE.html", "Where to save.")
    text = "Your own photograph or stack, whose middle square takes the place of the sample."
    parser.add_argument("--picture", type=Path, metavar="FILE", help=text)
    add_switches(parser, "--overwrite", "--quiet")


def run(arguments: argparse.Namespace) -> int:
    """Play the lesson, write its page, and return the exit status."""
    path, picture, output = find_lesson(arguments.lesson), arguments.picture, arguments.output
    if output.suffix.lower() not in SUFFIXES:
        raise InputError(f"A handout is a web page, so its name must end in .html: {output}")
    naming.check_outputs([output], filter(None, (path, picture)), overwrite=arguments.overwrite)
    photograph = Photograph(picture.name, picture) if picture else None
    lesson, clean = open_lesson(path, photograph, installed())
    naming.make_folder(output.parent)
    with ProgressBar(visible=not arguments.quiet) as bar:
        written = write_handout(output, lesson, clean, bar, overwrite=arguments.overwrite)
    for sentence in written.notices:
        print_note(sentence)
    if not arguments.quiet:
        print_message(f"Saved {output} ({written.size / 1e6:.1f} MB)")
    return 0
