"""The views and figures that Tiled tCTN offers for inspection."""

from dataclasses import replace

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import from_unit, to_unit
from ctn_gui.core.metrics import psnr
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.views.filters import FirstConvolution
from ctn_gui.solvers.texture.view import TEXTURE_VIEW
from ctn_gui.solvers.tiled import rings
from ctn_gui.solvers.tiled.network import INPUTS, STRIDE
from ctn_gui.tensor.pyramid import fill_smoothly

_FIRST_LAYER = FirstConvolution(
    inputs=INPUTS,
    described="a rough fill of the picture, its fine detail, and the mask of missing values",
    channels="colours",
    stride=STRIDE,
    # Runs in projects of formats 1 and 2 may have adapted the filters.
    learning="adapting to this picture",
    unchanged="These filters are the pretrained ones: Tiled tCTN does not train on the picture.",
)


def _rough_psnr(run: Snapshot) -> float:
    """Return the PSNR of the smooth fill that the network starts from."""
    values = to_unit(run.subject.given).copy()
    if run.subject.missing is not None:
        fill_smoothly(values, run.subject.missing)
    return psnr(from_unit(values, run.subject.picture.dtype), Data(run.subject.picture))


INSPECTION = replace(
    _FIRST_LAYER.inspection(TEXTURE_VIEW),
    cores_at=rings.cores_at,
    has_parts=rings.can_repeat,
    figures={"rough_psnr": _rough_psnr},
)
