"""How often a sweep of nothing claims a link, through the real pooled fit and its bootstrap."""

import pandas as pd
import pytest
from scipy import stats

from crosslevel import abstractions
from crosslevel.core.seeds import stream
from crosslevel.linking import statistics
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.study import ModelEntry
from crosslevel.tasks import get_task

STUDIES, LEVELS, SUBJECTS = 120, 5, 10


@pytest.mark.reproduction
def test_sham_sweeps_claim_a_link_at_most_about_one_time_in_twenty():
    task, count, rng = get_task("bandit", trials=60), STUDIES * LEVELS * SUBJECTS, stream(0, "sham")
    unlike = {"alpha": rng.beta(1.5, 3, count), "beta": rng.uniform(0.5, 9, count)}  # so the model is wrong
    trials = abstractions.simulate_model("q-learning", task, unlike, count)
    trials["condition"] = (trials.subject - 1) // SUBJECTS
    estimator = Estimator(ModelEntry(name="q-learning", pooled=True, starts=1), "bandit", task)
    draws = estimator.samples(estimator.fit(trials, seed=0, jobs=1), draws=100, seed=0)
    study, level = divmod(draws.condition.astype(int), LEVELS)
    estimates = statistics.summarise(draws.assign(task=study, condition=level))
    slopes = statistics.slopes(estimates, {level: float(level) for level in range(LEVELS)})

    # Every claim needs `moves`; the gates, which are left out here, can only remove claims.
    claims = pd.Series(statistics.simultaneous(slopes, "slope", 2).moves).groupby(slopes.task).any()
    assert len(claims) == STUDIES and claims.sum() <= stats.binom.ppf(0.95, STUDIES, 0.05)
    assert 0.75 < (slopes.slope / slopes.se).std() < 1.25  # and not because the intervals are huge
