"""Recovery is good where a design has the information, and poor where it has not."""

import pandas as pd
import pytest
from matplotlib import pyplot

from crosslevel.abstractions import recover
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

BANDIT = get_task("bandit", schedule="reversing")


def test_recovery_needs_trials_and_intervals_cover():
    long = recover(BANDIT, "q-learning", 200, progress=False)
    short = recover(get_task("bandit", trials=8), "q-learning", 200, progress=False)
    assert (long.summary["correlation"] > 0.75).all() and not long.notes
    assert long.summary["coverage"].between(0.9, 0.995).all()
    assert (short.summary["correlation"] < 0.7).all() and "alpha is poorly recovered" in short.notes[0]


def test_td_is_recovered_from_dopamine():
    summary = recover("conditioning", "td", 30, progress=False).summary
    assert (summary["correlation"] > 0.9).all() and (summary["coverage"] > 0.8).all()


def test_the_generating_model_wins():
    truth = {"alpha_gain": (0.5, 0.8), "alpha_loss": (0.05, 0.1), "beta": 6}
    result = recover(BANDIT, ["q-learning", "q-gain-loss"], 40, truth=truth, progress=False)
    assert (result.confusion.query("simulated == fitted")["share_bic"] > 0.7).all()
    assert result.confusion.groupby("simulated")["share_aic"].sum().tolist() == pytest.approx([1, 1])
    assert result.recovery.query("parameter == 'alpha_gain'")["true"].between(0.5, 0.8).all()


def test_pooled_recovery_takes_a_row_of_truth_for_each_group(tmp_path):
    truth = pd.DataFrame({"alpha": [0.1, 0.3, 0.5], "beta": [6.0, 2.0, 4.0]})
    result = recover(BANDIT, "q-learning", 40, pooled=True, truth=truth, out=tmp_path, progress=False)
    assert result.recovery["true"].tolist() == truth.to_numpy().ravel().tolist()
    assert result.recovery["estimate"].tolist() == pytest.approx(result.recovery["true"].tolist(), rel=0.2)
    saved = {"run", "recovery", "recovery_summary", "recovery_correlations", "confusion"}
    assert {file.stem for file in tmp_path.iterdir()} == saved
    assert len(result.plot().axes) == 2
    pyplot.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": 2}, "needs 3 to"),
        ({"subjects": 50_000, "pooled": True}, "not 600,000"),
        ({"groups": 5}, "groups needs pooled"),
        ({"truth": {"alpha": (0, 3)}}, "outside its range"),
        ({"truth": {"alpha": [0.1, 0.2]}, "pooled": True}, "each of 12 groups"),
        ({"fixed": {"alpha": 0.1, "beta": 1}}, "nothing to recover"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        recover(BANDIT, "q-learning", **options)
