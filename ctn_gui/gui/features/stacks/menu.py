"""The Stack menu and the Spectrum panel, which are there only while a stack is."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ctn_gui.document.edits.geometry import extract_slice
from ctn_gui.document.edits.masks import mark_plane, spread_marks
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.stacks.axes import AxesDialog
from ctn_gui.gui.features.stacks.spectrum import SpectrumPanel, panel_title
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.io.registry import stem_of

SPECTRUM = "Spectrum"


class StackMenu:
    """The Stack menu's commands, and the owner of the Spectrum panel."""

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
        tip = "Choose the axis that the keys and the plot of a pixel's values go along."
        add("Next a&xis", tip, slices.next_axis, self._why_one_axis, keys="X")
        menu.addSeparator()
        why = self._why_not_here, self._why_unmarked
        tip = "Mark all of the slice in view as missing."
        self.lose = add(
            "Slice is &lost",
            tip,
            self._mark_slice,
            self._why_not_here,
            keys="Del",
            icon="layers-remove",
        )
        tip = "Take all marks off the slice in view."
        self.unmark = add(
            "&Unmark this slice", tip, partial(self._mark_slice, erase=True), *why, keys="Shift+Del"
        )
        tip = "Mark in every slice what is marked in this one."
        self.spread = add(
            "&Copy marks to all slices",
            tip,
            self._copy_marks_to_all,
            *why,
            icon="layers-triple-outline",
        )
        menu.addSeparator()
        tip = "Say which of the file's axes are rows, columns, time, bands, depth or colour."
        self.axes = add("&Axes…", tip, self._open_axes_dialog, self._why_no_axes, icon="axis-arrow")
        tip = "Add the slice in view as a picture of its own, for the tools of pictures."
        self.take = add(
            "&Take this slice",
            tip,
            self._extract_slice,
            self._why_not_here,
            icon="image-plus-outline",
        )
        slices.changed.connect(shell.menus.refresh)
        controller.changed.connect(self._update_visibility)

    def add_panel(self, beside: str) -> None:
        """Add the Spectrum panel as a tab beside an existing dock."""
        self._shell.layout.add_dock(SPECTRUM, self.spectrum, "bottom", on_offer_with=beside)
        self._controller.slices.changed.connect(self._update_visibility)
        self._update_visibility()

    def _update_visibility(self) -> None:
        """Show the Stack menu and the Spectrum panel only while they apply, and name the panel."""
        controller = self._controller
        self.menu.menuAction().setVisible(bool(controller.slices.stack) or not self._why_no_axes())
        self._shell.layout.set_offered(SPECTRUM, controller.on_stack)
        if controller.slices.stack:
            title = panel_title(controller.slices.settings.along)
            self._shell.layout.docks[SPECTRUM].setWindowTitle(title)

    def _why_one_axis(self) -> str | None:
        """Return why "Next axis" is disabled, or None if the stack has several to go along."""
        slices = self._controller.slices
        several = slices.stack and len(slices.settings.slider_axes(slices.stack.picture)) > 1
        return None if several else slices.why_no_stack() or "There is only one to go along."

    def _why_not_here(self) -> str | None:
        """Return why slices cannot be edited here, or None for a stack on the Restore page.

        A stray key must not change a mask that cannot be seen.
        """
        elsewhere = None if self._shell.layout.at_home else "Go to the Restore page first."
        return self._controller.slices.why_no_stack() or elsewhere

    def _why_unmarked(self) -> str | None:
        """Return a sentence for the user if the slice in view has no marks, or else None."""
        if image := self._controller.image:
            marks = self._controller.slicer_for(image).slice_mask(image.missing)
            if marks is not None and marks.any():
                return None
        return "Nothing is marked in this slice."

    def _why_no_axes(self) -> str | None:
        """Return a sentence for the user if the shown image has no axes to name, or else None."""
        image = self._controller.image
        named = image and (image.picture.is_stack or "stack" in image.picture.origin)
        return None if named else "Only a stack has axes to name."

    def _edit_planes_in_view(self, label: str, change: Callable[..., Image]) -> None:
        """Apply `change(image, plane)` for each plane in view, as one undo step."""
        if image := self._controller.image:
            planes = self._controller.slicer_for(image).planes

            def on_each(image: Image) -> Image:
                """Return the image with the change applied to each plane in view."""
                for plane in planes:
                    image = change(image, plane)
                return image

            self._controller.edit(label, on_each)

    def _mark_slice(self, erase: bool = False) -> None:
        """Mark all of the slice in view as missing or, with `erase`, remove its marks."""
        label = "Unmark slice" if erase else "Mark slice"
        self._edit_planes_in_view(label, partial(mark_plane, erase=erase))

    def _copy_marks_to_all(self) -> None:
        """Copy the marks of the slice in view to all slices, as an undo step."""
        self._edit_planes_in_view("Copy marks", spread_marks)

    def _open_axes_dialog(self) -> None:
        """Open the dialog in which the user names the shown stack's axes."""
        if image := self._controller.image:
            AxesDialog(self._shell.dialog_parent, self._controller, image).open()

    def _extract_slice(self) -> None:
        """Add the slice in view to the document, as a picture of its own."""
        controller = self._controller
        if state := controller.state:
            image, plane = state.image, controller.slices.settings.plane
            in_file = {axis: at + image.offset_along(axis) for axis, at in plane.at.items()}
            where = wording.describe_plane(image.picture, replace(plane, at=in_file))
            name = f"{stem_of(Path(image.name))} {where}".strip()

            def take() -> Image:
                return extract_slice(state.with_run_applied(), plane, name)

            controller.edit_queue.submit("Taking the slice", take, controller.add_user_images)
