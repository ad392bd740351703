"""Models that choose when to make one response, and learn from what it brings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax, select
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Latents, Model, State, Trial, Values
from crosslevel.abstractions.timed import TimedModel
from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, Epoch, Response, Task
from crosslevel.tasks.base import WHO
from crosslevel.tasks.latency import LatencyTask

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

EARLIEST = 1e-3  # seconds


class LatencyModel(Model):
    """A subclass has a parameter ``noise``, and writes `start`, `intended` and `learned`.

    The time is normal about the intended one, or lognormal, and is cut off at zero and at the deadline. So a
    simulated subject misses no trial, and a real one's misses count for nothing. A trial holds ``rt`` and
    ``deadline``, in seconds, and ``reward``.

    Attributes
    ----------
    lognormal : bool
        Whether ``noise`` is the standard deviation of the time's logarithm.
    """

    task_type: type[Task] = LatencyTask
    timed, two_responses, lognormal = True, False, False
    explains = ("choice", "rt")
    perfect = TimedModel.perfect

    def intended(self, p: Values, state: State, trial: Trial) -> Array:
        """Return the seconds at which the response is aimed."""
        raise NotImplementedError

    def learned(self, p: Values, state: State, trial: Trial) -> tuple[State, Latents]:
        """Return the state after a response and its reward, and the trial's latent variables."""
        raise NotImplementedError

    def encode(self, task: Any, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        rt, limit = trials["rt"].to_numpy(float), task.longest("choice")
        if (rt > limit).any():
            raise InputError(f"A response takes {np.nanmax(rt):g} s, but the limit is {limit:g}. Use --keep.")
        mean = trials[WHO].assign(rt=rt).groupby(WHO, sort=False)["rt"].transform("mean").to_numpy()
        guess = np.nan_to_num(-np.log(mean) - rt / mean)  # at the subject's own constant rate
        return _trial(rt, trials["reward"].to_numpy(float), limit) | {"chance": guess}

    def chance(self, encoded: dict[str, np.ndarray]) -> np.ndarray:
        return encoded["chance"]

    def step(self, p: Values, state: State, trial: Trial) -> tuple[State, Array, Latents]:
        intended, log_below = self.intended(p, state, trial), load_jax().scipy.special.log_ndtr
        _, low, high = self._window(p, intended, trial)
        z, inside = (
            self._score(p, intended, trial["rt"]),
            jnp.log1p(-jnp.exp(log_below(low) - log_below(high))),
        )
        scale = p.noise * (trial["rt"] if self.lognormal else 1)
        log_p = -(z**2) / 2 - jnp.log(scale * np.sqrt(2 * np.pi)) - log_below(high) - inside
        learned, latents = self.learned(p, state, trial)
        return select(trial["feedback"], learned, state), log_p, {"intended_rt": intended, **latents}

    def act(self, p: Values, state: State, trial: Trial) -> Array:
        """Return a response time, from the trial's ``uniform`` number."""
        intended, special = self.intended(p, state, trial), load_jax().scipy.special
        sign, low, high = self._window(p, intended, trial)
        below = special.ndtr(low) + trial["uniform"] * (special.ndtr(high) - special.ndtr(low))
        gap = sign * p.noise * jnp.where(below > 0, special.ndtri(below), high)
        rt = intended * jnp.exp(gap) if self.lognormal else intended + gap
        return jnp.clip(jnp.round(rt, 6), EARLIEST, trial["deadline"] - 1e-6)

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> _Agent:
        return _Agent(subjects, rngs)

    def _score(self, p: Values, intended: Array, seconds: Array) -> Array:
        return (jnp.log(seconds / intended) if self.lognormal else seconds - intended) / p.noise

    def _window(self, p: Values, intended: Array, trial: Trial) -> tuple[Array, Array, Array]:
        """Return a sign, and the ends as standard scores times it, so that they lie in the precise tail."""
        first, last = (self._score(p, intended, end) for end in (EARLIEST, trial["deadline"]))
        flip = first + last > 0
        return jnp.where(flip, -1, 1), jnp.where(flip, -last, first), jnp.where(flip, -first, last)


def _trial(rt: np.ndarray, reward: np.ndarray, deadline: float) -> dict[str, np.ndarray]:
    return {
        "rt": np.nan_to_num(rt, nan=deadline / 2).clip(min=EARLIEST),
        "reward": np.nan_to_num(reward),
        "deadline": np.full(len(rt), deadline),
        "observed": ~np.isnan(rt),
        "feedback": ~np.isnan(rt + reward),
    }


class _Agent:
    def __init__(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> None:
        self.subjects, self.rngs, self.n_subjects = subjects, rngs, len(rngs)
        self._rt, self._deadline = np.full(len(rngs), np.nan), subjects.task.longest("choice")

    def present(self, epoch: Epoch) -> Response:
        if epoch.reward is not None:
            self.subjects.step(_trial(self._rt, epoch.reward, self._deadline))
        if not epoch.respond:
            return Response(np.full(self.n_subjects, NONE), np.full(self.n_subjects, np.nan))
        trial = {"uniform": np.array([rng.random() for rng in self.rngs])}
        self._rt = self.subjects.call("act", trial | {"deadline": np.full(self.n_subjects, self._deadline)})
        self.subjects.model.check_finite(self._rt)
        return Response(np.zeros(self.n_subjects, int), self._rt)
