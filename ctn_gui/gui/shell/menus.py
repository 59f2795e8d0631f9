"""Menus whose commands say for themselves when they cannot be used."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from ctn_gui.gui.shell import desktop
from ctn_gui.gui.widgets import ui
from ctn_gui.gui.widgets.theme import theme

Why = Callable[[], str | None]  # the reason for which a command is disabled, if it is


class Menus:
    def __init__(self, window: QMainWindow) -> None:
        self.bar: dict[str, Menu] = {}
        self._window = window
        self._conditions: dict[QAction, tuple[Why, ...]] = {}
        for title in ("&File", "&Edit", "&View", "&Run", "&Help"):
            self.bar[title[1:]] = menu = self.loose(title)
            window.menuBar().addMenu(menu)

    def __getitem__(self, name: str) -> "Menu":
        return self.bar[name]

    def insert(self, title: str, before: str = "Help") -> "Menu":
        self.bar[title.replace("&", "")] = menu = self.loose(title)
        self._window.menuBar().insertMenu(self.bar[before].menuAction(), menu)
        return menu

    def loose(self, title: str = "") -> "Menu":
        """A menu that is not in the bar."""
        return Menu(title, self._window, self._conditions)

    def disable_while(self, action: QAction, *unless: Why) -> None:
        self._conditions[action] += unless

    def refresh(self) -> None:
        """The shell calls this when the model or the page changes."""
        for action, conditions in self._conditions.items():
            ui.disable(action, next(filter(None, (why() for why in conditions)), None))


class Menu(QMenu):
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
        action = self.add(text, tip, lambda: None, *unless, keys=keys, icon=icon)
        action.setCheckable(True)
        action.triggered.connect(lambda: slot(action.isChecked()))
        return action

    def add_choice(
        self, entries: Mapping[str, tuple[str, str, str, str]], slot: Callable[[str], object]
    ) -> dict[str, QAction]:
        """Entries of which one is ticked. Each has a text, a tooltip, keys and an icon."""
        group, actions = QActionGroup(self), {}
        for name, (text, tip, keys, icon) in entries.items():
            actions[name] = action = self.add(text, tip, partial(slot, name), keys=keys, icon=icon)
            action.setCheckable(True)
            group.addAction(action).setChecked(len(actions) == 1)
        return actions

    def submenu(self, title: str) -> "Menu":
        self.addMenu(menu := Menu(title, self._window, self._conditions))
        return menu
