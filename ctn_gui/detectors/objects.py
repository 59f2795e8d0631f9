"""Selecting an object with Segment Anything 2.1 (Ravi et al., 2024).

The slow step embeds a region of a picture once. Each prompt on that embedding is then quick.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from ctn_gui.core.damage.objects import Point, Prompt, Segment, cell_at, cleaned
from ctn_gui.core.data.pixels import Floats, Pixels, to_unit
from ctn_gui.core.geometry.box import Box, lengths
from ctn_gui.detectors.object_model import REPOSITORY, ModelUnavailableError
from ctn_gui.io.display import DisplayTransform
from ctn_gui.tensor import devices

_SIDE = 1024  # of the model's input
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
# People point at whole things, so a larger answer wins unless its score is this much lower.
_SCORE_SLACK = 0.25
# A larger answer that covers more than this share of the region is taken for the background.
_BACKGROUND_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Embedding:
    """The model's features of one region of a picture, on the device that made them."""

    model: Any
    features: list[torch.Tensor]
    region: Box

    def segment(self, prompt: Prompt) -> Segment:
        """Return the three objects that a prompt may mean, with the likeliest one chosen."""
        logits, scores = self._decode(prompt)
        on, off = (
            [at for point in points if (at := cell_at(point, self.region, logits.shape[1:]))]
            for points in (prompt.on, prompt.off)
        )
        logits = np.stack([cleaned(each, on, off) for each in logits])
        shares = (logits > 0).mean(axis=(1, 2))
        order = np.argsort(shares, kind="stable")
        logits, scores, shares = logits[order], scores[order], shares[order]
        # An answer that contradicts a click loses to any that does not.
        scores -= sum(logits[:, *at] <= 0 for at in on) + sum(logits[:, *at] > 0 for at in off)
        scores -= shares == 0
        near_best = (scores >= scores.max() - _SCORE_SLACK) & (shares <= _BACKGROUND_SHARE)
        size = np.flatnonzero(near_best)[-1] if near_best.any() else scores.argmax()
        return Segment(prompt, self.region, logits, int(size))

    def _decode(self, prompt: Prompt) -> tuple[Floats, Floats]:
        """Return the model's 3 × h × w logits for a prompt, and its score for each of the three."""
        device = self.features[0].device
        corner = np.array([side.start for side in self.region[::-1]])
        scale = _SIDE / np.array(lengths(self.region)[::-1])

        def placed(points: Sequence[Point]) -> torch.Tensor:
            """Return N × 2 points in the model's input, where whole numbers are pixels' centres."""
            places = (np.array(points) - corner) * scale - 0.5
            return torch.tensor(places, dtype=torch.float32, device=device)

        inputs = {}
        if points := prompt.on + prompt.off:
            labels = [1] * len(prompt.on) + [0] * len(prompt.off)
            inputs["input_points"] = placed(points)[None, None]
            inputs["input_labels"] = torch.tensor([[labels]], device=device)
        if prompt.corners:
            inputs["input_boxes"] = placed(prompt.corners).reshape(1, 1, 4)
        with devices.computing(), torch.no_grad():
            found = self.model(image_embeddings=self.features, multimask_output=True, **inputs)
        return found.pred_masks[0, 0].numpy(force=True), found.iou_scores[0, 0].numpy(force=True)


def shown_colours(
    read: Callable[[Box], Pixels], alpha: Pixels | None, display: DisplayTransform, region: Box
) -> NDArray[np.uint8]:
    """Return a region as the screen shows it, in h × w × 3 bytes, with transparency as grey.

    Of a large region it reads only as many pixels as the model can use.
    """
    sparse = tuple(
        slice(side.start, side.stop, math.ceil(length / (2 * _SIDE)))
        for side, length in zip(region, lengths(region), strict=True)
    )
    colours = display.colours(read(sparse))
    if alpha is None:
        return colours
    opacity = np.nan_to_num(to_unit(alpha[sparse])).clip(0, 1)[..., None]
    return (opacity * colours + (1 - opacity) * 128).round().astype(np.uint8)


def embed(colours: NDArray[np.uint8], region: Box, folder: Path, device: str) -> Embedding:
    """Return the embedding of a region's h × w × 3 colours, by the model in a folder."""
    return devices.computed_on(device, partial(_embed, colours, region, folder))


def segments_for(embedding: Embedding, prompt: Prompt, size: int | None = None) -> list[Segment]:
    """Return the segments of the object that a prompt with any number of points means.

    A point that the answer to the whole prompt gets wrong adds or subtracts its own segment.
    """
    whole = embedding.segment(prompt)
    whole = whole if size is None else replace(whole, size=size)
    added = [Prompt((point,), prompt.off) for point in prompt.on if not whole.contains(point)]
    segments = [whole, *(embedding.segment(each) for each in added if each != prompt)]
    for point in prompt.off:
        if any(each.contains(point) for each in segments if not each.subtracts):
            segments.append(replace(embedding.segment(Prompt((point,), prompt.on)), subtracts=True))
    return segments


@lru_cache(maxsize=1)
def load_model(folder: Path, device: torch.device) -> Any:
    """Return the model in a folder, on a device. It reads no code and uses no network."""
    from transformers import Sam2Config, Sam2Model  # slow to import

    refusal = f"The files in {folder} are damaged, or are not those of {REPOSITORY}."
    try:
        with _quiet_transformers():
            settings, _ = Sam2Config.get_config_dict(folder, local_files_only=True)
            if settings.get("model_type") not in ("sam2", "sam2_video"):
                raise ValueError("another kind of model")
            model, report = Sam2Model.from_pretrained(
                folder,
                local_files_only=True,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
    except MemoryError:
        raise
    except Exception as error:  # JSON, safetensors and transformers each have their own
        raise ModelUnavailableError(refusal) from error
    if report["missing_keys"]:
        raise ModelUnavailableError(refusal)
    return model.to(device).eval()


def _embed(
    colours: NDArray[np.uint8], region: Box, folder: Path, device: torch.device
) -> Embedding:
    """Resize and normalise colours as the model was trained, and run its image encoder."""
    model = load_model(folder, device)
    with devices.computing(), torch.no_grad():
        picture = torch.tensor(np.ascontiguousarray(colours)).permute(2, 0, 1)[None] / 255
        picture = F.interpolate(picture, (_SIDE, _SIDE), mode="bilinear", antialias=True)
        mean, deviation = (torch.tensor(each).view(3, 1, 1) for each in (_MEAN, _DEVIATION))
        with devices.low_precision(device):
            features = model.get_image_embeddings(((picture - mean) / deviation).to(device))
    # The decoder stays in float32, because bfloat16 would move a click by several pixels.
    return Embedding(model, [each.float().contiguous() for each in features], region)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Silence the loading bar, and the warning that the file's weights for video go unused."""
    from transformers.utils import logging

    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
