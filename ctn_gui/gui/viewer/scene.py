"""What the viewer can show of the selected image."""

from dataclasses import dataclass, replace

from ctn_gui.core.data.data import Data
from ctn_gui.core.data.pixels import Missing, Pixels
from ctn_gui.core.geometry.box import WHOLE, Box
from ctn_gui.document.current import ImageState
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import PlaneSlicer
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.viewer import cache
from ctn_gui.gui.viewer.layers import Layer, Reader
from ctn_gui.gui.viewer.picture_view import Pane
from ctn_gui.gui.viewer.tools.guides import Guide
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.io.display import DisplayTransform


@dataclass(frozen=True)
class _ResultSource:
    """The restored pixels to show, which come from a run, a live frame or a preview."""

    source: object  # a new one means new pixels
    image: Image  # what it was made from
    read: Reader
    detail: str
    flat: PlaneSlicer | None = None  # if it is only the slice in view of a stack


class Scene:
    """The builder of the panes that show the selected image, its damage and its result."""

    def __init__(self, controller: Controller, tools: Toolbox) -> None:
        self.show_mask = True
        self.trial: Reader | None = None  # an edit that is still being chosen
        self._controller = controller
        self._tools, self._strokes = tools, tools.strokes
        self._layers: dict[str, tuple[str, Layer]] = {}  # with the revision that each shows
        self._display, self._part = DisplayTransform(), tuple[object, ...]()
        self._unrepaired: tuple[object, Missing | None] = (
            None,
            None,
        )  # a result, and its unrepaired part

    def panes(self, mode: str) -> list[Pane]:
        """Return the panes to show side by side in a viewing mode.

        `mode` is "side", "single", "slider", "error", or "original" while a key is held.
        """
        state = self._controller.state
        if state is None:
            self._layers.clear()
            return [Pane("", placeholder="Drop pictures here, paste one, or choose File ▸ Open.")]
        image = state.image
        seen = self._controller.display_transform(image), self._controller.slicer_for(image).key
        if seen != (self._display, self._part):
            (self._display, self._part), self._layers = seen, {}
        restoration = self._result_source(image)
        if restoration is None:
            self._unrepaired = None, None
            for name in ("restored", "left"):
                self._layers.pop(name, None)
        retouched = image.retouched and not image.experiment
        original, damaged = self._original_pane(image), self._damaged_pane(image)
        restored = self._restored_pane(restoration, state)
        if self.show_mask:
            damaged = replace(damaged, guides=image.sources.guides)
            # A line would hide the very edge that is to be judged, so a result is usually bare.
            if isinstance(self._tools.tool, Guide):
                restored = replace(restored, guides=image.sources.guides)
        if mode == "original":
            return [original]
        if mode == "single":
            fresh = restoration and restoration.source is not state.outdated
            marking = not all(stroke.on_result for stroke in self._strokes)
            return [restored if fresh and not marking else damaged]
        if mode == "error":
            if restoration is None and retouched:
                working = image.picture.pixels
                restoration = _ResultSource(working, image, working.__getitem__, "")
                return [damaged, self._error_pane(restoration, image.original)]
            shown = restoration.image if restoration else image
            return [
                restored if restoration else damaged,
                self._error_pane(restoration, shown.picture.pixels),
            ]
        if mode == "slider" and restoration:
            # In a repair the tint would hide the very damage that is being compared.
            before = damaged.layers if image.experiment or self._strokes else damaged.layers[:1]
            return [replace(restored, title="Before | After", before=before)]
        if mode == "slider" and retouched:
            detail = "as opened, and as it is now"
            return [replace(damaged, title="Before | After", detail=detail, before=original.layers)]
        if mode == "slider":
            return [replace(damaged, detail="press Run to compare")]
        if image.experiment:
            return [original, damaged, restored]
        return [damaged, restored]

    def trial_pane(self) -> Pane | None:
        """Return the pane that previews an edit which is still being chosen, or None."""
        if not (self.trial and (image := self._controller.image)):
            return None
        layer = cache.result_layer(
            self.trial, self.trial, PlaneSlicer(image.picture), self._display
        )
        return Pane("Preview", "", [layer], self.trial)

    def refresh_mask(self, box: Box) -> None:
        """Redraw a box of the mask and texture-source layers, after a stroke has changed it."""
        for name in self._layers.keys() & {"mask", "left", "only", "never"}:
            self._layers[name][1].refresh(box)

    def _result_source(self, image: Image) -> _ResultSource | None:
        """Return the result to show for an image: the preview, live frame or run, or None."""
        controller = self._controller
        preview, frame, run = controller.preview, controller.live_frame, controller.run
        request = controller.runner.request
        if preview and preview.pixels.shape[:2] == controller.slicer_for(image).shape[:2]:
            made_from = run.image if run and run.image.shape == image.shape else image
            flat = PlaneSlicer(Data(preview.pixels)) if image.picture.is_stack else None
            return _ResultSource(
                preview, made_from, preview.pixels.__getitem__, preview.caption, flat
            )
        if frame and request and frame.pixels.shape == image.shape:
            detail = wording.describe_scores(frame.scores)
            return _ResultSource(
                frame, request.images[frame.task], frame.pixels.__getitem__, detail
            )
        if run and run.image.shape == image.shape:
            detail = wording.describe_scores(run.result.scores) or "hold O for the original"
            if run.has_reduced_strength:
                detail = "brightness at {:.0%} · colour at {:.0%}".format(*run.strengths)
                detail = (
                    f"at {run.strength:.0%} strength" if len(set(run.strengths)) == 1 else detail
                )
            if not run.is_up_to_date(image):
                detail = wording.joined("out of date: before the last edit", detail)
            elif run is not ImageState.current(controller.document, image).run:
                detail = wording.joined(f"run {run.number}, not the latest", detail)
            return _ResultSource(run, run.image, run.pixels, detail)
        return None

    def _original_pane(self, image: Image) -> Pane:
        """Return the pane of an experiment's clean picture, or of a repair's file as opened."""
        pixels = image.picture.pixels if image.experiment else image.original
        slicer = self._controller.slicer_for(image)
        layer = self._keep_layer("original", cache.picture_layer(pixels, self._display, slicer))
        read = slicer.reader(pixels.__getitem__)
        return Pane("Original", wording.dimensions(image.picture), [layer], read)

    def _damaged_pane(self, image: Image) -> Pane:
        """Return the pane of the input picture, with its mask and its texture sources."""
        slicer = self._controller.slicer_for(image)
        picture = cache.picture_layer(image.input, self._display, slicer)
        read = slicer.reader(image.input.__getitem__)
        layers = [self._keep_layer("damaged", picture, image)]
        if self.show_mask or image.experiment or self._strokes:
            mask = cache.mask_layer(slicer, image.missing, image.experiment, self._strokes)
            layers.append(self._keep_layer("mask", mask, image))
        painting = any(stroke.marks != "missing" for stroke in self._strokes)
        for marks in ("only", "never"):
            if painting or (self.show_mask and getattr(image.sources, marks) is not None):
                painted = getattr(image.sources, marks)
                tint = cache.mask_layer(slicer, painted, False, self._strokes, marks)
                layers.append(self._keep_layer(marks, tint))
        if image.experiment:
            return Pane("Damaged", wording.describe_damage(image), layers, read)
        hint = "paint over the damage" + ("" if self._tools.repairing else ", then press Run")
        detail = (
            wording.describe_damage(image) if image.missing is not None or image.has_noise else hint
        )
        detail = wording.joined(wording.dimensions(image.picture), detail)
        return Pane("Picture", detail, layers, read)

    def _restored_pane(self, restoration: _ResultSource | None, state: ImageState) -> Pane:
        """Return the pane of a result with any unrepaired marks, or a placeholder without one."""
        if restoration is None:
            waiting = self._controller.runner.running
            text = "Working…" if waiting else "Press Run, and the restored picture appears here."
            return Pane("Restored", placeholder=text)
        slicer = restoration.flat or self._controller.slicer_for(restoration.image)
        layer = cache.result_layer(restoration.source, restoration.read, slicer, self._display)
        read = slicer.reader(restoration.read)
        self._keep_layer("restored", layer)
        if (run := state.unapplied_run) is None or run is not restoration.source:
            return Pane("Restored", restoration.detail, [layer], read)
        if self._unrepaired[0] is not run.result:
            self._unrepaired = run.result, state.unrepaired
        layers, left = [layer], self._unrepaired[1] if self.show_mask else None
        if left is not None or self._strokes:
            tint = cache.mask_layer(slicer, left, False, self._strokes)
            layers.append(self._keep_layer("left", tint))
        return Pane("Restored", restoration.detail, layers, read, unapplied=True)

    def _error_pane(self, restoration: _ResultSource | None, reference: Pixels) -> Pane:
        """Return the pane of a result's difference from `reference`, or a placeholder."""
        if restoration is None:
            return Pane(
                "Error map", placeholder="After a run, this shows where the result differs."
            )
        slicer = self._controller.slicer_for(restoration.image)
        if restoration.flat:
            slicer, reference = restoration.flat, slicer.reader(reference.__getitem__)(WHOLE)
        layer = cache.error_layer(
            restoration.source, restoration.read, reference, slicer, self._display
        )
        if restoration.image.experiment:
            return Pane("Error", "distance from the original", [layer])
        return Pane("Changes", "distance from the damaged picture", [layer])

    def _keep_layer(self, name: str, layer: Layer, image: Image | None = None) -> Layer:
        """Keep a layer under a name, so that its tiles outlast a change of mode. Return it.

        After a stroke on `image`, it takes the last layer's tiles and redraws only the stroke's
        box.
        """
        revision = image.id + image.revision if image and image.picture.is_picture else ""
        held, patch = self._layers.get(name), self._controller.session.last_patch
        if held and held[1] is not layer and patch and patch[:2] == (held[0], revision):
            layer.take_tiles(held[1], patch[2])
        self._layers[name] = revision, layer
        return layer
