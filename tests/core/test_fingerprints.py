import subprocess
import sys

import pytest

from crosslevel.core.fingerprints import fingerprint
from crosslevel.tasks import get_task

SOURCE = """
from crosslevel.tasks.bandit import Bandit

PAY = {"win": 1}
UNUSED = 5

def scaled(x, by=2):
    return [x * by * PAY[key] for key in ("win",)]

class Mine(Bandit):
    def payoff(self):
        return scaled(3)
"""


def digest(source):
    scope = {"__name__": "mine"}
    exec(source, scope)
    return fingerprint(scope["Mine"]())


@pytest.mark.parametrize(
    ("old", "new"), [(": 1}", ": 0}"), ("by=2", "by=4"), ("x * by", "x + by"), ("(3)", "(4)")]
)
def test_an_edit_to_anything_that_a_task_uses_shows(old, new):
    assert digest(SOURCE.replace(old, new)) != digest(SOURCE)


def test_other_edits_do_not():
    assert digest("# A note.\n" + SOURCE.replace("UNUSED = 5", "UNUSED = 6")) == digest(SOURCE)


def test_settings_count_and_another_process_agrees():
    code = "from crosslevel.circuits import prepare; print(prepare('basal-ganglia', 'bandit').fingerprint)"
    first, second = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert first == second
    assert fingerprint(get_task("bandit", arms=3)) != fingerprint(get_task("bandit"))
