"""The task interface holds a timed signal with a staircase, and a trial with two responses."""

import numpy as np

from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Display, Epoch, Response, Task, get_task


class StopSignal(Task):
    options = ("left", "right")
    display = Display(channels=((0,), (1,)), features={"stop": 1})

    def trials(self, agent, rngs):
        n = len(rngs)
        delay, shown = np.full(n, 0.25), np.tile([0, 1], (n, 1))
        for _ in range(400):
            stop = np.array([rng.random() < 0.25 for rng in rngs])
            agent.present(Epoch("interval", 0.5))
            go = agent.present(Epoch("go", np.where(stop, delay, 1.0), options=shown, respond=True))
            waiting = stop & (go.channel == NONE)
            signal = {"stop": np.ones((n, 1))}
            late = agent.present(Epoch("stop", 1 - delay, "", shown, signal, respond=True, active=waiting))
            choice = np.where(waiting, late.channel, go.channel)
            yield {
                "stop": stop,
                "delay": delay,
                "choice": choice,
                "rt": np.where(waiting, delay + late.rt, go.rt),
            }
            delay += stop * np.where(choice == NONE, 0.05, -0.05)


class Race:
    """A go process of 0.5 ± 0.08 s races a stop process of 0.2 s."""

    n_subjects = 30

    def __init__(self):
        self.rng = stream(0, "race")

    def present(self, epoch):
        if epoch.name == "interval":
            self.left = self.rng.normal(0.5, 0.08, self.n_subjects) + epoch.duration
        rt, self.left = self.left, self.left - epoch.duration
        responds = epoch.respond & (rt < (0.2 if epoch.features else epoch.duration))
        return Response(np.where(responds, 0, NONE), np.where(responds, rt, np.nan))


def test_a_staircase_finds_the_latency_of_stopping():
    trials = get_task(StopSignal).run(Race(), [stream(0, subject) for subject in range(30)])
    stops, go_rt = trials[trials["stop"]], trials.loc[~trials["stop"], "rt"].mean()
    assert abs(stops["choice"].notna().mean() - 0.5) < 0.02
    assert abs(go_rt - stops["delay"].mean() - 0.2) < 0.01
    assert stops["rt"].mean() < go_rt - 0.02


class TwoStep(Task):
    options = ("a", "b", "a1", "a2", "b1", "b2")
    display = Display(channels=((0, 2, 4), (1, 3, 5)))
    option_columns = ("choice", "second")

    def trials(self, agent, rngs):
        for _ in range(200):
            first = agent.present(Epoch("first", 2.0, options=np.tile([0, 1], (len(rngs), 1)), respond=True))
            rare, luck = np.array([rng.random(2) < (0.3, 0.5) for rng in rngs]).T
            shown = 2 + 2 * (first.channel ^ rare)[:, None] + [0, 1]
            second = agent.present(Epoch("second", 2.0, options=shown, respond=True))
            agent.present(Epoch("outcome", 0.2, reward=1.0 * luck))
            yield {
                "choice": first.channel,
                "second": shown[:, 0] + second.channel,
                "rare": rare,
                "reward": luck,
            }


def test_a_second_response_can_depend_on_the_first(play):
    trials, _ = play(TwoStep(), lambda epoch: [0, 1] * 10, range(20))
    outcomes = trials.groupby(["choice", "rare"])["second"].agg(set).to_dict()
    assert outcomes == {("a", False): {"a1"}, ("a", True): {"b1"}, ("b", False): {"b2"}, ("b", True): {"a2"}}
    assert abs(trials["rare"].mean() - 0.3) < 0.03
