"""The list in which methods are ticked, each with settings of its own."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListView, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method, default_algorithm
from ctn_gui.gui.model import wording
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.forms import OptionsForm
from ctn_gui.gui.widgets.methods import NAME, method_items

_DIALOG_WIDTH = 420


class MethodList(QListView):
    """The list in which the user ticks the methods to compare, and sets their options.

    The algorithm chosen on the Restore page brings its settings along.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.options: dict[str, dict[str, Value]] = {}  # those that differ from the defaults
        self.items: dict[str, QStandardItem] = {}
        self._controller = controller
        self._followed: Method | None = None
        self._for_stacks: bool | None = None  # of the methods that are listed
        self._ticks: dict[bool | None, list[str]] = {}  # of the lists that are not shown
        self._model = QStandardItemModel(self)
        self.setModel(self._model)
        self.changed = self._model.itemChanged
        tip = "Tick with Space. Enter opens a method's own settings."
        ui.describe(self, "Methods to compare", tip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(92)
        self.setWordWrap(True)  # so that no setting is cut off
        self.activated.connect(self.edit_current)
        controller.jobs.with_engine(lambda _: self._on_method_changed())
        controller.method_changed.connect(self._on_method_changed)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def ticked(self) -> list[str]:
        """Return the names of the ticked methods."""
        checked = Qt.CheckState.Checked
        return [name for name, item in self.items.items() if item.checkState() is checked]

    def tick(self, *names: str) -> None:
        """Tick the methods of these names, and untick all others."""
        for name, item in self.items.items():
            item.setCheckState(Qt.CheckState.Checked if name in names else Qt.CheckState.Unchecked)

    def edit_current(self) -> None:
        """Open the settings dialog of the highlighted method."""
        if (engine := self._controller.jobs.engine) and (
            name := self.currentIndex().data(NAME)
        ) in self.items:
            dialog = _SettingsDialog(self, engine, name, self.options.get(name, {}))
            dialog.accepted.connect(lambda: self._set_options(name, dialog.form.changed_values()))
            dialog.open()

    def _fill(self, engine: Engine) -> None:
        """List the methods for the shown kind of image.

        Pictures and stacks keep their own ticks.
        """
        self._ticks[self._for_stacks] = self.ticked()
        self._for_stacks = for_stacks = self._controller.on_stack
        self.items = {}
        self._model.clear()
        for item in method_items(offered := engine.solvers_for(for_stacks), for_stacks):
            self._model.appendRow(item)
            if (name := item.data(NAME)) and item.isEnabled():
                item.setCheckable(True)
                self.items[name] = item
                self._set_options(name, self.options.get(name, {}))
        default = default_algorithm(for_stacks=for_stacks)
        kin = [each.name for each in offered if each.family == engine.solvers[default].family]
        self.tick(*self._ticks.get(for_stacks, kin))
        self.setCurrentIndex(self.items[default].index())

    def _on_method_changed(self) -> None:
        """List the methods that fit the shown image, and take over the Restore page's settings."""
        engine = self._controller.jobs.engine
        if engine and self._for_stacks != self._controller.on_stack:
            self._fill(engine)
        method = self._controller.own_method
        fresh = method != self._followed and not self._controller.session.scratch
        if fresh and method.algorithm in self.items:
            self._followed = method
            self._set_options(method.algorithm, method.options)

    def _set_options(self, name: str, options: Mapping[str, Value]) -> None:
        """Store a method's options, without the seed, and show them in its row."""
        self.options[name] = own = {key: value for key, value in options.items() if key != "seed"}
        settings = self._controller.changed_settings(Method(name, own))
        item = self.items[name]
        item.setText(wording.joined(self._controller.algorithm_title(name), settings))
        if engine := self._controller.jobs.engine:
            item.setToolTip(messages.tooltip(f"{engine.solvers[name].summary}\n{settings}".strip()))


class _SettingsDialog(QDialog):
    """A dialog with all the options of one method in the comparison."""

    def __init__(
        self, parent: QWidget, engine: Engine, name: str, options: Mapping[str, Value]
    ) -> None:
        super().__init__(parent)
        self._solver = solver = engine.solvers[name]
        ordered = sorted(solver.options().values(), key=lambda each: each.advanced)
        declared = {option.name: option for option in ordered if option.name != "seed"}
        self.form = form = OptionsForm(declared, fold=False)
        form.restrict_devices(engine.devices, engine.advice)
        form.set_values(options)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel | standard.RestoreDefaults)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        buttons.button(standard.RestoreDefaults).clicked.connect(lambda: form.set_values({}))
        summary = ui.label(solver.summary, "muted", wrap=True)
        self.setLayout(ui.column(summary, form, buttons, margin=14, spacing=10))
        self.setWindowTitle(f"{solver.title} in the comparison")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(_DIALOG_WIDTH, self.heightForWidth(_DIALOG_WIDTH))

    def accept(self) -> None:
        """Close the dialog if the method accepts these settings, or else show the error."""
        try:
            self._solver.from_values(self.form.changed_values())
        except InputError as error:
            messages.show_error(self, "These settings cannot be used", error)
        else:
            super().accept()
