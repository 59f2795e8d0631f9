"""Pictures and masks in and out of the window."""

import numpy as np
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage, QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox

from ctn_gui.core.data.data import Data
from ctn_gui.document.edits.masks import invert_mask
from ctn_gui.gui.features.files import recent
from ctn_gui.io.reading import ReadOptions, read_image


def names(user):
    return [image.name for image in user.controller.document.images]


def test_a_dropped_folder_opens_and_its_bad_file_is_named(user, photo, tmp_path):
    paths = [photo("in/2.png"), photo("in/10.png")]
    (tmp_path / "in/empty.png").touch()
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(tmp_path / "in"))])
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    drop = QDropEvent(
        QPointF(), actions, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier
    )
    user.app.window.dropEvent(drop)
    user.settle()
    assert drop.dropAction() == Qt.DropAction.CopyAction
    assert names(user) == ["2.png", "10.png"] and recent.paths() == paths[::-1]
    assert "empty.png: the file is empty" in user.seen[0]


def test_a_folder_too_large_for_memory_opens_in_part(user, photo, tmp_path, monkeypatch):
    monkeypatch.setattr("ctn_gui.gui.features.files.opening._MEMORY_SHARE", 0)
    user.open(photo("a.png"), photo("b.png"))
    assert names(user) == ["a.png"] and "Batch" in user.seen[0]


def test_a_pasted_picture_is_work_to_save(user):
    pasted = QImage(7, 5, QImage.Format.Format_RGB32)
    pasted.fill(0x102030)
    QApplication.clipboard().setImage(pasted)
    user.app.files.paste()
    user.settle()
    QApplication.clipboard().clear()
    assert user.controller.image.input.tolist() == [[[16, 32, 48]] * 7] * 5
    assert user.app.window.isWindowModified()


def test_a_mask_goes_out_and_comes_back_and_another_size_is_refused(user, photo, tmp_path):
    commands, mask = user.app.restore.commands, user.controller.image.missing
    user.will_pick(tmp_path / "mask.png")
    for command in (commands.export_mask, commands.clear, commands.import_mask):
        command.trigger()
        user.settle()
    assert (user.controller.image.missing == mask).all()
    user.open(photo())
    commands.import_mask.trigger()
    user.settle()
    assert user.controller.image.missing is None and "256 × 256" in user.seen[0]


def touch_up(image):
    return image.edited(picture=image.picture.with_pixels(image.input // 2))


def test_losses_are_said_before_saving(user, photo, tmp_path):
    deep = np.full((9, 9, 3), 30_000, np.uint16)
    user.open(photo("deep.png", Data(deep, alpha=deep[..., 0])))
    user.controller.edit("Darken", touch_up)
    user.will_pick(tmp_path / "out.jpg")
    user.app.files.saving.save_result.trigger()
    user.settle()
    assert "16" in user.seen[0] and not (tmp_path / "out.jpg").exists()
    user.answers = ["Save"]
    user.app.files.saving.save_result.trigger()
    user.settle()
    assert read_image(tmp_path / "out.jpg").pixels.dtype == np.uint8


def test_a_suffix_that_is_added_never_replaces_a_file_unasked(user, photo, tmp_path):
    before = photo("taken.png").read_bytes()
    user.open(photo())
    user.controller.edit("Darken", touch_up)
    user.will_pick(tmp_path / "taken")
    user.app.files.saving.save_result.trigger()
    user.settle()
    assert "already exists" in user.seen[0] and (tmp_path / "taken.png").read_bytes() == before


def test_another_frame_never_drops_work_on_this_one(user, tmp_path):
    pages = [Image.new("L", (8, 8), shade) for shade in (10, 20, 30)]
    pages[0].save(tmp_path / "pages.tif", save_all=True, append_images=pages[1:])
    user.app.files.open_paths([tmp_path / "pages.tif"], ReadOptions(frame=0))
    user.settle()
    assert "3 frames" in user.app.restore.viewer.notice.label.text()
    user.app.restore.steps.damage.frame.setValue(2)
    user.settle()
    user.controller.edit("Invert", invert_mask)
    user.app.restore.steps.damage.frame.setValue(3)
    user.settle()
    assert [image.input.max() for image in user.controller.document.images] == [20, 30]


def test_transparent_pixels_are_missing_only_by_choice(user, photo):
    alpha = np.full((9, 9), 255, np.uint8)
    alpha[2:4] = 0
    user.open(photo("clear.png", Data(np.zeros((9, 9, 3), np.uint8), alpha=alpha)))
    assert user.controller.image.missing is None
    user.click(user.app.restore.steps.damage.repair.transparent)
    image = user.controller.image
    assert (image.missing[..., 0] == (alpha == 0)).all() and image.picture.alpha.min() == 255


def test_file_names_stay_text(user, photo, tmp_path):
    name = "a &amp; b [x] &c.png"
    user.open(photo(name))
    item = user.app.restore.images.list.item(0)
    assert (
        name in item.text() and name in QTextDocumentFragment.fromHtml(item.toolTip()).toPlainText()
    )
    user.watch.stop()
    user.app.files.open_paths([tmp_path / "<h1>gone.png"])
    user.wait_until(lambda: user.app.window.findChild(QMessageBox))
    labels = user.app.window.findChild(QMessageBox).findChildren(QLabel)
    shown = [label.textFormat() for label in labels if "<h1>gone" in label.text()]
    assert shown == [Qt.TextFormat.PlainText]
    user.settle()
