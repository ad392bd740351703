import numpy as np
import pytest

from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Response


class Scripted:
    """An agent whose channel is a function of the epoch, who takes 0.5 s, and who keeps every epoch."""

    def __init__(self, n_subjects, answer):
        self.n_subjects, self.answer, self.epochs = n_subjects, answer, []

    def present(self, epoch):
        self.epochs.append(epoch)
        channel = np.full(self.n_subjects, self.answer(epoch) if epoch.respond else NONE)
        channel = np.where(epoch.duration < 0.5, NONE, channel)
        return Response(channel, np.where(channel == NONE, np.nan, 0.5))


@pytest.fixture
def play():
    """Return a function that lets a scripted agent do a task, and returns the trials and the epochs."""

    def run(task, answer, subjects=(0,)):
        agent = Scripted(len(subjects), answer)
        return task.run(agent, [stream(0, subject) for subject in subjects]), agent.epochs

    return run
