"""Make the product's runs small, from outside. Every step still runs, on fewer subjects, trials and draws."""

import contextlib
import functools
import importlib
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from matplotlib.figure import Figure

from crosslevel.linking.catalogue import bundled_studies
from crosslevel.tasks import get_task

NETWORKS, PEOPLE = 3, 5
ANALYSED = {"dopamine": 8, "parkinson": 8, "dopamine-richness": 8}
"""Studies that `infer` or `plan` go on from, with the fewest subjects that those take."""
LENGTHS = {"trials": 30, "blocks": 1, "test_repeats": 2, "train_trials": 24, "test_trials": 24}
SAMPLER = {"chains": 2, "warmup": 100, "draws": 50, "rounds": 1, "depth": 3}
ABC = {"simulations": 200_000}


def short(task: Any, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return `settings` with the task's lengths cut."""
    values = get_task(task).settings | dict(settings or {})
    cut = {name: most for name, most in LENGTHS.items() if float(values.get(name, 0)) > most}
    return dict(settings or {}) | cut


def _load_study(original: Callable, *arguments: Any, **changes: Any) -> Any:
    study = original(*arguments, **changes)
    subjects = min(study.subjects, ANALYSED.get(study.name, 2 if study.mapped else NETWORKS))
    tasks = [
        # A task that is cut to match people's files has to keep their length.
        task
        if "observed" in task.model_fields_set
        else task.model_copy(update={"settings": short(task.name, task.settings)})
        for task in study.tasks
    ]
    small = {"subjects": subjects, "tasks": tasks, "draws": 50, "recovery_groups": 8}
    if study.points:
        small["points"] = min(study.points, max((len(study.factors) + 1) * (len(study.factors) + 2), 22))
    if study.judging:
        small["judging"] = study.judging.model_copy(update={"runs": 10})
    return study.model_copy(update=small)


def _link(store: Path, done: dict[str, Any], original: Callable, study: Any, **options: Any) -> Any:
    """Run a bundled study only once, if nothing is changed."""
    changed = any(value for name, value in options.items() if name not in ("out", "progress"))
    if changed or not isinstance(study, str) or study not in bundled_studies():
        return original(study, **options)
    if study not in done:
        done[study] = original(study, out=store / study)
    if options.get("out"):
        shutil.copytree(store / study, options["out"], dirs_exist_ok=True)
    return done[study]


def _simulate(original: Callable, task: Any, **options: Any) -> Any:
    if options.get("circuit"):
        options["subjects"] = min(options.get("subjects", NETWORKS), NETWORKS)
        options["settings"] = short(task, options.get("settings"))
    return original(task, **options)


def _recover(original: Callable, task: Any, models: Any, subjects: int = PEOPLE, **options: Any) -> Any:
    of_a_study = "trials" in options  # which is small already, and has true values for each subject
    return original(task, models, subjects if of_a_study else min(subjects, PEOPLE), **options)


def _read_trials(original: Callable, *arguments: Any, **options: Any) -> Any:
    """Read and check a whole file, and then keep a few subjects of each condition."""
    reading = original(*arguments, **options)
    if not reading.files:
        return reading
    place = reading.trials.groupby("condition")["subject"].transform(lambda who: who.factorize()[0])
    return replace(reading, trials=reading.trials[place < PEOPLE].reset_index(drop=True))


def _search(original: Callable, method: str, starts: Any, seed: int, *rest: Any, **options: Any) -> Any:
    given = dict(zip(("abc", "sampler", "covariates"), rest, strict=False)) | options
    original(method, starts, seed, **given)  # the example's own values must be valid
    small = {"hierarchical": ("sampler", SAMPLER), "ep-abc": ("abc", ABC)}
    if method in small:
        name, values = small[method]
        return original(method, starts, seed, **given | {name: dict(given.get(name) or {}) | values})
    return original(method, 2, seed, **given)


def _fetch(original: Callable, base: str, file: str, path: str, sha256: str) -> Path:
    """Take example data from the folder of public data, and never from the network."""
    return Path(os.environ["CROSSLEVEL_DATA"]) / file


@contextlib.contextmanager
def _connected(original: Callable, scheduler: Any) -> Iterator[Any]:
    """Take a scheduler's address to mean a cluster inside this process."""
    with contextlib.ExitStack() as stack:
        if isinstance(scheduler, str):
            from distributed import LocalCluster

            inside = {"processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
            scheduler = stack.enter_context(LocalCluster(n_workers=1, threads_per_worker=1, **inside))
        yield stack.enter_context(original(scheduler))


@contextlib.contextmanager
def _wrapped(home: str, name: str, wrapper: Callable) -> Iterator[None]:
    """Put `wrapper` around a function, under every name by which crosslevel has imported it."""

    def swap(old: Callable, new: Callable) -> None:
        for module in [module for key, module in sys.modules.items() if key.startswith("crosslevel")]:
            vars(module).update({key: new for key, value in vars(module).items() if value is old})

    original = getattr(importlib.import_module(f"crosslevel.{home}"), name)
    small = functools.wraps(original)(functools.partial(wrapper, original))
    swap(original, small)
    try:
        yield
    finally:
        swap(small, original)


@contextlib.contextmanager
def shrunk(store: Path) -> Iterator[None]:
    """Within the block, studies, simulations and fits are small and use one core. `store` keeps studies."""
    from crosslevel.abstractions.search import Search

    with contextlib.ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, LOKY_MAX_CPU_COUNT="1"))
        stack.enter_context(patch.object(Search, "of", functools.partial(_search, Search.of)))
        # A report's figures are built, and must not fail. Turning them into images would take half the time.
        stack.enter_context(patch.object(Figure, "draw_without_rendering"))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("error", "A figure could not be drawn")
        for home, name, wrapper in (
            ("linking.study", "load_study", _load_study),
            ("linking.sweep", "link", functools.partial(_link, store, {})),
            ("linking.simulation", "simulate", _simulate),
            ("linking.workers", "connected", _connected),
            ("abstractions.recovery", "recover", _recover),
            ("tasks.reading", "read_trials", _read_trials),
            ("tasks.datasets", "_fetch", _fetch),
            ("linking.report.images", "_address", lambda *_: ""),
        ):
            stack.enter_context(_wrapped(home, name, wrapper))
        yield
