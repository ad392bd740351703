"""The check of the manual's examples, and the validation page. `make examples` runs every example."""

import importlib
import shutil
from pathlib import Path

import pytest

from crosslevel.linking.study import load_study

ROOT = Path(__file__).parents[2]


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs" / "tools")
    return importlib.import_module("examples")


@pytest.fixture
def validation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("validation")


def written(folder, *blocks):
    page = folder / "page.md"
    page.write_text("".join(f"```{language}\n{code}\n```\n" for language, code in blocks), encoding="utf-8")
    return page


def test_every_example_parses(examples):
    blocks = [block for page in examples.pages() for block in examples.check(page)]
    assert {block.place: block.error for block in blocks if block.error} == {}
    assert {block.language for block in blocks} == {"python", "sh", "toml"}


@pytest.mark.parametrize(
    ("language", "code", "cause"),
    [
        ("python", "import crosslevel\ncrosslevel.catalogue().plot()", "no attribute 'plot'"),
        ("{code-cell} python", "import crosslevel\ncrosslevel.catalogue('bandid')", "Did you mean 'bandit'"),
        ("sh", "crosslevel list bandit && crosslevel list bandid", "Did you mean 'bandit'"),
        ("sh", "crosslevel list --all", "stopped with: 2"),
        ("sh", "crosslevel list 'bandit", "bash refused"),
        ("sh", "crosslevel score absent.csv --task bandit", "absent.csv"),
        ("sh", "make manual", "no such targets: manual"),
        ("sh", "pip install '.[teaching]'", "no such extras: teaching"),
        ("sh", "cat notes.txt", "Add it to NOT_RUN"),
        ("toml", 'factors = [{ name = "dopamin", levels = [1, 2, 3, 4, 5] }]', "Did you mean 'dopamine'"),
        ("", "crosslevel list", "Mark the block"),
    ],
)
def test_a_broken_example_fails_the_check(examples, tmp_path, capsys, language, code, cause):
    with pytest.raises(SystemExit, match="1"):
        examples.main([str(written(tmp_path, (language, code)))])
    assert cause in capsys.readouterr().out


def test_blocks_build_on_each_other_and_what_cannot_run_is_listed(examples, tmp_path, capsys):
    page = written(
        tmp_path,
        (
            "python",
            "# own.py\nfrom crosslevel.tasks.bandit import Bandit\nclass Own(Bandit): summary = 'Mine'",
        ),
        ("sh", "crosslevel list own:Own > 'a list.txt'\nmake test"),
        ("python", "import pathlib\nassert Own.summary in pathlib.Path('a list.txt').read_text('utf-8')"),
    )
    examples.main([str(page)])
    assert {"not run: `make test`", "2 ran, 1 parsed"} <= {
        line.strip().partition(": it")[0] for line in capsys.readouterr().out.splitlines()
    }


def test_the_validation_page_is_made_from_its_record(validation):
    assert validation.RECORD.with_suffix(".md").read_text(encoding="utf-8") == validation.page(
        validation.read()
    )


def test_the_records_keys_are_expectations_of_the_studies(validation):
    keys = [row["key"].split("/") for row in validation.read() if "/" in row["key"]]
    assert keys
    for study, *words in keys:
        stated = [
            {e.task, e.model, e.parameter, e.score, e.factor, e.condition, e.versus} - {"", "0"}
            for e in load_study(study).expect
        ]
        assert any(names <= set(words) for names in stated), (study, words)


def test_a_part_replaces_only_its_own_rows(validation, tmp_path):
    file, check = Path(shutil.copy(validation.RECORD, tmp_path)), validation.Check
    checks = [
        check("one", True, "pd-on"),
        check("two", False, "pd-on", seed=8),
        check("other", True, "burst"),
    ]
    assert validation.record("parkinson", checks, 7, file) == ["pd-off", "avoid-b"]
    (changed,) = [row for row in validation.read(file) if row not in validation.read()]
    assert [changed[name] for name in ("key", "figure", "seed")] == ["pd-on", "one; two", "7, 8"]
    assert "| one; two | **Did not hold**" in file.with_suffix(".md").read_text(encoding="utf-8")
