"""A Sphinx extension that replaces ``<!-- generated: KIND NAME -->`` with Markdown made from the code."""

import base64
import io
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from matplotlib import pyplot
from sphinx.application import Sphinx
from typer.main import get_command

import crosslevel
from crosslevel import cli
from crosslevel.abstractions import MODELS, get_model
from crosslevel.circuits import Population, Projection, get_circuit
from crosslevel.linking.catalogue import bundled_studies, read_study
from crosslevel.tasks import TASKS, get_task

Markdown = Iterator[str]
"""Paragraphs."""

PAGES = {"circuit": "../circuits/{}.md", "task": "../reference/tasks.md#{}", "model": "models.md#{}"}
SHOWN_FOR = {"prefrontal-basal-ganglia": "ignore-update"}
"""The task whose parts a diagram shows, where all the parts together would be too many."""


def plain(text: object) -> str:
    """Return text that Markdown shows as it is."""
    return re.sub(r"([\\`*_|<\[])", r"\\\1", " ".join(str(text).split()))


def table(rows: Iterable[Mapping[str, Any]]) -> str:
    """Return a table whose first column is code, without the columns that are empty."""
    rows = list(rows)
    first, *rest = [key for key in rows[0] if any(row[key] != "" for row in rows)]
    lines = [[first, *rest], ["---"] * (1 + len(rest))]
    lines += [[f"`{row[first]}`".replace("|", r"\|"), *(plain(row[key]) for key in rest)] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def folded(summary: str, body: str) -> str:
    """Return `body`, hidden until its summary is clicked."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def links(kind: str, names: Iterable[str]) -> str:
    """Return links to the circuits, tasks or models of these names."""
    return ", ".join(f"[`{name}`]({PAGES[kind].format(name)})" for name in names if name != "none") or "none"


def _tasks_of(lists: Mapping[str, list[dict[str, str]]]) -> str:
    return links("task", (task["Name"] for task in lists["Tasks that it can do"]))


def diagram(name: str) -> Markdown:
    """A circuit's populations and projections."""
    task = SHOWN_FOR.get(name)
    figure, image = get_circuit(name).plot(display=task and get_task(task).display), io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    pyplot.close(figure)
    yield f"![The parts of {name}](data:image/png;base64,{base64.b64encode(image.getvalue()).decode()})"
    if task:
        yield f"*The parts that are built for `{task}`.*"


def _equations(parts: Mapping[str, Population | Projection], extras: Mapping[str, str]) -> Markdown:
    """Give each set of equations once, under the names of all the parts that have it."""
    sharing = defaultdict(list)
    for name, part in parts.items():
        lines = [
            f"{label} {line.strip()}".strip()
            for attribute, label in extras.items()
            for line in re.sub(r"\n\s*:", " :", getattr(part, attribute)).splitlines()
            if line.strip()
        ]
        sharing["\n".join(lines)].append(name)
    for text, names in sharing.items():
        yield ", ".join(f"`{name}`" for name in names)
        yield f"```text\n{text}\n```"


def circuit(name: str) -> Markdown:
    """A circuit's tasks, conditions, equations and parameters."""
    found, lists = get_circuit(name), crosslevel.catalogue(name).lists
    yield "## Tasks and conditions"
    yield f"It can do {_tasks_of(lists)}."
    yield table(
        {
            "Condition": key,
            "Meaning": condition.description,
            "Settings": ", ".join(f"{k}={v:.3g}" for k, v in condition.settings.items()),
        }
        for key, condition in found.conditions.items()
    )
    yield "## Equations"
    yield (
        "This and the next section are generated from the code. Equations are in Brian2's notation, with "
        "each unit after a colon. `alive` is false in a lesioned cell, and `strength` is a projection's "
        "weight over the number of synapses that a cell gets from a pool."
    )
    yield "### Cells"
    yield table(
        {
            "Population": key,
            "Kind": p.kind,
            "Cells a pool": p.cells,
            "A pool for each": ", ".join(p.axes) if p.pools != "stimulus" else p.pools,
            "Resting rate wanted, Hz": "{:g} to {:g}".format(*p.rest) if p.rest else "",
            "Built for": p.needs or "",
        }
        for key, p in found.populations.items()
    )
    labels = {"equations": "", "threshold": "spike if:", "reset": "then:", "refractory": "refractory for:"}
    yield from _equations(found.populations, labels)
    yield "### Synapses"
    wiring = table(
        {
            "Projection": key,
            "Effect": f"{p.source} {p.effect} {p.target}",
            "Pools joined": p.pattern,
            "Share heard": f"{p.share:g}",
            "Delay, ms": f"{p.delay:g}",
        }
        for key, p in found.projections.items()
    )
    yield folded(f"The {len(found.projections)} projections", wiring)
    yield from _equations(found.projections, {"model": "", "on_pre": "at a spike:"})
    yield "## Parameters"
    yield "Give any of them to `--set`, or as `settings`. A default's source, if it has one, is in brackets."
    kinds = defaultdict(list)
    for row in lists["Parameters"]:
        kinds[row["Name"].rpartition(".")[0]].append(row)
    yield table(kinds.pop(""))
    for kind, rows in kinds.items():
        yield folded(f"<code>{kind}.*</code> ({len(rows)})", table(rows))


def tasks(_: str) -> Markdown:
    """Every task's settings, phases, roles in a file, and who does it."""
    for name, home in TASKS.items():  # by its home, since a study may have the same name
        lists, task = crosslevel.catalogue(home).lists, get_task(name)
        who = {key: names.split(", ") for key, names in lists["Who does it"][0].items()}
        yield f"## `{name}`"
        yield f"{plain(task.summary)}."
        yield textwrap.dedent(f"""\
            - Circuits: {links("circuit", who["Circuits"])}
            - Models: {links("model", who["Models"])}
            - Phases: {plain(", ".join(task.phases)) or "none"}. Epochs: {plain(", ".join(task.epochs))}""")
        yield table(lists["Parameters"])
        if roles := lists["Columns of a trial file"]:
            yield folded("Columns of a trial file", table(roles))


def models(_: str) -> Markdown:
    """Every model's parameters, priors and margins, and its tasks."""
    for name in MODELS:
        lists, model = crosslevel.catalogue(name).lists, get_model(name)
        free = {p.name: p for p in model.parameters}
        yield f"## `{name}`"
        yield f"{plain(model.summary)}." + f" Source: {plain(model.source)}." * bool(model.source)
        yield f"Tasks: {_tasks_of(lists)}."
        rows = []
        for row in lists["Parameters"]:
            p, meaning = free.get(row["Name"]), row.pop("Description")
            note = "A constant. " if p is None else "" if p.held is None else f"Held at {p.held:g}. "
            prior = {"Prior SD": f"{p.prior_sd:g}" if p else "", "Margin": f"{p.margin:g}" if p else ""}
            rows.append(row | prior | {"Description": f"{meaning}. {note}" if note else meaning})
        for d in model.derived:
            derived = {"Name": d.name, "Margin": f"{d.margin:g}", "Description": f"derived: {d.description}"}
            rows.append(dict.fromkeys(rows[0], "") | derived)
        yield table(rows)


def studies(_: str) -> Markdown:
    """Every bundled study's question and file."""
    for name, file in bundled_studies().items():
        study = read_study(name)
        yield f"## `{name}`"
        yield f"**{plain(study['title'])}** ({study['effect']}). {plain(study.get('question', ''))}"
        yield folded("The file", f"```toml\n{file.read_text(encoding='utf-8')}```")


def commands(_: str) -> Markdown:
    """Every command's options."""
    for name, command in get_command(cli.app).commands.items():
        yield f"## `{name}`"
        yield command.help
        named = [("/".join(p.opts) if p.param_type_name == "option" else "", p) for p in command.params]
        if named:
            yield table(
                {"Option": f"{flag} {p.metavar or ''}".strip(), "Meaning": p.help or ""} for flag, p in named
            )


def api(module: str) -> Markdown:
    """Every public function and class of a package."""
    package = getattr(crosslevel, module) if module else crosslevel
    lines = []
    for name in package.__all__:
        if isinstance(thing := getattr(package, name), type):
            lines += [f".. autoclass:: {package.__name__}.{name}", "   :members:", ""]
        elif callable(thing):
            lines += [f".. autofunction:: {package.__name__}.{name}", ""]
    yield "\n".join(["```{eval-rst}", *lines, "```"])


KINDS = {kind.__name__: kind for kind in (diagram, circuit, tasks, models, studies, commands, api)}


def _fill(app: Sphinx, page: str, source: list[str]) -> None:
    source[0] = re.sub(
        r"<!-- generated: (\w+) ?([\w-]*) -->", lambda mark: "\n\n".join(KINDS[mark[1]](mark[2])), source[0]
    )


def setup(app: Sphinx) -> None:
    """Fill in each page as Sphinx reads it."""
    app.connect("source-read", _fill)
