"""The Iowa and Soochow gambling tasks: four decks, of which A and B lose in the long run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import decks
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, milliseconds, one_of, refuse
from crosslevel.tasks.decks import AMOUNTS, DECKS
from crosslevel.tasks.protocol import NONE, Agent, Display, Epoch
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS, BLOCK, MOST_BLOCKS = 10_000, 20, 10
GOOD = ("C", "D")
OWN, _UNSET = "own", (0.0,)
_LISTS = [(f"gains_{deck.lower()}", f"losses_{deck.lower()}") for deck in DECKS]

# The loss at each position of Bechara's 40 cards.
_LOSSES = (
    {3: 150, 5: 300, 7: 200, 9: 250, 10: 350, 12: 350, 14: 250, 15: 200, 17: 300, 18: 150}
    | {22: 300, 24: 350, 26: 200, 27: 250, 28: 150, 31: 350, 32: 200, 33: 250, 37: 150, 38: 300},
    dict.fromkeys((9, 14, 21, 32), 1250),
    dict.fromkeys((3, 5, 7, 9, 10, 20, 24, 26, 30, 39), 50)
    | dict.fromkeys((12, 17, 25, 34, 35), 25)
    | dict.fromkeys((13, 18, 29, 37, 40), 75),
    dict.fromkeys((10, 20, 29, 35), 250),
)


def _money(cell: str) -> float:
    """Read an amount, with or without a currency sign. ``1,250`` is refused, as it could be 1.25."""
    text = "".join(letter for letter in cell if letter not in "$€£¥" and not letter.isspace())
    text = re.sub(r"^\((.*)\)$", r"-\1", text)  # as accountants write a loss
    return -milliseconds(text[1:]) if text.startswith(("-", "−")) else milliseconds(text)


def _amount(name: str, meaning: str, *aliases: str) -> Column:
    return Column(name, f"{meaning}, with no thousands separator", _money, aliases=aliases)


def _parameters(payoffs: Mapping[str, str], order: str, per_round: int) -> tuple[Parameter, ...]:
    payoffs = {**payoffs, OWN: "from gains_a to losses_d, or from a file"}
    orders = f"fixed, shuffled within each {per_round} cards, or random with replacement"
    return (
        Parameter("trials", 100, 1, MOST_TRIALS, "", "number of choices"),
        Parameter(
            "payoffs",
            "original",
            description="; ".join(f"{name}: {meaning}" for name, meaning in payoffs.items()),
            choices=tuple(payoffs),
        ),
        Parameter("order", order, description=orders, choices=("fixed", "shuffled", "random")),
        Parameter(
            "feedback",
            "both",
            description="whether a card shows both its gain and its loss, or only the net amount",
            choices=("both", "net"),
        ),
        Parameter("unit", 100.0, 1e-6, 1e9, "", "the money that a model or circuit takes as a reward of 1"),
        *(
            Parameter(name, _UNSET, -1e12, 1e12, "", f"each card's {kind} in deck {deck}, if payoffs={OWN}")
            for deck, names in zip(DECKS, _LISTS, strict=True)
            for kind, name in zip(AMOUNTS, names, strict=True)
        ),
        *TIMING,
        Parameter("viewing", 0.5, 0.01, 10, "s", "time for which the decks stay on view after the outcome"),
    )


class GamblingTask(ChoiceTask):
    """Draw from decks A to D, each on its own channel. A deck that runs out starts again.

    Attributes
    ----------
    decks : list of ndarray, shape (cards, 2)
        Each card's gain, and its loss, which is zero or negative.
    per_round : int
        The cards over which a deck's average payoff holds exactly.
    frequent : tuple of str
        The decks that seldom lose.
    """

    per_round: int
    frequent: tuple[str, ...]
    options = DECKS
    epochs = (*ChoiceTask.epochs, "viewing")
    scripted = "draw"
    display = Display(channels=tuple((deck,) for deck in range(len(DECKS))), graded=True)
    columns = (
        Column(
            "choice",
            "the deck, A to D or 1 to 4",
            one_of({deck: deck for deck in DECKS} | dict(enumerate(DECKS, 1))),
            required=True,
            aliases=("deck", "deckchoice", "deckchosen", "chosendeck"),
        ),
        _amount("gain", "the amount won", "gains", "win", "wins", "won", "reward", "rewards"),
        _amount("loss", "the amount lost", "losses", "lost", "lose", "penalty", "punishment"),
        _amount("net", "a card's gain less its loss", "netoutcome", "netpayoff", "outcome", "payoff"),
        RT,
        DEADLINE,
    )
    headline = ("net_score", "frequency_preference", *(f"share_{deck.lower()}" for deck in DECKS))
    curve_labels = ("Trial", "Share of choices")
    curve_title = "Choices of each deck"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        values = self.settings
        self._listed = listed = [any(values[name] != _UNSET for name in names) for names in _LISTS]
        if any(listed) and settings.get("payoffs", OWN) != OWN:
            raise InputError(f"Lists of gains and losses have no effect unless payoffs={OWN}. Set that.")
        if any(listed):
            values["payoffs"] = OWN
        self.decks = self._shown(self.schedule("original" if values["payoffs"] == OWN else values["payoffs"]))
        for number in np.flatnonzero(listed):
            gains, losses = (np.array(values[name]) for name in _LISTS[number])
            if gains.min() < 0 or (len(gains) != len(losses) and 1 not in (len(gains), len(losses))):
                raise InputError(
                    "Give {} and {} equally many numbers, or one for all cards, with no gain below 0.".format(
                        *_LISTS[number]
                    )
                )
            (self.decks[number],) = self._shown([np.stack(np.broadcast_arrays(gains, 0 - abs(losses)), 1)])

    def schedule(self, payoffs: str) -> list[np.ndarray]:
        """Return the decks of one of the published schedules."""
        raise NotImplementedError

    def _shown(self, cards: list[np.ndarray]) -> list[np.ndarray]:
        if self.settings["feedback"] == "both":
            return cards
        return [np.stack([deck.sum(1).clip(min=0), deck.sum(1).clip(max=0)], 1) for deck in cards]

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        count, order, unit = (self.settings[name] for name in ("trials", "order", "unit"))
        dealt = np.array([[decks.deal(d, count, order, self.per_round, r) for d in self.decks] for r in rngs])
        everyone, shown = np.arange(len(rngs)), np.tile(np.arange(len(DECKS)), (len(rngs), 1))
        taken = np.zeros_like(shown)
        for _ in range(count):
            top = dealt[everyone[:, None], shown, taken]
            row = self.choose(agent, "", shown, top.sum(axis=2) / unit, losses=-top[..., 1] / unit)
            choice = row["choice"]
            agent.present(Epoch("viewing", self.settings["viewing"], options=shown, active=choice != NONE))
            gain, loss = np.where(choice == NONE, np.nan, top[everyone, choice].T)
            taken += shown == choice[:, None]
            yield {"choice": choice, "gain": gain, "loss": loss, "rt": row["rt"], "deadline": row["deadline"]}

    def outcomes(self, trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        gain, loss = trials[AMOUNTS].to_numpy(float).T
        return (gain + loss) / self.settings["unit"], -loss / self.settings["unit"]

    def equal_payoffs(self, trials: pd.DataFrame) -> pd.DataFrame:
        paid = np.where(trials["choice"].notna(), self.settings["unit"], np.nan)
        return trials.assign(gain=paid, loss=0 * paid)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        good = trials["choice"].isin(GOOD)
        return classify(trials, {"good decks": good, "bad decks": ~good})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        """Differences of counts are scaled to 100 choices, and in a block to 20, whatever was missed."""
        good, block = _chose(trials, *GOOD), histories(trials).cumcount() // BLOCK
        before = histories(trials)[["choice", *AMOUNTS]].shift()
        net = before["gain"] + before["loss"]
        stayed = (trials["choice"] == before["choice"]).astype(float).where(good.notna())
        return {
            "net_score": 100 * (2 * good - 1),
            **{f"net_score_{i + 1}": BLOCK * (2 * good - 1).where(block == i) for i in range(MOST_BLOCKS)},
            "frequency_preference": 100 * (2 * _chose(trials, *self.frequent) - 1),
            **{f"share_{deck.lower()}": _chose(trials, deck) for deck in DECKS},
            "mean_outcome": trials["gain"] + trials["loss"],
            "win_stay": stayed.where(net >= 0),
            "lose_shift": 1 - stayed.where(net < 0),
            "mean_rt": trials.get("rt", good * np.nan),
            "omissions": good.isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x = (histories(trials).cumcount() // BLOCK + 1) * BLOCK
        return {f"deck {deck}": (x, _chose(trials, deck)) for deck in DECKS}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        chosen = trials["choice"].notna()
        given = trials.filter([*AMOUNTS, "net"]).astype(float).where(chosen, axis=0)
        if list(given) == ["gain", "net"] and not (given["net"] > given["gain"]).any():
            given["loss"] = given["net"] - given["gain"]
        if "gain" in given and "loss" in given:
            gain, loss = _gain_and_loss(given, chosen, notes)
        elif "net" in given or ("gain" in given and (given["gain"] < 0).any()):
            gain, loss = self._split(trials.assign(net=given.get("net", given.get("gain"))), notes)
        else:
            raise InputError(
                f"{self.name} needs each card's gain and loss. Name their columns with --column gain=HEADER "
                "and --column loss=HEADER, or that of the net amount with --column net=HEADER."
            )
        (cards,) = self._shown([np.stack([gain, loss], 1)])
        trials = trials.drop(columns="net", errors="ignore").assign(gain=cards[:, 0], loss=cards[:, 1])
        if self.settings["payoffs"] != OWN:
            self._check_labels(trials)
        dealing = self._dealing(trials)
        found = {k: v for k, v in dealing.items() if k not in self.given and self.settings[k] != v}
        if "unit" in found:
            notes.append(f"Took {found.pop('unit'):g} in this money as the models' unit, in place of 100.")
        if found.get("payoffs", self.settings["payoffs"]) == OWN and found:
            lengths = ", ".join(str(len(found.get(gains, ()))) for gains, _ in _LISTS)
            notes.append(
                f"The payoffs are not those of a published {self.name} schedule. Simulations deal the cards "
                f"that these trials show ({lengths} in A to D), in "
                f"{found.get('order', self.settings['order'])} order. A deck that runs out starts again."
            )
        elif not dealing and "payoffs" in self.given and not any(self._listed):
            notes.append(
                f"These cards are not those of payoffs={self.settings['payoffs']}, which simulations deal."
            )
        elif found:
            notes.append(f"Took the task to have {' and '.join(f'{k}={v}' for k, v in found.items())}.")
        return trials

    def _check_labels(self, trials: pd.DataFrame) -> None:
        """Refuse decks that cannot be the ones that the scores assume."""
        good, (mark, words) = trials["choice"].isin(GOOD), self._lure(trials)
        sides = histories(trials.assign(bad=mark.where(~good), good=mark.where(good)))[["bad", "good"]]
        means, enough = sides.transform("mean"), sides.transform("count").min(axis=1) >= 10
        refuse(
            trials,
            (means["bad"] < means["good"]) & enough & (histories(trials).cumcount() == 0),
            f"subject {{subject}} {words} from C and D than from A and B, which in {self.name} are the "
            "tempting, bad decks. Check the task, and label the decks by their payoffs, not their places "
            f"(--recode). If this version differs on purpose, add --set payoffs={OWN}.",
        )

    def _lure(self, trials: pd.DataFrame) -> tuple[pd.Series, str]:
        """Return what is higher on each draw from a bad deck, and that in words."""
        raise NotImplementedError

    def _split(self, trials: pd.DataFrame, notes: list[str]) -> tuple[pd.Series, pd.Series]:
        """Return the gain and loss behind each ``net`` amount."""
        refuse(trials, trials["choice"].notna() & trials["net"].isna(), "a deck was chosen, but not paid.")
        if trials["net"].count() >= BLOCK and not (trials["net"] < 0).any():
            raise InputError("No net amount is a loss. Name the column of amounts with --column net=HEADER.")
        notes.append("Took each card to show one amount: a gain or a loss.")
        return trials["net"].clip(lower=0), trials["net"].clip(upper=0)

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        length = min(int(histories(trials).size().max()), MOST_TRIALS)
        return {**super().implied(trials), "trials": length, **self._dealing(trials)}

    def _dealing(self, trials: pd.DataFrame) -> dict[str, Any]:
        """Return the settings that would deal the cards in `trials`, if any that are left open would."""
        cards = decks.drawn(trials)
        if cards.empty or any(self._listed):
            return {}
        one_order = decks.in_one_order(cards)
        (declared,) = (p for p in self.parameters if p.name == "payoffs")
        names = [self.settings["payoffs"]] if "payoffs" in self.given else declared.choices
        orders = {"fixed": 1} | ({} if one_order else {"shuffled": self.per_round})
        found: dict[str, Any] | None = next(
            (
                {"payoffs": name, "order": order}
                for order, per_round in orders.items()
                for name in names
                if name != OWN and decks.follows(cards, self._shown(self.schedule(name)), per_round)
            ),
            None,
        )
        if found is None and OWN in names:
            usual, size = np.median(abs(np.concatenate(self.decks)).max(1)), cards[AMOUNTS].abs().max(axis=1)
            scale = float(size[size > 0].median() / usual) if size.any() else 1.0
            scale = 1.0 if 0.2 <= scale <= 5 else 10.0 ** round(np.log10(scale))
            order, own = decks.reconstruct(cards, [scale * deck for deck in self.decks], self.per_round)
            found = {"payoffs": OWN, "order": order, "unit": 100 * scale}
            for lists, deck in zip(_LISTS, own, strict=True):
                found |= zip(lists, map(tuple, deck.T.tolist()), strict=True)
        return found or {}


class IowaGambling(GamblingTask):
    """Every card pays, A and B twice as much as C and D. A and C lose often, and B and D seldom."""

    name = "iowa-gambling"
    summary = "Draw from four decks, where the larger gains come with still larger losses"
    per_round, frequent = 10, ("B", "D")
    parameters = _parameters(
        {
            "original": "the 40 cards of Bechara et al. 1994",
            "constant-c": "the same, with every loss in C at 50",
            "progressive": "60 cards, with each ten netting 150 less in A and B, and 25 more in C and D",
        },
        "fixed",
        per_round,
    )

    def schedule(self, payoffs: str) -> list[np.ndarray]:
        cards = [
            np.array([(gain, -losses.get(place + 1, 0)) for place in range(40)], float)
            for gain, losses in zip((100, 100, 50, 50), _LOSSES, strict=True)
        ]
        if payoffs == "constant-c":
            cards[2][cards[2] < 0] = -50
        if payoffs == "progressive":
            tens = np.arange(60)[:, None] // 10
            growth = [(1, 2), (1, 2), (1, 1), (1, 1)]  # tenths added to gains and losses with each ten
            return [np.resize(c, (60, 2)) * (10 + tens * g) / 10 for c, g in zip(cards, growth, strict=True)]
        return cards

    def _split(self, trials: pd.DataFrame, notes: list[str]) -> tuple[pd.Series, pd.Series]:
        if self.settings["feedback"] == "net":
            return super()._split(trials, notes)
        gain = trials["choice"].map(dict(zip(DECKS, (100.0, 100.0, 50.0, 50.0), strict=True))).astype(float)
        loss = trials["net"] - gain
        if (loss > 0).any() or loss[gain.notna()].isna().any() or (loss == 0).sum() < gain.count() / 4:
            raise InputError(
                "The net amounts do not come from gains of 100 (A, B) and 50 (C, D), so they cannot be split "
                "into gains and losses. Name those with --column gain=HEADER and --column loss=HEADER, or "
                "treat each card as one amount with --set feedback=net."
            )
        notes.append("Split each net amount into a gain of 100 (A, B) or 50 (C, D), and a loss.")
        return gain, loss

    def _lure(self, trials: pd.DataFrame) -> tuple[pd.Series, str]:
        return trials["gain"].where(trials["gain"] > 0), "gained more"


class SoochowGambling(GamblingTask):
    """A and B win four times in five and lose overall. C and D lose four times in five and win overall."""

    name = "soochow-gambling"
    summary = "Draw from four decks, where the frequent winners lose in the long run"
    per_round, frequent = 5, ("A", "B")
    parameters = _parameters({"original": "after Chiu et al. 2008"}, "shuffled", per_round)

    def schedule(self, payoffs: str) -> list[np.ndarray]:
        amounts = ((200, -1050), (100, -650), (-200, 1050), (-100, 650))
        nets = [np.array([usual] * 4 + [rare], float) for usual, rare in amounts]
        return [np.stack([net.clip(min=0), net.clip(max=0)], 1) for net in nets]

    def _lure(self, trials: pd.DataFrame) -> tuple[pd.Series, str]:
        return (trials["gain"] + trials["loss"] >= 0).where(trials["choice"].notna()).astype(
            float
        ), "won more often"


def _gain_and_loss(given: pd.DataFrame, chosen: pd.Series, notes: list[str]) -> tuple[pd.Series, pd.Series]:
    refuse(given, chosen & given[AMOUNTS].isna().all(axis=1), "a deck was chosen, but not paid.")
    refuse(given, given["gain"] < 0, "the gain is {gain:g}. For a net amount, use --column net=HEADER.")
    signs = np.sign(given["loss"].where(given["loss"] != 0))
    # Files may differ in the sign of their losses, but one file's cannot.
    refuse(
        given,
        signs * signs.groupby(level=0, sort=False).transform("first") < 0,
        "the loss {loss:g} differs in sign from earlier ones. Write all losses as negative, or all positive.",
    )
    if (signs > 0).any():
        notes.append("Took positive losses as amounts lost.")
    gain, loss = (given[name].fillna(0).where(chosen) for name in AMOUNTS)
    if "net" in given:
        refuse(
            given,
            (gain - loss.abs() - given["net"]).abs() > 0.011,
            "the gain {gain:g} less the loss {loss:g} is not the net amount {net:g}. Turn off what is not "
            "money, with --column net= or with --column gain= --column loss=.",
        )
    return gain, 0 - loss.abs()


def _chose(trials: pd.DataFrame, *names: str) -> pd.Series:
    return trials["choice"].isin(names).astype(float).where(trials["choice"].notna())
