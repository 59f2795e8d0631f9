"""Redoing a repair when a guide line is drawn across it, or removed from it."""

import numpy as np

from ctn_gui.core.task import Method, default_algorithm
from ctn_gui.document.edits.guides import crossed_holes
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.restore.try_again import TryAgain
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.runner import Request
from ctn_gui.gui.viewer.tools.guides import GuideEdit
from ctn_gui.gui.viewer.tools.toolbox import Toolbox


class GuidedRepairs:
    """The maker of the guide tool's edits, which also redoes the repair that a line crosses.

    A run is run again. What is already part of the picture is repaired again, as a stroke.
    """

    def __init__(self, controller: Controller, tools: Toolbox, again: TryAgain) -> None:
        self._controller, self._tools, self._again = controller, tools, again
        self._waiting: tuple[str, Method] | None = None  # an image's id, and how to run it
        controller.runner.state_changed.connect(self._run_waiting)

    def commit(self, edit: GuideEdit) -> None:
        """Make an edit of the shown image's guide lines, and redo the repair under that line."""
        controller, image = self._controller, self._controller.image
        if image is None:
            return
        if image.missing is not None and crossed_holes(image.missing, edit.line):
            method = self._method_of_run(image)

            def run_again() -> None:
                """Run the image with its new lines, if it has been run and the edit was made."""
                if method and controller.document.image(image.id) is not image:
                    self._waiting = image.id, method
                    self._run_waiting()

            controller.edit(edit.label, edit.change, then=run_again)
        elif repair := self._crossed_repair(image, edit):
            self._tools.repair(*repair, first=edit.change)
        else:
            controller.edit(edit.label, edit.change, on_result=edit.on_result)

    def _method_of_run(self, image: Image) -> Method | None:
        """Return the method of the image's run in progress or in view, if lines can steer it."""
        request, run = self._controller.runner.request, self._controller.run
        if request and any(each.id == image.id for each in request.images):
            method = request.method
        elif run and run.image.picture.pixels is image.picture.pixels:
            method = run.result.method
        else:
            return None
        return method if method.algorithm == default_algorithm(for_stacks=False) else None

    def _crossed_repair(self, image: Image, edit: GuideEdit) -> tuple[Stroke, Method] | None:
        """Return the holes that a line crosses in the last repair, and its method."""
        last = self._again.last_applied(image)
        if isinstance(last, Stroke):
            filled, method = last.cover, self._controller.document.method
        elif last and last.image.missing is not None:
            filled, method = last.image.missing, last.result.method
        else:
            return None
        holes = crossed_holes(filled, edit.line)
        if holes is None or holes.box is None:
            return None
        now, before = (each[holes.box] for each in (image.picture.pixels, image.original))
        is_undone = not np.any((now != before) & holes.cover[holes.box])
        return None if is_undone and last not in self._tools.strokes else (holes, method)

    def _run_waiting(self) -> None:
        """Start the run that a line has asked for, once no other is in progress."""
        controller = self._controller
        if self._waiting and not controller.runner.running:
            (id, method), self._waiting = self._waiting, None
            if (image := controller.document.image(id)) and image.missing is not None:
                controller.runner.run(Request((image,), method))
