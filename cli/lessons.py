"""The commands for teaching: the lessons, and example data."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crosslevel.cli.commands import app


@app.command()
def lessons(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="By default crosslevel-lessons.")] = None,
    solutions: Annotated[bool, Option(help="Also write solved copies, in DIR/solutions.")] = True,
) -> None:
    """Copy out the course, as Jupyter notebooks. Files that are already there are left alone."""
    from crosslevel.lessons.handout import FOLDER, copy_lessons

    handout = copy_lessons(folder or FOLDER, solutions)
    typer.echo(f"{handout}\nOpen them with: jupyter lab {shlex.quote(str(handout.folder))}")


@app.command()
def data(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The set to fetch.")] = None,
) -> None:
    """List the openly licensed example data, or download one set and show its credit and how to read it."""
    from crosslevel.tasks.datasets import example_data

    typer.echo(example_data(name))
