"""Progress bars, on standard error so that they stay out of piped results."""

import time
from collections.abc import Generator, Iterable, Iterator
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

LOG_EVERY = 60  # seconds


def say(text: str, enabled: bool = True) -> None:
    """Show some text as it is."""
    Console(stderr=True, quiet=not enabled).out(text, highlight=False)


def track[Item](
    iterable: Iterable[Item], description: str, total: int | None = None, enabled: bool = True
) -> Generator[Item]:
    """Yield the items of `iterable` while showing how many are done.

    In a log or a pipe, where a bar cannot be redrawn, a line is printed at the start and then each minute.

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
        if bar:
            yield from bar.track(iterable, total=total, description=description)
            return
        logged = time.monotonic()
        for done, item in enumerate(iterable, 1):
            yield item
            if total and time.monotonic() - logged > LOG_EVERY:
                say(f"{description}: {done:,} of {total:,}", enabled)
                logged = time.monotonic()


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
        say(f"{description}...", enabled)
        yield None
        return
    label = TextColumn("{task.description:<34}", markup=False)
    with Progress(label, BarColumn(), *columns, console=console, redirect_stdout=False) as bar:
        yield bar
