import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from crosslevel.core.errors import InputError, StorageError
from crosslevel.core.folders import check_whole, claim, locked, publish, read_run
from crosslevel.core.tables import Tables, write_table


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_run_json_holds_settings_seed_versions_and_format(tmp_path):
    run = read_run(claim(tmp_path / "a" / "b", {"seed": np.int64(3), "levels": (1, 2)}))
    assert (run["format"], run["seed"], run["settings"]["levels"]) == (1, 3, [1, 2])
    assert run["versions"]["numpy"] == np.__version__


def test_the_same_settings_resume_and_others_are_refused_by_name(tmp_path):
    claim(tmp_path, {"seed": 1, "task": {"blocks": (2, np.nan)}})
    (tmp_path / "trials.csv").write_text("ours")
    before = contents(tmp_path)
    claim(tmp_path, {"task": {"blocks": [2, np.nan]}, "seed": 1})
    with pytest.raises(InputError, match=r"task.blocks.0 was 2, now 3.*--overwrite"):
        claim(tmp_path, {"seed": 1, "task": {"blocks": [3, np.nan]}})
    assert contents(tmp_path) == before


def test_overwrite_removes_our_results_and_nothing_else(tmp_path):
    (tmp_path / "design.csv").write_text("the user's")
    with pytest.raises(InputError, match=r"design\.csv"):
        claim(tmp_path, {"seed": 1})
    claim(tmp_path, {"seed": 1}, overwrite=True)
    (tmp_path / "subjects").mkdir()
    for name in ("links.csv", "subjects/1.json.gz", "notes.txt"):
        (tmp_path / name).write_text("x")
    claim(tmp_path, {"seed": 2}, overwrite=True)
    assert set(contents(tmp_path)) == {"run.json", "notes.txt", "design.csv"}


@pytest.mark.parametrize("text", ["not json", "[1]", '{"settings": 1}'])
def test_another_programs_run_json_is_not_taken_for_ours(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match="did not write"):
        claim(tmp_path, {})
    with pytest.raises(InputError, match="not a result folder"):
        read_run(tmp_path)


def test_inputs_files_and_foreign_folders_are_safe_even_from_overwrite(tmp_path):
    trials = claim(tmp_path / "run", {}) / "trials.csv"
    trials.write_text("data")
    (tmp_path / "lab" / "subjects").mkdir(parents=True)
    for out, message in [
        (trials.parent, "could be lost"),
        (trials, "is a file"),
        (tmp_path / "lab", "did not make"),
    ]:
        with pytest.raises(InputError, match=message):
            claim(out, {"seed": 1}, overwrite=True, inputs=[trials])
    assert trials.read_text() == "data"


def test_a_newer_format_is_refused(tmp_path):
    run = read_run(claim(tmp_path, {}))
    (tmp_path / "run.json").write_text(json.dumps(run | {"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        read_run(tmp_path)


def files(version, names=("trials.csv", "recording/spikes.csv")):
    return {name: lambda file, name=name: file.write(f"{name}\n{version}\n".encode()) for name in names}


def save(folder, version, **options):
    """Publish results that go on from any others. The second version has one table fewer, and one more."""
    names = ["trials.csv", "recording/spikes.csv", "fits.csv" if version == 1 else "links.csv"]
    options = {"extends": lambda *_: True} | options
    return publish(folder, {"seed": version}, files(version, names), **options)


@pytest.mark.parametrize(("before", "overwrite"), [(False, False), (True, False), (True, True)])
def test_a_kill_between_any_two_steps_leaves_old_results_new_ones_or_a_refusal(
    before, overwrite, tmp_path, monkeypatch
):
    out, moments = tmp_path / "out", []
    old = contents(save(out if before else tmp_path / "old", 1))

    def observed(step):
        def call(*arguments, **options):
            moments.append(shutil.copytree(out, tmp_path / str(len(moments))))
            return step(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, observed(getattr(os, name)))
        new = contents(save(out, 2, overwrite=overwrite))
    kept = {name: data for name, data in new.items() if name.startswith("earlier")}
    assert kept == (
        {os.path.join("earlier", "1", k): v for k, v in old.items()} if before > overwrite else {}
    )
    opened = set()
    for folder in moments:
        try:
            check_whole(folder, run := read_run(folder))
        except InputError:
            opened.add(None)
        else:
            opened.add(run["seed"])
            shown = {k: v for k, v in contents(folder).items() if not k.startswith((".", "earlier"))}
            assert shown == (old if run["seed"] == 1 else {k: new[k] for k in new.keys() - kept})
        assert contents(save(folder, 2, overwrite=overwrite)) == new
    assert opened == ({1, None, 2} if before else {None, 2})


@pytest.mark.parametrize("writes", range(7))
def test_a_full_disk_leaves_the_earlier_results_as_they_were(writes, tmp_path, monkeypatch):
    before, room = contents(save(tmp_path, 1)), iter(range(writes))

    def flush(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", flush)
    with pytest.raises(StorageError, match=r"Could not write .*: No space left on device. What was saved"):
        save(tmp_path, 2)
    assert contents(tmp_path) == before


def test_the_same_results_are_not_kept_twice_but_others_under_the_same_settings_are(tmp_path):
    for version in (1, 1, 2, 2):
        publish(tmp_path, {"seed": 0}, files(version))
    assert [file.read_text()[-2] for file in sorted(tmp_path.rglob("trials.csv"))] == ["1", "2"]


def test_a_table_that_is_lost_or_cut_short_is_noticed_but_windows_line_ends_pass(tmp_path):
    run, trials = read_run(save(tmp_path, 1)), tmp_path / "trials.csv"
    trials.write_bytes(trials.read_bytes().replace(b"\n", b"\r\n"))
    check_whole(tmp_path, run)
    for damage in (lambda: trials.write_bytes(trials.read_bytes()[:-2]), trials.unlink):
        damage()
        with pytest.raises(InputError, match=r"trials\.csv is damaged or missing"):
            check_whole(tmp_path, run)


def test_a_second_run_is_refused_even_with_overwrite_until_the_first_ends(tmp_path):
    with locked(save(tmp_path, 1)), ThreadPoolExecutor(1) as other:
        before = contents(tmp_path)
        for second in (lambda: claim(tmp_path, {}, overwrite=True), lambda: save(tmp_path, 2)):
            with pytest.raises(InputError, match="Another run is using"):
                other.submit(second).result()
        assert contents(tmp_path) == before
    assert read_run(save(tmp_path, 2))["seed"] == 2


def test_a_run_is_finished_only_once_its_later_tables_are_written(tmp_path):
    result = Tables()
    result.settings, result.saved, result.fits = {"seed": 1}, ("fits",), pd.DataFrame({"aic": [1.0]})
    with pytest.raises(KeyboardInterrupt), result.saving(tmp_path):
        raise KeyboardInterrupt
    assert (tmp_path / "fits.csv").exists() and not read_run(tmp_path)["finished"]
    with result.saving(tmp_path):
        write_table(result.fits, tmp_path / "ranking.csv")
    assert read_run(tmp_path)["finished"] and read_run(tmp_path)["lines"] == {"fits.csv": 2, "ranking.csv": 2}
