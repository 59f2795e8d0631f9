"""What is being inspected: the view, the choices within it, and the moment of the run."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from ctn_gui.document.model.document import Image, Run
from ctn_gui.gui.features.inspect.recorder import ReplayRecorder
from ctn_gui.gui.model.controller import Controller, Preview
from ctn_gui.gui.model.jobs import SerialQueue
from ctn_gui.inspection.choices import OPENING_MODE, Choices
from ctn_gui.inspection.methods import inspection_of
from ctn_gui.inspection.replay import at_same_step, belongs_to_curves
from ctn_gui.inspection.snapshot import Snapshot
from ctn_gui.inspection.views import views_of_run

_PLAY_MS, _SLOW_PLAY_MS = 200, 800
_SLOW_SECONDS_A_STEP = 0.15


class Inspector(QObject):
    """The model of what is inspected, which the Weights panel and the Inspect page share."""

    changed = Signal()  # the choices, the snapshot or the state of the replay
    page_wanted = Signal()
    pixel_clicked = Signal()  # in the picture on the Restore page

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.controller = controller
        self.recorder = ReplayRecorder(self, controller)
        self.choices = Choices(mode=OPENING_MODE)
        self.position: int | None = None  # in `moments`; None is the result, or the live frame
        self.slow_motion = False
        self.beside_id = ""  # of a run to show beside this one
        self.view_is_fixed = False  # by a lesson, which may show that a run lacks a view
        self._asked_of: str | None = None  # the algorithm whose run a view was opened for
        self._paired: tuple[object, Snapshot | None] = (None, None)
        self._preview: Preview | None = None
        self._snapshot: tuple[object, Snapshot | None] = (None, None)
        self._enlarging = SerialQueue(controller.jobs)
        self._player = QTimer(self, interval=_PLAY_MS)
        self._player.timeout.connect(self._play_next_moment)
        runner = controller.runner
        for signal in (runner.frame, runner.state_changed, controller.run_finished):
            signal.connect(self.changed)
        controller.changed.connect(self.changed)
        controller.slices.changed.connect(self.changed)
        controller.selection_changed.connect(self._leave_replay)
        runner.started.connect(self._leave_replay)
        controller.jobs.engine_loaded.connect(self._on_engine_loaded)
        controller.preview_changed.connect(self._on_preview_changed)
        controller.pixel_clicked.connect(self._on_pixel_clicked)

    def show(self, view: str, **changes: Any) -> None:
        """Open the Inspect page at a view. `changes` are other fields of `Choices`."""
        self._asked_of = self._algorithm
        self.choices = self.choices.changed(view=view)
        self.choose(**changes)
        self.changed.emit()
        self.page_wanted.emit()

    @property
    def page_choices(self) -> Choices:
        """Return the choices for the Inspect page: at a run's first view, if it lacks the chosen.

        A view that was opened by name for this method stays, and says which methods have it.
        """
        own = views_of_run(self.paired_snapshot)
        if self.choices.view in own or self.view_is_fixed or self._asked_of == self._algorithm:
            return self.choices
        return replace(self.choices, view=own[0])

    @property
    def _algorithm(self) -> str:
        """Return the name of the inspected run's algorithm, or "" without a run."""
        return snapshot.subject.algorithm if (snapshot := self.snapshot) else ""

    def choose(self, **changes: Any) -> None:
        """Change fields of `Choices`, and stay on the page that is shown."""
        choices = self.choices.changed(**changes)
        if choices != self.choices:
            self.choices = choices
            self.controller.runner.set_inspected_pixel(choices.part or choices.pixel)
            self.changed.emit()

    @property
    def moments(self) -> list[Snapshot]:
        """Return the snapshots recorded of the shown run before its result; none while it runs."""
        run = self.controller.run
        return self.recorder.moments(run) if run and not self.controller.runner.running else []

    @property
    def snapshot(self) -> Snapshot | None:
        """Return what the views show: a moment of the replay, the live frame or the result.

        It is the same object until there is something new to draw.
        """
        if self.position is not None and self.position < len(self.moments):
            return self.moments[self.position]
        controller = self.controller
        frame, run, image = controller.live_frame, controller.run, controller.image
        source = frame or (run and run.result) or image
        kept = self._snapshot[1]
        if source is not self._snapshot[0] or (kept and image and self._is_stale(kept, image)):
            if frame:
                made: Snapshot | None = self.recorder.snapshot(frame)
            elif run:
                made = self.result_snapshot()
            else:
                made = Snapshot(subject=self.recorder.subject(image)) if image else None
            self._snapshot = source, made
        return self._snapshot[1]

    @property
    def beside(self) -> Run | None:
        """Return the run that is shown beside the inspected one, or None."""
        run, controller = self.controller.document.run(self.beside_id), self.controller
        return run if controller.live_frame or run is not controller.run else None

    def put_beside(self, run_id: str) -> None:
        """Show the run with this id beside the inspected one. An empty id shows none."""
        self.beside_id = run_id
        self.changed.emit()

    @property
    def paired_snapshot(self) -> Snapshot | None:
        """Return `snapshot` with that of the run beside it, at the same step if it has a replay."""
        own, run = self.snapshot, self.beside
        if own is None or run is None:
            self._paired = None, None
            return own
        if self._paired[0] != (own, run):
            other = at_same_step(own, self.recorder.moments(run)) or self._snapshot_of_result(run)
            shown = None if self.controller.live_frame else self.controller.run
            pair = replace(self._with_run_name(own, shown), beside=self._with_run_name(other, run))
            self._paired = (own, run), pair
        return self._paired[1]

    def name_of(self, run: Run) -> str:
        """Return a run's label for lists: its number, method, rank and image."""
        title, rank = self.controller.algorithm_title(run.result.method.algorithm), run.result.rank
        if run.joint > 1:
            title = f"joint {title}"
        if rank:
            title += f", rank {rank}"
        return f"{run.number} · {title} · {run.image.name}"

    def _is_stale(self, snapshot: Snapshot, image: Image) -> bool:
        """Return whether a snapshot was made for another slice or contrast than the image's."""
        subject, plane = snapshot.subject, self.recorder.plane_of(image)
        return (subject.plane.key, subject.look) != (
            plane.key,
            self.recorder.display_transform(image, plane),
        )

    def _with_run_name(self, snapshot: Snapshot, run: Run | None) -> Snapshot:
        """Return a snapshot that is labelled with a run's name, or with none."""
        name = self.name_of(run) if run else ""
        return replace(snapshot, subject=replace(snapshot.subject, name=name))

    def result_snapshot(self) -> Snapshot | None:
        """Return the snapshot of the shown run as it ended, or None without a run."""
        return self._snapshot_of_result(run) if (run := self.controller.run) else None

    def _snapshot_of_result(self, run: Run) -> Snapshot:
        """Return the snapshot of a run as it ended."""
        subject = self.recorder.subject(run.image, run.result.method.algorithm)
        return Snapshot.of_result(subject, run.result)

    def seek(self, position: int | None) -> None:
        """Show the replay's moment at this index, also in the picture. None shows the result."""
        self.position = position if position is not None and position < len(self.moments) else None
        self._enlarging.clear()
        if self.position is None:
            self._player.stop()
            self._show_preview(None)
        else:
            self._preview_moment(self.moments[self.position])
        self.changed.emit()

    @property
    def playing(self) -> bool:
        """Return whether the replay is playing."""
        return self._player.isActive()

    def play(self) -> None:
        """Play the replay from the shown moment, or from the start, to the result."""
        if self.moments:
            self._player.start(self._play_interval())
            self.seek(self.position or 0)

    def pause(self) -> None:
        """Pause the replay at the shown moment."""
        self._player.stop()
        self.changed.emit()

    def toggle_play(self) -> None:
        """Pause the replay if it is playing, or else play it."""
        (self.pause if self.playing else self.play)()

    def set_slow_motion(self, slow: bool) -> None:
        """Turn slow motion on or off, for runs and for replays."""
        self.slow_motion = slow
        self.controller.runner.slow_down(_SLOW_SECONDS_A_STEP if slow else 0)
        self._player.setInterval(self._play_interval())
        self.changed.emit()

    def _play_interval(self) -> int:
        """Return the milliseconds for which a playing replay shows each moment."""
        is_read = bool(self.moments) and inspection_of(self.moments[0]).replays_every_step
        return _SLOW_PLAY_MS if self.slow_motion or is_read else _PLAY_MS

    def _preview_moment(self, moment: Snapshot) -> None:
        """Show a replay's moment in the Restored view, enlarged first if it was kept small."""
        run = self.controller.run
        if moment.subject.stack:
            slices = self.controller.slices
            slices.pause()
            slices.set_settings(replace(slices.settings, plane=moment.subject.plane, mix=None))
        step = moment.step if run and belongs_to_curves(moment, run.result.curves) else None
        caption = f"replay · {moment.moment}"
        if moment.stride > 1:
            caption += " · kept at a smaller size"

        def show(pixels: Any) -> None:
            """Preview these pixels, unless the replay has moved on meanwhile."""
            if self.snapshot is moment:
                self._show_preview(Preview(pixels, caption, step))

        if moment.stride == 1:
            show(moment.pixels)
        else:
            self._enlarging.submit("Replaying", moment.full_size, show)

    def _show_preview(self, preview: Preview | None) -> None:
        """Show this preview, or with None end the preview if it is the inspector's own."""
        ours, self._preview = self.controller.preview is self._preview, preview
        if preview or ours:
            self.controller.show_preview(preview)

    def _play_next_moment(self) -> None:
        """Go to the replay's next moment, or to the result after the last."""
        self.seek(None if self.position is None else self.position + 1)

    def _on_engine_loaded(self) -> None:
        """Drop the cached snapshot, so that the next one has the algorithm's title."""
        self._snapshot = None, None
        self.changed.emit()

    def _leave_replay(self) -> None:
        """Stop the replay, and show the result or the live frame."""
        self.seek(None)

    def _on_preview_changed(self) -> None:
        """Leave the replay if something else has ended or replaced its preview."""
        if self.controller.preview is not self._preview and self.position is not None:
            self._leave_replay()

    def _on_pixel_clicked(self, row: int, column: int) -> None:
        """Make a pixel that was clicked in the picture the inspected pixel, in its part."""
        self.choose(pixel=(row, column), part=(row, column))
        self.pixel_clicked.emit()
