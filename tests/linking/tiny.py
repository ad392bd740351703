"""A user's own circuit, as small as one can be: two noisy pools race to respond."""

import os
import signal

from crosslevel.circuits import Circuit, Population, Projection
from crosslevel.circuits.circuit import STRUCTURE
from crosslevel.core.parameters import Parameter

CELL = "dv/dt = (drive*shown - v)/(80*ms) + 0.3*xi/sqrt(80*ms) : 1\ndrive : 1 (shared)\nshown : 1"
RESPONSE = "drate/dt = -rate/(50*ms) : Hz"


class Tiny(Circuit):
    name = "tiny"
    parameters = (*STRUCTURE, Parameter("drive", 1.0, 0, 2))
    populations = {  # noqa: RUF012
        "cortex": Population("Cortex", 16, "channel", CELL, "v > 1 and alive", "v = 0", position=(0, 0)),
        "motor": Population(
            "Response", 1, "channel", RESPONSE, "rate > 5*Hz", kind="signal", position=(2, 0)
        ),
    }
    projections = {"output": Projection("cortex", "motor", "rate_post += strength*Hz")}  # noqa: RUF012
    settling = 0.1

    def variables(self, display, values):
        return {("cortex", "drive"): values["drive"], ("output", "strength"): 20.0}

    def inputs(self, display, epoch):
        return {("cortex", "shown"): float(epoch.respond)}


class Fatal(Tiny):
    """It takes down whichever worker runs it."""

    def inputs(self, display, epoch):
        if epoch.respond:
            os.kill(os.getpid(), signal.SIGKILL)
        return {}
