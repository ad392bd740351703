"""Finding a goal through four rooms that doorways join (Botvinick, Niv & Barto 2009)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, between, number, one_of
from crosslevel.tasks.keyed import count
from crosslevel.tasks.protocol import NONE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

PLAN = (
    "Saaaa#bbbbb",
    "aaaaa#bbbbb",
    "aaaaa+bbbbb",
    "aaaaa#bbbbb",
    "aaaaa#bbbbb",
    "#+####bbbbb",
    "ccccc###+##",
    "ccccc#ddddd",
    "ccccc#ddGdd",
    "ccccc+ddddd",
    "ccccc#ddddd",
)
"""Rooms are letters, doorways ``+`` and walls ``#``. ``S`` is the start and ``G`` the goal."""
MOVES = {
    "N": (-1, 0),
    "NE": (-1, 1),
    "E": (0, 1),
    "SE": (1, 1),
    "S": (1, 0),
    "SW": (1, -1),
    "W": (0, -1),
    "NW": (-1, -1),
}
CELLS = [(y, x) for y, line in enumerate(PLAN) for x, mark in enumerate(line) if mark != "#"]
"""The row and column of each cell, in reading order."""
_NUMBER = {cell: i for i, cell in enumerate(CELLS)}
LEADS_TO = np.array(
    [[_NUMBER.get((y + dy, x + dx), _NUMBER[y, x]) for dy, dx in MOVES.values()] for y, x in CELLS]
)
"""The cell that each move from each cell reaches. One into a wall goes nowhere."""
MARKS = np.array([PLAN[y][x] for y, x in CELLS])
START, GOAL = (MARKS.tolist().index(mark) for mark in "SG")
_BINS, _MOST_MOVES = 20, 50_000


class FourRooms(ChoiceTask):
    """Each trial is one move. The goal pays 100, and the next episode begins at the start."""

    name = "four-rooms"
    summary = "Walk through four rooms to a distant goal, again and again: subgoals and temporal abstraction"
    parameters = (count("trials", 5000, "number of moves, over all episodes", most=_MOST_MOVES), *TIMING)
    options = tuple(MOVES)
    display = Display(tuple((move,) for move in range(len(MOVES))))
    demands = (demands.NAVIGATION,)
    full_reward = 100.0
    counters = ("episode",)
    columns = (
        Column(
            "cell", "1 to 104, in reading order", between(1, len(CELLS), True), required=True, complete=True
        ),
        Column("choice", "a compass point, such as N or SE", one_of({m: m for m in MOVES}), required=True),
        Column("reward", "100 at the goal, and else 0", number, required=True),
        RT,
        DEADLINE,
    )
    headline = ("goals", "late_goal_rate")
    curve_labels = ("Move", "Goals in 100 moves")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        cell, episode = np.full(len(rngs), START), np.ones(len(rngs), int)
        shown = np.tile(np.arange(len(MOVES)), (len(rngs), 1))
        for _ in range(self.settings["trials"]):
            row = {"episode": episode, "cell": cell + 1}
            done = self.choose(agent, "", shown, self.full_reward * (LEADS_TO[cell] == GOAL), row=row)
            yield row | done
            cell = np.where(done["choice"] == NONE, cell, LEADS_TO[cell, done["choice"]])
            cell, episode = np.where(cell == GOAL, START, cell), episode + (cell == GOAL)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"move": trials["choice"].notna()})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        rate, moves = 100.0 * (trials["reward"] > 0), histories(trials)
        return {"goal_rate": rate, "late_goal_rate": rate.where(moves.cumcount() > 3 * moves.cumcount(False))}

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        return {"goals": float((trials["reward"] > 0).sum())}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": min(int(histories(trials).size().max()), _MOST_MOVES)}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        width = -(-self.settings["trials"] // _BINS)
        return {
            "goals": ((histories(trials).cumcount() // width + 1) * width, 100.0 * (trials["reward"] > 0))
        }
