"""Undo and Redo act on the picture in view."""

from PySide6.QtCore import QPoint, Qt

from ctn_gui.core.task import Method
from ctn_gui.document.edits.masks import invert_mask


def test_undo_and_redo_stay_on_the_picture_in_view(user, photo):
    controller, shell = user.controller, user.app.shell
    user.open(photo("a.png"), photo("b.png"))
    controller.edit("Invert mask", invert_mask)
    first, second = controller.document.images[-2:]
    controller.select(second)
    assert not shell.undo.isEnabled()
    controller.edit("Noise σ", lambda image: image.edited(sigma=5.0))
    controller.select(first)
    assert shell.undo.text() == "&Undo invert mask"
    shell.undo.trigger()
    assert (controller.image.id, controller.image.missing) == (first.id, None)
    assert controller.document.image(second.id).sigma == 5
    controller.select(second)
    assert not shell.redo.isEnabled()
    controller.select(first)
    shell.redo.trigger()
    assert controller.image is first


def test_a_removed_picture_comes_back_into_view(user, photo):
    controller = user.controller
    user.open(photo("a.png"), photo("b.png"))
    before, shown = controller.document.images, controller.image
    user.app.restore.commands.remove_image.trigger()
    user.app.shell.undo.trigger()
    assert (controller.document.images, controller.image) == (before, shown)


def test_each_drag_of_a_denoise_slider_is_one_step(user, photo, qtbot):
    controller, slider = user.controller, user.app.restore.steps.strength
    user.open(photo())
    controller.edit("Noise σ", lambda image: image.edited(sigma=10.0))
    controller.set_method(Method("tr-svd"))
    user.run()
    values = [100]
    for shares in ((0.8, 0.7, 0.6), (0.2, 0.3, 0.35)):
        points = [QPoint(round(share * slider.width()), slider.height() // 2) for share in shares]
        qtbot.mousePress(slider, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points[1:]:
            qtbot.mouseMove(slider, point)
        qtbot.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=points[-1])
        values.append(slider.value())
    assert len(set(values)) == 3
    for value in values[1::-1]:
        user.app.shell.undo.trigger()
        assert slider.value() == round(100 * controller.run.strength) == value
    assert user.app.shell.undo.text() == "&Undo noise σ"
    user.app.shell.redo.trigger()
    assert slider.value() == values[1]
