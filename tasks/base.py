"""What every task is: declared settings, a generator of trials, and scores of the table that it leaves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.names import load, unknown
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.tasks.columns import Column
from crosslevel.tasks.protocol import NONE, Agent, Display

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TASKS = {
    "probabilistic-selection": "crosslevel.tasks.probabilistic_selection:ProbabilisticSelection",
    "bandit": "crosslevel.tasks.bandit:Bandit",
    "iowa-gambling": "crosslevel.tasks.gambling:IowaGambling",
    "soochow-gambling": "crosslevel.tasks.gambling:SoochowGambling",
    "conditioning": "crosslevel.tasks.conditioning:Conditioning",
    "reward-conflict": "crosslevel.tasks.reward_conflict:RewardConflict",
    "random-dots": "crosslevel.tasks.random_dots:RandomDots",
    "two-choice": "crosslevel.tasks.two_choice:TwoChoice",
    "go-nogo": "crosslevel.tasks.go_nogo:GoNoGo",
    "stop-signal": "crosslevel.tasks.stop_signal:StopSignal",
    "antisaccade": "crosslevel.tasks.antisaccade:Antisaccade",
    "delayed-response": "crosslevel.tasks.delayed_response:DelayedResponse",
    "ignore-update": "crosslevel.tasks.ignore_update:IgnoreUpdate",
    "set-size": "crosslevel.tasks.set_size:SetSize",
    "card-sorting": "crosslevel.tasks.card_sorting:CardSorting",
    "task-sets": "crosslevel.tasks.task_sets:TaskSets",
    "hierarchical-rules": "crosslevel.tasks.hierarchical_rules:HierarchicalRules",
    "two-step": "crosslevel.tasks.two_step:TwoStep",
    "planning": "crosslevel.tasks.planning:Planning",
    "four-rooms": "crosslevel.tasks.four_rooms:FourRooms",
    "horizon": "crosslevel.tasks.horizon:Horizon",
    "clock": "crosslevel.tasks.clock:Clock",
    "restless-bandit": "crosslevel.tasks.restless_bandit:RestlessBandit",
    "volatile-bandit": "crosslevel.tasks.volatile_bandit:VolatileBandit",
    "orthogonal-go-nogo": "crosslevel.tasks.orthogonal_go_nogo:OrthogonalGoNoGo",
    "pavlovian-transfer": "crosslevel.tasks.pavlovian_transfer:PavlovianTransfer",
    "free-operant": "crosslevel.tasks.free_operant:FreeOperant",
    "effort-choice": "crosslevel.tasks.effort_choice:EffortChoice",
    "delay-discounting": "crosslevel.tasks.delay_discounting:DelayDiscounting",
    "trust-game": "crosslevel.tasks.trust_game:TrustGame",
}

WHO = ["subject", "condition"]
"""The columns that tell one set of scores or parameters from another."""

UNNAMED = "all"
"""The condition of a table that names none."""

Row = dict[str, Any]


class Task:
    """A behavioural task. A subclass declares the attributes below and writes `trials` and `measures`.

    Attributes
    ----------
    name, summary : str
    parameters : tuple of Parameter
    settings : dict
        The value of every parameter.
    options : tuple of str
        The label of each option.
    display : Display
    demands : tuple of str
        What a circuit or model must be able to do, from `crosslevel.tasks.demands`. Others are refused.
    phases, epochs : tuple of str
        The names to which a manipulation can be limited.
    option_columns : tuple of str
        Columns that `trials` yields as option numbers, and the table holds as labels.
    columns : tuple of Column
        The task's own roles in a trial file.
    counters : tuple of str
        Columns within which a file's trial numbers may be counted.
    learning : bool
        Whether a trial depends on earlier ones, so that conditions cannot be interleaved.
    contrasts : mapping of str to (str, str)
        Scores that are one score minus another.
    validity : mapping of str to str
        For scores that can be undefined, what each needs, in words.
    headline : tuple of str
        The scores that a report shows.
    curve_labels : (str, str)
        The axis labels of `curves`.
    curve_title : str
        What they are.
    charts : tuple of str
        Its other standard figures, which `plot` draws by name.
    signed : str
        The 1/0 role that the sign of a response time may stand for in a file.
    withholding : bool
        Whether no response is a choice too, whose outcome counts.
    """

    name: str = ""
    summary: str = ""
    parameters: tuple[Parameter, ...] = ()
    options: tuple[str, ...] = ()
    display: Display = Display(channels=())
    demands: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    epochs: tuple[str, ...] = ()
    option_columns: tuple[str, ...] = ("choice",)
    columns: tuple[Column, ...] = ()
    counters: tuple[str, ...] = ("phase", "block")
    learning: bool = True
    contrasts: Mapping[str, tuple[str, str]] = {}
    validity: Mapping[str, str] = {}
    headline: tuple[str, ...] = ()
    curve_labels: tuple[str, str] = ("Trial", "Value")
    curve_title: str = "Learning curves"
    charts: tuple[str, ...] = ()
    signed: str = ""
    withholding: bool = False

    def __init__(self, **settings: Any) -> None:
        self.name = self.name or type(self).__name__
        self.given = settings
        self.settings = resolve(self.parameters, settings, self.name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={self.settings[k]!r}' for k in self.given)})"

    def unmet(self, meets: Sequence[str]) -> str:
        """Return why something that `meets` only some demands cannot do the task; empty if it can."""
        return next((f"the task needs {demand}" for demand in self.demands if demand not in meets), "")

    def record(self) -> dict[str, Any]:
        """Return the task's name and settings, for ``run.json``."""
        return {"task": self.name, "task_settings": self.settings}

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        """Present each trial's epochs to `agent`, then yield the trial's row.

        A row maps column names to one value, or to one for each subject. Its optional entry ``active``
        marks the subjects who did the trial.
        """
        raise NotImplementedError

    def longest(self, epoch: str) -> float:
        """Return the seconds that an epoch can last: by default the setting of its name, if there is one."""
        return self.settings.get(epoch, np.inf)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        """Return, for each score, the values to average over a subject's trials; NaN where none applies."""
        return {}

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        """Return the scores that are not means, from one subject's trials; NaN where one is undefined."""
        return {}

    def caption(self, score: str) -> str:
        """Return a score's name for an axis, with ``(s)`` if it is a time or a difference of times."""
        words = self.contrasts.get(score, (score,))[0].split("_")
        return score + " (s)" * bool({"rt", "ssrt", "delay"}.intersection(words))

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        """Return, for each learning curve, every trial's bin and value; NaN where none applies."""
        return {}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Check a table being read, complete its columns, and add to `notes` whatever was assumed."""
        return trials

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        """Return the settings that a checked table shows the task to have had, such as its length."""
        return {}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        """Return, for each setting that is a probability, whether its event came; NaN where it could not."""
        return {}

    def other_odds(self, trials: pd.DataFrame) -> dict[str, float]:
        """Return the `chances` not given whose default the trials rule out, to the nearest 5%."""
        found, declared = {}, {parameter.name: parameter for parameter in self.parameters}
        for name, events in self.chances(trials).items():
            if name not in self.given and (count := events.count()):
                seen = events.mean()
                if abs(seen - self.settings[name]) > 0.03 + 2 / count**0.5:  # four standard errors, or more
                    found[name] = float(max(round(20 * seen) / 20, declared[name].low))
        return found

    def matching(self, trials: pd.DataFrame) -> Task:
        """Return this task with the settings that `trials` imply, except for those that were given."""
        implied = {**self.implied(trials), **self.other_odds(trials)}.items()
        return get_task(self, **{k: v for k, v in implied if k not in self.given and v != self.settings[k]})

    def run(
        self, agent: Agent, rngs: Sequence[np.random.Generator], after_trial: Callable[[], None] | None = None
    ) -> pd.DataFrame:
        """Let `agent` do the task.

        Parameters
        ----------
        agent : Agent
        rngs : sequence of numpy.random.Generator
            One for each subject, so that nobody's schedule depends on the rest of the batch.
        after_trial : callable, optional
            Called after each trial that any subject did.

        Returns
        -------
        DataFrame
            The trial table: ``subject`` (from 0), ``trial`` (from 1), ``choice`` and the task's own columns.
        """
        import pandas as pd

        n = agent.n_subjects
        if len(rngs) != n:
            raise InputError(f"{n} subjects need {n} random generators, not {len(rngs)}.")
        rows = []
        for row in self.trials(agent, rngs):
            # np.full copies, so a task may go on changing an array that it has yielded.
            rows.append({name: np.full(n, value) for name, value in row.items()})
            if after_trial and np.any(row.get("active", True)):
                after_trial()

        def stacked(name: str, absent: Any) -> np.ndarray:
            filler = np.full(n, absent, dtype=object if absent is None else None)
            return np.array([row.get(name, filler) for row in rows]).T

        active = stacked("active", True)
        table = {"subject": np.nonzero(active)[0], "trial": active.cumsum(axis=1)[active]}
        labels = np.array([*self.options, None], dtype=object)  # NONE picks the last
        examples = {name: value for row in rows for name, value in row.items() if name != "active"}
        for name in dict.fromkeys([*examples, "choice"]):
            if name in self.option_columns:
                table[name] = labels[stacked(name, NONE)[active]]
            else:
                table[name] = stacked(name, None if examples[name].dtype.kind in "UO" else np.nan)[active]
        return pd.DataFrame(table)

    def score(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return ``subject, condition, score, value``. A score that nobody has is left out."""
        trials = with_condition(trials)
        measures = self.measures(trials)
        values = trials[WHO].assign(**measures).groupby(WHO, sort=False).mean()
        if type(self).statistics is not Task.statistics:
            rows = [self.statistics(own) for _, own in trials.groupby(WHO, sort=False)]
            values = (
                values.assign(**{name: [row[name] for row in rows] for name in rows[0]}) if rows else values
            )
        for name, (first, second) in self.contrasts.items():
            values[name] = values[first] - values[second]
        return values.dropna(axis=1, how="all").reset_index().melt(WHO, var_name="score")

    def curves(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return each subject's learning curves as ``subject, condition, curve, x, value``."""
        import pandas as pd

        trials = with_condition(trials)
        keys = [*WHO, "curve", "x"]
        parts = [
            trials[WHO].assign(curve=name, x=x, value=value).dropna()
            for name, (x, value) in self.traces(trials).items()
        ]
        if not parts:
            return pd.DataFrame(columns=[*keys, "value"])
        return pd.concat(parts).groupby(keys, sort=False, as_index=False)["value"].mean()

    def drawable(self, trials: pd.DataFrame) -> list[str]:
        """Return the `charts` that `trials` allow: without response times, only those of choices."""
        from crosslevel.tasks.charts import CHARTS

        timed = "rt" in trials and trials["rt"].notna().any()
        return [name for name in self.charts if timed or not CHARTS[name].timed]

    def plot(
        self,
        trials: pd.DataFrame,
        ax: Axes | None = None,
        chart: str | None = None,
        simulated: pd.DataFrame | None = None,
    ) -> Figure:
        """Draw each condition's means, with standard errors, and return the figure.

        Parameters
        ----------
        trials : DataFrame
        ax : Axes, optional
        chart : str, optional
            One of `charts`. By default, the `curves`.
        simulated : DataFrame, optional
            A model's trials, to lay over them in dashed lines.
        """
        from crosslevel.tasks.charts import CHARTS
        from crosslevel.tasks.plots import plot_learning

        if chart is None:
            overlay = None if simulated is None else self.curves(simulated)
            return plot_learning(self.curves(trials), self.curve_labels, ax, overlay)
        if chart not in self.charts:
            raise unknown(f"chart of {self.name}", chart, self.charts)
        if chart not in self.drawable(trials):
            raise InputError(f"The chart {chart} needs response times, and these trials have none.")
        return CHARTS[chart].draw(
            self, with_condition(trials), simulated if simulated is None else with_condition(simulated), ax
        )


def with_condition(trials: pd.DataFrame) -> pd.DataFrame:
    """Return `trials` with a plain index and a ``condition``."""
    trials = trials.reset_index(drop=True)
    return trials if "condition" in trials else trials.assign(condition=UNNAMED)


def histories(trials: pd.DataFrame, *within: str) -> Any:
    """Group trials into learning histories (subject, condition and session), and further by `within`."""
    keys = [name for name in (*WHO, "session", *within) if name in trials]
    return trials.groupby(keys, sort=False, dropna=False)


def get_task(task: str | Task | type[Task], /, **settings: Any) -> Task:
    """Return a task with its settings checked.

    Parameters
    ----------
    task : str, Task or subclass of Task
        A bundled task's name, ``module:name``, or the task itself.
    **settings
        Values of the task's parameters. They override those of a task object.
    """
    found = load("task", task, TASKS) if isinstance(task, str) else task
    if isinstance(found, type) and issubclass(found, Task):
        return found(**settings)
    if not isinstance(found, Task):
        raise InputError(f"{task!r} is not a task. Write yours as a subclass of crosslevel.tasks.Task.")
    return type(found)(**{**found.given, **settings}) if settings else found
