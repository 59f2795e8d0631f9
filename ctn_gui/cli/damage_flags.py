"""The flags that say how to damage a clean picture."""

import argparse
from dataclasses import replace
from pathlib import Path

from ctn_gui.cli import flags
from ctn_gui.core.damage import MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import SIGMA
from ctn_gui.engine.experiment import Damage


def add_damage_flags(parser: argparse.ArgumentParser) -> None:
    """The seed is the solvers' --seed, so the parser also needs `flags.add_method_flags`."""
    group = parser.add_argument_group(
        "damage", "With no flag of this group, 90% of the pixels go missing."
    )
    mask, level = MaskRecipe.options(), NoiseRecipe.options()["level"]
    flags.add_option(group, mask["rate"], "--missing", default=None)
    shape = group.add_mutually_exclusive_group()
    flags.add_option(shape, mask["pattern"], default=None)
    shape.add_argument(
        "--per-channel",
        dest="pattern",
        action="store_const",
        const="channels",
        help="Lose single channel values, as the papers do. Short for --pattern channels.",
    )
    flags.add_option(group, mask["size"], default=None)
    group.add_argument("--mask", type=Path, help="Lose what is white in this picture instead.")
    group.add_argument("--invert-mask", action="store_true", help="Lose what is black in --mask.")
    noise = group.add_mutually_exclusive_group()
    text = "Add Gaussian noise of this deviation, on a 0..255 scale."
    flags.add_option(noise, level, "--noise", default=None, help=text)
    text = "Add Gaussian noise at this signal-to-noise ratio, in dB."
    flags.add_option(noise, replace(level, label="SNR"), "--snr", default=None, help=text)
    text = "Tell the method this noise level, or auto, rather than the true one."
    flags.add_option(group, SIGMA, default=None, help=text)
    group.add_argument("--resize", action="store_true", help="Resize to 256×256 first.")


def damage_from(arguments: argparse.Namespace) -> Damage:
    seed = MaskRecipe.options()["seed"].parse(arguments.solver_seed or "0")
    noise = None
    for unit, level in (("sigma", arguments.noise), ("snr", arguments.snr)):
        if level is not None:
            noise = NoiseRecipe.from_values({"unit": unit, "level": level, "seed": seed})
    recipe = {"rate": arguments.missing, "pattern": arguments.pattern, "size": arguments.size}
    recipe = {name: value for name, value in recipe.items() if value is not None}
    mask = arguments.mask
    if mask and recipe:
        raise InputError("--mask goes with none of --missing, --pattern, --per-channel and --size.")
    if arguments.invert_mask and not mask:
        raise InputError("--invert-mask needs --mask.")
    if not mask and (recipe or noise is None):
        mask = MaskRecipe.from_values(recipe | {"seed": seed})
    return Damage(
        mask=mask,
        invert_mask=arguments.invert_mask,
        noise=noise,
        sigma=arguments.sigma,
        resize=arguments.resize,
    )
