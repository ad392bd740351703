"""What the tasks of memory and rules share: the keys never change, and the stimuli make one of them right."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask
from crosslevel.tasks.protocol import NONE, Agent, Display, Epoch
from crosslevel.tasks.timed import classify

if TYPE_CHECKING:
    import pandas as pd

Curve = tuple[str, Any, Any]
"""A curve's name, and every trial's place along it and value; NaN where none applies."""
MOST_TRIALS = 10_000
MEMORY_TIMING = (replace(TIMING[0], default=1.0, description="blank time before each trial"), *TIMING[1:])
"""`TIMING`, with an interval long enough to forget the last trial."""
RULE_TIMING = (replace(MEMORY_TIMING[0], default=0.6), *TIMING[1:])


def duration(name: str, default: float, description: str) -> Parameter:
    """Declare the length of an epoch, in seconds."""
    return Parameter(name, default, 0.01, 60, "s", description)


def count(name: str, default: int, description: str, least: int = 1, most: int = MOST_TRIALS) -> Parameter:
    """Declare a number of trials, or of blocks of them."""
    return Parameter(name, default, least, most, "", description)


CONTEXT_TIMING = (duration("context", 0.3, "time for which the context is shown alone"), *RULE_TIMING)
CONTEXT_EPOCHS = ("interval", "context", "choice", "wait", "outcome")


def one_hot(index: np.ndarray, width: int) -> np.ndarray:
    """Return a feature, shape (subjects, places * `width`), that is 1 at each place's `index` from 0.

    `index` has shape (subjects,) or (subjects, places). `NONE` leaves a place blank.
    """
    return 1.0 * (index[..., None] == np.arange(width)).reshape(len(index), -1)


def rounds(rng: np.random.Generator, cells: Any, length: int) -> np.ndarray:
    """Return `length` rows of `cells`, which are shuffled and dealt again whenever they run out."""
    cells = np.asarray(cells)
    order = np.tile(np.arange(len(cells)), (-(-length // len(cells)), 1))
    return cells[rng.permuted(order, axis=1).ravel()[:length]]


def by_trial(schedules: Sequence[Mapping[str, np.ndarray]]) -> Iterator[Row]:
    """Turn each subject's columns into each trial's row of all subjects."""
    columns = {name: np.stack([own[name] for own in schedules], axis=1) for name in schedules[0]}
    return (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))


def most_trials(trials: pd.DataFrame) -> int:
    """Return the length of the longest history in a table, which may be empty."""
    return min(max(histories(trials).size(), default=0), MOST_TRIALS)


def share(event: pd.Series, among: pd.Series) -> pd.Series:
    """Return `event` as 1 or 0 on the trials `among` which its share is wanted, and NaN on the others."""
    return event.astype(float).where(among)


class KeyedTask(ChoiceTask):
    """A task in which each key is one option, and the stimuli decide which key is right."""

    def lay_out(self, keys: int | Sequence[str], features: Mapping[str, int], **axes: int) -> None:
        """Set `options` and `display`, from the keys' labels or their number."""
        self.options = tuple(str(key + 1) for key in range(keys)) if isinstance(keys, int) else tuple(keys)
        self.display = Display(tuple((key,) for key in range(len(self.options))), features, axes)

    def ask(
        self,
        agent: Agent,
        row: Row,
        answer: np.ndarray,
        features: Mapping[str, np.ndarray],
        before: Sequence[Epoch] = (),
        active: np.ndarray | None = None,
        feedback: bool = True,
    ) -> Row:
        """Present one trial, and return `row` with its ``choice``, ``correct``, ``reward`` and times.

        Parameters
        ----------
        agent : Agent
        row : dict
            The trial's settled columns, which may include its ``phase``.
        answer : ndarray of int, shape (subjects,)
            The right channel.
        features, before, active
            As for `choose`.
        feedback : bool
            Whether the outcome is shown.
        """
        shown = np.tile(np.arange(len(self.options)), (len(answer), 1))
        payoffs = one_hot(answer, len(self.options)) if feedback else None
        phase, settled = row.get("phase", ""), row | {"upper": answer}
        done = self.choose(agent, phase, shown, payoffs, active, settled, features, before)
        correct = np.where(done["choice"] == NONE, np.nan, done["choice"] == answer)
        taking_part = {} if active is None else {"active": active}
        return row | {"choice": done["choice"], "correct": correct} | done | taking_part

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return trials["correct"].to_numpy(float)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"correct": trials["correct"] == 1, "error": trials["correct"] == 0})

    def caption(self, score: str) -> str:
        return score + " (s)" * ("rt" in self.contrasts.get(score, (score,))[0].split("_"))

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        return {
            "accuracy": trials["correct"],
            "success": trials["correct"].where(trials["choice"].notna(), 0),
            "mean_rt": trials["rt"],
            "omissions": trials["choice"].isna(),
        }

    def breakdown(self, chart: str, trials: pd.DataFrame) -> Iterator[Curve]:
        """Yield the curves of one of the task's `charts` of choices."""
        raise NotImplementedError
