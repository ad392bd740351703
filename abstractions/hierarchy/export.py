"""A hierarchical posterior as ArviZ's data tree."""

from typing import Any

import numpy as np

from crosslevel.abstractions.design import label
from crosslevel.abstractions.hierarchy import tables
from crosslevel.abstractions.hierarchy.posterior import Posterior


def to_arviz(posterior: Posterior, log_likelihood: bool) -> Any:
    """Return the draws, the sampler's statistics and, if asked for, each trial's log-likelihood."""
    from arviz_base import from_dict

    likelihood, conditions = posterior.estimator.likelihood, list(map(str, posterior.population.conditions))
    who = likelihood.units[["subject", "condition"]].astype(str)
    units = who["subject"] + ", " + who["condition"] if len(conditions) > 1 else who["subject"]
    groups, subjects = (posterior.quantities(z) for z in (posterior.hyper.mean, posterior.draws.z))
    found, dims = dict[str, np.ndarray](), {"response": ["row"]}
    for i, row in enumerate(likelihood.design.quantities().itertuples()):
        name = label(str(row.parameter), str(row.term))
        found[name], dims[name] = groups[..., i], ["condition"]
        if not row.shared:
            found[f"subject {name}"], dims[f"subject {name}"] = subjects[..., i], ["subject"]
    labels, values = tables.population_draws(posterior)
    for (parameter, term, statistic), rows in labels.groupby(["parameter", "term", "statistic"], sort=False):
        name = f"{label(str(parameter), str(term))} {statistic}"
        each = rows["condition"].notna().all()
        found[name], dims[name] = (
            values[..., rows.index if each else rows.index[0]],
            ["condition"] * int(each),
        )
    plain = {name: name.replace("/", "|") for name in [*found, *dims]}  # a slash would be a path in the tree
    found, dims = {plain[k]: v for k, v in found.items()}, {plain[k]: v for k, v in dims.items()}
    data = {"posterior": found, "sample_stats": posterior.draws.stats}
    coords: Any = {"condition": conditions, "subject": list(units), "row": likelihood.counted()}
    if log_likelihood:
        everyone = np.arange(len(units))
        data["log_likelihood"] = {
            "response": np.stack([likelihood.pointwise(everyone, chain) for chain in posterior.draws.z])
        }
    return from_dict(data, coords=coords, dims=dims)
