"""The horizon task of Wilson et al. (2014), which tells directed exploration from random."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, chose
from crosslevel.tasks.columns import Column, number, one_of, refuse
from crosslevel.tasks.keyed import by_trial, count, rounds, share
from crosslevel.tasks.protocol import NONE, Agent, Display
from crosslevel.tasks.restless_bandit import GaussianBandit, Process, arm_columns

if TYPE_CHECKING:
    import pandas as pd

FORCED = 4
HORIZONS = {"short": 1, "long": 6}
GAPS = (4, 8, 12, 20, 30)
_MOST_GAMES = 2_000


class Horizon(GaussianBandit):
    """Each game has two new arms, four forced draws, and then one free choice or six. A trial is one draw."""

    name = "horizon"
    summary = "Short games with two arms: does a longer horizon bring more directed and random exploration?"
    parameters = (count("games", 320, "number of games", most=_MOST_GAMES), *TIMING)
    options = ("1", "2")
    display = Display(((0,), (1,)))
    process = Process(2, 50.0, 16.5, 1.0, 0.0, 8.0)  # the spread is that of the design's means
    demands = (demands.NEW_OPTIONS,)
    renewed = "game"
    counters = ("game",)
    columns = (
        Column("game", "the game's number", number, required=True, complete=True),
        Column(
            "horizon",
            "the free choices, 1 or 6; or all the draws, 5 or 10",
            one_of({1: 1, 6: 6, 5: 1, 10: 6}),
            complete=True,
            aliases=("gamelength",),
        ),
        *arm_columns(2),
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "directed_exploration": ("informative_long", "informative_short"),
        "random_exploration": ("lower_mean_long", "lower_mean_short"),
    }
    headline = ("directed_exploration", "random_exploration", "accuracy")
    curve_labels = (
        "Observed mean of the less sampled arm, less the other's (points)",
        "Less sampled arm chosen",
    )
    curve_title = "The first free choice, after unequal draws"

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        both = np.tile([0, 1], (len(rngs), 1))
        for game, dealt in enumerate(by_trial([self._schedule(rng) for rng in rngs]), 1):
            horizon, forced, best, payoffs = dealt.values()
            for draw in range(FORCED + horizon.max()):
                shown = np.where(both == forced[:, [draw]], both, NONE) if draw < FORCED else both
                row, active = {"game": game, "horizon": horizon, "draw": draw + 1}, draw < FORCED + horizon
                done = self.choose(agent, "", shown, payoffs[:, draw], active, row | {"upper": best})
                yield row | {"best": best} | done | {"active": active}

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        games, gaps = self.settings["games"], [sign * gap for gap in GAPS for sign in (-1, 1)]
        cells = list(itertools.product(HORIZONS.values(), (1, 2, 2, 3), (40, 60), gaps))
        horizon, second_draws, mean, gap = rounds(rng, cells, games).T
        means = rng.permuted(np.column_stack([mean, mean + gap]), axis=1)
        forced = rng.permuted(1 * (np.arange(FORCED) < second_draws[:, None]), axis=1)
        payoffs = self.pay(means[:, None].repeat(FORCED + 6, axis=1), rng)
        return {"horizon": horizon, "forced": forced, "best": means.argmax(axis=1), "payoffs": payoffs}

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        choice, both = self.numbers(trials["choice"])[:, None], np.array([0, 1])
        forced = (trials["draw"].to_numpy()[:, None] <= FORCED) & (choice != NONE)
        return np.where(forced & (both != choice), NONE, both)

    def judged(self, trials: pd.DataFrame) -> np.ndarray:
        """Return each game's first free choice. In later ones, reward and information are confounded."""
        return super().judged(trials) & (trials["draw"] == FORCED + 1).to_numpy()

    def _first_choices(self, trials: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Return, for those choices, whether arm 2 was chosen, and its excess of mean payoff and of draws."""
        paid = {
            arm: trials["reward"].where((trials["choice"] == arm) & (trials["draw"] <= FORCED))
            for arm in "12"
        }
        seen = histories(trials.assign(**paid), "game")[["1", "2"]]
        gap, excess = (seen.transform(how).diff(axis=1)["2"] for how in ("mean", "count"))
        return chose(trials, "2").where(self.judged(trials)), gap, excess

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        second, gap, excess = self._first_choices(trials)
        informative = share(second == (excess < 0), second.notna() & (excess != 0))
        lower = share(second == (gap < 0), second.notna() & (excess == 0) & (gap.abs() > 0))
        found = {"accuracy": chose(trials, trials["best"]).where(second.notna())}
        for name, horizon in HORIZONS.items():
            here = trials["horizon"] == horizon
            found |= {f"informative_{name}": informative.where(here), f"lower_mean_{name}": lower.where(here)}
        return found | {"mean_rt": trials["rt"].where(second.notna()), "omissions": trials["choice"].isna()}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        second, gap, excess = self._first_choices(trials)
        x, informative = (-gap * np.sign(excess) / 10).round().clip(-3, 3) * 10 + 0, second == (excess < 0)
        return {
            f"horizon {horizon}": (
                x,
                share(informative, second.notna() & (excess != 0) & (trials["horizon"] == horizon)),
            )
            for horizon in HORIZONS.values()
        }

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {
            **super().implied(trials),
            "games": min(int(histories(trials)["game"].nunique().max()), _MOST_GAMES),
        }

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        games = histories(trials, "game")
        draws = games["game"].transform("size")
        horizon = trials.get("horizon", draws - FORCED)
        refuse(
            trials.assign(draws=draws),
            ~horizon.isin(HORIZONS.values()) | (draws <= FORCED) | (draws > FORCED + horizon),
            "subject {subject}'s game {game:g} has {draws} rows. Give a row for each draw: four forced "
            "ones, and then one or six free ones. If games are numbered afresh in each block, add "
            "--column session=HEADER.",
        )
        return super().check(trials, notes).assign(horizon=horizon.astype(int), draw=games.cumcount() + 1)
