"""What the circuit does. `make reproduce` repeats the group effects with more subjects."""

import numpy as np
import pytest
from scipy import stats

from crosslevel.circuits import prepare
from crosslevel.circuits.basal_ganglia.equations import CEILING
from crosslevel.tasks import get_task

SELECTION = get_task("probabilistic-selection")


@pytest.fixture(scope="module")
def recorded():
    return prepare("basal-ganglia", SELECTION).run(7, record=360)


def test_resting_rates_and_task_peaks_are_physiological(recorded):
    resting = recorded.rates.query("epoch == 'rest'").set_index("population")["rate"]
    peaks = recorded.recording.aligned("outcome", (-0.6, 0.3), 0.05).groupby("population")["rate"].max()
    ranges = {"d1": (0, 5, 60), "d2": (0, 5, 60), "critic": (0, 5, 60), "gpe": (40, 90, 150)}
    ranges |= {"gpi": (40, 90, 150), "stn": (10, 35, 100), "thalamus": (4, 20, 100)}
    ranges |= {"dopamine": (1, 8, 100), "premotor": (1, 6, 100)}
    for name, (low, high, ceiling) in ranges.items():
        assert low <= resting[name] <= high, name
        assert peaks[name] <= ceiling, name
        assert peaks[name] > resting[name] or name == "gpe", name  # the striatum only slows the GPe


def test_dopamine_cells_signal_prediction_errors(group):
    scores = group(get_task("conditioning"), 3)[1].mean()
    baseline = scores["baseline"]
    assert baseline + scores["reward_unexpected"] > 20
    assert scores["reward_expected"] < scores["reward_unexpected"] / 3
    assert baseline + scores["omission"] < baseline / 3
    assert scores["cue_late"] > max(2 * baseline, 3 * scores["cue_early"])


def test_without_the_critic_reward_stays_a_surprise(group):
    scores = group(get_task("conditioning", trials=100), 2, settings={"lesion.critic": 1})[1].mean()
    assert scores["reward_expected"] > 0.9 * scores["reward_unexpected"]
    assert abs(scores["cue_late"]) < 1.5


@pytest.mark.reproduction
def test_healthy_networks_learn_both_lessons_and_respond_like_people(group):
    trials, scores = group(SELECTION, 8)
    assert scores[["choose_a", "avoid_b"]].mean().between(0.62, 0.85).all()
    assert 0.4 < trials["rt"].mean() < 1.2
    assert trials["rt"].skew() > 0.5
    assert trials["choice"].isna().mean() < 0.03


def test_credit_goes_to_the_chosen_option_with_the_sign_of_the_outcome(recorded):
    trials = recorded.trials.query("phase == 'train'").set_index("trial")
    for name, sign in (("cue_d1", 1), ("cue_d2", -1), ("cue_critic", 1)):
        weights = recorded.recording.weights.query("projection == @name")
        weights = weights.pivot_table("weight", "trial", "input")
        changes = (weights if name == "cue_critic" else np.log(weights)).diff().loc[trials.index]
        chosen = changes.columns.to_numpy() == trials[["choice"]].to_numpy()
        own, leak = (changes * chosen).sum(axis=1), (changes.abs() * ~chosen).sum(axis=1)
        assert leak.sum() < 0.03 * own.abs().sum(), name
        assert np.mean(np.sign(own) == sign * (2 * trials["reward"] - 1)) > 0.9, name


def test_weights_keep_clear_of_their_bounds_and_rest_without_feedback(recorded):
    weights = recorded.recording.weights.pivot_table("weight", "trial", ["projection", "input", "channel"])
    assert weights.loc[360].equals(weights.iloc[-1])
    assert weights[["cue_d1", "cue_d2"]].stack([0, 1, 2]).between(0.01, 0.8 * CEILING).all()
    assert weights["cue_critic"].iloc[-1].between(0.03, 1).all()


def test_frozen_plasticity_leaves_the_weights_alone():
    experiment = prepare("basal-ganglia", get_task("bandit", trials=30), settings={"plasticity": 0})
    weights = experiment.run(record=1).recording.weights
    assert (weights.groupby(["projection", "input"])["weight"].nunique() == 1).all()


@pytest.mark.reproduction
def test_learning_needs_the_dopamine_cells(group):
    task = get_task("bandit", trials=120)
    assert group(task, 6)[1]["accuracy"].mean() > 0.7
    tone_alone = {"lesion.dopamine": 1, "d1_agonist": 1, "d2_agonist": 1}
    assert group(task, 6, settings=tone_alone)[1]["accuracy"].mean() < 0.6


@pytest.mark.reproduction
def test_medication_turns_the_parkinsonian_lean_round(group):
    """The study `parkinson` sets each group against zero, which takes many more networks."""
    off, on = (group(SELECTION, 6, condition)[1]["bias"] for condition in ("pd-off", "pd-on"))
    assert stats.ttest_ind(on, off, alternative="greater").pvalue < 0.01


@pytest.mark.parametrize(("cells", "low", "high"), [("d1", 0.65, 1), ("d2", 0, 0.35)])
def test_stimulating_go_cells_favours_an_action_and_nogo_cells_disfavour_it(group, cells, low, high):
    settings = {"plasticity": 0, f"stimulate.{cells}.1@choice": 2}
    trials = group(get_task("bandit", trials=100), 2, settings=settings)[0]
    assert low <= (trials["choice"] == "1").mean() <= high


@pytest.mark.parametrize("arms", [4, pytest.param(12, marks=pytest.mark.reproduction)])
def test_any_number_of_channels_responds_and_learns(group, arms):
    scores = group(get_task("bandit", arms=arms, trials=200), 3)[1].mean()
    assert scores["omissions"] < 0.03
    assert scores["accuracy"] > 1.5 / arms


@pytest.mark.reproduction
def test_rates_hardly_depend_on_the_time_step():
    rates = [
        prepare("basal-ganglia", get_task("bandit", trials=1), settings={"dt": dt}).run().rates
        for dt in (0.5, 0.25)
    ]
    coarse, fine = (r.query("epoch == 'rest'").set_index("population")["rate"] for r in rates)
    assert fine[["gpe", "gpi", "stn"]].tolist() == pytest.approx(
        coarse[["gpe", "gpi", "stn"]].tolist(), rel=0.07
    )
