"""Names, parameters, seeds, progress bars and the plot style."""

import sys

import matplotlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot

from crosslevel.core import plotting
from crosslevel.core.errors import InputError
from crosslevel.core.names import load, unknown
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream

BLOCKS = Parameter("blocks", 6, 1, 20)


def test_a_wrong_name_gets_the_nearest():
    assert "Did you mean 'opal'?" in str(unknown("model", "OPLA", ["td", "opal"]))
    with pytest.raises(InputError, match="Did you mean 'blocks'"):
        resolve([BLOCKS], {"block": 2}, "task")


def test_a_users_module_loads_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "own_things.py").write_text("answer = 42")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert load("model", "own_things:answer", {}) == 42
    with pytest.raises(InputError, match="Did you mean 'answer'"):
        load("model", "own_things:anser", {})
    with pytest.raises(InputError, match="as in own_things:answer"):
        load("model", "own_things.py:answer", {})
    with pytest.raises(InputError, match="write module:Class"):
        load("model", "own_things", {})


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.one_of(st.text(max_size=4), st.floats(), st.integers(-5, 30), st.none()))
def test_a_checked_value_is_valid_or_refused(value):
    try:
        checked = BLOCKS.check(value)
    except InputError as error:
        assert "blocks" in str(error)
    else:
        assert isinstance(checked, int) and 1 <= checked <= 20 and checked == float(value)


def test_streams_depend_on_seed_and_keys_alone():
    draws = [
        stream(*keys).random() for keys in [(0, "a", 1), (0, "a", 1), (1, "a", 1), (0, "a1"), (0, "a", 2)]
    ]
    assert draws[0] == draws[1] and len(set(draws)) == 4


def test_progress_goes_to_stderr_as_plain_text(capsys):
    assert list(track(iter("ab"), "[/odd] name")) == ["a", "b"]
    assert list(track("ab", "hidden", enabled=False)) == ["a", "b"]
    assert tuple(capsys.readouterr()) == ("", "[/odd] name...\n")


def test_the_style_leaves_global_settings_alone_and_text_as_text():
    pyplot.close(pyplot.figure())  # Matplotlib chooses its backend on the first figure
    before = dict(matplotlib.rcParams)
    figure, axes = plotting.panels(4)
    (line,) = axes[0].plot([0, 1])
    axes[0].set_title(plotting.literal(r"$\nonsense{$"))
    figure.canvas.draw()
    pyplot.close(figure)
    assert line.get_color() == plotting.PALETTE[0] and len(figure.axes) == 4
    assert dict(matplotlib.rcParams) == before
