import importlib.util
import sys
import tomllib
from pathlib import Path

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

    def run(*command, **_):
        module.commands.append(" ".join([Path(command[0]).name, *map(str, command[1:])]))
        return int(module.failing in module.commands[-1])

    module.run = run
    return module


def installs(launch):
    return [command.split()[-1] for command in launch.commands if "pip install" in command]


def test_pip_runs_only_when_something_is_missing_or_has_changed(launch):
    for arguments in (["test"], ["test", "-k", "x"], [], ["ctn", "--help"]):
        assert launch.main(arguments) == 0
    assert installs(launch) == [".[test]"]
    assert "python -m pytest -k x" in launch.commands and launch.commands[-1] == "ctn --help"
    launch.CONSTRAINTS.write_text("torch==99")
    launch.main([])
    assert installs(launch) == [".[test]", "."]


def test_a_failed_install_is_tried_again(launch):
    launch.failing = "pip install"
    for _ in range(2):
        with pytest.raises(SystemExit, match="Installing failed"):
            launch.main([])
    assert installs(launch) == [".", "."]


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
