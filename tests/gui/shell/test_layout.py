"""Other pages and lessons give the user's docks back, without rebuilding them."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ctn_gui.core.task import Method
from ctn_gui.gui.viewer.picture_chooser import PictureChooser
from ctn_gui.gui.viewer.slice_bar import SliceBar


def geometries(app, qtbot):
    qtbot.wait(5)
    docks = app.shell.layout.docks.items()
    return {title: dock.geometry() for title, dock in docks if not dock.visibleRegion().isEmpty()}


@pytest.mark.parametrize("on_stack", [False, True])
def test_the_docks_come_back_as_the_user_left_them(user, qtbot, monkeypatch, tmp_path, on_stack):
    app, window, layout = user.app, user.app.window, user.app.shell.layout
    monkeypatch.setattr(window, "restoreState", lambda *_: pytest.fail("The docks were rebuilt."))
    if on_stack:
        np.save(path := tmp_path / "stack.npy", np.zeros((8, 8, 5)))
        user.open(path)
    else:
        user.controller.start_run(Method("gd", {"rank": 2}), paused=True)
    layout.reset()
    first, docks = geometries(app, qtbot), layout.docks
    window.tabifyDockWidget(docks["Images"], docks["Runs"])
    qtbot.wait(5)
    docks["Images"].raise_()
    docks["Weights"].raise_()
    docks["Curves"].close()
    window.resizeDocks([docks["Settings"], docks["Images"]], [380, 260], Qt.Orientation.Horizontal)
    own = geometries(app, qtbot)
    assert own.keys() == {"Images", "Weights", "Settings"}
    for folded in (False, True):
        layout.set_folded(folded)
        for title in ("Inspect", "Compare", "Compress", "Restore", "Inspect", "Restore"):
            layout.show_page(title)
        layout.show_guide("Restore", ("Curves", "Runs"))
        assert geometries(app, qtbot).keys() == {"Curves", "Runs"}
        layout.show_guide("Restore", None)
        assert layout.folded == folded
        layout.set_folded(False)
        assert geometries(app, qtbot) == own
    docks["Settings"].setFloating(True)
    layout.show_page("Compare")
    layout.reset()
    assert geometries(app, qtbot) == first


def test_the_focus_of_a_dock_that_is_hidden_goes_to_the_new_page(app, qtbot):
    qtbot.waitUntil(app.window.isActiveWindow)
    app.shell.layout.show_page("Inspect")
    app.restore.steps.method.form.fields["device"].setFocus()
    qtbot.mouseClick(app.shell.toolbar.pages.buttons["Compare"], Qt.MouseButton.LeftButton)
    assert app.window.focusWidget() is app.compare


@pytest.mark.parametrize("title", ["Compare", "Compress"])
def test_a_page_is_built_at_first_use_and_shows_what_is_open(user, tmp_path, qtbot, title):
    np.save(tmp_path / "cube.npy", np.random.default_rng(0).random((12, 16, 5)))
    user.open(tmp_path / "cube.npy")
    page = user.app.shell.layout.pages[title]
    assert not page.built
    user.app.shell.layout.show_page(title)
    assert page.findChild(PictureChooser).currentText() == "cube.npy"
    assert page.findChild(SliceBar).isVisible()
    page.setFocus()
    qtbot.keyClick(page, Qt.Key.Key_Tab)
    assert user.app.window.focusWidget() in page.findChildren(QWidget)


@pytest.mark.parametrize("title", ["Compare", "Compress"])
def test_a_banner_moves_no_picture(app, qtbot, title):
    app.shell.layout.show_page(title)
    page = app.shell.layout.page
    view = page.grid.views[0] if title == "Compare" else page.result
    if title == "Compress":  # its first result would replace the banner
        qtbot.waitUntil(lambda: page.save.isEnabled() and not page.explorer.job, timeout=30_000)
    qtbot.wait(1)
    before = view.mapTo(page, view.pos()), view.size()
    page.notice.show_text("A long sentence. " * 20)
    qtbot.wait(1)
    assert page.notice.isVisible() and (view.mapTo(page, view.pos()), view.size()) == before
