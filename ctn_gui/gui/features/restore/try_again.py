"""Another fill for the last repair."""

from dataclasses import replace

from ctn_gui.core.task import Method
from ctn_gui.document.edits.strokes import Stroke
from ctn_gui.document.model.document import Image, Run
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.runner import Request
from ctn_gui.gui.viewer.tools.toolbox import Toolbox


class TryAgain:
    """The command that repeats the last repair with another seed, for another texture.

    A run is run again. What is already part of the picture is repaired again, as a stroke.
    """

    def __init__(self, controller: Controller, tools: Toolbox) -> None:
        self._controller, self._tools = controller, tools
        self._tries = 0

    def why_unavailable(self) -> str | None:
        """Return a sentence for the user if there is no repair to try again, or else None."""
        image = self._controller.image
        found = image and self._last_repair(image)
        return None if found else "There is no repair with texture to try again."

    def start(self) -> None:
        """Repeat the shown image's last repair with a new seed."""
        controller, image = self._controller, self._controller.image
        if image is None or (last := self._last_repair(image)) is None:
            return
        if isinstance(last, Stroke):
            self._tools.repair(last, self._with_new_seed(controller.document.method))
        elif last is controller.run and image.missing is not None:
            controller.runner.run(Request((image,), self._with_new_seed(last.result.method)))
        elif (filled := last.image.missing) is not None:
            stroke = Stroke.from_mask(filled.min(axis=2, keepdims=True))
            self._tools.repair(stroke, self._with_new_seed(last.result.method))

    def _last_repair(self, image: Image) -> Run | Stroke | None:
        """Return the run in view, or else the last repair that is part of the picture."""
        shown = self._controller.run
        # A run may have found nothing to copy in the painted sources, and they may have changed.
        if shown and image.missing is not None and (shown.result.borrowed or shown.image.sources):
            return shown
        return self.last_applied(image)

    def last_applied(self, image: Image) -> Run | Stroke | None:
        """Return the later of the last repaired stroke and the last applied run with texture."""
        applied = [
            run
            for run in self._controller.document.runs_of(image)
            if run.result.borrowed and run.image.picture.pixels is not image.picture.pixels
        ]
        stroke, next_number = self._tools.last_repair or (None, 0)
        if image.experiment:
            return None
        return applied[-1] if applied and applied[-1].number >= next_number else stroke

    def _with_new_seed(self, method: Method) -> Method:
        """Return the method with a seed that neither it nor any run has had."""
        methods = method, *(run.result.method for run in self._controller.document.runs)
        self._tries = 1 + max(self._tries, *(int(m.options.get("seed", 0)) for m in methods))
        return replace(method, options={**method.options, "seed": self._tries % 2**31})
