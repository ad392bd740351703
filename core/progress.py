"""Progress bars, on standard error so that they stay out of piped results."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)


def track[Item](
    iterable: Iterable[Item], description: str, total: int | None = None, enabled: bool = True
) -> Iterator[Item]:
    """Yield the items of `iterable` while showing how many are done.

    In a log or a pipe, where a bar cannot be redrawn, one line is printed at the start.

    Parameters
    ----------
    iterable : iterable
    description : str
        Shown as it is, never as markup.
    total : int, optional
        The number of items, if `iterable` has no length.
    enabled : bool
        Whether to show anything.
    """
    with _bar(
        description, enabled, MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    ) as bar:
        yield from bar.track(iterable, total=total, description=description) if bar else iterable


@contextmanager
def step(description: str, enabled: bool = True) -> Iterator[None]:
    """Show that work of unknown length is going on, and for how long."""
    with _bar(description, enabled, TimeElapsedColumn()) as bar:
        task = bar.add_task(description, total=None) if bar else None
        yield
        if bar and task is not None:
            bar.update(task, total=1, completed=1)


@contextmanager
def _bar(description: str, enabled: bool, *columns: ProgressColumn) -> Iterator[Progress | None]:
    console = Console(stderr=True, quiet=not enabled)
    if not (enabled and (console.is_interactive or console.is_jupyter)):
        console.out(f"{description}...", highlight=False)
        yield None
        return
    label = TextColumn("{task.description:<34}", markup=False)
    with Progress(label, BarColumn(), *columns, console=console, redirect_stdout=False) as bar:
        yield bar
