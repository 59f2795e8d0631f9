import csv
import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QListView,
    QSlider,
    QTreeWidget,
)

from ctn_gui.cli import main
from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.geometry.box import WHOLE
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.model.document import Document
from ctn_gui.document.samples.catalogue import sample
from ctn_gui.engine.study.sweep import variants
from ctn_gui.gui.viewer.cache import error_colours
from ctn_gui.report.comparison import EntryState

ENDLESS = Method("gd", {"rank": 2, "iterations": 1_000_000})


@pytest.fixture
def page(app):
    app.shell.layout.show_page("Compare")
    page = app.compare
    page.setup.steps.setValue(3)
    page.setup.methods.tick("gd")
    return page


def compare(user, page):
    user.click(page.setup.start)
    user.wait_until(lambda: not user.app.comparisons.running)
    user.settle()
    return user.app.comparisons.comparison().entries


def sweep(page, name, values=None):
    page.setup.sweep.set_value(name)
    if values:
        page.setup.values.setText(values)


def start(user, **methods):
    user.app.comparisons.start([user.controller.image], variants(methods, {}))


def copied_scores(capsys):
    words = shlex.split(QApplication.clipboard().text(), posix=sys.platform != "win32")
    assert main([*(word.strip('"') for word in words[1:]), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["runs"][0]


def test_methods_race_on_one_damage_and_a_refusal_stops_nothing(
    user, page, qtbot, tmp_path, monkeypatch, capsys
):
    page.setup.methods.tick("gd", "tctn", "tr-svd", "biharmonic")
    page.setup.seed.setValue(4)
    ring, network, declined, baseline = compare(user, page)
    runs = user.app.comparisons.runs()
    gd = runs["GD, iterations 3"]
    assert declined.state is EntryState.FAILED and "needs every value" in declined.note
    assert not user.seen and list(runs) == ["GD, iterations 3", "tCTN, iterations 3", "Biharmonic"]
    assert all(run.image is user.controller.image for run in runs.values())
    assert {run.result.method.options["seed"] for run in runs.values()} == {4}
    assert ring.figures["ratio"] == 256 * 256 * 3 / gd.result.parameters
    assert [line.label for line in page.chart.view.shown.lines] == list(runs)

    header = page.table.header()
    psnr = QPoint(header.sectionViewportPosition(2) + 20, 8)
    qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=psnr)
    ranked = sorted((ring, network, baseline), key=lambda entry: -entry.figures["psnr"])
    assert page.table.labels() == [*(entry.label for entry in ranked), "TR-SVD"]
    qtbot.keyClicks(page.table, "S")
    assert page.table.labels() == [*(entry.label for entry in ranked[::-1]), "TR-SVD"]

    views = page.grid.views
    qtbot.keyClick(views[2], Qt.Key.Key_Plus)
    assert not page.grid.camera.fitted and len({view.zoom for view in views}) == 1
    user.click(page.grid.modes.buttons["error"])
    truth = user.controller.image.picture.pixels.astype(float)
    levels = np.abs(gd.result.pixels - truth).mean(2) * 255 / 64
    expected = error_colours()[levels.clip(0, 255).astype(int)]
    assert np.abs(views[2].pane.layers[0].sample(WHOLE).astype(int) - expected).max() <= 5

    for action, name in zip(
        page.export_menu.actions(), ("a.html", "a.csv", "a.tex", "a.svg"), strict=False
    ):
        user.will_pick(tmp_path / name)
        action.trigger()
        user.settle()
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert float(next(csv.DictReader(file))["psnr"]) == gd.result.scores.psnr
    assert (tmp_path / "a.html").read_text("utf-8").count('<button class="frame">') == 5
    assert (
        rf"GD, iterations 3 & 8 & {ring.figures['psnr']:.2f} &" in (tmp_path / "a.tex").read_text()
    )
    assert "<svg" in (tmp_path / "a.svg").read_text("utf-8")

    user.click(views[3])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    user.answers.append("Choose a folder…")
    page.copy_command.trigger()
    user.wait_until(lambda: "Copied" in page.notice.label.text())
    assert copied_scores(capsys)["psnr"] == network.figures["psnr"]


def test_all_the_selected_pictures_are_compared_and_averaged(
    user, page, photo, tmp_path, monkeypatch
):
    controller, first = user.controller, user.controller.image
    twin = generate_mask(replace(sample("Cat"), name=first.name), MaskRecipe(rate=0.5))
    controller.add_images(twin)
    page.setup.every_picture.click()
    page.setup.methods.tick("gd", "tr-svd")
    page.setup.repeats.setValue(2)
    entries = compare(user, page)
    assert [entry.image for entry in entries[:4:2]] == [first.name, f"{first.name} (2)"]
    slots = user.app.comparisons.slots
    runs = [run for slot in slots if (run := user.app.comparisons.run_of(slot))]
    assert [run.image.id for run in runs] == [twin.id, first.id] * 2
    assert len(entries) == 8 and len(controller.selection) == 2
    chart = page.chart.view.shown
    (line,) = chart.lines
    assert line.dots[1] == pytest.approx(np.mean([run.result.scores.psnr for run in runs]))
    assert line.band and "2 pictures and 2 seeds" in chart.note
    assert page.means.labels() == ["GD, iterations 3"]

    assert page.means.isVisible() and not page.table.isVisible()
    page.means.select(0)
    assert controller.run is runs[0]
    user.click(page.rows.buttons["runs"])
    assert page.table.isVisible() and not page.means.isVisible()
    page.table.select(2)
    assert controller.run is runs[1] and len(page.grid.views) == 2 + 4
    user.click(page.grid.views[4])  # that picture's GD with the second seed
    assert page.table.selected == 6 and controller.run is runs[3]

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    (tmp_path / "comparison").mkdir()
    page.exports.save_folder()
    user.wait_until(lambda: "Saved" in page.notice.label.text())
    written = {path.name for path in (tmp_path / "comparison-2").iterdir()}
    assert {"comparison.tex", "psnr-by-step.pdf", "loss-by-step.svg"} <= written

    user.open(photo())
    user.app.shell.layout.show_page("Compare")
    page.setup.every_picture.click()
    assert len(compare(user, page)) == 8 and "only one kind" in user.seen.pop()


def test_a_sweep_damages_copies_and_plots_score_against_setting(user, page):
    image = user.controller.image
    sweep(page, "missing", "90%, 0.3")
    entries = compare(user, page)
    shares = [run.image.missing_share for run in user.app.comparisons.runs().values()]
    assert shares == pytest.approx([0.9, 0.3], abs=1e-4) and user.controller.image is image
    (line,) = page.chart.view.shown.lines
    assert list(line.x) == [0.3, 0.9]
    assert list(line.y) == [entry.figures["psnr"] for entry in entries[::-1]]

    for name, values, cause in (
        ("rank", "2, many", "Rank must be"),
        ("projection", "16, 32", "none of the chosen methods"),
    ):
        sweep(page, name, values)
        assert len(compare(user, page)) == 2 and cause in user.seen.pop()


def test_a_methods_own_settings_are_used(user, page, qtbot):
    methods = page.setup.methods
    methods.setCurrentIndex(methods.items["gd"].index())
    methods.edit_current()
    dialog = methods.findChild(QDialog)
    dialog.form.fields["format"].set_value("cp")
    dialog.accept()
    page.setup.rank.setValue(5)
    (entry,) = compare(user, page)
    assert entry.variant.method == Method("gd", {"format": "cp", "rank": 5, "iterations": 3})


def test_stop_keeps_the_run_in_hand_and_leaves_out_the_rest(user, page):
    start(user, A=ENDLESS, B=ENDLESS)
    user.wait_until(lambda: page.chart.view.shown.lines and page.grid.views[2].pane.layers)
    first, second = compare(user, page)
    assert (first.state, second.state) == (EntryState.STOPPED, EntryState.SKIPPED)
    assert len(user.controller.document.runs) == 1

    user.controller.open_scratch(Document(images=(sample("Cat"),)))
    assert not user.app.comparisons.slots
    start(user, Lesson=ENDLESS, Next=ENDLESS)
    user.wait_until(lambda: user.controller.live_frame)
    user.controller.close_scratch()
    assert not user.app.comparisons.running and [row[0] for row in page.table.labels()] == [
        "A",
        "B",
    ]
    start(user, C=ENDLESS, D=ENDLESS)  # left running when the window closes


def test_a_repair_shows_held_out_error_and_no_psnr(user, page, photo, app):
    user.open(photo())
    app.shell.layout.show_page("Compare")
    assert not compare(user, page) and "nothing to restore" in user.seen.pop()
    user.controller.edit("Mark", lambda image: generate_mask(image, MaskRecipe(rate=0.1)))
    (entry,) = compare(user, page)
    held_out = user.app.comparisons.runs()["GD, iterations 3"].result.held_out
    assert entry.figures["held_out"] == pytest.approx(255 * held_out**0.5)
    headings = [page.table.headerItem().text(i) for i in range(page.table.columnCount())]
    assert "Held-out error" in headings and not any("PSNR" in text for text in headings)
    assert page.chart.view.shown.y_label == "Held-out error"
    assert not any(
        dock.isVisible()
        for dock in app.shell.layout.docks.values()
        if dock.objectName() == "Curves"
    )

    sweep(page, "noise")
    compare(user, page)
    assert "clean picture" in user.seen.pop()
    page.adopt.trigger()
    assert page.table.labels() == ["GD (run 1), iterations 3"]
    app.restore.commands.delete_run.trigger()
    assert not page.table.labels()


def test_a_sweep_of_gamma_pretrains_and_its_command_keeps_the_weights(
    user, page, photo, tmp_path, monkeypatch, capsys
):
    page.setup.methods.tick("tctn")
    page.setup.rank.setValue(2)
    sweep(page, "gamma", "1")
    assert not compare(user, page) and "choose a folder" in user.seen.pop()
    page.setup.folder.line.setText(str(photo("train/other.png").parent))
    page.setup.training_steps.set_value(1)
    (entry,) = compare(user, page)
    assert (
        entry.label == "tCTN, γ 1, rank 2, iterations 3"
        and "gamma-1" in entry.variant.method.options["weights"]
    )

    page.table.select(0)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    user.answers.append("Choose a folder…")
    page.copy_command.trigger()
    user.wait_until(lambda: "Copied" in page.notice.label.text())
    assert "picture and weights" in user.seen[0]
    assert str(user.app.comparisons.workspace) not in QApplication.clipboard().text()
    assert copied_scores(capsys)["psnr"] == entry.figures["psnr"]


def test_typing_in_the_list_finds_a_method_and_leaves_the_mask_alone(user, page):
    image, methods = user.controller.image, page.setup.methods
    methods.setFocus()
    QTest.keyClick(user.app.window.windowHandle(), Qt.Key.Key_G)
    assert methods.currentIndex() == methods.items["gd"].index() and user.controller.image is image


@pytest.mark.parametrize("title", ["Compare", "Compress"])
def test_the_page_fits_and_its_controls_are_named_and_reached_by_tab(app, page, qtbot, title):
    sweep(page, "gamma")
    app.shell.layout.show_page(title)
    qtbot.wait(1)
    shown = app.shell.layout.page
    assert app.window.size().toTuple() == (1280, 720)
    for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QSlider, QListView, QTreeWidget):
        for control in filter(kind.isVisible, shown.findChildren(kind)):
            assert control.accessibleName() and control.toolTip(), control
            by_arrows = kind is QAbstractButton and control.group()
            assert by_arrows or control.focusPolicy() & Qt.FocusPolicy.TabFocus, control


def test_closing_asks_while_a_comparison_prepares_its_first_run(user, page):
    start(user, GD=Method("gd", {"iterations": 1}))
    assert user.controller.runner.request is None and not user.app.window.close()
    assert "run is in progress" in user.seen[0]


def test_a_rank_can_be_typed_after_a_click_among_the_words(page):
    box = page.setup.rank
    box.setValue(0)
    QTest.mouseClick(box.lineEdit(), Qt.MouseButton.LeftButton, pos=QPoint(20, 5))
    QTest.keyClicks(box, "12")
    assert box.value() == 12
