"""Restoring a photograph in one click: its dust is found and repaired, and its noise removed."""

from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.options import AUTO
from ctn_gui.document.edits.masks import add_to_mask
from ctn_gui.document.model.document import Image
from ctn_gui.gui.features.restore.dust import compute_dust_map
from ctn_gui.gui.model.controller import Controller
from ctn_gui.gui.model.jobs import Job, Priority
from ctn_gui.gui.model.runner import Request


class AutomaticRestoration:
    """The command that marks the dust and turns on σ auto as one undo step, and then runs.

    The result is an ordinary run, so the user can correct its mask and run again.
    """

    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def why_unavailable(self) -> str | None:
        """Return a sentence for the user if the shown image is no picture to repair, or None."""
        controller = self._controller
        if controller.image and controller.image.experiment:
            return "This is for repairs. Choose Repair under Damage."
        return controller.why_no_picture() or controller.why_busy()

    def start(self) -> None:
        """Search the shown picture for dust in the background, and then restore it."""
        controller, job = self._controller, Job("Restore automatically", Priority.PREVIEW)
        search, method = controller.dust_search or DustSearch(), controller.own_method
        prepared: list[Image] = []  # stays empty if the search fails or is stopped

        def prepare(image: Image) -> Image:
            """Return the image with its dust marked, and with σ auto unless it has a σ."""
            found = compute_dust_map(image.picture, search.reduction, method.device, job)
            if job.stopped:
                return image
            if (dust := found.marks(search)).any():
                image = add_to_mask(image, dust)
            prepared.append(image if image.sigma else image.edited(sigma=AUTO))
            return prepared[0]

        def run() -> None:
            """Run on the prepared image, unless it is gone or another run has begun."""
            if prepared and prepared[0] in controller.document.images:
                controller.dust_search = search
                if not controller.runner.running:
                    controller.runner.run(Request(tuple(prepared), method, drops_idle=True))

        controller.edit(job, prepare, then=run)
