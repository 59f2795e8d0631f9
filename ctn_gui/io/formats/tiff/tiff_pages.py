"""Telling which of a TIFF's directories are frames, and what else the file holds."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ctn_gui.io.formats.errors import UnreadableFileError
from ctn_gui.io.formats.pictures import raw

MASK = 4  # as a photometric interpretation, and as a subfile type
_LAYERS = 37724
_ALPHA_KINDS = (1, 2)  # premultiplied and straight


class Pages:
    """The pages of an open tifffile.TiffFile, sorted into frames, previews and masks.

    `chain` has the main directories, `every` adds those below them, and `count` is that of frames.
    """

    def __init__(self, tiff: Any) -> None:
        self._tiff = tiff
        self.chain: list[Any] = [page.aspage() for page in tiff.pages]
        if not self.chain:
            raise UnreadableFileError("the file is truncated or damaged (it has no page)")
        self.every = self.chain + [sub for page in self.chain for sub in page.pages or ()]
        # Scanners add previews as further pages, and their infrared channel as a mask.
        full = [page for page in self.every if not page.is_reduced] or self.chain
        self._frames = [page for page in full if not page.is_mask] or full
        self.count = len(self._frames)
        masks = [page for page in full if page.is_mask] if self.count < len(full) else []
        # GDAL's mask says which pixels are valid. A scanner's is grey, and says something else.
        sizes = {(page.imagelength, page.imagewidth) for page in full}
        mark_voids = len(masks) in (1, self.count) and len(sizes) == 1
        mark_voids &= all(page.photometric == MASK and page.ndim == 2 for page in masks)
        self._void_pages = masks if mark_voids else []
        self.has_other_masks = len(masks) > len(self._void_pages)
        # A stack may have one directory, with the other slices' pixels straight after the first's.
        self._has_one_directory = len(self.every) == 1 and self.chain[0].is_contiguous
        if self._has_one_directory and (tiff.is_imagej or tiff.is_shaped or tiff.is_stk):
            self.count = max(1, tiff.series[0].size // max(1, self.chain[0].size))

    def page(self, frame: int) -> Any:
        """Return the tifffile page that describes a frame."""
        return self._frames[0 if self._has_one_directory else frame]

    @property
    def are_alike(self) -> bool:
        """Return whether all frames have one shape and kind, and so can form a stack."""
        kinds = {(p.shape, p.dtype, p.photometric, p.bitspersample) for p in self._frames}
        return len(kinds) == 1

    def voids(self, frame: int | None = None) -> NDArray[np.bool_] | None:
        """Return the voids that mask pages mark, as N × H × W. N is 1 if one serves all frames."""
        pages = self._void_pages
        if frame is not None and len(pages) > 1:
            pages = [pages[frame]]
        return np.stack([page.asarray() == 0 for page in pages]) if pages else None

    def stored(self, frame: int) -> NDArray[Any]:
        """Decode a frame as planes × depth × H × W × interleaved samples."""
        page = self.page(frame)
        if self._has_one_directory and frame:
            self._tiff.filehandle.seek(page.dataoffsets[0] + frame * page.nbytes)
            dtype = self._tiff.byteorder + page.dtype.char
            return self._tiff.filehandle.read_array(dtype, page.size).reshape(page.shaped)
        return page.asarray(squeeze=False)

    def samples(self, frame: int) -> NDArray[Any]:
        """Decode a frame as H × W × samples, with the values that the file stores."""
        page, planes = self.page(frame), self.stored(frame)[:, 0]
        return np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def has_alpha(page: Any, colours: int) -> bool:
    """Return whether the sample after a page's `colours` samples is alpha.

    Writers that omit ExtraSamples mean alpha. Type 0 is something else, such as infrared.
    """
    kinds = page.extrasamples or _ALPHA_KINDS
    return page.samplesperpixel > colours and kinds[0] in _ALPHA_KINDS


def count_colours(page: Any) -> int:
    """Return how many of a page's samples are colour: 1 for grey or a palette, 3, or 4 for CMYK."""
    return {0: 1, 1: 1, 3: 1, 4: 1, 5: 4}.get(page.photometric, min(3, page.samplesperpixel))


def has_other_channels(page: Any) -> bool:
    """Return whether a page has samples beyond its colours and alpha."""
    colours = count_colours(page)
    return page.samplesperpixel > colours + has_alpha(page, colours)


def has_bands(page: Any) -> bool:
    """Return whether a page's samples are spectral bands. One beside RGB is only infrared."""
    if page.photometric in (0, 1):
        return has_other_channels(page)
    return page.photometric == 2 and page.samplesperpixel > 4


def has_layers(page: Any) -> bool:
    """Return whether a page holds Photoshop's layers."""
    return _LAYERS in page.tags


def has_volume_pages(file: BinaryIO) -> bool:
    """Return whether one page of a TIFF is more than a picture: a volume, or spectral bands."""
    with open_tiff(file) as tiff:
        page = Pages(tiff).page(0)
        return page.imagedepth > 1 or has_bands(page)


def lost_by_replacing(file: BinaryIO, *, by_stack: bool = False) -> str | None:
    """Name what a TIFF would lose if a picture, or else a stack, replaced it, or return None."""
    with open_tiff(file) as tiff:
        pages = Pages(tiff)
        page = pages.page(0)
        found = {
            "raw data": raw.has_raw_page(pages.every),
            "other frames": not (by_stack and pages.are_alike)
            and pages.count * page.imagedepth > 1,
            "infrared or mask page": pages.has_other_masks,
            "other channels": not by_stack and has_other_channels(page),
            "layers": has_layers(page),
        }
    return next((what for what, held in found.items() if held), None)


def open_tiff(file: BinaryIO) -> Any:
    """Open a TIFF with tifffile, without the other files that an OME description may name."""
    import tifffile  # slow to import

    file.seek(0)
    return tifffile.TiffFile(file, name="", _multifile=False)
