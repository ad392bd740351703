"""Scores of a file, their summary, and how they are saved and shown."""

import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

from crosslevel.core.errors import InputError
from crosslevel.core.tables import read_table
from crosslevel.tasks import score

LABELS = ["=1+1", "<b>", "007"]
TRIALS = pd.DataFrame(
    {
        "subject": [label for label in LABELS for _ in range(4)],
        "condition": r"<i>$\dose{$",
        "best": 1,
        "choice": [1, 1, 1, 1, 1, 1, 2, 2, 1, 1, 1, 2],
        "reward": [1, 0] * 6,
    }
)


def test_the_summary_is_students_interval_over_subjects():
    row = score(TRIALS, "bandit").summary.set_index("score").loc["accuracy"]
    interval = stats.ttest_1samp([1, 0.5, 0.75], 0).confidence_interval()
    assert row[["estimate", "low", "high"]].tolist() == pytest.approx([0.75, *interval])


def test_labels_stay_text_in_spreadsheets_notebooks_and_figures(tmp_path):
    result = score(TRIALS, "bandit", out=tmp_path)
    assert "\n'=1+1," in (tmp_path / "scores.csv").read_text()
    assert read_table(tmp_path / "scores.csv")["subject"].unique().tolist() == LABELS
    pd.testing.assert_frame_equal(score(tmp_path / "trials.csv", "bandit").scores, result.scores)
    assert "&lt;i&gt;" in result._repr_html_() and "<i>" not in result._repr_html_()
    two = score(pd.concat([TRIALS, TRIALS.assign(condition="b")]), "bandit")
    for figure in (two.plot(), two.plot_scores()):
        figure.canvas.draw()
        assert len(figure.axes[0].get_legend().get_texts()) == 2
        pyplot.close(figure)


def test_saving_never_replaces_the_input_or_other_results(tmp_path):
    score(TRIALS, "bandit", out=tmp_path)
    before = (tmp_path / "trials.csv").read_bytes()
    with pytest.raises(InputError, match=r"other settings \(checksum"):
        score(TRIALS.assign(reward=1), "bandit", out=tmp_path)
    with pytest.raises(InputError, match="is read by this run"):
        score(tmp_path / "trials.csv", "bandit", out=tmp_path, overwrite=True)
    assert (tmp_path / "trials.csv").read_bytes() == before
