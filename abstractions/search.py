"""The methods of fitting, and their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import ep_abc_fit, stepped
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.estimation import Estimator, Groups, starting_points
from crosslevel.abstractions.hierarchy import posterior
from crosslevel.abstractions.hierarchy.population import Population
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import check_names, listed
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.tasks import Task

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

_METHOD = Parameter("method", "map", choices=("map", "ml", posterior.METHOD, ep_abc_fit.METHOD))
_STARTS = Parameter("starts", 5, 1, 200)


@dataclass(frozen=True)
class Search:
    """How models are fitted: the method, its settings, the number of starting points and the seed."""

    method: str
    starts: int | None
    seed: int
    abc: Mapping[str, Any] | None = None
    sampler: Mapping[str, Any] | None = None
    covariates: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        method: str,
        starts: int | None,
        seed: int,
        abc: Mapping[str, Any] | None = None,
        sampler: Mapping[str, Any] | None = None,
        covariates: str | Sequence[str] | None = None,
    ) -> Search:
        """Return the checked settings. Without `starts`, each model has its own number."""
        stream(seed)  # refuses a bad seed
        starts = None if starts is None else _STARTS.check(starts)
        method = _METHOD.check(str(method).lower())
        abc, covariates = ep_abc_fit.checked(method, abc, starts), listed(covariates)
        return cls(method, starts, seed, abc, posterior.checked(method, sampler, covariates), covariates)

    def record(self) -> dict[str, Any]:
        """Return the settings for ``run.json``, with those of a hierarchical fit only if it is one."""
        unused = () if self.sampler else ("sampler", "covariates")
        return {name: value for name, value in asdict(self).items() if name not in unused}

    @property
    def result(self) -> type[FitResult]:
        """The kind of result that the method gives."""
        from crosslevel.abstractions.hierarchy.results import HierarchicalResult
        from crosslevel.abstractions.results import FitResult

        return HierarchicalResult if self.sampler else FitResult

    def check(self, designs: Sequence[Design]) -> None:
        """Refuse, before any is fitted, models that cannot be compared or that the method cannot fit."""
        if len(kinds := {design.model.timed: design.model.name for design in designs}) > 1:
            raise InputError(
                f"{kinds[True]} explains response times and {kinds[False]} does not, so their likelihoods "
                "cannot be compared. Fit them in separate runs."
            )
        for design in designs:
            ep_abc_fit.check(design, self.method)
            if self.sampler:
                posterior.check(design)
        named = [text.rpartition("=")[0] for text in self.covariates]
        check_names([design.model for design in designs], filter(None, named))

    def solve(
        self, design: Design, task: Task, trials: pd.DataFrame, jobs: int, progress: bool = False
    ) -> Solution:
        """Fit one model to trials that have been checked."""
        return self.fit(Likelihood(design, task, trials, jobs), progress)

    def fit(self, likelihood: Likelihood, progress: bool = False) -> Solution:
        """Fit the model of a likelihood to the trials that count in it."""
        units, model = likelihood.units, likelihood.design.model.name
        if not likelihood.n_responses:
            raise InputError(
                f"No trial has a response for {model} to fit. Check the columns and their codes."
            )
        groups = list(units.groupby("condition", sort=False).indices.values())
        if self.abc:
            return ep_abc_fit.solve(likelihood, groups, self.seed, **self.abc)
        if not self.sampler:
            return self._optimise(likelihood, groups)
        population = Population(likelihood.design, likelihood.trials, self.covariates)
        posterior.check_size(population, self.sampler)
        own = self._optimise(likelihood, groups)
        return posterior.solve(own, population, self.seed, progress, **self.sampler)

    def _optimise(self, likelihood: Likelihood, groups: Groups) -> Solution:
        design, units, model = likelihood.design, likelihood.units, likelihood.design.model.name
        pooled = design.n_shared == len(design.free)
        # A pooled likelihood has fewer local optima.
        count = self.starts or (-(-design.model.starts // 2) if pooled else design.model.starts)
        # One subject's second optimum often lies far out, such as a tiny learning rate with a large beta.
        spread = 1.0 if pooled else 2.0
        starts = starting_points(count, len(design.free), spread, stream(self.seed, "starts"))
        find = stepped.find if stepped.terms(design) else Solution.find
        solution = find(Estimator(likelihood, float(self.method != "ml")), groups, starts)
        if len(failed := units[~np.isfinite(solution.cost)]):
            raise InputError(
                f"The likelihood of {model} is not finite for subject {failed['subject'].iloc[0]} from any "
                "start. Check the fixed values"
                + ", such as a non_decision above the fastest response," * design.model.timed
                + " and, in your own model, divisions and logarithms."
            )
        return solution
