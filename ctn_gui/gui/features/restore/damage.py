"""Step 1: what is wrong with the picture, or what to do to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QSpinBox, QWidget

from ctn_gui.core.damage.masks import STACK_PATTERNS
from ctn_gui.core.damage.recipes import MaskRecipe, NoiseRecipe
from ctn_gui.core.task import SIGMA
from ctn_gui.document.current import note_noiseless
from ctn_gui.document.edits.damage import set_experiment, set_noise
from ctn_gui.document.edits.masks import generate_in_planes, generate_mask
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.restore.commands import Commands
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority, SerialQueue
from ctn_gui.gui.viewer.tools.toolbox import Toolbox
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.controls import LiveLabel, Segments
from ctn_gui.gui.widgets.forms import OptionsForm
from ctn_gui.io.reading import ReadOptions

_SCATTERED = ("pixels", "channels", "slices")  # patterns with no size
_MOST_AMOUNT = 40  # the σ at the end of the Amount slider
_KINDS = {
    "repair": ("Repair", "The file itself is damaged: mark where, or remove its noise."),
    "experiment": ("Experiment", "The file is clean: damage it, and score the repair."),
}


_REACHES = {
    "one": ("This slice", "The tools and Generate mask mark only the slice in view. (A)"),
    "all": ("All slices", "The tools and Generate mask mark every slice. (A)"),
}


class ExperimentSection(QWidget):
    """The fields for an experiment's generated mask and noise.

    A generated mask follows its fields at once. A painted one waits for Generate.
    """

    def __init__(self, controller: Controller, tools: Toolbox) -> None:
        super().__init__()
        self._controller, self._tools = controller, tools
        self._slice_generated: object = None  # the `_slice_key` after a slice last got a pattern
        self.mask_form = OptionsForm(MaskRecipe.options(), fold=False, percent={"rate"})
        self.noise_form = OptionsForm(NoiseRecipe.options(), fold=False)
        tip = "Replace the mask with this pattern. With This slice, a stack's other slices stay."
        self.generate = ui.button("Generate mask", tip, self._generate, "dice-multiple-outline")
        tip = "Add seeded noise, alone or with a mask."
        self.noisy = ui.check_box("Add Gaussian noise", tip, self._set_noise)
        self.setLayout(ui.column(self.mask_form, self.generate, self.noisy, self.noise_form))
        self.mask_form.changed.connect(self._on_mask_form_changed)
        self.noise_form.changed.connect(self._set_noise)

    def show_image(self, image: Image) -> None:
        """Fill the fields from an experiment's mask recipe and noise."""
        if image.recipe:
            self.mask_form.set_values(image.recipe.values())
        if image.noise:
            self.noise_form.set_values(image.noise.values())
        self.generate.setVisible(image.recipe is None or image.picture.is_stack)
        self.noisy.setChecked(image.noise is not None)
        self.noise_form.setVisible(image.noise is not None)
        self._update_size_field()

    def offer_patterns(self, image: Image) -> None:
        """Offer the patterns for stacks only if the image is one."""
        self.mask_form.fields["pattern"].hide_choices(
            () if image.picture.is_stack else STACK_PATTERNS
        )

    def _update_size_field(self) -> None:
        """Show the mask's size field only for the patterns that have a size."""
        self.mask_form.show_field("size", self.mask_form.values()["pattern"] not in _SCATTERED)

    def _on_mask_form_changed(self) -> None:
        """Generate the mask anew from the fields, unless that would replace a painted mask."""
        self._update_size_field()
        image = self._controller.image
        if image and image.recipe:
            self._generate(keep_whole=True)
        elif image and (image.missing is None or self._slice_key(image) == self._slice_generated):
            self._generate()

    def _generate(self, keep_whole: bool = False) -> None:
        """Give the selected experiments the pattern in the fields.

        With `keep_whole`, it covers all slices of a stack, even if This slice is chosen.
        """
        change = self._mask_edit(keep_whole or self._tools.through)
        self._controller.edit("Generate mask", change, self._selected_experiments())

    def _mask_edit(self, whole: bool) -> Callable[[Image], Image]:
        """Return the edit that generates the fields' pattern, in all slices or in that in view."""
        controller, recipe = self._controller, MaskRecipe.from_values(self.mask_form.values())
        slicers = {image.id: controller.slicer_for(image) for image in controller.selection}
        shown = controller.session.shown

        def change(image: Image) -> Image:
            """Return the image with the pattern."""
            if whole or not image.picture.is_stack:
                return generate_mask(image, recipe)
            image = generate_in_planes(image, recipe, slicers[image.id].planes)
            if image.id == shown:
                self._slice_generated = image.revision, slicers[image.id].key
            return image

        return change

    def _slice_key(self, image: Image) -> object:
        """Return a value that changes with each edit of an image, and with its slice in view."""
        return image.revision, self._controller.slicer_for(image).key

    def _set_noise(self) -> None:
        """Give the selected experiments the noise in the fields, or none if it is unticked."""
        noise = (
            NoiseRecipe.from_values(self.noise_form.values()) if self.noisy.isChecked() else None
        )
        self._controller.edit(
            "Noise", partial(set_noise, noise=noise), self._selected_experiments()
        )

    def begin(self, mask: bool) -> None:
        """Make the selected images experiments with the fields' mask or noise, in one undo step."""
        generate = self._mask_edit(self._tools.through)
        noise = NoiseRecipe.from_values(self.noise_form.values())

        def change(image: Image) -> Image:
            """Return the image as an experiment with that damage."""
            image = set_experiment(image, True)
            return generate(image) if mask else set_noise(image, noise)

        label = "Generate mask" if mask else "Add noise"
        self._controller.edit(label, change, self._controller.selection)

    def _selected_experiments(self) -> list[Image]:
        """Return those of the selected images that are experiments."""
        return [image for image in self._controller.selection if image.experiment]


class RepairSection(QWidget):
    """The controls for a repair: repairing while painting, finding dust, and the noise level."""

    def __init__(self, controller: Controller, commands: Commands, tools: Toolbox) -> None:
        super().__init__()
        self._controller = controller
        self._measured = ""  # of which image and pixels
        self._meter = SerialQueue(controller.jobs)
        tip = "Repair each stroke as soon as you let go. Undo takes one back."
        self.live = ui.check_box("Repair as I paint", tip, tools.set_repairing)
        self.again = ui.button_for(commands.try_again)
        self.automatic = ui.button_for(commands.restore_automatically)
        self.dust = ui.button_for(commands.find_dust)
        self.transparent = ui.button_for(commands.transparent)
        self.noise_form = OptionsForm({"sigma": SIGMA}, fold=False)
        self.noise_form.changed.connect(self._set_sigma)
        self.estimate = ui.label(role="muted")
        tip = "Smooth the picture although no noise was found. This sets σ, and runs."
        self.amount = ui.slider("Amount", tip, _MOST_AMOUNT, self._smooth_by)
        self.amount.setTracking(False)  # one run for a drag, at its end
        self._amount_row = ui.holder(ui.column(forms.form_layout(self.amount)))
        self._clean = ""  # the image and pixels in which no noise was found
        self._amount_row.hide()
        self.transparent.hide()
        controller.runner.state_changed.connect(self._enable_amount)
        self.setLayout(
            ui.column(
                self.automatic,
                ui.row(self.live, self.again),
                self.dust,
                self.transparent,
                self.noise_form,
                self.estimate,
                self._amount_row,
            )
        )

    def show_image(self, image: Image) -> None:
        """Show a repair's settings, and start measuring its noise if σ is automatic."""
        self.transparent.setVisible(image.has_transparency)
        ui.disable(self.live, self._controller.why_no_picture())
        self.noise_form.set_values({"sigma": image.sigma})
        self.estimate.setVisible(image.sigma == "auto")
        key = _pixels_key(image)
        self._amount_row.setVisible(key == self._clean)
        if not self.amount.isSliderDown():
            ui.set_quietly(self.amount, 0 if image.sigma == "auto" else round(image.sigma))
        if image.sigma == "auto" and key != self._measured:
            self._measured = key
            self.estimate.setText("Measuring the noise…")
            job = Job("Measuring", Priority.PREVIEW)
            work = partial(_measure_sigma, image, self._controller.method.device)
            self._meter.replace(job, work, self._show_estimate, lambda _: self.estimate.clear())

    def _show_estimate(self, sigma: float) -> None:
        """Show the measured noise level, and suggest it in the σ field."""
        self.estimate.setText(
            f"The noise measures σ {sigma:.1f}." if sigma else "No noise was found."
        )
        self.noise_form.fields["sigma"].suggest(round(sigma, 1))
        self._clean = "" if sigma else self._measured
        if (image := self._controller.image) and not image.experiment:
            self._amount_row.setVisible(_pixels_key(image) == self._clean)

    def _enable_amount(self) -> None:
        """Disable the Amount slider during a run, because a move could not start another."""
        ui.disable(self.amount, self._controller.why_busy())

    def _smooth_by(self, amount: int) -> None:
        """Give the shown repair this σ, and run. An amount of 0 goes back to σ auto."""
        controller = self._controller
        controller.edit("Noise σ", lambda image: image.edited(sigma=float(amount) or "auto"))
        if amount:
            controller.when_idle(controller.start_run)

    def _set_sigma(self) -> None:
        """Set the noise level that the selected repairs remove, from the σ field."""
        sigma = self.noise_form.values()["sigma"]
        repairs = [image for image in self._controller.selection if not image.experiment]
        self._controller.edit("Noise σ", lambda image: image.edited(sigma=sigma), repairs)


def _pixels_key(image: Image) -> str:
    """Return a text that changes with the image and with its pixels, but not with its mask."""
    return f"{image.id} {id(image.input)}"


def _measure_sigma(image: Image, device: str) -> float:
    """Return the estimated noise level of an image, or 0 if it has no noise to remove."""
    from ctn_gui.detectors.noise import estimate

    found = estimate(image.picture, image.missing, device)
    if not found.is_removable:
        note_noiseless(image)
    return found.sigma if found.is_removable else 0.0


class DamagePanel(QWidget):
    """Step 1 of the Restore page: the kind of work, the mask's buttons and the damage."""

    def __init__(
        self,
        controller: Controller,
        commands: Commands,
        tools: Toolbox,
        of_stacks: Sequence[QAction],
    ) -> None:
        super().__init__()
        self._controller, self._tools = controller, tools
        self.kind = Segments("Kind of work", _KINDS)
        self.kind.chosen.connect(self._set_kind)
        self.share = LiveLabel()
        self.experiment = ExperimentSection(controller, tools)
        self.repair = RepairSection(controller, commands, tools)
        tip = "Take the picture as clean, remove pixels at random, and score a method's repair."
        self.generate = ui.button("Generate mask", tip, partial(self._begin_experiment, True))
        tip = "Take the picture as clean, add Gaussian noise, and score a method's repair."
        self.add_noise = ui.button("Add noise", tip, partial(self._begin_experiment, False))
        offer = ui.label("Or damage it, to test a method:", role="muted")
        self._offer = ui.holder(ui.column(offer, ui.row(self.generate, self.add_noise)))
        self.frame = QSpinBox(minimum=1)
        self.frame.setKeyboardTracking(False)
        self.frame.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        ui.describe(self.frame, "Frame", "Which page or frame of the file to work on.")
        self.frame.valueChanged.connect(self._choose_frame)
        self._frame_row = forms.form_layout(self.frame)
        actions = commands.invert, commands.grow, commands.clear
        files = commands.import_mask, commands.export_mask
        mask_row = ui.row(self.share, *map(ui.action_button, actions + files), spacing=0)
        heading = ui.step_heading(1, "Damage", None, self.kind)
        self.reach = Segments("Where the tools mark", _REACHES)
        self.reach.chosen.connect(lambda key: tools.set_through(key == "all"))
        tools.changed.connect(lambda: self.reach.set_value("all" if tools.through else "one"))
        buttons = map(ui.action_button, of_stacks)
        self._stack_row = ui.holder(ui.row(self.reach, None, *buttons, spacing=0))
        rows = heading, self._frame_row, mask_row, self._stack_row, self.experiment, self.repair
        self.setLayout(ui.column(*rows, self._offer))
        controller.changed.connect(self._refresh)
        controller.edit_queue.changed.connect(self._refresh)
        self._refresh()

    def _choose_frame(self, number: int) -> None:
        """Replace the shown image by this frame of its file, counted from 1, as an undo step."""

        def change(image: Image) -> Image:
            """Return the chosen frame, read from the image's file, as a new image."""
            if image.source is None or number - 1 == image.picture.frame:
                return image
            picture = replace(ReadOptions.of(image.picture), frame=number - 1).read(
                Path(image.source)
            )
            other = Image.opened(image.name, picture, image.source)
            return replace(other, experiment=image.experiment)

        controller = self._controller
        controller.when_idle(partial(controller.edit, "Change frame", change, slow=True))

    def _set_kind(self, kind: str) -> None:
        """Make the selected images a "repair" or an "experiment", as an undo step."""
        change = partial(set_experiment, experiment=kind == "experiment")
        self._controller.edit(f"Switch to {kind}", change, self._controller.selection)

    def _begin_experiment(self, mask: bool) -> None:
        """Damage the selected images with a mask or with noise, and put the brush away.

        A click on the result then chooses a part to inspect, and does not paint.
        """
        self.experiment.begin(mask)
        self._tools.select_tool("pan")

    def _refresh(self) -> None:
        """Show the section and the values that fit the shown image, unless an edit is pending."""
        if self._controller.edit_queue.busy:
            return  # the fields may be ahead of the document
        image = self._controller.image
        ui.disable(self, self._controller.why_no_image())
        experiment = bool(image and image.experiment)
        self.kind.set_value("experiment" if experiment else "repair")
        self.experiment.setVisible(experiment)
        self.repair.setVisible(not experiment)
        self._offer.setVisible(not experiment)
        self._frame_row.setRowVisible(0, bool(image and image.picture.frames > 1))
        self._stack_row.setVisible(self._controller.on_stack)
        masked = image and image.missing is not None
        self.share.set_text(
            f"Mask: {wording.percentage(image.missing_share)}" if image and masked else "No mask"
        )
        if image:
            self.experiment.offer_patterns(image)
            (self.experiment if experiment else self.repair).show_image(image)
            with QSignalBlocker(self.frame):
                self.frame.setMaximum(image.picture.frames)
                self.frame.setSuffix(f" of {image.picture.frames}")
                self.frame.setValue(image.picture.frame + 1)
            ui.disable(
                self.frame, None if image.source else "Open the file again for its other frames."
            )
