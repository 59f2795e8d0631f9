"""Cutting a figure for a phone, and thinning a slider."""

import numpy as np
import pytest

from ctn_gui.handout import panels
from ctn_gui.handout.images import ImageStore
from ctn_gui.handout.model import Slider, Still
from ctn_gui.inspection.drawing.figure import Box, Figure, Raster, Text

GREY = np.full((4, 4, 3), 128, np.uint8)


def texts(figure):
    return [[m.text for m in each.marks if isinstance(m, Text)] for each in panels.cut(figure)]


def test_a_wide_figure_is_cut_into_legible_panels_in_reading_order():
    figure = Figure(900, 600, 14)
    for name, cell in zip("abcdef", figure.box.grid(2, 3, 20), strict=True):
        figure.raster(figure.heading(cell, name), GREY)
    assert texts(figure) == [[name] for name in "abcdef"]
    for panel in panels.cut(figure):
        assert len(panel.marks) == 2 and panel.least_width <= panels.PHONE_WIDTH


def test_headings_stay_with_their_columns_even_across_the_widest_gutter():
    figure = Figure(800, 300, 14)
    above, below = figure.box.split_top(20, 40)
    for name, label, cell in zip("abcd", above.grid(1, 4, 8), below.grid(1, 4, 8), strict=True):
        figure.text(label, name)
        figure.raster(cell, GREY)
    assert texts(figure) == [["a", "b"], ["c", "d"]]
    assert [len(each.marks) for each in panels.cut(figure)] == [4, 4]


def test_a_chart_is_not_cut_between_its_bars():
    figure = Figure(1000, 300, 14)
    chart, picture = figure.box.split_left(800, 10)
    for cell in chart.grid(1, 8, 30):
        figure.shape(figure.heading(cell, "bar"), "accent")
    figure.raster(picture, GREY)
    assert texts(figure) == [["bar"] * 8, []]


def test_an_image_is_kept_once_and_can_be_shrunk():
    store, box = ImageStore(), Box(0, 0, 300, 300)
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    number = store.add(Raster(box, noise, smooth=True))
    assert store.add(Raster(box, noise.copy(), smooth=True)) == number
    assert store.add(Raster(box, GREY, smooth=True)) != number
    size = store.size(number)
    store.shrink()
    assert store.size(number) < size / 3


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 13])
def test_halving_a_slider_keeps_its_order_its_ends_and_what_it_opens_on(count):
    stills = [Still(str(k), (), frozenset()) for k in range(count)]
    for first in stills:
        slider = Slider("", list(stills), first)
        slider.halve()
        kept = [stills.index(each) for each in slider.stills]
        assert first in slider.stills and len(kept) < count and kept == sorted(set(kept))
        assert count <= 3 or (kept[0], kept[-1]) == (0, count - 1)
