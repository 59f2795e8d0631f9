import importlib.util
import io
import os
import platform
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


@pytest.fixture
def launch(tmp_path):
    """The launcher on a scratch .venv, with the commands that it runs only written down."""
    spec = importlib.util.spec_from_file_location("launch", ROOT / "packaging" / "launch.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.VENV, module.PYTHON = tmp_path, tmp_path / "python"
    module.CONSTRAINTS = tmp_path / "constraints.txt"
    for name in ("python", "pip", "constraints.txt"):
        (tmp_path / name).touch()
    module.real_run, module.commands, module.failing = module.run, [], "nothing"

    real_names_in = module.names_in

    def run(*command, **_):
        module.commands.append(" ".join([Path(command[0]).name, *map(str, command[1:])]))
        return int(module.failing in module.commands[-1])

    module.run, module.lacking, module.cuda = run, [], None
    module.names_in = lambda name: (
        real_names_in(name)
        | {"missing_packages": lambda: list(module.lacking), "suitable_cuda": lambda: module.cuda}
    )
    return module


def installs(launch):
    return [command.split()[-1] for command in launch.commands if "pip install" in command]


def test_pip_runs_only_when_something_is_missing_or_has_changed(launch):
    for arguments in (["test"], ["test", "-k", "x"], [], ["ctn", "--help"]):
        assert launch.main(arguments) == 0
    assert installs(launch) == [".[video,select,test]"]
    assert "python -m pytest -k x" in launch.commands and launch.commands[-1] == "ctn --help"
    launch.CONSTRAINTS.write_text("torch==99")
    launch.main([])
    assert installs(launch) == [".[video,select,test]", ".[video,select]"]


def test_a_failed_install_is_tried_again(launch):
    launch.failing = "pip install"
    for _ in range(2):
        with pytest.raises(SystemExit, match="Installing failed"):
            launch.main([])
    assert installs(launch) == [".[video,select]", ".[video,select]"]


def test_any_failing_check_fails_lint_and_all_are_run(launch):
    launch.failing = "ruff check"
    assert launch.main(["lint"]) == 1 and launch.commands[-1] == "lint-imports"


def test_the_exit_status_is_passed_on(launch):
    assert launch.real_run(sys.executable, "-c", "raise SystemExit(3)") == 3


def test_every_dependency_has_a_tested_version_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "packaging" / "constraints.txt").read_text().splitlines()[1:]
    pins = dict(line.split("==") for line in lines)
    for needed in map(Requirement, project["dependencies"]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"{needed}: run packaging/dependencies.py"


def pretend(launch, python=(3, 12), system="linux-x86_64", version="2.36", **more):
    """Give the launcher its own `sys`, `sysconfig` and `platform`."""
    launch.sys = SimpleNamespace(
        **vars(sys) | {"version_info": python, "platform": "win32" if "win" in system else "linux"}
    )
    launch.sysconfig = SimpleNamespace(get_platform=lambda: system, get_config_var=more.get)
    launch.platform = SimpleNamespace(
        python_implementation=lambda: more.get("kind", "CPython"),
        machine=lambda: more.get("machine", "arm64"),
        mac_ver=lambda: (version,),
        libc_ver=lambda: (more.get("libc", "glibc"), version),
    )
    launch.ctypes = SimpleNamespace(CDLL=more.get("load", str))
    launch.allows_long_paths = lambda: more.get("long_paths", True)


def no_library(name):
    raise FileNotFoundError(name)


MAC = "macosx-10.13-universal2"


@pytest.mark.parametrize(
    ("computer", "message"),
    [
        ({"python": (3, 10)}, "3.11 to 3.14"),
        ({"python": (3, 15)}, "this is CPython 3.15"),
        ({"Py_GIL_DISABLED": 1}, "free-threaded"),
        ({"kind": "PyPy"}, "PyPy"),
        ({"system": MAC, "version": "15.1", "machine": "x86_64"}, "Intel Macs"),
        ({"system": MAC, "version": "13.6"}, "macOS 14"),
        ({"system": "win-arm64"}, "only for x64"),
        ({"system": "win32"}, "only for x64"),
        ({"system": "win-amd64", "load": no_library}, "vc_redist.x64.exe"),
        ({"version": "2.31"}, "glibc 2.34"),
        ({"system": "linux-aarch64"}, "glibc 2.39"),
        ({"libc": "", "version": ""}, "another C library"),
        ({"system": "linux-armv7l"}, "64-bit"),
    ],
)
def test_a_system_without_wheels_is_told_before_anything_is_installed(launch, computer, message):
    pretend(launch, **computer)
    with pytest.raises(SystemExit, match=message):
        launch.main([])
    assert not launch.commands


@pytest.mark.parametrize(
    "computer",
    [
        {"python": (3, 14), "version": "2.34"},
        {"system": "linux-aarch64", "version": "2.39"},
        {"system": MAC, "version": "14.0"},
        {"system": MAC, "version": "26"},
        {"system": "win-amd64"},
    ],
)
def test_a_system_with_wheels_installs(launch, computer):
    pretend(launch, **computer)
    assert launch.main([]) == 0 and installs(launch) == [".[video,select]"]


def pretend_debian(launch, user, programs=("apt-get",), answer=None):
    """Lack two libraries. With an `answer`, there is a terminal in which it is typed."""
    pretend(launch)
    launch.lacking = ["libegl1", "libxcb-cursor0"]
    launch.os = SimpleNamespace(**vars(os) | {"geteuid": lambda: user})
    launch.shutil = SimpleNamespace(which=lambda name: name in programs)
    launch.sys.stdin = None if answer is None else Terminal(answer)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("task", [[], ["test"]])
@pytest.mark.parametrize(
    ("user", "programs", "answer", "start"),
    [
        (0, ["apt-get"], None, "sh -c"),
        (1000, ["apt-get", "sudo"], None, "sudo -n sh -c"),
        (1000, ["apt-get", "sudo", "su"], "\n", "sudo sh -c"),
        (1000, ["apt-get", "su"], "y\n", "su - root -c"),
    ],
)
def test_missing_libraries_are_installed_first(launch, capsys, task, user, programs, answer, start):
    pretend_debian(launch, user, programs, answer)
    assert launch.main(task) == 0 and len(installs(launch)) == 1
    first = launch.commands[0]
    assert first.startswith(start) and first.endswith("recommends libegl1 libxcb-cursor0")
    assert ("[Y/n]" in capsys.readouterr().err) == (answer is not None)


@pytest.mark.parametrize(
    ("task", "programs", "answer"),
    [
        ([], ["apt-get", "sudo"], "n\n"),
        ([], ["apt-get", "sudo"], ""),
        ([], ["apt-get", "su"], None),
        ([], ["sudo"], "y\n"),
        (["ctn"], ["apt-get", "sudo"], "y\n"),
    ],
)
def test_no_library_is_installed_without_consent_means_or_need(launch, task, programs, answer):
    pretend_debian(launch, 1000, programs, answer)
    assert launch.main(task) == 0 and not any("apt-get" in each for each in launch.commands)


def test_debians_venv_package_is_installed_too(launch):
    pretend_debian(launch, 0)
    launch.importlib = SimpleNamespace(util=SimpleNamespace(find_spec=lambda name: None))
    launch.PYTHON.unlink()
    launch.main(["ctn"])
    assert launch.commands[0].endswith("recommends python3.12-venv")


@pytest.mark.parametrize("module", ["gui/system_libraries.py", "tensor/nvidia.py"])
def test_what_the_launcher_borrows_needs_no_installed_package(module):
    command = [sys.executable, "-I", "-S", ROOT / "ctn_gui" / module]
    assert subprocess.run(command).returncode == 0


def test_windows_gets_torch_for_its_card_unless_it_has_a_torch(launch, monkeypatch):
    monkeypatch.delenv("CTN_NO_GPU", raising=False)
    pretend(launch, system="win-amd64")
    launch.cuda, launch.failing = "12.6", "cu126"
    launch.CONSTRAINTS.write_text("# Pins\ntorch==2.13.0\n")
    assert launch.main([]) == 0 and "--no-deps torch==2.13.0+cu126 " in launch.commands[0]
    assert installs(launch) == ["https://download.pytorch.org/whl/cu126", ".[video,select]"]
    (launch.VENV / "Lib/site-packages/torch-2.13.0+cpu.dist-info").mkdir(parents=True)
    launch.main(["test"])
    assert installs(launch)[2:] == [".[video,select,test]"]


def test_the_systems_were_read_from_the_wheels_of_these_pins():
    pins = (ROOT / "packaging" / "constraints.txt").read_text().split()
    assert {"torch==2.13.0", "pyside6-essentials==6.12.1"} <= set(pins), "see docs/install.md"


def test_windows_paths_that_would_be_too_long_are_refused(launch):
    pretend(launch, system="win-amd64", long_paths=False)
    launch.VENV = Path("x" * 61, ".venv")
    assert launch.too_deep() is None
    launch.VENV = Path("x" * 62, ".venv")
    with pytest.raises(SystemExit, match="shorter path"):
        launch.main([])
    assert not launch.commands
    assert max(len(str(file)) for file in distribution("torch").files) <= launch.LONGEST_INSTALLED


def test_a_venv_is_reused_only_by_its_own_python(launch, tmp_path):
    launch.VENV = tmp_path / "real"
    venv.create(launch.VENV, symlinks=os.name != "nt")
    launch.PYTHON = launch.VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    assert launch.foreign_venv() is None
    settings = launch.VENV / "pyvenv.cfg"
    original = settings.read_text("utf-8")
    settings.write_text(original.replace(platform.python_version(), "3.9.1"), "utf-8")
    with pytest.raises(SystemExit, match=r"another Python \(3.9\)"):
        launch.main([])
    settings.write_text(original, "utf-8")
    launch.PYTHON.unlink()
    with pytest.raises(SystemExit, match="removed"):
        launch.main([])
    assert not launch.commands
