"""A toy in the place of a circuit, whose links are known: it is a Q-learner, written here afresh."""

import json
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from crosslevel import circuits
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Response

PARAMETERS = (
    Parameter("gain", 4.0, 0, 20, description="the inverse temperature"),
    Parameter("rate", 0.3, 0, 1, description="the learning rate"),
    Parameter("inert", 0.0, 0, 10, description="does nothing"),
    Parameter("illness", 0.0, 0, 1, description="the share of networks that are silent"),
)
CONDITIONS = {"healthy": {}, "sharp": {"gain": 8.0}}


class Learner:
    n_subjects = 1

    def __init__(self, settings, rng):
        self.rng, self.values, self.chosen = rng, np.full(12, 0.5), NONE
        self.gain, self.rate = (settings[name] * rng.lognormal(0, 0.15) for name in ("gain", "rate"))
        self.silent = rng.random() < settings["illness"]

    def present(self, epoch):
        channel, rt = NONE, np.nan
        if epoch.respond and not self.silent:
            shown = epoch.options[0]
            channel = np.argmax(self.gain * self.values[shown] + self.rng.gumbel(size=len(shown)))
            self.chosen, rt = shown[channel], 0.3 + self.rng.exponential(0.2)
        if epoch.reward is not None:
            self.values[self.chosen] += self.rate * (epoch.reward[0] - self.values[self.chosen])
        return Response(np.array([channel]), np.array([rt]))


@dataclass
class Experiment:
    task: object
    settings: dict
    log: list = field(default_factory=list)

    @property
    def values(self):
        return self.settings

    @property
    def fingerprint(self):
        return json.dumps([self.task.settings, self.settings])

    def level(self, key):
        return self.settings.get(key)

    def run(self, seed, keys, engine, record):
        self.log.append(keys)
        learner = Learner(self.settings, stream(seed, *keys, "network"))
        return SimpleNamespace(
            trials=self.task.run(learner, [stream(seed, *keys, "task")]),
            rates=pd.DataFrame({"population": ["all"], "epoch": ["choice"], "rate": [5.0]}),
            problems=["The cortex is silent."] * bool(learner.silent),
            recording=None,
            activity=pd.DataFrame(),
        )


@pytest.fixture
def toy(monkeypatch):
    """Put the toy behind the circuits' interface. Its ``log`` lists the networks run in this process."""

    def plot(ax=None, display=None):
        from crosslevel.core.plotting import axes

        return axes(ax, (1, 1)).figure

    toy = SimpleNamespace(
        name="toy", summary="a Q-learner", parameters=PARAMETERS, plot=plot, log=[], measures={}
    )

    def prepare(circuit, task, condition, settings):
        if condition not in CONDITIONS:
            raise unknown("condition", condition, CONDITIONS)
        return Experiment(task, resolve(PARAMETERS, CONDITIONS[condition] | settings, "toy"), toy.log)

    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a conftest
    monkeypatch.setattr(circuits, "get_circuit", lambda name: toy)
    monkeypatch.setattr(circuits, "prepare", prepare)
    return toy


@pytest.fixture
def study(toy):
    """A small sweep of the toy's gain, with scores and no model."""
    return {
        "effect": "predicted",
        "circuit": "toy",
        "subjects": 8,
        "tasks": [
            {"name": "bandit", "settings": {"trials": 60, "schedule": "reversing", "reverse_every": 20}}
        ],
        "factors": [{"name": "gain", "levels": [1, 2, 3, 5, 7]}],
        "expect": [{"score": "accuracy", "direction": "up"}],
    }


@pytest.fixture
def tables_in():
    """A function that reads the bytes of every table in a result folder."""
    return lambda folder: {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.csv")}
