"""Edits of the damage that an experiment does on purpose."""

from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.document.edits.masks import clear_mask, generate_mask, set_mask
from ctn_gui.document.model.document import Image


def set_noise(image: Image, noise: NoiseRecipe | None) -> Image:
    """Return the image with this synthetic noise in place of its own, or without noise."""
    if noise == image.noise:
        return image
    return image.edited(noise=noise, noisy=noise.add_to(image.picture) if noise else None)


def apply_damage(image: Image, damage: Damage) -> Image:
    """Return the image with this mask and noise. If `damage` has no mask, its own stays."""
    if (mask := damage.mask) and mask != image.recipe:
        recipe = mask if isinstance(mask, MaskRecipe) else None
        image = set_mask(image, mask.generate(image.shape, image.picture.axes), recipe)
    return set_noise(image, damage.noise)


def set_experiment(image: Image, experiment: bool) -> Image:
    """Return the image as an experiment or as a repair, without its synthetic noise."""
    if experiment == image.experiment:
        return image
    return set_noise(image, None).edited(experiment=experiment)


def copy_damage(image: Image, model: Image) -> Image:
    """Return the image with the mask, the noise and the kind of work of the image `model`.

    A generated mask is generated anew. Raises InputError if a painted mask does not fit.
    """
    if image.id == model.id:
        return image
    if model.recipe:
        image = generate_mask(image, model.recipe)
    elif model.missing is None:
        image = clear_mask(image)
    elif (image.shape, image.picture.axes) == (model.shape, model.picture.axes):
        image = set_mask(image, model.missing)
    elif image.shape[:2] == model.shape[:2] and image.picture.is_picture & model.picture.is_picture:
        grey = image.shape[2] == 1
        image = set_mask(image, model.missing.max(axis=2, keepdims=True) if grey else model.missing)
    else:
        raise InputError(
            f"{image.name} is not the same size as {model.name}, so its mask cannot fit."
        )
    return set_noise(image, model.noise).edited(experiment=model.experiment, sigma=model.sigma)
