"""The list in which methods are ticked, each with settings of its own."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QWidget

from ctn_gui.core.errors import InputError
from ctn_gui.core.options import Value
from ctn_gui.core.task import Method
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.runner import Engine
from ctn_gui.gui.widgets import messages, ui
from ctn_gui.gui.widgets.forms import OptionsForm

_FIRST_TICKED = ("tiled", "gd", "ctn", "tctn")
_DIALOG_WIDTH = 420
_NAME = Qt.ItemDataRole.UserRole


class MethodList(QListWidget):
    """The algorithm chosen on the Restore page brings its settings along."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.options: dict[str, dict[str, Value]] = {}  # those that differ from the defaults
        self._controller = controller
        self._followed: Method | None = None
        self._items: dict[str, QListWidgetItem] = {}
        tip = "Tick with Space. Enter opens a method's own settings."
        ui.describe(self, "Methods to compare", tip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(92)
        self.itemActivated.connect(self.edit_current)
        controller.runner.engine_loaded.connect(self._fill)
        controller.method_changed.connect(self._follow_document)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    @property
    def current(self) -> str | None:
        return self.currentItem().data(_NAME) if self.currentItem() else None

    def ticked(self) -> list[str]:
        checked = Qt.CheckState.Checked
        return [name for name, item in self._items.items() if item.checkState() is checked]

    def tick(self, *names: str) -> None:
        """These, and no others."""
        for name, item in self._items.items():
            item.setCheckState(Qt.CheckState.Checked if name in names else Qt.CheckState.Unchecked)

    def edit_current(self) -> None:
        if (engine := self._controller.runner.engine) and (name := self.current):
            dialog = _SettingsDialog(self, engine, name, self.options.get(name, {}))
            dialog.accepted.connect(lambda: self._set_options(name, dialog.options()))
            dialog.open()

    def _fill(self) -> None:
        engine = self._controller.runner.engine
        assert engine is not None
        solvers, bold = engine.solvers.values(), self.font()
        bold.setWeight(bold.Weight.DemiBold)
        for family in dict.fromkeys(solver.family for solver in solvers):
            heading = QListWidgetItem(family, self)
            heading.setFont(bold)
            heading.setFlags(Qt.ItemFlag.NoItemFlags)
            for solver in (each for each in solvers if each.family == family):
                self._items[solver.name] = item = QListWidgetItem(self)
                item.setData(_NAME, solver.name)
                self._set_options(solver.name, {})
        self.tick(*_FIRST_TICKED)
        self.setCurrentRow(1)
        self._follow_document()

    def _follow_document(self) -> None:
        method = self._controller.document.method
        fresh = method != self._followed and not self._controller.session.scratch
        if fresh and method.algorithm in self._items:
            self._followed = method
            self._set_options(method.algorithm, method.options)

    def _set_options(self, name: str, options: Mapping[str, Value]) -> None:
        engine = self._controller.runner.engine
        assert engine is not None
        solver, item = engine.solvers[name], self._items[name]
        self.options[name] = own = {key: value for key, value in options.items() if key != "seed"}
        settings = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in own.items())
        item.setText(f"{solver.title}  ·  {settings}" if own else solver.title)
        item.setToolTip(messages.tooltip(f"{solver.summary}\n{settings}".strip()))


class _SettingsDialog(QDialog):
    def __init__(
        self, parent: QWidget, engine: Engine, name: str, options: Mapping[str, Value]
    ) -> None:
        super().__init__(parent)
        self._solver = solver = engine.solvers[name]
        ordered = sorted(solver.options().values(), key=lambda each: each.advanced)
        declared = {option.name: option for option in ordered if option.name != "seed"}
        self.form = form = OptionsForm(declared, fold=False)
        form.offer_devices(engine)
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

    def options(self) -> dict[str, Value]:
        return self.form.differences()

    def accept(self) -> None:
        try:
            self._solver.from_values(self.options())
        except InputError as error:
            messages.show_error(self, "These settings cannot be used", error)
        else:
            super().accept()
