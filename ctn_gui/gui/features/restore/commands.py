"""The commands that edit pictures, masks and runs, and that choose how they are seen."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtGui import QAction

from ctn_gui.core.errors import InputError
from ctn_gui.core.geometry.crop import CropFrame
from ctn_gui.document import export
from ctn_gui.document.edits.damage import copy_damage
from ctn_gui.document.edits.geometry import resize_to_paper
from ctn_gui.document.edits.guides import clear_guides
from ctn_gui.document.edits.masks import (
    clear_mask,
    clear_sources,
    grow_mask,
    invert_mask,
    mark_transparent,
    set_mask,
)
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.restore.automatic import AutomaticRestoration
from ctn_gui.gui.features.restore.dust import DustFinder
from ctn_gui.gui.features.restore.guides import GuidedRepairs
from ctn_gui.gui.features.restore.levels import LevelsDialog
from ctn_gui.gui.features.restore.objects import ObjectCommands
from ctn_gui.gui.features.restore.try_again import TryAgain
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.shell.menus import Menu
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.viewer.tools.cropping import crop_shown
from ctn_gui.gui.viewer.tools.guides import Guide
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.viewer.viewer import MODES, Viewer
from ctn_gui.gui.widgets import messages
from ctn_gui.gui.widgets.file_dialogs import EXACT_KINDS, choose_destination, choose_file
from ctn_gui.io.formats.errors import SeveralArraysError
from ctn_gui.io.formats.stack_layout import ASK_FOR_ARRAY
from ctn_gui.io.masks import files as masks
from ctn_gui.io.registry import PICTURE_READ_SUFFIXES, READ_SUFFIXES

_STACK_MASKS = {**EXACT_KINDS, "NumPy": (".npy",), "MATLAB": (".mat",)}


class Commands:
    """The Restore page's menu commands: Edit, Mask, Retouch and View."""

    def __init__(
        self, controller: Controller, shell: Shell, viewer: Viewer, tools: Toolbox
    ) -> None:
        self._controller, self._shell, self._viewer = controller, shell, viewer
        self.folded_by_hand = False  # then the lower panels stay as the user leaves them
        self.dust = DustFinder(controller, shell, tools)
        self._fill_edit_menu(shell.menus["Edit"])
        mask, retouch = (shell.menus.insert(title, "Stack") for title in ("&Mask", "Re&touch"))
        self._add_tools(tools)
        self.objects = ObjectCommands(controller, shell, viewer, tools, mask)
        self._fill_mask_menu(mask, tools)
        tip = "Set black, white and the midtones."
        why = (controller.why_no_picture, self._why_viewer_hidden)
        retouch.addSeparator()
        self.adjust_levels = retouch.add(
            "&Levels…", tip, self._begin_levels, controller.why_unfinished, *why, keys="Ctrl+L"
        )
        self.turn_left, self.turn_right = (
            retouch.add(
                text,
                f"Turn the picture a quarter to the {side}.",
                partial(controller.when_idle, partial(self._turn, side)),
                controller.why_unfinished,
                *why,
                keys=keys,
                icon=f"rotate-{side}",
            )
            for text, side, keys in (
                ("Turn le&ft", "left", "Ctrl+["),
                ("Turn r&ight", "right", "Ctrl+]"),
            )
        )
        tip = "Find the dust, repair it and remove the noise. You can correct the mask afterwards."
        automatic = AutomaticRestoration(controller)
        self.restore_automatically = retouch.add(
            "Restore a&utomatically",
            tip,
            automatic.start,
            automatic.why_unavailable,
            self._why_viewer_hidden,
            icon="auto-fix",
        )
        again, guide = TryAgain(controller, tools), tools.tools[Guide.name]
        assert isinstance(guide, Guide)
        guide.commit = GuidedRepairs(controller, tools, again).commit
        self._add_texture_commands(retouch, again)
        self._fill_view_menu(shell.menus["View"])
        tip = "Set the method and its options to those of the run that is shown."
        self.reuse = shell.menus["Run"].add(
            "Use this run's &settings",
            tip,
            self._use_run_settings,
            controller.why_no_run,
            icon="tune",
        )
        self.reuse.setIconText("Use settings")
        shell.run_context.addActions([self.apply, self.reuse, self.delete_run, self.delete_others])

    @cached_property
    def levels(self) -> LevelsDialog:
        """Return the Levels dialog, which is made at first use for a quicker start."""
        return LevelsDialog(self._controller, self._shell, self._viewer)

    def _fill_edit_menu(self, menu: Menu) -> None:
        """Add the commands that apply a result, resize, and remove images and runs."""
        controller, add = self._controller, menu.add
        no_image, no_run = controller.why_no_image, controller.why_no_run
        menu.addSeparator()
        tip = "Make the result the working image, for the next repair."
        why, keys = (controller.why_only_excerpt, controller.why_unfinished, no_run), "Ctrl+Shift+A"
        self.apply = add("&Apply result", tip, controller.apply, *why, keys=keys, icon="check-bold")
        tip = "Shrink the picture to the size that the paper uses."
        add("Re&size to 256×256", tip, self._resize, controller.why_no_picture)
        menu.addSeparator()
        tip = "Take the selected images and their runs out of the project. No file is deleted."
        self.remove_image = add(
            "Re&move image", tip, self._remove_images, no_image, keys="Ctrl+W", icon="image-remove"
        )
        tip = "Delete the run that is shown."
        self.delete_run = add("&Delete run", tip, self._delete_run, no_run, icon="delete-outline")
        tip = "Delete this image's runs but for the one shown."
        self.delete_others = add("Delete &other runs", tip, self._delete_other_runs, no_run)

    def _add_tools(self, tools: Toolbox) -> None:
        """Add an action for each tool to its menu, of which the current tool's is ticked."""
        menus = self._shell.menus
        entries = {name: (t.title, t.tip, t.key, t.icon) for name, t in tools.tools.items()}
        self.tools = menus.detached().add_choice(entries, tools.select_tool)
        for name, action in self.tools.items():
            menus[tools.tools[name].menu].addAction(action)
            menus.disable_while(action, partial(tools.why_unavailable, name))
        tools.changed.connect(lambda: self.tools[tools.tool.name].setChecked(True))

    def _fill_mask_menu(self, menu: Menu, tools: Toolbox) -> None:
        """Add the commands that size the brush, and that edit, find, import and export masks."""
        add, no_image, no_mask = menu.add, self._controller.why_no_image, self._why_no_mask
        add("Smaller brush", "Make the brush smaller.", partial(tools.resize_brush, -1), keys="[")
        add("Larger brush", "Make the brush larger.", partial(tools.resize_brush, 1), keys="]")
        tip = "On a stack, the tools mark the same pixels in every slice."
        why = self._controller.slices.why_no_stack
        through = menu.add_switch(
            "Through all slice&s",
            tip,
            tools.set_through,
            why,
            keys="A",
            icon="layers-triple-outline",
        )
        tools.changed.connect(lambda: through.setChecked(tools.through))
        menu.addSeparator()

        def add_edit(
            verb: str, tip: str, change: Callable[[Image], Image], keys: str, icon: str
        ) -> QAction:
            """Add a command that applies one edit to the mask, and return its action."""
            edit = partial(self._controller.edit, f"{verb} mask", change)
            lack = no_image if change is invert_mask else no_mask
            return add(f"&{verb}", tip, edit, lack, self._why_viewer_hidden, keys=keys, icon=icon)

        tip = "Invert the mask: swap missing and kept pixels."
        self.invert = add_edit("Invert", tip, invert_mask, "Ctrl+I", "invert-colors")
        tip = "Grow the mask by one pixel on every side."
        self.grow = add_edit("Grow", tip, grow_mask, "G", "arrow-expand-all")
        tip = "Clear the mask."
        self.clear = add_edit("Clear", tip, clear_mask, "Ctrl+D", "selection-remove")
        menu.addSeparator()
        tip = "Propose a mask of small specks and thin lines, for you to edit."
        self.find_dust = add(
            "Find &dust and scratches…", tip, self.dust.begin, no_image, icon="blur"
        )
        tip = "Mark the transparent pixels, to be filled in and made opaque."
        mark = partial(self._controller.edit, "Mark transparent pixels", mark_transparent)
        self.transparent = add("&Transparent pixels are missing", tip, mark, self._why_opaque)
        tip = "Give every image this one's mask, or its pattern and seed, and its noise."
        self.damage_all = add(
            "Same damage on &all images", tip, self._copy_damage_to_all, self._why_only_one_image
        )
        menu.addSeparator()
        tip = "Import a mask from a file: white is missing."
        self.import_mask = add("I&mport…", tip, self._import_mask, no_image, icon="tray-arrow-down")
        tip = "Export the mask to a file: white is missing."
        self.export_mask = add("Expo&rt…", tip, self._export_mask, no_mask, icon="tray-arrow-up")

    def _add_texture_commands(self, menu: Menu, again: TryAgain) -> None:
        """Add "Try again", and the commands that clear sources and guide lines, to a menu."""
        controller = self._controller
        menu.addSeparator()
        tip = "Give the last repair another fill."
        why = (
            controller.why_no_picture,
            controller.why_busy,
            again.why_unavailable,
            self._why_viewer_hidden,
        )
        self.try_again = menu.add(
            "Try a&gain", tip, again.start, *why, keys="Ctrl+T", icon="refresh"
        )
        tip = "Let repairs take texture from anywhere near them again."
        clear = partial(controller.edit, "Clear texture sources", clear_sources)
        self.clear_sources = menu.add("Clear texture &sources", tip, clear, self._why_no_sources)
        tip = "Remove all of the picture's guide lines."
        clear = partial(controller.edit, "Clear guide lines", clear_guides)
        self.clear_guides = menu.add("Cl&ear guide lines", tip, clear, self._why_no_guides)

    def _fill_view_menu(self, menu: Menu) -> None:
        """Add the viewing modes and the switches for the mask and the lower panels."""
        viewer, layout, add = self._viewer, self._shell.layout, menu.add_switch
        numbered = enumerate(MODES.items(), 1)
        entries = {key: (name, tip, str(number), "") for number, (key, (name, tip, _)) in numbered}
        modes = menu.add_choice(entries, viewer.set_mode)
        viewer.mode_changed.connect(lambda mode: modes[mode].setChecked(True))
        menu.addSeparator()
        tip, why = "Tint the marked pixels, and show the guide lines.", self._why_no_tint
        mask = add("Show &mask", tip, viewer.show_mask, why, keys="M", icon="circle-opacity")
        tip = "Show the curves and other panels below the picture, or give it their room."
        lower = add("&Lower panels", tip, self._show_lower_panels, keys="F", icon="chart-line")
        layout.changed.connect(lambda: lower.setChecked(not layout.folded))
        for switch in (mask, lower):
            switch.setChecked(True)
        viewer.add_buttons(*self._shell.zooms, mask, lower)

    def _why_no_mask(self) -> str | None:
        """Return a sentence for the user if the shown image has no mask, or else None."""
        image = self._controller.image
        return None if image and image.missing is not None else "There is no mask."

    def _why_no_sources(self) -> str | None:
        """Return a sentence for the user if no texture source is painted, or else None."""
        image = self._controller.image
        return None if image and image.sources.is_painted else "No texture source is painted."

    def _why_no_guides(self) -> str | None:
        """Return a sentence for the user if no guide line is drawn, or else None."""
        image = self._controller.image
        return None if image and image.sources.guides else "No guide line is drawn."

    def _why_viewer_hidden(self) -> str | None:
        """Return a sentence for the user if another page than Restore is shown, or else None.

        A stray key must not change a mask that cannot be seen.
        """
        seen = self._shell.layout.page.isAncestorOf(self._viewer)
        return None if seen else "Go to the Restore page first."

    def _why_opaque(self) -> str | None:
        """Return a sentence for the user if the picture has no transparency, or else None."""
        image = self._controller.image
        return None if image and image.has_transparency else "The picture has no transparency."

    def _why_only_one_image(self) -> str | None:
        """Return a sentence for the user if fewer than two images are open, or else None."""
        return None if self._controller.document.images[1:] else "Open more than one picture first."

    def _why_no_tint(self) -> str | None:
        """Return why the mask's tint cannot be switched, which is so in an experiment, or None."""
        blanked = (image := self._controller.image) and image.experiment
        return "An experiment shows missing pixels as black." if blanked else None

    def _show_lower_panels(self, shown: bool) -> None:
        """Show or hide the lower panels, and stop folding them automatically."""
        self.folded_by_hand = True
        self._shell.layout.set_folded(not shown)

    def _begin_levels(self) -> None:
        """Open the Levels dialog for the shown picture."""
        self.levels.begin()

    def _turn(self, side: str) -> None:
        """Turn the shown picture a quarter to the "left" or "right", as an undo step."""
        if image := self._controller.image:
            frame = CropFrame.quarter_turn(image.shape, clockwise=side == "right")
            crop_shown(self._controller, f"Turn {side}", frame)

    def _resize(self) -> None:
        """Resize the selected images to 256 × 256, as an undo step."""
        self._controller.edit("Resize", resize_to_paper, self._controller.selection)

    def _use_run_settings(self) -> None:
        """Make the shown run's method and options the current ones."""
        if run := self._controller.run:
            self._controller.set_method(run.result.method)

    def _remove_images(self) -> None:
        """Remove the selected images and their runs from the document, as an undo step."""
        self._remove("Remove image", [image.id for image in self._controller.selection])

    def _delete_run(self) -> None:
        """Delete the shown run, as an undo step."""
        if run := self._controller.run:
            self._remove("Delete run", [run.id])

    def _delete_other_runs(self) -> None:
        """Delete all of the shown image's runs but the shown one, as an undo step."""
        controller = self._controller
        runs = controller.document.runs_of(controller.image) if controller.image else ()
        self._remove("Delete runs", [run.id for run in runs if run is not controller.run])

    def _remove(self, label: str, ids: list[str]) -> None:
        """Remove the images and runs of these ids as one undo step, after pending edits."""
        controller = self._controller
        controller.when_idle(lambda: controller.commit(label, controller.document.without(*ids)))

    def _copy_damage_to_all(self) -> None:
        """Give every image the shown image's mask and noise, as one undo step."""
        controller = self._controller
        if model := controller.image:
            copy = partial(copy_damage, model=model)
            controller.edit("Same damage on all images", copy, controller.document.images)

    def _import_mask(self) -> None:
        """Ask the user for a mask file, and make it the shown image's mask."""
        parent = self._shell.dialog_parent
        kind = (
            ("Masks", *READ_SUFFIXES)
            if self._controller.on_stack
            else ("Pictures", *PICTURE_READ_SUFFIXES)
        )
        if path := choose_file(parent, "Import mask", *kind):
            self._read_mask(path, ASK_FOR_ARRAY)

    def _read_mask(self, path: Path, array: str) -> None:
        """Replace the shown image's mask by a file's, asking which array if it has several."""
        candidates: dict[str, str] = {}

        def change(image: Image) -> Image:
            """Return the image with the file's mask, or note the file's arrays to choose from."""
            try:
                return _with_mask_from(path, array, image)
            except SeveralArraysError as error:
                candidates.update(error.arrays)
                return image

        def ask() -> None:
            """Ask which of the file's arrays is the mask, if it has several."""
            question = f"Which array of {path.name} is the mask? What is not zero is missing."
            parent, then = self._shell.dialog_parent, partial(self._read_mask, path)
            if candidates:
                messages.choose_entry(parent, "Import mask", question, candidates, then)

        self._controller.edit("Import mask", change, slow=True, then=ask)

    def _export_mask(self) -> None:
        """Ask the user for a path, and write the shown image's mask there."""
        controller, image = self._controller, self._controller.image
        if image is None or image.missing is None:
            return
        suffix = masks.mask_suffix(image.missing, image.picture)
        parent, name = self._shell.dialog_parent, export.suggested_path(image, "mask", suffix)
        kinds = _STACK_MASKS if image.picture.is_stack else EXACT_KINDS
        if path := choose_destination(parent, "Export mask", name, kinds):
            write = partial(masks.write_mask, path, image.missing, overwrite=True, of=image.picture)
            controller.edit_queue.submit(
                "Saving", write, lambda _: controller.notified.emit(f"Saved {path}")
            )


def _with_mask_from(path: Path, array: str, image: Image) -> Image:
    """Return the image with a file's mask. Raises InputError if that marks nothing."""
    missing = masks.read_mask(path, image.picture, array=array)
    if not missing.any():
        raise InputError(
            f"{path.name} marks nothing as missing: white is missing, and it has none."
        )
    return set_mask(image, missing)
