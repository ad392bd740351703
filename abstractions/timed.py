"""Models of a response and its time, with lapses and a deadline."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array, Free, is_off
from crosslevel.abstractions.model import Latents, Model, State, Trial, Values
from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, Epoch, Response, SpeededTask, Task
from crosslevel.tasks.base import WHO
from crosslevel.tasks.timed import PATIENCE

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

RESOLUTION = 0.01
"""Seconds. For the pseudo-R², a perfect model knows the response, and its time to within this."""
OPEN_WINDOW = 5.0
"""Seconds over which simulated lapses are spread when the task has no deadline."""
FAST = 0.05
"""The share of responses that may be faster than the non-decision time from which a fit starts."""

LAPSES = (
    Free(
        "lapse",
        0.02,
        0,
        1,
        description="share of guesses, at a uniform time before the deadline; held at 0.02 unless freed",
        margin=0.02,
        held=0.02,
    ),
    Free(
        "miss",
        0.01,
        0,
        1,
        description="share of trials that are missed altogether; held at 0.0001 unless freed",
        margin=0.02,
        held=1e-4,
    ),
)


class TimedModel(Model):
    """A model of which of two responses is made, and when.

    A subclass ends its parameters with `LAPSES`, and writes `log_density`, `log_omission` and `sample`, each
    for one trial. A trial holds ``upper`` (1 or 0), ``rt`` and ``deadline``, in seconds from the stimulus,
    and whatever `features` adds.

    Attributes
    ----------
    n_uniforms : int
        The random numbers that `sample` takes.
    costly : tuple of int
        Which of those numbers are dear to change, so that EP-ABC's repeats of a trial should share them. If
        there are any, `sample` must take its numbers as a tuple too.
    two_responses : bool
        Whether there is a lower response, or only the upper one.
    """

    task_type: type[Task] = SpeededTask
    timed = independent = True
    explains = ("choice", "correct", "rt")
    lanes, starts = 4, 4
    n_uniforms, two_responses = 1, True
    costly: tuple[int, ...] = ()
    perfect = -float(np.log(RESOLUTION))

    def log_density(self, p: Values, trial: Trial) -> Array:
        """Return the log-density, per second, of the trial's response at its time."""
        raise NotImplementedError

    def log_omission(self, p: Values, trial: Trial) -> Array:
        """Return the log-probability of no response by the trial's deadline."""
        raise NotImplementedError

    def sample(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        """Return a response (1 upper, 0 lower) and its time, infinite for never, from uniform numbers."""
        raise NotImplementedError

    def features(self, task: Any, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Return more entries of a trial, as finite arrays, from a trial table or an `Epoch.row`."""
        return {}

    def encode(self, task: Any, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        upper, rt = task.upper(trials), trials["rt"].to_numpy(float)
        omitted = np.isnan(upper)
        timed = ~omitted & ~np.isnan(rt)
        if not timed.any() and not omitted.all():
            raise InputError(f"{self.name} needs response times. Name their column with --column rt=HEADER.")
        own = trials[WHO].assign(rt=np.where(timed, rt, np.nan), omitted=omitted).groupby(WHO, sort=False)
        slowest, mean = (own["rt"].transform(how).fillna(OPEN_WINDOW).to_numpy() for how in ("max", "mean"))
        silent = own["omitted"].transform("mean").to_numpy()
        limit = np.full(len(trials), task.deadline)
        if np.isinf(task.deadline) and "deadline" in trials:
            limit = np.where(trials["deadline"] > 0, trials["deadline"], limit)
        # Where no deadline is stated, omissions show that there was one, and the slowest response marks it.
        deadline = np.where(np.isinf(limit), np.where(silent > 0, slowest, PATIENCE), limit)
        # Chance omits as often as the subject does, and else guesses at a constant rate.
        with np.errstate(divide="ignore"):
            guess = np.log((1 - silent) / (1 + self.two_responses) / mean) - np.where(timed, rt, 0) / mean
            chance = np.where(omitted, np.log(silent), guess)
        return self.features(task, trials) | {
            "upper": np.where(omitted, 1.0, upper),
            "rt": np.where(timed, rt, slowest),
            "deadline": deadline,
            "window": np.where(np.isinf(limit), slowest, limit),
            "omitted": omitted,
            "observed": timed | (omitted & (silent < 1)),  # a subject who never responds is not fitted
            "chance": chance,
        }

    def chance(self, encoded: dict[str, np.ndarray]) -> np.ndarray:
        return encoded["chance"]

    def start_below(self, trial: dict[str, np.ndarray], off: Sequence[str]) -> Mapping[str, float]:
        times = trial["rt"][trial["observed"] & ~trial["omitted"]]
        share = 0 if "lapse" in off else FAST
        return {"non_decision": 0.8 * np.quantile(times, share)} if len(times) else {}

    def digest(self, data: dict[str, Any]) -> dict[str, Any]:
        """Find the omissions that differ from one another, since each costs far more than a response."""
        rows = np.flatnonzero(data["trial"]["omitted"] & data["trial"]["observed"])
        first = kind = np.arange(len(rows))
        if self.independent and len(rows):
            table = np.column_stack([a[rows].reshape(len(rows), -1) for a in load_jax().tree.leaves(data)])
            first, kind = np.unique(table, axis=0, return_index=True, return_inverse=True)[1:]
        which = np.zeros(len(data["trial"]["rt"]), np.int32)
        which[rows] = kind
        size = 1 << (len(first) - 1).bit_length() if len(rows) else 0  # few sizes, so few compilations
        return {"omissions": np.resize(rows[first], size), "omission": which}

    def prepare(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Values, Trial, Latents]:
        """Return one subject's parameters and trials, with whatever is worked out for all of them at once."""
        return at(data["term"]), data["trial"], {}

    def evaluate(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Array, Latents]:
        p, trials, latents = self.prepare(at, data, size)
        log_p, guessed = _each(self._log_response, p, trials, data["term"])
        if len(rows := data["digest"]["omissions"]):
            silences = _each(self._log_silence, p, trials, data["term"], rows)
            log_p = jnp.where(trials["omitted"], silences[data["digest"]["omission"]], log_p)
        return log_p, latents | {"lapse_probability": jnp.where(trials["omitted"], jnp.nan, guessed)}

    def generate(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Array, Array]:
        """Return new responses to one subject's trials, and their times, from the numbers ``uniforms``."""
        p, trials, _ = self.prepare(at, data, size)
        trials = trials | {"uniforms": data["uniforms"]}
        return _each(lambda p, trial: self.respond(p, trial, trial["uniforms"]), p, trials, data["term"])

    def redrawn(self, task: Any, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        """Return the trials with the responses that `generate` gave."""
        never = np.isposinf(rt)
        self.check_finite(rt[~never])
        return task.answered(trials, np.where(never, np.nan, upper), np.where(never, np.nan, rt))

    def respond(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        """Return `sample`, after lapses, misses and the deadline. It takes two more uniform numbers."""
        upper, rt = self.sample(p, trial, u[2:])
        lapsed = u[0] < p.miss + (1 - p.miss) * p.lapse
        guess = u[1] * (1 + self.two_responses)  # its whole part picks the response, and the rest the time
        upper, rt = jnp.where(lapsed, guess < 1, upper), jnp.where(lapsed, guess % 1 * trial["window"], rt)
        return upper, jnp.where((u[0] < p.miss) | (rt >= trial["deadline"]), jnp.inf, jnp.round(rt, 6))

    def act(self, p: Values, state: State, trial: Trial) -> tuple[Array, Array]:
        """Return the response to a trial of a running task."""
        return self.respond(p, trial, trial["uniforms"])

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> TimedAgent:
        return TimedAgent(subjects, rngs)

    def _log_response(self, p: Values, trial: Trial) -> tuple[Array, Array]:
        """Return the log-density of a response, and the probability that it was a lapse."""
        log_p = self.log_density(p, trial)
        if is_off(p.lapse):
            return log_p + jnp.log1p(-p.miss), 0.0
        guess = p.lapse / (1 + self.two_responses) / trial["window"]
        density = (1 - p.lapse) * jnp.exp(log_p) + guess
        return jnp.log((1 - p.miss) * density), guess / density

    def _log_silence(self, p: Values, trial: Trial) -> Array:
        log_p = self.log_omission(p, trial) + jnp.log1p(-p.lapse)
        return log_p if is_off(p.miss) else jnp.log(p.miss + (1 - p.miss) * jnp.exp(log_p))


def _each(function: Callable, p: Values, trials: Trial, varying: Any, rows: Array = None) -> Any:
    """Map ``function(p, trial)`` over all trials or some `rows`. Only the `varying` parameters differ."""
    jax, inputs = load_jax(), ({name: getattr(p, name) for name in varying}, trials)
    if rows is not None:
        inputs = jax.tree.map(lambda array: array[rows], inputs)
    return jax.vmap(lambda own, trial: function(SimpleNamespace(**vars(p) | own), trial))(*inputs)


class TimedAgent:
    """Copies of a `TimedModel` doing a task.

    Each trial's response is drawn when it is first asked for, and carries on through any later epoch.
    """

    def __init__(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> None:
        self.subjects, self.rngs, self.n_subjects = subjects, rngs, len(rngs)
        self._channel, self._due = np.full(len(rngs), NONE), np.full(len(rngs), np.inf)

    def present(self, epoch: Epoch) -> Response:
        if not epoch.respond:
            return Response(np.full(self.n_subjects, NONE), np.full(self.n_subjects, np.nan))
        active = np.ones(self.n_subjects, bool) if epoch.active is None else epoch.active
        if epoch.row:
            self._channel, self._due = self.decide(epoch, self._trial(epoch, active))
            self.subjects.model.check_finite(np.where(np.isposinf(self._due), 0, self._due))
        made = active & (self._due < epoch.duration)
        response = Response(np.where(made, self._channel, NONE), np.where(made, self._due, np.nan))
        self._due = np.where(made, np.inf, self._due - epoch.duration)
        return response

    def decide(self, epoch: Epoch, trial: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's channel, and the seconds until it responds."""
        upper, rt = self.subjects.call("act", trial)
        return np.where(upper, epoch.row["upper"], 1 - epoch.row["upper"]), rt

    def _trial(self, epoch: Epoch, active: np.ndarray) -> dict[str, np.ndarray]:
        model: Any = self.subjects.model
        task: Any = self.subjects.task
        uniforms = np.full((self.n_subjects, model.n_uniforms + 2), 0.5)
        for subject in np.flatnonzero(active).tolist():
            self.rngs[subject].random(out=uniforms[subject])
        times = {"deadline": task.longest("choice"), "window": task.settings["deadline"] or OPEN_WINDOW}
        row = {name: np.broadcast_to(value, self.n_subjects) for name, value in epoch.row.items()}
        trial = {name: np.full(self.n_subjects, float(time)) for name, time in times.items()}
        return model.features(task, row) | trial | {"uniforms": uniforms}
