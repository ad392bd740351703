"""People's files of the tasks of memory and rules."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.io import savemat

from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, get_task, read_trials, score

DESIGNS = [
    ("delayed-response", {"positions": 5, "delay": (1.0, 2.5), "trials": 40, "distractors": 0.25}),
    ("ignore-update", {"trials": 24, "practice": 8, "controls": "off", "feedback": "practice"}),
    ("set-size", {"set_sizes": (2, 3, 5), "presentations": 4, "extra": 0}),
    ("card-sorting", {"trials": 60}),
    ("card-sorting", {"version": "classic"}),
    ("task-sets", {"design": "popularity", "train": 48, "transfer": 36}),
    ("hierarchical-rules", {"structure": "flat", "trials": 90}),
]
SHEET = [["Color", 1, 2, 3], ["Form", 2, 3, 3], ["Number", 3, 4, 1]]


def erratic(seed=0):
    """Return an answer that is mostly right, sometimes any key, and sometimes missing."""
    rng = np.random.default_rng(seed)

    def answer(epoch):
        count, keys = epoch.options.shape
        return np.where(rng.random(count) < 0.75, epoch.row["upper"], rng.integers(NONE, keys, count))

    return answer


def values(task, trials):
    return task.score(trials).set_index(["subject", "score"])["value"].sort_index()


@pytest.mark.parametrize(("name", "design"), DESIGNS)
def test_a_saved_table_gives_back_its_design_scores_and_figures(name, design, play, tmp_path):
    task = get_task(name, **design)
    trials, _ = play(task, erratic(), range(3))
    trials.to_csv(tmp_path / "trials.csv", index=False, sep=";", decimal=",")
    result = score(tmp_path / "trials.csv", name)
    assert result.task.settings == task.settings
    np.testing.assert_allclose(values(result.task, result.trials), values(task, trials))
    untimed = trials.assign(rt=np.nan)
    assert task.drawable(untimed) == [chart for chart in task.charts if chart != "distributions"]
    for chart in (None, *task.drawable(untimed)):
        figure = task.plot(untimed, chart=chart, simulated=untimed)
        assert {"-", "--"} <= {line.get_linestyle() for line in figure.axes[0].lines}
        pyplot.close(figure)


@pytest.mark.parametrize(
    ("name", "design", "dropped"),
    [
        ("delayed-response", {}, ["correct", "reward"]),
        ("ignore-update", {}, ["choice", "reward", "phase"]),
        ("set-size", {"set_sizes": "2,4"}, ["set_size", "answer", "presentation", "delay", "correct"]),
        ("card-sorting", {"version": "classic"}, ["rule", "category", "completed", "correct"]),
        ("card-sorting", {"version": "classic", "categories": 1}, ["completed"]),
        ("task-sets", {}, ["answer", "reward"]),
        ("hierarchical-rules", {}, ["structure", "correct", "reward"]),
    ],
)
def test_columns_that_follow_from_the_others_are_worked_out(name, design, dropped, play):
    trials, _ = play(get_task(name, **design), erratic(), range(2))
    read = read_trials(trials.drop(columns=dropped), name).trials
    for column in set(dropped) - {"reward"}:
        assert (read[column].eq(trials[column]) | (read[column].isna() & trials[column].isna())).all(), column


def test_the_names_of_keys_and_stimuli_do_not_matter(play):
    task = get_task("task-sets")
    trials, _ = play(task, erratic(), range(2))

    @settings(max_examples=8, deadline=None, derandomize=True)
    @given(st.permutations("dfjk"), st.permutations(["red", "green", "blue", "grey"]))
    def check(keys, colours):
        renamed = trials.assign(
            choice=trials["choice"].map(dict(zip("1234", keys, strict=True))),
            answer=[keys[key - 1].upper() for key in trials["answer"]],
            context=[colours[context - 1] for context in trials["context"]],
            shape=trials["shape"] + 10 * trials["subject"],
        )
        np.testing.assert_allclose(values(task, read_trials(renamed, task).trials), values(task, trials))

    check()


def at(row, **cells):
    def change(trials):
        trials = trials.astype(object)
        trials.loc[row, list(cells)] = list(cells.values())
        return trials

    return change


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("delayed-response", at(2, delay=3000), "row 3.*delay_ms"),
        ("delayed-response", at(2, correct=0, reward=0), "row 3.*does not fit cue"),
        ("ignore-update", at(2, trial_type="Ignore control", probe_type="discarded"), "nothing is discarded"),
        ("ignore-update", lambda t: t.drop(columns=["choice", "correct", "reward"]), "choice or correct"),
        ("set-size", at(2, choice=-1), "row 3.*--recode choice:-1="),
        ("set-size", at(2, choice=-1, correct=-1, rt=-1), "row 3.*--recode rt:-1="),
        ("set-size", at(2, choice=0), "row 3.*--recode choice:0="),
        ("set-size", at(2, reward=0), "row 3.*correct is 1 but reward is 0"),
        ("set-size", at(2, stimulus=9), "values of stimulus in one block"),
        ("set-size", at(2, block=2), "returns to block 1"),
        ("set-size", at(2, set_size=1), "set size changes"),
        ("set-size", lambda t: t.drop(columns=["answer", "correct", "reward"]), "Nothing says"),
        ("card-sorting", lambda t: t.drop(columns=["colour", "shape", "number"]), "--set sheet=FILE"),
        (
            "card-sorting",
            lambda t: at(2, colour=1, shape=2, number=3, choice=4)(t).drop(columns="rule"),
            "points",
        ),
        ("task-sets", lambda t: t.assign(context=(t["context"] - 1) % 2 + 1), "--column session=HEADER"),
        ("hierarchical-rules", at(2, structure="flat"), "--column condition=HEADER"),
    ],
)
def test_a_file_that_does_not_fit_its_task_is_refused(name, change, message, play):
    task = get_task(name, **{"set-size": {"set_sizes": "2,3"}}.get(name, {}))
    trials, _ = play(task, lambda epoch: epoch.row["upper"])
    with pytest.raises(InputError, match=message):
        read_trials(change(trials), name)


def sheet(folder, rows, separator=","):
    (folder / "sheet.txt").write_text("\r\n".join(separator.join(map(str, row)) for row in rows))
    return get_task("card-sorting", sheet=folder / "sheet.txt")


@pytest.mark.parametrize(
    "rows", [SHEET, [["", 1, 2, 3], *SHEET], list(zip(["card", 1, 2, 3], *SHEET, strict=True))]
)
def test_an_answer_sheet_deals_the_cards_to_people_and_to_simulations(rows, tmp_path, play):
    task = sheet(tmp_path, rows, "\t")
    read = read_trials(pd.DataFrame({"trial": [1, 3], "choice": [2, 3], "outcome": [0, 1]}), task).trials
    assert read[["colour", "shape", "number"]].values.tolist() == [[1, 2, 3], [3, 3, 1]]
    assert read["category"].fillna("").tolist() == ["shape", ""] and read["rule"].tolist() == ["colour"] * 2
    assert play(task, erratic())[0]["number"].head(4).tolist() == [3, 4, 1, 3]


@pytest.mark.parametrize(
    ("rows", "trial", "message"),
    [
        (SHEET, 4, "trial 4 is not on the answer sheet"),
        (SHEET[:2], 1, "names number 0 times"),
        ([*SHEET[:2], ["Number", 3, 5, 1]], 1, "holds '5' for number"),
        ([*SHEET[:2], ["Number", 3, "", 1]], 1, "lacks some cards"),
    ],
)
def test_a_wrong_answer_sheet_is_refused(rows, trial, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_trials(pd.DataFrame({"trial": [trial], "choice": 1, "outcome": 1}), sheet(tmp_path, rows))


def test_a_matlab_matrix_is_read_like_its_table(play, tmp_path):
    trials = play(get_task("set-size", set_sizes="2,3"), erratic())[0].astype(float)
    file = tmp_path / "trials.mat"
    savemat(file, {"data": trials.to_numpy(), "names": np.array(trials.columns, object)})
    np.testing.assert_allclose(*(score(source, "set-size").scores["value"] for source in (file, trials)))
    savemat(file, {"data": trials.to_numpy()})
    with pytest.raises(InputError, match="one cell array that names its columns"):
        read_trials(file, "set-size")
    file.write_text("block,stimulus\n")
    with pytest.raises(InputError, match="as a MATLAB file"):
        read_trials(file, "set-size")


def test_a_slip_in_a_subjects_name_is_mended_or_pointed_out(play):
    trials, _ = play(get_task("delayed-response"), erratic(), range(2))
    trials["subject"] = ["Zoe\u0308", "Zoë.", *["Zoë"] * 94, *["Bo"] * 96]
    reading = read_trials(trials, "delayed-response")
    assert reading.trials["subject"].nunique() == 3 and "usual trials: 'Zoë.'" in reading.notes[-1]
