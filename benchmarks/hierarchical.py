"""Compare effective samples a second with HSSM's, on a hierarchical DDM, with each tool's defaults.

Both fit drift, boundary, start and non-decision time for each of 12 simulated subjects with 100 trials; with
more, HSSM can take an hour. Each runs in a fresh process with an empty cache. The time is the processor
time from the trials to the draws, with imports and compilation, and the count is the least bulk effective
sample size of the means and spreads. HSSM needs an older NumPy, so it has an environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

TARGET, SUBJECTS, TRIALS = 5, 12, 100
POPULATION = {"drift": (0.5, 0.3), "boundary": (2.0, 0.2), "start": (0.5, 0.1), "non_decision": (0.45, 0.2)}


def simulated(subjects: int = SUBJECTS, trials: int = TRIALS) -> pd.DataFrame:
    """Return the responses of subjects who differ as patients do."""
    from crosslevel.abstractions import get_model, simulate_model
    from crosslevel.tasks import get_task

    rng, declared = np.random.default_rng(0), {p.name: p for p in get_model("ddm").parameters}
    values = {k: declared[k].moved(mid, rng.normal(0, sd, subjects)) for k, (mid, sd) in POPULATION.items()}
    table = simulate_model("ddm", get_task("two-choice", trials=trials), values, subjects)
    return table.dropna(subset="rt")[["subject", "choice", "rt"]].astype({"choice": int})


def ours(trials: pd.DataFrame) -> dict:
    """Fit with the public function, whose time also covers diagnostics and leave-one-out."""
    from crosslevel.abstractions import fit

    result = fit(trials, "two-choice", "ddm", "hierarchical", progress=False)
    run, means = result.convergence.iloc[0], result.group.set_index("parameter")["estimate"]
    figures = {"draws": run["chains"] * run["draws"], "least ESS": run["ess_bulk"], "R-hat": run["r_hat"]}
    return figures | {"divergences": run["divergences"]} | {name: means[name] for name in POPULATION}


def theirs(trials: pd.DataFrame) -> dict:
    """Fit with HSSM, whose bound is half the separation."""
    import arviz
    import hssm

    table = trials.assign(participant_id=trials["subject"], response=2 * trials["choice"] - 1)
    model = hssm.HSSM(
        table[["participant_id", "rt", "response"]], global_formula="y ~ 1 + (1|participant_id)"
    )
    tree = model.sample(random_seed=0, progressbar=False, idata_kwargs={"log_likelihood": False})
    names = [name for name in tree.posterior if name.endswith(("_Intercept", "_sigma"))]
    summary, draws = arviz.summary(tree, var_names=names, round_to=6), tree.posterior
    figures = {"draws": draws.sizes["chain"] * draws.sizes["draw"], "least ESS": summary["ess_bulk"].min()}
    figures |= {"R-hat": summary["r_hat"].max(), "divergences": tree.sample_stats["diverging"].sum()}
    means = [summary.loc[f"{name}_Intercept", "mean"] * (1 + (name == "a")) for name in "vazt"]
    return figures | dict(zip(POPULATION, means, strict=True))


def main() -> None:
    """Compare the two tools, or be one of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of an environment that has HSSM")
    parser.add_argument("--file", help=argparse.SUPPRESS)
    arguments, rows = parser.parse_args(), {}
    if arguments.file:
        found = (theirs if arguments.python == "HSSM" else ours)(pd.read_csv(arguments.file))
        print(json.dumps({name: float(value) for name, value in found.items()}))
        return
    with tempfile.TemporaryDirectory() as folder:
        simulated().to_csv(file := os.path.join(folder, "trials.csv"), index=False)
        environment = os.environ | {"CROSSLEVEL_CACHE": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
        for tool, python in (("crosslevel", sys.executable), ("HSSM", arguments.python)):
            command, before = [python, __file__, tool, f"--file={file}"], sum(os.times()[2:4])
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
            rows[tool] = {"seconds": sum(os.times()[2:4]) - before} | json.loads(
                output.stdout.splitlines()[-1]
            )
    table = pd.DataFrame(rows).T.assign(**{"ESS a second": lambda t: t["least ESS"] / t["seconds"]})
    ratio = table.loc["crosslevel", "ESS a second"] / table.loc["HSSM", "ESS a second"]
    print(f"{table.to_string(float_format='{:.3f}'.format)}\n{ratio:.1f}x HSSM")
    sys.exit(f"under {TARGET}x HSSM" if ratio < TARGET else 0)


if __name__ == "__main__":
    main()
