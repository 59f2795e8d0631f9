from dataclasses import replace

import numpy as np
import pytest

from ctn_gui.core.damage import MaskRecipe
from ctn_gui.core.data import Data
from ctn_gui.document import edits
from ctn_gui.document.history import History
from ctn_gui.document.model import Document, Image
from ctn_gui.document.session import Session
from ctn_gui.document.strokes import Stroke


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
            (edits.paint(image, stroke), stroke.box),
            (edits.repair_stroke(image, stroke, lambda task: task.pixels + 1), stroke.box),
            (edits.generate_mask(image, MaskRecipe(pattern="channels", rate=0.1)), None),
            (edits.invert_mask(image), None),
            (edits.clear_mask(image), None),
        ][rng.choice(5, p=[0.5, 0.2, 0.1, 0.1, 0.1])]
        history.commit_image("Edit", edited, box)
        states.append(history.document)
    for state in reversed(states[:-1]):
        history.undo()
        assert_same(state, history.document)
    assert history.undo_label is None
    for state in states[1:]:
        history.redo()
        assert_same(state, history.document)


def test_undo_is_bounded_by_bytes():
    history = History(Document(images=(blank(100),)), budget=35_000)
    for seed in range(20):
        masked = edits.generate_mask(history.document.images[0], MaskRecipe(seed=seed))
        history.commit_image("Generate", masked)
        assert history.held_bytes() <= 35_000
    for _ in range(20):
        history.undo()
    assert history.document.images[0].recipe.seed == 16  # three masks of 10,000 bytes fit


def test_a_repaired_stroke_costs_its_own_size():
    history = History(Document(images=(blank(500),)))
    for index in range(20):
        (image,) = history.document.images
        stroke = dab(image, (20 * index + 9, 50))
        repaired = edits.repair_stroke(image, stroke, lambda task: task.pixels + 1)
        history.commit_image("Repair", repaired, stroke.box)
    assert history.held_bytes() == 20 * 9 * 9 * 3


def test_undo_keeps_later_runs_and_brings_back_removed_ones(random_document):
    document = random_document(1)
    image = document.runs[0].image
    history = History(Document(images=document.images))
    history.commit_image("Invert", edits.invert_mask(image))
    history.document = history.document.with_runs(*document.runs)
    history.commit("Remove", history.document.without(image.id))
    assert not history.document.runs_of(image)
    history.undo()
    history.undo()
    assert (history.document.images, history.document.runs) == (document.images, document.runs)
    history.redo()
    history.redo()
    assert history.document.image(image.id) is None and not history.document.runs_of(image)


@pytest.mark.parametrize("step", ["Open", "Resize"])
def test_undo_leaves_a_picture_that_has_runs(step, random_document):
    small = blank(9)
    new = edits.resize_to_paper(small)
    session = Session(Document(images=(small,) * (step == "Resize")))
    history = session.history
    history.commit(step, Document(images=(new,)))
    runs = tuple(replace(run, image=new) for run in random_document(0, runs=2).runs)
    session.add_runs(runs)
    history.undo()
    assert history.document.images == ((new, small) if step == "Resize" else (new,))
    history.commit_image("Invert", edits.invert_mask(history.document.images[0]))
    history.undo()
    assert history.document.runs == runs and session.unsaved
