"""Files as people save them give the clean file's trials, or a message that names the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosslevel.core.errors import InputError
from crosslevel.tasks import files, get_task, read_trials
from crosslevel.tasks.columns import MISSING, number, plain_numbers

SELECTION = "probabilistic-selection"
CLEAN = """subject,trial,phase,left,right,choice,reward,rt
007,1,train,A,B,A,1,0.61
007,2,train,D,C,,,
007,3,test,A,C,C,,1.25
Zoé,1,train,E,F,F,0,0.7
Zoé,2,test,B,D,D,,0.95
"""


@pytest.fixture
def read(tmp_path):
    def from_text(content, task=SELECTION, name="trials.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trials(tmp_path / name, task, **options)

    return from_text


def assert_clean(trials):
    assert trials["subject"].tolist() == ["007"] * 3 + ["Zoé"] * 2
    assert trials["trial"].tolist() == [1, 2, 3, 1, 2]
    assert trials["phase"].tolist() == ["train", "train", "test", "train", "test"]
    assert trials["choice"].fillna("").tolist() == ["A", "", "C", "F", "D"]
    np.testing.assert_array_equal(trials["correct"], [1, np.nan, 0, 0, 1])
    np.testing.assert_array_equal(trials["reward"], [1, np.nan, np.nan, 0, np.nan])
    np.testing.assert_array_equal(trials["rt"], [0.61, np.nan, 1.25, 0.7, 0.95])


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["Choice task, spring; by subject"], []], [["Subject", "Zoé"], ["", ""]]]),
    decimal=st.sampled_from(".,"),
    missing=st.sampled_from(["", "NA", "NaN", "None"]),
    pad=st.sampled_from(["", " ", "\xa0"]),
    margin=st.sampled_from([[], [""]]),
    order=st.permutations(range(8)),
)
def test_any_mix_of_respellings_gives_the_clean_trials(
    tmp_path_factory, separator, encoding, newline, case, quoting, above, decimal, missing, pad, margin, order
):
    rows = []
    for subject, *cells in csv.reader(io.StringIO(CLEAN)):
        cells = [subject, *(case(cell).replace(".", decimal) or missing for cell in cells)]
        rows += [[*margin, *(cells[i] + pad for i in order), *margin], margin * 10]
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "respelt.csv"
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(above + rows)
    path.write_bytes(text.getvalue().encode(encoding))
    assert_clean(read_trials(path, SELECTION).trials)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, len(CLEAN)), st.integers(0, 30), st.text('",;\n\0{}-1eA. ', max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, at, cut, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes((CLEAN[:at] + junk + CLEAN[at + cut :]).encode())
    try:
        trials = read_trials(path, SELECTION).trials
    except InputError as error:
        assert len(str(error)) < 600
    else:
        assert trials["choice"].dropna().isin(list("ABCDEF")).all() and not (trials["rt"] <= 0).any()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats().map(str) | st.text("0179.-e_ NA", max_size=5), min_size=1, max_size=3))
def test_the_quick_way_to_numbers_agrees_with_the_careful_one(cells):
    assert plain_numbers(pd.Series(["-1.5e3", "", "0.25"])) is not None
    if (found := plain_numbers(pd.Series(cells, dtype=object))) is not None:
        np.testing.assert_array_equal(found, [np.nan if c.lower() in MISSING else number(c) for c in cells])


def test_other_forms_of_the_same_file(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), name="trials.csv.gz").trials)
    assert_clean(read(CLEAN.replace(",,,", ",NA,NA,NA").replace(",,", ",NA,").replace(",", "  ")).trials)
    assert_clean(read(CLEAN.replace("Zoé,1", CLEAN.splitlines()[0] + "\nZoé,1")).trials)
    assert_clean(read(CLEAN.replace("subject", "Participant ID").replace("Zoé,2", "ZOÉ,2")).trials)
    assert_clean(read_trials(read(CLEAN).trials, SELECTION).trials)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.61", "-1", r"line 2: -1 is not a response time.*--recode rt:-1="),
        ("0.7", "700", r"line 5 .*median response time of 350.*--column rt_ms="),
        ("0.61", "0,61", r"line 2: there are more cells than the 8 headers"),
        ("F,0,", "F,-1,", r"line 5: reward holds '-1', but reward must be 1 .* --recode reward:-1="),
        ("A,B,A", "A,B,C", r"line 2: the choice is C, but A and B were shown"),
        ("test", "train", r"line 4 \(and 1 more\): AC is not a training pair"),
        ("007,2,train,D,C", "007,1,train,B,A", r"line 3: subject 007's trial number falls back to 1"),
        ("Zoé,2", ",2", r"line 6: subject is empty"),
        ("reward", "feedback", r"line 2 .*no column for reward.*--column reward=HEADER"),
        ("rt\n", "choice\n", r"could each be choice"),
        ("0.95\n", "0.95\nEnd of file\n", r"line 7: 'End of file' is not a row"),
        ("0.61", '"0.61', r"unmatched quotation mark"),
        (CLEAN, "", r"is empty"),
        (CLEAN, CLEAN.splitlines()[0], r"no trials below its header"),
        (CLEAN, "PK\x03\x04", r"not a zip file.*as CSV"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line_and_remedy(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_the_options_that_messages_name_mend_the_file(read):
    text = CLEAN.replace(",,,", ",-1,-1,-1").replace("0.61", "610").replace("1.25", "1250")
    text = text.replace("0.7", "700").replace("0.95", "950").replace("reward", "Won?")
    recode = {role: {-1: ""} for role in ("choice", "reward", "rt_ms")}
    assert_clean(read(text, columns={"rt_ms": "rt", "reward": "won"}, recode=recode).trials)
    with pytest.raises(InputError, match=r"line 4: rt holds '1,250'.*thousands"):
        read(text.replace("1250", '"1,250"'), columns={"rt_ms": "rt", "reward": "won"}, recode=recode)


def test_a_training_file_may_give_the_pair_and_whether_the_better_option_was_chosen(read):
    text = "Choice,Correct,Reward,Stage\n1,1,1,real\n3,2,0,real\n1,1,1,practice\n5,1,0,Real\n"
    recode = {"pair": {1: "AB", 3: "CD", 5: "EF"}, "correct": {2: 0}}
    reading = read(text, name="p01.csv", columns={"pair": "Choice"}, recode=recode, keep={"stage": "real"})
    assert reading.trials[["subject", "choice"]].to_numpy().tolist() == [["p01", c] for c in "ADE"]
    assert "Rows left out by --keep stage=real: 1." in reading.notes and reading.task.phases == ("train",)
    with pytest.raises(InputError, match=r"No rows are left.*'real', 'practice'"):
        read(text, columns={"pair": "Choice"}, recode=recode, keep={"stage": "main"})


def test_interleaved_conditions_do_not_split_a_learning_history(read):
    text = "subject,condition,choice,reward\n1,easy,1,1\n1,hard,2,0\n1,easy,1,0\n1,hard,3,1\n"
    with pytest.raises(InputError, match=r"line 4 .*returns to condition easy.*--column condition="):
        read(text, "bandit")
    reading = read(text, "bandit", columns={"condition": ""})
    assert set(reading.trials["condition"]) == {"all"} and reading.task.options == ("1", "2", "3")
    assert reading.trials["file_condition"].tolist() == ["easy", "hard"] * 2


def test_trial_numbers_may_restart_within_a_pair(read):
    reading = read("trial,pair,correct,reward\n1,AB,1,1\n1,CD,0,1\n2,AB,1,0\n")
    assert reading.trials["trial"].tolist() == [1, 2, 3] and any("within pair" in n for n in reading.notes)


@pytest.mark.parametrize(("criterion", "blocks"), [("on", 6), ("off", 3)])
def test_the_trials_show_whether_training_ended_at_the_criterion(criterion, blocks, play):
    task = get_task(SELECTION, criterion=criterion, blocks=3)
    trials, _ = play(task, lambda epoch: epoch.options[:, 0] % 2)
    found = read_trials(trials, SELECTION).task.settings
    assert (found["criterion"], found["blocks"]) == (criterion, blocks)
    assert read_trials(trials, get_task(SELECTION, blocks=9)).task.settings["blocks"] == 9


def test_reversed_codes_are_noticed():
    rng = np.random.default_rng(0)
    correct = rng.random(300) < 0.7
    trials = pd.DataFrame({"pair": "AB", "correct": ~correct, "reward": correct == (rng.random(300) < 0.8)})
    with pytest.raises(InputError, match="seem reversed"):
        read_trials(trials, SELECTION)
    assert (
        read_trials(trials, SELECTION, recode={"correct": {True: 0, False: 1}})
        .trials["correct"]
        .eq(correct)
        .all()
    )


def test_several_files_are_joined_only_if_alike(tmp_path):
    texts = {
        "a.csv": "choice,reward\n1,1\n",
        "b.csv": "Reward;Choice\n0;2\n",
        "c.csv": "choice,reward,best\n1,1,1\n",
    }
    a, b, c = (tmp_path / name for name in texts)
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert read_trials([a, b], "bandit").trials[["subject", "choice"]].to_numpy().tolist() == [
        ["a", "1"],
        ["b", "2"],
    ]
    for paths, message in (
        ([a, c], "a.csv has none"),
        ([a, a], "named twice"),
        ([tmp_path / "d"], "No such file"),
    ):
        with pytest.raises(InputError, match=message):
            read_trials(paths, "bandit")


def test_a_table_past_the_limit_is_refused_before_it_is_built(read):
    with pytest.raises(InputError, match="over 50,000,000 cells"):
        read("choice,reward" + ",other" * 1000 + "\n1,1" * 60_000, "bandit")


def test_a_file_past_the_limit_is_refused_even_if_compressed(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="over 1 MB"):
        read(gzip.compress(b"1,1\n" * 2**20), name="large.csv.gz")
