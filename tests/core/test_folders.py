import json

import numpy as np
import pytest

from crosslevel.core.errors import InputError
from crosslevel.core.folders import claim, read_run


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
