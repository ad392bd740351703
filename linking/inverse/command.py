"""``crosslevel infer``: which settings of a circuit would produce these people's behaviour?"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from crosslevel.abstractions.options import listed
from crosslevel.core.errors import InputError
from crosslevel.core.folders import check
from crosslevel.core.jobs import count_jobs
from crosslevel.core.progress import step
from crosslevel.core.seeds import stream
from crosslevel.linking.emulator import one_thread
from crosslevel.linking.inverse.answers import Answers
from crosslevel.linking.inverse.matching import read_like
from crosslevel.linking.inverse.measures import Measurer
from crosslevel.linking.inverse.priors import Prior, priors_of
from crosslevel.linking.inverse.results import InferenceResult
from crosslevel.linking.results import LinkResult, reopen
from crosslevel.linking.schema import pick
from crosslevel.linking.study import MAX_CONDITIONS
from crosslevel.tasks import Task

_DECIDING = ("fingerprints", "seed", "subjects", "engine", "scores", "observed", "models")
"""The settings that tell one study's measures from another's."""


def infer(
    files: Any,
    link: str | os.PathLike | LinkResult,
    *,
    task: str | Task | None = None,
    measures: str | Sequence[str] = (),
    reference: str | None = None,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    keep: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> InferenceResult:
    """Infer the settings at which a study's circuit would behave as each person, and each condition, did.

    The answer describes a model, and is no diagnosis. It is withheld for behaviour that lies outside what the
    circuit produced.

    Parameters
    ----------
    files : path, list of paths or DataFrame
        People's trials on the study's task.
    link : path or LinkResult
        A finished study with `factors`. Their ranges are the prior.
    task : str or Task, optional
        Which of the study's tasks, if it has several; or ``module:name``, if it is not bundled.
    measures : sequence of str
        Use only these: scores, models, or parameters as in ``"ddm:boundary"``. By default, all the study's.
    reference : str, optional
        The condition against which the others are set. By default the first.
    columns, recode, keep : mapping, optional
        How to read the trials; see `crosslevel.tasks.read_trials`.
    seed : int
        Of the posterior draws.
    jobs : int, optional
        Threads for fitting; by default one for each core. The tables do not depend on it.
    out : path, optional
        A folder for the tables and the report.
    overwrite : bool
        Whether results with other settings in `out` may be replaced.
    progress : bool

    Returns
    -------
    InferenceResult

    Raises
    ------
    InputError
        If the task is not the study's: another task or other phases, a clearly different number of trials for
        everyone, or no response times where the study used them.
    """
    stream(seed)  # refuse a bad seed before the work
    study, workers = reopen(link) if isinstance(link, str | os.PathLike) else link, count_jobs(jobs)
    if not isinstance(study, LinkResult):
        raise InputError("--link needs the results of a study. Make them with `crosslevel link STUDY`.")
    measurer = Measurer(study, task, listed(measures))
    priors = priors_of(study, measurer.label, measurer.trials)
    how = {"columns": columns, "recode": recode, "keep": keep}
    reading, unlike = read_like(files, measurer.task, measurer.observed, measurer.trials, how)
    conditions = list(unlike.index.unique("condition"))
    if len(conditions) > MAX_CONDITIONS:
        raise InputError(
            f"These trials have {len(conditions):,} conditions, and the limit is {MAX_CONDITIONS}. "
            "Select some with --keep, or name another column with --column condition=HEADER."
        )
    base = pick("reference condition", None if reference is None else str(reference), conditions, first=True)
    settings = {"command": "infer", "seed": seed, **reading.settings, "measures": listed(measures)}
    settings |= {"reference": base} | _described(study, priors)
    inputs = [*reading.files, *([study.folder / "scores.csv"] if study.folder else [])]
    if out is not None:
        check(out, settings, overwrite, inputs)

    with step("Scoring and fitting", progress):
        (networks, people), guessers = measurer.measure(reading, workers), measurer.guessers()
    with step("Cross-validating and inferring", progress), one_thread():
        parts = [Answers(prior, networks, people, guessers, unlike, base, seed) for prior in priors]
    tables = {
        name: pd.concat([part.tables[name] for part in parts], ignore_index=True) for name in parts[0].tables
    }
    tables["posterior"] = pd.concat([part.draws() for part in parts], axis=1).reset_index()
    tables["remarks"] = pd.DataFrame({"note": [*reading.notes, *measurer.notes]})
    result = InferenceResult(settings, tables)
    result.inputs = inputs
    if out is not None:
        with step("Writing the tables and the report", progress):
            result.save(out, overwrite)
    return result


def _described(study: LinkResult, priors: Sequence[Prior]) -> dict[str, Any]:
    """Return what identifies the study, and each factor's prior, for ``run.json``."""
    settings = study.settings
    digest = hashlib.sha256(repr([settings[key] for key in _DECIDING if key in settings]).encode())
    factors = {
        name: {"label": settings["factors"][name]["label"], "range": [low, high], "log": log}
        | {"manipulation": prior.manipulation}
        for prior in priors
        for name, low, high, log in zip(
            prior.space.names, prior.space.low, prior.space.high, prior.space.log, strict=True
        )
    }
    known = {"name": settings["study"]["name"], "circuit": settings["circuit"]["name"]}
    return {"study": known | {"checksum": digest.hexdigest()[:16]}, "factors": factors}
