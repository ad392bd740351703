import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from crosslevel.circuits import prepare


@pytest.fixture(autouse=True)
def no_compiler():
    from crosslevel.circuits.engine.brian import numpy_target

    with numpy_target():
        yield


@pytest.fixture
def feed(monkeypatch):
    """Draw noise in advance, make Brian2's NumPy target consume it, and return it for the engine."""

    def feed(count, seed=0):
        rng = np.random.default_rng(seed)
        noise = {"randn": rng.standard_normal(count), "rand": rng.random(count)}
        used = dict.fromkeys(noise, 0)

        def take(kind, size=None):
            start = used[kind]
            used[kind] += 1 if size is None else size
            return noise[kind][start] if size is None else noise[kind][start : used[kind]].copy()

        monkeypatch.setattr(np.random, "randn", lambda *size: take("randn", *size))
        monkeypatch.setattr(np.random, "rand", lambda *size: take("rand", *size))
        monkeypatch.setattr(np.random, "normal", lambda loc, scale, size: loc + scale * take("randn", size))
        monkeypatch.setattr(np.random, "binomial", lambda n, p, size: binom.ppf(take("rand", size), n, p))
        return noise

    return feed


@pytest.fixture
def group():
    """Run healthy networks, and return their trials and a row of scores for each."""

    def group(task, subjects, condition="healthy", settings=None, circuit="basal-ganglia"):
        experiment = prepare(circuit, task, condition, settings)
        runs = [experiment.run(7, (condition, subject)) for subject in range(subjects)]
        assert [run.problems for run in runs] == [[]] * subjects
        trials = pd.concat([run.trials.assign(subject=subject) for subject, run in enumerate(runs)])
        return trials, task.score(trials).pivot(index="subject", columns="score", values="value")

    return group
