"""The whole of a first session, through the mouse."""

from ctn_gui.core.task import Method


def test_the_first_start_needs_one_press_of_run(user):
    user.controller.set_method(Method("gd", {"iterations": 20}))
    assert user.run().result.scores.psnr > 10
    assert not user.seen
