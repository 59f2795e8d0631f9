"""Which slice of each stack is in view, and playing through them."""

import weakref
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer, Signal

from ctn_gui.core.data.data import TIME
from ctn_gui.document.model.document import Image
from ctn_gui.document.model.excerpt import Excerpt
from ctn_gui.document.model.slicing import SliceSettings
from ctn_gui.document.session import Session
from ctn_gui.io.formats.stack_layout import USUAL_FRAME_SECONDS, frame_seconds

_FRAME_SECONDS = 1 / 60, 1.0  # a time lapse is not played in real time


class SliceNavigator(QObject):
    """The model of which slice of a stack is in view. Every page shows the same slice."""

    changed = Signal()  # the settings, the stack, or whether it is playing
    pointed = Signal()  # there is another `pixel`
    wanted = Signal()  # there is another `awaited` slice

    def __init__(
        self, parent: QObject, session: Callable[[], Session], shown: Callable[[], Image | None]
    ) -> None:
        super().__init__(parent)
        self.pixel: tuple[int, int] | None = None  # of the plane, where the pointer last was
        self.awaited: int | None = None  # a large file's slice that is being read, to be shown
        self._session, self._shown = session, shown
        self._page_images: dict[object, Image] = {}
        self._followed: object = None
        self._player = QTimer(self)
        self._player.timeout.connect(self._play_next_slice)

    @property
    def stack(self) -> Image | None:
        """Return the image in view if it is a stack, or else None."""
        image = next(iter(self._page_images.values()), None) or self._shown()
        return image if image and image.picture.is_stack else None

    @property
    def settings(self) -> SliceSettings:
        """Return the slice settings of the stack in view, or the defaults if there is none."""
        return (
            self._session().slice_settings_of(stack) if (stack := self.stack) else SliceSettings()
        )

    @property
    def playing(self) -> bool:
        """Return whether the slices are being played as an animation."""
        return self._player.isActive()

    def why_no_stack(self) -> str | None:
        """Return a sentence for the user if no stack is in view, or else None."""
        return None if self.stack else "This is for stacks: video, spectral cubes and volumes."

    def why_no_steps(self) -> str | None:
        """Return the reason why the user cannot step through slices, or None if they can."""
        stack, slice_settings = self.stack, self.settings
        if (
            stack
            and slice_settings.mix
            and slice_settings.along == slice_settings.band_axis(stack.picture)
        ):
            return "False colour shows three bands at once."
        return self.why_no_stack() or (
            None if slice_settings.along else "This stack has one slice."
        )

    def set_page_image(self, page: object, image: Image | None) -> None:
        """Note that a page shows this image and not the selected one. None ends that."""
        before = self.stack
        self._page_images.pop(page, None)
        if image:
            self._page_images[page] = image
        if self.stack is not before:
            self.sync_with_stack()

    def sync_with_stack(self) -> None:
        """Stop playing and emit `changed` if another stack has come into view."""
        # A project that is opened again has the same ids, and slice settings of its own.
        now = (stack.id, weakref.ref(self._session())) if (stack := self.stack) else None
        if now != self._followed:
            self._followed, self.pixel, self.awaited = now, None, None
            self._player.stop()
            self.changed.emit()

    def set_settings(self, slice_settings: SliceSettings) -> None:
        """Change the slice settings of the stack in view, and emit `changed` if they differ."""
        stack, before = self.stack, self.settings
        if stack and (slice_settings := slice_settings.clamped_to(stack.picture)) != before:
            self._session().slice_settings[stack.id] = slice_settings
            if slice_settings.plane.shown != before.plane.shown:
                self.pixel = None
            if slice_settings.along != before.along or self.why_no_steps():
                self._player.stop()
            self.changed.emit()

    def step(self, by: int) -> bool:
        """Move `by` slices along the active axis. Return False if stepping is not possible."""
        if self.why_no_steps():
            return False
        self.go_to(self.settings.along, self.position(self.settings.along) + by)
        return True

    def length(self, axis: str) -> int:
        """Return the number of slices along an axis. Of a large file, all count."""
        stack, excerpt = self.stack, self._excerpt_along(axis)
        assert stack is not None
        return excerpt.length if excerpt else stack.shape[stack.picture.axes.index(axis)]

    def position(self, axis: str) -> int:
        """Return the index among those of the slice that is in view, or that is awaited."""
        if (excerpt := self._excerpt_along(axis)) is None:
            return self.settings.position(axis)
        return (
            excerpt.start + self.settings.position(axis) if self.awaited is None else self.awaited
        )

    def go_to(self, axis: str, position: int) -> None:
        """Show the slice at this index along an axis. A large file's may first have to be read."""
        if (excerpt := self._excerpt_along(axis)) is None:
            self.set_settings(self.settings.moved(axis, position))
            return
        position = min(max(0, position), excerpt.length - 1)
        was, self.awaited = self.awaited, None if excerpt.holds(position) else position
        if self.awaited is None:
            self.set_settings(self.settings.moved(axis, position - excerpt.start))
        elif was is None or excerpt.start_for(was) != excerpt.start_for(position):
            self.wanted.emit()
        if was != self.awaited:
            self.changed.emit()

    def hold(self) -> None:
        """Stay on the slice in view: stop playing, and stop waiting for another to be read."""
        if self.awaited is not None:
            self.awaited = None
            self.changed.emit()
        self.pause()

    def _excerpt_along(self, axis: str) -> Excerpt | None:
        """Return the excerpt of the stack in view, if it has only some slices along this axis."""
        stack = self.stack
        # Compare and Compress have their own copies, which stay on their slices.
        if stack is None or stack is not self._shown() or stack.excerpt is None:
            return None
        return stack.excerpt if stack.picture.axes[stack.excerpt.axis] == axis else None

    def next_axis(self) -> None:
        """Make the next slider's axis the one that the keys step along."""
        if (stack := self.stack) and (axes := list(self.settings.slider_axes(stack.picture))):
            following = axes[(axes.index(self.settings.along) + 1) % len(axes)]
            self.set_settings(replace(self.settings, along=following))

    def toggle_play(self, axis: str = "") -> None:
        """Start or stop playing the slices along this axis, or along the active axis."""
        axis = axis or self.settings.along
        if self.playing and axis == self.settings.along:
            self.pause()
            return
        self.set_settings(replace(self.settings, along=axis))
        if (stack := self.stack) and not self.why_no_steps():
            seconds = frame_seconds(stack.picture) if axis == TIME else None
            least, most = _FRAME_SECONDS
            usable = seconds is not None and seconds <= most
            self._player.start(
                round(1000 * max(least, seconds if seconds and usable else USUAL_FRAME_SECONDS))
            )
            self.changed.emit()

    def pause(self) -> None:
        """Stop playing the slices."""
        if self.playing:
            self._player.stop()
            self.changed.emit()

    def point_at(self, row: int, column: int) -> None:
        """Store the pixel of the stack that is under the pointer, and emit `pointed`."""
        if self.stack and (row, column) != self.pixel:
            self.pixel = row, column
            self.pointed.emit()

    def _play_next_slice(self) -> None:
        """Show the next slice along the active axis, and the first one after the last."""
        if self.stack and self.awaited is None:
            axis = self.settings.along
            self.go_to(axis, (self.position(axis) + 1) % self.length(axis))
