"""Each ability of the prefrontal-basal-ganglia circuit, and its loss with the part that provides it."""

import pytest

from crosslevel.circuits import prepare
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task


def scores(group, task, condition="healthy", settings=None, subjects=1):
    return group(task, subjects, condition, settings, "prefrontal-basal-ganglia")[1].mean()


@pytest.mark.reproduction
def test_the_gate_learns_which_marker_to_heed(group):
    timing = {"encode": 1, "interfere": 1, "delay": 0.3, "load": 1}
    task = get_task("ignore-update", practice=130, trials=32, controls="off", **timing)
    assert scores(group, task, subjects=2)["accuracy"] > 0.85
    assert scores(group, get_task(task, practice=0), settings={"plasticity": 0})["accuracy"] < 0.8


@pytest.mark.reproduction
def test_held_pairs_give_the_early_advantage_of_a_small_set(group):
    task = get_task("set-size", set_sizes=(2,) * 24, presentations=3, extra=0)
    intact, lesioned = (scores(group, task, settings={"lesion.pairs": share}) for share in (0, 1))
    assert intact["early_accuracy"] > lesioned["early_accuracy"] + 0.15


@pytest.mark.reproduction
def test_rules_are_found_and_switched_until_prefrontal_memory_is_damaged(group):
    task = get_task("card-sorting", trials=100)
    intact, lesioned = (scores(group, task, condition) for condition in ("healthy", "prefrontal-lesion"))
    assert intact["accuracy"] > 0.55 and intact["categories"] > 12  # guessing a category gives 1/3
    assert lesioned["perseveration"] > intact["perseveration"] + 0.2
    assert scores(group, get_task(task, trials=40), settings={"nmda_efficacy": 0.5})["perseveration"] > 0.3


@pytest.mark.parametrize(
    ("task", "condition"), [("task-sets", "prefrontal-lesion"), ("set-size", "comt-val")]
)
def test_a_condition_that_reaches_nothing_in_a_task_is_refused(task, condition):
    with pytest.raises(InputError, match="would change nothing"):
        prepare("prefrontal-basal-ganglia", task, condition)
    prepare("prefrontal-basal-ganglia", "ignore-update", condition)


@pytest.mark.reproduction
def test_weights_from_unlike_inputs_are_drawn_together():
    run = prepare("prefrontal-basal-ganglia", get_task("card-sorting", trials=3)).run(7, record=1)
    figure = run.recording.plot_weights(projections=["context_set_d1", "trial_set_d1"])
    assert figure.axes[0].get_legend_handles_labels()[1] == [
        "context",
        "context_set_d1",
        "trial",
        "trial_set_d1",
    ]
