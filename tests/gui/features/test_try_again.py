"""Try again, and painting where texture comes from."""

import numpy as np
import pytest

from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.project_file.archive import load_project, save_project


@pytest.fixture
def user(user, photo):
    grain = np.random.default_rng(0).normal(120, 12, (64, 96, 1)).repeat(3, 2)
    user.open(photo("wall.png", Data(grain.astype(np.uint8))))
    user.controller.set_method(Method("tiled", {"effort": "fast"}))
    return user


def paint(user, tool, *pixels, **settings):
    page = user.app.restore
    page.commands.tools[tool].trigger()
    page.tools.configure(**settings)
    user.drag(page.viewer.views[0], *pixels)
    user.settle()


def try_again(user):
    user.click(user.app.restore.steps.damage.repair.again)
    user.settle()
    return user.controller.state.picture().pixels


def test_a_stroke_gets_another_fill_each_time_until_undo(user):
    assert not user.app.restore.commands.try_again.isEnabled()
    given = user.controller.image.picture.pixels
    user.app.restore.tools.set_repairing(True)
    paint(user, "brush", (32, 40), (32, 56), size=14)
    fills = [user.controller.image.picture.pixels, try_again(user), try_again(user)]
    assert len({fill.tobytes() for fill in (given, *fills)}) == 4
    assert all((fill == given)[:22].all() and (fill == given)[42:].all() for fill in fills)
    user.controller.undo()
    np.testing.assert_array_equal(user.controller.image.picture.pixels, fills[1])


def test_a_stroke_cannot_be_tried_again_on_another_picture(user, photo):
    wall, again = user.controller.image, user.app.restore.commands.try_again
    user.open(photo("other.png", wall.picture))
    other = user.controller.image
    user.app.restore.tools.set_repairing(True)
    paint(user, "brush", (32, 40), (32, 56), size=14)
    assert other is not wall and again.isEnabled()
    user.controller.select(wall)
    assert not again.isEnabled()


def test_a_run_is_tried_again_from_the_painted_sources_also_once_applied(user, tmp_path):
    paint(user, "brush", (32, 60), (32, 70), size=14)
    missing, first = user.controller.image.missing, user.run()
    paint(user, "sources", (5, 15), (60, 15), size=30)
    paint(user, "sources", (8, 2), (8, 35), size=16, avoid=True)
    assert user.controller.image.missing is missing
    second = try_again(user)
    assert (second != first.result.pixels).any() and len(user.controller.document.runs) == 2
    assert "seed 1" in user.app.restore.runs.list.item(0).text()

    save_project(tmp_path / "wall.ctnproj", user.controller.document)
    run = load_project(tmp_path / "wall.ctnproj").runs[-1]
    sources, borrowed = run.image.sources, run.result.borrowed
    assert sources.only.flat[borrowed.places + borrowed.shifts].all()
    assert sources.never.any() and not (sources.only & sources.never).any()

    user.controller.apply()
    changed = try_again(user) != second
    assert changed.any() and not (changed & ~missing).any()
    user.app.restore.commands.clear_sources.trigger()
    assert not user.controller.image.sources
    user.controller.undo()
    assert user.controller.image.sources and not user.seen
