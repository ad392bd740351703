"""Prefrontal attractors, compact and as published. `make reproduce` has the studies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslevel.circuits import prepare
from crosslevel.circuits.prefrontal import Prefrontal, receptors
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

DEFAULTS = {parameter.name: parameter.default for parameter in Prefrontal.parameters}


def scores(group, task, condition="healthy", settings=None, circuit="prefrontal"):
    return group(task, 1, condition, settings, circuit)[1].mean()


@pytest.mark.reproduction
def test_the_published_memory_network_rests_and_then_holds_a_cue_for_three_seconds():
    task = get_task("delayed-response", positions=5, trials=5, distractors=0)
    run = prepare("prefrontal-brunel-wang", task).run(7)
    assert run.rates.query("epoch == 'rest' and population == 'nonselective'")["rate"].between(1, 5).all()
    assert (run.trials["delay"] == 3).all() and run.trials["correct"].eq(1).all()
    unbound = prepare("prefrontal-brunel-wang", task, settings={"w_plus": 1}).run(7)
    assert unbound.trials["choice"].isna().all()


def test_the_published_decision_network_is_quicker_with_stronger_motion(group):
    task = get_task("random-dots", coherence=(0.128, 0.512), trials=16)
    means = group(task, 1, circuit="prefrontal-wang")[0].groupby("coherence")[["correct", "rt"]].mean()
    assert means["correct"].mean() > 0.8 and means["rt"][0.512] < 0.75 * means["rt"][0.128]


def test_tasks_that_a_circuit_has_no_cells_for_are_refused():
    with pytest.raises(InputError, match="no input for the stop signal"):
        prepare("prefrontal", "go-nogo")
    with pytest.raises(InputError, match="up to 12 items"):
        prepare("prefrontal", get_task("delayed-response", positions=16))
    with pytest.raises(InputError, match="judge a probe"):
        prepare("prefrontal-wang", "ignore-update")
    with pytest.raises(InputError, match="Set positions=6 or fewer"):
        prepare("prefrontal-wang", "delayed-response")


@pytest.mark.reproduction
def test_dopamine_trades_stability_for_flexibility(group):
    task = get_task("ignore-update", trials=24, controls="off")
    stable, flexible = (scores(group, task, condition) for condition in ("d1-state", "d2-state"))
    assert stable["ignore_less_update"] > 0.4 and flexible["ignore_less_update"] < -0.4


@pytest.mark.reproduction
def test_memory_needs_recurrent_synapses_and_fades_with_weaker_nmda(group):
    task = get_task("delayed-response", trials=24, cue=1, delay=(0.5, 8), distractors=0)
    assert scores(group, task)["accuracy"] > 0.9
    assert scores(group, task, "nmda-hypofunction")["delay_cost"] > 0.3
    assert scores(group, task, settings={"scale.memory_memory": 0})["accuracy"] < 0.35


@given(st.floats(0.05, 5), st.floats(0.5, 2))
def test_clearance_divides_dopamine_and_a_normal_level_changes_nothing(release, comt):
    cleared = receptors.gains(release, DEFAULTS | {"comt": comt})
    assert cleared == pytest.approx(receptors.gains(release / comt, DEFAULTS))
    assert list(receptors.gains(comt, DEFAULTS | {"comt": comt}).values()) == pytest.approx(np.ones(3))
