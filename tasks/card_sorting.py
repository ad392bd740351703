"""Wisconsin card sorting, in its computerised form (Steinke & Kopp 2020) and its classic one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.answers import RESULTS, mark
from crosslevel.tasks.base import Row, Task, histories
from crosslevel.tasks.cards import (
    DECKS,
    DIMENSIONS,
    KEY_CARDS,
    KEYS,
    SPELLINGS,
    FileName,
    applied,
    key_of,
    named,
    read_sheet,
)
from crosslevel.tasks.columns import Column, binary, one_of, refuse
from crosslevel.tasks.keyed import (
    CONTEXT_EPOCHS,
    CONTEXT_TIMING,
    MOST_TRIALS,
    Curve,
    KeyedTask,
    most_trials,
    one_hot,
    rounds,
    share,
)
from crosslevel.tasks.protocol import CARD, CONTEXT, NONE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


VERSIONS: dict[str, dict[str, Any]] = {
    "computerised": {"deck": "unambiguous", "run": (2, 3, 4, 5), "categories": 42, "trials": 250},
    "classic": {"deck": "full", "run": (10,), "categories": 6, "trials": 128},
}
_DRAWN = 8  # trials after a change of rule
_ERRORS, _DEMANDS = ("perseveration", "set_loss"), ("repetition", "alternation")


class CardSorting(KeyedTask):
    """The rule changes unannounced after a run of correct sorts. An omission does not break a run."""

    name = "card-sorting"
    summary = "Sort cards by colour, shape or number, under a rule that changes without warning (WCST)"
    parameters = (
        Parameter(
            "version",
            "computerised",
            description="sets the next four; classic takes the rules in turn, and computerised at random",
            source="Steinke & Kopp 2020",
            choices=tuple(VERSIONS),
        ),
        Parameter(
            "deck",
            "unambiguous",
            description="the 24 cards that point to three keys, or all 64 (classic)",
            choices=tuple(DECKS),
        ),
        Parameter(
            "run",
            (2, 3, 4, 5),
            1,
            1000,
            "",
            "correct sorts in a row that end a category, drawn from these (classic: 10)",
        ),
        Parameter("categories", 42, 1, MOST_TRIALS, "", "categories that end the task (classic: 6)"),
        Parameter("trials", 250, 1, MOST_TRIALS, "", "cards that end the task (classic: 128)"),
        FileName(
            "sheet", "", description="an answer sheet: the file that lists the cards in the order dealt"
        ),
        *CONTEXT_TIMING,
    )
    epochs = CONTEXT_EPOCHS
    cues = dict.fromkeys(DIMENSIONS, KEYS)
    columns = (
        *(
            Column(
                name,
                f"the key that the card's {name} points to: 1 to 4, or {', '.join(values)}",
                key_of(name),
                complete=True,
                aliases=tuple(spelling for spelling, meaning in SPELLINGS.items() if meaning == name),
            )
            for name, values in KEY_CARDS.items()
        ),
        Column("rule", "colour, shape or number", one_of(SPELLINGS), complete=True),
        Column(
            "choice",
            "the key card chosen, from 1 to 4",
            one_of({key: str(key) for key in range(1, KEYS + 1)}),
            required=True,
            aliases=("response",),
        ),
        *RESULTS,
        Column("completed", "1 on a trial that completes a category, or 0", binary, complete=True),
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        f"{name}_demand": (f"{name}_repetition", f"{name}_alternation") for name in _ERRORS
    }
    headline = ("accuracy", "perseveration", "set_loss", "perseveration_demand", "inference_errors")
    curve_labels, curve_title = (
        ("Trial under the new rule", "Share correct"),
        "Accuracy after a change of rule",
    )
    charts = ("response-demand", *KeyedTask.charts)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.settings |= {k: v for k, v in VERSIONS[self.settings["version"]].items() if k not in settings}
        self.lay_out(
            KEYS, {CARD: len(DIMENSIONS) * KEYS, CONTEXT: 1}, dimension=len(DIMENSIONS), channel=KEYS
        )

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        cards, rules, runs = map(np.array, zip(*map(self._schedule, rngs), strict=True))
        if self.settings["sheet"]:
            cards[:] = np.resize(read_sheet(self.settings["sheet"]) - 1, cards.shape[1:])
        everyone, context = np.arange(len(rngs)), {CONTEXT: np.ones((len(rngs), 1))}
        done, streak = np.zeros(len(rngs), int), np.zeros(len(rngs), int)
        for card in cards.swapaxes(0, 1):
            active, rule = done < self.settings["categories"], rules[everyone, done]
            if not active.any():
                return
            row = dict(zip(DIMENSIONS, card.T + 1, strict=True)) | {"rule": named(rule)}
            before = [Epoch("context", self.settings["context"], features=context, active=active)]
            row = self.ask(
                agent, row, card[everyone, rule], context | {CARD: one_hot(card, KEYS)}, before, active
            )
            streak, completed = _advance(streak, row["correct"], runs[everyone, done])
            done = done + completed
            yield row | {"category": named(applied(card, row["choice"])), "completed": 1.0 * completed}

    def _schedule(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a subject's cards, and each category's rule and the run that ends it."""
        values, count = self.settings, self.settings["categories"] + 1
        rules = np.arange(count)
        if values["version"] != "classic":
            rules = rng.integers(len(DIMENSIONS)) + rng.integers(1, len(DIMENSIONS), count).cumsum()
        cards = rounds(rng, DECKS[values["deck"]], values["trials"])
        return cards, rules % len(DIMENSIONS), rng.choice(values["run"], count)

    def _errors(self, trials: pd.DataFrame) -> dict[str, pd.Series]:
        """Return each kind of error as 1 or 0 on the trials that could show it."""
        table = trials.assign(key=trials["choice"].astype(float), category=_numbers(trials["category"]))
        last, earlier = (histories(table)[["key", "category", "correct"]].shift(n) for n in (1, 2))
        paired = (table["category"] != NONE) & (last["category"] >= 0)
        kept = table["category"] == last["category"]
        same_key = _pointed(trials, last["category"].fillna(0).to_numpy(int)) == last["key"]
        errors = {}
        for name, feedback, error in zip(_ERRORS, (0, 1), (kept, ~kept), strict=True):
            errors[name] = share(error, paired & (last["correct"] == feedback))
            # After an error the last category is to be left, so its key is the one to avoid.
            repetition = same_key == bool(feedback)
            errors[f"{name}_repetition"] = errors[name].where(repetition)
            errors[f"{name}_alternation"] = errors[name].where(~repetition)
        two_out = (last["correct"] == 0) & (earlier["correct"] == 0) & (earlier["category"] >= 0)
        two_out &= paired & (earlier["category"] != last["category"])
        return errors | {
            "inference_errors": share(kept | (table["category"] == earlier["category"]), two_out)
        }

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        key = trials["choice"].astype(float)
        return {
            **super().measures(trials),
            **self._errors(trials),
            "unmatched": share(~trials[list(DIMENSIONS)].eq(key, axis=0).any(axis=1), key.notna()),
            "category_rate": trials["completed"],
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        return {"categories": trials["completed"].sum(min_count=1)}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        done = histories(trials)["completed"].cumsum() - trials["completed"]
        since = histories(trials.assign(done=done), "done").cumcount() + 1
        return {"accuracy": (since.where((done > 0) & (since <= _DRAWN)), trials["correct"])}

    def breakdown(self, chart: str, trials: pd.DataFrame) -> Iterator[Curve]:
        errors = self._errors(trials)
        for name in _ERRORS:
            yield from ((name.replace("_", " "), demand, errors[f"{name}_{demand}"]) for demand in _DEMANDS)

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = self._dealt(trials, notes)
        cards, key = trials[list(DIMENSIONS)].to_numpy(), trials["choice"].astype(float)
        right = key * np.nan
        if "rule" in trials:
            right = key == _pointed(trials, _numbers(trials["rule"]))
        trials = mark(trials, right, "rule", rewarded=True)
        refuse(
            trials,
            (trials["correct"] == 1) & ~(cards == key.to_numpy()[:, None]).any(axis=1),
            "key {choice} is called correct, but the card points to keys {colour}, {shape} and {number}. "
            "Check the codes, and that the cards are the ones that this subject saw.",
        )
        if "rule" not in trials:
            trials = self._replayed(trials, notes)
        elif (
            "completed" not in trials
            and (classic := self._replayed(trials, []))["rule"].eq(trials["rule"]).all()
        ):
            trials = classic
        if "completed" not in trials:
            following = histories(trials)["rule"].shift(-1)
            trials["completed"] = share(
                following.notna() & (following != trials["rule"]), trials["rule"].notna()
            )
        return trials.assign(category=named(applied(cards, key.to_numpy())))

    def _dealt(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Return `trials` with their cards, from the file's columns or else from the answer sheet."""
        lacking = [name for name in DIMENSIONS if name not in trials]
        if not lacking:
            notes += ["Took the cards from the file, not from the answer sheet."] * bool(
                self.settings["sheet"]
            )
            return trials.astype(dict.fromkeys(DIMENSIONS, int))
        if not self.settings["sheet"]:
            raise InputError(
                f"There is no column for the card's {', '.join(lacking)}, so no sort can be scored. "
                f"Name each, as in --column {lacking[0]}=HEADER, or give the answer sheet that lists the "
                "cards with --set sheet=FILE."
            )
        sheet = read_sheet(self.settings["sheet"])
        card = trials["trial"] if "trial" in trials else histories(trials).cumcount() + 1
        refuse(
            trials.assign(card=card),
            ~card.isin(range(1, len(sheet) + 1)),
            f"trial {{card:g}} is not on the answer sheet, whose cards are 1 to {len(sheet)}. To deal "
            "them in the order of the rows, use --column trial=",
        )
        notes.append(f"Took the cards from the answer sheet, by {'trial' if 'trial' in trials else 'row'}.")
        return trials.assign(**dict(zip(DIMENSIONS, sheet[card.to_numpy(int) - 1].T, strict=True)))

    def _replayed(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Return `trials` with the classic test's ``rule`` and ``completed``, if they fit its feedback."""
        run = self.settings["run"] if "run" in self.given else VERSIONS["classic"]["run"]
        correct, completed = trials["correct"].to_numpy(), np.zeros(len(trials))
        history, place = histories(trials).ngroup().to_numpy(), histories(trials).cumcount()
        streak = np.zeros(history.max() + 1, int)
        for rows in place.groupby(place.to_numpy()).indices.values():
            streak[history[rows]], completed[rows] = _advance(streak[history[rows]], correct[rows], run[0])
        table = trials.assign(completed=completed)
        rule = (histories(table)["completed"].cumsum() - completed).to_numpy(int) % len(DIMENSIONS)
        if (
            len(run) == 1
            and ((_pointed(trials, rule) == trials["choice"].astype(float)) == correct)[
                ~np.isnan(correct)
            ].all()
        ):
            notes.append(
                f"The feedback is that of colour, shape and number in turn, each until {run[0]} in a row."
            )
            return table.assign(rule=named(rule))
        notes.append(
            "No column for rule, nor the feedback of the classic test, so categories are not counted."
        )
        return trials.assign(rule=None)

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        found, rules = dict(super().implied(trials)), self._replayed(trials, [])["rule"]
        classic = rules.notna().all() and rules.eq(trials["rule"]).all()
        version = self.given.get("version", "classic" if classic else "computerised")
        ambiguous = (np.diff(np.sort(trials[list(DIMENSIONS)].to_numpy())) == 0).any()
        done, longest = histories(trials)["completed"].sum(), most_trials(trials)
        categories = int(min(max(done.max(), VERSIONS[version]["categories"]), MOST_TRIALS))
        # If everyone finished, the file gives only the least that the number of cards can have been.
        cards = longest if (done < categories).any() else max(longest, VERSIONS[version]["trials"])
        deck = "full" if ambiguous else "unambiguous"
        return found | {"version": version, "deck": deck, "trials": cards, "categories": categories}

    def matching(self, trials: pd.DataFrame) -> Task:
        return type(self)(**{**self.implied(trials), **self.given})  # a version changes the others' defaults


def _advance(streak: np.ndarray, correct: np.ndarray, run: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the correct sorts in a row after a trial, and whether it has completed a category."""
    streak = np.where(correct == 0, 0, streak + (correct == 1))
    return np.where(streak >= run, 0, streak), streak >= run


def _numbers(dimensions: pd.Series) -> np.ndarray:
    return dimensions.map({name: i for i, name in enumerate(DIMENSIONS)}).fillna(NONE).to_numpy(int)


def _pointed(trials: pd.DataFrame, dimension: np.ndarray) -> np.ndarray:
    """Return the key, from 1, to which each card points in a dimension."""
    return trials[list(DIMENSIONS)].to_numpy()[np.arange(len(trials)), dimension]
