"""The results or their error maps, side by side under one camera."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QScrollArea, QWidget

from ctn_gui.core.data.pixels import Pixels
from ctn_gui.document.model.document import Image
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer import cache
from ctn_gui.gui.viewer.camera import Camera
from ctn_gui.gui.viewer.legend import error_legend
from ctn_gui.gui.viewer.picture_view import Pane, PictureView
from ctn_gui.gui.viewer.slice_bar import SliceBar
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.controls import Segments

_GAP = 4
_SMALLEST = 104
_CAPTION_SHRINK = 0.85  # a caption that would have to shrink more takes two lines
_REFERENCES = 2  # the original and the damaged picture come first
_MODES = {
    "result": ("Results", "What each method made."),
    "error": ("Error maps", "Where each result differs, on one scale."),
}


@dataclass(frozen=True)
class ResultTile:
    """The caption and the pixels of one run in the grid, or a placeholder without pixels."""

    title: str
    detail: str
    image: Image  # what it was made from
    pixels: Pixels | None
    placeholder: str = ""


class ResultGrid(QWidget):
    """The grid of the original, the damaged picture and each run's result, zoomed together."""

    picked = Signal(int)  # the index of a tile

    def __init__(self, controller: Controller, zooms: Sequence[QAction]) -> None:
        super().__init__()
        self._controller, self.slices = controller, SliceBar(controller, narrow=True)
        self.camera = Camera(self)
        self.views: list[PictureView] = []  # the references, and then a view for each tile
        self._image: Image | None = None
        self._tiles: Sequence[ResultTile] = ()
        self.modes = Segments("Pictures", _MODES)
        self.modes.chosen.connect(self.set_mode)
        self._legend = error_legend()
        self._area = QScrollArea()
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sheet = QWidget()
        self._area.setWidget(self._sheet)
        self._area.installEventFilter(self)
        self.views.append(PictureView(self.camera, self._sheet))
        self.views[0].installEventFilter(self)
        bar = ui.row(self.modes, self._legend, None, *map(ui.action_button, zooms), spacing=2)
        self.pictures = ui.holder(ui.column(self._area))
        self.setLayout(ui.column(bar, self.pictures, self.slices, spacing=2))

    def set_mode(self, mode: str) -> None:
        """Show each run's "result", or its "error" map."""
        self.modes.set_value(mode)
        self._legend.setVisible(mode == "error")
        self.show_tiles(self._image, self._tiles)

    def show_tiles(self, image: Image | None, tiles: Sequence[ResultTile]) -> None:
        """Show these runs, after the original and the damaged picture of `image`."""
        self._image, self._tiles = image, tiles
        repair = image and not image.experiment
        self.modes.buttons["error"].setText("Changes" if repair else "Error maps")
        panes = [*self._reference_panes(image), *map(self._pane_for, tiles)]
        self._set_view_count(len(panes))
        if image:
            self.camera.set_geometry(self._controller.slicer_for(image).geometry)
        for view, pane in zip(self.views, panes, strict=True):
            view.display(pane)
            view.on_step = self._controller.slices.step
            caption = wording.joined(pane.title, pane.detail)
            view.setToolTip(messages.tooltip(caption) if caption else "")
        self._arrange()

    def scroll_to_tile(self, index: int) -> None:
        """Scroll the grid so that the run with this index is in view."""
        self._area.ensureWidgetVisible(self.views[_REFERENCES + index], 0, 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Lay the grid out again when its area is resized or its font changes."""
        if event.type() == (
            QEvent.Type.Resize if watched is self._area else QEvent.Type.FontChange
        ):
            self._arrange()
        return False

    def _set_view_count(self, count: int) -> None:
        """Create or delete picture views until there are `count` of them."""
        while len(self.views) > count:
            (view := self.views.pop()).hide()
            view.deleteLater()
        while len(self.views) < count:
            view = PictureView(self.camera, self._sheet)
            if (index := len(self.views) - _REFERENCES) >= 0:
                view.clicked.connect(lambda *_, index=index: self.picked.emit(index))

            self.setTabOrder(self.views[-1], view)
            self.views.append(view)

    def _reference_panes(self, image: Image | None) -> list[Pane]:
        """Return the grid's first two panes: the original picture and the damaged one."""
        if image is None:
            return [Pane("", placeholder="Open a picture, and its results appear here."), Pane("")]
        display = self._controller.display_transform(image)
        slicer = self._controller.slicer_for(image)
        clean, given = (
            cache.picture_layer(p, display, slicer) for p in (image.picture.pixels, image.input)
        )
        mask = cache.mask_layer(slicer, image.missing, image.experiment)
        first, second = ("Original", "Damaged") if image.experiment else ("Picture", "Marked")
        return [
            Pane(first, "", [clean]),
            Pane(second, wording.describe_damage(image), [given, mask]),
        ]

    def _pane_for(self, tile: ResultTile) -> Pane:
        """Return the pane of a run's result or its error map, as the mode says."""
        pixels, picture = tile.pixels, tile.image.picture
        display = self._controller.display_transform(tile.image)
        slicer = self._controller.slicer_for(tile.image)
        if pixels is None:
            return Pane(tile.title, tile.detail, placeholder=tile.placeholder)
        if self.modes.value == "result":
            return Pane(tile.title, tile.detail, [cache.picture_layer(pixels, display, slicer)])
        error = cache.error_layer(pixels, pixels.__getitem__, picture.pixels, slicer, display)
        return Pane(tile.title, tile.detail, [error])

    def _arrange(self) -> None:
        """Place the views in as many columns as make the pictures largest.

        If the pictures would be too small, the grid scrolls.
        """
        views = self.views if self._image else self.views[:1]
        room, count = self._area.maximumViewportSize(), len(views)
        width, height = room.width() + _GAP, room.height() + _GAP
        shape = self._controller.slicer_for(self._image).shape if self._image else (1, 1)
        aspect = operator.truediv(*self.camera.geometry.size(shape))
        longest = _CAPTION_SHRINK * max(view.caption_width for view in views)

        def caption_lines(columns: int) -> int:
            """Return whether captions need 1 or 2 lines with so many columns."""
            return 1 if longest <= width / columns - _GAP else 2

        def caption_height(columns: int) -> int:
            """Return the height of a caption and its gap with so many columns."""
            return caption_lines(columns) * views[0].fontMetrics().height() + 8 + _GAP

        def picture_width(columns: int) -> float:
            """Return the width of each picture with so many columns."""
            tall = height / math.ceil(count / columns) - caption_height(columns)
            return min(width / columns - _GAP, tall * aspect)

        columns = max(range(1, count + 1), key=picture_width)
        down = height // math.ceil(count / columns)
        if picture_width(columns) < _SMALLEST * min(1, aspect):
            width -= self._area.verticalScrollBar().sizeHint().width()
            columns = max(1, min(count, width // (_SMALLEST + 24)))
            down = round(min(width / columns / aspect, 2 * _SMALLEST)) + caption_height(columns)
        across = width // columns
        self._sheet.resize(width - _GAP, down * math.ceil(count / columns) - _GAP)
        for index, view in enumerate(self.views):
            row, column = divmod(index, columns)
            view.caption_lines = caption_lines(columns)
            view.update()
            view.setGeometry(column * across, row * down, across - _GAP, down - _GAP)
            view.setVisible(index < count)
