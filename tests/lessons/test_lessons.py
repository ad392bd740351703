"""The course: its notebooks, and with `-m reproduction` each lesson's claims, in a real Jupyter kernel."""

import ast
import os
import re
import subprocess
import sys

import nbformat
import pytest

import crosslevel
from crosslevel import lessons
from crosslevel.cli import main
from crosslevel.core.errors import InputError
from crosslevel.tasks import datasets


def code(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def test_the_command_writes_valid_notebooks_and_keeps_a_students_work(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["lessons", str(tmp_path / "week 1"), "--no-solutions"])
    mine = sorted((tmp_path / "week 1").iterdir())
    assert not stop.value.code and "jupyter lab '" in capsys.readouterr().out
    assert [path.stem for path in mine] == lessons.names() and len(mine) == 8
    mine[0].write_text("my answers")
    mine[1].unlink()
    handout = crosslevel.copy_lessons(tmp_path / "week 1")
    assert mine[0].read_text() == "my answers" and handout.kept == [mine[0], *mine[2:]]
    assert handout.written == [mine[1], *(path.parent / "solutions" / path.name for path in mine)]
    for path in handout.written:
        nbformat.validate(notebook := nbformat.read(path, 4))
        tags = {tag for cell in notebook.cells for tag in cell.metadata.get("tags", ())}
        assert tags == ({"solution"} if path.parent.name == "solutions" else set())
        assert not any(cell.get("outputs") for cell in notebook.cells)


def test_mistakes_are_refused_before_anything_is_written(tmp_path, monkeypatch):
    (tmp_path / "solutions").touch()
    with pytest.raises(InputError, match="solutions is a file"):
        crosslevel.copy_lessons(tmp_path)
    with pytest.raises(InputError, match="Did you mean '3-parkinsons-disease'"):
        lessons.notebook("parkinsons-disease")
    monkeypatch.setitem(sys.modules, "jupytext", None)
    with pytest.raises(InputError, match="extra, `teach`"):
        crosslevel.copy_lessons(tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["solutions"]


@pytest.mark.parametrize("name", lessons.names())
def test_a_lesson_has_its_parts_and_gives_no_solution_away(name):
    student, solved = lessons.notebook(name), lessons.notebook(name, solutions=True)
    body, exercises = "\n".join(cell.source for cell in student.cells).split("\n## Exercises\n")
    assert all(part in body for part in ("**The question.**", "\n## Predict\n", "plt.show()", "\nSEED = "))
    assert exercises.count("### Exercise") == exercises.count("write your answer") >= 3
    # So the students' copy runs if the solved one does.
    worked = [source for source in code(student) if source != "# Your code"]
    assert worked == code(solved)[: len(worked)] and all(source in body for source in worked)
    assert len(code(lessons.notebook(name, solutions=True, checks=True))) > len(code(solved))
    for node in (node for source in code(solved) for node in ast.walk(ast.parse(source))):
        assert not isinstance(node, ast.Assert)
        assert not re.match(r"_[a-z]", getattr(node, "attr", "")), "only the public interface"


def test_the_lessons_use_no_name_that_they_have_not_defined(tmp_path):
    for name in lessons.names():
        nbformat.write(lessons.notebook(name, solutions=True, checks=True), tmp_path / f"{name}.ipynb")
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "F", tmp_path]
    found = subprocess.run(lint, capture_output=True, text=True)
    assert found.returncode == 0, found.stdout


@pytest.mark.reproduction
@pytest.mark.parametrize("name", lessons.names())
def test_a_lesson_runs_and_what_it_says_holds(name, tmp_path, request):
    from nbclient import NotebookClient

    notebook = lessons.notebook(name, solutions=True, checks=True)
    if online := "CROSSLEVEL_DATA" in os.environ:
        request.getfixturevalue("public")
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    setup.source += f"""
import pathlib, crosslevel.tasks.datasets as datasets
datasets.HOST, datasets.cache_folder = {datasets.HOST!r}, pathlib.Path
SEED, ONLINE = {os.environ.get("CROSSLEVEL_LESSON_SEED", "SEED")}, {online}"""
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=1200, allow_errors=True, resources=resources).execute()
    nbformat.write(notebook, tmp_path / f"{name}.ipynb")  # to look at
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    errors = ["\n".join(output.traceback) for output in outputs if output.output_type == "error"]
    assert not errors, "\n".join(errors)
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert not [output.text for output in outputs if re.search("Warning|WARNING", output.get("text", ""))]
