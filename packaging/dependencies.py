"""What the application needs, as installed.

python packaging/dependencies.py            rewrite constraints.txt
python packaging/dependencies.py --lowest   print the lowest versions that pyproject.toml allows
"""

import sys
import tomllib
from collections.abc import Iterable
from importlib.metadata import Distribution, distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
FEATURES = "video", "select"  # the extras that the launcher installs, and the bundle lacks


def required_distributions(
    requirements: Iterable[str] = PROJECT["dependencies"],
) -> dict[str, Distribution]:
    """Return the installed distributions of these requirements and all theirs, by name."""
    found = {}
    seen = set()
    waiting = [(line, "") for line in requirements]
    while waiting:
        line, asked_extra = waiting.pop()
        requirement = Requirement(line)
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_extra}):
            continue
        name = canonicalize_name(requirement.name)
        found[name] = distribution(name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [(each, extra) for each in found[name].requires or ()]
    return dict(sorted(found.items()))


def write_constraints() -> None:
    """Write constraints.txt, which pins every needed package to its installed version."""
    extras = PROJECT["optional-dependencies"]
    tested = (line for name in (*FEATURES, "test", "lint", "build") for line in extras[name])
    needed = required_distributions([*PROJECT["dependencies"], *tested])
    # Without its local part (+cpu), a version also admits the GPU builds of torch.
    pins = [f"{name}=={each.version.partition('+')[0]}\n" for name, each in needed.items()]
    heading = "# The tested versions. `python packaging/dependencies.py` writes this file.\n"
    (ROOT / "packaging" / "constraints.txt").write_text(heading + "".join(pins))


def lowest() -> list[str]:
    """Return the app's requirements, each pinned to its lower bound."""
    pins = []
    features = (line for name in FEATURES for line in PROJECT["optional-dependencies"][name])
    for line in (*PROJECT["dependencies"], *features):
        requirement = Requirement(line)
        (bound,) = (each.version for each in requirement.specifier if each.operator == ">=")
        if requirement.marker is None or requirement.marker.evaluate():
            pins.append(f"{requirement.name}=={bound}")
    return pins


if __name__ == "__main__":
    if sys.argv[1:] == ["--lowest"]:
        print(*lowest(), sep="\n")
    else:
        write_constraints()
