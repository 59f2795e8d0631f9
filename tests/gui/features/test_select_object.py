"""The Select object tool, with a stand-in for its model."""

import time
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from ctn_gui.core.data.data import Data
from ctn_gui.detectors import object_model
from ctn_gui.document.model.document import Image
from ctn_gui.gui.viewer.pointer import PointerState

WHITE, GREY, APART = (30, 40), (30, 72), (78, 105)


@pytest.fixture
def shapes():
    picture = np.full((96, 128, 1), 20, np.uint8)
    picture[24:48, 32:64], picture[24:48, 64:80], picture[72:84, 100:112] = 250, 150, 250
    return picture


@pytest.fixture
def tool(app, user, photo, shapes):
    user.open(photo(picture=Data(shapes)))
    app.restore.commands.tools["object"].trigger()
    return app.restore.tools.tool


def marked(app):
    """Which of the three shapes are in the mask."""
    missing = app.controller.image.missing
    return [at for at in (WHITE, GREY, APART) if missing is not None and missing[at].all()]


def test_clicks_sizes_and_undo_change_one_object(app, user, tool, object_stand_in):
    view, tools = app.restore.viewer.views[0], app.restore.tools
    user.drag(view, WHITE)  # before the embedding is made
    app.restore.commands.objects.next_size.trigger()
    user.settle()
    assert marked(app) == [WHITE, GREY]
    tools.configure(subtract=True)
    user.drag(view, GREY)
    user.settle()
    missing = app.controller.image.missing
    assert marked(app) == [WHITE] and missing[36, 65] and not missing[22:50, 70:].any()
    tools.configure(subtract=False)
    user.drag(view, (68, 96), (88, 116))
    user.settle()
    assert marked(app) == [WHITE, APART] and object_stand_in.embeddings == 1
    for before in ([WHITE], [WHITE, GREY], [WHITE], []):
        app.controller.undo()
        assert marked(app) == before


def test_a_smaller_size_spares_the_marks_that_were_there_before(app, user, tool):
    view, tools = app.restore.viewer.views[0], app.restore.tools
    tools.select_tool("brush")
    user.drag(view, APART)
    tools.select_tool("object")
    user.drag(view, WHITE)
    for expected in ([WHITE, GREY, APART], [WHITE, GREY, APART], [WHITE, APART]):
        app.restore.commands.objects.next_size.trigger()
        user.settle()
        assert marked(app) == expected


def test_hovering_outlines_without_piling_up_jobs(app, user, tool, object_stand_in):
    user.wait_until(lambda: object_stand_in.embeddings and not app.controller.tool_queue.busy)
    before = object_stand_in.prompts
    for x in range(33, 74):
        app.restore.tools.hover(QPointF(x, 30), PointerState())
    user.wait_until(lambda: tool.finder.hovered and tool.finder.hovered.prompt.on == ((73, 30),))
    bounds = tool.outline([], (73, 30)).boundingRect()
    assert bounds.getCoords() == pytest.approx((64, 24, 80, 48), abs=1.5)
    assert object_stand_in.prompts - before == 2 and app.controller.image.missing is None


def test_one_click_removes_an_object_and_the_picture_is_embedded_again(
    app, user, tool, shapes, object_stand_in
):
    app.restore.tools.set_repairing(True)
    user.drag(app.restore.viewer.views[0], APART)
    user.settle()
    image = app.controller.image
    assert image.missing is None and image.picture.pixels[60:].max() < 40
    assert np.array_equal(image.picture.pixels[:60], shapes[:60])
    user.wait_until(lambda: object_stand_in.embeddings == 2)
    app.controller.undo()
    assert np.array_equal(app.controller.image.picture.pixels, shapes)


def test_it_embeds_the_part_and_the_slice_in_view(app, user, tool, shapes):
    pixels = np.full((600, 900, 5), 300, np.uint16)
    pixels[400:496, 600:728, 1] = shapes[..., 0].astype(np.uint16) * 15
    app.controller.add_images(
        Image.opened("stack", Data.of_tensor(pixels, ("rows", "columns", "depth")))
    )
    slices, viewer = app.controller.slices, app.restore.viewer
    slices.set_settings(slices.settings.moved(slices.settings.along, 1))
    viewer.camera.move_to(QPointF(660, 440), 6)
    user.drag(viewer.views[0], (430, 640))
    user.settle()
    rows, columns = tool.finder.visible_part(app.controller.image).region
    assert 300 < rows.start < 400 and 500 < columns.start < 600
    missing = app.controller.image.missing
    assert missing[424:448, 632:664, 1].all() and not missing[..., ::2].any()
    # The contrast limits show the grey rectangle as white too, so it is part of the object.
    assert not (missing[:, :624].any() or missing[:, 688:].any())


def test_the_model_is_downloaded_only_on_request(app, user, monkeypatch, object_stand_in):
    downloads, on_disk = [], []

    def locate(folder):
        if not on_disk:
            raise object_model.ModelUnavailableError("It is not here.")
        return Path()

    def download(job):
        downloads.append(job)
        job.advance(0.5, "Downloading")
        while len(downloads) == 1 and not job.stopped:
            time.sleep(0.001)
        if not job.stopped:
            on_disk.append(True)
        return None if job.stopped else Path()

    monkeypatch.setattr(object_model, "locate", locate)
    monkeypatch.setattr(object_model, "download", download)
    app.restore.commands.tools["object"].trigger()
    dialog = app.restore.commands.objects.dialog
    user.wait_until(dialog.isVisible)
    assert not downloads and dialog.state.text() == "It is not here."
    user.click(dialog.start)
    user.wait_until(lambda: dialog.state.text() == "78 of 156 MB")
    user.click(dialog.stop)
    user.wait_until(lambda: "was stopped" in dialog.state.text())
    user.click(dialog.start)
    user.wait_until(lambda: object_stand_in.embeddings)
    assert not dialog.isVisible()
