"""Which of a TIFF's directories are frames, and what else the file holds."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ctn_gui.storage.codecs import raw
from ctn_gui.storage.codecs.samples import Unreadable

_LAYERS = 37724
_ALPHA_KINDS = (1, 2)  # premultiplied and straight


class Pages:
    """An open tifffile.TiffFile's pictures."""

    def __init__(self, tiff: Any) -> None:
        self._tiff = tiff
        self.chain: list[Any] = [page.aspage() for page in tiff.pages]
        if not self.chain:
            raise Unreadable("the file is truncated or damaged (it has no page)")
        self.every = self.chain + [sub for page in self.chain for sub in page.pages or ()]
        # Scanners add previews as further pages, and their infrared channel as a mask.
        full = [page for page in self.every if not page.is_reduced] or self.chain
        self._frames = [page for page in full if not page.is_mask] or full
        self.has_masks = len(full) > len(self._frames)
        self.count = len(self._frames)
        # A stack may have one directory, with the other slices' pixels straight after the first's.
        self._headless = len(self.every) == 1 and self.chain[0].is_contiguous
        if self._headless and (tiff.is_imagej or tiff.is_shaped or tiff.is_stk):
            self.count = max(1, tiff.series[0].size // max(1, self.chain[0].size))

    def page(self, frame: int) -> Any:
        return self._frames[0 if self._headless else frame]

    def samples(self, frame: int) -> NDArray[Any]:
        """H × W × samples, as stored."""
        page = self.page(frame)
        if self._headless and frame:
            self._tiff.filehandle.seek(page.dataoffsets[0] + frame * page.nbytes)
            dtype = self._tiff.byteorder + page.dtype.char
            stored = self._tiff.filehandle.read_array(dtype, page.size).reshape(page.shaped)
        else:
            stored = page.asarray(squeeze=False)  # planes × 1 × H × W × interleaved samples
        return np.moveaxis(stored[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def has_alpha(page: Any, colours: int) -> bool:
    """Writers that omit ExtraSamples mean alpha. Type 0 is something else, such as infrared."""
    kinds = page.extrasamples or _ALPHA_KINDS
    return page.samplesperpixel > colours and kinds[0] in _ALPHA_KINDS


def colours_of(page: Any) -> int:
    return {0: 1, 1: 1, 3: 1, 4: 1, 5: 4}.get(page.photometric, min(3, page.samplesperpixel))


def has_other_channels(page: Any) -> bool:
    colours = colours_of(page)
    return page.samplesperpixel > colours + has_alpha(page, colours)


def has_layers(page: Any) -> bool:
    return _LAYERS in page.tags


def beyond_one_picture(file: BinaryIO) -> str | None:
    """What the file holds that no single picture can take the place of."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="") as tiff:
        pages = Pages(tiff)
        page = pages.page(0)
        found = {
            "raw data": raw.has_raw_page(pages.every),
            "other frames": pages.count > 1 or page.imagedepth > 1,
            "infrared or mask page": pages.has_masks,
            "other channels": has_other_channels(page),
            "layers": has_layers(page),
        }
    return next((what for what, held in found.items() if held), None)
