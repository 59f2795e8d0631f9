"""A project's stored form, and the migrations from its earlier formats.

The keys here are the format. The classes may be renamed freely; a change of keys or of meaning
needs a migration at the end of `_MIGRATIONS`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ctn_gui.core.cores import Cores
from ctn_gui.core.damage.ranged_mask import MaskSpan, RangedMask
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import Plane
from ctn_gui.core.metrics import Scores
from ctn_gui.core.records import Curves, Result, Stretch
from ctn_gui.core.task import Method
from ctn_gui.core.texture_sources import TextureOrigins, TextureSources
from ctn_gui.document.model.document import ChosenRun, Document, Image, Run, View
from ctn_gui.document.model.excerpt import Excerpt
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.io.fingerprint import Fingerprint
from ctn_gui.io.formats.tiff.shifted_integers import is_shifted, unshift_picture, unshift_values

Json = dict[str, Any]


def _keys(text: str, **renamed: str) -> dict[str, str]:
    """Map stored keys to field names: each word of `text` to itself, and then `renamed`."""
    return {key: key for key in text.split()} | renamed


# For each class, its keys and the fields that they hold. An image's `source` is left out: a project
# travels, so it neither tells nor follows where its files came from.
# The one exception is an excerpt, which needs its file.
KEYS: dict[type, dict[str, str]] = {
    Document: _keys(
        "images runs method stack_method chosen_runs selected view contrast_limits",
        sights="slice_settings",
    ),
    ChosenRun: _keys("run revision"),
    View: _keys("mode x y zoom"),
    SliceSettings: _keys("plane along colour_map mix own_levels"),
    Plane: _keys("at shown flipped"),
    Image: _keys(
        "name picture original cropped experiment missing recipe noise noisy sigma sources"
        " id revision excerpt"
    ),
    Excerpt: _keys("path fingerprint axes length start count marks"),
    Fingerprint: _keys("size changed digest"),
    RangedMask: _keys("axis spans"),
    MaskSpan: _keys("start stop missing"),
    Run: _keys("image result number joint strength colour_strength id"),
    Data: _keys(
        "pixels alpha icc exif xmp dpi no_data frame frames notices origin encoded axes spacing"
        " labels void_mask"
    ),
    MaskRecipe: _keys("pattern rate size seed"),
    NoiseRecipe: _keys("unit level seed"),
    Method: _keys("algorithm options"),
    Result: _keys(
        "name method pixels scores held_out curves iterations seconds stop rank parameters sigma"
        " device notices internals parts borrowed network_parameters"
    ),
    TextureSources: _keys("only never guides"),
    TextureOrigins: _keys("places shifts amount"),
    Scores: _keys("psnr rse ssim slice_psnr angle"),
    Curves: _keys("step seconds loss held_out psnr rank stretches"),
    Stretch: _keys("label algorithm start"),
    Cores: _keys("format cores learned folded origin"),
}


def _images(document: Json) -> Iterator[Json]:
    """Yield the JSON of every image in a project, also of the copies that runs hold."""
    yield from document["images"]
    yield from (run["image"] for run in document["runs"])


def _to_format_2(document: Json) -> None:
    """Migrate a project's JSON from format 1 to format 2, in place.

    What the networks learned becomes named arrays. Repairs of format 1 had no texture.
    """
    _write_out_old_defaults(document)
    for run in document["runs"]:
        method, image = run["result"]["method"], run["image"]
        if method["algorithm"] == "tiled" and image["missing"] and not image["experiment"]:
            method["options"]["texture"] = 0.0
    for image in _images(document):
        image.pop("source", None)
    for cores in filter(None, (run["result"]["internals"] for run in document["runs"])):
        mains = enumerate(cores.pop("main_cores") or (), 1)
        layer, filters = cores.pop("first_layer") or {}, cores.pop("filters") or {}
        learned = {f"main_core_{number}": core for number, core in mains} | {
            "first_initial": layer.get("initial"),
            "first_shift": layer.get("shift"),
            "first_direction": layer.get("direction"),
            "first_change": layer.get("dense_change"),
            "filters": filters.get("weights"),
            "filters_initial": filters.get("initial"),
            "responses": filters.get("responses"),
            "tile": filters.get("tile"),
        }
        cores["learned"] = {name: part for name, part in learned.items() if part is not None}


def _write_out_old_defaults(document: Json) -> None:
    """Add format 1's default learning rates to each stored method of CTN and tCTN.

    A method stores only what differs from the defaults, and format 2 has other defaults.
    """
    defaults: dict[str, Json] = {
        "ctn": {"learning_rate": "auto", "network_rate": 2e-4, "first_layer_factor": 1.0},
        "tctn": {"first_layer_factor": 1.0},
    }
    for method in (document["method"], *(run["result"]["method"] for run in document["runs"])):
        method["options"] = {**defaults.get(method["algorithm"], {}), **method["options"]}


_PLAIN_DESCENT: Json = {"smoothness": 0.0, "narrow_start": 0.0}
_DEFAULTS_OF_FORMAT_2: dict[str, Json] = {
    "gd": _PLAIN_DESCENT,
    "ctn": _PLAIN_DESCENT | {"network_rate": 6e-3},
    "tctn": _PLAIN_DESCENT | {"first_layer_factor": 40.0, "network_phase": 1.0, "beta1": 0.75},
}


def _to_format_3(document: Json) -> None:
    """Migrate a project's JSON from format 2 to format 3, in place.

    Format 2 kept neither the run that the user chose nor the contrast limits. Its Tiled tCTN could
    adapt to the picture. Such a run loses those options, and keeps its result and its curves.
    GD, CTN and tCTN had other defaults, which their stored methods must spell out.
    """
    document.update(chosen_runs={}, contrast_limits={})
    methods = [document["method"], document.get("stack_method")]
    for method in [*methods, *(run["result"]["method"] for run in document["runs"])]:
        if method and method["algorithm"] == "tiled":
            method["options"].pop("iterations", None)
            method["options"].pop("learning_rate", None)
        elif method:
            method["options"] = (
                _DEFAULTS_OF_FORMAT_2.get(method["algorithm"], {}) | method["options"]
            )


_MIGRATIONS: tuple[Callable[[Json], None], ...] = (_to_format_2, _to_format_3)
FORMAT = 1 + len(_MIGRATIONS)


def migrate(document: Json, version: int) -> None:
    """Bring the JSON of a project up to `FORMAT`, in place."""
    if version < 1:
        raise ValueError(f"there is no format {version}")
    for migration in _MIGRATIONS[version - 1 :]:
        migration(document)


def unshift_integers(document: Document) -> Document:
    """Give each picture from a TIFF of signed or wide integers that file's own type and values.

    Formats 1 and 2 hold them shifted into uint16. This migration changes arrays, and so follows the
    decoding. What images and runs shared before it, they still share.
    """
    converted: dict[int, Any] = {}

    def once(old: Any, convert: Callable[..., Any], *arguments: Data) -> Any:
        """Return the conversion of an object, which is made only the first time."""
        if old is not None and id(old) not in converted:
            converted[id(old)] = convert(old, *arguments)
        return converted.get(id(old))

    def convert_picture(old: Data) -> Data:
        """Return a picture with its file's own integer type and values."""
        return replace(unshift_picture(old), pixels=once(old.pixels, unshift_values, old))

    def convert_image(old: Image) -> Image:
        """Return an image with its picture, original and noisy pixels converted, if shifted."""
        if not is_shifted(old.picture):
            return old
        return replace(
            old,
            picture=once(old.picture, convert_picture),
            original=once(old.original, unshift_values, old.picture),
            noisy=once(old.noisy, unshift_values, old.picture),
        )

    def convert_run(old: Run) -> Run:
        """Return a run with its image and its result converted, if they were shifted."""
        if not is_shifted(old.image.picture):
            return old
        pixels = once(old.result.pixels, unshift_values, old.image.picture)
        result = replace(old.result, pixels=pixels)
        return replace(old, image=once(old.image, convert_image), result=result)

    images = tuple(once(image, convert_image) for image in document.images)
    return replace(document, images=images, runs=tuple(map(convert_run, document.runs)))
