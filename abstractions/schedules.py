"""What is known of a simulation's trials in advance: the task's own columns, and covariates to replay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.formulas import find_column
from crosslevel.abstractions.model import Model
from crosslevel.abstractions.options import Options, get_models
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import Epoch, Response, Task, get_task
from crosslevel.tasks.base import UNNAMED, WHO, histories

_REHEARSALS = 4


class _Rehearsal:
    """An agent that always gives the first response, and notes which columns the task settles before it."""

    n_subjects = _REHEARSALS

    def __init__(self) -> None:
        self.settled = {"trial", "phase"}

    def present(self, epoch: Epoch) -> Response:
        self.settled |= set(epoch.row)
        return Response(np.zeros(self.n_subjects, int), np.broadcast_to(epoch.duration, self.n_subjects) / 2)


def rehearse(task: Task) -> tuple[pd.DataFrame, set[str]]:
    """Return the columns that a task settles before each response, for a few subjects, and its others."""
    agent = _Rehearsal()
    table = task.run(agent, [stream(0, "rehearsal", subject) for subject in range(_REHEARSALS)])
    known = [name for name in table if name in agent.settled]
    later = {*table, *(column.name for column in task.columns)} - {*known, *WHO}
    return table[["subject", *known]].assign(condition=UNNAMED), later


class Schedule:
    """The trials on which models are to be simulated.

    Parameters
    ----------
    task : Task
    models : sequence of Model
    options : Options
    trials : DataFrame, optional
        Observed trials to replay. Without them, a column that the task lacks can be used inside ``z()``,
        and is drawn from a normal distribution.

    Attributes
    ----------
    designs : list of Design
    drawn : list of str
        The columns that are drawn.
    """

    def __init__(
        self, task: Task, models: Sequence[Model], options: Options, trials: pd.DataFrame | None = None
    ) -> None:
        self.task, self.observed, self.drawn = task, trials is not None, list[str]()
        formulas = [
            options.formula(p.name, m.regressors(task).get(p.name)) for m in models for p in m.parameters
        ]
        variables = [variable for formula in formulas if formula for variable in formula.variables]
        if trials is not None:
            if not isinstance(trials, pd.DataFrame) or trials.empty:
                raise InputError("trials must be a trial table with some rows, as from read_trials.")
            table = trials.assign(
                subject=trials.get("subject", 1), condition=trials.get("condition", UNNAMED)
            )
        elif task.phases and all(v.column == "phase" and not v.standardised for v in variables):
            table = pd.DataFrame({"subject": 1, "condition": UNNAMED, "phase": task.phases})
        elif not variables:
            table = pd.DataFrame({"subject": [1], "condition": UNNAMED})
        else:
            table, later = rehearse(task)
            for variable in (v for v in variables if not find_column([*table, *self.drawn], v.column)):
                refuse_later(task, variable.column, later)
                if not variable.standardised or variable.log:
                    raise InputError(
                        f"{task.name} has no column {variable.column} to simulate (it has "
                        f"{', '.join(table.columns.drop(WHO))}). Write z({variable.column}) to draw it from "
                        "a normal distribution, or give observed trials."
                    )
                self.drawn.append(variable.column)
            table = table.assign(**{name: stream(0, name).normal(size=len(table)) for name in self.drawn})
        self._table = table.reset_index(drop=True)
        self.designs = [Design(model, options, task, self._table) for model in models]

    def rows(self, who: pd.DataFrame, seed: int) -> pd.DataFrame | None:
        """Return trials for each subject in `who`, going round the table's; None if the task needs none."""
        if not (self.observed or any(f.standardised for design in self.designs for f in design.factors)):
            return None
        own = list(self._table.groupby(WHO, sort=False).indices.values())
        picks = [own[i % len(own)] for i in range(len(who))]
        lengths = [len(rows) for rows in picks]
        table = self._table.iloc[np.concatenate(picks)].reset_index(drop=True)
        table = table.assign(**{name: who[name].to_numpy().repeat(lengths) for name in WHO})
        for name in self.drawn:
            keys = zip(who["condition"], who["subject"], lengths, strict=True)
            table[name] = np.concatenate([stream(seed, c, s, name).normal(size=n) for c, s, n in keys])
        return table


def refuse_later(task: Task, column: str, later: set[str]) -> None:
    """Refuse to simulate a parameter that depends on a column which the task fills in after the response."""
    if find_column(sorted(later), column):
        raise InputError(
            f"Cannot simulate a parameter that depends on {column}, which {task.name} does not settle before "
            "the response. Use another column."
        )


def sessions(trials: pd.DataFrame) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return the labels of each learning history in a table, and the numbers of its rows."""
    number = histories(trials).ngroup().to_numpy()
    rows = np.split(np.argsort(number, kind="stable"), np.bincount(number).cumsum()[:-1])
    labels = trials.filter([*WHO, "session"]).iloc[[own[0] for own in rows]]
    return labels.reset_index(drop=True), rows


def quantities(
    model: Any,
    task: Any,
    fixed: Any = None,
    shared: Any = None,
    split: Any = None,
    pooled: bool = False,
    formulas: Any = None,
    trials: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return what a fit to simulated trials would report, without running it. Arguments are as for `recover`.

    Returns
    -------
    DataFrame
        ``parameter, term, shared, margin``, for each free term and derived quantity, and each term's
        ``default`` and range, ``low`` to ``high``.
    """
    task = get_task(task)
    models = get_models(model, task)
    options = Options.of(models, fixed, shared, split, pooled, formulas)
    return Schedule(task, models, options, trials).designs[0].quantities()
