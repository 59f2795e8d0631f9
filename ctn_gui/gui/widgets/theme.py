"""Light and dark colours, the style sheet and the icons."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

CHOICES = {"system": "Follow the desktop.", "light": "Always light.", "dark": "Always dark."}


@dataclass(frozen=True)
class Colours:
    """The colours of one theme, as hex strings."""

    window: str
    panel: str  # behind lists, plots and fields
    canvas: str  # behind pictures: a neutral grey, which does not tint them
    border: str
    hover: str
    text: str
    muted: str
    disabled: str
    accent: str
    accent_hover: str
    on_accent: str
    selection: str


LIGHT = Colours(
    window="#f4f5f7",
    panel="#ffffff",
    canvas="#e3e3e3",
    border="#d2d6dc",
    hover="#e5e8ec",
    text="#1d232b",
    muted="#59626e",
    disabled="#a3aab4",
    accent="#1668c7",
    accent_hover="#1158ab",
    on_accent="#ffffff",
    selection="#d7e7fa",
)
DARK = Colours(
    window="#24272c",
    panel="#1b1d21",
    canvas="#141414",
    border="#3b4048",
    hover="#33373e",
    text="#e6e9ed",
    muted="#a1a9b4",
    disabled="#636b76",
    accent="#62aaf7",
    accent_hover="#83bdfa",
    on_accent="#0d1b2b",
    selection="#26405f",
)


def resource(name: str) -> Path:
    """Return the path of a file in the application's resources."""
    return Path(str(files("ctn_gui.resources") / name))


class Theme(QObject):
    """The colours in force. Widgets that paint themselves listen to `changed`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice = "system"
        self.colours = LIGHT
        self._styled = False
        # Icons hold these very objects and read them when painting, so they follow the theme.
        self._inks = {
            role: QColor() for role in ("text", "muted", "disabled", "accent", "on_accent")
        }
        QApplication.setStyle("Fusion")
        QApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    @property
    def dark(self) -> bool:
        """Return whether the dark colours are in force."""
        return self.colours is DARK

    def choose(self, choice: str) -> None:
        """Switch to the theme "system", "light" or "dark"."""
        self.choice = choice if choice in CHOICES else "system"
        schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
        QApplication.styleHints().setColorScheme(schemes.get(choice, Qt.ColorScheme.Unknown))
        self._apply()

    def icon(self, name: str, role: str = "text") -> QIcon:
        """Return a Material Design icon, such as "play", in one of the theme's colours."""
        inks = self._inks
        return qtawesome.icon(
            f"mdi6.{name}",
            color=inks[role],
            color_active=inks[role],
            color_selected=inks[role],
            color_on=inks["accent"],
            color_disabled=inks["disabled"],
        )

    @contextmanager
    def styling_postponed(self) -> Iterator[None]:
        """Take the style sheet away while many widgets are made, and then apply it to them once.

        Under a style sheet, Qt styles a widget again whenever one of its ancestors gets a parent.
        """
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setStyleSheet("")
        try:
            yield
        finally:
            application.setStyleSheet(_style_sheet(self.colours))

    def _apply(self) -> None:
        """Set the palette, style sheet and icon colours, if light or dark has changed."""
        system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = system_dark if self.choice == "system" else self.choice == "dark"
        if self._styled and dark == self.dark:
            return
        self.colours, self._styled = DARK if dark else LIGHT, True
        for role, ink in self._inks.items():
            ink.setRgb(QColor(getattr(self.colours, role)).rgb())
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setPalette(_palette(self.colours))
        application.setStyleSheet(_style_sheet(self.colours))
        self.changed.emit()


@cache
def theme() -> Theme:
    """Return the application's one theme. There must be a QApplication."""
    return Theme()


def _style_sheet(colours: Colours) -> str:
    """Return the application's style sheet in a theme's colours."""
    sheet = Template(resource("theme/style.qss").read_text(encoding="utf-8"))
    shade = "dark" if colours is DARK else "light"
    return sheet.substitute(asdict(colours), folder=resource("theme").as_posix(), shade=shade)


def _palette(colours: Colours) -> QPalette:
    """Return the Qt palette for a theme's colours."""
    palette, role = QPalette(QColor(colours.window)), QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    for colour, roles in (
        (colours.window, (role.Window, role.Button, role.AlternateBase)),
        (colours.panel, (role.Base, role.ToolTipBase)),
        (colours.border, (role.Mid,)),
        (colours.text, texts),
        (colours.muted, (role.PlaceholderText,)),
        (colours.selection, (role.Highlight,)),
        (colours.accent, (role.Link, role.Accent)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.disabled))
    return palette
