import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ctn_gui.inspection import export, replay
from ctn_gui.inspection.choices import Choices
from ctn_gui.inspection.replay import EarlySteps, Replay


def test_early_steps_are_chosen_once_and_ever_more_rarely():
    chosen = EarlySteps()
    steps = [step for step in (-1, 0, 0, *range(100_000), *range(50)) if chosen(step)]
    assert steps[:6] == [0, 1, 2, 3, 6, 10]
    assert steps == sorted(set(steps)) and len(steps) < 50


def test_a_long_run_is_thinned_and_keeps_both_ends(model, moment):
    kept, snapshot = Replay(), moment(model(), (8, 8, 3))
    for step in range(3000):
        kept.add(replace(snapshot, step=step))
    steps = [each.step for each in kept.moments]
    assert (len(steps), steps[0], steps[-1]) == (replay.MOST_MOMENTS, 0, 2999)
    assert np.diff(steps).max() < 150 and steps[4] < 30


def test_memory_is_bounded_for_large_pictures_and_long_curves(model, moment, monkeypatch):
    monkeypatch.setattr(replay, "MOST_BYTES", 5 << 20)
    snapshot = moment(model(origin=(700, 300)), (1000, 1500, 3), steps=50_000)
    kept = Replay()
    tracemalloc.start()
    for step in range(20):
        curves = replace(snapshot.curves, loss=snapshot.curves.loss.copy())
        kept.add(replace(snapshot, pixels=snapshot.pixels.copy(), curves=curves, step=step))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 6 << 20 and len(kept.moments) > 4
    last = kept.moments[-1]
    np.testing.assert_array_equal(last.restored(last.modelled), snapshot.pixels[700:956, 300:556])
    assert last.full_size().shape == (1000, 1500, 3)
    np.testing.assert_array_equal(last.full_size()[::3, ::3], snapshot.pixels[::3, ::3])


def test_only_moments_of_the_attempt_that_won_get_its_curve(model, moment):
    kept, final = Replay(), moment(steps=9).curves
    ours = moment(model(), steps=4, step=3)
    kept.add(ours)
    kept.add(replace(ours, curves=replace(ours.curves, seconds=ours.curves.seconds + 0.01)))
    kept.finish(final)
    assert [len(each.curves.step) for each in kept.moments] == [9, 4]


@pytest.mark.parametrize("format", ["GIF", "WEBP"])
def test_an_animation_shows_each_moments_picture(model, moment, tmp_path, format):
    first, path = moment(model(), algorithm="gd"), tmp_path / f"replay.{format.lower()}"
    greys = [40, 120, 200]
    moments = [
        replace(first, step=step, pixels=np.full((256, 256, 3), grey, np.uint8))
        for step, grey in enumerate(greys)
    ]
    export.write_animation(path, moments, Choices(), overwrite=False)
    with Image.open(path) as animation:
        assert (animation.format, animation.n_frames) == (format, 3)
        for index, grey in enumerate(greys):
            animation.seek(index)
            middle = animation.convert("L").getpixel((animation.width // 2, 150))
            assert middle == pytest.approx(grey, abs=12)
