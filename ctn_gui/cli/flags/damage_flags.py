"""These flags say how to damage a clean picture."""

import argparse
from pathlib import Path
from typing import Any

from ctn_gui.cli.flags.file_flags import add_switches
from ctn_gui.cli.flags.option_flags import add_option
from ctn_gui.cli.flags.reading_flags import add_mask_array, reading_from
from ctn_gui.core.damage.recipes import Damage, MaskRecipe, NoiseRecipe
from ctn_gui.core.errors import InputError
from ctn_gui.core.task import SIGMA
from ctn_gui.engine.batch.naming import MaskFolder
from ctn_gui.engine.study.study import FileSubject
from ctn_gui.engine.study.sweep import LEVELS


def add_damage_flags(parser: argparse.ArgumentParser, *, lists: bool = False) -> None:
    """Add the flags that choose an experiment's mask and noise.

    The seed is the solvers' --seed, so the parser also needs `add_method_flags`. With `lists`,
    --missing, --noise and --snr stay text, for `sweep_flags.take_sweeps`.
    """
    group = parser.add_argument_group(
        "damage", "With no flag of this group, 90% of the pixels go missing."
    )
    mask = MaskRecipe.options()
    as_list: dict[str, Any] = {"type": str, "metavar": "X,Y"} if lists else {}
    add_option(group, LEVELS["missing"], "--missing", default=None, **as_list)
    shape = group.add_mutually_exclusive_group()
    add_option(shape, mask["pattern"], default=None)
    shape.add_argument(
        "--per-channel",
        dest="pattern",
        action="store_const",
        const="channels",
        help="Lose single channel values, as the papers do. Short for --pattern channels.",
    )
    add_option(group, mask["size"], default=None)
    text = "Lose what is white in this picture instead, or in a folder of them matched by name."
    group.add_argument("--mask", type=Path, help=text)
    add_mask_array(group)
    group.add_argument("--invert-mask", action="store_true", help="Lose what is black in --mask.")
    noise = group.add_mutually_exclusive_group()
    text = "Add Gaussian noise of this deviation, on a 0..255 scale."
    add_option(noise, LEVELS["noise"], "--noise", help=text, default=None, **as_list)
    text = "Add Gaussian noise at this signal-to-noise ratio, in dB."
    add_option(noise, LEVELS["snr"], "--snr", help=text, default=None, **as_list)
    text = "Tell the method this noise level, or auto, rather than the true one."
    add_option(group, SIGMA, default=None, help=text)
    for part in ("mask", "noise"):
        text = f"A seed for the {part} alone, in place of --seed."
        add_option(group, mask["seed"], f"--{part}-seed", default=None, help=text)
    add_switches(group, "--resize")


def subject_from(arguments: argparse.Namespace, path: Path) -> FileSubject:
    """Return the experiment's subject: the file at `path`, with the damage that the flags give.

    Raises InputError for flags that conflict.
    """
    seed = MaskRecipe.options()["seed"].parse(arguments.solver_seed or "0")
    mask_seed, noise_seed = (
        seed if own is None else own for own in (arguments.mask_seed, arguments.noise_seed)
    )
    noise = None
    for unit, level in (("sigma", arguments.noise), ("snr", arguments.snr)):
        if level is not None:
            noise = NoiseRecipe.from_values({"unit": unit, "level": level, "seed": noise_seed})
    recipe = {"rate": arguments.missing, "pattern": arguments.pattern, "size": arguments.size}
    recipe = {name: value for name, value in recipe.items() if value is not None}
    mask = arguments.mask
    if mask and recipe:
        raise InputError("--mask goes with none of --missing, --pattern, --per-channel and --size.")
    if arguments.invert_mask and not mask:
        raise InputError("--invert-mask needs --mask.")
    generated = None
    if not mask and (recipe or noise is None):
        generated = MaskRecipe.from_values(recipe | {"seed": mask_seed})
    return FileSubject(
        name=path.name,
        path=path,
        damage=Damage(generated, noise),
        mask=MaskFolder(mask) if mask and mask.is_dir() and not arguments.as_stack else mask,
        invert_mask=arguments.invert_mask,
        sigma=arguments.sigma,
        resize=arguments.resize,
        reading=reading_from(arguments),
        mask_array=arguments.mask_array,
        fixed_seeds=tuple(
            part for part in ("mask", "noise") if getattr(arguments, f"{part}_seed") is not None
        ),
    )
