"""Wisconsin card sorting, in its computerised form (Steinke & Kopp 2020) and its classic one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.keyed import CONTEXT_EPOCHS, CONTEXT_TIMING, MOST_TRIALS, KeyedTask, one_hot, rounds
from crosslevel.tasks.protocol import CARD, CONTEXT, NONE, Agent, Epoch

if TYPE_CHECKING:
    pass

DIMENSIONS, KEYS = ("colour", "shape", "number"), 4
VERSIONS: dict[str, dict[str, Any]] = {
    "computerised": {"deck": "unambiguous", "run": (2, 3, 4, 5), "categories": 42, "trials": 250},
    "classic": {"deck": "full", "run": (10,), "categories": 6, "trials": 128},
}
DECKS = {"unambiguous": list(permutations(range(KEYS), 3)), "full": list(product(range(KEYS), repeat=3))}


def applied(cards: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Return the one dimension in which each card, shape (n, 3), matches its `key`, or else `NONE`."""
    matches = cards == key[:, None]
    return np.where(matches.sum(axis=1) == 1, matches.argmax(axis=1), NONE)


def named(dimension: np.ndarray) -> np.ndarray:
    """Return the names of dimensions, and None for `NONE`."""
    return np.array([*DIMENSIONS, None], dtype=object)[dimension]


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
        *CONTEXT_TIMING,
    )
    epochs = CONTEXT_EPOCHS
    cues = dict.fromkeys(DIMENSIONS, KEYS)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.settings |= {k: v for k, v in VERSIONS[self.settings["version"]].items() if k not in settings}
        self.lay_out(
            KEYS, {CARD: len(DIMENSIONS) * KEYS, CONTEXT: 1}, dimension=len(DIMENSIONS), channel=KEYS
        )

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        cards, rules, runs = map(np.array, zip(*map(self._schedule, rngs), strict=True))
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
            streak = np.where(row["correct"] == 0, 0, streak + (row["correct"] == 1))
            completed = streak >= runs[everyone, done]
            done, streak = done + completed, streak * ~completed
            yield row | {"category": named(applied(card, row["choice"])), "completed": 1.0 * completed}

    def _schedule(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a subject's cards, and each category's rule and the run that ends it."""
        values, count = self.settings, self.settings["categories"] + 1
        rules = np.arange(count)
        if values["version"] != "classic":
            rules = rng.integers(len(DIMENSIONS)) + rng.integers(1, len(DIMENSIONS), count).cumsum()
        cards = rounds(rng, DECKS[values["deck"]], values["trials"])
        return cards, rules % len(DIMENSIONS), rng.choice(values["run"], count)
