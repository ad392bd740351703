"""Time diffusion fits against PyDDM's: the same trials, the same free parameters, maximum likelihood.

Every runner gets a fresh process on one core, and times are processor times. PyDDM runs with its defaults
(differential evolution, steps of 0.005), and with its simplex, which is quicker. All estimates are judged by
one exact likelihood. The script fails if a warm fit is under 10x as fast as the default, or fits worse.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

TARGET, REPEATS = 10, 5
DEADLINE, LAPSE = 3.0, 0.02
EXACT_NODES = 400
SLACK = 0.01  # of log-likelihood, within which two fits are as good as each other
PROBLEMS = {
    "plain": ("ddm", "two-choice", 300, {"drift": 1.0, "boundary": 1.5}),
    "plain, 6 coherences": ("ddm", "random-dots", 2400, {"drift": 10.0, "boundary": 1.5}),
    "collapsing": ("ddm-collapsing", "two-choice", 300, {"drift": 1.0, "boundary": 1.2, "surge": 1.5}),
}
RANGES = {"boundary": (0.5, 4), "non_decision": (0, 0.6), "surge": (0, 5), "surge_decay": (0.05, 2)}
STARTS = {"drift": 1.0, "boundary": 1.5, "nondectime": 0.25, "surge": 1.0, "surge_decay": 0.3}
RUNNERS = ("crosslevel, empty cache", "crosslevel", "PyDDM", "PyDDM, simplex")


def trials_of(problem: str) -> pd.DataFrame:
    """Return one simulated subject's responses."""
    from crosslevel.abstractions import simulate_model
    from crosslevel.tasks import get_task

    model, name, count, values = PROBLEMS[problem]
    task = get_task(name, trials=count, deadline=DEADLINE)
    trials = simulate_model(model, task, values).dropna(subset="rt")
    return trials.assign(correct=task.upper(trials), coherence=trials.get("coherence", 1.0))


def ours(problem: str, trials: pd.DataFrame) -> dict[str, float]:
    """Fit with the public function, which also checks the trials and finds intervals."""
    from crosslevel.abstractions import fit

    model, task = PROBLEMS[problem][:2]
    result = fit(trials, task, model, "ml", {"start": 0.5, "miss": 0, "lapse": LAPSE}, jobs=1, progress=False)
    return result.parameters.set_index("parameter")["estimate"].drop("threshold").to_dict()


def theirs(problem: str, trials: pd.DataFrame, simplex: bool) -> dict[str, float]:
    """Fit with PyDDM, whose bound is half the separation."""
    import pyddm

    pyddm.set_log_level(logging.ERROR)

    def fixed(boundary):
        return boundary / 2

    def collapsing(t, boundary, surge, surge_decay):
        return (boundary + surge * np.exp(-t / surge_decay)) / 2

    moves = PROBLEMS[problem][0] == "ddm-collapsing"
    ranges = {name: ends for name, ends in RANGES.items() if moves or not name.startswith("surge")}
    model = pyddm.gddm(
        drift=lambda drift, coherence: drift * coherence,
        bound=collapsing if moves else fixed,
        nondecision="non_decision",
        mixture_coef=LAPSE,
        parameters={"drift": (0, 5 / trials["coherence"].max() ** 2), **ranges},
        conditions=["coherence"],
        T_dur=DEADLINE,
    )
    sample = pyddm.Sample.from_pandas_dataframe(trials[["rt", "correct", "coherence"]], "rt", "correct")
    for parameter, name in zip(model.get_model_parameters(), model.get_model_parameter_names(), strict=True):
        object.__setattr__(parameter, "default_value", STARTS[name])  # or the simplex starts at random
    search = {"fitting_method": "simplex"} if simplex else {"fitparams": {"seed": 0, "disp": False}}
    model.fit(sample, verbose=False, **search)
    found = {name: float(value) for part in model.parameters().values() for name, value in part.items()}
    return found | {"non_decision": found["nondectime"]}


def exact_cost(values: dict[str, float], trials: pd.DataFrame) -> float:
    """Return the negative log-likelihood: by the series, or by ten times the nodes that a fit uses."""
    from crosslevel.abstractions import volterra, wiener
    from crosslevel.abstractions.backend import batched

    def density(t, upper, coherence):
        gap = values["boundary"]
        driftless = wiener.log_driftless(t, upper, gap, 0.5)
        if "surge" in values:
            bounds = volterra.Bounds(gap, values["surge"], values["surge_decay"], 0.5)
            solution, gap = volterra.solve(bounds, EXACT_NODES), bounds.gap(t)
            driftless = volterra.log_driftless(t, upper, bounds, solution[None], np.ones(1))
        return driftless + wiener.log_tilt(t, (upper - 0.5) * gap, values["drift"] * coherence, 0.0)

    t = np.maximum(trials["rt"].to_numpy() - values["non_decision"], 1e-6)
    log_p = batched(density)(t, trials["correct"].to_numpy(), trials["coherence"].to_numpy())
    return -np.log((1 - LAPSE) * np.exp(log_p) + LAPSE / 2 / DEADLINE).sum()


def run(runner: str, problem: str, file: str) -> dict:
    """Return the estimates, the seconds of the first fit with its imports, and those of the best repeat."""
    trials, times = pd.read_csv(file), []
    # PyDDM compiles nothing, so one more fit shows its warm time.
    for _ in range(1 + (1 if runner.startswith("PyDDM") else REPEATS)):
        start = time.process_time()
        found = theirs(problem, trials, "simplex" in runner) if "PyDDM" in runner else ours(problem, trials)
        times.append(time.process_time() - start)
    return {"values": found, "cold": times[0], "warm": min(times[1:])}


def compare(problem: str) -> list[str]:
    """Print every runner's times and estimates, and return the failures."""
    trials, results = trials_of(problem), {}
    with tempfile.TemporaryDirectory() as folder:
        trials.to_csv(file := os.path.join(folder, "trials.csv"), index=False)
        for runner in RUNNERS:
            command = [
                sys.executable,
                __file__,
                f"--problem={problem}",
                f"--runner={runner}",
                f"--file={file}",
            ]
            environment = {**os.environ, "CROSSLEVEL_CACHE": folder}
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
            results[runner] = json.loads(output.stdout.splitlines()[-1])
    names, best = list(results["crosslevel"]["values"]), results["crosslevel"]["warm"]
    rows = {
        runner: {"cold (s)": r["cold"], "warm (s)": r["warm"], "ratio": r["warm"] / best}
        | {"exact -log L": exact_cost(r["values"], trials)}
        | {name: r["values"][name] for name in names}
        for runner, r in results.items()
    }
    table = pd.DataFrame(rows).T
    print(f"\n{problem}, {len(trials):,} trials\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)
    costs = table["exact -log L"]
    failures = [f"{problem}: under {TARGET}x PyDDM"] * int(table.loc["PyDDM", "ratio"] < TARGET)
    return failures + [f"{problem}: a worse fit than PyDDM's"] * int(
        costs["crosslevel"] > costs.min() + SLACK
    )


def main() -> None:
    """Compare all runners, or be one of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", choices=PROBLEMS, help="by default, all")
    parser.add_argument("--runner", help=argparse.SUPPRESS)
    parser.add_argument("--file", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.runner:
        problems = [arguments.problem] if arguments.problem else PROBLEMS
        sys.exit("; ".join(failure for problem in problems for failure in compare(problem)) or 0)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(json.dumps(run(arguments.runner, arguments.problem, arguments.file)))


if __name__ == "__main__":
    main()
