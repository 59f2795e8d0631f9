import numpy as np
import pytest
from skimage import data

import ctn_gui
from ctn_gui.detectors import noise

PHOTO = data.astronaut()[:256, 128:384]


def with_noise(clean, sigma):
    noisy = clean + sigma * np.random.default_rng(0).standard_normal(clean.shape)
    return noisy.clip(0, 255).round().astype(np.uint8)


class Listener(ctn_gui.Watcher):
    def finish(self, result):
        self.result = result


def test_fine_texture_is_not_taken_for_noise():
    texture, heard = data.brick()[:256, :256], Listener()
    assert np.array_equal(ctn_gui.restore(texture, sigma="auto", watcher=heard), texture)
    assert heard.result.notices == ("No noise was found, so none was removed.",)


@pytest.mark.parametrize("name", ["gravel", "grass"])
def test_texture_without_a_flat_place_is_all_but_unchanged(name):
    texture = getattr(data, name)()[:256, :256]
    assert ctn_gui.score(ctn_gui.restore(texture, sigma="auto"), texture).psnr > 44


def test_a_clean_pictures_holes_are_still_filled_and_nothing_else_changes():
    clean = data.brick()[:128, :128]
    missing = np.zeros(clean.shape, bool)
    missing[60:63, 60:63] = True
    restored = ctn_gui.restore(clean * ~missing, missing, sigma="auto")
    assert np.array_equal(restored, ctn_gui.restore(clean, missing))


def test_noise_that_varies_is_mapped_and_removed_where_it_is():
    sigma = np.geomspace(6, 30, 256)[None, :, None]
    noisy = with_noise(PHOTO, sigma)
    cells = noise.measure(noisy, None, 0, 255).cells * 255
    assert cells[:, -3:].mean() > 2 * cells[:, :3].mean()
    mapped, uniform = (
        ctn_gui.score(ctn_gui.restore(noisy, sigma=each, effort="fast"), PHOTO).psnr
        for each in ("auto", float(np.sqrt(np.mean(sigma**2))))
    )
    assert mapped > uniform + 0.5


def test_noise_in_brightness_is_told_from_noise_in_colour():
    grain = np.random.default_rng(0).normal(0, 12, (256, 256, 1))
    bands = noise.measure((PHOTO + grain).clip(0, 255).astype(np.uint8), None, 0, 255).bands
    assert bands[0] > 5 * bands[3]


@pytest.mark.parametrize("shape", [(8, 300), (31, 31), (33, 40)])
def test_small_pictures_are_measured_too(shape):
    assert ctn_gui.estimate_sigma(with_noise(np.full(shape, 128), 10)) == pytest.approx(10, rel=0.2)
