"""Menus whose commands say for themselves when they cannot be used."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from ctn_gui.gui.shell import desktop
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme

Why = Callable[[], str | None]  # the reason for which a command is disabled, if it is


class Menus:
    """The window's menus by title, and the conditions that disable their commands."""

    def __init__(self, window: QMainWindow) -> None:
        self.bar: dict[str, Menu] = {}
        self._window = window
        self._conditions: dict[QAction, tuple[Why, ...]] = {}
        self._reasons: dict[QAction, str | None] = {}  # as shown; asking Qt is much slower
        for title in ("&File", "&Edit", "&View", "&Run", "&Help"):
            self.bar[title[1:]] = menu = self.detached(title)
            window.menuBar().addMenu(menu)

    def __getitem__(self, name: str) -> "Menu":
        """Return the menu bar's menu with this title, such as "File"."""
        return self.bar[name]

    def insert(self, title: str, before: str = "Help") -> "Menu":
        """Add a new menu to the bar, before the menu named `before`, and return it."""
        self.bar[title.replace("&", "")] = menu = self.detached(title)
        self._window.menuBar().insertMenu(self.bar[before].menuAction(), menu)
        return menu

    def detached(self, title: str = "") -> "Menu":
        """Return a new menu that is not in the menu bar."""
        return Menu(title, self._window, self._conditions)

    def disable_while(self, action: QAction, *unless: Why) -> None:
        """Disable a command also while any of these functions returns a reason."""
        self._conditions[action] += unless

    def refresh(self) -> None:
        """Enable or disable every command by its conditions, after the model or page changes."""
        answer = cache(lambda why: why())  # many commands share a condition
        for action, conditions in self._conditions.items():
            reason = next(filter(None, map(answer, conditions)), None)
            if reason != self._reasons.get(action):
                self._reasons[action] = reason
                ui.disable(action, reason)


class Menu(QMenu):
    """A menu whose commands have tooltips, shortcuts and conditions that disable them."""

    def __init__(
        self, title: str, window: QMainWindow, conditions: dict[QAction, tuple[Why, ...]]
    ) -> None:
        super().__init__(title, window, toolTipsVisible=True)
        self._window, self._conditions = window, conditions

    def add(
        self,
        text: str,
        tip: str,
        slot: Callable[[], object],
        *unless: Why,
        keys: str | QKeySequence.StandardKey = "",
        icon: str = "",
    ) -> QAction:
        """Add a command that calls `slot`, and return its action.

        The command is disabled while any function in `unless` returns a reason.
        """
        action = QAction(text, self._window)
        if isinstance(keys, str):
            action.setShortcuts(desktop.shortcuts(keys))
        else:
            action.setShortcuts(keys)
        shown = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        ui.describe(action, text, f"{tip} ({shown})" if shown else tip)
        if icon:
            action.setIcon(theme().icon(icon))
        action.triggered.connect(lambda: slot())
        self._conditions[action] = unless
        self.addAction(action)
        self._window.addAction(action)  # so that the shortcut works with the menu bar hidden
        return action

    def add_switch(
        self,
        text: str,
        tip: str,
        slot: Callable[[bool], object],
        *unless: Why,
        keys: str,
        icon: str,
    ) -> QAction:
        """Add a command with a tick, which passes its new state to `slot`. Return its action."""
        action = self.add(text, tip, lambda: None, *unless, keys=keys, icon=icon)
        action.setCheckable(True)
        action.triggered.connect(lambda: slot(action.isChecked()))
        return action

    def add_choice(
        self, entries: Mapping[str, tuple[str, str, str, str]], slot: Callable[[str], object]
    ) -> dict[str, QAction]:
        """Add commands of which exactly one is ticked, and return their actions by name.

        Each entry has a text, a tooltip, keys and an icon. `slot` gets the chosen name.
        """
        group, actions = QActionGroup(self), {}
        for name, (text, tip, keys, icon) in entries.items():
            actions[name] = action = self.add(text, tip, partial(slot, name), keys=keys, icon=icon)
            action.setCheckable(True)
            group.addAction(action).setChecked(len(actions) == 1)
        return actions

    def submenu(self, title: str) -> "Menu":
        """Add an empty submenu with this title, and return it."""
        self.addMenu(menu := Menu(title, self._window, self._conditions))
        return menu
