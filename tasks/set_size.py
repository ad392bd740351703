"""Learning the keys of 2 to 6 images at once, which loads working memory (Collins & Frank 2012)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import answers
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.columns import Column, one_of, refuse
from crosslevel.tasks.estimates import slope
from crosslevel.tasks.keyed import RULE_TIMING, Curve, KeyedTask, duration, one_hot
from crosslevel.tasks.protocol import IMAGE, PREVIEW, SLOT, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


KEYS, LARGEST, MOST_BLOCKS, MOST_PRESENTATIONS = 3, 6, 100, 100
CRITERION = (4, 5)
"""A set is learned when each image was answered correctly on this many of its last so many presentations."""
_SHUFFLED = 3  # presentations of each image that are shuffled together
_SIZES = range(1, LARGEST + 1)
_LONGEST_DRAWN = 12  # trials of delay; longer ones are rare


class SetSize(KeyedTask):
    """Each block has new images. Their keys are drawn independently, so one says nothing of another."""

    name = "set-size"
    summary = "Learn which of three keys goes with each of 2 to 6 images, in blocks (RLWM)"
    parameters = (
        Parameter(
            "set_sizes",
            (2,) * 5 + (3,) * 4 + (4, 4, 4, 5, 5, 5, 6, 6, 6),
            1,
            LARGEST,
            description="the set size of each block; their order is shuffled",
            source="Collins & Frank 2012",
        ),
        Parameter("presentations", 9, 1, MOST_PRESENTATIONS, "", "times that each image is shown at least"),
        Parameter("extra", 6, 0, MOST_PRESENTATIONS, "", "further times at most, until the set is learned"),
        duration("preview", 1.5, "time for which a new set is shown"),
        *RULE_TIMING,
    )
    epochs = ("preview", *KeyedTask.epochs)
    cues, renewed = {"stimulus": LARGEST}, "block"
    columns = (
        answers.label("block", "the block's name or number", "blocknum", "blocknumber"),
        Column(
            "set_size",
            f"a set size from 1 to {LARGEST}",
            one_of({n: n for n in _SIZES}),
            complete=True,
            aliases=("ns",),
        ),
        answers.label("stimulus", "the image's name or number", "stim", "stimseq"),
        *answers.KEYS,
        *answers.RESULTS,
    )
    headline = ("accuracy", "early_accuracy", "late_accuracy", "set_size_slope", "delay_slope")
    curve_labels = ("Presentation of the image", "Share correct")
    charts = ("load", "forgetting", *KeyedTask.charts)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        sizes = self.settings["set_sizes"]
        if len(sizes) > MOST_BLOCKS:
            raise InputError(f"set_sizes names {len(sizes)} blocks. Give at most {MOST_BLOCKS}.")
        self.lay_out(KEYS, {IMAGE: sum(sizes), SLOT: LARGEST, PREVIEW: 1})

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        sizes = np.array([rng.permutation(self.settings["set_sizes"]) for rng in rngs]).T
        for block, (size, first) in enumerate(zip(sizes, sizes.cumsum(axis=0) - sizes, strict=True), 1):
            agent.present(
                Epoch("preview", self.settings["preview"], features={PREVIEW: np.ones((len(rngs), 1))})
            )
            yield from self._block(agent, rngs, block, size, first)

    def _block(
        self,
        agent: Agent,
        rngs: Sequence[np.random.Generator],
        block: int,
        size: np.ndarray,
        first: np.ndarray,
    ) -> Iterator[Row]:
        """Present a block of each subject's `size`, whose images are numbered from `first`."""
        least = self.settings["presentations"]
        most, shape = least + self.settings["extra"], (len(rngs), LARGEST)
        keys = np.array([rng.integers(KEYS, size=LARGEST) for rng in rngs])
        order = np.array(
            [np.resize(self._order(n, rng), most * LARGEST) for n, rng in zip(size, rngs, strict=True)]
        )
        seen, last_right, recent = (
            np.zeros(shape, int),
            np.full(shape, np.nan),
            np.zeros((*shape, CRITERION[1])),
        )
        active, unused = np.ones(len(rngs), bool), np.arange(LARGEST) >= size[:, None]
        for t, slot in enumerate(order.T):
            learned = (unused | (recent.sum(axis=2) >= CRITERION[0])).all(axis=1)
            active = active & (t < size * np.where(learned, least, most))
            if not active.any():
                return
            at = np.arange(len(rngs)), slot
            seen[at] += 1
            row = {"block": block, "set_size": size, "stimulus": slot + 1, "answer": keys[at] + 1}
            row |= {"presentation": seen[at], "delay": t - last_right[at]}
            features = {
                IMAGE: one_hot(first + slot, self.display.features[IMAGE]),
                SLOT: one_hot(slot, LARGEST),
            }
            yield (done := self.ask(agent, row, keys[at], features, active=active))
            recent[(*at, seen[at] % CRITERION[1])] = right = done["correct"] == 1
            last_right[at] = np.where(right, t, last_right[at])

    def _order(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return the images of the longest block. All have been shown equally often when it can first end."""
        totals = self.settings["presentations"], self.settings["extra"]
        times = [min(_SHUFFLED, total - done) for total in totals for done in range(0, total, _SHUFFLED)]
        return np.concatenate([rng.permutation(np.arange(size).repeat(n)) for n in times])

    def _stages(self, trials: pd.DataFrame) -> dict[str, pd.Series]:
        """Return ``correct`` within the presentations that every block has, and early and late among them."""
        count, least = trials["presentation"], self.settings["presentations"]
        common = trials["correct"].where(count <= least)
        return {
            "common": common,
            "early": common.where(count.between(2, 3)),
            "late": common.where(count >= least - 1),
        }

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        stages = self._stages(trials)
        measures = {
            **super().measures(trials),
            "early_accuracy": stages["early"],
            "late_accuracy": stages["late"],
        }
        for name, values in (
            ("accuracy", trials["correct"]),
            ("early_accuracy", stages["early"]),
            ("rt", trials["rt"]),
        ):
            measures |= {f"{name}_{size}": values.where(trials["set_size"] == size) for size in _SIZES}
        return measures

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        correct = self._stages(trials)["common"]
        return {f"{name}_slope": slope(trials[name], correct) for name in ("set_size", "delay")}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        correct = self._stages(trials)["common"]
        return {
            f"set size {n}": (trials["presentation"], correct.where(trials["set_size"] == n)) for n in _SIZES
        }

    def breakdown(self, chart: str, trials: pd.DataFrame) -> Iterator[Curve]:
        stages, delay = self._stages(trials), trials["delay"]
        for name in ("early", "late"):
            yield (
                name,
                trials["set_size"] if chart == "load" else delay.where(delay <= _LONGEST_DRAWN),
                stages[name],
            )

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = answers.number_keys(trials, self.options, notes)
        starts = trials["block"] != histories(trials)["block"].shift()
        refuse(
            trials,
            starts & (histories(trials, "block").cumcount() > 0),
            "subject {subject} returns to block {block} after another. Put the rows in the order of the "
            "trials. If blocks are numbered anew in each session, add --column session=HEADER.",
        )
        numbered = trials["block"].str.fullmatch(r"\d{1,9}").all()
        trials["block"] = (
            trials["block"].astype(int)
            if numbered
            else histories(trials.assign(starts=starts))["starts"].cumsum()
        )
        if "set_size" in trials:
            refuse(
                trials,
                trials["set_size"] != histories(trials, "block")["set_size"].transform("first"),
                "the set size changes within block {block}. Check --column block=HEADER and set_size=HEADER.",
            )
        else:
            trials["set_size"] = (
                histories(trials, "block")["stimulus"].transform("nunique").clip(upper=LARGEST)
            )
            notes.append("Took each block's set size to be its number of images.")
        trials["set_size"] = trials["set_size"].astype(int)
        trials["stimulus"] = answers.number_values(trials, "stimulus", trials["set_size"], notes, "block")
        return _counted(answers.mark_learned(trials, ("block", "stimulus")), notes)

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        blocks = histories(trials, "block")[["set_size", "presentation"]].max().reset_index()
        sizes = max((own for _, own in histories(blocks)["set_size"]), key=len)
        # The shortest blocks may have been cut short, or have lost rows.
        least, most = blocks["presentation"].clip(upper=MOST_PRESENTATIONS).quantile([0.1, 1], "higher")
        found = {"set_sizes": tuple(sorted(sizes.tolist()[:MOST_BLOCKS])), "presentations": int(least)}
        return {**super().implied(trials), **found, "extra": int(most - least)}


def _counted(trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return `trials` with ``presentation`` and ``delay``, counted from the rows."""
    place = histories(trials, "block").cumcount()
    right = histories(trials.assign(right=place.where(trials["correct"] == 1)), "block", "stimulus")[
        "right"
    ].shift()
    images = histories(trials.assign(right=right), "block", "stimulus")
    for name, counted in (
        ("presentation", images.cumcount() + 1),
        ("delay", place - images["right"].ffill()),
    ):
        if name in trials and not (trials[name].eq(counted) | (trials[name].isna() & counted.isna())).all():
            notes.append(f"Counted {name} from the rows. The file's own differs, and is kept as file_{name}.")
            trials[f"file_{name}"] = trials[name]
        trials[name] = counted
    return trials
