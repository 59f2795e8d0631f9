"""Whatever is pressed in whatever order, nothing breaks and the work can be saved."""

import random
from functools import partial

import numpy as np
import pytest
from PySide6.QtWidgets import QFileDialog

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.project_file.archive import load_project, save_project

# These end the test, leave the app, restyle every widget, or only open a dialog.
LEFT_OUT = (
    "Quit",
    "Show my lessons",
    "Theme",
    "Batch",
    "Pretrain",
    "About",
    "Keyboard",
    "Open sa",
    "Axes",
)
METHODS = [
    Method("gd", {"rank": 2, "iterations": 3}),
    Method("gd", {"rank": 2, "iterations": 1_000_000}),
    Method("ctn", {"rank": 2, "iterations": 2}),
    Method("tr-svd"),
    Method("biharmonic"),
]


def commands(menu):
    for action in menu.actions():
        if action.isSeparator() or action.text().replace("&", "").startswith(LEFT_OUT):
            continue
        yield from commands(action.menu()) if action.menu() else [action]


@pytest.mark.parametrize("seed", range(3))
def test_random_actions(user, photo, tmp_path, qtbot, monkeypatch, caplog, seed):
    app, controller, rng = user.app, user.controller, random.Random(seed)
    for name in ("getOpenFileName", "getSaveFileName", "getOpenFileNames"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    path = photo()
    if seed == 2:  # a stack with two further axes, beside the photograph
        user.open(path)
        np.save(path := tmp_path / "stack.npy", np.random.default_rng(0).random((48, 64, 4, 3)))
    user.open(path)
    controller.set_method(METHODS[0])
    app.shell.layout.ensure_built(app.compare)
    app.compare.setup.methods.tick("gd", "tr-svd", "biharmonic")
    app.compare.setup.steps.setValue(2)
    everything = list(commands(app.window.menuBar()))

    def paint():
        view = app.restore.viewer.views[0]
        if view.isVisible() and controller.image:
            user.drag(view, *((rng.randrange(48), rng.randrange(64)) for _ in range(3)))

    def turn(*_):
        for chooser in (
            (bar.shown, bar.colours) if (bar := app.restore.viewer.slices).isVisible() else ()
        ):
            chooser.activated.emit(rng.randrange(chooser.count()))

    damage = partial(generate_mask, recipe=MaskRecipe(rate=0.2))
    moves = [
        *[lambda: rng.choice(everything).trigger()] * 8,
        paint,
        paint,
        app.shell.run.trigger,
        app.shell.stop.trigger,
        lambda: app.shell.layout.show_page(rng.choice(list(app.shell.layout.pages))),
        lambda: controller.set_method(rng.choice(METHODS)),
        lambda: controller.edit("Damage", damage),
        lambda: app.restore.tools.set_repairing(rng.random() < 0.5),
        lambda: rng.choice([controller.select, turn])(
            *rng.sample(images := controller.document.images, min(1, len(images)))
        ),
        lambda: app.files.open_paths([path]),
        lambda: controller.set_strength(rng.random(), continues=rng.random() < 0.5),
    ]
    for _ in range(250):
        user.answers = rng.choice([[], ["Discard"]])
        rng.choice(moves)()
        qtbot.wait(rng.choice([0, 1, 10]))
    user.answers = []
    user.wait_until(lambda: not controller.edit_queue.busy)  # a run may be waiting behind an edit
    controller.runner.stop()
    user.settle()

    assert "Traceback" not in caplog.text and not any("Unexpected" in text for text in user.seen)
    document = controller.document
    assert all(document.image(run.image.id) for run in document.runs)
    save_project(tmp_path / "all.ctnproj", document)
    assert len(load_project(tmp_path / "all.ctnproj").runs) == len(document.runs)
