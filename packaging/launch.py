"""Set up CTN Workbench in .venv with the tested versions, and run it. Needs only Python.

python packaging/launch.py [FILE...]       open the window
python packaging/launch.py ctn ARG...      the command line
python packaging/launch.py test [ARG...]   the tests; arguments go to pytest
python packaging/launch.py lint            ruff, mypy and import-linter
python packaging/launch.py wheel           build dist/*.whl and try it out
python packaging/launch.py bundle          build the desktop bundle in dist/ and try it out
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent
ROOT = PACKAGING.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = PACKAGING / "constraints.txt"

# For each task that works on the checkout: the extra that it needs, and its commands in .venv.
TASKS = {
    "test": ("test", ["python -m pytest"]),
    "lint": ("lint", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "wheel": ("build", ["python packaging/build_wheel.py"]),
    "bundle": ("build", ["python packaging/build_bundle.py"]),
}


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036  (any Python may run this file)
        sys.exit(f"CTN Workbench needs Python 3.11 or newer; this is {sys.version.split()[0]}.")
    task = arguments[0] if arguments else ""
    if task in ("-h", "--help"):
        print(__doc__)
        return 0
    if task not in TASKS:
        set_up()
        if task == "ctn":
            return run(script("ctn"), *arguments[1:])
        # Not the ctn-gui script, which on Windows has no console for its messages.
        start = "from ctn_gui.gui import main; raise SystemExit(main())"
        return run(PYTHON, "-P", "-c", start, *arguments)
    extra, steps = TASKS[task]
    set_up(extra)
    if task == "test" and run(PYTHON, "-c", "import PySide6.QtWidgets", stderr=subprocess.DEVNULL):
        return run(script("ctn-gui"))  # fails too, and says which libraries to install
    commands = [step.split() + arguments[1:] for step in steps]
    return max(run(script(name), *rest, cwd=ROOT) for name, *rest in commands)


def set_up(extra=None):
    """Install what is missing. Once that is done, starting needs no network."""
    if not (PYTHON.exists() and script("pip").exists()):
        print(f"Creating {VENV}", file=sys.stderr)
        for stamp in VENV.glob("installed-*"):
            stamp.unlink()
        if run(sys.executable, "-m", "venv", VENV, stdout=sys.stderr):
            sys.exit("Could not create it. On Debian or Ubuntu: sudo apt-get install python3-venv")
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(wanted).hexdigest()
    stamps = [VENV / f"installed-{name}" for name in {"app", extra or "app"}]
    if all(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    print("Installing the tested versions; the first time takes some minutes.", file=sys.stderr)
    project = f".[{extra}]" if extra else "."
    install = ["-m", "pip", "install", "--disable-pip-version-check", "-c", CONSTRAINTS]
    if run(PYTHON, *install, "-e", project, cwd=ROOT, stdout=sys.stderr):
        sys.exit("Installing failed; pip says why above, and docs/install.md has other ways.")
    for stamp in stamps:
        stamp.write_text(digest)


def script(name):
    return PYTHON.with_name(name + PYTHON.suffix)


def run(*command, **options):
    """The command's exit status. Ctrl-C reaches the command too, so let it tidy up and answer."""
    with subprocess.Popen(command, **options) as process:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = process.wait()
    signal.signal(signal.SIGINT, handler)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
