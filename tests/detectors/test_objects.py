"""`select_object`, the masks that it makes of the model's answers, and fetching the model."""

import socket
import sys

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import ctn_gui
from ctn_gui.core.damage.objects import Prompt, Segment, cleaned, object_mask
from ctn_gui.detectors import object_model


@pytest.fixture
def shapes():
    """A white and a grey rectangle side by side, and a white square apart from them."""
    picture = np.full((96, 128), 20, np.uint8)
    picture[24:48, 32:64], picture[24:48, 64:80], picture[72:84, 100:112] = 250, 150, 250
    return picture


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def test_the_real_model_selects_a_cup_and_then_uses_no_network(monkeypatch):
    try:
        object_model.locate_or_download()
    except ctn_gui.InputError as error:
        pytest.skip(str(error))
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *place, **_: attempts.append(place))
    monkeypatch.setattr(socket.socket, "connect", lambda _, place: attempts.append(place))
    mask = ctn_gui.select_object(data.coffee(), [(250, 270)])
    assert mask.shape == (400, 600) and mask.dtype == bool and not attempts
    assert mask[250, 270] and mask[225, 320] and 0.04 < mask.mean() < 0.6
    assert not (mask[:, :60].any() or mask[:, 510:].any())  # the table


@pytest.mark.parametrize(
    "convert",
    [
        lambda grey: grey,
        lambda grey: np.dstack([grey] * 3).astype(np.uint16) * 16,
        lambda grey: np.dstack([grey / 255, np.ones(grey.shape)]),
    ],
)
def test_points_are_rows_and_columns_in_any_kind_of_picture(object_stand_in, shapes, convert):
    mask = ctn_gui.select_object(convert(shapes), [(30, 70)], margin=0)
    assert overlap(mask, shapes == 150) > 0.8


def test_further_points_a_box_and_a_size_change_the_object(object_stand_in, shapes):
    def select(*points, **more):
        return ctn_gui.select_object(shapes, points, margin=0, **more)

    both = (shapes > 100) & (np.arange(128) < 90)
    assert overlap(select((30, 40), (78, 105)), shapes == 250) > 0.85
    assert overlap(select((30, 40), size="medium"), both) > 0.9
    assert (
        overlap(select((30, 40), size="medium", exclude=[(30, 70)]), both & (shapes > 200)) > 0.85
    )
    assert overlap(select(box=(70, 98, 86, 114)), (shapes > 100) & ~both) > 0.75


def test_the_default_margin_covers_the_edge_and_little_more(object_stand_in, shapes):
    distances = ndimage.distance_transform_edt(shapes != 150)
    mask = ctn_gui.select_object(shapes, (30, 70))
    assert mask[distances <= 2].all() and not mask[distances > 5].any()


def test_a_coarse_answer_for_a_region_lands_in_place_with_a_wider_margin():
    logits = np.full((3, 100, 100), -1, np.float32)
    logits[:, 10:90, 20:50] = 1
    segment = Segment(Prompt(), (slice(500, 1500), slice(300, 2300)), logits, 0)
    box, inside = object_mask([segment], (2000, 3000), segment.margin)
    rows, columns = (at + side.start for at, side in zip(inside.nonzero(), box, strict=True))
    found = rows.min(), rows.max(), columns.min(), columns.max()
    assert segment.margin == 32
    assert found == pytest.approx((600 - 32, 1400 + 32, 700 - 32, 1300 + 32), abs=3)
    (line,) = segment.outlines()
    assert [*line.min(0), *line.max(0)] == pytest.approx([700, 600, 1300, 1400])


def test_subtracting_leaves_no_sliver_and_spares_thin_parts_elsewhere():
    boat, sail = np.full((2, 3, 60, 60), -1, np.float32)
    boat[:, 10:30, 10:50] = boat[:, 30:55, 12] = sail[:, 11:29, 30:49] = 1
    region = slice(0, 60), slice(0, 60)
    segments = [Segment(Prompt(), region, boat, 0), Segment(Prompt(), region, sail, 0, True)]
    mask, (box, inside) = np.zeros((60, 60), bool), object_mask(segments, (60, 60), 0)
    mask[box] = inside
    assert mask[10:55, 12].all() and not mask[:, 32:].any()


def test_specks_and_pinholes_go_unless_they_were_clicked():
    logits = np.full((40, 40), -5, np.float32)
    logits[5:25, 5:25] = logits[30, 30] = logits[35, 35] = 5
    logits[10, 10] = logits[20, 20] = -5
    inside = cleaned(logits, on=[(35, 35)], off=[(20, 20)]) > 0
    assert inside[10, 10] and inside[35, 35] and not (inside[30, 30] or inside[20, 20])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "Give a point"),
        ({"points": [(100, 5)]}, "outside the image"),
        ({"points": [(np.nan, 5)]}, "outside the image"),
        ({"points": [(1, 2, 3)]}, "pairs"),
        ({"points": "middle"}, "pairs"),
        ({"box": (50, 50, 10, 10)}, "in that order"),
        ({"points": [(1, 1)], "size": "huge"}, "Size must be"),
        ({"points": [(1, 1)], "margin": -1}, "Margin must be"),
        ({"points": [(1, 1)], "model": "no such folder"}, "has no config.json"),
    ],
)
def test_wrong_arguments_are_refused_before_any_download(shapes, arguments, words, monkeypatch):
    monkeypatch.delattr(object_model, "download")
    with pytest.raises(ctn_gui.InputError, match=words):
        ctn_gui.select_object(shapes, **arguments)


def test_a_folder_with_another_model_is_refused(shapes, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "model.safetensors").write_bytes(b"")
    with pytest.raises(ctn_gui.InputError, match="are not those of"):
        ctn_gui.select_object(shapes, [(1, 1)], model=tmp_path)


def test_without_the_extra_or_a_network_the_message_says_what_to_do(shapes, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ctn_gui.InputError, match=r"cannot be reached.*name a folder"):
        ctn_gui.select_object(shapes, [(1, 1)])
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ctn_gui.InputError, match="pip install transformers"):
        ctn_gui.select_object(shapes, [(1, 1)])
