"""The commands that plan an experiment."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crosslevel.cli import options as o
from crosslevel.cli.commands import _show, _unused, app

WHAT, EXPERIMENT, ACCUMULATOR = "What to detect", "The experiment", "A Bayesian accumulator"
RECORDED = "Variables of a result folder"


def _one(metavar: str, text: str, panel: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


def _many(flag: str, metavar: str, text: str, panel: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text} Repeatable.", rich_help_panel=panel)


Text = str | None
Number = float | None
Counts = list[int] | None
Own = Annotated[
    o.Many, _many("--own", "MODULE:NAME", "A task or model of the study that is your own.", o.RUNNING)
]


@app.command()
def plan(
    study: Annotated[Path, Argument(metavar="DIR", help="The result folder of a study.")],
    condition: Annotated[
        Text, _one("NAME", "A condition, or factors' levels as in dopamine=1.3,plasticity=2.", WHAT)
    ] = None,
    versus: Annotated[
        Text, _one("NAME", "By default the first condition, or the factors left alone.", WHAT)
    ] = None,
    measures: Annotated[
        o.Many,
        _many("--measure", "NAME", "A score, MODEL:PARAMETER, a model, or scores. By default all.", WHAT),
    ] = None,
    tasks: Annotated[
        o.Many, _many("--task", "NAME", "A task of the study. By default all.", EXPERIMENT)
    ] = None,
    trials: Annotated[
        Counts, _many("--trials", "N", "End a session here. By default, at each quarter.", EXPERIMENT)
    ] = None,
    phase: Annotated[
        Text, _one("NAME", "The phase that --trials counts. By default the last.", EXPERIMENT)
    ] = None,
    subjects: Annotated[
        Counts, _many("--subjects", "N", "Give the power with so many in each condition.", EXPERIMENT)
    ] = None,
    power: Annotated[Number, _one("P", "The power wanted. By default 0.8.", EXPERIMENT)] = None,
    alpha: Annotated[
        Number, _one("P", "The level of the two-sided test. By default 0.05.", EXPERIMENT)
    ] = None,
    inflation: Annotated[
        Number, _one("RATIO", "People's SD over the networks'. By default 1.", EXPERIMENT)
    ] = None,
    paired: Annotated[
        Number, _one("R", "Each subject does both conditions, with this correlation.", EXPERIMENT)
    ] = None,
    hours: Annotated[Number, _one("H", "The testing time at hand, in all.", EXPERIMENT)] = None,
    setup: Annotated[
        Number, _one("MINUTES", "A session's time besides its trials. By default 10.", EXPERIMENT)
    ] = None,
    pace: Annotated[Number, _one("SECONDS", "A trial's time. By default the networks'.", EXPERIMENT)] = None,
    own: Own = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    quiet: o.Quiet = False,
) -> None:
    """Say from a study how many subjects and trials detect a manipulation, and which task shows it best."""
    from crosslevel.linking.planning.planner import plan

    result = plan(
        study,
        condition,
        versus,
        **o.given(measures=measures, tasks=tasks, trials=trials, phase=phase, subjects=subjects),
        **o.given(power=power, alpha=alpha, inflation=inflation, paired=paired),
        **o.given(hours=hours, setup=setup, pace=pace, own=own, seed=seed, jobs=jobs),
        out=(out := out or _unused("plan")),
        overwrite=overwrite,
        progress=not quiet,
    )
    _show(result, out)


@app.command()
def distinguish(
    source: Annotated[
        Path | None,
        Argument(metavar="[DIR]", help="A study, or a fit with --latents. Without it, an accumulator."),
    ] = None,
    candidates: Annotated[
        o.Many, _many("--candidate", "NAME", "A column such as stn_rate, or MODEL:LATENT.", RECORDED)
    ] = None,
    condition: Annotated[Text, _one("NAME", "Use only this condition.", RECORDED)] = None,
    phase: Annotated[Text, _one("NAME", "Use only this phase.", RECORDED)] = None,
    model: Annotated[Text, _one("NAME", "By default bayesian-accumulator.", ACCUMULATOR)] = None,
    settings: Annotated[
        o.Many, _many("--set", "KEY=VALUE", "A setting of it or of its task.", ACCUMULATOR)
    ] = None,
    designs: Annotated[
        o.Many, _many("--design", "KEY=VALUE,...", "Another design, by what it changes.", ACCUMULATOR)
    ] = None,
    known: Annotated[
        Text,
        _one("WHAT", "What predicts a signal: stimulus, response (the default) or samples.", ACCUMULATOR),
    ] = None,
    step: Annotated[
        Number, _one("SECONDS", "Between samples of the signal. By default 0.05.", ACCUMULATOR)
    ] = None,
    task: Annotated[Text, _one("NAME", "By default go-nogo, or each task of the study.", EXPERIMENT)] = None,
    snr: Annotated[
        list[float] | None,
        _many("--snr", "RATIO", "The signal's SD over the noise's. By default 0.1, 0.3 and 1.", EXPERIMENT),
    ] = None,
    trials: Annotated[
        Counts, _many("--trials", "N", "By default a quarter, a half and all of a session.", EXPERIMENT)
    ] = None,
    subjects: Annotated[int | None, _one("N", "By default 20.", EXPERIMENT)] = None,
    target: Annotated[
        Number, _one("P", "How often the true one should be picked. By default 0.8.", EXPERIMENT)
    ] = None,
    own: Own = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    quiet: o.Quiet = False,
) -> None:
    """Say whether a task can tell candidate neural variables apart."""
    from crosslevel.linking.planning.candidates import distinguish

    result = distinguish(
        source,
        settings=o.pairs("--set", settings),
        **o.given(candidates=candidates, condition=condition, phase=phase, task=task),
        **o.given(model=model, designs=designs, known=known, step=step),
        **o.given(snr=snr, trials=trials, subjects=subjects, target=target, own=own, seed=seed, jobs=jobs),
        out=(out := out or _unused("distinguish")),
        overwrite=overwrite,
        progress=not quiet,
    )
    _show(result, out)
