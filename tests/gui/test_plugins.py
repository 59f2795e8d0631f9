"""Methods of other packages, present, broken and gone."""

import shutil
from pathlib import Path

import pytest

from ctn_gui.core.task import Method
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.solvers import registry

EXAMPLE = Path(__file__).parents[2] / "docs" / "example-plugin" / "ctn_sign.py"


@pytest.fixture
def plugged(tmp_path, monkeypatch):
    """The example and a broken plugin. Returns the file that announces them."""
    (info := tmp_path / "site" / "two-1.dist-info").mkdir(parents=True)
    shutil.copy(EXAMPLE, info.parent)
    (info / "METADATA").write_text("Name: two\nVersion: 1\n")
    entries = "[ctn_gui.solvers]\nsign = ctn_sign:SignDescent\nbroken = no_such_module:Solver\n"
    (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(info.parent)
    registry.cache_clear()
    yield info / "entry_points.txt"
    registry.cache_clear()


def choose(chooser, name):
    chooser.set_value(name)
    chooser.activated.emit(chooser.currentIndex())


def test_a_plugin_is_on_every_page_and_a_broken_one_is_named(plugged, user, photo):
    app, controller = user.app, user.controller
    assert "plugin broken" in app.restore.viewer.notice.label.text()
    choose(app.restore.steps.method.algorithm, "sign")
    assert app.restore.steps.method.form.values()["step"] == 0.02
    controller.set_method(Method("sign", {"iterations": 2}))
    assert user.run().result.method.algorithm == "sign"
    assert "plugin" not in app.restore.viewer.notice.label.text()

    app.shell.layout.show_page("Compare")
    app.compare.setup.methods.tick("sign")
    user.click(app.compare.setup.start)
    user.settle()
    assert app.comparisons.runs()["Sign descent, iterations 2"].result.iterations == 2

    user.open(photo(shape=(12, 16)))
    app.shell.layout.show_page("Compress")
    choose(app.compress.controls.algorithm, "sign")
    user.wait_until(lambda: app.compress.save.isEnabled() or app.compress.explorer.error)
    assert app.compress.shown.compressed.made_with["algorithm"] == "sign" and not user.seen


def test_a_project_of_an_absent_plugin_opens_shows_and_is_kept(plugged, user, new_app, tmp_path):
    user.controller.set_method(method := Method("sign", {"iterations": 2, "step": 0.01}))
    pixels = user.run().result.pixels
    save_project(path := tmp_path / "sign.ctnproj", user.controller.document)
    plugged.unlink()
    registry.cache_clear()

    app = new_app(path)
    user.wait_until(lambda: app.controller.run)
    assert "not installed" in app.restore.steps.method.summary.text()
    assert "sign" in app.restore.runs.list.item(0).text()
    assert app.restore.viewer.view("Restored").pane.layers
    app.inspect.inspector.show("cores")
    user.wait_until(lambda: app.inspect.view.is_up_to_date)
    assert not app.inspect.view.figure.absent
    app.compare.adopt.trigger()
    assert app.compare.table.labels() == ["sign (run 1), iterations 2, step 0.01"]
    app.shell.layout.show_page("Restore")
    app.shell.run.trigger()
    user.wait_until(lambda: user.seen)
    assert "no algorithm 'sign'" in user.seen[0]

    user.will_pick(again := tmp_path / "again.ctnproj")
    app.files.projects.save(ask_where=True)
    user.wait_until(again.exists)
    kept = load_project(again)
    assert kept.method == method and (kept.runs[0].result.pixels == pixels).all()
