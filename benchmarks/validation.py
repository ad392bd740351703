"""The record of published effects, and the page that is made from it.

``docs/validation.csv`` has a row for each effect. Its wording is written by hand. A part of `reproduce`
replaces the figure, outcome, seed and origin of its own rows, which it names by their keys.
"""

import csv
import datetime
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

RECORD = Path(__file__).parents[1] / "docs" / "validation.csv"
HELD, FAILED, UNDECIDED = "held", "did not hold", "undecided"

INTRODUCTION = """\
# Validation

Each effect that crosslevel sets out to show, our figure, and whether it held. {summary}

A **calibrated** effect is one that the circuit was built or tuned to show, so it checks an account and
predicts nothing. A **predicted** one was run with calibration frozen. An effect holds if its direction does:
sizes are not matched to people's. It is undecided if the data allow no verdict. Intervals are 95%. An effect
that names no source goes on from the row above, or is a hypothesis of our own or a textbook finding.

| Origin | Meaning |
|---|---|
| A date | `make reproduce` measured it on that day |
| Copied | It is from an earlier run at full size, and **has not been rerun on today's code** |
| By hand | It is from a fit or a note that `make reproduce` does not record, and has not been rerun either |

Rounding alone changes a network's spikes, so a rerun gives other digits, and a close call may change sides.
`make reproduce` rewrites this page from `validation.csv`, and takes hours. To update one part's rows:

```sh
python benchmarks/reproduce.py results/reproduce --part dopamine_cells
```
"""


class Check(NamedTuple):
    """What a part found.

    Attributes
    ----------
    text : str
        The line to print.
    holds : bool or None
        Whether a claim that must hold does; None if the result is only reported.
    key : str
        The effect in the record that it bears on. An effect with several checks needs them all.
    figure, outcome : str
        For the record, if `text` and `holds` will not do.
    seed : int, optional
        If it is not the part's.
    """

    text: str
    holds: bool | None = None
    key: str = ""
    figure: str = ""
    outcome: str = ""
    seed: int | None = None


def outcome(holds: object) -> str:
    """Return the record's word for a truth value."""
    return HELD if holds else FAILED


def read(file: Path = RECORD) -> list[dict[str, str]]:
    """Return the record's rows."""
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def record(part: str, checks: Iterable[Check], seed: int, file: Path = RECORD) -> list[str]:
    """Replace a finished part's rows, and write the page again. Return the keys that it left as they were."""
    rows, found = read(file), defaultdict(list)
    for check in checks:
        found[check.key].append(check)
    for row in rows:
        if row["part"] == part and (own := found.get(row["key"])):
            outcomes = {check.outcome or outcome(check.holds) for check in own}
            seeds = dict.fromkeys(str(seed if check.seed is None else check.seed) for check in own)
            row["figure"] = "; ".join(check.figure or check.text.strip() for check in own)
            row["outcome"] = next(each for each in (FAILED, UNDECIDED, HELD) if each in outcomes)
            row["seed"], row["origin"] = ", ".join(seeds), datetime.date.today().isoformat()
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    file.with_suffix(".md").write_text(page(rows), encoding="utf-8")
    return [row["key"] for row in rows if row["part"] == part and row["key"] not in found]


def page(rows: list[dict[str, str]]) -> str:
    """Return the validation page."""
    counts, sections = Counter(row["outcome"] for row in rows), defaultdict(list)
    fresh = sum(row["origin"][:1].isdigit() for row in rows)
    summary = (
        f"Of {len(rows)}, {counts[HELD]} held, {counts[FAILED]} did not, and "
        f"{counts[UNDECIDED]} are undecided.\n"
        f"{fresh} rows were written by `make reproduce` itself; the others say where they come from."
    )
    for row in rows:
        sections[row["topic"], row["page"]].append(row)
    lines = [INTRODUCTION.format(summary=summary)]
    for (topic, link), own in sections.items():
        parts = ", ".join(f"`{part}`" for part in dict.fromkeys(row["part"] for row in own) if part)
        lines += [f"## {topic}\n", f"[Methods]({link})." + f" Repeated by {parts}." * bool(parts) + "\n"]
        lines += ["| Effect | Our figure | Outcome | Origin |", "|---|---|---|---|"]
        for row in own:
            verdict = row["outcome"].capitalize()
            cells = (
                row["effect"],
                row["figure"],
                (f"**{verdict}**" if row["outcome"] == FAILED else verdict)
                + f", {row['kind']}" * bool(row["kind"]),
                row["origin"].capitalize() + f", seed {row['seed']}" * bool(row["seed"]),
            )
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    RECORD.with_suffix(".md").write_text(page(read()), encoding="utf-8")
