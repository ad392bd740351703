"""The basal ganglia on stated offers and across a step, and what silencing those inputs abolishes."""

import pandas as pd
import pytest

import crosslevel
from crosslevel.circuits import get_circuit, prepare
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task


def scores(task, subjects, **settings):
    experiment = prepare("basal-ganglia", task, settings=settings)
    runs = [experiment.run(3, (subject,)) for subject in range(subjects)]
    assert not any(run.problems for run in runs)
    trials = pd.concat([run.trials.assign(subject=i) for i, run in enumerate(runs)])
    return task.score(trials).groupby("score")["value"].mean()


@pytest.mark.reproduction
def test_money_acts_through_the_offer_cells_and_effort_through_its_own_input():
    task, frozen = get_task("effort-choice", trials=120), {"plasticity": 0}
    intact, blind, tireless = (
        scores(task, 4, **frozen | lesion) for lesion in ({}, {"lesion.offer": 1}, {"lesion.effort": 1})
    )
    assert intact["amount_effect"] > 0.2 > 0.1 > abs(blind["amount_effect"])
    assert blind["hard"] + 0.1 < intact["hard"] < tireless["hard"] - 0.2


@pytest.mark.reproduction
def test_the_state_input_lets_the_circuit_follow_reversals():
    task = get_task("volatile-bandit", stable=1, magnitudes="off")
    intact, lesioned = (scores(task, 6, **lesion) for lesion in ({}, {"lesion.state": 1}))
    assert intact["accuracy_volatile"] > 0.65 > 0.57 > lesioned["accuracy_volatile"]


@pytest.mark.parametrize(
    ("task", "reason"),
    [("planning", "needs a search through a known maze"), ("card-sorting", "no input for the card signal")],
)
def test_a_task_that_the_circuit_has_no_mechanism_for_is_refused_with_the_reason(task, reason):
    with pytest.raises(InputError, match=reason):
        prepare("basal-ganglia", task)


def test_the_list_shows_who_does_which_task():
    pairs = crosslevel.catalogue()["Who does which task"].set_index("task")
    for task in ("two-step", "volatile-bandit", "orthogonal-go-nogo", "effort-choice"):
        assert pairs.loc[task, "circuits"] == "basal-ganglia, prefrontal-basal-ganglia"
        plain, larger = (
            get_circuit(name).built(get_task(task).display)
            for name in pairs.loc[task, "circuits"].split(", ")
        )
        assert plain.keys() == larger.keys()
    assert pairs.loc["trust-game"].tolist() == ["none", "inequity-aversion"]
    with pytest.raises(InputError, match="q-learning cannot do two-step: the task needs credit"):
        crosslevel.simulate("two-step", model="q-learning")
