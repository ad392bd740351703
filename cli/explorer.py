"""The command that starts the live explorer."""

from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from crosslevel.cli import options as o
from crosslevel.cli.commands import app


@app.command()
def explore(
    task: Annotated[
        str | None, Option(metavar="NAME", help="random-dots, the default, or probabilistic-selection.")
    ] = None,
    circuit: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Your own subclass of the basal ganglia.")
    ] = None,
    sliders: Annotated[
        o.Many,
        Option("--slider", metavar="KEY=LEVEL,...", help="One more, as d2_antagonist=0.3,0.6. Repeatable."),
    ] = None,
    subjects: Annotated[
        int | None, Option(metavar="N", help="Networks at each position; 16 by default.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The same seed gives the same networks.")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Processes that simulate; by default up to 4.")
    ] = None,
    port: Annotated[int | None, Option(metavar="N", help="By default, a free one.")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Move sliders for dopamine, the STN and lesions, and watch spikes, choices and fitted parameters."""
    import webbrowser

    from crosslevel.linking.explorer.command import explore

    options = o.given(task=task, circuit=circuit, subjects=subjects, seed=seed, jobs=jobs, port=port)
    with explore(sliders=o.pairs("--slider", sliders), **options) as explorer, suppress(KeyboardInterrupt):
        typer.echo(f"The explorer is at {explorer.url}\nPress Ctrl-C to stop it.")
        if browser:
            webbrowser.open(explorer.url)
        explorer.join()
