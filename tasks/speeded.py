"""What tasks share in which one of two responses is made quickly to sensory evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories, with_condition
from crosslevel.tasks.columns import Column, binary, one_of, refuse
from crosslevel.tasks.protocol import EVIDENCE, NONE, Agent, Display, Epoch, Response
from crosslevel.tasks.timed import DEADLINE, PATIENCE, RT, TimedTask

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 20_000
SIDES = ("left", "right")
INTERVAL = Parameter("interval", 0.5, 0.01, 10, "s", "blank time before each stimulus")

_side = one_of({code: side for side in SIDES for code in (side, side[0])})
DIRECTION = Column("direction", "left or right", _side)
CHOICE = Column("choice", "left or right (for accuracy, use the role correct)", _side)
CORRECT = Column("correct", "1 (correct) or 0", binary, aliases=("response", "accuracy", "acc"))
TIMES = (replace(RT, required=True), DEADLINE)


def trial_type(codes: Mapping[str, tuple[str, ...]]) -> Column:
    """Declare the column ``trial_type``, given each type's other spellings."""
    parse = one_of({code: kind for kind, others in codes.items() for code in (kind, *others)})
    return Column("trial_type", " or ".join(codes), parse, required=True, complete=True)


def most(trials: pd.DataFrame) -> int:
    """Return the largest number of `trials` that anyone did in a session, up to `MOST_TRIALS`."""
    return min(int(histories(trials).size().max()), MOST_TRIALS) if len(trials) else 0


def length(default: int) -> Parameter:
    """Declare ``trials``."""
    return Parameter("trials", default, 1, MOST_TRIALS, "", "number of trials")


def coherence(default: float | tuple[float, ...], description: str = "strength of the evidence") -> Parameter:
    """Declare ``coherence``: 0 is equal evidence for both responses, and 1 is evidence for one only."""
    return Parameter("coherence", default, 0, 1, "", description)


def display(*signals: str) -> Display:
    """Return the display of two channels with their evidence, and any other `signals`."""
    return Display(channels=((), ()), features={EVIDENCE: 2, **dict.fromkeys(signals, 1)})


def evidence(side: np.ndarray, strength: float | np.ndarray) -> np.ndarray:
    """Return each channel's evidence, shape (subjects, 2): ``(1 + strength) / 2`` on `side`."""
    lead = np.where(side == 0, strength, -strength)
    return np.column_stack([1 + lead, 1 - lead]) / 2


def schedule(kinds: np.ndarray, rngs: Sequence[np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle trials for each subject, with the two sides balanced within each kind.

    Parameters
    ----------
    kinds : ndarray, shape (trials,)
        Each trial's kind, such as its coherence.
    rngs : sequence of numpy.random.Generator

    Returns
    -------
    kinds, sides : ndarray, shape (trials, subjects)
    """
    orders = np.stack([rng.permutation(len(kinds)) for rng in rngs], axis=1)
    return np.sort(kinds)[orders], (orders + np.array([rng.integers(2) for rng in rngs])) % 2


class SpeededTask(TimedTask):
    """A task of two responses and no learning. Its parameters include `INTERVAL` and a deadline."""

    options: tuple[str, ...] = SIDES
    display = display()
    epochs: tuple[str, ...] = ("interval", "choice")
    learning = False
    contrasts: Mapping[str, tuple[str, str]] = {"error_less_correct": ("error_rt", "correct_rt")}
    headline: tuple[str, ...] = ("accuracy", "mean_rt", "rt_q10", "error_less_correct")
    curve_labels = ("Quantile", "Response time (s)")
    curve_title = "Quantiles of response time"

    def ask(
        self,
        agent: Agent,
        features: Mapping[str, np.ndarray],
        row: Mapping[str, Any],
        cues: Mapping[str, np.ndarray] | None = None,
        duration: np.ndarray | None = None,
    ) -> Response:
        """Present the interval and the stimulus, and return the response.

        Parameters
        ----------
        agent : Agent
        features : mapping of str to ndarray, shape (subjects, width)
        row : mapping
            The trial's settled columns, with ``upper``.
        cues : mapping of str to ndarray, shape (subjects, width), optional
            Features shown during the interval as well.
        duration : ndarray, shape (subjects,), optional
            Seconds for which to wait; by default until the deadline.
        """
        agent.present(Epoch("interval", self.settings["interval"], features=cues or {}))
        seconds = self.longest("choice") if duration is None else duration
        shown = {**features, **(cues or {})}
        return agent.present(Epoch("choice", seconds, features=shown, respond=True, row=row))

    def outcome(self, response: Response, right: np.ndarray) -> Row:
        """Return ``choice``, ``correct``, ``rt`` and ``deadline``, given the channel that is `right`."""
        correct = np.where(response.channel == NONE, np.nan, response.channel == right)
        limit = self.settings["deadline"]
        return {"choice": response.channel, "correct": correct, "rt": response.rt, "deadline": limit}

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return trials["correct"].to_numpy(float)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        correct, rt = trials.assign(upper=self.upper(trials))["upper"], trials["rt"]
        return {
            "accuracy": correct,
            "mean_rt": rt,
            "correct_rt": rt.where(correct == 1),
            "error_rt": rt.where(correct == 0),
            "omissions": correct.isna(),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        rt = trials["rt"]
        return {"rt_sd": rt.std()} | {f"rt_q{q}": rt.quantile(q / 100) for q in (10, 50, 90)}

    def curves(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return each subject's quantiles of response time as ``subject, condition, curve, x, value``."""
        from crosslevel.tasks.charts import quantiles

        trials = with_condition(trials)
        found = quantiles(trials.assign(curve=self.classes(trials)), "curve")
        return found.sort_values("curve", kind="stable", ignore_index=True).astype({"curve": str})

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        found = dict(super().implied(trials))
        return found | ({"trials": most(trials)} if "trials" in self.settings else {})

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Complete the responses, and refuse any that came after the deadline."""
        trials = self.complete(trials, notes)
        stated = "deadline" in self.given
        limit = self.deadline if stated else TimedTask.implied(self, trials)["deadline"] or math.inf
        refuse(
            trials,
            trials["rt"] > min(limit, PATIENCE) * 1.01,
            f"a response at {{rt:g}} s is later than {min(limit, PATIENCE):g} s, the "
            f"{'deadline' if limit <= PATIENCE else 'limit'}. If it is a code, use --recode; if a "
            'stray time, --keep "HEADER<LIMIT". Otherwise check its unit and --set deadline.',
        )
        if math.isinf(limit) and not stated and trials["rt"].isna().any():
            notes.append(
                "No single deadline is stated. If there was one, give it with --set deadline=SECONDS."
            )
        return trials

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Check the task's own columns in a table being read, and add those that follow from them."""
        return trials


class SidedTask(SpeededTask):
    """A speeded task with a stimulus on the left or right, whose column is first in `option_columns`.

    Attributes
    ----------
    withholding : bool
        Whether its point is to withhold responses, so that a file need not say which key was pressed.
    """

    option_columns = ("direction", "choice")
    signed = "correct"
    withholding = False

    def away(self, trials: pd.DataFrame) -> np.ndarray:
        """Return which trials ask for the response opposite to the stimulus."""
        return np.zeros(len(trials), bool)

    def either(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the trials whose stimulus favours neither side."""
        return np.zeros(len(trials), bool)

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        from crosslevel.tasks.sides import complete

        return complete(self, trials, notes)

    def answered(self, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        from crosslevel.tasks.sides import named, numbered

        right = (numbered(trials[self.option_columns[0]]).fillna(1) - self.away(trials)).abs()
        choice = named((right - 1 + upper).abs())
        return trials.assign(choice=choice, correct=upper, rt=np.where(np.isnan(upper), np.nan, rt))
