"""The Stack menu and the Spectrum panel, which are there only while a stack is."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ctn_gui.document.edits.geometry import extract_slice
from ctn_gui.document.edits.masks import mark_plane, spread_marks
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.stacks.axes import AxesDialog
from ctn_gui.gui.features.stacks.spectrum import SpectrumPanel
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.io.registry import stem_of

SPECTRUM = "Spectrum"


class StackMenu:
    def __init__(self, controller: Controller, shell: Shell) -> None:
        self._controller, self._shell, slices = controller, shell, controller.slices
        self.spectrum = SpectrumPanel(controller)
        self.menu = menu = shell.menus.insert("&Stack", "View")
        add, no_steps = menu.add, slices.why_no_steps
        tip = "Go along the underlined axis. Over the picture, so do Left, Right and Ctrl + wheel."
        add("Pre&vious slice", tip, partial(slices.step, -1), no_steps, keys=",; <")
        add("&Next slice", tip, partial(slices.step, 1), no_steps, keys=".; >")
        tip = "Play through the slices, round and round, or stop."
        self.play = add(
            "&Play or pause", tip, slices.toggle_play, no_steps, keys="P; \\", icon="play"
        )
        tip = "Choose the axis that the keys and the Spectrum panel go along."
        add("Next a&xis", tip, slices.next_axis, self._why_one_axis, keys="X")
        menu.addSeparator()
        why = self._why_not_here, self._why_unmarked
        tip = "Mark all of the slice in view as missing."
        self.lose = add(
            "Slice is &lost", tip, self._lose, self._why_not_here, keys="Del", icon="layers-remove"
        )
        tip = "Take all marks off the slice in view."
        self.unmark = add(
            "&Unmark this slice", tip, partial(self._lose, erase=True), *why, keys="Shift+Del"
        )
        tip = "Mark in every slice what is marked in this one."
        self.spread = add(
            "&Copy marks to all slices", tip, self._spread, *why, icon="layers-triple-outline"
        )
        menu.addSeparator()
        tip = "Say which of the file's axes are rows, columns, time, bands, depth or colour."
        self.axes = add("&Axes…", tip, self._name_axes, self._why_no_axes, icon="axis-arrow")
        tip = "Add the slice in view as a picture of its own, for the tools of pictures."
        self.take = add(
            "&Take this slice", tip, self._take, self._why_not_here, icon="image-plus-outline"
        )
        slices.changed.connect(shell.menus.refresh)
        controller.changed.connect(self._offer)

    def add_panel(self, beside: str) -> None:
        """As a tab with a dock that exists by now."""
        self._shell.layout.add_dock(SPECTRUM, self.spectrum, "bottom", on_offer_with=beside)
        self._controller.slices.changed.connect(self._offer)
        self._offer()

    def _offer(self) -> None:
        controller = self._controller
        self.menu.menuAction().setVisible(bool(controller.slices.stack) or not self._why_no_axes())
        self._shell.layout.set_offered(SPECTRUM, controller.on_stack)

    def _why_one_axis(self) -> str | None:
        slices = self._controller.slices
        several = slices.stack and len(slices.settings.slider_axes(slices.stack.picture)) > 1
        return None if several else slices.why_no_stack() or "There is only one to go along."

    def _why_not_here(self) -> str | None:
        """A stray key must not change a mask that cannot be seen."""
        elsewhere = None if self._shell.layout.at_home else "Go to the Restore page first."
        return self._controller.slices.why_no_stack() or elsewhere

    def _why_unmarked(self) -> str | None:
        if image := self._controller.image:
            marks = self._controller.slicer_for(image).slice_mask(image.missing)
            if marks is not None and marks.any():
                return None
        return "Nothing is marked in this slice."

    def _why_no_axes(self) -> str | None:
        image = self._controller.image
        named = image and (image.picture.is_stack or "stack" in image.picture.origin)
        return None if named else "Only a stack has axes to name."

    def _on_planes(self, label: str, change: Callable[..., Image]) -> None:
        if image := self._controller.image:
            planes = self._controller.slicer_for(image).planes

            def on_each(image: Image) -> Image:
                for plane in planes:
                    image = change(image, plane)
                return image

            self._controller.edit(label, on_each)

    def _lose(self, erase: bool = False) -> None:
        label = "Unmark slice" if erase else "Mark slice"
        self._on_planes(label, partial(mark_plane, erase=erase))

    def _spread(self) -> None:
        self._on_planes("Copy marks", spread_marks)

    def _name_axes(self) -> None:
        if image := self._controller.image:
            AxesDialog(self._shell.dialog_parent, self._controller, image).open()

    def _take(self) -> None:
        controller = self._controller
        if state := controller.state:
            image, plane = state.image, controller.slices.settings.plane
            where = wording.describe_plane(image.picture, plane)
            name = f"{stem_of(Path(image.name))} {where}".strip()

            def take() -> Image:
                return extract_slice(state.with_run_applied(), plane, name)

            controller.edit_queue.submit("Taking the slice", take, controller.add_user_images)
