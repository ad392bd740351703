"""The trust game (Berg et al. 1995), repeated with scripted partners (after King-Casas et al. 2005)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, between, canonical, one_of, refuse
from crosslevel.tasks.keyed import count, most_trials, rounds, share
from crosslevel.tasks.protocol import NONE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

GROWTH = 3
"""The factor by which an investment grows on its way."""
FAIR = 2
"""A partner who repays returns this many times the investment."""
RICHEST = 50
_MOST_ROUNDS, _MOST_PARTNERS = 1000, 20
_ROLES = {"invest": "invest", "investor": "invest", "repay": "repay", "trustee": "repay"}
_AMOUNT = between(0, GROWTH * RICHEST, whole=True)


class TrustGame(ChoiceTask):
    """Invest in each of several partners for some rounds. Then, as trustee, repay strangers once each."""

    name = "trust-game"
    summary = "Send money that triples to partners who may repay it, and then repay others"
    parameters = (
        Parameter("partners", (0.8, 0.2, 0.8, 0.2), 0, 1, "", "share of rounds in which each partner repays"),
        count("rounds", 10, "rounds with each partner", most=_MOST_ROUNDS),
        count("offers", 20, "investments received as trustee", least=0),
        count("endowment", 10, "what the investor has in each round", most=RICHEST),
        count("trustee_endowment", 10, "what the trustee has", least=0, most=RICHEST),
        *TIMING,
    )
    demands = (demands.PARTNER,)
    renewed = "partner"
    counters = ("partner", "phase")
    columns = (
        Column("phase", "invest or repay", one_of(_ROLES), complete=True, aliases=("role",)),
        Column("partner", "the partner's name or number", canonical, aliases=("partnerid",)),
        Column("reliability", "the share of rounds in which the partner repays", between(0, 1)),
        Column("received", "as trustee, the investment before it is tripled", _AMOUNT),
        Column("choice", "the whole amount sent", lambda cell: str(_AMOUNT(cell)), True, aliases=("sent",)),
        Column("reward", "as investor, the amount repaid", _AMOUNT, aliases=("repaid", "repayment")),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "discrimination": ("invested_reliable", "invested_unreliable"),
        "reciprocity": ("invested_after_repayment", "invested_after_loss"),
    }
    headline = ("invested", "returned", "discrimination", "reciprocity")
    curve_labels = ("Round", "Share invested")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.options = tuple(map(str, range(GROWTH * self.settings["endowment"] + 1)))
        self.display = Display(tuple((amount,) for amount in range(len(self.options))))
        self.phases = ("invest", "repay")[: 1 + bool(self.settings["offers"])]

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values, nothing = self.settings, np.zeros(len(rngs), int)
        partners = np.stack([rng.permutation(values["partners"]) for rng in rngs], axis=1)
        for partner, reliability in enumerate(partners, 1):
            row = {"phase": "invest", "partner": partner, "reliability": reliability, "received": nothing}
            for place in np.stack([rng.permutation(values["rounds"]) for rng in rngs], axis=1):
                shown, repays = (
                    self._up_to(nothing + values["endowment"]),
                    place + 0.5 < reliability * values["rounds"],
                )
                yield row | self.choose(agent, "invest", shown, FAIR * shown * repays[:, None], row=row)
        offers = [rounds(rng, range(1, values["endowment"] + 1), values["offers"]) for rng in rngs]
        for received in np.stack(offers, axis=1):
            row = {"phase": "repay", "partner": 0, "reliability": np.nan, "received": received}
            yield row | self.choose(agent, "repay", self._up_to(GROWTH * received), row=row)

    def _up_to(self, most: np.ndarray) -> np.ndarray:
        amounts = np.arange(len(self.options))
        return np.where(amounts <= most[:, None], amounts, NONE)

    def _most(self, trials: pd.DataFrame) -> pd.Series:
        return (GROWTH * trials["received"]).where(trials["phase"] == "repay", self.settings["endowment"])

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return self._up_to(self._most(trials).to_numpy(int))

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {phase: trials["phase"] == phase for phase in ("invest", "repay")})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        sent = trials["choice"].astype(float)
        part, investing = sent / self._most(trials).replace(0, np.nan), trials["phase"] == "invest"
        invested, gain = part.where(investing), (trials["reward"] - sent).where(sent > 0)
        last = histories(trials.assign(gain=gain), "partner")["gain"].shift()
        return {
            "invested": invested,
            "returned": part.where(~investing),
            "invested_reliable": invested.where(trials["reliability"] > 0.5),
            "invested_unreliable": invested.where(trials["reliability"] < 0.5),
            "invested_after_repayment": invested.where(last >= 0),
            "invested_after_loss": invested.where(last < 0),
            "omissions": sent.isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x, found = histories(trials, "partner").cumcount() + 1, self.measures(trials)
        others = found["invested"].where(~trials["reliability"].sub(0.5).abs().gt(0))
        kinds = {name: found[f"invested_{name}"] for name in ("reliable", "unreliable")} | {"other": others}
        return {f"{name} partners": (x, invested) for name, invested in kinds.items()}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        investing = trials[trials["phase"] == "invest"]
        found = {**super().implied(trials), "offers": most_trials(trials[trials["phase"] == "repay"])}
        if investing.empty:
            return found
        partners = histories(investing, "partner")
        found["rounds"] = min(int(partners.size().max()), _MOST_ROUNDS)
        each = histories(partners.head(1))["reliability"].agg(lambda own: tuple(sorted(own.fillna(0.5))))
        return found | {"partners": each.value_counts().index[0][:_MOST_PARTNERS]}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        self.assume(notes, "endowment", "trustee_endowment")
        if "reward" not in trials:
            notes.append("No column for reward, the amount repaid, so nothing is learned about a partner.")
        found = trials.reindex(columns=["reliability", "received", "reward"]).astype(float)
        phase = trials.get("phase", (found["received"] > 0).map({True: "repay", False: "invest"}))
        if "partner" not in trials:
            notes.append("No column for partner: took each subject to have one.")
        trials = trials.assign(**found, phase=phase, partner=trials.get("partner", 1))
        refuse(
            trials, (phase == "repay") & found["received"].isna(), "received is empty. Give the investment."
        )
        refuse(trials, (phase == "invest") & trials["partner"].isna(), "partner is empty. Fill it in.")
        trials["partner"] = trials["partner"].fillna("0")
        trials["received"] = found["received"].fillna(0).astype(int)
        sent = trials["choice"].astype(float)
        refuse(
            trials,
            (sent > self._most(trials)) | (trials["received"] > self.settings["endowment"]),
            "more is sent than the player has. Give the investor's money with --set endowment=AMOUNT, and "
            "received before it is tripled.",
        )
        reward = found["reward"].where(phase == "invest")
        refuse(trials, reward > GROWTH * sent, "{reward:g} is repaid for {choice}. Check their columns.")
        repaid = share(reward >= sent, (sent > 0) & reward.notna())
        if found["reliability"].isna().all() and repaid.notna().any():
            notes.append("No column for reliability: took it as the share of investments that came back.")
            trials["reliability"] = histories(trials.assign(repaid=repaid), "partner")["repaid"].transform(
                "mean"
            )
        return trials.assign(reward=reward)
