"""The first start: the paper's CTN, and the ways on from there."""

from ctn_gui.core.task import Method


def test_the_first_run_is_ctn_and_own_photographs_get_the_default(new_app, qtbot, photo):
    app = new_app()
    controller, welcome = app.controller, app.welcome
    assert welcome.isVisible() and not welcome.look.isVisible()
    height = welcome.height()
    controller.start_run(paused=True)
    qtbot.waitUntil(lambda: controller.live is not None, timeout=120_000)
    controller.runner.halt(keep=True)
    qtbot.waitUntil(welcome.look.isVisible)
    assert controller.run.result.method.algorithm == "ctn" and welcome.height() == height
    welcome.look.click()
    assert app.inspect.isVisible() and app.inspect.inspector.choices.view == "network"
    app.files.open_paths([photo()])
    qtbot.waitUntil(lambda: not controller.lane.busy, timeout=120_000)
    assert controller.document.method == Method() and not welcome.isVisible()


def test_best_picture_is_one_click(app):
    panel = app.restore.steps.method
    assert not panel.best.isVisible()
    app.controller.set_method(Method("tctn", {"seed": 3, "rank": 2}))
    panel.best.click()
    options = app.controller.document.method.options
    assert options["shifts"] > 1 and options["rank"] > 2 and options["seed"] == 3
