"""Build the wheel from the source archive, install it afresh, and try it out."""

import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import smoke
from dependencies import PROJECT, ROOT


def main() -> None:
    """Build the wheel, install it in a temporary environment, and run the smoke test there."""
    subprocess.run([sys.executable, "-m", "build", "--quiet", ROOT], check=True)
    wheel = ROOT / "dist" / f"ctn_workbench-{PROJECT['version']}-py3-none-any.whl"
    _check_complete(wheel)
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
        paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", home]
        subprocess.run([*pip, "install", "--quiet", "--no-deps", wheel], check=True, cwd=home)
        # Borrow the dependencies. A folder added like this does not get its own .pth files
        # read, so the editable install of the checkout stays out of reach.
        Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        smoke.check(Path(paths["scripts"]))


def _check_complete(wheel: Path) -> None:
    """Exit with a message if the wheel lacks any file of ctn_gui/ or resources/."""
    wanted = {
        f"{prefix}{path.relative_to(ROOT).as_posix()}"
        for folder, prefix in (("ctn_gui", ""), ("resources", "ctn_gui/"))
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
    }
    with zipfile.ZipFile(wheel) as archive:
        if lacking := wanted - set(archive.namelist()):
            sys.exit(f"The wheel lacks {', '.join(sorted(lacking))}.")


if __name__ == "__main__":
    main()
