"""Run a closed loop on Brian2 itself, through the same calls as the fused engine."""

from contextlib import ExitStack
from typing import Any

import brian2 as b2
import numpy as np

from crosslevel.circuits.engine import brian


class Reference:
    """Brian2's own loop and NumPy code, behind the closed-loop methods of `Simulator`."""

    def __init__(self, network: b2.Network) -> None:
        self.network, self._until = network, None
        self._clock = min((obj.clock for obj in network.objects), key=lambda clock: clock.dt_)
        self.dt = float(self._clock.dt_)
        network.add(b2.NetworkOperation(self._watch, clock=self._clock, when="end", name="watch"))
        self._stack = ExitStack()

    @property
    def step(self) -> int:
        """The steps run so far."""
        return round(self.network.t_ / self.dt)

    def reseed(self, seed: int) -> None:
        """Start the noise afresh."""
        self._noise: Any = np.random.RandomState(seed % 2**32).get_state()

    def load(self) -> None:
        """Get ready to run."""
        self._stack.enter_context(brian.prepared(self.network))
        self._swap_noise()
        self._stack.callback(self._swap_noise)

    def advance(self, steps: int, until: Any = None) -> int:
        """Run for `steps` time steps, or until a cell of the group `until` spikes. Return the steps run."""
        start, self._until = self.step, until
        self.network.run(steps * self.dt * b2.second, namespace={})
        return self.step - start

    def fired(self, group: Any) -> bool:
        """Return whether a cell of a group spiked in the last step."""
        return len(group.spikes) > 0

    def read(self, group: Any, name: str) -> np.ndarray:
        """Return a whole group's variable, without units."""
        return brian.values(group, name)

    def write(self, group: Any, name: str, values: Any) -> None:
        """Set a whole group's variable, without units."""
        brian.values(group, name)[...] = values

    def save(self) -> None:
        """Finish the run."""
        self._stack.close()

    def _watch(self) -> None:
        if self._until is not None and self.fired(self._until):
            self.network.stop()

    def _swap_noise(self) -> None:
        """Brian2 draws from NumPy's global generator, so that is borrowed between `load` and `save`."""
        other = np.random.get_state()
        np.random.set_state(self._noise)
        self._noise = other
