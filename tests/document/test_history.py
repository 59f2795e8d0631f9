from dataclasses import replace

import numpy as np
import pytest

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.document.edits.damage import copy_damage
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.masks import (
    clear_mask,
    generate_mask,
    grow_mask,
    invert_mask,
    paint_mask,
)
from ctn_gui.document.edits.repairs import repair_stroke
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.history import History
from ctn_gui.document.model.document import Document, Image
from ctn_gui.document.session import Session


def blank(side):
    return Image.opened("blank", Data(np.zeros((side, side, 3), np.uint8)))


def dab(image, point, erase=False):
    stroke = Stroke(image.shape, erase)
    stroke.line(point, point, 9)
    return stroke


@pytest.mark.parametrize("seed", range(10))
def test_undo_and_redo_retrace_any_series_of_edits(seed, assert_same):
    rng = np.random.default_rng(seed)
    history = History(Document(images=(blank(12),)))
    states = [history.document]
    for _ in range(25):
        (image,) = history.document.images
        stroke = dab(image, rng.uniform(0, 12, 2), erase=rng.random() < 0.4)
        edited, box = [
            (paint_mask(image, stroke), stroke.box),
            (repair_stroke(image, stroke, lambda task: task.pixels + 1), stroke.box),
            (generate_mask(image, MaskRecipe(pattern="channels", rate=0.1)), None),
            (invert_mask(image), None),
            (clear_mask(image), None),
        ][rng.choice(5, p=[0.5, 0.2, 0.1, 0.1, 0.1])]
        if edited is not image:
            history.commit_image("Edit", edited, box)
            states.append(history.document)
    for state in reversed(states[:-1]):
        history.undo(image.id)
        assert_same(state, history.document)
    assert history.undo_label(image.id) is None
    for state in states[1:]:
        history.redo(image.id)
        assert_same(state, history.document)


def test_undo_is_bounded_by_bytes():
    history = History(Document(images=(image := blank(100),)), budget=35_000)
    for seed in range(20):
        masked = generate_mask(history.document.images[0], MaskRecipe(seed=seed))
        history.commit_image("Generate", masked)
        assert history.held_bytes() <= 35_000
    for _ in range(20):
        history.undo(image.id)
    assert history.document.images[0].recipe.seed == 16  # three masks of 10,000 bytes fit


def test_a_repaired_stroke_costs_its_own_size():
    history = History(Document(images=(blank(500),)))
    for index in range(20):
        (image,) = history.document.images
        stroke = dab(image, (20 * index + 9, 50))
        repaired = repair_stroke(image, stroke, lambda task: task.pixels + 1)
        history.commit_image("Repair", repaired, stroke.box)
    assert history.held_bytes() == 20 * 9 * 9 * 3


def test_undo_keeps_later_runs_and_brings_back_removed_ones(random_document):
    document = random_document(1)
    image = document.runs[0].image
    history = History(Document(images=document.images))
    history.commit_image("Invert", invert_mask(image))
    history.document = history.document.with_runs(*document.runs)
    history.commit("Remove", history.document.without(image.id))
    assert not history.document.runs_of(image)
    history.undo(image.id)
    history.undo(image.id)
    assert (history.document.images, history.document.runs) == (document.images, document.runs)
    history.redo(image.id)
    history.redo(image.id)
    assert history.document.image(image.id) is None and not history.document.runs_of(image)


def test_undo_leaves_a_picture_that_has_runs(random_document):
    small = blank(9)
    new = resize_to_paper(small)
    session = Session(Document(images=(small,)))
    history = session.history
    history.commit("Resize", Document(images=(new,)))
    runs = tuple(replace(run, image=new) for run in random_document(0, runs=2).runs)
    session.add_runs(runs)
    history.undo(new.id)
    assert history.document.images == (small, new)
    history.commit_image("Invert", invert_mask(new))
    history.undo(new.id)
    assert history.document.runs == runs and session.unsaved


def test_each_picture_keeps_its_own_undo_and_redo():
    first, second = blank(9), blank(9)
    history = History(Document(images=(first, second)))
    history.commit_image("Invert", inverted := invert_mask(first))
    assert history.undo_label(second.id) is None
    history.commit_image("Generate", masked := generate_mask(second, MaskRecipe()))
    history.undo(first.id)
    assert history.document.images == (first, masked) and history.redo_label(second.id) is None
    history.commit_image("Grow", grown := grow_mask(masked))
    history.redo(first.id)
    assert history.document.images == (inverted, grown)


def test_an_edit_of_several_pictures_is_undone_except_under_later_edits():
    model, *others = invert_mask(blank(9)), blank(9), blank(9)
    session = Session(Document(images=(model, *others)))
    history, pairs = session.history, [(each, copy_damage(each, model)) for each in others]
    session.commit_edits("Same damage", pairs, None, shown=model.id)
    history.commit_image("Clear", cleared := clear_mask(pairs[1][1]))
    history.undo(model.id)
    assert history.document.images == (model, others[0], cleared)
    history.undo(cleared.id)
    history.undo(cleared.id)
    assert history.document.images == (model, *others)


@pytest.mark.parametrize("seed", range(20))
def test_no_order_of_edits_and_undoing_loses_a_picture(seed):
    rng = np.random.default_rng(seed)
    opened = tuple(replace(blank(9), name=name) for name in "abc")
    session = Session(Document(images=opened))
    history = session.history

    def any_id():
        images = history.document.images
        return images[rng.integers(len(images))].id if images else None

    for _ in range(60):
        action, image = rng.integers(8), history.document.image(shown := any_id())
        if action < 2 or image is None:
            history.undo(shown)
        elif action == 2:
            history.redo(shown)
        elif action == 3:
            history.commit("Remove", history.document.without(image.id))
        elif action == 4:
            stroke = dab(image, rng.uniform(0, 9, 2))
            session.commit_edits("Brush", [(image, paint_mask(image, stroke))], stroke.box)
        elif action == 5:
            pairs = [(each, invert_mask(each)) for each in history.document.images]
            session.commit_edits("Invert all", pairs, None, shown=shown)
        else:  # a crop supersedes its picture, and a resize does not
            session.commit_edits("Crop", [(image, image.successor())], None, action == 6, shown)
    while ids := [id for id in (None, *ids_of(history.document)) if history.undo_label(id)]:
        history.undo(ids[-1])
    assert sorted(ids_of(history.document)) == sorted(image.id for image in opened)
    assert all(image.missing is None for image in history.document.images)


def ids_of(document):
    return [image.id for image in document.images]
