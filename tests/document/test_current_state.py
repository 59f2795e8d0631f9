import base64
import io

import numpy as np
from PIL import Image as Pillow

from ctn_gui.core.data.data import Data
from ctn_gui.core.records import Watcher
from ctn_gui.core.task import Method
from ctn_gui.document.current import ImageState
from ctn_gui.document.edits.masks import add_to_mask, set_mask
from ctn_gui.document.model.contrast import Contrast
from ctn_gui.document.model.document import Image, Run
from ctn_gui.engine.run import driver as engine
from ctn_gui.report.pictures import Pictures


class StopsAtOnce(Watcher):
    def proceed(self):
        return False


def test_a_stopped_run_knows_the_damage_that_it_did_not_reach():
    pixels = np.full((300, 6000, 3), 90, np.uint8)
    pixels[20::40] = 255
    image = set_mask(Image.opened("a", Data(pixels)), pixels[..., :1] == 255)
    (result,) = engine.run([image.task()], Method("tiled", {"effort": "fast"}), StopsAtOnce())
    state = ImageState(image, Run(image=image, result=result, number=1))
    still_white = result.pixels[..., :1] == 255
    assert still_white.any() and np.array_equal(state.unrepaired, still_white)
    assert f"{still_white.sum():,} pixels" in state.unfinished_warnings()[1]


def twelve_bits():
    return np.tile(np.linspace(0, 4095, 64), (64, 1))[..., None].astype(np.uint16)


def test_contrast_follows_a_mask_over_wild_values_but_not_each_stroke():
    pixels, contrast = twelve_bits(), Contrast()
    pixels[::2] = 60_000
    image = Image.opened("a", Data(pixels))
    assert contrast.display_transform(image).levels == (0, 65_535)
    image = set_mask(image, pixels == 60_000)
    assert contrast.display_transform(image).levels == (0, 4095)
    assert contrast.display_transform(add_to_mask(image, pixels > 4000)).levels == (0, 4095)


def test_a_report_shows_input_and_result_on_one_range():
    image = Image.opened("a", Data(twelve_bits()))
    pictures = Pictures.of(image.task(), image.input // 2, Contrast().display_transform(image))
    damaged, result = (
        np.asarray(Pillow.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))
        for uri in (pictures.damaged, pictures.result)
    )
    assert (damaged.max(), result.max()) == (255, 127)
