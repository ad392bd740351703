"""What a hierarchical fit returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import QUANTITY, label
from crosslevel.abstractions.hierarchy import tables
from crosslevel.abstractions.hierarchy.loo import UNRELIABLE
from crosslevel.abstractions.hierarchy.posterior import Posterior
from crosslevel.abstractions.results import FitResult
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW = 5
"""Subjects of a condition below which its spread rests mostly on the prior."""


class HierarchicalResult(FitResult):
    """Models fitted by hierarchical Bayes. Estimates are posterior medians, with central 95% intervals.

    Beyond those of a `FitResult`, ``parameters`` has a row with no ``subject`` for each group value, and
    ``fits`` has ``elpd_loo``, ``p_loo`` and ``n_unreliable``. A ``probability`` is that of being above zero.

    Attributes
    ----------
    warnings : list of str
        A sentence for each model that has not converged, with advice. They come first in `notes`.
    """

    saved = (*FitResult.saved, "population", "convergence", "diagnostics", "posterior")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._groups = self._each(tables.group)
        own = self._groups[~self._groups["shared"]].assign(subject=None)[self.parameters.columns]
        self.parameters = pd.concat([self.parameters, own], ignore_index=True)
        self.warnings = [f"{name}: {text}" for name, p in self._posteriors.items() for text in p.failures()]
        self.notes = self.warnings + self.notes

    @cached_property
    def group(self) -> pd.DataFrame:
        """Each quantity for the median subject of each condition, and the population's ``mean``."""
        return self._groups.drop(columns="shared")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each condition's group values less the first's, with the ``probability`` that they are higher."""
        return self.contrasts()

    @cached_property
    def population(self) -> pd.DataFrame:
        """By ``statistic``: spreads between subjects, correlations between conditions, covariates' slopes."""
        return self._each(tables.population)

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """For each model: whether it converged, the worst R-hat and effective draws, and the divergences."""
        return pd.DataFrame({"model": name} | p.convergence.row() for name, p in self._posteriors.items())

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat and the effective draws of every number that was sampled."""
        return self._each(tables.diagnostics)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Every ``chain``'s every ``draw`` of the group values."""
        return self._each(tables.draws)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each model's totals, best by leave-one-out first, with its distance behind and that one's error."""
        return tables.comparison(self.fits, self._posteriors)

    @property
    def summary(self) -> pd.DataFrame:
        """The group values, with their intervals."""
        columns = [*QUANTITY, "condition", "estimate", "low", "high"]
        return self.group[columns].assign(range="95% interval")

    def shown(self) -> dict[str, pd.DataFrame]:
        models = self.comparison[["model", "elpd_loo", "p_loo", "delta_elpd", "delta_elpd_se", "pseudo_r2"]]
        slopes = self.population[self.population["statistic"].str.startswith("slope")]
        found = {"Convergence": self.convergence, "Models": models, "Groups": self.group}
        found |= {"Differences": self.differences, "Covariates": slopes}
        return {title: table for title, table in found.items() if len(table)}

    def contrasts(self, reference: str | None = None) -> pd.DataFrame:
        """Return each condition's group values less those of `reference`, by default the first condition."""
        names = [str(name) for name in self.trials["condition"].unique()]
        if reference is not None and str(reference) not in names:
            raise unknown("reference condition", str(reference), names)
        place = 0 if reference is None else names.index(str(reference))
        return self._each(lambda posterior: tables.differences(posterior, place))

    def contrast(self, first: str, second: str, model: str | None = None) -> pd.DataFrame:
        """Return one group value less another, in each condition.

        Parameters
        ----------
        first, second : str
            Such as ``"drift[pair_type=win-lose]"`` and ``"drift[pair_type=win-win]"``.
        model : str, optional
            By default the best.

        Returns
        -------
        DataFrame
            ``condition, difference, low, high, probability``.
        """
        posterior = self._posteriors[self._one(model)]
        labels, draws = tables.group_draws(posterior)
        keys = np.array([label(*key) for key in zip(labels["parameter"], labels["term"], strict=True)])
        for key in {first, second}.difference(keys):
            raise unknown("quantity", key, dict.fromkeys(keys.tolist()))
        found = tables.summarise(draws[..., keys == first] - draws[..., keys == second], "difference")
        return pd.DataFrame({"condition": posterior.population.conditions} | found)

    def draws(self, n: int = 200, seed: int = 0, exact: bool = False) -> pd.DataFrame:
        """Refuse: there is no need for a bootstrap."""
        raise InputError("A hierarchical fit needs no bootstrap. Its draws are in posterior and to_arviz().")

    def to_arviz(self, model: str | None = None, log_likelihood: bool = False) -> Any:
        """Return a model's draws as ArviZ's ``xarray.DataTree``.

        Parameters
        ----------
        model : str, optional
            By default the best.
        log_likelihood : bool
            Include that of every trial at every draw, by ``row`` of `trials`. It takes 8 bytes for each.
        """
        from crosslevel.abstractions.hierarchy.export import to_arviz

        return to_arviz(self._posteriors[self._one(model)], log_likelihood)

    def plot_chains(self, model: str | None = None) -> Figure:
        """Draw each chain's course through the twelve group values with the highest R-hat."""
        from crosslevel.abstractions.hierarchy.plots import plot_chains

        draws, table = (t[t["model"] == self._one(model)] for t in (self.posterior, self.diagnostics))
        return plot_chains(draws, table[table["statistic"] == "mean"].sort_values("r_hat", ascending=False))

    @property
    def _posteriors(self) -> dict[str, Posterior]:
        return {name: s for name, s in self._chosen(None).items() if isinstance(s, Posterior)}

    def _each(self, table: Callable[[Posterior], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(map(table, self._posteriors.values()), ignore_index=True)

    def _doubts(self, name: str) -> list[str]:
        posterior = self._posteriors[name]
        notes = posterior.advice() if posterior.convergence.converged else []
        units, loo = posterior.estimator.likelihood.units, posterior.loo
        if (count := loo["n_unreliable"].sum()) > units["n_trials"].sum() / 100:
            notes.append(
                f"Leave-one-out is unreliable for {count:,} trials (Pareto k over {UNRELIABLE}), so it may "
                "flatter this model."
            )
        if poor := ((loo["elpd_loo"] <= units["chance_log_likelihood"]) & (units["n_trials"] > 0)).sum():
            notes.append(f"{poor} of {len(units)} subjects are predicted no better than by chance.")
        if posterior.population.shape.own and (small := _small(posterior.groups, units)):
            notes.append(
                f"Condition {small} has under {FEW} subjects, so its group values rest largely on the prior."
            )
        return [f"{name}: {note}" for note in notes]


def _small(groups: Sequence[np.ndarray], units: pd.DataFrame) -> str:
    return next((str(units["condition"].iloc[group[0]]) for group in groups if len(group) < FEW), "")
