"""Learning from gains and losses of graded size."""

import pytest

from crosslevel.circuits import get_circuit, prepare
from crosslevel.circuits.basal_ganglia.outcome_assays import by_size, paying
from crosslevel.tasks import TASKS, get_task

SIZES = [-12.5, -6, -2, -1, 0, 1, 4, 10]


@pytest.fixture(scope="module")
def intact():
    return by_size(SIZES, 80, seed=7)


def test_dopamine_and_the_weights_follow_the_size_of_the_outcome(intact):
    assert intact.index.tolist() == SIZES
    rising = intact.assign(cue_d2=-intact["cue_d2"])
    steps = rising.diff().iloc[1:]
    # A long burst saturates the D2 receptors, so NoGo weights fall no further for gains above about 4.
    assert (steps.loc[:4] > 0).all(axis=None) and (steps.drop(columns="cue_d2") > 0).all(axis=None)
    weights = rising.drop(columns="dopamine")
    assert (weights.loc[:-1] < 0).all(axis=None) and (weights.loc[1:] > 0).all(axis=None)
    # A loss of 2 already silences the dopamine cells, so only a longer pause can teach more.
    assert (weights.loc[-12.5] < 2 * weights.loc[-2]).all()


def test_without_the_habenula_a_loss_is_like_nothing(intact):
    lesioned = by_size([-12.5, 0, 4], 36, seed=7, settings={"lesion.habenula": 1})
    assert (
        (lesioned.loc[-12.5] - lesioned.loc[0]).abs() < (intact.loc[-12.5] - intact.loc[0]).abs() / 4
    ).all()
    assert lesioned.loc[4, "cue_d1"] > intact.loc[4, "cue_d1"] / 2


def test_only_tasks_with_losses_get_the_populations_for_them():
    for name in TASKS:
        built = get_circuit("prefrontal-basal-ganglia").built(get_task(name).display)
        assert ({"gains", "losses", "hypothalamus", "habenula"} <= set(built)) == get_task(
            name
        ).display.graded
        assert ("habenula" in built) == ("hypothalamus" in built) == ("losses" in built)


@pytest.mark.reproduction
@pytest.mark.parametrize(
    ("worse", "better", "relay"), [([1, -6], [1, -1], "habenula"), ([1, -1], [6, -1], "hypothalamus")]
)
def test_decks_that_win_equally_often_are_told_apart_by_size_through_a_relay(group, worse, better, relay):
    task = paying(worse, worse, better, better)
    assert group(task, 6)[1]["net_score"].mean() > 40
    lesioned, swapped = (
        group(decks, 1, settings={f"lesion.{relay}": 1})[0]["choice"]
        for decks in (task, paying(better, better, worse, worse))
    )
    assert lesioned.equals(swapped)


@pytest.mark.reproduction
def test_a_critic_that_expects_a_loss_makes_nothing_a_relief():
    """All decks first lose 1 on each draw, or pay nothing, and then they all pay nothing."""
    changes = []
    for first in (-1, 0):
        task = get_task(paying(*[[first] * 15 + [0] * 100] * 4, trials=90), order="fixed")
        run = prepare("basal-ganglia", task, settings={"actor_rate": 0, "critic_rate": 0.01}).run(7, record=1)
        weights = run.recording.weights.query("projection == 'cue_critic'")
        changes.append(weights.groupby("trial")["weight"].mean().loc[[50, 90]].to_numpy())
    (low, recovered), (level, later) = changes
    assert low < level - 0.15 and recovered - low > later - level + 0.05
