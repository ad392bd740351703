"""Set the planner's predicted power against the rate of significant results in fresh networks.

A cell is one manipulation, measure, number of trials and number of subjects. Its observed rate comes from
SciPy's Welch test on groups drawn from a pool that has its own seed, and whose task really has that length.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import crosslevel

CONDITIONS = {"normal": {}, "sham": {}, "changed": {"dopamine": 0.85, "plasticity": 0.3}}
STUDY, POOL = 80, 250
TRIALS, SUBJECTS = (24, 8), (5, 10, 20, 40, 80)
SCORES = ["mean_rt", "accuracy", "reward_rate", "win_stay"]
MEASURES = [*SCORES, "q-learning:alpha", "q-learning:beta"]
CELL = ["condition", "measure", "trials", "subjects"]

AGREEING = 0.85
"""The share of cells in which the 95% interval of the difference must include zero. The cells of one measure
rise and fall together, so they count as about a dozen, of which two may miss by chance."""
FORMULA = 0.03
"""The mean distance that is allowed when the planner is given the pool itself, and so knows its effects."""


def _link(out: Path, name: str, seed: int, subjects: int, trials: int, **design):
    study = {
        "effect": "predicted",
        "circuit": "basal-ganglia",
        "record": 0,
        "subjects": subjects,
        "seed": seed,
    }
    study["tasks"] = [{"name": "bandit", "settings": {"trials": trials}}]
    return crosslevel.link(study | design, out=out / f"power-{name}", progress=sys.stderr.isatty())


def _conditions(*names: str) -> list[dict]:
    return [{"label": name, "settings": CONDITIONS[name]} for name in names]


def _values(pool) -> pd.DataFrame:
    """Each network's scores and fitted parameters, got without the planner."""
    fitted = crosslevel.fit(pool.trials, "bandit", "q-learning", jobs=1, progress=False).parameters
    fitted = fitted.assign(score="q-learning:" + fitted["parameter"], value=fitted["estimate"])
    return pd.concat([pool.scores, fitted]).pivot(
        index=["condition", "subject"], columns="score", values="value"
    )


def _rates(first: np.ndarray, second: np.ndarray | None, runs: int, rng: np.random.Generator) -> list[float]:
    """The share of significant tests at each size. Without `second`, both groups come from `first`."""
    rates = []
    for size in SUBJECTS:
        groups = [rng.choice(pool, (runs, size)) for pool in (first, first if second is None else second)]
        counts = [np.isfinite(group).sum(axis=1) for group in groups]
        with warnings.catch_warnings(action="ignore"):  # too few scores give no test, and so no success
            means, deviations = np.nanmean(groups, axis=2), np.nanstd(groups, axis=2, ddof=1)
        moments = (part[side] for side in (0, 1) for part in (means, deviations, counts))
        rates.append(np.mean(stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue < 0.05))
    return rates


def observed(pools: dict, seed: int) -> pd.DataFrame:
    """Each cell's rate, with a 95% interval from resampling the pool. A sham network is a normal one."""
    rng, rows = np.random.default_rng(seed), []
    for trials, pool in pools.items():
        values = _values(pool)
        for measure in MEASURES:
            normal, changed = (values.loc[name, measure].to_numpy() for name in ("normal", "changed"))
            again = [
                _rates(*(rng.choice(x, len(x)) for x in (normal, changed)), 400, rng) for _ in range(100)
            ]
            found = _rates(normal, changed, 10_000, rng), *np.quantile(again, [0.025, 0.975], axis=0)
            rows += [("changed", measure, trials, *row) for row in zip(SUBJECTS, *found, strict=True)]
            null = np.array(_rates(normal, None, 10_000, rng))
            found = null, *(null + side * 1.96 * np.sqrt(null * (1 - null) / 10_000) for side in (-1, 1))
            rows += [("sham", measure, trials, *row) for row in zip(SUBJECTS, *found, strict=True)]
    return pd.DataFrame(rows, columns=[*CELL, "rate", "rate_low", "rate_high"])


def predicted(study, condition, versus, measures: list[str], lengths=TRIALS) -> pd.DataFrame:
    """A plan for each measure and length alone, so that no interval is widened for the others."""
    options = {"subjects": SUBJECTS, "jobs": 1, "progress": False}
    plans = [
        crosslevel.plan(study, condition, versus, measures=measure, trials=trials, **options)
        for measure in measures
        for trials in lengths
    ]
    return pd.concat(plan.power_curves.query("not picked") for plan in plans)


def compared(prediction: pd.DataFrame, seen: pd.DataFrame) -> pd.DataFrame:
    """Add whether the two differ by no more than their 95% intervals, in quadrature, allow."""
    cells = prediction.merge(seen, on=CELL)
    gap = cells["power"] - cells["rate"]
    down = np.hypot(cells["power"] - cells["power_low"], cells["rate_high"] - cells["rate"])
    up = np.hypot(cells["power_high"] - cells["power"], cells["rate"] - cells["rate_low"])
    return cells.assign(gap=gap, agrees=(gap <= down) & (-gap <= up))


def _summary(name: str, cells: pd.DataFrame) -> str:
    return (
        f"{name}: {cells['agrees'].sum()} of {len(cells)} cells agree; predicted less observed "
        f"{cells['gap'].mean():.3f}, absolute {cells['gap'].abs().mean():.3f}, at worst "
        f"{cells['gap'].abs().max():.3f}; observed {cells['rate'].min():.3f} to {cells['rate'].max():.3f}"
    )


def checks(study, sampled, pools: dict, seed: int, out: Path) -> Iterator[tuple[str, bool | None]]:
    """The claims, given the networks. Every cell is written to ``power-cells.csv``."""
    seen, changed = observed(pools, seed), {"condition": "changed"}
    own = pd.concat(predicted(pool, "changed", "normal", SCORES, [trials]) for trials, pool in pools.items())
    normal = dict.fromkeys(CONDITIONS["changed"], 1.0)
    found = {
        "study": predicted(study, "changed", "normal", MEASURES).assign(**changed),
        "emulator": predicted(sampled, CONDITIONS["changed"], normal, SCORES).assign(**changed),
        "null": predicted(study, "sham", "normal", MEASURES).assign(condition="sham"),
        "pool itself": own.assign(**changed),
    }
    found = {name: compared(prediction, seen) for name, prediction in found.items()}
    pd.concat(found, names=["source"]).reset_index("source").to_csv(out / "power-cells.csv", index=False)
    for name in ("study", "emulator"):
        yield _summary(name, found[name]), found[name]["agrees"].mean() >= AGREEING
    yield _summary("pool itself", found["pool itself"]), found["pool itself"]["gap"].abs().mean() <= FORMULA
    yield _summary("null", found["null"]), None
    rate = found["null"]["rate"].mean()
    yield f"with no effect, {rate:.3f} of tests are significant", 0.04 <= rate <= 0.06
    sham = crosslevel.plan(study, "sham", "normal", jobs=1, progress=False)
    yield (
        f"none of the sham's {len(sham.effect_sizes)} effects is clear",
        not sham.effect_sizes["clear"].any(),
    )


def planning(out: Path, seed: int) -> Iterator[tuple[str, bool | None]]:
    """Predicted power against the rate in a fresh pool."""
    longest, model = TRIALS[0], {"models": ["q-learning"], "recovery_groups": 8}
    study = _link(out, "study", seed, STUDY, longest, conditions=_conditions(*CONDITIONS), **model)
    pools = {
        trials: _link(
            out, f"pool-{trials}", seed + place, POOL, trials, conditions=_conditions("normal", "changed")
        )
        for place, trials in enumerate(TRIALS, 1)
    }
    factors = [{"name": "dopamine", "range": [0.7, 1.2]}, {"name": "plasticity", "range": [0.1, 1.3]}]
    sampled = _link(out, "sampled", seed, 4, longest, design="sampled", points=32, factors=factors)
    yield from checks(study, sampled, pools, seed, out)
