"""Models that choose among the options shown, and learn from the reward."""

import functools
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax, select
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, Model, State, Trial, Values
from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, ChoiceTask, Epoch, Response, Task, demands
from crosslevel.tasks.protocol import CARD, ITEM

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

_BLOCK = 256  # random numbers drawn at a time for each subject


def rate(name: str, description: str, default: float = 0.2) -> Free:
    """Declare a learning rate."""
    return Free(name, default, 0, 1, description=description, margin=0.05)


def inverse_temperature(default: float, margin: float) -> Free:
    """Declare ``beta``."""
    return Free("beta", default, 0, 100, description="inverse temperature", margin=margin, prior_sd=1.0)


class Chooser(Model):
    """What all models of choice share. Most are a `ChoiceModel`, a `CuedModel` or a `PreferenceModel`.

    Where a trial has several stages, ``shown`` and ``choice`` are those of the last. Once it has ended,
    ``earlier_shown`` and ``earlier_choice`` have a row for each of the others.

    Attributes
    ----------
    n_uniforms : int
        The random numbers that a simulated trial holds as ``uniforms``, for choices that nobody sees.
    """

    task_type: type[Task] = ChoiceTask
    n_uniforms = 0

    def size(self, task: ChoiceTask) -> Any:
        return len(task.options)

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        """Return the log-probability of choosing each option, valid for those that are ``shown``."""
        raise NotImplementedError

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        """Return the state after a trial with feedback, and its latent variables."""
        raise NotImplementedError

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        """Return more entries of a trial, as finite arrays, from a trial table or an `Epoch.row`."""
        return {}

    def outcome(self, reward: np.ndarray, loss: np.ndarray | None) -> dict[str, np.ndarray]:
        """Return more entries of a trial, as finite arrays, from `Epoch.reward` and `Epoch.loss`."""
        return {}

    def encode(self, task: ChoiceTask, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        reward, loss = task.outcomes(trials)
        trial = _staged(task.decisions(trials), reward) | {"observed": task.judged(trials)}
        return trial | self.outcome(reward, loss) | self.features(task, trials)

    def chance(self, encoded: dict[str, np.ndarray]) -> np.ndarray:
        shown = [encoded["shown"], *encoded.get("earlier_shown", np.empty((0, 0))).swapaxes(0, 1)]
        return -np.log([(options != NONE).sum(axis=1) for options in shown]).sum(axis=0)

    def update(self, p: Values, state: State, trial: Trial, size: int) -> tuple[State, Latents]:
        """Return the state after a trial, which changes only with feedback, and the latents of `learned`."""
        learned, latents = self.learned(p, state, trial, one_hot(trial["choice"], size))
        latents = {name: jnp.where(trial["feedback"], value, jnp.nan) for name, value in latents.items()}
        return select(trial["feedback"], learned, state), latents

    def step(self, p: Values, state: State, trial: Trial) -> tuple[State, Array, Latents]:
        policy = self.policy(p, state, trial)
        log_p = _of_choice(policy, trial["choice"])
        for shown, choice in zip(
            trial.get("earlier_shown", ()), trial.get("earlier_choice", ()), strict=True
        ):
            log_p += _of_choice(self.policy(p, state, trial | {"shown": shown}), choice)
        state, latents = self.update(p, state, trial, len(policy))
        return state, log_p, {"probability": jnp.exp(log_p), **latents}

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> ChoiceAgent:
        return ChoiceAgent(self, subjects, rngs)


class ChoiceModel(Chooser):
    """A model of choice. A subclass declares its parameters and writes `start`, `logits` and `learn`.

    Each is written for one subject, with arrays that hold one entry for each of the task's options. Where the
    right choice depends on a stimulus, each stimulus gets a state of its own.
    """

    needs = "options whose value can be learned, alone or for each stimulus, without a rule or a memory test"
    meets: tuple[str, ...] = (demands.WITHHOLDING, demands.NEW_OPTIONS)

    def logits(self, p: Values, state: State) -> Array:
        """Return each option's preference. The choice is a softmax over those shown."""
        raise NotImplementedError

    def learn(
        self, p: Values, state: State, chosen: Array, reward: Array, shown: Array
    ) -> tuple[State, Latents]:
        """Return the state after feedback, and the trial's latent variables, each one number.

        `chosen` and `shown` hold 1 for the options chosen and shown, and 0 for the others.
        """
        raise NotImplementedError

    def can_do(self, task: Task) -> bool:
        return super().can_do(task) and not {CARD, ITEM}.intersection(task.display.features)

    def for_task(self, task: Any) -> Model:
        from crosslevel.abstractions.cued import for_each_stimulus

        return for_each_stimulus(self) if task.cues else self

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return among(self.logits(p, state), trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        result = self.learn(p, state, chosen, trial["reward"], 1.0 * on_offer(trial["shown"], len(chosen)))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(
                f"learn of {self.name} must return the state and a dict of latent variables. "
                "If it has none, write: return state, {}"
            )
        return result


def among(logits: Array, shown: Array) -> Array:
    """Return each option's log-probability under a softmax over the few that are `shown`."""
    offered = jnp.stack([_of_choice(logits, option) for option in shown])
    return logits - load_jax().nn.logsumexp(jnp.where(shown == NONE, -1e30, offered))


def among_many(logits: Array, shown: Array) -> Array:
    """Return the same as `among`, in a form that compiles sooner where there are dozens of channels."""
    return logits - load_jax().nn.logsumexp(jnp.where(on_offer(shown, len(logits)), logits, -1e30))


def on_offer(shown: Array, size: int) -> Array:
    """Return whether each of `size` options is among those `shown`."""
    return (jnp.arange(size) == shown[:, None]).any(axis=0)


def _of_choice(values: Array, choice: Array) -> Array:
    return jnp.where(jnp.arange(len(values)) == choice, values, 0).sum()


def one_hot(index: Array, size: int) -> Array:
    """Return 1 at `index` and 0 elsewhere. Masks, unlike indexing, compile to vector instructions."""
    return 1.0 * (jnp.arange(size) == index)


def choice_trial(shown: np.ndarray, choice: np.ndarray, reward: np.ndarray) -> dict[str, np.ndarray]:
    """Return what a choice model reads of trials, from option numbers and rewards that may be missing."""
    return {
        "shown": shown.astype(np.int32),
        "choice": choice.astype(np.int32),
        "reward": np.where(np.isnan(reward), 0.0, reward),
        "observed": choice != NONE,
        "feedback": (choice != NONE) & ~np.isnan(reward),
    }


def _staged(decisions: Sequence[tuple[np.ndarray, np.ndarray]], reward: np.ndarray) -> dict[str, np.ndarray]:
    """Return `choice_trial` for the last of `ChoiceTask.decisions`, with the earlier ones."""
    *earlier, last = decisions
    trial = choice_trial(*last, reward)
    if earlier:
        shown, choice = (np.stack(part, axis=1).astype(np.int32) for part in zip(*earlier, strict=True))
        trial["feedback"] &= (choice != NONE).all(axis=1)
        trial |= {"earlier_shown": shown, "earlier_choice": choice}
    return trial


class ChoiceAgent:
    """Copies of a `Chooser` doing a task. They have no clock, so they leave no response times."""

    def __init__(self, model: Chooser, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> None:
        self.subjects, self.rngs, self.n_subjects = subjects, rngs, len(rngs)
        self._read, self._features = functools.partial(model.features, subjects.task), dict[str, np.ndarray]()
        self._rows, self._outcome = np.arange(len(rngs)), model.outcome
        self._nothing = Response(np.full(len(rngs), NONE), np.full(len(rngs), np.nan))
        self._uniforms, self._used = np.empty((len(rngs), _BLOCK)), np.full(len(rngs), _BLOCK)
        self._made = deque[tuple[np.ndarray, np.ndarray]](maxlen=getattr(subjects.task, "stages", 1))
        self._hidden, self._learns = model.n_uniforms, not model.independent

    def present(self, epoch: Epoch) -> Response:
        active = np.ones(self.n_subjects, bool) if epoch.active is None else epoch.active
        if epoch.reward is not None and self._made and self._learns:
            reward = np.where(active, epoch.reward, np.nan)
            trial = _staged(self._made, reward) | self._outcome(reward, epoch.loss)
            self.subjects.step(trial | self._features)
        if not epoch.respond or epoch.options is None:
            return self._nothing
        shown, self._features = epoch.options, self._read(epoch.row)
        if self._hidden:
            self._features["uniforms"] = np.column_stack([self._uniform(active) for _ in range(self._hidden)])
        policy = self.subjects.call("policy", {"shown": shown} | self._features)
        cumulative = np.exp(np.where(shown == NONE, -np.inf, policy[self._rows[:, None], shown])).cumsum(
            axis=1
        )
        self.subjects.model.check_finite(cumulative)
        channel = (cumulative > self._uniform(active)[:, None] * cumulative[:, -1:]).argmax(axis=1)
        self._made.append((shown, np.where(active, shown[self._rows, channel], NONE)))
        return Response(np.where(active, channel, NONE), self._nothing.rt)

    def _uniform(self, active: np.ndarray) -> np.ndarray:
        """Return each subject's next number. Only the `active` use theirs up."""
        for row in np.flatnonzero(self._used == _BLOCK).tolist():
            self._uniforms[row], self._used[row] = self.rngs[row].random(_BLOCK), 0
        numbers = self._uniforms[self._rows, self._used]
        self._used += active
        return numbers
