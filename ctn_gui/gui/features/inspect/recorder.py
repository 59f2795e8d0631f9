"""Recording a replay of each run that a view was open for."""

from dataclasses import replace

from PySide6.QtCore import QObject

from ctn_gui.core.data.planes import Plane
from ctn_gui.core.records import Frame
from ctn_gui.document.model.document import Image, Run
from ctn_gui.gui.model.controller import Controller
from ctn_gui.inspection.replay import MOST_BYTES, EarlySteps, Replay
from ctn_gui.inspection.snapshot import InspectedRun, Snapshot
from ctn_gui.io.display import DisplayTransform
from ctn_gui.io.metadata.anatomy import upright

# Of all replays together. The oldest go first.
_MOST_BYTES = 2 * MOST_BYTES


class ReplayRecorder(QObject):
    """The recorder of snapshots during runs, which keeps them as replays within a budget."""

    def __init__(self, parent: QObject, controller: Controller) -> None:
        super().__init__(parent)
        self._controller = controller
        self._watchers: set[object] = set()
        self._replays: dict[str, Replay] = {}  # by run, or by image while its run goes on
        self._planes: dict[str, Plane] = {}  # by stack: a replay keeps the slice that it began on
        self._schedule = EarlySteps()
        self._latest: float | None = None  # a frame may come twice: to record, and to draw
        runner = controller.runner
        runner.started.connect(self._on_run_started)
        runner.recorded.connect(self._record_frame)
        runner.frame.connect(self._record_frame)
        controller.run_finished.connect(self._on_runs_finished)
        controller.changed.connect(self._drop_orphaned_replays)

    def set_watching(self, owner: object, watching: bool) -> None:
        """Note whether a view is open. While none is, runs send no cores and are not recorded."""
        (self._watchers.add if watching else self._watchers.discard)(owner)
        self._update_schedule()

    def moments(self, run: Run) -> list[Snapshot]:
        """Return the snapshots recorded of a run, which are none if it has no replay."""
        return self._replays[run.id].moments if run.id in self._replays else []

    def subject(
        self, image: Image, algorithm: str = "", plane: Plane | None = None
    ) -> InspectedRun:
        """Return what the views need to know of an image, in the plane in view or in `plane`."""
        plane = plane or self.plane_of(image)
        return InspectedRun(
            picture=image.picture.pixels,
            given=image.input,
            missing=image.missing,
            look=self.display_transform(image, plane),
            algorithm=algorithm,
            title=self._controller.algorithm_title(algorithm),
        ).in_plane(image.picture, plane)

    def plane_of(self, image: Image) -> Plane:
        """Return the plane of rows and columns at the positions of a stack's sliders, upright."""
        at = self._controller.session.slice_settings_of(image).plane.at
        return upright(image.picture, Plane(at))

    def display_transform(self, image: Image, plane: Plane) -> DisplayTransform:
        """Return the contrast limits and colours for one plane, without false colour."""
        slice_settings = replace(
            self._controller.session.slice_settings_of(image), plane=plane, mix=None
        )
        return self._controller.display_transform(image, slice_settings)

    def snapshot(self, frame: Frame, plane: Plane | None = None) -> Snapshot:
        """Return the snapshot of a frame of the run in progress."""
        request = self._controller.runner.request
        assert request is not None
        subject = self.subject(request.images[frame.task], request.method.algorithm, plane)
        return Snapshot.of_frame(subject, frame)

    def _on_run_started(self) -> None:
        """Reset the recording schedule for a run that is starting."""
        request = self._controller.runner.request
        self._schedule = EarlySteps(request.method.algorithm if request else "")
        self._latest, self._planes = None, {}
        self._update_schedule()

    def _update_schedule(self) -> None:
        """Tell the runner which steps to record, or none if no view is open."""
        self._controller.runner.set_recording_schedule(self._schedule if self._watchers else None)

    def _record_frame(self, frame: Frame) -> None:
        """Add a frame to its image's replay, and drop the oldest replays over the budget."""
        request, mark = self._controller.runner.request, frame.seconds
        if not (self._watchers and request) or mark == self._latest:
            return
        self._latest = mark
        image = request.images[frame.task]
        plane = self._planes.setdefault(image.id, self.plane_of(image))
        pixel = self._controller.runner.inspected_pixel
        self._replays.setdefault(image.id, Replay()).add(self.snapshot(frame, plane), pixel)
        while sum(replay.size for replay in self._replays.values()) > _MOST_BYTES:
            del self._replays[next(iter(self._replays))]

    def _on_runs_finished(self, runs: list[Run]) -> None:
        """Store each finished run's replay under the run's id, and drop the unfinished ones."""
        for run in runs:
            if replay := self._replays.pop(run.image.id, None):
                replay.finish(run.result.curves)
                self._replays[run.id] = replay
        self._keep_only(set())

    def _drop_orphaned_replays(self) -> None:
        """Drop the replays whose run or image has left the document."""
        self._keep_only({image.id for image in self._controller.document.images})

    def _keep_only(self, images: set[str]) -> None:
        """Keep only the replays of existing runs, and those being recorded for these image ids.

        A replay holds on to its picture, so it must not outlive its run.
        """
        documents = self._controller.document, self._controller.own_session.history.document
        wanted = images | {run.id for document in documents for run in document.runs}
        self._replays = {key: each for key, each in self._replays.items() if key in wanted}
