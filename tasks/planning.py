"""Planning through a small maze that has large losses (Huys et al. 2012)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row
from crosslevel.tasks.choice import TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, between, number, refuse
from crosslevel.tasks.keyed import count, most_trials, rounds, share
from crosslevel.tasks.protocol import NONE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify, deadline

if TYPE_CHECKING:
    import pandas as pd

LEADS_TO = np.array([[2, 4], [3, 5], [6, 4], [2, 5], [1, 6], [3, 1]]) - 1
PAYS = np.array([[140, 20], [-20, -70], [-70, -20], [20, -20], [-70, -20], [20, -20]])
"""For each state, where the moves L and R lead, and their points."""
DEEPEST = 8


def _plan(cell: str) -> str:
    plan = "".join(filter(str.isalnum, cell.removesuffix(".0"))).upper().translate(str.maketrans("12", "LR"))
    if not 2 <= len(plan) <= DEEPEST or set(plan) - {"L", "R"}:
        raise ValueError(cell)
    return plan


class Planning(ChoiceTask):
    """Give a whole sequence of moves from a stated start. Each sequence is an option, such as ``LRR``."""

    name = "planning"
    summary = "Plan several moves through a known maze, where the best path may cross a large loss"
    parameters = (
        count("trials", 90, "number of problems"),
        Parameter("depths", (3, 4, 5), 2, DEEPEST, "", "the numbers of moves to plan"),
        Parameter("large_loss", 70.0, 21, 1000, "points", "size of the three large losses"),
        TIMING[0],
        deadline(9.0),
        *TIMING[2:],
    )
    demands = (demands.PLANNING,)
    full_reward = 100.0
    columns = (
        Column("start", "the first state, 1 to 6", between(1, 6, whole=True), required=True, complete=True),
        Column("depth", "the number of moves, 2 to 8", between(2, DEEPEST, whole=True), complete=True),
        Column("choice", "2 to 8 moves, as in LRR or 122", _plan, required=True, aliases=("moves", "plan")),
        Column("reward", "the points of the whole sequence", number, aliases=("points", "total")),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"pruning_cost": ("optimal_clear", "optimal_through_loss")}
    headline = ("optimal_clear", "optimal_through_loss", "pruning_cost")
    curve_labels = ("Moves to plan", "Share of best plans")
    curve_title = "Planning, by whether every best path crosses a large loss"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        depths = sorted(set(self.settings["depths"]))
        self.options = tuple(
            "".join(plan) for depth in depths for plan in itertools.product("LR", repeat=depth)
        )
        self._offers = np.full((DEEPEST + 1, 2 ** depths[-1]), NONE)
        for depth in depths:
            self._offers[depth, : 2**depth] = self.options.index("L" * depth) + np.arange(2**depth)
        self.display = Display(tuple(tuple(own[own != NONE].tolist()) for own in self._offers.T))

    @cached_property
    def payoffs(self) -> np.ndarray:
        """The points of each move, shape (starts, options, moves), and 0 beyond a plan's end."""
        pays = np.where(PAYS.min() == PAYS, -self.settings["large_loss"], PAYS)
        found = np.zeros((len(PAYS), len(self.options), len(self.options[-1])))
        for option, plan in enumerate(self.options):
            states = np.arange(len(PAYS))
            for step, move in enumerate(map("LR".index, plan)):
                found[:, option, step], states = pays[states, move], LEADS_TO[states, move]
        return found

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        problems = list(itertools.product(range(len(PAYS)), self.settings["depths"]))
        dealt = np.stack([rounds(rng, problems, self.settings["trials"]) for rng in rngs], axis=2)
        for start, depth in dealt:
            row, shown = {"start": start + 1, "depth": depth}, self._offers[depth]
            yield row | self.choose(
                agent, "", shown, self.payoffs.sum(axis=2)[start[:, None], shown], row=row
            )

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return self._offers[trials["depth"].to_numpy(int)]

    def chosen(self, trials: pd.DataFrame, choice: np.ndarray) -> pd.DataFrame:
        return super().chosen(trials, choice).assign(reward=self._earned(trials, choice))

    def _earned(self, trials: pd.DataFrame, choice: np.ndarray) -> np.ndarray:
        return np.where(
            choice == NONE, np.nan, self.payoffs.sum(axis=2)[trials["start"].to_numpy(int) - 1, choice]
        )

    def _judge(self, trials: pd.DataFrame) -> tuple[pd.Series, np.ndarray]:
        """Return whether each plan is a best one, and whether every best one crosses a large loss."""
        cells = trials["start"].to_numpy(int)[:, None] - 1, self.shown(trials)
        totals = np.where(cells[1] == NONE, -np.inf, self.payoffs.sum(axis=2)[cells])
        best, crosses = totals.max(axis=1), (self.payoffs == -self.settings["large_loss"]).any(axis=2)[cells]
        return share(trials["reward"] >= best, trials["choice"].notna()), crosses.all(
            1, where=totals == best[:, None]
        )

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        optimal = self._judge(trials)[0]
        return classify(trials, {"best plan": optimal == 1, "other plans": optimal == 0})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        optimal, crosses = self._judge(trials)
        return {
            "optimal": optimal,
            "optimal_clear": optimal.where(~crosses),
            "optimal_through_loss": optimal.where(crosses),
            "points": trials["reward"],
            "omissions": trials["choice"].isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        optimal, crosses = self._judge(trials)
        kinds = {"clear": ~crosses, "through a large loss": crosses}
        return {name: (trials["depth"], optimal.where(rows)) for name, rows in kinds.items()}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        depths = tuple(sorted(trials["depth"].unique().tolist()))
        return {**super().implied(trials), "trials": most_trials(trials), "depths": depths}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        moves = trials["choice"].map(len, na_action="ignore").astype(float)
        depth = trials.get("depth", moves.fillna(moves.max()).fillna(self.settings["depths"][0]))
        trials = trials.assign(depth=depth.astype(int))
        refuse(
            trials,
            moves.notna() & (moves != depth),
            "the plan {choice} does not have {depth} moves. Mend it.",
        )
        if "reward" not in trials:
            self.assume(notes, "large_loss")
        task: Any = self.matching(trials)
        unknown = ~trials["depth"].isin(task.settings["depths"])
        refuse(trials, unknown, "a depth of {depth} is not among the task's depths. Leave that setting out.")
        earned = task._earned(trials, task.numbers(trials["choice"]))
        refuse(
            trials.assign(earned=earned),
            np.abs(np.asarray(trials.get("reward", earned)) - earned) > 0,
            "{choice} from state {start} earns {earned:g} in this maze, not {reward:g}. Check the codes of "
            "the states and moves, and --set large_loss=POINTS.",
        )
        return trials.assign(reward=earned)
