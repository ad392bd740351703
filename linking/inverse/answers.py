"""One prior's answer for each person, condition and difference, or the reason why there is none."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.seeds import stream
from crosslevel.linking.inverse.calibration import LEVEL, cross_validate
from crosslevel.linking.inverse.extremes import Extremes, Guessing, threshold
from crosslevel.linking.inverse.inversion import Group, Inversion, paired
from crosslevel.linking.inverse.likelihood import members
from crosslevel.linking.inverse.priors import Prior
from crosslevel.linking.inverse.sampling import Posterior, interval
from crosslevel.linking.report.words import listed
from crosslevel.tasks.base import WHO

NARROWED = 0.2
"""The share by which a 90% interval must be shorter than the prior's for the data to count as informative."""
DIFFERENT = 0.05
"""People plainly differ if their settings' standard deviation is surely above this share of the range."""
SAVED_DRAWS = 200
"""Of each person. A group's are all saved."""

_SUMMARY = ["estimate", "low", "high", "low_90", "high_90", "narrowing"]
_JUDGED = ["verdict", "reason", "effective_draws"]
_SPREAD = ["spread", "spread_low_90", "spread_high_90", "people_differ"]
COLUMNS = {
    "individuals": [*WHO, "parameter", *_SUMMARY, *_JUDGED],
    "groups": ["condition", "parameter", *_SUMMARY, *_JUDGED, "n_subjects", "n_left_out", *_SPREAD],
    "differences": [
        *("condition", "reference", "parameter", "difference", *_SUMMARY[1:]),
        *("probability", "paired", "verdict", "reason"),
    ],
    "outside": ["manipulation", *WHO, "measure", "kind", "value", "circuit_low", "circuit_high"],
}
_KINDS = {
    "beyond": "beyond the circuit's",
    "guessing": "nearer to guessing than the circuit's, above all",
    "combination": "a combination that the circuit does not produce, above all",
}
_PRIOR_DIFFERENCE = 2 * (1 - np.sqrt(1 - LEVEL))
"""The width of the 90% interval of the difference of two uniform shares."""


class Answers:
    """The inference under one prior.

    Parameters
    ----------
    prior : Prior
    networks, people, guessers : DataFrame
        Measures, indexed by subject and condition.
    unlike : Series
        For everyone, including those not in `people`, why their task is not the study's; empty if it is.
    reference : str
        The condition against which the others are set.
    seed : int

    Attributes
    ----------
    tables : dict of DataFrame
    """

    def __init__(
        self,
        prior: Prior,
        networks: pd.DataFrame,
        people: pd.DataFrame,
        guessers: pd.DataFrame,
        unlike: pd.Series,
        reference: str,
        seed: int,
    ) -> None:
        self._prior, self._space, self._seed = prior, prior.space, seed
        self._networks, x = prior.place(networks)
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._draws: dict[tuple[str, str], pd.DataFrame] = {}
        values = self._networks.to_numpy()
        self._extremes, self._inversion = Extremes(values, x), Inversion(values, x)
        calibration = cross_validate(
            prior, values, x, groups=people.index.droplevel("subject").has_duplicates
        )
        self._guessing = Guessing(self._networks, guessers)
        limit, rate = threshold(calibration.strangeness)
        rate += self._guessing.rate

        inside = self._people(people, unlike, limit)
        found = {
            str(condition): self._group(str(condition), _of(people, condition), inside, len(everyone))
            for condition, everyone in unlike.groupby(level="condition", sort=False)
        }
        for condition in (name for name in found if name != reference):
            self._difference(condition, reference, found[condition], found[reference])

        scores = pd.DataFrame(self._extremes.scores(people.to_numpy()), people.index, people.columns)
        measures = pd.DataFrame({"value": people.stack(), "normal_score": scores.stack()}).reset_index()
        self.tables = {name: pd.DataFrame(self._rows[name], columns=COLUMNS[name]) for name in COLUMNS} | {
            "measures": measures.assign(manipulation=prior.manipulation)[["manipulation", *measures]],
            "held_out": calibration.held_out,
            "calibration": calibration.summary.assign(n_networks=len(values), false_alarms=rate, limit=limit),
        }

    def draws(self) -> pd.DataFrame:
        """Return the posterior draws of each factor, indexed by subject, condition and draw."""
        levels = [*WHO, "draw"]
        if not self._draws:
            return pd.DataFrame(columns=[*levels, *self._space.names]).set_index(levels)
        return pd.concat(self._draws, names=levels)

    def _people(self, people: pd.DataFrame, unlike: pd.Series, limit: float) -> dict[Any, Posterior]:
        """Add everyone's rows, and return the posterior of those who have one."""
        inside, strangeness = {}, self._extremes.strangeness(people.to_numpy())
        for who, reason in unlike.items():
            keys = dict(zip(WHO, who, strict=True))  # type: ignore[call-overload]
            if reason:
                self._withhold("individuals", keys, "mismatched", reason)
                continue
            own, far = people.loc[[who]], strangeness[people.index.get_loc(who)] > limit
            if len(lacking := own.columns[own.isna().any()]):
                self._withhold("individuals", keys, "mismatched", f"no value of {listed(lacking, 4)}")
            elif odd := self._oddity(own, far):
                self._withhold("individuals", keys, "outside", self._outside(keys, own, *odd))
            else:
                (inside[who],) = self._inversion.people(
                    own.to_numpy(), [stream(self._seed, "infer", *keys.values())]
                )
                self._answer("individuals", keys, inside[who])
        return inside

    def _oddity(self, own: pd.DataFrame, far: np.ndarray) -> tuple[np.ndarray, str] | None:
        """Return the measures that put a person outside, and how. `far` follows `Extremes.strangeness`."""
        if far[:-1].any():
            return np.flatnonzero(far[:-1]), "beyond"
        if len(missed := self._guessing(own)):
            return missed, "guessing"
        return (self._extremes.at_odds(own.to_numpy()), "combination") if far[-1] else None

    def _group(
        self, condition: str, people: pd.DataFrame, inside: dict[Any, Posterior], everyone: int
    ) -> Group | Posterior | None:
        """Add a condition's rows, and return its posterior if it has one."""
        people = people.dropna()
        kept = people.loc[[who in inside for who in people.index]]
        keys = {
            "subject": "",
            "condition": condition,
            "n_subjects": len(kept),
            "n_left_out": everyone - len(kept),
        }
        if people.empty:
            self._withhold("groups", keys, "mismatched", "nobody's task was the study's")
            return None
        strangers = len(people) - len(kept)
        if kept.empty or strangers > max(1, len(people) / 4):
            reason = f"{strangers} of its {len(people)} people are outside"
            if len(people) > 1 and len(missed := self._extremes.unreached(people.to_numpy())[0]):
                reason += f", and its mean is {self._outside(keys, people, missed, 'beyond')}"
            self._withhold("groups", keys, "outside", reason)
            return None
        if len(kept) == 1:
            self._answer("groups", keys, inside[kept.index[0]])
            return inside[kept.index[0]]
        group = self._inversion.group(kept.droplevel("condition"), stream(self._seed, "infer", condition))
        missed, kind = self._extremes.unreached(kept.to_numpy(), group.draws[:500])
        if len(missed):
            reason = f"its mean is {self._outside(keys, kept, missed, kind)}"
            self._withhold("groups", keys, "outside", reason)
            return None
        self._answer("groups", keys, group, **self._spread(group))
        return group

    def _difference(self, condition: str, reference: str, *posteriors: Any) -> None:
        keys = {"condition": condition, "reference": reference}
        if withheld := [name for name, p in zip(keys.values(), posteriors, strict=True) if p is None]:
            return self._withhold(
                "differences", keys, "withheld", f"there is no answer for {listed(withheld)}"
            )
        (first, second), rng = posteriors, stream(self._seed, "infer", condition, reference)
        joint = paired(first, second, rng) if all(isinstance(p, Group) for p in posteriors) else None
        shares = joint or (first.draws, second.draws)
        changes = (self._space.decode(shares[0]) - self._space.decode(shares[1])).to_numpy()
        ends = np.quantile(changes, [0.5, 0.025, 0.975, 0.05, 0.95], axis=0)
        narrowing = (
            1 - np.ptp(np.quantile(shares[0] - shares[1], [0.05, 0.95], axis=0), axis=0) / _PRIOR_DIFFERENCE
        )
        unclear = np.where(narrowing < NARROWED, "uninformative", "unclear")
        columns = dict(zip(["difference", *_SUMMARY[1:]], [*ends, narrowing], strict=True))
        columns["verdict"] = np.select([ends[1] > 0, ends[2] < 0], ["higher", "lower"], unclear)
        self._add(
            "differences",
            keys,
            **columns,
            probability=(changes > 0).mean(axis=0),
            paired=bool(joint),
            reason="",
        )

    def _answer(self, table: str, keys: dict[str, Any], posterior: Group | Posterior, **more: Any) -> None:
        draws = posterior.draws
        shares = np.vstack([np.median(draws, axis=0), interval(draws, 0.95), interval(draws, LEVEL)])
        narrowing = 1 - (shares[4] - shares[3]) / LEVEL
        columns = dict(zip(_SUMMARY, [*self._space.decode(shares).to_numpy(), narrowing], strict=True))
        at_end = (narrowing >= NARROWED) & (np.abs(shares[0] - 0.5) > 0.45)
        columns["verdict"] = np.where(narrowing < NARROWED, "uninformative", "narrowed")
        columns["reason"] = np.where(at_end, "at an end of the range, so it may lie beyond", "")
        self._add(table, keys, **columns, effective_draws=round(posterior.effective), **more)
        self._draws[keys["subject"], keys["condition"]] = self._space.decode(
            draws[: SAVED_DRAWS if table == "individuals" else None]
        )

    def _spread(self, group: Group) -> dict[str, np.ndarray]:
        """Return the standard deviation between the settings of a population's members, in their units."""
        levels, weights = members(group.draws, group.diversity)
        gaps = np.stack([self._space.decode(level) - self._space.decode(group.draws) for level in levels])
        variance = (weights * gaps**2).sum(axis=0) - (weights * gaps).sum(axis=0) ** 2
        ends = np.quantile(np.sqrt(variance.clip(min=0)), [0.5, 0.05, 0.95], axis=0)
        least = np.quantile(group.diversity * np.sqrt(group.draws * (1 - group.draws)), 0.05, axis=0)
        return dict(zip(_SPREAD, [*ends, least > DIFFERENT], strict=True))

    def _outside(self, keys: dict[str, Any], rows: pd.DataFrame, missed: np.ndarray, kind: str) -> str:
        """Record the `missed` measures of a person or a group, and name them."""
        chosen, ends = rows.columns[missed], self._extremes.ends(means=len(rows) > 1)[:, missed]
        self._rows["outside"] += [
            keys
            | {"manipulation": self._prior.manipulation, "measure": name, "value": rows[name].mean()}
            | {"kind": kind, "circuit_low": low, "circuit_high": high}
            for name, low, high in zip(chosen, *ends, strict=True)
        ]
        return f"{_KINDS[kind]} in {listed(chosen, 5)}"

    def _withhold(self, table: str, keys: dict[str, Any], verdict: str, reason: str) -> None:
        self._add(table, keys, verdict=verdict, reason=reason)

    def _add(self, table: str, keys: dict[str, Any], **columns: Any) -> None:
        """Add a row for each factor. An array has a value for each."""
        for index, name in enumerate(self._space.names):
            own = {key: v[index].item() if isinstance(v, np.ndarray) else v for key, v in columns.items()}
            self._rows[table].append(keys | {"parameter": name} | own)


def _of(people: pd.DataFrame, condition: Any) -> pd.DataFrame:
    return people[people.index.get_level_values("condition") == condition]
