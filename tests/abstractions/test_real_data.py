"""Public files, as their authors saved them. See ``docs/fitting.md`` and the pages on each model."""

import os
from pathlib import Path

import pytest
from scipy import io, stats

from crosslevel.abstractions import fit
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task, read_trials, score

TASK, MODELS = "probabilistic-selection", ["q-learning", "q-gain-loss"]
MCCOY = {
    "columns": {"pair": "Choice", "condition": "Medication"},
    "recode": {"pair": {1: "AB", 3: "CD", 5: "EF"}, "correct": {2: 0}},
}


def real(name, kind="pst"):
    folder = os.environ.get("CROSSLEVEL_DATA")
    if not (folder and (Path(folder) / kind / name).is_file()):
        pytest.skip(f"set CROSSLEVEL_DATA to a folder that holds {kind}/{name}")
    return Path(folder) / kind / name


def test_hddms_example_is_read_and_fitted():
    columns = {"pair": "cond", "correct": "response", "reward": "feedback"}
    result = fit(real("hddm_rlddm.csv"), TASK, MODELS, columns=columns, progress=False)
    trials = result.trials
    assert (len(trials), trials["subject"].nunique()) == (5280, 28)
    assert [trials["correct"].mean(), trials["rt"].mean()] == pytest.approx([0.6559, 1.0993], abs=1e-4)
    assert result.fits["converged"].all() and (result.comparison["pseudo_r2"] > 0.1).all()


@pytest.mark.parametrize("method", ["map", "ml"])
def test_two_learning_rates_beat_one_in_mccoy_2019(method):
    result = fit(real("mccoy2019_pd.csv"), TASK, MODELS, method, progress=False, **MCCOY)
    one = result.comparison.set_index("model").loc["q-learning"]
    assert len(result.fits) == 2 * 69 and one["delta_aic"] > 10 and one["delta_bic"] > 10


def test_mccoys_patients_score_as_the_file_says():
    summary = score(real("mccoy2019_pd.csv"), TASK, keep={"Disease": 0}, **MCCOY).summary
    found = summary.pivot_table("estimate", "condition", "score")[["train_ab", "train_cd", "train_ef"]]
    assert found.to_numpy().ravel() == pytest.approx(
        [0.7824, 0.7227, 0.6418, 0.8256, 0.7174, 0.6424], abs=1e-4
    )


def test_mccoys_misleading_header_is_not_taken_at_its_word():
    with pytest.raises(InputError, match="for the pair shown, use the role pair"):
        read_trials(real("mccoy2019_pd.csv"), TASK)


def test_roitman_and_shadlens_monkey_has_the_exact_optimum():
    keep, task = {"monkey": 1, "rt>": 0.1, "rt<": 1.65}, get_task("random-dots", deadline=2)
    file = real("roitman2002.csv", "perceptual")
    result = fit(file, task, "ddm", "ml", keep=keep, progress=False)
    found = [*result.parameters["estimate"][:3], *result.fits[["log_likelihood", "n_trials"]].iloc[0]]
    assert found == pytest.approx([10.31, 2 * 0.746, 0.308, -205.5, 2611], rel=0.01)


def test_stimulation_lowers_the_theta_slope_in_cavanagh_2011():
    options = {"columns": {"condition": "dbs"}, "formulas": "boundary ~ 0 + conflict / z(theta)"}
    file = real("cavanagh2011_theta.csv", "conflict")
    result = fit(file, "reward-conflict", "ddm", progress=False, **options)
    slopes = result.parameters[result.parameters["term"] == "conflict=high:z(theta)"]
    off, on = slopes.pivot(index="subject", columns="condition", values="estimate")[["0", "1"]].to_numpy().T
    assert len(off) == 14 and off.mean() > 0 and stats.ttest_rel(off, on).confidence_interval().low > 0


def test_rlwm_has_its_authors_likelihood_and_beats_q_learning():
    trials = read_trials(real("collins2012.mat", "rlwm"), "set-size", recode={"rt": {-1: ""}}).trials
    trials = trials[trials["subject"].isin(["1", "2", "3"]) & (trials["rt"] > 0.15)]
    stored = io.loadmat(real("collins2012_author_fits.mat", "rlwm"), simplify_cells=True)
    # Their sixth model scales both updates after an error by one factor.
    alpha, stickiness, rho, decay, lapse, heeded, capacity = stored["All_Params"][5][0]
    theirs = {"alpha": alpha, "stickiness": stickiness, "rho": rho, "decay": decay, "lapse": lapse}
    theirs |= {"neglect": 1 - heeded, "capacity": capacity}
    held = fit(trials, "set-size", "rlwm", fixed=theirs, starts=1, progress=False)
    assert held.fits["log_likelihood"][0] == pytest.approx(stored["All_fits"][0, 1, 5], abs=1e-6)
    best = fit(trials, "set-size", ["rlwm", "q-learning"], starts=1, progress=False).comparison.iloc[0]
    assert (best["model"], best["best_by_bic"]) == ("rlwm", 3)


def test_the_card_sorting_models_fit_hbayesdms_example():
    task = get_task("card-sorting", sheet=real("hbayesdm_answersheet.txt", "wcst"))
    models = ["attentional-updating", "parallel-rl"]
    result = fit(real("hbayesdm_example.txt", "wcst"), task, models, starts=3, progress=False)
    assert result.fits["converged"].all() and (result.comparison["pseudo_r2"] > 0.5).all()
    assert result.comparison["n_trials"].tolist() == [1157, 1157]
