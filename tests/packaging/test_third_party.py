import importlib
import re
from importlib.metadata import distribution
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"


@pytest.fixture
def licences(monkeypatch):
    """As on Windows and macOS, where the system has no licence texts to lend."""
    monkeypatch.syspath_prepend(PACKAGING)
    return importlib.import_module("third_party").licences()


def test_the_lgpl_comes_with_the_gpl_that_it_amends(licences):
    for title in ("GNU LESSER GENERAL PUBLIC LICENSE", "GNU GENERAL PUBLIC LICENSE"):
        assert re.search(rf"--- L?GPL-3.txt\s+{title}\s+Version 3", licences)


def test_every_font_has_its_licence(licences):
    fonts = [file.name for file in distribution("qtawesome").files if file.suffix == ".ttf"]
    assert fonts and all(name.partition("-")[0] in licences for name in fonts)
    assert "LICENSE_DEJAVU" in licences
    assert all(f"--- {name}\n" in licences for name in re.findall(r"\((\S+\.txt) below", licences))
