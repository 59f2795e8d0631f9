"""Set up CTN Workbench in .venv with the tested versions, and run it. Needs only Python.

python packaging/launch.py [FILE...]       open the window
python packaging/launch.py ctn ARG...      the command line
python packaging/launch.py test [ARG...]   the tests; arguments go to pytest
python packaging/launch.py lint            ruff, mypy and import-linter
python packaging/launch.py wheel           build dist/*.whl and try it out
python packaging/launch.py bundle          build the desktop bundle in dist/ and try it out
"""

import ctypes
import hashlib
import importlib.util
import os
import platform
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent
ROOT = PACKAGING.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = PACKAGING / "constraints.txt"

# Where the pinned torch and PySide6 both have wheels. Look again whenever their pins change.
PYTHONS = (3, 11), (3, 14)
OLDEST_MACOS = 14
OLDEST_GLIBC = {"linux-x86_64": (2, 34), "linux-aarch64": (2, 39)}
# Windows's limit, and the longest path in site-packages: a licence in torch's CUDA build.
MAX_PATH, LONGEST_INSTALLED = 259, 173
# Prints what must match for compiled packages to load.
IDENTIFY = (
    "import platform, sysconfig; print(sysconfig.get_config_var('EXT_SUFFIX'), platform.machine())"
)

# For each task that works on the checkout: the extra that it needs, and its commands in .venv.
TASKS = {
    "test": ("test", ["python -m pytest"]),
    "lint": ("lint", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "wheel": ("build", ["python packaging/build_wheel.py"]),
    "bundle": ("build", ["python packaging/build_bundle.py"]),
}


def main(arguments):
    """Set up .venv, run the task that the arguments name, and return its exit status."""
    task = arguments[0] if arguments else ""
    if task in ("-h", "--help"):
        print(__doc__)
        return 0
    if task not in TASKS:
        set_up(needs_qt=task != "ctn")
        if task == "ctn":
            return run(script("ctn"), *arguments[1:])
        # Not the ctn-gui script, which on Windows has no console for its messages.
        start = "from ctn_gui.gui import main; raise SystemExit(main())"
        return run(PYTHON, "-P", "-c", start, *arguments)
    extra, steps = TASKS[task]
    set_up(extra, needs_qt=task != "lint")
    if task == "test" and run(PYTHON, "-c", "import PySide6.QtWidgets", stderr=subprocess.DEVNULL):
        return run(script("ctn-gui"))  # fails too, and says which libraries to install
    commands = [step.split() + arguments[1:] for step in steps]
    return max(run(script(name), *rest, cwd=ROOT) for name, *rest in commands)


def set_up(extra=None, needs_qt=True):
    """Check the system, create .venv and install what is missing, with an optional extra.

    Once that is done, starting needs no network.
    """
    for obstacle in (wrong_python, wrong_system, foreign_venv, missing_runtime):
        stop_for(obstacle())
    has_venv = PYTHON.exists() and script("pip").exists()
    if sys.platform == "linux":  # first, so that any question comes before the long download
        install_system_packages(missing_system_packages(needs_qt, has_venv))
    if not has_venv:
        stop_for(too_deep())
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
    stop_for(too_deep())
    print("Installing the tested versions; the first time takes some minutes.", file=sys.stderr)
    project = f".[video,select,{extra}]" if extra else ".[video,select]"
    if sys.platform == "win32":
        install_torch_for_card()
    if pip_install("-c", CONSTRAINTS, "-e", project):
        sys.exit("Installing failed; pip says why above, and docs/install.md has other ways.")
    for stamp in stamps:
        stamp.write_text(digest)


def pip_install(*arguments):
    """Run `pip install` in .venv with these arguments, and return its exit status."""
    command = ["-m", "pip", "install", "--disable-pip-version-check", *arguments]
    return run(PYTHON, *command, cwd=ROOT, stdout=sys.stderr)


def install_torch_for_card():
    """Install torch's build for an NVIDIA card, because pip's default on Windows is for the CPU."""
    hidden = os.environ.get("CTN_NO_GPU", "") not in ("", "0")
    if hidden or any(VENV.glob("Lib/site-packages/torch-*.dist-info")):
        return
    nvidia = names_in("tensor/nvidia.py")
    cuda = nvidia["suitable_cuda"]()
    if cuda is None:
        return
    version = re.search(r"^torch==(\S+)", CONSTRAINTS.read_text(), re.M)[1]
    print(f"Installing torch for the NVIDIA card, with CUDA {cuda}.", file=sys.stderr)
    # Torch's own index lacks the tested versions of its dependencies. They come with the rest.
    if pip_install("--no-deps", *nvidia["pip_arguments"](version, cuda)):
        print("That failed, so torch is installed for the CPU instead.", file=sys.stderr)


def missing_system_packages(needs_qt, has_venv):
    """Return the Debian packages that this Linux lacks."""
    packages = names_in("gui/system_libraries.py")["missing_packages"]() if needs_qt else []
    if not has_venv and importlib.util.find_spec("ensurepip") is None:
        packages.append("python{}.{}-venv".format(*sys.version_info))
    return packages


def install_system_packages(packages):
    """Install packages with apt-get, after asking if there is a terminal.

    If that is refused or fails, the launcher goes on: a later step says what it cannot do without.
    """
    if not packages or not shutil.which("apt-get"):
        return
    names, has_terminal = " ".join(packages), bool(sys.stdin and sys.stdin.isatty())
    print(f"CTN Workbench needs these system packages: {names}", file=sys.stderr)
    if has_terminal and not agrees("Install them with apt-get?"):
        return
    apt = "DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120"
    # An update also fails if one unrelated source is down, so the install is tried regardless.
    steps = f"{apt} update; {apt} install -y --no-install-recommends {shlex.join(packages)}"
    command = as_root(steps, has_terminal)
    stdin = None if has_terminal else subprocess.DEVNULL
    if command is None or run(*command, stdin=stdin, stdout=sys.stderr):
        print(f"They were not installed. As root, run: apt-get install {names}", file=sys.stderr)


def agrees(question):
    """Ask a yes-or-no question on the terminal, and return whether the answer is yes."""
    print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()  # empty at the end of the input
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")


def as_root(steps, has_terminal):
    """Return the command that runs these shell steps as root, or None if there is no way."""
    if os.geteuid() == 0:
        return ["sh", "-c", steps]
    if shutil.which("sudo"):
        return ["sudo", *([] if has_terminal else ["-n"]), "sh", "-c", steps]
    return ["su", "-", "root", "-c", steps] if has_terminal and shutil.which("su") else None


def names_in(module):
    """Return the names in one of the app's modules, without importing its package."""
    return runpy.run_path(str(ROOT / "ctn_gui" / module))


def stop_for(obstacle):
    """Exit with `obstacle` as the message, if there is one."""
    if obstacle:
        sys.exit(obstacle)


def wrong_python():
    """Return a message if this Python's version or kind is not supported, or else None."""
    oldest, newest = (".".join(map(str, each)) for each in PYTHONS)
    kind = platform.python_implementation()
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        kind = "free-threaded " + kind
    if kind == "CPython" and PYTHONS[0] <= sys.version_info[:2] <= PYTHONS[1]:
        return None
    return (
        f"CTN Workbench needs the usual Python, {oldest} to {newest}, for which torch and Qt are"
        f" built; this is {kind} {'.'.join(map(str, sys.version_info[:2]))}. Install one from"
        " python.org, and run this file with it."
    )


def wrong_system():
    """Return a message if torch and Qt have no wheels for this system, or else None."""
    # The Python's own platform counts, not the computer's: it may run in emulation.
    system = sysconfig.get_platform()
    if system.startswith("macosx"):
        if platform.machine() != "arm64":
            return (
                "Torch is no longer built for Intel Macs, so CTN Workbench cannot run on one. If"
                " this Mac has an Apple chip, use a Python for that, outside Rosetta."
            )
        version = platform.mac_ver()[0]
        if numbers(version) < (OLDEST_MACOS,):
            return f"Torch and Qt need macOS {OLDEST_MACOS} or newer; this is {version}."
    elif system.startswith("win"):
        if system != "win-amd64":
            return (
                f"On Windows, torch is built only for x64, and this Python is for {system}. Use"
                " the 64-bit (x64) Python from python.org; Windows 11 on ARM can emulate it."
            )
    elif system not in OLDEST_GLIBC or sys.maxsize < 2**32:
        return f"Torch and Qt need 64-bit Linux on x86 or ARM, Windows or macOS; this is {system}."
    else:
        library, version = platform.libc_ver()
        if library != "glibc" or numbers(version) < OLDEST_GLIBC[system]:
            needed = ".".join(map(str, OLDEST_GLIBC[system]))
            found = f"glibc {version}" if library == "glibc" else "another C library"
            return f"Qt needs a Linux with glibc {needed} or newer; this one has {found}."
    return None


def foreign_venv():
    """Return a message if .venv was made by another Python, or else None.

    The folder is not replaced unasked, because it may hold a torch that took an hour to fetch.
    """
    settings = VENV / "pyvenv.cfg"
    if not settings.exists():
        return None
    found = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", settings.read_text("utf-8"), re.M)
    same_version = found and numbers(found[1]) == sys.version_info[:2]
    if same_version and identity(PYTHON) == identity(sys.executable):
        return None
    return (
        f"{VENV} was made by another Python ({found[1] if found else 'unknown version'}), or by one"
        " that has since been changed or removed. Run this file with that Python, or delete the"
        " folder to install afresh for this one."
    )


def identity(python):
    """Return a Python's extension suffix and machine type as bytes, or None if it cannot run."""
    try:
        return subprocess.run([python, "-I", "-c", IDENTIFY], capture_output=True).stdout
    except OSError:
        return None


def missing_runtime():
    """Return a message if Windows lacks the Visual C++ runtime, or else None."""
    if sys.platform != "win32":
        return None
    try:
        for name in ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll"):
            ctypes.CDLL(name)
    except OSError:
        return (
            "Torch needs Microsoft's Visual C++ runtime. Install it from"
            " https://aka.ms/vs/17/release/vc_redist.x64.exe and start again."
        )
    return None


def too_deep():
    """Return a message if torch's paths in .venv would be too long for Windows, or else None."""
    excess = len(str(VENV / "Lib" / "site-packages")) + 1 + LONGEST_INSTALLED - MAX_PATH
    if sys.platform != "win32" or excess <= 0 or allows_long_paths():
        return None
    return (
        f"In {ROOT}, some of torch's files would pass Windows's limit on the length of a path by"
        f" {excess} characters. Move this folder to a shorter path, such as C:\\ctn, or turn on"
        " long paths: https://pip.pypa.io/warnings/enable-long-paths"
    )


def allows_long_paths():
    """Return whether Windows's registry has long paths turned on."""
    import winreg

    name = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name) as key:
            return winreg.QueryValueEx(key, "LongPathsEnabled")[0] == 1
    except OSError:
        return False


def numbers(version):
    """Return the numbers in a version string, such as (2, 34) for "2.34"."""
    return tuple(map(int, re.findall(r"\d+", version)))


def script(name):
    """Return the path of the program with this name in .venv."""
    return PYTHON.with_name(name + PYTHON.suffix)


def run(*command, **options):
    """Run a command, and return its exit status.

    Ctrl-C reaches the command too, so this process ignores it and lets the command tidy up.
    """
    with subprocess.Popen(command, **options) as process:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = process.wait()
    signal.signal(signal.SIGINT, handler)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
