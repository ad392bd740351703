"""Files laid out for hBayesDM and HDDM need no options, and options still have the last word."""

import pandas as pd
import pytest

from crosslevel.core.errors import InputError
from crosslevel.tasks import read_trials

SELECTION = "probabilistic-selection"
TIMES = "subjID choice RT|1 1 .5|1 2 .6|2 1 .7"
LEARNING = (
    "subj_idx response rt split_by feedback q_init|4 0.0 1.2 1 0.0 .5|4 1.0 .7 0 1.0 .5|4 1.0 .6 1 0.0 .5"
)


@pytest.fixture
def read(tmp_path):
    def from_rows(rows, task, **options):
        (tmp_path / "trials.txt").write_text(rows.replace("|", "\n").replace(" ", "\t"))
        return read_trials(tmp_path / "trials.txt", task, **options)

    return from_rows


@pytest.mark.parametrize(
    ("task", "rows", "expected"),
    [
        (
            SELECTION,
            '"subjID" "type" "choice" "reward"|1 12 0 0|1 56 1 0|1 43 1 1',
            {"left": list("AED"), "choice": list("BED"), "correct": [0, 1, 0], "reward": [0, 0, 1]},
        ),
        (
            SELECTION,
            "subjID iter cond prob choice RT feedback|1 1 1 .8 2 2.8 0|1 1 2 .7 1 1.1 1|1 1 3 .6 2 2.5 1",
            {"choice": list("BCF"), "reward": [0, 1, 1], "rt": [2.8, 1.1, 2.5]},
        ),
        (SELECTION, LEARNING, {"choice": list("DAC"), "reward": [0, 1, 0]}),
        (SELECTION, "subj_idx response cond split_by feedback|1 1 EF 0 1", {"choice": ["E"]}),
        ("bandit", LEARNING, {"session": list("110"), "choice": list("211"), "rt": [1.2, 0.6, 0.7]}),
        ("bandit", "subjID trial choice outcome|1 1 1 1|1 2 2 -1", {"choice": ["1", "2"], "reward": [1, 0]}),
        (
            "bandit",
            "subjID block trial choice outcome|1 1 1 2 25|1 1 2 2 -25|1 2 1 1 25",
            {"session": list("112"), "reward": [1, 0, 1]},
        ),
        ("two-choice", TIMES, {"choice": [0, 1, 0]}),
        ("two-choice", "subj_idx rt|0 -.5|0 .6", {"choice": [0, 1], "rt": [0.5, 0.6]}),
        ("reward-conflict", "subj_idx stim rt response|0 WW -.5 0|0 WL .6 1", {"rt": [0.5, 0.6]}),
    ],
)
def test_each_layout_is_read_and_named(read, task, rows, expected):
    reading = read(rows, task)
    assert reading.trials[list(expected)].to_dict("list") == expected
    assert sum(note.startswith("Read this as") for note in reading.notes) == 1
    pd.testing.assert_frame_equal(read_trials(reading.trials, task).trials, reading.trials)


def test_options_and_our_own_codes_come_first(read):
    assert read(TIMES, "two-choice", recode={"choice": {2: 0}}).trials["choice"].tolist() == [1, 0, 1]
    assert read(TIMES.replace("1 2", "1 0"), "two-choice").trials["choice"].tolist() == [1, 0, 1]
    assert read(TIMES.replace("1 2", "1 1"), "two-choice").trials["choice"].tolist() == [1, 1, 1]
    missed = read(TIMES + "|2 0 .9", "two-choice", recode={"choice": {0: ""}}).trials
    assert missed["choice"].fillna(-9).tolist() == [0, 1, 0, -9]


def test_a_layout_is_known_from_all_files_together(tmp_path):
    (tmp_path / "a.csv").write_text("subjID,choice,RT\n1,1,0.5\n")
    (tmp_path / "b.csv").write_text("RT,choice,subjID\n0.5,2,2\n")
    assert read_trials(sorted(tmp_path.iterdir()), "two-choice").trials["choice"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("task", "rows", "message"),
    [
        ("two-choice", TIMES + "|2 0 .9", "choice holds '2'"),
        (SELECTION, LEARNING + "|4 -1 .5 2 0 .5", "line 5: response holds '-1'.*--recode correct:-1="),
        ("two-choice", "subj_idx rt response|0 -1 0|0 .6 1", "--recode rt:-1="),
        ("bandit", "subjID choice outcome|1 1 1|1 2 -1|1 2 0", "outcome holds '-1'"),
    ],
)
def test_a_code_that_the_layout_lacks_is_not_guessed(read, task, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows, task)
