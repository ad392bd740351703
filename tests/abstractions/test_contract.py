"""What every registered model must do, whatever it explains."""

import itertools

import numpy as np
import pandas as pd
import pytest

from crosslevel.abstractions import MODELS, get_model, simulate_model
from crosslevel.abstractions.choice import Chooser
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.models.q_learning import QLearning
from crosslevel.abstractions.options import Options
from crosslevel.abstractions.schedules import Schedule
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, TASKS, get_task

SUBJECTS = 48
SHORT = {
    "bandit": {"trials": 60},
    "conditioning": {"trials": 40, "probes": 20},
    "two-choice": {"trials": 60},
    "set-size": {"set_sizes": (2, 4)},
    "task-sets": {"train": 30, "transfer": 30},
    "horizon": {"games": 12},
    "clock": {"blocks": 2, "trials": 30},
    "volatile-bandit": {"stable": 20, "volatile": 40},
    "trust-game": {},
    "delay-discounting": {},
}
"""The tasks that are tried first, cut to about 60 trials, which is one compiled length."""
LIMIT = 4.5  # standard errors; there are some 200 such comparisons


def task_for(model):
    name = next(name for name in [*SHORT, *TASKS] if model.can_do(get_task(name)))
    return get_task(name, **SHORT.get(name, {"trials": 60} if "trials" in get_task(name).settings else {}))


class Case:
    """A model's own trials, at values that are a little off its defaults."""

    def __init__(self, model):
        self.task = task_for(get_model(model))
        self.model = get_model(model).for_task(self.task)
        (self.design,) = Schedule(self.task, [self.model], Options({}, (), {}, False)).designs
        self.z = stream(0, "contract").uniform(-0.3, 0.3, len(self.design.free))
        values = self.design.values(self.z[None])[0][0][self.design.places]
        names = [term.key for term in self.design.free]
        self.simulate = lambda n: simulate_model(model, self.task, dict(zip(names, values, strict=True)), n)
        self.trials = self.simulate(SUBJECTS)
        self.one = self.trials[self.trials["subject"] == 1]

    def likelihood(self, trials):
        return Likelihood(self.design, self.task, trials.reset_index(drop=True))

    def pointwise(self, trials):
        likelihood = self.likelihood(trials)
        return likelihood.latents(np.tile(self.z, (len(likelihood.units), 1)))["log_likelihood"]

    def cost(self, trials, shift=0.0):
        likelihood = self.likelihood(trials)
        units = np.arange(len(likelihood.units))
        return likelihood.cost(units, np.tile(self.z + shift, (len(units), 1)))

    def responses(self, trial):
        """Return every way in which one trial could have ended, and the weight of each in an integral."""
        task = self.task
        if isinstance(self.model, Chooser):
            options = [task.options[option] for option in task.shown(trial)[0] if option != NONE]
            later = [{"second_choice": c} for c in (1, 2)] if task.stages > 1 else [{}]
            return [
                trial.assign(choice=option, **rest) for option, rest in itertools.product(options, later)
            ], 1.0
        nodes, weights = np.polynomial.legendre.leggauss(24)
        if not self.model.timed:
            dopamine = trial["dopamine_cue"].item() + 0.8 * nodes
            return [trial.assign(dopamine_cue=x, dopamine_outcome=np.nan) for x in dopamine], 0.8 * weights
        edges = task.deadline * np.array([0, 0.06, 0.1, 0.14, 0.25, 0.5, 1])
        half = np.diff(edges)[:, None] / 2
        times, weights = (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
        if not hasattr(self.model, "log_omission"):
            return [trial.assign(rt=time) for time in times], weights
        sides = (1.0, 0.0)[: 1 + self.model.two_responses]
        ways = [*itertools.product(sides, times), (np.nan, np.nan)]
        table = task.answered(trial.iloc[[0] * len(ways)].reset_index(drop=True), *np.array(ways).T)
        return [table.iloc[[i]] for i in range(len(ways))], np.append(np.tile(weights, len(sides)), 1)

    def missed(self, trials):
        return trials.assign(
            **dict.fromkeys(
                trials.filter(regex="choice|^rt$|^correct$|^dopamine_|^reward$|^gain$|^loss$"), np.nan
            )
        )


def probabilities_sum_to_one(case):
    last = np.flatnonzero(~np.isnan(case.pointwise(case.one)))[-1]
    ways, weights = case.responses(case.one.iloc[[last]])
    if case.model.independent:
        table = pd.concat(ways, ignore_index=True)
        log_p = case.pointwise(table.assign(subject=table.index % (1 + len(table) // 60)))
    else:
        table = pd.concat([part for way in ways for part in (case.one[:last], way)], ignore_index=True)
        log_p = case.pointwise(table.assign(subject=table.index // (last + 1)))[last :: last + 1]
    total = (weights * np.exp(log_p)).sum()
    assert total == pytest.approx(1, abs=1e-9 if isinstance(case.model, Chooser) else 5e-3)


def simulation_agrees_with_the_likelihood(case):
    """Where the trials come from the likelihood, its gradient is zero on average, and it peaks there."""
    cost, gradient = case.cost(case.trials)
    assert (np.abs(gradient.mean(axis=0)) <= LIMIT * gradient.std(axis=0) / SUBJECTS**0.5 + 1e-9).all()
    assert cost.sum() < min(case.cost(case.trials, shift)[0].sum() for shift in (-0.7, 0.7))


def gradients_are_finite_and_right(case):
    smooth = np.array([not term.parameter.stepped for term in case.design.free])
    for shift in (-3.0, 3.0):
        assert all(
            np.isfinite(part).all() for part in case.cost(case.trials[case.trials["subject"] <= 4], shift)
        )
    step = 1e-6 * smooth * stream(0, "direction").normal(size=len(smooth))
    ahead, behind = (case.cost(case.one, sign * step)[0].item() for sign in (1, -1))
    assert (ahead - behind) / 2 == pytest.approx(case.cost(case.one)[1][0] @ step, rel=1e-3, abs=1e-10)


def padding_changes_nothing(case):
    """Half a history is padded to the length of the whole, and is batched with others."""
    half, others = case.one[: len(case.one) // 2], case.trials[case.trials["subject"].isin([2, 3])]
    whole = case.pointwise(case.one)[: len(half)]
    assert -case.cost(pd.concat([half, others]))[0][0] == pytest.approx(np.nansum(whole), rel=1e-9)
    assert np.isfinite(case.cost(pd.concat([half, others]))[1]).all()


def missed_trials_change_nothing(case):
    """The other trials keep their likelihood. Only a model of omissions counts the missed ones."""
    kept = case.one[:-4]
    extra = case.missed(kept.iloc[[10, 11, 30]])
    if case.task.name == "conditioning":  # nothing is answered there: a miss shows and pays nothing
        extra = extra.assign(cue=0, reward=0)
    table = pd.concat([kept.assign(extra=False), extra.assign(extra=True)]).sort_index(kind="stable")
    log_p, added = case.pointwise(table), table["extra"].to_numpy()
    np.testing.assert_allclose(log_p[~added], case.pointwise(kept), rtol=1e-9, atol=1e-12)
    assert np.isnan(log_p[added]).all() != hasattr(case.model, "log_omission")


CLAUSES = (
    probabilities_sum_to_one,
    simulation_agrees_with_the_likelihood,
    gradients_are_finite_and_right,
    padding_changes_nothing,
    missed_trials_change_nothing,
)


def case_of(name):
    """Each model takes 5 to 40 seconds to compile, so the quick suite has one of each form."""
    quick = name in ("q-learning", "hybrid", "hyperbolic", "vigor", "pvl-delta", "later")
    return pytest.param(name, marks=[] if quick else [pytest.mark.reproduction])


@pytest.mark.parametrize("name", list(map(case_of, MODELS)))
def test_every_model_keeps_the_contract(name):
    case = Case(name)
    if not case.model.has_likelihood:  # all that can be asked is that the batch does not matter
        pd.testing.assert_frame_equal(case.simulate(1), case.one)
    for clause in CLAUSES if case.model.has_likelihood else ():
        clause(case)


class Unnormalised(QLearning):
    def policy(self, p, state, trial):
        return super().policy(p, state, trial) - 0.01


class Inconsistent(QLearning):
    def encode(self, task, trials):
        return super().encode(task, trials.assign(reward=0.7 * trials["reward"]))


class Leaky(QLearning):
    def update(self, p, state, trial, size):
        return super().update(p, 0.99 * state, trial, size)


@pytest.mark.parametrize(
    ("model", "clause"),
    [(Unnormalised, CLAUSES[0]), (Inconsistent, CLAUSES[1]), (Leaky, CLAUSES[4])],
)
def test_the_contract_catches_a_broken_model(model, clause):
    with pytest.raises(AssertionError):
        clause(Case(model))
