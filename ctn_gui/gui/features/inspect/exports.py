"""Saving a view, the weights, or the replay."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath

from ctn_gui.gui.features.inspect.inspector import Inspector
from ctn_gui.gui.features.inspect.timeline import why_no_replay
from ctn_gui.gui.model.jobs import Job, SerialQueue
from ctn_gui.gui.shell.shell import Shell
from ctn_gui.gui.widgets.file_dialogs import choose_destination
from ctn_gui.inspection import export, parts
from ctn_gui.io.figures import FIGURE_FORMATS


class InspectionExports:
    """The commands that export the Inspect page's view, the weights and the replay."""

    def __init__(self, shell: Shell, inspector: Inspector) -> None:
        self._shell, self._inspector, controller = shell, inspector, inspector.controller
        self.queue = SerialQueue(controller.jobs)  # its own, as an animation takes long
        self.menu = shell.menus.detached()
        add, tip = self.menu.add, "Save the Inspect page's view as PNG, SVG or PDF."
        self.view = add("Export the view…", tip, self._save_view, controller.why_no_image)
        tip = "Save them as a NumPy archive."
        self.weights = add("Export weights and cores…", tip, self._save_weights, self._why_no_cores)
        tip, why = "Save it as a GIF or WebP animation.", partial(why_no_replay, inspector)
        self.replay = add("Export the replay…", tip, self._save_replay, why)

    def _why_no_cores(self) -> str | None:
        """Return a sentence for the user if there are no cores to export, or else None."""
        controller = self._inspector.controller
        cores = controller.runner.running or (controller.run and controller.run.result.internals)
        return None if cores else "Run a method that has cores first."

    def _save_view(self) -> None:
        """Ask for a path, and export the current view as PNG, SVG or PDF."""
        if snapshot := self._inspector.paired_snapshot:
            choices = self._inspector.page_choices
            write = partial(export.write_view, snapshot=snapshot, choices=choices)
            kinds = {kind.upper(): (f".{kind}",) for kind in FIGURE_FORMATS}
            self._choose_path_and_write(Job("Export the view"), f"{choices.view}.png", kinds, write)

    def _save_weights(self) -> None:
        """Ask for a path, and export the weights and cores that are shown as an .npz file."""
        if snapshot := self._inspector.snapshot:
            name = "weights.npz" if snapshot.step is None else f"weights-step-{snapshot.step}.npz"
            choices = self._inspector.choices

            def write(path: Path, overwrite: bool) -> None:
                """Save the chosen part, which may have to be computed first."""
                export.write_weights(
                    path, parts.chosen_part(snapshot, choices), overwrite=overwrite
                )

            self._choose_path_and_write(
                Job("Export weights and cores"), name, {"NumPy archive": (".npz",)}, write
            )

    def _save_replay(self) -> None:
        """Ask for a path, and export the shown run's replay as an animation."""
        inspector, job = self._inspector, Job("Export the replay")
        if result := inspector.result_snapshot():
            moments, choices = [*inspector.moments, result], inspector.choices
            write = partial(export.write_animation, moments=moments, choices=choices)
            write = partial(write, abandoned=lambda: job.stopped)
            self._choose_path_and_write(
                job, "replay.gif", {"GIF": (".gif",), "WebP": (".webp",)}, write
            )

    def _choose_path_and_write(
        self, job: Job, ending: str, kinds: dict[str, tuple[str]], write: Callable[..., None]
    ) -> None:
        """Ask for a path whose name ends in `ending`, and call `write` on it in the background."""
        controller, status = self._inspector.controller, self._shell.status
        name = f"{PurePath(controller.image.name).stem}-{ending}" if controller.image else ending
        if path := choose_destination(self._shell.dialog_parent, job.label, name, kinds):
            status.showMessage(f"Saving {path.name}…")

            def saved(_: None) -> None:
                status.showMessage(f"Saved {path.name}", 5000)

            def failed(error: Exception) -> None:
                status.clearMessage()
                controller.jobs.report_failure(job.label, error)

            self.queue.submit(job, partial(write, path, overwrite=True), saved, failed)
