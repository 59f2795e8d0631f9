"""Step 2: the algorithm and its options."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from PySide6.QtWidgets import QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method
from ctn_gui.document.session import Session
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.forms import OptionsForm
from ctn_gui.gui.widgets.methods import MethodChooser
from ctn_gui.gui.widgets.theme import theme

_OF_THE_MACHINE = ("device", "seed", "weights")


class MethodPanel(QWidget):
    """Step 2 of the Restore page: the list of algorithms and the chosen one's options.

    Each algorithm keeps the settings that the user gave it, while another is chosen. For the
    repair of a picture, the panel is folded to one line.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._forms: dict[str, OptionsForm] = {}
        # By algorithm, for each open document, so that a lesson's settings stay in the lesson.
        self._settings: WeakKeyDictionary[Session, dict[str, Mapping[str, Value]]]
        self._settings = WeakKeyDictionary()
        self.form: OptionsForm | None = None
        self.algorithm = MethodChooser("Algorithm", "The method that restores the picture.")
        ui.disable(self.algorithm, "The engine is still loading. Run can be pressed already.")
        self.algorithm.chosen.connect(self._on_algorithm_chosen)
        self.summary = ui.label(role="muted", wrap=True)
        self.paper = ui.button(
            "Paper settings", "Use the settings that the paper states.", self._use_paper
        )
        self.defaults = ui.button("Defaults", "Go back to the usual settings.", self._use_defaults)
        tip = "Use the settings that restore best: a higher rank, smoothness and shifts. Slower."
        self.best = ui.button("Best picture", tip, self._use_best)
        self.best.hide()
        self._presets = ui.holder(ui.row(self.paper, self.defaults))
        self._presets.hide()
        tip = "Show or hide the method and its options, such as the rank and the device."
        self.disclosure = ui.tool_button("Options", tip, "chevron-right", with_text=True)
        self.disclosure.setCheckable(True)
        self.disclosure.setProperty("role", "disclosure")
        self.disclosure.clicked.connect(self._on_disclosure_clicked)
        self._unfolded_for_repairs = False
        self.folded_text = ui.label(role="muted", wrap=True)
        heading = ui.step_heading(2, "Method", None, self.best, self.disclosure)
        self._column = ui.column(self.algorithm, self.summary, self._presets)
        self._body = ui.holder(self._column)
        self.setLayout(ui.column(heading, self.folded_text, self._body))
        controller.changed.connect(self._fold)
        controller.jobs.with_engine(self._list_algorithms)
        controller.method_changed.connect(self._refresh)

    def _list_algorithms(self, engine: Engine) -> None:
        """Enable and fill the list of algorithms, once the engine has loaded."""
        ui.disable(self.algorithm, None)
        self._refresh()
        self._fold()

    def _on_disclosure_clicked(self) -> None:
        """Keep the user's choice to fold or unfold the panel, for all repairs."""
        self._unfolded_for_repairs = self.disclosure.isChecked()
        self._fold()

    def _fold(self) -> None:
        """Show the options, or for a picture's repair one line that names the changed ones."""
        controller = self._controller
        image, method = controller.image, controller.method
        folds = bool(image and not (image.experiment or controller.on_stack))
        shown = self._unfolded_for_repairs or not folds
        self.disclosure.setVisible(folds)
        self.disclosure.setChecked(self._unfolded_for_repairs)
        self.disclosure.setIcon(theme().icon("chevron-down" if shown else "chevron-right"))
        self._body.setVisible(shown)
        self.folded_text.setVisible(not shown)
        title = controller.algorithm_title(method.algorithm)
        self.folded_text.setText(wording.joined(title, controller.changed_settings(method)))

    def _refresh(self) -> None:
        """Show the document's method: its algorithm, its summary and its form with the values."""
        engine, method = self._controller.jobs.engine, self._controller.method
        if engine is None:
            return
        solver = engine.solvers.get(method.algorithm)
        offered = engine.solvers_for(on_stack := self._controller.on_stack)
        listed = [*offered, solver] if solver and solver not in offered else offered
        self.algorithm.fill(listed, on_stack)
        self.algorithm.set_value(method.algorithm)
        self.form = self._form_of(method.algorithm) if solver else None
        for form in self._forms.values():
            form.setVisible(form is self.form)
        self._show_presets()
        self.best.setVisible(bool(solver and solver.best_settings))
        if solver is None or self.form is None:
            self.summary.setText(f"{method.algorithm} is not installed. Its runs are kept.")
            return
        try:
            solver.from_values(method.options)
        except InputError as error:  # from a project of another version
            self._controller.notified.emit(f"{error} The default settings are used instead.")
            self._use_defaults()
            return
        self.summary.setText(solver.summary)
        self.form.set_values(method.options)
        remembered = self._settings.setdefault(self._controller.session, {})
        remembered[method.algorithm] = self._controller.own_method.options
        if "tensor" in self.form.fields:  # a stack is never folded
            self.form.show_field("tensor", not on_stack)
        ui.disable(
            self.paper, None if solver.paper_settings else "No paper states settings for it."
        )

    def _form_of(self, algorithm: str) -> OptionsForm:
        """Return the options form of an algorithm, which is made at first use."""
        engine = self._controller.jobs.engine
        assert engine is not None
        if algorithm not in self._forms:
            options = engine.solvers[algorithm].options()
            # What matters most comes first, and the base class's device and seed last.
            order = sorted(options, key=lambda name: name in ("device", "seed"))
            self._forms[algorithm] = form = OptionsForm({name: options[name] for name in order})
            form.restrict_devices(engine.devices, engine.advice)
            form.changed.connect(self._on_form_changed)
            form.disclosure.toggled.connect(self._show_presets)
            self._column.insertWidget(self._column.count() - 1, form)
        return self._forms[algorithm]

    def _show_presets(self) -> None:
        """Show the Paper settings and Defaults buttons only while Advanced is unfolded."""
        self._presets.setVisible(bool(self.form and self.form.disclosure.isChecked()))

    def _on_algorithm_chosen(self, algorithm: str) -> None:
        """Switch to an algorithm, with the settings that it last had and the same device."""
        form, options = self._form_of(algorithm), self._controller.method.options
        form.set_values(self._settings.get(self._controller.session, {}).get(algorithm, {}))
        kept = {name: value for name, value in self._options_in(form).items() if name != "device"}
        if "device" in options:
            kept["device"] = options["device"]
        self._controller.set_method(Method(algorithm, kept))
        self._refresh()  # also if the method is the same, because its form was just set

    def _on_form_changed(self) -> None:
        """Make the form's algorithm and options the document's method."""
        if self.form:
            self._controller.set_method(
                Method(self.algorithm.currentData(), self._options_in(self.form))
            )

    def _options_in(self, form: OptionsForm) -> dict[str, Value]:
        """Return a form's options that are not at their defaults, and that apply to the image."""
        unused = ("tensor",) if self._controller.on_stack else ()
        return {name: value for name, value in form.changed_values().items() if name not in unused}

    def _use_paper(self) -> None:
        """Set the options that the chosen algorithm's paper states, and keep the others."""
        engine = self._controller.jobs.engine
        if engine and self.form:
            paper = engine.solvers[self.algorithm.currentData()].paper_settings
            self.form.set_values({**self.form.values(), **paper})
            self._on_form_changed()

    def _use_best(self) -> None:
        """Set the chosen algorithm's best settings, and keep only device, seed and weights."""
        engine, method = self._controller.jobs.engine, self._controller.method
        if engine:
            kept = {key: value for key, value in method.options.items() if key in _OF_THE_MACHINE}
            best = engine.solvers[method.algorithm].best_settings
            self._controller.set_method(Method(method.algorithm, {**kept, **best}))

    def _use_defaults(self) -> None:
        """Put all options of the chosen algorithm back to their defaults."""
        self._controller.set_method(Method(self._controller.method.algorithm))
