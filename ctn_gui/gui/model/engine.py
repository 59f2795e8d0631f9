"""The facts about the engine that are known only once torch has loaded."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ctn_gui.core.task import default_algorithm

if TYPE_CHECKING:
    from ctn_gui.solvers.base import Solver


@dataclass(frozen=True)
class Engine:
    """The installed solvers and the usable devices, with any warnings about them."""

    solvers: dict[str, type["Solver"]]
    faults: list[str]  # a sentence for each plugin that was skipped
    devices: dict[str, str]  # name and description
    advice: str | None

    def solvers_for(self, for_stacks: bool) -> list[type["Solver"]]:
        """Return the solvers to list for stacks, or for pictures.

        Those made for stacks come first for stacks, and are left out for pictures. The list for
        stacks includes those that cannot take one, which are shown as disabled.
        """
        family = self.solvers[default_algorithm(for_stacks=True)].family
        solvers = self.solvers.values()
        if not for_stacks:
            return [each for each in solvers if each.family != family]
        return sorted(solvers, key=lambda each: (each.family != family, each.pictures_only))

    @classmethod
    def load(cls) -> "Engine":
        """Import torch and the engine, and return the solvers and devices that were found.

        After this, importing any part of the engine is quick, and safe on any thread.
        """
        from skimage.metrics import structural_similarity  # noqa: F401  (or the first frame waits)

        from ctn_gui.engine.run import driver as run  # noqa: F401
        from ctn_gui.engine.training import pretrain  # noqa: F401
        from ctn_gui.solvers import registry
        from ctn_gui.tensor import devices

        devices.limit_threads(max(1, (os.cpu_count() or 1) - 1))  # a core stays free for the window
        described = {name: devices.describe(name) for name in devices.available()}
        return cls(registry().solvers, registry().faults, described, devices.advice())
