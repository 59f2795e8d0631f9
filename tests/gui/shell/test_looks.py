"""Layout, themes, forms and drawing."""

import re
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QColor, QFont
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QMenu,
    QPlainTextEdit,
    QSlider,
    QToolTip,
)

from ctn_gui.core.palette import Ink
from ctn_gui.core.task import Method
from ctn_gui.gui.features import about
from ctn_gui.gui.shell import desktop
from ctn_gui.gui.widgets import theme
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.input_filters import _WheelGuard
from ctn_gui.report.chart_data import Chart, Line


def test_every_algorithm_has_a_whole_form_that_fits(app, qtbot):
    panel, controller = app.restore.steps.method, app.controller
    for name, solver in controller.jobs.engine.solvers.items():
        controller.set_method(Method(name))
        panel.form.disclosure.setChecked(True)
        qtbot.wait(1)
        assert panel.form.values() == solver().values()
        assert not app.restore.steps.scroller.horizontalScrollBar().maximum(), name
        panel.paper.click()
        assert solver(**controller.document.method.options) == solver(**solver.paper_settings)
    assert (
        app.window.minimumSizeHint().width() <= 1280
        and app.window.minimumSizeHint().height() <= 680
    )


def test_a_number_out_of_range_is_not_taken_and_one_just_typed_is(user, qtbot, monkeypatch):
    told = []
    monkeypatch.setattr(QToolTip, "showText", lambda _, text, *__: told.append(text))
    user.controller.set_method(Method("gd", {"iterations": 1}))
    rank = user.app.restore.steps.method.form.fields["rank"].editor
    for text, expected in (("0", 8), ("3", 3)):
        rank.setFocus()
        rank.selectAll()
        qtbot.keyClicks(rank, text)
        user.app.shell.run.trigger()
        user.settle()
        assert user.controller.run.result.rank == rank.value() == expected
    assert len(set(told)) == 1 and "Rank must be a whole number from 1 to" in told[0]


def test_controls_have_names_and_disabled_ones_say_why(app):
    for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QSlider):
        for part in (app.restore.steps, app.restore.viewer, app.shell.toolbar):
            for control in part.findChildren(kind):
                if control.isVisible():
                    assert control.accessibleName() and control.toolTip(), control
                    assert control.focusPolicy() & Qt.FocusPolicy.TabFocus, control
    assert "press Run" in app.restore.steps.save.toolTip()


@pytest.mark.parametrize("focused", [False, True])
def test_the_wheel_over_any_field_of_a_panel_scrolls_the_panel(app, qtbot, focused):
    app.controller.set_method(method := Method("ctn"))
    steps, image = app.restore.steps, app.controller.image
    steps.method.form.disclosure.setChecked(True)
    qtbot.waitUntil(lambda: steps.scroller.verticalScrollBar().maximum() > 0)
    bar, kinds = steps.scroller.verticalScrollBar(), (QAbstractSpinBox, QComboBox, QSlider)
    fields = [each for kind in kinds for each in steps.scroller.findChildren(kind)]
    assert steps.method.algorithm in fields
    for field in filter(lambda each: each.isVisible(), fields):
        if focused:
            field.setFocus()
        steps.scroller.ensureWidgetVisible(field)
        before, place = bar.value(), field.mapTo(app.window, field.rect().center())
        QTest.wheelEvent(app.window.windowHandle(), place, QPoint(0, 120 if before else -120))
        assert bar.value() != before, field.accessibleName()
        assert (app.controller.method, app.controller.image) == (method, image)


def test_every_field_in_the_window_has_its_wheel_guarded(app):
    for title in app.shell.layout.pages:
        app.shell.layout.show_page(title)
    assert app.batch.dialog and app.restore.commands.levels  # which are made at first use
    kinds = QAbstractSpinBox, QComboBox, QSlider
    fields = [each for kind in kinds for each in app.window.findChildren(kind)]
    assert fields and all(each.findChild(_WheelGuard) for each in fields)


# As Qt writes them: on macOS, Ctrl is Command. Ctrl+Alt is AltGr on Windows.
_SYSTEM_KEYS = {
    "darwin": r"Ctrl\+Shift\+[3-6AMQ/]|F11|Ctrl\+([HM`]|Space|Tab)|Ctrl\+Alt\+[8DH=-]|Alt\+.",
    "win32": r"Ctrl\+Shift\+(0|Esc)|Alt\+(F4|Tab|Space)|Ctrl\+Alt\+.*|Meta.*",
    "linux": r"Ctrl\+Shift\+U|Alt\+(F\d+|Tab|Space)|Ctrl\+F\d+|Ctrl\+Alt\+.*|Meta.*",
}


@pytest.mark.parametrize("platform", _SYSTEM_KEYS)
def test_no_shortcut_is_taken_twice_or_by_the_system(new_app, monkeypatch, platform):
    monkeypatch.setattr(desktop, "shortcuts", partial(desktop.shortcuts, platform=platform))
    actions = new_app().window.findChildren(QAction)
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert sorted(keys) == sorted(set(keys)) and len(keys) > 40
    assert not [key for key in keys if re.fullmatch(_SYSTEM_KEYS[platform], key)]


@pytest.mark.parametrize(("points", "scrolls"), [(9, False), (11, False), (18, True)])
def test_no_font_makes_a_page_enlarge_the_window(new_app, qapp, qtbot, request, points, scrolls):
    request.addfinalizer(partial(qapp.setFont, qapp.font()))
    qapp.setFont(QFont(qapp.font().family(), points))
    app = new_app()
    for title in ("Compare", "Compress", "Inspect", "Compress", "Restore"):
        app.shell.layout.show_page(title)
        qtbot.wait(5)
        assert app.window.size().toTuple() == (1280, 720), title
        assert scrolls or app.shell.layout.page.size() == app.window.centralWidget().size(), title


@pytest.mark.parametrize("colours", [theme.LIGHT, theme.DARK])
def test_text_is_legible_in_both_themes(colours):
    def luminance(name):
        values = np.array(QColor(name).getRgbF()[:3])
        linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
        return linear @ (0.2126, 0.7152, 0.0722) + 0.05

    grounds = (colours.window, colours.panel, colours.canvas, colours.hover)
    pairs = [(ink, ground) for ink in (colours.text, colours.muted) for ground in grounds]
    for pair in [*pairs, (colours.on_accent, colours.accent), (colours.text, colours.selection)]:
        darker, lighter = sorted(map(luminance, pair))
        assert lighter / darker >= 4.5, pair  # WCAG's level AA


def test_a_user_with_an_unused_nvidia_card_is_told_once(new_app, monkeypatch):
    monkeypatch.setattr("ctn_gui.tensor.devices.advice", lambda: "Reinstall torch.")
    first, second = new_app(), new_app()
    assert [each.restore.viewer.notice.label.text() for each in (first, second)] == [
        "Reinstall torch.",
        "",
    ]
    assert "Reinstall torch." in about.system_report(second.controller.jobs.engine)


def test_a_deleted_chart_leaves_no_menu_behind(qapp, qtbot):
    def menus():
        return sum(isinstance(each, QMenu) for each in qapp.allWidgets())

    before, view, points = menus(), ChartView(""), np.arange(3.0)
    view.draw(
        Chart(x_label="x", y_label="y", lines=[Line("a", Ink(0), points, points, (points,) * 2)])
    )
    view.deleteLater()
    qtbot.wait(1)
    assert menus() == before


def test_about_names_versions_and_device(app):
    app.help.show_about()
    text = next(
        box for box in app.window.findChildren(QPlainTextEdit) if box.isVisible()
    ).toPlainText()
    assert "torch 2." in text and "CPU, " in text
