"""Restore automatically, and what happens when Auto finds no noise."""

import numpy as np

from ctn_gui.core.data.data import Data


def test_dust_and_noise_go_in_one_undo_step_and_the_mask_stays(user, photo):
    pixels = np.random.default_rng(0).normal(90, 8, (48, 64, 3)).astype(np.uint8)
    pixels[20:23, 30:33] = 255
    user.open(photo("dusty.png", Data(pixels)))
    controller = user.controller
    user.click(user.app.restore.steps.damage.repair.automatic)
    user.settle()
    restored = controller.state.picture().pixels
    assert restored.max() < 120 and restored.std() < 4 and controller.image.missing[21, 31]
    user.app.restore.tools.select_tool("eraser")
    user.drag(user.app.restore.viewer.views[0], (21, 31))
    assert user.run().pixels()[21, 31].min() > 200
    controller.undo()  # the eraser
    controller.undo()
    assert controller.image.missing is None and not controller.image.sigma
    assert np.array_equal(controller.state.picture().pixels, pixels)


def test_a_clean_picture_gets_no_run_but_an_amount_slider(user, photo):
    user.open(photo())
    repair, controller = user.app.restore.steps.damage.repair, user.controller
    assert not repair.amount.isVisible()
    user.click(repair.automatic)
    user.settle()
    assert not controller.document.runs and not controller.state.unfinished_warnings()
    assert "no noise was found" in user.app.restore.viewer.notice.label.text()
    user.wait_until(repair.amount.isVisible)
    repair.amount.setValue(10)
    user.settle()
    assert controller.run.result.sigma == 10 and repair.amount.isVisible()
