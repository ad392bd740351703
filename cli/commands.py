"""The commands. Each imports its function when it runs, so that ``--help`` answers at once."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from crosslevel.cli import options as o

app = typer.Typer(
    help="Let spiking circuits, abstract models and people do the same tasks, and link the levels.",
    epilog="Start with `crosslevel list`, or run the first study: `crosslevel link dopamine`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
RESULTS = Path("results")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"crosslevel {version('crosslevel')}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command("list")
def list_(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A circuit, task, model or study to describe.")
    ] = None,
) -> None:
    """List the circuits, conditions, tasks, models and studies, or the settings of one of them."""
    from crosslevel.linking.catalogue import catalogue

    catalogue(name).page().show()


@app.command()
def simulate(
    task: o.Task,
    circuit: Annotated[str | None, Option(metavar="NAME", help="The circuit that does the task.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Or the abstract model that does it.")] = None,
    conditions: o.Conditions = None,
    settings: o.Settings = None,
    formulas: o.Formulas = None,
    subjects: o.Subjects = None,
    seed: o.Seed = None,
    engine: o.Engine = None,
    record: o.Record = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    reuse: o.Reuse = False,
    dry_run: o.DryRun = False,
    quiet: o.Quiet = False,
) -> None:
    """Let a circuit or an abstract model do a task."""
    from crosslevel.linking.simulation import simulate

    result = simulate(
        task,
        circuit=circuit,
        model=model,
        conditions=conditions or (),
        formulas=formulas or (),
        settings=o.pairs("--set", settings),
        **o.given(subjects=subjects, seed=seed, engine=engine, record=record, jobs=jobs),
        **o.given(scheduler=scheduler, dry_run=dry_run),
        out=(out := out or _unused("simulate")),
        overwrite=overwrite,
        reuse=reuse,
        progress=not quiet,
    )
    typer.echo(result) if dry_run else _show(result, out)


@app.command()
def score(
    files: o.Files,
    task: o.Task,
    settings: o.TaskSettings = None,
    columns: o.Columns = None,
    recode: o.Recode = None,
    keep: o.Keep = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Compute a task's standard scores from trial files."""
    from crosslevel.linking.commands import score

    result = score(
        files,
        task,
        settings=o.pairs("--set", settings),
        **o.reading(columns, recode, keep),
        out=(out := out or _unused("score")),
        overwrite=overwrite,
    )
    _show(result, out)


@app.command()
def fit(
    files: o.Files,
    task: o.Task,
    models: o.Models,
    settings: o.TaskSettings = None,
    method: o.Method = "map",
    fix: o.Fix = None,
    share: o.Share = None,
    split: o.Split = None,
    formulas: o.Formulas = None,
    pooled: o.Pooled = False,
    starts: o.Starts = None,
    abc: o.Abc = None,
    sampler: o.Sampler = None,
    covariates: o.Covariates = None,
    columns: o.Columns = None,
    recode: o.Recode = None,
    keep: o.Keep = None,
    checks: o.Checks = None,
    second: o.Second = None,
    second_task: o.SecondTask = None,
    expect: o.Expect = None,
    margins: o.Margins = None,
    measures: o.Measures = None,
    runs: o.Runs = None,
    splits: o.Splits = None,
    folds: o.Folds = None,
    latents: o.Latents = False,
    onsets: o.Onsets = None,
    duration: o.Duration = None,
    scan_run: o.ScanRun = None,
    centre: o.Centre = False,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    quiet: o.Quiet = False,
) -> None:
    """Fit abstract models to trial files, and compare and judge them."""
    from crosslevel.linking.commands import fit

    result = fit(
        files,
        task,
        models,
        settings=o.pairs("--set", settings),
        method=method,
        pooled=pooled,
        starts=starts,
        **o.fitting(fix, share, split, formulas, abc, sampler),
        **o.reading(columns, recode, keep),
        **o.given(seed=seed, jobs=jobs, covariates=covariates, checks=checks),
        judging=o.judging(
            expect,
            margins,
            second=second,
            second_task=second_task,
            measures=measures,
            runs=runs,
            splits=splits,
            folds=folds,
        ),
        latents=latents,
        regressors=o.regressors(onsets, duration=duration, scan_run=scan_run, centre=centre or None),
        out=(out := out or _unused("fit")),
        overwrite=overwrite,
        progress=not quiet,
    )
    _show(result, out)


@app.command()
def recover(
    task: o.Task,
    models: o.Models,
    settings: o.TaskSettings = None,
    method: o.Method = "map",
    fix: o.Fix = None,
    share: o.Share = None,
    split: o.Split = None,
    formulas: o.Formulas = None,
    pooled: o.Pooled = False,
    starts: o.Starts = None,
    abc: o.Abc = None,
    sampler: o.Sampler = None,
    groups: Annotated[
        int | None, Option(metavar="N", help="Groups to simulate, if parameters are shared. By default 12.")
    ] = None,
    subjects: o.Subjects = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    quiet: o.Quiet = False,
) -> None:
    """Simulate models with known parameters, and see whether fitting finds them again."""
    from crosslevel.linking.commands import recover

    result = recover(
        task,
        models,
        settings=o.pairs("--set", settings),
        method=method,
        pooled=pooled,
        starts=starts,
        **o.fitting(fix, share, split, formulas, abc, sampler),
        **o.given(groups=groups, subjects=subjects, seed=seed, jobs=jobs),
        out=(out := out or _unused("recover")),
        overwrite=overwrite,
        progress=not quiet,
    )
    _show(result, out)


@app.command()
def link(
    study: Annotated[str, Argument(metavar="STUDY", help="A bundled study's name, or a TOML file.")],
    settings: o.Settings = None,
    people: Annotated[
        Path | None,
        Option(metavar="FILE", help="People's trials, fitted as a yardstick.", rich_help_panel=o.READING),
    ] = None,
    columns: o.Columns = None,
    recode: o.Recode = None,
    keep: o.Keep = None,
    subjects: o.Subjects = None,
    seed: o.Seed = None,
    engine: o.Engine = None,
    record: o.Record = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    reuse: o.Reuse = False,
    dry_run: o.DryRun = False,
    quiet: o.Quiet = False,
) -> None:
    """Run a study: manipulate a circuit, fit models to it, and report what moves. It resumes if stopped."""
    from crosslevel.linking.sweep import link

    result = link(
        study,
        settings=o.pairs("--set", settings),
        people=people,
        **o.reading(columns, recode, keep),
        **o.given(subjects=subjects, seed=seed, engine=engine, record=record, jobs=jobs),
        **o.given(scheduler=scheduler, dry_run=dry_run),
        out=(out := out or RESULTS / Path(study).stem),
        overwrite=overwrite,
        reuse=reuse,
        progress=not quiet,
    )
    typer.echo(result) if dry_run else _show(result, out)


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The result folder of a simulation or study.")],
) -> None:
    """Write a result folder's report again from its tables, without simulating or fitting."""
    from crosslevel.linking.report.rebuild import report

    _show(report(folder), folder)


@app.command()
def infer(
    files: o.Files,
    link: Annotated[Path, Option(metavar="DIR", help="The results of a study with factors.")],
    task: Annotated[
        str | None, Option(metavar="NAME", help="Which of the study's tasks, or your own as module:name.")
    ] = None,
    measures: Annotated[
        o.Many,
        Option(
            "--measure", metavar="NAME", help="Use only this score, model or MODEL:PARAMETER. Repeatable."
        ),
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="CONDITION", help="What the others are set against. By default the first.")
    ] = None,
    columns: o.Columns = None,
    recode: o.Recode = None,
    keep: o.Keep = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: o.Out = None,
    overwrite: o.Overwrite = False,
    quiet: o.Quiet = False,
) -> None:
    """Infer the circuit settings that would produce people's behaviour. It is a model, not a diagnosis."""
    from crosslevel.linking.inverse.command import infer

    result = infer(
        files,
        link,
        task=task,
        measures=measures or (),
        reference=reference,
        **o.reading(columns, recode, keep),
        **o.given(seed=seed, jobs=jobs),
        out=(out := out or _unused("infer")),
        overwrite=overwrite,
        progress=not quiet,
    )
    _show(result, out)


def _unused(name: str) -> Path:
    from crosslevel.core.folders import unused

    return unused(RESULTS / name)


def _show(result: Any, out: Path) -> None:
    from crosslevel.linking.report.commands import page_of

    page_of(result).show()
    typer.echo(f"Tables: {out}\nReport: {(out.expanduser() / 'report.html').resolve()}")
