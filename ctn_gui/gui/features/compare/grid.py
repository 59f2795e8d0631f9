"""The results or their error maps, side by side under one camera."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QScrollArea, QWidget

from ctn_gui.core.pixels import Pixels
from ctn_gui.document.model import Image
from ctn_gui.gui.model import wording
from ctn_gui.gui.viewer.camera import Camera
from ctn_gui.gui.viewer.error_map import error_layer, error_legend
from ctn_gui.gui.viewer.layers import Layer, MaskLayer
from ctn_gui.gui.viewer.picture_view import PictureView
from ctn_gui.gui.viewer.zoom import ZoomButtons
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.storage.display import Look

_GAP = 4
_SMALLEST = 104
_REFERENCES = 2  # the original and the damaged picture come first


@dataclass(frozen=True)
class Tile:
    title: str
    detail: str
    image: Image  # what it was made from
    pixels: Pixels | None
    placeholder: str = ""


class ResultGrid(QWidget):
    picked = Signal(int)  # the index of a tile

    def __init__(self, look_of: Callable[[Image], Look]) -> None:
        super().__init__()
        self._look_of, self._look = look_of, Look()
        self.camera = Camera(self)
        self.views: list[PictureView] = []  # the references, and then a view for each tile
        self._image: Image | None = None
        self._tiles: Sequence[Tile] = ()
        self._sources: dict[PictureView, tuple[object, ...]] = {}
        self.modes = ui.Segments("Pictures")
        self.modes.add("result", "Results", "What each method made.")
        self.modes.add("error", "Error maps", "Where each result differs, on one scale.")
        self.modes.chosen.connect(self.set_mode)
        self._legend = error_legend()
        self._area = QScrollArea()
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._sheet = QWidget()
        self._area.setWidget(self._sheet)
        self._area.installEventFilter(self)
        self.views.append(first := PictureView(self.camera, self._sheet))
        self._zoom = ZoomButtons(first)
        self._zoom.watch(first)
        bar = ui.row(self.modes, self._legend, None, self._zoom, spacing=2)
        self.setLayout(ui.column(bar, self._area, spacing=2))

    def set_mode(self, mode: str) -> None:
        """Show each "result", or its "error"."""
        self.modes.set_value(mode)
        self._legend.setVisible(mode == "error")
        self.show_tiles(self._image, self._tiles)

    def show_tiles(self, image: Image | None, tiles: Sequence[Tile]) -> None:
        """`image` gives the original and the damaged picture."""
        self._image, self._tiles = image, tiles
        if image and (look := self._look_of(image)) != self._look:
            self._look, self._sources = look, {}
        self.modes.buttons["error"].setText(
            "Changes" if image and not image.experiment else "Error maps"
        )
        self._resize_to(_REFERENCES + len(tiles))
        self._show_references(image)
        for view, tile in zip(self.views[_REFERENCES:], tiles, strict=True):
            make = partial(self._result_layers, tile)
            self._show(view, tile.title, tile.detail, (tile.pixels, self.modes.value), make)
            view.set_placeholder(tile.placeholder)
        self._arrange()

    def reveal(self, index: int) -> None:
        self._area.ensureWidgetVisible(self.views[_REFERENCES + index], 0, 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
        return False

    def _resize_to(self, count: int) -> None:
        while len(self.views) > count:
            self._sources.pop(view := self.views.pop(), None)
            view.hide()
            view.deleteLater()
        while len(self.views) < count:
            view = PictureView(self.camera, self._sheet)
            if (index := len(self.views) - _REFERENCES) >= 0:
                view.clicked.connect(lambda *_, index=index: self.picked.emit(index))
            self._zoom.watch(view)
            self.setTabOrder(self.views[-1], view)
            self.views.append(view)

    def _show_references(self, image: Image | None) -> None:
        first, second = self.views[:_REFERENCES]
        if image is None:
            first.set_placeholder("Open a picture, and its results appear here side by side.")
            for view in (first, second):
                self._show(view, "", "", (None,), list)
            return
        picture = image.picture

        def damaged() -> list[Layer]:
            mask = MaskLayer(image.shape, image.missing, (), image.experiment)
            return [Layer.of(image.input, self._look, picture.alpha), mask]

        titles = ("Original", "Damaged") if image.experiment else ("Picture", "Marked")
        self._show(
            first,
            titles[0],
            "",
            (picture,),
            lambda: [Layer.of(picture.pixels, self._look, picture.alpha)],
        )
        self._show(second, titles[1], wording.damage(image), (image,), damaged)

    def _show(
        self,
        view: PictureView,
        title: str,
        detail: str,
        sources: tuple[object, ...],
        make: Callable[[], Sequence[Layer]],
    ) -> None:
        """Layers hold their drawn tiles, so they are made again only from other `sources`."""
        if (title, detail) != (view.title, view.detail):
            view.set_caption(title, detail)
            view.setToolTip(messages.tooltip(wording.joined(title, detail)) if title else "")
        known = self._sources.get(view, ())
        if not (known and known[0] is sources[0] and known[1:] == sources[1:]):
            self._sources[view] = sources
            view.set_layers(make())

    def _result_layers(self, tile: Tile) -> list[Layer]:
        pixels, picture = tile.pixels, tile.image.picture
        if pixels is None:
            return []
        if self.modes.value == "result":
            return [Layer.of(pixels, self._look, picture.alpha)]
        return [error_layer(pixels.__getitem__, picture.pixels, self._look)]

    def _arrange(self) -> None:
        """As many columns as make the pictures largest. If they get too small, the grid scrolls."""
        views = self.views if self._image else self.views[:1]
        room, count = self._area.maximumViewportSize(), len(views)
        width, height = room.width() + _GAP, room.height() + _GAP
        aspect = self._image.shape[1] / self._image.shape[0] if self._image else 1
        caption = self.fontMetrics().height() + 8 + _GAP

        def side(columns: int) -> float:
            tall = height / math.ceil(count / columns) - caption
            return min(width / columns - _GAP, tall * aspect)

        columns = max(range(1, count + 1), key=side)
        down = height // math.ceil(count / columns)
        if side(columns) < _SMALLEST * min(1, aspect):
            width -= self._area.verticalScrollBar().sizeHint().width()
            columns = max(1, min(count, width // (_SMALLEST + 24)))
            down = round(min(width / columns / aspect, 2 * _SMALLEST)) + caption
        across = width // columns
        self._sheet.resize(width - _GAP, down * math.ceil(count / columns) - _GAP)
        for index, view in enumerate(self.views):
            row, column = divmod(index, columns)
            view.setGeometry(column * across, row * down, across - _GAP, down - _GAP)
            view.setVisible(index < count)
