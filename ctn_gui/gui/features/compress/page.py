"""The Compress page: the picture beside its compressed form, and quality against size."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.planes import pixel_mask_shape
from ctn_gui.core.errors import InputError
from ctn_gui.core.palette import GREY, assign_inks
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer
from ctn_gui.gui.features.compress.controls import RankControls
from ctn_gui.gui.features.compress.explorer import JPEG, CompressionExplorer, CompressionResult
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.shell.page import Page
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer import cache
from ctn_gui.gui.viewer.camera import Camera
from ctn_gui.gui.viewer.layers import Layer
from ctn_gui.gui.viewer.picture_chooser import PictureChooser
from ctn_gui.gui.viewer.picture_view import Pane, PictureView
from ctn_gui.gui.viewer.slice_bar import SliceBar
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.chart import ChartView
from ctn_gui.gui.widgets.controls import LiveLabel, Notice, ProgressBar, Segments
from ctn_gui.gui.widgets.file_dialogs import EXACT_KINDS, choose_destination, choose_file
from ctn_gui.gui.widgets.input_filters import keep_plain_keys
from ctn_gui.gui.widgets.save_options import kinds_for
from ctn_gui.io import writing
from ctn_gui.io.compressed import read_compressed, write_compressed
from ctn_gui.io.registry import own_suffix, stem_of
from ctn_gui.io.writing import save_losses
from ctn_gui.report.chart_data import Chart, Line

_CORES = {"Tensor cores": (".npz",)}
_MODES = {
    "side": ("Side by side", "The two pictures next to each other."),
    "slider": ("Before / after", "One view, with a slider to drag across it."),
}
_SETTLE_MS = 120
_FIGURES = {
    "Size": "The cores as 32-bit numbers. The file adds the metadata, and zip saves a little.",
    "Compression": "The picture's values over the numbers in the cores.",
    "Quality": "The picture that the cores give back, against the original.",
    "Time": "To find the cores. Ranks that share a random projection compute it only once.",
}


class CompressPage(Page):
    """The page that stores a picture as tensor cores, and plots quality against size."""

    title, icon = "Compress", "zip-box-outline"
    tip = "Store the picture as small cores, and weigh quality against size."
    takes_pictures = True
    built = False

    def __init__(self, controller: Controller, shell: Shell) -> None:
        super().__init__(controller)
        self._shell = shell
        self._opened: tuple[Path, CompressionResult] | None = None
        self._opened_image: Image | None = None  # what those cores give back
        self._noticed: CompressionResult | None = None
        shell.layout.add_page(self)

    def build(self) -> None:
        """Make the page's widgets, and have them follow the model."""
        controller = self.controller
        self.explorer = CompressionExplorer(controller.jobs)
        self.picture = PictureChooser(controller)
        self.controls = RankControls()
        self.chart = ChartView("Quality against size appears here, rank by rank.")
        self.notice = Notice()
        camera = Camera(self)
        self.original, self.result = PictureView(camera), PictureView(camera)
        self.zoomed, self.modes = self.result, Segments("View", _MODES)
        self.slices = SliceBar(controller)
        self.original.on_step = self.result.on_step = controller.slices.step
        self.figures = {name: ui.label() for name in _FIGURES}
        self.bar = ProgressBar()
        self.bar.setMaximumWidth(120)
        self.state = LiveLabel()
        tip = "Save the cores, which ctn expand and numpy can read."
        self.save = ui.button("Save .npz…", tip, self._save_cores, "content-save-outline", True)
        self.open = ui.button("Open .npz…", "Look at cores saved earlier.", self._open_cores)
        tip = "Save the picture that the cores give back."
        self.expand = ui.button("Save as picture…", tip, self._save_picture)
        self.back = ui.button("Close the file", "Go back to compressing.", self._on_choice_changed)
        self._settle = QTimer(self, interval=_SETTLE_MS, singleShot=True)
        self._arrange()
        keep_plain_keys(self)
        self._settle.timeout.connect(self._request_compression)
        self.explorer.progressed.connect(self._show_progress)
        self.controls.changed.connect(self._on_choice_changed)
        self.modes.chosen.connect(self._refresh)
        self.explorer.changed.connect(self._refresh)
        controller.selection_changed.connect(self._on_choice_changed)
        controller.changed.connect(self._request_compression)
        controller.slices.changed.connect(self._refresh)
        controller.jobs.with_engine(self._on_engine_loaded)

    @property
    def shown(self) -> CompressionResult | None:
        """Return the result in view: that of an opened file, or the latest compression."""
        return self._opened[1] if self._opened else self.explorer.result

    def run(self) -> None:
        """Compress with what has been typed. The page otherwise works without Run."""

        self._on_choice_changed()

    def showEvent(self, event: QShowEvent) -> None:

        self._request_compression()

    def hideEvent(self, event: QHideEvent) -> None:
        """Stop compressing when another page is shown, but not when the window is minimised."""
        if self.built and not event.spontaneous():  # a minimised window works on
            self.explorer.suspend()
            self.controller.slices.set_page_image(self, None)

    def _arrange(self) -> None:
        """Lay out the two pictures, and the panel of controls, figures, plot and buttons."""
        zoom = ui.row(*map(ui.action_button, self._shell.zooms), spacing=0)
        bar = ui.row(self.modes, self.bar, self.state, zoom, spacing=10)
        views = ui.holder(ui.row((self.original, 1), (self.result, 1), spacing=4))
        self.notice.float_over(views)
        left = ui.column(bar, (views, 1), self.slices, spacing=2)
        figures = forms.form_layout()
        for name, tip in _FIGURES.items():
            forms.add_row(figures, name, self.figures[name], tip)
            self.figures[name].setToolTip(messages.tooltip(tip))
        buttons = ui.row(self.save, self.open), ui.row(self.expand, self.back)
        choices = self.picture, self.controls, ui.rule()
        panel = ui.holder(ui.column(*choices, figures, (self.chart, 1), *buttons))
        panel.setFixedWidth(50 * self.fontMetrics().horizontalAdvance("x"))
        self.setLayout(ui.row(left, panel, margin=6, spacing=10))

    def _on_engine_loaded(self, engine: Engine) -> None:
        """List the methods, and request the first compression."""
        self.controls.list_methods(engine)
        self._request_compression()

    def _on_choice_changed(self) -> None:
        """Close any opened file, and request a compression once the controls have settled."""
        self._opened = self._opened_image = None
        self._settle.start()
        self._refresh()

    def _request_compression(self) -> None:
        """Ask the explorer to compress the shown image as the controls say, if the page shows."""
        controller, image = self.controller, self.controller.image
        if image is None:
            self.explorer.reset()
        elif self.isVisible() and controller.jobs.engine and not self._opened:
            self.controls.fit_to(image)
            self.explorer.device = str(controller.method.options.get("device", "auto"))
            self.explorer.request(image, self.controls.choice(), self.controls.curve_ranks())
        self._refresh()

    def _refresh(self) -> None:
        """Update the buttons, pictures, figures and plot, if the page is visible."""
        if not self.isVisible():
            return
        controller, shown = self.controller, self.shown
        controller.slices.set_page_image(self, self._opened_image)
        loading = controller.why_no_engine()
        behind = not self._opened and (self.explorer.pending or self._settle.isActive())
        nothing = None if shown else "There are no cores."
        nothing = "This rank is not ready yet." if behind else nothing
        ui.disable(self.controls, loading or controller.why_no_image())
        ui.disable(self.open, loading)
        ui.disable(self.save, "These cores are in a file already." if self._opened else nothing)
        ui.disable(self.expand, nothing)
        ui.relabel(self.expand, f"Save as {'stack' if controller.slices.stack else 'picture'}…")
        self.back.setVisible(bool(self._opened))
        self._show_pictures()
        for name, text in _figure_texts(shown).items():
            self.figures[name].setText(text)
        self.chart.draw(self._size_chart())
        self._show_progress()

    def _show_pictures(self) -> None:
        """Show the original and the compressed picture, side by side or under a slider."""
        image, shown, error = self.controller.image, self.shown, self.explorer.error
        picture = image.picture if image and not self._opened else None
        before, after = map(self._layers_for, (picture, shown.picture if shown else None))
        if in_view := self._opened_image or image:
            self.result.camera.set_geometry(self.controller.slicer_for(in_view).geometry)
        sliding = self.modes.value == "slider" and bool(before and after)
        self.original.setVisible(bool(before) and not sliding)
        raw = ""
        if picture:
            size = _format_bytes(picture.pixels.nbytes)
            raw = f"{wording.dimensions(picture)} · {size} uncompressed"
        self.original.display(Pane("Original", raw, before))
        title, detail = "Original | Compressed" if sliding else "Compressed", ""
        if self._opened and shown:
            title, detail = self._opened[0].name, wording.dimensions(shown.picture)
        elif shown and shown.choice and shown.scores:
            quality = wording.decibels(shown.scores.psnr)
            detail = wording.joined(f"rank {shown.choice.rank}", _format_bytes(shown.size), quality)
        waiting = error or ("Compressing…" if image else "Open a picture to compress it.")
        self.result.display(Pane(title, detail, after, None, before if sliding else (), waiting))
        if shown and shown is not self._noticed:
            self.notice.show_text(" ".join(shown.notices))
        self._noticed = shown

    def _layers_for(self, data: Data | None) -> list[Layer]:
        """Return the layer that shows this data, or no layers if it is not of the shown image."""
        controller = self.controller
        image = self._opened_image or controller.image
        # A result may still be that of the image before.
        if not (data and image) or (data.axes, data.pixels.shape) != (
            image.picture.axes,
            image.shape,
        ):
            return []
        slicer = PlaneSlicer(data, controller.session.slice_settings_of(image))
        return [cache.picture_layer(data.pixels, controller.display_transform(image), slicer)]

    def _size_chart(self) -> Chart:
        """Return the chart of PSNR against size, with a dot on the result that is shown."""
        lines, shown = [], self.shown
        inks = assign_inks(self.explorer.algorithms)
        for series, points in self.explorer.points.items():
            measured = np.array(sorted(points.values()), float).reshape(-1, 2) / (1000, 1)
            sizes, quality = measured[np.isfinite(measured[:, 1])].T
            here = shown and shown.choice and shown.choice.series == series
            marked = sizes == shown.size / 1000 if shown and here else np.full(len(sizes), False)
            if len(sizes) and not self._opened:
                dot = sizes[marked], quality[marked]
                ink = inks.get(series, GREY)
                lines.append(Line(series, ink, sizes, quality, dot, level=series == JPEG))
        return Chart(x_label="Size (kB)", y_label="PSNR (dB)", lines=lines, log_x=True)

    def _show_progress(self) -> None:
        """Show the progress bar and the text for the compression in progress."""
        explorer = self.explorer
        self.bar.set_fraction(explorer.job.progress[0] if explorer.job else 0)
        self.bar.setVisible(explorer.pending)
        tracing = "Filling in the curve…" if explorer.job else ""
        working = f"Compressing at rank {self.controls.slider.value()}…"
        self.state.set_text(working if explorer.pending else tracing)

    def _save_cores(self) -> None:
        """Ask for a path, and save the shown result's cores as an .npz file."""
        if (shown := self.shown) and shown.choice:
            name = f"{_picture_stem(shown)}-rank{shown.choice.rank}.npz"
            if path := choose_destination(self, "Save the cores", name, _CORES):
                self._write_in_background(
                    path, partial(write_compressed, path, shown.compressed, overwrite=True)
                )

    def _save_picture(self) -> None:
        """Ask for a path, and save the picture that the shown cores give back."""
        if (shown := self.shown) is None:
            return
        picture = shown.picture
        name = f"{_picture_stem(shown)}-expanded{own_suffix(picture, exact=True)}"
        kinds = kinds_for(picture) if picture.is_stack else EXACT_KINDS
        if not (path := choose_destination(self, "Save as picture", name, kinds)):
            return

        def confirm(losses: list[str]) -> None:
            """Write the picture, after asking the user if the format would lose something."""
            title = f"{path.name} will not keep everything"
            if not losses or messages.ask(self, title, "\n\n".join(losses), "Save"):
                self._write_in_background(
                    path, partial(writing.write, path, shown.picture, overwrite=True)
                )

        self.controller.edit_queue.submit(
            "Saving", partial(save_losses, path, shown.picture), confirm
        )

    def _write_in_background(self, path: Path, write: Callable[[], None]) -> None:
        """Call `write` in the background, and then report the saved file's path and size."""

        def work() -> str:
            """Write the file, and return the sentence that reports it."""
            write()
            return f"Saved {path} ({_format_bytes(path.stat().st_size)})"

        self.controller.edit_queue.submit("Saving", work, self.notice.show_text)

    def _open_cores(self) -> None:
        """Ask for an .npz file of cores, and read it in the background."""
        if path := choose_file(self, "Open cores", "Tensor cores", ".npz"):
            job = Job("Opening", Priority.PREVIEW)
            self.controller.edit_queue.submit(
                job, partial(_read_cores, path), partial(self._show_opened_file, path)
            )

    def _show_opened_file(self, path: Path, expansion: CompressionResult) -> None:
        """Show the cores that were read from a file, and stop compressing."""
        self._opened = (path, expansion)
        self._opened_image = Image.opened(path.name, expansion.picture)
        self.explorer.suspend()
        self._refresh()


def _read_cores(path: Path) -> CompressionResult:
    """Read a file of cores, and return them with the first picture that they give back."""
    from ctn_gui.engine.compress import picture_of

    compressed = read_compressed(path)
    if not (count := len(compressed.members)):
        raise InputError(
            f"{path.name} holds an array, not a picture; ctn expand writes it as .npy."
        )
    notice = f"This is the first of {count} pictures; ctn expand writes them all."
    return CompressionResult(
        compressed=compressed,
        picture=picture_of(compressed),
        notices=(notice,) if count > 1 else (),
    )


def _figure_texts(shown: CompressionResult | None) -> dict[str, str]:
    """Return the texts for Size, Compression, Quality and Time. Unknown ones are dashes."""
    if shown is None:
        return dict.fromkeys(_FIGURES, "-")
    cores, scores = shown.compressed.decomposition, shown.scores
    bits = 8 * shown.size / np.prod(pixel_mask_shape(shown.picture))
    quality = f"{wording.decibels(scores.psnr)} · RSE {scores.rse:.4f}" if scores else "-"
    return {
        "Size": f"{_format_bytes(shown.size)} · {bits:.2f} bits a pixel",
        "Compression": f"{cores.compression_ratio:,.1f}× · {cores.parameters:,} numbers",
        "Quality": quality,
        "Time": "-" if shown.seconds is None else wording.duration(shown.seconds),
    }


def _picture_stem(shown: CompressionResult) -> str:
    """Return the compressed picture's name without its suffix."""
    return stem_of(Path(shown.compressed.members[0].name))


def _format_bytes(count: int) -> str:
    """Format a number of bytes in kB or MB."""
    return f"{count / 1e3:.3g} kB" if count < 999_500 else f"{count / 1e6:,.1f} MB"
