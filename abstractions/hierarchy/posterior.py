"""Fitting a hierarchical model: its settings, the run, and the posterior that it leaves."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import stepped
from crosslevel.abstractions.design import Design, label
from crosslevel.abstractions.hierarchy.diagnostics import DIVERGENT, EFFECTIVE, Convergence, Mixing
from crosslevel.abstractions.hierarchy.loo import leave_one_out
from crosslevel.abstractions.hierarchy.population import Hyper, Population
from crosslevel.abstractions.hierarchy.sampler import DEEPEST, Draws, Sampler
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter, resolve

METHOD = "hierarchical"
SETTINGS = (
    Parameter("chains", 4, 2, 32, "", "number of chains"),
    Parameter("warmup", 300, 100, 20_000, "", "iterations of each chain that tune the sampler"),
    Parameter("draws", 500, 50, 100_000, "", "draws of each chain in a round"),
    Parameter("rounds", 8, 1, 100, "", "the most rounds; it stops once it converges, or plainly will not"),
    Parameter("acceptance", 0.85, 0.6, 0.999, "", "the acceptance rate to tune the step for"),
    Parameter("depth", 8, 3, DEEPEST, "", "a path has at most 2 to this power of steps"),
)
MOST_NUMBERS = 300_000_000
"""The most draws times subjects times free terms, at 8 bytes each."""
MOST_GROUP_NUMBERS = 1000
_SHORTER = 0.6  # of the step, after a round with divergences


@dataclass(frozen=True)
class Posterior(Solution):
    """A hierarchical model's draws. `z` holds each unit's posterior medians.

    Attributes
    ----------
    population : Population
    draws : Draws
    hyper : Hyper
        The group-level draws, after the axes (chains, draws).
    convergence : Convergence
    """

    population: Population
    draws: Draws
    hyper: Hyper
    convergence: Convergence

    @functools.cached_property
    def loo(self) -> dict[str, np.ndarray]:
        """Each unit's ``elpd_loo``, ``p_loo`` and ``n_unreliable``."""
        return leave_one_out(self.estimator.likelihood, self._pooled)

    @property
    def extras(self) -> dict[str, np.ndarray]:
        if not self.n_shared:
            return self.loo
        return {name: np.array([x[group].sum() for group in self.groups]) for name, x in self.loo.items()}

    def failures(self) -> list[str]:
        if self.convergence.converged:
            return []
        return [" ".join(["The sampler has not converged, so do not use its estimates.", *self.advice()])]

    def advice(self) -> list[str]:
        """Return each fault of the run, with its remedy."""
        names = [
            f"the {row.statistic} of {label(row.parameter, row.term)}"
            + f" in {row.condition}" * (pd.notna(row.condition) and len(self.groups) > 1)
            for row in self.numbers().itertuples()
        ]
        return self.convergence.advice(names, list(self.estimator.likelihood.units["subject"].astype(str)))

    def numbers(self) -> pd.DataFrame:
        """Return the ``condition, parameter, term, statistic, place`` of each group-level number."""
        population, free = self.population, self.estimator.likelihood.design.free
        own = range(self.n_shared, len(free))
        rows = [(name, i, "mean") for name in population.conditions for i in range(len(free))]
        rows += [(name, i, "spread") for name in population.conditions for i in own]
        rows += [(None, i, "correlation") for i in own if population.shape.repeats > 1]
        rows += [(None, own[slope.term], f"slope on {slope.covariate}") for slope in population.slopes]
        return pd.DataFrame(
            [(name, free[i].parameter.name, free[i].term, statistic, i) for name, i, statistic in rows],
            columns=["condition", "parameter", "term", "statistic", "place"],
        )

    def sample(self, count: int) -> np.ndarray:
        """Return `count` posterior draws, evenly spaced through the chains."""
        return self._pooled[np.linspace(0, len(self._pooled) - 1, count).round().astype(int)]

    def quantities(self, z: np.ndarray) -> np.ndarray:
        """Return the reported quantities at `z`, along its last axis."""
        design = self.estimator.likelihood.design
        return design.report(design.values(z)[0])

    def quantiles(self, shares: Sequence[float]) -> np.ndarray:
        """Return quantiles of each unit's reported quantities, shape (shares, units, quantities)."""
        parts = np.array_split(self._pooled, -(-len(self.z) // 64), axis=1)
        return np.hstack([np.quantile(self.quantities(z), shares, axis=0) for z in parts])

    def intervals(self) -> np.ndarray:
        return self.quantiles([0.025, 0.975])

    @property
    def _pooled(self) -> np.ndarray:
        return self.draws.z.reshape(-1, *self.z.shape)


def checked(method: str, given: Mapping[str, Any] | None, covariates: Sequence[str]) -> dict[str, Any] | None:
    """Return the sampler's settings if the method is hierarchical, and otherwise refuse any."""
    if method == METHOD:
        return resolve(SETTINGS, given or {}, "the sampler")
    if given or covariates:
        kind = "Covariates" if covariates else "Settings of the sampler"
        raise InputError(f"{kind} are for a hierarchical fit. Add --method {METHOD}, or drop them.")
    return None


def check(design: Design) -> None:
    """Refuse a design that cannot be sampled, with the reason."""
    name = design.model.name
    if not design.free:
        raise InputError(f"Every parameter of {name} is fixed, which leaves nothing to sample.")
    if rough := [design.free[i].key for i in stepped.terms(design)]:
        raise InputError(
            f"The likelihood of {name} jumps with {rough[0]}, and a hierarchical fit needs a smooth one. "
            f"Hold it with --fix {rough[0]}=VALUE, or use --method map."
        )


def check_size(population: Population, settings: Mapping[str, Any]) -> None:
    """Refuse a run that would not fit in memory."""
    shape, draws = population.shape, settings["chains"] * settings["draws"] * settings["rounds"]
    if sum(shape.sizes) > MOST_GROUP_NUMBERS:
        raise InputError(
            f"{shape.conditions:,} conditions need {sum(shape.sizes):,} group-level numbers, and the "
            f"limit is {MOST_GROUP_NUMBERS:,}. Check the column of conditions, or use it as a covariate."
        )
    if (size := draws * len(population.arrays["condition"]) * (shape.shared + shape.own)) > MOST_NUMBERS:
        raise InputError(
            f"Up to {draws:,} draws of every subject's terms make {size:,} numbers, and the limit is "
            f"{MOST_NUMBERS:,}. Lower --sampler draws or rounds, or use --method map."
        )


def solve(own: Solution, population: Population, seed: int, progress: bool, **settings: Any) -> Posterior:
    """Sample, starting from the subjects' `own` MAP fits, until the chains converge or the rounds run out."""
    sampler, shape, depth = (
        Sampler(own, population, settings["chains"], seed, progress),
        population.shape,
        settings["depth"],
    )
    sampler.warm_up(settings["warmup"], settings["acceptance"], depth)
    draws = None
    for left in reversed(range(settings["rounds"])):
        draws = sampler.draw(settings["draws"], depth, draws)
        if left and draws.stats["diverging"].mean() > DIVERGENT:
            sampler.step, draws = sampler.step * _SHORTER, None
            continue
        hyper = population.of_terms(shape.constrain(shape.split(draws.flat), sampler.geometry.scale)[0])
        mixing = Mixing.of(hyper.flat()), Mixing.of(draws.z[..., shape.shared :])
        convergence, done = Convergence(*mixing, draws.stats, depth), draws.z.shape[1] / settings["draws"]
        hopeless = done > 2 and mixing[0].least.min() * (1 + left / done) < EFFECTIVE / 4
        if convergence.mixed or hopeless:
            break
    assert draws is not None
    z = np.median(draws.z, axis=(0, 1))
    cost, gradient = own.estimator.likelihood.cost(np.arange(len(z)), z)
    fields = (z, np.full(len(z), convergence.converged), cost, gradient, sampler.geometry.precision)
    return Posterior(own.estimator, own.groups, *fields, population, draws, hyper, convergence)
