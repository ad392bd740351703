"""Each check passes on simulated people for whom it should, and fails on those for whom it should not."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crosslevel.abstractions import fit, simulate_model
from crosslevel.abstractions.judging import runs
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

BANDIT, IOWA, PEOPLE = get_task("bandit", schedule="reversing"), "iowa-gambling", 40
fitted = partial(fit, jobs=1, progress=False, starts=2)
rng = np.random.default_rng(1)
VARIED = {"alpha": rng.uniform(0.05, 0.7, PEOPLE), "beta": rng.uniform(2, 8, PEOPLE)}


def learners(values, seed=1, condition="all", subjects=PEOPLE):
    return simulate_model("q-learning", BANDIT, values, subjects, seed, condition)


def judged(result, *checks, **options):
    return result.judge(checks, progress=False, **options)


@pytest.fixture(scope="module")
def varied():
    trials = learners(VARIED)
    person = trials["subject"] - 1
    trials = trials.assign(scale=VARIED["alpha"][person], noise=np.sin(1000 * person))
    return fitted(trials, BANDIT, "q-learning")


@pytest.fixture(scope="module")
def alike():
    return fitted(learners({"alpha": 0.3, "beta": 4}, 2), BANDIT, "q-learning")


@pytest.fixture(scope="module")
def gamblers():
    values = {"retention": 0.8, "consistency": 0.7, "loss_aversion": 0.5}
    return fitted(simulate_model("pvl-decay", IOWA, values, 30, 1), IOWA, ["pvl-delta", "pvl-decay"])


def test_post_hoc_fit_is_against_each_persons_deck_shares(gamblers):
    found = judged(gamblers, "post-hoc", "selection")
    counts = pd.crosstab(gamblers.trials["subject"], gamblers.trials["choice"], dropna=False)
    counts = counts.loc[found.post_hoc["subject"]].to_numpy()
    g2 = 2 * (gamblers.fits["log_likelihood"] + 100 * stats.entropy(counts, axis=1))
    assert found.post_hoc["g2"].to_numpy() == pytest.approx(g2)
    assert found.post_hoc["bic_gain"].to_numpy() == pytest.approx(g2 - (4 - 3) * np.log(100))
    assert found.ranking["model"][0] == "pvl-decay" and found.ranking["low"][1] > 0
    assert found.selection.set_index("model")["protected_exceedance"]["pvl-decay"] > 0.99


def test_people_who_only_favour_one_arm_are_no_better_than_the_baseline(varied):
    trials = varied.trials.assign(
        choice=np.random.default_rng(1).choice(["1", "2"], PEOPLE * 160, p=[0.8, 0.2])
    )
    biased, pooled = (fitted(trials, BANDIT, "q-learning", pooled=pooled) for pooled in (False, True))
    assert judged(biased, "post-hoc").post_hoc_summary["share_better"].item() < 0.1
    assert judged(varied, "post-hoc").post_hoc_summary["share_better"].item() > 0.8
    together = judged(pooled, "post-hoc").post_hoc["baseline_log_likelihood"].item()
    assert together == pytest.approx(-len(trials) * stats.entropy(trials["choice"].value_counts()))


def test_a_decay_rule_outlasts_equal_payoffs_and_a_delta_rule_does_not(gamblers):
    g2 = judged(gamblers, "equal-payoffs").equal_payoffs_summary.set_index("model")
    assert g2["g2"]["pvl-decay"] > 5 > 0 > g2["g2"]["pvl-delta"]
    assert g2["g2_real"]["pvl-decay"] > g2["g2"]["pvl-decay"]


@pytest.mark.reproduction
def test_compiled_runs_match_the_task_run_trial_by_trial(gamblers, varied, monkeypatch):
    task = get_task("probabilistic-selection", blocks=2, test_repeats=2)
    pairs = fitted(
        simulate_model("q-learning", task, subjects=4), task, "q-learning", split={"beta": "phase"}
    )
    for result, model in ((gamblers, "pvl-decay"), (varied, "q-learning"), (pairs, "q-learning")):
        design, curves = result.designs[model], []
        values = design.values(np.full((1, 1000, len(design.free)), 0.2))[0]
        assert runs.is_compiled(design, result.task)
        for compiled in (True, False):
            with monkeypatch.context() as patch:
                patch.setattr(runs, "is_compiled", lambda *_, compiled=compiled: compiled)
                curves.append(
                    runs.Runs(result.task, result.trials, 1)(design, values, np.zeros(1, int), "")[0]
                )
        error = curves[1].std(axis=0) * np.sqrt(2 / 1000 + 1 / 128 / 4)  # the runs, and the dealt scripts
        assert (np.abs(curves[0].mean(axis=0) - curves[1].mean(axis=0)) < 3.5 * error).all()
        assert curves[0].std() == pytest.approx(curves[1].std(), rel=0.05)


def test_the_simulation_method_is_near_for_the_true_model_and_exact_for_guessing(varied):
    true = judged(varied, "simulation")
    guessing = judged(
        fitted(varied.trials, BANDIT, "q-learning", fixed={"alpha": 0.2, "beta": 0}), "simulation", runs=400
    )
    curves = BANDIT.curves(varied.trials)
    by_person = ((curves["value"] - 0.5) ** 2).groupby(curves["subject"], sort=False).mean()
    by_group = ((curves.groupby("x")["value"].mean() - 0.5) ** 2).mean()
    assert guessing.simulation["msd"].to_numpy() == pytest.approx(by_person, abs=0.01)
    assert guessing.simulation_summary["msd_group"].item() == pytest.approx(by_group, rel=0.03)
    assert true.simulation_summary["msd_group"].item() < by_group / 20
    inside = [j.simulation_curves.eval("low <= observed <= high").mean() for j in (true, guessing)]
    assert inside[0] > 0.8 and inside[1] < 0.3
    pd.testing.assert_frame_equal(true.simulation, judged(varied, "simulation").simulation)


def test_generalization_and_consistency_need_the_same_people(varied):
    again = learners(VARIED, 2).sort_values(["subject", "trial"], ascending=[False, True])
    strangers = again.assign(subject=again["subject"] % PEOPLE + 1)
    checks = ("generalization", "consistency", "test-retest")
    same, other = (judged(varied, *checks, second=table) for table in (again, strangers))
    assert (same.consistency["low"] > 0.4).all() and (other.consistency["low"] < 0).all()
    assert (same.test_retest["agreement_low"] > 0.4).all() and (other.test_retest["agreement_low"] < 0).all()
    assert same.generalization_summary["low"].item() > other.generalization_summary["g2"].item()

    subject, values, total = varied.trials["subject"][0], np.full(2, 0.5), 0.0
    alpha, beta = varied.parameters["estimate"][:2]
    for choice, reward in again.query("subject == 1")[["choice", "reward"]].astype(int).to_numpy():
        total += beta * values[choice - 1] - np.logaddexp(*beta * values)
        values[choice - 1] += alpha * (reward - values[choice - 1])
    found = same.generalization[same.generalization["subject"] == subject]
    assert found["g2"].item() == pytest.approx(2 * (total + 160 * np.log(2)))


def test_halves_agree_only_if_people_differ(varied, alike):
    differing, same = (judged(one, "split-half", splits=3).split_half for one in (varied, alike))
    assert (differing["low"] > 0).all() and (same["low"] < 0).all()
    for row in differing.itertuples():  # reliability is the share of the estimates' variance that is true
        estimates = varied.parameters[varied.parameters["parameter"] == row.parameter]["estimate"]
        assert row.low < np.corrcoef(estimates, VARIED[row.parameter])[0, 1] ** 2 < row.high
    r = differing["correlation"]
    assert differing["reliability"].tolist() == pytest.approx((2 * r / (1 + r)).tolist())


def test_refits_that_do_not_converge_leave_a_note(varied, monkeypatch):
    assert not judged(varied, "equal-payoffs").notes
    monkeypatch.setattr("crosslevel.abstractions.optimise.MAX_ROUNDS", 1)
    assert "refits did not converge" in judged(varied, "equal-payoffs").notes[0]


def test_only_the_true_measure_follows_a_parameter(varied):
    found = judged(varied, measures=["scale", "noise"]).measures.query("parameter == 'alpha'")
    assert (found["low"] > 0).tolist() == [True, False]


def test_cross_validation_costs_about_one_for_each_parameter(alike):
    held_out = judged(alike, "cross-validation").cross_validation["elpd"]
    assert (alike.fits["log_likelihood"] - held_out).mean() == pytest.approx(2, abs=0.6)


def test_recovery_is_at_the_fitted_values_and_the_real_trial_counts(varied, gamblers):
    cut = varied.trials[
        (varied.trials["trial"] <= 8) | (varied.trials["subject"] == varied.trials["subject"][0])
    ]
    long, short = (judged(one, "recovery") for one in (varied, fitted(cut, BANDIT, "q-learning")))
    assert long.recovery["true"].tolist() == pytest.approx(varied.parameters["estimate"].tolist())
    assert (long.recovery_summary["correlation"] > 0.7).all()
    widths = [one.recovery.query("parameter == 'alpha'").eval("high - low").median() for one in (long, short)]
    assert widths[1] > 2 * widths[0]
    errors = long.recovery.eval("estimate - true").to_numpy(float).reshape(-1, 2)
    assert long.recovery_correlations["errors"].item() == pytest.approx(np.corrcoef(errors.T)[0, 1])

    confusion = judged(gamblers, "recovery").confusion
    shares = confusion["share_bic"].to_numpy().reshape(2, 2)
    assert confusion["inverse_bic"].to_numpy() == pytest.approx((shares / shares.sum(axis=0)).ravel())
    assert shares.diagonal().min() > 0.5


@pytest.mark.parametrize(
    ("drug", "expect", "outcome", "verdicts"),
    [
        ({"alpha": 0.5}, "up", "passed", ["selective", "none"]),
        ({"alpha": 0.5}, "down", "failed", ["selective", "none"]),
        ({"alpha": 0.5, "beta": 8}, "up", "failed", ["shared", "shared"]),
        ({}, "up", "failed", ["none", "none"]),
    ],
)
def test_specific_influence(alike, drug, expect, outcome, verdicts):
    trials = pd.concat([alike.trials, learners({"alpha": 0.3, "beta": 4} | drug, 3, "drug")])
    result = fitted(trials.astype({"subject": str}), BANDIT, "q-learning")
    found = judged(result, "test-retest", expect={"alpha": expect}, margins={"alpha": 0.1})
    assert found.influence["verdict"].tolist() == verdicts and found.influence["paired"].all()
    assert found.influence_summary["outcome"].item() == outcome
    assert (found.test_retest["consistency_low"] < 0).all()


def test_a_prior_that_hides_a_change_gives_no_verdict_of_none():
    groups = [learners({"alpha": alpha, "beta": 0.1}, 1, str(alpha), 200) for alpha in (0.2, 0.6)]
    result = fitted(pd.concat(groups), BANDIT, "q-learning", fixed={"beta": 0.1})
    (row,) = judged(result, "influence").influence.itertuples()
    assert max(-row.low, row.high) < row.margin and row.verdict != "none"


def test_simulated_participants_find_the_truth_that_one_step_estimates_miss(alike):
    scrambled = alike.trials.copy()  # each trial dealt among the people whose best arm is the same
    order = scrambled.sample(frac=1, random_state=1).sort_values(["trial", "best"], kind="stable").index
    places = scrambled.sort_values(["trial", "best"], kind="stable").index
    scrambled.loc[places, ["choice", "reward"]] = scrambled.loc[order, ["choice", "reward"]].to_numpy()
    found = judged(fitted(scrambled, BANDIT, "q-learning", fixed={"alpha": 0.3}), "simulated-group")
    (beta,), (score,) = found.simulated_parameters.itertuples(), found.simulated_fit.itertuples()
    assert beta.simulated == pytest.approx(4, abs=0.6) and beta.one_step < 3.2
    assert score.msd_simulated < score.msd_one_step
    assert score.log_likelihood_simulated < score.log_likelihood_one_step


def test_recovery_leaves_out_people_who_never_responded(varied):
    trials = varied.trials.copy()
    trials.loc[trials["subject"] == trials["subject"][0], ["choice", "reward"]] = None
    table = judged(fitted(trials, BANDIT, "q-learning"), "recovery").recovery
    assert table["true"].tolist() == pytest.approx(varied.parameters["estimate"][2:].tolist())


def test_models_meet_one_baseline_whatever_they_share(gamblers):
    shared = ["shape", "loss_aversion", "consistency", "alpha"]
    table = judged(
        fitted(gamblers.trials, IOWA, ["pvl-delta", "pvl-decay"], shared=shared), "post-hoc"
    ).post_hoc
    assert len(table) == 2 and table["baseline_log_likelihood"].nunique() == 1


def test_latents_keep_a_column_of_the_same_name(varied):
    table = fitted(varied.trials.assign(value=7), BANDIT, "q-learning").latents()
    assert (table["file_value"] == 7).all() and table["value"].between(0, 1).all()


def test_regressors_are_the_latents_at_their_onsets(varied, tmp_path):
    trials = varied.trials[:320].assign(
        subject=["../<b>"] * 160 + ["sub-007"] * 160, run=[1] * 80 + [2] * 80 + [3] * 160
    )
    trials["cue"] = 4.0 * trials.groupby(["subject", "run"]).cumcount()
    trials.loc[165, ["choice", "reward"]] = None
    result = fitted(trials.assign(shown=trials["cue"] + 2, ms=trials["cue"] * 1000), BANDIT, "q-learning")
    export = partial(result.export_regressors, tmp_path, scan_run="run")
    index = export({"": "cue", "prediction_error": "shown"}, centre=True)
    assert {tmp_path / name for name in index["file"]} == set(tmp_path.glob("qlearning/*"))
    own = result.latents().query("subject == 'sub-007'").dropna(subset="prediction_error")
    stem, errors = f"{tmp_path}/qlearning/sub-007_task-bandit_run-3", own["prediction_error"]
    expected = np.column_stack([own["shown"], np.ones(159), errors - errors.mean()])
    assert np.loadtxt(f"{stem}_predictionerror.txt") == pytest.approx(expected)
    events = pd.read_csv(f"{stem}_events.tsv", sep="\t")
    assert list(events)[:3] == ["onset", "duration", "trial_type"] and events["onset"].is_monotonic_increasing
    assert events["value"].dropna().to_numpy() == pytest.approx(own["value"] - own["value"].mean())
    for arguments, message in [
        ({"onset": "cue"}, "overwrite=True"),
        ({"onset": "cue", "scan_run": None}, "--scan-run"),
        ({"onset": "ms"}, "in seconds"),
        ({"onset": "phase"}, "holds 'main'"),
        ({"onset": {"prediction_eror": "cue"}}, "Did you mean 'prediction_error'"),
    ]:
        with pytest.raises(InputError, match=message):
            export(**arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": "simulaton"}, "Did you mean 'simulation'"),
        ({"checks": "selection"}, "two models"),
        ({"checks": "selection", "models": ["q-learning", "opal"], "pooled": True}, "shares parameters"),
        ({"models": ["q-learning", "rl-ddm"]}, "cannot be compared"),
        ({"checks": "generalization"}, "--second FILE"),
        ({"checks": "split-half", "pooled": True}, "each person's own"),
        ({"checks": "test-retest"}, "every occasion"),
        ({"checks": "simulation", "task": "bandit"}, "schedule=reversing"),
        ({"checks": "recovery", "task": get_task(BANDIT, p_best=0.6)}, "--set p_best"),
        ({"judging": {"expect": {"alpha": "up"}}}, "two conditions"),
        ({"judging": {"expect": {"alpha": "more"}}}, "up or down"),
        ({"judging": {"margins": {"alfa": 1}}}, "Did you mean 'alpha'"),
        ({"judging": {"measures": "reward"}}, "one number for each subject"),
        ({"judging": {"run": 5}}, "Did you mean 'runs'"),
        ({"judging": {"runs": 10**9}}, "outside its range"),
    ],
)
def test_a_check_with_no_meaning_is_refused_before_the_fit(varied, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        fitted(**{"data": varied.trials, "task": BANDIT, "models": "q-learning", "out": tmp_path} | options)
    assert not list(tmp_path.iterdir())
