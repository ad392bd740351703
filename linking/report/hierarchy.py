"""What the report of a hierarchical fit adds: convergence, leave-one-out, and the populations."""

from functools import partial
from typing import Any

from crosslevel.abstractions.design import label
from crosslevel.linking.report.page import Block, Figures, Finding, Picture, Table, Text
from crosslevel.linking.report.words import fixed, interval, listed


def findings(result: Any) -> list[Finding]:
    """Return whether each model has converged, failures first, and then which predicts best."""
    if not hasattr(result, "convergence"):
        return []
    found = [Finding(text, "not converged", "bad") for text in result.warnings]
    if len(good := result.convergence.query("converged")):
        text = (
            f"{listed(good['model'])} converged: R-hat at most {good['r_hat'].max():.3f} and at least "
            f"{good[['ess_bulk', 'ess_tail']].min(axis=None):,.0f} effective draws at the group level."
        )
        found.append(Finding(text, "converged", "good"))
    best, *others = result.comparison.itertuples()
    text = f"{best.model} reaches a pseudo-R² of {fixed(best.pseudo_r2, 3)}, where 0 is chance."
    if others:
        gap, error = others[0].delta_elpd, others[0].delta_elpd_se
        text += (
            f" It predicts left-out trials best, by {fixed(gap, 1)} (standard error {fixed(error, 1)}) over "
        )
        text += others[0].model + (
            "." if gap > 2 * error else ", which is too little to choose between them."
        )
    return [*found, Finding(text, "fit")]


def models(result: Any) -> Table:
    """Return the comparison of models by leave-one-out."""
    rows = [
        {"Model": row.model + " (not converged)" * (not row.converged), "ELPD": fixed(row.elpd_loo, 1)}
        | {"Behind the best": fixed(row.delta_elpd, 1), "Standard error": fixed(row.delta_elpd_se, 1)}
        | {"Effective parameters": fixed(row.p_loo, 1), "Pseudo-R²": fixed(row.pseudo_r2, 3)}
        for row in result.comparison.itertuples()
    ]
    return Table(
        "The models, best first by the expected log density of a left-out trial (ELPD)", rows, key=True
    )


def sections(result: Any) -> dict[str, list[Block]]:
    """Return the sections on the populations and on the sampler."""
    if not hasattr(result, "convergence"):
        return {}
    table = result.population
    slope = table["statistic"].str.startswith("slope")
    slopes = [
        {"Model": row.model, "Parameter": label(row.parameter, row.term)}
        | {"Covariate": row.statistic.removeprefix("slope on ")}
        | {"Slope (95% interval)": interval(row.estimate, row.low, row.high)}
        | {"P(above 0)": fixed(row.probability, 3)}
        for row in table[slope].itertuples()
    ]
    spreads = [
        {"Model": row.model, "Parameter": label(row.parameter, row.term), "Statistic": row.statistic}
        | {"Condition": str(row.condition) if row.statistic == "spread" else "between them"}
        | {"Estimate (95% interval)": interval(row.estimate, row.low, row.high)}
        for row in table[~slope].itertuples()
    ]
    runs = [
        {
            "Model": row.model,
            "Converged": "yes" if row.converged else "NO",
            "Draws": f"{row.chains} × {row.draws:,}",
        }
        | {"R-hat": fixed(row.r_hat, 3), "R-hat, subjects": fixed(row.subject_r_hat, 3)}
        | {"Bulk ESS": fixed(row.ess_bulk, 0), "Tail ESS": fixed(row.ess_tail, 0)}
        | {"Divergences": f"{row.divergences:,}"}
        for row in result.convergence.itertuples()
    ]
    doubtful = list(result.convergence.query("not converged")["model"]) or [
        result.comparison["model"].iloc[0]
    ]
    chains = [
        Figures(
            f"The chains of {name}, a colour each, where R-hat is highest. They should overlap.",
            [Picture(partial(result.plot_chains, name), f"The chains of {name}", dense=True, apart=True)],
        )
        for name in doubtful
    ]
    scale = (
        "Slopes and spreads are on each parameter’s unbounded scale: a logit, a logarithm or its own unit."
    )
    people: list[Block] = [
        Text(scale),
        Table("How the covariates move each parameter", slopes, key=True),
        Table("Standard deviations between subjects, and correlations within them", spreads, folded=True),
    ]
    return ({"Populations": people} if len(table) else {}) | {
        "Sampler": [
            Table("The worst R-hat and effective sample size (ESS) of each model", runs, key=True),
            *chains,
        ]
    }
