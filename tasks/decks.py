"""Decks of cards that pay gains and losses: dealing them, and working them out from the cards drawn.

A deck is an array with a row for each card: its gain, and its loss, which is zero or negative.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.tasks.base import histories

if TYPE_CHECKING:
    import pandas as pd

DECKS = ("A", "B", "C", "D")
AMOUNTS = ["gain", "loss"]
AGREEMENT = 0.98
"""The share of cards that must follow a schedule, which leaves room for slips in a file."""
_POOL = 500  # the most cards kept of a deck that is drawn from at random


def deal(deck: np.ndarray, count: int, order: str, per_round: int, rng: np.random.Generator) -> np.ndarray:
    """Return the first `count` cards: in ``fixed`` order, ``shuffled`` within rounds, or at ``random``."""
    if order == "random":
        return deck[rng.integers(len(deck), size=count)]
    places = np.arange(-(-count // per_round) * per_round).reshape(-1, per_round)
    if order == "shuffled":
        places = rng.permuted(places, axis=1)
    return deck[places.ravel()[:count] % len(deck)]


def drawn(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the cards that were drawn: ``history, deck, draw, gain, loss``, with draws counted from 0."""
    trials = trials[trials["choice"].notna()].reset_index(drop=True)
    return trials[AMOUNTS].assign(
        history=histories(trials).ngroup(),
        deck=trials["choice"].map(DECKS.index).astype(int),
        draw=histories(trials, "choice").cumcount(),
    )


def follows(cards: pd.DataFrame, decks: Sequence[np.ndarray], per_round: int = 1) -> bool:
    """Return whether `cards` came from `decks`, in any order within each round."""
    agreeing = 0
    for number, own in cards.groupby("deck"):
        deck, draws = decks[number], np.arange(own["draw"].max() + per_round)
        gain, loss = deck[draws % len(deck)].T
        keys = ["round", *AMOUNTS]
        stock = type(own)({"round": draws // per_round, "gain": gain, "loss": loss}).value_counts()
        own = own.assign(round=own["draw"] // per_round)
        available = own.join(stock, on=keys)["count"]
        agreeing += (own.groupby(["history", *keys]).cumcount() < available).sum()
    return agreeing >= AGREEMENT * len(cards)


def in_one_order(cards: pd.DataFrame) -> bool | None:
    """Return whether everyone met the same card at the same draw; None if too few shared a draw to tell."""
    counts = cards.value_counts(["deck", "draw", *AMOUNTS]).groupby(level=["deck", "draw"])
    repeats, agreeing = (counts.sum() - 1).sum(), (counts.max() - 1).sum()
    return bool(agreeing >= AGREEMENT * repeats) if repeats >= 20 else None


def reconstruct(
    cards: pd.DataFrame, standard: Sequence[np.ndarray], per_round: int
) -> tuple[str, list[np.ndarray]]:
    """Return the order and the decks that would deal `cards`.

    Parameters
    ----------
    cards : DataFrame
        As from `drawn`.
    standard : sequence of ndarray
        Decks that stand in where nobody finished a deck's first round.
    per_round : int
    """
    own = [cards[cards["deck"] == number] for number in range(len(DECKS))]
    if in_one_order(cards) is not False:
        common = (c.value_counts(["draw", *AMOUNTS]).reset_index().drop_duplicates("draw") for c in own)
        seen = (c.sort_values("draw")[AMOUNTS].to_numpy() for c in common)
        return "fixed", [_completed(*pair, per_round) for pair in zip(seen, standard, strict=True)]
    longest = [c[c["history"] == c["history"].mode().min()][AMOUNTS].to_numpy() for c in own]
    whole = [c[: len(c) // per_round * per_round] if len(c) >= per_round else c for c in longest]
    decks = [_completed(*pair, per_round) for pair in zip(whole, standard, strict=True)]
    reached = cards["draw"] < np.array([len(deck) for deck in decks])[cards["deck"]]
    if follows(cards[reached], decks, per_round):
        return "shuffled", decks
    pools = [c.sort_values(AMOUNTS[::-1])[AMOUNTS].to_numpy() for c in own]
    return "random", [_thinned(pool) if len(pool) else deck for pool, deck in zip(pools, decks, strict=True)]


def _completed(seen: np.ndarray, standard: np.ndarray, per_round: int) -> np.ndarray:
    """Fill a deck's last round from the round before it or, if there is none, from the standard deck."""
    if len(seen) < per_round:
        return np.concatenate([seen, standard[len(seen) : per_round]])
    return np.concatenate([seen, seen[len(seen) - per_round :][: -len(seen) % per_round]])


def _thinned(pool: np.ndarray) -> np.ndarray:
    count = min(len(pool), _POOL)
    return pool[((np.arange(count) + 0.5) * len(pool) / count).astype(int)]
