"""Drawing guide lines in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from ctn_gui.core.data.data import Data
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.core.task import Method
from ctn_gui.document.edits.geometry import crop, resize_to_paper
from ctn_gui.document.edits.guides import add_guide
from ctn_gui.document.edits.masks import clear_sources
from ctn_gui.document.model.document import Image
from ctn_gui.document.project_file.archive import load_project, save_project
from ctn_gui.gui.viewer.pointer import PointerState
from ctn_gui.report.command import RunCommand


@pytest.fixture
def user(user, photo):
    wall = np.random.default_rng(0).normal(90, 6, (64, 96, 1)).repeat(3, 2)
    wall[30:34] += 100
    user.open(photo("rail.png", Data(wall.astype(np.uint8))))
    user.controller.set_method(Method("tiled", {"effort": "fast"}))
    return user


def draw(user, tool, *pixels, **keys):
    tools, points = user.app.restore.tools, [QPointF(x + 0.5, y + 0.5) for y, x in pixels]
    user.app.restore.commands.tools[tool].trigger()
    tools.press(points[0], PointerState(**keys))
    for point in points[1:]:
        tools.drag(point)
    tools.release(points[-1])
    user.settle()
    return user.controller.image.sources.guides


def test_lines_are_drawn_lengthened_stored_and_removed(user, tmp_path):
    free = ((5, 5), (9, 20), (5, 40))
    assert draw(user, "guide", *free) == (free,)
    assert draw(user, "guide", (50, 5), (40, 20), (52, 40), shift=True)[1] == ((50, 5), (52, 40))
    guides = draw(user, "guide", (40, 80), shift=True)
    assert guides == (free, ((50, 5), (52, 40), (40, 80)))
    assert user.app.restore.viewer.views[0].pane.guides == guides
    save_project(tmp_path / "rail.ctnproj", user.controller.document)
    assert load_project(tmp_path / "rail.ctnproj").images[0].sources.guides == guides

    assert draw(user, "guide", (28, 20), alt=True) == guides
    assert draw(user, "guide", (53, 20), alt=True) == (free,)
    user.app.restore.commands.clear_guides.trigger()
    assert not user.controller.image.sources
    user.controller.undo()
    assert user.controller.image.sources.guides == (free,) and not user.seen


def test_a_line_across_a_run_runs_it_again(user, tmp_path):
    draw(user, "box", (10, 28), (54, 68))
    first = user.run()
    guides = draw(user, "guide", (32, 10), (31, 86))
    second = user.controller.state.unapplied_run
    assert second is not first and second.image.sources.guides == guides
    command = RunCommand(second, user.controller.document)
    command.save(tmp_path)
    assert "--guide=32,10,31,86" in command.words()
    assert second.result.pixels[31:33, 28:69].min() > 160
    user.controller.undo()
    assert user.controller.state.unapplied_run is first


def test_a_line_across_a_stroke_repairs_it_again_in_one_step_unless_it_was_undone(user):
    user.app.restore.tools.set_repairing(True)
    draw(user, "box", (10, 28), (54, 68))
    first = user.controller.image.picture.pixels
    draw(user, "guide", (32, 10), (31, 86))
    second = user.controller.image.picture.pixels
    assert second[31:33, 28:69].min() > 160 and (second != first).any()
    user.controller.undo()
    assert user.controller.image.picture.pixels is first and not user.controller.image.sources
    user.controller.undo()
    assert draw(user, "guide", (32, 10), (31, 86))
    np.testing.assert_array_equal(
        user.controller.image.picture.pixels, user.controller.image.original
    )


def test_lines_follow_a_crop_a_turn_and_a_resize():
    pixels = np.zeros((64, 128, 1), np.uint8)
    pixels[18:23, 58:63] = pixels[38:43, 78:83] = 255
    image = add_guide(Image.opened("dots", Data(pixels)), ((20, 60), (40, 80)))
    image = clear_sources(add_guide(image, ((1, 1), (1, 9))))
    turned = crop(image, CropFrame.quarter_turn(image.shape, clockwise=True))
    cropped = crop(image, CropFrame(70, 32, 44, 40, 12))
    for changed in (turned, cropped, resize_to_paper(image)):
        middle = np.argwhere(changed.picture.pixels[..., 0] > 127).mean(0)
        np.testing.assert_allclose(np.mean(changed.sources.guides[0], 0), middle, atol=0.3)
    assert len(cropped.sources.guides) == 1 and len(turned.sources.guides) == 2
