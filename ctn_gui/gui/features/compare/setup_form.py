"""The form that says what to compare."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.core.task import Method
from ctn_gui.engine.study import sweep
from ctn_gui.engine.study.study import GammaTraining
from ctn_gui.gui.features.compare.methods import MethodList
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.viewer.picture_chooser import PictureChooser
from ctn_gui.gui.widgets import forms, ui
from ctn_gui.gui.widgets.controls import Chooser, LiveLabel, ProgressBar
from ctn_gui.gui.widgets.file_dialogs import choose_folder

# The values to begin with, and a hint.
_SWEEPS = {
    "rank": ("2, 4, 8, 16", ""),
    "missing": ("50%, 70%, 90%", ""),
    "noise": ("10, 25, 50", "σ is on a 0..255 scale. The picture's mask stays."),
    "gamma": ("0, 5, 20", "Each γ gets a short pretraining on these, never on the test picture."),
    "projection": ("16, 32, 64, 128", "For the randomized methods, which take noise but no mask."),
    "learning_rate": ("0.001, 0.01, 0.1", ""),
}


class SetupForm(QWidget):
    """The Compare page's form: the picture, the methods, shared settings and a sweep."""

    pressed = Signal()  # Start or Stop
    damage_wanted = Signal()

    def __init__(self, controller: Controller, methods: MethodList) -> None:
        super().__init__()
        self._controller, self.methods = controller, methods
        self._typed = {name: values for name, (values, _) in _SWEEPS.items()}
        steps = (
            *self._make_picture_section(),
            *self._make_methods_section(),
            *self._make_sweep_section(),
        )
        scroller = ui.scroller(ui.holder(ui.column(*steps, margin=(8, 6, 8, 6))))
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tip = "Run every ticked method, one after another. (F5)"
        self.start = ui.button("Compare", tip, self.pressed.emit, "play", primary=True)
        self.start.setMinimumHeight(32)
        self.bar, self.state = ProgressBar("Progress of the comparison"), LiveLabel()
        ending = ui.rule(), self.start, self.bar, self.state
        footer = ui.column(*ending, margin=(8, 0, 8, 2), spacing=5)
        self.setLayout(ui.column(scroller, footer, spacing=0))
        self.setFixedWidth(40 * self.fontMetrics().horizontalAdvance("x"))
        controller.changed.connect(self._show_damage)
        self._show_damage()
        self._show_sweep()

    def chosen_methods(self, engine: Engine) -> dict[str, Method]:
        """Return the ticked methods by title, each with its own and the shared settings."""
        rank = 0 if self.sweep.currentData() == "rank" else self.rank.value()
        shared = {"rank": rank, "iterations": self.steps.value(), "seed": self.seed.value()}
        chosen = {}
        for name in self.methods.ticked():
            solver = engine.solvers[name]
            options = dict(solver.paper_settings) if self.paper.isChecked() else {}
            options |= self.methods.options[name]
            options |= {key: value for key, value in shared.items() if value}
            if self._controller.on_stack:  # which is never folded
                options.pop("tensor", None)
            known = {key: value for key, value in options.items() if key in solver.options()}
            chosen[sweep.series_name(solver.title)] = Method(name, known)
        return chosen

    def chosen_sweep(self, engine: Engine) -> dict[str, tuple[Value, ...]]:
        """Return the values to try for each swept setting, including the seeds of repeats."""
        chosen: dict[str, tuple[Value, ...]] = {}
        if name := self.sweep.currentData():
            chosen[name] = sweep.parse_list(_widest_option(engine, name), self.values.text())
        if self.repeats.value() > 1:
            first = self.seed.value()
            chosen[sweep.SEED] = tuple(range(first, first + self.repeats.value()))
        return chosen

    def training(self, workspace: Callable[[], Path]) -> GammaTraining | None:
        """Return how to pretrain for a sweep of γ, or None if there is no such sweep or folder."""
        if self.sweep.currentData() != "gamma" or (folder := self.folder.path) is None:
            return None
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder} to train on.")
        return GammaTraining(folder, int(self.training_steps.value()), workspace())

    def show_state(self, running: bool, obstacle: str | None) -> None:
        """Make the main button Stop or Compare, and disable it if there is an `obstacle`."""
        ui.relabel(self.start, *(("Stop", "stop") if running else ("Compare", "play")))
        ui.disable(self.start, None if running else obstacle)

    def _make_picture_section(self) -> list[ui.Part]:
        """Create and return the widgets of step 1: the pictures and their damage."""
        self.picture = PictureChooser(self._controller)
        self._damage = ui.label(role="muted", wrap=True)
        tip = "Set the mask and noise on the Restore page."
        change = ui.button("Damage…", tip, self.damage_wanted.emit)
        tip = "Compare on every open picture. The Images panel can select only some of them."
        self.every_picture = ui.check_box("All open pictures", tip)
        self.every_picture.clicked.connect(self._select_pictures)
        heading = ui.step_heading(1, "Pictures", None, change)
        return [heading, self.picture, self.every_picture, self._damage]

    def _make_methods_section(self) -> list[ui.Part]:
        """Create and return the widgets of step 2: the methods and their shared settings."""
        tip = "Change the settings of the highlighted method alone."
        edit = ui.button("Settings…", tip, self.methods.edit_current)
        self.rank = _shared_number("Rank", "One rank for all the methods that have one.", 512)
        self.steps = _shared_number("Steps", "Exactly this many steps for all that iterate.", 10**6)
        self.seed = _shared_number("Seed", "Every method starts from this seed.", 2**31 - 1)
        self.seed.setSpecialValueText("")
        tip = "Repeat it all with this many seeds in a row, for the mean and standard deviation."
        self.repeats = _shared_number("Repeats", tip, sweep.MOST_VALUES)
        self.repeats.setSpecialValueText("")
        self.repeats.setMinimum(1)
        self._shared = forms.form_layout(self.rank, self.steps, self.seed, self.repeats)
        tip = "Start each method from the settings that its paper states, not the tuned ones."
        self.paper = ui.check_box("Paper settings", tip)
        heading = ui.step_heading(2, "Methods", None, edit)
        return [ui.rule(), heading, self.methods, self._shared, self.paper]

    def _make_sweep_section(self) -> list[ui.Part]:
        """Create and return the widgets of step 3: the swept setting and its values."""
        self.sweep = Chooser("Sweep", "Run each method once for each value of this setting.", True)
        names = {name: sweep.heading(name) for name in _SWEEPS}
        names["gamma"] += " (pretraining)"
        self.sweep.set_entries({"": "Nothing", **names}, "")
        self.sweep.currentIndexChanged.connect(self._show_sweep)
        self.sweep.chosen.connect(self._tick_for_sweep)
        tip = "The values to try, with commas between them."
        self.values = ui.describe(QLineEdit(), "Values", tip)
        self.values.textChanged.connect(self._remember_values)
        browse = partial(choose_folder, self, "Choose pictures to train on")
        self.folder = forms.PathField("Train on", "A folder of clean pictures.", {"": browse})
        self.training_steps = forms.OptionField(steps := sweep.TRAINING_STEPS)
        self._sweeping = forms.form_layout(self.values, self.folder)
        forms.add_row(self._sweeping, steps.label, self.training_steps, steps.help)
        self._hint = ui.label(role="muted", wrap=True)
        return [ui.rule(), ui.step_heading(3, "Sweep", (self.sweep, 1)), self._sweeping, self._hint]

    def _select_pictures(self, every: bool) -> None:
        """Select all the open pictures, or only the one that is shown."""
        if shown := self._controller.image:
            others = (image for image in self._controller.document.images if image is not shown)
            self._controller.select(shown, *(others if every else ()))

    def _show_damage(self) -> None:
        """Write how many images are selected, whether they are experiments, and their damage."""
        images, count = self._controller.selection, len(self._controller.document.images)
        self.every_picture.setVisible(count > 1)
        self.every_picture.setChecked(len(images) == count)
        kinds = {"experiment" if image.experiment else "repair" for image in images}
        damages = {wording.describe_damage(image) for image in images}
        damage = damages.pop() if len(damages) == 1 else "each has its own damage"
        if len(images) > 1:
            what = f"{kinds.pop()}s" if len(kinds) == 1 else "pictures"
            self._damage.setText(f"{len(images)} selected {what}: {damage}")
        elif images:
            self._damage.setText(
                f"{'An experiment' if images[0].experiment else 'A repair'}: {damage}"
            )
        else:
            self._damage.setText("Open a picture.")

    def _show_sweep(self) -> None:
        """Show the fields, the values and the hint that the chosen sweep needs."""
        name = self.sweep.currentData()
        self._sweeping.setRowVisible(self.values, bool(name))
        for field in (self.folder, self.training_steps):
            self._sweeping.setRowVisible(field, name == "gamma")
        self._shared.setRowVisible(self.rank, name != "rank")
        self.values.setText(self._typed.get(name, ""))
        self._hint.setText(_SWEEPS[name][1] if name else "")
        self._hint.setVisible(bool(self._hint.text()))

    def _tick_for_sweep(self, name: str) -> None:
        """Tick the first method that has the swept setting, if no ticked method has it."""
        engine, ticked = self._controller.jobs.engine, self.methods.ticked()
        solvers = engine.solvers_for(self._controller.on_stack) if engine else ()
        having = [
            each.name
            for each in solvers
            if each.name in self.methods.items
            and name in (*each.options(), *each.training_options())
        ]
        if not set(having) & set(ticked):
            self.methods.tick(*ticked, *having[:1])

    def _remember_values(self, text: str) -> None:
        """Store the values that are typed for the chosen sweep, for when it is chosen again."""
        self._typed[self.sweep.currentData()] = text


def _widest_option(engine: Engine, name: str) -> Option:
    """Return the declaration of a swept setting that allows the most values.

    A method that cannot take a value says so when its turn comes.
    """
    if name == "gamma":
        from ctn_gui.engine.training.pretrain import Pretraining  # needs the engine

        return Pretraining.options()[name]
    if name in sweep.LEVELS:
        return sweep.LEVELS[name]
    found = [each.options()[name] for each in engine.solvers.values() if name in each.options()]
    return max(found, key=lambda option: (option.automatic, option.high or 0))


class _SharedNumber(QSpinBox):
    """A spin box in which a typed digit replaces the words that stand for its minimum."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Select those words before a digit is typed, since Qt accepts no digit among them."""
        if event.text().isdigit() and self.text() == self.specialValueText():
            self.selectAll()
        super().keyPressEvent(event)


def _shared_number(name: str, tip: str, most: int) -> QSpinBox:
    """Return a spin box for a setting that all methods share. At 0 each keeps its own."""
    box = _SharedNumber(maximum=most)
    box.setSpecialValueText("Each its own")
    return ui.describe(box, name, tip)
