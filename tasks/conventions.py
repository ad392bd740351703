"""The layouts in which hBayesDM and HDDM take trials. They are known by their headers and codes together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from crosslevel.tasks.columns import number
from crosslevel.tasks.paired import PAIRS, PERCENT

Codes = Callable[[Iterable[str]], Mapping[str, Any] | None]
"""Given the codes in a column, it returns their meanings, or None if they are not the convention's."""


@dataclass(frozen=True)
class Convention:
    """Another tool's layout.

    Attributes
    ----------
    name, meaning : str
        For the note on what was assumed.
    roles : mapping of str to (str, callable)
        Each role's header, as from `header_key`, and its `Codes`.
    marks : tuple of str
        Other headers that a file must have.
    interleaved : bool
        Whether its sessions are separate problems whose trials alternate.
    strict : bool
        Whether its headers can be read in no other way, so that a stray code is an error.
    """

    name: str
    meaning: str
    roles: Mapping[str, tuple[str, Codes]]
    marks: tuple[str, ...] = ()
    interleaved: bool = False
    strict: bool = False

    @property
    def headers(self) -> set[str]:
        """Every header that it needs."""
        return {*self.marks, *(header for header, _ in self.roles.values())}


def _among(meanings: Mapping[Any, Any], telling: str = "") -> Codes:
    """Accept these codes and no others. If some are also ours, the `telling` one must be there."""
    table = {str(code).casefold(): meaning for code, meaning in meanings.items()}

    def codes(found: Iterable[str]) -> Mapping[str, Any] | None:
        seen = {""}
        for code in found:
            if code not in table:
                return None
            seen.add(code)
        return table if telling in seen else None

    return codes


def _anything(found: Iterable[str]) -> Mapping[str, Any]:
    return {}


def _win_or_loss(found: Iterable[str]) -> Mapping[str, Any] | None:
    """Accept one negative amount and at most one positive one, such as -1 and 1, or -25 and 25."""
    try:
        amounts = sorted(set(found), key=number)
    except ValueError:
        return None
    signs = [(number(amount) > 0) - (number(amount) < 0) for amount in amounts]
    return dict(zip(amounts, (0, 1), strict=False)) if signs in ([-1], [-1, 1]) else None


def _signed(found: Iterable[str]) -> Mapping[str, Any] | None:
    """Accept times of which one is negative, and not a whole number such as the code of a miss."""
    return {} if any(code.startswith("-") and "." in code for code in found) else None


_BINARY = _among({0: 0, 1: 1})
_TYPES = {f"{i}{j}": a + b for (i, a), (j, b) in permutations(enumerate(PERCENT, 1), 2)}
_FEEDBACK = {"reward": ("feedback", _anything)}
_OUTCOME = {"reward": ("outcome", _win_or_loss)}
_LOSS = "a positive outcome is a reward of 1 and a negative one 0"
_UPPER_ARM = {"choice": ("response", _among({1: 1, 0: 2})), **_FEEDBACK}

SIGNED = Convention("HDDM's", "response times are signed", {"sign": ("rt", _signed)}, ("subjidx",))
CONVENTIONS: Mapping[str, tuple[Convention, ...]] = {
    "probabilistic-selection": (
        Convention(
            "hBayesDM's pst",
            "options 1 to 6 are A to F, and choice is 1 for the first in type",
            {"pair": ("type", _among(_TYPES)), "chosen_side": ("choice", _among({1: "left", 0: "right"}))},
            strict=True,
        ),
        Convention(
            "hBayesDM's pstRT",
            "cond 1, 2 and 3 are AB, CD and EF, and choice is 1 for the better option",
            {"pair": ("cond", _among(dict(enumerate(PAIRS, 1)))), "correct": ("choice", _among({1: 1, 2: 0}))}
            | _FEEDBACK,
            ("subjid",),
            strict=True,
        ),
        Convention(
            "HDDM's learning",
            "response is 1 for the better option",
            {"pair": ("cond", _among({pair: pair for pair in PAIRS})), "correct": ("response", _BINARY)}
            | _FEEDBACK,
            strict=True,
        ),
        Convention(
            "HDDM's learning",
            "split_by 0, 1 and 2 are AB, CD and EF, and response is 1 for the better option",
            {"pair": ("splitby", _among(dict(enumerate(PAIRS)))), "correct": ("response", _BINARY)}
            | _FEEDBACK,
            strict=True,
        ),
    ),
    "bandit": (
        Convention(
            "hBayesDM's multiple-block",
            f"{_LOSS}, and learning restarts with each block",
            _OUTCOME | {"session": ("block", _anything)},
            ("subjid",),
        ),
        Convention("hBayesDM's bandit", _LOSS, _OUTCOME, ("subjid",)),
        Convention(
            "HDDM's learning",
            "response 1 is arm 1 and 0 is arm 2, and each split_by is learned on its own, as a session",
            _UPPER_ARM | {"session": ("splitby", _anything)},
            interleaved=True,
            strict=True,
        ),
    ),
    "two-choice": (
        Convention(
            "hBayesDM's choiceRT",
            "choice 2 is the upper response and 1 the lower",
            {"choice": ("choice", _among({1: 0, 2: 1}, telling="2"))},
            ("subjid", "rt"),
        ),
    ),
}
BESIDE = {"card-sorting": ("sheet", "answersheet", "colour")}
"""A setting that names a file, what hBayesDM calls that file, and the role that makes it needless."""
