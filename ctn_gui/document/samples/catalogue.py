"""Photographs from scikit-image's wheel and a simulated stack, so that nothing is downloaded."""

from dataclasses import dataclass, replace
from importlib.resources import as_file, files

from ctn_gui.core.damage.recipes import MaskRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.task import Method
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.masks import generate_mask
from ctn_gui.document.model.document import Image
from ctn_gui.document.samples.sample_cube import sample_cube
from ctn_gui.io.reading import read_image


@dataclass(frozen=True)
class Sample:
    """A photograph in scikit-image's data folder, with its credit and the square to use."""

    file: str
    credit: str
    square: tuple[int, int, int]  # top, left and side of the part that is used


SAMPLES = {
    "Astronaut": Sample("astronaut.png", "NASA, public domain", (0, 0, 512)),
    "Cat": Sample("chelsea.png", "Stefan van der Walt, CC0", (0, 95, 300)),
    "Coffee": Sample("coffee.png", "Rachel Michetti, CC0", (0, 90, 400)),
    "Rocket": Sample("rocket.jpg", "SpaceX, public domain", (0, 106, 427)),
    "Photographer": Sample("camera.png", "Lav Varshney, CC0", (0, 0, 512)),
    "Retina": Sample("retina.jpg", "Mikael Häggström, CC0", (0, 0, 1411)),
}
STACK_SAMPLES = {"Farmland": "A simulated spectral cube, in 48 bands"}
# Under this damage Patch CTN clearly beats its rough fill, and its filters form in colour.
FIRST_DAMAGE = MaskRecipe(pattern="channels", rate=0.8)
_STACK_DAMAGE = MaskRecipe(pattern="band-stripes", rate=0.3)
FIRST_METHOD = Method("patch-ctn")


def sample_picture(name: str) -> Data:
    """Return the sample stack of this name, or a sample photograph's square at full size."""
    if name in STACK_SAMPLES:
        return sample_cube()
    with as_file(files("skimage") / "data" / SAMPLES[name].file) as path:
        picture = read_image(path)
    top, left, side = SAMPLES[name].square
    return picture.with_pixels(picture.pixels[top : top + side, left : left + side])


def sample(name: str = "Astronaut", damage: MaskRecipe | None = FIRST_DAMAGE) -> Image:
    """Return a damaged sample as an experiment: a stack, or a photograph at 256 × 256.

    The image counts as unedited. A stack gets stripes in the place of `damage`.
    """
    opened = Image.opened(name, sample_picture(name))
    if (image := replace(opened, experiment=True)).picture.is_stack:
        damage = _STACK_DAMAGE if damage else None
    else:
        image = resize_to_paper(image)
    return replace(generate_mask(image, damage) if damage else image, revision="")
