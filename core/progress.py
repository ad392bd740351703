"""Progress bars, on standard error so that they stay out of piped results."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")


def track(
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
    console = Console(stderr=True, quiet=not enabled)
    if not (enabled and (console.is_interactive or console.is_jupyter)):
        console.out(f"{description}...", highlight=False)
        yield from iterable
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        yield from progress.track(iterable, total=total, description=description)
