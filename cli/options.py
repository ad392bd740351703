"""The options that several commands share, and the parsing of their ``KEY=VALUE`` forms."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crosslevel.core.errors import InputError

READING, FITTING, RUNNING = "Reading files", "Fitting", "Running"
JUDGING, IMAGING = "Judging the models", "Regressors for imaging"


def _repeated(flag: str, form: str, text: str, panel: str | None = None) -> Any:
    return Option(flag, metavar=form, help=f"{text} Repeatable.", rich_help_panel=panel, show_default=False)


def _single(metavar: str, text: str, panel: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


def _running(metavar: str, text: str) -> Any:
    return _single(metavar, text, RUNNING)


Many = list[str] | None

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Trial tables: text, workbooks or archives.")]
Task = Annotated[str, Option(metavar="NAME", help="A task of `crosslevel list`, or your own as module:name.")]
Models = Annotated[list[str], _repeated("--model", "NAME", "A model of `crosslevel list`, or module:name.")]
TaskSettings = Annotated[Many, _repeated("--set", "KEY=VALUE", "A setting of the task, such as arms=4.")]
Settings = Annotated[
    Many, _repeated("--set", "KEY=VALUE", "A setting of the circuit, model or task, such as lesion.stn=0.5.")
]
Conditions = Annotated[
    Many, _repeated("--condition", "NAME", "A group of its own, such as pd-off. Combine conditions with +.")
]

Columns = Annotated[
    Many,
    _repeated("--column", "ROLE=HEADER", "A role's column; or file, sheet or folder for its name.", READING),
]
Recode = Annotated[Many, _repeated("--recode", "ROLE:FROM=TO", "Translate a code of a role.", READING)]
Keep = Annotated[
    Many,
    _repeated(
        "--keep", "HEADER=VALUE", 'Read only these rows. Also !=, and ranges such as "rt>0.1".', READING
    ),
]

Method = Annotated[
    str,
    Option(
        metavar="NAME",
        help="map (with priors), ml (without), hierarchical or ep-abc (by simulation).",
        rich_help_panel=FITTING,
    ),
]
Sampler = Annotated[
    Many,
    _repeated(
        "--sampler",
        "KEY=VALUE",
        "For hierarchical: chains, warmup, draws, rounds, acceptance, depth.",
        FITTING,
    ),
]
Covariates = Annotated[
    Many,
    _repeated("--covariate", "COLUMN", "For hierarchical: a trait of people, as age or alpha=age.", FITTING),
]
Abc = Annotated[Many, _repeated("--abc", "KEY=VALUE", "For ep-abc: tolerance (s), simulations.", FITTING)]
Formulas = Annotated[
    Many, _repeated("--formula", "FORMULA", 'How a parameter varies: "boundary ~ z(theta)".', FITTING)
]
Fix = Annotated[Many, _repeated("--fix", "PARAMETER=VALUE", "Hold a parameter at a value.", FITTING)]
Share = Annotated[Many, _repeated("--share", "PARAMETER", "One value for a condition's subjects.", FITTING)]
Split = Annotated[
    Many, _repeated("--split", "PARAMETER=COLUMN", "One value for each level of a column.", FITTING)
]
Pooled = Annotated[bool, Option("--pooled", help="Share every parameter.", rich_help_panel=FITTING)]
Starts = Annotated[
    int | None, Option(metavar="N", help="Starting points of each fit.", rich_help_panel=FITTING)
]

_CHECKS = (
    "post-hoc, simulation and selection are run unless one is none. Add cross-validation, generalization, "
    "consistency, equal-payoffs, recovery, influence, split-half, test-retest, simulated-group, "
    "simulated-people or all."
)
Checks = Annotated[Many, _repeated("--check", "NAME", _CHECKS, JUDGING)]
Second = Annotated[
    list[Path] | None, _repeated("--second", "FILE", "The same people's second task or session.", JUDGING)
]
SecondTask = Annotated[str | None, _single("NAME", "The task of --second, if it is another.", JUDGING)]
Expect = Annotated[
    Many, _repeated("--expect", "PARAMETER=up|down", "What the conditions should move.", JUDGING)
]
Margins = Annotated[
    Many, _repeated("--margin", "PARAMETER=SIZE", "The largest change that counts as none.", JUDGING)
]
Measures = Annotated[
    Many, _repeated("--measure", "COLUMN", "People's scores, to correlate with estimates.", JUDGING)
]
Runs = Annotated[int | None, _single("N", "Free runs for each person. By default up to 100.", JUDGING)]
Splits = Annotated[int | None, _single("N", "Random splits for split-half. By default 10.", JUDGING)]
Folds = Annotated[int | None, _single("N", "Folds for cross-validation. By default 5.", JUDGING)]

Latents = Annotated[
    bool,
    Option("--latents", help="Save each trial's values and errors in latents.csv.", rich_help_panel=IMAGING),
]
Onsets = Annotated[
    Many,
    _repeated(
        "--onset", "COLUMN", "Write BIDS and FSL files at these seconds; LATENT=COLUMN for one.", IMAGING
    ),
]
Duration = Annotated[str | None, _single("SECONDS", "Of each event, or their column. By default 1.", IMAGING)]
ScanRun = Annotated[str | None, _single("COLUMN", "The scanner's runs, if its clock restarts.", IMAGING)]
Centre = Annotated[bool, Option("--centre", help="Subtract each regressor's mean.", rich_help_panel=IMAGING)]

Out = Annotated[Path | None, _running("DIR", "The result folder. By default, one under results/.")]
Subjects = Annotated[int | None, _running("N", "Subjects in each group.")]
Seed = Annotated[int | None, _running("N", "The same seed gives the same tables. 0 unless a study has one.")]
Jobs = Annotated[int | None, _running("N", "Workers. By default, one for each core.")]
Engine = Annotated[str | None, _running("fused|brian2", "What runs a circuit. Brian2 itself is far slower.")]
Record = Annotated[
    int | None, _running("N", "Trials of each phase in which to record a network's spikes and weights.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace results that have other settings.", rich_help_panel=RUNNING)
]
Reuse = Annotated[
    bool,
    Option(
        "--reuse",
        help="Whatever has changed, move the results to earlier/ and use the networks that still apply.",
        rich_help_panel=RUNNING,
    ),
]
Scheduler = Annotated[str | None, _running("ADDRESS", "Run the networks on this Dask scheduler's workers.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check everything, show the cost, and stop.", rich_help_panel=RUNNING)
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.", rich_help_panel=RUNNING)]


def pairs(flag: str, values: Many, form: str = "KEY=VALUE") -> dict[str, str]:
    """Return repeated ``KEY=VALUE`` options as a dictionary. A key may hold ``=`` inside square brackets."""
    found: dict[str, str] = {}
    for text in values or ():
        key, value = _split(flag, text, form)
        if found.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {key} both {found[key]!r} and {value!r}. Give it once.")
    return found


def reading(columns: Many, recode: Many, keep: Many) -> dict[str, Any]:
    """Return the arguments of `read_trials`. Values kept under one header are alternatives."""
    codes: dict[str, dict[str, str]] = {}
    for key, value in pairs("--recode", recode, "ROLE:FROM=TO").items():
        role, colon, code = key.partition(":")
        if not colon:
            raise InputError(f"--recode takes ROLE:FROM=TO, such as correct:2=0, not '{key}={value}'.")
        codes.setdefault(role, {})[code] = value
    kept: dict[str, list[str]] = {}
    for text in keep or ():
        if not (parts := re.fullmatch(r"(?s)\s*(\S.*?)\s*(?:([<>]=?|!=)|=)(.*)", text)):
            raise InputError(f'--keep takes HEADER=VALUE, or a range in quotes as in "rt>0.1", not {text!r}.')
        kept.setdefault(parts[1] + (parts[2] or ""), []).append(parts[3].strip())
    return {"columns": pairs("--column", columns, "ROLE=HEADER"), "recode": codes, "keep": kept}


def fitting(fix: Many, share: Many, split: Many, formulas: Many, abc: Many, sampler: Many) -> dict[str, Any]:
    """Return the arguments of `crosslevel.fit` that constrain parameters and tune a method."""
    return {
        "fixed": pairs("--fix", fix, "PARAMETER=VALUE"),
        "shared": share or [],
        "split": pairs("--split", split, "PARAMETER=COLUMN"),
        "formulas": formulas or [],
    } | given(abc=pairs("--abc", abc) or None, sampler=pairs("--sampler", sampler) or None)


def judging(expect: Many, margins: Many, **others: Any) -> dict[str, Any]:
    """Return the settings of the checks."""
    return given(
        expect=pairs("--expect", expect, "PARAMETER=up or PARAMETER=down") or None,
        margins=pairs("--margin", margins, "PARAMETER=SIZE") or None,
        **others,
    )


def regressors(onsets: Many, **others: Any) -> dict[str, Any]:
    """Return the settings of the regressors. An onset that names no latent variable is that of all others."""
    onset = pairs("--onset", [text for text in onsets or () if "=" in text], "LATENT=COLUMN")
    if len(plain := {text for text in onsets or () if "=" not in text}) > 1:
        raise InputError("Give one --onset COLUMN, and any others as --onset LATENT=COLUMN.")
    return given(onset=onset | ({"": plain.pop()} if plain else {}) or None, **others)


def given(**values: Any) -> dict[str, Any]:
    """Leave out the options that were not given, so that each default is stated once, by the function."""
    return {name: value for name, value in values.items() if value is not None}


def _split(flag: str, text: str, form: str) -> tuple[str, str]:
    bracket = text.find("[")
    start = max(text.find("]"), 0) if 0 <= bracket < text.find("=") else 0
    at = text.find("=", start)
    if at < 0 or not text[:at].strip():
        raise InputError(f"{flag} takes {form}, not {text!r}.")
    return text[:at].strip(), text[at + 1 :].strip()
