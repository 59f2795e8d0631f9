"""Drawing pictures and masks from tiles."""

import weakref

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.gui.viewer import cache
from ctn_gui.gui.viewer.layers import Layer, MaskLayer
from ctn_gui.io.display import DisplayTransform


def drawn(layer, level):
    image = QImage(layer.width >> level, layer.height >> level, QImage.Format.Format_RGBA8888)
    image.fill(0)
    with QPainter(image) as painter:
        painter.scale(0.5**level, 0.5**level)
        layer.draw(painter, QRectF(0, 0, layer.width, layer.height), level)
    return np.array(image.bits()).reshape(image.height(), image.width(), 4).copy()


def test_tiles_join_into_the_picture():
    pixels = np.random.default_rng(0).integers(256, size=(300, 601, 3), dtype=np.uint8)
    assert (drawn(cache.picture_layer(pixels, DisplayTransform()), 0)[..., :3] == pixels).all()


def test_drafts_of_a_large_picture_give_way_to_the_picture(monkeypatch):
    monkeypatch.setattr("ctn_gui.gui.viewer.layers._DRAW_SECONDS", -1)
    pixels = np.random.default_rng(0).integers(256, size=(1001, 1003, 3), dtype=np.uint8)
    layer = cache.picture_layer(pixels, DisplayTransform())
    assert (drawn(layer, 0)[3::4, 3::4, :3] == pixels[:-3:4, :-3:4]).all()
    while layer.smooth_one(QRectF(0, 0, 1003, 1001), 0):
        pass
    assert (drawn(layer, 0)[..., :3] == pixels).all()


def test_a_repaint_reads_only_what_the_screen_can_show():
    read = []

    def sample(box):
        read.append(np.broadcast_to(np.uint8(9), (4000, 6000, 3))[box])
        return read[-1]

    layer = Layer((4000, 6000), sample)
    drawn(layer, 3)
    drawn(layer, 3)
    assert sum(part.size for part in read) <= 500 * 750 * 3


@pytest.mark.parametrize("level", [0, 3])
def test_a_hairline_shows_at_any_zoom_as_it_is_drawn(level):
    stroke = Stroke((512, 2560))
    layer = MaskLayer((512, 2560), None, [stroke], blank=False)
    assert not drawn(layer, level).any()
    layer.refresh(stroke.line((3, 101), (2500, 101), 1))
    assert (drawn(layer, level)[101 >> level, 3 : 2500 >> level, 3] > 40).all()
    assert (
        drawn(layer, level) == drawn(MaskLayer((512, 2560), stroke.cover, [], False), level)
    ).all()


def test_pages_share_a_picture_and_nothing_keeps_it_afterwards(user, photo):
    user.open(photo())
    shown = user.app.restore.viewer.views[0].pane.layers[0]
    user.app.shell.layout.show_page("Compare")
    assert user.app.compare.grid.views[0].pane.layers[0] is shown
    pixels = np.zeros((4, 4, 3), np.uint8)
    layer, gone = cache.picture_layer(pixels, DisplayTransform()), weakref.ref(pixels)
    assert (
        layer
        is cache.picture_layer(pixels, DisplayTransform())
        is not cache.picture_layer(pixels, DisplayTransform(levels=(0, 9)))
    )
    del pixels, layer
    assert gone() is None
