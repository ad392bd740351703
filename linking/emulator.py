"""Gaussian processes that predict a study's quantities at settings which it did not simulate.

Each quantity has its own, fitted to the design points' means. The subjects within a point measure the noise.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.linking.behaviour import score_samples
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import QUANTITY, half_width

FOLDS = 5
MIN_POINTS = 3
_QUIETEST = 0.01
"""The smallest variance between subjects anywhere, as a share of its average."""
_BATCH = 5_000
_Z = float(half_width(1.0, np.inf))


class Surface:
    """One quantity over the unit cube: a plane, plus a smooth departure from it, plus what neither explains.

    Parameters
    ----------
    x : ndarray
        A row for each design point, as from `Space.encode`.
    mean, variance, count : ndarray
        Of each point's subjects. The variance is NaN where there is only one.
    kernel : ndarray, optional
        The `kernel` of an earlier fit. Otherwise it maximises the marginal likelihood.

    Attributes
    ----------
    regressor : sklearn.gaussian_process.GaussianProcessRegressor
        Fitted to ``(mean - centre) / scale`` at ``x - 0.5``.
    kernel : ndarray
        The logarithms of its hyperparameters.
    """

    def __init__(
        self,
        x: np.ndarray,
        mean: np.ndarray,
        variance: np.ndarray,
        count: np.ndarray,
        kernel: np.ndarray | None = None,
    ) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.linear_model import TweedieRegressor

        self.x, self.mean, self.variance, self.count = x, mean, variance, count
        self.centre, self.scale = float(mean.mean()), float(mean.std())
        replicated, unit = np.isfinite(variance) & (count > 1), self.scale or 1.0
        weights = count[replicated] - 1
        self._pooled = float(np.average(variance[replicated], weights=weights)) if replicated.any() else 0.0
        prior = _prior(x.shape[1])
        with one_thread(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a factor with no effect ends at a bound
            if self._pooled:
                # A log link keeps the variance positive, and this family allows points where it is zero.
                self._noise = TweedieRegressor(power=1.5, link="log", alpha=0.5 / weights.sum())
                self._noise.fit(_bowl(x[replicated]), variance[replicated] / self._pooled, weights)
            self.regressor = GaussianProcessRegressor(
                prior if kernel is None else prior.clone_with_theta(kernel),
                alpha=self.spread(x) ** 2 / count / unit**2 + 1e-8,
                optimizer=_maximise if kernel is None else None,
            ).fit(x - 0.5, (mean - self.centre) / unit)
        self.kernel = self.regressor.kernel_.theta

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean over subjects at each row of `x`, and its standard error."""
        parts = np.array_split(x - 0.5, -(-len(x) // _BATCH))
        with one_thread():
            mean, se = np.hstack([self.regressor.predict(part, return_std=True) for part in parts])
        return self.centre + self.scale * mean, self.scale * se

    def predict_mean(self, x: np.ndarray) -> np.ndarray:
        """Return the mean of `predict` alone, which costs far less than its error."""
        return self.centre + self.scale * self.regressor.predict(x - 0.5)

    def difference_error(self, ends: np.ndarray) -> float:
        """Return the standard error of the difference between the means at the two rows of `ends`."""
        sides = np.array([1.0, -1.0])
        with one_thread():
            covariance = self.scale**2 * self.regressor.predict(ends - 0.5, return_cov=True)[1]
            # A process that finds no trend takes itself to be sure of that. It cannot be surer than a plane.
            plane, step = np.column_stack([np.ones(len(self.x)), self.x]), np.append(0, sides @ ends)
            weighted = plane * (np.sqrt(self.count) / self.spread(self.x))[:, None]
            least = step @ np.linalg.pinv(weighted.T @ weighted) @ step
        return float(np.sqrt(max(sides @ covariance @ sides, least)))

    def spread(self, x: np.ndarray) -> np.ndarray:
        """Return the standard deviation between subjects at each row of `x`."""
        if not self._pooled:
            return np.zeros(len(x))
        return np.sqrt(self._pooled * np.maximum(self._noise.predict(_bowl(x)), _QUIETEST))

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` at each design point from all the others, with the hyperparameters kept."""
        from scipy.linalg import cho_solve

        fitted = self.regressor
        with one_thread():
            precision = np.diag(cho_solve((fitted.L_, True), np.eye(len(self.x))))
        se = np.sqrt(np.maximum(1 / precision - fitted.alpha, 0))
        return self.mean - self.scale * fitted.alpha_ / precision, self.scale * se

    def held_out(self) -> np.ndarray:
        """Return rows of the mean, its standard error and the `spread` at each design point.

        Each comes from a fit, hyperparameters and noise included, that never saw that point's fold.
        """
        from sklearn.model_selection import KFold

        found = np.empty((3, len(self.x)))
        for seen, unseen in KFold(min(FOLDS, len(self.x)), shuffle=True, random_state=0).split(self.x):
            rest = Surface(self.x[seen], self.mean[seen], self.variance[seen], self.count[seen])
            found[:, unseen] = *rest.predict(self.x[unseen]), rest.spread(self.x[unseen])
        return found


@dataclass(frozen=True, eq=False)
class Emulator:
    """A `Surface` for each of several quantities, fitted when it is first needed.

    Attributes
    ----------
    space : Space
    means, variances, counts : DataFrame
        Over subjects, with a row for each condition and a column for each quantity.
    kernels : mapping, optional
        Each quantity's `Surface.kernel` from an earlier fit.
    """

    space: Space
    means: pd.DataFrame
    variances: pd.DataFrame
    counts: pd.DataFrame
    kernels: Mapping[Any, np.ndarray] | None = None

    @classmethod
    def of_subjects(cls, space: Space, values: pd.DataFrame) -> Self:
        """Emulate the columns of `values`, whose rows are subjects, with ``condition`` in the index."""
        points = values.groupby(level="condition", sort=False)
        return cls(space, points.mean(), points.var(), points.count())

    @classmethod
    def of_estimates(cls, space: Space, estimates: pd.DataFrame, kernels: pd.DataFrame | None = None) -> Self:
        """Emulate a study's ``estimates``, named by `QUANTITY`, with any table of saved ``kernels``."""
        known = estimates.dropna(subset="estimate").set_index(["condition", *QUANTITY])
        known = known[known.groupby(QUANTITY)["estimate"].transform("size") >= MIN_POINTS]
        order = known.index.droplevel("condition").unique()
        parts = (known["estimate"], known["se"] ** 2 * known["n_subjects"], known["n_subjects"])
        saved = {} if kernels is None else dict(list(kernels.groupby(QUANTITY)["value"]))
        means, variances, counts = (part.unstack(QUANTITY).reindex(columns=order) for part in parts)
        return cls(space, means, variances, counts, {key: np.log(v.to_numpy()) for key, v in saved.items()})

    @property
    def quantities(self) -> pd.Index:
        """What is emulated."""
        return self.means.columns

    def surface(self, quantity: Any) -> Surface:
        """Return the fit to one of `quantities`."""
        if quantity not in self._fitted:
            points = self._points(quantity)
            if len(points) < MIN_POINTS:
                raise InputError(f"{quantity} is known at {len(points)} design points, too few to emulate.")
            parts = (
                t.loc[points, quantity].to_numpy(float) for t in (self.means, self.variances, self.counts)
            )
            x = self.space.encode(self.space.points.loc[points])
            self._fitted[quantity] = Surface(x, *parts, (self.kernels or {}).get(quantity))  # type: ignore[call-arg]
        return self._fitted[quantity]

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean, its standard error, and the standard deviation between subjects.

        Each has a row for each row of `x`, a point of the unit cube, and a column for each quantity.
        """
        surfaces = map(self.surface, self.quantities)
        mean, se, spread = np.stack([(*s.predict(x), s.spread(x)) for s in surfaces], axis=-1)
        return mean, se, spread

    def residuals(self, values: pd.DataFrame) -> pd.DataFrame:
        """Return subjects' distances from their point's `Surface.left_out` mean, over its `Surface.spread`.

        `values` is as for `of_subjects`. The columns' correlations are those of the noise.
        """
        conditions, found = values.index.get_level_values("condition"), values[self.quantities].copy()
        for quantity in self.quantities:
            surface = self.surface(quantity)
            known = pd.DataFrame({"mean": surface.left_out()[0], "spread": surface.spread(surface.x)})
            mean, spread = known.set_axis(self._points(quantity)).reindex(conditions).to_numpy().T
            found[quantity] = (found[quantity] - mean) / np.where(spread > 0, spread, np.nan)
        return found

    def held_out(self, quantity: Any) -> pd.DataFrame:
        """Return each point's ``observed`` mean with its ``se``, and what a fit without it ``predicted``.

        ``low`` and ``high`` bound where that fit expects the observed mean, 95% of the time.
        """
        surface = self.surface(quantity)
        mean, se, spread = surface.held_out()
        reach = _Z * np.sqrt(se**2 + spread**2 / surface.count)
        observed = {"observed": surface.mean, "se": np.sqrt(surface.variance / surface.count)}
        predicted = {"predicted": mean, "low": mean - reach, "high": mean + reach}
        return pd.DataFrame({"condition": self._points(quantity)} | observed | predicted)

    @cached_property
    def _fitted(self) -> dict[Any, Surface]:
        return {}

    def _points(self, quantity: Any) -> pd.Index:
        return self.space.points.index.intersection(self.means[quantity].dropna().index, sort=False)


def skill(held_out: pd.DataFrame) -> dict[str, float]:
    """Return how well one quantity's `Emulator.held_out` predictions do.

    Returns
    -------
    dict
        ``r2``; ``ceiling``, the R² that the true means would reach, since the observed ones are noisy;
        ``rmse``; ``coverage`` of the 95% intervals; and ``n_points``. A constant has no R² and no ceiling.
    """
    observed, errors = held_out["observed"], (held_out["observed"] - held_out["predicted"]) ** 2
    total = observed.var() if observed.nunique() > 1 else np.nan
    return {
        "r2": 1 - errors.mean() / total,
        "ceiling": float(np.maximum(1 - (held_out["se"] ** 2).mean() / total, 0)),
        "rmse": np.sqrt(errors.mean()),
        "coverage": observed.between(held_out["low"], held_out["high"]).mean(),
        "n_points": len(observed),
    }


def subject_values(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a study's scores and unpooled parameters, with a row for each healthy subject.

    Rows are indexed by ``condition`` and ``subject``, and columns by `QUANTITY`.
    """
    parts = [score_samples(tables["scores"])]
    if len(parameters := tables.get("parameters", ())):
        own = parameters[parameters["subject"].fillna("") != ""]  # type: ignore[call-overload]
        parts.append(own.rename(columns={"estimate": "value"}))
    values = pd.concat(parts).set_index(["condition", "subject", *QUANTITY])["value"].astype(float)
    rows, columns = (values.index.droplevel(level).unique() for level in (QUANTITY, ["condition", "subject"]))
    return values.unstack(QUANTITY).reindex(index=rows, columns=columns)


def hyperparameters(factors: list[str]) -> list[str]:
    """Return the names of the entries of `Surface.kernel`."""
    return ["plane", "departure", *(f"length of {name}" for name in factors), "unexplained"]


def one_thread() -> Any:
    """Keep linear algebra to one thread: faster at this size, and the same digits on any number of cores."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    import sklearn.gaussian_process  # noqa: F401  (only libraries that are loaded are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _prior(factors: int) -> Any:
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel

    plane = ConstantKernel(1.0, (1e-4, 1e3)) * DotProduct(0.5, "fixed")
    # Shorter lengths, in ranges, would let a few noisy points pass for structure.
    departure = ConstantKernel(0.5, (1e-4, 1e3)) * RBF(np.ones(factors), (0.15, 30.0))
    return plane + departure + WhiteKernel(0.01, (1e-6, 10.0))


def _maximise(objective: Any, start: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """Search for the hyperparameters, and stop once a step gains too little to change a prediction."""
    from scipy.optimize import minimize

    found = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-4})
    return found.x, found.fun


def _bowl(x: np.ndarray) -> np.ndarray:
    return np.hstack([x - 0.5, (x - 0.5) ** 2])
