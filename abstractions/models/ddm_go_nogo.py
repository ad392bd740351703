"""The diffusion model of go/no-go tasks, whose lower bound is never seen."""

from collections.abc import Mapping

from crosslevel.abstractions.models.ddm import Ddm
from crosslevel.tasks import Task
from crosslevel.tasks.go_nogo import GoNoGo


class DdmGoNoGo(Ddm):
    """The upper bound responds, and the lower one withholds. Go and no-go trials each have a drift."""

    name = "ddm-go-nogo"
    summary = "Diffusion to a bound that responds or to one that withholds, with a drift for each trial type"
    source = "after Gomez, Ratcliff & Perea 2007"
    defaults: Mapping[str, float] = {"drift[trial_type=go]": 2.5, "drift[trial_type=nogo]": -1.0}
    two_responses = False

    def can_do(self, task: Task) -> bool:
        return isinstance(task, GoNoGo)
