"""Mistakes are refused before any simulation, with their place and a remedy. These use the real circuit."""

import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosslevel
from crosslevel.core.errors import InputError
from crosslevel.linking.catalogue import bundled_studies
from crosslevel.linking.plan import make_plan
from crosslevel.linking.study import load_study

OPAL = {"name": "opal", "split": {"rho": "phase"}}
FACTOR = {"name": "dopamine@test", "levels": [0.5, 0.75, 1, 1.25, 1.5]}
UP = {"parameter": "rho[phase=test]", "direction": "up"}
STUDY = {
    "effect": "calibrated",
    "circuit": "basal-ganglia",
    "tasks": ["probabilistic-selection"],
    "factors": [FACTOR],
    "models": [OPAL],
    "expect": [UP],
}
COMPARISON = {"factors": [], "conditions": ["healthy", "pd-off"]}


@pytest.fixture(autouse=True)
def nothing_is_simulated(monkeypatch):
    monkeypatch.setattr("crosslevel.linking.runner._run", lambda *_: pytest.fail("It simulated."))


@pytest.mark.parametrize("name", bundled_studies())
def test_each_bundled_study_is_valid_and_states_what_it_expects(name):
    plan = make_plan(load_study(name), {})
    assert plan.expected and len({cell.experiment.fingerprint for cell in plan.cells}) == len(plan.cells)


def test_the_manuals_examples_are_valid():
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert [len(make_plan(load_study(tomllib.loads(text)), {}).cells) for text in examples] == [5, 4, 2, 5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subjets": 5}, "Did you mean 'subjects'"),
        ({"subjects": 1}, "subjects: 1 is out of range. The nearest valid value is 2"),
        ({"subjects": 9000}, "Use at most 8,333 subjects"),
        ({"effect": "predicetd"}, "Did you mean 'predicted'"),
        ({"circuit": "basal-ganglion"}, "Did you mean 'basal-ganglia'"),
        ({"condition": "pd-of"}, "Did you mean 'pd-off'"),
        ({"settings": {"lesion": {"snt": 0.5}}}, "'stn'"),
        ({"settings": {"lesion.stn": 2}}, "nearest valid value is 1"),
        ({"settings": {"dopamine@test": 1}}, "is swept, so it cannot also be set"),
        (
            {"tasks": [{"name": "bandit", "settings": {"arm": 3}}]},
            "tasks[1]: Unknown parameter of bandit 'arm'",
        ),
        ({"tasks": STUDY["tasks"] * 2}, "Give each use a `label`"),
        ({"tasks": [{"name": "bandit", "label": "0.5"}]}, "Add a word"),
        ({"factors": [FACTOR | {"levels": [1, 2, 3, 4]}]}, "factors[1].levels: A sweep needs from 5"),
        ({"factors": [FACTOR | {"levels": [1, 1, 2, 3, 4]}]}, "A level is repeated"),
        ({"factors": [FACTOR | {"levels": [-1, 0.5, 1, 1.2, 1.4]}]}, "group dopamine@test=-1:"),
        ({"factors": [FACTOR | {"name": "dopamine@tset"}]}, "'test'"),
        ({"conditions": ["healthy", "pd-off"]}, "either `factors` to sweep or `conditions`"),
        ({"models": ["opla"]}, "models[1]: Unknown model 'opla'. Did you mean 'opal'"),
        ({"models": [OPAL | {"fixed": {"beta": -1}}]}, "nearest valid value is 0"),
        ({"models": [OPAL | {"margins": {"roh": 0.1}}]}, "Did you mean 'rho'"),
        ({"models": ["td"]}, "cannot do probabilistic-selection"),
        ({"models": [OPAL, OPAL]}, "Give each use a `label`"),
        ({"expect": [UP | {"parameter": "rho[phase=tset]"}]}, "expect[1]: Unknown fitted parameter"),
        ({"expect": [{"score": "chose_a", "direction": "up"}]}, "Did you mean 'choose_a'"),
        ({"expect": [{"score": "bias", "direction": "none"}]}, "needs a `margin`"),
        ({"models": [OPAL, "q-learning"]}, "Say which model to link: opal, q-learning"),
        (COMPARISON, "Say which condition"),
        (COMPARISON | {"conditions": ["pd-off", "pd-off"]}, "'pd-off' is given twice"),
        ({"people": [{"source": "x", "pseudo_r2": {"opl": 0.1}}]}, "people[1]: Unknown model 'opl'"),
        ({"people": [{"file": "x.csv", "estimates": {"opal": {"rho": [0, 0, 0]}}}]}, "come from the `file`"),
        ({"people": [{"file": "missing.csv"}]}, "missing.csv"),
    ],
)
def test_a_mistake_in_a_study(change, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        crosslevel.link(STUDY | change, jobs=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "opal"}, "either a circuit or a model"),
        ({"circuit": None, "model": "opal", "conditions": "pd-off"}, "go with a circuit"),
        ({"circuit": None, "model": "opal", "settings": {"rho": 3}}, "nearest valid value is 1"),
        ({"conditions": ["healthy", "pd-onn"]}, "Did you mean 'pd-on'"),
        ({"settings": {"trails": 5}}, "Did you mean 'trials'"),
        ({"settings": {"dopamin": 1}}, "Did you mean 'dopamine'"),
        ({"settings": {"task.dopamine": 1}}, "Unknown setting of the task"),
        ({"subjects": 10**9}, "nearest valid value is 10000"),
        ({"engine": "brian"}, "Did you mean 'brian2'"),
        ({"seed": -1}, "nearest valid value is 0"),
        ({"jobs": 0}, "jobs must be from 1"),
    ],
)
def test_a_mistake_in_a_simulation(options, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)):
        crosslevel.simulate(
            "bandit", **{"circuit": "basal-ganglia", "jobs": 1} | options, out=tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


def test_a_study_file_is_named_in_errors_and_finds_its_people_beside_it(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("[settings]\ndopamine@test = 1")
    with pytest.raises(InputError, match=r"mine\.toml is not valid TOML.*line 2.*Quote keys"):
        load_study(file)
    file.write_text(bundled_studies()["parkinson"].read_text() + '\n[[people]]\nfile = "them.csv"')
    assert load_study(file).people[-1].file == str(tmp_path / "them.csv")
    with pytest.raises(InputError, match="Did you mean 'dopamine'"):
        load_study("dopamin")


_WORDS = st.sampled_from(
    ["name", "levels", "settings", "label", "split", "fixed", "opal", "bandit", "", "a[", "@"]
)
_ANYTHING = st.recursive(
    st.one_of(_WORDS, st.integers(-2, 10**12), st.floats(), st.booleans()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from([*STUDY, "settings", "conditions", "people", "gates", "seed", "condition"]), _ANYTHING)
def test_whatever_a_file_holds_it_is_planned_or_refused_in_words(key, value):
    try:
        plan = make_plan(load_study(STUDY | {key: value}), {})
    except InputError as error:
        assert "pydantic" not in str(error) and str(error).rstrip()[-1] in ".?"
    else:
        assert len(plan.cells) >= 5
