"""The few combinations of a subject's measures that change most with the circuit's settings."""

import numpy as np
from scipy import linalg
from sklearn.preprocessing import PolynomialFeatures, PowerTransformer, StandardScaler

from crosslevel.core.seeds import stream

RIDGE = 0.05
"""The share of each measure's noise that is added to it, since many measures are nearly sums of others."""
CURVED = 0.5
"""The weight of curvature and interactions against that of slopes. There are more of them to fit noise."""
SHUFFLES = 100


class Variates:
    """Canonical variates: each has a noise variance of about 1, and noise that the others do not share.

    Measures are first made symmetric by Yeo and Johnson's transform. A variate is kept if it follows the
    settings more closely than any does in `SHUFFLES` shuffles of them, so there may be none. There are no
    more than factors: further ones mostly restate the others' noise, and make intervals too narrow.

    Parameters
    ----------
    values : ndarray, shape (networks, measures)
    x : ndarray, shape (networks, factors)
        Each network's settings, in the unit cube.

    Attributes
    ----------
    optimism : float
        The factor by which noise variance is larger in new subjects than in those which chose the weights.
    shrinkage : ndarray
        The share of each variate's signal that new subjects show. The rest is noise that the weights fitted.
    """

    def __init__(self, values: np.ndarray, x: np.ndarray) -> None:
        self._ends = values.min(axis=0), values.max(axis=0)
        self._scaler = StandardScaler().fit(values)
        self._power = PowerTransformer().fit(self._scaler.transform(values))
        y, count = self._symmetric(values), len(values)
        terms = PolynomialFeatures(2).fit_transform(x - 0.5)
        bases = linalg.orth(terms[:, : 1 + x.shape[1]]), linalg.orth(terms)
        rng = stream(0, "variates")
        chance = max(_roots(rng.permutation(y), *bases)[0][-1] for _ in range(SHUFFLES))
        roots, weights = _roots(y, *bases)
        kept = np.flatnonzero(roots > chance)[::-1][: x.shape[1]]
        self._weights = weights[:, kept]
        self.shrinkage = (1 - values.shape[1] / count / roots[kept]).clip(min=0)
        self.optimism = (1 + values.shape[1] / count) ** 2

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the variates of rows of measures."""
        return self._symmetric(values) @ self._weights

    def _symmetric(self, values: np.ndarray) -> np.ndarray:
        # The transform is wild beyond the networks' range, and one such measure must not decide the answer.
        return self._power.transform(self._scaler.transform(np.clip(values, *self._ends)))


def _roots(y: np.ndarray, plane: np.ndarray, curved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising ratios of signal to noise, and the weights of the measures that reach each."""
    linear, explained = ((part := basis.T @ y).T @ part for basis in (plane, curved))
    noise = (y.T @ y - explained) / (len(y) - curved.shape[1])
    noise += RIDGE * np.diag(np.diag(noise)) + 1e-6 * np.eye(len(noise))
    return linalg.eigh((linear + CURVED * (explained - linear)) / len(y), noise)
