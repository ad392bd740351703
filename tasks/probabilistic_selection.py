"""The probabilistic selection task (Frank, Seeberger & O'Reilly 2004)."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING
from crosslevel.tasks.paired import PAIRS, PAYS, PairedTask, arranged, payoffs
from crosslevel.tasks.protocol import Agent

if TYPE_CHECKING:
    import pandas as pd

MOST_BLOCKS = 100
REPEATS = 20  # of each pair in a block
CRITERION = np.array([13, 12, 10])  # 65%, 60% and 50% of REPEATS


class ProbabilisticSelection(PairedTask):
    """Train on AB (80/20), CD (70/30) and EF (60/40), then choose among all pairs without feedback."""

    name = "probabilistic-selection"
    summary = "Learn three pairs by trial and error, then choose among new pairings: choose-A and avoid-B"
    parameters = (
        Parameter("blocks", 6, 1, MOST_BLOCKS, "", "training blocks, of 60 trials each", "Frank 2004"),
        Parameter(
            "criterion",
            "off",
            description="end training early once a block reaches 65% A, 60% C and 50% E",
            source="Frank 2004",
            choices=("on", "off"),
        ),
        Parameter("test_repeats", 10, 0, 200, "", "showings of each of the 15 test pairs; 0 for no test"),
        *TIMING,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "bias": ("choose_a", "avoid_b"),
        "win_win_slowing": ("rt_win_win", "rt_win_lose"),
        "lose_lose_slowing": ("rt_lose_lose", "rt_win_lose"),
    }

    def __init__(self, **settings: Any) -> None:
        if isinstance(settings.get("criterion"), bool):
            settings["criterion"] = "on" if settings["criterion"] else "off"
        super().__init__(**settings)
        tested = self.settings["test_repeats"] > 0
        self.phases = ("train", "test") if tested else ("train",)
        self.headline = (
            ("choose_a", "avoid_b", "bias", "mean_rt") if tested else ("train_accuracy", "mean_rt")
        )

    @property
    def scripted(self) -> str:  # type: ignore[override]
        """With the criterion on, the choices decide when training ends."""
        return "trial" if self.settings["criterion"] == "off" else ""

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        # The test has its own stream, so that it does not depend on how long others in the batch train.
        test_rngs = [np.random.default_rng(rng.integers(2**63)) for rng in rngs]
        training = np.ones(len(rngs), bool)
        for block in range(1, self.settings["blocks"] + 1):
            shown = np.stack([arranged([(0, 1), (2, 3), (4, 5)], REPEATS, rng) for rng in rngs], axis=1)
            choices = []
            for options, payoff in zip(shown, payoffs(shown, PAYS, rngs), strict=True):
                row = self.trial(agent, "train", block, options, payoff, training)
                choices.append(row["choice"])
                yield row
            if self.settings["criterion"] == "on":
                counts = (np.array(choices)[..., None] == [0, 2, 4]).sum(axis=0)
                training = training & (counts < CRITERION).any(axis=1)
                if not training.any():
                    break
        pairs, everyone = list(combinations(range(6), 2)), np.ones(len(rngs), bool)
        for options in np.stack(
            [arranged(pairs, self.settings["test_repeats"], r) for r in test_rngs], axis=1
        ):
            yield self.trial(agent, "test", 1, options, None, everyone)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        trials = self.ranked(trials)
        train, correct, rt = trials["phase"] == "train", trials["correct"], trials["rt"]

        def tested(pairs: str) -> pd.Series:
            return ~train & trials["pair"].isin(pairs.split())

        return {
            "choose_a": correct.where(tested("AC AD AE AF")),
            "avoid_b": correct.where(tested("CB DB EB FB")),
            "test_ab": correct.where(tested("AB")),
            "train_accuracy": correct.where(train),
            **{f"train_{p.lower()}": correct.where(train & (trials["pair"] == p)) for p in PAIRS},
            "mean_rt": rt,
            "train_rt": rt.where(train),
            "test_rt": rt.where(~train),
            "rt_win_win": rt.where(tested("AC AE CE")),
            "rt_lose_lose": rt.where(tested("DB FB FD")),
            "rt_win_lose": rt.where(tested("AD AF CB CF EB ED")),
            "omissions": correct.isna(),
        }

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        train = trials[trials["phase"] == "train"]
        found = dict(super().implied(trials))
        if train.empty:
            return found
        within = histories(train)
        history, block = within.ngroup(), within.cumcount() // (len(PAIRS) * REPEATS)
        counts = train[[]].assign(**{best: train["choice"] == best for best in "ACE"})
        reached = (counts.groupby([history, block]).transform("sum") >= CRITERION).all(axis=1)
        if len(train) == len(trials):
            found["test_repeats"] = 0
        if (reached & (block < block.groupby(history).transform("max"))).any():  # training went on regardless
            return found | {"criterion": "off", "blocks": min(int(block.max()) + 1, MOST_BLOCKS)}
        return found | {"criterion": "on"}
