"""Which slice of each stack is in view, and playing through them."""

import weakref
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from ctn_gui.core.data.data import TIME
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.document.session import Session
from ctn_gui.io.formats.stack_layout import USUAL_FRAME_SECONDS, frame_seconds

_FRAME_SECONDS = 1 / 60, 1.0  # a time lapse is not played in real time


class Slices(QObject):
    """Every page shows the same slice of a stack."""

    changed = Signal()  # the sight, the stack, or whether it is playing
    pointed = Signal()  # there is another `pixel`

    def __init__(
        self, parent: QObject, session: Callable[[], Session], shown: Callable[[], Image | None]
    ) -> None:
        super().__init__(parent)
        self.pixel: tuple[int, int] | None = None  # of the plane, where the pointer last was
        self._session, self._shown = session, shown
        self._guests: dict[object, Image] = {}
        self._followed: object = None
        self._player = QTimer(self)
        self._player.timeout.connect(self._advance)

    @property
    def stack(self) -> Image | None:
        """The image in view, if it is a stack."""
        image = next(iter(self._guests.values()), None) or self._shown()
        return image if image and image.picture.is_stack else None

    @property
    def sight(self) -> SliceSettings:
        return self._session().sight(stack) if (stack := self.stack) else SliceSettings()

    @property
    def playing(self) -> bool:
        return self._player.isActive()

    def why_no_stack(self) -> str | None:
        return None if self.stack else "This is for stacks: video, spectral cubes and volumes."

    def why_no_steps(self) -> str | None:
        stack, sight = self.stack, self.sight
        if stack and sight.mix and sight.along == sight.band_axis(stack.picture):
            return "False colour shows three bands at once."
        return self.why_no_stack() or (None if sight.along else "This stack has one slice.")

    def host(self, page: object, image: Image | None) -> None:
        """A page shows this image and not the selected one or, with None, no longer does."""
        before = self.stack
        self._guests.pop(page, None)
        if image:
            self._guests[page] = image
        if self.stack is not before:
            self.follow()

    def follow(self) -> None:
        """After anything that may have put another stack in view."""
        # A project that is opened again has the same ids, and sights of its own.
        now = (stack.id, weakref.ref(self._session())) if (stack := self.stack) else None
        if now != self._followed:
            self._followed, self.pixel = now, None
            self._player.stop()
            self.changed.emit()

    def see(self, sight: SliceSettings) -> None:
        stack, before = self.stack, self.sight
        if stack and (sight := sight.within(stack.picture)) != before:
            self._session().sights[stack.id] = sight
            if sight.plane.shown != before.plane.shown:
                self.pixel = None
            if sight.along != before.along or self.why_no_steps():
                self._player.stop()
            self.changed.emit()

    def step(self, by: int) -> bool:
        """False if there is nothing to step through."""
        if self.why_no_steps():
            return False
        sight = self.sight
        self.see(sight.moved(sight.along, sight.position(sight.along) + by))
        return True

    def next_axis(self) -> None:
        if (stack := self.stack) and (axes := list(self.sight.hidden(stack.picture))):
            following = axes[(axes.index(self.sight.along) + 1) % len(axes)]
            self.see(replace(self.sight, along=following))

    def toggle_play(self, axis: str = "") -> None:
        """Along this axis, or the one that keys step along."""
        axis = axis or self.sight.along
        if self.playing and axis == self.sight.along:
            self.pause()
            return
        self.see(replace(self.sight, along=axis))
        if (stack := self.stack) and not self.why_no_steps():
            seconds = frame_seconds(stack.picture) if axis == TIME else None
            least, most = _FRAME_SECONDS
            usable = seconds is not None and seconds <= most
            self._player.start(
                round(1000 * max(least, seconds if seconds and usable else USUAL_FRAME_SECONDS))
            )
            self.changed.emit()

    def pause(self) -> None:
        if self.playing:
            self._player.stop()
            self.changed.emit()

    def point_at(self, row: int, column: int) -> None:
        if self.stack and (row, column) != self.pixel:
            self.pixel = row, column
            self.pointed.emit()

    def _advance(self) -> None:
        if stack := self.stack:
            sight = self.sight
            length = sight.hidden(stack.picture)[sight.along]
            self.see(sight.moved(sight.along, (sight.position(sight.along) + 1) % length))
