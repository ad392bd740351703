"""``crosslevel lessons``: turn the lessons' sources into notebooks, and copy them out."""

import itertools
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from crosslevel.core.errors import InputError
from crosslevel.core.files import write_file
from crosslevel.core.names import unknown

if TYPE_CHECKING:
    from nbformat import NotebookNode

FOLDER = "crosslevel-lessons"
SOURCES = files(__package__) / "notebooks"
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_BLANKS = {"code": "# Your code", "markdown": "> *Double-click here, and write your answer.*"}


@dataclass(frozen=True)
class Handout:
    """The notebooks in `folder`: those just `written`, and those that were there already and are `kept`."""

    folder: Path
    written: list[Path]
    kept: list[Path]

    def __repr__(self) -> str:
        lines = [f"Notebooks written to {self.folder}: {len(self.written)}"]
        if self.kept:
            lines.append(f"Already there, and left alone: {len(self.kept)}. Delete one to get it afresh.")
        return "\n".join(lines)


def names() -> list[str]:
    """Return the lessons' names, in the order of the course."""
    return sorted(file.name.removesuffix(".md") for file in SOURCES.iterdir() if file.name.endswith(".md"))


def notebook(name: str, solutions: bool = False, checks: bool = False) -> NotebookNode:
    """Return a lesson as a notebook without output.

    Parameters
    ----------
    name : str
        One of `names`.
    solutions : bool
        Whether exercises have their solutions, or blank cells.
    checks : bool
        Whether to keep the cells that assert the text's claims. They need the solutions.
    """
    try:
        import jupytext
        from nbformat.v4 import new_notebook
    except ImportError:
        raise InputError("The lessons need jupytext. Install crosslevel with its extra, `teach`.") from None
    if name not in names():
        raise unknown("lesson", name, names())
    text = (SOURCES / f"{name}.md").read_text(encoding="utf-8")
    source = jupytext.reads(text, {"extension": ".md", "split_at_heading": True}).cells
    cells: list[NotebookNode] = []
    kept = (cell for cell in source if checks or not _tagged(cell, "check"))
    for hidden, run in itertools.groupby(kept, lambda cell: not solutions and _tagged(cell, "solution")):
        together = list(run)
        cells += _blanks({cell.cell_type for cell in together}) if hidden else together
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def copy_lessons(folder: str | os.PathLike = FOLDER, solutions: bool = True) -> Handout:
    """Write the lessons as Jupyter notebooks. A file that is already there is never replaced.

    Parameters
    ----------
    folder : path
        It is made if need be.
    solutions : bool
        Whether to write a second set, with the exercises solved, in its subfolder ``solutions``.
    """
    folder = Path(folder).expanduser()
    places = {folder: False} | ({folder / "solutions": True} if solutions else {})
    for place in places:
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file. Name another folder for the lessons.")
    handout = Handout(folder, [], [])
    for (place, solved), name in itertools.product(places.items(), names()):
        path = place / f"{name}.ipynb"
        if path.exists(follow_symlinks=False):
            handout.kept.append(path)
        else:
            write_file(path, _as_json(notebook(name, solved)))
            handout.written.append(path)
    return handout


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _blanks(kinds: set[str]) -> list[NotebookNode]:
    from nbformat import v4

    return [getattr(v4, f"new_{kind}_cell")(text) for kind, text in _BLANKS.items() if kind in kinds]


def _as_json(lesson: NotebookNode) -> str:
    import nbformat

    return nbformat.writes(lesson) + "\n"
