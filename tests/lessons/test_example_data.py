"""Fetching example data, always from the loopback server of conftest.py."""

import hashlib
import shlex
import sys

import pandas as pd
import pytest

import crosslevel
from crosslevel.cli import main
from crosslevel.core.errors import DownloadError, InputError
from crosslevel.tasks import TASKS, datasets

TRIALS = b"who,key,rt\nann,2,0.5\nann,1,0.7\nbob,2,0.6\nbob,2,0.4\n"
ADDRESS = "/lab/study/abc/raw/trials.csv"


@pytest.fixture
def tiny(host, monkeypatch):
    file = {"file": "own/a b.csv", "path": "raw/trials.csv", "sha256": hashlib.sha256(TRIALS).hexdigest()}
    entry = {"task": "two-choice", "summary": "two people", "credit": "Ann & <Bob>", "licence": "MIT"}
    entry |= {"repository": "lab/study", "commit": "abc", "files": [file]}
    entry |= {"columns": {"subject": "who", "choice": "key"}, "recode": {"choice": {"2": "0"}}}
    monkeypatch.setitem(datasets.SETS, "tiny", entry)
    host.pages[ADDRESS] = TRIALS
    return host


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(words))
    return stop.value.code


def test_a_set_is_fetched_once_and_read_with_its_credit(tiny):
    crosslevel.example_data("tiny")
    found = crosslevel.example_data("tiny")
    assert tiny.asked == [ADDRESS] and found.files[0].read_bytes() == TRIALS
    assert found.read().trials["choice"].astype(int).tolist() == [0, 1, 0, 0]
    assert found.read({"who": "bob"}).trials["rt"].tolist() == [0.6, 0.4]
    assert "Credit: Ann & <Bob>" in repr(found) and "Ann &amp; &lt;Bob&gt;" in found._repr_html_()


def test_a_damaged_copy_is_fetched_again(tiny):
    crosslevel.example_data("tiny").files[0].write_bytes(TRIALS[:20])
    assert crosslevel.example_data("tiny").files[0].read_bytes() == TRIALS


@pytest.mark.parametrize(("pages", "message"), [({ADDRESS: b"<html>"}, "checksum"), ({}, "status 404")])
def test_a_wrong_or_missing_file_is_refused_and_not_kept(tiny, tmp_path, pages, message):
    tiny.pages = pages
    with pytest.raises(DownloadError, match=message):
        crosslevel.example_data("tiny")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_without_a_host_the_file_can_be_put_where_the_error_says(tiny, tmp_path):
    tiny.shutdown()
    tiny.server_close()
    target = tmp_path / "cache/data/own/a b.csv"
    assert f"save that file as {target}" in command("data", "tiny")
    target.write_bytes(TRIALS)
    assert crosslevel.example_data("tiny").files == [target]


def test_the_command_that_is_shown_reads_the_files(tiny, tmp_path, capsys):
    assert not command("data", "tiny")
    words = shlex.split(capsys.readouterr().out.partition("To read it: crosslevel")[2])
    assert not command(*words, "--out", str(tmp_path / "out"))
    assert pd.read_csv(tmp_path / "out/scores.csv").query("score == 'accuracy'")["value"].tolist() == [0.5, 0]


def test_listing_and_mistakes_fetch_nothing(host, capsys, monkeypatch):
    assert not command("data") and "mccoy-2019" in capsys.readouterr().out
    with pytest.raises(InputError, match="Did you mean 'ahn-2014'"):
        crosslevel.example_data("ahn2014")
    monkeypatch.setitem(sys.modules, "pooch", None)
    assert "extra, `teach`" in command("data", "ahn-2014") and not host.asked


def test_every_set_is_pinned_and_openly_licensed():
    for entry in datasets.SETS.values():
        assert entry["task"] in TASKS and entry["licence"].startswith(("MIT", "BSD", "GPL", "CC0"))
        assert len(bytes.fromhex(entry["commit"])) == 20
        assert {len(bytes.fromhex(file["sha256"])) for file in entry["files"]} == {32}


@pytest.mark.reproduction
@pytest.mark.parametrize(
    ("name", "rows", "subjects"),
    [
        ("mccoy-2019", 19_643, {"on": 23, "off": 23, "control": 23}),
        ("hddm-learning", 5280, {"all": 28}),
        ("turi-2017", 540, {"all": 1}),
        ("cavanagh-2011", 3988, {"off": 14, "on": 14}),
        ("roitman-2002", 6149, {"all": 2}),
        ("ahn-2014", 12_883, {"healthy_control": 48, "amphetamine": 38, "heroin": 43}),
        ("hbayesdm-gambling", 400, {"all": 4}),
        ("hbayesdm-card-sorting", 1157, {"all": 10}),
        ("collins-2012", 53_573, {"all": 79}),
    ],
)
def test_the_public_sets_are_at_their_addresses_and_are_read(public, name, rows, subjects):
    trials = crosslevel.example_data(name).read().trials
    assert len(trials) == rows and trials.groupby("condition")["subject"].nunique().to_dict() == subjects


@pytest.mark.reproduction
def test_the_patients_states_are_named_the_right_way_round(public):
    learning = crosslevel.example_data("mccoy-2019").read().trials.query("pair == 'AB'")
    accuracy = learning.groupby(["condition", "subject"])["correct"].mean().groupby("condition").mean()
    assert accuracy.to_dict() == pytest.approx({"on": 0.8256, "off": 0.7824, "control": 0.8404}, abs=1e-4)
    poor = crosslevel.example_data("cavanagh-2011").read().trials.query("pair_type == 'lose-lose'")
    times = poor.groupby("condition")["rt"].mean()
    assert times.to_dict() == pytest.approx({"off": 1.5903, "on": 1.4678}, abs=1e-4)
