"""Going on from a folder, the cost and its limits, and reports made again. These use the toy."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosslevel
from crosslevel.cli import main
from crosslevel.core.errors import InputError, StorageError
from crosslevel.linking import cost, networks, runner
from crosslevel.tasks import get_task


def link(study, **options):
    return crosslevel.link(study, **{"jobs": 1, "progress": False} | options)


def tables(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.csv")}


@pytest.fixture
def small(study, monkeypatch):
    """Two groups of three, with a report that is only its title."""
    monkeypatch.setattr("crosslevel.linking.report.page.Page.html", lambda self: self.title)
    tasks = [{"name": "bandit", "settings": {"trials": 10}}]
    groups = {"factors": [], "expect": [], "conditions": ["healthy", "sharp"]}
    return study | groups | {"title": "Small", "subjects": 3, "tasks": tasks}


def test_an_interrupted_run_resumes_and_mends_a_damaged_network(small, toy, tmp_path, monkeypatch, capsys):
    link(small, out=tmp_path / "whole")
    out, run = tmp_path / "broken", runner._run

    def interrupted(*arguments):
        if len(toy.log) == 6 + 4:
            raise KeyboardInterrupt
        return run(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "_run", interrupted)
        link(small, out=out, progress=True, overwrite=True)
    assert "Stopped; 4 of 6 networks are saved" in capsys.readouterr().err
    with pytest.raises(InputError, match="not finished"):
        crosslevel.reopen(out)
    damaged = next((out / "subjects").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-20])
    toy.log.clear()
    link(small, out=out, overwrite=True)
    assert len(toy.log) == 3 and tables(out) == tables(tmp_path / "whole")


def test_more_subjects_groups_and_models_need_no_flag_and_lose_nothing(small, toy, tmp_path):
    out = tmp_path / "out"
    link(small, out=out)
    first = tables(out)
    more = small | {"subjects": 4, "conditions": [*small["conditions"], {"settings": {"gain": 1}}]}
    assert link(more, out=out, dry_run=True).saved == 6 and tables(out) == first
    link(more, out=out)
    assert len(toy.log) == 12 and tables(out / "earlier" / "1") == first
    assert crosslevel.reopen(out / "earlier" / "1").settings["subjects"] == 3
    link(more, out=tmp_path / "fresh")
    assert tables(out) == tables(tmp_path / "fresh")
    fitted = link(more | {"models": ["q-learning"]}, out=out, dry_run=True)
    assert (fitted.networks, fitted.saved, fitted.seconds) == (12, 12, 0)


def test_other_networks_are_refused_kept_beside_the_old_or_put_in_their_place(small, toy, tmp_path):
    link(small, out=tmp_path)
    before = tables(tmp_path)
    for change in ({"seed": 5}, {"subjects": 2}, {"settings": {"trials": 11}}, {"settings": {"rate": 0.2}}):
        with pytest.raises(InputError, match=r"other settings.*--reuse.*--overwrite"):
            link(small, out=tmp_path, **change)
    for options, fresh in [
        ({"settings": {"rate": 0.2}, "reuse": True}, 6),
        ({"reuse": True}, 0),
        ({"overwrite": True}, 6),
    ]:
        toy.log.clear()
        link(small, out=tmp_path, **options)
        assert len(toy.log) == fresh
    assert (
        tables(tmp_path) == before == tables(tmp_path / "earlier" / "1") != tables(tmp_path / "earlier" / "2")
    )


def test_a_limit_on_file_size_stops_a_longer_run_and_damages_nothing(small, toy, tmp_path):
    resource = pytest.importorskip("resource")
    link(small, out=tmp_path)
    before, usual = tables(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for most, where in ((100, "subjects"), (2000, "trials.csv")):
        with pytest.raises(StorageError, match=f"Could not write .*{where}.*File too large"):
            try:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most, usual[1]))
                link(small, subjects=4, out=tmp_path)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert tables(tmp_path) == before and crosslevel.reopen(tmp_path).settings["subjects"] == 3
    toy.log.clear()
    assert len(link(small, subjects=4, out=tmp_path).trials) == 80 and not toy.log


def test_a_disk_that_is_plainly_too_small_is_refused_first(small, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match=r"needs about .* has 0.001 MB free"):
        link(small, out=tmp_path / "out")
    assert not toy.log and not (tmp_path / "out").exists()


def test_the_report_is_made_again_without_simulating(small, toy, tmp_path, capsys):
    link(small, out=tmp_path)
    (tmp_path / "report.html").unlink()
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path)])
    assert (tmp_path / "report.html").read_text() == "Small" and len(toy.log) == 6
    crosslevel.tasks.score(tmp_path / "trials.csv", "bandit", out=tmp_path / "scored")
    with pytest.raises(InputError, match="needs more than the tables"):
        crosslevel.report(tmp_path / "scored")


def test_a_dry_run_counts_the_trials_and_time_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    timing = {"trials": 100, "interval": 1, "wait": 0.1, "outcome": 0.2}
    usual, finer = (
        crosslevel.simulate("bandit", circuit="basal-ganglia", settings=timing | more, jobs=2, dry_run=True)
        for more in ({}, {"dt": 0.05})
    )
    assert (usual.networks, usual.trials, usual.workers) == (20, 2000, 2)
    assert usual.simulated == pytest.approx(2000 * (1.3 + cost.RESPONSE))
    assert 5 < finer.processor / usual.processor < 10
    with pytest.raises(SystemExit, match="0"):
        main(["link", "parkinson", "--subjects", "5", "--dry-run"])
    assert "15 networks to run, 0 already saved" in capsys.readouterr().out and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"trials": 2500}}, "25,000,000 trials, and the limit is 20,000,000. Use at most 8,000"),
        ({"settings": {"trials": 2500}, "circuit": None, "model": "opal"}, "25,000,000 trials"),
        ({"settings": {"trials": 1000, "interval": 10}}, "3.5 years of simulated time, and the limit is 2"),
        (
            {"settings": {"trials": 4000, "interval": 10, "wait": 10, "outcome": 10}, "subjects": 1},
            "24 hours",
        ),
        ({"settings": {"trials": 1000}, "engine": "brian2"}, "processor hours, and the limit is 10,000"),
    ],
)
def test_an_absurd_request_is_refused_before_anything_is_written(options, message, tmp_path):
    options = {"circuit": "basal-ganglia", "subjects": 10_000, "out": tmp_path / "out"} | options
    with pytest.raises(InputError, match=message):
        crosslevel.simulate("bandit", **options)
    assert not (tmp_path / "out").exists()


def test_an_endless_task_is_refused(monkeypatch):
    task = get_task("bandit")
    monkeypatch.setattr(task, "trials", lambda *_: iter(dict, None))
    with pytest.raises(InputError, match="over 100,000 trials"):
        cost.rehearse(task)


_COLUMNS = {
    "float64": st.floats(),
    "int64": st.integers(-9, 9),
    "str": st.none() | st.text("aé=", max_size=2),
}
_TABLE = st.dictionaries(st.sampled_from("xy"), st.sampled_from(list(_COLUMNS)), min_size=1).flatmap(
    lambda kinds: st.lists(st.tuples(*map(_COLUMNS.get, kinds.values())), max_size=3).map(
        lambda rows: pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
    )
)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(_TABLE, min_size=1, max_size=3).map(lambda parts: [parts[0], *parts]))
def test_saved_networks_stack_as_pandas_would_have_stacked_their_tables(parts):
    found = networks.gather(
        ({"subject": str(n)}, networks.encode({"t": part})) for n, part in enumerate(parts)
    )
    labelled = [part.assign(subject=str(n))[["subject", *part]] for n, part in enumerate(parts)]
    pd.testing.assert_frame_equal(found["t"], pd.concat(labelled, ignore_index=True), check_exact=True)
