"""The tasks of memory and rules, done by agents who go only by what is shown."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Response, get_task
from crosslevel.tasks.estimates import learning_curve

NAMES = ("delayed-response", "ignore-update", "set-size", "card-sorting", "task-sets", "hierarchical-rules")


class Watcher:
    """One subject, who sees the indices of the features that are on. It is never given `Epoch.row`."""

    n_subjects = 1

    def present(self, epoch):
        seen = {name: tuple(np.flatnonzero(values[0])) for name, values in epoch.features.items()}
        if epoch.reward is not None:
            self.learn(seen, self.key, epoch.reward[0])
        elif epoch.respond:
            self.key = self.act(seen)
            return Response(np.array([self.key]), np.array([np.nan if self.key == NONE else 0.5]))
        else:
            self.watch(seen)
        return Response(np.array([NONE]), np.array([np.nan]))

    def watch(self, seen):
        pass

    def learn(self, seen, key, reward):
        pass


class Holder(Watcher):
    """Keeps the last items whose marker it `admits`."""

    def __init__(self, admits):
        self.admits = admits

    def watch(self, seen):
        if seen.get("item") and seen["marker"][0] in self.admits:
            self.held = seen["item"]

    def act(self, seen):
        return int(seen["probe"][0] in self.held) if "probe" in seen else self.held[0]


class Eliminator(Watcher):
    """Tries the keys in turn for each value of some features, until one pays."""

    def __init__(self, *view):
        self.view, self.errors = view, Counter()

    def act(self, seen):
        self.stimulus = tuple(seen[name] for name in self.view)
        return self.errors[self.stimulus] % self.keys

    def learn(self, seen, key, reward):
        self.errors[self.stimulus] += reward == 0


class Sorter(Watcher):
    """Sorts by one dimension, and after an error moves on by each of `steps` in turn."""

    def __init__(self, *steps):
        self.steps, self.errors, self.dimension = steps, 0, 0

    def act(self, seen):
        return seen["card"][self.dimension] % 4

    def learn(self, seen, key, reward):
        if not reward:
            self.dimension = (self.dimension + self.steps[self.errors % len(self.steps)]) % 3
        self.errors = 0 if reward else self.errors + 1


def do(agent, name, **settings):
    task = get_task(name, **settings)
    agent.keys = len(task.options)
    trials = task.run(agent, [stream(0, name)])
    return trials, scores(task, trials)


def scores(task, trials):
    return task.score(trials).groupby("score")["value"].mean()


def right(epoch):
    return epoch.row["upper"]


@pytest.mark.parametrize("name", NAMES)
def test_displays_are_as_declared_and_the_keys_come_only_with_the_choice(name, play):
    task = get_task(name)
    trials, epochs = play(task, right, range(2))
    assert (trials["correct"] == 1).all() and (trials["reward"] == 1).all()
    for epoch, following in pairwise(epochs):
        assert (epoch.options is not None) == (epoch.name in ("choice", "wait", "outcome"))
        for feature, values in epoch.features.items():
            assert values.shape == (2, task.display.features[feature]) and set(values.flat) <= {0, 1}
            if epoch.name in ("context", "choice", "wait"):
                assert (following.features[feature] == values).all()
    for column, most in task.cues.items():
        assert set(trials[column]) == set(range(1, most + 1))


def test_a_distractor_costs_only_the_memory_that_admits_it():
    settings = {"delay": "1,4", "distractors": 0.25}
    trials, shut = do(Holder({0}), "delayed-response", **settings)
    assert trials.groupby("delay")["distractor"].agg(["count", "size"]).values.tolist() == [[12, 48]] * 2
    assert shut[["accuracy", "distractor_cost", "intrusions", "error"]].tolist() == [1, 0, 0, 0]
    trials, leaky = do(Holder({0, 1}), "delayed-response", **settings)
    assert leaky[["accuracy", "distractor_cost", "intrusions"]].tolist() == [0.75, 1, 1]
    angle = np.degrees(np.abs(np.angle(np.exp(2j * np.pi * (trials["distractor"] - trials["cue"]) / 8))))
    assert leaky["error"] == pytest.approx(np.nan_to_num(angle).mean())
    assert leaky["attraction"] == pytest.approx(angle[angle < 179].mean())


def test_the_delay_runs_from_the_cue_to_the_choice_and_its_cost_is_scored(play):
    task = get_task("delayed-response", delay="1,3", distractors=0)
    trials, epochs = play(task, lambda epoch: (right(epoch) + (epoch.row["delay"] > 2)) % 8)
    waited = sum(np.sum(epoch.duration) for epoch in epochs if epoch.name in ("delay", "distractor"))
    assert waited == pytest.approx(trials["delay"].sum())
    assert scores(task, trials)[["delay_cost", "decay_slope"]].tolist() == pytest.approx([1, -0.5])
    with pytest.raises(InputError, match="no room"):
        get_task("delayed-response", delay=0.2)


def test_an_open_gate_fails_only_to_ignore():
    trials, gated = do(Holder({0}), "ignore-update", practice=8, feedback="practice")
    assert gated["accuracy"] == 1
    assert trials.groupby("phase")["reward"].count().to_dict() == {"practice": 8, "test": 0}
    test = trials.query("phase == 'test'")
    assert (
        pd.crosstab(test["trial_type"], test["probe_type"]).values.tolist() == [[8, 8, 16], [0, 16, 16]] * 2
    )
    _, leaky = do(Holder({0, 1}), "ignore-update", practice=8)
    expected = {"ignore_cost": 0.75, "update_cost": 0, "intrusions_ignore": 1, "intrusions_update": 0}
    expected |= {"false_alarms": 0, "accuracy": 1 - 0.75 / 4}
    assert leaky[list(expected)].to_dict() == expected


def test_a_block_ends_once_its_own_images_are_learned(play):
    learner = Eliminator("image")
    trials, found = do(learner, "set-size")
    assert len(learner.errors) == 67 and found["late_accuracy"] == 1
    assert set(trials.groupby(["block", "stimulus"]).size()) == {9}
    task = get_task("set-size", set_sizes="2,6")
    trials, _ = play(task, lambda epoch: (right(epoch) + (epoch.row["set_size"] == 6)) % 3, range(4))
    assert trials.groupby("set_size")["presentation"].max().to_dict() == {2: 9, 6: 15}
    assert scores(task, trials)["set_size_slope"] == pytest.approx(-1 / 4)


def test_delay_counts_the_trials_since_the_image_was_last_right():
    trials, _ = do(Eliminator("image"), "set-size", set_sizes="3,5")
    last = {}
    for row in trials.itertuples():
        np.testing.assert_equal(row.delay, row.trial - last.get((row.block, row.stimulus), np.nan))
        if row.correct:
            last[row.block, row.stimulus] = row.trial


def test_card_sorting_tells_kinds_of_error_apart():
    trials, ideal = do(Sorter(1), "card-sorting")
    assert ideal[["perseveration", "set_loss", "inference_errors", "categories"]].tolist() == [0, 0, 0, 42]
    runs = trials.groupby((trials["rule"] != trials["rule"].shift()).cumsum())["correct"].sum()
    assert set(runs) == {2, 3, 4, 5} and len(runs) == 42
    assert (trials[["colour", "shape", "number"]].nunique(axis=1) == 3).all()
    trials, stuck = do(Sorter(0), "card-sorting")
    assert stuck["perseveration"] == 1 and stuck["categories"] <= 1 and len(trials) == 250
    assert do(Sorter(1, -1), "card-sorting")[1]["inference_errors"] == 1


def test_the_classic_test_takes_the_rules_in_turn():
    trials, found = do(Sorter(1), "card-sorting", version="classic")
    assert trials.query("completed == 1")["rule"].tolist() == ["colour", "shape", "number"] * 2
    assert found["categories"] == 6 and len(trials[:64].drop_duplicates(["colour", "shape", "number"])) == 64


def test_shunning_a_punished_key_gives_the_effect_of_response_demand():
    class Shunner(Sorter):
        shunned = NONE

        def act(self, seen):
            self.dimension = (self.dimension + (super().act(seen) == self.shunned)) % 3
            return super().act(seen)

        def learn(self, seen, key, reward):
            self.shunned = NONE if reward else key

    _, found = do(Shunner(), "card-sorting")
    names = [
        "perseveration_alternation",
        "perseveration_repetition",
        "perseveration_demand",
        "set_loss_demand",
    ]
    assert found[names].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("design", "transfer", "popularity"), [("transfer", 0.5, None), ("popularity", 0, 1)]
)
def test_carrying_the_first_rule_into_new_contexts_is_scored_as_transfer(design, transfer, popularity, play):
    first = {}

    def answer(epoch):
        context, shape = epoch.row["context"][0], epoch.row["shape"][0]
        if context == 1:
            first[shape] = right(epoch)
        return right(epoch) if epoch.phase == "train" else first[shape]

    task = get_task("task-sets", design=design, transfer=96)
    found = scores(task, play(task, answer)[0])
    assert (found["transfer"], found.get("popularity"), found["old_rule_errors"]) == (transfer, popularity, 1)


def test_switch_cost_is_the_time_added_by_a_change_of_context(play):
    task = get_task("task-sets")
    trials, _ = play(task, right)
    trials["rt"] += 0.2 * (trials["context"].diff() != 0)
    assert scores(task, trials)["switch_cost"] == pytest.approx(0.2)


@pytest.mark.parametrize("view", [("image",), ("context", "attributes")])
@pytest.mark.parametrize("name", ["task-sets", "hierarchical-rules"])
def test_what_is_shown_settles_the_key(name, view):
    trials, _ = do(Eliminator(*view), name)
    assert trials["correct"].tail(40).all()


def test_only_the_hierarchical_set_has_one_relevant_dimension_under_each_colour(play):
    for structure, expected in (("hierarchical", [[1, 3], [3, 1]]), ("flat", None)):
        trials, _ = play(get_task("hierarchical-rules", structure=structure, trials=18), right, range(20))
        assert set(trials.groupby(["subject", "answer"]).size()) == {6}
        for _, own in trials.groupby("subject"):
            keys = [
                [rows.groupby(name)["answer"].nunique().max() for name in ("shape", "orientation")]
                for _, rows in own.groupby("colour")
            ]
            assert sorted(keys) == expected if expected else max(map(min, keys)) > 1


def test_onset_and_steepness_recover_a_learning_curve_and_ignore_guessing(play):
    task, rng = get_task("hierarchical-rules"), np.random.default_rng(0)
    trials, _ = play(task, right, range(20))

    def found(accuracy):
        return scores(task, trials.assign(correct=1.0 * (rng.random(len(trials)) < accuracy)))

    abrupt = found(np.where(trials["trial"] > 100, 0.95, 1 / 3))
    gradual = found(1 / 3 + 0.6 * trials["trial"] / 360)  # it too reaches 0.5 on trial 100
    assert [abrupt["learning_onset"], gradual["learning_onset"]] == pytest.approx([100, 100], abs=20)
    assert abrupt["steepness"] > 0.5 and gradual["steepness"] < 0.2
    guesses = [learning_curve(1.0 * (rng.random(360) < 1 / 3), 1 / 3)[-1] for _ in range(200)]
    assert np.mean(np.array(guesses) >= 0.5) < 0.025
