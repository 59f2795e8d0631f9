"""The menus, and when each command can be used."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSettings
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from ctn_gui.document import edits
from ctn_gui.document.samples import SAMPLES
from ctn_gui.gui.features import about
from ctn_gui.gui.features.files import recent
from ctn_gui.gui.features.restore.dust import DustFinder
from ctn_gui.gui.viewer.canvas import MODES
from ctn_gui.gui.widgets import messages, theme
from ctn_gui.gui.widgets.ui import disable

if TYPE_CHECKING:
    from ctn_gui.gui.shell.window import MainWindow

Keys = QKeySequence.StandardKey

# Name, tooltip, shortcut and icon.
_TOOLS = {
    "pan": ("&Pan", "Drag to pan, or click a pixel to inspect it.", "H", "cursor-move"),
    "brush": ("&Brush", "Paint pixels as missing.", "B", "brush"),
    "eraser": ("&Eraser", "Take pixels out of the mask.", "E", "eraser"),
    "box": ("Bo&x", "Drag a rectangle of missing pixels.", "R", "selection-drag"),
    "lasso": ("&Lasso", "Draw around missing pixels.", "L", "lasso"),
    "colour": ("Select by c&olour", "Click to mark a colour.", "W", "eyedropper-variant"),
}


class Commands(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._controller = window, window.controller
        self._need_image: list[QAction] = []
        self.run_first: Callable[[], bool] = bool  # may take Run for itself, as a lesson does
        self._file_menu()
        self._edit_menu()
        self._mask_menu()
        self._view_menu()
        self._run_menu()
        add = partial(window.add_action, "Help")
        add(
            "Keyboard &shortcuts", "List the shortcuts.", lambda: about.show_shortcuts(window), "F1"
        )
        add("&About", "Versions and device, for a bug report.", lambda: about.show_about(window))
        self._controller.changed.connect(self._refresh)
        self._controller.runner.state_changed.connect(self._refresh)
        window.tools.changed.connect(self._refresh)
        window.stack.currentChanged.connect(self._refresh)
        self._refresh()

    def _file_menu(self) -> None:
        files, projects, menu = self._window.files, self._window.projects, self._window.menu("File")
        add = partial(self._window.add_action, menu)
        add("&New project", "Start again with no pictures.", projects.new, Keys.New)
        tip = "Open pictures, or a project."
        self.open = add("&Open…", tip, files.choose_and_open, Keys.Open, "folder-open-outline")
        self._recent = menu.addMenu("Open &recent")
        menu.aboutToShow.connect(self._list_recent)
        self.samples = menu.addMenu("Open sa&mple")
        self.samples.setToolTipsVisible(True)
        for name, sample in SAMPLES.items():
            self._window.add_action(
                self.samples, name, sample.credit, partial(files.open_sample, name)
            )
        menu.addSeparator()
        tip = "Save the restored picture, with the file's own depth, profile and metadata."
        self.save_result = add(
            "Save r&esult…", tip, self._window.saving.save_result, "Ctrl+E", "content-save-outline"
        )
        tip = "Write every picture as it now stands to a folder, under its own name."
        self.export_all = add("E&xport all…", tip, self._window.saving.export_all, "Ctrl+Shift+E")
        tip = "Save the images, masks, settings and runs in one file."
        add("&Save project", tip, projects.save, Keys.Save)
        add("Save project &as…", tip, partial(projects.save, ask_where=True), "Ctrl+Shift+S")
        menu.addSeparator()
        tip = "Restore every picture in a folder."
        add("&Batch…", tip, files.open_batch, "Ctrl+B", "folder-multiple-image")
        menu.addSeparator()
        add("&Quit", "Close the window.", self._window.close, "Ctrl+Q")

    def _edit_menu(self) -> None:
        controller, files, menu = self._controller, self._window.files, self._window.menu("Edit")
        add = partial(self._window.add_action, menu)
        self.undo = add("&Undo", "Undo the last edit.", controller.undo, Keys.Undo, "undo")
        self.redo = add("&Redo", "Do it again.", controller.redo, "Ctrl+Shift+Z; Ctrl+Y", "redo")
        menu.addSeparator()
        self.copy = add(
            "&Copy result",
            "Copy the result, as 8-bit sRGB.",
            self._window.saving.copy_result,
            Keys.Copy,
        )
        add("&Paste picture", "Open what is on the clipboard.", files.paste, Keys.Paste)
        menu.addSeparator()
        tip = "Make the result the working image, for the next repair."
        self.apply = add("&Apply result", tip, controller.apply, "Ctrl+Shift+A", "check-bold")
        self.apply.setIconText("Apply")
        resize = add(
            "Re&size to 256×256",
            "Shrink the picture to the size that the paper uses.",
            lambda: controller.edit("Resize", edits.resize_to_paper, controller.selection),
        )
        menu.addSeparator()
        tip = "Take the selected images and their runs out of the project. No file is deleted."
        self.remove_image = add("Re&move image", tip, self._remove_images, "Ctrl+W", "image-remove")
        self.delete_run = add(
            "&Delete run", "Delete the run that is shown.", self._delete_run, "", "delete-outline"
        )
        tip = "Delete this image's runs but for the one shown."
        self.delete_others = add("Delete &other runs", tip, self._delete_other_runs)
        self._need_image += [resize, self.remove_image]

    def _mask_menu(self) -> None:
        window, menu = self._window, self._window.menu("Mask")
        add, tools, edit = partial(window.add_action, menu), window.tools, self._controller.edit
        group = QActionGroup(self)
        self.tools = {
            key: group.addAction(
                add(name, tip, partial(tools.configure, tool=key), keys, icon, True)
            )
            for key, (name, tip, keys, icon) in _TOOLS.items()
        }
        add("Smaller brush", "Make the brush smaller.", partial(tools.resize_brush, -1), "[")
        add("Larger brush", "Make the brush larger.", partial(tools.resize_brush, 1), "]")
        menu.addSeparator()
        self.invert = add(
            "&Invert",
            "Invert the mask: swap missing and kept pixels.",
            partial(edit, "Invert mask", edits.invert_mask),
            "Ctrl+I",
            "invert-colors",
        )
        self.grow = add(
            "&Grow",
            "Grow the mask by one pixel on every side.",
            partial(edit, "Grow mask", edits.grow_mask),
            "G",
            "arrow-expand-all",
        )
        self.clear = add(
            "&Clear",
            "Clear the mask.",
            partial(edit, "Clear mask", edits.clear_mask),
            "Ctrl+D",
            "selection-remove",
        )
        menu.addSeparator()
        self.find_dust = add(
            "Find &dust and scratches…",
            "Propose a mask of small specks and thin lines, for you to edit.",
            lambda: (
                window.findChild(DustFinder) or DustFinder(window, self._controller, tools)
            ).show(),
            icon="blur",
        )
        self.transparent = add(
            "&Transparent pixels are missing",
            "Mark the transparent pixels, to be filled in and made opaque.",
            partial(edit, "Mark transparent pixels", edits.mark_transparent),
        )
        tip = "Give every image this one's mask, or its pattern and seed, and its noise."
        self.damage_all = add("Same damage on &all images", tip, self._damage_all)
        menu.addSeparator()
        tip = "Import a mask from a file: white is missing."
        self.import_mask = add("I&mport…", tip, window.files.import_mask, "", "tray-arrow-down")
        tip = "Export the mask to a file: white is missing."
        self.export_mask = add("Expo&rt…", tip, window.files.export_mask, "", "tray-arrow-up")
        self._need_image += [self.find_dust, self.import_mask]

    def _view_menu(self) -> None:
        window, canvas, menu = self._window, self._window.canvas, self._window.menu("View")
        add, group = partial(window.add_action, menu), QActionGroup(self)
        self._modes = {
            key: group.addAction(
                add(name, tip, partial(canvas.set_mode, key), str(number), "", True)
            )
            for number, (key, (name, tip, _)) in enumerate(MODES.items(), 1)
        }
        self._modes["side"].setChecked(True)
        canvas.mode_changed.connect(self._check_mode)
        menu.addSeparator()
        self.show_mask: QAction = add(
            "Show &mask",
            "Tint the marked pixels.",
            lambda: canvas.show_mask(self.show_mask.isChecked()),
            "M",
            "circle-opacity",
            checkable=True,
        )
        self.show_mask.setChecked(True)
        tip = "Show the curves and other panels below the picture, or give it their room."
        shelf = add("&Lower panels", tip, window.shelf.toggle, "F", "chart-line", checkable=True)
        shelf.setChecked(True)
        window.shelf.changed.connect(shelf.setChecked)
        canvas.add_buttons(
            add(
                "Zoom &out",
                "Zoom out.",
                partial(canvas.zoom_by, 2**-0.5),
                "Ctrl+-; -",
                "magnify-minus-outline",
            ),
            add(
                "Zoom &in",
                "Zoom in.",
                partial(canvas.zoom_by, 2**0.5),
                "Ctrl++; Ctrl+=; +; =",
                "magnify-plus-outline",
            ),
            add(
                "&Fit",
                "Fit the whole picture.",
                canvas.camera.fit,
                "Ctrl+0",
                "fit-to-screen-outline",
            ),
            add(
                "&Actual size",
                "One pixel of the picture to one of the screen.",
                canvas.actual_size,
                "Ctrl+1",
                "numeric-1-box-outline",
            ),
            self.show_mask,
            shelf,
        )
        menu.addSeparator()
        self.pages: QMenu = menu.addMenu("Pa&ge")
        self.panels: QMenu = menu.addMenu("&Panels")
        add("&Reset layout", "Put the panels back as they first were.", window.reset_layout)
        themes, group = menu.addMenu("&Theme"), QActionGroup(self)
        for choice in theme.CHOICES:
            slot = partial(self._choose_theme, choice)
            action = window.add_action(themes, f"&{choice.title()}", "", slot, checkable=True)
            group.addAction(action).setChecked(choice == theme.theme().choice)

    def _run_menu(self) -> None:
        runner, add = self._controller.runner, partial(self._window.add_action, "Run")
        self.run = add("&Run", "Restore the selected pictures.", self._run, "Ctrl+R; F5", "play")
        self.pause = add("&Pause", "Pause the run.", runner.pause, "F6", "pause")
        self.step = add("S&tep", "Take one step, then pause.", self._step, "F7", "step-forward")
        self.stop = add(
            "&Stop", "Stop, and keep the result so far.", runner.stop, "Ctrl+.; F8", "stop"
        )
        tip = "Set the method and its options to those of the run that is shown."
        self.reuse = add("Use this run's &settings", tip, self._reuse, "", "tune")
        self.reuse.setIconText("Use settings")

    def _reuse(self) -> None:
        if run := self._controller.run:
            self._controller.set_method(run.result.method)

    def _run(self) -> None:
        self._window.steps.finish_typing()
        if self._controller.runner.paused:
            self._controller.runner.resume()
        elif not self.run_first():
            # A proposal looks like the mask, so Run means to repair it.
            if (finder := self._window.findChild(DustFinder)) and finder.isVisible():
                finder.add.click()
            page = self._window.stack.currentWidget()
            self._controller.when_idle(getattr(page, "run_page", self._controller.start_run))

    def _step(self) -> None:
        self._window.steps.finish_typing()
        if self._controller.runner.running:
            self._controller.runner.step()
        else:
            self._controller.when_idle(partial(self._controller.start_run, paused=True))

    def _remove_images(self) -> None:
        self._remove("Remove image", [image.id for image in self._controller.selection])

    def _delete_run(self) -> None:
        if run := self._controller.run:
            self._remove("Delete run", [run.id])

    def _delete_other_runs(self) -> None:
        controller = self._controller
        runs = controller.document.runs_of(controller.image) if controller.image else ()
        self._remove("Delete runs", [run.id for run in runs if run is not controller.run])

    def _remove(self, label: str, ids: list[str]) -> None:
        controller = self._controller
        controller.when_idle(lambda: controller.commit(label, controller.document.without(*ids)))

    def _damage_all(self) -> None:
        if model := self._controller.image:
            copy = partial(edits.damage_like, model=model)
            self._controller.edit(
                "Same damage on all images", copy, self._controller.document.images
            )

    def _check_mode(self, mode: str) -> None:
        self._modes[mode].setChecked(True)

    def _choose_theme(self, choice: str) -> None:
        QSettings().setValue("theme", choice)
        theme.theme().choose(choice)

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in (paths := recent.paths()):
            action = self._recent.addAction(messages.menu_text(f"{path.name}  ({path.parent})"))
            action.triggered.connect(
                lambda _=False, path=path: self._window.files.open_paths([path])
            )
        self._recent.addSeparator()
        self._recent.addAction("Clear this list", recent.clear)
        self._recent.setEnabled(bool(paths))

    def _refresh(self) -> None:
        controller, runner = self._controller, self._controller.runner
        image, history = controller.image, controller.session.history
        no_image = None if image else "Open a picture first."
        no_mask = no_image or (None if image and image.missing is not None else "There is no mask.")
        no_run = None if controller.run else "There is no result yet: press Run."
        idle = None if runner.running else "Nothing is running."
        busy = "A run is in progress." if runner.running and not runner.paused else None
        for action in self._need_image:
            disable(action, no_image)
        # A stray key must not change a mask that cannot be seen.
        in_view = self._window.stack.currentWidget() is self._window.canvas
        unseen = None if in_view else "Go to the Restore page first."
        disable(self.invert, no_image or unseen)
        disable(self.grow, no_mask or unseen)
        disable(self.clear, no_mask or unseen)
        disable(self.export_mask, no_mask)
        for action in (self.reuse, self.delete_run, self.delete_others):
            disable(action, no_run)
        # Or these would take an earlier result than the one in view.
        working_on = [each.id for each in runner.request.images] if runner.request else []
        unfinished = "Wait for the run, or stop it." if image and image.id in working_on else None
        disable(self.apply, unfinished or no_run)
        disable(self.export_all, "Wait for the run, or stop it." if working_on else no_image)
        disable(self.copy, unfinished or no_image)
        disable(self.save_result, unfinished or (None if image and image.retouched else no_run))
        opaque = not (image and image.has_transparency)
        disable(self.transparent, "The picture has no transparency." if opaque else None)
        alone = len(controller.document.images) < 2
        disable(self.damage_all, "Open more than one picture first." if alone else None)
        blanked = image and image.experiment
        disable(self.show_mask, "An experiment shows missing pixels as black." if blanked else None)
        disable(self.run, busy or (None if runner.running else no_image))
        disable(self.step, None if runner.running else no_image)
        disable(self.pause, idle or ("The run is paused." if runner.paused else None))
        disable(self.stop, idle)
        self.run.setText("&Resume" if runner.paused else "&Run")
        for action, verb, label in (
            (self.undo, "Undo", history.undo_label),
            (self.redo, "Redo", history.redo_label),
        ):
            action.setIconText(verb)
            action.setText(f"&{verb} {messages.menu_text(label or '').lower()}".strip())
            disable(action, None if label else f"There is nothing to {verb.lower()}.")
        self.tools[self._window.tools.tool].setChecked(True)
