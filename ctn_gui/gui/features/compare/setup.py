"""The form that says what to compare."""

from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLineEdit,
    QScrollArea,
    QSpinBox,
    QWidget,
)

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Option, Value
from ctn_gui.core.task import Method
from ctn_gui.engine import sweep
from ctn_gui.gui.features.compare.methods import MethodList
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.comparisons import Training
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.runner import Engine
from ctn_gui.gui.viewer.picture_choice import PictureChoice
from ctn_gui.gui.widgets import forms, messages, ui
from ctn_gui.gui.widgets.theme import theme


@dataclass(frozen=True)
class _Sweep:
    values: str  # to begin with
    hint: str = ""
    algorithms: tuple[str, ...] = ()  # if only these have it; the first is ticked if none is


_SWEEPS = {
    "rank": _Sweep("2, 4, 8, 16"),
    "missing": _Sweep("50%, 70%, 90%"),
    "noise": _Sweep("10, 25, 50", "σ is on a 0..255 scale. The picture's mask stays."),
    "gamma": _Sweep(
        "0, 5, 20",
        "Each γ gets a short pretraining of tCTN on these pictures, never on the test picture.",
        ("tctn",),
    ),
    "projection": _Sweep(
        "16, 32, 64, 128",
        "For the randomized methods, which take noise but no mask.",
        ("rtr-svd", "rtr-als", "rcp-als", "rtucker"),
    ),
    "learning_rate": _Sweep("0.001, 0.01, 0.1"),
}


class Setup(QWidget):
    pressed = Signal()  # Start or Stop
    damage_wanted = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._typed = {name: each.values for name, each in _SWEEPS.items()}
        self._fields = ui.holder(
            ui.column(*self._picture_step(), *self._methods_step(), *self._sweep_step())
        )
        layout = self._fields.layout()
        assert layout is not None
        layout.setContentsMargins(8, 6, 8, 6)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setWidget(self._fields)
        self.start = ui.button(
            "Compare", "Run every ticked method, one after another. (F5)", self.pressed.emit
        )
        self.start.setProperty("role", "primary")
        self.start.setMinimumHeight(32)
        self.bar = ui.ProgressBar("Progress of the comparison")
        self.state = ui.LiveLabel()
        footer = ui.column(ui.rule(), self.start, self.bar, self.state, spacing=5)
        footer.setContentsMargins(8, 0, 8, 2)
        self.setLayout(ui.column(scroller, footer, spacing=0))
        self.setFixedWidth(40 * self.fontMetrics().horizontalAdvance("x"))
        controller.changed.connect(self._show_picture)
        self._show_picture()
        self._show_sweep()

    def choose_sweep(self, name: str | None, values: str | None = None) -> None:
        self.sweep.setCurrentIndex(max(0, self.sweep.findData(name)))
        if name and values is not None:
            self.values.setText(values)

    def chosen_methods(self, engine: Engine) -> dict[str, Method]:
        for box in (self.rank, self.steps, self.seed):
            box.interpretText()  # a number typed just before F5 must count
        rank = 0 if self.sweep.currentData() == "rank" else self.rank.value()
        shared = {"rank": rank, "iterations": self.steps.value(), "seed": self.seed.value()}
        chosen = {}
        for name in self.methods.ticked():
            solver = engine.solvers[name]
            options = dict(solver.paper_settings) if self.paper.isChecked() else {}
            options |= self.methods.options[name]
            options |= {key: value for key, value in shared.items() if value}
            known = {key: value for key, value in options.items() if key in solver.options()}
            chosen[sweep.series_name(solver.title)] = Method(name, known)
        return chosen

    def chosen_sweep(self, engine: Engine) -> dict[str, tuple[Value, ...]]:
        name = self.sweep.currentData()
        return {name: sweep.parse_list(_option(engine, name), self.values.text())} if name else {}

    def training(self) -> Training | None:
        if self.sweep.currentData() != "gamma" or not self.folder.text():
            return None
        if not (folder := Path(self.folder.text()).expanduser()).is_dir():
            raise InputError(f"There is no folder {folder} to train on.")
        return Training(folder, int(self.training_steps.value()))

    def show_state(self, running: bool, obstacle: str | None) -> None:
        text, icon = ("Stop", "stop") if running else ("Compare", "play")
        if text != self.start.text() or self.start.icon().isNull():
            self.start.setText(text)
            self.start.setAccessibleName(text)
            self.start.setIcon(theme().icon(icon, "on_accent"))
        ui.disable(self.start, None if running else obstacle)

    def _picture_step(self) -> list[ui.Part]:
        self.picture = PictureChoice(self._controller)
        self._damage = ui.label(role="muted", wrap=True)
        tip = "Set the mask and noise on the Restore page."
        change = ui.button("Damage…", tip, self.damage_wanted.emit)
        return [ui.step_heading(1, "Picture", change), self.picture, self._damage]

    def _methods_step(self) -> list[ui.Part]:
        self.methods = MethodList(self._controller)
        tip = "Change the settings of the highlighted method alone."
        edit = ui.button("Settings…", tip, self.methods.edit_current)
        self.rank = _shared_number("Rank", "One rank for all the methods that have one.", 512)
        self.steps = _shared_number("Steps", "Exactly this many steps for all that iterate.", 10**6)
        self.seed = _shared_number("Seed", "Every method starts from this seed.", 2**31 - 1)
        self.seed.setSpecialValueText("")
        self._shared = forms.form_layout()
        for box in (self.rank, self.steps, self.seed):
            forms.add_row(self._shared, box.accessibleName(), box, box.accessibleDescription())
        self.paper = QCheckBox("Paper settings")
        tip = "Start each method from the settings that its paper states, not the tuned ones."
        ui.describe(self.paper, "Paper settings", tip)
        heading = ui.step_heading(2, "Methods", edit)
        return [ui.rule(), heading, self.methods, self._shared, self.paper]

    def _sweep_step(self) -> list[ui.Part]:
        tip = "Run each method once for each value of this setting."
        self.sweep = QComboBox()
        self.sweep.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.sweep.installEventFilter(forms.WheelGuard(self))
        ui.describe(self.sweep, "Sweep", tip)
        self.sweep.addItem("Nothing", None)
        for name in _SWEEPS:
            self.sweep.addItem(sweep.heading(name) + " (pretraining)" * (name == "gamma"), name)
        self.sweep.currentIndexChanged.connect(self._show_sweep)
        self.sweep.activated.connect(self._tick_for_sweep)
        self.values = QLineEdit()
        ui.describe(self.values, "Values", "The values to try, with commas between them.")
        self.values.textChanged.connect(self._remember_values)
        self.folder = QLineEdit(placeholderText="A folder")
        ui.describe(self.folder, "Train on", "A folder of clean pictures to pretrain on.")
        browse = ui.button("…", "Choose the folder.", self._browse)
        browse.setAccessibleName("Train on: choose a folder")
        self._folder_row = ui.holder(ui.row(self.folder, browse))
        self.training_steps = forms.Field(sweep.TRAINING_STEPS)
        self._sweeping = forms.form_layout()
        for name, field, text in (
            ("Values", self.values, self.values.accessibleDescription()),
            ("Train on", self._folder_row, self.folder.accessibleDescription()),
            ("Training steps", self.training_steps, sweep.TRAINING_STEPS.help),
        ):
            forms.add_row(self._sweeping, name, field, text)
        self._hint = ui.label(role="muted", wrap=True)
        heading = ui.row(ui.step_badge(3), ui.label("Sweep", "heading"))
        heading.addWidget(self.sweep, 1)
        return [ui.rule(), heading, self._sweeping, self._hint]

    def _show_picture(self) -> None:
        image = self._controller.image
        kind = "An experiment" if image and image.experiment else "A repair"
        self._damage.setText(f"{kind}: {wording.damage(image)}" if image else "Open a picture.")

    def _show_sweep(self) -> None:
        name = self.sweep.currentData()
        self._sweeping.setRowVisible(self.values, bool(name))
        for field in (self._folder_row, self.training_steps):
            self._sweeping.setRowVisible(field, name == "gamma")
        self._shared.setRowVisible(self.rank, name != "rank")
        with QSignalBlocker(self.values):
            self.values.setText(self._typed.get(name, ""))
        self._hint.setText(_SWEEPS[name].hint if name else "")
        self._hint.setVisible(bool(self._hint.text()))

    def _tick_for_sweep(self) -> None:
        chosen, ticked = _SWEEPS.get(self.sweep.currentData()), self.methods.ticked()
        if chosen and chosen.algorithms and not set(chosen.algorithms) & set(ticked):
            self.methods.tick(*ticked, chosen.algorithms[0])

    def _remember_values(self, text: str) -> None:
        self._typed[self.sweep.currentData()] = text

    def _browse(self) -> None:
        if path := messages.choose_folder(self, "Choose pictures to train on"):
            self.folder.setText(str(path))


def _option(engine: Engine, name: str) -> Option:
    """The widest declaration: a method that cannot take a value says so when its turn comes."""
    if name == "gamma":
        from ctn_gui.engine.pretrain import Pretraining  # needs torch, which has loaded

        return Pretraining.options()[name]
    if name in sweep.LEVELS:
        return sweep.LEVELS[name]
    found = [each.options()[name] for each in engine.solvers.values() if name in each.options()]
    return max(found, key=lambda option: (option.automatic, option.high or 0))


def _shared_number(name: str, tip: str, most: int) -> QSpinBox:
    box = QSpinBox(maximum=most)
    box.setSpecialValueText("Each its own")
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    box.installEventFilter(forms.WheelGuard(box))
    ui.describe(box, name, tip)
    return box
