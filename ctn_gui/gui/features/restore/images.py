"""The list of open images. Selecting several runs them jointly."""

from PySide6.QtCore import QItemSelectionModel, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer, SliceSettings
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer import cache
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.io.display import DisplayTransform

_SIDE = 40


class ImagesPanel(QWidget):
    """The dock that lists the open images with thumbnails, and selects them."""

    def __init__(self, controller: Controller, commands: Commands, samples: QMenu) -> None:
        super().__init__()
        self._controller = controller
        self._listed: tuple[Image, ...] = ()
        self._displays: dict[int, DisplayTransform] = {}  # of each row's thumbnail
        self.list = QListWidget()
        self.list.setIconSize(QSize(_SIDE, _SIDE))
        self.list.setUniformItemSizes(True)
        self.list.setAccessibleName("Images")
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.list.addActions([commands.damage_all, commands.remove_image])
        self.list.itemSelectionChanged.connect(self._on_selection_changed)
        tip = "Add a photograph or a stack that comes with the app."
        more = ui.menu_button("Samples", tip, "image-multiple-outline", samples)
        buttons = ui.row(more, None, ui.action_button(commands.remove_image))
        self._hint = ui.label("Select several to run them jointly.", "muted", wrap=True)
        self.setLayout(ui.column(self.list, self._hint, buttons, margin=(6, 0, 0, 0), spacing=2))
        controller.changed.connect(self._refresh)
        self._refresh()

    def _on_selection_changed(self) -> None:
        """Select the list's chosen images in the controller, with the current row first."""
        rows = sorted(index.row() for index in self.list.selectedIndexes())
        rows.sort(key=lambda row: row != self.list.currentRow())
        self._controller.select(
            *([self._listed[row] for row in rows] or self._controller.selection)
        )

    def _refresh(self) -> None:
        """Update the list's rows, thumbnails and selection from the document."""
        images, selected = self._controller.document.images, self._controller.session.selected
        with QSignalBlocker(self.list):
            while self.list.count() > len(images):
                self.list.takeItem(len(images))
            for row, image in enumerate(images):
                if row == self.list.count():
                    self.list.addItem(QListWidgetItem())
                item = self.list.item(row)
                old = self._listed[row] if row < len(self._listed) else None
                if old is not image:
                    kind = "Experiment" if image.experiment else "Repair"
                    if image.picture.frames > 1:
                        kind += f", frame {image.picture.frame + 1}"
                    if image.picture.is_stack:
                        kind += ", stack"
                    item.setText(f"{' '.join(image.name.split())}\n{kind}")
                    size = wording.dimensions(image.picture)
                    lines = image.source or image.name, size, wording.describe_damage(image)
                    item.setToolTip(messages.tooltip("\n".join(lines)))
                slice_settings = image.initial_slice_settings()
                display = self._controller.display_transform(image, slice_settings)
                if (
                    old is None
                    or old.picture.pixels is not image.picture.pixels
                    or display != self._displays[row]
                ):
                    self._displays[row] = display
                    item.setIcon(self._thumbnail(image, display, slice_settings))
                item.setSelected(image.id in selected)
                if selected[:1] == (image.id,) and self.list.currentRow() != row:
                    self.list.setCurrentRow(row, QItemSelectionModel.SelectionFlag.NoUpdate)
        self._listed = images
        self._hint.setVisible(len(images) > 1)

    def _thumbnail(
        self, image: Image, display: DisplayTransform, slice_settings: SliceSettings
    ) -> QIcon:
        """Return a square icon of an image's working picture."""
        side = 2 * _SIDE  # sharp at 200% scale
        slicer = PlaneSlicer(image.picture, slice_settings)
        layer = cache.picture_layer(image.picture.pixels, display, slicer)
        small = layer.thumbnail(side, slicer.geometry)
        square = QPixmap(side, side)
        square.fill(Qt.GlobalColor.transparent)
        with QPainter(square) as painter:
            painter.drawImage((side - small.width()) // 2, (side - small.height()) // 2, small)
        icon = QIcon(square)
        icon.addPixmap(square, QIcon.Mode.Selected)  # or selection would tint it
        return icon
