"""The drift diffusion model."""

from collections.abc import Mapping

from crosslevel.abstractions.declarations import Derived, Free
from crosslevel.abstractions.diffusion import DiffusionModel
from crosslevel.abstractions.timed import LAPSES
from crosslevel.tasks import STOP, ChoiceTask, Task, demands
from crosslevel.tasks.random_dots import RandomDots
from crosslevel.tasks.timed import TimedTask


def _variability(name: str, description: str, default: float, margin: float, unit: str = "") -> Free:
    text = f"{description} between trials; held at 0 unless freed"
    return Free(name, default, 0, unit=unit, description=text, margin=margin, prior_sd=1.0, held=0.0)


DRIFT = Free("drift", 1.0, unit="1/s", description="drift towards the upper bound", margin=0.25, prior_sd=2.5)
BOUNDARY = Free("boundary", 1.5, 0, description="separation of the bounds", margin=0.1, prior_sd=0.6)
START = Free(
    "start", 0.5, 0, 1, description="starting point, from the lower bound up", margin=0.05, prior_sd=0.5
)
NON_DECISION = Free(
    "non_decision", 0.3, 0, unit="s", description="time outside the decision", margin=0.03, prior_sd=0.7
)
SV = _variability("sv", "standard deviation of drift", 0.7, 0.25, "1/s")
SZ = _variability("sz", "range of starting points", 0.15, 0.1)
ST = _variability("st", "range of non-decision times", 0.1, 0.05, "s")

_DRIVERS = ("coherence", "trial_type", "pair_type")


class Ddm(DiffusionModel):
    """Two fixed bounds. The upper one is the correct response, or the better option."""

    name = "ddm"
    summary = "Noisy evidence drifts to one of two fixed bounds; optional variability between trials"
    source = "Ratcliff 1978"
    parameters: tuple[Free, ...] = (DRIFT, BOUNDARY, START, NON_DECISION, SV, SZ, ST, *LAPSES)
    derived = (Derived("threshold", ("boundary",), lambda boundary: boundary, 0.1, "the boundary"),)
    task_type = TimedTask
    meets = (demands.OFFERS, demands.DELAYS)

    def can_do(self, task: Task) -> bool:
        two = len(task.display.channels) == 2
        return super().can_do(task) and two and STOP not in task.display.features

    def held(self, task: Task) -> dict[str, float]:
        """Also hold `start` midway where the upper bound is an answer that cannot be known in advance."""
        return super().held(task) | ({"start": 0.5} if isinstance(task, RandomDots | ChoiceTask) else {})

    def regressors(self, task: Task) -> Mapping[str, str]:
        roles = [column.name for column in task.columns if column.name in _DRIVERS]
        return {"drift": roles[0]} if roles else {}
