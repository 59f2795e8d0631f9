"""Store a picture, a folder of pictures of one size, a stack or a .npy tensor as small cores.

examples:
  ctn compress photo.jpg -o photo.npz --algorithm rtr-als --rank 12
  ctn compress frames/ -o frames.npz --rank 20 --projection 200
  ctn compress cube.npy -o cube.npz --algorithm tr-svd --rank 64 --allowed-rse 0.05
"""

import argparse
from pathlib import Path

from ctn_gui.cli.flags.file_flags import add_output, add_switches
from ctn_gui.cli.flags.method_flags import (
    add_method_flags,
    methods_from,
)
from ctn_gui.cli.flags.reading_flags import add_reading_flags, reading_from
from ctn_gui.cli.terminal import Notices, ProgressBar, print_note, printable
from ctn_gui.core.errors import InputError
from ctn_gui.engine.batch.naming import check_outputs
from ctn_gui.engine.compress import DEFAULT_ALGORITHM, Compressor, Report, read_source
from ctn_gui.io.compressed import SUFFIX, write_compressed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ctn compress` to its parser."""
    parser.usage = "%(prog)s INPUT -o OUT.npz [--algorithm A] [--rank R] [--projection K1,K2,…]"
    files = parser.add_argument_group("files")
    files.add_argument(
        "input", metavar="INPUT", help="A picture, a folder of them, a stack, or a .npy file."
    )
    add_output(files, "OUT.npz", "The file to write.")
    add_switches(files, "--overwrite")
    add_reading_flags(files, folders=False)
    add_switches(files, "--quiet")
    add_method_flags(parser, for_tensors=True, default=DEFAULT_ALGORITHM)


def run(arguments: argparse.Namespace) -> int:
    """Compress the input to an .npz file of cores, print a summary, and return the exit status."""
    method, output = methods_from(arguments)[0], arguments.output
    if output.suffix.lower() != SUFFIX:
        raise InputError(f"Cannot write {output}: end the name with {SUFFIX}.")
    check_outputs([output], [Path(arguments.input)], overwrite=arguments.overwrite)
    notices = Notices()
    with ProgressBar(visible=not arguments.quiet) as progress:
        source = read_source(arguments.input, reading_from(arguments), progress, notices.add)
    compressor = Compressor(source)
    with ProgressBar(visible=not arguments.quiet) as progress:
        report = compressor.compress(method, progress)
    assert report is not None
    report = compressor.measured(report)
    write_compressed(output, report.compressed, overwrite=arguments.overwrite)
    notices.print_counts()
    for notice in report.result.notices:
        print_note(notice)
    if report.ratio <= 1:
        print_note("The cores hold no fewer numbers than the input; lower the rank.")
    if not arguments.quiet:
        print(printable(f"{arguments.input} -> {output}"))
        for label, text in _summary_lines(report, source.file_bytes, output.stat().st_size).items():
            print(f"  {label:<19}{text}")
    return 0


def _summary_lines(report: Report, bytes_before: int | None, bytes_after: int) -> dict[str, str]:
    """Return the summary's texts by their labels: the shape, ratio, error, time and file size."""
    cores = report.compressed.decomposition
    shape, ranks = " x ".join(map(str, cores.shape)), ", ".join(map(str, cores.ranks))
    psnr = "" if report.psnr is None else f" (PSNR {report.psnr:.2f} dB)"
    return {
        "tensor": f"{shape} as {cores.format} cores of ranks {ranks}",
        "compression ratio": f"{report.ratio:.2f} ({cores.parameters:,} numbers)",
        "RSE": f"{report.rse:.4g}{psnr}",
        "time": f"{report.result.seconds:.2f} s ({report.result.device})",
        "file": f"{bytes_after:,} bytes, from {bytes_before:,}",
    }
