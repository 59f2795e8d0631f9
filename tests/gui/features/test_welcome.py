"""The first start: Patch CTN, and the ways on from there."""

import pytest

from ctn_gui.core.task import Method


def test_the_first_run_is_patch_ctn_and_own_photographs_get_the_default(new_app, qtbot, photo):
    app = new_app()
    controller, welcome = app.controller, app.welcome
    assert welcome.isVisible() and not welcome.look_inside.isVisible()
    assert welcome.repair.isVisible()
    height = welcome.height()
    controller.start_run(paused=True)
    qtbot.waitUntil(lambda: controller.live_frame is not None, timeout=120_000)
    controller.runner.stop_and_wait(keep=True)
    qtbot.waitUntil(welcome.look_inside.isVisible)
    assert controller.run.result.method == Method("patch-ctn") and welcome.height() == height
    welcome.look_inside.click()
    assert app.inspect.isVisible() and app.inspect.inspector.choices.view == "weights"
    app.files.open_paths([photo()])
    qtbot.waitUntil(lambda: not controller.edit_queue.busy, timeout=120_000)
    assert controller.document.method == Method() and not welcome.isVisible()


def test_the_users_own_settings_outlast_the_first_start(new_app, qtbot, photo):
    app = new_app()
    controller, panel = app.controller, app.restore.steps.method
    sizes = panel.form.fields["patch_size"].editor
    sizes.setCurrentIndex(sizes.findText("8"))
    app.files.open_paths([photo()])
    qtbot.waitUntil(lambda: not controller.edit_queue.busy, timeout=120_000)
    assert controller.method == Method("patch-ctn", {"patch_size": 8})
    assert app.compare.methods.options["patch-ctn"] == {"patch_size": 8}


def test_a_setting_off_its_default_shows_in_the_form_and_the_runs_label(user):
    panel = user.app.restore.steps.method
    user.controller.set_method(Method("ctn", {"rank": 2, "iterations": 1, "smoothness": 0.1}))
    fields = panel.form.fields.items()
    shown = {name for name, field in fields if field.option.advanced and field.isVisible()}
    assert "smoothness" in shown and shown <= user.controller.method.options.keys()
    user.run()
    assert "smoothness 0.1" in user.app.restore.runs.list.item(0).text()
    user.controller.set_method(Method("ctn"))
    assert not panel.form.fields["smoothness"].isVisible()


def test_best_picture_is_one_click(app):
    panel = app.restore.steps.method
    assert not panel.best.isVisible()
    app.controller.set_method(Method("tctn", {"seed": 3, "rank": 2}))
    panel.best.click()
    options = app.controller.document.method.options
    assert options["shifts"] > 1 and options["rank"] > 2 and options["seed"] == 3


def test_settings_are_named_as_in_the_form(app):
    method = Method("ctn", {"max_iterations": 350, "weights": "/home/me/own.safetensors"})
    assert app.controller.changed_settings(method) == "step limit 350, weights own.safetensors"


@pytest.mark.parametrize("damage", ["generate", "add_noise"])
def test_a_repair_and_an_experiment_each_put_the_others_controls_away(user, photo, damage):
    user.open(photo())
    page, runs = user.app.restore, user.app.shell.layout.docks["Runs"]
    method, heal = page.steps.method, page.commands.tools["heal"]
    effort = method.form.fields["effort"]
    assert not (method.algorithm.isVisible() or effort.isVisible() or runs.isVisible())
    assert heal in page.strip.actions() and method.folded_text.text() == "Tiled tCTN"
    for shown in (True, False):
        user.click(method.disclosure)
        assert effort.isVisible() == shown
    button = getattr(page.steps.damage, damage)
    user.settle()
    assert not button.visibleRegion().isEmpty()
    user.click(button)
    user.wait_until(lambda: not effort.visibleRegion().isEmpty())
    assert not method.algorithm.visibleRegion().isEmpty() and runs.isVisible()
    assert heal not in page.strip.actions()


def test_the_empty_list_of_runs_opens_for_a_run_and_at_the_next_start(user, photo, new_app):
    layout = user.app.shell.layout
    user.open(photo())
    layout.save()
    later = new_app(method=Method())
    assert later.shell.layout.docks["Runs"].isVisible() and layout.docks["Runs"].isHidden()
    user.drag(user.app.restore.viewer.views[0], (11, 11))
    user.run()
    assert layout.docks["Runs"].isVisible()
