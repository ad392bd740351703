"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

_ROUNDS, _NODES = 10_000, 400


def model_frequencies(evidence: np.ndarray) -> pd.DataFrame:
    """Estimate how common each model is, if every person follows one of them.

    Parameters
    ----------
    evidence : ndarray, shape (people, models)
        Log evidences.

    Returns
    -------
    DataFrame
        For each model: its expected ``frequency`` with a 95% interval, ``low`` to ``high``; ``exceedance``,
        the probability that it is the commonest; ``omnibus_risk``, the probability that all are equally
        common; and ``protected_exceedance``, which allows for that.
    """
    evidence, k = evidence - evidence.max(axis=1, keepdims=True), evidence.shape[1]
    counts = np.ones(k)
    for _ in range(_ROUNDS):
        shares = special.softmax(evidence + special.digamma(counts), axis=1)
        before, counts = counts, 1 + shares.sum(axis=0)
        if np.abs(counts - before).max() < 1e-9:
            break
    total = counts.sum()
    logs = special.digamma(counts) - special.digamma(total)
    differing = (shares * (evidence + logs) + special.entr(shares)).sum() + special.gammaln(k)
    differing += (special.gammaln(counts) - (counts - 1) * logs).sum() - special.gammaln(total)
    risk = special.expit((special.logsumexp(evidence, axis=1) - np.log(k)).sum() - differing)
    exceedance = _exceedance(counts)
    return pd.DataFrame(
        {
            "frequency": counts / total,
            "low": special.betaincinv(counts, total - counts, 0.025),
            "high": special.betaincinv(counts, total - counts, 0.975),
            "exceedance": exceedance,
            "protected_exceedance": (1 - risk) * exceedance + risk / k,
            "omnibus_risk": risk,
        }
    )


def _exceedance(counts: np.ndarray) -> np.ndarray:
    """Return the chance that each share of a Dirichlet is largest: that of independent gamma variables."""
    nodes, weights = special.roots_sh_legendre(_NODES)
    below = special.gammainc(counts[:, None, None], special.gammaincinv(counts[:, None], nodes))
    below[np.diag_indices(len(counts))] = 1
    found = below.prod(axis=0) @ weights
    return found / found.sum()


def selection(fit: FitResult) -> dict[str, pd.DataFrame]:
    """Return the frequencies of the models in each condition, from the best evidence that the fit has."""
    fits = fit.fits[fit.fits["n_trials"] > 0].assign(bic=-fit.fits["bic"] / 2)
    name = next(name for name in ("log_evidence", "elpd_loo", "bic") if name in fits)
    tables = []
    for condition, rows in fits.groupby("condition", sort=False):
        evidence = rows.pivot(index="subject", columns="model", values=name)[rows["model"].unique()].dropna()
        labels = {"condition": condition, "model": evidence.columns, "n_subjects": len(evidence)}
        found = pd.DataFrame(labels).join(model_frequencies(evidence.to_numpy()))
        tables.append(found.assign(evidence=name))
    return {"selection": pd.concat(tables, ignore_index=True)}
