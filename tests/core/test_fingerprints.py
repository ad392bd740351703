import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import interpolate, sparse, stats

from crosslevel.core import fingerprints
from crosslevel.core.fingerprints import fingerprint, own_modules
from crosslevel.tasks import bandit, get_task

SOURCE = '''
import functools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd

from crosslevel.tasks.bandit import Bandit

PAY = {"win": 1}
UNUSED = 5
OTHERS = SimpleNamespace(odds=pd.Series(range(100)).replace(50, 71), weights=np.full(2000, 0.25))

def scaled(x, by=2):
    """Old words."""
    return [x * by * PAY[key] for key in ("win",)]

@dataclass(slots=True)
class Curve:
    height: float

    def __call__(self, x):
        return self.height * x ** 6

@functools.cache
def cached():
    return 81

class Mine(Bandit):
    shapes = Curve(0.5), functools.partial(scaled, by=9)

    def payoff(self):
        return scaled(3), OTHERS, cached()

    @functools.cached_property
    def bonus(self):
        return 13
'''


def made(source):
    scope = {"__name__": "mine"}
    exec(source, scope)
    return scope["Mine"]()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((": 1}", ": 0}"), ("by=2", "by=4"), ("x * by", "x + by"), ("(3)", "(4)"), ("71", "72")),
        *(("0.25", "0.26"), ("** 6", "** 7"), ("81", "82"), ("0.5", "0.6"), ("by=9", "by=8"), ("13", "14")),
    ],
)
def test_an_edit_to_anything_that_a_task_uses_shows(old, new):
    assert fingerprint(made(SOURCE.replace(old, new))) != fingerprint(made(SOURCE))


def test_other_edits_and_use_do_not():
    task = made("# A note.\n" + SOURCE.replace("UNUSED = 5", "UNUSED = 6").replace("Old words", "New words"))
    assert task.bonus and task.payoff() and fingerprint(task) == fingerprint(made(SOURCE))


@pytest.mark.parametrize(
    ("outside", "inside"),
    [
        ("from lab_helpers import gain", ""),
        ("import lab_helpers", ""),
        ("", "from lab_helpers import gain; "),
    ],
)
def test_an_edit_to_another_of_the_users_modules_shows(outside, inside, tmp_path, monkeypatch):
    call = "lab_helpers.gain()" if outside.startswith("import") else "gain()"
    source = f"{outside}\nclass Mine:\n    def inputs(self): {inside}return {call}"
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for text in ("def gain(): return 1", "def gain(): return 10", "def gain(): return 1\nunused = 2"):
        (tmp_path / "lab_helpers.py").write_text(text)
        importlib.invalidate_caches()
        digests.append(fingerprint(made(source)))
        assert own_modules(made(source)) == [sys.modules["lab_helpers"]]
        del sys.modules["lab_helpers"]
    assert digests[0] == digests[2] != digests[1]


def test_an_edit_to_crosslevels_circuits_shows_but_not_one_to_their_words(tmp_path, monkeypatch):
    from crosslevel import circuits

    def digest(name, old, new):
        folder = shutil.copytree(home, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
        text = (folder / "subject.py").read_text(encoding="utf-8")
        assert old in text
        (folder / "subject.py").write_text(text.replace(old, new), encoding="utf-8")
        with monkeypatch.context() as patch:
            patch.setattr(circuits, "__path__", [str(folder)])
            patch.setattr(fingerprints, "source_digest", fingerprints.source_digest.__wrapped__)
            return fingerprint(circuit)

    home, circuit = Path(circuits.__file__).parent, circuits.get_circuit("basal-ganglia")
    assert digest("words", "an epoch.", "one epoch.") == fingerprint(circuit)
    assert digest("code", "steps // 5", "steps // 4") != fingerprint(circuit)


def test_an_edit_to_a_bundled_task_shows_in_that_task_alone(monkeypatch):
    tasks = get_task("bandit"), get_task("go-nogo")
    before = list(map(fingerprint, tasks))
    monkeypatch.setattr(bandit.Bandit.trials, "__defaults__", (None,))
    assert [fingerprint(task) == old for task, old in zip(tasks, before, strict=True)] == [False, True]


def test_settings_count_and_another_process_agrees():
    from crosslevel.circuits import prepare

    code = "from crosslevel.circuits import prepare; print(prepare('basal-ganglia', 'bandit').fingerprint)"
    theirs = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert theirs == prepare("basal-ganglia", "bandit").fingerprint
    assert fingerprint(get_task("bandit", arms=3)) != fingerprint(get_task("bandit"))


@pytest.mark.parametrize(
    "make",
    [
        lambda x: stats.uniform(1, x),
        lambda x: np.poly1d([1, x]),
        lambda x: sparse.csr_array([[0, x]]),
        lambda x: interpolate.CubicSpline([0, 1, 2], [0, x, 0]),
    ],
)
def test_numerical_objects_count_by_their_content(make):
    first = fingerprint(make(2))
    np.random.seed(1)  # a distribution holds the global generator
    assert first == fingerprint(make(2)) != fingerprint(make(3))
